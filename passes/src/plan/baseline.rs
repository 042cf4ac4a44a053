//! Expected sizes, and the cost of the loops as they are.

use super::cost::{InnerLoop, Model, SCALAR, Walk};
use super::group::{Direction, Scope};
use crate::edit;
use conure_polyhedra::{Aff, Result};
use conure_scop_model::dependence::{Dependences, Kind, Place, Reduction};
use conure_scop_model::guard::AssumptionKind;
use conure_scop_model::op::Type;
use conure_scop_model::{Access, Body, RegisterTile, Scop, Statement, Subscript};

/// The expected trip count of a loop of unknown length, by the most dimensions that any array has.
const EXTENTS_BY_RANK: [f64; 5] = [1000.0, 100_000.0, 1000.0, 200.0, 64.0];
/// That of a loop that no subscript depends on, such as a time loop.
const REPEATS: f64 = 100.0;
/// That of one of several loops that slide a window over an array, as in a convolution.
const WINDOW: f64 = 3.0;
/// The cycles per vector of a sum of narrow integers.
const PACKED_SUM: f64 = 2.5;
/// A dimension of an array that is no longer than this holds the parts of an element.
pub(super) const SHORT: f64 = 4.0;

/// The number of values of each dimension of a statement, where it is bounded by a constant.
fn known_extents(scop: &Scop, statement: &Statement) -> Result<Vec<Option<f64>>> {
    let domain = statement.domain.intersect_params(&scop.context)?;
    let extent = |dim| {
        let (low, high) = (domain.minimum(&Aff::dim(dim))?, domain.maximum(&Aff::dim(dim))?);
        let known = low.zip(high).and_then(|(low, high)| (&high - &low).to_i64()).map(|span| span as f64 + 1.0);
        Ok(known.filter(|&known| known < 1e7))
    };
    (0..statement.dims()).map(extent).collect()
}

/// The expected trip count of a loop of unknown length, and the expected extents of each statement.
pub(super) fn extents(scop: &Scop) -> Result<(f64, Vec<Vec<f64>>)> {
    let known = scop.statements.iter().map(|statement| known_extents(scop, statement)).collect::<Result<Vec<_>>>()?;
    let rank = |(place, access): (Place, &Access)| {
        let long =
            known[place.statement].iter().enumerate().filter(|(_, known)| known.is_none_or(|count| count > SHORT));
        let is_long = |subscript: &&Subscript| match subscript {
            Subscript::Index(index) => long.clone().any(|(dim, _)| index.affs().any(|aff| advances(aff, dim))),
            Subscript::Computed(_) => true,
        };
        if scop.arrays[access.array].is_memory() { access.subscripts.iter().filter(is_long).count() } else { 0 }
    };
    let unknown = EXTENTS_BY_RANK[scop.accesses().map(rank).max().unwrap_or(0).min(EXTENTS_BY_RANK.len() - 1)];
    Ok((
        unknown,
        scop.statements.iter().zip(&known).map(|(statement, known)| guess(statement, known, unknown)).collect(),
    ))
}

/// Whether a subscript grows with a dimension. A remainder, which picks one of a few buffers, does not.
pub(super) fn advances(aff: &Aff, dim: usize) -> bool {
    // Every small divisor divides this.
    const STEP: i64 = 720_720;
    let stepped = || [edit::counters(dim), vec![Aff::dim(dim) + STEP]].concat();
    aff.involves_dim(dim) && (!aff.has_floors() || aff.substitute(&stepped()) != *aff)
}

/// Whether no subscript grows with a dimension.
pub(super) fn is_time(body: &Body, dim: usize) -> bool {
    let subscripts = body.values().filter(|node| node.access().is_some()).flat_map(|node| node.indices());
    !subscripts.flat_map(|index| index.affs()).any(|aff| advances(aff, dim))
}

/// Whether a statement with clamped subscripts has a twin without them.
pub(super) fn is_border(scop: &Scop, index: usize) -> bool {
    let own = &scop.statements[index];
    let cases = |statement: &Statement| {
        statement.body.values().flat_map(|node| node.indices()).map(|index| index.cases.len()).sum::<usize>()
    };
    let is_twin = |other: &&Statement| {
        other.loops == own.loops
            && other.body.values().map(|node| node.source).eq(own.body.values().map(|node| node.source))
    };
    scop.statements[..index].iter().filter(is_twin).any(|other| cases(other) < cases(own))
}

fn guess(statement: &Statement, known: &[Option<f64>], unknown: f64) -> Vec<f64> {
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
    let extent = |dim| match known[dim] {
        Some(known) => known,
        None if windows.len() > 1 && windows.contains(&dim) => WINDOW,
        None if affs(false).any(|aff| advances(aff, dim)) => unknown,
        None => REPEATS,
    };
    (0..statement.dims()).map(extent).collect()
}

pub(super) fn unit(dims: usize, dim: usize) -> Direction {
    (0..dims).map(|other| i64::from(other == dim)).collect()
}

/// Whether a loop sums bytes or half words, for which processors have instructions of their own.
fn sums_narrow_integers(walk: &Walk) -> bool {
    let mut terms = walk.body.iter().filter(|(id, node)| node.is_load() && !walk.recurrences.contains(id));
    terms.all(|(_, node)| matches!(node.ty, Type::Int(..=16)))
}

/// The cycles that the SCoP takes once LLVM has vectorized the innermost loops that it can.
#[derive(Clone, Copy, Default)]
pub(super) struct OriginalCost {
    pub total: f64,
    /// The part of them that is spent in those loops.
    pub in_vectors: f64,
}

pub(super) fn original_cost(
    model: &Model,
    scop: &Scop,
    dependences: &Dependences,
    weights: &[(f64, f64)],
) -> Result<OriginalCost> {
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
        let (weight, trips) =
            members.iter().map(|&member| weights[member]).fold((0.0, 1.0), |a, b| if b.0 > a.0 { b } else { a });
        let mut nest = InnerLoop {
            walks: members.iter().map(walk).collect(),
            shape: SCALAR,
            trips,
            has_serial_rows: false,
            is_wavefront: false,
            stalls: 0,
        };
        let mut is_vectorized = borders.is_empty()
            && scop.statements.iter().all(|other| !other.loops.contains(&id) || other.dims() == dims);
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
