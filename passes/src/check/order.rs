//! Checks new loops against the dependences: every instance runs once, after all that it depends on,
//! and every claim of independence holds.

use super::bodies::{self, Storage};
use super::parts::{Part, Promise, parts_of};
use super::{Result, device, ensure, has_any};
use crate::plan::{Origin, Scheduled};
use conure_polyhedra::{Aff, Map, Set};
use conure_scop_model::dependence::{Dependence, Dependences, Kind, Reduction};
use conure_scop_model::{Access, LoopId, LoopKind, Scop, Statement};
use std::collections::HashMap;

/// Checks that `scheduled` does what `old`, which has these dependences, does.
pub(crate) fn check_schedule(old: &Scop, dependences: &Dependences, scheduled: &Scheduled) -> Result {
    ensure(scheduled.origins.len() == scheduled.scop.statements.len(), || "a statement has no origin".into())?;
    let is_known = |origin: &Origin| match origin {
        Origin::Instance { statement, .. } => *statement < old.statements.len(),
        Origin::Pack | Origin::Snapshot => true,
    };
    ensure(scheduled.origins.iter().all(is_known), || "a statement stands for none of the old ones".into())?;
    ensure(scheduled.scop.outputs == old.outputs, || "the new loops have other outputs".into())?;
    scheduled.scop.verify().or_else(|fault| ensure(false, || format!("the new loops are malformed: {fault}")))?;
    check_register_tiles(&scheduled.scop)?;
    check_stages(&scheduled.scop)?;
    check_vectors(&scheduled.scop)?;
    (0..old.statements.len())
        .try_for_each(|index| check_cover(&old.statements[index], &parts_of(scheduled, index), &old.context))?;
    let storage = bodies::check(old, scheduled)?;
    device::check_kernels(&scheduled.scop, &storage)?;
    for dependence in dependences.iter() {
        for source in parts_of(scheduled, dependence.source.statement) {
            for sink in parts_of(scheduled, dependence.sink.statement) {
                let broken = |how: &str| {
                    let (array, from, to) =
                        (&old.arrays[dependence.array].name, source.statement.name(), sink.statement.name());
                    format!("the dependence on {array} from {from} to {to} {how}")
                };
                for (source, sink, pairs) in accessors(&scheduled.scop, &storage, dependence, source, sink)? {
                    check_dependence(&scheduled.scop, &storage, dependence, [source, sink], pairs, &broken)?;
                }
            }
        }
    }
    Ok(())
}

/// A statement stays within the rows and lanes of its register tile, and shares all loops of the tile or none.
fn check_register_tiles(scop: &Scop) -> Result {
    for (index, statement) in scop.statements.iter().enumerate() {
        let (name, row) = (statement.name(), statement.loops.len());
        for (depth, &id) in statement.loops.iter().enumerate() {
            let LoopKind::RegisterTile(tile) = scop.loops[id].kind else { continue };
            for (dim, count) in [(row, tile.rows), (row + 1, tile.lanes())] {
                for side in [Aff::dim(dim).less_than(0), Aff::dim(dim).at_least(i64::from(count))] {
                    ensure(!has_any(&statement.domain, [side])?, || {
                        format!("{name} has a row or lane outside its register tile")
                    })?;
                }
            }
            let shares_all_or_none =
                |previous: &Statement| statement.common_depth(previous) <= depth || previous.loops == statement.loops;
            ensure(scop.statements[..index].last().is_none_or(shares_all_or_none), || {
                format!("{name} shares only some loops of a register tile")
            })?;
        }
    }
    Ok(())
}

