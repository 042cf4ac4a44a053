//! Finds the accesses that a JSCoP file changes.

use super::export::type_name;
use super::file::{Entry, File, Result};
use super::import::{Params, is_numbered, mismatch};
use crate::dependence::Place;
use crate::op::Type;
use crate::{Access, Array, ArrayId, Index, Scop, Statement, Storage, Subscript};
use conure_polyhedra::{Aff, Map, PwAff, Set, Tuple};
use indexmap::IndexMap;

/// An entry's accesses, but for those to scalars.
pub(super) fn of_arrays(entry: &Entry) -> impl Iterator<Item = &(bool, Map)> {
    entry.accesses.iter().filter(|(_, elements)| !elements.range_tuple().is_empty())
}

fn array_name(elements: &Map) -> &str {
    elements.range_tuple().name().map_or("", |name| name)
}

/// The SCoP with the file's accesses, and a warning for each statement that keeps its own.
pub(super) fn remap(
    file: &File,
    scop: &Scop,
    entries: &[Option<&Entry>],
    params: &Params,
) -> Result<(Scop, Vec<String>)> {
    let (mut pairs, mut warnings) = (Vec::new(), Vec::new());
    for (index, entry) in entries.iter().enumerate().filter_map(|(index, entry)| Some((index, (*entry)?))) {
        match line_up(scop, index, entry) {
            Some(paired) => pairs.extend(paired.into_iter().map(|(place, elements)| (place, entry, elements))),
            None => warnings.push(format!("the accesses of {} do not line up with the file's, and stay", entry.name)),
        }
    }
    let mut arrays: IndexMap<String, ArrayId> =
        scop.arrays.iter().map(|(id, array)| (array.name.to_string(), id)).collect();
    let mut remapped = scop.clone();
    for (place, entry, elements) in pairs {
        let (statement, name) = (&scop.statements[place.statement], array_name(elements));
        let Some(old) = scop[place].access().filter(|old| old.is_exact() && old.span == 1) else { continue };
        let ty = scop[place].moved_type(&statement.body);
        if !arrays.contains_key(name) {
            let declared = file.arrays.iter().find(|entry| entry.name == name);
            let id = match declared.and_then(|entry| Some((entry.sizes.as_ref()?, &entry.ty))) {
                Some((sizes, declared)) if *declared == type_name(ty) => {
                    let storage = Storage::Scratch { extents: sizes.iter().map(|&size| Aff::constant(size)).collect() };
                    remapped.arrays.push(Array { name: name.into(), element: ty, storage })
                }
                Some(_) => {
                    return mismatch(format!("{name} does not hold the {} that {} needs", type_name(ty), entry.name));
                }
                None if is_numbered(name, "MemRef") => old.array,
                None => return mismatch(format!("the SCoP has no array {name}, and the file gives it no sizes")),
            };
            arrays.insert(name.to_owned(), id);
        }
        let (id, array) = (arrays[name], &remapped.arrays[arrays[name]]);
        let elements = params.translate(elements, entry, statement)?.intersect_params(&scop.context)?;
        let modelled = statement.elements(old, &scop.arrays[old.array])?.intersect_params(&scop.context)?;
        if id == old.array && is_same(&modelled, &elements, array)? {
            continue;
        }
        let Some(elements) = reshaped(&elements, array)? else {
            warnings.push(format!("{name} has another shape than in the file, so {} keeps its access", entry.name));
            continue;
        };
        if !is_inside(&elements, array)? {
            return mismatch(format!("{} reaches outside {name}", entry.name));
        } else if array.element != ty {
            return mismatch(format!("{name} does not hold the {} that {} needs", type_name(ty), entry.name));
        }
        let subscripts = subscripts(&elements, statement, &scop.context)?;
        let Some(subscripts) = subscripts else {
            return mismatch(format!("an access of {} to {name} does not give each instance one element", entry.name));
        };
        let align = if array.is_memory() || matches!(ty, Type::Other { .. }) {
            1
        } else {
            ty.bytes() & ty.bytes().wrapping_neg()
        };
        let new = Access { array: id, subscripts, span: 1, align };
        remapped[place].access_mut().into_iter().for_each(|access| *access = new.clone());
    }
    Ok((remapped, warnings))
}

