//! Arrays: the user's memory, scalars, and scratch space that passes add.

use crate::guard::InvariantId;
use crate::op::Type;
use conure_polyhedra::{Aff, Name, Tuple};
use cranelift_entity::entity_impl;

/// An array or scalar of a SCoP.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArrayId(u32);
entity_impl!(ArrayId, "a");

/// Elements that statements read and write. In a written array, different subscripts that are
/// accessed name elements that do not overlap.
#[derive(Clone, Debug)]
pub struct Array {
    /// An identifier that no other array or statement has.
    pub name: Name,
    /// The type of an element. An access may have another type, and cover several elements.
    pub element: Type,
    /// Where the elements are.
    pub storage: Storage,
}

/// Where an array's elements are.
#[derive(Clone, Debug)]
pub enum Storage {
    /// The user's memory. An element is at the base plus each subscript times its stride.
    Memory {
        /// The address of the element whose subscripts are all zero.
        base: Base,
        /// One per subscript, outermost first, leaving out a subscript that picks the base.
        strides: Vec<Stride>,
    },
    /// One element with no address, for an SSA value that crosses statements.
    Scalar(ScalarKind),
    /// Memory of the new code's own, in row-major order.
    Scratch {
        /// Each subscript runs from zero to below its extent, a function of the parameters.
        extents: Vec<Aff>,
    },
}

/// Where an array in the user's memory starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Base {
    /// At a pointer.
    Pointer(InvariantId),
    /// At one of several pointers, picked by the first subscript: buffers that are swapped.
    Choice(Vec<InvariantId>),
    /// At a pointer read from a table that the region does not write, picked by the first subscript.
    Rows {
        /// The address of row zero's pointer.
        table: InvariantId,
        /// The bytes from one row's pointer to the next.
        pitch: i64,
    },
}

/// The bytes between two elements whose subscripts differ by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    /// Known when compiling.
    Fixed(i64),
    /// A 64-bit invariant.
    Runtime(InvariantId),
}

/// What a scalar stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarKind {
    /// A value, written where it is computed and read in other statements or after the region.
    Value,
    /// A phi, written at the end of each predecessor and read at the start of its own block.
    Phi,
    /// A phi of the exit block, written at the end of each predecessor in the region.
    ExitPhi,
}

impl Array {
    /// The number of subscripts.
    pub fn dims(&self) -> usize {
        match &self.storage {
            Storage::Memory { base: Base::Pointer(_), strides } => strides.len(),
            Storage::Memory { strides, .. } => strides.len() + 1,
            Storage::Scalar(_) => 0,
            Storage::Scratch { extents } => extents.len(),
        }
    }

    /// The bytes from one value of a subscript to the next, if that is a constant.
    pub fn stride(&self, dim: usize) -> Option<i64> {
        match &self.storage {
            Storage::Memory { strides, .. } => match strides.get((dim + strides.len()).checked_sub(self.dims())?)? {
                Stride::Fixed(bytes) => Some(*bytes),
                Stride::Runtime(_) => None,
            },
            Storage::Scratch { extents } => {
                let times = |bytes: i64, extent: &Aff| bytes.checked_mul(extent.as_constant()?.to_i64()?);
                extents.get(dim + 1..)?.iter().try_fold(self.element.bytes().into(), times)
            }
            Storage::Scalar(_) => None,
        }
    }

    /// The tuple of its elements.
    pub fn tuple(&self) -> Tuple {
        Tuple::named(&self.name, self.dims())
    }

    /// Whether it is the user's memory.
    pub fn is_memory(&self) -> bool {
        matches!(self.storage, Storage::Memory { .. })
    }

    /// Whether it is a scalar.
    pub fn is_scalar(&self) -> bool {
        matches!(self.storage, Storage::Scalar(_))
    }
}
