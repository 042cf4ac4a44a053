//! Conditions on polynomials, with negations pushed down to the comparisons.

use super::poly::{Poly, Var};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    NonNegative(Poly),
    /// No part is itself a conjunction.
    All(Vec<Condition>),
    /// No part is itself a disjunction.
    Any(Vec<Condition>),
}

impl Condition {
    pub const TRUE: Condition = Condition::All(Vec::new());
    pub const FALSE: Condition = Condition::Any(Vec::new());

    pub fn non_negative(poly: Poly) -> Condition {
        if let Some(value) = poly.as_constant() {
            return if value.is_negative() { Condition::FALSE } else { Condition::TRUE };
        }
        // A bound on a minimum is a bound on each of its options, or on one of them.
        for var in poly.vars() {
            if let Var::Min(options) = var
                && let Some((slope, rest)) = poly.split(var)
                && let Some(sign) = slope.as_constant()
                && poly.vars().filter(|var| matches!(var, Var::Min(_))).count() == 1
            {
                let parts = options.iter().map(|option| Condition::non_negative(&slope * option + &rest));
                return if sign.is_positive() { Condition::all(parts) } else { Condition::any_of(parts) };
            }
        }
        let divisor = poly.without_constant().content();
        Condition::NonNegative(if divisor == 1 { poly } else { poly.floor_div(&divisor) })
    }

    pub fn zero(poly: &Poly) -> Condition {
        Condition::non_negative(poly.clone()).and(Condition::non_negative(-poly))
    }

    pub fn all(parts: impl IntoIterator<Item = Condition>) -> Condition {
        Condition::join(parts, true)
    }

    pub fn any_of(parts: impl IntoIterator<Item = Condition>) -> Condition {
        Condition::join(parts, false)
    }

    pub fn and(self, other: Condition) -> Condition {
        Condition::all([self, other])
    }

    pub fn or(self, other: Condition) -> Condition {
        Condition::any_of([self, other])
    }

    fn join(parts: impl IntoIterator<Item = Condition>, is_all: bool) -> Condition {
        let connect = |parts, is_all| if is_all { Condition::All(parts) } else { Condition::Any(parts) };
        let mut kept: Vec<Condition> = Vec::new();
        for part in parts.into_iter().flat_map(|part| part.into_parts(is_all)) {
            if part.as_constant().is_some() {
                return part;
            }
            let mut is_new = !kept.contains(&part);
            for earlier in &mut kept {
                let (Condition::NonNegative(old), Condition::NonNegative(new)) = (earlier, &part) else { continue };
                if let Some(gap) = (new - &*old).as_constant() {
                    is_new = false;
                    if gap.is_negative() == is_all {
                        *old = new.clone();
                    }
                } else if (new + &*old).as_constant().is_some_and(|sum| if is_all { sum < 0 } else { sum >= -1 }) {
                    return connect(Vec::new(), !is_all);
                }
            }
            if is_new {
                kept.push(part);
            }
        }
        if kept.len() == 1 { kept.remove(0) } else { connect(kept, is_all) }
    }

    fn into_parts(self, is_all: bool) -> Vec<Condition> {
        match (self, is_all) {
            (Condition::All(parts), true) | (Condition::Any(parts), false) => parts,
            (other, _) => vec![other],
        }
    }

    pub fn conjuncts(&self) -> &[Condition] {
        if let Condition::All(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Condition::All(parts) if parts.is_empty() => Some(true),
            Condition::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        self.as_constant() == Some(true)
    }

    pub fn not(&self) -> Condition {
        match self {
            Condition::NonNegative(poly) => Condition::non_negative(-poly - 1),
            Condition::All(parts) => Condition::any_of(parts.iter().map(Condition::not)),
            Condition::Any(parts) => Condition::all(parts.iter().map(Condition::not)),
        }
    }

    /// Replaces each comparison.
    pub fn map(&self, replace: &mut dyn FnMut(&Poly) -> Condition) -> Condition {
        match self {
            Condition::NonNegative(poly) => replace(poly),
            Condition::All(parts) => Condition::all(parts.iter().map(|part| part.map(replace))),
            Condition::Any(parts) => Condition::any_of(parts.iter().map(|part| part.map(replace))),
        }
    }

    pub fn substitute(&self, replace: &dyn Fn(&Var) -> Option<Poly>) -> Condition {
        self.map(&mut |poly| Condition::non_negative(poly.substitute(replace)))
    }

    /// Whether any variable, at any depth, passes the test.
    pub fn any(&self, test: &mut dyn FnMut(&Var) -> bool) -> bool {
        match self {
            Condition::NonNegative(poly) => poly.any(test),
            Condition::All(parts) | Condition::Any(parts) => parts.iter().any(|part| part.any(test)),
        }
    }

    pub fn is_invariant(&self) -> bool {
        !self.any(&mut |var| !var.is_invariant())
    }

    /// Whether it has more than `most` variables, at any depth.
    pub fn is_larger_than(&self, most: usize) -> bool {
        let mut count = 0;
        self.any(&mut |_| {
            count += 1;
            count > most
        })
    }

    /// The same as a disjunction of conjunctions of `poly >= 0`, if there are at most `most` of them.
    pub fn disjuncts(&self, most: usize) -> Option<Vec<Vec<Poly>>> {
        let mut found = Vec::new();
        match self {
            Condition::NonNegative(poly) => found.push(vec![poly.clone()]),
            Condition::Any(parts) => {
                for part in parts {
                    found.extend(part.disjuncts(most)?);
                }
            }
            Condition::All(parts) => {
                found.push(Vec::new());
                for part in parts {
                    let options = part.disjuncts(most / found.len().max(1))?;
                    found =
                        found.iter().flat_map(|left| options.iter().map(|right| [&left[..], right].concat())).collect();
                }
            }
        }
        (found.len() <= most).then_some(found)
    }
}
