//! Finds a chain in a statement.

use super::slice::slice;
use crate::model::reason::Limit;
use crate::op::{Flags, Op, Type};
use crate::{ArrayId, Body, Node, NodeId, NodeKind, ScalarKind, Scop, Statement, Storage, Subscript};
use conure_polyhedra::Aff;
use cranelift_entity::SecondaryMap;

/// The fewest links that make a loop. Shorter chains are as good as straight code.
pub(crate) const MIN_LINKS: usize = 12;
/// The most nodes in the terms of one link.
const MAX_NODES: usize = 24;

/// The nodes of one link in post-order. The first stands for the link before.
type Link = Body;

pub(super) struct Chain {
    /// The value that the first link starts from.
    pub start: NodeId,
    /// The last link.
    pub last: NodeId,
    pub links: usize,
    /// A link whose subscripts have one more counter.
    pub general: Link,
}

/// The chain that ends last in the statement at `position`, ahead of its stores.
pub(super) fn find_chain(scop: &Scop, position: usize) -> Option<Chain> {
    let statement = &scop.statements[position];
    let body = &statement.body;
    if body.len() < 2 * MIN_LINKS || statement.dims() == 0 || Limit::Depth.check(statement.dims() + 1).is_err() {
        return None;
    }
    let mut uses = SecondaryMap::new();
    body.values().flat_map(Node::inputs).for_each(|input| uses[input] += 1);
    let search = Search { scop, position, body, uses };
    let ends: Vec<NodeId> = body.keys().take_while(|&id| !body[id].is_store()).collect();
    let chain = ends.into_iter().rev().find_map(|last| search.chain_to(last))?;
    // What the start needs is computed again, ahead of the loop.
    slice(body, [chain.start]).values().all(is_repeatable).then_some(chain)
}

/// Whether a node may run twice, and gives the same value if it does.
fn is_repeatable(node: &Node) -> bool {
    !matches!(node.kind, NodeKind::Apply(op, ..) if !op.is_speculatable() || op == Op::Freeze)
}

/// The statement in which a chain is looked for.
struct Search<'a> {
    scop: &'a Scop,
    position: usize,
    body: &'a Body,
    uses: SecondaryMap<NodeId, u32>,
}

impl Search<'_> {
    /// The operation of a node, if it can be that of a link.
    fn operation(&self, id: NodeId) -> Option<(Op, Flags)> {
        match self.body[id].kind {
            NodeKind::Apply(op, flags, _) if op.is_speculatable() && self.body[id].when.is_none() => Some((op, flags)),
            _ => None,
        }
    }

    /// The link before is the latest operand of the same kind that nothing else uses.
    fn link_before(&self, id: NodeId) -> Option<NodeId> {
        let operation = self.operation(id)?;
        let is_link = |&operand: &NodeId| self.uses[operand] == 1 && self.operation(operand) == Some(operation);
        self.body[id].inputs().into_iter().filter(is_link).max()
    }

    fn chain_to(&self, last: NodeId) -> Option<Chain> {
        let (mut start, mut links, mut steps) = (last, Vec::<Link>::new(), None);
        while let Some(previous) = self.link_before(start)
            && let Some(link) = self.link(start, previous)
        {
            if let Some(later) = links.last() {
                let Some(step) = step(&link, later) else { break };
                if *steps.get_or_insert_with(|| step.clone()) != step {
                    break;
                }
            }
            links.push(link);
            start = previous;
        }
        let steps = steps?;
        let mut count = links.len();
        let mut first = links.pop().expect("a step lies between two links");
        if let Some((earlier_start, earlier)) = self.opening_link(start, &first, &steps) {
            (start, first, count) = (earlier_start, earlier, count + 1);
        }
        let counter = Aff::dim(self.scop.statements[self.position].dims());
        (count >= MIN_LINKS).then(|| Chain { start, last, links: count, general: generalize(first, &steps, &counter) })
    }

    /// The first link starts from a value of another kind. Returns that value and the link, if `id` is one.
    fn opening_link(&self, id: NodeId, next: &Link, steps: &[i64]) -> Option<(NodeId, Link)> {
        self.operation(id)?;
        let mut links = self.body[id].inputs().into_iter().filter_map(|start| Some((start, self.link(id, start)?)));
        links.find(|(_, link)| step(link, next).as_deref() == Some(steps))
    }

    /// The link that computes `id` from `previous`.
    fn link(&self, id: NodeId, previous: NodeId) -> Option<Link> {
        let mut link = Link::new();
        link.push(Node::new(NodeKind::Constant(0), Type::Void));
        self.copy_term(id, previous, &mut link, 0)?;
        Some(link)
    }

    fn copy_term(&self, id: NodeId, previous: NodeId, link: &mut Link, depth: usize) -> Option<NodeId> {
        if id == previous {
            return Some(NodeId::from_u32(0));
        }
        let mut node = &self.body[id];
        if node.when.is_some() || link.len().max(depth) > MAX_NODES || !is_repeatable(node) {
            return None;
        }
        if let NodeKind::Load(access) = &node.kind
            && let Some(load) = hoisted_load(self.scop, self.position, access.array)
        {
            node = load;
        }
        if node.access().is_some_and(|access| access.affs().is_none()) {
            return None;
        }
        let copies = node.inputs().into_iter().map(|input| self.copy_term(input, previous, link, depth + 1));
        let mut copies = copies.collect::<Option<Vec<_>>>()?.into_iter();
        let mut node = node.clone();
        node.map_inputs(|_| copies.next().expect("each input has a copy"));
        Some(link.push(node))
    }
}

/// The first link, with each subscript moving by its step along a counter.
fn generalize(mut link: Link, steps: &[i64], counter: &Aff) -> Link {
    let subscripts = link.values_mut().filter_map(Node::access_mut).flat_map(|access| &mut access.subscripts);
    for (subscript, &step) in subscripts.zip(steps) {
        let Subscript::Index(index) = subscript else { unreachable!("a link's subscripts are affine") };
        index.otherwise = &index.otherwise + counter.clone() * step;
    }
    link
}

/// The load that LLVM moved out of the loops around a statement, if a scalar holds it and its element still does.
fn hoisted_load(scop: &Scop, user: usize, scalar: ArrayId) -> Option<&Node> {
    let stores_to = |statement: &Statement, array| {
        statement.body.values().any(|node| node.is_store() && node.access().is_some_and(|access| access.array == array))
    };
    if !matches!(scop.arrays[scalar].storage, Storage::Scalar(ScalarKind::Value)) {
        return None;
    }
    let position = scop.statements[..user].iter().rposition(|statement| stores_to(statement, scalar))?;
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
    if link.len() != next.len() {
        return None;
    }
    let mut steps = Vec::new();
    for (ours, theirs) in link.values().zip(next.values()) {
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
