//! Rolls up an inner loop that LLVM unrolled in full, where that left a long chain such as a dot product.
//!
//! Each *link* of a chain applies one operation to the link before and to *terms*. The terms of all
//! links have the same form, and their subscripts advance by a constant from one link to the next.

use super::reason::Limit;
use crate::op::{Op, Type};
use crate::{
    Access, Array, ArrayId, Body, Loop, Node, NodeId, NodeKind, ScalarKind, Scop, Statement, Storage, Subscript,
};
use conure_polyhedra::{Aff, Result, Tuple};
use cranelift_entity::SecondaryMap;

/// The fewest links that make a loop. Shorter chains are as good as straight code.
const MIN_LINKS: usize = 12;
/// The most nodes in the terms of one link.
const MAX_NODES: usize = 24;

/// The nodes of a link in post-order, with inputs that count from its first. That one stands for the link before.
type Link = Vec<Node>;

pub(super) fn reroll(scop: &mut Scop) -> Result<()> {
    let (mut position, mut has_rolled) = (0, false);
    while position < scop.statements.len() {
        let has_room = Limit::Statements.check(scop.statements.len() + 2).is_ok();
        match find_chain(scop, position).filter(|_| has_room) {
            Some(chain) => (position, has_rolled) = (position + roll(scop, position, chain)?, true),
            None => position += 1,
        }
    }
    if has_rolled {
        drop_unread_scalars(scop);
    }
    Ok(())
}

struct Chain {
    /// The value that the first link starts from, and the last link.
    ends: [NodeId; 2],
    links: usize,
    /// A link whose subscripts have one more counter.
    general: Link,
}

fn find_chain(scop: &Scop, position: usize) -> Option<Chain> {
    let statement = &scop.statements[position];
    let body = &statement.body;
    if body.len() < 2 * MIN_LINKS || statement.dims() == 0 || Limit::Depth.check(statement.dims() + 1).is_err() {
        return None;
    }
    let mut uses = SecondaryMap::<NodeId, u32>::new();
    body.values().flat_map(Node::inputs).for_each(|input| uses[input] += 1);
    // The link before is the latest operand of the same kind that nothing else uses.
    let operands = |id: NodeId| match &body[id].kind {
        NodeKind::Apply(op, flags, operands) if op.is_speculatable() && body[id].when.is_none() => {
            Some((*op, *flags, operands))
        }
        _ => None,
    };
    let before = |id: NodeId| {
        let (op, flags, own) = operands(id)?;
        let is_link =
            |other: &NodeId| uses[*other] == 1 && operands(*other).is_some_and(|it| (it.0, it.1) == (op, flags));
        own.iter().copied().filter(is_link).max()
    };
    let first_store = body.iter().find(|(_, node)| node.is_store()).map(|(id, _)| id);
    let chain_of = |last: NodeId| {
        let mut links: Vec<Link> = Vec::new();
        let (mut id, mut steps) = (last, None);
        while let Some((previous, link)) =
            before(id).and_then(|previous| Some((previous, link(scop, position, id, previous)?)))
        {
            if let Some(later) = links.last() {
                let Some(step) = step(&link, later).filter(|step| steps.as_ref().is_none_or(|steps| steps == step))
                else {
                    break;
                };
                steps = Some(step);
            }
            links.push(link);
            id = previous;
        }
        // The first link starts from a value of another kind.
        let starts = operands(id).filter(|_| links.len() > 1).into_iter().flat_map(|own| own.2);
        let fits = |(_, first): &(_, Link)| step(first, &links[links.len() - 1]) == steps;
        if let Some((start, first)) =
            starts.filter_map(|&start| Some((start, link(scop, position, id, start)?))).find(fits)
        {
            links.push(first);
            id = start;
        }
        let (count, mut general, mut steps) = (links.len(), links.pop()?, steps?.into_iter());
        for subscript in general.iter_mut().filter_map(Node::access_mut).flat_map(|access| &mut access.subscripts) {
            if let Subscript::Index(index) = subscript {
                index.otherwise = &index.otherwise + Aff::dim(statement.dims()) * steps.next()?;
            }
        }
        (count >= MIN_LINKS).then_some(Chain { ends: [id, last], links: count, general })
    };
    let chain = body.keys().rev().filter(|&id| first_store.is_none_or(|store| id < store)).find_map(chain_of)?;
    // What the start needs is computed again, ahead of the loop.
    let is_repeatable =
        |node: &Node| !matches!(node.kind, NodeKind::Apply(op, ..) if !op.is_speculatable() || op == Op::Freeze);
    slice(body, [chain.ends[0]]).0.values().all(is_repeatable).then_some(chain)
}

