//! The small SSA IR that front ends lift their functions into.
//!
//! It is plain data. A front end keeps its own table from each id to what it stands for, and
//! describes only as much as detection needs: anything else is an opaque operation or an effect.

mod choices;
mod reachable;

pub use reachable::reachable;

use crate::op::{Flags, Op, Type};
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};
use std::fmt;

/// An argument, constant or instruction of a function. The front end knows what it stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(u32);
entity_impl!(ValueId, "v");

/// A basic block of a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "b");

/// A place in the source, from debug information.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The file, as the compiler named it.
    pub file: std::sync::Arc<str>,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 if unknown.
    pub column: u32,
}

impl Location {
    /// Whether a file, as debug information names it, belongs to a compiler's own library.
    pub fn is_library(file: &str) -> bool {
        ["/usr/include/", "/include/c++/", "/rustc/", "/rustlib/"].iter().any(|folder| file.contains(folder))
            || ["library/core/", "library/alloc/", "library/std/"].iter().any(|folder| file.starts_with(folder))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A function in valid SSA form: every definition dominates its uses.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its symbol.
    pub name: String,
    /// Its arguments and instructions, and the constants and globals that they use.
    pub values: PrimaryMap<ValueId, Value>,
    /// Its blocks. It starts at the first.
    pub blocks: PrimaryMap<BlockId, Block>,
    /// Why none of it may be transformed.
    pub veto: Option<Veto>,
    /// Whether it calls `setjmp` or the like, so that control may come back to it along no edge.
    pub may_resume: bool,
}

/// Why a whole function must stay as it is. Each prints as what the function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Veto {
    /// It is not to be optimized.
    #[error("optnone")]
    Unoptimized,
    /// It may change or read the floating-point environment.
    #[error("strictfp")]
    StrictFloats,
    /// It has no prologue.
    #[error("naked")]
    Naked,
    /// It is a coroutine that has yet to be split.
    #[error("presplitcoroutine")]
    Coroutine,
    /// It may use vector registers only where its source does.
    #[error("noimplicitfloat")]
    NoImplicitFloat,
    /// It handles an interrupt.
    #[error("interrupt")]
    Interrupt,
    /// It must keep every register.
    #[error("no_caller_saved_registers")]
    KeepsRegisters,
    /// Its target has the vector registers switched off.
    #[error("built without vector registers")]
    NoVectorRegisters,
    /// Its pointers or its byte order differ from the model's.
    #[error("not for a 64-bit little-endian CPU")]
    DataLayout,
    /// Its architecture is not supported.
    #[error("not for x86-64, AArch64, ppc64le or RISC-V 64")]
    Architecture,
    /// Which of its products are fused depends on how LLVM treats its loops, and any change could alter that.
    #[error("one with a product that the compiler may or may not fuse with its sum")]
    UncertainFusion,
}

/// Instructions that run in order, and where control goes next.
#[derive(Clone, Debug)]
pub struct Block {
    /// Its instructions, phis first.
    pub instructions: Vec<ValueId>,
    /// Where control goes next.
    pub terminator: Terminator,
    /// The place of the terminator.
    pub location: Option<Location>,
}

/// How a block ends.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Terminator {
    /// Goes to a block.
    Jump(BlockId),
    /// Goes to the first block if the value is true, else to the second.
    Branch(ValueId, BlockId, BlockId),
    /// Goes to the block of the case whose bits equal the integer's, or else to the last block.
    Switch(ValueId, Vec<(u64, BlockId)>, BlockId),
    /// Leaves the function normally.
    Return(Option<ValueId>),
    /// Never goes on: it is unreachable, or passes an exception to the caller.
    Stop,
    /// Goes where the block's last instruction, an effect, decides.
    Indirect {
        /// Where it may go normally.
        targets: Vec<BlockId>,
        /// Where it goes on an exception.
        unwind: Option<BlockId>,
    },
}

/// An argument, constant or instruction.
#[derive(Clone, Debug)]
pub struct Value {
    /// What it is.
    pub kind: ValueKind,
    /// Its type.
    pub ty: Type,
    /// The block that holds it, if it is an instruction.
    pub block: Option<BlockId>,
    /// Its place in the source.
    pub location: Option<Location>,
    /// What is known of the memory that it points to the start of.
    pub object: Option<Object>,
}

