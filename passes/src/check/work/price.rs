//! Counts the instructions of a statement's body: those that run, and those that the back end emits.
//!
//! An instruction counts as one, on scalars and on vectors alike. What the target cannot do on a whole vector counts
//! once or more per lane.

use crate::Machine;
use conure_scop_model::op::{Binary, Op, Type};
use conure_scop_model::program::{LaneForm, Lookup, Promoted, Variation, VectorForm};
use conure_scop_model::{Access, Body, Index, Node, NodeId, NodeKind, RegisterTile, Scop};
use cranelift_entity::SecondaryMap;
use std::ops::{AddAssign, Range};

/// A masked move of a vector takes one instruction for the mask and one for the move.
const MASKED_VECTOR: f64 = 2.0;
/// The instructions of a call to the math library.
const CALL: f64 = 20.0;
/// Those that take one lane out of its vector, work on it, and put it back.
const LANE: f64 = 3.0;
/// Those that also test the lane's mask and branch around it.
const MASKED_LANE: f64 = 6.0;
/// Those that pick elements out of one vector and blend them into another.
const SHUFFLE: f64 = 2.0;
/// The same for elements of under four bytes, which no shuffle moves across a whole vector.
const SMALL_SHUFFLE: f64 = 5.0;
/// Those that set up a call, or a gather or scatter of the processor's own.
const SET_UP: f64 = 4.0;
/// Those that divide a vector by multiplying it.
const RECIPROCAL: f64 = 10.0;
/// Those that find which entries of a table some lanes name.
const NAMING: f64 = 10.0;
/// Those that compute the address of a row, outside the innermost loop.
const ADDRESS: f64 = 3.0;

/// One instance at a time.
pub(super) const SCALAR: RegisterTile = RegisterTile { rows: 1, vectors: 1, width: 1 };

/// Counts of instructions.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Price {
    /// Those of each iteration of the innermost loop.
    pub repeated: f64,
    /// The part of them that works on vectors one lane at a time.
    pub by_lane: f64,
    /// Those that leave the loop, and so run once for all its iterations.
    pub hoisted: f64,
    /// The size of the code.
    pub emitted: f64,
}

impl AddAssign for Price {
    fn add_assign(&mut self, other: Price) {
        self.repeated += other.repeated;
        self.by_lane += other.by_lane;
        self.hoisted += other.hoisted;
        self.emitted += other.emitted;
    }
}

/// How the instances of a statement run.
#[derive(Clone)]
pub(super) struct Setting<'a> {
    pub scop: &'a Scop,
    pub machine: &'a Machine,
    pub shape: RegisterTile,
    /// The dimensions that change from one iteration to the next.
    pub moving: Range<usize>,
    /// The dimension of the jammed rows.
    pub row: Option<usize>,
    /// The dimension of the lanes.
    pub lane: Option<usize>,
    /// Whether lanes may be masked off, as at the edge of a tile.
    pub is_masked: bool,
    /// The elements that a tile keeps in registers.
    pub promoted: &'a [Promoted],
    /// In a tile, the form of each access.
    pub forms: Option<&'a SecondaryMap<NodeId, VectorForm>>,
}

/// What one vector of one node takes.
enum Form {
    /// So many instructions on whole vectors.
    Whole(f64),
    /// So many for each lane, in straight code.
    Unrolled(f64),
    /// So many for each lane, from a few instructions: a gather, a scatter or a loop.
    Compact(f64),
}

/// Whether each node's value depends on one of `dims`.
fn variation(body: &Body, dims: impl Iterator<Item = usize> + Clone) -> SecondaryMap<NodeId, bool> {
    let mut varies = SecondaryMap::new();
    for (id, node) in body {
        varies[id] = node.indices().any(|index| dims.clone().any(|dim| index.involves_dim(dim)))
            || node.inputs().iter().any(|&input| varies[input]);
    }
    varies
}

/// Whether two accesses lie a constant apart in one row of an array.
pub(super) fn are_neighbours(a: &Access, b: &Access) -> bool {
    let (Some(ours), Some(theirs)) = (a.affs(), b.affs()) else { return false };
    let (Some((ours, our_row)), Some((theirs, their_row))) = (ours.split_last(), theirs.split_last()) else {
        return false;
    };
    a.array == b.array && our_row == their_row && ours.terms() == theirs.terms()
}

