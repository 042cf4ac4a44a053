//! Loads from a table of a few entries, such as `weights[k][base & 3]`, whose lanes differ only in a key from the data.
//!
//! The entries that some lane names are loaded under a mask, and a permutation hands each lane its own. That takes a fraction of
//! a gather's time, and touches the same addresses.

use crate::op::{Binary, Cast, Intrinsic, Op, Type};
use crate::{Array, ArrayId, Body, Index, NodeId, NodeKind, Subscript};
use cranelift_entity::{EntityRef, PrimaryMap};

/// The most vectors that a table may fill, and its most elements.
const MAX_VECTORS: u32 = 4;
const MAX_ELEMENTS: u32 = 32;

/// A load whose one moving subscript is a sum of terms that all lanes share, and of a multiple of the key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lookup {
    /// The node of that subscript.
    pub subscript: NodeId,
    /// The shared terms, each with its factor.
    pub shared: Vec<(NodeId, i64)>,
    /// A 64-bit node that lies from zero to `most`.
    pub key: NodeId,
    /// Its greatest value.
    pub most: u32,
    /// The elements from the entry of one key to that of the next.
    pub step: i32,
    /// The vectors that the table fills.
    pub vectors: u32,
    /// Whether an earlier load of the body has the same key, and so has found which entries are named.
    pub shares_key: bool,
}

/// What differs between the lanes of a vector.
pub struct Variation<'a> {
    /// The lanes.
    pub width: u32,
    /// Whether a node's value does.
    pub of_node: &'a dyn Fn(NodeId) -> bool,
    /// Whether a function of the counters does.
    pub of_index: &'a dyn Fn(&Index) -> bool,
}

impl Lookup {
    /// That of a node, if it is one.
    pub fn of(arrays: &PrimaryMap<ArrayId, Array>, body: &Body, id: NodeId, lanes: &Variation) -> Option<Lookup> {
        let (NodeKind::Load(access), Type::F32 | Type::F64 | Type::Int(32 | 64), 4..) =
            (&body[id].kind, body[id].ty, lanes.width)
        else {
            return None;
        };
        let mut moving = access.subscripts.iter().enumerate().filter(|(_, subscript)| match subscript {
            Subscript::Index(index) => (lanes.of_index)(index),
            Subscript::Computed(node) => (lanes.of_node)(*node),
        });
        let (Some((dim, &Subscript::Computed(subscript))), None) = (moving.next(), moving.next()) else { return None };
        let mut terms = Vec::new();
        add_terms(body, (subscript, 1), lanes, &mut terms)?;
        let (keys, shared): (Vec<_>, Vec<_>) = terms.into_iter().partition(|term| (lanes.of_node)(term.0));
        let [(key, factor)] = keys[..] else { return None };
        let (stride, bytes) = (arrays[access.array].stride(dim)?.checked_mul(factor)?, i64::from(body[id].ty.bytes()));
        let (most, step) = (u32::try_from(greatest(body, key)?).ok()?, i32::try_from(stride / bytes).ok()?);
        let elements = most.checked_mul(step.unsigned_abs())?.checked_add(1)?;
        let vectors = elements.div_ceil(lanes.width);
        let fits = stride % bytes == 0 && vectors <= MAX_VECTORS && vectors * lanes.width <= MAX_ELEMENTS;
        let is_keyed = |input: NodeId| input == key || body[input].inputs().contains(&key);
        let shares_key =
            body.values().take(id.index()).any(|node| node.is_load() && node.inputs().into_iter().any(is_keyed));
        fits.then_some(Lookup { subscript, shared, key, most, step, vectors, shares_key })
    }
}

/// Takes a multiple of a node apart into those of the nodes that it adds up.
fn add_terms(
    body: &Body,
    (id, factor): (NodeId, i64),
    lanes: &Variation,
    terms: &mut Vec<(NodeId, i64)>,
) -> Option<()> {
    let constant = |id: NodeId| if let NodeKind::Constant(bits) = body[id].kind { Some(bits as i64) } else { None };
    match &body[id].kind {
        _ if body[id].when.is_some() => return None,
        _ if !(lanes.of_node)(id) => terms.push((id, factor)),
        NodeKind::Apply(Op::Binary(Binary::Add), _, operands) => {
            operands.iter().try_for_each(|&operand| add_terms(body, (operand, factor), lanes, terms))?
        }
        NodeKind::Apply(Op::Binary(Binary::Mul), _, operands) => {
            let at = operands.iter().position(|&operand| constant(operand).is_some())?;
            add_terms(body, (operands[1 - at], factor.checked_mul(constant(operands[at])?)?), lanes, terms)?
        }
        _ => terms.push((id, factor)),
    }
    Some(())
}

/// The greatest value of an integer that is read as unsigned.
fn greatest(body: &Body, id: NodeId) -> Option<u64> {
    let Type::Int(bits) = body[id].ty else { return None };
    let whole = u64::MAX >> (64 - bits);
    let (op, operands) = match &body[id].kind {
        NodeKind::Constant(value) => return Some(*value),
        NodeKind::Apply(op, _, operands) if !operands.is_empty() => (*op, operands),
        _ => return Some(whole),
    };
    // Only the first operand is followed far, so that no shared node is met again and again.
    let first = || greatest(body, operands[0]);
    let constant =
        |at: usize| if let NodeKind::Constant(value) = body[*operands.get(at)?].kind { Some(value) } else { None };
    let known = match (op, constant(1)) {
        (Op::Cast(Cast::ZExt | Cast::Trunc) | Op::Freeze, _) => first(),
        (Op::Cast(Cast::SExt), _) => first().filter(|&most| {
            most < 1 << (8 * body[operands[0]].ty.bytes() - 1) && body[operands[0]].ty.is_vector_element()
        }),
        (Op::Binary(Binary::And) | Op::Intrinsic(Intrinsic::UMin), Some(limit)) => Some(limit),
        (Op::Binary(Binary::URem), Some(divisor)) => divisor.checked_sub(1),
        (Op::Binary(Binary::LShr), Some(by)) => first()?.checked_shr(by.try_into().ok()?),
        (Op::Binary(Binary::Xor), Some(mask)) => {
            (first()? | mask).checked_add(1).and_then(u64::checked_next_power_of_two).map(|end| end - 1)
        }
        _ => None,
    };
    Some(known.map_or(whole, |most| most.min(whole)))
}
