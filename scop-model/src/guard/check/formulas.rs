//! The guard's formulas as sets and piecewise affine functions, where they are such.

use super::{Checker, Result};
use crate::guard::{AssumptionKind, Definition, Formula, Step};
use crate::op::Type;
use conure_polyhedra::{Aff, Name, PwAff, Set, Tuple};

impl Checker<'_> {
    /// Some of what the tests so far say of the parameters: each conjunction, and each disjunction about `names` alone.
    pub(super) fn known(&self, names: &[Name]) -> Result<Set> {
        let mut known = Set::from_constraints(Tuple::anonymous(0), self.evidence.identities.iter().cloned())?;
        for step in self.passed() {
            let Step::Require(test, assumption) = step else { continue };
            if assumption.kind == AssumptionKind::NoAlias {
                continue;
            }
            let Some(holds) = self.truth(test, 0)? else { continue };
            if holds.disjunct_count() == 1 || holds.param_names().iter().all(|name| names.contains(name)) {
                known = known.intersect(&holds)?;
            }
        }
        Ok(known)
    }

    /// The values of `dims` counters for which a formula is true.
    pub(super) fn truth(&self, formula: &Formula, dims: usize) -> Result<Option<Set>> {
        let (parts, mut all) = match formula {
            Formula::AtLeast(left, right) | Formula::Equal(left, right) => {
                let (Some(left), Some(right)) = (self.number(left, dims)?, self.number(right, dims)?) else {
                    return Ok(None);
                };
                let is_equation = matches!(formula, Formula::Equal(..));
                return Ok(Some(if is_equation { left.eq_set(&right)? } else { left.ge_set(&right)? }));
            }
            Formula::And(parts) => (parts, Set::universe(Tuple::anonymous(dims))),
            Formula::Or(parts) => (parts, Set::empty(Tuple::anonymous(dims))),
            _ => return Ok(None),
        };
        for part in parts {
            let Some(part) = self.truth(part, dims)? else { return Ok(None) };
            all = if matches!(formula, Formula::And(_)) { all.intersect(&part)? } else { all.union(&part)? };
        }
        Ok(Some(all))
    }

    /// The value of a formula, as a function of `dims` counters.
    pub(super) fn number(&self, formula: &Formula, dims: usize) -> Result<Option<PwAff>> {
        type Combine = fn(&PwAff, &PwAff) -> conure_polyhedra::Result<PwAff>;
        let plain = |aff: Aff| Ok(Some(PwAff::new(Tuple::anonymous(dims), aff)));
        let (parts, combine): (Vec<&Formula>, Combine) = match formula {
            Formula::Constant(value) => return plain(Aff::constant(*value)),
            Formula::Counter(depth) if *depth < dims => return plain(Aff::dim(*depth)),
            Formula::Signed(id) => {
                return match (self.evidence.parameters.get(id), self.definitions[id]) {
                    (Some(name), _) => plain(Aff::param(name.clone())),
                    (None, Definition::Exact(value)) if self.guard.invariants[*id] == Type::I64 => {
                        self.number(value, dims)
                    }
                    (None, _) => plain(Aff::param(id.to_string())),
                };
            }
            Formula::Mul(factor, value) => {
                let Formula::Constant(factor) = **factor else { return Ok(None) };
                return Ok(self.number(value, dims)?.map(|value| value.map(|aff| aff * factor)));
            }
            Formula::FloorDiv(value, divisor) => {
                return Ok(self.number(value, dims)?.map(|value| value.map(|aff| aff.floor_div(*divisor))));
            }
            Formula::Select(test, then, otherwise) => {
                return match (self.truth(test, dims)?, self.number(then, dims)?, self.number(otherwise, dims)?) {
                    (Some(test), Some(then), Some(otherwise)) => Ok(Some(PwAff::select(&test, &then, &otherwise)?)),
                    _ => Ok(None),
                };
            }
            Formula::Add(left, right) => (vec![left, right], PwAff::add),
            Formula::Sub(left, right) => (vec![left, right], PwAff::sub),
            Formula::Min(parts) => (parts.iter().collect(), PwAff::min),
            Formula::Max(parts) => (parts.iter().collect(), PwAff::max),
            _ => return Ok(None),
        };
        let mut result = None;
        for part in parts {
            let Some(part) = self.number(part, dims)? else { return Ok(None) };
            result = Some(match result {
                Some(earlier) => combine(&earlier, &part)?,
                None => part,
            });
        }
        Ok(result)
    }
}
