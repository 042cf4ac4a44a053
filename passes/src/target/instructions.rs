//! Counts the instructions of one iteration of an innermost loop, in cycles of the units that they keep busy.

use super::model::{Model, Stride, changes, is_rare};
use super::traversal::{Key, Movement, Traversal};
use crate::vectors::{call_of, saved_around};
use conure_scop_model::op::Op;
use conure_scop_model::program::{LaneForm, Lookup, Variation};
use conure_scop_model::{ArrayId, Index, NodeId, NodeKind, RegisterTile};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(super) struct Instructions {
    /// The cycles of the arithmetic units, and of those that load and store.
    pub arithmetic: f64,
    pub memory: f64,
    /// The registers that stay in use for the whole loop.
    pub registers: f64,
    /// The streams that move as transposed blocks.
    pub transposed: Vec<usize>,
    pub has_transposed_store: bool,
    /// The cycles per row that gathers and scatters take at the edges, where blocks cannot be transposed.
    pub at_edges: f64,
    /// The rows of arrays that need an address of their own.
    pub pointers: FxHashSet<Key>,
}

/// Adds the instructions of one statement.
struct Counter<'a> {
    model: &'a Model<'a>,
    traversal: &'a Traversal<'a>,
    shape: RegisterTile,
    /// The elements whose loads or stores the rows of a tile share, with whether they are stores.
    shared: FxHashSet<(bool, Key)>,
    /// How many vectors have been loaded from each line of an array.
    lines: FxHashMap<(ArrayId, Option<Key>), u32>,
    total: &'a mut Instructions,
}

impl Instructions {
    pub fn add(&mut self, model: &Model, traversal: &Traversal, shape: RegisterTile) {
        let (shared, lines) = Default::default();
        let mut counter = Counter { model, traversal, shape, shared, lines, total: self };
        for (id, node) in traversal.walk.body {
            match (&node.kind, traversal.movement(id)) {
                (_, Some(movement)) => counter.access(id, movement),
                _ if !traversal.is_in_loop[id] => {}
                (NodeKind::Apply(op, ..), _) => counter.operation(id, *op),
                (NodeKind::Index(_), _) => {
                    counter.total.arithmetic += counter.copies(id) * model.machine.figures().operations.index;
                }
                _ => {}
            }
        }
    }
}

