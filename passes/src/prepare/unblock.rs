//! Undoes the source's own blocking and unrolling by a constant, so that the nest is planned afresh.
//!
//! In `for b: for j: for s < 8: y[8b + s][j] ..` the counters `b` and `s` only ever occur as `8b + s`, which becomes the one
//! counter `i`. Where LLVM has unrolled the loop over `s`, eight statements stand for it. Either way the order of the instances
//! changes, so each edit is a proposal that the checker must accept.

use crate::edit;
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};
use conure_scop_model::{Access, ArrayId, Body, LoopId, Scop, Statement, Storage, Stride, Subscript};
use indexmap::IndexSet;

/// The longest block. A longer one has gained what blocking can, and is more likely the row of a matrix.
const MAX_BLOCK: i64 = 256;
/// The longest block that the model may have taken for a row of its array.
const MAX_ROW: i64 = 64;

/// A SCoP without one loop over blocks.
pub(crate) struct Unblocked {
    pub scop: Scop,
    /// For each old statement, its new one, and the counters there.
    pub targets: Vec<(usize, Vec<Aff>)>,
}

/// A statement without the counter of the blocks.
struct Joined {
    statement: Statement,
    /// The old statements that it stands for, each with the new counters.
    origins: Vec<(usize, Vec<Aff>)>,
}

/// The SCoP without each loop that might run over blocks, outermost first.
pub(crate) fn unblock(scop: &Scop) -> Result<Vec<Unblocked>> {
    let nested = scop.statements.iter().flat_map(|statement| statement.loops.iter().copied().enumerate());
    let loops: IndexSet<(usize, LoopId)> = nested.collect();
    loops.into_iter().filter_map(|(depth, id)| without_loop(scop, depth, id).transpose()).collect()
}

fn without_loop(scop: &Scop, depth: usize, id: LoopId) -> Result<Option<Unblocked>> {
    let is_inside = |at: &usize| scop.statements[*at].loops.get(depth) == Some(&id);
    let mut waiting: Vec<usize> = (0..scop.statements.len()).filter(is_inside).collect();
    let (mut new, first, count) = (scop.clone(), waiting[0], waiting.len());
    join_rows(&mut new, &waiting, depth);
    let is_plain = |&at: &usize| {
        let mut nodes = new.statements[at].body.values();
        nodes.all(|node| {
            node.time.is_empty() && node.indices().all(|it| it.as_aff().is_some_and(|aff| !aff.has_floors()))
        })
    };
    if !waiting.iter().all(is_plain) {
        return Ok(None);
    }
    let mut joined = Vec::new();
    while let Some(&at) = waiting.first() {
        let found = match with_point_loop(&new, at, depth)? {
            None => with_copies(&new, &waiting, depth)?,
            found => found,
        };
        let Some(found) = found else { return Ok(None) };
        waiting.retain(|at| found.origins.iter().all(|origin| origin.0 != *at));
        joined.push(found);
    }
    let moved = |at: usize| if at < first + count { at } else { at - count + joined.len() };
    let mut targets: Vec<_> =
        scop.statements.iter().enumerate().map(|(at, it)| (moved(at), edit::counters(it.dims()))).collect();
    for (offset, found) in joined.iter().enumerate() {
        found.origins.iter().for_each(|(old, counters)| targets[*old] = (first + offset, counters.clone()));
    }
    new.statements.splice(first..first + count, joined.into_iter().map(|it| it.statement));
    Ok(new.verify().is_ok().then_some(Unblocked { scop: new, targets }))
}

/// Makes one subscript of the two that the model has made of `size * block + offset`, in each array that has them.
fn join_rows(scop: &mut Scop, inside: &[usize], depth: usize) {
    let accesses = inside.iter().flat_map(|&at| scop.statements[at].accesses());
    let following = |(_, access): (_, &Access)| {
        Some((access.array, access.affs()?.iter().position(|aff| aff.involves_dim(depth))?))
    };
    for (array, dim) in accesses.filter_map(following).collect::<IndexSet<(ArrayId, usize)>>() {
        let contents = &scop.arrays[array];
        let strides = (dim + 1 < contents.dims()).then(|| contents.stride(dim).zip(contents.stride(dim + 1))).flatten();
        let Some((outer, inner @ 1..)) = strides.filter(|_| contents.is_memory()) else { continue };
        // A neighbour in another row shows that the rows are real.
        let rows = scop.accesses_to(array).map(|(_, access)| Some(access.affs()?[dim].constant_term().clone()));
        let rows: IndexSet<_> = rows.collect();
        if outer % inner != 0 || outer / inner > MAX_ROW || rows.len() > 1 || rows.contains(&None) {
            continue;
        }
        for place in scop.accesses_to(array).map(|(place, _)| place).collect::<Vec<_>>() {
            let access = scop[place].access_mut().expect("it is an access");
            let affs = access.affs().expect("its subscripts are affine");
            let flat = Subscript::from(affs[dim] * (outer / inner) + affs[dim + 1]);
            access.subscripts.splice(dim..dim + 2, [flat]);
        }
        let dims = scop.arrays[array].dims();
        if let Storage::Memory { strides, .. } = &mut scop.arrays[array].storage {
            let removed = strides.remove(dim + strides.len() - dims);
            debug_assert_eq!(removed, Stride::Fixed(outer));
        }
    }
}

