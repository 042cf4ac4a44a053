//! What a plan is made of. `docs/plans.md` gives each step's text.

use conure_polyhedra::{Aff, Constraint, Name};
use conure_scop_model::{ArrayId, Loop, LoopKind, NodeId, RegisterTile};

/// How to order the instances of a nest. It prints as text, and parses back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub(crate) steps: Vec<Step>,
    /// These run in turn inside the steps' loops. Without any, the pieces do.
    pub(crate) inside: Vec<Part>,
}

/// A plan for the pieces that it selects, unless an earlier part has taken them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    pub pieces: Vec<Selector>,
    pub plan: Plan,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// Opens one loop.
    Tile(Tile),
    /// Opens a loop over the sum of two tile numbers, and inside it one over the first of them.
    Wavefront { first: Tiled<Along>, second: Tiled<Along>, binding: Binding },
    /// Divides the instances of some pieces. The parts are labelled with `name` and their numbers.
    Split { pieces: Selector, cut: Cut, name: u32 },
    /// Has a piece read operands from buffers, and adds a piece that fills them.
    Pack(Pack),
    /// Repeats the rest of the plan for each value of a function, from zero.
    Unroll { along: Along, count: u32 },
    /// Opens all loops that are left.
    RegisterTile(RegisterTiling),
}

/// Tiles of `size` values along a function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tiled<A> {
    pub along: A,
    pub size: u32,
}

/// A loop over tiles along a function, or over its values if their size is 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tile {
    pub along: Along,
    pub size: u32,
    pub purpose: TilePurpose,
    pub binding: Binding,
    /// Whether the GPU threads of a block wait for each other after it.
    pub has_barrier: bool,
    /// The loop of the source that it stands for, with the pragmas that are left for LLVM.
    pub source: Option<Box<Loop>>,
}

/// What a loop is for. It changes no code, but decides how the loop is reported and how much gain the plan must show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TilePurpose {
    /// An ordinary loop, or one over strips for a register tile or a thread.
    Plain,
    Cache,
    /// It spans several steps of a time loop.
    Time,
    /// Nests that had loops of their own share it.
    Fusion,
}

/// How the iterations of a loop run. See [`LoopKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    Serial,
    Cold,
    Independent,
    Threads { min_work: u32 },
    Doacross { min_work: u32 },
    Stages { gap: u32 },
    GpuBlocks,
    GpuThreads { count: u32 },
}

/// An affine function of each piece's dimensions. The first selector that matches a piece gives its function.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Along(pub Vec<(Selector, Aff)>);

/// The pieces of one statement or of any, with one label or any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Selector {
    pub statement: Option<Name>,
    pub label: Option<Label>,
}

/// Marks what one step has made of a piece, and all that later steps make of that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub name: u32,
    pub part: u32,
}

/// How to divide a piece.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cut {
    /// Into the conjunctions of its domain.
    Convex,
    /// Into where a function is negative, zero and positive.
    At(Aff),
    /// Into where all bounds hold, and convex parts of the rest.
    Peel(Vec<Constraint>),
    /// By each bound in turn. Where all hold comes first.
    Grid(Vec<Constraint>),
}

/// Buffers that are local to the innermost loop so far, one for each operand.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pack {
    pub piece: Selector,
    pub operands: Vec<Operand>,
    /// The operands must not vary along a free dimension that has no axis.
    pub layout: Vec<Axis>,
    pub prefetch: Option<Prefetch>,
    /// Whether the copy takes the place of the operands in the dependences. Otherwise it runs ahead of all else in that loop.
    pub is_snapshot: bool,
    /// The copy is labelled with this and zero.
    pub name: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    /// Each load from an array.
    Array(ArrayId),
    Node(NodeId),
}

/// A subscript of a buffer, from a dimension. If no loop so far has tiled that, an offset is into its whole range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    /// The offset in the tile. The buffer has room for `padding` more elements.
    Offset { dim: usize, padding: u32 },
    /// The number of the strip of `width` values, within the tile.
    Strip { dim: usize, width: u32 },
    /// The offset in that strip.
    Lane { dim: usize, width: u32 },
}

/// Each strip of `width` along `during` prefetches one row of the operands' next tile along `ahead`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Prefetch {
    pub ahead: usize,
    pub during: usize,
    pub width: u32,
}

/// A [`RegisterTile`] and its loops. Rows and lanes get loops over their strips, unless some loop so far is one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RegisterTiling {
    pub shape: RegisterTile,
    pub rows: Option<Along>,
    pub lanes: Option<Along>,
    /// The loops inside the strips. If the rows or lanes run along the last, that one steps over whole strips.
    pub loops: Vec<Along>,
    /// The arrays to prefetch.
    pub streams: Vec<ArrayId>,
}

impl Plan {
    /// Whether a step of it, or of a plan inside it, passes a test.
    pub(crate) fn has_step(&self, test: &impl Fn(&Step) -> bool) -> bool {
        self.steps.iter().any(test) || self.inside.iter().any(|part| part.plan.has_step(test))
    }

    pub(crate) fn has_loops(&self) -> bool {
        self.has_step(&Step::opens_loops)
    }

    pub(crate) fn is_for_gpu(&self) -> bool {
        self.has_step(&|step| step.binding().is_some_and(|binding| binding.kind().is_on_gpu()))
    }

    pub(crate) fn has_threads(&self) -> bool {
        self.has_step(&|step| step.binding().is_some_and(Binding::has_threads))
    }
}

impl Step {
    pub fn opens_loops(&self) -> bool {
        match self {
            Step::Tile(_) | Step::Wavefront { .. } | Step::RegisterTile(_) => true,
            Step::Split { .. } | Step::Pack(_) | Step::Unroll { .. } => false,
        }
    }

    pub fn binding(&self) -> Option<Binding> {
        match self {
            Step::Tile(Tile { binding, .. }) | Step::Wavefront { binding, .. } => Some(*binding),
            Step::Split { .. } | Step::Pack(_) | Step::Unroll { .. } | Step::RegisterTile(_) => None,
        }
    }
}

impl Tile {
    /// An ordinary loop over the values of a function.
    pub fn plain(along: Along) -> Tile {
        Tile { along, size: 1, purpose: TilePurpose::Plain, binding: Binding::Serial, has_barrier: false, source: None }
    }
}

impl Binding {
    pub fn has_threads(self) -> bool {
        self.kind().threads_from().is_some()
    }

    pub fn kind(self) -> LoopKind {
        match self {
            Binding::Serial => LoopKind::Sequential,
            Binding::Cold => LoopKind::Cold,
            Binding::Independent => LoopKind::Independent,
            Binding::Threads { min_work } => LoopKind::Threads { min_work },
            Binding::Doacross { min_work } => LoopKind::Doacross { min_work },
            Binding::Stages { gap } => LoopKind::Stages { gap },
            Binding::GpuBlocks => LoopKind::GpuBlocks,
            Binding::GpuThreads { count } => LoopKind::GpuThreads { count },
        }
    }
}

impl Along {
    /// The same function for every piece.
    pub fn uniform(aff: Aff) -> Along {
        Along(vec![(Selector::default(), aff)])
    }
}

impl Selector {
    pub fn of_statement(name: &str) -> Selector {
        Selector { statement: Some(name.into()), label: None }
    }
}
