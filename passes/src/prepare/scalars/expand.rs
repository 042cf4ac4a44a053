//! Static expansion: gives the iterations of a loop their own copies of a scalar or scratch row.
//!
//! An array is *private* to a loop if every load of it gets its value from the same iteration. A copy
//! per iteration then removes the loop's anti and output dependences on it. If the user can see the
//! array, a new statement writes the last values back. The copies cost nothing yet: once the schedule
//! is chosen, contraction keeps only those that are alive at one time. After Barthou, Cohen and
//! Collard, "Maximal static expansion" (1998).

use super::{Change, Changes};
use crate::edit;
use crate::prepare::copies::Copies;
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};
use conure_scop_model::dependence::{Dataflow, Dependence, Dependences, Place, Precision};
use conure_scop_model::op::Type;
use conure_scop_model::{Access, ArrayId, Scop};
use indexmap::IndexMap;

/// Which of the user's arrays to expand. Scalars always are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expansion {
    /// Only along loops that become parallel by it, but for statements that depend on themselves.
    #[default]
    Frugal,
    /// Along every loop that they are private to.
    Maximal,
}

/// Expands private arrays.
pub fn expand(scop: &mut Scop, expansion: Expansion) -> Result<Changes> {
    let private = private_depths(scop)?;
    let needs_dependences = private.keys().any(|&array| scop.arrays[array].is_memory());
    let dependences =
        if needs_dependences { Dependences::compute(scop, Precision::Value)? } else { Dependences::default() };
    let mut plans = Vec::new();
    for (&array, &depth) in &private {
        let Some((first, _)) = scop.accesses_to(array).next() else { continue };
        let mut dims = Vec::new();
        for (dim, &id) in scop.statements[first.statement].loops[..depth].iter().enumerate() {
            let is_worth_it = scop.arrays[array].is_scalar() || {
                let carried = dependences.carried_by(scop, id)?;
                // A statement that only waits for itself, as a total does, can have a loop of its own.
                let is_freed = carried.iter().all(|(Dependence { array, source, sink, .. }, ..)| {
                    source.statement == sink.statement || private.get(array).is_some_and(|&depth| depth > dim)
                });
                carried.iter().any(|(dependence, ..)| dependence.array == array)
                    && (is_freed || expansion == Expansion::Maximal)
            };
            dims.extend(is_worth_it.then_some(dim));
        }
        plans.extend((!dims.is_empty()).then_some((array, dims)));
    }
    let mut changes = Changes::default();
    for (array, dims) in plans {
        changes.add(Change::ExpandedArray, expand_array(scop, array, &dims)?.into());
    }
    Ok(changes)
}

/// For each array that is private to its outermost loop, the number of loops that it is private to.
pub(crate) fn private_depths(scop: &Scop) -> Result<IndexMap<ArrayId, usize>> {
    let dataflow = Dataflow::new(scop);
    let mut depths = IndexMap::new();
    // A scalable vector has no size by which to lay out its copies.
    let has_size = |&array: &ArrayId| scop.arrays[array].element.bytes() > 0;
    for array in
        scop.arrays.keys().filter(has_size).filter(|&array| scop.is_written(array) && scop.has_exact_flow(array))
    {
        let depth = private_depth(scop, &dataflow, array)?;
        depths.extend((depth > 0).then_some((array, depth)));
    }
    Ok(depths)
}

/// The number of loops, from the outermost, whose iterations could each have a copy of an array with exact flow.
pub(super) fn private_depth(scop: &Scop, dataflow: &Dataflow, array: ArrayId) -> Result<usize> {
    let accesses: Vec<(Place, &Access)> = scop.accesses_to(array).collect();
    let Some(((first, _), (last, _))) = accesses.first().zip(accesses.last()) else { return Ok(0) };
    let mut depth = scop.statements[first.statement].common_depth(&scop.statements[last.statement]);
    // An array whose subscripts tell all those loops' iterations apart has nothing to gain.
    let is_plain = |aff: &&Aff, dim| aff.involves_dim(dim) && !aff.has_floors();
    let tells_apart = |dim| {
        accesses.iter().all(|(_, access)| access.affs().is_some_and(|affs| affs.iter().any(|aff| is_plain(aff, dim))))
    };
    if accesses.iter().any(|(_, access)| access.affs().is_none()) || (0..depth).all(tells_apart) {
        return Ok(0);
    }
    for &(place, access) in accesses.iter().filter(|(place, _)| scop[*place].is_load()) {
        let sources = dataflow.sources(place, access)?;
        depth *= usize::from(sources.initial.intersect_params(&scop.context)?.is_empty()?);
        for (_, relation) in &sources.stores {
            depth = shared_depth(&relation.intersect_params(&scop.context)?, depth)?;
        }
        if depth == 0 {
            break;
        }
    }
    Ok(depth)
}

