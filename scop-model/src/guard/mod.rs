//! The guard: a short program that runs before a SCoP's new code.
//!
//! It computes the *invariants* (parameters, base pointers, strides and every other value that is
//! fixed while the SCoP runs) and tests the *assumptions* under which the model is exact. Steps run
//! in order and the first failed test ends it, so a step may rely on every test before it. It loads and
//! divides only as the original would, which [`check()`] proves.

mod check;
mod describe;
mod dispatch;
pub(crate) mod evidence;
mod forecast;
mod inspection;
mod print;
mod walk;

pub use check::{Unsafe, check};
pub(crate) use dispatch::Condition;
pub use dispatch::{Dispatch, Prologue};
pub use forecast::{Forecast, Forecasts, Ranges};
pub use inspection::Inspection;
pub use walk::{Course, Probe, Walk};

use crate::ir::{Location, ValueId};
use crate::op::{Flags, Op, Type};
use cranelift_entity::{PrimaryMap, entity_impl};

/// A value that is fixed while a SCoP runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InvariantId(u32);
entity_impl!(InvariantId, "g");

/// The program that decides whether a SCoP's new code may run.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    /// The type of each invariant.
    pub invariants: PrimaryMap<InvariantId, Type>,
    /// The steps, in order. Each invariant is defined once, before its uses.
    pub steps: Vec<Step>,
}

/// One step of a guard.
#[derive(Clone, Debug)]
pub enum Step {
    /// Computes an invariant.
    Define(InvariantId, Definition),
    /// Sends execution to the original code unless the formula is true.
    Require(Formula, Assumption),
    /// Sends execution to the original code at the first entry of some tables that fails a test.
    Walk(Walk),
    /// Sends execution to the original code unless a formula is true in each row of a table.
    Scan(Scan, Assumption),
    /// Sends execution to the original code if a written row overlaps any other row, in any of these tables.
    Separate(Vec<Rows>, Assumption),
    /// Sends execution to the original code unless a test of the user's arrays is true at each point of a domain.
    Inspect(Box<Inspection>, Assumption),
}

/// One field of each row of a table that the region does not write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    /// The address of row zero's entry.
    pub start: InvariantId,
    /// The bytes from one entry to the next.
    pub pitch: i64,
    /// The type of an entry: an integer or a pointer.
    pub ty: Type,
    /// Whether an integer of fewer than 64 bits is read as unsigned.
    pub is_unsigned: bool,
}

/// A test of a table's rows, in rising order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scan {
    /// The first row and the last. The original loads from both, and from each between them.
    pub rows: [Formula; 2],
    /// What is loaded from each row.
    pub columns: Vec<Column>,
    /// The test, which names the row's entries by [`Formula::Entry`].
    pub test: Formula,
}

/// The memory behind a table of pointers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rows {
    /// The pointers.
    pub pointers: Column,
    /// The first row and the last, as in a [`Scan`].
    pub rows: [Formula; 2],
    /// From each pointer, the first byte that is accessed and the one after the last.
    pub bytes: [Formula; 2],
    /// Whether any of them is written.
    pub is_written: bool,
}

/// How an invariant is computed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    /// A value from before the region, frozen: an argument, instruction, global or constant.
    Input(ValueId),
    /// The low bits of an integer formula, or the bits of a float.
    Exact(Formula),
    /// An operation on other invariants, frozen. It is zero where `when` is false.
    Apply {
        /// The operation.
        op: Op,
        /// Its flags.
        flags: Flags,
        /// Its operands.
        operands: Vec<InvariantId>,
        /// Where the original would run it; `None` for always.
        when: Option<Formula>,
    },
    /// A load from memory that the region does not write, frozen. It is zero where `when` is false.
    Load {
        /// The pointer to load through.
        pointer: InvariantId,
        /// The alignment, in bytes.
        align: u32,
        /// Where the original would load it; `None` for always.
        when: Option<Formula>,
    },
    /// The least or the greatest entry in some rows of a table of integers, or zero if there are no rows.
    Extreme {
        /// The table.
        column: Column,
        /// The first row and the last, as in a [`Scan`].
        rows: [Formula; 2],
        /// Which of the two it is.
        is_greatest: bool,
    },
    /// The address of the calling thread's `errno`.
    Errno,
    /// A pointer to so many bytes from the heap, kept until the new code ends. The guard fails if there are none.
    Buffer(Formula),
    /// A table of pointers, on the heap like a [`Definition::Buffer`]. The guard fails if it would be huge.
    Table {
        /// What the offsets count from.
        first: InvariantId,
        /// The number of the last row, not negative.
        last: Formula,
        /// The bytes to the row that is numbered by [`Formula::Entry`] 0.
        offset: Formula,
    },
}

/// Exact integer arithmetic on invariants. Truth values are 0 and 1.
///
/// If any part leaves the range of `i64`, even in a branch of `Select`, `And` or `Or` that does not
/// decide the result, the guard fails.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    /// A number.
    Constant(i64),
    /// An integer read as signed, or a pointer's address.
    Signed(InvariantId),
    /// An integer read as unsigned.
    Unsigned(InvariantId),
    /// In a [`Scan`] or a [`Probe`], the current row's entry in one of its columns.
    Entry(usize),
    /// In a [`Course`], the counter of the loop with this depth.
    Counter(usize),
    /// A sum.
    Add(Box<Formula>, Box<Formula>),
    /// A difference.
    Sub(Box<Formula>, Box<Formula>),
    /// A product.
    Mul(Box<Formula>, Box<Formula>),
    /// A quotient by a positive number, rounded down.
    FloorDiv(Box<Formula>, i64),
    /// The smallest of one or more.
    Min(Vec<Formula>),
    /// The largest of one or more.
    Max(Vec<Formula>),
    /// The second if the first is true, else the third.
    Select(Box<Formula>, Box<Formula>, Box<Formula>),
    /// Whether the first is at least the second.
    AtLeast(Box<Formula>, Box<Formula>),
    /// Whether both are equal.
    Equal(Box<Formula>, Box<Formula>),
    /// Whether all are true.
    And(Vec<Formula>),
    /// Whether any is true.
    Or(Vec<Formula>),
}

