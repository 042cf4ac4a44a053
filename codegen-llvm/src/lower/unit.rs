//! What all the new functions of one version share.

use super::aliasing::Aliasing;
use super::options::LowerOptions;
use crate::ffi::{Builder, Ty, Value};
use crate::lift::Lifted;
use conure_scop_model::ir::ValueId;
use conure_scop_model::op::Type;
use conure_scop_model::{ArrayId, Scop};
use indexmap::IndexMap;
use std::cell::{Cell, RefCell};

/// One version of a SCoP that is being lowered.
pub(super) struct Unit<'a> {
    pub lifted: &'a Lifted<'a>,
    pub scop: &'a Scop,
    pub options: &'a LowerOptions,
    pub aliasing: Aliasing,
    /// The local variables for which scratch memory stands in, with their bytes.
    pub moved: IndexMap<Value, u64>,
    /// The scratch arrays that go on the stack, with their bytes.
    pub on_stack: IndexMap<ArrayId, i64>,
    /// Whether any new function calls the runtime.
    pub uses_runtime: Cell<bool>,
    pub functions: Added,
}

impl Unit<'_> {
    /// The size of the local variable that a value is, if scratch memory stands in for it.
    pub fn moved_bytes(&self, value: ValueId) -> Option<u64> {
        self.moved.get(&self.lifted.values[value]).copied()
    }

    pub fn ty(&self, b: &Builder, ty: Type) -> Ty {
        match ty {
            Type::Void => b.void(),
            Type::Int(bits) => b.int(bits.into()),
            Type::F32 => b.float(),
            Type::F64 => b.double(),
            Type::Pointer => b.pointer(),
            Type::Other { id, .. } => self.lifted.types[id as usize],
        }
    }
}

/// New functions, which are deleted unless someone takes them, even in a panic.
#[derive(Default)]
pub(super) struct Added(pub RefCell<Vec<Value>>);

impl Drop for Added {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Value::delete_function);
    }
}
