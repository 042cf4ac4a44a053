//! Sums of polynomials over intervals and over unimodular cones, through the Bernoulli numbers.

use smallvec::SmallVec;

use super::cones::Cone;
use super::polynomial::{Polynomial, Variable};
use super::problem::{counter, is_among};
use crate::engine::{Row, Z, matrix};
use crate::{Int, Result, budget};

/// The numbers `B(k)` with `s / (e^s - 1) = sum of B(k) s^k / k!`, over one denominator, and Pascal's triangle.
pub struct Bernoulli {
    numerators: Row,
    denominator: Z,
    /// Row by row.
    binomials: SmallVec<[Z; 36]>,
}

impl Bernoulli {
    pub fn up_to(last: usize) -> Bernoulli {
        budget::charge((last * last) as u64);
        // Each denominator is a product of distinct primes up to `last + 1`.
        let denominator = (2..=last + 1).fold(Z::ONE, |all, k| lcm(all, number(k)));
        let mut table = Bernoulli { numerators: Row::new(), denominator, binomials: SmallVec::new() };
        for n in 0..=last + 1 {
            for k in 0..=n {
                let is_edge = k == 0 || k == n;
                let entry = if is_edge { Z::ONE } else { table.binomial(n - 1, k - 1) + table.binomial(n - 1, k) };
                table.binomials.push(entry);
            }
        }
        table.numerators.push(denominator);
        for n in 1..=last {
            let sum = (0..n).fold(Z::ZERO, |sum, k| sum + table.binomial(n + 1, k) * table.numerators[k]);
            table.numerators.push((-sum).floor_div(number(n + 1)));
        }
        table
    }

    fn binomial(&self, n: usize, k: usize) -> Z {
        self.binomials[n * (n + 1) / 2 + k]
    }
}

fn number(value: usize) -> Z {
    Z::from(&Int::from(value))
}

/// For positive numbers.
fn lcm(a: Z, b: Z) -> Z {
    a * b.floor_div(a.gcd(b))
}

/// The sum of `weight` as `variable` runs from `start` up to before `end`, by Faulhaber's formula.
pub fn sum_between(
    weight: &Polynomial,
    variable: Variable,
    start: &Polynomial,
    end: &Polynomial,
) -> Result<Polynomial> {
    if !weight.involves(variable) {
        return weight.times(&end.minus(start));
    }
    let powers = weight.by_powers(variable);
    let bernoulli = Bernoulli::up_to(powers.len() - 1);
    let common = (2..=powers.len()).fold(Z::ONE, |all, k| lcm(all, number(k)));
    // The sum of `x^k` below `y` is that of `binomial(k + 1, j) B(k + 1 - j) y^j / (k + 1)` over `j >= 1`.
    let coefficient = |j: usize| {
        let factor =
            |k: usize| bernoulli.binomial(k + 1, j) * bernoulli.numerators[k + 1 - j] * common.floor_div(number(k + 1));
        Polynomial::combination((j - 1..powers.len()).map(|k| (&powers[k], Int::from(factor(k)))))
    };
    let below: Vec<Polynomial> =
        std::iter::once(Polynomial::default()).chain((1..=powers.len()).map(coefficient)).collect();
    let difference =
        if start.is_zero() { end.horner(&below)? } else { end.horner(&below)?.minus(&start.horner(&below)?) };
    Ok(difference.scaled(&Int::ONE, &(common * bernoulli.denominator).into()))
}

