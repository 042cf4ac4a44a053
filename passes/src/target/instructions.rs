//! Counts the instructions of one iteration of an innermost loop, in cycles of the units that they keep busy.

use super::model::{Model, Stride, Walk, is_rare};
use crate::plan::{linear_part, slope};
use crate::vectors::{call_of, saved_around};
use conure_polyhedra::Aff;
use conure_scop_model::op::Op;
use conure_scop_model::program::LaneForm;
use conure_scop_model::{Access, ArrayId, Base, Node, NodeId, NodeKind, RegisterTile, Storage};
use cranelift_entity::SecondaryMap;
use indexmap::{IndexMap, IndexSet};

/// Loads or stores that differ only by constants, and so pass over the same cache lines.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Stream {
    array: ArrayId,
    pub is_store: bool,
    subscripts: Vec<Aff>,
}

impl Stream {
    pub fn of(node: &Node, access: &Access) -> Stream {
        let subscripts = node.indices().map(|index| linear_part(&index.otherwise)).collect();
        Stream { array: access.array, is_store: node.is_store(), subscripts }
    }
}

#[derive(Default)]
pub(super) struct Instructions {
    /// The cycles of the arithmetic units, and of those that load and store.
    pub arithmetic: f64,
    pub memory: f64,
    /// The registers that stay in use for the whole loop.
    pub registers: f64,
    /// The streams that move as transposed blocks.
    pub transposed: IndexSet<Stream>,
    /// The cycles per row that gathers and scatters take at the edges, where blocks cannot be transposed.
    pub at_edges: f64,
    /// The rows of arrays that need an address of their own.
    pub pointers: IndexSet<(ArrayId, Vec<Aff>)>,
}

/// One load or store of a vector. Several rows of a tile may share it.
#[derive(PartialEq, Eq, Hash)]
struct Transfer {
    array: ArrayId,
    is_store: bool,
    element: Option<Vec<Aff>>,
    /// The node and the row, if it is theirs alone.
    owner: Option<(NodeId, u32)>,
}

/// Adds the instructions of one statement.
struct Counter<'a> {
    model: &'a Model<'a>,
    walk: &'a Walk<'a>,
    shape: RegisterTile,
    by_row: SecondaryMap<NodeId, bool>,
    by_lane: SecondaryMap<NodeId, bool>,
    transfers: IndexSet<Transfer>,
    /// How many vectors have been loaded from each line of an array.
    lines: IndexMap<(ArrayId, Option<Vec<Aff>>), u32>,
    total: &'a mut Instructions,
}

impl Instructions {
    pub fn add(&mut self, model: &Model, walk: &Walk, shape: RegisterTile) {
        let body = walk.body;
        let [by_inner, by_row, by_lane] =
            [Some(walk.inner), walk.row, walk.lane].map(|direction| model.variation(body, direction));
        let (transfers, lines) = Default::default();
        let mut counter = Counter { model, walk, shape, by_row, by_lane, transfers, lines, total: self };
        // What does not change from one iteration to the next is computed before the loop.
        let mut is_in_loop = SecondaryMap::<NodeId, bool>::new();
        for (id, node) in body {
            let is_stored = node.access().is_some_and(|access| counter.is_stored(access));
            is_in_loop[id] = by_inner[id] || is_stored || node.inputs().iter().any(|&input| is_in_loop[input]);
            match &node.kind {
                NodeKind::Apply(op, ..) if is_in_loop[id] => counter.operation(id, *op),
                NodeKind::Index(_) if is_in_loop[id] => {
                    counter.total.arithmetic += counter.copies(id) * model.machine.figures().operations.index;
                }
                NodeKind::Load(access) | NodeKind::Store(access, _) => counter.access(id, access),
                _ => {}
            }
        }
    }
}

