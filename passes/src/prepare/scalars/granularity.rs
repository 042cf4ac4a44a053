//! Splits statements, so that the scheduler can move their parts separately.

use super::{Change, Changes, tails};
use crate::edit;
use conure_polyhedra::{Result, budget};
use conure_scop_model::op::{Binary, Flags, Op};
use conure_scop_model::program::LaneForm;
use conure_scop_model::{Access, Array, Body, Node, NodeId, NodeKind, ScalarKind, Scop, Statement, Storage};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use petgraph::graph::{DiGraph, NodeIndex};

/// How much goes into one statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Granularity {
    /// A basic block.
    Block,
    /// Everything up to and including a store to an array.
    Store,
    /// One load, store or operation. A product stays with the sum that it may be fused with.
    Instruction,
    /// As little as can be without a new scalar between the parts. Only a serial sum of dear terms is cut from them, and a
    /// total from the table that it is taken of.
    #[default]
    ScalarIndependent,
}

/// Splits the statements of a SCoP where its provenance asks for it, and then to a granularity.
pub fn split_statements(scop: &mut Scop, granularity: Granularity) -> Result<Changes> {
    let (before, marks) = (scop.statements.len(), scop.provenance.split_after.clone());
    let is_marked = |node: &Node| node.source.is_some_and(|source| marks.contains(&source));
    split_each(scop, |scop, Statement { body, .. }| {
        body.values().any(is_marked).then(|| cut(scop, body, body.values().map(is_marked).collect()))
    })?;
    split_each(scop, |scop, whole| {
        let body = &whole.body;
        let is_array_store =
            |node: &Node| node.is_store() && node.access().is_some_and(|access| !scop.arrays[access.array].is_scalar());
        Some(match granularity {
            Granularity::Block => return None,
            Granularity::ScalarIndependent if edit::is_pinned(scop, whole) => return None,
            Granularity::ScalarIndependent => independent_parts(scop, whole),
            Granularity::Store => cut(scop, body, body.values().map(is_array_store).collect()),
            Granularity::Instruction => cut(scop, body, body.values().map(|node| !is_leaf(node)).collect()),
        })
    })?;
    if granularity == Granularity::ScalarIndependent {
        split_each(scop, |scop, whole| tails::table_and_total(scop, whole).map(Ok))?;
        split_each(scop, |scop, whole| {
            let (body, front) = tails::with_tail_last(scop, whole)?;
            let last = body.keys().take(front).rfind(|&id| !is_leaf(&body[id]));
            Some(cut(scop, &body, body.keys().map(|id| Some(id) == last).collect()))
        })?;
    }
    Ok(Changes::of(Change::NewStatement, scop.statements.len() - before))
}

/// Replaces each statement by the parts that are given for it.
fn split_each(scop: &mut Scop, parts: impl Fn(&mut Scop, &Statement) -> Option<Result<Vec<Body>>>) -> Result<()> {
    for at in (0..scop.statements.len()).rev() {
        let whole = scop.statements[at].clone();
        for (offset, part) in parts(scop, &whole).transpose()?.into_iter().flatten().enumerate() {
            budget::spend(scop.statements.len() as u64)?;
            match offset {
                0 => scop.statements[at].body = part,
                _ => edit::insert(scop, at + offset, &whole, &whole.domain, part)?,
            }
        }
    }
    Ok(())
}

/// Whether a node is as good copied as shared.
pub(super) fn is_leaf(node: &Node) -> bool {
    matches!(node.kind, NodeKind::Constant(_) | NodeKind::Invariant(_) | NodeKind::Index(_))
}

/// Groups the stores that share an operation, a scalar, a small struct or all of several operands, or whose accesses allow no
/// order. Loads are duplicated.
fn independent_parts(scop: &Scop, statement: &Statement) -> Result<Vec<Body>> {
    let body = &statement.body;
    let roots: Vec<NodeId> = edit::roots(body).collect();
    let slices: Vec<EntitySet<NodeId>> = roots.iter().map(|&root| edit::slice(body, [root])).collect();
    let accesses: Vec<Vec<(NodeId, &Access)>> =
        slices.iter().map(|slice| slice.iter().filter_map(|id| Some((id, body[id].access()?))).collect()).collect();
    let must_precede = |&(first, a): &(NodeId, &Access), &(second, b): &(NodeId, &Access)| {
        let is_ordered = first < second && (body[first].is_store() || body[second].is_store());
        a.array == b.array && scop.arrays[a.array].is_scalar() || is_ordered && !edit::are_apart(a, b)
    };
    let is_operation = |id: NodeId| body[id].access().is_none() && !is_leaf(&body[id]);
    let operands = |at: usize| -> Vec<NodeId> {
        let written = body[roots[at]].access().map(|store| store.array);
        accesses[at].iter().filter(|(_, access)| Some(access.array) != written).map(|&(id, _)| id).collect()
    };
    // Twins, such as the two parts of a complex product, would each load or pack all the operands again.
    let are_twins = |a: usize, b: usize| {
        let stores = body[roots[a]].access().zip(body[roots[b]].access());
        stores.is_some_and(|(first, second)| move_alike(first, second))
            && operands(a).len() > 2
            && operands(a) == operands(b)
    };
    let mut graph = DiGraph::<(), ()>::new();
    roots.iter().for_each(|_| _ = graph.add_node(()));
    for (a, b) in (0..roots.len()).flat_map(|a| (0..roots.len()).map(move |b| (a, b))).filter(|(a, b)| a != b) {
        budget::spend((body.len() / 16 + accesses[a].len() * accesses[b].len()) as u64)?;
        if slices[a].iter().any(|id| slices[b].contains(id) && is_operation(id))
            || are_twins(a, b)
            || are_fields(scop, statement, [roots[a], roots[b]])
            || accesses[a].iter().any(|first| accesses[b].iter().any(|second| must_precede(first, second)))
        {
            graph.add_edge(NodeIndex::new(a), NodeIndex::new(b), ());
        }
    }
    let groups = crate::graph::components(&graph).into_iter();
    Ok(groups.map(|group| edit::keep(body, group.into_iter().map(|root| roots[root]))).collect())
}

