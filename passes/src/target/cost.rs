//! The cost model: the cycles that one instance of an innermost loop takes.
//!
//! An iteration is limited by the slowest of four things: arithmetic, loads and stores, traffic from
//! memory, and the latency of a recurrence. The figures are those of a recent out-of-order core. They
//! need only rank the alternatives, the original loop among them.

use crate::Machine;
use crate::plan::{Direction, Scope, linear_part, slope};
use crate::vectors::{call_of, has_vector_form};
use conure_polyhedra::Aff;
use conure_scop_model::op::{Binary, FloatCompare, Intrinsic, Op, Type};
use conure_scop_model::{Access, Array, ArrayId, Base, Body, Node, NodeId, NodeKind, RegisterTile, Storage, Subscript};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use indexmap::{IndexMap, IndexSet};

const CACHE_LINE: f64 = 64.0;
/// The bytes per cycle that stream from beyond the second-level cache, and from within it.
pub(crate) const MEMORY_BANDWIDTH: f64 = 8.0;
const CACHE_BANDWIDTH: f64 = 32.0;
/// The cycles lost on each jump to another row of an array, in memory and in cache.
const MEMORY_JUMP: f64 = 5.0;
const CACHE_JUMP: f64 = 0.7;
/// The hardware prefetches this many streams well.
const STREAMS: f64 = 17.0;
/// So many addresses stay in registers. Each further one costs some cycles per iteration.
const POINTERS: usize = 12;
const SPILLED_POINTER: f64 = 1.5;
/// The cycles to enter and leave a loop.
const LOOP_OVERHEAD: f64 = 12.0;
/// The cycles per lane of a gather. A scatter takes twice that.
const GATHER: f64 = 1.6;
/// The cycles to take one lane's operands out of their vectors for a call, and to put the result back.
const LANE_CALL: f64 = 5.0;
/// The cycles that a load waits for a recent store that it only partly overlaps.
const FORWARDING_STALL: f64 = 12.0;
/// The cycles from the last row of a turned block to the first of the next, through memory.
const TURN_LATENCY: f64 = 25.0;

/// The vectors that LLVM puts into one iteration.
const LLVM_INTERLEAVING: u32 = 4;

/// How an address changes along a direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stride {
    Still,
    /// By this many bytes, less than a cache line.
    Near(i64),
    /// In a way that is not affine.
    Irregular,
    Far,
}

/// How one statement is traversed. A missing direction stands still.
pub(crate) struct Walk<'a> {
    pub body: &'a Body,
    pub inner: &'a Direction,
    pub row: Option<&'a Direction>,
    pub lane: Option<&'a Direction>,
    /// The loop around the innermost one.
    pub outer: Option<&'a Direction>,
    /// The loads that wait for the previous iteration.
    pub recurrences: Vec<NodeId>,
}

/// An innermost loop.
pub(crate) struct InnerLoop<'a> {
    pub walks: Vec<Walk<'a>>,
    pub shape: RegisterTile,
    /// The instances that it passes along its own direction.
    pub trips: f64,
    /// Whether each row waits for the one before it.
    pub has_serial_rows: bool,
    pub is_wavefront: bool,
    /// The loads of lanes that were just stored at another offset.
    pub stalls: usize,
}

pub(crate) const SCALAR: RegisterTile = RegisterTile { rows: 1, vectors: 1, width: 1 };

#[derive(Default)]
struct Tally {
    arithmetic: f64,
    memory: f64,
    traffic: f64,
    streams: f64,
    latency: f64,
    registers: f64,
    /// The cycles per row that gathers and scatters take where turned blocks cannot.
    unturned: f64,
    /// The rows of arrays that need an address of their own.
    pointers: IndexSet<(ArrayId, Vec<Aff>)>,
}

pub(crate) struct Model<'a> {
    pub arrays: &'a PrimaryMap<ArrayId, Array>,
    pub machine: &'a Machine,
}

