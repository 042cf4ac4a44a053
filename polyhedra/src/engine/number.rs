//! Exact integers in one machine word.
//!
//! A [`Z`] below 2^61 in magnitude is its own value. A larger one is a *handle*: a signed index into a
//! per-thread table of magnitudes. Each magnitude is in the table once, so equality, hashing, negation
//! and sign tests work on the word alone, and rows are plain `Copy` data. Arithmetic runs on words and
//! turns to `num-bigint` only for the entries that need it.
//!
//! A handle lives until the [`Scope`] in which it was made ends. Values that outlive an operation
//! carry their magnitudes with them in a [`Table`].

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};

use indexmap::IndexSet;
use num_bigint::{BigInt, BigUint, Sign};
use num_integer::Integer;
use num_traits::ToPrimitive;

use crate::Int;

const WORD_LIMIT: i64 = 1 << 61;
/// So far above the limit that a word plus a handle is never mistaken for a word.
const FIRST_HANDLE: i64 = 3 << 61;

thread_local! {
    static MAGNITUDES: RefCell<IndexSet<BigUint>> = RefCell::default();
    /// The length of `MAGNITUDES`, where it is cheaper to read.
    static COUNT: Cell<usize> = const { Cell::new(0) };
}

/// Frees, when dropped, the handles made since it was entered.
pub struct Scope {
    count: usize,
    _one_thread: PhantomData<*const ()>,
}

impl Scope {
    #[inline]
    pub fn enter() -> Scope {
        Scope { count: COUNT.get(), _one_thread: PhantomData }
    }

    /// Whether any handle exists on this thread.
    #[inline]
    pub fn has_handles(&self) -> bool {
        COUNT.get() > 0
    }
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        if COUNT.get() > self.count {
            COUNT.set(self.count);
            MAGNITUDES
                .with_borrow_mut(|all| if self.count == 0 { *all = IndexSet::new() } else { all.truncate(self.count) });
        }
    }
}

/// The magnitudes behind the handles of a stored value.
#[derive(Default)]
pub struct Table(IndexSet<BigUint>);

impl Table {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Turns a handle of this thread into one of this table.
    pub fn store(&mut self, value: Z) -> Z {
        if value.is_word() { value } else { value.with_index(self.0.insert_full(value.to_big().into_parts().1).0) }
    }

    /// The inverse of `store`.
    pub fn load(&self, value: Z) -> Z {
        if value.is_word() { value } else { value.with_index(intern(self.0[value.index()].clone())) }
    }
}

fn intern(magnitude: BigUint) -> usize {
    MAGNITUDES.with_borrow_mut(|all| {
        let index = all.insert_full(magnitude).0;
        COUNT.set(all.len());
        index
    })
}

/// An integer of any size.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Z(i64);

impl Z {
    pub const ZERO: Z = Z(0);
    pub const ONE: Z = Z(1);
    pub const TWO: Z = Z(2);
    pub const MINUS_ONE: Z = Z(-1);

    pub const fn small(value: i32) -> Z {
        Z(value as i64)
    }

    #[inline]
    pub fn is_word(self) -> bool {
        (self.0.wrapping_add(WORD_LIMIT - 1) as u64) < (2 * WORD_LIMIT - 1) as u64
    }

    /// Equal for equal values, and negated for negated ones.
    #[inline]
    pub fn bits(self) -> i64 {
        self.0
    }

    fn index(self) -> usize {
        (self.0.abs() - FIRST_HANDLE) as usize
    }

    fn with_index(self, index: usize) -> Z {
        Z((FIRST_HANDLE + index as i64) * self.0.signum())
    }

    pub fn to_big(self) -> BigInt {
        if self.is_word() {
            return self.0.into();
        }
        let sign = if self.0 < 0 { Sign::Minus } else { Sign::Plus };
        BigInt::from_biguint(sign, MAGNITUDES.with_borrow(|all| all[self.index()].clone()))
    }

    pub fn from_big(value: BigInt) -> Z {
        if let Some(word) = value.to_i64().map(Z).filter(|word| word.is_word()) {
            return word;
        }
        let (sign, magnitude) = value.into_parts();
        Z(if sign == Sign::Minus { -1 } else { 1 }).with_index(intern(magnitude))
    }

