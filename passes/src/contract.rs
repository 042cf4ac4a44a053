//! Shrinks expanded arrays to the elements that are alive at one time under the new loops.
//!
//! If no value of `x[i][j]` outlives an iteration of a loop over strips `8c <= i < 8c + 8`, the array
//! becomes `x[i - 8c][j]`, local to that loop. After Lefebvre and Feautrier, "Automatic storage
//! management for parallel programs" (1998).

use crate::plan::{Origin, Scheduled};
use crate::target::gpu;
use conure_polyhedra::{Aff, Error, Int, Result, Set};
use conure_scop_model::dependence::{Dependences, Kind, Place};
use conure_scop_model::{ArrayId, LoopKind, Scop, Storage};

/// The largest constant extent that replaces one that depends on parameters.
const MAX_EXTENT: i64 = 4096;

/// Contracts the scratch arrays of `source`, whose dependences are given, in its scheduled form.
pub(crate) fn contract(source: &Scop, dependences: &Dependences, scheduled: &mut Scheduled) -> Result<()> {
    for (array, contents) in &source.arrays {
        let Storage::Scratch { extents } = &contents.storage else { continue };
        let scop = &scheduled.scop;
        let places: Vec<Place> = scop.accesses_to(array).map(|(place, _)| place).collect();
        let (Some(first), Some(last)) = (places.first(), places.last()) else { continue };
        let statement = &scop.statements[first.statement];
        let shared = &statement.loops[..statement.common_depth(&scop.statements[last.statement])];
        let usable = shared.iter().take_while(|&&id| scop.loops[id].kind != LoopKind::Independent).count();
        let mut depth = lifetime_depth(array, dependences, scheduled, usable)?;
        let on_host = shared.iter().take_while(|&&id| !scop.loops[id].kind.is_on_gpu()).count();
        if depth > on_host && !fits_gpu_thread(scop, array, &places, depth)? {
            depth = on_host;
        }
        let Some(&scope) = shared[..depth].last() else { continue };

        let mut extents = extents.clone();
        for (dim, extent) in extents.iter_mut().enumerate() {
            let Some((start, length)) = window(&scheduled.scop, &places, dim, depth)? else { continue };
            *extent = Aff::constant(length);
            for &place in &places {
                let shifted = subscript(&scheduled.scop, place, dim)? - &start;
                scheduled.scop[place]
                    .access_mut()
                    .into_iter()
                    .for_each(|access| access.subscripts[dim] = shifted.clone().into());
            }
        }
        scheduled.scop.arrays[array].storage = Storage::Scratch { extents };
        scheduled.scop.loops[scope].locals.push(array);
    }
    Ok(())
}

/// Whether an array that is local to the first `depth` loops of a kernel belongs to one thread, and is small enough for that.
fn fits_gpu_thread(scop: &Scop, array: ArrayId, places: &[Place], depth: usize) -> Result<bool> {
    let mut inner = places.iter().flat_map(|place| &scop.statements[place.statement].loops[depth..]);
    let mut bytes = Int::from(scop.arrays[array].element.bytes());
    for dim in 0..scop.arrays[array].dims() {
        let Some((_, length)) = window(scop, places, dim, depth)? else { return Ok(false) };
        bytes = &bytes * &length;
    }
    Ok(bytes <= Int::from(gpu::MOST_PRIVATE_BYTES) && !inner.any(|&id| scop.loops[id].kind.is_on_gpu()))
}

fn subscript(scop: &Scop, place: Place, dim: usize) -> Result<Aff> {
    let affs = scop[place].access().and_then(|access| access.affs());
    affs.map(|affs| affs[dim].clone()).ok_or_else(|| Error::Invalid("a scratch array has a piecewise subscript".into()))
}

/// How many of the outermost loops, up to `limit`, no value of the array crosses an iteration of.
fn lifetime_depth(array: ArrayId, dependences: &Dependences, scheduled: &Scheduled, mut limit: usize) -> Result<usize> {
    let pieces = |wanted: usize| {
        scheduled.origins.iter().zip(&scheduled.scop.statements).filter_map(move |(origin, piece)| match origin {
            Origin::Instance { statement, dims } if *statement == wanted => Some((piece, dims)),
            _ => None,
        })
    };
    for flow in dependences.iter().filter(|dependence| dependence.array == array && dependence.kind == Kind::Flow) {
        for ((source, from), (sink, to)) in
            pieces(flow.source.statement).flat_map(|source| pieces(flow.sink.statement).map(move |sink| (source, sink)))
        {
            let both = conure_polyhedra::Map::from_sets(&source.domain, &sink.domain)?.wrap();
            let instances: Vec<Aff> =
                from.iter().cloned().chain(to.iter().map(|aff| aff.shift_dims(source.dims()))).collect();
            let pairs = flow.pairs.wrap().preimage(both.tuple().clone(), &instances)?.intersect(&both)?;
            for dim in 0..limit {
                if !pairs.constrain([Aff::dim(source.dims() + dim).greater_than(Aff::dim(dim))])?.is_empty()? {
                    limit = dim;
                    break;
                }
            }
        }
    }
    Ok(limit)
}

/// A function of the first `depth` counters from which subscript `dim` never strays far, and how many values it then takes.
fn window(scop: &Scop, places: &[Place], dim: usize, depth: usize) -> Result<Option<(Aff, Int)>> {
    let domain =
        |place: &Place| -> Result<Set> { scop.statements[place.statement].domain.intersect_params(&scop.context) };
    let (first, dims) = (subscript(scop, places[0], dim)?, scop.statements[places[0].statement].dims());
    let is_outer = |aff: &Aff| !(depth..dims).any(|inner| aff.involves_dim(inner));
    let inner_part: Aff = (depth..dims).map(|inner| Aff::dim(inner) * &first.coefficient(inner)).sum();
    let bounds = scop.statements[places[0].statement]
        .domain
        .constraints()?
        .into_iter()
        .flatten()
        .map(|constraint| &first - constraint.aff);
    let mut best: Option<(Aff, Int)> = None;
    'candidates: for start in [&first - inner_part].into_iter().chain(bounds).filter(is_outer) {
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        for place in places {
            let (offset, domain) = (subscript(scop, *place, dim)? - &start, domain(place)?);
            if !domain.constrain([offset.at_least(MAX_EXTENT)])?.is_empty()?
                || !domain.constrain([offset.at_most(-MAX_EXTENT)])?.is_empty()?
            {
                continue 'candidates;
            }
            lows.extend(domain.minimum(&offset)?);
            highs.extend(domain.maximum(&offset)?);
        }
        if let Some((low, high)) = lows.into_iter().min().zip(highs.into_iter().max()) {
            let length = &(&high - &low) + &Int::from(1);
            if best.as_ref().is_none_or(|(_, shortest)| length < *shortest) {
                best = Some((start + Aff::constant(low), length));
            }
        }
    }
    Ok(best)
}