/// The cycles between issues of an operation on scalars and on vectors, and its latency.
fn timing(op: Op, machine: &Machine) -> (f64, f64, f64) {
    let fma = f64::from(machine.fma_latency);
    match op {
        Op::Binary(Binary::FDiv) => (4.5, 10.0, 13.0),
        Op::Intrinsic(Intrinsic::Sqrt) | Op::LibrarySqrt => (8.0, 17.0, 20.0),
        Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => (5.0, 60.0, 12.0),
        Op::Opaque { speculatable: false, .. } => (20.0, 20.0, 30.0),
        Op::Binary(Binary::FMul) | Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma) => (0.5, 1.0, fma),
        Op::Binary(Binary::FAdd | Binary::FSub | Binary::Mul) | Op::FCmp(_) => (0.4, 0.7, 3.0),
        Op::FNeg | Op::Freeze => (0.0, 0.0, 0.0),
        _ => (0.3, 0.5, 1.0),
    }
}

/// Whether a node runs only where a value is NaN, as the slow path of a complex product does.
fn is_rare(body: &Body, id: NodeId) -> bool {
    let is_nan_test = |id: NodeId| matches!(body[id].kind, NodeKind::Apply(Op::FCmp(FloatCompare::Uno), ..));
    body[id]
        .when
        .is_some_and(|condition| is_nan_test(condition) || body[condition].inputs().into_iter().any(is_nan_test))
}

/// Loads or stores that differ only by constants, and so pass over the same cache lines.
type Streams = IndexSet<(ArrayId, bool, Vec<Aff>)>;

fn stream(node: &Node, access: &Access) -> (ArrayId, bool, Vec<Aff>) {
    (access.array, node.is_store(), node.indices().map(|index| linear_part(&index.otherwise)).collect())
}

