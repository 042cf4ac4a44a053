//! Strategies: each knows one kind of nest, and proposes how its plan should begin.
//!
//! A strategy takes steps on a [`Descent`], and leaves the rest open. It neither plans what is inside, nor compares its
//! proposals with those of others: the search does both. It may ask about dependences, so as to propose only what is
//! legal, but the checker does not rely on that. `example.rs` is a whole one.
//!
//! [`perfect_nest`] and [`product`] ask the quick estimate which register tile is best, since there are too many to complete
//! each. The plan of a [specialist](Standing::Specialist) is compared with the best without it once both are finished.

mod band;
mod blocking;
mod doacross;
mod draft;
mod factorization;
mod footprint;
mod fusion;
pub(crate) mod gpu;
mod index_split;
mod lanes;
mod outer_loop;
mod panels;
mod perfect_nest;
mod pivots;
mod product;
mod site;
mod small_problems;
pub(crate) mod steered;
mod stencil;
mod strips;
mod threads;
mod tiles;

#[cfg(test)]
pub(crate) mod example;

pub(crate) use draft::{Draft, Inside};
pub(crate) use fusion::fused_pieces;
pub(crate) use lanes::in_lanes;
pub(crate) use outer_loop::in_strips;
pub(crate) use panels::runs_in_panels;
pub(crate) use site::{Context, Site};

use crate::plan::Result;

pub(crate) trait Strategy: Sync {
    fn name(&self) -> &'static str;

    fn standing(&self) -> Standing {
        Standing::Rival
    }

    /// The ways in which it would begin a plan for the site's group, in the order of its preference.
    fn propose(&self, site: &Site) -> Result<Vec<Draft>>;
}

/// How the search treats a strategy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It gains by reuse that the quick estimate cannot see. So the strategies after it are asked only for the next plan, and
    /// the fitted cost model compares the two.
    Specialist,
    /// Its plans are ranked by their cost. A runner-up may do without it.
    Rival,
    /// Likewise, but every plan may need it.
    Basic,
    /// It is asked only if nothing else was proposed.
    LastResort,
}

/// The strategies that are asked.
#[derive(Clone, Copy)]
pub(crate) struct Strategies<'a> {
    /// For a group of several strongly connected components.
    pub for_sequences: &'a [&'a dyn Strategy],
    /// For a group of one. Of two plans that cost about the same, that of the earlier strategy wins.
    pub for_components: &'a [&'a dyn Strategy],
}

pub(crate) const GENERAL: Strategies = Strategies {
    for_sequences: &[
        &small_problems::SmallProblems,
        &panels::Panels,
        &fusion::Fusion,
        &outer_loop::Distribution,
        &lanes::OuterLanes,
    ],
    for_components: &[
        &lanes::AroundLanes,
        &product::Packing,
        &pivots::Pivots,
        &panels::Panels,
        &doacross::Doacross,
        &factorization::TrailingUpdate,
        &tiles::AskedTiles,
        &stencil::TimeTiles,
        &strips::Strips,
        &outer_loop::OuterLoop,
        &perfect_nest::PerfectNest,
        &index_split::IndexSplit,
        &blocking::Blocking,
        &lanes::OuterLanes,
        &outer_loop::OriginalLoop,
    ],
};

/// Within a strip of small problems, all is in cache.
pub(crate) const FOR_BATCHES: Strategies = Strategies {
    for_sequences: &[&outer_loop::Distribution],
    for_components: &[&lanes::AroundLanes, &perfect_nest::PerfectNest, &outer_loop::OriginalLoop],
};
