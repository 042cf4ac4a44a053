//! Integers of any size, as the API shows them.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, AddAssign, Mul, MulAssign, Neg, Sub, SubAssign};
use std::str::FromStr;
use std::sync::Arc;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive};

use crate::Error;

/// An integer of any size. One that fits an `i64` needs no allocation.
///
/// ```
/// use conure_polyhedra::Int;
/// let large: Int = "100000000000000000000".parse()?;
/// assert!(i64::try_from(&large).is_err());
/// assert_eq!(i64::try_from((large + 7).floor_mod(&10.into()))?, 7);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("isl_val", "val"))]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Int(Repr);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64),
    /// Never fits an `i64`.
    Big(Arc<BigInt>),
}

impl Int {
    /// Zero.
    pub const ZERO: Int = Int(Repr::Small(0));
    /// One.
    pub const ONE: Int = Int(Repr::Small(1));

    pub(crate) fn from_big(value: BigInt) -> Self {
        Self(value.to_i64().map_or_else(|| Repr::Big(Arc::new(value)), Repr::Small))
    }

    pub(crate) fn to_big(&self) -> BigInt {
        match &self.0 {
            Repr::Small(value) => BigInt::from(*value),
            Repr::Big(value) => BigInt::clone(value),
        }
    }

    #[inline]
    fn binary(&self, other: &Int, small: impl Fn(i64, i64) -> Option<i64>, big: fn(BigInt, BigInt) -> BigInt) -> Int {
        if let (Repr::Small(a), Repr::Small(b)) = (&self.0, &other.0)
            && let Some(value) = small(*a, *b)
        {
            return Self(Repr::Small(value));
        }
        self.big_binary(other, big)
    }

    #[cold]
    fn big_binary(&self, other: &Int, big: fn(BigInt, BigInt) -> BigInt) -> Int {
        Self::from_big(big(self.to_big(), other.to_big()))
    }

    /// The value, if it fits.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Small(value) => Some(value),
            Repr::Big(_) => None,
        }
    }

    /// The value, if it fits.
    pub fn to_i128(&self) -> Option<i128> {
        match &self.0 {
            Repr::Small(value) => Some(i128::from(*value)),
            Repr::Big(value) => value.to_i128(),
        }
    }

    /// Whether this is 0.
    #[inline]
    pub fn is_zero(&self) -> bool {
        *self == 0
    }

    /// Whether this is below 0.
    #[inline]
    pub fn is_negative(&self) -> bool {
        *self < 0
    }

    /// Whether this is above 0.
    #[inline]
    pub fn is_positive(&self) -> bool {
        *self > 0
    }

    /// The magnitude.
    pub fn abs(&self) -> Int {
        if self.is_negative() { -self } else { self.clone() }
    }

    /// The greatest common divisor, which is never negative.
    pub fn gcd(&self, other: &Int) -> Int {
        self.binary(other, |a, b| a.unsigned_abs().gcd(&b.unsigned_abs()).try_into().ok(), |a, b| a.gcd(&b))
    }

    /// The least common multiple, which is never negative.
    pub fn lcm(&self, other: &Int) -> Int {
        if self.is_zero() { Int::ZERO } else { (self.floor_div(&self.gcd(other)) * other).abs() }
    }

    /// The quotient, rounded down. Like `/`, it panics if `divisor` is zero.
    pub fn floor_div(&self, divisor: &Int) -> Int {
        self.binary(divisor, |a, b| (b > 0).then(|| a.div_euclid(b)), |a, b| a.div_floor(&b))
    }

    /// The remainder of [`floor_div`](Self::floor_div), which has the divisor's sign.
    pub fn floor_mod(&self, divisor: &Int) -> Int {
        self.binary(divisor, |a, b| (b > 0).then(|| a.rem_euclid(b)), |a, b| a.mod_floor(&b))
    }
}

impl Default for Int {
    fn default() -> Self {
        Self::ZERO
    }
}

