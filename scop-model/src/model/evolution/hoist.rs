//! Moves the instructions that compute invariants into the guard.

use super::state::{Evolution, Mode};
use crate::guard::evidence::Point;
use crate::guard::{Definition, Formula, InvariantId};
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Poly, Range, formula};
use crate::model::control::VertexId;
use crate::model::failure::{Built, Recover, not_affine};
use crate::model::survey::Variation;
use crate::op::{Errno, Intrinsic, Op, Type};

impl Evolution<'_> {
    /// The invariant that a value equals where `at` uses it. In [`Mode::Free`], no load, division or call is
    /// newly moved into the guard, and no floating-point operation that data may skip.
    pub fn invariant(&mut self, value: ValueId, at: VertexId) -> Built<InvariantId> {
        let value = self.survey.forward(value);
        if let Some(&id) = self.facts.invariants.of_value.get(&value) {
            return Ok(id);
        }
        if self.survey.variation(value) == Variation::Fixed {
            let id = self.nested(|evolution| evolution.hoist(value, at))?;
            self.facts.invariants.of_value.insert(value, id);
            return Ok(id);
        }
        let poly = self.evolve(value, at)?;
        self.facts.invariant_of(&poly, self.region.value(value).ty)
    }

    /// Has the guard compute an instruction whose operands are invariant.
    pub(super) fn hoist(&mut self, value: ValueId, at: VertexId) -> Built<InvariantId> {
        let function = self.region.function;
        let (ty, home) = (function.values[value].ty, self.region.home(value));
        let (mut may_trap, mut may_raise, mut address) = (false, false, None);
        let definition = match &function.values[value].kind {
            &ValueKind::Constant(bits) if matches!(ty, Type::Int(_)) => {
                Definition::Exact(Formula::Constant(bits as i64))
            }
            _ if home.is_none() => Definition::Input(value),
            // A constant operand of an opaque call may have to stay a constant.
            ValueKind::Apply(Op::Opaque { .. }, _, operands)
                if operands.iter().any(|&o| function.constant(o).is_some()) =>
            {
                return not_affine();
            }
            ValueKind::Apply(op @ Op::Opaque { .. }, ..) if op.errno() != Errno::Kept => return not_affine(),
            ValueKind::Apply(op, flags, operands) => {
                may_trap = !op.is_speculatable();
                may_raise = op.may_raise(operands.iter().map(|&operand| function.values[operand].ty));
                if let (true, Mode::Free, Some(block)) = (may_raise, self.mode, home)
                    && !self.runs_exactly(self.graph.of_block(block))?
                {
                    return not_affine();
                }
                // The guard leaves `errno` to the call, which stays in its statement.
                let op = if *op == Op::LibrarySqrt { Op::Intrinsic(Intrinsic::Sqrt) } else { *op };
                let operands = operands.iter().map(|&operand| self.invariant(operand, at)).collect::<Built<_>>()?;
                Definition::Apply { op, flags: *flags, operands, when: None }
            }
            ValueKind::Load(from) if self.mode != Mode::Free && self.survey.variation(value) != Variation::Data => {
                let pointer = address.insert(self.evolve(from.pointer, at)?);
                if let Some(earlier) = self.earlier_load(pointer, ty)? {
                    Definition::Input(earlier)
                } else {
                    may_trap = !self.facts.is_readable(pointer, ty.bytes());
                    Definition::Load { pointer: self.facts.invariant_of(pointer, Type::Pointer)?, align: 1, when: None }
                }
            }
            ValueKind::Allocate { bytes, .. } => return self.buffer(value, *bytes),
            ValueKind::Address { .. } | ValueKind::Phi(_) => {
                let poly = self.evolve(value, at)?;
                return self.facts.invariant_of(&poly, ty);
            }
            _ => return not_affine(),
        };
        if may_trap && self.mode == Mode::Free {
            return not_affine();
        }
        let id = self.facts.invariants.intern(definition, ty, self.region.range_of_value(value));
        self.facts.invariants[id].origin.get_or_insert(value);
        self.facts.invariants[id].originals.extend(Point::of(function, value).filter(|_| may_trap || may_raise));
        self.facts.invariants.loads.extend(address.map(|address| (id, address)));
        Ok(id)
    }

    /// A load just before the region that reads the same bytes, with no write in between.
    fn earlier_load(&mut self, address: &Poly, ty: Type) -> Built<Option<ValueId>> {
        let (function, flow) = (self.region.function, self.region.flow);
        let only_predecessor = |&block: &_| if let [only] = *flow.predecessors[block] { Some(only) } else { None };
        let blocks = std::iter::successors(Some(self.region.site.entry), only_predecessor).take(16);
        for &id in blocks.flat_map(|block| function.blocks[block].instructions.iter().rev()).take(256) {
            match &function.values[id].kind {
                ValueKind::Load(from) if function.values[id].ty == ty => {
                    let found = self
                        .in_mode(Mode::Free, |evolution| evolution.evolve(from.pointer, VertexId::ENTRY))
                        .if_affine()?;
                    if found.as_ref() == Some(address) {
                        return Ok(Some(id));
                    }
                }
                ValueKind::Apply(op, ..) if op.errno() == Errno::Kept => {}
                ValueKind::Load(_) | ValueKind::Address { .. } | ValueKind::Phi(_) => {}
                _ => break,
            }
        }
        Ok(None)
    }

    fn buffer(&mut self, allocation: ValueId, bytes: ValueId) -> Built<InvariantId> {
        if self.mode == Mode::Free {
            return not_affine();
        }
        let bytes = self.signed(bytes, VertexId::ENTRY)?;
        let id =
            self.facts.invariants.add(Definition::Buffer(formula(&bytes)?), Type::Pointer, Range::new(1, i64::MAX));
        self.facts.invariants.of_value.insert(allocation, id);
        Ok(id)
    }
}
