//! Expected sizes, and the cost of the loops as they are.

use super::cost::{InnerLoop, Model, SCALAR, Walk};
use super::group::{Direction, Scope};
use conure_polyhedra::{Aff, Result};
use conure_scop_model::dependence::{Dependences, Kind, Reduction};
use conure_scop_model::{RegisterTile, Scop, Statement};

/// The expected trip count of a loop of unknown length, by the most dimensions that any array has.
const EXTENTS_BY_RANK: [f64; 5] = [1000.0, 100_000.0, 1000.0, 200.0, 64.0];
/// That of a loop that no subscript depends on, such as a time loop.
const REPEATS: f64 = 100.0;
/// That of one of several loops that slide a window over an array, as in a convolution.
const WINDOW: f64 = 3.0;

/// The expected number of values of each dimension of a statement.
pub(super) fn extents(scop: &Scop, statement: &Statement) -> Result<Vec<f64>> {
    let in_memory = scop.accesses().filter(|(_, access)| scop.arrays[access.array].is_memory());
    let rank = in_memory.map(|(_, access)| access.subscripts.len()).max().unwrap_or(0);
    let unknown = EXTENTS_BY_RANK[rank.min(EXTENTS_BY_RANK.len() - 1)];
    let affs = |only_stores: bool| {
        let nodes =
            statement.body.values().filter(move |node| node.access().is_some() && (node.is_store() || !only_stores));
        nodes.flat_map(|node| node.indices()).flat_map(|index| index.affs())
    };
    let slides = |&dim: &usize| {
        let is_offset = |aff: &Aff| aff.involves_dim(dim) && (0..dim).any(|other| aff.involves_dim(other));
        affs(false).any(is_offset) && !affs(true).any(|aff| aff.involves_dim(dim))
    };
    let windows: Vec<usize> = (0..statement.dims()).filter(slides).collect();
    let domain = statement.domain.intersect_params(&scop.context)?;
    let extent = |dim| {
        let (low, high) = (domain.minimum(&Aff::dim(dim))?, domain.maximum(&Aff::dim(dim))?);
        let known = low.zip(high).and_then(|(low, high)| (&high - &low).to_i64()).map(|span| span as f64 + 1.0);
        Ok(match known.filter(|&known| known < 1e7) {
            Some(known) => known,
            None if windows.len() > 1 && windows.contains(&dim) => WINDOW,
            None if affs(false).any(|aff| !aff.coefficient(dim).is_zero()) => unknown,
            None => REPEATS,
        })
    };
    (0..statement.dims()).map(extent).collect()
}

pub(super) fn unit(dims: usize, dim: usize) -> Direction {
    (0..dims).map(|other| i64::from(other == dim)).collect()
}

/// The cycles that the SCoP takes once LLVM has vectorized the innermost loops that it can.
pub(super) fn original_cost(
    model: &Model,
    scop: &Scop,
    dependences: &Dependences,
    weights: &[(f64, f64)],
) -> Result<f64> {
    let indices: Vec<usize> = (0..scop.statements.len()).collect();
    let mut total = 0.0;
    for members in indices.chunk_by(|&a, &b| scop.statements[a].loops == scop.statements[b].loops) {
        let first = &scop.statements[members[0]];
        let Some(&id) = first.loops.last() else { continue };
        let dims = first.dims();
        let (inner, outer) = (unit(dims, dims - 1), dims.checked_sub(2).map(|dim| unit(dims, dim)));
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
        let (weight, trips) =
            members.iter().map(|&member| weights[member]).fold((0.0, 1.0), |a, b| if b.0 > a.0 { b } else { a });
        let mut nest = InnerLoop {
            walks: members.iter().map(walk).collect(),
            shape: SCALAR,
            trips,
            has_serial_rows: false,
            is_wavefront: false,
        };
        let mut is_vectorized = scop.statements.iter().all(|other| !other.loops.contains(&id) || other.dims() == dims);
        for (dependence, ..) in &carried {
            let is_reduction = Reduction::of(&scop.statements[dependence.source.statement])
                .iter()
                .any(|reduction| reduction.is_chain(dependence));
            is_vectorized &= is_reduction;
        }
        if let Some(width) = model.llvm_width(&nest.walks).filter(|_| is_vectorized) {
            nest.shape = RegisterTile { rows: 1, vectors: if trips >= f64::from(4 * width) { 4 } else { 1 }, width };
            nest.walks.iter_mut().for_each(|walk| walk.lane = Some(&inner));
        }
        total += weight * model.per_instance(&nest, &Scope::default()).unwrap_or(1.0);
    }
    Ok(total)
}