    #[cold]
    #[inline(never)]
    fn slowly(self, other: Z, operation: fn(BigInt, BigInt) -> BigInt) -> Z {
        Z::from_big(operation(self.to_big(), other.to_big()))
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn is_positive(self) -> bool {
        self.0 > 0
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.0 < 0
    }

    #[inline]
    pub fn is_unit(self) -> bool {
        self.0 == 1 || self.0 == -1
    }

    #[inline]
    pub fn abs(self) -> Z {
        Z(self.0.abs())
    }

    #[inline]
    pub fn signum(self) -> Z {
        Z(self.0.signum())
    }

    /// `floor(self / divisor)` for a positive divisor.
    #[inline]
    pub fn floor_div(self, divisor: Z) -> Z {
        if self.is_word() && divisor.is_word() {
            Z(self.0.div_euclid(divisor.0))
        } else {
            self.slowly(divisor, |a, b| a.div_floor(&b))
        }
    }

    #[inline]
    pub fn ceil_div(self, divisor: Z) -> Z {
        -(-self).floor_div(divisor)
    }

    /// The quotient that leaves a remainder in `(-divisor/2, divisor/2]`.
    #[inline]
    pub fn nearest_div(self, divisor: Z) -> Z {
        (self + (divisor - Z::ONE).floor_div(Z::TWO)).floor_div(divisor)
    }

    #[inline]
    pub fn floor_mod(self, divisor: Z) -> Z {
        if self.is_word() && divisor.is_word() {
            Z(self.0.rem_euclid(divisor.0))
        } else {
            self.slowly(divisor, |a, b| a.mod_floor(&b))
        }
    }

    #[inline]
    pub fn is_multiple_of(self, divisor: Z) -> bool {
        divisor == Z::ONE || self.is_zero() || self.floor_mod(divisor).is_zero()
    }

    #[inline]
    pub fn gcd(self, other: Z) -> Z {
        if !(self.is_word() && other.is_word()) {
            return self.slowly(other, |a, b| a.gcd(&b));
        }
        let (mut a, mut b) = (other.0.unsigned_abs(), self.0.unsigned_abs());
        while b > 1 {
            (a, b) = (b, a % b);
        }
        Z(if b == 1 { 1 } else { a as i64 })
    }

    /// The inverse modulo `modulus`, if there is one.
    pub fn inverse_mod(self, modulus: Z) -> Option<Z> {
        let (mut a, mut b, mut x, mut y) = (self.floor_mod(modulus), modulus, Z::ONE, Z::ZERO);
        while !b.is_zero() {
            let quotient = a.floor_div(b);
            (a, b, x, y) = (b, a - quotient * b, y, x - quotient * y);
        }
        (a == Z::ONE).then_some(x)
    }

    /// `a * b + c * d`.
    #[inline]
    pub fn two_products(a: Z, b: Z, c: Z, d: Z) -> Z {
        if (a.spread() | b.spread() | c.spread() | d.spread()) < Z::NARROW {
            Z(a.0 * b.0 + c.0 * d.0)
        } else {
            Z::wide_products(a, b, c, d)
        }
    }

    #[inline(never)]
    fn wide_products(a: Z, b: Z, c: Z, d: Z) -> Z {
        if let Some(word) = Z::exact_products(a, b, c, d).and_then(|sum| i64::try_from(sum).ok())
            && Z(word).is_word()
        {
            return Z(word);
        }
        Z::from_big(a.to_big() * b.to_big() + c.to_big() * d.to_big())
    }

    #[inline]
    fn exact_products(a: Z, b: Z, c: Z, d: Z) -> Option<i128> {
        let wide = |value: Z| i128::from(value.0);
        [a, b, c, d].iter().all(|value| value.is_word()).then(|| wide(a) * wide(b) + wide(c) * wide(d))
    }

    /// Compares `a * b` with `c * d`.
    #[inline]
    pub fn compare_products(a: Z, b: Z, c: Z, d: Z) -> Ordering {
        if (a.spread() | b.spread() | c.spread() | d.spread()) < Z::NARROW {
            (a.0 * b.0).cmp(&(c.0 * d.0))
        } else {
            Z::compare_wide_products(a, b, c, d)
        }
    }

    #[inline(never)]
    fn compare_wide_products(a: Z, b: Z, c: Z, d: Z) -> Ordering {
        match Z::exact_products(a, b, -c, d) {
            Some(difference) => difference.cmp(&0),
            None => (a.to_big() * b.to_big()).cmp(&(c.to_big() * d.to_big())),
        }
    }

    /// Values whose `spread` is below this have products that can be added without a check.
    const NARROW: u64 = 1 << 30;

    #[inline]
    fn spread(self) -> u64 {
        self.0.wrapping_add(1 << 29) as u64
    }
}

impl From<&Int> for Z {
    #[inline]
    fn from(value: &Int) -> Z {
        value.to_i64().map(Z).filter(|word| word.is_word()).unwrap_or_else(|| Z::from_big(value.to_big()))
    }
}

impl From<Z> for Int {
    #[inline]
    fn from(value: Z) -> Int {
        if value.is_word() { Int::from(value.0) } else { Int::from_big(value.to_big()) }
    }
}

impl Add for Z {
    type Output = Z;
    #[inline]
    fn add(self, other: Z) -> Z {
        let sum = Z(self.0.wrapping_add(other.0));
        if self.is_word() && sum.is_word() { sum } else { self.slowly(other, Add::add) }
    }
}

impl Sub for Z {
    type Output = Z;
    #[inline]
    fn sub(self, other: Z) -> Z {
        self.add(-other)
    }
}

impl Mul for Z {
    type Output = Z;
    #[inline]
    fn mul(self, other: Z) -> Z {
        // A handle times anything but zero is no word.
        match self.0.checked_mul(other.0).map(Z) {
            Some(product) if product.is_word() => product,
            _ => self.slowly(other, Mul::mul),
        }
    }
}

impl Neg for Z {
    type Output = Z;
    #[inline]
    fn neg(self) -> Z {
        Z(-self.0)
    }
}

impl AddAssign for Z {
    #[inline]
    fn add_assign(&mut self, other: Z) {
        *self = *self + other;
    }
}

impl SubAssign for Z {
    #[inline]
    fn sub_assign(&mut self, other: Z) {
        *self = *self - other;
    }
}

impl Ord for Z {
    #[inline]
    fn cmp(&self, other: &Z) -> Ordering {
        if self.is_word() || other.is_word() {
            self.0.cmp(&other.0)
        } else {
            Z::compare_wide_products(*self, Z::ONE, *other, Z::ONE)
        }
    }
}

impl PartialOrd for Z {
    #[inline]
    fn partial_cmp(&self, other: &Z) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for Z {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_big().fmt(f)
    }
}
