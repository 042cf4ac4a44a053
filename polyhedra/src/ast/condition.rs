//! Conditions on counters and parameters, in a normal form.

use super::Expr;
use crate::{Aff, Atom, Constraint, Int};

/// What a condition says of its expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    NotNegative,
    Zero,
    MultipleOf(Int),
}

/// The variables that a condition bounds from below, and from above. Several may share a bit.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sides {
    pub below: u64,
    pub above: u64,
}

/// A condition that is neither plainly true nor plainly false.
#[derive(Clone, Debug)]
pub(super) struct Condition {
    pub aff: Aff,
    pub kind: Kind,
    /// The depth of the counter whose conditions imply this one, if any do. Then it need never be tested.
    pub derived_at: Option<usize>,
    pub sides: Sides,
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        self.sides.below == other.sides.below && self.aff == other.aff && self.kind == other.kind
    }
}

/// One more than the depth of the innermost counter in `aff`.
pub(super) fn level_of(aff: &Aff) -> usize {
    let mut level = 0;
    aff.for_each_variable(&mut |atom| {
        if let Atom::Dim(dim) = atom {
            level = level.max(dim + 1);
        }
    });
    level
}

pub(super) fn is_opposite(a: &Aff, b: &Aff) -> bool {
    a.terms().len() == b.terms().len()
        && a.terms().iter().zip(b.terms()).all(|(a, b)| (&a.1 + &b.1).is_zero() && a.0 == b.0)
}

pub(super) fn common_factor(aff: &Aff, start: Int) -> Int {
    aff.terms().iter().fold(start, |common, (_, factor)| if common == 1 { common } else { common.gcd(factor) })
}

impl Condition {
    /// The normal form, or else whether the condition plainly holds.
    pub fn new(mut aff: Aff, mut kind: Kind, derived_at: Option<usize>) -> Result<Condition, bool> {
        let mut common = Int::ZERO;
        if let Kind::MultipleOf(modulus) = &kind {
            let half = (modulus - 1).floor_div(&Int::from(2));
            let terms =
                aff.terms().iter().map(|(atom, factor)| (atom.clone(), (factor + &half).floor_mod(modulus) - &half));
            aff = Aff::from_terms(terms.collect(), aff.constant_term().floor_mod(modulus));
            common = modulus.clone();
        }
        if let Some(value) = aff.as_constant() {
            return Err(value.is_zero() || (kind == Kind::NotNegative && value.is_positive()));
        }
        let common = common_factor(&aff, common);
        if common != 1 {
            if kind != Kind::NotNegative && !aff.constant_term().floor_mod(&common).is_zero() {
                return Err(false);
            }
            aff = aff.floor_div(&common);
            if let Kind::MultipleOf(modulus) = &mut kind {
                *modulus = modulus.floor_div(&common);
            }
        }
        if kind != Kind::NotNegative && aff.terms().last().is_some_and(|(_, factor)| factor.is_negative()) {
            return Condition::new(-aff, kind, derived_at);
        }
        let mut sides = Sides::default();
        if !matches!(kind, Kind::MultipleOf(_)) {
            sides.add(&aff, true, kind == Kind::Zero);
        }
        Ok(Condition { aff, kind, derived_at, sides })
    }

    pub fn not_negative(aff: Aff) -> Result<Condition, bool> {
        Condition::new(aff, Kind::NotNegative, None)
    }

    /// The same kind of condition on another expression.
    pub fn on(&self, aff: Aff) -> Result<Condition, bool> {
        Condition::new(aff, self.kind.clone(), self.derived_at)
    }

    /// The opposite of an inequality.
    pub fn negated(&self) -> Condition {
        let sides = Sides { below: self.sides.above, above: self.sides.below };
        Condition { aff: -&self.aff - 1, kind: Kind::NotNegative, derived_at: None, sides }
    }

    /// An equality as two inequalities, and anything else as itself.
    pub fn halves(&self) -> impl Iterator<Item = Condition> + use<> {
        let half = |aff| Condition::new(aff, Kind::NotNegative, self.derived_at).ok();
        let halves = if self.kind == Kind::Zero {
            [half(self.aff.clone()), half(-&self.aff)]
        } else {
            [Some(self.clone()), None]
        };
        halves.into_iter().flatten()
    }

    /// Whether the counter at `depth` occurs, and only outside floors.
    pub fn is_linear_in(&self, depth: usize) -> bool {
        let is_in_floor =
            |(atom, _): &(Atom, Int)| matches!(atom, Atom::Floor(floor) if floor.numerator.involves_dim(depth));
        !self.aff.coefficient(depth).is_zero() && !self.aff.terms().iter().any(is_in_floor)
    }

