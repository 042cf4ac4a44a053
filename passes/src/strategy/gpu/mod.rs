//! Plans for a GPU, from the outermost loop inwards.
//!
//! Each component gets kernels of its own. One with independent loops is a kernel at once: a [`product`] in tiles, and anything
//! else by [`map`]. Or one more loop stays on the host, which may be a wavefront across two. What is left runs in one thread. The
//! cheapest wins.

mod map;
mod product;

use super::index_split::split_along;
use super::outer_loop::original_loop;
use super::{Context, Site};
use crate::plan::{Binding, Descent, Group, Hyperplane, Part, Plan, Result, TilePurpose};
use crate::target::gpu::Load;
use conure_polyhedra::budget;

/// The first hyperplanes of a band, each of which is tried on the host.
const MAX_RIVALS: usize = 3;
/// The independent iterations that keep a device busy, so that no loop need be tried on the host.
const ENOUGH: f64 = 16_384.0;
/// The share of the operations that may be left to one thread.
const MOST_SERIAL: f64 = 0.75;
/// The steps of the budget that each group takes, beside its operations on sets.
const SITE_STEPS: u64 = 1000;

/// A whole plan for a group.
struct Candidate {
    plan: Plan,
    cycles: f64,
    /// The operations that it leaves to kernels of one thread.
    serial: f64,
}

impl Candidate {
    /// The same, inside the steps of a descent.
    fn after(mut self, descent: Descent) -> Candidate {
        self.plan.steps.splice(0..0, descent.steps);
        self
    }
}

/// The best plan, unless it leaves most of the work to one thread.
pub(crate) fn plan(context: Context, group: &Group) -> Result<Option<Plan>> {
    if group.pieces.is_empty() {
        return Ok(None);
    }
    let is_parallel = |best: &Candidate| best.plan.is_for_gpu() && best.serial < MOST_SERIAL * operations(group);
    let best = best(context, group)?.filter(is_parallel);
    Ok(best.map(|best| best.plan))
}

/// Those of a whole run of the SCoP.
fn operations(group: &Group) -> f64 {
    group.pieces.values().map(|piece| piece.weight * piece.body.len() as f64).sum()
}

/// The cycles of all launches of a kernel for a group, with so many threads and so many bytes for each operation.
fn cycles(group: &Group, threads: f64, bytes: f64) -> f64 {
    let launches = group.pieces[group.heaviest()].runs().max(1.0);
    let operations = operations(group) / launches;
    launches * Load { operations, span: operations / threads, bytes: bytes * operations }.cycles()
}

/// Plans each component in turn.
fn sequence(group: &Group, each: impl Fn(&Group) -> Result<Option<Candidate>>) -> Result<Option<Candidate>> {
    let mut all = Candidate { plan: Plan::default(), cycles: 0.0, serial: 0.0 };
    for members in group.components() {
        let part = Descent::new(group.select(&members));
        let Some(Candidate { plan, cycles, serial }) = each(&part.group)? else { return Ok(None) };
        all.plan.inside.push(Part { pieces: part.pieces, plan });
        (all.cycles, all.serial) = (all.cycles + cycles, all.serial + serial);
    }
    Ok(Some(all))
}

fn best(context: Context, group: &Group) -> Result<Option<Candidate>> {
    budget::spend(SITE_STEPS)?;
    if group.pieces.values().any(|piece| piece.is_implicit) {
        return Ok(None);
    } else if group.components().len() > 1 {
        return sequence(group, |part| best(context, part));
    } else if group.edges.is_empty() && group.pieces.values().all(|piece| piece.free_dims().is_empty()) {
        return in_one_thread(context, group);
    }
    let site = Site::new(context, group);
    if let Some(product) = product::kernel(&site)? {
        return Ok(Some(product));
    }
    let (mut independent, mut ordered) = (Vec::new(), Vec::new());
    for hyperplane in site.band()? {
        if group.carries(hyperplane)? { &mut ordered } else { &mut independent }.push(hyperplane);
    }
    independent.retain(|hyperplane| site.main().moves(&hyperplane[group.heaviest()]));
    let threads: f64 = independent.iter().map(|hyperplane| site.main().extent(&hyperplane[group.heaviest()])).product();
    let mut all = Vec::from_iter(if independent.is_empty() {
        in_one_thread(context, group)
    } else {
        map::kernel(&site, &independent)
    }?);
    if threads < ENOUGH || all.is_empty() {
        all.extend(with_host_loop(&site, &ordered)?);
    }
    Ok(all.into_iter().min_by(|a, b| a.cycles.total_cmp(&b.cycles)))
}

/// The plans that begin on the host. Each of the `ordered` hyperplanes of the band carries a dependence.
fn with_host_loop(site: &Site, ordered: &[&Hyperplane]) -> Result<Vec<Candidate>> {
    let inside =
        |descent: Descent| -> Result<_> { Ok(best(site.context, &descent.group)?.map(|it| it.after(descent))) };
    let along = |hyperplane: &Hyperplane| {
        let mut descent = site.descend();
        descent.tile(hyperplane, 1, TilePurpose::Plain, Binding::Serial).and_then(|()| inside(descent))
    };
    let mut all = Vec::new();
    if let Some((last, outer)) = ordered.split_last() {
        all.extend(split_along(site, last, outer)?.map(|draft| inside(draft.descent)).transpose()?.flatten());
    }
    for hyperplane in ordered.iter().take(MAX_RIVALS) {
        let found = along(hyperplane)?;
        let is_parallel = found.as_ref().is_some_and(|found| found.serial == 0.0);
        all.extend(found);
        if is_parallel {
            return Ok(all);
        }
    }
    if ordered.len() > 1 {
        let diagonal = site.group.pieces.keys().map(|at| ordered.iter().map(|hyperplane| hyperplane[at].clone()).sum());
        all.extend(along(&diagonal.collect())?);
    }
    if let Some(original) =
        original_loop(site)?.filter(|original| !site.band().is_ok_and(|band| band.contains(original)))
    {
        all.extend(along(&original)?);
    }
    Ok(all)
}

/// Loops in the order of the source.
fn in_one_thread(context: Context, group: &Group) -> Result<Option<Candidate>> {
    budget::spend(SITE_STEPS)?;
    let mut descent = Descent::new(group.clone());
    let found = if group.pieces.values().any(|piece| piece.is_implicit) {
        None
    } else if group.components().len() > 1 {
        sequence(group, |part| in_one_thread(context, part))?
    } else if let Some(hyperplane) = original_loop(&Site::new(context, group))? {
        descent.tile(&hyperplane, 1, TilePurpose::Plain, Binding::Serial)?;
        in_one_thread(context, &descent.group)?
    } else {
        Some(Candidate { plan: Plan::default(), cycles: 0.0, serial: 0.0 })
    };
    Ok(found.map(|it| Candidate { cycles: cycles(group, 1.0, 0.0), serial: operations(group), ..it.after(descent) }))
}
