//! Solving for one dimension of an expression, and replacing it.

use crate::{Aff, Atom};

impl Aff {
    /// The value of `dim` at which this is zero, if that takes no division.
    pub(crate) fn solve_for(&self, dim: usize) -> Option<Aff> {
        let factor = self.coefficient(dim);
        (factor.abs() == 1).then(|| Aff::dim(dim).add_scaled(&-factor, self)).filter(|value| !value.involves_dim(dim))
    }

    /// The expression with `value` for `dim`.
    pub(crate) fn with_dim(&self, dim: usize, value: &Aff) -> Aff {
        self.replace(&|atom| (*atom == Atom::Dim(dim)).then(|| value.clone()))
    }

    /// Replaces `dim` by `value`.
    pub(crate) fn assign(&mut self, dim: usize, value: &Aff) {
        if self.involves_dim(dim) {
            *self = self.with_dim(dim, value);
        }
    }
}
