//! New loops that the user chose: by pragmas, by an imported schedule, or by flattening.
//!
//! Each way gives a plan. Its parallel loops are marked, and then it is applied and checked as any other.

use super::Found;
use crate::check::{Given, Lineage, Ordered, Room};
use crate::plan::{self, Plan, PlannedVersion, Prepared, Scheduled};
use crate::prepare::scalars;
use crate::reordering::Author;
use crate::strategy::steered::{self, attributes};
use crate::{
    Action, CheckError, Declined, Expansion, Journal, Machine, Optimized, Options, Pass, StageKind, Subject, contract,
};
use conure_polyhedra::{Map, UnionMap};
use conure_scop_model::Scop;
use conure_scop_model::dependence::{Dependences, Place, Precision};

/// Runs `remapped`, a copy of `scop` whose accesses may differ, at the given times. Instances with equal times keep
/// their order. A change that alters a result is declined as [`Declined::Illegal`].
///
/// ```
/// # let scop: conure_scop_model::Scop = "scop f
/// # context [n] -> { : 1 <= n <= 10000 }
/// # array A: f64 [*, 8]
/// # for
/// #   for
/// #     [n] -> { S[i, j] : 0 <= i < n and 0 <= j < n }
/// #       A[j + 1, i] = fadd(A[j, i], 1.0)".parse()?;
/// // Interchange the loops of `S[i, j]`, which computes `A[j + 1, i]` from `A[j, i]`. Reversing `j` is refused.
/// let impose = |times| conure_passes::impose(&scop, &scop, &times, &Default::default(), &mut Default::default());
/// assert!(impose("{ S[i, j] -> [j, i] }".parse()?).is_ok());
/// assert!(impose("{ S[i, j] -> [-j, i] }".parse()?).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn impose(
    scop: &Scop,
    remapped: &Scop,
    times: &UnionMap,
    options: &Options,
    journal: &mut Journal,
) -> Result<Optimized, Declined> {
    scop.verify()?;
    remapped.verify()?;
    let outline = |scop: &Scop| scop.statements.iter().map(|statement| statement.body.len()).collect::<Vec<_>>();
    if outline(scop) != outline(remapped) {
        return Err(Declined::Illegal("the imported SCoP has other statements than the original".into()));
    }
    let mut mapped = remapped.clone();
    journal.budget = options.budget;
    journal.stage(StageKind::Checking(Subject::Accesses), || check_footprint(scop, remapped))?;
    journal.note(scop, Default::default());
    Lineage::of(scop).prove(remapped, journal)?;
    let changes = journal.stage(StageKind::Pass(Pass::Expand), || scalars::expand(&mut mapped, Expansion::Frugal))?;
    journal.note(&mapped, changes);
    let proof = Lineage::of(remapped).prove(&mapped, journal)?;

    let dependences = journal.stage(StageKind::Dependences, || Dependences::compute(&mapped, Precision::Value))?;
    let (prepared, plan) = journal.stage(StageKind::Importing, || {
        let prepared = Prepared::new(&mapped, &dependences)?;
        steered::plan_for_times(&prepared, &times_of(&mapped, remapped, times)?).map(|plan| (prepared, plan))
    })?;
    let new = carry_out(&prepared, plan, options, journal)?;
    // Without register tiles, the size of the code hardly depends on the target.
    let nest = Given { original: scop, premises: &[], machine: &Machine::default() };
    Ok(check(&nest, &prepared, new, vec![Action::Imported], journal)?.finish(proof))
}

/// The time of each statement of `expanded`, given those of the statements of `imported`.
fn times_of(expanded: &Scop, imported: &Scop, given: &UnionMap) -> Result<Vec<Map>, CheckError> {
    let mut times: Vec<Map> = Vec::new();
    for statement in &expanded.statements {
        let mut time = given.iter().find(|time| time.domain_tuple() == statement.tuple());
        // Expansion puts a statement that writes last values back right after the one that computes them.
        if imported.statements.iter().all(|old| old.name() != statement.name()) {
            time = time.or(times.last());
        }
        let time = time.ok_or_else(|| CheckError::Illegal(format!("{} has no schedule", statement.name())))?;
        times.push(time.with_tuples(statement.tuple().clone(), time.range_tuple().clone())?);
    }
    Ok(times)
}

