//! Runs a SCoP with no compiler, so that a pass can be tested by what its result computes.
//!
//! The interpreter takes the liberties that the SCoP's claims allow, to expose those that are false:
//! it runs independent loops and lanes backwards, forgets local arrays after each iteration, and
//! keeps held cells apart from memory.

mod guard;
mod memory;
mod operation;

pub use memory::Memory;

use crate::guard::InvariantId;
use crate::op::{Op, Type};
use crate::program::{Code, Lanes, Tile};
use crate::{Access, ArrayId, Base, Body, Index, LoopKind, NodeKind, Scop, Storage, Stride, Subscript};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Constraint, Int, Name};
use cranelift_entity::{EntityRef, SecondaryMap};
use std::collections::HashMap;

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// An operation trapped, is opaque, or has the wrong operands.
    #[error("cannot run `{0}` on its operands")]
    Operation(Op),
    /// A scalar or scratch cell was read before it was written.
    #[error("a cell of {0} has no value")]
    Unwritten(Name),
    /// A subscript of a scratch array or of a choice of buffers is out of range.
    #[error("a subscript of {0} is out of range")]
    OutOfRange(Name),
    /// A bound or subscript names something unknown, or does not fit in 64 bits.
    #[error("cannot evaluate {0}")]
    Arithmetic(String),
}

type Result<T = ()> = std::result::Result<T, RunError>;

/// A cell of an array.
type Cell = (ArrayId, Vec<i64>);

/// The state of one run of a SCoP.
pub struct Interpreter<'a> {
    scop: &'a Scop,
    /// The user's memory.
    pub memory: Memory,
    invariants: SecondaryMap<InvariantId, u64>,
    /// The scalars and scratch arrays.
    private: HashMap<Cell, u64>,
    /// The registers of the current tile, by held access and cell.
    registers: HashMap<(usize, Vec<i64>), u64>,
}

impl<'a> Interpreter<'a> {
    /// A run that has yet to get its invariants, from [`Self::run_guard`] or [`Self::lay_out`].
    pub fn new(scop: &'a Scop) -> Self {
        Interpreter {
            scop,
            memory: Memory::default(),
            invariants: SecondaryMap::new(),
            private: HashMap::new(),
            registers: HashMap::new(),
        }
    }

    /// Sets the invariants without the guard: the parameters as given, arrays far apart, and other values arbitrary.
    pub fn lay_out(&mut self, param: &dyn Fn(&str) -> i64) {
        for (id, &ty) in &self.scop.guard.invariants {
            self.invariants[id] = match ty {
                Type::Pointer => (id.index() as u64 + 1) << 52,
                _ => operation::truncate(Memory::default().read(8 * id.index() as u64, 8), ty),
            };
        }
        for array in self.scop.arrays.values() {
            let Storage::Memory { strides, .. } = &array.storage else { continue };
            for (level, stride) in strides.iter().rev().enumerate() {
                if let Stride::Runtime(id) = stride {
                    self.invariants[*id] = 8 << (11 * level.min(4));
                }
            }
        }
        self.scop.params.iter().for_each(|(name, &id)| self.invariants[id] = param(name) as u64);
    }