/// Why the guard tests something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assumption {
    /// What is assumed.
    pub kind: AssumptionKind,
    /// The source that needs it.
    pub location: Option<Location>,
}

/// What a test of the guard assumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AssumptionKind {
    /// A written array overlaps no other.
    NoAlias,
    /// Integer arithmetic does not wrap, and loops end.
    NoWrap,
    /// A subscript stays within its row.
    InRange,
    /// An exit such as a failed bounds check is never taken.
    DeadExit,
    /// A run-time stride or step is one element, or as few as a version is for.
    UnitStride,
    /// A value that is reloaded, or swapped with another, stays the same.
    SameValue,
    /// The rows of a table all have one length.
    Rectangular,
    /// Parameters are small enough for the new code's own arithmetic.
    SmallParameters,
    /// What is added to a narrow factor leaves it within 16 bits. The back end tests this.
    SmallOffset,
    /// Sizes are large enough for the new code to pay.
    Profitable,
    /// Parameters lie in the context of an imported schedule.
    Imported,
    /// No test of the data skips an inner loop.
    Dense,
    /// The new code's scratch memory stays within its bound.
    SmallScratch,
    /// The processor has the instructions that the new code uses. The back end tests this.
    Processor,
    /// A GPU is at hand, and has run all kernels. The back end tests this.
    Device,
}

impl Guard {
    /// The values of the function that it takes.
    pub fn inputs(&self) -> impl Iterator<Item = ValueId> {
        self.steps.iter().filter_map(|step| match step {
            Step::Define(_, Definition::Input(input)) => Some(*input),
            _ => None,
        })
    }
}

impl Step {
    /// The invariants that it names, with repeats. An inspection also reads those behind arrays and parameters.
    pub fn inputs(&self) -> Vec<InvariantId> {
        let mut inputs = Vec::new();
        self.clone().map_inputs(&mut |id| {
            inputs.push(id);
            id
        });
        inputs
    }

    pub(crate) fn map_inputs(&mut self, replace: &mut dyn FnMut(InvariantId) -> InvariantId) {
        match self {
            Step::Define(_, definition) => definition.map_inputs(replace),
            Step::Require(formula, _) => formula.map_inputs(replace),
            Step::Scan(Scan { rows, columns, test }, _) => {
                columns.iter_mut().for_each(|column| column.start = replace(column.start));
                rows.iter_mut().chain([test]).for_each(|formula| formula.map_inputs(replace));
            }
            Step::Walk(walk) => walk.map_inputs(replace),
            Step::Inspect(inspection, _) => inspection.map_inputs(replace),
            Step::Separate(tables, _) => {
                for Rows { pointers, rows, bytes, .. } in tables {
                    pointers.start = replace(pointers.start);
                    rows.iter_mut().chain(bytes).for_each(|formula| formula.map_inputs(replace));
                }
            }
        }
    }
}

impl Definition {
    /// The invariants that it names, with repeats.
    pub(crate) fn inputs(&self) -> Vec<InvariantId> {
        Step::Define(InvariantId(0), self.clone()).inputs()
    }

    pub(crate) fn map_inputs(&mut self, replace: &mut dyn FnMut(InvariantId) -> InvariantId) {
        let (ids, formula): (&mut [InvariantId], _) = match self {
            Definition::Input(_) | Definition::Errno => (&mut [], None),
            Definition::Extreme { column, rows: [first, last], .. } => {
                first.map_inputs(replace);
                (std::slice::from_mut(&mut column.start), Some(last))
            }
            Definition::Table { first, last, offset } => {
                last.map_inputs(replace);
                (std::slice::from_mut(first), Some(offset))
            }
            Definition::Exact(formula) | Definition::Buffer(formula) => (&mut [], Some(formula)),
            Definition::Apply { operands, when, .. } => (operands, when.as_mut()),
            Definition::Load { pointer, when, .. } => (std::slice::from_mut(pointer), when.as_mut()),
        };
        ids.iter_mut().for_each(|id| *id = replace(*id));
        formula.into_iter().for_each(|formula| formula.map_inputs(replace));
    }
}

impl Formula {
    /// Whether a pointer is above null.
    pub(crate) fn is_not_null(pointer: InvariantId) -> Formula {
        Formula::AtLeast(Box::new(Formula::Signed(pointer)), Box::new(Formula::Constant(1)))
    }

    /// The invariants that it names, with repeats.
    pub fn inputs(&self) -> Vec<InvariantId> {
        Definition::Exact(self.clone()).inputs()
    }

    pub(crate) fn map_inputs(&mut self, replace: &mut dyn FnMut(InvariantId) -> InvariantId) {
        use Formula::*;
        match self {
            Constant(_) | Entry(_) | Counter(_) => {}
            Signed(id) | Unsigned(id) => *id = replace(*id),
            FloorDiv(part, _) => part.map_inputs(replace),
            Add(left, right) | Sub(left, right) | Mul(left, right) | AtLeast(left, right) | Equal(left, right) => {
                [left, right].into_iter().for_each(|part| part.map_inputs(replace));
            }
            Select(test, then, otherwise) => {
                [test, then, otherwise].into_iter().for_each(|part| part.map_inputs(replace))
            }
            Min(parts) | Max(parts) | And(parts) | Or(parts) => {
                parts.iter_mut().for_each(|part| part.map_inputs(replace))
            }
        }
    }
}
