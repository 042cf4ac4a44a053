//! Quasi-affine expressions and the constraints made of them.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use crate::{Error, Int, Name};

/// An integer-valued quasi-affine expression: a constant plus multiples of [`Atom`]s.
///
/// It has no space. Dimensions are positions (in a map: the inputs, then the outputs) and parameters
/// are names. Terms are sorted and floors normalized, so `==` sees through most differences of spelling.
///
/// ```
/// use conure_polyhedra::Aff;
/// let i = Aff::dim(0);
/// assert_eq!((&i * 8 + 17).floor_div(4), &i * 2 + 4);
/// assert_eq!(i.floor_div(6).floor_div(10), i.floor_div(60));
/// ```
#[doc(alias = "isl_aff")]
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Aff {
    terms: Vec<(Atom, Int)>,
    constant: Int,
}

/// What a term of an [`Aff`] multiplies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// A parameter.
    Param(Name),
    /// The dimension at a position.
    Dim(usize),
    /// A quotient, rounded down.
    Floor(Arc<Floor>),
}

/// `floor(numerator / denominator)`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Floor {
    /// What is divided.
    pub numerator: Aff,
    /// The divisor, which is positive.
    pub denominator: Int,
}

/// `aff >= 0` or `aff = 0`.
#[doc(alias = "isl_constraint")]
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Constraint {
    /// What is compared with zero.
    pub aff: Aff,
    /// Whether it must equal zero, and not just reach it.
    pub is_equality: bool,
}

impl Aff {
    /// A constant.
    #[doc(alias = "val_on_domain")]
    pub fn constant(value: impl Into<Int>) -> Aff {
        Aff { terms: Vec::new(), constant: value.into() }
    }

    /// The dimension at `position`.
    #[doc(alias = "var_on_domain")]
    pub fn dim(position: usize) -> Aff {
        Aff { terms: vec![(Atom::Dim(position), Int::ONE)], constant: Int::ZERO }
    }

    /// The parameter `name`.
    #[doc(alias = "param_on_domain")]
    pub fn param(name: impl Into<Name>) -> Aff {
        Aff { terms: vec![(Atom::Param(name.into()), Int::ONE)], constant: Int::ZERO }
    }

    /// From terms that are canonical as they stand.
    pub(crate) fn from_sorted(terms: Vec<(Atom, Int)>, constant: Int) -> Aff {
        Aff { terms, constant }
    }

