//! Random formulas that can be evaluated without the library, and written in its notation.

use std::collections::BTreeSet;
use std::fmt::Debug;

use conure_polyhedra::{Int, Map, Name, Result, Set, Tuple};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// A bounded formula keeps its variables within this distance of zero.
pub const REACH: i128 = 3;
const NAMES: [&str; 6] = ["n", "x", "y", "z", "a", "b"];
/// The position of the first existential variable in `NAMES`.
const HIDDEN: usize = 4;

pub type Points = BTreeSet<Vec<i128>>;

/// Runs `property` on `cases` values from a fixed seed. `CONURE_TEST_EFFORT` multiplies their number.
pub fn check<T: Debug>(cases: u32, strategy: impl Strategy<Value = T>, property: impl Fn(T) -> Result<()>) {
    let effort: u32 = std::env::var("CONURE_TEST_EFFORT").map_or(1, |text| text.parse().expect("a number"));
    let config = Config {
        cases: cases * effort,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        conure_polyhedra::budget::with(10_000_000_000, || property(value))
            .map_err(|error| TestCaseError::fail(error.to_string()))
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[derive(Clone, Debug)]
pub struct Linear(pub Vec<i128>, pub i128);

impl Linear {
    pub fn eval(&self, values: &[i128]) -> i128 {
        self.0.iter().zip(values).map(|(factor, value)| factor * value).sum::<i128>() + self.1
    }

    pub fn text(&self) -> String {
        let terms = self.0.iter().zip(NAMES).filter(|(factor, _)| **factor != 0);
        terms.map(|(factor, name)| format!("{factor}*{name} + ")).collect::<String>() + &self.1.to_string()
    }
}

#[derive(Clone, Debug)]
enum Atom {
    AtLeastZero(Linear),
    Zero(Linear),
    Slab(Linear, i128),
    Remainder(Linear, i128, i128),
    /// `2 * floor(first / divisor) + second >= 0`
    Floor(Linear, i128, Linear),
}

impl Atom {
    fn holds(&self, values: &[i128]) -> bool {
        match self {
            Atom::AtLeastZero(form) => form.eval(values) >= 0,
            Atom::Zero(form) => form.eval(values) == 0,
            Atom::Slab(form, width) => (0..=*width).contains(&form.eval(values)),
            Atom::Remainder(form, modulus, most) => form.eval(values).rem_euclid(*modulus) <= *most,
            Atom::Floor(first, divisor, second) => {
                2 * first.eval(values).div_euclid(*divisor) + second.eval(values) >= 0
            }
        }
    }

    fn text(&self) -> String {
        match self {
            Atom::AtLeastZero(form) => format!("{} >= 0", form.text()),
            Atom::Zero(form) => format!("{} = 0", form.text()),
            Atom::Slab(form, width) => format!("0 <= {} <= {width}", form.text()),
            Atom::Remainder(form, modulus, most) => format!("({}) mod {modulus} <= {most}", form.text()),
            Atom::Floor(first, divisor, second) => {
                format!("2*floor(({})/{divisor}) + {} >= 0", first.text(), second.text())
            }
        }
    }
}

/// A union of conjunctions over the parameter `n` and up to three dimensions.
#[derive(Clone)]
pub struct Formula {
    dims: usize,
    is_bounded: bool,
    /// Each with its number of existential variables.
    disjuncts: Vec<(usize, Vec<Atom>)>,
}

/// All vectors of `len` values within `reach`.
pub fn cube(len: usize, reach: i128) -> Vec<Vec<i128>> {
    (0..len).fold(vec![Vec::new()], |all, _| {
        all.iter().flat_map(|start| (-reach..=reach).map(move |value| [&start[..], &[value]].concat())).collect()
    })
}

impl Formula {
    /// Whether it holds at `point`, which is `n` and then the dimensions.
    pub fn holds(&self, point: &[i128]) -> bool {
        let mut values = [0; NAMES.len()];
        values[..point.len()].copy_from_slice(point);
        let range = |is_used: bool| if is_used { -REACH..=REACH } else { 0..=0 };
        self.disjuncts.iter().any(|(hidden, atoms)| {
            range(*hidden > 0).any(|a| {
                range(*hidden > 1).any(|b| {
                    values[HIDDEN..].copy_from_slice(&[a, b]);
                    atoms.iter().all(|atom| atom.holds(&values))
                })
            })
        })
    }

    /// The points of a bounded formula, each with `n` first.
    pub fn points(&self) -> Points {
        cube(1 + self.dims, REACH).into_iter().filter(|point| self.holds(point)).collect()
    }

    fn text(&self) -> String {
        let within = |names: &[&str]| format!("-{REACH} <= {} <= {REACH}", names.join(", "));
        let element = |(hidden, atoms): &(usize, Vec<Atom>)| {
            let mut parts: Vec<String> = atoms.iter().map(Atom::text).collect();
            parts.extend(self.is_bounded.then(|| within(&NAMES[..=self.dims])));
            let hidden = &NAMES[HIDDEN..HIDDEN + hidden];
            let quantifier = if hidden.is_empty() {
                String::new()
            } else {
                format!("exists {} : {} and ", hidden.join(", "), within(hidden))
            };
            format!("[{}] : {quantifier}{}", NAMES[1..=self.dims].join(", "), parts.join(" and "))
        };
        format!("[n] -> {{ {} }}", self.disjuncts.iter().map(element).collect::<Vec<_>>().join("; "))
    }

    pub fn set(&self) -> Result<Set> {
        self.text().parse()
    }

    pub fn map(&self, inputs: usize) -> Result<Map> {
        Map::from_flat(&self.set()?, Tuple::anonymous(inputs), Tuple::anonymous(self.dims - inputs))
    }
}

impl Debug for Formula {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text())
    }
}

