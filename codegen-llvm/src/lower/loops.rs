//! The loops of a SCoP's program, as one thread runs them.

use super::body::{Instance, Memory, statement};
use super::error::Result;
use super::function::Range;
use super::scalar::Evaluator;
use super::{shared, vector};
use crate::ffi::{Metadata, Value};
use conure_polyhedra::Aff;
use conure_scop_model::program::{Code, For, Tile};
use conure_scop_model::source::{LoopAttribute, Operand};
use conure_scop_model::{Access, LoopKind, Node, Scop, Storage};

/// LLVM gives a loop of fewer iterations no scalar rest.
const SHORT_TRIPS: u64 = 16;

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

/// The register tile in a perfect nest of plain loops, and how many those are.
fn perfect_nest<'c>(scop: &Scop, code: &'c Code) -> Option<(&'c Tile, usize)> {
    match code {
        Code::Tile(tile, _) => Some((tile, 0)),
        Code::Block(codes) if codes.len() == 1 => perfect_nest(scop, &codes[0]),
        Code::If(_, then, otherwise) if matches!(&**otherwise, Code::Block(none) if none.is_empty()) => {
            perfect_nest(scop, then)
        }
        Code::For(header) if scop.loops[header.id].kind == LoopKind::Sequential => {
            perfect_nest(scop, &header.body).map(|(tile, loops)| (tile, loops + 1))
        }
        Code::Block(_) | Code::If(..) | Code::For(_) | Code::Run(..) => None,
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
            Code::Block(codes) => codes.iter().try_for_each(|code| self.part(code, counters)),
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
            Code::Tile(tile, arguments) => {
                let outer = arguments.iter().map(|argument| eval.outermost(argument, counters));
                vector::emit(eval, tile, &outer.collect::<Result<Vec<_>>>()?)
            }
        }
    }

    /// Emits one of the parts of a block, as a shared function if it is one of those that products and their like repeat.
    pub fn part(self, code: &Code, counters: &[Value]) -> Result {
        match self.shared_tile(code, counters.is_empty()) {
            Some(tile) => shared::call(self.eval, "nest", tile, &|eval| Loops::new(eval).code(code, counters)),
            None => self.code(code, counters),
        }
    }

    /// The register tile of a perfect nest that fills or reads a scratch array, or runs once beside those that do. Its call then
    /// costs little beside its work, or beside taking the scratch memory.
    fn shared_tile(self, code: &Code, is_outermost: bool) -> Option<&Tile> {
        let scop = self.eval.scop();
        let (tile, _) = perfect_nest(scop, code).filter(|&(_, loops)| loops > 0 && self.eval.f.interface.is_none())?;
        let accesses = || tile.parts.iter().flat_map(|part| scop.statements[part.statement].accesses());
        let is_scratch = |access: &Access| matches!(scop.arrays[access.array].storage, Storage::Scratch { .. });
        let has_scratch = match is_outermost {
            true => scop.accesses().any(|(_, access)| is_scratch(access)),
            false => accesses().any(|(_, access)| is_scratch(access)),
        };
        let is_wanted = has_scratch && tile.parts.len() < scop.statements.len();
        // A scalar would have to leave its register.
        let has_scalars = accesses().any(|(_, access)| scop.arrays[access.array].is_scalar());
        (is_wanted && !has_scalars && shared::can_hold(scop, tile)).then_some(tile)
    }

    fn may_raise(self, code: &Code) -> bool {
        let mut nodes = code.runs().flat_map(|(index, _)| self.eval.scop().statements[index].body.values());
        nodes.any(|node| node.hazard().is_some())
    }

    /// The ID and the range of a loop that LLVM must not vectorize under a mask, as its idle lanes compute on zeroes and would raise
    /// exceptions. It does so to a loop that it knows to be short, and for some processors to any.
    fn without_idle_lanes(self, header: &For, (lower, upper): Range) -> (Metadata, Range) {
        let (f, mut hints) = (self.eval.f, self.eval.scop().loops[header.id].attributes.clone());
        let mut hint = |name: &str, bits, value| {
            hints.push(LoopAttribute {
                name: format!("llvm.loop.{name}"),
                operands: vec![Operand::Integer { bits, value }],
            })
        };
        hint("vectorize.predicate.enable", 1, 0);
        let bounds = lower.constant_bits().zip(upper.constant_bits());
        let trips = bounds.map(|(lower, upper)| (upper.wrapping_sub(lower) / header.step as u64).wrapping_add(1));
        if trips.is_some_and(|trips| trips < SHORT_TRIPS && !trips.is_power_of_two()) {
            hint("isvectorized", 32, 1);
        }
        (f.open_loop_id(&hints), (lower, if trips.is_some() { upper } else { f.opaque(upper) }))
    }

    /// Runs the iterations of a loop that lie in `range`.
    pub fn iterate(self, header: &For, range: Range, kind: LoopKind, counters: &[Value]) -> Result {
        let (f, pragmas) = (self.eval.f, &self.eval.scop().loops[header.id].attributes);
        // LLVM has nothing to gain on an outer loop, so it is treated as a cold one.
        let is_cold = kind == LoopKind::Cold || (has_loops(&header.body) && pragmas.is_empty());
        let (id, range) = match is_cold && pragmas.is_empty() {
            true => (f.closed_loop_id(), range),
            false if self.may_raise(&header.body) => self.without_idle_lanes(header, range),
            false => (f.open_loop_id(pragmas), range),
        };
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
