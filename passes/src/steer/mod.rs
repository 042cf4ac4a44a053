//! New loops that the user chose rather than the cost model: by pragmas, by an imported schedule, or by flattening.
//!
//! Each way builds a [`Nest`](nest::Nest) of loops, which is then treated as the scheduler's would be: its
//! parallel loops are marked, its scratch arrays contracted, and the checker has the last word.

mod attributes;
mod flatten;
pub(crate) mod nest;
mod pragma;
pub(crate) mod times;

pub(crate) use attributes::{drop_forcing, has_pragmas, pass_on};

use crate::check::{self, CheckError};
use crate::plan::{Origin, Scheduled};
use crate::{Action, Declined, Expansion, Journal, Machine, Optimized, Options, contract, scalars};
use conure_polyhedra::{Aff, Map, Result, UnionMap};
use conure_scop_model::dependence::{Dependence, Dependences, Parallelism, Place, Precision};
use conure_scop_model::{LoopId, LoopKind, Scop};
use indexmap::IndexSet;
use nest::Nest;

/// Runs `remapped`, a copy of `scop` whose accesses may differ, at the given times. Instances with equal times keep
/// their order. A change that alters a result is declined as [`Declined::Illegal`].
pub fn impose(
    scop: &Scop,
    remapped: &Scop,
    times: &UnionMap,
    options: &Options,
    journal: &mut Journal,
) -> std::result::Result<Optimized, Declined> {
    let mut mapped = remapped.clone();
    journal.budget = options.budget;
    journal.stage("checking accesses", || check_footprint(scop, remapped))?;
    journal.note(scop, Default::default());
    journal.stage("checking values", || check::check_values(scop, remapped))?;
    let changes = journal.stage("expand", || scalars::expand(&mut mapped, Expansion::Frugal))?;
    journal.note(&mapped, changes);
    journal.stage("checking values", || check::check_values(remapped, &mapped))?;

    let dependences = journal.stage("dependences", || Dependences::compute(&mapped, Precision::Value))?;
    let nests = journal.stage("importing", || {
        let mut own: Vec<Map> = Vec::new();
        for statement in &mapped.statements {
            // Expansion puts a statement that writes last values back right after the one that computes them.
            let is_new = remapped.statements.iter().all(|old| old.name() != statement.name());
            let given = times.iter().find(|time| time.domain_tuple() == statement.tuple());
            let time = given.or(own.last().filter(|_| is_new));
            let time = time.ok_or_else(|| CheckError::Illegal(format!("{} has no schedule", statement.name())))?;
            own.push(time.with_tuples(statement.tuple().clone(), time.range_tuple().clone())?);
        }
        times::nests_for(&mapped, &own)
    })?;
    let settled = settle(&mapped, &dependences, &nests, options, journal)?;
    // Without register tiles, the size of the code hardly depends on the target.
    let nest = crate::attempt::Nest { original: scop, premises: &[], machine: &Machine::default() };
    Ok(nest.bounded_loops(settled, vec![Action::Imported], 1.0, journal)?.optimized)
}

/// New accesses may read only cells of the user's that the old ones touch, and write only those that they write.
fn check_footprint(old: &Scop, new: &Scop) -> std::result::Result<(), CheckError> {
    let cells = |scop: &Scop, place: Place, access| {
        scop.statements[place.statement].cells(access, &scop.arrays[access.array])?.range()
    };
    for (place, access) in new.accesses().filter(|(_, access)| new.arrays[access.array].is_memory()) {
        if old[place].access() == Some(access) {
            continue;
        }
        let mut outside = cells(new, place, access)?.intersect_params(&new.context)?;
        for (other, own) in old.accesses_to(access.array) {
            if own.is_exact() && old[other].when.is_none() && (old[other].is_store() || new[place].is_load()) {
                outside = outside.subtract(&cells(old, other, own)?)?;
            }
        }
        if !outside.is_empty()? {
            let (statement, array) = (new.statements[place.statement].name(), &new.arrays[access.array].name);
            let verb = if new[place].is_store() { "write" } else { "read" };
            return Err(CheckError::Illegal(format!(
                "{statement} would {verb} cells of {array} that the original does not"
            )));
        }
    }
    Ok(())
}