impl<'a> InnerLoop<'a> {
    /// A scalar loop.
    pub fn new(walks: Vec<Walk<'a>>, trips: f64) -> InnerLoop<'a> {
        InnerLoop { walks, shape: SCALAR, trips, has_serial_rows: false, is_wavefront: false, stalls: 0 }
    }
}

/// What LLVM's vectorizer makes of a long loop.
pub(crate) fn llvm_shape(width: u32) -> RegisterTile {
    RegisterTile { rows: 1, vectors: LLVM_INTERLEAVING, width }
}

/// The iterations that are paid for, over those that run, where a loop of this extent runs in strips.
pub(crate) fn padding(extent: f64, strip: u32) -> f64 {
    (extent / f64::from(strip)).ceil() * f64::from(strip) / extent
}

impl Model<'_> {
    /// The lanes per vector for these bodies, or `None` if one of them has no vector form.
    pub fn vector_width<'b>(&self, bodies: impl IntoIterator<Item = &'b Body>) -> Option<u32> {
        self.width_of(bodies.into_iter().flat_map(|body| body.keys().map(move |id| (body, id))))
    }

    fn width_of<'b>(&self, nodes: impl Iterator<Item = (&'b Body, NodeId)>) -> Option<u32> {
        let mut widest = 1;
        for (body, id) in nodes {
            if call_of(body, id).is_some() {
                continue;
            }
            let (node, ty) = (&body[id], body[id].moved_type(body));
            if !has_vector_form(body, id) {
                return None;
            }
            widest = widest.max(if matches!(node.kind, NodeKind::Constant(_) | NodeKind::Invariant(_)) {
                1
            } else {
                ty.bytes().next_power_of_two()
            });
        }
        Some(self.machine.vector_bytes / widest).filter(|&width| width > 1)
    }

    pub fn stride(&self, access: &Access, direction: Option<&Direction>) -> Stride {
        let Some(direction) = direction else { return Stride::Still };
        let (mut bytes, mut is_irregular) = (0i64, false);
        for (dim, subscript) in access.subscripts.iter().enumerate() {
            let Subscript::Index(index) = subscript else {
                is_irregular = true;
                continue;
            };
            let touches =
                |aff: &Aff| direction.iter().enumerate().any(|(dim, &step)| step != 0 && aff.involves_dim(dim));
            let is_bent = index.as_aff().map_or_else(
                || index.affs().any(touches),
                |aff| aff.has_floors() && touches(&(aff - linear_part(aff))),
            );
            let slope = if is_bent { 1 } else { slope(&index.otherwise, direction) };
            match self.arrays[access.array].stride(dim).map(|stride| stride.saturating_mul(slope)) {
                _ if slope == 0 => {}
                Some(step) if step.unsigned_abs() < CACHE_LINE as u64 => bytes += step,
                _ => return Stride::Far,
            }
            is_irregular |= is_bent;
        }
        match bytes {
            _ if is_irregular => Stride::Irregular,
            0 => Stride::Still,
            _ => Stride::Near(bytes),
        }
    }

    /// Whether each node's value changes along `direction`.
    pub fn variation(&self, body: &Body, direction: Option<&Direction>) -> SecondaryMap<NodeId, bool> {
        let mut varies = SecondaryMap::new();
        for (id, node) in body {
            let touches = |aff: &Aff| {
                direction.is_some_and(|direction| {
                    slope(aff, direction) != 0
                        || (aff.has_floors()
                            && direction.iter().enumerate().any(|(dim, &step)| step != 0 && aff.involves_dim(dim)))
                })
            };
            varies[id] = node.indices().flat_map(|index| index.affs()).any(touches)
                || node.inputs().iter().any(|&input| varies[input]);
        }
        varies
    }

    /// The cycles per instance, or `None` if the tile needs too many registers.
    pub fn per_instance(&self, inner: &InnerLoop, scope: &Scope) -> Option<f64> {
        let mut tally = Tally::default();
        let mut seen = IndexSet::new();
        let mut turned = IndexSet::new();
        for walk in &inner.walks {
            self.count_instructions(walk, inner.shape, &mut turned, &mut tally);
            self.count_traffic(walk, inner, scope, &mut seen, &mut tally);
            tally.latency += self.recurrence_latency(walk);
        }
        let (rows, lanes) = (f64::from(inner.shape.rows), f64::from(inner.shape.lanes()));
        if inner.shape != SCALAR && tally.registers > f64::from(self.machine.registers) - 4.0 {
            return None;
        }
        let steps = if inner.walks.iter().all(|walk| walk.row == Some(walk.inner)) { rows } else { 1.0 };
        let is_through_memory = tally.latency > 0.0 && turned.iter().any(|&(_, is_store, _)| is_store);
        let latency = tally.latency * if inner.has_serial_rows { rows / 1.5 } else { steps }
            + if is_through_memory { TURN_LATENCY } else { 0.0 };
        let stalls = inner.stalls as f64 * FORWARDING_STALL * f64::from(inner.shape.vectors);
        let spilled = if turned.is_empty() { tally.pointers.len().saturating_sub(POINTERS) } else { 0 };
        tally.memory += stalls + spilled as f64 * SPILLED_POINTER;
        let limits =
            [tally.arithmetic + 0.5, tally.memory, tally.traffic * (tally.streams / STREAMS).max(1.0), latency];
        let iteration = 0.8 * limits.into_iter().fold(0.0, f64::max) + 0.2 * limits.iter().sum::<f64>();
        let is_strip = inner.walks.iter().all(|walk| walk.lane == Some(walk.inner));
        let iterations = if is_strip { (inner.trips / lanes).ceil() } else { inner.trips / steps };
        let instances = rows / steps * if is_strip { inner.trips } else { inner.trips * lanes };
        let edges = tally.unturned * (rows + if inner.is_wavefront { 2.0 * lanes } else { 0.0 });
        Some((iteration * iterations + edges + LOOP_OVERHEAD + 2.0 * tally.registers) / instances)
    }

    fn count_instructions(&self, walk: &Walk, shape: RegisterTile, turned: &mut Streams, tally: &mut Tally) {
        let body = walk.body;
        let [by_inner, by_row, by_lane] =
            [Some(walk.inner), walk.row, walk.lane].map(|direction| self.variation(body, direction));
        // A load from one of two swapped buffers is not affected by a store to the other.
        let is_stored = |access: &Access| {
            let is_other_buffer = |other: &Access| {
                let is_swapped =
                    matches!(&self.arrays[access.array].storage, Storage::Memory { base: Base::Choice(_), .. });
                is_swapped && other.subscripts[0] != access.subscripts[0]
            };
            let mut stores = body.values().filter(|node| node.is_store()).filter_map(Node::access);
            stores.any(|other| other.array == access.array && !is_other_buffer(other))
        };
        // Stores of a turned block wait, so no other access to their array may pass them.
        let is_one_stream = |node: &Node, access: &Access| {
            let mut others = body.values().filter_map(|other| Some(stream(other, other.access()?)));
            others.all(|(array, _, subscripts)| array != access.array || subscripts == stream(node, access).2)
        };
        let (mut distinct_loads, mut lines) = (IndexSet::new(), IndexMap::<_, usize>::new());
        let mut is_live = SecondaryMap::<NodeId, bool>::new();
        for (id, node) in body {
            let vectors = if by_lane[id] { f64::from(shape.vectors) } else { 1.0 };
            let copies = vectors * if by_row[id] { f64::from(shape.rows) } else { 1.0 };
            let is_vector = by_lane[id] && shape.width > 1;
            is_live[id] = by_inner[id]
                || node.access().is_some_and(is_stored)
                || node.inputs().iter().any(|&input| is_live[input]);
            match &node.kind {
                NodeKind::Apply(op, ..) if is_live[id] && call_of(body, id).is_some() => {
                    let each = if is_vector { f64::from(shape.width) * LANE_CALL } else { 0.0 };
                    let calls = timing(*op, self.machine).0 * if is_vector { f64::from(shape.width) } else { 1.0 };
                    let is_made = call_of(body, id) == Some(id) && !is_rare(body, id);
                    tally.arithmetic += copies * if is_made { calls + each } else { 0.2 };
                }
                NodeKind::Apply(op, ..) if is_live[id] => {
                    let (scalar, vector, _) = timing(*op, self.machine);
                    tally.arithmetic += copies * if is_vector { vector } else { scalar };
                }
                NodeKind::Index(_) if is_live[id] => tally.arithmetic += copies * 0.5,
                NodeKind::Load(access) | NodeKind::Store(access, _) => {
                    if self.stride(access, Some(walk.inner)) == Stride::Still {
                        tally.registers +=
                            if node.is_load() && (is_vector || is_stored(access)) { copies } else { 0.0 };
                        continue;
                    }
                    let bytes = i64::from(body[id].moved_type(body).bytes());
                    let (width, by_lane) = (f64::from(shape.width), self.stride(access, walk.lane));
                    let effort = if node.is_store() { 2.0 } else { 1.0 };
                    if shape.can_turn()
                        && by_lane == Stride::Far
                        && node.when.is_none()
                        && (!is_stored(access) || is_one_stream(node, access))
                        && matches!(self.stride(access, walk.row), Stride::Near(step) if step.abs() == bytes)
                    {
                        // Neighbours of a block that is turned anyway take a shuffle and a single load.
                        let is_first = turned.insert(stream(node, access));
                        let shuffles = if is_first { width.log2() } else { 2.0 };
                        tally.arithmetic += copies * shuffles * 0.6;
                        tally.memory += if is_first { vectors * width * 0.6 * effort } else { copies * 0.5 };
                        tally.registers += if is_first { copies * 0.4 } else { 0.0 };
                        tally.unturned += vectors * width * GATHER * effort;
                        continue;
                    }
                    let most = bytes * i64::from(RegisterTile::MAX_LANE_STRIDE);
                    let each = match by_lane {
                        Stride::Still => 0.5,
                        Stride::Near(step) if step == bytes => 1.2,
                        Stride::Near(step) if step == -bytes => 1.8,
                        Stride::Near(step) if (bytes..=most).contains(&step) => 1.5 * (step / bytes) as f64,
                        _ => GATHER * width,
                    };
                    // A gather is a long run of micro-operations, behind which no arithmetic hides.
                    if matches!(by_lane, Stride::Far | Stride::Irregular) {
                        let is_by_row = self.stride(access, walk.row) != Stride::Still;
                        let indexing = if by_lane == Stride::Irregular { 1.5 } else { 1.0 };
                        tally.arithmetic += if is_by_row { copies } else { vectors } * each * indexing;
                    }
                    // A cell that several rows load, or load and store in turn, is moved once.
                    for row in 0..shape.rows {
                        let shifted =
                            |aff: &&Aff| *aff + walk.row.map_or(0, |direction| slope(aff, direction) * i64::from(row));
                        let mut cell = access.affs().map(|affs| affs.iter().map(shifted).collect::<Vec<_>>());
                        let is_shared = cell.is_some()
                            && (!by_row[id] || !is_stored(access) || self.stride(access, walk.row) == Stride::Still);
                        let own = (!is_shared).then_some((id, row));
                        if !distinct_loads.insert((access.array, node.is_store(), cell.clone(), own)) {
                            continue;
                        }
                        // Of overlapping vectors, only those at the two ends are loaded.
                        let mut loaded = vectors;
                        if by_lane == Stride::Near(bytes) && !is_stored(access) && shape.shuffles_neighbours(node.ty) {
                            cell.iter_mut()
                                .filter_map(|cell| cell.last_mut())
                                .for_each(|last| *last = linear_part(last));
                            let seen = lines.entry((access.array, cell)).and_modify(|seen| *seen += 1).or_insert(0);
                            loaded = [vectors, 1.0, 0.0][(*seen).min(2)];
                            tally.arithmetic += (vectors - loaded) * 0.5;
                        }
                        tally.memory += loaded * each * effort;
                    }
                    let rows = if self.stride(access, walk.row) == Stride::Far { shape.rows } else { 1 };
                    for (row, affs) in (0..rows).filter_map(|row| Some((i64::from(row), access.affs()?))) {
                        let outer = (0..affs.len()).filter(|&dim| self.arrays[access.array].stride(dim).is_none());
                        let shifted =
                            |dim: usize| affs[dim] + walk.row.map_or(0, |along| slope(affs[dim], along) * row);
                        tally.pointers.insert((access.array, outer.map(shifted).collect()));
                    }
                }
                _ => {}
            }
        }
    }

    fn count_traffic(&self, walk: &Walk, inner: &InnerLoop, scope: &Scope, seen: &mut Streams, tally: &mut Tally) {
        let shape = inner.shape;
        for (id, access) in walk.body.iter().filter_map(|(id, node)| Some((id, node.access()?))) {
            let [along, across, by_lane, by_outer] =
                [Some(walk.inner), walk.row, walk.lane, walk.outer].map(|direction| self.stride(access, direction));
            if along == Stride::Still || !seen.insert(stream(&walk.body[id], access)) {
                continue;
            }
            let is_large = if walk.outer.is_some() {
                by_outer != Stride::Still
            } else {
                access.subscripts.len() > 1 || inner.trips > 1e4
            };
            let is_far = is_large && !scope.is_cached && !scope.fused.contains(&access.array);
            let (bandwidth, jump) =
                if is_far { (MEMORY_BANDWIDTH, MEMORY_JUMP) } else { (CACHE_BANDWIDTH, CACHE_JUMP) };
            let (mut runs, mut bytes) = (1.0, f64::from(walk.body[id].moved_type(walk.body).bytes()));
            for (step, count) in [(across, shape.rows), (by_lane, shape.lanes())] {
                match step {
                    Stride::Still => {}
                    Stride::Far => runs *= f64::from(count),
                    _ => bytes *= f64::from(count),
                }
            }
            tally.traffic +=
                runs * (bytes / bandwidth + if along == Stride::Far { jump + bytes / bandwidth } else { 0.0 });
            tally.streams += if walk.body[id].is_load() { runs } else { 0.0 } * if is_far { 1.0 } else { 0.5 };
        }
    }

    /// The longest path from a load that waits for the previous iteration to a store.
    fn recurrence_latency(&self, walk: &Walk) -> f64 {
        let mut ready = SecondaryMap::<NodeId, Option<f64>>::new();
        let mut longest: f64 = 0.0;
        for (id, node) in walk.body {
            let operands = node.inputs().iter().filter_map(|&input| ready[input]).reduce(f64::max);
            ready[id] = match &node.kind {
                NodeKind::Load(_) if walk.recurrences.contains(&id) => Some(0.0),
                NodeKind::Apply(..) if is_rare(walk.body, id) => None,
                NodeKind::Apply(op, ..) => operands.map(|cycles| cycles + timing(*op, self.machine).2),
                _ => operands,
            };
            longest = longest.max(ready[id].filter(|_| node.is_store()).unwrap_or(0.0));
        }
        longest
    }

    /// Whether LLVM's own vectorizer would take a loop with these walks, given that its iterations are independent.
    pub fn llvm_width(&self, walks: &[Walk]) -> Option<u32> {
        let is_simple = |walk: &Walk| {
            let is_near = |access| matches!(self.stride(access, Some(walk.inner)), Stride::Still | Stride::Near(_));
            walk.body.iter().all(|(id, node)| node.access().is_none_or(is_near) && call_of(walk.body, id).is_none())
        };
        // A condition from another statement is no load to LLVM.
        let is_condition = |body: &Body, id| body[id].moved_type(body) == Type::BOOL && body[id].access().is_some();
        let nodes = walks.iter().flat_map(|walk| walk.body.keys().map(|id| (walk.body, id)));
        self.width_of(nodes.filter(|&(body, id)| !is_condition(body, id))).filter(|_| walks.iter().all(is_simple))
    }
}