/// What a cone adds to the sum of `weight`, or of 1, over a polytope in the counters `group`.
///
/// The cone's points are the sums of `(apex[k] + y[k]) ray[k]` for `y >= 0`. The sum over them of
/// `weight(x) e^(t direction·x)` has a pole at `t = 0`. The poles of all cones cancel, so each adds the constant
/// term of its Laurent series.
pub fn sum_over_cone(
    weight: Option<&Polynomial>,
    group: &[usize],
    cone: &Cone,
    apex: &[Polynomial],
    direction: &[Z],
    bernoulli: &Bernoulli,
) -> Result<Polynomial> {
    let slopes: Row = cone.rays.iter().map(|ray| matrix::dot(ray, direction)).collect();
    let height = Polynomial::combination(apex.iter().zip(slopes.iter().map(|&slope| Int::from(slope))));
    let Some(weight) = weight else {
        let term = constant_term(&slopes, &vec![0; group.len()], bernoulli)?;
        let value = height.powers_of_form(term.numerators.iter().map(|&numerator| numerator.into()).collect())?;
        return Ok(value.scaled(&cone.sign.into(), &term.denominator.into()));
    };
    let mut parts = Vec::new();
    for (monomial, factor) in from_apex(weight, group, cone, apex)?.split(|variable| is_among(group, variable)) {
        let exponent = |&column: &usize| monomial.iter().filter(|&&variable| variable == counter(column)).count();
        let exponents: SmallVec<[usize; 8]> = group.iter().map(exponent).collect();
        parts.push((factor, constant_term(&slopes, &exponents, bernoulli)?));
    }
    let common = parts.iter().fold(Z::ONE, |all, (_, term)| lcm(all, term.denominator));
    let coefficient = |power: usize| {
        Polynomial::combination(parts.iter().filter_map(|(factor, term)| {
            Some((factor, Int::from(*term.numerators.get(power)? * common.floor_div(term.denominator))))
        }))
    };
    let coefficients: Vec<Polynomial> = (0..bernoulli.numerators.len()).map(coefficient).collect();
    Ok(height.horner(&coefficients)?.scaled(&cone.sign.into(), &common.into()))
}

/// The weight as a function of the steps `y` along the rays, which take the names of the counters.
fn from_apex(weight: &Polynomial, group: &[usize], cone: &Cone, apex: &[Polynomial]) -> Result<Polynomial> {
    let step = |(start, &column): (&Polynomial, &usize)| start.plus(&Polynomial::variable(counter(column)));
    let steps: Vec<Polynomial> = apex.iter().zip(group).map(step).collect();
    let coordinate =
        |axis: usize| Polynomial::combination(steps.iter().zip(cone.rays.iter().map(|ray| Int::from(ray[axis]))));
    let coordinates: Vec<Polynomial> = (0..group.len()).map(coordinate).collect();
    weight.compose(|variable| Some(&coordinates[group.iter().position(|&column| counter(column) == variable)?]))
}

/// A polynomial in one variable, by ascending powers.
struct Univariate {
    numerators: Row,
    denominator: Z,
}

/// The constant term in `t`, as a polynomial in `h`, of `e^(t h)` times the sums of
/// `y^exponents[k] e^(t slopes[k] y)` over `y >= 0`.
///
/// Such a sum is a derivative of `1 / (1 - e^s)` at `s = t slopes[k]`. The `a`th derivative is the sum of
/// `-B(n) (n - 1) .. (n - a) s^(n - 1 - a) / n!`.
fn constant_term(slopes: &[Z], exponents: &[usize], bernoulli: &Bernoulli) -> Result<Univariate> {
    let order = slopes.len() + exponents.iter().sum::<usize>();
    budget::spend((slopes.len() * order * order / 2) as u64)?;
    // Entry `n` is the coefficient of `t^n / n!`, and the last is the denominator.
    let mut product = matrix::zeros(order + 2);
    (product[0], product[order + 1]) = (Z::ONE, Z::ONE);
    let mut divisor = (2..=order).fold(Z::ONE, |factorial, k| factorial * number(k));
    for (&slope, &exponent) in slopes.iter().zip(exponents) {
        let (mut series, mut power) = (Row::new(), Z::ONE);
        for n in 0..=order {
            let falling = (1..=exponent).fold(Z::ONE, |falling, k| falling * (number(n) - number(k)));
            series.push(-bernoulli.numerators[n] * falling * power);
            power = power * slope;
        }
        for n in (0..=order).rev() {
            let terms = (0..=n).filter(|&k| !series[k].is_zero());
            product[n] = terms.fold(Z::ZERO, |sum, k| sum + bernoulli.binomial(n, k) * series[k] * product[n - k]);
        }
        product[order + 1] = product[order + 1] * bernoulli.denominator;
        matrix::reduce(&mut product);
        divisor = (0..=exponent).fold(divisor, |divisor, _| divisor * slope);
    }
    let mut numerators: Row =
        (0..=order).map(|power| divisor.signum() * bernoulli.binomial(order, power) * product[order - power]).collect();
    let denominator = divisor.abs() * product[order + 1];
    let common = matrix::content(&numerators).gcd(denominator);
    matrix::divide(&mut numerators, common);
    Ok(Univariate { numerators, denominator: denominator.floor_div(common) })
}
