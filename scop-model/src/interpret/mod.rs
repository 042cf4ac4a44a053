//! Runs a SCoP with no compiler, so that a pass can be tested by what its result computes.
//!
//! The interpreter takes the liberties that the SCoP's claims allow, to expose those that are false: it runs
//! independent loops and lanes backwards, and each grain of a tile by itself, and forgets local arrays after each iteration. In a register tile it promotes
//! elements to registers and defers stores as a back end does.

mod device;
mod error;
mod guard;
mod memory;
mod operation;
mod state;
mod tile;

pub use device::Traffic;
pub use error::RunError;
pub use memory::Memory;

use crate::guard::InvariantId;
use crate::ir::ValueId;
use crate::op::Type;
use crate::program::{Code, Division, For};
use crate::{LoopKind, Scop, Storage, Stride};
use conure_polyhedra::ast::Expr;
use cranelift_entity::{EntityRef, SecondaryMap};
use error::Result;
use state::{Element, State};
use std::collections::HashMap;

/// The state of one run of a SCoP.
pub struct Interpreter<'a> {
    scop: &'a Scop,
    /// The user's memory.
    pub memory: Memory,
    invariants: SecondaryMap<InvariantId, u64>,
    /// The scalars and scratch arrays.
    private: HashMap<Element, u64>,
}

impl<'a> Interpreter<'a> {
    /// A run that has yet to get its invariants, from [`Self::run_guard`] or [`Self::lay_out`].
    pub fn new(scop: &'a Scop) -> Self {
        Interpreter { scop, memory: Memory::default(), invariants: SecondaryMap::new(), private: HashMap::new() }
    }

    fn state(&mut self) -> State<'_> {
        State {
            scop: self.scop,
            memory: &mut self.memory,
            invariants: &mut self.invariants,
            private: &mut self.private,
            narrowed: HashMap::new(),
        }
    }

    /// Runs the guard and the dispatch on the bits of their inputs. Returns whether the new code runs.
    pub fn run_guard(&mut self, input: &dyn Fn(ValueId) -> u64) -> Result<bool> {
        self.state().run_guard(input)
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
        run_code(&mut self.state(), code, &[])?;
        Ok(self.outputs())
    }

    fn outputs(&self) -> Vec<Option<u64>> {
        let value = |array| self.private.get(&Element { array, subscripts: Vec::new() }).copied();
        self.scop.outputs.iter().map(|output| value(output.scalar)).collect()
    }
}

fn run_code(state: &mut State, code: &Code, counters: &[i64]) -> Result {
    let values =
        |state: &State, exprs: &[Expr]| exprs.iter().map(|expr| state.expr(expr, counters)).collect::<Result<Vec<_>>>();
    match code {
        Code::Block(codes) => codes.iter().try_for_each(|code| run_code(state, code, counters)),
        Code::If(condition, then, otherwise) => {
            run_code(state, if state.expr(condition, counters)? != 0 { then } else { otherwise }, counters)
        }
        Code::Run(statement, arguments) => {
            state.body(&state.scop.statements[*statement].body, &values(state, arguments)?).map(drop)
        }
        Code::Tile(tile, arguments) => tile::run(state, tile, &values(state, arguments)?),
        Code::For(header) => run_loop(state, header, counters),
    }
}

fn run_loop(state: &mut State, header: &For, counters: &[i64]) -> Result {
    let claims = &state.scop.loops[header.id];
    let range = state.range(header.id, [&header.lower, &header.upper], counters)?;
    let run_iteration = |state: &mut State, counter: i64| {
        let mut counters = counters.to_vec();
        counters.resize(header.depth, 0);
        counters.push(counter);
        run_code(state, &header.body, &counters)?;
        if !claims.locals.is_empty() {
            state.private.retain(|element, _| !claims.locals.contains(&element.array));
        }
        Ok(())
    };
    if let Some(Division { grains, last, loops }) = header.division.as_deref() {
        let last = state.expr(last, counters)?.min((range.end() + 1) * grains - 1);
        for grain in (range.start() * grains..=last).rev() {
            state.narrowed = loops.iter().map(|(&id, each)| (id, grain * each..=(grain + 1) * each - 1)).collect();
            run_iteration(state, grain.div_euclid(*grains))?;
        }
        state.narrowed.clear();
        return Ok(());
    }
    let mut iterations: Vec<i64> = range.step_by(header.step as usize).collect();
    match claims.kind {
        LoopKind::Independent | LoopKind::Threads { .. } | LoopKind::GpuBlocks | LoopKind::GpuThreads { .. } => {
            iterations.reverse();
        }
        LoopKind::Sequential | LoopKind::Cold | LoopKind::Doacross { .. } | LoopKind::Stages { .. } => {}
        LoopKind::RegisterTile(_) => unreachable!("the loops of a register tile lie within its `Tile`"),
    }
    iterations.into_iter().try_for_each(|counter| run_iteration(state, counter))
}