/// How many counters, up to `limit`, each reading instance shares with its source.
fn shared_depth(reader_to_source: &Map, limit: usize) -> Result<usize> {
    let dims = reader_to_source.domain_tuple().len();
    for dim in 0..limit {
        if !reader_to_source.constrain([Aff::dim(dims + dim).less_than(Aff::dim(dim))])?.is_empty()? {
            return Ok(dim);
        }
    }
    Ok(limit)
}

fn expand_array(scop: &mut Scop, array: ArrayId, dims: &[usize]) -> Result<bool> {
    let subscripts = |access: &Access| -> Vec<Aff> {
        dims.iter().map(|&dim| Aff::dim(dim)).chain(access.affs().unwrap_or_default().into_iter().cloned()).collect()
    };
    let accesses: Vec<(Place, Access)> =
        scop.accesses_to(array).map(|(place, access)| (place, access.clone())).collect();
    let mut bounds = Vec::new();
    for dim in 0..dims.len() + scop.arrays[array].dims() {
        let mut values = Set::empty(Tuple::anonymous(1));
        for (place, access) in accesses.iter().filter(|(place, _)| scop[*place].is_store()) {
            let domain = &scop.statements[place.statement].domain;
            values =
                values.union(&Map::from_affs(domain, Tuple::anonymous(1), &subscripts(access)[dim..=dim])?.range()?)?;
        }
        let (Some(lower), Some(upper)) = (bound(&values, &scop.context, 1)?, bound(&values, &scop.context, -1)?) else {
            return Ok(false);
        };
        bounds.push((lower, upper));
    }
    let last_stores =
        if scop.is_visible(array) { Dataflow::new(scop).final_sources(array)?.stores } else { Vec::new() };

    let copies = Copies::add(scop, array, "each", bounds);
    for (place, access) in &accesses {
        scop[*place].access_mut().into_iter().for_each(|old| *old = copies.at(subscripts(access)));
    }
    write_back(scop, &accesses, last_stores)?;
    Ok(true)
}

/// Follows the `last_stores` to an array with stores to their old elements. They now go to copies, and `accesses` are as they were.
pub(super) fn write_back(
    scop: &mut Scop,
    accesses: &[(Place, Access)],
    mut last_stores: Vec<(Place, Map)>,
) -> Result<()> {
    let align = accesses.iter().map(|(_, access)| access.align).min().expect("the array has an access");
    let ty = scop.arrays[accesses[0].1.array].element;
    last_stores.sort_by_key(|(place, _)| std::cmp::Reverse(*place));
    for (place, last) in last_stores {
        let Some((_, access)) = accesses.iter().find(|(other, _)| *other == place) else { continue };
        let copy = scop[place].access().expect("a store is an access").clone();
        let body = edit::copy_of(ty, [copy, Access { align, ..access.clone() }]);
        let domain = last.range()?.intersect_params(&scop.context)?.coalesce()?.gist_params(&scop.context)?;
        edit::insert(scop, place.statement + 1, &scop.statements[place.statement].clone(), &domain, body)?;
    }
    Ok(())
}

/// The alignment of every element in a scratch array.
pub(crate) fn scratch_alignment(element: Type) -> u32 {
    (1 << element.bytes().trailing_zeros().min(4)).max(1)
}

/// A function of the parameters that bounds a one-dimensional set: from below if `sign` is 1, from above if -1.
pub(crate) fn bound(values: &Set, context: &Set, sign: i64) -> Result<Option<Aff>> {
    let (signed, known) = (Aff::dim(0) * sign, values.intersect_params(context)?);
    let mut candidates = Vec::new();
    for constraint in values.without_floors()?.constraints()?.into_iter().flatten() {
        let factor = &constraint.aff.coefficient(0) * &conure_polyhedra::Int::from(sign);
        let aff = if constraint.is_equality && factor.is_negative() { -&constraint.aff } else { constraint.aff };
        if factor.is_positive() || (constraint.is_equality && !factor.is_zero()) {
            candidates.push(-aff.substitute(&[Aff::default()]).floor_div(factor.abs()));
        }
    }
    // Small constant terms first, since a large one only restates the range of a type.
    candidates.sort_by_key(|candidate| candidate.constant_term().abs());
    for candidate in candidates {
        if known.constrain([signed.less_than(&candidate)])?.is_empty()? {
            return Ok(Some(candidate * sign));
        }
    }
    match known.minimum(&signed) {
        Err(conure_polyhedra::Error::Unbounded) => Ok(None),
        least => Ok(least?.map(|least| Aff::constant(least) * sign)),
    }
}
