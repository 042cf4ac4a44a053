//! Loops that run through a matrix by one counter, as two loops: over its rows, and within a row. A third may run over planes.
//!
//! A thread's share of a collapsed loop starts and ends anywhere. Its rows are counted from the one in which it starts, and the
//! first and the last of them are short.

use super::state::{Evolution, Mode};
use super::trips::Exit;
use crate::guard::AssumptionKind;
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Var, limits, sign_extend};
use crate::model::control::{Cut, LevelId, Planes, Ragged, Scope, Trips, VertexId};
use crate::model::failure::{Built, OrNotAffine, not_affine};
use crate::model::survey::Variation;
use crate::op::{Binary, Cast, Op};

impl Evolution<'_> {
    /// Asks that the next attempt cut the loop of a counter into rows. `index` numbers the elements, unless the counter does.
    pub fn ask_for_rows(&mut self, counter: usize, width: ValueId, index: Option<ValueId>, at: VertexId) {
        let level = self.graph.around(at).map(|x| self.graph[x].level).find(|&it| self.graph[it].depth == counter + 1);
        let Some((level, cycle)) = level.and_then(|level| Some((level, self.graph[level].cycle?))) else { return };
        let start = index.and_then(|index| self.first_index(index, level));
        if start.is_some() != index.is_some() {
            return;
        }
        let known = *self.cuts.entry(cycle).or_insert(Cut { width, start, planes: None });
        // What seemed to be a row holds several of these.
        if self.graph[level].cut.is_none() && self.is_proper_factor(width, known.width) {
            self.cuts.insert(cycle, Cut { width, planes: Some(Planes::Elements(known.width)), ..known });
        }
    }

    fn is_proper_factor(&mut self, factor: ValueId, product: ValueId) -> bool {
        let [Ok(factor), Ok(product)] = [factor, product].map(|size| self.signed(size, VertexId::ENTRY)) else {
            return false;
        };
        let (others, rest) = product.divide(&factor);
        factor.degree() > 0 && others.degree() > 0 && rest.is_zero()
    }

    /// Asks for planes, if a counter of a loop that is cut into rows is divided by a further size.
    /// Unless `planes` says so, that is the length of a row if it divides the inner counter, and else the height of a plane.
    pub(super) fn ask_for_planes(&mut self, counter: usize, size: ValueId, planes: Option<Planes>, at: VertexId) {
        let level = self.graph.around(at).map(|x| self.graph[x].level).find(|&it| self.graph[it].depth == counter + 1);
        let Some((level, flat)) = level.and_then(|level| Some((level, self.flat_loop_of(level)?))) else { return };
        let cut = self.graph[flat].cycle.and_then(|cycle| self.cuts.get_mut(&cycle));
        if let Some(cut) = cut.filter(|cut| cut.planes.is_none()) {
            *cut = match planes {
                None if level == flat => Cut { width: size, planes: Some(Planes::Elements(cut.width)), ..*cut },
                _ => Cut { planes: planes.or(Some(Planes::Rows(size))), ..*cut },
            };
        }
    }

    /// Whether a vertex lies in a loop that is cut into planes.
    pub(super) fn is_in_planes(&self, at: VertexId) -> bool {
        self.graph.around(at).any(|x| self.graph.level(x).cut.is_some_and(|cut| cut.planes.is_some()))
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
                let is_fixed = |&operand: &ValueId| self.survey.variation(operand) == Variation::Fixed;
                let (fixed, moving): (Vec<ValueId>, Vec<ValueId>) = operands.iter().copied().partition(is_fixed);
                let (added, (value, offset)) = (*fixed.first()?, self.first_index(*moving.first()?, level)?);
                let number =
                    |value| Some(sign_extend(self.region.function.constant(value)?, self.region.value(value).ty));
                match number(added) {
                    Some(added) => Some((value, offset.checked_add(added)?)),
                    None => Some((added, offset.checked_add(number(value)?)?)),
                }
            }
            _ => None,
        }
    }

    /// The trip counts of the loops that a flat one is cut into, but for the outermost, and the elements that it leaves out
    /// of that one's first iteration.
    fn rows_of(&mut self, Cut { width, start, planes }: Cut) -> Built<(Vec<Poly>, Poly)> {
        let width = self.signed(width, VertexId::ENTRY)?;
        let start = start
            .map_or(Ok(Poly::default()), |(value, offset)| self.signed(value, VertexId::ENTRY).map(|it| it + offset))?;
        let counts = match planes {
            None => vec![width],
            Some(Planes::Rows(height)) => vec![self.signed(height, VertexId::ENTRY)?, width],
            Some(Planes::Elements(area)) => {
                let (height, rest) = self.signed(area, VertexId::ENTRY)?.divide(&width);
                vec![Some(height).filter(|_| rest.is_zero()).or_not_affine()?, width]
            }
        };
        if !counts.iter().chain([&start]).all(Poly::is_invariant) {
            return not_affine();
        }
        let size = counts.iter().fold(Poly::constant(1), |size, count| size * count);
        let before = if start.is_zero() { Poly::default() } else { self.facts.quotient_symbol(&start, &size)? };
        Ok((counts, start - before * size))
    }

    /// How many iterations a loop of the original has finished.
    pub(super) fn iteration(&mut self, level: LevelId) -> Built<Poly> {
        if self.block_loop(level).is_some() {
            return not_affine();
        }
        let depth = self.graph[level].depth - 1;
        let Some(cut) = self.graph[level].cut else { return Ok(Poly::counter(depth)) };
        let ((counts, skipped), outermost) = (self.rows_of(cut)?, depth - cut.levels());
        let inner = (outermost + 1..).zip(counts);
        Ok(inner.fold(Poly::counter(outermost), |outer, (depth, count)| outer * count + Poly::counter(depth)) - skipped)
    }

    /// The flat loop that a level is a part of.
    pub(super) fn flat_loop_of(&self, level: LevelId) -> Option<LevelId> {
        match self.graph[level].cycle {
            Some(_) => self.graph[level].cut.map(|_| level),
            None => self.flat_loop_of(self.graph[*self.graph[level].vertices.first()?].inner?),
        }
    }

    /// Sets the trips of all levels of a flat loop. It must end at its latch.
    pub(super) fn count_rows(&mut self, flat: LevelId) -> Built<()> {
        let (cut, depth) = (self.graph[flat].cut.expect("a flat loop is cut"), self.graph[flat].depth - 1);
        let (iteration, exits) = (self.iteration(flat)?, self.in_mode(Mode::Defer, |evolution| evolution.exits(flat))?);
        let [Exit { condition, later }] = exits.as_slice() else { return not_affine() };
        if !later.is_empty() {
            return not_affine();
        }
        let count = self.last_iteration(condition, &iteration, depth)? + 1;
        self.facts.assume(&Condition::non_negative(&count - 1), AssumptionKind::InRange)?;
        let (counts, skipped) = self.rows_of(cut)?;
        let mut counts: Vec<Poly> = counts.iter().map(|count| self.facts.simplify(count, Scope::Anywhere)).collect();
        let size = counts.iter().fold(Poly::constant(1), |size, count| size * count);
        let (whole, rest) = count.divide(&size);
        let ends_within = !whole.is_zero() && counts.iter().any(|count| rest.divide(count).1.degree() == 0);
        let (height, ragged) = if cut.start.is_some() || ends_within && !rest.is_zero() {
            self.ragged_height(&count, &counts, &skipped, depth - cut.levels())?
        } else {
            (counts.iter().rev().try_fold(count, |count, width| self.whole_height(&count, width))?, Vec::new())
        };
        let mut ragged = ragged.into_iter();
        counts.insert(0, height);
        let entries: Vec<VertexId> = self.graph.around(self.graph.entry(flat)).take(counts.len()).collect();
        for (position, (count, &entry)) in counts.into_iter().zip(entries.iter().rev()).enumerate() {
            self.bound_symbols(&count)?;
            let trips = Trips {
                ragged: if position > 0 { ragged.next() } else { None },
                ..self.set_trips(count - 1, Vec::new(), entry)?
            };
            let level = self.graph[entry].inner.expect("it stands for a loop");
            self.graph[level].trips = Some(trips);
        }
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

    /// The outermost trip count of one that may start and end anywhere, and the part that it covers of each of the loops inside,
    /// which have these `counts`. The outermost counter is at `depth`. Positions are in order by the number of their row times a
    /// long constant row, plus the column, which keeps the domain convex.
    fn ragged_height(
        &mut self,
        count: &Poly,
        counts: &[Poly],
        skipped: &Poly,
        depth: usize,
    ) -> Built<(Poly, Vec<Ragged>)> {
        let size = |from: usize| counts[from..].iter().fold(Poly::constant(1), |size, count| size * count);
        let last_element = skipped + count - 1;
        let last = self.facts.quotient_symbol(&last_element, &size(0))?;
        let all = |polys: &[Poly]| Condition::all(polys.iter().cloned().map(Condition::non_negative));
        let (most, longest) = match counts.len() {
            1 => (limits::MAX_RAGGED_ROW, &[limits::MAX_RAGGED_ROW][..]),
            _ => (limits::MAX_RAGGED_PLANES, &[limits::MAX_RAGGED_PLANE, limits::MAX_RAGGED_ROW][..]),
        };
        self.facts.assume(&all(&[Poly::constant(most) - &last]), AssumptionKind::InRange)?;
        let mut rests = [skipped.clone(), last_element - &last * size(0)];
        let (mut past_start, mut before_end) = (Poly::counter(depth), &last - Poly::counter(depth));
        let mut levels = Vec::new();
        for (at, (width, &long)) in counts.iter().zip(longest).enumerate() {
            let (mut ends, inner) = (Vec::new(), size(at + 1));
            for rest in &mut rests {
                let end = if inner.degree() == 0 { rest.clone() } else { self.facts.quotient_symbol(rest, &inner)? };
                *rest = &*rest - &end * &inner;
                ends.push(Poly::from(Var::Symbol(self.facts.symbol_of(&end)?)));
            }
            let (start, end, column) = (ends[0].clone(), ends[1].clone(), Poly::counter(depth + 1 + at));
            let fit = |it: &Poly| [it.clone(), width - it - 1, Poly::constant(long) - it];
            let tests = [&fit(&start)[..], &fit(&end), &[width - 1, Poly::constant(long) - width]].concat();
            self.facts.assume(&all(&tests), AssumptionKind::InRange)?;
            (past_start, before_end) = (past_start * long + &column - &start, before_end * long + &end - column);
            levels.push(Ragged { within: all(&[past_start.clone(), before_end.clone()]), start, end });
        }
        Ok((last + 1, levels))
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
