//! Loops in the form in which they are priced, and their events at given sizes.

mod bound;
mod build;
mod expr;
mod leaf;
mod llvm;
mod tile;

pub(super) use bound::Bound;

use super::events::{Counts, Estimate, Event};
use super::figures::Figures;
use super::guard;
use super::kernel::Kernel;
use super::memory::{self, Stream, Sweep};
use super::walk::{Tally, Walker};
use crate::Machine;
use crate::values::Values;
use conure_polyhedra::{Result, budget};
use conure_scop_model::guard::Formula;
use conure_scop_model::program::Across;
use conure_scop_model::{ArrayId, RegisterTile, Scop, Storage, Stride};
use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// The factor that two threads gain on a loop with enough iterations. More cores gain more, from about the same sizes on.
const THREAD_GAIN: f64 = 1.7;
/// The steps of the budget that an estimate takes: for each visit of a node, and for each stream.
const VISIT_STEPS: u64 = 2;
const STREAM_STEPS: u64 = 30;

pub(crate) struct Program<'a> {
    scop: &'a Scop,
    machine: &'a Machine,
    is_original: bool,
    root: Node,
    /// The events of each run of each loop, and of each iteration of one that is not innermost.
    loops: Vec<Kernel>,
    kernels: Vec<Kernel>,
    leaves: Vec<Leaf>,
    /// The events of each call.
    fixed: Counts,
    /// The extents of each scratch array.
    scratch: SecondaryMap<ArrayId, Vec<Formula>>,
}

/// Like `Code`. Kernels, leaves and loops go by their numbers.
pub(super) enum Node {
    Block(Vec<Node>),
    If {
        test: Bound,
        operations: f64,
        arms: Box<[Node; 2]>,
    },
    For(Loop, Box<Node>),
    /// Goes from the counters to the dimensions of a register tile, and runs a kernel if it has one.
    Enter {
        arguments: Vec<Bound>,
        once: Option<usize>,
        body: Box<Node>,
    },
    Straight {
        leaf: usize,
        kernel: usize,
    },
    Innermost(Loop, Innermost),
    /// The innermost loop of a register tile.
    Tile(Loop, Box<TileBody>),
}

pub(super) struct Loop {
    pub number: usize,
    pub depth: usize,
    pub lower: Bound,
    pub upper: Bound,
    pub step: i64,
    /// Those of its bounds.
    pub operations: f64,
    /// Zero if nothing inside names its counter. Else the loops, from this one inwards, of which that is not so.
    pub telling_loops: u32,
    /// If threads may cut its iterations: the grains in each, and the last grain.
    pub division: Option<(i64, Bound)>,
}

pub(super) struct Innermost {
    pub leaf: usize,
    /// The kernels that share its iterations, each with those that it takes at once. The last takes one.
    pub stages: Vec<(usize, i64)>,
}

/// Like `Lanes`.
pub(super) struct Interval {
    pub conditions: Vec<Bound>,
    pub first: Vec<Bound>,
    pub last: Vec<Bound>,
}

pub(super) struct TileBody {
    pub leaf: usize,
    pub shape: RegisterTile,
    /// The number of the loop that stands for its rows. The next stands for its lanes.
    pub rows: usize,
    pub full: Interval,
    pub full_kernel: usize,
    /// What the loop over the vectors of a narrow edge lies around, and its lanes.
    pub narrow_edge: Option<(Across, Interval)>,
    /// What an iteration at the edge does beside its rows.
    pub edge_kernel: usize,
    /// For each part: its lanes, its kernel for one row, and whether that runs for each lane. A row's worth of idle lanes is a run.
    pub edge_rows: Vec<(Interval, usize, bool)>,
    /// The kernels that load and store its registers in a full run and in another, unless all runs are at the edge.
    pub transfers: Option<[usize; 2]>,
}

/// An innermost loop, or statements between loops.
struct Leaf {
    /// The numbers of the loops around its statements, outermost first.
    path: Vec<usize>,
    kernels: Range<usize>,
    /// Those that one pass of it runs, but for copies to scratch arrays.
    statements: f64,
    streams: Vec<Stream>,
    /// The loop on threads around it, with the instances from which it gets them.
    threads: Option<(usize, u32)>,
}

