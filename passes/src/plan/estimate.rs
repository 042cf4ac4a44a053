//! How long the loops of a SCoP are expected to be.

use crate::{edit, ragged};
use conure_polyhedra::{Aff, Constraint, Result, Set};
use conure_scop_model::dependence::Place;
use conure_scop_model::{Access, Body, Scop, Statement, Subscript};

/// The expected trip count of a loop of unknown length, by the most dimensions that any array has.
const EXTENTS_BY_RANK: [f64; 5] = [1000.0, 100_000.0, 1000.0, 200.0, 64.0];
/// That of a loop that no subscript depends on, such as a time loop.
const REPEATS: f64 = 100.0;
/// That of one of several loops that slide a window over an array, as in a convolution.
const WINDOW: f64 = 3.0;
/// The share of a statement's instances that one of its borders is taken to hold.
const BORDER_SHARE: f64 = 0.005;
/// A simplex of four dimensions fills more of its box than this.
const LEAST_SHARE: f64 = 0.04;
/// A longer extent only restates the bounds on a parameter.
const MAX_KNOWN_EXTENT: f64 = 1e7;
/// A dimension of an array that is no longer than this holds the parts of an element.
pub(crate) const SHORT: f64 = 4.0;

/// The number of values of each dimension of a statement, where it is bounded by a constant.
fn known_extents(statement: &Statement, sizes: &Set) -> Result<Vec<Option<f64>>> {
    let domain = statement.domain.intersect_params(sizes)?;
    let extent = |dim| {
        let (low, high) = (domain.minimum(&Aff::dim(dim))?, domain.maximum(&Aff::dim(dim))?);
        let known = low.zip(high).and_then(|(low, high)| (&high - &low).to_i64()).map(|span| span as f64 + 1.0);
        Ok(known.filter(|&known| known < MAX_KNOWN_EXTENT))
    };
    (0..statement.dims()).map(extent).collect()
}

/// The expected extents of each statement, where the parameters lie in `sizes`.
pub(super) fn extents(scop: &Scop, sizes: &Set) -> Result<Vec<Vec<f64>>> {
    let known = scop.statements.iter().map(|statement| known_extents(statement, sizes)).collect::<Result<Vec<_>>>()?;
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
    let sliding: Vec<Vec<usize>> = scop.statements.iter().map(windows).collect();
    let guess = |(statement, known): (&Statement, &Vec<_>)| {
        let peers = scop.statements.iter().zip(&sliding).filter(|(other, _)| other.loops == statement.loops);
        guess(statement, &peers.flat_map(|(_, dims)| dims).copied().collect::<Vec<_>>(), known, unknown)
    };
    Ok(scop.statements.iter().zip(&known).map(guess).collect())
}

/// Whether a subscript grows with a dimension. A remainder, which picks one of a few buffers, does not.
pub(crate) fn advances(aff: &Aff, dim: usize) -> bool {
    // Every small divisor divides this.
    const STEP: i64 = 720_720;
    let stepped = || [edit::counters(dim), vec![Aff::dim(dim) + STEP]].concat();
    aff.involves_dim(dim) && (!aff.has_floors() || aff.substitute(&stepped()) != *aff)
}

/// Whether no subscript grows with a dimension.
pub(crate) fn is_time(body: &Body, dim: usize) -> bool {
    let subscripts = body.values().filter(|node| node.access().is_some()).flat_map(|node| node.indices());
    !subscripts.flat_map(|index| index.affs()).any(|aff| advances(aff, dim))
}

/// Whether a statement with clamped subscripts has a twin without them.
fn is_border(scop: &Scop, index: usize) -> bool {
    let border = &scop.statements[index];
    let cases = |statement: &Statement| {
        statement.body.values().flat_map(|node| node.indices()).map(|index| index.cases.len()).sum::<usize>()
    };
    let is_twin = |other: &&Statement| {
        other.loops == border.loops
            && other.body.values().map(|node| node.source).eq(border.body.values().map(|node| node.source))
    };
    scop.statements[..index].iter().filter(is_twin).any(|other| cases(other) < cases(border))
}