/// Vectors move only such elements as lie in them the way they do in arrays.
fn check_vectors(scop: &Scop) -> Result {
    let has_lanes = |id: &LoopId| matches!(scop.loops[*id].kind, LoopKind::RegisterTile(tile) if tile.width > 1);
    for statement in scop.statements.iter().filter(|statement| statement.loops.iter().any(has_lanes)) {
        for (id, access) in statement.accesses() {
            let (node, lane) = (&statement.body[id], statement.dims() - 1);
            let is_shared = node.is_load() && access.is_exact() && !node.indices().any(|it| it.involves_dim(lane));
            ensure(is_shared || node.moved_type(&statement.body).is_vector_element(), || {
                format!(
                    "{} moves elements of {} that no vector can hold",
                    statement.name(),
                    scop.arrays[access.array].name
                )
            })?;
        }
    }
    Ok(())
}

fn is_stages(scop: &Scop, id: LoopId) -> bool {
    matches!(scop.loops[id].kind, LoopKind::Stages { .. })
}

/// A loop of stages lies directly in a doacross loop, which has no other.
fn check_stages(scop: &Scop) -> Result {
    let mut stages = HashMap::new();
    for statement in &scop.statements {
        for (depth, &id) in statement.loops.iter().enumerate().filter(|(_, id)| is_stages(scop, **id)) {
            let is_sound = statement.loops[..depth].last().is_some_and(|&outer| {
                matches!(scop.loops[outer].kind, LoopKind::Doacross { .. }) && *stages.entry(outer).or_insert(id) == id
            });
            ensure(is_sound, || format!("the stages around {} are malformed", statement.name()))?;
        }
    }
    Ok(())
}

fn check_cover(old: &Statement, parts: &[Part], context: &Set) -> Result {
    let name = old.name();
    let mut missing = old.domain.intersect_params(context)?;
    for part in parts {
        let instances =
            Map::from_affs(&part.statement.domain.intersect_params(context)?, old.tuple().clone(), part.dims)?;
        let covered = instances.range()?;
        ensure(instances.is_injective()? && covered.is_subset(&missing)?, || {
            format!("an instance of {name} runs twice, or is new")
        })?;
        missing = missing.subtract(&covered)?;
    }
    ensure(missing.is_empty()?, || format!("an instance of {name} never runs"))
}

/// The statements that make the two accesses of a dependence between two parts, with the pairs of their instances. A snapshot
/// makes a load in its reader's stead.
fn accessors<'a>(
    scop: &'a Scop,
    storage: &Storage,
    dependence: &Dependence,
    source: Part<'a>,
    sink: Part<'a>,
) -> Result<Vec<(Part<'a>, Part<'a>, Set)>> {
    let both = Map::from_sets(&source.statement.domain, &sink.statement.domain)?.wrap();
    let shifted = sink.dims.iter().map(|aff| aff.shift_dims(source.statement.dims()));
    let instances: Vec<Aff> = source.dims.iter().cloned().chain(shifted).collect();
    let pairs = dependence.pairs.wrap().preimage(both.tuple().clone(), &instances)?.intersect(&both)?;
    let pairs = pairs.intersect_params(&scop.context)?;
    // The other access is a store, which no snapshot makes.
    let is_flow = dependence.kind == Kind::Flow;
    let load = if is_flow { (sink.index, dependence.sink.node) } else { (source.index, dependence.source.node) };
    let Some(snapshots) = storage.snapshots.get(&load) else { return Ok(vec![(source, sink, pairs)]) };
    let mut all = Vec::new();
    for (index, served) in snapshots {
        let (copy, pairs) = (Part { index: *index, statement: &scop.statements[*index], dims: &[] }, pairs.unwrap()?);
        all.push(match is_flow {
            true => (source, copy, pairs.apply_range(served)?.wrap()),
            false => (copy, sink, pairs.apply_domain(served)?.wrap()),
        });
    }
    all.extend(storage.unsaved.contains(&load).then_some((source, sink, pairs)));
    Ok(all)
}

