//! Puts a copy of an [`Elimination`] ahead of it that delays its updates, by the runtime's `delay.c`.
//!
//! The copy runs the steps in which the matrix is large, and the original the rest. The delayed updates are a function of their
//! own, with a plain nest that is then transformed as any other.

use crate::ffi::read::{Layout, Opcode};
use crate::ffi::{Block, Builder, Copies, Fidelity, Snapshot, Ty, Value};
use crate::intrinsics::walk;
use crate::lower::{forget_purity, inherit};
use crate::{Lifted, LowerError, runtime};
use conure_scop_model::ir::{ValueId, ValueKind};
use conure_scop_model::op::{Cast, Flags, IntCompare};
use conure_scop_model::{Counted, Elimination};
use indexmap::{IndexMap, IndexSet};
use inkwell::module::Module;

/// What the function of delayed updates has after the name of the original.
pub const DELAYED: &str = ".delayed";

/// When updates are delayed.
#[derive(Clone, Copy)]
struct Terms {
    /// The steps that are applied at once.
    depth: i64,
    /// The least steps, rows and bytes in a row with which the copy starts, and with which it goes on.
    to_start: [i64; 3],
    to_go_on: [i64; 3],
    /// Whether it goes on even if the rows keep being needed.
    is_forced: bool,
}

/// Noting an update takes as long as 1,500 bytes of it would.
const USUAL: Terms = Terms { depth: 32, to_start: [128, 400, 4000], to_go_on: [1, 200, 2400], is_forced: false };
const FORCED: Terms = Terms { depth: 3, to_start: [2, 2, 1], to_go_on: [1, 2, 1], is_forced: true };

/// Whether the back end fuses the same products in a copy of the nest, whatever becomes of its blocks.
pub fn may_delay(lifted: &Lifted, nest: &Elimination) -> bool {
    let is_sum = |user: &Value| user.is(&[Opcode::LLVMFAdd, Opcode::LLVMFSub, Opcode::LLVMFNeg]);
    let may_fuse = |it: &Value| {
        it.is(&[Opcode::LLVMFMul]) && !it.flags().contains(Flags::REASSOC) && it.users().iter().any(is_sum)
    };
    let instructions = nest.blocks.iter().flat_map(|&block| lifted.blocks[block].instructions());
    let products: Vec<Value> = instructions.filter(|_| lifted.may_fuse).filter(may_fuse).collect();
    let is_update = |it: &Value| it.containing_block() == lifted.blocks[nest.loops[2].header];
    lifted.services.scratch && products.len() <= 1 && products.iter().all(is_update)
}

/// Has a function delay the updates of some nests; with `is_forced`, at any size. Run `loop-simplify` and `lcssa` on it before it
/// is lifted. If the result is not valid, the function is restored.
pub fn delay_updates(
    module: &Module,
    lifted: Lifted,
    nests: &[Elimination],
    is_forced: bool,
) -> Result<(), LowerError> {
    lifted.llvm.assert_in(module);
    let b = Builder::new(module);
    let (snapshot, terms) = (Snapshot::of(&b, lifted.llvm), if is_forced { FORCED } else { USUAL });
    for nest in nests {
        let blocks = nest.blocks.iter().map(|&block| lifted.blocks[block]).collect();
        Rewrite { b: &b, lifted: &lifted, layout: Layout::of(module), nest, blocks, terms }.run();
    }
    if !lifted.llvm.passes_verifier() {
        return Err(LowerError::Invalid);
    }
    snapshot.keep_edits();
    forget_purity(lifted.llvm);
    runtime::link(&b);
    Ok(())
}

struct Rewrite<'a> {
    b: &'a Builder,
    lifted: &'a Lifted<'a>,
    layout: Layout,
    nest: &'a Elimination,
    blocks: IndexSet<Block>,
    terms: Terms,
}

/// What stands for a value, unless it is to be computed anew.
type Given<'a> = &'a dyn Fn(Value) -> Option<Value>;

