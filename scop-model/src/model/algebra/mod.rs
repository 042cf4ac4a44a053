//! The values that the model builder computes with. None of them knows the region.
//!
//! A *polynomial* has exact integer coefficients. Its variables are *symbols* (invariant integers), *bases* (invariant
//! pointers), *counters* (the iterations that an enclosing loop has finished), and compound ones such as floors. A
//! *condition* joins comparisons `poly >= 0` with "and" and "or". A polynomial is *affine* if no term multiplies a
//! counter by another variable: `2·i + n·m` is, and `n·i` is not.
//!
//! `i < n ? i : 0` is the polynomial `select(n - i - 1 >= 0, i, 0)`. So polynomials and conditions are one recursive
//! type, and their two files import each other.

mod affine;
mod condition;
mod formula;
pub(super) mod limits;
mod poly;
mod range;

pub(super) use affine::{first_fork, is_affine, is_affine_condition};
pub(super) use condition::Condition;
pub(super) use formula::{formula, test_formula};
pub(super) use poly::{ColumnId, Field, Monomial, Poly, Reading, Select, Term, Var, power_of_two};
pub(super) use range::{Range, bits_of, sign_extend};