macro_rules! from_primitive {
    ($($type:ty),*) => {$(
        impl From<$type> for Int {
            #[inline]
            fn from(value: $type) -> Self {
                value.to_i64().map_or_else(|| Self::from_big(value.into()), |value| Self(Repr::Small(value)))
            }
        }
    )*};
}
from_primitive!(i32, u32, i64, u64, i128, u128, usize);

macro_rules! to_primitive {
    ($($type:ty),*) => {$(
        impl TryFrom<&Int> for $type {
            type Error = Error;
            fn try_from(value: &Int) -> Result<Self, Error> {
                let small = value.to_i128().and_then(|value| value.try_into().ok());
                small.ok_or_else(|| Error::Invalid(format!("{value} is out of the range of {}", stringify!($type))))
            }
        }

        impl TryFrom<Int> for $type {
            type Error = Error;
            fn try_from(value: Int) -> Result<Self, Error> {
                Self::try_from(&value)
            }
        }
    )*};
}
to_primitive!(i32, u32, i64, u64, i128, usize);

impl From<&Int> for Int {
    fn from(value: &Int) -> Self {
        value.clone()
    }
}

macro_rules! operator {
    ($trait:ident $method:ident $assign_trait:ident $assign:ident $checked:ident) => {
        impl $trait<&Int> for &Int {
            type Output = Int;
            #[inline]
            fn $method(self, other: &Int) -> Int {
                self.binary(other, i64::$checked, $trait::$method)
            }
        }
        operator!(@forward $trait $method: Int, Int; Int, &Int; &Int, Int; Int, i64; &Int, i64);
        impl<T: Into<Int>> $assign_trait<T> for Int {
            #[inline]
            fn $assign(&mut self, other: T) {
                *self = $trait::$method(&*self, &other.into());
            }
        }
    };
    (@forward $trait:ident $method:ident: $($left:ty, $right:ty);*) => {$(
        impl $trait<$right> for $left {
            type Output = Int;
            #[inline]
            fn $method(self, other: $right) -> Int {
                <&Int as $trait<&Int>>::$method(&self, &Int::from(other))
            }
        }
    )*};
}
operator!(Add add AddAssign add_assign checked_add);
operator!(Sub sub SubAssign sub_assign checked_sub);
operator!(Mul mul MulAssign mul_assign checked_mul);

impl Neg for &Int {
    type Output = Int;
    #[inline]
    fn neg(self) -> Int {
        Int::ZERO - self
    }
}

impl Neg for Int {
    type Output = Int;
    #[inline]
    fn neg(self) -> Int {
        -&self
    }
}

impl std::iter::Sum for Int {
    fn sum<I: Iterator<Item = Int>>(terms: I) -> Int {
        terms.fold(Int::ZERO, Add::add)
    }
}

impl Ord for Int {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let side = |big: &BigInt| if big.is_negative() { Ordering::Less } else { Ordering::Greater };
        match (&self.0, &other.0) {
            (Repr::Small(a), Repr::Small(b)) => a.cmp(b),
            (Repr::Big(a), Repr::Big(b)) => a.cmp(b),
            (Repr::Big(a), Repr::Small(_)) => side(a),
            (Repr::Small(_), Repr::Big(b)) => side(b).reverse(),
        }
    }
}

impl PartialOrd for Int {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq<i64> for Int {
    #[inline]
    fn eq(&self, other: &i64) -> bool {
        self.to_i64() == Some(*other)
    }
}

impl PartialOrd<i64> for Int {
    #[inline]
    fn partial_cmp(&self, other: &i64) -> Option<Ordering> {
        Some(self.cmp(&Int::from(*other)))
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Small(value) => value.fmt(f),
            Repr::Big(value) => value.fmt(f),
        }
    }
}

impl fmt::Debug for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Int {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self, Error> {
        let big = |_| text.parse().map(Self::from_big);
        text.parse::<i64>().map(Self::from).or_else(big).map_err(|_| Error::Invalid(format!("`{text}` is no integer")))
    }
}