fn link(scop: &Scop, position: usize, id: NodeId, previous: NodeId) -> Option<Link> {
    fn add(
        scop: &Scop,
        position: usize,
        id: NodeId,
        previous: NodeId,
        link: &mut Link,
        depth: usize,
    ) -> Option<NodeId> {
        if id == previous {
            return Some(NodeId::from_u32(0));
        }
        let node = &scop.statements[position].body[id];
        let mut node = match &node.kind {
            _ if node.when.is_some() || link.len().max(depth) > MAX_NODES => return None,
            NodeKind::Load(access) if scop.arrays[access.array].is_scalar() => {
                hoisted_load(scop, position, access.array).unwrap_or(node).clone()
            }
            NodeKind::Apply(op, ..) if !op.is_speculatable() || *op == Op::Freeze => return None,
            _ => node.clone(),
        };
        if node.access().is_some_and(|access| access.affs().is_none()) {
            return None;
        }
        let inputs = node.inputs().into_iter().map(|input| add(scop, position, input, previous, link, depth + 1));
        let mut inputs = inputs.collect::<Option<Vec<_>>>()?.into_iter();
        node.map_inputs(|input| inputs.next().unwrap_or(input));
        link.push(node);
        Some(NodeId::from_u32(link.len() as u32 - 1))
    }
    let mut link = vec![Node::new(NodeKind::Constant(0), Type::Void)];
    add(scop, position, id, previous, &mut link, 0).map(|_| link)
}

/// The load that LLVM moved out of the loops around a statement, if a scalar holds it and its cell still does.
fn hoisted_load(scop: &Scop, user: usize, scalar: ArrayId) -> Option<&Node> {
    let stores_to = |statement: &Statement, array| {
        statement.body.values().any(|node| node.is_store() && node.access().is_some_and(|access| access.array == array))
    };
    let is_value = matches!(scop.arrays[scalar].storage, Storage::Scalar(ScalarKind::Value));
    let position =
        scop.statements[..user].iter().rposition(|statement| stores_to(statement, scalar)).filter(|_| is_value)?;
    let (writer, user) = (&scop.statements[position], &scop.statements[user]);
    let load = writer.body.values().find_map(|node| match &node.kind {
        NodeKind::Store(access, value) if access.array == scalar && node.when.is_none() => Some(&writer.body[*value]),
        _ => None,
    })?;
    let array = load.access().filter(|access| load.when.is_none() && scop.arrays[access.array].is_memory())?.array;
    let last = scop.statements.iter().rposition(|other| other.common_depth(user) > writer.dims())?;
    let is_kept = !scop.statements[position..=last].iter().any(|other| stores_to(other, array));
    (writer.common_depth(user) == writer.dims() && is_kept).then_some(load)
}

/// How far each subscript moves from one link to the next, if they are otherwise the same.
fn step(link: &Link, next: &Link) -> Option<Vec<i64>> {
    let mut steps = Vec::new();
    for (ours, theirs) in link.iter().zip(next).filter(|_| link.len() == next.len()) {
        match (ours.access(), theirs.access()) {
            (Some(from), Some(to)) if (from.array, from.span, ours.ty) == (to.array, to.span, theirs.ty) => {
                for (from, to) in from.affs()?.into_iter().zip(to.affs()?) {
                    steps.push((to - from).as_constant()?.to_i64()?);
                }
            }
            (None, None) if (&ours.kind, ours.ty) == (&theirs.kind, theirs.ty) => {}
            _ => return None,
        }
    }
    steps.iter().any(|&step| step != 0).then_some(steps)
}