    /// Runs the SCoP's program, and returns the bits of its outputs; `None` for one that was never written.
    pub fn run(&mut self, code: &Code) -> Result<Vec<Option<u64>>> {
        self.code(code, &mut Vec::new())?;
        Ok(self.scop.outputs.iter().map(|output| self.private.get(&(output.scalar, Vec::new())).copied()).collect())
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

    fn expr(&self, expr: &Expr, counters: &[i64]) -> Result<i64> {
        self.evaluate(expr, counters, |counters, param| expr.eval(counters, param))
    }

    fn aff(&self, aff: &Aff, dims: &[i64]) -> Result<i64> {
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

    fn code(&mut self, code: &Code, counters: &mut Vec<i64>) -> Result {
        let values = |this: &Self, exprs: &[Expr]| {
            exprs.iter().map(|expr| this.expr(expr, counters)).collect::<Result<Vec<_>>>()
        };
        match code {
            Code::Block(codes) => codes.iter().try_for_each(|code| self.code(code, counters)),
            Code::If(condition, then, otherwise) => {
                self.code(if self.expr(condition, counters)? != 0 { then } else { otherwise }, counters)
            }
            Code::Run(statement, arguments) => self.statement(*statement, &values(self, arguments)?, None),
            Code::Tile(tile, arguments) => self.tile(tile, &values(self, arguments)?),
            Code::For(header) => {
                let (own, range) = (
                    &self.scop.loops[header.id],
                    self.expr(&header.lower, counters)?..=self.expr(&header.upper, counters)?,
                );
                let mut iterations: Vec<i64> = range.step_by(header.step.max(1) as usize).collect();
                if matches!(own.kind, LoopKind::Independent | LoopKind::Threads { .. }) {
                    iterations.reverse();
                }
                iterations.into_iter().try_for_each(|counter| {
                    counters.resize(header.depth, 0);
                    counters.push(counter);
                    self.code(&header.body, counters)?;
                    if !own.locals.is_empty() {
                        self.private.retain(|(array, _), _| !own.locals.contains(array));
                    }
                    Ok(())
                })
            }
        }
    }

    /// Narrows an inclusive range to an interval.
    fn interval(
        &self,
        lanes: &Lanes,
        (mut first, mut last): (i64, i64),
        dims: &[i64],
    ) -> Result<std::ops::RangeInclusive<i64>> {
        for aff in &lanes.first {
            first = first.max(self.aff(aff, dims)?);
        }
        for aff in &lanes.last {
            last = last.min(self.aff(aff, dims)?);
        }
        for aff in &lanes.conditions {
            last = if self.aff(aff, dims)? < 0 { last.min(first - 1) } else { last };
        }
        Ok(first..=last)
    }

    /// The dimensions of each row and lane that `lanes` lets through, rows in order and lanes backwards.
    fn positions(&self, tile: &Tile, lanes: &Lanes, counters: &[i64]) -> Result<Vec<Vec<i64>>> {
        let mut positions = Vec::new();
        for row in 0..i64::from(tile.shape.rows) {
            let range = self.interval(lanes, (0, i64::from(tile.shape.lanes()) - 1), &[counters, &[row]].concat())?;
            positions.extend(range.rev().map(|lane| [counters, &[row, lane]].concat()));
        }
        Ok(positions)
    }

    fn tile(&mut self, tile: &Tile, outer: &[i64]) -> Result {
        let counters = [outer, &vec![0; tile.loops.len()]].concat();
        for (index, held) in tile.held.iter().enumerate() {
            for dims in held
                .touched
                .iter()
                .map(|lanes| self.positions(tile, lanes, &counters))
                .collect::<Result<Vec<_>>>()?
                .concat()
            {
                let cell = self.cell(&held.access, &dims, &[])?;
                // A cell that the tile stores before it loads may have no value yet.
                let value = self
                    .load(&cell, held.ty)
                    .or_else(|error| if matches!(error, RunError::Unwritten(_)) { Ok(0) } else { Err(error) })?;
                self.registers.insert((index, cell.1), value);
            }
        }
        self.tile_loops(tile, outer, outer.len())?;
        for (index, held) in tile.held.iter().enumerate() {
            for dims in held
                .stored
                .iter()
                .map(|lanes| self.positions(tile, lanes, &counters))
                .collect::<Result<Vec<_>>>()?
                .concat()
            {
                let cell = self.cell(&held.access, &dims, &[])?;
                let value =
                    self.registers.get(&(index, cell.1.clone())).copied().ok_or_else(|| self.unwritten(cell.0))?;
                self.store(cell, held.ty, value)?;
            }
        }
        self.registers.clear();
        Ok(())
    }

    fn tile_loops(&mut self, tile: &Tile, counters: &[i64], outer: usize) -> Result {
        if let Some((lower, upper)) = tile.loops.get(counters.len() - outer) {
            let mut range = self.expr(lower, counters)?..=self.expr(upper, counters)?;
            return range.try_for_each(|counter| self.tile_loops(tile, &[counters, &[counter]].concat(), outer));
        }
        let (&innermost, others) = counters.split_last().unwrap_or((&0, &[]));
        let (all, is_full) =
            (Lanes::default(), self.interval(&tile.full, (innermost, innermost), others)?.contains(&innermost));
        let mut runs = Vec::new();
        for part in &tile.parts {
            let positions = self.positions(tile, if is_full { &all } else { &part.lanes }, counters)?;
            runs.extend(positions.into_iter().map(|dims| (part.statement, dims)));
        }
        runs.sort_by_key(|(_, dims)| dims[counters.len()]);
        runs.iter().try_for_each(|(statement, dims)| self.statement(*statement, dims, Some(tile)))
    }

    fn statement(&mut self, statement: usize, dims: &[i64], tile: Option<&Tile>) -> Result {
        self.body(&self.scop.statements[statement].body, dims, tile).map(drop)
    }

    /// Runs one instance of a body, and returns the bits of its nodes.
    fn body(&mut self, body: &Body, dims: &[i64], tile: Option<&Tile>) -> Result<Vec<u64>> {
        let mut values: Vec<u64> = Vec::with_capacity(body.len());
        for node in body.values() {
            let register = node.access().and_then(|access| tile?.held.iter().position(|held| held.holds(access)));
            let value = match &node.kind {
                _ if node.when.is_some_and(|condition| values[condition.index()] == 0) => 0,
                NodeKind::Constant(bits) => *bits,
                NodeKind::Invariant(id) => self.invariants[*id],
                NodeKind::Prefetch(_) => 0,
                NodeKind::Index(index) => operation::truncate(self.index(index, dims)? as u64, node.ty),
                NodeKind::Apply(op, _, operands) => {
                    let operands: Vec<_> =
                        operands.iter().map(|&operand| (values[operand.index()], body[operand].ty)).collect();
                    operation::apply(*op, node.ty, &operands).ok_or(RunError::Operation(*op))?
                }
                NodeKind::Load(access) => match (register, self.cell(access, dims, &values)?) {
                    (Some(index), (array, cell)) => {
                        self.registers.get(&(index, cell)).copied().ok_or_else(|| self.unwritten(array))?
                    }
                    (None, cell) => self.load(&cell, node.ty)?,
                },
                NodeKind::Store(access, stored) => {
                    match (register, self.cell(access, dims, &values)?) {
                        (Some(index), (_, cell)) => _ = self.registers.insert((index, cell), values[stored.index()]),
                        (None, cell) => self.store(cell, body[*stored].ty, values[stored.index()])?,
                    }
                    0
                }
            };
            values.push(value);
        }
        Ok(values)
    }

    fn cell(&self, access: &Access, dims: &[i64], values: &[u64]) -> Result<Cell> {
        let subscript = |subscript: &Subscript| match subscript {
            Subscript::Index(index) => self.index(index, dims),
            Subscript::Computed(node) => Ok(values[node.index()] as i64),
        };
        Ok((access.array, access.subscripts.iter().map(subscript).collect::<Result<_>>()?))
    }

    fn unwritten(&self, array: ArrayId) -> RunError {
        RunError::Unwritten(self.scop.arrays[array].name.clone())
    }

    /// The address of a cell in the user's memory; `None` for any other, once it is found to be in range.
    fn address(&mut self, (array, subscripts): &Cell) -> Result<Option<u64>> {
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

    fn load(&mut self, cell: &Cell, ty: Type) -> Result<u64> {
        match self.address(cell)? {
            Some(address) => Ok(operation::truncate(self.memory.read(address, ty.bytes()), ty)),
            None => self.private.get(cell).copied().ok_or_else(|| self.unwritten(cell.0)),
        }
    }

    fn store(&mut self, cell: Cell, ty: Type, value: u64) -> Result {
        match self.address(&cell)? {
            Some(address) => self.memory.write(address, ty.bytes(), value),
            None => _ = self.private.insert(cell, value),
        }
        Ok(())
    }
}