fn affs(body: &Body) -> impl Iterator<Item = &Aff> {
    body.values().flat_map(|node| node.indices()).flat_map(|index| index.affs())
}

/// The factor by which all subscripts step along a dimension, or zero.
fn block_size(body: &Body, depth: usize) -> Option<i64> {
    let size = affs(body).fold(0.into(), |size: conure_polyhedra::Int, aff| size.gcd(&aff.coefficient(depth)));
    size.to_i64().filter(|size| *size != 1 && *size <= MAX_BLOCK)
}

/// The image of a domain, if that has no gaps.
fn image(domain: &Set, name: &str, counters: &[Aff], context: &Set) -> Result<Option<Set>> {
    let map = Map::from_affs(&domain.intersect_params(context)?, Tuple::named(name, counters.len()), counters)?;
    let exact = map.range()?;
    let whole = exact.without_floors()?.coalesce()?;
    Ok(if map.is_injective()? && whole.is_subset(&exact)? { Some(whole.gist_params(context)?) } else { None })
}

/// The statement with one counter for that of the blocks and that of an inner loop within a block.
fn with_point_loop(scop: &Scop, at: usize, depth: usize) -> Result<Option<Joined>> {
    let old = &scop.statements[at];
    let Some(size) = block_size(&old.body, depth) else { return Ok(None) };
    // If the inner counter already starts at its block, only the domain ties the two.
    let constraints = old.domain.constraints()?;
    let is_tied =
        |point: usize| constraints.iter().flatten().any(|it| it.aff.involves_dim(depth) && it.aff.involves_dim(point));
    for point in depth + 1..old.dims() {
        let goes_along = |aff: &Aff| aff.coefficient(depth) == &aff.coefficient(point) * &size.into();
        if !affs(&old.body).all(goes_along) || size == 0 && !is_tied(point) {
            continue;
        }
        let mut counters = edit::counters(old.dims());
        counters[point] = Aff::dim(depth) * size + Aff::dim(point);
        counters.remove(depth);
        let Some(domain) = image(&old.domain, old.name(), &counters, &scop.context)? else { continue };
        let (mut statement, mut in_first_block) = (Statement { domain, ..old.clone() }, edit::counters(old.dims() - 1));
        in_first_block.insert(depth, Aff::default());
        edit::substitute(&mut statement.body, &in_first_block);
        statement.loops.remove(depth);
        return Ok(Some(Joined { statement, origins: vec![(at, counters)] }));
    }
    Ok(None)
}

/// One statement for the first of some, and for the others that do its work for the rest of a block.
fn with_copies(scop: &Scop, waiting: &[usize], depth: usize) -> Result<Option<Joined>> {
    let first = &scop.statements[waiting[0]];
    let Some(size @ 2..) = block_size(&first.body, depth) else { return Ok(None) };
    let in_elements = |body: &Body, offset: i64| {
        let mut body = body.clone();
        edit::map_affs(&mut body, |aff| {
            let slope = aff.coefficient(depth);
            aff - Aff::dim(depth) * &slope + (Aff::dim(depth) - offset) * &slope.floor_div(&size.into())
        });
        body
    };
    let (model, mut copies) = (in_elements(&first.body, 0), Vec::new());
    for &at in waiting {
        let other = &scop.statements[at];
        let Some(offset) = offset_between(&first.body, &other.body, depth, size) else { continue };
        let is_copy = other.loops == first.loops
            && block_size(&other.body, depth) == Some(size)
            && do_the_same(&in_elements(&other.body, offset), &model);
        if is_copy && other.domain.with_tuple(first.tuple().clone())?.is_equal(&first.domain)? {
            copies.push((offset, at));
        }
    }
    copies.sort_unstable();
    let least = copies.first().map_or(0, |copy| copy.0);
    if !copies.iter().map(|copy| copy.0).eq(least..least + size) {
        return Ok(None);
    }
    let counters = |offset: Aff| {
        let mut counters = edit::counters(first.dims());
        counters[depth] = Aff::dim(depth) * size + offset;
        counters
    };
    let offset = Aff::dim(first.dims());
    let rolled = first.domain.insert_dims(first.dims(), 1)?.constrain([offset.at_least(0), offset.less_than(size)])?;
    let Some(domain) = image(&rolled, first.name(), &counters(offset), &scop.context)? else { return Ok(None) };
    let statement =
        Statement { domain, loops: first.loops.clone(), body: in_elements(&scop.statements[copies[0].1].body, 0) };
    let origins = copies.into_iter().map(|(offset, at)| (at, counters(Aff::constant(offset - least)))).collect();
    Ok(Some(Joined { statement, origins }))
}

/// By how many elements of a block one body is ahead of another, going by the first subscript that moves.
fn offset_between(first: &Body, second: &Body, depth: usize, size: i64) -> Option<i64> {
    let (ours, theirs) = affs(first).zip(affs(second)).find(|(ours, _)| ours.involves_dim(depth))?;
    (theirs - ours).as_constant()?.to_i64()?.checked_div(ours.coefficient(depth).to_i64()? / size)
}

/// Whether two bodies differ only in where they come from.
fn do_the_same(ours: &Body, theirs: &Body) -> bool {
    let work = |body: &Body| body.values().map(|node| (node.kind.clone(), node.ty, node.when)).collect::<Vec<_>>();
    work(ours) == work(theirs)
}
