//! A test of the guard that reads tables in the original's order.

use super::{Assumption, Column, Formula, InvariantId};

/// Reads the entries of some tables, each when the original first would, and ends at the first that fails its test.
///
/// A table may end where a bounds check fails, or where a write cuts a loop short. As the walk tests all earlier entries
/// first, the original is sure to get to each that it reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Walk {
    /// What is tested.
    pub probes: Vec<Probe>,
    /// In which rows, and in which order.
    pub course: Course,
}

/// A test of one row of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// What is loaded from the row.
    pub columns: Vec<Column>,
    /// The test, which names the row's entries by [`Formula::Entry`].
    pub test: Formula,
    /// Why it is tested.
    pub assumption: Assumption,
}

/// The loops of a [`Walk`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Course {
    /// Each in turn.
    Each(Vec<Course>),
    /// A loop that counts upwards.
    For {
        /// Names its counter in [`Formula::Counter`].
        depth: usize,
        /// The first value and the bound, inclusive.
        range: [Formula; 2],
        /// The positive step.
        step: i64,
        /// What each iteration does.
        body: Box<Course>,
    },
    /// The first if the formula is true, else the second.
    If(Formula, Box<Course>, Box<Course>),
    /// Tests one row.
    Read {
        /// The index of the probe.
        probe: usize,
        /// The row.
        row: Formula,
    },
}

impl Walk {
    pub(super) fn map_inputs(&mut self, replace: &mut dyn FnMut(InvariantId) -> InvariantId) {
        for Probe { columns, test, .. } in &mut self.probes {
            columns.iter_mut().for_each(|column| column.start = replace(column.start));
            test.map_inputs(replace);
        }
        self.course.map_inputs(replace);
    }
}

impl Course {
    fn map_inputs(&mut self, replace: &mut dyn FnMut(InvariantId) -> InvariantId) {
        match self {
            Course::Each(parts) => parts.iter_mut().for_each(|part| part.map_inputs(replace)),
            Course::For { range, body, .. } => {
                range.iter_mut().for_each(|end| end.map_inputs(replace));
                body.map_inputs(replace);
            }
            Course::If(test, then, otherwise) => {
                test.map_inputs(replace);
                then.map_inputs(replace);
                otherwise.map_inputs(replace);
            }
            Course::Read { row, .. } => row.map_inputs(replace),
        }
    }
}