    /// Whether it is an inequality or an equality that can bound the loop at `depth`.
    pub fn bounds(&self, depth: usize) -> bool {
        !matches!(self.kind, Kind::MultipleOf(_)) && self.is_linear_in(depth)
    }

    /// The counter's coefficient, and the rest of the expression.
    pub fn split(&self, depth: usize) -> (Int, Aff) {
        let rest = self.aff.terms().iter().filter(|(atom, _)| *atom != Atom::Dim(depth)).cloned().collect();
        (self.aff.coefficient(depth), Aff::from_terms(rest, self.aff.constant_term().clone()))
    }

    pub fn has_same_terms(&self, other: &Condition) -> bool {
        self.sides.below | self.sides.above == other.sides.below | other.sides.above
            && self.aff.terms() == other.aff.terms()
    }

    /// Whether `other` follows from this condition alone, by a look at the two.
    pub fn plainly_implies(&self, other: &Condition) -> bool {
        if other.sides.below & !self.sides.below != 0 || other.sides.above & !self.sides.above != 0 {
            return false;
        }
        let (own, wanted) = (self.aff.constant_term(), other.aff.constant_term());
        match (&self.kind, &other.kind) {
            (Kind::NotNegative | Kind::Zero, Kind::NotNegative) if self.has_same_terms(other) => own <= wanted,
            (Kind::Zero, Kind::NotNegative) => is_opposite(&self.aff, &other.aff) && !(own + wanted).is_negative(),
            (Kind::Zero, Kind::Zero) => self.aff == other.aff,
            (Kind::MultipleOf(large), Kind::MultipleOf(small)) if large.floor_mod(small).is_zero() => {
                [&self.aff - &other.aff, &self.aff + &other.aff]
                    .into_iter()
                    .any(|aff| matches!(other.on(aff), Err(true)))
            }
            _ => false,
        }
    }

    pub fn to_constraint(&self) -> Constraint {
        match &self.kind {
            Kind::MultipleOf(modulus) => Constraint { aff: self.aff.modulo(modulus), is_equality: true },
            kind => Constraint { aff: self.aff.clone(), is_equality: *kind == Kind::Zero },
        }
    }

    pub fn to_expr(&self) -> Expr {
        match &self.kind {
            Kind::MultipleOf(modulus) => Expr::Equal(
                Expr::Mod(Expr::from_aff(&self.aff).into(), modulus.clone()).into(),
                Expr::Constant(Int::ZERO).into(),
            ),
            kind => Expr::comparison(&self.aff, *kind == Kind::Zero),
        }
    }

    /// Adds the condition to a list in which no two are parallel. Returns false if they plainly contradict each other.
    pub fn insert_into(self, list: &mut Vec<Condition>) -> bool {
        if let Some(known) = list.iter_mut().find(|known| known.plainly_implies(&self)) {
            if *known == self {
                known.derived_at = known.derived_at.or(self.derived_at);
            }
            return true;
        }
        list.retain(|known| !self.plainly_implies(known));
        let is_facing = |known: &Condition| known.sides.below == self.sides.above && is_opposite(&known.aff, &self.aff);
        if self.kind == Kind::NotNegative
            && let Some(at) = list.iter().position(|known| known.kind == Kind::NotNegative && is_facing(known))
        {
            let room = list[at].aff.constant_term() + self.aff.constant_term();
            if room.is_zero() {
                let derived_at = list.remove(at).derived_at.and(self.derived_at);
                list.extend(Condition::new(self.aff, Kind::Zero, derived_at));
                return true;
            } else if room.is_negative() {
                return false;
            }
        }
        list.push(self);
        true
    }
}

impl Sides {
    fn add(&mut self, aff: &Aff, is_positive: bool, is_two_sided: bool) {
        for (atom, factor) in aff.terms() {
            let rises = factor.is_positive() == is_positive;
            let bit = match atom {
                Atom::Dim(dim) => dim % 32,
                Atom::Param(name) => 32 + name.bytes().fold(0, |hash, byte| (hash * 7 + usize::from(byte)) % 32),
                Atom::Floor(floor) => {
                    self.add(&floor.numerator, rises, is_two_sided);
                    continue;
                }
            };
            self.below |= u64::from(rises || is_two_sided) << bit;
            self.above |= u64::from(!rises || is_two_sided) << bit;
        }
    }
}

/// Replaces the counter at `depth` in a list. Returns false if a condition plainly fails.
pub(super) fn assign_in(list: &mut Vec<Condition>, depth: usize, value: &Aff) -> bool {
    let changed: Vec<Condition> = list.extract_if(.., |condition| condition.aff.involves_dim(depth)).collect();
    changed.into_iter().all(|condition| {
        condition.on(condition.aff.with_dim(depth, value)).map_or_else(|holds| holds, |new| new.insert_into(list))
    })
}
