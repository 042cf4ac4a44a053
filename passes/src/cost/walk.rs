//! Counts how often each loop of a program runs at given sizes, from a few of its iterations.
//!
//! The last iteration of a loop is visited by itself, as it holds the edges of tiles. The others are divided into strata, for
//! each of which its middle one stands. A loop whose counter no bound inside it names is visited once.

use super::program::{Bound, Innermost, Interval, Loop, Node, TileBody};
use crate::values::Values;
use conure_scop_model::program::Across;
use smallvec::SmallVec;

/// The strata of all loops around a point together.
const STRATA: f64 = 8.0;
/// Threads add loops and cut stencils into diamonds, for which their widest part does not stand.
const STRATA_ON_THREADS: f64 = 64.0;
/// A loop of no more iterations is visited in full.
const FEW: i64 = 3;
/// The iterations from which a branch predictor no longer foresees the end of a loop.
const PREDICTED_TRIPS: i64 = 40;

#[derive(Clone, Copy, Default)]
pub(super) struct Runs {
    /// Those that have an iteration.
    pub runs: f64,
    pub iterations: f64,
    /// The parts of a loop's iterations that threads can share.
    pub grains: f64,
}

impl Runs {
    fn add(&mut self, weight: f64, trips: i64) {
        if trips > 0 {
            self.runs += weight;
            self.iterations += weight * trips as f64;
        }
    }
}

#[derive(Default)]
pub(super) struct Tally {
    /// By the number of a loop. The rows and the lanes of a register tile count as loops.
    pub loops: Vec<Runs>,
    pub kernels: Vec<Runs>,
    /// For each leaf: how often its statements run, and how many runs of its loop are long.
    pub instances: Vec<f64>,
    pub long_runs: Vec<f64>,
    /// The operations of bounds and conditions.
    pub control: f64,
    pub visits: u64,
}

pub(super) struct Walker<'a> {
    pub values: &'a Values,
    pub counters: SmallVec<[i64; 16]>,
    pub tally: Tally,
}