/// Pairs a statement's accesses with an entry's: all of them if conure wrote it, and else those to arrays.
fn line_up<'a>(scop: &Scop, index: usize, entry: &'a Entry) -> Option<Vec<(Place, &'a Map)>> {
    let modelled = || scop.accesses().filter(|(place, _)| place.statement == index);
    let pair = |ours: Vec<(Place, &Access)>, theirs: Vec<&'a (bool, Map)>| {
        let fits = |(&(place, access), (is_write, elements)): (&(Place, &Access), &&(bool, Map))| {
            scop[place].is_store() == *is_write
                && (!elements.range_tuple().is_empty() || array_name(elements) == &*scop.arrays[access.array].name)
        };
        let is_alike = ours.len() == theirs.len() && ours.iter().zip(&theirs).all(fits);
        is_alike.then(|| ours.iter().zip(theirs).map(|((place, _), (_, elements))| (*place, elements)).collect())
    };
    let in_arrays = modelled().filter(|(_, access)| !scop.arrays[access.array].is_scalar()).collect();
    let pairs = pair(modelled().collect(), entry.accesses.iter().collect())
        .or_else(|| pair(in_arrays, of_arrays(entry).collect()));
    pairs.filter(|_| entry.domain.dims() == scop.statements[index].dims())
}

/// The strides of an array that a file gives a single subscript, as Polly does where they are constants.
fn flat_strides(elements: &Map, array: &Array) -> Option<Vec<i64>> {
    let strides = (0..array.dims()).map(|dim| array.stride(dim).filter(|&bytes| bytes > 0));
    strides.collect::<Option<_>>().filter(|_| elements.range_tuple().len() == 1 && array.is_memory())
}

fn is_same(modelled: &Map, elements: &Map, array: &Array) -> Result<bool> {
    let modelled = match flat_strides(elements, array) {
        Some(strides) => {
            let bytes: Aff = strides.iter().enumerate().map(|(dim, &stride)| Aff::dim(dim) * stride).sum();
            let flat = [bytes.floor_div(i64::from(array.element.bytes().max(1)))];
            modelled.apply_range(&Map::from_affs(&Set::universe(array.tuple()), Tuple::anonymous(1), &flat)?)?
        }
        None => modelled.clone(),
    };
    let is_comparable = modelled.range_tuple().len() == elements.range_tuple().len();
    Ok(is_comparable
        && modelled.with_tuples(elements.domain_tuple().clone(), elements.range_tuple().clone())?.is_equal(elements)?)
}

fn is_inside(elements: &Map, array: &Array) -> Result<bool> {
    let Storage::Scratch { extents } = &array.storage else { return Ok(true) };
    let bounds =
        extents.iter().enumerate().flat_map(|(dim, end)| [Aff::dim(dim).at_least(0), Aff::dim(dim).less_than(end)]);
    Ok(elements.range()?.is_subset(&Set::from_constraints(array.tuple(), bounds)?)?)
}

/// The elements in the array's own subscripts, if they can be put so.
fn reshaped(elements: &Map, array: &Array) -> Result<Option<Map>> {
    if elements.range_tuple().len() == array.dims() {
        return Ok(Some(elements.with_tuples(elements.domain_tuple().clone(), array.tuple())?));
    }
    let Some(strides) = flat_strides(elements, array) else { return Ok(None) };
    let mut bytes = Aff::dim(0) * i64::from(array.element.bytes());
    let mut subscripts = Vec::new();
    for stride in strides {
        subscripts.push(bytes.floor_div(stride));
        bytes = bytes.modulo(stride);
    }
    let linear = Set::universe(elements.range_tuple().clone());
    Ok(Some(elements.apply_range(&Map::from_affs(&linear, array.tuple(), &subscripts)?)?))
}

fn subscripts(elements: &Map, statement: &Statement, context: &Set) -> Result<Option<Vec<Subscript>>> {
    let domain = statement.domain.intersect_params(context)?;
    if !elements.is_single_valued()? || !domain.is_subset(&elements.domain()?)? {
        return Ok(None);
    }
    let (pieces, tuple): (_, &Tuple) = (elements.lexmin_pieces()?, statement.tuple());
    let subscript = |dim: usize| {
        let values = pieces.iter().map(|(set, affs)| (set.clone(), affs[dim].clone())).collect();
        Ok(Subscript::Index(Index::from_pw_aff(&PwAff::from_pieces(tuple.clone(), values)?, &domain)?))
    };
    (0..elements.range_tuple().len()).map(subscript).collect::<Result<_>>().map(Some)
}
