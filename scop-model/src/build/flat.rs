//! Loops that run through a matrix by one counter, as two loops: over its rows, and within a row.

use super::condition::Condition;
use super::graph::{LevelId, VertexId};
use super::poly::{Poly, Var};
use super::{Builder, Built, Mode, not_affine};
use crate::analysis::CycleId;
use crate::guard::AssumptionKind;
use crate::ir::{ValueId, ValueKind};
use crate::op::{Binary, Op};
use std::collections::BTreeMap;

/// The loops that are cut, each with the length of its rows.
pub(super) type Widths = BTreeMap<CycleId, ValueId>;

impl Builder<'_> {
    /// Asks that the next attempt cut the loop of a counter into rows.
    pub(super) fn ask_for_rows(&mut self, counter: usize, width: ValueId, at: VertexId) {
        let level = self.graph.around(at).map(|x| self.graph.level(x)).find(|level| level.depth == counter + 1);
        if let Some(cycle) = level.and_then(|level| level.cycle) {
            self.widths.entry(cycle).or_insert(width);
        }
    }

    /// Whether the region takes a quotient. A remainder alone, as in a ring buffer, is no sign of rows.
    pub(super) fn is_divided(&self, numerator: ValueId, divisor: ValueId) -> bool {
        self.live.keys().flat_map(|&block| &self.function.blocks[block].instructions).any(|&id| {
            matches!(&self.function.values[id].kind,
                ValueKind::Apply(Op::Binary(Binary::UDiv | Binary::SDiv), _, operands) if **operands == [numerator, divisor])
        })
    }

    /// How many iterations a loop of the original has finished.
    pub(super) fn iteration(&mut self, level: LevelId) -> Built<Poly> {
        let depth = self.graph.levels[level].depth - 1;
        let Some(width) = self.graph.levels[level].width else { return Ok(Poly::counter(depth)) };
        let width = self.signed(width, VertexId::ENTRY)?;
        if width.is_invariant() { Ok(width * Poly::counter(depth - 1) + Poly::counter(depth)) } else { not_affine() }
    }

    /// The flat loop that a level holds the rows of.
    pub(super) fn flat_loop_in(&self, rows: LevelId) -> Option<LevelId> {
        let inner = self.graph.vertices[*self.graph.levels[rows].vertices.first()?].inner?;
        self.graph.levels[inner].width.map(|_| inner)
    }

    /// Sets the trips of both levels of a flat loop. It must end at its latch, after a whole number of rows.
    pub(super) fn count_rows(&mut self, flat: LevelId) -> Built<()> {
        let row = self.graph.levels[flat].vertex.map_or_else(not_affine, Ok)?;
        let (rows, depth) = (self.graph.vertices[row].level, self.graph.depth(row));
        let entry = self.graph.levels[rows].vertex.map_or_else(not_affine, Ok)?;
        let (iteration, exits) = (self.iteration(flat)?, self.in_mode(Mode::Defer, |builder| builder.exits(flat))?);
        let [(condition, skipped)] = exits.as_slice() else { return not_affine() };
        // The exit is taken when the iteration reaches some invariant, and only then.
        let mut lasts = Vec::new();
        for (position, part) in condition.conjuncts().iter().enumerate() {
            let Condition::NonNegative(poly) = part else { return not_affine() };
            let slope = poly.split(&Var::Counter(depth)).and_then(|split| split.0.as_constant());
            let slope = slope.filter(|slope| !slope.is_zero()).map_or_else(not_affine, Ok)?;
            let last = self.simplify(&(&iteration * Poly::constant(&slope) - poly), None);
            let is_rising = slope.is_positive();
            if !last.is_invariant() || slope.abs() != 1 || position > 1 {
                return not_affine();
            }
            lasts.push((is_rising, if is_rising { last } else { -last }));
        }
        let last = lasts.iter().find(|last| last.0).filter(|last| lasts.iter().all(|other| other.1 == last.1));
        let count = &last.filter(|_| skipped.is_empty()).map_or_else(not_affine, Ok)?.1 + 1;

        let width = self.simplify(&(iteration - Poly::counter(depth)).divide(&Poly::counter(depth - 1)).0, None);
        let (whole, rest) = count.divide(&width);
        let height = if rest.is_zero() { whole } else { self.quotient_symbol(&count, &width)? };
        let sides = [&width - 1, &height - 1].map(Condition::non_negative);
        self.assume(&Condition::all(sides).and(Condition::zero(&(count - &height * &width))), AssumptionKind::InRange)?;
        self.bound_symbols(&(&height + &width))?;
        self.graph.levels[rows].trips = Some(self.set_trips(height - 1, Vec::new(), entry)?);
        self.graph.levels[flat].trips = Some(self.set_trips(width - 1, Vec::new(), row)?);
        Ok(())
    }
}
