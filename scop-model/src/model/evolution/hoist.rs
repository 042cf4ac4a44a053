//! Moves the instructions that compute invariants into the guard.

use super::state::{Evolution, Mode};
use crate::guard::evidence::Point;
use crate::guard::{Definition, Formula, InvariantId};
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Poly, Range, formula};
use crate::model::control::VertexId;
use crate::model::failure::{Built, Recover, not_affine};
use crate::model::survey::Variation;
use crate::op::{Errno, Flags, Intrinsic, Op, Type};

/// How far before the region an earlier load is looked for.
const MAX_BLOCKS_BACK: usize = 16;
const MAX_INSTRUCTIONS_BACK: usize = 256;

impl Evolution<'_> {
    /// The invariant that a value equals where `at` uses it. In [`Mode::Free`], no load, division or call is
    /// newly moved into the guard, and no floating-point operation that data may skip.
    pub fn invariant(&mut self, value: ValueId, at: VertexId) -> Built<InvariantId> {
        let value = self.survey.forward(value);
        if let Some(id) = self.facts.invariants.of_value(value) {
            return Ok(id);
        }
        if self.survey.variation(value) == Variation::Fixed {
            let id = self.nested(|evolution| evolution.hoist(value, at))?;
            self.facts.invariants.set_value(value, id);
            return Ok(id);
        }
        let poly = self.evolve(value, at)?;
        self.facts.invariant_of(&poly, self.region.value(value).ty)
    }

    /// Has the guard compute an instruction whose operands are invariant.
    pub(super) fn hoist(&mut self, value: ValueId, at: VertexId) -> Built<InvariantId> {
        let ty = self.region.value(value).ty;
        match &self.region.value(value).kind {
            &ValueKind::Constant(bits) if matches!(ty, Type::Int(_)) => {
                Ok(self.define(value, Definition::Exact(Formula::Constant(bits as i64)), false))
            }
            _ if self.region.home(value).is_none() => Ok(self.define(value, Definition::Input(value), false)),
            ValueKind::Apply(op, flags, operands) => self.hoist_operation(value, *op, *flags, operands, at),
            ValueKind::Load(from) => self.hoist_load(value, from.pointer, at),
            ValueKind::Allocate { bytes, .. } => self.buffer(value, *bytes),
            ValueKind::Address { .. } | ValueKind::Phi(_) => {
                let poly = self.evolve(value, at)?;
                self.facts.invariant_of(&poly, ty)
            }
            _ => not_affine(),
        }
    }

    fn hoist_operation(
        &mut self,
        value: ValueId,
        op: Op,
        flags: Flags,
        operands: &[ValueId],
        at: VertexId,
    ) -> Built<InvariantId> {
        // A constant operand of an opaque call may have to stay a constant.
        let has_constant = operands.iter().any(|&operand| self.region.function.constant(operand).is_some());
        if matches!(op, Op::Opaque { .. }) && (has_constant || op.errno() != Errno::Kept) {
            return not_affine();
        }
        let may_trap = !op.is_speculatable();
        let may_raise = op.may_raise(operands.iter().map(|&operand| self.region.value(operand).ty));
        let block = self.region.home(value).expect("the region computes it");
        if may_raise && self.mode == Mode::Free && !self.runs_exactly(self.graph.of_block(block))? {
            return not_affine();
        }
        let operands = operands.iter().map(|&operand| self.invariant(operand, at)).collect::<Built<_>>()?;
        if may_trap && self.mode == Mode::Free {
            return not_affine();
        }
        // The guard leaves `errno` to the call, which stays in its statement.
        let op = if op == Op::LibrarySqrt { Op::Intrinsic(Intrinsic::Sqrt) } else { op };
        Ok(self.define(value, Definition::Apply { op, flags, operands, when: None }, may_trap || may_raise))
    }

    fn hoist_load(&mut self, load: ValueId, pointer: ValueId, at: VertexId) -> Built<InvariantId> {
        if self.mode == Mode::Free || self.survey.variation(load) == Variation::Data {
            return not_affine();
        }
        let (address, ty) = (self.evolve(pointer, at)?, self.region.value(load).ty);
        let id = if let Some(earlier) = self.earlier_load(&address, ty)? {
            self.define(load, Definition::Input(earlier), false)
        } else {
            let (is_readable, when) = self.facts.readability(&address, ty.bytes());
            let pointer = self.facts.invariant_of(&address, Type::Pointer)?;
            self.define(load, Definition::Load { pointer, align: 1, when }, !is_readable)
        };
        self.facts.invariants.add_load(id, address);
        Ok(id)
    }

    /// The invariant with a definition, which stands for `value`. A risky one may trap or raise an exception.
    pub(super) fn define(&mut self, value: ValueId, definition: Definition, is_risky: bool) -> InvariantId {
        let id =
            self.facts.invariants.intern(definition, self.region.value(value).ty, self.region.range_of_value(value));
        self.facts.invariants[id].origin.get_or_insert(value);
        if is_risky {
            let point = Point::of(self.region.function, value).expect("the region computes it");
            self.facts.invariants[id].originals.push(point);
        }
        id
    }

    /// A load just before the region that reads the same bytes, with no write in between.
    fn earlier_load(&mut self, address: &Poly, ty: Type) -> Built<Option<ValueId>> {
        let (function, flow) = (self.region.function, self.region.flow);
        let only_predecessor = |&block: &_| if let [only] = *flow.predecessors[block] { Some(only) } else { None };
        let blocks = std::iter::successors(Some(self.region.site.entry), only_predecessor).take(MAX_BLOCKS_BACK);
        for &id in blocks.flat_map(|block| function.blocks[block].instructions.iter().rev()).take(MAX_INSTRUCTIONS_BACK)
        {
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
        let at = match self.region.home(allocation) {
            Some(block) if self.survey.variation(bytes) != Variation::Fixed && self.mode != Mode::Sizes => {
                self.graph.of_block(block)
            }
            _ => VertexId::ENTRY,
        };
        let bytes = self.signed(bytes, at)?;
        let id =
            self.facts.invariants.add(Definition::Buffer(formula(&bytes)?), Type::Pointer, Range::new(1, i64::MAX));
        self.facts.invariants.set_value(allocation, id);
        Ok(id)
    }
}
