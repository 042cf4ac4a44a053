//! Counts, sums, bounds and vertices against enumeration, and polynomials against their text.

use conure_polyhedra::count::{Fold, PwQPolynomial, Rational, UnionPwQPolynomial};
use conure_polyhedra::{Error, Int, Map, Result, Set, UnionMap, UnionSet, budget};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::model::{Linear, REACH, at, bounded, check, cube, ints};

/// A form in `n`, `x`, `y` and `z`, of which the first `variables` occur.
fn linear(variables: usize, size: i128) -> impl Strategy<Value = Linear> + Clone {
    (vec(prop_oneof![Just(0), -1..=1i128, -size..=size], variables), -4..=9i128)
        .prop_map(|(factors, constant)| Linear(factors, constant))
}

/// A sum of products of floors of forms, in sixths.
#[derive(Clone, Debug)]
struct Weight(Vec<(i128, Vec<(Linear, i128)>)>);

fn weight(variables: usize) -> impl Strategy<Value = Weight> {
    let factor = (linear(variables, 2), prop_oneof![6 => Just(1), 1 => 2..4i128]);
    vec((-7..=7i128, vec(factor, 0..3)), 1..3).prop_map(Weight)
}

impl Weight {
    fn eval(&self, values: &[i128]) -> Rational {
        let product = |factors: &[(Linear, i128)]| -> i128 {
            factors.iter().map(|(form, divisor)| form.eval(values).div_euclid(*divisor)).product()
        };
        Rational::new(self.0.iter().map(|(sixths, factors)| sixths * product(factors)).sum::<i128>(), 6).unwrap()
    }

    fn on(&self, set: &Set) -> Result<PwQPolynomial> {
        let term = |(sixths, factors): &(i128, Vec<(Linear, i128)>)| {
            let factors = factors.iter().map(|(form, divisor)| format!(" * floor(({})/{divisor})", form.text()));
            format!("{sixths}/6{}", factors.collect::<String>())
        };
        let (dims, terms) = (["x", "y", "z"][..set.dims()].join(", "), self.0.iter().map(term).collect::<Vec<_>>());
        format!("[n] -> {{ [{dims}] -> {} }}", terms.join(" + ")).parse::<PwQPolynomial>()?.intersect_domain(set)
    }
}

/// The part of the cube from 0 to `n` in which some forms are at least zero.
#[derive(Clone, Debug)]
struct Polytope(usize, Vec<Linear>);

fn polytope(dims: usize) -> impl Strategy<Value = Polytope> {
    vec(linear(1 + dims, 5), 0..4).prop_map(move |cuts| Polytope(dims, cuts))
}

impl Polytope {
    fn set(&self) -> Result<Set> {
        let dims = ["x", "y", "z"][..self.0].join(", ");
        let cuts: String = self.1.iter().map(|cut| format!(" and {} >= 0", cut.text())).collect();
        format!("[n] -> {{ [{dims}] : 0 <= {dims} <= n{cuts} }}").parse()
    }

    /// The points, each with `n` first.
    fn points(&self, n: i128) -> Vec<Vec<i128>> {
        let extend = |all: Vec<Vec<i128>>, _| {
            all.iter().flat_map(|start| (0..=n).map(move |value| [&start[..], &[value]].concat())).collect()
        };
        let all: Vec<Vec<i128>> = (0..self.0).fold(vec![vec![n]], extend);
        all.into_iter().filter(|point| self.1.iter().all(|cut| cut.eval(point) >= 0)).collect()
    }
}

const SIZES: [i128; 8] = [-1, 0, 1, 2, 3, 5, 8, 13];

#[test]
fn a_count_is_the_number_of_points() {
    check(150, (1..=3usize).prop_flat_map(polytope), |polytope| {
        let count = polytope.set()?.card()?;
        for n in SIZES {
            assert_eq!(count.eval(&[], &at(n))?, polytope.points(n).len() as i64, "n = {n} in {count}");
        }
        Ok(())
    });
}

#[test]
fn unions_strides_and_projections_are_counted() {
    check(150, (1..=3usize).prop_flat_map(bounded), |formula| {
        let (count, points) = (formula.set()?.card()?, formula.points());
        for n in -REACH - 1..=REACH + 1 {
            let expected = points.iter().filter(|point| point[0] == n).count();
            assert_eq!(count.eval(&[], &at(n))?, expected as i64, "n = {n} in {count}");
        }
        Ok(())
    });
}

#[test]
fn a_map_counts_the_outputs_of_each_input() {
    check(80, (bounded(3), 1..=2usize), |(formula, inputs)| {
        let (count, points) = (formula.map(inputs)?.card()?, formula.points());
        for start in cube(1 + inputs, REACH) {
            let expected = points.iter().filter(|point| point.starts_with(&start)).count();
            assert_eq!(count.eval(&ints(&start[1..]), &at(start[0]))?, expected as i64, "at {start:?} in {count}");
        }
        Ok(())
    });
}