/// Whether a dependence links the updates of a reduction, to an element that all lanes share. Its program gives each lane a
/// partial result, or fails.
fn is_lane_sum(statement: &Statement, dependence: &Dependence) -> bool {
    Reduction::of(statement).iter().any(|reduction| {
        let load = &statement.body[reduction.load];
        let is_shared = load
            .access()
            .and_then(Access::affs)
            .is_some_and(|affs| affs.iter().all(|aff| !aff.involves_dim(statement.dims() - 1)));
        reduction.is_chain(dependence) && is_shared && reduction.identity(load.ty).is_some()
    })
}

fn check_dependence(
    scop: &Scop,
    storage: &Storage,
    dependence: &Dependence,
    [source, sink]: [Part; 2],
    mut unordered: Set,
    broken: &dyn Fn(&str) -> String,
) -> Result {
    let width = source.statement.dims();
    let distance = |dim: usize| Aff::dim(width + dim) - Aff::dim(dim);
    let is_flow = dependence.kind == Kind::Flow;
    // A local array's value must stay within an iteration, and a packed one must come from outside it.
    let local_to = if is_flow { storage.scopes.get(&dependence.array).map(|&(depth, _)| depth) } else { None };
    let buffers = if is_flow { storage.packed.get(&(sink.index, dependence.sink.node)) } else { None };
    let is_packed_in = |loops: usize| buffers.is_some_and(|depths| depths.contains(&loops));

    let shared = source.statement.common_depth(sink.statement);
    // These pairs part ways inside so many loops.
    let check_barrier = |pairs: &Set, loops: usize| {
        let is_awaited = device::is_awaited(scop, [source.statement, sink.statement], pairs, loops, buffers.is_some())?;
        ensure(is_awaited, || broken("passes between GPU threads with no barrier"))
    };
    let is_in_kernel = |loops: usize| source.statement.loops[..loops].iter().any(|&id| scop.loops[id].kind.is_on_gpu());
    for (depth, &id) in source.statement.loops[..shared].iter().enumerate() {
        if unordered.is_empty()? {
            return Ok(());
        }
        ensure(!has_any(&unordered, [distance(depth).less_than(0)])?, || broken("runs backwards"))?;
        let promise = Promise::of(scop.loops[id].kind);
        let is_parallel = matches!(promise, Promise::Lanes | Promise::Threads);
        if is_parallel || local_to.is_some_and(|scope| depth < scope) {
            ensure(!has_any(&unordered, [distance(depth).greater_than(0)])?, || {
                broken("crosses iterations that claim to share nothing")
            })?;
        }
        if promise == Promise::Stages {
            let is_staged = depth + 1 < shared && is_stages(scop, source.statement.loops[depth + 1]);
            // A copy for this loop's own buffer runs ahead of the stages.
            let is_staged = is_staged && !is_packed_in(depth + 1);
            let to_earlier_stage = is_staged.then(|| distance(depth + 1).less_than(0));
            let overtakes = has_any(&unordered, to_earlier_stage.into_iter().chain([distance(depth).greater_than(0)]))?;
            ensure(!overtakes, || broken("is not awaited in a doacross loop"))?;
        }
        if is_in_kernel(depth) {
            check_barrier(&unordered.constrain([distance(depth).greater_than(0)])?, depth + 1)?;
        }
        unordered = unordered.constrain([distance(depth).equals(0)])?;
        if is_packed_in(depth + 1) {
            return ensure(unordered.is_empty()?, || broken("is missed by a packed copy"));
        }
    }
    if is_in_kernel(shared) {
        check_barrier(&unordered, shared)?;
    }
    if source.statement.loops == sink.statement.loops && width > shared {
        // Rows run in order, and the lanes of a row at once.
        ensure(!has_any(&unordered, [distance(shared).less_than(0)])?, || broken("runs backwards"))?;
        unordered = unordered.constrain([distance(shared).equals(0)])?;
        if source.index == sink.index && is_lane_sum(source.statement, dependence) {
            return Ok(());
        }
    }
    ensure(source.index < sink.index || unordered.is_empty()?, || broken("runs backwards, or between lanes"))
}
