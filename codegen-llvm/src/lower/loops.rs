//! The loops of a SCoP's program, as one thread runs them.

use super::body::{Instance, Memory, statement};
use super::error::Result;
use super::function::Range;
use super::scalar::Evaluator;
use super::vector;
use crate::ffi::{Metadata, Value};
use conure_polyhedra::Aff;
use conure_scop_model::program::{Code, For};
use conure_scop_model::{Access, LoopKind, Node, Scop};

/// Emits code that holds no loop on threads.
#[derive(Clone, Copy)]
pub(super) struct Loops<'a> {
    eval: Evaluator<'a>,
    /// The ID of the independent loop whose body this is.
    independent: Option<Metadata>,
    /// In an iteration of a doacross loop: emits the wait ahead of a stage, given its counter and its gap.
    enter_stage: Option<&'a dyn Fn(Value, u32)>,
}

fn has_loops(code: &Code) -> bool {
    match code {
        Code::Block(codes) => codes.iter().any(has_loops),
        Code::If(_, then, otherwise) => has_loops(then) || has_loops(otherwise),
        Code::Run(..) => false,
        Code::For(_) | Code::Tile(..) => true,
    }
}

/// The loads and stores of code, in order.
fn accesses<'s>(scop: &'s Scop, code: &Code) -> Vec<&'s Node> {
    match code {
        Code::Block(codes) => codes.iter().flat_map(|code| accesses(scop, code)).collect(),
        Code::If(_, then, otherwise) => [accesses(scop, then), accesses(scop, otherwise)].concat(),
        Code::Run(index, _) => scop.statements[*index].body.values().filter(|node| node.access().is_some()).collect(),
        Code::For(header) => accesses(scop, &header.body),
        Code::Tile(..) => Vec::new(),
    }
}

/// Whether an iteration may touch what it has stored itself. Told that a loop is independent, LLVM takes that for
/// impossible too, and moves strided accesses past each other to group them.
fn follows_own_stores(scop: &Scop, body: &Code) -> bool {
    let may_meet = |first: &Access, second: &Access| {
        let differ = |(ours, theirs): (&&Aff, &&Aff)| (*ours - *theirs).as_constant().is_some_and(|gap| !gap.is_zero());
        let are_apart =
            first.affs().zip(second.affs()).is_some_and(|(ours, theirs)| ours.iter().zip(&theirs).any(differ));
        first.array == second.array
            && !scop.arrays[first.array].is_scalar()
            && !(are_apart && first.span.max(second.span) == 1)
    };
    let all = accesses(scop, body);
    let mut stores =
        all.iter().enumerate().filter(|(_, node)| node.is_store()).filter_map(|(at, node)| Some((at, node.access()?)));
    stores
        .any(|(at, stored)| all[at + 1..].iter().filter_map(|node| node.access()).any(|later| may_meet(stored, later)))
}

impl<'a> Loops<'a> {
    pub fn new(eval: Evaluator<'a>) -> Self {
        Loops { eval, independent: None, enter_stage: None }
    }

    pub fn in_doacross(eval: Evaluator<'a>, enter_stage: &'a dyn Fn(Value, u32)) -> Self {
        Loops { eval, independent: None, enter_stage: Some(enter_stage) }
    }

    pub fn code(self, code: &Code, counters: &[Value]) -> Result {
        let (eval, scop) = (self.eval, self.eval.scop());
        match code {
            Code::Block(codes) => codes.iter().try_for_each(|code| self.code(code, counters)),
            Code::If(condition, then, otherwise) => eval.f.if_else(eval.condition(condition, counters)?, |holds| {
                self.code(if holds { then } else { otherwise }, counters)
            }),
            Code::For(header) => {
                self.iterate(header, eval.range(header, counters)?, scop.loops[header.id].kind, counters)
            }
            Code::Run(index, arguments) => {
                let memory = Memory { eval, independent_loop: self.independent };
                statement(memory, &scop.statements[*index].body, &Instance::single(eval.exprs(arguments, counters)?))?;
                Ok(())
            }
            Code::Tile(tile, arguments) => vector::emit(eval, tile, &eval.exprs(arguments, counters)?),
        }
    }

    /// Runs the iterations of a loop that lie in `range`.
    pub fn iterate(self, header: &For, range: Range, kind: LoopKind, counters: &[Value]) -> Result {
        let (f, pragmas) = (self.eval.f, &self.eval.scop().loops[header.id].attributes);
        // LLVM has nothing to gain on an outer loop, so it is treated as a cold one.
        let is_cold = kind == LoopKind::Cold || (has_loops(&header.body) && pragmas.is_empty());
        let id = if is_cold && pragmas.is_empty() { f.closed_loop_id() } else { f.open_loop_id(pragmas) };
        let (independent, gap) = match kind {
            LoopKind::Sequential | LoopKind::Cold => (None, None),
            LoopKind::Independent => {
                ((!is_cold && !follows_own_stores(self.eval.scop(), &header.body)).then_some(id), None)
            }
            LoopKind::Stages { gap } => (None, Some(gap)),
            LoopKind::Threads { .. } | LoopKind::Doacross { .. } => unreachable!("a team divides its loops itself"),
            LoopKind::GpuBlocks | LoopKind::GpuThreads { .. } => unreachable!("a kernel has loops for one thread"),
            LoopKind::RegisterTile(_) => unreachable!("the loops of a register tile lie within its `Tile`"),
        };
        f.count(range, header.step, id, |counter| {
            let counter = if is_cold { f.opaque(counter) } else { counter };
            if let Some((enter_stage, gap)) = self.enter_stage.zip(gap) {
                enter_stage(counter, gap);
            }
            Loops { independent, ..self }.code(&header.body, &self.eval.with_counter(counters, header, counter))
        })
    }
}
