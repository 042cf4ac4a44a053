//! Rules out a check on data by the range that the data can have.
//!
//! `u8::try_from(sum / count)` cannot fail if `sum` adds up `count` bytes, and the cast of a clamped sum of weighted bytes cannot
//! if the weights are finite. Interval arithmetic shows that, from the types of the elements, the trip counts, and the values
//! that the guard can look at. It never reads the elements themselves, which the original may stop short of.

mod clamps;
mod floats;
mod integers;
mod sums;

use crate::guard::AssumptionKind;
use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Var};
use crate::model::control::{Scope, VertexId};
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Recover};
use crate::model::survey::Variation;
use crate::op::{Binary, Op};
use floats::Interval;
use integers::Span;
use std::collections::HashMap;

/// A bound that holds only of sizes below this would turn most runs away.
const SMALL_SIZE: i64 = 8;
/// The most operations that are followed inside one another.
const MAX_DEPTH: usize = 128;

/// The ranges that have been found for one check.
struct Ranges<'e, 'a> {
    evolution: &'e mut Evolution<'a>,
    /// Where the check is.
    at: VertexId,
    spans: HashMap<ValueId, Span>,
    intervals: HashMap<ValueId, Option<Interval>>,
    depth: usize,
}

/// Tries to have the guard make sure that `block` never leads to `to`, and says whether it now does.
pub(super) fn rules_out(evolution: &mut Evolution, block: BlockId, to: BlockId) -> Built<bool> {
    let Terminator::Branch(test, then, _) = evolution.region.block(block).terminator else { return Ok(false) };
    let at = evolution.graph.of_block(block);
    Ranges { evolution, at, spans: HashMap::new(), intervals: HashMap::new(), depth: 0 }.is_always(test, then != to)
}

impl Ranges<'_, '_> {
    fn is_always(&mut self, test: ValueId, wanted: bool) -> Built<bool> {
        let mut literals = Vec::new();
        self.evolution.region.literals(test, wanted, &mut literals);
        for (test, wanted) in literals {
            let test = self.evolution.survey.forward(test);
            if self.deeper(|ranges| ranges.is_literal_always(test, wanted))? != Some(true) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_literal_always(&mut self, test: ValueId, wanted: bool) -> Built<bool> {
        if self.evolution.survey.variation(test) <= Variation::Static {
            let holds = self.evolution.condition(test, self.at)?;
            return self.evolution.require(
                &if wanted { holds } else { holds.not() },
                self.at,
                AssumptionKind::DeadExit,
            );
        }
        let ValueKind::Apply(op, _, operands) = &self.evolution.region.value(test).kind else { return Ok(false) };
        match *op {
            Op::ICmp(predicate) => self.integers_compare(predicate, operands, wanted),
            Op::FCmp(predicate) => self.floats_compare(predicate, operands, wanted),
            Op::Overflows(arithmetic) if !wanted => self.never_overflows(arithmetic, operands),
            Op::Freeze => self.is_always(operands[0], wanted),
            Op::Binary(op @ (Binary::And | Binary::Or)) if wanted == (op == Binary::Or) => {
                Ok(self.is_always(operands[0], wanted)? || self.is_always(operands[1], wanted)?)
            }
            _ => Ok(false),
        }
    }

    /// Has the guard test a condition on invariants, unless even small sizes would fail it. Says whether it now holds.
    fn assume(&mut self, condition: &Condition) -> Built<bool> {
        let facts = &mut self.evolution.facts;
        let small = |var: &Var| {
            let Var::Symbol(id) = var else { return None };
            let (range, usual) = (&facts.invariants[*id].range, if facts.is_start(var) { 0 } else { SMALL_SIZE });
            Some(Poly::constant(range.low.clone().max(usual.into()).min(range.high.clone())))
        };
        if !facts.decide(condition, Scope::Anywhere).substitute(&small).is_true() {
            return Ok(false);
        }
        facts.assume(condition, AssumptionKind::DeadExit).map(|()| true)
    }

    /// Follows an operand. `None` if that leads too far, or to something that the model cannot follow.
    fn deeper<T>(&mut self, follow: impl FnOnce(&mut Self) -> Built<T>) -> Built<Option<T>> {
        conure_polyhedra::budget::spend(60)?;
        if self.depth == MAX_DEPTH {
            return Ok(None);
        }
        self.depth += 1;
        let found = follow(self).if_affine();
        self.depth -= 1;
        found
    }

    /// The vertex that computes a value.
    fn home(&self, value: ValueId) -> VertexId {
        self.evolution.region.home(value).map_or(VertexId::ENTRY, |block| self.evolution.graph.of_block(block))
    }
}
