//! Ranges of bytes, and the condition that two are apart.

use crate::guard::{Definition, InvariantId};
use crate::ir::{Object, Reach, ValueId};
use crate::model::algebra::{Condition, Poly, Var};
use crate::model::control::Scope;
use crate::model::evolution::Evolution;
use crate::model::facts::Facts;
use crate::model::failure::{Built, Failure};
use crate::model::reason::Reason;
use crate::op::Type;

/// The bytes that are accessed through one pointer.
#[derive(Clone)]
pub struct Extent {
    pub base: InvariantId,
    /// From the base, if they are known.
    pub bounds: Option<Bytes>,
    pub is_written: bool,
    /// Whether some access is narrow enough to be one of `errno`.
    pub may_be_errno: bool,
    pub source: Option<ValueId>,
}

/// A range of addresses or of offsets: the first byte, and the one after the last.
#[derive(Clone)]
pub struct Bytes {
    pub start: Poly,
    pub end: Poly,
}

pub(super) const ERRNO_BYTES: u32 = 4;

/// Whether it takes a test to tell that two extents share no byte.
pub fn may_overlap(facts: &Facts, left: &Extent, right: &Extent) -> bool {
    let is_new = facts.is_buffer(left.base) || facts.is_buffer(right.base);
    let is_too_wide = is_errno(facts, left) && !right.may_be_errno || is_errno(facts, right) && !left.may_be_errno;
    left.base == right.base
        || !(is_new || is_too_wide || are_distinct(facts.object(left.base), facts.object(right.base)))
}

/// The condition that two extents share no byte.
pub fn apart(evolution: &mut Evolution, left: &Extent, right: &Extent) -> Built<Condition> {
    let is_errno = is_errno(&evolution.facts, left) || is_errno(&evolution.facts, right);
    let mut ends = |extent: &Extent| match extent.bounds {
        None if is_errno => Ok(around(extent.base)),
        _ => ends(evolution, extent, left.base == right.base),
    };
    Ok(are_apart(&ends(left)?, &ends(right)?))
}

/// The addresses at which an extent starts and ends, or else their distances from its base.
fn ends(evolution: &mut Evolution, extent: &Extent, from_base: bool) -> Built<Bytes> {
    let whole = evolution
        .facts
        .object(extent.base)
        .and_then(|object| object.bytes)
        .map(|bytes| Bytes { start: Poly::default(), end: Poly::constant(bytes) });
    let Some(Bytes { start, end }) = extent.bounds.clone().or(whole) else {
        let blame = |source| Failure::at(Reason::UnknownExtent, evolution.region.function, source);
        return Err(extent.source.map_or(Reason::UnknownExtent.into(), blame));
    };
    if from_base {
        return Ok(Bytes { start, end });
    }
    let mut address = |offset: Poly| {
        let address = Poly::from(Var::Address(extent.base)) + evolution.facts.simplify(&offset, Scope::Anywhere);
        if offset.is_zero() {
            Ok(address)
        } else {
            evolution.facts.symbol_of(&address).map(|id| Var::Symbol(id).into())
        }
    };
    Ok(Bytes { start: address(start)?, end: address(end)? })
}

pub(super) fn is_errno(facts: &Facts, extent: &Extent) -> bool {
    facts.invariants[extent.base].definition == Definition::Errno
}

/// The least range of bytes that holds two others.
pub fn span(facts: &Facts, left: &Bytes, right: &Bytes) -> Bytes {
    let start = facts.least([left.start.clone(), right.start.clone()], Scope::Anywhere);
    Bytes { start, end: facts.greatest([left.end.clone(), right.end.clone()], Scope::Anywhere) }
}

/// The condition that some bytes behind the pointer in a scan's first column lie in none of `extents`.
pub fn row_misses(evolution: &mut Evolution, bytes: &Bytes, extents: &[Extent]) -> Built<Condition> {
    let pointer = Poly::from(Var::Entry(0));
    let row = Bytes { start: &bytes.start + &pointer, end: &bytes.end + &pointer };
    let mut test = Condition::TRUE;
    for extent in extents {
        test = test.and(are_apart(&row, &ends(evolution, extent, false)?));
    }
    Ok(test)
}

fn are_apart(left: &Bytes, right: &Bytes) -> Condition {
    Condition::non_negative(&right.start - &left.end).or(Condition::non_negative(&left.start - &right.end))
}

fn are_distinct(left: Option<Object>, right: Option<Object>) -> bool {
    let never_meet =
        |reaches| matches!(reaches, (Reach::Unique, _) | (_, Reach::Unique) | (Reach::Global, Reach::Global));
    left.into_iter().chain(right).any(|object| object.is_constant)
        || left.zip(right).is_some_and(|(left, right)| never_meet((left.reach, right.reach)))
}

/// Whether an access of this type could lie within `errno`.
pub(super) fn fits_errno(ty: Type) -> bool {
    ty.bytes() <= ERRNO_BYTES
}

/// The bytes on both sides of a pointer. Accesses through it, however far, can reach `errno` only if one of these does.
fn around(base: InvariantId) -> Bytes {
    let address = Poly::from(Var::Address(base));
    Bytes { start: &address - 1, end: address + 1 }
}
