//! The tests that the original's writes so far have not changed what the guard has read.

use super::moments::{Past, before};
use super::writer::Writer;
use crate::guard::{Formula, InvariantId};
use crate::ir::ValueId;
use crate::model::algebra::{Poly, Var, formula, test_formula};
use crate::model::control::Scope;
use crate::model::evolution::{Evolution, Mode};
use crate::model::facts::Facts;
use crate::model::failure::{Built, Recover};
use crate::model::memory::{Extent, Memory, Target, Watched, Write, apart, may_overlap, span};
use conure_polyhedra::Aff;
use indexmap::IndexMap;

/// A test that some writes miss what the guard has read.
pub struct OverlapTest {
    pub test: Formula,
    pub writes: Vec<ValueId>,
}

/// Bounds the writes of `past` by their first iterations alone, where their full extents need a risky step. A loop
/// may load its own bound only at its end, after the writes of its first iteration.
pub(super) fn with_known_bounds(
    evolution: &mut Evolution,
    memory: &Memory,
    mut past: Past,
    writer: &Writer,
) -> Built<Past> {
    let Some(moments) = &past.moments else { return Ok(past) };
    for write in &mut past.writes {
        let event = evolution.graph.event_of(write.source);
        let (Some(mut offset), Some(bounds)) = (write.offset.clone(), write.bounds_mut()) else { continue };
        if writer.are_ready(
            &evolution.facts.invariants,
            [formula(&bounds.start)?.inputs(), formula(&bounds.end)?.inputs()].concat(),
        ) {
            continue;
        }
        let instances = before(evolution, event, event.at, moments)?;
        for dim in 0..instances.dims() {
            if instances.constrain([Aff::dim(dim).at_least(1)])?.is_empty()? {
                offset.bytes = offset.bytes.replace(&Var::Counter(dim), &Poly::default());
            }
        }
        if let Some(first) =
            evolution.in_mode(Mode::Free, |evolution| memory.byte_bounds(evolution, &[offset])).if_affine()?
        {
            *bounds = first;
        }
    }
    Ok(past)
}

/// What the guard has loaded, or can load at no risk.
pub(super) fn watched_so_far(facts: &Facts, memory: &Memory, writer: &Writer) -> Vec<Extent> {
    let mut extents = Vec::new();
    for Watched { extent, loads } in memory.watched() {
        let read: Vec<&Extent> =
            loads.iter().filter(|(id, _)| writer.is_ready(&facts.invariants, *id)).map(|(_, part)| part).collect();
        // One test serves all the fields of a struct, those still to be loaded too.
        let is_struct = extent.bounds.as_ref().is_some_and(|bytes| bytes.start.degree() + bytes.end.degree() == 0);
        if read.len() == loads.len() || is_struct && !read.is_empty() {
            extents.push(extent.clone());
        } else {
            extents.extend(read.into_iter().cloned());
        }
    }
    extents
}

/// The tests that some writes to arrays miss what is `watched`.
pub(super) fn overlap_tests(
    evolution: &mut Evolution,
    writes: &[Write],
    watched: &[Extent],
) -> Built<Vec<OverlapTest>> {
    let mut written: IndexMap<InvariantId, (Extent, Vec<ValueId>)> = IndexMap::new();
    for write in writes {
        let Target::Array(extent) = &write.target else { continue };
        let (all, sources) = written.entry(extent.base).or_insert_with(|| (extent.clone(), Vec::new()));
        all.bounds =
            all.bounds.as_ref().zip(extent.bounds.as_ref()).map(|(ours, theirs)| span(&evolution.facts, ours, theirs));
        sources.push(write.source);
    }
    let mut tests = Vec::new();
    for (extent, sources) in written.values() {
        // What an array's own writes do to the values that were followed through it is part of the model.
        for other in watched.iter().filter(|other| !(other.is_written && other.base == extent.base)) {
            if may_overlap(&evolution.facts, extent, other) {
                let apart = apart(evolution, other, extent)?;
                let apart = evolution.facts.decide(&apart, Scope::Anywhere);
                if !apart.is_true() {
                    tests.push(OverlapTest { test: test_formula(&apart)?, writes: sources.clone() });
                }
            }
        }
    }
    Ok(tests)
}
