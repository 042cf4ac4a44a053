//! Makes a loop of a chain.

use super::chain::Chain;
use super::slice::{live_part, slice};
use crate::op::Type;
use crate::{Access, Array, ArrayId, Body, Loop, Node, NodeId, NodeKind, ScalarKind, Scop, Statement, Storage};
use conure_polyhedra::{Aff, Result, Tuple};
use cranelift_entity::SecondaryMap;

/// Splits a statement into the start of a chain, its loop and the rest.
pub(super) fn roll(scop: &Scop, position: usize, chain: Chain) -> Result<Scop> {
    let mut scop = scop.clone();
    let rest = scop.statements[position].clone();
    let (start, last, dims) = (chain.start, chain.last, rest.dims());
    let ty = rest.body[last].ty;
    let name = format!("phi{}", scop.arrays.len()).into();
    let total =
        Access::scalar(scop.arrays.push(Array { name, element: ty, storage: Storage::Scalar(ScalarKind::Phi) }));
    let ending_in_store = |mut body: Body| {
        let value = NodeId::from_u32(body.len() as u32 - 1);
        body.push(Node::new(NodeKind::Store(total.clone(), value), Type::Void));
        body
    };
    let mut general = chain.general;
    general[NodeId::from_u32(0)] = Node::new(NodeKind::Load(total.clone()), ty);
    // The first link may be better aligned than the others.
    general.values_mut().filter_map(Node::access_mut).for_each(|access| access.align = 1);

    let used = scop.statements.iter().filter_map(|statement| statement.name().strip_prefix('S')?.parse::<usize>().ok());
    let number = used.max().map_or(0, |most| most + 1);
    let names = [number, number + 1].map(|number| format!("S{number}"));
    if let Some(&block) = scop.provenance.blocks.get(rest.name()) {
        scop.provenance.blocks.extend(names.iter().map(|name| (name.as_str().into(), block)));
    }
    let domain = rest.domain.with_tuple(Tuple::named(names[0].as_str(), dims))?;
    let first = Statement { domain, loops: rest.loops.clone(), body: ending_in_store(slice(&rest.body, [start])) };
    let bounds = [Aff::dim(dims).at_least(0), Aff::dim(dims).at_most(chain.links as i64 - 1)];
    let domain =
        rest.domain.insert_dims(dims, 1)?.constrain(bounds)?.with_tuple(Tuple::named(names[1].as_str(), dims + 1))?;
    let loops = [&rest.loops[..], &[scop.loops.push(Loop::default())]].concat();
    let links = Statement { domain, loops, body: ending_in_store(general) };

    let body = &mut scop.statements[position].body;
    body[last] = Node::new(NodeKind::Load(total), ty);
    *body = live_part(body, |_| false);
    scop.statements.splice(position..position, [first, links]);
    Ok(scop)
}

/// Drops the scalars that only the links read, before they took their loads back.
pub(super) fn without_unread_scalars(scop: &Scop) -> Scop {
    let mut scop = scop.clone();
    let mut is_read = SecondaryMap::<ArrayId, bool>::new();
    let loads = scop.statements.iter().flat_map(|statement| statement.body.values()).filter(|node| node.is_load());
    let read = loads.filter_map(Node::access).map(|access| access.array);
    read.chain(scop.outputs.iter().map(|output| output.scalar)).for_each(|array| is_read[array] = true);
    for statement in &mut scop.statements {
        statement.body =
            live_part(&statement.body, |access| scop.arrays[access.array].is_scalar() && !is_read[access.array]);
    }
    scop.statements.retain(|statement| !statement.body.is_empty());
    scop
}
