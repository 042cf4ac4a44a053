//! Algebraic laws on unbounded, parametric sets.

use conure_polyhedra::{Aff, Error, Int, Map, PwAff, Set, Tuple};

use crate::model::{at, check, cube, ints, members, unbounded};

#[test]
fn boolean_algebra() {
    check(100, (unbounded(2), unbounded(2)), |(a, b)| {
        let (a, b) = (a.set()?, b.set()?);
        let (difference, common) = (a.subtract(&b)?, a.intersect(&b)?);
        assert!(difference.is_disjoint(&b)?);
        assert!(difference.union(&common)?.coalesce()?.is_equal(&a)?);
        assert_eq!(difference.is_empty()?, a.is_subset(&b)?);
        assert!(a.gist(&b)?.intersect(&b)?.is_equal(&common)?);
        assert!(a.is_subset(&a.simple_hull()?)?);
        Ok(())
    });
}

#[test]
fn a_sample_is_a_point_and_none_is_missed() {
    check(400, (unbounded(3), unbounded(3)), |(a, b)| {
        match a.set()?.intersect(&b.set()?)?.sample()? {
            Some(point) => {
                let point: Vec<i128> =
                    [&point.params[0].1].into_iter().chain(&point.dims).filter_map(Int::to_i128).collect();
                assert!(a.holds(&point) && b.holds(&point), "{point:?}");
            }
            None => assert!(!cube(4, 4).iter().any(|point| a.holds(point) && b.holds(point))),
        }
        Ok(())
    });
}

#[test]
fn a_minimum_is_in_the_relation_with_nothing_below() {
    check(100, unbounded(2), |formula| {
        let map = formula.map(1)?;
        let least = match map.lexmin() {
            Err(Error::Unbounded) => {
                assert_eq!(map.wrap().minimum(&Aff::dim(1)), Err(Error::Unbounded));
                map.constrain([Aff::dim(1).at_least(Aff::dim(0))])?.lexmin()?;
                return Ok(());
            }
            least => least?,
        };
        assert!(least.is_subset(&map)? && map.domain()?.is_subset(&least.domain()?)?);
        assert!(least.apply_range(&Map::lex_gt(Tuple::anonymous(1))?)?.is_disjoint(&map)?);
        Ok(())
    });
}

#[test]
fn piecewise_functions_agree_with_their_values() {
    check(60, (unbounded(1), unbounded(1)), |(a, b)| {
        let total = |aff: Aff| PwAff::new(Tuple::anonymous(1), aff);
        let f = PwAff::select(&a.set()?, &total(Aff::dim(0).modulo(3)), &total(Aff::param("n")))?;
        let (g, context): (_, Set) = (total(Aff::dim(0) - 1), b.set()?);
        let (largest, simple, differing) = (f.max(&g)?.add(&g)?, f.gist(&context)?, members(&f.ne_set(&g)?, 4)?);
        for point in cube(2, 4) {
            let (f, g) = (if a.holds(&point) { point[1].rem_euclid(3) } else { point[0] }, point[1] - 1);
            let value = |function: &PwAff| function.eval(&ints(&point[1..]), &at(point[0]));
            assert_eq!(value(&largest)?, Some((f.max(g) + g).into()));
            assert_eq!(differing.contains(&point), f != g);
            assert!(!b.holds(&point) || value(&simple)? == Some(f.into()));
        }
        Ok(())
    });
}
