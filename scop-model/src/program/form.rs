//! The ways in which an access moves in vectors.
//!
//! [`LaneForm::of`] and [`RegisterTile::transposes`] are the rules. They take steps in bytes, so that a cost model can
//! ask about a tile that does not exist yet. For one that does, the answers are data: a [`VectorForm`] for each access.

use super::relay::Relay;
use crate::op::Type;
use crate::{Access, ArrayId, Body, Index, NodeId, RegisterTile, Scop, Slopes, Subscript};
use conure_polyhedra::{Aff, Int};

/// Where the lanes of an access lie in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LaneForm {
    /// All at one address, as the only lane of a scalar is.
    #[default]
    Broadcast,
    /// Adjacent, at rising addresses.
    Contiguous,
    /// Adjacent, at falling addresses.
    Reversed,
    /// So many elements apart: few enough to move whole vectors and shuffle them.
    Strided(u32),
    /// Anywhere, so that they are gathered or scattered.
    Gathered,
}

impl LaneForm {
    /// The most elements from one lane to the next in a [`LaneForm::Strided`] access.
    pub const MAX_STRIDE: u32 = 4;

    /// The form of an access to elements of `bytes` bytes, whose lanes lie `step` bytes apart if that is a constant.
    pub fn of(step: Option<i64>, bytes: u32) -> LaneForm {
        let (Some(step), bytes @ 1..) = (step, i64::from(bytes)) else { return LaneForm::Gathered };
        if step % bytes != 0 {
            return LaneForm::Gathered;
        }
        match step / bytes {
            0 => LaneForm::Broadcast,
            1 => LaneForm::Contiguous,
            -1 => LaneForm::Reversed,
            stride if (2..=Self::MAX_STRIDE.into()).contains(&stride) => LaneForm::Strided(stride as u32),
            _ => LaneForm::Gathered,
        }
    }
}

/// How a load or store of a register tile runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VectorForm {
    /// By itself, and where it stands in the body.
    Memory(LaneForm),
    /// On the registers of this entry of [`Tile::promoted`](super::Tile::promoted).
    Register(usize),
    /// Together with the other fields of its struct.
    Field(StructFields),
    /// From the vectors that it shares with its [neighbours](super::Tile::neighbours).
    Neighbour,
    /// As this entry of [`TransposedBlocks::accesses`](super::TransposedBlocks::accesses).
    Transposed(usize),
    /// Through a register, between the rows that update the same elements.
    Relayed(Relay),
}

impl Default for VectorForm {
    fn default() -> Self {
        VectorForm::Memory(LaneForm::default())
    }
}

/// The loads, or the stores, of all fields of a struct in one body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructFields {
    /// By rising address.
    pub nodes: Vec<NodeId>,
    /// The type of each.
    pub ty: Type,
}

impl StructFields {
    /// Which field node `id` moves.
    pub fn position(&self, id: NodeId) -> usize {
        self.nodes.iter().position(|&node| node == id).expect("the node moves one of the fields")
    }

    /// Whether the store `id` is left to a later one, as the last stores all fields.
    pub fn defers(&self, id: NodeId) -> bool {
        self.nodes.iter().any(|&later| later > id)
    }
}

impl RegisterTile {
    /// Whether vectors of `ty` that overlap are made by shuffles, as each spans a whole cache line.
    pub fn shuffles_neighbours(self, ty: Type) -> bool {
        self.width * ty.bytes() >= 64 && ty.bytes() >= 4
    }

    /// Whether its shape lets blocks be transposed in registers.
    pub fn can_transpose(self) -> bool {
        self.rows.is_power_of_two() && self.width.is_power_of_two() && (2..=self.width).contains(&self.rows)
    }

    /// Whether an access to elements of `bytes` bytes can move as a transposed block: the rows of a lane are adjacent,
    /// and those of two lanes do not overlap. The steps are in bytes, and `None` unless they are constants.
    pub fn transposes(self, by_row: Option<i64>, by_lane: Option<i64>, bytes: u32) -> bool {
        self.can_transpose()
            && by_row.is_some_and(|step| step.unsigned_abs() == u64::from(bytes))
            && by_lane.is_none_or(|step| step.unsigned_abs() >= u64::from(bytes) * u64::from(self.rows))
    }
}

impl Scop {
    /// The bytes by which an access moves along dimension `along`, if that is a constant.
    pub fn step(&self, access: &Access, along: usize) -> Option<i64> {
        if access.is_exact() { self.step_in(&Body::new(), access, along, &|_| false) } else { None }
    }

    /// Likewise for an access of `body`, whose computed subscripts may load from the arrays that stay steady meanwhile.
    pub fn step_in(
        &self,
        body: &Body,
        access: &Access,
        along: usize,
        is_steady: &dyn Fn(ArrayId) -> bool,
    ) -> Option<i64> {
        let of_index = |index: &Index| {
            if !index.involves_dim(along) {
                return Some(0);
            }
            let (aff, slope) = index.as_aff().map(|aff| (aff, aff.coefficient(along)))?;
            if (aff - Aff::dim(along) * &slope).involves_dim(along) { None } else { slope.to_i64() }
        };
        let (slopes, mut bytes) = (Slopes { of_index: &of_index, is_steady }, 0i64);
        for (dim, subscript) in access.subscripts.iter().enumerate() {
            let slope = slopes.of_subscript(body, subscript)?;
            if slope != 0 {
                bytes = bytes.checked_add(self.arrays[access.array].stride(dim)?.checked_mul(slope)?)?;
            }
        }
        Some(bytes)
    }
}

/// The part of a subscript that is known when compiling, in each row and lane of a tile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Offset {
    /// In the first row and lane.
    pub first: i64,
    /// The step from row to row.
    pub by_row: i64,
    /// The step from lane to lane.
    pub by_lane: i64,
}

impl Offset {
    pub(super) fn at(self, row: u32, lane: u32) -> i64 {
        self.first + self.by_row * i64::from(row) + self.by_lane * i64::from(lane)
    }
}

/// Splits each subscript into the terms that all rows and lanes share, and an offset. `row` is the rows' dimension.
/// Accesses to one array with the same shared terms are a *family*: their offsets tell their elements apart.
pub fn split_subscripts(access: &Access, row: usize) -> Option<(Vec<Index>, Vec<Offset>)> {
    // So that no offset in a tile overflows.
    let small = |value: &Int| value.to_i64().filter(|value| value.unsigned_abs() < 1 << 48);
    let split = |subscript: &Subscript| {
        let Subscript::Index(index) = subscript else { return None };
        let (shared, offset) = match index.as_aff() {
            None => (index.clone(), Offset::default()),
            Some(aff) => {
                let first = small(aff.constant_term())?;
                let (by_row, by_lane) = (small(&aff.coefficient(row))?, small(&aff.coefficient(row + 1))?);
                let shared = aff - first - Aff::dim(row) * by_row - Aff::dim(row + 1) * by_lane;
                (shared.into(), Offset { first, by_row, by_lane })
            }
        };
        (!shared.involves_dim(row) && !shared.involves_dim(row + 1)).then_some((shared, offset))
    };
    access.subscripts.iter().map(split).collect()
}