/// The dimensions that slide a window over an array, if there are several or it has several dimensions.
pub(crate) fn windows(statement: &Statement) -> Vec<usize> {
    let affs = |only_stores: bool| {
        let nodes =
            statement.body.values().filter(move |node| node.access().is_some() && (node.is_store() || !only_stores));
        nodes.flat_map(|node| node.indices()).flat_map(|index| index.affs())
    };
    let is_slanted = |it: &Constraint| (0..statement.dims()).filter(|&dim| it.aff.involves_dim(dim)).count() > 1;
    let is_box = statement.domain.constraints().is_ok_and(|all| !all.iter().flatten().any(is_slanted));
    let slides = |&dim: &usize| {
        let is_offset = |aff: &Aff| aff.involves_dim(dim) && (0..dim).any(|other| aff.involves_dim(other));
        // A window that is stored to shows by its weights, and by a length that no counter changes.
        let has_weights = affs(false).any(|aff| aff.involves_dim(dim) && !is_offset(aff));
        let is_scattered = has_weights && is_box && affs(true).all(|aff| !aff.involves_dim(dim) || is_offset(aff));
        affs(false).any(is_offset) && (is_scattered || !affs(true).any(|aff| aff.involves_dim(dim)))
    };
    let windows: Vec<usize> = (0..statement.dims()).filter(slides).collect();
    if windows.len() > 1 || statement.accesses().any(|(_, it)| it.subscripts.len() > 1) { windows } else { Vec::new() }
}

/// `windows` are the dimensions that any statement in the same loops slides.
fn guess(statement: &Statement, windows: &[usize], known: &[Option<f64>], unknown: f64) -> Vec<f64> {
    let extent = |dim| match known[dim] {
        Some(known) => known,
        None if windows.contains(&dim) => WINDOW,
        None if !is_time(&statement.body, dim) => unknown,
        None => REPEATS,
    };
    (0..statement.dims()).map(extent).collect()
}

/// The most instances that a statement with these extents is expected to have.
pub(super) fn most_instances(scop: &Scop, statement: usize, extents: &[f64]) -> f64 {
    extents.iter().product::<f64>() * if is_border(scop, statement) { BORDER_SHARE } else { 1.0 }
}

/// The share of its box that a slanted domain fills, by an exact count: a half for a triangle, and a third for the update
/// of a factorization. Its loops are expected to have these `extents`, and `free` of them to vary.
pub(super) fn filled_share(domain: &Set, sizes: &Set, extents: &[f64], free: usize) -> Result<f64> {
    let is_slanted = |aff: &Aff| (0..domain.dims()).filter(|&dim| aff.involves_dim(dim)).count() > 1;
    let constraints: Vec<Constraint> = domain.constraints()?.into_iter().flatten().collect();
    let is_plain = |it: &Constraint| !it.aff.has_floors() && !ragged::is_steep(&it.aff);
    if free < domain.dims() || !constraints.iter().all(is_plain) || !constraints.iter().any(|it| is_slanted(&it.aff)) {
        return Ok(1.0);
    }
    let longest = extents.iter().copied().fold(1.0, f64::max) as i64;
    let alike = domain.param_names().iter().map(|name| Aff::param(name.clone()).equals(longest));
    let points = domain.intersect_params(sizes)?.constrain(alike)?;
    let points = points.project_out_params(points.param_names())?;
    let mut volume = 1.0;
    for dim in (0..domain.dims()).map(Aff::dim) {
        let Some((low, high)) = points.minimum(&dim)?.zip(points.maximum(&dim)?) else { return Ok(1.0) };
        volume *= (&high - &low).to_i64().map_or(f64::INFINITY, |span| span as f64 + 1.0);
    }
    let share = points.count(&|_| None)?.to_i64().map(|count| count as f64 / volume);
    // The parameters of a band or a corner are not all alike.
    Ok(share.filter(|&share| share > LEAST_SHARE).unwrap_or(1.0))
}
