//! Checks what is particular to loops on a GPU: the form of each kernel, its barriers, and the copies to and from the device.

use super::bodies::Storage;
use super::{Result, ensure, is_zero_on};
use crate::target::gpu::{MOST_PRIVATE_BYTES, MOST_SHARED_BYTES};
use conure_polyhedra::{Aff, Set};
use conure_scop_model::dependence::{Dependences, Kind};
use conure_scop_model::device::{Footprint, MOST_THREADS};
use conure_scop_model::{ArrayId, LoopId, LoopKind, Scop, Statement};
use indexmap::IndexMap;

/// The loops around a statement from its outermost one on the GPU, and how many lie outside that.
fn in_kernel<'a>(scop: &Scop, statement: &'a Statement) -> (usize, &'a [LoopId]) {
    let host = statement.loops.iter().take_while(|&&id| !scop.loops[id].kind.is_on_gpu()).count();
    (host, &statement.loops[host..])
}

fn has_barrier(scop: &Scop, loops: &[LoopId]) -> bool {
    loops.iter().any(|&id| scop.loops[id].has_barrier)
}

/// A kernel is its loops on blocks, which all its statements share, and then no more threads than a block has. Each barrier is
/// reached by all of them.
pub(super) fn check_kernels(scop: &Scop, storage: &Storage) -> Result {
    let is_offloaded = scop.is_on_gpu();
    let (mut grids, mut shared) = (IndexMap::new(), IndexMap::<LoopId, IndexMap<ArrayId, i64>>::new());
    for statement in &scop.statements {
        let ((host, loops), name) = (in_kernel(scop, statement), statement.name());
        let (blocks, inner) =
            loops.split_at(loops.iter().take_while(|&&id| scop.loops[id].kind == LoopKind::GpuBlocks).count());
        let is_for_processor = |&id: &LoopId| {
            !matches!(scop.loops[id].kind, LoopKind::Sequential | LoopKind::Cold) && !scop.loops[id].kind.is_on_gpu()
        };
        ensure(!is_offloaded || !statement.loops.iter().any(is_for_processor), || {
            format!("{name} has the processor's threads or vectors in a plan for a GPU")
        })?;
        let divided = inner.iter().position(|&id| scop.loops[id].kind.is_on_gpu()).map_or(inner.len(), |at| at + 1);
        let is_uniform =
            !has_barrier(scop, &statement.loops[..host + blocks.len()]) && !has_barrier(scop, &inner[divided..]);
        ensure(is_uniform, || format!("a barrier around {name} is not one for all threads of a block"))?;
        let Some(&kernel) = loops.first() else { continue };
        let has_grid = *grids.entry(kernel).or_insert(blocks) == blocks
            && inner.iter().all(|&id| scop.loops[id].kind != LoopKind::GpuBlocks);
        ensure(has_grid, || {
            format!("the loops on blocks around {name} are not the first of its kernel, or not those of all of it")
        })?;
        let threads = inner.iter().filter_map(|&id| scop.loops[id].kind.gpu_groups()).fold(1, u32::saturating_mul);
        ensure(threads.is_power_of_two() && threads <= MOST_THREADS, || {
            format!("the threads of {name} are no power of two up to {MOST_THREADS}")
        })?;

        for (_, access) in statement.accesses() {
            let Some(&(depth, _)) = storage.scopes.get(&access.array).filter(|scope| scope.0 > host) else { continue };
            let (array, complaint) =
                (&scop.arrays[access.array], |what: &str| format!("{} {what}", scop.arrays[access.array].name));
            let bytes = constant_bytes(array);
            if !is_shared(scop, access.array, depth) {
                ensure(bytes <= MOST_PRIVATE_BYTES.into(), || complaint("is too large for a GPU thread"))?;
                continue;
            }
            let (around, inside) = statement.loops.split_at(depth);
            let is_of_block =
                depth >= host + blocks.len() && around.iter().all(|&id| scop.loops[id].kind.gpu_groups().is_none());
            ensure(is_of_block, || complaint("belongs neither to one block nor to one thread"))?;
            // This keeps readers behind the copy, and the next copy behind them.
            ensure(has_barrier(scop, inside), || {
                complaint(&format!("is shared, and no barrier follows its use in {name}"))
            })?;
            shared.entry(kernel).or_default().insert(access.array, bytes);
        }
    }
    let fits = |arrays: &IndexMap<ArrayId, i64>| {
        arrays.values().copied().fold(0, i64::saturating_add) <= MOST_SHARED_BYTES.into()
    };
    ensure(shared.values().all(fits), || format!("a kernel needs more than {MOST_SHARED_BYTES} bytes of shared memory"))
}

