//! A SCoP with loops on a GPU, as the programs that a back end emits and the interpreter runs.
//!
//! ```text
//! copy in -> upload -> host loops, which launch kernels -> download -> copy out
//! ```
//!
//! Kernels work on *mirrors*: dense boxes around the elements that the SCoP touches. A mirror has a copy on the device, and one
//! on the host through which its elements come and go. So the user's memory changes only in the last step.
//!
//! All that is particular to a GPU is settled here. A kernel is ordinary [`Code`] for one thread, over parameters for the
//! thread's number and for the counters of the loops around it. After Verdoolaege and others, "Polyhedral parallel code
//! generation for CUDA" (2013).

mod kernel;
mod mirror;
mod registers;
mod threads;

use crate::guard::InvariantId;
use crate::op::Type;
use crate::program::Code;
use crate::{ArrayId, Body, Scop, Statement};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Name, Result, Set, Tuple};
use indexmap::IndexMap;

/// The most threads in a block.
pub const MOST_THREADS: u32 = 256;
/// The threads that run in lock step. No block has fewer: that would save nothing, and PoCL 7.1 miscompiles blocks of one.
pub const WARP: u32 = 32;

/// The elements of one array or scalar that the device needs.
#[derive(Clone, Debug)]
pub struct Footprint {
    /// No scratch array.
    pub array: ArrayId,
    /// All that may be loaded or stored.
    pub touched: Set,
    /// Those whose values go to the device.
    pub incoming: Set,
    /// Those whose values come back.
    pub outgoing: Set,
}

/// Where an array of the kernels lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// In the device's memory.
    Global,
    /// Each block has its own, on the chip.
    Shared,
    /// Each thread has its own.
    Private,
}

/// An array in the device's memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Buffer {
    /// A scratch array.
    pub array: ArrayId,
    /// Whether the host's copy goes to the device before the first kernel.
    pub is_uploaded: bool,
    /// Whether the device's comes back after the last.
    pub is_downloaded: bool,
}

/// A loop whose iterations are the blocks of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GridAxis {
    /// The parameter for its counter.
    pub counter: InvariantId,
    /// The first value.
    pub first: Expr,
    /// The number of values, which is not negative.
    pub count: Expr,
}

/// What each thread of one launch runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// The parameters that take the arguments of a launch: the counters of the host's loops.
    pub counters: Vec<InvariantId>,
    /// Outermost first.
    pub grid: Vec<GridAxis>,
    /// Those of a block.
    pub threads: u32,
    /// All threads of a block reach each barrier in it.
    pub code: Code,
    /// The arrays that it touches.
    pub arrays: IndexMap<ArrayId, Space>,
    /// The values that it needs from the host.
    pub inputs: Vec<InvariantId>,
}

/// All that runs in place of a SCoP's program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Offload {
    /// The SCoP with the further arrays, parameters and statements that the programs here name. Its own order means nothing.
    pub scop: Scop,
    /// The parameters that give the mirrors their shapes, each with its value.
    pub shapes: Vec<(InvariantId, Expr)>,
    /// The arrays in the device's memory.
    pub buffers: Vec<Buffer>,
    /// Fills the host's copies of the mirrors.
    pub copy_in: Code,
    /// The host's loops. Each statement in them is the launch of the kernel with its index.
    pub launches: Code,
    /// The kernels.
    pub kernels: Vec<Kernel>,
    /// Writes the user's memory and the outputs.
    pub copy_out: Code,
    /// A mirror of one integer, which is not zero at the end if the nest would have set `errno`. It must then run on the host.
    pub error: Option<ArrayId>,
    /// The parameter for a thread's number in its block.
    pub thread: InvariantId,
    /// The index of the statement that stands for a barrier.
    pub barrier: usize,
}

impl Offload {
    /// Takes on trust all that the legality checker proves of `scop` and of the `footprints`.
    pub fn new(scop: &Scop, footprints: &[Footprint]) -> Result<Offload> {
        let mut extended = scop.clone();
        let mirrors = mirror::Mirrors::new(&mut extended, footprints)?;
        let thread = param(&mut extended, threads::THREAD).0;
        let barrier = add_statement(&mut extended, 0, Body::new());
        let (launches, kernels) = kernel::split(&mut extended, scop.statements.len(), barrier)?;
        let mirror::Mirrors { shapes, mut buffers, copy_in, copy_out, error } = mirrors;
        for (&array, &space) in kernels.iter().flat_map(|kernel| &kernel.arrays) {
            if space == Space::Global && buffers.iter().all(|buffer| buffer.array != array) {
                buffers.push(Buffer { array, is_uploaded: false, is_downloaded: false });
            }
        }
        Ok(Offload { scop: extended, shapes, buffers, copy_in, launches, kernels, copy_out, error, thread, barrier })
    }
}

/// The parameter of this name, which is added if it is new. None of the source's starts with an underscore.
fn param(scop: &mut Scop, name: &str) -> (InvariantId, Aff) {
    let (name, invariants) = (Name::from(name), &mut scop.guard.invariants);
    (*scop.params.entry(name.clone()).or_insert_with(|| invariants.push(Type::I64)), Aff::param(name))
}

/// Adds a body that takes so many arguments, and returns its index.
fn add_statement(scop: &mut Scop, dims: usize, body: Body) -> usize {
    let domain = Set::universe(Tuple::named(format!("_added{}", scop.statements.len()), dims));
    scop.statements.push(Statement { domain, loops: Vec::new(), body });
    scop.statements.len() - 1
}

/// The least value of a dimension, and the number of values from that to the greatest. Both are zero where the set is empty.
fn span(set: &Set, dim: usize, context: &Set) -> Result<[Expr; 2]> {
    let line = set.project_out(dim + 1, set.dims() - dim - 1)?.project_out(0, dim)?.without_floors()?;
    let line = line.intersect_params(context)?.coalesce()?;
    let is_filled = line.params()?.coalesce()?;
    let [first, last] =
        [line.dim_min(0)?, line.dim_max(0)?].map(|end| Expr::from_pw_aff(&end.coalesce()?.gist(&is_filled)?));
    let (first, test) = (first?, Expr::from_set(&is_filled.gist(context)?)?);
    let count = Expr::Add(Expr::Sub(last?.into(), first.clone().into()).into(), constant(1).into());
    Ok([first, count].map(|value| Expr::Select(test.clone().into(), value.into(), constant(0).into())))
}

fn constant(value: u32) -> Expr {
    Expr::Constant(value.into())
}

/// `code`, if all the `tests` pass.
fn guarded(tests: Vec<Expr>, code: Code) -> Code {
    if tests.is_empty() { code } else { Code::If(Expr::And(tests), code.into(), Code::Block(Vec::new()).into()) }
}
