//! Bounds the scratch memory of a thread: to 8 MiB or the size of the data that the nest touches, whichever is larger.

use super::footprint::{Footprint, Volume, sum};
use crate::Declined;
use crate::sizes::{Extents, Sizes};
use conure_polyhedra::{Result, Set};
use conure_scop_model::guard::Formula;
use conure_scop_model::{ArrayId, Scop, Storage};
use indexmap::IndexSet;

/// The bytes that any nest may use.
const ALLOWANCE: i64 = 8 << 20;
/// Scratch arrays of so many times the data are of another order, such as one element for each pair of points. A square
/// for a triangle of data, of which the footprint sees half, is not.
const OUTGROWN: f64 = 8.0;

/// How scratch memory stands to its bound.
pub(crate) enum Fit {
    /// It grows no faster than the data.
    Proportionate,
    /// It outgrows the data, so that the guard leaves ordinary sizes to the original.
    Outgrowing,
    /// It exceeds the bound at all sizes that were tried.
    Never(Declined),
}

/// The scratch arrays that new loops use.
pub(super) struct Scratch(Vec<Volume>);

impl Scratch {
    pub fn of(scop: &Scop) -> Scratch {
        let used: IndexSet<ArrayId> = scop.accesses().map(|(_, access)| access.array).collect();
        let volume = |id: ArrayId| {
            let Storage::Scratch { extents } = &scop.arrays[id].storage else { return None };
            let extents = extents.iter().map(|extent| vec![extent.clone()]).collect();
            Some(Volume { element_bytes: scop.arrays[id].element.bytes(), extents, strides: Vec::new() })
        };
        Scratch(used.into_iter().filter_map(volume).collect())
    }

    pub fn bytes(&self, sizes: &Sizes) -> f64 {
        self.0.iter().map(|volume| volume.bytes(sizes)).sum()
    }

    /// Bytes that they exceed nowhere in the context.
    fn most_bytes(&self, context: &Set) -> Result<f64> {
        let mut total = 0.0;
        for volume in &self.0 {
            let mut bytes = f64::from(volume.element_bytes);
            for bounds in &volume.extents {
                let most = context.maximum(&bounds[0])?.and_then(|most| most.to_i64());
                bytes *= most.map_or(f64::MAX, |most| most.max(0) as f64);
            }
            total += bytes;
        }
        Ok(total)
    }
}

/// Has the dispatch of `scop`, which stands for `original`, test that its scratch memory is within the bound, unless it
/// always is.
pub(crate) fn bound_scratch(original: &Scop, scop: &mut Scop) -> Result<Fit> {
    let (scratch, allowance) = (Scratch::of(scop), ALLOWANCE as f64);
    if scratch.most_bytes(&scop.context)? <= allowance {
        return Ok(Fit::Proportionate);
    }
    let (data, extents) = (Footprint::of(original, &scop.context)?, Extents::of(original)?);
    let (mut is_ever_within, mut outgrows, mut refusal) = (false, false, None);
    for short in extents.shapes() {
        let sizes = extents.pick(&scop.context, &short, 1)?;
        let (bytes, data) = (scratch.bytes(&sizes), data.bytes(&sizes));
        is_ever_within |= bytes <= allowance.max(data);
        outgrows |= bytes > allowance.max(OUTGROWN * data);
        refusal = Some(Declined::TooMuchScratch { bytes: bytes as u64, limit: allowance.max(data) as u64 });
    }
    if !is_ever_within {
        return Ok(Fit::Never(refusal.expect("there is a shape")));
    }

    let limit = Formula::Max(vec![Formula::Constant(ALLOWANCE), data.formula(scop)?]);
    let bytes = sum(scratch.0.iter().map(|volume| volume.formula(scop)))?;
    scop.dispatch.small_scratch = Some(Formula::AtLeast(Box::new(limit), Box::new(bytes)));
    Ok(if outgrows { Fit::Outgrowing } else { Fit::Proportionate })
}
