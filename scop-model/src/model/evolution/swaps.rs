//! The polynomials of buffers that take turns.

use super::state::{Evolution, Mode};
use crate::analysis::CycleId;
use crate::guard::Definition;
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Range, Var};
use crate::model::control::VertexId;
use crate::model::failure::{Built, OrNotAffine, not_affine};
use crate::model::survey::{Content, Holder, Variation};
use crate::op::{Cast, Op, Type};
use conure_polyhedra::Int;

impl Evolution<'_> {
    /// The polynomial of a value that goes round in a circle, read as a `ty`.
    pub(super) fn take_turns(&mut self, value: ValueId, ty: Type, at: VertexId) -> Built<Option<Poly>> {
        if self.mode == Mode::Sizes {
            return Ok(None);
        }
        let Some((cycle, circle)) = self.survey.circle(value) else { return Ok(None) };
        let header = self.graph.of_block(self.region.flow.cycles[cycle].header);
        let starts = circle.into_iter().map(|holder| self.first_value(holder, cycle, ty)).collect::<Built<Vec<_>>>()?;
        // Buffers that are swapped take their sizes along, and those are as good as always equal.
        let is_size =
            |start: &Poly| start.as_constant().is_none() && start.vars().all(|var| matches!(var, Var::Symbol(_)));
        if starts.iter().all(is_size) {
            starts[1..].iter().try_for_each(|other| self.assume_equal(other, &starts[0]))?;
            return Ok(Some(starts[0].clone()));
        }
        let turn = self.iteration(self.graph[header].level)?.modulo(&Int::from(starts.len()));
        let poly = if let [even, odd] = starts.as_slice() {
            even + (odd - even) * &turn
        } else {
            let (last, earlier) = starts.split_last().expect("a circle has a holder");
            earlier.iter().enumerate().rfold(last.clone(), |later, (position, start)| {
                Poly::select(Condition::non_negative(Poly::constant(position) - &turn), start.clone(), later)
            })
        };
        self.leave(poly, header, at).map(Some)
    }

    fn first_value(&mut self, holder: Holder, cycle: CycleId, ty: Type) -> Built<Poly> {
        let header = self.region.flow.cycles[cycle].header;
        let level = self.graph[self.graph.of_block(header)].level;
        let entry = self.graph.entry(level);
        let read = |evolution: &mut Self, value: ValueId, at| match (evolution.region.value(value).ty, ty) {
            (Type::Pointer, Type::I64) => evolution.numeric(value, at),
            (Type::I64, Type::Pointer) => evolution.pointer_in(value, at),
            (held, _) if held == ty => evolution.evolve_any(value, at),
            _ => not_affine(),
        };
        let slot = match holder {
            Holder::Phi(phi) => return self.join(&self.entries(phi, level), entry, read),
            Holder::Slot(slot) => slot,
        };
        if self.mode == Mode::Free {
            return not_affine();
        }
        let (entries, _) = self.survey.ways_into(cycle);
        match self.survey.content_after(slot, &entries) {
            Some(Content::Stored(value)) if self.survey.variation(value) == Variation::Fixed => {
                read(self, value, entry)
            }
            Some(Content::Initial(first)) if first == slot => {
                let address = self.evolve(slot.root, VertexId::ENTRY)? + slot.offset;
                let pointer = self.facts.invariant_of(&address, Type::Pointer)?;
                let (is_readable, when) = self.facts.readability(&address, ty.bytes());
                let id =
                    self.facts.invariants.intern(Definition::Load { pointer, align: 1, when }, ty, Range::of_type(ty));
                if !is_readable {
                    let reads = self.survey.reads_of(slot);
                    if reads.is_empty() {
                        return not_affine();
                    }
                    self.facts.invariants[id].originals.extend(reads);
                }
                Ok(if ty == Type::Pointer { Var::Base(id) } else { Var::Symbol(id) }.into())
            }
            _ => not_affine(),
        }
    }

    /// The pointer that an integer holds. Rust swaps vectors as integers.
    pub(super) fn pointer_in(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let value = self.survey.forward(value);
        match (&self.region.value(value).kind, self.region.home(value)) {
            _ if self.region.value(value).ty != Type::I64 => not_affine(),
            (ValueKind::Apply(Op::Cast(Cast::PtrToInt), _, operands), _) => self.evolve(operands[0], at),
            _ if self.survey.variation(value) == Variation::Fixed => {
                let number = self.invariant(value, at)?;
                Ok(Var::Base(self.facts.invariants.apply(Op::Cast(Cast::IntToPtr), vec![number], Type::Pointer)).into())
            }
            (ValueKind::Phi(_), Some(block))
                if self.region.flow.cycle_headed_by(block).is_none() && self.mode != Mode::Sizes =>
            {
                let home = self.graph.of_block(block);
                let poly = self.nested(|evolution| {
                    evolution.join(&evolution.survey.live_incoming(value), home, Self::pointer_in)
                })?;
                self.leave(poly, home, at)
            }
            _ => self.nested(|evolution| evolution.take_turns(value, Type::Pointer, at))?.or_not_affine(),
        }
    }
}
