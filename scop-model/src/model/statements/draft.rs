//! All the statements in the making, and their loads and stores.

use super::segments::{Layout, SegmentId};
use super::sketch::Sketch;
use crate::ir::ValueId;
use crate::model::algebra::Poly;
use crate::model::control::{Edge, VertexId};
use crate::op::Type;
use crate::{Access, Array, ArrayId, NodeId, Output, ScalarKind, Storage, Subscript};
use cranelift_entity::PrimaryMap;
use std::collections::HashMap;

/// A load or store of memory whose array is not known yet.
pub struct DraftAccess {
    pub segment: SegmentId,
    pub node: NodeId,
    pub address: Poly,
    pub at: VertexId,
    pub ty: Type,
    pub is_write: bool,
    pub source: ValueId,
}

#[derive(Default)]
pub struct Draft {
    pub(super) layout: Layout,
    pub(super) sketches: PrimaryMap<SegmentId, Sketch>,
    pub(super) arrays: PrimaryMap<ArrayId, Array>,
    pub(super) accesses: Vec<DraftAccess>,
    pub(super) outputs: Vec<Output>,
    /// The node of each instruction in its own segment.
    pub(super) computed: HashMap<ValueId, NodeId>,
    /// The instructions whose nodes are still blank.
    pub(super) pending: Vec<ValueId>,
    /// The scalars that carry values, and the outcomes of branches, to other segments.
    pub(super) carriers: HashMap<ValueId, ArrayId>,
    pub(super) gates: HashMap<Edge, ArrayId>,
    pub(super) predicates: HashMap<VertexId, Option<NodeId>>,
}

impl Draft {
    pub fn accesses(&self) -> &[DraftAccess] {
        &self.accesses
    }

    pub fn take_accesses(&mut self) -> Vec<DraftAccess> {
        std::mem::take(&mut self.accesses)
    }

    pub fn add_array(&mut self, array: Array) -> ArrayId {
        self.arrays.push(array)
    }

    /// Fills in the node of a load or store, once its array is known.
    pub fn resolve(&mut self, access: &DraftAccess, array: ArrayId, subscripts: Vec<Subscript>, span: u32) {
        let blank = self.sketches[access.segment].nodes[access.node].access_mut().expect("it is a load or a store");
        *blank = Access { array, subscripts, span, align: blank.align };
    }

    pub fn into_arrays_and_outputs(self) -> (PrimaryMap<ArrayId, Array>, Vec<Output>) {
        (self.arrays, self.outputs)
    }

    pub(super) fn scalar(&mut self, ty: Type, kind: ScalarKind) -> ArrayId {
        let stem = if kind == ScalarKind::Value { "val" } else { "phi" };
        let name = format!("{stem}{}", self.arrays.len()).into();
        self.arrays.push(Array { name, element: ty, storage: Storage::Scalar(kind) })
    }
}
