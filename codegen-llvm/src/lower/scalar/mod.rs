//! Bounds, subscripts and operations. Each is written for one instance, and widens to a vector if an operand is one.

pub(super) mod arithmetic;
pub mod division;
pub(super) mod errno;
pub(super) mod operation;
pub(super) mod walk;

pub(super) use arithmetic::Evaluator;
