//! The limits of the notation, applied to computed sets, so that repeated operations cannot exhaust the memory.

use super::Set;
use crate::notation::{MAX_CONJUNCTS, MAX_CONSTRAINTS, MAX_DIGITS, MAX_DISJUNCTS, MAX_NESTING, MAX_VARIABLES, within};
use crate::{Map, Result, Tuple};

/// Refuses a tuple that is too large to share a set with `params` parameters.
pub(crate) fn check_space(tuple: &Tuple, params: usize) -> Result<()> {
    within(tuple.len().saturating_add(params), MAX_VARIABLES, "the number of variables")?;
    // Pairs of empty tuples can double without gaining a variable.
    let (depth, pairs) = tuple.nesting();
    within(depth, MAX_NESTING, "the depth of nesting")?;
    within(pairs, MAX_VARIABLES, "the number of nested tuples")
}

pub(crate) fn check_disjuncts(count: usize) -> Result<()> {
    within(count, MAX_DISJUNCTS, "the number of disjuncts")
}

impl Set {
    /// The set, unless it is past a limit of the [`notation`](crate::notation).
    ///
    /// Operations that can fail apply the limits themselves. This is for the results of those that cannot, such as
    /// [`identity`](Self::identity), which doubles the dimensions.
    ///
    /// # Errors
    /// [`Error::Limit`](crate::Error::Limit), which names the limit.
    pub fn within_limits(self) -> Result<Set> {
        check_space(&self.tuple, self.params.len())?;
        check_disjuncts(self.disjunct_count())?;
        let mut total = 0;
        for poly in &self.body.polys {
            total += poly.constraint_count();
            within(poly.constraint_count(), MAX_CONJUNCTS, "the number of constraints in a disjunct")?;
            within(poly.width() - 1, MAX_VARIABLES, "the number of variables")?;
        }
        within(total, MAX_CONSTRAINTS, "the number of constraints")?;
        if let Some(table) = &self.body.table {
            within(table.most_digits(), MAX_DIGITS, "the number of digits")?;
        }
        Ok(self)
    }
}

impl Map {
    /// [`Set::within_limits`], on the pairs.
    pub fn within_limits(self) -> Result<Map> {
        self.wrap().within_limits().map(Map::of_pairs)
    }
}