impl Counter<'_> {
    fn is_vector(&self, id: NodeId) -> bool {
        self.traversal.by_lane[id] && self.shape.width > 1
    }

    /// The copies of a node in one row of the tile.
    fn vectors(&self, id: NodeId) -> f64 {
        if self.traversal.by_lane[id] { self.shape.vectors.into() } else { 1.0 }
    }

    /// Those in the whole tile.
    fn copies(&self, id: NodeId) -> f64 {
        self.vectors(id) * if self.traversal.by_row[id] { self.shape.rows.into() } else { 1.0 }
    }

    fn operation(&mut self, id: NodeId, op: Op) {
        let (body, timing) = (self.traversal.walk.body, self.model.timing(op));
        let (figures, lanes) = (&self.model.machine.figures().operations, f64::from(self.shape.width));
        let each = match call_of(body, id) {
            Some(call) if call != id || is_rare(body, id) => figures.skipped_call,
            Some(_) if body[id].is_in_library() => figures.library_call.scalar + saved_around(body, id) as f64,
            Some(_) if self.is_vector(id) => {
                (timing.scalar + figures.lane_call) * lanes + saved_around(body, id) as f64
            }
            Some(_) => timing.scalar + saved_around(body, id) as f64,
            None if self.is_vector(id) && body[id].divides_by_invariant(body) => figures.invariant_division,
            None if self.is_vector(id) => {
                timing.vector
                    * f64::from((body[id].ty.bytes() * self.shape.width).div_ceil(self.model.machine.vector_bytes))
            }
            _ => timing.scalar,
        };
        self.total.arithmetic += self.copies(id) * each;
    }

    fn access(&mut self, id: NodeId, movement: &Movement) {
        if movement.by_inner == Stride::Still {
            if !movement.is_store && (self.is_vector(id) || movement.is_stored) {
                self.total.registers += self.copies(id);
            }
        } else if let Some(lookup) = self.lookup(id) {
            let (moves, is_first) = (&self.model.machine.figures().moves, !lookup.shares_key);
            self.total.arithmetic +=
                self.copies(id) * (moves.naming * f64::from(is_first) + moves.picking * f64::from(lookup.vectors));
        } else if self.is_transposed(id, movement) {
            self.transposition(id, movement);
        } else {
            self.transfers(id, movement);
            self.pointers(movement);
        }
    }

    fn lookup(&self, id: NodeId) -> Option<Lookup> {
        let (body, lane) = (self.traversal.walk.body, self.traversal.walk.lane?);
        let (of_node, of_index) =
            (&|id| self.traversal.by_lane[id], &|index: &Index| index.affs().any(|aff| changes(aff, lane)));
        let found = Lookup::of(self.model.arrays, body, id, &Variation { width: self.shape.width, of_node, of_index });
        found.filter(|_| self.model.machine.masks_natively(body[id].ty.bytes()))
    }

    fn is_transposed(&self, id: NodeId, movement: &Movement) -> bool {
        let (body, Movement { by_row, by_lane, .. }) = (self.traversal.walk.body, movement);
        *by_lane == Stride::Far
            && self.shape.transposes(by_row.step(), by_lane.step(), body[id].moved_type(body).bytes())
            && body[id].when.is_none()
            // Stores of a transposed block wait, so no other access to their array may pass them.
            && (!movement.is_stored || movement.is_one_stream)
    }

    /// The factor by which a node's moves are dearer than loads.
    fn effort(&self, id: NodeId) -> f64 {
        if self.traversal.walk.body[id].is_store() { self.model.machine.figures().moves.store } else { 1.0 }
    }

    fn transposition(&mut self, id: NodeId, movement: &Movement) {
        let (moves, width) = (&self.model.machine.figures().moves, f64::from(self.shape.width));
        let (vectors, copies, effort) = (self.vectors(id), self.copies(id), self.effort(id));
        if !self.total.transposed.contains(&movement.stream) {
            self.total.transposed.push(movement.stream);
            self.total.has_transposed_store |= movement.is_store;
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

    fn transfers(&mut self, id: NodeId, movement: &Movement) {
        let (body, moves) = (self.traversal.walk.body, &self.model.machine.figures().moves);
        let Movement { by_row, by_lane, is_store, is_stored, ref places, .. } = *movement;
        let form = LaneForm::of(by_lane.step(), body[id].moved_type(body).bytes());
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
        let has_overlaps = form == LaneForm::Contiguous && !is_stored && self.shape.shuffles_neighbours(body[id].ty);
        // An element that several rows load, or load and store in turn, is moved once.
        let is_relayed = by_row == Stride::Far && movement.is_one_stream && body[id].when.is_none();
        let is_shared = !self.traversal.by_row[id] || !is_stored || by_row == Stride::Still || is_relayed;
        let shared = places.as_ref().filter(|_| is_shared);
        for row in 0..self.shape.rows {
            if shared.is_none_or(|places| self.shared.insert((is_store, places.element.in_row(row)))) {
                let moved = if has_overlaps { self.overlapping(id, movement, row) } else { self.vectors(id) };
                self.total.memory += moved * each * self.effort(id);
            }
        }
    }

    /// The vectors to load for one of several overlapping runs. Only those at the two ends are, and shuffles give the rest.
    fn overlapping(&mut self, id: NodeId, movement: &Movement, row: u32) -> f64 {
        let line = (movement.array, movement.places.as_ref().map(|places| places.line.in_row(row)));
        let vectors = self.vectors(id);
        let loaded = match *self.lines.entry(line).and_modify(|runs| *runs += 1).or_insert(1) {
            1 => vectors,
            2 => 1.0,
            _ => 0.0,
        };
        self.total.arithmetic += (vectors - loaded) * self.model.machine.figures().moves.overlap_shuffle;
        loaded
    }

    fn pointers(&mut self, movement: &Movement) {
        let Some(places) = &movement.places else { return };
        let rows = if movement.by_row == Stride::Far { self.shape.rows } else { 1 };
        self.total.pointers.extend((0..rows).map(|row| places.pointer.in_row(row)));
    }
}