#[test]
fn sums_and_bounds_agree_with_the_values() {
    check(100, (1..=2usize).prop_flat_map(|dims| (polytope(dims), weight(1 + dims))), |(polytope, weight)| {
        let function = weight.on(&polytope.set()?)?;
        let (sum, upper, lower) = (function.sum()?, function.upper_bound()?, function.lower_bound()?);
        for n in SIZES {
            let points = polytope.points(n);
            assert_eq!(sum.eval(&[], &at(n))?, points.iter().map(|point| weight.eval(point)).sum::<Rational>());
            let (domain, mut values) = (function.domain()?, Vec::new());
            for point in &points {
                values.extend(domain.contains(&ints(&point[1..]), &at(n))?.then(|| weight.eval(point)));
            }
            let (most, least) = (values.iter().max().cloned(), values.iter().min().cloned());
            let (above, below) = (upper.fold.eval(&[], &at(n))?, lower.fold.eval(&[], &at(n))?);
            assert!(if upper.is_tight { above == most } else { above >= most }, "n = {n}: {upper:?}");
            let is_below = least.is_none() || (below.is_some() && below <= least);
            assert!(if lower.is_tight { below == least } else { is_below }, "n = {n}: {lower:?}");
        }
        let again: Fold = upper.fold.to_string().parse()?;
        for n in SIZES {
            assert_eq!(again.eval(&[], &at(n))?, upper.fold.eval(&[], &at(n))?);
        }
        Ok(())
    });
}

#[test]
fn arithmetic_and_text_keep_the_values() {
    check(60, (bounded(2), weight(3), bounded(2), weight(3)), |(first, f, second, g)| {
        let (a, b) = (f.on(&first.set()?)?, g.on(&second.set()?)?);
        let (sum, product) = (a.add(&b)?, a.mul(&b)?);
        let (read, simple): (PwQPolynomial, _) = (sum.to_string().parse()?, a.gist(&second.set()?)?);
        let mut differ = false;
        for point in cube(3, REACH) {
            let x = if first.holds(&point) { f.eval(&point) } else { 0.into() };
            let y = if second.holds(&point) { g.eval(&point) } else { 0.into() };
            let value = |function: &PwQPolynomial| function.eval(&ints(&point[1..]), &at(point[0]));
            assert_eq!([value(&sum)?, value(&read)?, value(&product)?], [&x + &y, &x + &y, &x * &y], "at {point:?}");
            assert!(!second.holds(&point) || value(&simple)? == x);
            differ |= x != y;
        }
        assert!(read.is_equal(&sum)?);
        assert_eq!(a.is_equal(&b)?, !differ);
        Ok(())
    });
}

#[test]
fn the_vertices_lie_in_the_polytope_and_span_it() {
    check(80, (polytope(3), vec(-3..=3i64, 3)), |(polytope, direction)| {
        let chambers = polytope.set()?.chambers()?;
        for n in SIZES {
            let mut homes = chambers.iter().filter(|chamber| chamber.domain.contains(&[], &at(n)) == Ok(true));
            let heights = polytope.points(n).into_iter().map(|point| {
                Rational::from(direction.iter().zip(&point[1..]).map(|(a, &x)| a * x as i64).sum::<i64>())
            });
            let Some(highest) = heights.max() else { continue };
            let (home, mut reaches) = (homes.next().expect("a chamber"), false);
            assert!(homes.next().is_none());
            for vertex in &home.vertices {
                let point = vertex.iter().map(|value| value.eval(&[], &at(n))).collect::<Result<Vec<_>>>()?;
                let dot = |factors: Vec<i64>| factors.iter().zip(&point).map(|(&a, x)| &a.into() * x).sum::<Rational>();
                reaches |= dot(direction.clone()) >= highest;
                // A constraint that is redundant at the integer points may be missed by less than 1.
                for Linear(factors, constant) in &polytope.1 {
                    let rest = Rational::from(Int::from(factors[0] * n + constant));
                    let scale = factors.iter().map(|factor| factor.abs() as i64).max().unwrap_or(0).max(1);
                    assert!(dot(factors[1..].iter().map(|&a| a as i64).collect()) + rest > (-scale).into());
                }
            }
            assert!(reaches, "n = {n} in {chambers:?}");
        }
        Ok(())
    });
}

fn count(set: &str) -> Result<String> {
    Ok(set.parse::<UnionSet>()?.card()?.to_string())
}

