//! Removes the instances whose results nothing uses.
//!
//! The live instances are a least fixed point: those whose stores are the last to a visible element, and
//! those that a live instance reads from. For an exact answer, what a statement feeds itself is
//! followed by transitive closure. A set that keeps growing is widened, so that the search ends.

use super::{Change, Changes};
use crate::edit;
use conure_polyhedra::{Constraint, Map, Result, Set};
use conure_scop_model::dependence::Dataflow;
use conure_scop_model::{Node, NodeKind, Scop, Statement};

/// How often a live set may grow before it is widened.
const MAX_ROUNDS: usize = 3;
const MAX_EXACT_ROUNDS: usize = 6;

/// Which sets of live instances may become domains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Liveness {
    /// Any, whatever strides and cases they have.
    Exact,
    /// Only those that are no harder to scan than the old domain. Others are widened.
    Simple,
}

/// Narrows domains to the live instances.
pub fn dce(scop: &mut Scop, liveness: Liveness) -> Result<Changes> {
    let live = live_instances(scop, liveness)?;
    let mut changes = Changes::default();
    for (mut statement, live) in std::mem::take(&mut scop.statements).into_iter().zip(live) {
        let is_whole = statement.domain.intersect_params(&scop.context)?.is_subset(&live)?;
        changes.add(Change::NarrowedStatement, usize::from(!is_whole));
        if !is_whole && live.is_empty()? {
            changes.add(Change::RemovedStatement, 1);
            continue;
        } else if !is_whole {
            statement.domain = live.gist_params(&scop.context)?;
        }
        scop.statements.push(statement);
    }
    Ok(changes)
}

fn live_instances(scop: &Scop, liveness: Liveness) -> Result<Vec<Set>> {
    let dataflow = Dataflow::new(scop);
    let mut live: Vec<Set> = Vec::new();
    for statement in &scop.statements {
        let is_needed = edit::is_pinned(scop, statement) || statement.body.values().any(Node::has_effect);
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
        *live = widened(scop, statement, live, 0, liveness)?;
    }
    let mut growth = vec![0; live.len()];
    let mut is_stale = vec![true; live.len()];
    while let Some(reader) = is_stale.iter().rposition(|&stale| stale) {
        is_stale[reader] = false;
        for (_, writer, relation) in reads.iter().filter(|read| read.0 == reader) {
            let mut read = live[reader].apply(relation)?;
            if !read.is_subset(&live[*writer])? {
                if reader == *writer && liveness == Liveness::Exact {
                    read = live[reader].apply(&relation.transitive_closure()?.relation)?;
                }
                growth[*writer] += 1;
                live[*writer] =
                    widened(scop, &scop.statements[*writer], &live[*writer].union(&read)?, growth[*writer], liveness)?;
                is_stale[*writer] = true;
            }
        }
    }
    // Widening a reader has widened what it reads, and this takes that back.
    for (writer, statement) in scop.statements.iter().enumerate().rev() {
        if may_be_speculated(scop, statement) {
            let mut read = Set::empty(statement.tuple().clone());
            for (reader, _, relation) in reads.iter().filter(|read| read.1 == writer) {
                read = read.union(&live[*reader].apply(relation)?)?;
            }
            live[writer] = widened(scop, statement, &read, 0, liveness)?.intersect(&live[writer])?.coalesce()?;
        }
    }
    Ok(live)
}

/// Whether a statement only computes temporaries, and may raise an exception. LLVM hoists such arithmetic ahead of an
/// inner loop that may be empty, and its back end sinks it again. In new loops, the unused instances would stay.
fn may_be_speculated(scop: &Scop, statement: &Statement) -> bool {
    let nodes = || statement.body.values();
    let is_needed = |node: &Node| {
        node.has_effect() || (node.is_store() && node.access().is_some_and(|access| scop.is_visible(access.array)))
    };
    let may_raise = |node: &Node| matches!(node.kind, NodeKind::Apply(op, ..) if op.hazard().is_some());
    nodes().any(may_raise) && !nodes().any(is_needed) && !edit::is_pinned(scop, statement)
}

/// `live`, or a superset that is simple enough. After a few rounds it is the affine hull, and then the whole domain.
fn widened(scop: &Scop, statement: &Statement, live: &Set, growth: usize, liveness: Liveness) -> Result<Set> {
    let (domain, is_exact) = (&statement.domain, liveness == Liveness::Exact);
    let live = if is_exact { live.clone() } else { live.without_floors()? }.intersect(domain)?.coalesce()?;
    match growth {
        0..MAX_EXACT_ROUNDS if is_exact => Ok(live),
        _ if !is_exact && cuts_corners(scop, statement, &live)? => Ok(domain.clone()),
        0..MAX_ROUNDS if live.disjunct_count() <= domain.disjunct_count() => Ok(live),
        0..=MAX_ROUNDS => live.affine_hull()?.without_floors()?.intersect(domain),
        _ => Ok(domain.clone()),
    }
}

/// Whether a sweep through memory would get slanted bounds, as where a stencil reads all of a temporary but its corners.
fn cuts_corners(scop: &Scop, statement: &Statement, live: &Set) -> Result<bool> {
    let slanted = |set: &Set| -> Result<usize> {
        let is_slanted = |it: &Constraint| (0..set.dims()).filter(|&dim| it.aff.involves_dim(dim)).count() > 1;
        Ok(set.constraints()?.into_iter().flatten().filter(|it| !it.is_equality && is_slanted(it)).count())
    };
    let mut stores = statement.accesses().filter(|(node, _)| statement.body[*node].is_store());
    Ok(stores.any(|(_, store)| scop.arrays[store.array].is_memory())
        && slanted(live)? > slanted(&statement.domain)? + 1)
}