    /// From terms in any order, whose floors are normalized already.
    pub(crate) fn from_terms(mut terms: Vec<(Atom, Int)>, constant: Int) -> Aff {
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            if is_same {
                kept.1 += &next.1;
            }
            is_same
        });
        terms.retain(|(_, factor)| !factor.is_zero());
        Aff { terms, constant }
    }

    /// The terms, none with a zero coefficient: parameters by name, dimensions by position, then floors.
    pub fn terms(&self) -> &[(Atom, Int)] {
        &self.terms
    }

    /// The constant that is added to the terms.
    #[doc(alias = "get_constant_val")]
    pub fn constant_term(&self) -> &Int {
        &self.constant
    }

    /// The value, if there are no terms.
    #[doc(alias = "is_cst")]
    pub fn as_constant(&self) -> Option<&Int> {
        self.terms.is_empty().then_some(&self.constant)
    }

    /// The coefficient of `dim` outside floors.
    #[doc(alias = "get_coefficient_val")]
    pub fn coefficient(&self, dim: usize) -> Int {
        let term = self.terms.iter().find(|(atom, _)| matches!(atom, Atom::Dim(other) if *other == dim));
        term.map_or(Int::ZERO, |(_, factor)| factor.clone())
    }

    /// Calls `visit` on each parameter and dimension, inside floors too.
    pub(crate) fn for_each_variable<'a>(&'a self, visit: &mut impl FnMut(&'a Atom)) {
        for (atom, _) in &self.terms {
            match atom {
                Atom::Floor(floor) => floor.numerator.for_each_variable(visit),
                _ => visit(atom),
            }
        }
    }

    /// Whether `dim` occurs, inside floors too.
    #[doc(alias = "involves_dims")]
    pub fn involves_dim(&self, dim: usize) -> bool {
        let mut occurs = false;
        self.for_each_variable(&mut |atom| occurs |= matches!(atom, Atom::Dim(other) if *other == dim));
        occurs
    }

    /// Whether any term is a floor.
    pub fn has_floors(&self) -> bool {
        matches!(self.terms.last(), Some((Atom::Floor(_), _)))
    }

    /// How deeply floors are nested, and the number of terms with those inside floors.
    pub(crate) fn depth_and_size(&self) -> (usize, usize) {
        self.terms.iter().fold((0, self.terms.len()), |(depth, size), (atom, _)| {
            let Atom::Floor(floor) = atom else { return (depth, size) };
            let inner = floor.numerator.depth_and_size();
            (depth.max(1 + inner.0), size + inner.1)
        })
    }

    /// The parameters that occur, sorted.
    pub fn params(&self) -> Vec<Name> {
        let mut names = Vec::new();
        self.for_each_variable(&mut |atom| {
            if let Atom::Param(name) = atom {
                names.push(name.clone());
            }
        });
        names.sort();
        names.dedup();
        names
    }

    /// `self + factor * other`.
    pub(crate) fn add_scaled(&self, factor: &Int, other: &Aff) -> Aff {
        if factor.is_zero() {
            return self.clone();
        }
        let mut terms = Vec::with_capacity(self.terms.len() + other.terms.len());
        let mut own = self.terms.iter().peekable();
        for (atom, coefficient) in &other.terms {
            let mut sum = factor * coefficient;
            while let Some((next, own_coefficient)) = own.peek() {
                match next.cmp(atom) {
                    Ordering::Less => terms.push((next.clone(), own_coefficient.clone())),
                    Ordering::Equal => sum += own_coefficient,
                    Ordering::Greater => break,
                }
                own.next();
            }
            if !sum.is_zero() {
                terms.push((atom.clone(), sum));
            }
        }
        terms.extend(own.cloned());
        Aff { terms, constant: &self.constant + factor * &other.constant }
    }

    /// Whether nothing in it is divided by zero.
    pub(crate) fn is_defined(&self) -> bool {
        self.terms.iter().all(|(atom, _)| match atom {
            Atom::Floor(floor) => !floor.denominator.is_zero() && floor.numerator.is_defined(),
            _ => true,
        })
    }

    pub(crate) fn undefined(&self) -> Error {
        Error::Invalid(format!("{self} divides by zero"))
    }

    /// `floor(self / divisor)`.
    ///
    /// Division by zero gives an expression without a value, which operations refuse with [`Error::Invalid`].
    #[doc(alias("floor", "scale_down"))]
    pub fn floor_div(&self, divisor: impl Into<Int>) -> Aff {
        let divisor = divisor.into();
        if divisor.is_zero() {
            let floor = Atom::Floor(Arc::new(Floor { numerator: self.clone(), denominator: divisor }));
            return Aff { terms: vec![(floor, Int::ONE)], constant: Int::ZERO };
        }
        if divisor.is_negative() {
            return (-self).floor_div(-divisor);
        }
        let common = self.terms.iter().fold(divisor.clone(), |common, (_, factor)| common.gcd(factor));
        let divisor = divisor.floor_div(&common);
        let constant = self.constant.floor_div(&common);
        // Whole multiples of the divisor leave the floor; coefficients end up in (-divisor/2, divisor/2].
        let mut whole = Aff::constant(constant.floor_div(&divisor));
        let mut rest = Aff::constant(constant.floor_mod(&divisor));
        let half = (&divisor - 1).floor_div(&Int::from(2));
        for (atom, factor) in &self.terms {
            let factor = factor.floor_div(&common);
            let quotient = (&factor + &half).floor_div(&divisor);
            let remainder = factor - &quotient * &divisor;
            for (part, factor) in [(&mut whole, quotient), (&mut rest, remainder)] {
                if !factor.is_zero() {
                    part.terms.push((atom.clone(), factor));
                }
            }
        }
        match rest.terms.last() {
            None => whole,
            Some((_, last)) if last.is_negative() => whole - (-rest + Aff::constant(&divisor - 1)).floor_div(divisor),
            Some((Atom::Floor(inner), last)) if *last == 1 => {
                let inner = Arc::clone(inner);
                rest.terms.pop();
                whole + inner.numerator.add_scaled(&inner.denominator, &rest).floor_div(divisor * &inner.denominator)
            }
            Some(_) => {
                let floor = Atom::Floor(Arc::new(Floor { numerator: rest, denominator: divisor }));
                whole + Aff { terms: vec![(floor, Int::ONE)], constant: Int::ZERO }
            }
        }
    }

    /// `self mod divisor`, which for a positive divisor lies in `0..divisor`. For zero, see
    /// [`floor_div`](Self::floor_div).
    #[doc(alias = "mod_val")]
    pub fn modulo(&self, divisor: impl Into<Int>) -> Aff {
        let divisor = divisor.into();
        if divisor.is_zero() {
            return self.floor_div(divisor);
        }
        self.add_scaled(&-&divisor, &self.floor_div(&divisor))
    }

    /// Replaces each parameter and dimension for which `value` has an expression.
    pub(crate) fn replace(&self, value: &dyn Fn(&Atom) -> Option<Aff>) -> Aff {
        let (mut terms, mut constant) = (Vec::with_capacity(self.terms.len()), self.constant.clone());
        for (atom, factor) in &self.terms {
            let replacement = match atom {
                Atom::Floor(floor) => Some(floor.numerator.replace(value).floor_div(&floor.denominator)),
                _ => value(atom),
            };
            match replacement {
                None => terms.push((atom.clone(), factor.clone())),
                Some(aff) => {
                    constant += aff.constant * factor;
                    terms.extend(aff.terms.into_iter().map(|(atom, inner)| (atom, inner * factor)));
                }
            }
        }
        Aff::from_terms(terms, constant)
    }

    /// Replaces dimension `k` by `dims[k]`. Dimensions past the slice stay.
    pub fn substitute(&self, dims: &[Aff]) -> Aff {
        self.replace(&|atom| if let Atom::Dim(dim) = atom { dims.get(*dim).cloned() } else { None })
    }

    /// Replaces the parameter `name` by `value`.
    pub fn substitute_param(&self, name: &str, value: &Aff) -> Aff {
        self.replace(&|atom| matches!(atom, Atom::Param(other) if **other == *name).then(|| value.clone()))
    }

    /// Adds `by` to the position of every dimension.
    pub fn shift_dims(&self, by: usize) -> Aff {
        let shift = |atom: &Atom| match atom {
            Atom::Param(_) => atom.clone(),
            Atom::Dim(dim) => Atom::Dim(dim + by),
            Atom::Floor(floor) => {
                let (numerator, denominator) = (floor.numerator.shift_dims(by), floor.denominator.clone());
                Atom::Floor(Arc::new(Floor { numerator, denominator }))
            }
        };
        let terms = self.terms.iter().map(|(atom, factor)| (shift(atom), factor.clone())).collect();
        Aff { terms, constant: self.constant.clone() }
    }

    /// The value at a point, or `None` if a dimension or parameter has no value.
    pub fn eval(&self, dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Option<Int> {
        self.terms.iter().try_fold(self.constant.clone(), |sum, (atom, factor)| {
            let value = match atom {
                Atom::Param(name) => param(name)?,
                Atom::Dim(dim) => dims.get(*dim)?.clone(),
                Atom::Floor(floor) if floor.denominator.is_zero() => return None,
                Atom::Floor(floor) => floor.numerator.eval(dims, param)?.floor_div(&floor.denominator),
            };
            Some(sum + value * factor)
        })
    }

    /// `self >= other`.
    pub fn at_least(&self, other: impl Into<Aff>) -> Constraint {
        Constraint { aff: self - other.into(), is_equality: false }
    }

    /// `self <= other`.
    pub fn at_most(&self, other: impl Into<Aff>) -> Constraint {
        Constraint { aff: other.into() - self, is_equality: false }
    }

    /// `self > other`.
    pub fn greater_than(&self, other: impl Into<Aff>) -> Constraint {
        self.at_least(other.into() + 1)
    }

    /// `self < other`.
    pub fn less_than(&self, other: impl Into<Aff>) -> Constraint {
        self.at_most(other.into() - 1)
    }

    /// `self = other`.
    pub fn equals(&self, other: impl Into<Aff>) -> Constraint {
        Constraint { aff: self - other.into(), is_equality: true }
    }

    /// Writes the expression in isl's notation, with `dim(k)` as the name of dimension `k`.
    pub(crate) fn write(&self, f: &mut dyn fmt::Write, dim: &dyn Fn(usize) -> String) -> fmt::Result {
        let mut is_first = true;
        let mut sign = |value: &Int| match (std::mem::take(&mut is_first), value.is_negative()) {
            (true, false) => "",
            (true, true) => "-",
            (false, false) => " + ",
            (false, true) => " - ",
        };
        for (atom, factor) in &self.terms {
            f.write_str(sign(factor))?;
            if factor.abs() != 1 {
                write!(f, "{}{}", factor.abs(), if matches!(atom, Atom::Floor(_)) { "*" } else { "" })?;
            }
            match atom {
                Atom::Param(name) => f.write_str(name)?,
                Atom::Dim(position) => f.write_str(&dim(*position))?,
                Atom::Floor(floor) => {
                    f.write_str("floor((")?;
                    floor.numerator.write(f, dim)?;
                    write!(f, ")/{})", floor.denominator)?;
                }
            }
        }
        if self.terms.is_empty() || !self.constant.is_zero() {
            write!(f, "{}{}", sign(&self.constant), self.constant.abs())?;
        }
        Ok(())
    }
}

