//! Polynomials with rational coefficients, in numbered variables.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::{MAX_DEGREE, MAX_MONOMIALS, MAX_PAIRS};
use crate::notation::{MAX_DIGITS, within};
use crate::{Int, Result, budget};

pub type Variable = u32;

/// The factors of a product in ascending order: `x0^2 x3` is `[0, 0, 3]`.
pub type Monomial = SmallVec<[Variable; 6]>;

/// Integer terms over one denominator, in lowest terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Polynomial {
    /// Sorted by `order`, distinct and not zero.
    terms: Vec<(Monomial, Int)>,
    denominator: Int,
}

/// By degree, then by factors. Multiplying by a monomial keeps this order, so products sort quickly.
fn order(a: &[Variable], b: &[Variable]) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.cmp(b))
}

fn product(a: &Monomial, b: &Monomial) -> Monomial {
    let mut factors = Monomial::from_slice(a);
    for &factor in b {
        factors.insert(factors.partition_point(|&other| other <= factor), factor);
    }
    factors
}

impl Default for Polynomial {
    fn default() -> Polynomial {
        Polynomial { terms: Vec::new(), denominator: Int::ONE }
    }
}

impl Polynomial {
    /// From terms in any order, over a positive denominator.
    fn new(mut terms: Vec<(Monomial, Int)>, denominator: Int) -> Polynomial {
        budget::charge(2 + 3 * terms.len() as u64);
        terms.sort_by(|a, b| order(&a.0, &b.0));
        terms.dedup_by(|next, kept| {
            let is_same = next.0[..] == kept.0[..];
            if is_same {
                kept.1 = &kept.1 + &next.1;
            }
            is_same
        });
        terms.retain(|(_, coefficient)| !coefficient.is_zero());
        Polynomial { terms, denominator }.in_lowest_terms()
    }

    fn in_lowest_terms(mut self) -> Polynomial {
        let mut common = self.denominator.clone();
        for (_, coefficient) in &self.terms {
            if common == 1 {
                return self;
            }
            common = common.gcd(coefficient);
        }
        if common != 1 {
            self.terms.iter_mut().for_each(|(_, coefficient)| *coefficient = coefficient.floor_div(&common));
            self.denominator = self.denominator.floor_div(&common);
        }
        self
    }

    pub fn constant(value: Int) -> Polynomial {
        Polynomial::linear([], value)
    }

    pub fn variable(variable: Variable) -> Polynomial {
        Polynomial::linear([(variable, Int::ONE)], Int::ZERO)
    }

    pub fn linear(terms: impl IntoIterator<Item = (Variable, Int)>, constant: Int) -> Polynomial {
        let terms = terms.into_iter().map(|(variable, factor)| (Monomial::from_slice(&[variable]), factor));
        Polynomial::new(std::iter::once((Monomial::new(), constant)).chain(terms).collect(), Int::ONE)
    }

    /// The terms by ascending degree. Their coefficients are over the [`denominator`](Self::denominator).
    pub fn terms(&self) -> &[(Monomial, Int)] {
        &self.terms
    }

    pub fn denominator(&self) -> &Int {
        &self.denominator
    }

