//! Loops that run through a matrix by one counter, as two loops: over its rows, and within a row.

use super::state::{Evolution, Mode};
use super::trips::Exit;
use crate::guard::AssumptionKind;
use crate::ir::ValueId;
use crate::model::algebra::{Condition, Poly, Var};
use crate::model::control::{LevelId, Scope, VertexId};
use crate::model::failure::{Built, OrNotAffine, not_affine};

impl Evolution<'_> {
    /// Asks that the next attempt cut the loop of a counter into rows.
    pub fn ask_for_rows(&mut self, counter: usize, width: ValueId, at: VertexId) {
        let level = self.graph.around(at).map(|x| self.graph.level(x)).find(|level| level.depth == counter + 1);
        if let Some(cycle) = level.and_then(|level| level.cycle) {
            self.widths.entry(cycle).or_insert(width);
        }
    }

    /// How many iterations a loop of the original has finished.
    pub(super) fn iteration(&mut self, level: LevelId) -> Built<Poly> {
        let depth = self.graph[level].depth - 1;
        let Some(width) = self.graph[level].width else { return Ok(Poly::counter(depth)) };
        let width = self.signed(width, VertexId::ENTRY)?;
        if width.is_invariant() { Ok(width * Poly::counter(depth - 1) + Poly::counter(depth)) } else { not_affine() }
    }

    /// The flat loop that a level holds the rows of.
    pub(super) fn flat_loop_in(&self, rows: LevelId) -> Option<LevelId> {
        let inner = self.graph[*self.graph[rows].vertices.first()?].inner?;
        self.graph[inner].width.map(|_| inner)
    }

    /// Sets the trips of both levels of a flat loop. It must end at its latch, after a whole number of rows.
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

        let width = self
            .facts
            .simplify(&(iteration - Poly::counter(depth)).divide(&Poly::counter(depth - 1)).0, Scope::Anywhere);
        let (whole, rest) = count.divide(&width);
        let height = if rest.is_zero() { whole } else { self.facts.quotient_symbol(&count, &width)? };
        let sides = [&width - 1, &height - 1].map(Condition::non_negative);
        self.facts.assume(
            &Condition::all(sides).and(Condition::zero(&(count - &height * &width))),
            AssumptionKind::InRange,
        )?;
        self.bound_symbols(&(&height + &width))?;
        self.graph[rows].trips = Some(self.set_trips(height - 1, Vec::new(), entry)?);
        self.graph[flat].trips = Some(self.set_trips(width - 1, Vec::new(), row)?);
        Ok(())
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
