//! Exact fractions, as the API shows them.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::str::FromStr;

use num_rational::BigRational;
use num_traits::ToPrimitive;

use crate::{Error, Int, Result};

/// A fraction in lowest terms, with a positive denominator.
///
/// ```
/// use conure_polyhedra::count::Rational;
/// let sum = &Rational::new(1, 2)? + &"5/6".parse()?;
/// assert_eq!(sum.to_string(), "4/3");
/// assert_eq!((sum.floor(), sum.to_int()), (1.into(), None));
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "isl_val")]
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rational(BigRational);

impl Rational {
    /// `numerator / denominator`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the denominator is zero.
    pub fn new(numerator: impl Into<Int>, denominator: impl Into<Int>) -> Result<Rational> {
        let denominator = denominator.into();
        if denominator.is_zero() {
            return Err(Error::Invalid("a fraction's denominator is zero".into()));
        }
        Ok(Rational::of(&numerator.into(), &denominator))
    }

    /// For a denominator that is not zero.
    pub(super) fn of(numerator: &Int, denominator: &Int) -> Rational {
        Rational(BigRational::new(numerator.to_big(), denominator.to_big()))
    }

    /// The numerator, which has the sign.
    pub fn numerator(&self) -> Int {
        Int::from_big(self.0.numer().clone())
    }

    /// The denominator.
    pub fn denominator(&self) -> Int {
        Int::from_big(self.0.denom().clone())
    }

    /// The value, if it is an integer. A number of points always is.
    pub fn to_int(&self) -> Option<Int> {
        self.0.is_integer().then(|| self.numerator())
    }

    /// The nearest `f64`, which may be infinite.
    pub fn to_f64(&self) -> f64 {
        self.0.to_f64().expect("only 0/0 has no nearest value")
    }

    /// The value, rounded down.
    pub fn floor(&self) -> Int {
        self.numerator().floor_div(&self.denominator())
    }

    /// The value, rounded up.
    pub fn ceil(&self) -> Int {
        -(-self).floor()
    }
}

impl From<Int> for Rational {
    fn from(value: Int) -> Rational {
        Rational(value.to_big().into())
    }
}

impl From<i64> for Rational {
    fn from(value: i64) -> Rational {
        Int::from(value).into()
    }
}

impl PartialEq<i64> for Rational {
    fn eq(&self, other: &i64) -> bool {
        self.0.is_integer() && self.0.numer().to_i64() == Some(*other)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for &Rational {
            type Output = Rational;
            fn $method(self, other: &Rational) -> Rational {
                Rational((&self.0).$method(&other.0))
            }
        }

        impl $trait for Rational {
            type Output = Rational;
            fn $method(self, other: Rational) -> Rational {
                Rational(self.0.$method(other.0))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul);

impl Neg for &Rational {
    type Output = Rational;
    fn neg(self) -> Rational {
        Rational(-&self.0)
    }
}

impl std::iter::Sum for Rational {
    fn sum<I: Iterator<Item = Rational>>(terms: I) -> Rational {
        terms.fold(Rational::default(), Add::add)
    }
}

impl fmt::Display for Rational {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Rational {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Rational {
    type Err = Error;
    fn from_str(text: &str) -> Result<Rational> {
        text.parse().map(Rational).map_err(|_| Error::Invalid(format!("`{text}` is no fraction")))
    }
}