impl Rewrite<'_> {
    fn run(&self) {
        let (b, function) = (self.b, self.lifted.llvm);
        let [header, latch] = [self.nest.loops[0].header, self.nest.loops[0].latch].map(|it| self.lifted.blocks[it]);
        let phis: Vec<Value> = header.instructions().into_iter().filter(|it| it.is(&[Opcode::LLVMPHI])).collect();
        let entering = header.entering_terminators().into_iter().find(|it| it.containing_block() != latch);
        let join = b.split_edge(entering.expect("a loop is entered"), header);
        let (joining, before) = (join.containing_block(), entering.expect("a loop is entered").containing_block());
        let from = |block: Block| {
            move |phi: &Value| phi.incoming().into_iter().find(|it| it.0 == block).expect("it is a predecessor").1
        };
        let firsts: Vec<Value> = phis.iter().map(from(joining)).collect();
        let [begin, again, leave] = [(); 3].map(|()| b.add_block(function));
        let copy = b.clone_loop(
            &self.blocks,
            header,
            &[(joining, begin), (latch, again)].into(),
            &self.hints(),
            Fidelity::Bare,
        );
        let nexts: Vec<Value> = phis.iter().map(from(latch)).map(|it| copy.of(it)).collect();
        let trips = |values: &[Value]| {
            let given = |it: Value| {
                phis.iter().position(|&phi| phi == it).map(|at| values[at]).or(self.is_outside(it).then_some(it))
            };
            self.nest.loops.map(|counted| b.freeze(self.trips(counted, &given)))
        };
        let reach = |trips: [Value; 3], [steps, rows, bytes]: [i64; 3]| {
            let least = [steps, rows, bytes / self.bytes()];
            let tests = trips.into_iter().zip(least).map(|(trips, least)| b.icmp(IntCompare::Sge, trips, b.i64(least)));
            tests.reduce(|all, test| b.and(all, test)).expect("there are three")
        };

        let update = self.define_update();
        before.terminator().expect("a block has a terminator").erase();
        self.move_to(before, header.terminator().expect("a block has a terminator"));
        let first_trips = trips(&firsts);
        b.branch_rarely(reach(first_trips, self.terms.to_start), begin, joining);
        b.move_to_end(begin);
        let arguments = [update, b.i64(self.bytes()), b.i64(self.terms.depth), first_trips[1], first_trips[2]];
        let delay = self.call("delay_begin", b.pointer(), &arguments);
        b.branch(b.is_nonzero(delay), copy.block(header), joining);

        b.move_to_end(again);
        let pays = b.or(b.is_nonzero(self.call("delay_pays", b.int(64), &[delay])), b.bool(self.terms.is_forced));
        b.branch(b.and(pays, reach(trips(&nexts), self.terms.to_go_on)), copy.block(header), leave);
        b.move_to_end(leave);
        self.call("delay_end", b.void(), &[delay]);
        b.jump(joining);
        for ((phi, first), next) in phis.iter().zip(firsts).zip(nexts) {
            b.move_before(join);
            let joined = b.phi(phi.ty());
            [(first, before), (first, begin), (next, leave)]
                .into_iter()
                .for_each(|(it, from)| joined.add_incoming(it, from));
            phi.set_operand(phi.incoming().iter().position(|it| it.0 == joining).expect("it is a predecessor"), joined);
        }
        copy.block(latch).terminator().expect("a block has a terminator").redirect(copy.block(header), again);
        self.end_at_exits(&copy, delay);
        self.announce_accesses(&copy, delay);
        self.shorten_update(&copy, delay);
    }

    fn value(&self, id: ValueId) -> Value {
        self.lifted.values[id]
    }

    fn element(&self) -> Ty {
        self.value(self.nest.old).ty()
    }

    fn bytes(&self) -> i64 {
        self.lifted.function.values[self.nest.old].ty.bytes().into()
    }

    fn hints(&self) -> Vec<Value> {
        let function = &self.lifted.function;
        let all = self.nest.blocks.iter().flat_map(|&block| &function.blocks[block].instructions);
        let hints = all.filter(|&&id| matches!(function.values[id].kind, ValueKind::Hint(_))).map(|&id| self.value(id));
        hints.filter(|hint| hint.is(&[Opcode::LLVMCall]) && hint.users().is_empty()).collect()
    }

    fn is_outside(&self, value: Value) -> bool {
        !value.is_instruction() || !self.blocks.contains(&value.containing_block())
    }

    /// What follows lies at the end of a block, and at the line of `source`.
    fn move_to(&self, block: Block, source: Value) {
        self.b.move_to_end(block);
        self.locate(source);
    }

    fn locate(&self, source: Value) {
        self.lifted.llvm.subprogram().into_iter().for_each(|scope| self.b.locate(scope, Some(source)));
    }

    fn call(&self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        self.b.call_library(&runtime::symbol(name), result, arguments, None)
    }

    /// Computes what a value of the original is in the first iteration of the inner loops.
    fn at_start(&self, value: Value, given: Given) -> Value {
        let starts: IndexMap<Value, Value> =
            self.nest.starts.iter().map(|(&phi, &start)| (self.value(phi), self.value(start))).collect();
        recompute(self.b, value, &starts, given, &mut IndexMap::new())
    }

    fn trips(&self, counted: Counted, given: Given) -> Value {
        let (b, [value, end]) = (self.b, counted.operands.map(|it| self.at_start(self.value(it), given)));
        let repeats = b.select(b.icmp(counted.test, value, end), b.sub(end, value), end.ty().zero());
        b.add(if end.ty() == b.int(64) { repeats } else { b.cast(Cast::ZExt, repeats, b.int(64)) }, b.i64(1))
    }

    /// Has the copy apply what waits on each way out. The function is in LCSSA form, so only phis there use its values.
    fn end_at_exits(&self, copy: &Copies, delay: Value) {
        for &block in &self.blocks {
            let terminator = copy.block(block).terminator().expect("a block has a terminator");
            let old = block.terminator().expect("a block has a terminator");
            for exit in old.successors().into_iter().filter(|it| !self.blocks.contains(it)).collect::<IndexSet<_>>() {
                let ending = self.b.add_block(self.lifted.llvm);
                terminator.redirect(exit, ending);
                self.move_to(ending, old);
                self.call("delay_end", self.b.void(), &[delay]);
                self.b.jump(exit);
                for phi in exit.instructions().into_iter().filter(|it| it.is(&[Opcode::LLVMPHI])) {
                    let incoming = phi.incoming().into_iter().find(|it| it.0 == block).expect("it is a predecessor");
                    phi.add_incoming(copy.of(incoming.1), ending);
                }
            }
        }
    }

    /// Tells the runtime of each access outside the innermost loop, before it happens.
    fn announce_accesses(&self, copy: &Copies, delay: Value) {
        let (b, function) = (self.b, &self.lifted.function);
        let size = |ty: Ty| b.i64(self.layout.store_size(ty).expect("what is lifted as an access has a size") as i64);
        for &block in self.nest.blocks.iter().filter(|&&block| block != self.nest.loops[2].header) {
            for old in self.lifted.blocks[block].instructions() {
                let kinds = function.blocks[block].instructions.iter().filter(|&&id| self.value(id) == old);
                let transfer = kinds
                    .map(|&id| &function.values[id].kind)
                    .find(|it| matches!(it, ValueKind::Fill { .. } | ValueKind::Copy { .. }));
                if transfer.is_none() && !old.is(&[Opcode::LLVMLoad, Opcode::LLVMStore]) {
                    continue;
                }
                let operands = copy.of(old).operands();
                b.move_before(copy.of(old));
                self.locate(old);
                let announce =
                    |name: &str, pointer: Value, size: Value| _ = self.call(name, b.void(), &[delay, pointer, size]);
                match transfer {
                    None if old.is(&[Opcode::LLVMLoad]) => announce("delay_read", operands[0], size(old.ty())),
                    None => announce("delay_write", operands[1], size(operands[0].ty())),
                    Some(kind) => {
                        let is_wide = operands[2].ty() == b.int(64);
                        let length = if is_wide { operands[2] } else { b.cast(Cast::ZExt, operands[2], b.int(64)) };
                        announce("delay_write", operands[0], length);
                        if matches!(kind, ValueKind::Copy { .. }) {
                            announce("delay_read", operands[1], length);
                        }
                    }
                }
            }
        }
    }

    /// Has the innermost loop run only as many iterations as the runtime says.
    fn shorten_update(&self, copy: &Copies, delay: Value) {
        let (b, columns) = (self.b, self.lifted.blocks[self.nest.loops[2].header]);
        let (body, [store, pivot, factor]) =
            (copy.block(columns), [self.nest.store, self.nest.pivot, self.nest.factor].map(|it| self.value(it)));
        let entering = body
            .entering_terminators()
            .into_iter()
            .find(|it| it.containing_block() != body)
            .expect("a loop is entered");
        b.move_before(entering);
        self.locate(store);
        let is_inside = |it: Value| it.is_instruction() && it.containing_block() == columns;
        let given = |it: Value| (!is_inside(it)).then(|| copy.of(it));
        let (factor, source) = match given(factor) {
            Some(factor) => (factor, b.pointer().zero()),
            None => {
                let source = self.at_start(factor.operands()[0], &given);
                self.call("delay_read", b.void(), &[delay, source, b.i64(self.bytes())]);
                (b.load(factor.ty(), source).aligned(factor.alignment()), source)
            }
        };
        let bits = b.cast(Cast::BitCast, factor, b.int(8 * self.bytes() as u32));
        let bits = if self.bytes() == 8 { bits } else { b.cast(Cast::ZExt, bits, b.int(64)) };
        let [row, pivot] = [store.operands()[1], pivot.operands()[0]].map(|it| self.at_start(it, &given));
        let arguments = [delay, row, pivot, self.trips(self.nest.loops[2], &given), b.freeze(bits), source];
        let trips = self.call("delay_update", b.int(64), &arguments);

        let (repeat, first) = (body.terminator().expect("a block has a terminator"), body.instructions()[0]);
        b.move_before(first);
        let counter = b.phi(b.int(64));
        b.move_before(repeat);
        let next = b.add(counter, b.i64(1));
        counter.add_incoming(b.i64(0), entering.containing_block());
        counter.add_incoming(next, body);
        let test = b.icmp(if repeat.successors()[0] == body { IntCompare::Ne } else { IntCompare::Eq }, next, trips);
        let old_test = repeat.branch_condition().expect("the loop ends");
        repeat.positions_of(old_test).into_iter().for_each(|position| repeat.set_operand(position, test));
    }

    /// The runtime's `update_function`.
    fn define_update(&self) -> Value {
        let (b, original, ty, bytes) = (&self.b.another(), self.lifted.llvm, self.element(), self.b.i64(self.bytes()));
        let parameters = [b.int(64), b.int(64), b.int(64), b.pointer(), b.pointer(), b.pointer()];
        let name = format!("{}{DELAYED}", original.name());
        let function = b.add_function(&name, b.void().function_returning(&parameters, false));
        inherit(function, original);
        b.add_attribute(function, "nounwind");
        (3..6).for_each(|position| b.add_parameter_attribute(function, position, "noalias"));
        b.move_to_end(b.add_block(function));
        let [rows, steps, columns, table, factors, pivots] =
            std::array::from_fn(|position| function.parameter(position));
        let (store, pivot_bytes) = (self.value(self.nest.store), b.mul(columns, bytes));
        let roles = [self.nest.old, self.nest.pivot, self.nest.factor].map(|it| self.value(it));
        walk(b, &[(rows, [b.i64(8), b.i64(self.terms.depth * self.bytes())])], [table, factors], &|[
            entry,
            factors,
        ]| {
            let row = b.load(b.pointer(), entry);
            walk(b, &[(steps, [bytes, pivot_bytes])], [factors, pivots], &|[factor, pivot]| {
                let factor = b.load(ty, factor);
                walk(b, &[(columns, [bytes, bytes])], [row, pivot], &|[element, pivot]| {
                    let values = [b.load(ty, element).aligned(store.alignment()), b.load(ty, pivot), factor];
                    let given = |it: Value| {
                        roles
                            .iter()
                            .position(|&role| role == it)
                            .map(|at| values[at])
                            .or((!it.is_instruction()).then_some(it))
                    };
                    b.store(self.formula(b, &given), element).aligned(store.alignment());
                });
            });
        });
        b.ret(None);
        function
    }

    fn formula(&self, b: &Builder, given: Given) -> Value {
        recompute(b, self.value(self.nest.store).operands()[0], &IndexMap::new(), given, &mut IndexMap::new())
    }
}

/// Copies the instructions that lead from what is `given` to a value. A phi stands for what it `starts` with.
fn recompute(
    b: &Builder,
    value: Value,
    starts: &IndexMap<Value, Value>,
    given: Given,
    known: &mut IndexMap<Value, Value>,
) -> Value {
    if let Some(known) = given(value).or(known.get(&value).copied()) {
        return known;
    }
    let mut of = |value: Value| recompute(b, value, starts, given, known);
    let new = match starts.get(&value) {
        Some(&start) => of(start),
        None => b.copy(value, &value.operands().into_iter().map(of).collect::<Vec<_>>()),
    };
    known.insert(value, new);
    new
}
