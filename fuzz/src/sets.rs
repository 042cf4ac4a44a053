//! Chains of set operations against enumeration. Each works on the untidy results of those before it.

use conure_polyhedra::{Aff, Constraint, Int, Result, Set, Tuple};
use std::collections::BTreeSet;

/// Every set lies within this distance of zero, in its parameter and both dimensions.
const REACH: i64 = 3;
const MAX_OPERATIONS: usize = 10;

/// The parameter, and then the dimensions.
type Point = [i64; 3];
type Points = BTreeSet<Point>;
type Test = Box<dyn Fn(Point) -> bool>;

fn cube(reach: i64) -> impl Iterator<Item = Point> {
    let side = move || -reach..=reach;
    side().flat_map(move |n| side().flat_map(move |x| side().map(move |y| [n, x, y])))
}

fn variables() -> [Aff; 3] {
    [Aff::param("n"), Aff::dim(0), Aff::dim(1)]
}

fn in_cube(set: &Set) -> Result<Set> {
    set.constrain(variables().iter().flat_map(|variable| [variable.at_least(-REACH), variable.at_most(REACH)]))
}

/// Reads choices from bytes, and zeros after them.
struct Choices<'a>(std::slice::Iter<'a, u8>);

impl Choices<'_> {
    fn below(&mut self, bound: u8) -> u8 {
        self.0.next().map_or(0, |byte| byte % bound)
    }

    /// An affine form with coefficients near small multiples of `scale`, and its value at a point.
    fn form(&mut self, scale: i128) -> (Aff, impl Fn(Point) -> i128 + use<>) {
        let [constant, factors @ ..] = [(); 4].map(|()| {
            let multiple = [0, 1, -1, 0, 2, -2, 3, -3, 1, -1, 5, -7][usize::from(self.below(12))];
            multiple * scale + if scale > 1 { i128::from(self.below(5)) - 2 } else { 0 }
        });
        let terms = variables().into_iter().zip(factors).map(|(variable, factor)| variable * &Int::from(factor));
        let value = move |point: Point| constant + (0..3).map(|at| factors[at] * i128::from(point[at])).sum::<i128>();
        (terms.sum::<Aff>() + Aff::constant(constant), value)
    }

    fn constraint(&mut self) -> (Constraint, Test) {
        let kind = self.below(8);
        let scale = if kind == 7 { 1 << [30, 61, 63, 100][usize::from(self.below(4))] } else { 1 };
        let ((aff, value), modulus) = (self.form(scale), 2 + i128::from(self.below(5)));
        match kind {
            3 => (aff.equals(0), Box::new(move |point| value(point) == 0)),
            4 => (aff.modulo(modulus).equals(0), Box::new(move |point| value(point) % modulus == 0)),
            5 | 6 => {
                let (other, other_value) = self.form(1);
                let holds = move |point| 2 * value(point).div_euclid(modulus) + other_value(point) >= 0;
                ((aff.floor_div(modulus) * 2 + other).at_least(0), Box::new(holds))
            }
            _ => (aff.at_least(0), Box::new(move |point| value(point) >= 0)),
        }
    }

    fn conjunction(&mut self) -> Result<(Set, Points)> {
        let (constraints, tests): (Vec<_>, Vec<_>) = (0..=self.below(3)).map(|_| self.constraint()).unzip();
        let points = cube(REACH).filter(|&point| tests.iter().all(|holds| holds(point))).collect();
        Ok((in_cube(&Set::from_constraints(Tuple::anonymous(2), constraints)?)?, points))
    }
}

fn members(set: &Set, reach: i64) -> Result<Points> {
    let mut members = Points::new();
    for point @ [n, x, y] in cube(reach) {
        if set.contains(&[x.into(), y.into()], &|_| Some(n.into()))? {
            members.insert(point);
        }
    }
    Ok(members)
}

fn operate(choices: &mut Choices, (a, ours): &(Set, Points), (b, theirs): &(Set, Points)) -> Result<(Set, Points)> {
    let those = |keep: &dyn Fn(Point) -> bool| cube(REACH).filter(|&point| keep(point)).collect::<Points>();
    let slice = |n| ours.range([n, -REACH, -REACH]..=[n, REACH, REACH]);
    Ok(match choices.below(12) {
        0 => (a.union(b)?, ours | theirs),
        1 => (a.subtract(b)?, ours - theirs),
        2 => (a.intersect(b)?, ours & theirs),
        3 => (a.union(b)?.coalesce()?, ours | theirs),
        4 => (a.gist(b)?.intersect(b)?, ours & theirs),
        5 => (in_cube(&a.complement()?)?, those(&|point| !ours.contains(&point))),
        6 => (a.make_disjoint()?.remove_redundancies()?, ours.clone()),
        7 => (a.lexmin()?, those(&|point| slice(point[0]).next() == Some(&point))),
        8 => (a.lexmax()?, those(&|point| slice(point[0]).next_back() == Some(&point))),
        9 => {
            let shadow = a.project_out(0, 1)?.insert_dims(1, 1)?;
            (in_cube(&shadow)?, those(&|[n, y, _]| slice(n).any(|point| point[2] == y)))
        }
        10 => {
            let ((first, x), (second, y)) = (choices.form(1), choices.form(1));
            let preimage = a.preimage(Tuple::anonymous(2), &[first, second.floor_div(2)])?;
            (in_cube(&preimage)?, those(&|at| ours.contains(&[at[0], x(at) as i64, y(at).div_euclid(2) as i64])))
        }
        _ => {
            let hulls = a.affine_hull()?.intersect(&a.simple_hull()?)?;
            assert!(ours.is_subset(&members(&hulls, REACH)?), "{a}");
            (a.coalesce()?, ours.clone())
        }
    })
}

pub fn set_operations(bytes: &[u8]) -> bool {
    crate::within_budget(|| {
        let mut choices = Choices(bytes.iter());
        let mut sets = vec![choices.conjunction()?];
        while choices.0.len() > 0 && sets.len() <= MAX_OPERATIONS {
            let earlier = sets.get(usize::from(choices.below(16))).cloned();
            let (a, b) = (&sets[sets.len() - 1], earlier.map_or_else(|| choices.conjunction(), Ok)?);
            assert_eq!(a.0.is_subset(&b.0)?, a.1.is_subset(&b.1), "{} in {}", a.0, b.0);
            let (set, points) = operate(&mut choices, a, &b)?;
            // One step further, where nothing may be.
            assert_eq!(members(&set, REACH + 1)?, points, "{set} from {} and {}", a.0, b.0);
            assert_eq!(set.is_empty()?, points.is_empty(), "{set}");
            sets.push((set, points));
        }
        Ok(sets.iter().skip(1).any(|(_, points)| !points.is_empty()))
    })
}