impl Setting<'_> {
    /// The instructions for all rows and vectors of a body.
    pub fn price(&self, body: &Body) -> Price {
        self.prices(body).into_iter().fold(Price::default(), |mut total, price| {
            total += price;
            total
        })
    }

    /// Those of each node.
    pub fn prices(&self, body: &Body) -> Vec<Price> {
        let by_loop = variation(body, self.moving.clone());
        let by_row = variation(body, self.row.into_iter());
        let by_lane = variation(body, self.lane.into_iter());
        // Values that an iteration updates differ between all instances, whatever their subscripts say.
        let mut is_updated = SecondaryMap::<NodeId, bool>::new();
        let mut prices = Vec::new();
        for (id, node) in body {
            let reads_update = node.access().is_some_and(|access| self.is_updated(body, access));
            is_updated[id] = reads_update || node.inputs().iter().any(|&input| is_updated[input]);

            let has_lanes = by_lane[id] && self.shape.width > 1;
            let (of_node, of_index) =
                (&|id| by_lane[id], &|index: &Index| self.lane.is_some_and(|dim| index.involves_dim(dim)));
            let lookup =
                Lookup::of(&self.scop.arrays, body, id, &Variation { width: self.shape.width, of_node, of_index });
            let form = match lookup.filter(|_| self.machine.masks_natively(node.ty.bytes())) {
                Some(lookup) => Form::Whole(
                    NAMING * f64::from(!lookup.shares_key) + f64::from(lookup.vectors) * (MASKED_VECTOR + SHUFFLE),
                ),
                None if has_lanes => self.in_vectors(body, id),
                None => Form::Whole(self.in_scalars(node)),
            };
            let width = f64::from(self.shape.width);
            let (run, emitted) = match form {
                Form::Whole(count) if node.has_effect() => (count, count.min(SET_UP)),
                Form::Whole(count) => (count, count),
                Form::Unrolled(count) => (count * width, count * width),
                Form::Compact(count) => (count * width, SET_UP.max(count / 2.0)),
            };
            let rows = if by_row[id] { self.shape.rows } else { 1 };
            let vectors = if by_lane[id] { self.shape.vectors } else { 1 };
            let copies = f64::from(rows * vectors);
            let is_hoisted = match node.access() {
                Some(access) if self.is_masked => self.promoted.iter().any(|promoted| promoted.holds(access)),
                Some(_) => !by_loop[id],
                None => !by_loop[id] && !is_updated[id],
            };
            let is_in_memory = node.access().is_some_and(|access| !self.scop.arrays[access.array].is_scalar());
            let addresses = if is_in_memory { f64::from(rows) * ADDRESS } else { 0.0 };
            let mut price = Price { emitted: copies * emitted + addresses, ..Price::default() };
            if is_hoisted {
                price.hoisted = copies * run;
            } else {
                price.repeated = copies * run;
                price.by_lane = if matches!(form, Form::Whole(_)) { 0.0 } else { copies * run };
            }
            prices.push(price);
        }
        prices
    }

    /// Whether the loops may change what an access finds. Any scalar may come from another statement.
    fn is_updated(&self, body: &Body, access: &Access) -> bool {
        let mut stores = body.values().filter(|node| node.is_store()).filter_map(Node::access);
        self.scop.arrays[access.array].is_scalar() || stores.any(|store| store.array == access.array)
    }

    fn in_scalars(&self, node: &Node) -> f64 {
        let tests: usize = node.indices().flat_map(|index| &index.cases).map(|(tests, _)| tests.len() + 1).sum();
        let operation = match &node.kind {
            NodeKind::Load(access) | NodeKind::Store(access, _) if self.scop.arrays[access.array].is_scalar() => 0.0,
            NodeKind::Apply(Op::Opaque { speculatable: false, .. }, ..) if node.when.is_none() => CALL,
            NodeKind::Constant(_) | NodeKind::Invariant(_) | NodeKind::Prefetch(_) => 0.0,
            NodeKind::Apply(Op::Freeze, ..) => 0.0,
            _ => 1.0,
        };
        operation + tests as f64
    }

    fn in_vectors(&self, body: &Body, id: NodeId) -> Form {
        let node = &body[id];
        match &node.kind {
            NodeKind::Load(access) | NodeKind::Store(access, _) => self.moved(body, id, access),
            _ if node.is_in_library() => Form::Whole(self.in_scalars(node)),
            NodeKind::Apply(Op::Opaque { speculatable: false, .. }, ..) if node.when.is_none() => {
                Form::Compact(CALL + LANE)
            }
            NodeKind::Apply(Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem), _, operands) => {
                match body[operands[1]].kind {
                    NodeKind::Constant(_) => Form::Whole(LANE),
                    _ if node.divides_by_invariant(body) => Form::Whole(RECIPROCAL),
                    _ => Form::Unrolled(LANE),
                }
            }
            // Bytes are widened to be multiplied or shifted.
            NodeKind::Apply(Op::Binary(Binary::Mul | Binary::Shl | Binary::LShr | Binary::AShr), ..)
                if node.ty.bytes() == 1 =>
            {
                Form::Whole(SMALL_SHUFFLE)
            }
            _ => Form::Whole(self.in_scalars(node)),
        }
    }

    /// A load or store of a vector.
    fn moved(&self, body: &Body, id: NodeId, access: &Access) -> Form {
        let (node, form) = (&body[id], self.forms.map(|forms| &forms[id]));
        let ty = node.moved_type(body);
        let is_masked = self.is_masked || node.when.is_some();
        let has_masks = self.machine.masks_natively(ty.bytes());
        match self.lane_stride(body, access, ty) {
            Some(1) if !is_masked => Form::Whole(1.0),
            Some(1) if has_masks => Form::Whole(MASKED_VECTOR),
            Some(1) => Form::Unrolled(MASKED_LANE),
            Some(stride) => {
                // The fields of a struct share their vectors. A lone field needs a mask for the gaps.
                let peers = body.values().filter(|peer| peer.is_store() == node.is_store()).filter_map(Node::access);
                let is_whole = match form {
                    Some(VectorForm::Field(_)) => true,
                    Some(
                        VectorForm::Memory(_)
                        | VectorForm::Relayed(_)
                        | VectorForm::Neighbour
                        | VectorForm::Transposed(_),
                    ) => false,
                    Some(VectorForm::Register(_)) | None => {
                        peers.filter(|peer| are_neighbours(access, peer)).count() >= stride as usize
                    }
                };
                let vectors = if is_whole { 1.0 } else { f64::from(stride) };
                let sources = (stride * ty.bytes() * self.shape.width).div_ceil(self.machine.vector_bytes);
                let shuffled =
                    vectors + f64::from(sources.min(stride)) * if ty.bytes() < 4 { SMALL_SHUFFLE } else { SHUFFLE };
                match (is_masked, has_masks) {
                    (true, false) => Form::Unrolled(vectors * MASKED_LANE),
                    (false, false) if !is_whole => Form::Unrolled(LANE),
                    // The mask is shuffled as the values are.
                    (true, true) => Form::Whole(MASKED_VECTOR * shuffled),
                    (false, _) => Form::Whole(shuffled),
                }
            }
            None if matches!(form, Some(VectorForm::Transposed(_))) => {
                Form::Whole(f64::from(self.shape.width / self.shape.rows + self.shape.rows.ilog2()))
            }
            None if self.machine.gathers_natively(ty.bytes()) => Form::Compact(if node.is_store() { 2.0 } else { 1.0 }),
            None => Form::Unrolled(if is_masked { MASKED_LANE } else { LANE }),
        }
    }

    /// The elements from one lane to the next, if they lie close enough to be moved in whole vectors.
    fn lane_stride(&self, body: &Body, access: &Access, ty: Type) -> Option<u32> {
        let step = self.lane.map_or(Some(0), |lane| self.scop.step_in(body, access, lane, &|_| true));
        match LaneForm::of(step, ty.bytes()) {
            LaneForm::Contiguous | LaneForm::Reversed => Some(1),
            LaneForm::Strided(stride) => Some(stride),
            LaneForm::Broadcast | LaneForm::Gathered => None,
        }
    }
}
