//! The instances of a statement that one copy of its body runs for.

use crate::ffi::{Builder, Ty, Value};
use conure_polyhedra::Aff;
use conure_scop_model::program::{LaneForm, Promoted};
use conure_scop_model::{Index, NodeId};
use cranelift_entity::SecondaryMap;

/// One instance, or a vector of them.
pub struct Instance<'t> {
    /// The value of each dimension. In a vector, the last is each lane's offset from its `placement`.
    pub dims: Vec<Value>,
    /// The offset of a vector's first lane, unless that is zero.
    pub first_offset: Option<Value>,
    /// Fixes the row and the first lane in a register tile, so that they fold into constants.
    pub placement: Vec<Aff>,
    /// The lanes per vector; 1 for a scalar.
    pub width: u32,
    /// The lanes that run, at least one; `None` for all.
    pub mask: Option<Value>,
    /// Where each load and store finds its elements.
    pub homes: SecondaryMap<NodeId, Home<'t>>,
}

/// Where the elements of an access are.
#[derive(Clone, Copy)]
pub enum Home<'t> {
    Memory(LaneForm),
    Register(Register<'t>),
}

impl Default for Home<'_> {
    fn default() -> Self {
        Home::Memory(LaneForm::Broadcast)
    }
}

/// A stack slot for promoted elements, which LLVM turns into a register.
#[derive(Clone, Copy)]
pub struct Register<'t> {
    pub promoted: &'t Promoted,
    pub slot: Value,
    pub ty: Ty,
    /// Whether it is a sum of integers with half as many lanes as its terms, whose upper half is added to the lower.
    pub is_halved: bool,
}

impl Register<'_> {
    pub fn read(self, b: &Builder) -> Value {
        let value = b.load(self.ty, self.slot);
        if self.is_halved { b.concatenate(vec![value, self.ty.zero()]) } else { value }
    }

    /// Keeps the lanes outside `mask`.
    pub fn write(self, b: &Builder, value: Value, mask: Option<Value>) -> Value {
        let mut value = mask.map_or(value, |mask| b.select(mask, value, self.read(b)));
        if self.is_halved {
            let half = value.width() / 2;
            value = b.add(b.shuffle(value, 0..half), b.shuffle(value, half..2 * half));
        }
        b.store(value, self.slot)
    }
}

impl Instance<'_> {
    pub fn single(dims: Vec<Value>) -> Self {
        Instance { dims, first_offset: None, placement: Vec::new(), width: 1, mask: None, homes: SecondaryMap::new() }
    }

    /// The dimensions of a vector's first lane.
    pub fn first_lane(&self, b: &Builder) -> Vec<Value> {
        [&self.dims[..self.dims.len() - 1], &[self.first_offset.unwrap_or(b.i64(0))]].concat()
    }

    pub fn place(&self, index: &Index) -> Index {
        index.substitute(&self.placement)
    }
}

/// The lanes of `mask` in which `condition` holds. Not `and`, since it may be poison in the others.
pub fn narrowed(b: &Builder, mask: Option<Value>, condition: Value) -> Value {
    mask.map_or(condition, |mask| b.select(mask, condition, b.bool(false)))
}
