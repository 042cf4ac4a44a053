//! Marks the loops of an instrumented program, so that `conure profile` can tell which one each thread is in.

use crate::ffi::read::Opcode;
use crate::ffi::{Block, Builder, Value};
use crate::lift::{Lifted, lift};
use crate::runtime;
use conure_scop_model::ir::BlockId;
use conure_scop_model::source::natural_loops;
use indexmap::{IndexMap, IndexSet};
use inkwell::module::Module;

/// A nest's description, and what each of its probes stands for.
#[derive(Clone)]
pub(crate) struct Roles {
    labels: IndexSet<String>,
    /// A line on the nest, and one for each role.
    pub description: Value,
    cache: Value,
}

impl Roles {
    pub fn new(b: &Builder, nest: &str, labels: IndexSet<String>) -> Roles {
        let lines: Vec<String> = labels.iter().map(|label| label.replace(['\n', '\0'], " ")).collect();
        let cache = b.add_global("conure.probes", b.pointer().array_of(labels.len() as u64).zero()).thread_local();
        Roles { description: b.add_string(&format!("{nest}\n{}", lines.join("\n"))), cache, labels }
    }

    pub fn position(&self, label: &str) -> i64 {
        self.labels.get_index_of(label).expect("all roles are named in advance") as i64
    }

    pub fn number(&self, b: &Builder, label: &str) -> Value {
        b.i64(self.position(label))
    }

    pub fn cache(&self, b: &Builder) -> Value {
        b.intrinsic("threadlocal.address", &[b.pointer()], &[self.cache])
    }

    pub fn enter(&self, b: &Builder, role: Value) -> Value {
        b.call_library(&runtime::symbol("profile_enter"), b.int(64), &[self.cache(b), self.description, role], None)
    }

    pub fn leave(&self, b: &Builder, role: Value, outside: Value, trips: Value) {
        b.call_library(&runtime::symbol("profile_leave"), b.void(), &[self.cache(b), role, outside, trips], None);
    }
}

/// The loops of one function that are to get probes.
pub struct LoopProbes {
    function: Value,
    descriptions: IndexMap<Block, String>,
}

impl LoopProbes {
    /// Takes each loop by its header, with one line that describes it. A function that must stay as it is, or may not use the C
    /// library, gets none.
    pub fn new(lifted: &Lifted, loops: impl IntoIterator<Item = (BlockId, String)>) -> LoopProbes {
        let loops = loops.into_iter().filter(|_| lifted.services.threads && lifted.function.veto.is_none());
        LoopProbes { function: lifted.llvm, descriptions: loops.map(|(id, text)| (lifted.blocks[id], text)).collect() }
    }

    /// Inserts them, once new code has been [wired](crate::wire) in. Run `mem2reg` on the function afterwards, and
    /// `always-inline` on the module.
    ///
    /// # Panics
    ///
    /// If the function is in another module.
    pub fn insert(self, module: &Module) {
        let Some(function) = self.function.as_function().filter(|_| !self.descriptions.is_empty()) else { return };
        let (b, lifted) = (Builder::new(module), lift(module, function));
        let mut loops = Vec::new();
        for natural in natural_loops(&lifted.function) {
            let header = lifted.blocks[natural.header];
            let blocks: IndexSet<Block> = natural.blocks.iter().map(|&id| lifted.blocks[id]).collect();
            let ends = || self.function.blocks().into_iter().filter_map(|block| block.terminator());
            let is_inside = |end: &Value| blocks.contains(&end.containing_block());
            let entries: Vec<Value> =
                ends().filter(|end| !is_inside(end) && end.successors().contains(&header)).collect();
            let exits = ends().filter(is_inside).flat_map(Value::successors).filter(|next| !blocks.contains(next));
            loops.extend(
                self.descriptions.get(&header).map(|text| (text, header, entries, exits.collect::<IndexSet<_>>())),
            );
        }
        // Outer loops come first, so an inner one that shares their exit is left before them.
        for (description, header, entries, exits) in loops {
            probe(&b, Roles::new(&b, description, IndexSet::from(["original".to_owned()])), header, &entries, &exits);
        }
        crate::lower::forget_purity(self.function);
        b.add_string_attribute(self.function, crate::pairs::MARK, "");
        runtime::link(&b);
    }
}

fn move_to_start(b: &Builder, block: Block) {
    let is_movable = |it: &Value| !it.is(&[Opcode::LLVMPHI, Opcode::LLVMLandingPad]);
    b.move_before(block.instructions().into_iter().find(is_movable).expect("a block has a terminator"));
}

/// `entries` are the terminators that lead into the loop. Other paths may lead to its `exits` too.
fn probe(b: &Builder, roles: Roles, header: Block, entries: &[Value], exits: &IndexSet<Block>) {
    let (word, zero) = (b.int(64), b.i64(0));
    move_to_start(b, header.function().blocks()[0]);
    let [outside, trips] = [(); 2].map(|()| b.alloca(word));
    [outside, trips].into_iter().for_each(|slot| _ = b.store(zero, slot));
    for &end in entries {
        let edges = end.successors().into_iter().filter(|&next| next == header).count();
        if edges == 1 && end.is(&[Opcode::LLVMBr, Opcode::LLVMSwitch, Opcode::LLVMInvoke]) {
            b.move_before(b.split_edge(end, header));
            b.store(roles.enter(b, zero), outside);
            b.store(zero, trips);
        }
    }
    move_to_start(b, header);
    b.store(b.add(b.load(word, trips), b.i64(1)), trips);
    for &exit in exits {
        move_to_start(b, exit);
        roles.leave(b, zero, b.load(word, outside), b.load(word, trips));
        b.store(zero, outside);
    }
}