#[test]
fn known_counts() -> Result<()> {
    assert_eq!(count("{ [i, j, k] : 0 <= k <= j <= i < 100000 }")?, "{ 166671666700000 }");
    assert_eq!(count("{ [i] : false }")?, "{ 0 }");
    assert_eq!(count("[n, m] -> { S[i, j] : 0 <= i < n and 0 <= j < m }")?, "[m, n] -> { m * n : m >= 1 and n >= 1 }");
    assert_eq!(count("[n] -> { [t, i] : 0 <= i < n and 8t <= i < 8t + 8; T[] : n > 0 }")?, "[n] -> { n + 1 : n >= 1 }");
    let first_tile = count("[n] -> { [t, i] : 0 <= 8t < n and 0 <= i < n <= 8 }")?;
    assert_eq!(first_tile, "[n] -> { n : 1 <= n <= 8 }");
    // The ways to change a dollar, and the magic squares of order 3 whose lines add up to 3 million.
    let change = "{ [a, b, c, d, e] : a, b, c, d, e >= 0 and a + 5b + 10c + 25d + 50e = 100 }";
    assert_eq!(count(change)?, "{ 292 }");
    let magic = "{ [a, b, c, d, e, f, g, h, i] : a, b, c, d, e, f, g, h, i >= 0 and a + b + c = d + e + f = g + h + i
        = a + d + g = b + e + h = c + f + i = a + e + i = c + e + g = 3000000 }";
    assert_eq!(count(magic)?, "{ 2000002000001 }");
    // Pick's theorem gives the points of a triangle with coprime legs.
    let (a, b) = ((1i128 << 61) - 1, 1i128 << 62);
    let triangle = format!("{{ [x, y] : x, y >= 0 and {a}x + {b}y <= {} }}", a * b);
    assert_eq!(count(&triangle)?, format!("{{ {} }}", (a + 1) * (b + 1) / 2 + 1));
    Ok(())
}

#[test]
fn sums_over_images_compose() -> Result<()> {
    let tiles: UnionMap = "[n] -> { T[t] -> S[i] : 0 <= i < n and 4t <= i < 4t + 4 }".parse()?;
    let reads: UnionMap = "{ S[i] -> A[j] : 0 <= j <= i }".parse()?;
    let total = reads.card()?.sum_over_image(&tiles)?.sum_over(&tiles.domain()?)?;
    assert!(total.is_equal(&"[n] -> { n (n + 1) / 2 : n > 0 }".parse()?)?);
    Ok(())
}

#[test]
fn equality_sees_through_floors() -> Result<()> {
    let equal = |a: &str, b: &str| a.parse::<UnionPwQPolynomial>()?.is_equal(&b.parse()?);
    assert!(equal("{ [i] -> floor(i/3) + floor((i + 1)/3) + floor((i + 2)/3) }", "{ [i] -> i }")?);
    assert!(equal("{ [i] -> i^2 : 0 <= i <= 1 }", "{ [1] -> 1 }")?);
    assert!(equal("{ [i] -> 1 : i > 0; [i] -> i : i > 5 }", "{ [i] -> 1 : 0 < i <= 5; [i] -> i + 1 : i > 5 }")?);
    assert!(!equal("{ [i] -> floor(i/1000000007) }", "{ [i] -> floor((i + 1)/1000000007) }")?);
    Ok(())
}

#[test]
fn errors_are_typed() -> Result<()> {
    for set in
        ["[n] -> { [i] : i >= n }", "{ [i, j] : 0 <= 2i - 3j <= 7 }", "{ [i, j] : j >= 0 and -i <= 2j <= 3i + 1 }"]
    {
        assert_eq!(set.parse::<Set>()?.card().err(), Some(Error::Unbounded), "{set}");
    }
    assert_eq!("{ [i] -> [j] : j <= i }".parse::<Map>()?.card().err(), Some(Error::Unbounded));
    assert_eq!(count("{ [i, j] : 1 <= 3i - 3j <= 2 }")?, "{ 0 }");
    let hard: Set = "[n] -> { [a, b, c, d] : a, b, c, d >= 0 and 1009a + 757b + 503c + 331d <= n }".parse()?;
    assert_eq!(budget::with(2000, || hard.card()).err(), Some(Error::Budget));
    assert!(matches!("{ [i] : 0 <= i < 9 and i mod 3 < 2 }".parse::<Set>()?.chambers(), Err(Error::Invalid(_))));
    let read = |text: &str| text.parse::<PwQPolynomial>().map(drop);
    for text in
        ["[n] -> { n^101 }", "[n] -> { (n^11)^10 }", "{ ((9^100)^100)^100 }", "[n] -> { n^99999999999999999999 }"]
    {
        assert!(matches!(read(text), Err(Error::Limit { .. })), "{text}");
    }
    for text in ["[n] -> { n^2^2 }", "[n] -> { 1/n }", "[n] -> { n^n }", "{ m }", "[n] -> { floor(min(n, 3)/2) }"] {
        assert!(matches!(read(text), Err(Error::Syntax { .. })), "{text}");
    }
    Ok(())
}
