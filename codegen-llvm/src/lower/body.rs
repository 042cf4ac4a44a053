//! Runs a statement's body for one instance, or for a vector of lanes. A value stays a scalar for as
//! long as all lanes agree on it.

use super::blocks::Blocks;
use super::frame::Frame;
use super::{LowerError, Result};
use crate::ffi::{Builder, Ty, Value};
use conure_polyhedra::Aff;
use conure_scop_model::op::Op;
use conure_scop_model::program::{Held, call_parts};
use conure_scop_model::{Access, Index, Node, NodeId, NodeKind, Statement};
use cranelift_entity::EntityRef;

/// The instances that a body runs for.
pub(super) struct Instance<'t> {
    /// The value of each dimension. In a vector, the last is the lane's offset from the first.
    pub dims: Vec<Value>,
    /// Fixes the row and the first lane in a register tile, so that they fold into constants.
    pub placement: Vec<Aff>,
    /// The lanes per vector; 1 for a scalar.
    pub width: u32,
    /// The lanes that run, at least one; `None` for all.
    pub mask: Option<Value>,
    /// The held cells, each with its register's slot and type.
    pub registers: Vec<(&'t Held, Value, Ty)>,
}

impl Instance<'_> {
    pub fn single(dims: Vec<Value>) -> Self {
        Instance { dims, placement: Vec::new(), width: 1, mask: None, registers: Vec::new() }
    }

    /// The dimension that differs between lanes.
    pub fn lane(&self) -> Option<usize> {
        (self.width > 1).then(|| self.dims.len() - 1)
    }

    pub fn first_lane(&self, b: &Builder) -> Vec<Value> {
        [&self.dims[..self.dims.len() - 1], &[b.i64(0)]].concat()
    }

    pub fn place(&self, index: &Index) -> Index {
        index.substitute(&self.placement)
    }

    pub fn is_read_only_register(&self, access: &Access) -> bool {
        self.register(access).is_some_and(|(held, ..)| held.stored.is_empty())
    }

    fn register(&self, access: &Access) -> Option<(&Held, Value, Ty)> {
        self.registers.iter().find(|(held, ..)| held.holds(access)).copied()
    }
}

