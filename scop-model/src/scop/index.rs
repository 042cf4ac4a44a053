//! Piecewise affine functions of a statement's counters.

use conure_polyhedra::{Aff, Constraint, PwAff, Result, Set, Tuple};

/// The value of the first case whose constraints all hold, or else `otherwise`.
///
/// Unlike a [`PwAff`] it is total and has no tuple, so it moves between statements by substitution.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    /// Conditions, each with its value.
    pub cases: Vec<(Vec<Constraint>, Aff)>,
    /// The value where no condition holds.
    pub otherwise: Aff,
}

impl From<Aff> for Index {
    fn from(aff: Aff) -> Index {
        Index { cases: Vec::new(), otherwise: aff }
    }
}

impl Index {
    /// A function that agrees with `function` wherever that is defined within `domain`.
    pub fn from_pw_aff(function: &PwAff, domain: &Set) -> Result<Index> {
        let function = if function.as_aff().is_some() { function.clone() } else { function.gist(domain)? };
        let Some(((_, last), others)) = function.pieces().split_last() else {
            return Ok(Aff::default().into());
        };
        let mut cases = Vec::new();
        for (set, value) in others {
            cases.extend(set.constraints()?.into_iter().map(|constraints| (constraints, value.clone())));
        }
        Ok(Index { cases, otherwise: last.clone() })
    }

    /// The same function, over `tuple`.
    pub fn to_pw_aff(&self, tuple: &Tuple) -> Result<PwAff> {
        let mut function = PwAff::new(tuple.clone(), self.otherwise.clone());
        for (constraints, value) in self.cases.iter().rev() {
            let condition = Set::from_constraints(tuple.clone(), constraints.iter().cloned())?;
            function = PwAff::select(&condition, &PwAff::new(tuple.clone(), value.clone()), &function)?;
        }
        Ok(function)
    }

    /// Its one expression, if it has no cases.
    pub fn as_aff(&self) -> Option<&Aff> {
        self.cases.is_empty().then_some(&self.otherwise)
    }

    /// Every expression in it, those of the conditions too.
    pub fn affs(&self) -> impl Iterator<Item = &Aff> {
        let cases =
            self.cases.iter().flat_map(|(constraints, value)| constraints.iter().map(|c| &c.aff).chain([value]));
        cases.chain([&self.otherwise])
    }

    /// Whether it depends on a counter.
    pub fn involves_dim(&self, dim: usize) -> bool {
        self.affs().any(|aff| aff.involves_dim(dim))
    }

    /// Replaces counter `i` by `dims[i]`.
    pub fn substitute(&self, dims: &[Aff]) -> Index {
        let constraint = |c: &Constraint| Constraint { aff: c.aff.substitute(dims), is_equality: c.is_equality };
        let case = |(constraints, value): &(Vec<Constraint>, Aff)| {
            (constraints.iter().map(constraint).collect(), value.substitute(dims))
        };
        Index { cases: self.cases.iter().map(case).collect(), otherwise: self.otherwise.substitute(dims) }
    }
}
