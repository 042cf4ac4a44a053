//! The intervals of lanes, rows or iterations that run in a register tile.

use conure_polyhedra::{Aff, Constraint, Error, Result, Set};

/// An interval of one dimension, given those before it. No expression involves the dimension itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lanes {
    /// It is empty unless all of these are non-negative.
    pub conditions: Vec<Aff>,
    /// Its lower bounds.
    pub first: Vec<Aff>,
    /// Its inclusive upper bounds.
    pub last: Vec<Aff>,
}

impl Lanes {
    /// Solves inequalities for `dim`.
    pub(super) fn solve(inequalities: impl IntoIterator<Item = Aff>, dim: usize) -> Result<Lanes> {
        let mut lanes = Lanes::default();
        for aff in inequalities {
            let factor = aff.coefficient(dim);
            let rest = &aff - Aff::dim(dim) * &factor;
            if rest.involves_dim(dim) {
                return Err(Error::Invalid("a register tile has a stride".into()));
            }
            let (list, bound) = if factor.is_zero() {
                (&mut lanes.conditions, rest)
            } else if factor.is_positive() {
                (&mut lanes.first, -rest.floor_div(factor))
            } else {
                (&mut lanes.last, rest.floor_div(-factor))
            };
            if !list.contains(&bound) {
                list.push(bound);
            }
        }
        Ok(lanes)
    }

    /// The lanes that run in any of `rows` rows along dimension `row`, if all rows that run at all have the same.
    pub(super) fn in_any_row(&self, row: usize, rows: u32) -> Option<Lanes> {
        if self.first.iter().chain(&self.last).any(|bound| bound.involves_dim(row)) {
            return None;
        }
        let (mut lower, mut upper) = (vec![Aff::dim(row)], vec![-Aff::dim(row) + i64::from(rows - 1)]);
        let mut conditions = Vec::new();
        for aff in &self.conditions {
            let factor = aff.coefficient(row);
            if (aff - Aff::dim(row) * &factor).involves_dim(row) {
                return None;
            }
            match factor.to_i64()? {
                0 => conditions.push(aff.clone()),
                1 => lower.push(aff.clone()),
                -1 => upper.push(aff.clone()),
                _ => return None,
            }
        }
        conditions.extend(lower.iter().flat_map(|lower| upper.iter().map(move |upper| lower + upper)));
        Some(Lanes { conditions, ..self.clone() })
    }

    /// All its expressions.
    pub fn affs(&self) -> impl Iterator<Item = &Aff> {
        self.conditions.iter().chain(&self.first).chain(&self.last)
    }
}

/// The disjuncts of a set, each as expressions that are non-negative on it.
pub(super) fn inequalities(set: &Set) -> Result<Vec<Vec<Aff>>> {
    let sides = |Constraint { aff, is_equality }| is_equality.then(|| -&aff).into_iter().chain([aff]);
    Ok(set.constraints()?.into_iter().map(|conjunction| conjunction.into_iter().flat_map(sides).collect()).collect())
}