/// What a value is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ValueKind {
    /// The bits of an integer or float, zero-extended.
    Constant(u64),
    /// An argument, a global, or any other constant.
    External,
    /// A pure operation.
    Apply(Op, Flags, SmallVec<[ValueId; 3]>),
    /// A pointer moved by a number of bytes.
    Address {
        /// The pointer.
        base: ValueId,
        /// The constant part of the bytes.
        offset: i64,
        /// The rest: integers, read as signed, each with its factor.
        terms: SmallVec<[(ValueId, i64); 2]>,
    },
    /// The value that belongs to the block from which control came.
    Phi(Vec<(BlockId, ValueId)>),
    /// Reads memory.
    Load(Place),
    /// Reads memory if a truth value holds, and is unspecified otherwise.
    LoadIf(ValueId, Place),
    /// Writes a value to memory.
    Store(Place, ValueId),
    /// Sets every byte of a range: `memset`.
    Fill {
        /// Where the range starts.
        to: Place,
        /// The byte.
        byte: ValueId,
        /// The number of bytes, unsigned.
        length: ValueId,
    },
    /// Copies a range of bytes: `memcpy` or `memmove`.
    Copy {
        /// Where they go.
        to: Place,
        /// Where they come from.
        from: Place,
        /// The number of bytes, unsigned.
        length: ValueId,
        /// Whether the ranges may overlap in part.
        may_overlap: bool,
    },
    /// Copies one strided array to another, as Fortran's runtime library does.
    Assign(Box<Assign>),
    /// Takes memory from the heap or the stack, aligned to at most 16 bytes, in a call that may be left out.
    Allocate {
        /// The number of bytes, unsigned.
        bytes: ValueId,
        /// What it amounts to where no SCoP can do without it.
        call: Effect,
    },
    /// Gives back what was allocated at a pointer, or with [`Effect::Allocation`] all on the stack since a hint was made.
    Release(ValueId, Effect),
    /// A note to the optimizer that may be dropped, such as `llvm.assume`, with its operands.
    Hint(Vec<ValueId>),
    /// Anything that no SCoP may hold, with its operands.
    Effect(Effect, Vec<ValueId>),
}

/// An assignment of a whole array, whose elements are all read before any is written.
#[derive(Clone, Debug)]
pub struct Assign {
    /// The array that is written.
    pub to: Section,
    /// The array that is read.
    pub from: Section,
    /// The bytes in an element.
    pub element: ValueId,
    /// A truth value. Unless it holds and the extents agree, the assignment may do anything.
    pub is_plain: ValueId,
}

/// The elements of a strided array.
#[derive(Clone, Debug)]
pub struct Section {
    /// The pointer to its descriptor, which the other values are loaded from.
    pub descriptor: ValueId,
    /// The pointer to its first element.
    pub base: ValueId,
    /// Its dimensions, innermost first.
    pub dims: Vec<Dim>,
}

/// One dimension of a [`Section`].
#[derive(Clone, Copy, Debug)]
pub struct Dim {
    /// The number of elements.
    pub extent: ValueId,
    /// The bytes from one to the next.
    pub stride: ValueId,
}

/// An address in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The pointer.
    pub pointer: ValueId,
    /// Its alignment, in bytes.
    pub align: u32,
}

/// An instruction that no SCoP may hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// A call that may touch memory, throw or never return, with the callee's name if it has one.
    Call(Option<String>),
    /// A call of this function, which gives a full vector more room.
    Growth(String),
    /// A volatile access.
    Volatile,
    /// An atomic access or a fence.
    Atomic,
    /// An allocation on the stack.
    Allocation,
    /// A product of which it cannot be known whether the back end would fuse it with its sum.
    Contraction,
    /// Anything else, such as exception handling.
    Other,
}

/// What is known of the memory that a pointer points to the start of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// Which other pointers can reach it.
    pub reach: Reach,
    /// How many bytes may be loaded anywhere in the function.
    pub readable: u64,
    /// How many may be, if the pointer is not null.
    pub readable_unless_null: u64,
    /// Its exact size, which no access through this pointer leaves.
    pub bytes: Option<u64>,
    /// Whether nothing ever writes it.
    pub is_constant: bool,
    /// Whether the pointer is the constant null.
    pub is_null: bool,
}

/// Which pointers can reach an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// It comes in as a plain argument, so other plain arguments and globals may overlap it.
    #[default]
    Argument,
    /// It is a global variable, which overlaps no other.
    Global,
    /// No other argument, global or allocation overlaps it: it is allocated here, or `noalias`.
    Unique,
    /// It is `errno`, which plain arguments and globals may overlap.
    Errno,
}

