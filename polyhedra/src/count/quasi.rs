//! Quasi-polynomials: polynomials in parameters, dimensions and floors.

use std::fmt;

use super::polynomial::{Monomial, Polynomial};
use super::symbols::Symbols;
use super::{MAX_DEGREE, Rational};
use crate::notation::within;
use crate::{Aff, Atom, Error, Int, Name, Result};

/// A polynomial with rational coefficients in [`Atom`]s. Like an [`Aff`], it has no space.
///
/// `==` compares the terms. Identities between floors can make two that differ the same function.
///
/// ```
/// use conure_polyhedra::Aff;
/// use conure_polyhedra::count::{QPolynomial, Rational};
/// let n = QPolynomial::from(Aff::param("n"));
/// let pairs = n.pow(2)?.sub(&n)?.mul(&Rational::new(1, 2)?.into())?;
/// assert_eq!(pairs.to_string(), "1/2 * n^2 - 1/2 * n");
/// assert_eq!(pairs.eval(&[], &|_| Some(5.into()))?, 10);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "isl_qpolynomial")]
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct QPolynomial {
    /// Sorted. Each occurs, as the variable of its position.
    pub(super) atoms: Vec<Atom>,
    pub(super) polynomial: Polynomial,
}

/// One term of a [`QPolynomial`].
#[doc(alias = "isl_term")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    /// Not zero.
    pub coefficient: Rational,
    /// Distinct atoms with their exponents, which are positive.
    pub factors: Vec<(Atom, usize)>,
}

impl QPolynomial {
    /// Whether there is no term.
    pub fn is_zero(&self) -> bool {
        self.polynomial.is_zero()
    }

    /// The value, if no atom occurs.
    pub fn as_constant(&self) -> Option<Rational> {
        self.atoms.is_empty().then(|| Rational::of(&self.polynomial.numerator_at(&[]), self.polynomial.denominator()))
    }

    /// The most factors in one term. A floor counts as one.
    pub fn degree(&self) -> usize {
        self.polynomial.degree()
    }

    /// The terms, the highest degree first.
    #[doc(alias = "foreach_term")]
    pub fn terms(&self) -> Vec<Term> {
        let term = |(monomial, coefficient): &(Monomial, Int)| Term {
            coefficient: Rational::of(coefficient, self.polynomial.denominator()),
            factors: (monomial.chunk_by(|a, b| a == b))
                .map(|power| (self.atoms[power[0] as usize].clone(), power.len()))
                .collect(),
        };
        self.polynomial.terms().chunk_by(|a, b| a.0.len() == b.0.len()).rev().flatten().map(term).collect()
    }

    /// The sum of all atoms, which stands in where only the variables matter.
    pub(crate) fn support(&self) -> Aff {
        Aff::from_sorted(self.atoms.iter().map(|atom| (atom.clone(), Int::ONE)).collect(), Int::ZERO)
    }

    /// The parameters that occur, sorted.
    pub fn params(&self) -> Vec<Name> {
        self.support().params()
    }

    fn combine(
        &self,
        other: &QPolynomial,
        operation: fn(&Polynomial, &Polynomial) -> Result<Polynomial>,
    ) -> Result<QPolynomial> {
        let mut symbols = Symbols::new(self.atoms.iter().cloned());
        let result = operation(&self.polynomial, &symbols.adopt(other))?;
        Ok(symbols.name(result))
    }

    /// The sum.
    ///
    /// # Errors
    /// Here and in the other arithmetic, [`Error::Limit`] if the result is past the [limits](super#constants).
    pub fn add(&self, other: &QPolynomial) -> Result<QPolynomial> {
        self.combine(other, |a, b| a.plus(b).checked())
    }

    /// The difference.
    pub fn sub(&self, other: &QPolynomial) -> Result<QPolynomial> {
        self.combine(other, |a, b| a.minus(b).checked())
    }

    /// The product.
    pub fn mul(&self, other: &QPolynomial) -> Result<QPolynomial> {
        self.combine(other, Polynomial::times)
    }

    /// The sum of many, in time that is linear in their number.
    pub(crate) fn total(parts: &[QPolynomial]) -> Result<QPolynomial> {
        let mut symbols = Symbols::default();
        let parts: Vec<Polynomial> = parts.iter().map(|part| symbols.adopt(part)).collect();
        Ok(symbols.name(Polynomial::sum(&parts).checked()?))
    }

    /// The negation.
    pub fn neg(&self) -> QPolynomial {
        QPolynomial { atoms: self.atoms.clone(), polynomial: self.polynomial.clone().negated() }
    }