impl From<i64> for Aff {
    fn from(value: i64) -> Aff {
        Aff::constant(value)
    }
}

impl From<Int> for Aff {
    fn from(value: Int) -> Aff {
        Aff::constant(value)
    }
}

impl From<&Int> for Aff {
    fn from(value: &Int) -> Aff {
        Aff::constant(value)
    }
}

impl From<&Aff> for Aff {
    fn from(aff: &Aff) -> Aff {
        aff.clone()
    }
}

impl From<Atom> for Aff {
    fn from(atom: Atom) -> Aff {
        match atom {
            Atom::Param(name) => Aff::param(name),
            Atom::Dim(position) => Aff::dim(position),
            Atom::Floor(floor) => floor.numerator.floor_div(&floor.denominator),
        }
    }
}

macro_rules! additive {
    ($trait:ident $method:ident $sign:literal) => {
        additive!($trait $method $sign: Aff, Aff; Aff, &Aff; &Aff, Aff; &Aff, &Aff);
        impl $trait<i64> for Aff {
            type Output = Aff;
            fn $method(self, other: i64) -> Aff {
                Aff { terms: self.terms, constant: self.constant.$method(other) }
            }
        }
        impl $trait<i64> for &Aff {
            type Output = Aff;
            fn $method(self, other: i64) -> Aff {
                self.clone().$method(other)
            }
        }
    };
    ($trait:ident $method:ident $sign:literal: $($left:ty, $right:ty);*) => {$(
        impl $trait<$right> for $left {
            type Output = Aff;
            fn $method(self, other: $right) -> Aff {
                self.add_scaled(&Int::from($sign), &other)
            }
        }
    )*};
}
additive!(Add add 1);
additive!(Sub sub -1);