/// A form whose coefficients are near small multiples of `scale`.
fn linear(dims: usize, hidden: usize, scale: i128) -> impl Strategy<Value = Linear> + Clone {
    let near = move |(multiple, offset): (i128, i128)| {
        if scale == 1 || multiple == 0 { multiple } else { multiple * scale + offset }
    };
    let factor =
        (prop_oneof![3 => Just(0), 3 => -1..=1i128, 3 => -3..=3i128, 1 => -7..=7i128], -2..=2i128).prop_map(near);
    (vec(factor, NAMES.len()), (-2..=5i128, -2..=2i128).prop_map(near)).prop_map(move |(mut factors, constant)| {
        factors[1 + dims..HIDDEN].fill(0);
        factors[HIDDEN + hidden..].fill(0);
        Linear(factors, constant)
    })
}

fn atom(dims: usize, hidden: usize, scale: i128) -> impl Strategy<Value = Atom> {
    let (form, small) = (linear(dims, hidden, scale), linear(dims, hidden, 1));
    prop_oneof![
        5 => form.clone().prop_map(Atom::AtLeastZero),
        1 => small.clone().prop_map(Atom::Zero),
        2 => (form.clone(), 1..4i128).prop_map(move |(form, width)| Atom::Slab(form, width * scale)),
        2 => (small.clone(), 2..6i128, 0..2i128).prop_map(|(form, modulus, most)| Atom::Remainder(form, modulus, most)),
        1 => (form, 2..5i128, small).prop_map(move |(first, divisor, second)| Atom::Floor(first, divisor * scale, second)),
    ]
}

fn formula(dims: usize, is_bounded: bool, scale: i128) -> impl Strategy<Value = Formula> {
    let hidden =
        if scale == 1 { prop_oneof![6 => Just(0usize), 2 => Just(1), 1 => Just(2)].boxed() } else { Just(0).boxed() };
    let disjunct = hidden.prop_flat_map(move |hidden| (Just(hidden), vec(atom(dims, hidden, scale), 1..4)));
    vec(disjunct, 1..3).prop_map(move |disjuncts| Formula { dims, is_bounded, disjuncts })
}

pub fn bounded(dims: usize) -> impl Strategy<Value = Formula> {
    formula(dims, true, 1)
}

/// Bounded, with coefficients around the limits of 32, 64 and more bits.
pub fn huge(dims: usize) -> impl Strategy<Value = Formula> {
    prop::sample::select(vec![29, 31, 60, 61, 63, 64, 100]).prop_flat_map(move |bits| formula(dims, true, 1 << bits))
}

pub fn unbounded(dims: usize) -> impl Strategy<Value = Formula> {
    formula(dims, false, 1)
}

pub fn ints(values: &[i128]) -> Vec<Int> {
    values.iter().map(|&value| value.into()).collect()
}

/// The valuation that gives every parameter the value `n`.
pub fn at(n: i128) -> impl Fn(&Name) -> Option<Int> {
    move |_| Some(n.into())
}

/// The points of `set` within `reach`, each with `n` first, found by asking about every one.
pub fn members(set: &Set, reach: i128) -> Result<Points> {
    let mut members = Points::new();
    for point in cube(1 + set.dims(), reach) {
        if set.contains(&ints(&point[1..]), &at(point[0]))? {
            members.insert(point);
        }
    }
    Ok(members)
}
