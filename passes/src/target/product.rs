//! What the register tile of a packed product costs. Its operands come from the first-level cache, so loads and idle lanes
//! are all that tell one shape from another.

use super::model::padding;
use conure_scop_model::RegisterTile;

/// In loads of a scalar: what an update costs, what a load of a vector does, and what an odd number of rows adds.
const UPDATE_COST: f64 = 3.0;
const VECTOR_LOAD_COST: u32 = 2;
const ODD_ROWS_COST: f64 = 0.1;

/// One instance of a product.
pub(crate) struct ProductKernel {
    /// The values that it keeps in registers.
    pub accumulators: u32,
    /// Those that it loads from the micro-panel, and from the block.
    pub scalars: u32,
    pub vectors: u32,
    /// The expected trip counts of the loops that the tile spans.
    pub row_extent: f64,
    pub lane_extent: f64,
}

impl ProductKernel {
    pub fn registers(&self, shape: RegisterTile) -> u32 {
        // An update of one scalar and one vector needs no temporary, and each further operand needs one.
        let temporaries = (self.scalars - 1) + (self.vectors - 1);
        (shape.rows * self.accumulators + self.vectors) * shape.vectors + self.scalars + temporaries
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
