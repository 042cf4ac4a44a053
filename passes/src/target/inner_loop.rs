//! The cycles that one instance of an innermost loop takes.
//!
//! An iteration is limited by the slowest of four things: arithmetic, loads and stores, traffic from memory, and the
//! latency of a recurrence.

use super::instructions::{Instructions, Stream};
use super::model::{Model, SCALAR, Stride, Walk, is_rare};
use crate::plan::{PieceId, Scope};
use conure_scop_model::{NodeId, NodeKind, RegisterTile};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use indexmap::IndexSet;

/// An innermost loop.
pub(crate) struct InnerLoop<'a> {
    pub walks: PrimaryMap<PieceId, Walk<'a>>,
    pub shape: RegisterTile,
    /// The instances that it passes along its own direction.
    pub trips: f64,
    /// Whether each row waits for the one before it.
    pub has_serial_rows: bool,
    pub is_wavefront: bool,
    /// The loads of lanes that were just stored at another offset.
    pub stalls: usize,
}

impl<'a> InnerLoop<'a> {
    /// A scalar loop.
    pub fn new(walks: PrimaryMap<PieceId, Walk<'a>>, trips: f64) -> InnerLoop<'a> {
        InnerLoop { walks, shape: SCALAR, trips, has_serial_rows: false, is_wavefront: false, stalls: 0 }
    }
}

impl Model<'_> {
    /// The cycles per instance, or `None` if the tile needs too many registers.
    pub fn per_instance(&self, inner: &InnerLoop, scope: &Scope) -> Option<f64> {
        let (loops, mut instructions) = (&self.machine.figures().loops, Instructions::default());
        inner.walks.values().for_each(|walk| instructions.add(self, walk, inner.shape));
        if inner.shape != SCALAR && instructions.registers > f64::from(self.machine.registers) - loops.spare_registers {
            return None;
        }
        let (rows, lanes) = (f64::from(inner.shape.rows), f64::from(inner.shape.lanes()));
        // How far an iteration advances along the loop, by its rows or else by its lanes.
        let steps = if inner.walks.values().all(|walk| walk.row == Some(walk.inner)) { rows } else { 1.0 };
        let is_strip = inner.walks.values().all(|walk| walk.lane == Some(walk.inner));
        let iterations = if is_strip { (inner.trips / lanes).ceil() } else { inner.trips / steps };
        let instances = rows / steps * if is_strip { inner.trips } else { inner.trips * lanes };

        let limits = [
            instructions.arithmetic + loops.iteration,
            self.load_store_cycles(inner, &instructions),
            self.traffic(inner, scope),
            self.latency(inner, &instructions, steps),
        ];
        let iteration = loops.bottleneck_share * limits.into_iter().fold(0.0, f64::max)
            + loops.sum_share * limits.iter().sum::<f64>();
        // A wavefront has edges for as many steps as it has lanes, at both ends.
        let edges = instructions.at_edges * (rows + if inner.is_wavefront { 2.0 * lanes } else { 0.0 });
        Some((iteration * iterations + edges + loops.entry + loops.promotion * instructions.registers) / instances)
    }

    fn load_store_cycles(&self, inner: &InnerLoop, instructions: &Instructions) -> f64 {
        let figures = self.machine.figures();
        let stalls = inner.stalls as f64 * figures.moves.forwarding_stall * f64::from(inner.shape.vectors);
        let pointers = if instructions.transposed.is_empty() { instructions.pointers.len() } else { 0 };
        instructions.memory
            + (stalls + pointers.saturating_sub(figures.loops.pointers) as f64 * figures.loops.spilled_pointer)
    }

    /// The cycles per iteration in which the data arrive.
    fn traffic(&self, inner: &InnerLoop, scope: &Scope) -> f64 {
        let (memory, shape) = (&self.machine.figures().memory, inner.shape);
        let (mut seen, mut cycles, mut streams) = (IndexSet::new(), 0.0, 0.0);
        for walk in inner.walks.values() {
            for (node, access) in walk.body.values().filter_map(|node| Some((node, node.access()?))) {
                let along = self.stride(walk.body, access, Some(walk.inner));
                if along == Stride::Still || !seen.insert(Stream::of(node, access)) {
                    continue;
                }
                let is_large = match walk.outer {
                    Some(outer) => self.stride(walk.body, access, Some(outer)) != Stride::Still,
                    None => access.subscripts.len() > 1 || inner.trips > memory.long_vector,
                };
                let is_far = is_large && !scope.is_cached && !scope.fused.contains(&access.array);
                let level = if is_far { &memory.main } else { &memory.cache };
                // The tile touches some runs of adjacent bytes.
                let (mut runs, mut bytes) = (1.0, f64::from(node.moved_type(walk.body).bytes()));
                for (direction, count) in [(walk.row, shape.rows), (walk.lane, shape.lanes())] {
                    match self.stride(walk.body, access, direction) {
                        Stride::Still => {}
                        Stride::Far => runs *= f64::from(count),
                        Stride::Near(_) | Stride::Irregular => bytes *= f64::from(count),
                    }
                }
                let transfer = bytes / level.bandwidth;
                cycles += runs * (transfer + if along == Stride::Far { level.jump + transfer } else { 0.0 });
                streams += if node.is_load() { runs * level.streams } else { 0.0 };
            }
        }
        cycles * f64::max(streams / memory.streams, 1.0)
    }

    /// The cycles for which an iteration of so many `steps` waits for its recurrences.
    fn latency(&self, inner: &InnerLoop, instructions: &Instructions, steps: f64) -> f64 {
        let figures = self.machine.figures();
        let once: f64 = inner.walks.values().map(|walk| self.recurrence_latency(walk)).sum();
        let in_turn =
            if inner.has_serial_rows { f64::from(inner.shape.rows) / figures.loops.serial_overlap } else { steps };
        let is_through_memory = once > 0.0 && instructions.transposed.iter().any(|stream| stream.is_store);
        once * in_turn + if is_through_memory { figures.moves.transposition_latency } else { 0.0 }
    }

    /// The longest path from a load that waits for the previous iteration to a store.
    fn recurrence_latency(&self, walk: &Walk) -> f64 {
        let mut ready = SecondaryMap::<NodeId, Option<f64>>::new();
        for (id, node) in walk.body {
            let operands = node.inputs().iter().filter_map(|&input| ready[input]).reduce(f64::max);
            ready[id] = match &node.kind {
                NodeKind::Load(_) if walk.recurrences.contains(&id) => Some(0.0),
                NodeKind::Apply(..) if is_rare(walk.body, id) => None,
                NodeKind::Apply(op, ..) => operands.map(|cycles| cycles + self.timing(*op).latency),
                _ => operands,
            };
        }
        walk.body.iter().filter(|(_, node)| node.is_store()).filter_map(|(id, _)| ready[id]).fold(0.0, f64::max)
    }
}