impl Counter<'_> {
    fn is_vector(&self, id: NodeId) -> bool {
        self.by_lane[id] && self.shape.width > 1
    }

    /// The copies of a node in one row of the tile.
    fn vectors(&self, id: NodeId) -> f64 {
        if self.by_lane[id] { self.shape.vectors.into() } else { 1.0 }
    }

    /// Those in the whole tile.
    fn copies(&self, id: NodeId) -> f64 {
        self.vectors(id) * if self.by_row[id] { self.shape.rows.into() } else { 1.0 }
    }

    /// Whether the statement stores to the array of an access. One of two swapped buffers does not affect the other.
    fn is_stored(&self, access: &Access) -> bool {
        let is_swapped =
            matches!(&self.model.arrays[access.array].storage, Storage::Memory { base: Base::Choice(_), .. });
        let mut stores = self.walk.body.values().filter(|node| node.is_store()).filter_map(Node::access);
        stores.any(|store| store.array == access.array && (!is_swapped || store.subscripts[0] == access.subscripts[0]))
    }

    fn operation(&mut self, id: NodeId, op: Op) {
        let (body, timing) = (self.walk.body, self.model.timing(op));
        let (figures, lanes) = (&self.model.machine.figures().operations, f64::from(self.shape.width));
        let each = match call_of(body, id) {
            Some(call) if call != id || is_rare(body, id) => figures.skipped_call,
            Some(_) if self.is_vector(id) => {
                (timing.scalar + figures.lane_call) * lanes + saved_around(body, id) as f64
            }
            Some(_) => timing.scalar + saved_around(body, id) as f64,
            None if self.is_vector(id) => timing.vector,
            _ => timing.scalar,
        };
        self.total.arithmetic += self.copies(id) * each;
    }

    fn access(&mut self, id: NodeId, access: &Access) {
        let node = &self.walk.body[id];
        if self.model.stride(self.walk.body, access, Some(self.walk.inner)) == Stride::Still {
            if node.is_load() && (self.is_vector(id) || self.is_stored(access)) {
                self.total.registers += self.copies(id);
            }
        } else if self.is_transposed(node, access) {
            self.transposition(id, access);
        } else {
            self.transfers(id, access);
            self.pointers(access);
        }
    }

    fn is_transposed(&self, node: &Node, access: &Access) -> bool {
        let (body, walk) = (self.walk.body, self.walk);
        // Stores of a transposed block wait, so no other access to their array may pass them.
        let is_one_stream = || {
            let mut others = body.values().filter_map(|other| Some(Stream::of(other, other.access()?)));
            others.all(|other| other.array != access.array || other.subscripts == Stream::of(node, access).subscripts)
        };
        let (by_row, by_lane) =
            (self.model.stride(self.walk.body, access, walk.row), self.model.stride(self.walk.body, access, walk.lane));
        by_lane == Stride::Far
            && self.shape.transposes(by_row.step(), by_lane.step(), node.moved_type(body).bytes())
            && node.when.is_none()
            && (!self.is_stored(access) || is_one_stream())
    }

    /// The factor by which a node's moves are dearer than loads.
    fn effort(&self, id: NodeId) -> f64 {
        if self.walk.body[id].is_store() { self.model.machine.figures().moves.store } else { 1.0 }
    }

    fn transposition(&mut self, id: NodeId, access: &Access) {
        let (moves, width) = (&self.model.machine.figures().moves, f64::from(self.shape.width));
        let (vectors, copies, effort) = (self.vectors(id), self.copies(id), self.effort(id));
        if self.total.transposed.insert(Stream::of(&self.walk.body[id], access)) {
            self.total.arithmetic += copies * width.log2() * moves.transposing_shuffle;
            self.total.memory += vectors * width * moves.transposed_row * effort;
            self.total.registers += copies * moves.transposed_registers;
        } else {
            // A neighbour of a block that is transposed anyway takes shuffles and a single load.
            self.total.arithmetic += copies * moves.neighbour_shuffles * moves.transposing_shuffle;
            self.total.memory += copies * moves.scalar;
        }
        self.total.at_edges += vectors * width * moves.gathered * effort;
    }

    /// A subscript in another row of the tile.
    fn in_row(&self, aff: &Aff, row: u32) -> Aff {
        aff + self.walk.row.map_or(0, |direction| slope(aff, direction) * i64::from(row))
    }

    fn transfers(&mut self, id: NodeId, access: &Access) {
        let (node, moves) = (&self.walk.body[id], &self.model.machine.figures().moves);
        let (by_lane, by_row) = (
            self.model.stride(self.walk.body, access, self.walk.lane),
            self.model.stride(self.walk.body, access, self.walk.row),
        );
        let form = LaneForm::of(by_lane.step(), node.moved_type(self.walk.body).bytes());
        let each = match form {
            LaneForm::Broadcast => moves.scalar,
            LaneForm::Contiguous => moves.contiguous,
            LaneForm::Reversed => moves.reversed,
            LaneForm::Strided(stride) => moves.strided * f64::from(stride),
            LaneForm::Gathered => moves.gathered * f64::from(self.shape.width),
        };
        // A gather is a long run of micro-operations, behind which no arithmetic hides.
        if matches!(by_lane, Stride::Far | Stride::Irregular) {
            let gathers = if by_row == Stride::Still { self.vectors(id) } else { self.copies(id) };
            self.total.arithmetic += gathers * each * if by_lane == Stride::Irregular { moves.indexing } else { 1.0 };
        }
        let is_stored = self.is_stored(access);
        let has_overlaps = form == LaneForm::Contiguous && !is_stored && self.shape.shuffles_neighbours(node.ty);
        for row in 0..self.shape.rows {
            let element = access.affs().map(|affs| affs.iter().map(|aff| self.in_row(aff, row)).collect::<Vec<_>>());
            // An element that several rows load, or load and store in turn, is moved once.
            let is_shared = element.is_some() && (!self.by_row[id] || !is_stored || by_row == Stride::Still);
            let owner = (!is_shared).then_some((id, row));
            if self.transfers.insert(Transfer {
                array: access.array,
                is_store: node.is_store(),
                element: element.clone(),
                owner,
            }) {
                let moved = if has_overlaps { self.overlapping(id, access.array, element) } else { self.vectors(id) };
                self.total.memory += moved * each * self.effort(id);
            }
        }
    }

    /// The vectors to load for one of several overlapping runs. Only those at the two ends are, and shuffles give the rest.
    fn overlapping(&mut self, id: NodeId, array: ArrayId, mut line: Option<Vec<Aff>>) -> f64 {
        if let Some(last) = line.as_mut().and_then(|line| line.last_mut()) {
            *last = linear_part(last);
        }
        let vectors = self.vectors(id);
        let loaded = match *self.lines.entry((array, line)).and_modify(|runs| *runs += 1).or_insert(1) {
            1 => vectors,
            2 => 1.0,
            _ => 0.0,
        };
        self.total.arithmetic += (vectors - loaded) * self.model.machine.figures().moves.overlap_shuffle;
        loaded
    }

    fn pointers(&mut self, access: &Access) {
        let Some(affs) = access.affs() else { return };
        let rows =
            if self.model.stride(self.walk.body, access, self.walk.row) == Stride::Far { self.shape.rows } else { 1 };
        for row in 0..rows {
            let outer = (0..affs.len()).filter(|&dim| self.model.arrays[access.array].stride(dim).is_none());
            let subscripts = outer.map(|dim| self.in_row(affs[dim], row)).collect();
            self.total.pointers.insert((access.array, subscripts));
        }
    }
}
