//! Moves strips of a parallel loop outside the loops that carry dependences, as in the panels of a factorization.
//!
//! A strip stays in cache from one step to the next, and a thread that takes it waits for no other. Within it each element takes all
//! its terms in a register, and those of the strip hide each other's latency.

use super::tiles::{bytes_per_point, can_tile};
use super::{Draft, Site, Standing, Strategy, band};
use crate::plan::{Hyperplane, Result, TilePurpose, unit};
use crate::target::Stride;
use conure_scop_model::program::Gate;

/// The iterations of a strip that each have rows of their own, and the vectors of one that lies along the rows.
const ROWS: u32 = 16;
const VECTORS: u32 = 8;
/// The fewest strips that are worth their loop.
const MIN_STRIPS: f64 = 4.0;

pub(super) struct Strips;

impl Strategy for Strips {
    fn name(&self) -> &'static str {
        "strips"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let (group, piece, threading) = (site.group, site.main(), site.context.threading());
        let is_panel = group.scope.update_splits > 0 && piece.free_dims().len() == 3;
        // A gate skips whole steps, so those must stay outside.
        let has_gate = Gate::condition_of(&piece.body).is_some();
        if !is_panel || has_gate || site.context.options.asked_tile_size(0).is_some() || !can_tile(site)? {
            return Ok(Vec::new());
        }
        let (band, mut parallel) = (site.band()?, Vec::new());
        for along in band {
            parallel.extend((!group.carries(along)?).then_some(along));
        }
        let [along] = parallel[..] else { return Ok(Vec::new()) };
        let stride = |along: &Hyperplane| {
            let direction = unit(piece.dims(), piece.dim_along(&along[group.heaviest()])?);
            Some(site.model().stride(&piece.body, piece.stores().next()?, Some(&direction)))
        };
        let size = match stride(along) {
            Some(Stride::Far) => ROWS,
            Some(Stride::Near(_)) => {
                (VECTORS * site.context.machine.vector_bytes / bytes_per_point(group)).next_power_of_two()
            }
            _ => return Ok(Vec::new()),
        };
        if piece.extent(&along[group.heaviest()]) < MIN_STRIPS * f64::from(size) {
            return Ok(Vec::new());
        }
        let mut descent = site.descend();
        threading.tile(&mut descent, along, size, TilePurpose::Plain)?;
        for steps in band.iter().filter(|&other| other != along && stride(other) != Some(Stride::Still)) {
            threading.open_loop(&mut descent, steps)?;
        }
        descent.group.scope.is_cached = true;
        band::hand_down(&mut descent.group, band);
        Ok(vec![Draft::open(descent)])
    }
}
