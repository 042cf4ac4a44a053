//! Buffers that take turns, with their sizes: in phis, in the fields of objects, or as mere integers.

use super::cells::{Cell, Content};
use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Poly, Var};
use super::range::Range;
use super::variation::Variation;
use super::{Builder, Built, Mode, not_affine};
use crate::analysis::CycleId;
use crate::guard::Definition;
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::op::{Cast, Op, Type};
use conure_polyhedra::Int;

/// The most buffers that take turns.
const MAX_PERIOD: usize = 4;
/// The most casts, joins and copies that a value is followed through.
const MAX_STEPS: usize = 8;

/// What carries a value from one iteration of a loop to the next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    Phi(ValueId),
    Cell(Cell),
}

impl Builder<'_> {
    /// What held a value when the current iteration of some loop started.
    fn holder(&self, value: ValueId, steps: usize) -> Option<(CycleId, Holder)> {
        let (block, steps) = (self.home(value)?, steps.checked_sub(1)?);
        match (&self.function.values[value].kind, self.flow.cycle_headed_by(block)) {
            (ValueKind::Phi(_), Some(cycle)) => Some((cycle, Holder::Phi(value))),
            (ValueKind::Phi(incoming), None) => {
                let mut holders = incoming.iter().map(|edge| self.holder(edge.1, steps));
                let first = holders.next()??;
                (self.flow.contains(first.0, block) && holders.all(|other| other == Some(first))).then_some(first)
            }
            (ValueKind::Apply(Op::Cast(Cast::PtrToInt | Cast::IntToPtr), _, operands), _) => {
                let is_whole = [value, operands[0]].iter().all(|&id| self.function.values[id].ty.bytes() == 8);
                self.holder(operands[0], steps).filter(|_| is_whole)
            }
            (ValueKind::Load(_), _) => self.holder_of_content(self.content_of(value)?, steps),
            _ => None,
        }
    }

    fn holder_of_content(&self, content: Content, steps: usize) -> Option<(CycleId, Holder)> {
        match content {
            Content::Stored(value) => self.holder(value, steps),
            Content::Carried(cycle, cell) => Some((cycle, Holder::Cell(cell))),
            Content::Initial(_) => None,
        }
    }

    /// The blocks that lead to a loop's header from outside, and those from inside.
    fn ways_into(&self, cycle: CycleId) -> (Vec<BlockId>, Vec<BlockId>) {
        self.flow.predecessors[self.flow.cycles[cycle].header]
            .iter()
            .partition(|&&from| !self.flow.contains(cycle, from))
    }

    /// If holders hand a value round in a circle, their loop and those whose first values it takes in turn.
    pub(super) fn circle(&self, value: ValueId) -> Option<(CycleId, Vec<Holder>)> {
        let (cycle, first) = self.holder(value, MAX_STEPS)?;
        let (latches, mut circle) = (self.ways_into(cycle).1, vec![first]);
        while circle.len() <= MAX_PERIOD {
            let next = match circle[circle.len() - 1] {
                Holder::Cell(cell) => self.holder_of_content(self.content_after(cell, &latches)?, MAX_STEPS)?,
                Holder::Phi(phi) => {
                    let mut edges = self.live_incoming(phi).into_iter().filter(|edge| latches.contains(&edge.0));
                    let next = self.holder(self.forward(edges.next()?.1), MAX_STEPS)?;
                    edges.all(|edge| self.holder(self.forward(edge.1), MAX_STEPS) == Some(next)).then_some(next)?
                }
            };
            match next {
                (other, _) if other != cycle => return None,
                (_, holder) if holder == first => return Some((cycle, circle)),
                (_, holder) => circle.push(holder),
            }
        }
        None
    }

    /// The polynomial of a value that goes round in a circle, read as a `ty`.
    pub(super) fn take_turns(&mut self, value: ValueId, ty: Type, at: VertexId) -> Built<Option<Poly>> {
        let Some((cycle, circle)) = self.circle(value).filter(|_| self.mode != Mode::Sizes) else { return Ok(None) };
        let header = self.graph.of_block(self.flow.cycles[cycle].header);
        let starts = circle.into_iter().map(|holder| self.first_value(holder, cycle, ty)).collect::<Built<Vec<_>>>()?;
        // Buffers that are swapped take their sizes along, and those are as good as always equal.
        let is_size =
            |start: &Poly| start.as_constant().is_none() && start.vars().all(|var| matches!(var, Var::Symbol(_)));
        if starts.iter().all(is_size) {
            starts[1..].iter().try_for_each(|other| self.assume_equal(other, &starts[0]))?;
            return Ok(Some(starts[0].clone()));
        }
        let turn = self.iteration(self.graph.vertices[header].level)?.modulo(&Int::from(starts.len()));
        let choose = |later, (position, start)| {
            Poly::select(Condition::non_negative(Poly::constant(position) - &turn), start, later)
        };
        let poly = match starts.as_slice() {
            [even, odd] => even + (odd - even) * &turn,
            _ => {
                starts
                    .into_iter()
                    .enumerate()
                    .rev()
                    .reduce(|later, turn| (0, choose(later.1, turn)))
                    .unwrap_or_default()
                    .1
            }
        };
        self.leave(poly, header, at).map(Some)
    }

    fn first_value(&mut self, holder: Holder, cycle: CycleId, ty: Type) -> Built<Poly> {
        let header = self.flow.cycles[cycle].header;
        let level = self.graph.vertices[self.graph.of_block(header)].level;
        let entry = self.graph.levels[level].vertex.map_or_else(not_affine, Ok)?;
        let read = |builder: &mut Self, value: ValueId, at| match (builder.function.values[value].ty, ty) {
            (Type::Pointer, Type::I64) => builder.numeric(value, at),
            (Type::I64, Type::Pointer) => builder.pointer_in(value, at),
            (own, _) if own == ty => builder.evolve_any(value, at),
            _ => not_affine(),
        };
        let cell = match holder {
            Holder::Phi(phi) => return self.join(&self.entries_and_latches(phi, level).0, entry, read),
            Holder::Cell(cell) => cell,
        };
        match self.content_after(cell, &self.ways_into(cycle).0).filter(|_| self.mode != Mode::Free) {
            Some(Content::Stored(value)) if self.variation[value] == Variation::Fixed => read(self, value, entry),
            Some(Content::Initial(first)) if first == cell => {
                let address = self.evolve(cell.root, VertexId::ENTRY)? + cell.offset;
                let pointer = self.invariant_of(&address, Type::Pointer)?;
                let id =
                    self.invariants.intern(Definition::Load { pointer, align: 1, when: None }, ty, Range::of_type(ty));
                if !self.is_readable(&address, ty.bytes()) {
                    let reads = self.reads_of(cell);
                    if reads.is_empty() {
                        return not_affine();
                    }
                    self.invariants[id].originals.extend(reads);
                }
                Ok(if ty == Type::Pointer { Var::Base(id) } else { Var::Symbol(id) }.into())
            }
            _ => not_affine(),
        }
    }

    /// The pointer that an integer holds. Rust swaps vectors as integers.
    pub(super) fn pointer_in(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let value = self.forward(value);
        match (&self.function.values[value].kind, self.home(value)) {
            _ if self.function.values[value].ty != Type::I64 => not_affine(),
            (ValueKind::Apply(Op::Cast(Cast::PtrToInt), _, operands), _) => self.evolve(operands[0], at),
            _ if self.variation[value] == Variation::Fixed => {
                let number = self.invariant(value, at)?;
                Ok(Var::Base(self.invariants.apply(Op::Cast(Cast::IntToPtr), vec![number], Type::Pointer)).into())
            }
            (ValueKind::Phi(_), Some(block))
                if self.flow.cycle_headed_by(block).is_none() && self.mode != Mode::Sizes =>
            {
                let own = self.graph.of_block(block);
                let poly = self.nested(|builder| builder.join(&builder.live_incoming(value), own, Self::pointer_in))?;
                self.leave(poly, own, at)
            }
            _ => self.nested(|builder| builder.take_turns(value, Type::Pointer, at))?.map_or_else(not_affine, Ok),
        }
    }
}