/// New accesses may read only elements of the user's that the old ones touch, and write only those that they write.
fn check_footprint(old: &Scop, new: &Scop) -> Result<(), CheckError> {
    let elements = |scop: &Scop, place: Place, access| {
        scop.statements[place.statement].elements(access, &scop.arrays[access.array])?.range()
    };
    for (place, access) in new.accesses().filter(|(_, access)| new.arrays[access.array].is_memory()) {
        if old[place].access() == Some(access) {
            continue;
        }
        let mut outside = elements(new, place, access)?.intersect_params(&new.context)?;
        for (other, known) in old.accesses_to(access.array) {
            if known.is_exact() && old[other].when.is_none() && (old[other].is_store() || new[place].is_load()) {
                outside = outside.subtract(&elements(old, other, known)?)?;
            }
        }
        if !outside.is_empty()? {
            let (statement, array) = (new.statements[place.statement].name(), &new.arrays[access.array].name);
            let verb = if new[place].is_store() { "write" } else { "read" };
            return Err(CheckError::Illegal(format!(
                "{statement} would {verb} elements of {array} that the original does not"
            )));
        }
    }
    Ok(())
}

/// Follows the pragmas of a SCoP's loops.
pub(crate) fn follow_pragmas(
    nest: &Given,
    scop: &Scop,
    options: &Options,
    journal: &mut Journal,
) -> Result<Found, Declined> {
    let dependences = journal.stage(StageKind::Dependences, || Dependences::compute(scop, Precision::Value))?;
    let (prepared, followed) = journal.stage(StageKind::FollowingPragmas, || {
        let prepared = Prepared::new(scop, &dependences)?;
        steered::follow_pragmas(&prepared, nest.machine).map(|followed| (prepared, followed))
    })?;
    journal.warnings.extend(followed.warnings);
    if followed.actions.is_empty() && !options.process_unprofitable {
        return Err(Declined::Pragmas);
    }
    let new = carry_out(&prepared, followed.plan, options, journal)?;
    // Distribution is asked for to set apart what cannot run in vectors.
    let may_lose_vectors = options.process_unprofitable || followed.actions.contains(&Action::Distributed);
    if attributes::forces_unproved_vectors(&new.scop) && !may_lose_vectors {
        return Err(Declined::Pragmas);
    }
    check(nest, &prepared, new, followed.actions.into_iter().collect(), journal)
}

/// Puts all instances into one loop, in the order that they have.
pub(crate) fn flatten(nest: &Given, scop: &Scop, options: &Options, journal: &mut Journal) -> Result<Found, Declined> {
    let dependences = journal.stage(StageKind::Dependences, || Dependences::compute(scop, Precision::Value))?;
    let (prepared, plan) = journal.stage(StageKind::Pass(Pass::Flatten), || {
        let prepared = Prepared::new(scop, &dependences)?;
        steered::plan_for_times(&prepared, &steered::flat_times(scop)?).map(|plan| (prepared, plan))
    })?;
    let new = carry_out(&prepared, plan, options, journal)?;
    check(nest, &prepared, new, vec![Action::Flattened], journal)
}

/// The SCoP with the loops of a plan.
fn carry_out(
    prepared: &Prepared,
    mut plan: Plan,
    options: &Options,
    journal: &mut Journal,
) -> Result<Scheduled, Declined> {
    let Prepared { scop, dependences, .. } = *prepared;
    let applied = journal.stage(StageKind::Contraction, || {
        steered::bind_parallel_loops(&mut plan, prepared.group.clone(), options.parallel)?;
        let mut applied = plan::apply(prepared, &plan)?;
        contract::contract(scop, dependences, &mut applied.scheduled)?;
        Ok::<_, CheckError>(applied)
    })?;
    tracing::debug!(target: "conure::schedule", "\n{plan}{}", applied.scheduled.scop);
    journal.note_order(prepared, &PlannedVersion { plan, ..PlannedVersion::default() }, &applied, Author::User);
    Ok(applied.scheduled)
}

fn check(
    nest: &Given,
    old: &Prepared,
    mut new: Scheduled,
    actions: Vec<Action>,
    journal: &mut Journal,
) -> Result<Found, Declined> {
    attributes::drop_forcing(&mut new.scop);
    Ok(Found::one(Ordered::check(old, new, journal)?.bound(nest, Room::default(), journal)?, actions))
}
