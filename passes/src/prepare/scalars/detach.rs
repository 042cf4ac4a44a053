//! Gives a reduction that may be reassociated an accumulator of its own.
//!
//! `for i { for j { s += A[j][i] } }` becomes `for i { part = 0; for j { part += A[j][i] } s += part }`.
//! Once `part` is expanded, the inner loops of different `i` share nothing, so they can be interchanged,
//! vectorized and threaded. The parts are merged in order, so the number of threads changes no result.

use super::{Change, Changes};
use crate::{edit, graph};
use conure_polyhedra::{Result, Tuple};
use conure_scop_model::dependence::{Dependence, Dependences, Kind, Place, Precision, Reduction};
use conure_scop_model::op::{Flags, Type};
use conure_scop_model::{Access, Array, Body, Node, NodeKind, ScalarKind, Scop, Statement, Storage};
use petgraph::graph::{DiGraph, NodeIndex};

/// Detaches the reductions that keep all loops around them in order.
pub fn detach(scop: &mut Scop) -> Result<Changes> {
    let mut candidates = Vec::new();
    for (index, statement) in scop.statements.iter().enumerate().filter(|(_, statement)| statement.dims() > 1) {
        let is_candidate = |reduction: &Reduction| {
            let load = &statement.body[reduction.load];
            load.access().is_some_and(|element| scop.has_exact_flow(element.array))
                && reduction.identity(load.ty).is_some()
                && !moves(load, statement.dims() - 1)
        };
        candidates.extend(Reduction::in_order(statement).into_iter().filter(is_candidate).map(|found| (index, found)));
    }
    if candidates.is_empty() {
        return Ok(Changes::default());
    }
    let dependences = Dependences::compute(scop, Precision::Value)?;
    let mut plans = Vec::new();
    for (index, reduction) in candidates {
        let name = scop.statements[index].name().to_owned();
        plans.extend(freeing_depth(scop, &dependences, index, &reduction)?.map(|depth| (name, reduction, depth)));
    }
    for (name, reduction, depth) in &plans {
        let index =
            scop.statements.iter().position(|statement| statement.name() == name).expect("statements keep their names");
        detach_at(scop, index, reduction, *depth)?;
    }
    Ok(Changes::of(Change::DetachedReduction, plans.len()))
}

fn moves(access: &Node, dim: usize) -> bool {
    access.indices().any(|index| index.involves_dim(dim))
}

/// How many loops should stay outside the new accumulator, unless the statement has a parallel loop without one.
fn freeing_depth(scop: &Scop, dependences: &Dependences, index: usize, reduction: &Reduction) -> Result<Option<usize>> {
    let (statement, load) = (&scop.statements[index], Place { statement: index, node: reduction.load });
    let reductions = Reduction::in_order(statement);
    for depth in 0..statement.dims() - 1 {
        let cycle = cycle_through(scop, dependences, index, depth)?;
        let mut carried = Vec::new();
        for &dependence in &cycle {
            carried.extend((!dependence.carried_at(depth)?.is_empty()?).then_some(dependence));
        }
        if carried.is_empty() {
            break;
        }
        let is_chain = |dependence: &&Dependence| {
            dependence.source.statement == index && reductions.iter().any(|x| x.is_chain(dependence))
        };
        // As in a table of optima, where each element starts from its neighbour's result.
        let starts_late = moves(&scop[load], depth)
            && cycle.iter().any(|dependence| {
                dependence.kind == Kind::Flow && dependence.sink == load && dependence.source.statement != index
            });
        let is_fixed = !(depth + 1..statement.dims()).any(|dim| moves(&scop[load], dim));
        if is_fixed && (starts_late || carried.iter().all(is_chain)) && is_alone(scop, index, reduction, depth + 1)? {
            return Ok(Some(depth + 1));
        }
    }
    Ok(None)
}

