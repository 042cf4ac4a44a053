//! Turns a time per instance into loops.
//!
//! A position of the time that is a constant for all statements of a group orders them. Any other is a loop.

use super::nest::{Leaf, Nest};
use crate::check::CheckError;
use crate::edit;
use conure_polyhedra::{Aff, Int, Map, Result, Set, Tuple};
use conure_scop_model::{Loop, Scop};
use std::collections::BTreeMap;

/// Instances of a statement whose time is one affine function.
struct Piece {
    statement: usize,
    domain: Set,
    time: Vec<Aff>,
}

/// The loops that run each statement's instances in lexicographic order of their times.
pub(crate) fn nests_for(scop: &Scop, times: &[Map]) -> std::result::Result<Vec<Nest>, CheckError> {
    let mut pieces = Vec::new();
    let length = times.iter().map(|time| time.range_tuple().len()).max().unwrap_or(0);
    for (index, (statement, time)) in scop.statements.iter().zip(times).enumerate() {
        let domain = statement.domain.intersect_params(&scop.context)?;
        let time = time.intersect_domain(&domain)?.coalesce()?;
        if !time.is_single_valued()? || !domain.is_subset(&time.domain()?)? {
            return Err(CheckError::Illegal(format!(
                "the schedule of {} must give each instance one time",
                statement.name()
            )));
        }
        let is_injective = time.is_injective()?;
        for (domain, mut time) in affine_pieces(&time)? {
            time.resize(length, Aff::default());
            // The old order breaks ties.
            for part in scop.time(index) {
                let is_needed = part.as_constant().is_some() || (!is_injective && varies(&domain, &time, &part)?);
                time.push(if is_needed { part } else { Aff::default() });
            }
            pieces.push(Piece { statement: index, domain, time });
        }
    }
    Ok(level(scop, pieces.iter().collect(), 0, &[])?)
}

/// Whether `value` differs between instances with the same `time`.
fn varies(domain: &Set, time: &[Aff], value: &Aff) -> Result<bool> {
    let map = |affs: &[Aff]| Map::from_affs(domain, Tuple::anonymous(affs.len()), affs);
    Ok(!map(time)?.reverse().apply_range(&map(std::slice::from_ref(value))?)?.is_single_valued()?)
}

/// A single-valued map as affine functions: just one, if there is one.
fn affine_pieces(map: &Map) -> Result<Vec<(Set, Vec<Aff>)>> {
    match edit::as_function(map)? {
        Some(affs) => Ok(vec![(map.domain()?, affs)]),
        None => map.lexmin_pieces(),
    }
}

/// Orders pieces by their times from `position` on. `loops` are the earlier positions that became loops.
fn level(scop: &Scop, pieces: Vec<&Piece>, position: usize, loops: &[usize]) -> Result<Vec<Nest>> {
    if pieces.iter().all(|piece| piece.time.len() <= position) {
        let leaves = pieces.iter().map(|piece| leaves(scop, piece, loops)).collect::<Result<Vec<_>>>()?;
        return Ok(leaves.concat());
    }
    let mut groups: BTreeMap<Int, Vec<&Piece>> = BTreeMap::new();
    for &piece in &pieces {
        match piece.time.get(position).map_or(Some(&Int::ZERO), Aff::as_constant) {
            Some(value) => groups.entry(value.clone()).or_default().push(piece),
            None => {
                let inside = level(scop, pieces, position + 1, &[loops, &[position]].concat())?;
                return Ok(vec![Nest::Loop(Loop::default(), inside)]);
            }
        }
    }
    let groups = groups.into_values().map(|group| level(scop, group, position + 1, loops));
    Ok(groups.collect::<Result<Vec<_>>>()?.concat())
}

fn leaves(scop: &Scop, piece: &Piece, loops: &[usize]) -> Result<Vec<Nest>> {
    let counters: Vec<Aff> = loops.iter().map(|&at| piece.time.get(at).cloned().unwrap_or_default()).collect();
    let inverse = Map::from_affs(&piece.domain, Tuple::anonymous(counters.len()), &counters)?.reverse();
    let leaf = |(domain, dims): (Set, Vec<Aff>)| {
        let domain = domain.coalesce()?.gist_params(&scop.context)?;
        Ok(Nest::Leaf(Leaf { statement: piece.statement, domain, dims }))
    };
    affine_pieces(&inverse)?.into_iter().map(leaf).collect()
}