impl Program<'_> {
    pub fn has_threads(&self) -> bool {
        self.leaves.iter().any(|leaf| leaf.threads.is_some())
    }

    /// The instances of statements that run, but for those that only fill scratch arrays.
    pub fn instances(&self, values: &Values) -> Result<f64> {
        Ok(self.instances_in(&self.walk(values)?))
    }

    fn instances_in(&self, tally: &Tally) -> f64 {
        self.leaves.iter().zip(&tally.instances).map(|(leaf, runs)| leaf.statements * runs).sum()
    }

    fn walk(&self, values: &Values) -> Result<Tally> {
        let tally = Tally {
            loops: vec![Default::default(); self.loops.len()],
            kernels: vec![Default::default(); self.kernels.len()],
            instances: vec![0.0; self.leaves.len()],
            long_runs: vec![0.0; self.leaves.len()],
            ..Tally::default()
        };
        let mut walker = Walker { values, counters: Default::default(), tally };
        walker.walk(&self.root, self.has_threads());
        budget::spend(VISIT_STEPS * walker.tally.visits)?;
        Ok(walker.tally)
    }

    pub fn estimate(&self, values: &Values) -> Result<Estimate> {
        let tally = self.walk(values)?;
        let streams: usize = self.leaves.iter().map(|leaf| leaf.streams.len()).sum();
        budget::spend(STREAM_STEPS * streams as u64)?;

        let mut parts = Vec::with_capacity(self.leaves.len() + 1);
        parts.resize(self.leaves.len(), Counts::default());
        for ((leaf, counts), long_runs) in self.leaves.iter().zip(&mut parts).zip(&tally.long_runs) {
            for kernel in leaf.kernels.clone() {
                self.kernels[kernel].add_to(counts, tally.kernels[kernel].runs, tally.kernels[kernel].iterations);
            }
            counts[Event::LongRun] += long_runs;
        }
        let mut control = self.fixed;
        let shared = self.shared_loops(&tally);
        self.add_misses(values, &tally, &shared, &mut parts, &mut control);
        control[Event::Integer] += tally.control;
        self.loops
            .iter()
            .zip(&tally.loops)
            .for_each(|(header, runs)| header.add_to(&mut control, runs.runs, runs.iterations));
        if !self.is_original {
            guard::add_tables(self.scop, values, &mut control);
        }
        self.share_among_threads(&tally, &shared, &mut parts, &mut control);
        parts.push(control);
        let (figures, instances) = (Figures::of(self.machine, self.is_original), self.instances_in(&tally));
        Ok(Estimate { cycles: parts.iter().map(|part| figures.cycles(part)).sum(), instances, parts })
    }

    /// The bytes from one value of each subscript of an array to the next.
    fn strides(&self, values: &Values, id: ArrayId) -> SmallVec<[Option<i64>; 4]> {
        let array = &self.scop.arrays[id];
        let mut strides: SmallVec<_> = smallvec![None; array.dims()];
        if let Storage::Memory { strides: known, .. } = &array.storage {
            for (stride, known) in strides.iter_mut().rev().zip(known.iter().rev()) {
                *stride = match *known {
                    Stride::Fixed(bytes) => Some(bytes),
                    Stride::Runtime(id) => values.get(id),
                };
            }
        }
        let mut bytes = Some(i64::from(array.element.bytes()));
        for (stride, extent) in strides.iter_mut().zip(&self.scratch[id]).rev() {
            (*stride, bytes) = (bytes, bytes.and_then(|bytes| bytes.checked_mul(values.of(extent, &[])?)));
        }
        strides
    }

    fn add_misses(&self, values: &Values, tally: &Tally, shared: &[usize], parts: &mut [Counts], control: &mut Counts) {
        let strides: Vec<_> = self.scop.arrays.keys().map(|id| self.strides(values, id)).collect();
        let with_trips = |(leaf, &instances): (&Leaf, &f64)| -> SmallVec<[(usize, f64); 10]> {
            let runs = || leaf.path.iter().map(|&number| tally.loops[number].runs);
            let inner = runs().skip(1).chain([instances]);
            leaf.path.iter().copied().zip(runs().zip(inner).map(|(outer, inner)| inner / outer)).collect()
        };
        let loops: Vec<_> = self.leaves.iter().zip(&tally.instances).map(with_trips).collect();
        let mut sweeps = Vec::new();
        for (part, leaf) in self.leaves.iter().enumerate().filter(|&(part, _)| tally.instances[part] > 0.0) {
            for stream in &leaf.streams {
                sweeps.push(Sweep {
                    stream,
                    strides: &strides[stream.array.as_u32() as usize],
                    loops: &loops[part],
                    threads: leaf.path.iter().position(|number| shared.contains(number)),
                    part,
                });
            }
        }
        memory::count(&sweeps, self.loops.len(), strides.len(), self.machine, parts);
        control[Event::MovedLine] += memory::moved_lines(&sweeps, self.machine) / THREAD_GAIN;
    }

    /// The loops on threads that have enough work to get them.
    fn shared_loops(&self, tally: &Tally) -> Vec<usize> {
        let mut instances = IndexMap::<(usize, u32), f64>::new();
        for (leaf, count) in self.leaves.iter().zip(&tally.instances) {
            leaf.threads.into_iter().for_each(|threads| *instances.entry(threads).or_default() += count);
        }
        instances.retain(|&(number, min_work), &mut count| {
            count > 0.0 && count >= tally.loops[number].runs * f64::from(min_work)
        });
        instances.into_keys().map(|(number, _)| number).collect()
    }

    fn share_among_threads(&self, tally: &Tally, shared: &[usize], parts: &mut [Counts], control: &mut Counts) {
        control[Event::Barrier] += shared.iter().map(|&number| tally.loops[number].runs).sum::<f64>();
        for (leaf, part) in self.leaves.iter().zip(parts) {
            let Some((number, _)) = leaf.threads else { continue };
            control[Event::TeamStart] = 1.0;
            if shared.contains(&number) {
                // The last grain may be all that one thread has.
                let grains = tally.loops[number].grains / tally.loops[number].runs;
                let share = (1.0 + (grains - 1.0) / THREAD_GAIN) / grains;
                part.add(share - 1.0, &part.clone());
            }
        }
    }
}