/// Whether two nodes store fields of one struct that vectors can move whole, such as the colours of a pixel. Apart, each would need a mask.
/// Sums are not such: they are stored once for a loop, and apart they may become one loop over the fields.
fn are_fields(scop: &Scop, statement: &Statement, stores: [NodeId; 2]) -> bool {
    let [Some(first), Some(second)] = stores.map(|id| statement.body[id].access()) else { return false };
    let form = |access: &Access, dim| LaneForm::of(scop.step(access, dim), scop.arrays[access.array].element.bytes());
    let holds_both = |dim| match (form(first, dim), first.distance_to(second)) {
        (LaneForm::Strided(fields), Some(distance)) => distance.unsigned_abs() < fields.into(),
        _ => false,
    };
    // A transposition has no direction in which both its loads and its stores run in vectors.
    let has_far_loads = |dim| {
        let mut loads = statement.body.values().filter(|node| node.is_load()).filter_map(Node::access);
        loads.any(|load| load.is_exact() && form(load, dim) == LaneForm::Gathered)
    };
    (0..statement.dims()).any(|dim| holds_both(dim) && !has_far_loads(dim))
        && (0..statement.dims()).all(|dim| !matches!(form(first, dim), LaneForm::Contiguous | LaneForm::Broadcast))
}

/// Whether the subscripts of two accesses differ by constants at most.
fn move_alike(first: &Access, second: &Access) -> bool {
    first.affs().zip(second.affs()).is_some_and(|(first, second)| {
        first.len() == second.len() && first.iter().zip(&second).all(|(&a, &b)| (a - b).as_constant().is_some())
    })
}

/// Ends a part after each node for which `ends` holds, but for inside boxed control flow or a pair
/// that may be fused. Values that cross parts go through new scalars.
fn cut(scop: &mut Scop, body: &Body, mut ends: Vec<bool>) -> Result<Vec<Body>> {
    for (id, node) in body {
        let may_fuse = |input: &NodeId| matches!(body[*input].kind, NodeKind::Apply(Op::Binary(Binary::FMul), flags, _) if flags.contains(Flags::CONTRACT));
        let is_tied = |input: &NodeId| may_fuse(input) || Some(*input) == node.when || body[*input].when.is_some();
        node.inputs().into_iter().filter(is_tied).for_each(|input| ends[input.index()..id.index()].fill(false));
    }
    let mut parts = vec![Body::new()];
    // Each node's part and id there, and the scalar that carries it further, if any does yet.
    let mut homes: SecondaryMap<NodeId, Option<(usize, NodeId, Option<Access>)>> = SecondaryMap::new();
    for (id, node) in body.iter().filter(|(_, node)| !is_leaf(node)) {
        // Finding a scalar's name takes this long.
        budget::spend((scop.arrays.len() * scop.arrays.len() / 8) as u64)?;
        let current = parts.len() - 1;
        let mut node = node.clone();
        node.map_inputs(|input| match &mut homes[input] {
            None => parts[current].push(body[input].clone()),
            Some((part, copy, _)) if *part == current => *copy,
            Some((part, copy, scalar)) => {
                let scalar = scalar.get_or_insert_with(|| {
                    let (name, storage) = (edit::fresh_name(scop, "value").into(), Storage::Scalar(ScalarKind::Value));
                    let scalar = Access::scalar(scop.arrays.push(Array { name, element: body[input].ty, storage }));
                    parts[*part]
                        .push(Node::new(NodeKind::Store(scalar.clone(), *copy), conure_scop_model::op::Type::Void));
                    scalar
                });
                parts[current].push(Node::new(NodeKind::Load(scalar.clone()), body[input].ty))
            }
        });
        homes[id] = Some((current, parts[current].push(node), None));
        if ends[id.index()] {
            parts.push(Body::new());
        }
    }
    parts.retain(|part| !part.is_empty());
    Ok(parts)
}