/// Follows the pragmas of a SCoP's loops.
pub(crate) fn follow_pragmas(
    scop: &Scop,
    options: &Options,
    machine: &Machine,
    journal: &mut Journal,
) -> std::result::Result<(Scop, Vec<Action>, f64), Declined> {
    let dependences = journal.stage("dependences", || Dependences::compute(scop, Precision::Value))?;
    let followed = journal.stage("following pragmas", || pragma::follow(scop, &dependences, machine))?;
    journal.warnings.extend(followed.warnings);
    if followed.actions.is_empty() && !options.process_unprofitable {
        return Err(Declined::Pragmas);
    }
    let new = settle(scop, &dependences, &followed.nests, options, journal)?;
    // Distribution is asked for to set apart what cannot run in vectors.
    let may_lose_vectors = options.process_unprofitable || followed.actions.contains(&Action::Distributed);
    if attributes::forces_unproved_vectors(&new) && !may_lose_vectors {
        return Err(Declined::Pragmas);
    }
    Ok((new, followed.actions.into_iter().collect(), 1.0))
}

/// Puts all instances into one loop, in the order that they have.
pub(crate) fn flatten(
    scop: &Scop,
    options: &Options,
    journal: &mut Journal,
) -> std::result::Result<(Scop, Vec<Action>, f64), Declined> {
    let dependences = journal.stage("dependences", || Dependences::compute(scop, Precision::Value))?;
    let nests = journal.stage("flatten", || times::nests_for(scop, &flatten::times(scop)?))?;
    Ok((settle(scop, &dependences, &nests, options, journal)?, vec![Action::Flattened], 1.0))
}

/// The checked SCoP with these loops.
fn settle(
    scop: &Scop,
    dependences: &Dependences,
    nests: &[Nest],
    options: &Options,
    journal: &mut Journal,
) -> std::result::Result<Scop, Declined> {
    let scheduled = journal.stage("contraction", || {
        let mut scheduled = nest::realize(scop, nests)?;
        mark_parallel_loops(dependences, &mut scheduled, options)?;
        contract::contract(scop, dependences, &mut scheduled).map(|()| scheduled)
    })?;
    journal.note_order(scop, dependences, &scheduled);
    tracing::debug!(target: "conure::schedule", "\n{}", scheduled.scop);
    journal.stage("checking the order", || check::check_schedule(scop, dependences, &scheduled))?;
    Ok(scheduled.scop)
}

fn mark_parallel_loops(dependences: &Dependences, scheduled: &mut Scheduled, options: &Options) -> Result<()> {
    let dependences = carry_over(dependences, scheduled)?;
    let scop = &mut scheduled.scop;
    let paths: IndexSet<Vec<LoopId>> = scop.statements.iter().map(|statement| statement.loops.clone()).collect();
    for path in &paths {
        let is_innermost = !paths.iter().any(|other| other.len() > path.len() && other.starts_with(path));
        let mut wants_threads = options.parallel;
        for (depth, &id) in path.iter().enumerate() {
            let kind = if depth + 1 == path.len() && is_innermost {
                LoopKind::Independent
            } else if wants_threads {
                LoopKind::Threads { min_work: 0 }
            } else {
                continue;
            };
            if dependences.parallelism(scop, id)? == Parallelism::Parallel {
                scop.loops[id].kind = kind;
                wants_threads = false;
            }
        }
    }
    Ok(())
}

/// The dependences of a SCoP, restated between the statements of its scheduled form. Their nodes are the old ones.
pub(crate) fn carry_over(dependences: &Dependences, scheduled: &Scheduled) -> Result<Dependences> {
    let parts = |place: Place| {
        scheduled.origins.iter().enumerate().filter_map(move |(index, origin)| match origin {
            Origin::Instance { statement, dims } if *statement == place.statement => {
                Some((Place { statement: index, ..place }, &scheduled.scop.statements[index].domain, dims))
            }
            _ => None,
        })
    };
    let mut carried = Vec::new();
    for old in dependences.iter() {
        for ((source, from, before), (sink, to, after)) in
            parts(old.source).flat_map(|source| parts(old.sink).map(move |sink| (source, sink)))
        {
            let both = Map::from_sets(from, to)?.wrap();
            let instances: Vec<Aff> =
                before.iter().cloned().chain(after.iter().map(|aff| aff.shift_dims(from.dims()))).collect();
            let pairs = old.pairs.wrap().preimage(both.tuple().clone(), &instances)?.intersect(&both)?;
            let pairs = pairs.intersect_params(&scheduled.scop.context)?.unwrap()?;
            if !pairs.is_empty()? {
                carried.push(Dependence { source, sink, pairs, ..old.clone() });
            }
        }
    }
    Ok(carried.into_iter().collect())
}
