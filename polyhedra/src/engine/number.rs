//! Exact integers in one machine word.
//!
//! A [`Z`] below 2^61 in magnitude is its own value. A larger one is a *handle*: a signed index into a
//! per-thread table of magnitudes. Each magnitude is in the table once, so equality, hashing, negation
//! and sign tests work on the word alone, and rows are plain `Copy` data. Arithmetic runs on words and
//! turns to `num-bigint` only for the entries that need it.
//!
//! A handle lives until the [`Scope`] in which it was made ends. Values that outlive an operation
//! carry their magnitudes with them in a [`Table`].
//!
//! Callers draw steps by the size of their rows, as if all entries were small. Large ones and divisions are charged here.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};

use num_bigint::{BigInt, BigUint, Sign};
use num_integer::Integer;
use num_traits::ToPrimitive;

use crate::{Int, budget};

type Magnitudes = indexmap::IndexSet<BigUint, rustc_hash::FxBuildHasher>;

const WORD_LIMIT: i64 = 1 << 61;
/// So far above the limit that a word plus a handle is never mistaken for a word.
const FIRST_HANDLE: i64 = 3 << 61;

thread_local! {
    static MAGNITUDES: RefCell<Magnitudes> = RefCell::default();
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
            MAGNITUDES.with_borrow_mut(|all| {
                if self.count == 0 { *all = Magnitudes::default() } else { all.truncate(self.count) }
            });
        }
    }
}

/// The magnitudes behind the handles of a stored value.
#[derive(Default)]
pub struct Table(Magnitudes);