/// The dependences on cycles through a statement within its loop at `depth`, but for those that expansion removes.
fn cycle_through<'a>(
    scop: &Scop,
    dependences: &'a Dependences,
    index: usize,
    depth: usize,
) -> Result<Vec<&'a Dependence>> {
    let is_inside = |place: Place| scop.statements[place.statement].common_depth(&scop.statements[index]) > depth;
    let (mut open, mut order) = (Vec::new(), DiGraph::new());
    scop.statements.iter().for_each(|_| _ = order.add_node(()));
    for dependence in dependences.iter().filter(|dependence| is_inside(dependence.source) && is_inside(dependence.sink))
    {
        let is_real = dependence.kind == Kind::Flow || !scop.arrays[dependence.array].is_scalar();
        if is_real
            && !dependence.pairs.constrain((0..depth).map(|outer| dependence.distance(outer).equals(0)))?.is_empty()?
        {
            order.update_edge(
                NodeIndex::new(dependence.source.statement),
                NodeIndex::new(dependence.sink.statement),
                (),
            );
            open.push(dependence);
        }
    }
    let members = graph::components(&order)
        .into_iter()
        .find(|members| members.contains(&index))
        .expect("each statement is in a component");
    open.retain(|dependence| {
        members.contains(&dependence.source.statement) && members.contains(&dependence.sink.statement)
    });
    Ok(open)
}

/// Whether nothing else touches the reduction's element while its loop at `depth` runs.
fn is_alone(scop: &Scop, index: usize, reduction: &Reduction, depth: usize) -> Result<bool> {
    let chain = [reduction.load, reduction.store].map(|node| Place { statement: index, node });
    for (other, _) in scop.accesses().filter(|(place, _)| !chain.contains(place)) {
        let is_inside = scop.statements[other.statement].common_depth(&scop.statements[index]) > depth;
        if is_inside && scop.may_meet(chain[0], other, depth)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn detach_at(scop: &mut Scop, index: usize, reduction: &Reduction, depth: usize) -> Result<()> {
    let update = scop.statements[index].clone();
    let (load, store) = (&update.body[reduction.load], &update.body[reduction.store]);
    let (name, storage) = (edit::fresh_name(scop, "part").into(), Storage::Scalar(ScalarKind::Phi));
    let part = Access::scalar(scop.arrays.push(Array { name, element: load.ty, storage }));

    let body = &mut scop.statements[index].body;
    let mut chain = vec![reduction.load];
    for (id, node) in body.iter_mut() {
        if id == reduction.load || node.inputs().iter().any(|input| chain.contains(input)) {
            chain.push(id);
            match &mut node.kind {
                // A partial result may wrap where no result of the original does.
                NodeKind::Apply(_, flags, _) => *flags = Flags::from_fast_math(flags.fast_math()),
                _ => node.access_mut().into_iter().for_each(|access| *access = part.clone()),
            }
        }
    }

    let mut start = Body::new();
    let identity = start.push(Node::new(
        NodeKind::Constant(reduction.identity(load.ty).expect("a candidate has an identity")),
        load.ty,
    ));
    start.push(Node::new(NodeKind::Store(part.clone(), identity), Type::Void));
    let mut merge = Body::new();
    let operands = [load.clone(), Node::new(NodeKind::Load(part), load.ty)].map(|node| merge.push(node));
    let (total, mut store) = (reduction.combine(&update.body, &mut merge, operands), store.clone());
    store.map_inputs(|_| total);
    merge.push(store);

    let runs = update.domain.project_out(depth, update.dims() - depth)?.intersect_params(&scop.context)?;
    let domain = runs.coalesce()?.gist_params(&scop.context)?.with_tuple(Tuple::named(update.name(), depth))?;
    let outside = Statement { domain, loops: update.loops[..depth].to_vec(), body: Body::new() };
    let is_inside = |statement: &Statement| statement.common_depth(&update) > depth;
    let first = scop.statements.iter().position(is_inside).expect("the update is in its loop");
    let last = scop.statements.iter().rposition(is_inside).expect("the update is in its loop");
    edit::insert(scop, last + 1, &outside, &outside.domain, merge)?;
    edit::insert(scop, first, &outside, &outside.domain, start)
}
