//! Small problems on which it is easy to be slow: the answers against enumeration, within a budget of steps.

use std::collections::{BTreeMap, BTreeSet};

use conure_polyhedra::{Map, Result, Set, budget};
use proptest::prelude::*;

use crate::model::check;

/// About 10 ms. Cutting planes alone take a hundred times as many on some of these.
const STEPS: u64 = 700_000;

/// The addresses of a strided block of planes, in a buffer that wraps around.
#[derive(Clone, Copy, Debug)]
struct Layout {
    planes: i64,
    width: i64,
    stride: i64,
    length: i64,
}

impl Layout {
    fn owners(&self) -> Result<Map> {
        let Layout { planes, width, stride, length } = *self;
        format!(
            "{{ [s] -> [c, y, x] : 0 <= c < {planes} and 0 <= y, x < {width} and y mod {stride} = x mod {stride} = 0
                and (s - {}c - {width}y - x) mod {length} = 0 and 0 <= s < {length} }}",
            width * width
        )
        .parse()
    }

    /// The last element at each address.
    fn last_owners(&self) -> BTreeMap<i64, [i64; 3]> {
        let steps = || (0..self.width).step_by(self.stride as usize);
        let elements = (0..self.planes).flat_map(|c| steps().flat_map(move |y| steps().map(move |x| [c, y, x])));
        elements.map(|[c, y, x]| (((c * self.width + y) * self.width + x) % self.length, [c, y, x])).collect()
    }
}

fn layout() -> impl Strategy<Value = Layout> {
    (2..=8i64, 5..=30i64, 2..=4i64, 9..=13u32)
        .prop_map(|(planes, width, stride, bits)| Layout { planes, width, stride, length: 1 << bits })
        .prop_filter("it wraps at most once", |layout| layout.planes * layout.width * layout.width <= 2 * layout.length)
}

fn points(set: &Set) -> Result<BTreeSet<Vec<i64>>> {
    set.points(&|_| None)?.map(|point| point?.into_iter().map(i64::try_from).collect()).collect()
}

#[test]
fn the_gaps_and_owners_of_a_layout_are_found_quickly() {
    check(30, layout(), |layout| {
        let (owners, expected) = (layout.owners()?, layout.last_owners());
        let buffer: Set = format!("{{ [s] : 0 <= s < {} }}", layout.length).parse()?;
        let gaps = budget::with(STEPS, || buffer.subtract(&owners.domain()?))?;
        assert_eq!(points(&gaps)?, (0..layout.length).filter(|s| !expected.contains_key(s)).map(|s| vec![s]).collect());
        let last = budget::with(STEPS, || owners.lexmax())?;
        assert_eq!(points(&last.wrap())?, expected.into_iter().map(|(s, [c, y, x])| vec![s, c, y, x]).collect());
        Ok(())
    });
}

#[test]
fn optima_under_steep_constraints_are_found_quickly() {
    let row = (200..260i64, proptest::array::uniform3(-1..=1i64), prop::sample::select(vec![-1i64, 1]), 0..=1i64);
    check(30, proptest::collection::vec(row, 3..6), |rows| {
        let text = rows
            .iter()
            .map(|(k, [i, a, b], sign, lift)| format!("{sign}*({k}c + {i}i + {a}a + {b}b - {lift}*{k}) >= -9"));
        let text = text.collect::<Vec<_>>().join(" and ");
        let map: Map =
            format!("{{ [i] -> [a, b, c] : -40 <= i, a, b <= 40 and -3 <= c <= 3 and b mod 8 = 0 and {text} }}")
                .parse()?;
        let best = budget::with(STEPS, || map.lexmax())?;
        let holds = |point: &Vec<i64>| {
            rows.iter().all(|(k, [i, a, b], sign, lift)| {
                sign * (k * point[3] + i * point[0] + a * point[1] + b * point[2] - lift * k) >= -9
            })
        };
        let all =
            |i| (-40..=40).flat_map(move |a| (-5..=5).flat_map(move |b| (-3..=3).map(move |c| vec![i, a, 8 * b, c])));
        assert_eq!(points(&best.wrap())?, (-40..=40).filter_map(|i| all(i).rev().find(holds)).collect());
        Ok(())
    });
}

#[test]
fn a_composition_does_not_wait_to_learn_whether_it_is_empty() -> Result<()> {
    let first: Map =
        "{ [i, j, k] -> [floor((i + 3j + 5k)/2) + 3*floor((i - 5k)/7), 4*floor((5i - 3j)/4) + floor((3i + j + k)/5),
        3*floor((3i - 5j + k)/4) + floor(j/3)] : 0 <= i, j, k < 900 }"
            .parse()?;
    let second: Map = "{ [x, y, z] -> [i, j] : x = floor((3i - 2j)/7) + 2i and y = 3*floor((5j - 3i)/2) + floor(j/3)
        and z = floor((7j - 5i)/6) and 0 <= i, j < 20 }"
        .parse()?;
    budget::with(30_000, || first.apply_range(&second)).map(drop)
}

#[test]
fn a_counter_that_covers_its_period_is_eliminated_beside_a_parameter() -> Result<()> {
    let set: Set =
        "[n] -> { [s] : exists c, y, x : 0 <= c < n and 0 <= y, x < 20 and (s - 1602c - 80y - 4x) mod 64 = 0 }"
            .parse()?;
    let gaps = budget::with(30_000, || set.complement())?;
    assert_eq!(gaps, "[n] -> { [s] : n <= 0 or s mod 2 = 1 or (n = 1 and s mod 4 = 2) }".parse()?);
    Ok(())
}