impl Frame<'_> {
    /// `turned` holds the blocks of a full tile, with the row and vector of `at`. Returns the value of each node.
    pub fn statement(
        &mut self,
        statement: &Statement,
        at: &Instance,
        mut turned: Option<(&mut Blocks, u32, u32)>,
    ) -> Result<Vec<Value>> {
        let mut values: Vec<Value> = Vec::with_capacity(statement.body.len());
        let mut from_calls: Vec<(NodeId, Value)> = Vec::new();
        for (id, node) in &statement.body {
            self.locate(node.source);
            if let Some(parts) = call_parts(&statement.body, id).filter(|_| at.width > 1) {
                let condition = node.when.map_or(self.b.bool(true), |condition| values[condition.index()]);
                let lanes = self.b.splat(self.narrowed(at.mask, condition), at.width);
                from_calls.extend(self.call_by_lane(&statement.body, (id, &parts), &values, at, lanes)?);
                // A structure has no value as a whole.
                from_calls.push((id, self.b.bool(false)));
            }
            if let Some(&(_, value)) = from_calls.iter().find(|(own, _)| *own == id) {
                values.push(value);
                continue;
            }
            let in_block = match (&mut turned, &node.kind) {
                (Some((blocks, row, vector)), NodeKind::Load(access)) => blocks.read(self, access, *row, *vector)?,
                (Some((blocks, row, vector)), NodeKind::Store(access, stored)) => {
                    Some(values[stored.index()]).filter(|&value| blocks.write(&self.b, access, value, *row, *vector))
                }
                _ => None,
            };
            if let Some(value) = in_block {
                values.push(value);
                continue;
            }
            if let Some(record) = self.record_of(&statement.body, id, at) {
                values.push(self.move_record(&statement.body, id, &record, at, &values)?);
                continue;
            }
            let is_harmless = match node.kind {
                NodeKind::Apply(op, ..) if op.hazard().is_some() => {
                    values.push(self.quietly(&statement.body, id, &values, at)?);
                    continue;
                }
                NodeKind::Apply(op, ..) => op.is_speculatable() && !matches!(op, Op::Opaque { .. }),
                _ => node.access().is_none(),
            };
            let emit = |frame: &mut Self, mask, is_partial| frame.node(statement, node, &values, at, mask, is_partial);
            let value = match node.when.filter(|_| !is_harmless).map(|condition| values[condition.index()]) {
                None => emit(self, at.mask, false)?,
                Some(condition) if at.width == 1 || condition.lanes().is_none() => {
                    self.value_when(condition, |frame| emit(frame, at.mask, false))?
                }
                Some(condition) => {
                    let mask = self.narrowed(at.mask, condition);
                    // An access with an empty mask takes hundreds of cycles on a page that was never touched.
                    match node.access().is_some_and(|access| at.register(access).is_none()) {
                        true => self.value_when(self.b.any_lane(mask), |frame| emit(frame, Some(mask), false))?,
                        false => emit(self, Some(mask), true)?,
                    }
                }
            };
            values.push(value);
        }
        Ok(values)
    }

    /// Not `and`, since the condition may be poison in lanes that are masked off.
    pub fn narrowed(&self, mask: Option<Value>, condition: Value) -> Value {
        mask.map_or(condition, |mask| self.b.select(mask, condition, self.b.bool(false)))
    }

    /// `may_be_empty` says that `mask` may hold no lane, so that even what all lanes agree on must be masked.
    fn node(
        &mut self,
        statement: &Statement,
        node: &Node,
        values: &[Value],
        at: &Instance,
        mask: Option<Value>,
        may_be_empty: bool,
    ) -> Result<Value> {
        let value_of = |id: NodeId| values[id.index()];
        Ok(match &node.kind {
            NodeKind::Constant(bits) => self.with_bits(self.b.i64(*bits as i64), node.ty)?,
            NodeKind::Invariant(id) => self.invariant(*id)?,
            NodeKind::Index(index) => self.with_bits(self.index(&at.place(index), &at.dims)?, node.ty)?,
            NodeKind::Apply(Op::LibrarySqrt, _, operands) if !node.time.is_empty() => {
                self.timed_sqrt(node, value_of(operands[0]), at, mask)?
            }
            NodeKind::Apply(op, flags, operands) => {
                let operands: Vec<Value> = operands.iter().copied().map(value_of).collect();
                let varies = may_be_empty || operands.iter().any(|operand| operand.lanes().is_some());
                let lanes = (at.width > 1 && varies).then_some((at.width, mask));
                self.noting_error(node, (at, None), |frame| frame.operation(*op, *flags, node.ty, &operands, lanes))?
            }
            NodeKind::Load(access) => match at.register(access) {
                Some((_, slot, ty)) => self.b.load(ty, slot),
                None => {
                    let address = self.address(access, node.ty, at, mask, &value_of)?;
                    self.load(access, self.ty(node.ty)?, address, at.width, mask)
                }
            },
            NodeKind::Store(access, stored) => match at.register(access) {
                Some((held, slot, ty)) => {
                    let b = &self.b;
                    let value = if at.width > 1 { b.splat(value_of(*stored), at.width) } else { value_of(*stored) };
                    let mask = mask.filter(|_| !held.ignores_masks);
                    b.store(mask.map_or(value, |mask| b.select(mask, value, b.load(ty, slot))), slot)
                }
                None => {
                    let address = self.address(access, statement.body[*stored].ty, at, mask, &value_of)?;
                    self.store(access, value_of(*stored), address, at.width, mask)
                }
            },
            // A full tile asks once for all its rows and lanes.
            NodeKind::Prefetch(_) => self.b.bool(false),
            _ => return Err(LowerError::Unsupported("a kind of node")),
        })
    }
}
