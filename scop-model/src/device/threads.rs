//! Turns the loops of a whole block into those of one thread, with barriers.
//!
//! Only what lies in a loop on threads depends on the thread's number. No barrier does, so all threads reach each one together.

use super::registers::Slots;
use super::{constant, guarded};
use crate::program::{Code, For};
use crate::{LoopId, Scop};
use conure_polyhedra::ast::Expr;

/// The parameter for a thread's number in its block.
pub(super) const THREAD: &str = "_thread";

/// What a statement in the loops of a block stands for.
pub(super) enum Role {
    /// The SCoP's statement with this index.
    Plain(usize),
    /// All iterations that a thread has of some loops on threads.
    Slots(Slots),
}

pub(super) struct Division<'a> {
    pub scop: &'a Scop,
    pub roles: &'a [Role],
    pub threads: u32,
    pub barrier: usize,
}

/// The loops around some code.
#[derive(Clone, Default)]
struct Around {
    /// One more than the depth of the innermost.
    depth: usize,
    /// The depths of those that each thread runs only its own iterations of.
    divided: Vec<usize>,
    /// Whether only the first thread of each group has got so far.
    is_led: bool,
}

fn modulo(value: Expr, count: u32) -> Expr {
    Expr::Mod(value.into(), count.into())
}

impl Division<'_> {
    pub fn of(&self, code: &Code) -> Code {
        let mut steps = self.unconditional(self.code(code, &Around::default()), &[]);
        steps.pop_if(|last| self.is_barrier(last));
        Code::Block(steps)
    }

    fn is_barrier(&self, code: &Code) -> bool {
        matches!(code, Code::Run(index, _) if *index == self.barrier)
    }

    /// The steps of code that runs if all `tests` pass, with no condition around a barrier. PoCL 7.1 takes exponential time over
    /// such conditions, or miscompiles them.
    fn unconditional(&self, code: Code, tests: &[Expr]) -> Vec<Code> {
        let mut steps = match code {
            _ if self.is_barrier(&code) => vec![code],
            _ if code.runs().next().is_none() => Vec::new(),
            _ if code.runs().all(|(index, _)| index != self.barrier) => vec![guarded(tests.to_vec(), code)],
            Code::Block(codes) => codes.into_iter().flat_map(|code| self.unconditional(code, tests)).collect(),
            Code::If(test, then, otherwise) => {
                let arms = [(test.clone(), then), (Expr::Equal(test.into(), constant(0).into()), otherwise)];
                arms.into_iter().flat_map(|(test, arm)| self.unconditional(*arm, &[tests, &[test]].concat())).collect()
            }
            Code::For(mut header) => {
                let empty = Expr::Sub(header.lower.clone().into(), constant(1).into());
                header.upper = Expr::Select(Expr::And(tests.to_vec()).into(), header.upper.into(), empty.into());
                *header.body = Code::Block(self.unconditional(*header.body, &[]));
                vec![Code::For(header)]
            }
            Code::Run(..) | Code::Tile(..) => unreachable!("only a barrier holds a barrier"),
        };
        steps.dedup_by(|a, b| self.is_barrier(a) && self.is_barrier(b));
        steps
    }

    fn loops(&self, role: usize) -> &[LoopId] {
        let (Role::Plain(index) | Role::Slots(Slots { source: index, .. })) = self.roles[role];
        &self.scop.statements[index].loops
    }

    /// For each loop on threads among `loops`: its depth, its number of groups, and the group that this thread is in. Then the
    /// test that the thread is the first of the last group, unless it always is.
    fn groups(&self, loops: &[LoopId]) -> (Vec<(usize, u32, Expr)>, Option<Expr>) {
        let (thread, mut size, mut groups) = (Expr::Param(THREAD.into()), self.threads, Vec::new());
        for (depth, &id) in loops.iter().enumerate() {
            let Some(count) = self.scop.loops[id].kind.gpu_groups() else { continue };
            size /= count;
            groups.push((depth, count, modulo(Expr::FloorDiv(thread.clone().into(), size.into()), count)));
        }
        (groups, (size > 1).then(|| Expr::Equal(modulo(thread, size).into(), constant(0).into())))
    }

    /// Puts a barrier after code that is all there is of `loops`, if one of them asks for it.
    fn ending(&self, loops: &[LoopId], code: Code) -> Code {
        match loops.iter().any(|&id| self.scop.loops[id].has_barrier) {
            true => Code::Block(vec![code, Code::Run(self.barrier, Vec::new())]),
            false => code,
        }
    }

    fn code(&self, code: &Code, around: &Around) -> Code {
        let inner = |code: &Code| self.code(code, around);
        match code {
            Code::Block(codes) => Code::Block(codes.iter().map(inner).collect()),
            Code::If(test, then, otherwise) => Code::If(test.clone(), inner(then).into(), inner(otherwise).into()),
            Code::For(header) => self.for_loop(header, around),
            Code::Run(role, arguments) => self.run(*role, arguments, around),
            Code::Tile(..) => unreachable!("a kernel has no register tile"),
        }
    }

    fn for_loop(&self, header: &For, around: &Around) -> Code {
        let Some((role, _)) = header.body.runs().next() else { return Code::Block(Vec::new()) };
        let (loops, mut own) = (&self.loops(role)[..=header.depth], header.clone());
        let mut inside = Around { depth: loops.len(), ..around.clone() };
        // Any other loop is run in full, and its statements test whose turn it is.
        let is_plain = header.step == 1
            && header.body.runs().all(|(_, it)| it.get(header.depth) == Some(&Expr::Counter(header.depth)));
        if let Some((depth, count, group)) =
            self.groups(loops).0.pop().filter(|last| last.0 == header.depth && is_plain)
        {
            let skipped = modulo(Expr::Sub(group.into(), header.lower.clone().into()), count);
            (own.lower, own.step) = (Expr::Add(header.lower.clone().into(), skipped.into()), count.into());
            inside.divided.push(depth);
        }
        // Where nothing inside divides the threads further, the others skip the whole loop.
        let is_simple =
            |&id: &LoopId| self.scop.loops[id].kind.gpu_groups().is_none() && !self.scop.loops[id].has_barrier;
        let is_last = inside.divided == around.divided
            && header.body.runs().all(|(role, _)| self.loops(role)[inside.depth..].iter().all(is_simple));
        inside.is_led |= is_last;
        *own.body = self.code(&header.body, &inside);
        let is_first = self.groups(loops).1.filter(|_| is_last && !around.is_led);
        self.ending(&loops[around.depth..], guarded(Vec::from_iter(is_first), Code::For(own)))
    }

    fn run(&self, role: usize, arguments: &[Expr], around: &Around) -> Code {
        let loops = self.loops(role);
        let (groups, is_first) = self.groups(loops);
        let is_first = is_first.filter(|_| !around.is_led);
        match &self.roles[role] {
            Role::Plain(index) => {
                let undivided = groups.into_iter().filter(|(depth, ..)| !around.divided.contains(depth));
                let turns = undivided.map(|(depth, count, group)| {
                    Expr::Equal(modulo(arguments[depth].clone(), count).into(), group.into())
                });
                let run = guarded(turns.chain(is_first).collect(), Code::Run(*index, arguments.to_vec()));
                self.ending(&loops[around.depth..], run)
            }
            Role::Slots(slots) => {
                let groups: Vec<Expr> = groups.into_iter().map(|(.., group)| group).collect();
                let run = guarded(Vec::from_iter(is_first), slots.code(arguments, &groups));
                self.ending(if slots.ends_loops { &loops[around.depth..] } else { &[] }, run)
            }
        }
    }
}
