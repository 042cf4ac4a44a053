//! The cycles that one instance of an innermost loop takes.
//!
//! An iteration is limited by the slowest of four things: arithmetic, loads and stores, traffic from memory, and the
//! latency of a recurrence.

use super::instructions::Instructions;
use super::model::{Model, SCALAR, Stride, Walk, is_rare};
use super::traversal::{Movement, Numbering, Traversal};
use crate::plan::{PieceId, Scope, slope};
use conure_polyhedra::Aff;
use conure_scop_model::{NodeId, NodeKind, RegisterTile};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use indexmap::IndexSet;

/// An innermost loop.
pub(crate) struct InnerLoop<'a> {
    pub walks: PrimaryMap<PieceId, Walk<'a>>,
    /// The instances that it passes along its own direction.
    pub trips: f64,
    /// Whether each row waits for the one before it.
    pub has_serial_rows: bool,
    pub is_wavefront: bool,
    /// Whether its lanes hold partial results, which are combined after it.
    pub sums_lanes: bool,
    /// The loads of lanes that were just stored at another offset.
    pub stalls: usize,
    /// Those that the row before has stored.
    pub row_stalls: usize,
}

impl<'a> InnerLoop<'a> {
    pub fn new(walks: PrimaryMap<PieceId, Walk<'a>>, trips: f64) -> InnerLoop<'a> {
        InnerLoop {
            walks,
            trips,
            has_serial_rows: false,
            is_wavefront: false,
            sums_lanes: false,
            stalls: 0,
            row_stalls: 0,
        }
    }
}

/// Prices an innermost loop in any shape.
pub(crate) struct Pricer<'a> {
    model: &'a Model<'a>,
    inner: &'a InnerLoop<'a>,
    traversals: Vec<Traversal<'a>>,
    streams: Vec<Stream>,
    /// The cycles of the recurrences in one step.
    recurrences: f64,
}

/// Loads or stores that pass over the same cache lines as the loop runs.
struct Stream {
    is_load: bool,
    bytes: f64,
    /// Along the loop, its rows and its lanes.
    strides: [Stride; 3],
    /// Whether it comes from memory.
    is_far: bool,
    /// The planes in which it runs side by side, as a stencil of three dimensions does.
    planes: f64,
}

impl Pricer<'_> {
    /// The cycles per instance, or `None` if the tile needs too many registers.
    pub fn per_instance(&self, shape: RegisterTile) -> Option<f64> {
        let (inner, machine) = (self.inner, self.model.machine);
        let (loops, mut instructions) = (&machine.figures().loops, Instructions::default());
        self.traversals.iter().for_each(|traversal| instructions.add(self.model, traversal, shape));
        let mut combining = 0.0;
        if inner.sums_lanes {
            let steps = f64::from(shape.vectors + 2 * shape.width.ilog2());
            combining = instructions.registers * steps * machine.figures().operations.simple.vector;
            instructions.registers *= f64::from(shape.vectors);
        }
        if shape != SCALAR && instructions.registers > f64::from(machine.registers) - loops.spare_registers {
            return None;
        }
        let (rows, lanes) = (f64::from(shape.rows), f64::from(shape.lanes()));
        // How far an iteration advances along the loop, by its rows or else by its lanes.
        let steps = if inner.walks.values().all(|walk| walk.row == Some(walk.inner)) { rows } else { 1.0 };
        let is_strip = inner.walks.values().all(|walk| walk.lane == Some(walk.inner));
        let iterations = if is_strip { (inner.trips / lanes).ceil() } else { inner.trips / steps };
        let instances = rows / steps * if is_strip { inner.trips } else { inner.trips * lanes };

        let limits = [
            instructions.arithmetic + loops.iteration,
            self.load_store_cycles(shape, &instructions),
            self.traffic(shape),
            self.latency(shape, &instructions, steps),
        ];
        let iteration = loops.bottleneck_share * limits.into_iter().fold(0.0, f64::max)
            + loops.sum_share * limits.iter().sum::<f64>();
        // A wavefront has edges for as many steps as it has lanes, at both ends.
        let edges = instructions.at_edges * (rows + if inner.is_wavefront { 2.0 * lanes } else { 0.0 });
        Some(
            (iteration * iterations + edges + combining + loops.entry + loops.promotion * instructions.registers)
                / instances,
        )
    }

    fn load_store_cycles(&self, shape: RegisterTile, instructions: &Instructions) -> f64 {
        let figures = self.model.machine.figures();
        let stalls = self.inner.stalls + self.inner.row_stalls * (shape.rows as usize - 1);
        let stalls = stalls as f64 * figures.moves.forwarding_stall * f64::from(shape.vectors);
        let pointers = if instructions.transposed.is_empty() { instructions.pointers.len() } else { 0 };
        instructions.memory
            + (stalls + pointers.saturating_sub(figures.loops.pointers) as f64 * figures.loops.spilled_pointer)
    }

    /// The cycles per iteration in which the data arrive.
    fn traffic(&self, shape: RegisterTile) -> f64 {
        let (memory, mut cycles, mut streams) = (&self.model.machine.figures().memory, 0.0, 0.0);
        for stream in &self.streams {
            let level = if stream.is_far { &memory.main } else { &memory.cache };
            let [along, by_row, by_lane] = stream.strides;
            // The tile touches some runs of adjacent bytes.
            let (mut runs, mut bytes) = (1.0, stream.bytes * stream.planes);
            for (stride, count) in [(by_row, shape.rows), (by_lane, shape.lanes())] {
                match stride {
                    Stride::Still => {}
                    Stride::Far => runs *= f64::from(count),
                    Stride::Near(_) | Stride::Irregular => bytes *= f64::from(count),
                }
            }
            let transfer = bytes / level.bandwidth;
            cycles += runs * (transfer + if along == Stride::Far { level.jump + transfer } else { 0.0 });
            // A tile that holds several planes for each of its steps lies past the second-level cache.
            let each = if stream.planes > 1.0 { stream.planes * memory.main.streams } else { level.streams };
            streams += if stream.is_load { runs * each } else { 0.0 };
        }
        cycles * f64::max(streams / memory.streams, 1.0)
    }

    /// The cycles for which an iteration of so many `steps` waits for its recurrences.
    fn latency(&self, shape: RegisterTile, instructions: &Instructions, steps: f64) -> f64 {
        let figures = self.model.machine.figures();
        let in_turn =
            if self.inner.has_serial_rows { f64::from(shape.rows) / figures.loops.serial_overlap } else { steps };
        let is_through_memory = self.recurrences > 0.0 && instructions.has_transposed_store;
        self.recurrences * in_turn + if is_through_memory { figures.moves.transposition_latency } else { 0.0 }
    }
}

