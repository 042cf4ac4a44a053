//! What the data decide in the first iteration of each loop.
//!
//! In `for (j ..) if (s[j] != 0) for (i = 0; i < *rows; i++)` the guard needs `*rows`, which the original may never load. It does
//! if `s[0] != 0`, and the guard can test that, as the original is sure to.

use super::state::Evolution;
use crate::guard::{AssumptionKind, Definition, Formula, InvariantId};
use crate::ir::{Terminator, ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Var};
use crate::model::control::{Edge, VertexId};
use crate::model::failure::{Built, OrNotAffine, not_affine};
use crate::model::survey::Variation;
use crate::op::{Op, Type};

impl Evolution<'_> {
    /// The condition on invariants under which a vertex that data may skip is sure to run at once, if the guard tests one.
    pub fn first_run(&self, vertex: VertexId) -> Option<&Condition> {
        self.first_runs.get(&self.graph.leader(vertex))
    }

    /// Has the guard make the tests that lead to a vertex, as the first iteration of each loop around it does.
    pub fn assume_first_run(&mut self, vertex: VertexId) -> Built<Condition> {
        let vertex = self.graph.leader(vertex);
        if let Some(known) = self.first_run(vertex) {
            return Ok(known.clone());
        } else if !self.is_plain_nest(vertex)? {
            return not_affine();
        } else if self.runs_exactly(vertex)? {
            return self.runs_at_once(vertex);
        }
        let condition = match self.graph[vertex].controls.first() {
            Some(&edge) => self.assume_first_run(edge.from)?.and(self.is_taken_at_first(edge)?),
            None => self.assume_first_run(self.graph.level(vertex).vertex.or_not_affine()?)?,
        };
        self.facts.assume(&condition, AssumptionKind::Dense)?;
        self.first_runs.insert(vertex, condition.clone());
        Ok(condition)
    }

    fn is_taken_at_first(&mut self, Edge { from, to }: Edge) -> Built<Condition> {
        let (block, is_block) = (self.graph[from].block, self.graph[from].inner.is_none());
        let (&Terminator::Branch(test, then, _), true) = (&self.region.block(block).terminator, is_block) else {
            return not_affine();
        };
        if self.survey.variation(test) <= Variation::Static {
            return Some(self.branch_condition(block, to)?).filter(Condition::is_invariant).or_not_affine();
        }
        let outcome = self.value_at_first(test, from)?;
        let holds = self.facts.flag(Formula::Unsigned(outcome));
        Ok(if then == to { holds } else { holds.not() })
    }

    /// The invariant that a value equals when `at` first uses it.
    fn value_at_first(&mut self, value: ValueId, at: VertexId) -> Built<InvariantId> {
        let value = self.survey.forward(value);
        let (kind, ty) = (&self.region.value(value).kind, self.region.value(value).ty);
        let Some(block) = self.region.home(value).filter(|_| self.survey.variation(value) != Variation::Fixed) else {
            return self.invariant(value, at);
        };
        let home = self.graph.of_block(block);
        if self.graph.within(self.graph[home].level, at).is_none() {
            return not_affine();
        }
        self.assume_first_run(home)?;
        let at_first = |poly: Poly| poly.substitute(&|var| matches!(var, Var::Counter(_)).then(Poly::default));
        match kind {
            ValueKind::Load(from) if self.survey.seems_unwritten(from.pointer, ty.bytes()) => {
                let address = at_first(self.evolve(from.pointer, home)?);
                let pointer = self.facts.invariant_of(&address, Type::Pointer)?;
                let id = self.define(value, Definition::Load { pointer, align: 1, when: None }, true);
                self.facts.invariants.add_load(id, address);
                Ok(id)
            }
            ValueKind::Apply(op, flags, operands) if op.is_speculatable() && !matches!(op, Op::Opaque { .. }) => {
                let first = |evolution: &mut Self, operand| evolution.nested(|it| it.value_at_first(operand, at));
                let operands = operands.iter().map(|&operand| first(self, operand)).collect::<Built<_>>()?;
                Ok(self.define(
                    value,
                    Definition::Apply { op: *op, flags: *flags, operands, when: None },
                    op.hazard().is_some(),
                ))
            }
            ValueKind::Phi(_) if self.survey.variation(value) == Variation::Static => {
                let first = at_first(self.evolve(value, home)?);
                self.facts.invariant_of(&first, ty)
            }
            _ => not_affine(),
        }
    }
}
