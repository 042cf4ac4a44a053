//! What one straight piece of code costs: the body of an innermost loop, or statements between loops.

use super::dataflow::{Dataflow, Operation};
use super::events::{Counts, Event};
use super::instructions::Emitter;
use conure_scop_model::{Node, NodeKind};
use rustc_hash::FxHashMap;

/// The registers that hold no value for long.
const TEMPORARIES: usize = 2;
/// The rows whose addresses fit in registers.
const ADDRESSES: usize = 11;
/// The instructions that a core may look ahead. It overlaps the recurrences of runs that are shorter.
const WINDOWS: [(Event, f64); 3] = [(Event::NearLatency, 40.0), (Event::Latency, 160.0), (Event::FarLatency, 640.0)];

#[derive(Clone, Default)]
pub(super) struct Kernel {
    /// The events of each iteration, and of each run of its loop.
    pub each: Counts,
    pub once: Counts,
    /// The cycles from one iteration to the next, at least.
    pub latency: f64,
    /// Whether LLVM would find, if only at run time, that it cannot use vectors.
    pub defeats_vectors: bool,
}

impl Kernel {
    /// `joins` says whether LLVM may join its scalars in vectors.
    pub fn new(dataflow: &Dataflow, emitter: Emitter, joins: bool) -> Kernel {
        let mut kernel = Kernel { latency: dataflow.latency, ..Kernel::default() };
        let sharers = if joins && !dataflow.keeps_order {
            sharers(dataflow, emitter.machine.vector_bytes)
        } else {
            Default::default()
        };
        for operation in &dataflow.operations {
            let counts = if operation.is_hoisted { &mut kernel.once } else { &mut kernel.each };
            counts.add(operation.share / sharers.get(&operation.class).unwrap_or(&1.0), &emitter.events(operation));
        }
        kernel.each[Event::Stall] = dataflow.stalls;
        for &odds in &dataflow.conditions {
            kernel.each[Event::Branch] += 1.0;
            // A predictor learns some of a pattern.
            kernel.each[Event::Misprediction] += odds * (1.0 - odds);
        }
        let values = (dataflow.held + TEMPORARIES).saturating_sub(emitter.machine.registers as usize);
        kernel.each[Event::Spill] += (values + dataflow.rows.saturating_sub(ADDRESSES)) as f64;
        kernel.once[Event::RowAddress] = dataflow.rows as f64;
        kernel.once[Event::LaneAddress] = dataflow.lane_rows as f64;
        kernel
    }

    /// Adds the events of so many runs, with so many iterations in all.
    pub fn add_to(&self, counts: &mut Counts, runs: f64, iterations: f64) {
        if runs == 0.0 && iterations == 0.0 {
            return;
        }
        counts.add(runs, &self.once);
        counts.add(iterations, &self.each);
        if self.latency > 0.0 && iterations > 0.0 {
            let length = iterations * self.each.total() / runs;
            for (event, window) in WINDOWS {
                counts[event] += self.latency * iterations * length / (length * length + window * window).sqrt();
            }
        }
    }
}

/// The operations of each class that LLVM joins in one instruction, as they lead to stores of neighbouring elements or to
/// their sums (Larsen and Amarasinghe, "Exploiting superword level parallelism", 2000).
fn sharers(dataflow: &Dataflow, vector_bytes: u32) -> FxHashMap<u64, f64> {
    let mut members = FxHashMap::<u64, f64>::default();
    dataflow.operations.iter().for_each(|operation| *members.entry(operation.class).or_default() += 1.0);
    let lanes = |operation: &Operation| {
        let node = &operation.body[operation.id];
        let is_seed = node.when.is_none() && matches!(node.kind, NodeKind::Store(..) | NodeKind::Apply(..));
        let fitting = vector_bytes / node.moved_type(operation.body).bytes().max(1);
        if is_seed { members[&operation.class].min(fitting.into()) } else { 1.0 }
    };
    let accumulates = |operation: &Operation| {
        let keeps = |node: &Node| matches!(&node.kind, NodeKind::Store(to, value) if to.subscripts.is_empty() && *value == operation.id);
        dataflow.latency > 0.0 && operation.body.values().any(keeps)
    };
    let seeds = dataflow.operations.iter().filter(|it| it.body[it.id].is_store() || accumulates(it));
    let width = seeds.map(lanes).fold(1.0, f64::max);
    // Three take a pair and a scalar.
    let width = if width == 3.0 { 1.5 } else { width };
    members.values_mut().for_each(|count| *count = count.min(width));
    members
}
