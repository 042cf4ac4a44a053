//! The region's writes, and the memory that they must miss.

use super::extent::{Bytes, Extent};
use super::layout::Offset;
use crate::guard::{InvariantId, Rows, Step};
use crate::ir::ValueId;
use crate::model::algebra::ColumnId;
use crate::model::facts::Visit;
use crate::model::idioms::BoundsCheck;

/// What the region writes, and what of memory the guard relies on.
pub struct Memory {
    pub(super) bounds_checks: Vec<BoundsCheck>,
    pub(super) writes: Vec<Write>,
    pub(super) watched: Vec<Watched>,
    /// The parts of tables that the guard reads.
    pub(super) table_extents: Vec<Extent>,
    pub(super) row_tests: Vec<Step>,
}

impl Memory {
    pub fn new(bounds_checks: Vec<BoundsCheck>) -> Memory {
        Memory {
            bounds_checks,
            writes: Vec::new(),
            watched: Vec::new(),
            table_extents: Vec::new(),
            row_tests: Vec::new(),
        }
    }
}

/// An instruction that writes memory, and some that it writes.
#[derive(Clone)]
pub struct Write {
    pub source: ValueId,
    pub target: Target,
    /// Where it falls, from the array's base or the row's pointer. A call that sets `errno` has none.
    pub offset: Option<Offset>,
}

impl Write {
    /// The bytes that it writes, if they are known.
    pub fn bounds_mut(&mut self) -> Option<&mut Bytes> {
        match &mut self.target {
            Target::Array(extent) => extent.bounds.as_mut(),
            Target::Rows { bytes, .. } => Some(bytes),
        }
    }
}

#[derive(Clone)]
pub enum Target {
    Array(Extent),
    /// Some bytes behind the pointers that a visit finds in a column.
    Rows {
        column: ColumnId,
        visit: Visit,
        bytes: Bytes,
    },
}

/// Memory whose first contents the guard relies on.
#[derive(Clone)]
pub struct Watched {
    pub extent: Extent,
    /// The loads that the guard makes of it, each with its own part. None if values were followed through it.
    pub loads: Vec<(InvariantId, Extent)>,
}

/// The bytes that are accessed in each row of an array.
pub struct RowExtent {
    pub rows: Rows,
    pub bytes: Bytes,
    pub may_be_errno: bool,
}

/// The memory that the arrays take.
pub struct Extents {
    /// One for each base pointer.
    pub plain: Vec<Extent>,
    /// One for each table of rows.
    pub rows: Vec<RowExtent>,
}

impl Memory {
    pub fn writes(&self) -> &[Write] {
        &self.writes
    }

    pub fn watched(&self) -> &[Watched] {
        &self.watched
    }

    /// The tests of rows for overlap, which come after all others.
    pub fn row_tests(&self) -> &[Step] {
        &self.row_tests
    }
}
