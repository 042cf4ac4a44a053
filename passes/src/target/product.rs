//! What the register tile of a packed product costs. Its operands come from the first-level cache, so loads and idle lanes
//! are all that tell one shape from another.

use super::model::padding;
use conure_scop_model::RegisterTile;

/// In loads of a scalar: what an update costs, what a load of a vector does, and what an odd number of rows adds.
const UPDATE_COST: f64 = 3.0;
const VECTOR_LOAD_COST: u32 = 2;
const ODD_ROWS_COST: f64 = 0.1;
/// An update that may call holds a mask and its terms until the whole tile is known to need no call. More than this many spill.
const MAX_CALLING_UPDATES: u32 = 6;

/// One instance of a product.
pub(crate) struct ProductKernel {
    /// The values that it keeps in registers.
    pub accumulators: u32,
    /// Whether it may call a function, as a complex product does for NaNs.
    pub has_calls: bool,
    /// The values that it loads from the micro-panel, and from the block.
    pub scalars: u32,
    pub vectors: u32,
    /// The expected trip counts of the loops that the tile spans.
    pub row_extent: f64,
    pub lane_extent: f64,
}

impl ProductKernel {
    pub fn fits(&self, shape: RegisterTile, registers: u32) -> bool {
        // An update of one scalar and one vector needs no temporary, and each further operand needs one.
        let temporaries = (self.scalars - 1) + (self.vectors - 1);
        let needed = (shape.rows * self.accumulators + self.vectors) * shape.vectors + self.scalars + temporaries;
        needed <= registers && (!self.has_calls || shape.rows * shape.vectors <= MAX_CALLING_UPDATES)
    }

    /// Per useful update, in loads of a scalar.
    pub fn cost(&self, shape: RegisterTile) -> f64 {
        let loads = shape.rows * self.scalars + VECTOR_LOAD_COST * shape.vectors * self.vectors;
        let per_update = UPDATE_COST + f64::from(loads) / f64::from(shape.rows * shape.vectors);
        (per_update + f64::from(shape.rows % 2) * ODD_ROWS_COST)
            * padding(self.row_extent, shape.rows)
            * padding(self.lane_extent, shape.lanes())
    }
}