    pub fn is_zero(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn degree(&self) -> usize {
        self.terms.last().map_or(0, |(monomial, _)| monomial.len())
    }

    /// The degree in the variables that `counts` picks.
    pub fn degree_in(&self, counts: impl Fn(Variable) -> bool) -> usize {
        let degree = |monomial: &Monomial| monomial.iter().filter(|&&variable| counts(variable)).count();
        self.terms.iter().map(|(monomial, _)| degree(monomial)).max().unwrap_or(0)
    }

    pub fn involves(&self, variable: Variable) -> bool {
        self.terms.iter().any(|(monomial, _)| monomial.contains(&variable))
    }

    /// The variables that occur, ascending.
    pub fn variables(&self) -> Vec<Variable> {
        let all = self.terms.iter().flat_map(|(monomial, _)| monomial.iter().copied());
        let mut variables: Vec<Variable> = all.collect();
        variables.sort_unstable();
        variables.dedup();
        variables
    }

    /// The length of the longest number in bits, or 0 if all fit a word.
    fn bits(&self) -> usize {
        let numbers = self.terms.iter().map(|(_, coefficient)| coefficient).chain([&self.denominator]);
        let large = numbers.filter(|number| number.to_i64().is_none());
        large.map(|number| number.to_big().bits() as usize).max().unwrap_or(0)
    }

    /// Refuses a polynomial that is past the limits, which one that is printed and read back must keep.
    pub fn checked(self) -> Result<Polynomial> {
        within(self.terms.len(), MAX_MONOMIALS, "the number of terms of a polynomial")?;
        within(self.degree(), MAX_DEGREE, "the degree of a polynomial")?;
        within((self.bits() * 30_103).div_ceil(100_000), MAX_DIGITS, "the number of digits")?;
        Ok(self)
    }

    /// `self * numerator / denominator`, for a denominator that is not zero.
    pub fn scaled(mut self, numerator: &Int, denominator: &Int) -> Polynomial {
        if numerator.is_zero() {
            return Polynomial::default();
        }
        budget::charge(1 + self.terms.len() as u64);
        let factor = if denominator.is_negative() { -numerator } else { numerator.clone() };
        if factor != 1 {
            self.terms.iter_mut().for_each(|(_, coefficient)| *coefficient = &*coefficient * &factor);
        }
        self.denominator *= denominator.abs();
        self.in_lowest_terms()
    }

    pub fn negated(self) -> Polynomial {
        self.scaled(&Int::from(-1), &Int::ONE)
    }

    /// The sum of each part times its factor.
    pub fn combination<'a>(parts: impl IntoIterator<Item = (&'a Polynomial, Int), IntoIter: Clone>) -> Polynomial {
        let parts = parts.into_iter().filter(|(_, factor)| !factor.is_zero());
        let (mut denominator, mut count) = (Int::ONE, 0);
        for (part, _) in parts.clone() {
            count += part.terms.len();
            if part.denominator != denominator {
                denominator = denominator.lcm(&part.denominator);
            }
        }
        let mut terms = Vec::with_capacity(count);
        for (part, factor) in parts {
            let factor = factor * denominator.floor_div(&part.denominator);
            terms.extend(part.terms.iter().map(|(monomial, own)| (Monomial::from_slice(monomial), own * &factor)));
        }
        Polynomial::new(terms, denominator)
    }

    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Polynomial, IntoIter: Clone>) -> Polynomial {
        Polynomial::combination(parts.into_iter().map(|part| (part, Int::ONE)))
    }

    pub fn plus(&self, other: &Polynomial) -> Polynomial {
        Polynomial::sum([self, other])
    }

    pub fn minus(&self, other: &Polynomial) -> Polynomial {
        Polynomial::combination([(self, Int::ONE), (other, Int::from(-1))])
    }

    pub fn times(&self, other: &Polynomial) -> Result<Polynomial> {
        let (short, long) = if self.terms.len() <= other.terms.len() { (self, other) } else { (other, self) };
        let pairs = short.terms.len() * long.terms.len();
        within(pairs, MAX_PAIRS, "the number of pairs of terms in a product")?;
        let words = (self.bits() + other.bits()) / 64;
        budget::spend((pairs * (2 + 8 * words + words * words / 16)) as u64)?;
        // Long numbers make a product slow well before the number of pairs does.
        within(pairs * words * words / 256, MAX_PAIRS, "the number of pairs of terms in a product")?;
        let mut terms = Vec::with_capacity(pairs);
        for (first, factor) in &short.terms {
            terms.extend(long.terms.iter().map(|(second, own)| (product(second, first), own * factor)));
        }
        Polynomial::new(terms, &self.denominator * &other.denominator).checked()
    }

    pub fn power(&self, exponent: usize) -> Result<Polynomial> {
        (0..exponent).try_fold(Polynomial::constant(Int::ONE), |power, _| power.times(self))
    }

    /// The sum of `coefficients[k] * self^k`.
    pub fn horner(&self, coefficients: &[Polynomial]) -> Result<Polynomial> {
        let Some((highest, lower)) = coefficients.split_last() else { return Ok(Polynomial::default()) };
        let mut value = highest.clone();
        for coefficient in lower.iter().rev() {
            value = value.times(self)?;
            if !coefficient.is_zero() {
                value = value.plus(coefficient);
            }
        }
        Ok(value)
    }

    /// The sum of `coefficients[k] * self^k` for an integer form of degree 1 at most, by the multinomial theorem.
    pub fn powers_of_form(&self, mut coefficients: Vec<Int>) -> Result<Polynomial> {
        assert!(self.degree() <= 1 && self.denominator == 1, "the form is affine and has no fractions");
        let mut slopes = &self.terms[..];
        if let [(monomial, constant), rest @ ..] = slopes
            && monomial.is_empty()
        {
            // A Taylor shift moves the constant into the coefficients.
            slopes = rest;
            for done in 1..coefficients.len() {
                for k in (done..coefficients.len()).rev() {
                    coefficients[k - 1] = &coefficients[k - 1] + constant * &coefficients[k];
                }
            }
        }
        let (mut terms, mut power) = (Vec::new(), vec![(Monomial::new(), Int::ONE)]);
        for (degree, coefficient) in coefficients.iter().enumerate() {
            if degree > 0 {
                budget::spend(4 * (power.len() * slopes.len()) as u64)?;
                let mut higher = Vec::with_capacity(2 * power.len());
                for (monomial, factor) in &power {
                    for (variable, slope) in slopes.iter().filter(|(variable, _)| variable.last() >= monomial.last()) {
                        let monomial = product(monomial, variable);
                        let exponent = monomial.iter().filter(|&&other| other == variable[0]).count();
                        higher.push((monomial, (factor * slope * degree as i64).floor_div(&exponent.into())));
                    }
                    within(terms.len() + higher.len(), MAX_MONOMIALS, "the number of terms of a polynomial")?;
                }
                power = higher;
            }
            if !coefficient.is_zero() {
                terms.extend(power.iter().map(|(monomial, own)| (Monomial::from_slice(monomial), own * coefficient)));
            }
        }
        Ok(Polynomial { terms, denominator: Int::ONE })
    }

    /// Each monomial in the variables that `picks` picks, and its coefficient: a polynomial in the others.
    pub fn split(&self, picks: impl Fn(Variable) -> bool) -> Vec<(Monomial, Polynomial)> {
        let divide = |(monomial, coefficient): &(Monomial, Int)| {
            let (picked, rest): (Monomial, Monomial) = monomial.iter().copied().partition(|&variable| picks(variable));
            (picked, (rest, coefficient.clone()))
        };
        let mut terms: Vec<_> = self.terms.iter().map(divide).collect();
        terms.sort_by(|a, b| order(&a.0, &b.0));
        let coefficient = |run: &[(Monomial, (Monomial, Int))]| {
            Polynomial::new(run.iter().map(|(_, term)| term.clone()).collect(), self.denominator.clone())
        };
        terms.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0.clone(), coefficient(run))).collect()
    }

    /// The coefficient of each power of `variable`, from the 0th to the highest.
    pub fn by_powers(&self, variable: Variable) -> Vec<Polynomial> {
        let mut coefficients = Vec::new();
        for (power, coefficient) in self.split(|other| other == variable) {
            coefficients.resize(power.len(), Polynomial::default());
            coefficients.push(coefficient);
        }
        coefficients
    }

    /// Replaces, all at once, the variables for which `value` has a polynomial.
    pub fn compose<'a>(&self, value: impl Fn(Variable) -> Option<&'a Polynomial>) -> Result<Polynomial> {
        let mut parts = Vec::new();
        for (monomial, coefficient) in self.split(|variable| value(variable).is_some()) {
            let mut factors = monomial.iter().filter_map(|&variable| value(variable));
            parts.push(factors.try_fold(coefficient, |product, factor| product.times(factor))?);
        }
        Ok(Polynomial::sum(&parts))
    }

    pub fn substitute(&self, variable: Variable, value: &Polynomial) -> Result<Polynomial> {
        if self.involves(variable) { value.horner(&self.by_powers(variable)) } else { Ok(self.clone()) }
    }

    /// Multiplies each term by the power of `unit` that raises its degree, in the variables that `counts` picks,
    /// to `degree`.
    pub fn homogenized(&self, counts: impl Fn(Variable) -> bool, unit: Variable, degree: usize) -> Polynomial {
        let raise = |(monomial, coefficient): &(Monomial, Int)| {
            let own = monomial.iter().filter(|&&variable| counts(variable)).count();
            (product(monomial, &Monomial::from_elem(unit, degree - own)), coefficient.clone())
        };
        Polynomial::new(self.terms.iter().map(raise).collect(), self.denominator.clone())
    }

    pub fn renamed(mut self, name: impl Fn(Variable) -> Variable) -> Polynomial {
        for (monomial, _) in &mut self.terms {
            monomial.iter_mut().for_each(|variable| *variable = name(*variable));
            monomial.sort_unstable();
        }
        Polynomial::new(self.terms, self.denominator)
    }

    /// The value, times the denominator, where variable `k` is `values[k]`.
    pub fn numerator_at(&self, values: &[Int]) -> Int {
        let term = |(monomial, coefficient): &(Monomial, Int)| {
            monomial.iter().fold(coefficient.clone(), |product, &variable| product * &values[variable as usize])
        };
        self.terms.iter().map(term).sum()
    }
}