/// How many values the outer subscripts of a stream take that neither its loop, its rows nor its lanes move.
fn planes(traversal: &Traversal, stream: usize) -> usize {
    let walk = traversal.walk;
    let directions = [Some(walk.inner), walk.row, walk.lane];
    let stays = |aff: &&Aff| directions.into_iter().flatten().all(|direction| slope(aff, direction) == 0);
    let members = walk.body.iter().filter(|&(id, _)| traversal.movement(id).is_some_and(|it| it.stream == stream));
    let outer = members.map(|(_, node)| {
        let affs: Vec<&Aff> = node.indices().map(|index| &index.otherwise).collect();
        affs.into_iter().rev().skip(2).filter(stays).collect::<Vec<_>>()
    });
    outer.collect::<IndexSet<_>>().len()
}

impl Model<'_> {
    pub fn pricer<'a>(&'a self, inner: &'a InnerLoop, scope: &Scope) -> Pricer<'a> {
        let mut numbering = Numbering::default();
        let traversals: Vec<_> = inner.walks.values().map(|walk| Traversal::new(self, walk, &mut numbering)).collect();
        let streams = self.streams(&traversals, inner.trips, scope);
        let recurrences = inner.walks.values().map(|walk| self.recurrence_latency(walk)).sum();
        Pricer { model: self, inner, traversals, streams, recurrences }
    }

    fn streams(&self, traversals: &[Traversal], trips: f64, scope: &Scope) -> Vec<Stream> {
        let (mut seen, mut streams) = (Vec::new(), Vec::new());
        for traversal @ Traversal { walk, .. } in traversals {
            for (id, node) in walk.body {
                let Some((access, movement)) = node.access().zip(traversal.movement(id)) else { continue };
                let Movement { stream, by_inner, by_row, by_lane, .. } = *movement;
                if by_inner == Stride::Still || seen.contains(&stream) {
                    continue;
                }
                seen.push(stream);
                let is_large = match walk.outer {
                    Some(outer) => self.stride(walk.body, access, Some(outer)) != Stride::Still,
                    None => access.subscripts.len() > 1 || trips > self.machine.figures().memory.long_vector,
                };
                streams.push(Stream {
                    is_load: node.is_load(),
                    bytes: node.moved_type(walk.body).bytes().into(),
                    strides: [by_inner, by_row, by_lane],
                    planes: planes(traversal, stream) as f64,
                    is_far: is_large && !scope.is_cached && !scope.fused.contains(&access.array),
                });
            }
        }
        streams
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