/// The nodes that some need, and where each went.
fn slice(body: &Body, roots: impl IntoIterator<Item = NodeId>) -> (Body, SecondaryMap<NodeId, Option<NodeId>>) {
    let (mut is_needed, mut pending) = (SecondaryMap::<NodeId, bool>::new(), Vec::from_iter(roots));
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_needed[id], true) {
            pending.extend(body[id].inputs());
        }
    }
    let (mut kept, mut moved) = (Body::new(), SecondaryMap::<NodeId, Option<NodeId>>::new());
    for (id, node) in body.iter().filter(|&(id, _)| is_needed[id]) {
        let mut node = node.clone();
        node.map_inputs(|input| moved[input].unwrap_or(input));
        moved[id] = Some(kept.push(node));
    }
    (kept, moved)
}

/// The nodes that have effects, but for the stores that `is_dead` picks, and those that they use.
fn live_part(body: &Body, is_dead: impl Fn(&Access) -> bool) -> Body {
    let has_effect = |node: &Node| match &node.kind {
        NodeKind::Apply(op, ..) => !op.is_speculatable(),
        NodeKind::Store(access, _) => !is_dead(access),
        _ => false,
    };
    slice(body, body.keys().filter(|&id| has_effect(&body[id]))).0
}

/// Splits a statement into the start of a chain, its loop and the rest. Returns how many statements come before the rest.
fn roll(scop: &mut Scop, position: usize, chain: Chain) -> Result<usize> {
    let rest = scop.statements[position].clone();
    let ([start, last], dims) = (chain.ends, rest.dims());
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
    general[0] = Node::new(NodeKind::Load(total.clone()), ty);
    // The first link may be better aligned than the others.
    general.iter_mut().filter_map(Node::access_mut).for_each(|access| access.align = 1);

    let used = scop.statements.iter().filter_map(|statement| statement.name().strip_prefix('S')?.parse::<usize>().ok());
    let number = used.max().map_or(0, |most| most + 1);
    let names = [number, number + 1].map(|number| format!("S{number}"));
    if let Some(&block) = scop.provenance.blocks.get(rest.name()) {
        scop.provenance.blocks.extend(names.iter().map(|name| (name.as_str().into(), block)));
    }
    let domain = rest.domain.with_tuple(Tuple::named(names[0].as_str(), dims))?;
    let first = Statement { domain, loops: rest.loops.clone(), body: ending_in_store(slice(&rest.body, [start]).0) };
    let bounds = [Aff::dim(dims).at_least(0), Aff::dim(dims).at_most(chain.links as i64 - 1)];
    let domain =
        rest.domain.insert_dims(dims, 1)?.constrain(bounds)?.with_tuple(Tuple::named(names[1].as_str(), dims + 1))?;
    let loops = [&rest.loops[..], &[scop.loops.push(Loop::default())]].concat();
    let links = Statement { domain, loops, body: ending_in_store(general.into_iter().collect()) };

    let body = &mut scop.statements[position].body;
    body[last] = Node::new(NodeKind::Load(total), ty);
    *body = live_part(body, |_| false);
    scop.statements.splice(position..position, [first, links]);
    Ok(2)
}

fn drop_unread_scalars(scop: &mut Scop) {
    let mut is_read = SecondaryMap::<ArrayId, bool>::new();
    let loads = scop.statements.iter().flat_map(|statement| statement.body.values()).filter(|node| node.is_load());
    let read = loads.filter_map(Node::access).map(|access| access.array);
    read.chain(scop.outputs.iter().map(|output| output.scalar)).for_each(|array| is_read[array] = true);
    for statement in &mut scop.statements {
        statement.body =
            live_part(&statement.body, |access| scop.arrays[access.array].is_scalar() && !is_read[access.array]);
    }
    scop.statements.retain(|statement| !statement.body.is_empty());
}