impl Mul<&Int> for Aff {
    type Output = Aff;
    fn mul(mut self, factor: &Int) -> Aff {
        if factor.is_zero() {
            return Aff::default();
        }
        self.terms.iter_mut().for_each(|(_, coefficient)| *coefficient *= factor);
        self.constant *= factor;
        self
    }
}

impl Mul<&Int> for &Aff {
    type Output = Aff;
    fn mul(self, factor: &Int) -> Aff {
        self.clone() * factor
    }
}

impl Mul<i64> for Aff {
    type Output = Aff;
    fn mul(self, factor: i64) -> Aff {
        self * &Int::from(factor)
    }
}

impl Mul<i64> for &Aff {
    type Output = Aff;
    fn mul(self, factor: i64) -> Aff {
        self.clone() * factor
    }
}

impl Mul<Aff> for i64 {
    type Output = Aff;
    fn mul(self, aff: Aff) -> Aff {
        aff * self
    }
}

impl Mul<&Aff> for i64 {
    type Output = Aff;
    fn mul(self, aff: &Aff) -> Aff {
        aff * self
    }
}

impl Neg for Aff {
    type Output = Aff;
    fn neg(self) -> Aff {
        self * -1
    }
}

impl Neg for &Aff {
    type Output = Aff;
    fn neg(self) -> Aff {
        self * -1
    }
}

impl std::iter::Sum for Aff {
    fn sum<I: Iterator<Item = Aff>>(terms: I) -> Aff {
        terms.fold(Aff::default(), Add::add)
    }
}

impl fmt::Display for Aff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &|dim| format!("i{dim}"))
    }
}

impl fmt::Debug for Aff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} 0", self.aff, if self.is_equality { "=" } else { ">=" })
    }
}

impl fmt::Debug for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
