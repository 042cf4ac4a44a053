//! `memset`, `memcpy` and `memmove` as the loops that LLVM made them from.

use super::affine::is_affine;
use super::arrays::split_address;
use super::condition::Condition;
use super::draft::{Draft, Touch, blank_access};
use super::graph::VertexId;
use super::poly::{Poly, Var};
use super::{Builder, Built, Failure, Recover, not_affine};
use crate::detect::Reason;
use crate::guard::AssumptionKind;
use crate::ir::{Place, ValueId, ValueKind};
use crate::op::{Binary, Cast, Op, Type};
use crate::{Node, NodeId, NodeKind};
use conure_polyhedra::Int;

impl Builder<'_> {
    pub(super) fn draft_transfers(&mut self, draft: &mut Draft) -> Built<()> {
        let function = self.function;
        for segment in 0..draft.layout.segments.len() {
            if let Some(value) = draft.layout.segments[segment].transfer {
                self.location = function.values[value].location.clone();
                self.draft_transfer(draft, segment, value)
                    .or_blame(|| Failure::at(Reason::BlockTransfer, function, value))?;
            }
        }
        Ok(())
    }

    fn draft_transfer(&mut self, draft: &mut Draft, segment: usize, source: ValueId) -> Built<()> {
        let outer = draft.layout.segments[segment].head;
        let (to, from, byte, length, may_overlap) = match self.function.values[source].kind {
            ValueKind::Fill { to, byte, length } => (to, None, Some(byte), length, false),
            ValueKind::Copy { to, from, length, may_overlap } => (to, Some(from), None, length, may_overlap),
            _ => return self.draft_assign(draft, segment, source),
        };
        let places: Vec<Place> = [to].into_iter().chain(from).collect();
        let addresses =
            places.iter().map(|place| self.place_address(place.pointer, source, outer)).collect::<Built<Vec<_>>>()?;
        let pointers: Vec<Poly> = addresses.iter().map(|address| split_address(address).0).collect();
        // The guard keeps different arrays apart, so only a move within one can overlap.
        if may_overlap
            && (pointers[0] == pointers[1]
                || !pointers.iter().all(|pointer| matches!(pointer.as_var(), Some(Var::Base(_)))))
        {
            return not_affine();
        }
        let peers: Vec<&Touch> =
            draft.accesses.iter().filter(|touch| pointers.contains(&split_address(&touch.address).0)).collect();
        let length = self.unsigned(length, outer)?;
        let (ty, length) = self.unit(&peers, &places, length)?;
        let is_whole = addresses.iter().all(|address| split_address(address).1.is_invariant());
        let (at, offset) = self.add_loops(&peers, length, ty.bytes(), is_whole, outer)?;
        let align = |place: &Place| place.align.min(1 << ty.bytes().trailing_zeros());
        let sides: Vec<_> =
            addresses.iter().zip(&places).map(|(address, place)| (address + &offset, align(place))).collect();
        let value = byte.map(|byte| self.pattern(draft, segment, byte, ty, outer)).transpose()?;
        self.draft_move(draft, segment, (at, ty), &sides, value)
    }

    /// Moves a segment to `at`, where it stores to the first of `sides` either `value` or what is at the second.
    pub(super) fn draft_move(
        &mut self,
        draft: &mut Draft,
        segment: usize,
        (at, ty): (VertexId, Type),
        sides: &[(Poly, u32)],
        value: Option<NodeId>,
    ) -> Built<()> {
        let source = draft.layout.segments[segment].transfer.map_or_else(not_affine, Ok)?;
        let when = self.predicate(draft, segment, draft.layout.segments[segment].head)?;
        draft.layout.segments[segment].head = at;
        let access = |builder: &mut Self, draft: &mut Draft, position: usize, stored: Option<NodeId>| {
            let blank = blank_access(sides[position].1);
            let node = match stored {
                Some(value) => Node::new(NodeKind::Store(blank, value), Type::Void),
                None => Node::new(NodeKind::Load(blank), ty),
            };
            let node = draft.sketches[segment].place((at, 1 - position), Node { when, source: Some(source), ..node });
            let address = sides[position].0.clone();
            builder
                .touch(draft, Touch { segment, node, address, at, ty, is_write: stored.is_some(), source })
                .map(|()| node)
        };
        let value = match value {
            Some(value) => value,
            None => access(self, draft, 1, None)?,
        };
        access(self, draft, 0, Some(value)).map(drop)
    }

    /// The type that is moved at a time: that of the array's other accesses, if it fits the length.
    fn unit(&mut self, peers: &[&Touch], places: &[Place], length: Poly) -> Built<(Type, Poly)> {
        let is_plain = |ty: &Type| ty.is_float() || matches!(ty, Type::Int(8 | 16 | 32 | 64));
        let align = places.iter().map(|place| place.align).min().unwrap_or(1).min(8);
        if let Some(ty) = peers.iter().map(|touch| touch.ty).filter(is_plain).min_by_key(|ty| ty.bytes()) {
            let bytes = Int::from(i64::from(ty.bytes()));
            let length = if align >= ty.bytes() {
                self.assume_multiple(&length, &bytes, AssumptionKind::InRange)?
            } else {
                length.clone()
            };
            if length.content().floor_mod(&bytes).is_zero() {
                return Ok((ty, length));
            }
        }
        let bytes = length.content().gcd(&Int::from(i64::from(align))).to_i64().unwrap_or(1);
        Ok((Type::Int(8 * bytes as u8), length))
    }

    /// Adds a loop for each stride of the array that divides the length, and one over the elements.
    /// Returns the innermost body, and the offset in bytes that its counters stand for.
    fn add_loops(
        &mut self,
        peers: &[&Touch],
        mut length: Poly,
        unit: u32,
        is_whole: bool,
        mut at: VertexId,
    ) -> Built<(VertexId, Poly)> {
        let unit = Poly::constant(i64::from(unit));
        let mut strides: Vec<Poly> =
            peers.iter().flat_map(|touch| self.slopes(&split_address(&touch.address).1, touch.at)).collect();
        strides.sort_by_key(|stride| std::cmp::Reverse((stride.degree(), stride.content())));
        let has_rows = strides.iter().any(|stride| stride.degree() > 0);
        let mut offset = Poly::default();
        length = self.simplify(&length, None);
        let is_unrelated = |builder: &Self, length: &Poly| {
            length.any(&mut |var| {
                matches!(var, Var::Symbol(id) if !builder.invariants[*id].is_parameter)
                    && !peers.iter().any(|touch| touch.address.mentions(var))
            })
        };
        // All of a matrix, by a length that says nothing of its rows.
        if has_rows && (is_whole || self.graph.depth(at) == 0) && length.degree() == 1 && is_unrelated(self, &length) {
            if self.graph.depth(at) == 0 {
                return not_affine();
            }
            let rows = self.quotient_symbol(&length, &strides[0])? * &strides[0];
            self.assume(&Condition::zero(&(&length - &rows)), AssumptionKind::InRange)?;
            length = rows;
        }
        for stride in strides.into_iter().chain([unit.clone()]) {
            let (count, rest) = length.divide(&stride);
            let is_row = stride != unit
                && count != Poly::constant(1)
                && stride.divide(&unit).1.is_zero()
                && (stride.degree() > 0 || stride.content() >= 64);
            if !(rest.is_zero() && is_affine(&count) && is_row) && stride != unit {
                continue;
            }
            self.assume(&Condition::non_negative(&stride - 1), AssumptionKind::InRange)?;
            offset = offset + &stride * Poly::counter(self.graph.depth(at));
            at = self.add_loop(count, at)?;
            if stride == unit {
                break;
            }
            length = stride;
        }
        Ok((at, offset))
    }

    /// Adds a loop of `count` iterations where `at` runs, and returns its body.
    pub(super) fn add_loop(&mut self, count: Poly, at: VertexId) -> Built<VertexId> {
        if !is_affine(&count) {
            return not_affine();
        }
        self.bound_symbols(&count)?;
        let level = self.graph.add_level(at)?;
        self.graph.levels[level].trips = Some(self.set_trips(count - 1, Vec::new(), at)?);
        Ok(self.graph.add_vertex(self.graph.vertices[at].block, level))
    }

    /// A value all of whose bytes are `byte`.
    fn pattern(&mut self, draft: &mut Draft, segment: usize, byte: ValueId, ty: Type, at: VertexId) -> Built<NodeId> {
        let (ones, int) = ((u64::MAX / 255) >> (64 - 8 * ty.bytes()), Type::Int(8 * ty.bytes() as u8));
        if let Some(byte) = self.function.constant(byte) {
            return Ok(draft.sketches[segment].constant(byte * ones, ty));
        }
        let (byte, sketch) = (self.node(draft, segment, byte, at)?, &mut draft.sketches[segment]);
        if ty.bytes() == 1 {
            return Ok(byte);
        }
        let operands = [sketch.apply(Op::Cast(Cast::ZExt), &[byte], int), sketch.constant(ones, int)];
        let bits = sketch.apply(Op::Binary(Binary::Mul), &operands, int);
        Ok(if ty == int { bits } else { sketch.apply(Op::Cast(Cast::BitCast), &[bits], ty) })
    }
}
