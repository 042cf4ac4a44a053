//! `memset`, `memcpy` and `memmove` as the loops that LLVM made them from.

use super::body::place_address;
use super::draft::{Draft, DraftAccess};
use super::segments::SegmentId;
use super::sketch::blank_access;
use crate::guard::AssumptionKind;
use crate::ir::{Place, ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Var, is_affine};
use crate::model::control::{Event, Scope, VertexId};
use crate::model::evolution::Evolution;
use crate::model::facts::Facts;
use crate::model::failure::{Built, Failure, Recover, not_affine};
use crate::model::reason::Reason;
use crate::op::{Binary, Cast, Op, Type};
use crate::{Node, NodeId, NodeKind};
use conure_polyhedra::Int;

/// Where one iteration of a transfer loads or stores.
pub struct Side {
    pub address: Poly,
    pub align: u32,
}

/// What one iteration of a transfer stores.
pub enum Moved {
    Pattern(NodeId),
    From(Side),
}

impl Draft {
    pub(super) fn draft_transfers(&mut self, evolution: &mut Evolution) -> Built<()> {
        let function = evolution.region.function;
        for segment in self.layout.segments.keys() {
            if let Some(value) = self.layout.segments[segment].transfer {
                evolution.facts.set_location(function.values[value].location.clone());
                // LLVM makes a fill of a nest's copy for an empty inner loop, which may be known not to be.
                if evolution.never_runs(self.layout.segments[segment].head).if_affine()? != Some(true) {
                    self.draft_transfer(evolution, segment, value)
                        .or_blame(|| Failure::at(Reason::BlockTransfer, function, value))?;
                }
            }
        }
        Ok(())
    }

    fn draft_transfer(&mut self, evolution: &mut Evolution, segment: SegmentId, source: ValueId) -> Built<()> {
        let outer = self.layout.segments[segment].head;
        let (to, from, byte, length, may_overlap) = match evolution.region.value(source).kind {
            ValueKind::Fill { to, byte, length } => (to, None, Some(byte), length, false),
            ValueKind::Copy { to, from, length, may_overlap } => (to, Some(from), None, length, may_overlap),
            _ => return self.draft_assign(evolution, segment, source),
        };
        let places: Vec<Place> = [to].into_iter().chain(from).collect();
        let addresses = places
            .iter()
            .map(|place| place_address(evolution, place.pointer, source, outer))
            .collect::<Built<Vec<_>>>()?;
        let pointers: Vec<Poly> = addresses.iter().map(|address| address.pointer_part()).collect();
        // The guard keeps different arrays apart, so only a move within one can overlap.
        let is_base = |pointer: &Poly| matches!(pointer.as_var(), Some(Var::Base(_)));
        if may_overlap && (pointers[0] == pointers[1] || !pointers.iter().all(is_base)) {
            return not_affine();
        }
        let peers: Vec<&DraftAccess> =
            self.accesses.iter().filter(|access| pointers.contains(&access.address.pointer_part())).collect();
        let length = evolution.unsigned(length, outer)?;
        let (ty, length) = unit(evolution, &peers, &places, length)?;
        let is_whole = addresses.iter().all(|address| address.offset_part().is_invariant());
        let (at, offset) = add_loops(evolution, &peers, length, ty.bytes(), is_whole, outer)?;
        let align = |place: &Place| place.align.min(1 << ty.bytes().trailing_zeros());
        let side = |position: usize| Side { address: &addresses[position] + &offset, align: align(&places[position]) };
        let value = match byte {
            Some(byte) => Moved::Pattern(self.pattern(evolution, segment, byte, ty, outer)?),
            None => Moved::From(side(1)),
        };
        self.draft_move(evolution, segment, at, ty, side(0), value)
    }

    /// Moves a segment to `at`, where it stores one `ty` from `value` to `to`.
    pub(super) fn draft_move(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        at: VertexId,
        ty: Type,
        to: Side,
        value: Moved,
    ) -> Built<()> {
        let source = self.layout.segments[segment].transfer.expect("the segment stands for a transfer");
        let when = self.predicate(evolution, segment, self.layout.segments[segment].head)?;
        self.layout.segments[segment].head = at;
        let new_node = |kind, ty| Node { when, source: Some(source), ..Node::new(kind, ty) };
        let value = match value {
            Moved::Pattern(node) => node,
            Moved::From(from) => {
                let load = new_node(NodeKind::Load(blank_access(from.align)), ty);
                let node = self.sketches[segment].place(Event { at, position: 0 }, load);
                self.add_access(
                    evolution,
                    DraftAccess { segment, node, address: from.address, at, ty, is_write: false, source },
                )?;
                node
            }
        };
        let store = new_node(NodeKind::Store(blank_access(to.align), value), Type::Void);
        let node = self.sketches[segment].place(Event { at, position: 1 }, store);
        self.add_access(evolution, DraftAccess { segment, node, address: to.address, at, ty, is_write: true, source })
    }

