//! The cost of the loops as they are.

use super::cost::{InnerLoop, Model, SCALAR, Walk, llvm_shape};
use crate::Machine;
use crate::plan::{Prepared, Scope, is_border, is_time, unit};
use conure_polyhedra::Result;
use conure_scop_model::dependence::{Kind, Reduction};
use conure_scop_model::guard::AssumptionKind;
use conure_scop_model::op::Type;

/// The cycles per vector of a sum of narrow integers.
const PACKED_SUM: f64 = 2.5;

/// Whether a loop sums bytes or half words, for which processors have instructions of their own.
fn sums_narrow_integers(walk: &Walk) -> bool {
    let mut terms = walk.body.iter().filter(|(id, node)| node.is_load() && !walk.recurrences.contains(id));
    terms.all(|(_, node)| matches!(node.ty, Type::Int(..=16)))
}

/// The cycles that the SCoP takes once LLVM has vectorized the innermost loops that it can.
#[derive(Clone, Copy, Default)]
pub(crate) struct OriginalCost {
    pub total: f64,
    /// The part of them that is spent in those loops.
    pub in_vectors: f64,
}

pub(crate) fn original_cost(prepared: &Prepared, machine: &Machine) -> Result<OriginalCost> {
    let (scop, dependences) = (prepared.scop, prepared.dependences);
    let model = Model { arrays: &scop.arrays, machine };
    let indices: Vec<usize> = (0..scop.statements.len()).collect();
    let has_checks = scop.guard.assumptions().any(|assumption| assumption.kind == AssumptionKind::DeadExit);
    let mut cost = OriginalCost::default();
    for members in indices.chunk_by(|&a, &b| scop.statements[a].loops == scop.statements[b].loops) {
        let first = &scop.statements[members[0]];
        // The original has no loops of their own for borders, but pays for their clamps everywhere.
        let (borders, members): (Vec<usize>, Vec<usize>) = members.iter().partition(|&&at| is_border(scop, at));
        let Some(&id) = first.loops.last() else { continue };
        let dims = first.dims();
        let (inner, outer) = (unit(dims, dims - 1), dims.checked_sub(2).map(|dim| unit(dims, dim)));
        // A time loop brings nothing into cache.
        let outer = outer.filter(|_| !is_time(&first.body, dims - 2));
        let carried = dependences.carried_by(scop, id)?;
        let walk = |&member: &usize| {
            let waits = carried
                .iter()
                .map(|(dependence, ..)| dependence)
                .filter(|dependence| dependence.kind == Kind::Flow && dependence.sink.statement == member);
            let (body, recurrences) =
                (&scop.statements[member].body, waits.map(|dependence| dependence.sink.node).collect());
            Walk { body, inner: &inner, row: None, lane: None, outer: outer.as_ref(), recurrences }
        };
        let pieces = members.iter().rev().map(|&member| &prepared.group.pieces[member]);
        let Some(main) = pieces.max_by(|a, b| a.weight.total_cmp(&b.weight)) else { continue };
        let (weight, trips) = (main.weight, main.extents[dims - 1]);
        let mut nest = InnerLoop::new(members.iter().map(walk).collect(), trips);
        let mut is_vectorized = borders.is_empty()
            && scop.statements.iter().all(|other| !other.loops.contains(&id) || other.dims() == dims);
        for (dependence, ..) in &carried {
            let is_reduction = Reduction::of(&scop.statements[dependence.source.statement])
                .iter()
                .any(|reduction| reduction.is_chain(dependence));
            is_vectorized &= is_reduction;
        }
        if let Some(width) = model.llvm_width(&nest.walks).filter(|_| is_vectorized) {
            nest.shape = llvm_shape(width);
            if trips < f64::from(nest.shape.lanes()) {
                nest.shape.vectors = 1;
            }
            nest.walks.iter_mut().for_each(|walk| walk.lane = Some(&inner));
        }
        let is_packed =
            !has_checks && nest.shape != SCALAR && !carried.is_empty() && nest.walks.iter().all(sums_narrow_integers);
        let cycles = model.per_instance(&nest, &Scope::default()).unwrap_or(1.0);
        let cycles =
            weight * if is_packed { cycles.min(PACKED_SUM / trips.min(nest.shape.width.into())) } else { cycles };
        cost.total += cycles;
        cost.in_vectors += if nest.shape == SCALAR { 0.0 } else { cycles };
    }
    Ok(cost)
}