impl Walker<'_> {
    /// A bound that is not known makes its loop run once.
    fn value(&self, bound: &Bound) -> i64 {
        bound.value(self.values, &self.counters).unwrap_or(0)
    }

    fn set(&mut self, depth: usize, value: i64) {
        if self.counters.len() <= depth {
            self.counters.resize(depth + 1, 0);
        }
        self.counters[depth] = value;
    }

    pub fn walk(&mut self, root: &Node, has_threads: bool) {
        self.node(root, 1.0, if has_threads { STRATA_ON_THREADS } else { STRATA });
    }

    /// The visit stands for `weight` others.
    fn node(&mut self, node: &Node, weight: f64, strata: f64) {
        self.tally.visits += 1;
        match node {
            Node::Block(nodes) => nodes.iter().for_each(|node| self.node(node, weight, strata)),
            Node::If { test, operations, arms } => {
                self.tally.control += weight * operations;
                self.node(&arms[usize::from(self.value(test) == 0)], weight, strata);
            }
            Node::For(header, body) => self.outer_loop(header, body, weight, strata),
            Node::Enter { arguments, once, body } => {
                let dims = arguments.iter().map(|argument| self.value(argument)).collect();
                let outside = std::mem::replace(&mut self.counters, dims);
                once.iter().for_each(|&kernel| self.tally.kernels[kernel].runs += weight);
                self.node(body, weight, strata);
                self.counters = outside;
            }
            &Node::Straight { leaf, kernel } => {
                self.tally.kernels[kernel].add(weight, 1);
                self.tally.instances[leaf] += weight;
            }
            Node::Innermost(header, body) => self.innermost_loop(header, body, weight),
            Node::Tile(header, body) => self.tile(header, body, weight),
        }
    }

    /// Notes a run of a loop, and returns its first value and its trip count.
    fn begin(&mut self, header: &Loop, weight: f64) -> (i64, i64) {
        let (lower, upper) = (self.value(&header.lower), self.value(&header.upper));
        let trips = upper.saturating_sub(lower).div_euclid(header.step).saturating_add(1).max(0);
        self.tally.control += weight * header.operations;
        self.tally.loops[header.number].add(weight, trips);
        let grains = header.division.as_ref().map_or(trips, |(each, last)| {
            let first = lower.saturating_mul(*each);
            trips.saturating_mul(*each).min(self.value(last).saturating_sub(first).saturating_add(1)).max(trips)
        });
        self.tally.loops[header.number].grains += weight * grains as f64;
        (lower, trips)
    }

    fn outer_loop(&mut self, header: &Loop, body: &Node, weight: f64, strata: f64) {
        let (lower, trips) = self.begin(header, weight);
        if trips == 0 {
            return;
        }
        let mut visit = |trip: i64, count: i64, strata: f64| {
            self.set(header.depth, lower + trip * header.step);
            self.node(body, weight * count as f64, strata);
        };
        if header.telling_loops == 0 {
            return visit(0, trips, strata);
        }
        let count = match header.telling_loops {
            _ if trips <= FEW => trips - 1,
            1 => strata.min(STRATA) as i64,
            2 => strata.min(STRATA).sqrt().round() as i64,
            _ => 1 + i64::from(strata > 2.0),
        };
        let count = count.max(1).min(trips - 1);
        for stratum in 0..count {
            let [start, end] =
                [stratum, stratum + 1].map(|at| (i128::from(trips - 1) * i128::from(at) / i128::from(count)) as i64);
            visit(start + (end - start) / 2, end - start, strata / count as f64);
        }
        visit(trips - 1, 1, 1.0);
    }

    fn innermost_loop(&mut self, header: &Loop, body: &Innermost, weight: f64) {
        let (_, trips) = self.begin(header, weight);
        self.tally.instances[body.leaf] += weight * trips as f64;
        let (mut left, mut longest) = (trips, 0);
        for &(kernel, lanes) in &body.stages {
            self.tally.kernels[kernel].add(weight, left / lanes);
            (longest, left) = (longest.max(left / lanes), left % lanes);
        }
        self.tally.long_runs[body.leaf] += weight * f64::from(longest >= PREDICTED_TRIPS);
    }

    /// The first value and the length of the part of a range that lies in an interval.
    fn within(&self, interval: &Interval, first: i64, last: i64) -> (i64, i64) {
        if interval.conditions.iter().any(|condition| self.value(condition) < 0) {
            return (first, 0);
        }
        let first = interval.first.iter().map(|bound| self.value(bound)).fold(first, i64::max);
        let last = interval.last.iter().map(|bound| self.value(bound)).fold(last, i64::min);
        (first, last.saturating_sub(first).saturating_add(1).max(0))
    }

    fn tile(&mut self, header: &Loop, tile: &TileBody, weight: f64) {
        let (lower, trips) = self.begin(header, weight);
        let (first_full, full) = self.within(&tile.full, lower, lower + trips - 1);
        let (rows, lanes) = (i64::from(tile.shape.rows), i64::from(tile.shape.lanes()));
        self.tally.long_runs[tile.leaf] += weight * f64::from(trips >= PREDICTED_TRIPS);
        self.tally.kernels[tile.full_kernel].add(weight, full);
        self.tally.loops[tile.rows].add(weight * full as f64, rows);
        self.tally.loops[tile.rows + 1].add(weight * (full * rows) as f64, lanes);
        self.tally.instances[tile.leaf] += weight * full as f64 * (rows * lanes) as f64;
        let edges = trips - full;
        if edges == 0 {
            tile.transfers.iter().for_each(|&[when_full, _]| self.tally.kernels[when_full].runs += weight);
            return;
        }
        // The one in the middle of those before the full ones, or else of those after.
        let before = if full == 0 { trips } else { first_full - lower };
        self.set(
            header.depth,
            if 2 * before > edges { lower + before / 2 } else { first_full + full + (edges - before) / 2 },
        );
        let at_once = if tile.narrow_edge.is_some() { i64::from(tile.shape.width) } else { lanes };
        let passes =
            |(first, live): (i64, i64)| if live == 0 { 0 } else { (first + live - 1) / at_once - first / at_once + 1 };
        let (runs, iterations) = match &tile.narrow_edge {
            Some((Across::Loops, interval)) => (passes(self.within(interval, 0, lanes - 1)), edges),
            Some((Across::Rows, interval)) => (1, edges * passes(self.within(interval, 0, lanes - 1))),
            None => (1, edges),
        };
        self.tally.kernels[tile.edge_kernel].add(weight * runs as f64, iterations);
        tile.transfers.iter().for_each(|&[_, at_edge]| self.tally.kernels[at_edge].runs += weight * runs as f64);
        let (weight, mut live_rows) = (weight * edges as f64, 0);
        for row in 0..rows {
            self.set(header.depth + 1, row);
            let mut most = 0;
            for (interval, kernel, is_scalar) in &tile.edge_rows {
                let (first, live) = self.within(interval, 0, lanes - 1);
                let runs = &mut self.tally.kernels[*kernel];
                runs.iterations += weight * if *is_scalar { live } else { passes((first, live)) } as f64;
                runs.runs += weight * (passes((first, live)) * at_once - live) as f64 / at_once as f64;
                most = most.max(live);
            }
            live_rows += most.min(1);
            self.tally.loops[tile.rows + 1].add(weight, most);
            self.tally.instances[tile.leaf] += weight * most as f64;
        }
        self.tally.loops[tile.rows].add(weight, live_rows);
    }
}