    /// The power with an exponent of at most [`MAX_DEGREE`].
    pub fn pow(&self, exponent: usize) -> Result<QPolynomial> {
        within(exponent, MAX_DEGREE, "the degree of a polynomial")?;
        Ok(Symbols::new(self.atoms.iter().cloned()).name(self.polynomial.power(exponent)?))
    }

    /// Replaces each parameter and dimension for which `value` has an expression.
    pub(crate) fn replace(&self, value: &dyn Fn(&Atom) -> Option<Aff>) -> Result<QPolynomial> {
        let mut symbols = Symbols::default();
        let image = |atom: &Atom| symbols.linear(&Aff::from(atom.clone()).replace(value));
        let images: Vec<Polynomial> = self.atoms.iter().map(image).collect();
        Ok(symbols.name(self.polynomial.compose(|variable| images.get(variable as usize))?.checked()?))
    }

    /// Replaces dimension `k` by `dims[k]`. Dimensions past the slice stay.
    pub fn substitute(&self, dims: &[Aff]) -> Result<QPolynomial> {
        self.replace(&|atom| if let Atom::Dim(dim) = atom { dims.get(*dim).cloned() } else { None })
    }

    /// Replaces the parameter `name` by `value`.
    pub fn substitute_param(&self, name: &str, value: &Aff) -> Result<QPolynomial> {
        self.replace(&|atom| matches!(atom, Atom::Param(other) if **other == *name).then(|| value.clone()))
    }

    /// The value at a point.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a parameter or dimension that occurs has no value.
    pub fn eval(&self, dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Result<Rational> {
        let numerator = self.numerator_at(dims, param).ok_or_else(|| {
            Error::Invalid(match self.params().into_iter().find(|name| param(name).is_none()) {
                Some(name) => format!("the parameter {name} has no value"),
                None => format!("{self} has no value at a point of {} dimensions", dims.len()),
            })
        })?;
        Ok(Rational::of(&numerator, self.polynomial.denominator()))
    }

    /// The value at a point, times the common denominator of the coefficients.
    pub(super) fn numerator_at(&self, dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Option<Int> {
        let value = |atom: &Atom| match atom {
            Atom::Param(name) => param(name),
            Atom::Dim(dim) => dims.get(*dim).cloned(),
            Atom::Floor(floor) => Some(floor.numerator.eval(dims, param)?.floor_div(&floor.denominator)),
        };
        Some(self.polynomial.numerator_at(&self.atoms.iter().map(value).collect::<Option<Vec<Int>>>()?))
    }

    /// Writes it in isl's notation, with `dim(k)` as the name of dimension `k`.
    pub(crate) fn write(&self, f: &mut dyn fmt::Write, dim: &dyn Fn(usize) -> String) -> fmt::Result {
        if self.is_zero() {
            return f.write_str("0");
        }
        for (index, Term { coefficient, factors }) in self.terms().into_iter().enumerate() {
            let is_negative = coefficient.numerator().is_negative();
            f.write_str(match (index, is_negative) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            let (magnitude, mut separator) = (if is_negative { -&coefficient } else { coefficient }, "");
            if magnitude != 1 || factors.is_empty() {
                write!(f, "{magnitude}")?;
                separator = " * ";
            }
            for (atom, exponent) in factors {
                f.write_str(std::mem::replace(&mut separator, " * "))?;
                Aff::from_sorted(vec![(atom, Int::ONE)], Int::ZERO).write(f, dim)?;
                if exponent > 1 {
                    write!(f, "^{exponent}")?;
                }
            }
        }
        Ok(())
    }
}

impl From<&Aff> for QPolynomial {
    fn from(aff: &Aff) -> QPolynomial {
        let mut symbols = Symbols::default();
        let polynomial = symbols.linear(aff);
        symbols.name(polynomial)
    }
}

impl From<Aff> for QPolynomial {
    fn from(aff: Aff) -> QPolynomial {
        (&aff).into()
    }
}

impl From<Rational> for QPolynomial {
    fn from(value: Rational) -> QPolynomial {
        let polynomial = Polynomial::constant(value.numerator()).scaled(&Int::ONE, &value.denominator());
        QPolynomial { atoms: Vec::new(), polynomial }
    }
}

impl From<i64> for QPolynomial {
    fn from(value: i64) -> QPolynomial {
        QPolynomial { atoms: Vec::new(), polynomial: Polynomial::constant(value.into()) }
    }
}

impl fmt::Display for QPolynomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &|dim| format!("i{dim}"))
    }
}

impl fmt::Debug for QPolynomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
