//! Keeps the loop over many small problems outermost, such as that over the elements of a spectral mesh.
//!
//! Each problem takes several steps over a few short loops. Distributed, every step would sweep all problems through the caches.

use super::lanes::common_depth;
use super::{Draft, Site, Standing, Strategy};
use crate::Action;
use crate::plan::{Piece, Result};
use conure_polyhedra::Aff;

/// The fewest loops of a problem's heaviest step. With fewer it reuses nothing.
const MIN_LOOPS: usize = 3;
/// The longest of them.
const MAX_EXTENT: f64 = 16.0;

pub(super) struct SmallProblems;

impl Strategy for SmallProblems {
    fn name(&self) -> &'static str {
        "small problems"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let (group, main) = (site.group, site.main());
        let is_long = |piece: &Piece, dim: usize| piece.extent(&Aff::dim(dim)) > MAX_EXTENT;
        let outer = main.free_dims().into_iter().take_while(|&dim| is_long(main, dim)).count();
        let is_small = |piece: &Piece| !(outer..piece.dims()).any(|dim| is_long(piece, dim));
        let is_batch = (1..=common_depth(site)).contains(&outer) && main.dims() >= outer + MIN_LOOPS;
        if group.depth() > 0 || !is_batch || !group.pieces.values().all(is_small) || !site.allows(Action::Fused) {
            return Ok(Vec::new());
        }
        let mut descent = site.descend();
        for dim in 0..outer {
            let along = group.uniform(Aff::dim(dim));
            // Problems that depend on each other are one problem, whose steps may gain from long loops.
            if descent.group.carries(&along)? {
                return Ok(Vec::new());
            }
            site.context.threading().open_loop(&mut descent, &along)?;
        }
        descent.group.scope.is_cached = true;
        Ok(vec![Draft::open(descent)])
    }
}
