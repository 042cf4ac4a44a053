//! Lowers a scheduled SCoP to new functions, and wires them in beside the original.
//!
//! Each SCoP becomes an *entry* function, which runs the guard and the dispatch and allocates scratch memory, and a
//! *loops* function for each version that it may call; a nest with loops on threads becomes a *worker*. The entry returns whether
//! the new code ran, then the SCoP's outputs. The original is touched only by [`wire`].

mod arithmetic;
mod blocks;
mod body;
mod calls;
mod entry;
mod errno;
mod frame;
mod guard;
mod inspect;
mod instrument;
mod lifetimes;
mod loops;
mod memory;
mod operation;
mod pipeline;
mod prefetch;
mod quiet;
mod records;
mod scan;
mod scratch;
mod threads;
mod tile;
mod windows;
mod wire;
mod work;

pub use wire::wire;

use crate::Lifted;
use crate::ffi::{Builder, Value};
use conure_scop_model::guard::Prologue;
use conure_scop_model::ir::ValueId;
use conure_scop_model::program::Proved;
use conure_scop_model::{ArrayId, Scop, Site};
use indexmap::IndexMap;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use std::cell::{Cell, RefCell};

/// Why a SCoP was not lowered. The module is as it was, but for unused declarations.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LowerError {
    /// The SCoP holds something that the back end cannot emit.
    #[error("the back end cannot emit {0}")]
    Unsupported(&'static str),
    /// The guard's checker refused the finished guard, having accepted it as modelled: a fault in conure.
    #[error("the guard is not proved safe: {0}")]
    UnsafeGuard(conure_scop_model::guard::Unsafe),
    /// The new code did not pass LLVM's verifier: a fault in conure.
    #[error("the generated code is not valid LLVM IR")]
    Invalid,
}

type Result<T> = std::result::Result<T, LowerError>;

/// How to lower.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LowerOptions {
    /// Have the program report at exit how often the new code and the original ran.
    pub instrument: bool,
    /// How loops run on threads.
    pub threading: Threading,
}

/// How loops run on threads.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Threading {
    /// The number of threads, in place of `OMP_NUM_THREADS` or the number of cores.
    pub count: Option<u32>,
    /// How threads get their chunks.
    pub schedule: ThreadSchedule,
    /// The iterations in a chunk, in place of a share that suits the schedule.
    pub chunk: Option<u32>,
}

/// How threads get the chunks of a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThreadSchedule {
    /// Each claims another when it is free.
    #[default]
    Dynamic,
    /// They are dealt out in turn.
    Static,
}

/// The verified new code of one SCoP, not yet called from anywhere.
pub struct Generated<'a> {
    scop: &'a Scop,
    site: &'a Site,
    /// The entry first.
    functions: Vec<Value>,
    /// The values of the original that the entry takes.
    inputs: Vec<Value>,
    /// The phis of the exit block that are no outputs, each with the value that the region hands it.
    passed_through: Vec<(Value, Value)>,
    locals: Vec<lifetimes::Local>,
    /// Whether it calls the runtime, or counts its runs.
    uses_runtime: bool,
    /// The function to call at exit.
    report: Option<Value>,
}

impl Generated<'_> {
    /// Deletes the new functions, which nothing may call.
    pub fn discard(self) {
        self.functions.into_iter().for_each(Value::delete_function);
    }

    /// The new functions, for the caller to clean up with its own passes.
    pub fn functions<'ctx>(&self, _module: &Module<'ctx>) -> Vec<FunctionValue<'ctx>> {
        self.functions.iter().filter_map(|function| function.as_function()).collect()
    }
}

/// What all the new functions of one version share.
struct Unit<'a> {
    lifted: &'a Lifted,
    scop: &'a Scop,
    options: &'a LowerOptions,
    aliasing: memory::Aliasing,
    /// The local variables for which scratch memory stands in, with their bytes.
    moved: IndexMap<Value, u64>,
    /// The scratch arrays that go on the stack, with their bytes.
    on_stack: IndexMap<ArrayId, i64>,
    /// Whether any of them calls the runtime.
    uses_runtime: Cell<bool>,
    functions: Added,
    /// The function to call at exit.
    report: Cell<Option<Value>>,
}

impl Unit<'_> {
    /// The size of the local variable that a value is, if scratch memory stands in for it.
    fn moved_bytes(&self, value: ValueId) -> Option<u64> {
        self.moved.get(&self.lifted.values[value]).copied()
    }
}

/// New functions, which are deleted unless someone takes them, even in a panic.
#[derive(Default)]
struct Added(RefCell<Vec<Value>>);

impl Drop for Added {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Value::delete_function);
    }
}

/// Emits the versions of a region into new functions of `module`, and verifies them. `earlier` holds what
/// was generated for the function's earlier regions.
pub fn generate<'a>(
    module: &Module,
    lifted: &Lifted,
    proved: &'a impl Proved,
    site: &'a Site,
    earlier: &[Generated],
    options: &LowerOptions,
) -> Result<Generated<'a>> {
    let versions = proved.versions();
    let scop = &versions.first().expect("a transformed region has new loops").scop;
    let dispatches: Vec<_> = versions.iter().map(|version| &version.scop.dispatch).collect();
    let Prologue { shared, choices } = Prologue::new(&scop.guard, &dispatches);
    let guarded: Vec<Scop> =
        versions.iter().map(|version| Scop { guard: shared.clone(), ..version.scop.clone() }).collect();
    guard::check(lifted, &guarded[0], site)?;
    wire::check_inputs(lifted, scop, earlier)?;
    let passed_through = wire::check_site(lifted, scop, site)?;
    let locals = wire::locals(module, lifted, site)?;
    let builder = Builder::new(module);
    let unit = |scop| Unit {
        lifted,
        scop,
        options,
        aliasing: memory::Aliasing::new(&builder, scop),
        moved: locals.iter().filter_map(|local| Some((local.alloca, local.moved_bytes?))).collect(),
        on_stack: scratch::on_stack(scop),
        uses_runtime: Cell::new(options.instrument),
        functions: Added::default(),
        report: Cell::new(None),
    };
    let units: Vec<Unit> = guarded.iter().map(unit).collect();
    let choice =
        |index: usize| entry::Choice { unit: &units[index], tests: &choices[index], code: &versions[index].code };
    let inputs = entry::emit(&(0..versions.len()).map(choice).collect::<Vec<_>>(), builder)?;
    if !units.iter().all(|unit| unit.functions.0.borrow().iter().all(|function| function.passes_verifier())) {
        return Err(LowerError::Invalid);
    }
    Ok(Generated {
        scop,
        site,
        functions: units.iter().flat_map(|unit| unit.functions.0.take()).collect(),
        inputs,
        passed_through,
        locals,
        uses_runtime: units.iter().any(|unit| unit.uses_runtime.get()),
        report: units[0].report.get(),
    })
}
