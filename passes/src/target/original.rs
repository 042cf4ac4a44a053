//! The cost of the loops as they are.

use super::Cycles;
use super::inner_loop::InnerLoop;
use super::model::{Model, SCALAR, Walk};
use crate::Machine;
use crate::plan::{Prepared, Scope, is_border, is_time, unit};
use conure_polyhedra::Result;
use conure_scop_model::dependence::{Dependence, Kind, Reduction};
use conure_scop_model::guard::AssumptionKind;
use conure_scop_model::op::Type;

/// The cycles of an instance whose vectors would not fit into the registers. The model does not know how LLVM would spill
/// them, so it takes a low figure, which errs towards leaving the nest alone.
const UNPRICED_INSTANCE: f64 = 1.0;

/// The cycles that the SCoP takes once LLVM has vectorized the innermost loops that it can.
#[derive(Clone, Copy, Default)]
pub(crate) struct OriginalCost {
    pub total: Cycles,
    /// The part of them that is spent in those loops.
    pub in_vectors: Cycles,
}

pub(crate) fn original_cost(prepared: &Prepared, machine: &Machine) -> Result<OriginalCost> {
    let (scop, mut cost) = (prepared.scop, OriginalCost::default());
    let model = Model { arrays: &scop.arrays, machine };
    let indices: Vec<usize> = (0..scop.statements.len()).collect();
    for members in indices.chunk_by(|&a, &b| scop.statements[a].loops == scop.statements[b].loops) {
        let of_loop = loop_cost(prepared, &model, members)?;
        cost.total += of_loop.total;
        cost.in_vectors += of_loop.in_vectors;
    }
    Ok(cost)
}

/// The cost of adjacent statements in the same loops.
fn loop_cost(prepared: &Prepared, model: &Model, statements: &[usize]) -> Result<OriginalCost> {
    let (scop, first) = (prepared.scop, &prepared.scop.statements[statements[0]]);
    // The original has no loops of their own for borders, but pays for their clamps everywhere.
    let (borders, members): (Vec<usize>, Vec<usize>) = statements.iter().partition(|&&at| is_border(scop, at));
    let main = members.iter().rev().map(|&at| &prepared.group.pieces[at]).max_by(|a, b| a.weight.total_cmp(&b.weight));
    let Some((&id, main)) = first.loops.last().zip(main) else { return Ok(OriginalCost::default()) };
    let (dims, trips) = (first.dims(), main.extents[first.dims() - 1]);
    let inner = unit(dims, dims - 1);
    // A time loop brings nothing into cache.
    let outer = (dims > 1 && !is_time(&first.body, dims - 2)).then(|| unit(dims, dims - 2));
    let carried: Vec<&Dependence> =
        prepared.dependences.carried_by(scop, id)?.into_iter().map(|(dependence, ..)| dependence).collect();
    let walk = |&member: &usize| {
        let awaited =
            carried.iter().filter(|dependence| dependence.kind == Kind::Flow && dependence.sink.statement == member);
        let (body, recurrences) =
            (&scop.statements[member].body, awaited.map(|dependence| dependence.sink.node).collect());
        Walk { body, inner: &inner, row: None, lane: None, outer: outer.as_ref(), recurrences }
    };
    let mut nest = InnerLoop::new(members.iter().map(walk).collect(), trips);

    let is_innermost = scop.statements.iter().all(|other| !other.loops.contains(&id) || other.dims() == dims);
    let is_reduction = |dependence: &&Dependence| {
        Reduction::of(&scop.statements[dependence.source.statement])
            .iter()
            .any(|reduction| reduction.is_chain(dependence))
    };
    if borders.is_empty()
        && is_innermost
        && carried.iter().all(is_reduction)
        && let Some(shape) = model.llvm_shape(&nest.walks)
    {
        nest.shape = shape;
        if trips < shape.lanes().into() {
            nest.shape.vectors = 1;
        }
        nest.walks.iter_mut().for_each(|walk| walk.lane = Some(&inner));
    }
    let mut each = model.per_instance(&nest, &Scope::default()).unwrap_or(UNPRICED_INSTANCE);
    let has_checks = scop.guard.assumptions().any(|assumption| assumption.kind == AssumptionKind::DeadExit);
    if !has_checks && nest.shape != SCALAR && !carried.is_empty() && nest.walks.iter().all(sums_narrow_integers) {
        each = each.min(model.machine.figures().operations.narrow_sum / trips.min(nest.shape.width.into()));
    }
    let total = Cycles::of(main.weight, each);
    Ok(OriginalCost { total, in_vectors: if nest.shape == SCALAR { Cycles::default() } else { total } })
}

/// Whether a loop sums bytes or half words.
fn sums_narrow_integers(walk: &Walk) -> bool {
    let mut terms = walk.body.iter().filter(|(id, node)| node.is_load() && !walk.recurrences.contains(id));
    terms.all(|(_, node)| matches!(node.ty, Type::Int(..=16)))
}
