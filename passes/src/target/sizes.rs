//! The sizes from which new loops pay. The guard sends all others to the original.
//!
//! The smaller the expected gain, the less room there is for the cost of edges and set-up. A modest
//! gain comes from traffic alone, and so needs data that overflow the first-level cache. A large one
//! survives a short loop, if another is long.

use crate::plan::{Direction, Piece, slope};
use conure_polyhedra::{Aff, Constraint, Result, Set, Tuple};
use conure_scop_model::Scop;

/// Below this speed-up, the gain comes from traffic alone.
const MODEST_GAIN: f64 = 3.0;
/// From this one, a short loop pays beside a long one.
const LARGE_GAIN: f64 = 3.5;
/// From this one, so does a small triangle.
const HUGE_GAIN: f64 = 7.0;
/// The trip count that a modest gain needs, in nests of up to two loops and in deeper ones.
const MODEST_TRIPS: u32 = 160;
const MODEST_DEEP_TRIPS: u32 = 32;
/// That which the sides of a triangle or band need, as each strip ends in masked tiles: usually, and for a huge gain.
const SLANTED_TRIPS: u32 = 128;
const SLANTED_TRIPS_IF_HUGE: u32 = 32;
/// The trip count that makes up for short loops beside it, in nests of up to three loops and in deeper ones.
const LONG_TRIPS: u32 = 256;
const LONG_DEEP_TRIPS: u32 = 32;
/// The gain that must be left when lanes are idle. With no long loop, set-up weighs on top of them.
const SAFE_GAIN: f64 = 3.0;
const SAFE_GAIN_IF_ALL_SHORT: f64 = 6.0;

/// The trip counts that one loop needs.
#[derive(Clone, Debug)]
pub(crate) struct Trips {
    pub direction: Direction,
    pub usual: u32,
    /// Where another loop is long.
    pub least: u32,
    /// The iterations that are paid for even if fewer run: the lanes along it.
    pub paid: u32,
}

impl Trips {
    /// Asks for at least `count` iterations, however long the other loops are.
    pub fn raise_to(&mut self, count: u32) {
        self.usual = self.usual.max(count);
        self.least = self.least.max(count);
    }
}

/// What the new loops of a statement need.
#[derive(Clone, Debug)]
pub(crate) struct Needs {
    pub statement: usize,
    pub weight: f64,
    pub trips: Vec<Trips>,
    /// The dimensions whose bounds move with each other, as in a triangle or a band.
    pub slanted: Vec<usize>,
}

/// What an outer loop adds to the needs of a statement.
pub(crate) enum Demand {
    /// One more loop must be long.
    Loop { statement: usize, trips: Trips },
    /// Vectors that cross a hyperplane need this many iterations.
    VectorsAcross { statement: usize, plane: Aff, trips: u32 },
}

impl Needs {
    pub fn add(&mut self, demand: Demand) {
        match demand {
            Demand::Loop { statement, trips } if statement == self.statement => self.trips.push(trips),
            Demand::VectorsAcross { statement, plane, trips } if statement == self.statement => {
                let crossing = self.trips.iter_mut().filter(|it| it.paid > 1 && slope(&plane, &it.direction) != 0);
                crossing.for_each(|vectors| vectors.raise_to(trips));
            }
            Demand::Loop { .. } | Demand::VectorsAcross { .. } => {}
        }
    }

    pub fn new(scop: &Scop, piece: &Piece, trips: Vec<Trips>) -> Result<Needs> {
        let domain = &scop.statements[piece.statement].domain;
        let dims_of = |bound: &Constraint| (0..domain.dims()).filter(|&dim| bound.aff.involves_dim(dim)).collect();
        let bounds: Vec<Vec<usize>> = domain.constraints()?.iter().flatten().map(dims_of).collect();
        let slanted = bounds.into_iter().filter(|dims| dims.len() > 1).flatten().collect();
        Ok(Needs { statement: piece.statement, weight: piece.weight, trips, slanted })
    }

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
        let is_deep = domain.dims() > 2;
        let is_huge = is_deep && gain >= HUGE_GAIN;
        let slanted = if is_huge { SLANTED_TRIPS_IF_HUGE } else { SLANTED_TRIPS };
        let modest = if is_deep { MODEST_DEEP_TRIPS } else { MODEST_TRIPS };
        let long = if domain.dims() > 3 { LONG_DEEP_TRIPS } else { LONG_TRIPS };
        let all = |count: &dyn Fn(&Trips) -> u32| {
            self.trips.iter().try_fold(Set::universe(Tuple::anonymous(0)), |sizes, trips| {
                let is_slanted = self.slanted.iter().any(|&dim| trips.direction[dim] != 0);
                let count = count(trips).max(if is_slanted { slanted } else { 0 });
                Ok(narrow(&sizes, &trips.direction, count)?.unwrap_or(sizes))
            })
        };
        let floor = if gain < MODEST_GAIN { modest } else { 0 };
        let lanes_for = |wanted: f64, trips: &Trips| trips.paid.min((wanted * f64::from(trips.paid) / gain) as u32);
        let mut sizes: Set = all(&|trips| trips.usual.max(floor).max(lanes_for(SAFE_GAIN_IF_ALL_SHORT, trips)))?;
        if gain >= LARGE_GAIN && (is_huge || self.slanted.is_empty()) {
            let short = all(&|trips| trips.least.max(lanes_for(SAFE_GAIN, trips)))?;
            for trips in &self.trips {
                if let Some(skinny) = narrow(&short, &trips.direction, long.max(trips.usual))? {
                    sizes = sizes.union(&skinny)?;
                }
            }
        }
        sizes.coalesce()?.gist(&scop.context)
    }
}