/// Too many for any limit, unless its size is fixed.
fn constant_bytes(array: &conure_scop_model::Array) -> i64 {
    let conure_scop_model::Storage::Scratch { extents } = &array.storage else { return i64::MAX };
    let extents = extents.iter().map(|extent| extent.as_constant().and_then(|it| it.to_i64()).unwrap_or(i64::MAX));
    extents.fold(array.element.bytes().into(), i64::saturating_mul)
}

/// Whether several threads use an array that is local to the first `depth` loops.
fn is_shared(scop: &Scop, array: ArrayId, depth: usize) -> bool {
    let mut inner = scop.accesses_to(array).flat_map(|(place, _)| &scop.statements[place.statement].loops[depth..]);
    inner.any(|&id| scop.loops[id].kind.is_on_gpu())
}

/// The thread that runs each instance, as it would be numbered in the largest block.
fn owner(scop: &Scop, statement: &Statement) -> Aff {
    let (mut owner, mut size) = (Aff::default(), MOST_THREADS);
    for (depth, &id) in statement.loops.iter().enumerate() {
        if let Some(count) = scop.loops[id].kind.gpu_groups() {
            size /= count;
            owner = owner + Aff::dim(depth).modulo(count) * i64::from(size);
        }
    }
    owner
}

/// Whether the second of each pair of instances in one block waits for the first, as they part ways inside so many `loops`. A load
/// that `is_packed` may be made by any thread.
pub(super) fn is_awaited(
    scop: &Scop,
    [source, sink]: [&Statement; 2],
    pairs: &Set,
    loops: usize,
    is_packed: bool,
) -> Result<bool> {
    if has_barrier(scop, &source.loops[loops..]) || pairs.is_empty()? {
        return Ok(true);
    }
    Ok(!is_packed && is_zero_on(pairs, &(owner(scop, source) - owner(scop, sink).shift_dims(source.dims())))?)
}

/// Checks that the device gets each value that it reads, and hands back each that the user sees. The host touches no other element
/// than the nest is sure to.
pub(super) fn check_copies(old: &Scop, dependences: &Dependences, footprints: &[Footprint]) -> Result {
    for (array, contents) in old.arrays.iter().filter(|(_, array)| array.is_memory() || array.is_scalar()) {
        let none = Set::empty(contents.tuple());
        let [mut certain, mut stored, mut needed, mut all] = [(); 4].map(|()| none.clone());
        for (place, access) in old.accesses_to(array) {
            let (node, statement) = (&old[place], &old.statements[place.statement]);
            let mut elements = statement.elements(access, contents)?.intersect_params(&old.context)?;
            let touched = elements.range()?;
            all = all.union(&touched)?;
            if node.when.is_none() {
                certain = certain.union(&touched)?;
            }
            if node.is_store() && old.is_visible(array) {
                stored = stored.union(&touched)?;
            }
            if node.is_load() {
                let is_sure = |source| old[source].when.is_none();
                let flows =
                    dependences.iter().filter(|it| it.kind == Kind::Flow && it.sink == place && is_sure(it.source));
                for flow in flows {
                    elements = elements.subtract(&elements.intersect_domain(&flow.pairs.range()?)?)?;
                }
                // No dependence tells of a store in the same instance.
                for (id, earlier) in statement.accesses().filter(|(id, it)| *id < place.node && it.array == array) {
                    if statement.body[id].is_store() && statement.body[id].when.is_none() {
                        elements = elements.subtract(&statement.elements(earlier, contents)?)?;
                    }
                }
            }
            if contents.is_memory() && (node.is_load() || node.when.is_some()) {
                needed = needed.union(&elements.range()?)?;
            }
        }
        let (name, given) = (&contents.name, footprints.iter().find(|footprint| footprint.array == array));
        let [touched, incoming, outgoing] = given.map_or([&none; 3], |it| [&it.touched, &it.incoming, &it.outgoing]);
        ensure(all.is_subset(touched)?, || format!("the device has no room for an element of {name}"))?;
        ensure(needed.is_subset(incoming)?, || {
            format!("an element of {name} is read on the device, and not copied there")
        })?;
        ensure(stored.is_subset(outgoing)?, || {
            format!("an element of {name} is written on the device, and not copied back")
        })?;
        let is_safe =
            outgoing.is_subset(&stored)? && (contents.is_scalar() || incoming.union(outgoing)?.is_subset(&certain)?);
        ensure(is_safe, || format!("a copy touches an element of {name} that the nest may not"))?;
    }
    Ok(())
}
