//! The sizes from which new loops pay. The guard sends all others to the original.
//!
//! The smaller the expected gain, the less room there is for the cost of edges and set-up. A modest
//! gain comes from traffic alone, and so needs data that overflow the first-level cache. A large one
//! survives a short loop, if another is long.

use super::group::Direction;
use conure_polyhedra::{Aff, Result, Set, Tuple};
use conure_scop_model::Scop;

const MODEST_GAIN: f64 = 3.0;
const LARGE_GAIN: f64 = 3.5;
/// The trip count that a modest gain needs, in nests of up to two loops and in deeper ones.
const MODEST_TRIPS: [u32; 2] = [160, 32];
/// The trip count that makes up for short loops beside it, in nests of up to three loops and in deeper ones.
const LONG: [u32; 2] = [256, 32];
/// The gain that must be left when lanes are idle.
const SAFE_GAIN: f64 = 3.0;

/// The trip counts that one loop needs.
#[derive(Clone, Debug)]
pub(super) struct Trips {
    pub direction: Direction,
    pub usual: u32,
    /// Where another loop is long.
    pub least: u32,
    /// The iterations that are paid for even if fewer run: the lanes along it.
    pub paid: u32,
}

/// What the new loops of a statement need.
#[derive(Clone, Debug)]
pub(super) struct Needs {
    pub statement: usize,
    pub weight: f64,
    pub trips: Vec<Trips>,
}

impl Needs {
    /// The parameter values for which the loops are long enough. A loop that can never be that long asks for nothing.
    pub fn sizes(&self, scop: &Scop, gain: f64) -> Result<Set> {
        let domain = &scop.statements[self.statement].domain;
        let narrow = |sizes: &Set, direction: &Direction, count: u32| -> Result<Option<Set>> {
            let step = |(dim, step): (usize, &i64)| Aff::dim(dim) + step * (i64::from(count) - 1);
            let last: Vec<Aff> = direction.iter().enumerate().map(step).collect();
            let starts = domain.intersect(&domain.preimage(domain.tuple().clone(), &last)?)?;
            let narrowed = sizes.intersect(&starts.params()?.without_floors()?.simple_hull()?)?;
            Ok((!narrowed.is_disjoint(&scop.context)?).then_some(narrowed))
        };
        let all = |count: &dyn Fn(&Trips) -> u32| {
            self.trips.iter().try_fold(Set::universe(Tuple::anonymous(0)), |sizes, trips| {
                Ok(narrow(&sizes, &trips.direction, count(trips))?.unwrap_or(sizes))
            })
        };
        let floor = if gain < MODEST_GAIN { MODEST_TRIPS[usize::from(domain.tuple().len() > 2)] } else { 0 };
        let lanes_for = |wanted: f64, trips: &Trips| trips.paid.min((wanted * f64::from(trips.paid) / gain) as u32);
        // With no long loop, set-up weighs on top of the idle lanes.
        let mut sizes: Set = all(&|trips| trips.usual.max(floor).max(lanes_for(2.0 * SAFE_GAIN, trips)))?;
        if gain >= LARGE_GAIN {
            let short = all(&|trips| trips.least.max(lanes_for(SAFE_GAIN, trips)))?;
            for trips in &self.trips {
                if let Some(skinny) =
                    narrow(&short, &trips.direction, LONG[usize::from(domain.tuple().len() > 3)].max(trips.usual))?
                {
                    sizes = sizes.union(&skinny)?;
                }
            }
        }
        sizes.coalesce()?.gist(&scop.context)
    }
}
