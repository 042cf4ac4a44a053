//! Turns a time per instance into a plan.
//!
//! A position of the time that is a constant for all statements of a group orders them. Any other is a loop.

use crate::plan::{Along, Cut, Descent, Part, Plan, Prepared, Result, Selector, Step, Tile};
use crate::{CheckError, edit};
use conure_polyhedra::{Aff, Int, Map, Set, Tuple};
use conure_scop_model::Scop;
use std::collections::BTreeMap;

/// Instances of a statement whose time is one affine function.
type Case = (Set, Vec<Aff>);

/// A piece of the plan, with its time.
struct Timed {
    selector: Selector,
    time: Vec<Aff>,
}

/// The plan that runs each statement's instances in lexicographic order of their times.
pub(crate) fn plan_for_times(prepared: &Prepared, times: &[Map]) -> Result<Plan> {
    let (scop, length) = (prepared.scop, times.iter().map(|time| time.range_tuple().len()).fold(0, usize::max));
    let mut descent = Descent::new(prepared.unordered());
    let mut all_cases = Vec::new();
    for (statement, time) in times.iter().enumerate() {
        let cases = cases(scop, statement, time, length)?;
        for (domain, _) in cases.iter().skip(1) {
            split_off(
                &mut descent,
                statement,
                &domain.gist(&scop.statements[statement].domain.intersect_params(&scop.context)?)?,
            )?;
        }
        all_cases.push(cases);
    }
    let mut pieces = Vec::new();
    for piece in descent.group.pieces.values() {
        // A piece that lies in no case never runs, and may have any time.
        let mut time = scop.time(piece.statement);
        for (domain, candidate) in &all_cases[piece.statement] {
            if !domain.is_disjoint(&piece.domain)? {
                time.clone_from(candidate);
            }
        }
        pieces.push(Timed { selector: piece.selector(), time });
    }
    let plan = order(pieces.iter().collect(), 0);
    Ok(Plan { steps: [descent.steps, plan.steps].concat(), ..plan })
}

/// The cases of a statement's time, each with `length` positions and then those that break ties.
fn cases(scop: &Scop, statement: usize, time: &Map, length: usize) -> Result<Vec<Case>> {
    let domain = scop.statements[statement].domain.intersect_params(&scop.context)?;
    let time = time.intersect_domain(&domain)?.coalesce()?;
    if !time.is_single_valued()? || !domain.is_subset(&time.domain()?)? {
        let name = scop.statements[statement].name();
        return Err(CheckError::Illegal(format!("the schedule of {name} must give each instance one time")));
    }
    let (is_injective, mut cases) = (time.is_injective()?, edit::affine_pieces(&time)?);
    for (domain, time) in &mut cases {
        time.resize(length, Aff::default());
        // The old order breaks ties.
        for position in scop.time(statement) {
            let is_needed = position.as_constant().is_some() || (!is_injective && varies(domain, time, &position)?);
            time.push(if is_needed { position } else { Aff::default() });
        }
    }
    Ok(cases)
}

/// Whether `value` differs between instances with the same `time`.
fn varies(domain: &Set, time: &[Aff], value: &Aff) -> Result<bool> {
    let map = |affs: &[Aff]| Map::from_affs(domain, Tuple::anonymous(affs.len()), affs);
    Ok(!map(time)?.reverse().apply_range(&map(std::slice::from_ref(value))?)?.is_single_valued()?)
}

/// Divides the pieces of a statement, so that each lies within `case` or outside it.
fn split_off(descent: &mut Descent, statement: usize, case: &Set) -> Result<()> {
    for bounds in case.constraints()? {
        for at in descent.group.pieces.keys() {
            let piece = &descent.group.pieces[at];
            if piece.statement == statement {
                let within = piece.domain.constrain(bounds.clone())?;
                if !within.is_empty()? && !piece.domain.is_subset(&within)? {
                    descent.split(at, Cut::Peel(bounds.clone()), &[])?;
                }
            }
        }
    }
    Ok(())
}

/// Orders pieces by their times from `position` on.
fn order(pieces: Vec<&Timed>, position: usize) -> Plan {
    if pieces.iter().all(|piece| piece.time.len() <= position) {
        return Plan::default();
    }
    let mut groups: BTreeMap<Int, Vec<&Timed>> = BTreeMap::new();
    for &piece in &pieces {
        let Some(value) = piece.time.get(position).map_or(Some(&Int::ZERO), Aff::as_constant) else {
            let function =
                |piece: &&Timed| (piece.selector.clone(), piece.time.get(position).cloned().unwrap_or_default());
            let along = Along(pieces.iter().map(function).collect());
            let mut plan = order(pieces, position + 1);
            plan.steps.insert(0, Step::Tile(Tile::plain(along)));
            return plan;
        };
        groups.entry(value.clone()).or_default().push(piece);
    }
    if groups.len() == 1 {
        return order(pieces, position + 1);
    }
    let part = |group: Vec<&Timed>| Part {
        pieces: group.iter().map(|piece| piece.selector.clone()).collect(),
        plan: order(group, position + 1),
    };
    Plan { steps: Vec::new(), inside: groups.into_values().map(part).collect() }
}
