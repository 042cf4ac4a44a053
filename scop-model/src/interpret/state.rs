//! The values of one run, and what one instance of a statement does to them.

use super::error::{Result, RunError};
use super::memory::Memory;
use super::operation;
use crate::guard::InvariantId;
use crate::op::Type;
use crate::{Access, ArrayId, Base, Body, Index, LoopId, NodeId, NodeKind, Scop, Storage, Stride, Subscript};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Constraint, Int, Name};
use cranelift_entity::{EntityRef, SecondaryMap};
use std::collections::HashMap;
use std::ops::RangeInclusive;

/// An element of an array.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Element {
    pub array: ArrayId,
    pub subscripts: Vec<i64>,
}

/// Borrows all that a run reads and writes.
pub(super) struct State<'a> {
    pub scop: &'a Scop,
    pub memory: &'a mut Memory,
    pub invariants: &'a mut SecondaryMap<InvariantId, u64>,
    /// The scalars and scratch arrays.
    pub private: &'a mut HashMap<Element, u64>,
    /// The loops that are narrowed to one grain, with their iterations in it.
    pub narrowed: HashMap<LoopId, RangeInclusive<i64>>,
}

impl State<'_> {
    /// The iterations of a loop with these bounds that are to run.
    pub fn range(&self, id: LoopId, bounds: [&Expr; 2], counters: &[i64]) -> Result<RangeInclusive<i64>> {
        let (lower, upper) = (self.expr(bounds[0], counters)?, self.expr(bounds[1], counters)?);
        Ok(self.narrowed.get(&id).map_or(lower..=upper, |grain| lower.max(*grain.start())..=upper.min(*grain.end())))
    }

    fn evaluate(
        &self,
        what: &dyn ToString,
        counters: &[i64],
        eval: impl Fn(&[Int], &dyn Fn(&Name) -> Option<Int>) -> Option<Int>,
    ) -> Result<i64> {
        let counters: Vec<Int> = counters.iter().map(|&counter| counter.into()).collect();
        let param = |name: &Name| Some(Int::from(self.invariants[*self.scop.params.get(name)?] as i64));
        eval(&counters, &param).and_then(|value| value.to_i64()).ok_or_else(|| RunError::Arithmetic(what.to_string()))
    }

    pub fn expr(&self, expr: &Expr, counters: &[i64]) -> Result<i64> {
        self.evaluate(expr, counters, |counters, param| expr.eval(counters, param))
    }

    pub fn aff(&self, aff: &Aff, dims: &[i64]) -> Result<i64> {
        self.evaluate(aff, dims, |dims, param| aff.eval(dims, param))
    }

    fn index(&self, index: &Index, dims: &[i64]) -> Result<i64> {
        let holds = |all: bool, constraint: &Constraint| {
            self.aff(&constraint.aff, dims).map(|value| all && (value == 0 || (value > 0 && !constraint.is_equality)))
        };
        for (constraints, value) in &index.cases {
            if constraints.iter().try_fold(true, holds)? {
                return self.aff(value, dims);
            }
        }
        self.aff(&index.otherwise, dims)
    }

    /// Runs one instance of a body, and returns the bits of its nodes.
    pub fn body(&mut self, body: &Body, dims: &[i64]) -> Result<Vec<u64>> {
        self.body_with(body, dims, |_, _, _| Ok(None))
    }

    /// As [`Self::body`]. `intercept` may run a load or store itself, given the values of the nodes before it.
    pub fn body_with(
        &mut self,
        body: &Body,
        dims: &[i64],
        mut intercept: impl FnMut(&mut Self, NodeId, &[u64]) -> Result<Option<u64>>,
    ) -> Result<Vec<u64>> {
        let mut values: Vec<u64> = Vec::with_capacity(body.len());
        for (id, node) in body {
            if node.when.is_some_and(|condition| values[condition.index()] == 0) {
                values.push(0);
                continue;
            }
            if node.access().is_some()
                && let Some(value) = intercept(self, id, &values)?
            {
                values.push(value);
                continue;
            }
            values.push(match &node.kind {
                NodeKind::Constant(bits) => *bits,
                NodeKind::Invariant(id) => self.invariants[*id],
                NodeKind::Prefetch(_) => 0,
                NodeKind::Index(index) => operation::truncate(self.index(index, dims)? as u64, node.ty),
                NodeKind::Apply(op, _, operands) => {
                    let operands: Vec<_> =
                        operands.iter().map(|&operand| (values[operand.index()], body[operand].ty)).collect();
                    operation::apply(*op, node.ty, &operands).ok_or(RunError::Operation(*op))?
                }
                NodeKind::Load(access) => self.load(&self.element(access, dims, &values)?, node.ty)?,
                NodeKind::Store(access, stored) => {
                    self.store(self.element(access, dims, &values)?, body[*stored].ty, values[stored.index()])?;
                    0
                }
            });
        }
        Ok(values)
    }

    pub fn element(&self, access: &Access, dims: &[i64], values: &[u64]) -> Result<Element> {
        let subscript = |subscript: &Subscript| match subscript {
            Subscript::Index(index) => self.index(index, dims),
            Subscript::Computed(node) => Ok(values[node.index()] as i64),
        };
        Ok(Element { array: access.array, subscripts: access.subscripts.iter().map(subscript).collect::<Result<_>>()? })
    }

    pub fn unwritten(&self, array: ArrayId) -> RunError {
        RunError::Unwritten(self.scop.arrays[array].name.clone())
    }

    /// The address of an element in the user's memory; `None` for any other, once it is found to be in range.
    fn address(&mut self, Element { array, subscripts }: &Element) -> Result<Option<u64>> {
        let array = &self.scop.arrays[*array];
        let out_of_range = || RunError::OutOfRange(array.name.clone());
        let (base, strides) = match &array.storage {
            Storage::Memory { base, strides } => (base, strides),
            Storage::Scalar(_) => return Ok(None),
            Storage::Scratch { extents } => {
                let extents = extents.iter().map(|extent| self.aff(extent, &[])).collect::<Result<Vec<_>>>()?;
                let is_inside =
                    subscripts.iter().zip(extents).all(|(subscript, extent)| (0..extent).contains(subscript));
                return if is_inside { Ok(None) } else { Err(out_of_range()) };
            }
        };
        let start = match base {
            Base::Pointer(pointer) => self.invariants[*pointer],
            Base::Choice(pointers) => {
                self.invariants[*pointers.get(subscripts[0] as usize).ok_or_else(out_of_range)?]
            }
            Base::Rows { table, pitch } => {
                self.memory.read(self.invariants[*table].wrapping_add_signed(subscripts[0].wrapping_mul(*pitch)), 8)
            }
        };
        let offsets = subscripts.iter().rev().zip(strides.iter().rev()).map(|(&subscript, stride)| match *stride {
            Stride::Fixed(bytes) => subscript.wrapping_mul(bytes),
            Stride::Runtime(id) => subscript.wrapping_mul(self.invariants[id] as i64),
        });
        Ok(Some(offsets.fold(start, u64::wrapping_add_signed)))
    }

    pub fn load_if_written(&mut self, element: &Element, ty: Type) -> Result<Option<u64>> {
        Ok(match self.address(element)? {
            Some(address) => Some(operation::truncate(self.memory.read(address, ty.bytes()), ty)),
            None => self.private.get(element).copied(),
        })
    }

    pub fn load(&mut self, element: &Element, ty: Type) -> Result<u64> {
        self.load_if_written(element, ty)?.ok_or_else(|| self.unwritten(element.array))
    }

    pub fn store(&mut self, element: Element, ty: Type, value: u64) -> Result {
        match self.address(&element)? {
            Some(address) => self.memory.write(address, ty.bytes(), value),
            None => _ = self.private.insert(element, value),
        }
        Ok(())
    }
}