impl Function {
    /// Whether its control flow may hold a cycle. This is cheap, and errs only towards `true`.
    pub fn has_loops(&self) -> bool {
        self.blocks.iter().any(|(id, block)| block.terminator.successors().iter().any(|&target| target <= id))
    }

    /// The phis of a block, each with its incoming values.
    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = (ValueId, &[(BlockId, ValueId)])> {
        self.blocks[block].instructions.iter().map_while(|&id| match &self.values[id].kind {
            ValueKind::Phi(incoming) => Some((id, incoming.as_slice())),
            _ => None,
        })
    }

    pub(crate) fn is_null(&self, value: ValueId) -> bool {
        self.values[value].object.as_ref().is_some_and(|object| object.is_null)
    }

    /// The bits of a value, if it is a constant.
    pub fn constant(&self, value: ValueId) -> Option<u64> {
        if let ValueKind::Constant(bits) = self.values[value].kind { Some(bits) } else { None }
    }
}

impl Terminator {
    /// The blocks that it may go to, each once.
    pub fn successors(&self) -> SmallVec<[BlockId; 2]> {
        let mut targets: SmallVec<[BlockId; 2]> = match self {
            Terminator::Jump(target) => smallvec![*target],
            Terminator::Branch(_, then, otherwise) => smallvec![*then, *otherwise],
            Terminator::Switch(_, cases, default) => cases.iter().map(|case| case.1).chain([*default]).collect(),
            Terminator::Return(_) | Terminator::Stop => SmallVec::new(),
            Terminator::Indirect { targets, unwind } => targets.iter().chain(unwind).copied().collect(),
        };
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    /// The value that it tests or returns.
    pub fn operand(&self) -> Option<ValueId> {
        match *self {
            Terminator::Branch(value, ..) | Terminator::Switch(value, ..) => Some(value),
            Terminator::Return(value) => value,
            _ => None,
        }
    }
}

impl ValueKind {
    /// The values that it uses.
    pub fn operands(&self) -> SmallVec<[ValueId; 3]> {
        match self {
            ValueKind::Constant(_) | ValueKind::External => SmallVec::new(),
            ValueKind::Apply(_, _, operands) => operands.clone(),
            ValueKind::Address { base, terms, .. } => [*base].into_iter().chain(terms.iter().map(|t| t.0)).collect(),
            ValueKind::Phi(incoming) => incoming.iter().map(|&(_, value)| value).collect(),
            ValueKind::Load(from) => smallvec![from.pointer],
            ValueKind::LoadIf(condition, from) => smallvec![*condition, from.pointer],
            ValueKind::Store(to, value) => smallvec![to.pointer, *value],
            ValueKind::Fill { to, byte, length } => smallvec![to.pointer, *byte, *length],
            ValueKind::Copy { to, from, length, .. } => smallvec![to.pointer, from.pointer, *length],
            ValueKind::Assign(assign) => {
                let dims = assign.to.dims.iter().chain(&assign.from.dims).flat_map(|dim| [dim.extent, dim.stride]);
                dims.chain([assign.to.base, assign.from.base, assign.element, assign.is_plain]).collect()
            }
            ValueKind::Allocate { bytes: operand, .. } | ValueKind::Release(operand, _) => smallvec![*operand],
            ValueKind::Hint(operands) | ValueKind::Effect(_, operands) => operands.as_slice().into(),
        }
    }

    /// The memory that it writes.
    pub(crate) fn destination(&self) -> Option<Place> {
        match *self {
            ValueKind::Store(to, _) | ValueKind::Fill { to, .. } | ValueKind::Copy { to, .. } => Some(to),
            ValueKind::Assign(ref assign) => Some(Place { pointer: assign.to.base, align: 1 }),
            _ => None,
        }
    }

    /// Whether it moves many bytes at once, and so stands for loops.
    pub(crate) fn is_transfer(&self) -> bool {
        matches!(self, ValueKind::Fill { .. } | ValueKind::Copy { .. } | ValueKind::Assign(_))
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Effect::Call(Some(name)) => write!(f, "a call of `{name}`, which may have side effects"),
            Effect::Call(None) => f.write_str("an indirect call or inline assembly"),
            Effect::Growth(_) => f.write_str("a call that makes a vector grow"),
            Effect::Volatile => f.write_str("a volatile access"),
            Effect::Atomic => f.write_str("an atomic operation"),
            Effect::Allocation => f.write_str("an allocation on the stack"),
            Effect::Contraction => f.write_str("a product that the compiler may or may not fuse with its sum"),
            Effect::Other => f.write_str("an instruction that cannot be modelled"),
        }
    }
}
