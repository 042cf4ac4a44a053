//! Removes the instances whose results nothing uses.
//!
//! The live instances are a least fixed point: those whose stores are the last to a visible cell, and
//! those that a live instance reads from. A set that keeps growing, as when a statement feeds
//! itself, is widened so that the search ends.

use crate::edit;
use conure_polyhedra::{Map, Result, Set};
use conure_scop_model::Scop;
use conure_scop_model::dependence::Dataflow;

/// How often a live set may grow before it is widened.
const MAX_ROUNDS: usize = 3;

/// Narrows domains to the live instances. Returns how many it narrowed.
pub fn dce(scop: &mut Scop) -> Result<usize> {
    let live = live_instances(scop)?;
    let mut narrowed = 0;
    for (mut statement, live) in std::mem::take(&mut scop.statements).into_iter().zip(live) {
        let is_whole = statement.domain.intersect_params(&scop.context)?.is_subset(&live)?;
        narrowed += usize::from(!is_whole);
        if !is_whole && live.is_empty()? {
            continue;
        } else if !is_whole {
            statement.domain = live.gist_params(&scop.context)?;
        }
        scop.statements.push(statement);
    }
    Ok(narrowed)
}

fn live_instances(scop: &Scop) -> Result<Vec<Set>> {
    let dataflow = Dataflow::new(scop);
    let mut live: Vec<Set> = Vec::new();
    for statement in &scop.statements {
        let is_needed = edit::is_pinned(scop, statement) || statement.body.values().any(edit::has_effect);
        live.push(if is_needed { statement.domain.clone() } else { Set::empty(statement.tuple().clone()) });
    }
    for array in scop.arrays.keys().filter(|&array| scop.is_visible(array) && scop.is_written(array)) {
        for (store, last) in dataflow.final_sources(array)?.stores {
            live[store.statement] = live[store.statement].union(&last.range()?)?;
        }
    }
    let mut reads: Vec<(usize, usize, Map)> = Vec::new();
    for (place, access) in scop.accesses().filter(|(place, _)| scop[*place].is_load()) {
        let sources = dataflow.sources(place, access)?.stores;
        reads.extend(sources.into_iter().map(|(store, relation)| (place.statement, store.statement, relation)));
    }
    for (live, statement) in live.iter_mut().zip(&scop.statements) {
        *live = widened(&statement.domain, live, 0)?;
    }
    let mut growth = vec![0; live.len()];
    let mut is_stale = vec![true; live.len()];
    while let Some(reader) = is_stale.iter().rposition(|&stale| stale) {
        is_stale[reader] = false;
        for (_, writer, relation) in reads.iter().filter(|read| read.0 == reader) {
            let read = live[reader].apply(relation)?;
            if !read.is_subset(&live[*writer])? {
                growth[*writer] += 1;
                live[*writer] =
                    widened(&scop.statements[*writer].domain, &live[*writer].union(&read)?, growth[*writer])?;
                is_stale[*writer] = true;
            }
        }
    }
    Ok(live)
}

/// A superset of `live` that is no harder to scan than the domain. After a few rounds it is the
/// affine hull, and then the whole domain.
fn widened(domain: &Set, live: &Set, growth: usize) -> Result<Set> {
    let live = live.without_floors()?.intersect(domain)?.coalesce()?;
    match growth {
        0..MAX_ROUNDS if live.disjunct_count() <= domain.disjunct_count() => Ok(live),
        0..=MAX_ROUNDS => live.affine_hull()?.without_floors()?.intersect(domain),
        _ => Ok(domain.clone()),
    }
}