impl Table {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The decimal digits of the largest magnitude, or one fewer.
    pub fn most_digits(&self) -> usize {
        let bits = self.0.iter().map(BigUint::bits).max().unwrap_or(0);
        (bits as f64 * std::f64::consts::LOG10_2) as usize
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

/// Charges for one operation that reads or makes a magnitude.
fn charge_for(magnitude: &BigUint) {
    let words = magnitude.bits() / 64;
    budget::charge(4 + words + words * words / 16);
}

fn intern(magnitude: BigUint) -> usize {
    charge_for(&magnitude);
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
        let magnitude = MAGNITUDES.with_borrow(|all| all[self.index()].clone());
        charge_for(&magnitude);
        BigInt::from_biguint(sign, magnitude)
    }

    /// The nearest float, for heuristics.
    pub fn to_f64(self) -> f64 {
        if self.is_word() { self.0 as f64 } else { self.to_big().to_f64().unwrap_or(f64::NAN) }
    }

    pub fn from_big(value: BigInt) -> Z {
        if let Some(word) = value.to_i64().map(Z).filter(|word| word.is_word()) {
            return word;
        }
        let (sign, magnitude) = value.into_parts();
        Z(if sign == Sign::Minus { -1 } else { 1 }).with_index(intern(magnitude))
    }

    /// The value, if it is below 2^126 in magnitude.
    fn to_i128(self) -> Option<i128> {
        if self.is_word() {
            return Some(self.0.into());
        }
        budget::charge(1);
        let magnitude = MAGNITUDES.with_borrow(|all| all[self.index()].to_i128())?;
        (magnitude >> 126 == 0).then(|| magnitude * i128::from(self.0.signum()))
    }

    fn from_i128(value: i128) -> Z {
        i64::try_from(value).ok().map(Z).filter(|word| word.is_word()).unwrap_or_else(|| Z::from_big(value.into()))
    }

    /// An operation in double words if that is enough, and otherwise in big integers.
    #[inline]
    fn widely(self, other: Z, double: fn(i128, i128) -> Option<i128>, big: fn(BigInt, BigInt) -> BigInt) -> Z {
        match self.to_i128().zip(other.to_i128()).and_then(|(a, b)| double(a, b)) {
            Some(value) => Z::from_i128(value),
            None => Z::from_big(big(self.to_big(), other.to_big())),
        }
    }

    #[cold]
    #[inline(never)]
    fn wide_add(self, other: Z) -> Z {
        match (self.0, other.0) {
            (0, _) => other,
            (_, 0) => self,
            _ => self.widely(other, i128::checked_add, Add::add),
        }
    }

    #[cold]
    #[inline(never)]
    fn wide_mul(self, other: Z) -> Z {
        if self.is_unit() || other.is_unit() {
            Z(self.0 * other.0)
        } else {
            self.widely(other, i128::checked_mul, Mul::mul)
        }
    }

    #[cold]
    #[inline(never)]
    fn wide_div(self, divisor: Z) -> Z {
        match divisor {
            Z::ONE => self,
            _ if self.abs() == divisor => self.signum(),
            _ if self.is_word() => Z(self.0.signum().min(0)),
            _ => self.widely(divisor, i128::checked_div_euclid, |a, b| a.div_floor(&b)),
        }
    }

    #[cold]
    #[inline(never)]
    fn wide_mod(self, divisor: Z) -> Z {
        self.widely(divisor, i128::checked_rem_euclid, |a, b| a.mod_floor(&b))
    }

    #[cold]
    #[inline(never)]
    fn wide_gcd(self, other: Z) -> Z {
        if self.abs() == other.abs() || other.is_zero() {
            return self.abs();
        }
        if self.is_unit() || other.is_unit() {
            return Z::ONE;
        }
        self.widely(
            other,
            |a, b| Some(double_gcd(a.unsigned_abs(), b.unsigned_abs()) as i128),
            |a, b| big_gcd(a.into_parts().1, b.into_parts().1).into(),
        )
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
        if self.is_word() && divisor.is_word() { Z(self.0.div_euclid(divisor.0)) } else { self.wide_div(divisor) }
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
        if self.is_word() && divisor.is_word() { Z(self.0.rem_euclid(divisor.0)) } else { self.wide_mod(divisor) }
    }

    #[inline]
    pub fn is_multiple_of(self, divisor: Z) -> bool {
        divisor == Z::ONE || self.is_zero() || self.floor_mod(divisor).is_zero()
    }

    #[inline]
    pub fn gcd(self, other: Z) -> Z {
        if !(self.is_word() && other.is_word()) {
            return self.wide_gcd(other);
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

    /// `self + a * b`.
    #[inline]
    pub fn plus_product(self, a: Z, b: Z) -> Z {
        match a.0.checked_mul(b.0).map(|product| Z(self.0.wrapping_add(product))) {
            Some(sum) if sum.is_word() && self.is_word() => sum,
            _ => Z::wide_products(self, Z::ONE, a, b),
        }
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
        if a.is_zero() || b.is_zero() || c.is_zero() || d.is_zero() {
            return a * b + c * d;
        }
        Z::double_products(a, b, c, d)
            .map_or_else(|| Z::from_big(a.to_big() * b.to_big() + c.to_big() * d.to_big()), Z::from_i128)
    }

    #[inline]
    fn double_products(a: Z, b: Z, c: Z, d: Z) -> Option<i128> {
        a.to_i128()?.checked_mul(b.to_i128()?)?.checked_add(c.to_i128()?.checked_mul(d.to_i128()?)?)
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
        let (left, right) = (a.0.signum() * b.0.signum(), c.0.signum() * d.0.signum());
        if left != right || left == 0 {
            return left.cmp(&right);
        }
        match Z::double_products(a, b, -c, d) {
            Some(difference) => difference.cmp(&0),
            None => (a.to_big() * b.to_big()).cmp(&(c.to_big() * d.to_big())),
        }
    }

    #[cold]
    #[inline(never)]
    fn compare_handles(self, other: Z) -> Ordering {
        let magnitudes = || MAGNITUDES.with_borrow(|all| all[self.index()].cmp(&all[other.index()]));
        self.0
            .signum()
            .cmp(&other.0.signum())
            .then_with(|| if self.0 < 0 { magnitudes().reverse() } else { magnitudes() })
    }

    /// Divides a row by the common divisor of its entries, the first of which is positive.
    #[inline]
    pub fn reduce_fraction(row: &mut [Z]) {
        let Ok(mut common) = u32::try_from(row[0].0) else { return super::matrix::reduce(row) };
        // Denominators are mostly products of tile sizes, so powers of two need no division.
        if common.is_power_of_two() {
            let (bits, spread) =
                row.iter().fold((0, 0), |(bits, spread), entry| (bits | entry.0, spread | entry.spread()));
            if spread >= Z::NARROW {
                return super::matrix::reduce(row);
            }
            if bits & 1 == 0 {
                row.iter_mut().for_each(|entry| entry.0 >>= bits.trailing_zeros());
            }
            return;
        }
        budget::charge(1 + row.len() as u64 / 4);
        for entry in row[1..].iter().filter(|entry| !entry.is_zero()) {
            let Ok(mut other) = u32::try_from(entry.0.unsigned_abs()) else { return super::matrix::reduce(row) };
            other %= common;
            while other != 0 {
                (common, other) = (other, common % other);
            }
            if common == 1 {
                return;
            }
        }
        row.iter_mut().for_each(|entry| entry.0 = i64::from(entry.0.unsigned_abs() as u32 / common) * entry.0.signum());
    }

    /// Values whose `spread` is below this have products that can be added without a check.
    const NARROW: u64 = 1 << 30;

    #[inline]
    fn spread(self) -> u64 {
        self.0.wrapping_add(1 << 29) as u64
    }
}

fn double_gcd(mut a: u128, mut b: u128) -> u128 {
    budget::charge(u64::from(128 - a.min(b).leading_zeros()) / 2);
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// Lehmer's algorithm: the quotients of Euclid's are found on the leading words, many at a time.
fn big_gcd(a: BigUint, b: BigUint) -> BigUint {
    let (mut a, mut b) = if a >= b { (a, b) } else { (b, a) };
    loop {
        if let Some(small) = b.to_u128() {
            return if small == 0 { a } else { double_gcd(small, (a % b).to_u128().unwrap_or(0)).into() };
        }
        budget::charge(30 + a.bits() / 64);
        let shift = a.bits() - 62;
        let leading = |value: &BigUint| (value >> shift).to_i64().unwrap_or(0);
        let (mut x, mut y, mut p, mut q, mut r, mut s) = (leading(&a), leading(&b), 1i64, 0i64, 0i64, 1i64);
        while y + r > 0 && y + s > 0 && (x + p) / (y + r) == (x + q) / (y + s) {
            let quotient = (x + p) / (y + r);
            (x, y, p, q, r, s) = (y, x - quotient * y, r, s, p - quotient * r, q - quotient * s);
        }
        // The two cofactors of each result have opposite signs.
        let mixed = |u: i64, v: i64| {
            let (first, second) = (&a * u.unsigned_abs(), &b * v.unsigned_abs());
            if first >= second { first - second } else { second - first }
        };
        (a, b) = if q == 0 { (b.clone(), &a % &b) } else { (mixed(p, q), mixed(r, s)) };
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
        if self.is_word() && sum.is_word() { sum } else { self.wide_add(other) }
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
            _ => self.wide_mul(other),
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
        if self.is_word() || other.is_word() { self.0.cmp(&other.0) } else { self.compare_handles(*other) }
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
