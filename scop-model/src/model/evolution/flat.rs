//! Loops that run through a matrix by one counter, as two loops: over its rows, and within a row.
//!
//! A thread's share of a collapsed loop starts and ends anywhere. Its rows are counted from the one in which it starts, and the
//! first and the last of them are short.

use super::state::{Evolution, Mode};
use super::trips::Exit;
use crate::guard::AssumptionKind;
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Var, sign_extend};
use crate::model::control::{Cut, LevelId, Ragged, Scope, Trips, VertexId};
use crate::model::failure::{Built, OrNotAffine, not_affine};
use crate::op::{Binary, Cast, Op};

impl Evolution<'_> {
    /// Asks that the next attempt cut the loop of a counter into rows. `index` numbers the elements, unless the counter does.
    pub fn ask_for_rows(&mut self, counter: usize, width: ValueId, index: Option<ValueId>, at: VertexId) {
        let level = self.graph.around(at).map(|x| self.graph[x].level).find(|&it| self.graph[it].depth == counter + 1);
        let Some((level, cycle)) = level.and_then(|level| Some((level, self.graph[level].cycle?))) else { return };
        let start = index.and_then(|index| self.first_index(index, level));
        if start.is_some() == index.is_some() {
            self.cuts.entry(cycle).or_insert(Cut { width, start });
        }
    }

    /// The first value of an index that follows a phi of a loop. A wrong answer only misplaces the rows.
    fn first_index(&self, index: ValueId, level: LevelId) -> Option<(ValueId, i64)> {
        let (index, header) = (self.survey.forward(index), self.graph[self.graph[level].vertices[0]].block);
        match &self.region.value(index).kind {
            ValueKind::Phi(_) if self.region.home(index) == Some(header) => {
                Some((self.entries(index, level).first()?.1, 0))
            }
            ValueKind::Apply(Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc) | Op::Freeze, _, operands) => {
                self.first_index(operands[0], level)
            }
            ValueKind::Apply(Op::Binary(Binary::Add), _, operands) => {
                let added = sign_extend(self.region.function.constant(operands[1])?, self.region.value(index).ty);
                let (value, offset) = self.first_index(operands[0], level)?;
                Some((value, offset.checked_add(added)?))
            }
            _ => None,
        }
    }

    /// The length of a flat loop's rows, and the elements of the first that it leaves out.
    fn rows_of(&mut self, Cut { width, start }: Cut) -> Built<(Poly, Poly)> {
        let width = self.signed(width, VertexId::ENTRY)?;
        let start = start
            .map_or(Ok(Poly::default()), |(value, offset)| self.signed(value, VertexId::ENTRY).map(|it| it + offset))?;
        if !width.is_invariant() || !start.is_invariant() {
            return not_affine();
        }
        let rows_before = if start.is_zero() { Poly::default() } else { self.facts.quotient_symbol(&start, &width)? };
        Ok((width.clone(), start - rows_before * width))
    }

    /// How many iterations a loop of the original has finished.
    pub(super) fn iteration(&mut self, level: LevelId) -> Built<Poly> {
        let depth = self.graph[level].depth - 1;
        let Some(cut) = self.graph[level].cut else { return Ok(Poly::counter(depth)) };
        let (width, skipped) = self.rows_of(cut)?;
        Ok(width * Poly::counter(depth - 1) + Poly::counter(depth) - skipped)
    }

    /// The flat loop that a level holds the rows of.
    pub(super) fn flat_loop_in(&self, rows: LevelId) -> Option<LevelId> {
        let inner = self.graph[*self.graph[rows].vertices.first()?].inner?;
        self.graph[inner].cut.map(|_| inner)
    }

    /// Sets the trips of both levels of a flat loop. It must end at its latch.
    pub(super) fn count_rows(&mut self, flat: LevelId) -> Built<()> {
        let row = self.graph.entry(flat);
        let (rows, depth) = (self.graph[row].level, self.graph.depth(row));
        let entry = self.graph.entry(rows);
        let (iteration, exits) = (self.iteration(flat)?, self.in_mode(Mode::Defer, |evolution| evolution.exits(flat))?);
        let [Exit { condition, later }] = exits.as_slice() else { return not_affine() };
        if !later.is_empty() {
            return not_affine();
        }
        let count = self.last_iteration(condition, &iteration, depth)? + 1;

        let cut = self.graph[flat].cut.expect("a flat loop is cut");
        let (width, skipped) = self.rows_of(cut)?;
        let width = self.facts.simplify(&width, Scope::Anywhere);
        let (height, ragged) = match cut.start {
            None => (self.whole_height(&count, &width)?, None),
            Some(_) => self.ragged_height(&count, &width, &skipped, depth).map(|(height, it)| (height, Some(it)))?,
        };
        self.bound_symbols(&(&height + &width))?;
        self.graph[rows].trips = Some(self.set_trips(height - 1, Vec::new(), entry)?);
        self.graph[flat].trips = Some(Trips { ragged, ..self.set_trips(width - 1, Vec::new(), row)? });
        Ok(())
    }

    /// The rows of a loop of `count` iterations, assuming that they are whole.
    fn whole_height(&mut self, count: &Poly, width: &Poly) -> Built<Poly> {
        let (whole, rest) = count.divide(width);
        let height = if rest.is_zero() { whole } else { self.facts.quotient_symbol(count, width)? };
        let sides = [width - 1, &height - 1].map(Condition::non_negative);
        let is_whole = Condition::all(sides).and(Condition::zero(&(count - &height * width)));
        self.facts.assume(&is_whole, AssumptionKind::InRange).map(|()| height)
    }

    /// The rows of one whose counter is at `depth`, assuming that it does not end in the row in which it starts.
    fn ragged_height(&mut self, count: &Poly, width: &Poly, skipped: &Poly, depth: usize) -> Built<(Poly, Ragged)> {
        let last_element = skipped + count - 1;
        let last_row = self.facts.quotient_symbol(&last_element, width)?;
        let [start, end] = [skipped.clone(), last_element - &last_row * width]
            .map(|column| self.facts.symbol_of(&column).map(|id| Poly::from(Var::Symbol(id))));
        let (start, end, row, column) = (start?, end?, Poly::counter(depth - 1), Poly::counter(depth));
        let all = |polys: &[Poly]| Condition::all(polys.iter().cloned().map(Condition::non_negative));
        let fit = [start.clone(), end.clone(), width - &start - 1, width - &end - 1, width - 1, &last_row - 1];
        self.facts.assume(&all(&fit), AssumptionKind::InRange)?;
        let within = Condition::any_of([
            all(&[&row - 1, &last_row - &row - 1]),
            all(&[-&row, &column - start]),
            all(&[&row - &last_row, &end - column]),
        ]);
        Ok((last_row + 1, Ragged { within, end }))
    }

    /// The invariant that `iteration` reaches when an exit is taken, and only then. It rises with the counter at `depth`.
    fn last_iteration(&self, exit: &Condition, iteration: &Poly, depth: usize) -> Built<Poly> {
        let (mut lasts, mut has_rising) = (Vec::new(), false);
        for part in exit.conjuncts() {
            let Condition::NonNegative(poly) = part else { return not_affine() };
            let (slope, _) = poly.split(&Var::Counter(depth)).or_not_affine()?;
            let slope = slope.as_constant().filter(|slope| slope.abs() == 1).or_not_affine()?;
            let last = self.facts.simplify(&(iteration * Poly::constant(&slope) - poly), Scope::Anywhere);
            has_rising |= slope.is_positive();
            lasts.push(last * Poly::constant(slope));
        }
        match lasts.as_slice() {
            [last] if has_rising && last.is_invariant() => Ok(last.clone()),
            [last, same] if has_rising && last.is_invariant() && last == same => Ok(last.clone()),
            _ => not_affine(),
        }
    }
}