    /// A value all of whose bytes are `byte`.
    fn pattern(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        byte: ValueId,
        ty: Type,
        at: VertexId,
    ) -> Built<NodeId> {
        let (ones, int) = ((u64::MAX / 255) >> (64 - 8 * ty.bytes()), Type::Int(8 * ty.bytes() as u8));
        if let Some(byte) = evolution.region.function.constant(byte) {
            return Ok(self.sketches[segment].constant(byte * ones, ty));
        }
        let (byte, sketch) = (self.node(evolution, segment, byte, at)?, &mut self.sketches[segment]);
        if ty.bytes() == 1 {
            return Ok(byte);
        }
        let operands = [sketch.apply(Op::Cast(Cast::ZExt), &[byte], int), sketch.constant(ones, int)];
        let bits = sketch.apply(Op::Binary(Binary::Mul), &operands, int);
        Ok(if ty == int { bits } else { sketch.apply(Op::Cast(Cast::BitCast), &[bits], ty) })
    }
}

/// The type that is moved at a time: that of the array's other accesses, if it fits the length.
fn unit(evolution: &mut Evolution, peers: &[&DraftAccess], places: &[Place], length: Poly) -> Built<(Type, Poly)> {
    let is_plain = |ty: &Type| ty.is_float() || matches!(ty, Type::Int(8 | 16 | 32 | 64));
    let align = places.iter().map(|place| place.align).fold(8, u32::min).max(1);
    if let Some(ty) = peers.iter().map(|access| access.ty).filter(is_plain).min_by_key(|ty| ty.bytes()) {
        let bytes = Int::from(i64::from(ty.bytes()));
        let length = if align >= ty.bytes() {
            evolution.assume_multiple(&length, &bytes, AssumptionKind::InRange)?
        } else {
            length.clone()
        };
        if length.content().floor_mod(&bytes).is_zero() {
            return Ok((ty, length));
        }
    }
    let bytes = length.content().gcd(&Int::from(i64::from(align))).to_i64().expect("it divides the alignment");
    Ok((Type::Int(8 * bytes as u8), length))
}

/// Adds a loop for each stride of the array that divides the length, and one over the elements.
/// Returns the innermost body, and the offset in bytes that its counters stand for.
fn add_loops(
    evolution: &mut Evolution,
    peers: &[&DraftAccess],
    mut length: Poly,
    unit: u32,
    is_whole: bool,
    mut at: VertexId,
) -> Built<(VertexId, Poly)> {
    let unit = Poly::constant(i64::from(unit));
    let mut strides: Vec<Poly> =
        peers.iter().flat_map(|access| evolution.slopes(&access.address.offset_part(), access.at)).collect();
    strides.sort_by_key(|stride| std::cmp::Reverse((stride.degree(), stride.content())));
    let has_rows = strides.iter().any(|stride| stride.degree() > 0);
    let mut offset = Poly::default();
    length = evolution.facts.simplify(&length, Scope::Anywhere);
    // All of a matrix, by a length that says nothing of its rows.
    if has_rows
        && (is_whole || evolution.graph.depth(at) == 0)
        && length.degree() == 1
        && is_unrelated(&evolution.facts, &length, peers)
    {
        if evolution.graph.depth(at) == 0 {
            return not_affine();
        }
        let rows = evolution.facts.quotient_symbol(&length, &strides[0])? * &strides[0];
        evolution.facts.assume(&Condition::zero(&(&length - &rows)), AssumptionKind::InRange)?;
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
        evolution.facts.assume(&Condition::non_negative(&stride - 1), AssumptionKind::InRange)?;
        offset = offset + &stride * Poly::counter(evolution.graph.depth(at));
        at = evolution.add_loop(count, at)?;
        if stride == unit {
            break;
        }
        length = stride;
    }
    Ok((at, offset))
}

/// Whether a length has a symbol of which neither the loops nor the array's other accesses speak.
fn is_unrelated(facts: &Facts, length: &Poly, peers: &[&DraftAccess]) -> bool {
    length.any(&mut |var| {
        matches!(var, Var::Symbol(id) if !facts.invariants[*id].is_parameter)
            && !peers.iter().any(|access| access.address.mentions(var))
    })
}
