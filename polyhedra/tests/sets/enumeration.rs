//! Every operation against enumeration on small boxes.

use std::collections::BTreeMap;

use conure_polyhedra::{Aff, Int, Result, Set, Tuple};
use proptest::prelude::*;

use crate::model::{Formula, Points, REACH, at, bounded, check, cube, huge, ints, members};

/// Looks one step past the box, where nothing may be.
fn assert_points(set: &Set, expected: &Points) -> Result<()> {
    assert_eq!(&members(set, REACH + 1)?, expected, "{set}");
    assert_eq!(set.is_empty()?, expected.is_empty(), "{set}");
    Ok(())
}

fn mixed(dims: usize) -> impl Strategy<Value = Formula> {
    prop_oneof![4 => bounded(dims), 1 => huge(dims)]
}

fn pick(points: &Points, positions: &[usize]) -> Points {
    points.iter().map(|point| positions.iter().map(|&position| point[position]).collect()).collect()
}

#[test]
fn boolean_operations() {
    check(150, (mixed(2), mixed(2)), |(a, b)| {
        let (left, right, a, b) = (a.set()?, b.set()?, a.points(), b.points());
        assert_points(&left, &a)?;
        assert_points(&left.intersect(&right)?, &(&a & &b))?;
        assert_points(&left.union(&right)?, &(&a | &b))?;
        assert_points(&left.subtract(&right)?, &(&a - &b))?;
        assert_eq!(members(&left.complement()?, REACH)?, &Points::from_iter(cube(3, REACH)) - &a);
        assert_eq!(left.is_subset(&right)?, a.is_subset(&b));
        assert_eq!(left.is_disjoint(&right)?, a.is_disjoint(&b));
        assert_eq!(left.is_equal(&right)?, a == b);
        Ok(())
    });
}

#[test]
fn simplifications_keep_the_points() {
    check(150, (mixed(2), mixed(2)), |(a, b)| {
        let (left, right, a, b) = (a.set()?, b.set()?, a.points(), b.points());
        let shards = left.subtract(&right)?.union(&left.intersect(&right)?)?;
        assert_points(&shards.coalesce()?, &a)?;
        assert_points(&left.union(&right)?.coalesce()?, &(&a | &b))?;
        assert_points(&left.remove_redundancies()?, &a)?;
        assert_eq!(&members(&left.gist(&right)?, REACH)? & &b, &a & &b);
        let parts = left.make_disjoint()?.disjuncts();
        assert_eq!(parts.iter().map(|part| Ok(members(part, REACH)?.len())).sum::<Result<usize>>()?, a.len());
        let mut rebuilt = Set::empty(left.tuple().clone());
        for constraints in left.constraints()? {
            rebuilt = rebuilt.union(&Set::from_constraints(left.tuple().clone(), constraints)?)?;
        }
        assert_points(&rebuilt, &a)
    });
}

#[test]
fn projections() {
    check(120, mixed(3), |formula| {
        let (set, points) = (formula.set()?, formula.points());
        assert_points(&set.project_out(0, 1)?, &pick(&points, &[0, 2, 3]))?;
        assert_points(&set.project_out(1, 2)?, &pick(&points, &[0, 1]))?;
        assert_points(&set.params()?, &pick(&points, &[0]))?;
        assert_points(&set.move_dims(2, 1, 0)?.project_out(2, 1)?, &pick(&points, &[0, 3, 1]))?;
        assert_points(&formula.map(1)?.reverse().domain()?, &pick(&points, &[0, 2, 3]))?;
        let hidden = set.project_out(1, 2)?.project_out_params(&["n".into()])?;
        assert_eq!(pick(&members(&hidden, REACH + 1)?, &[1]), pick(&points, &[1]));
        Ok(())
    });
}

#[test]
fn compositions_and_distances() {
    check(120, (mixed(2), bounded(2)), |(a, b)| {
        let (first, second, a, b) = (a.map(1)?, b.map(1)?, a.points(), b.points());
        let pairs = a
            .iter()
            .flat_map(|p| b.iter().filter(|q| q[..2] == [p[0], p[2]]).map(|q| vec![p[0], p[1], q[2]]))
            .collect();
        assert_points(&first.apply_range(&second)?.wrap(), &pairs)?;
        assert_points(&second.apply_domain(&first.reverse())?.wrap(), &pairs)?;
        assert_points(&first.range()?.apply(&second)?, &pick(&pairs, &[0, 2]))?;
        assert_eq!(members(&first.deltas()?, 2 * REACH + 1)?, a.iter().map(|p| vec![p[0], p[2] - p[1]]).collect());
        assert_eq!(first.is_single_valued()?, pick(&a, &[0, 1]).len() == a.len());
        Ok(())
    });
}

#[test]
fn preimages() {
    check(100, mixed(2), |formula| {
        let (x, y) = (Aff::dim(0), Aff::dim(1));
        let set = formula.set()?.preimage(Tuple::anonymous(2), &[(&x + &y).floor_div(2), &x * 2 - Aff::param("n")])?;
        let (points, image) =
            (formula.points(), |p: &Vec<i128>| vec![p[0], (p[1] + p[2]).div_euclid(2), 2 * p[1] - p[0]]);
        assert_eq!(members(&set, REACH)?, cube(3, REACH).into_iter().filter(|p| points.contains(&image(p))).collect());
        Ok(())
    });
}

#[test]
fn lexicographic_optima() {
    check(150, (mixed(3), 0..3usize, any::<bool>()), |(formula, inputs, is_least)| {
        let (map, mut best) = (formula.map(inputs)?, BTreeMap::new());
        for point in formula.points() {
            let known = best.entry(point[..=inputs].to_vec()).or_insert_with(|| point.clone());
            if !is_least {
                *known = point;
            }
        }
        let (optimum, pieces) =
            if is_least { (map.lexmin()?, map.lexmin_pieces()?) } else { (map.lexmax()?, map.lexmax_pieces()?) };
        assert_eq!(members(&optimum.wrap(), REACH)?, best.values().cloned().collect());
        let mut covered = 0;
        for (domain, values) in pieces {
            for input in members(&domain, REACH + 1)? {
                let outputs: Option<Vec<Int>> =
                    values.iter().map(|value| value.eval(&ints(&input[1..]), &at(input[0]))).collect();
                assert_eq!(outputs, best.get(&input).map(|point| ints(&point[1 + inputs..])));
                covered += 1;
            }
        }
        assert_eq!(covered, best.len());
        Ok(())
    });
}

#[test]
fn samples_extrema_and_counts() {
    check(150, mixed(3), |formula| {
        let (set, points) = (formula.set()?, formula.points());
        let flat = |values: Vec<Int>| values.iter().filter_map(Int::to_i128).collect::<Vec<_>>();
        let sample = set.sample()?.map(|point| flat([vec![point.params[0].1.clone()], point.dims].concat()));
        assert_eq!(sample.map(|point| points.contains(&point)), (!points.is_empty()).then_some(true));
        let form = Aff::dim(0) * 3 - Aff::dim(2).floor_div(2) + Aff::param("n");
        assert_eq!(set.maximum(&form)?, points.iter().map(|p| Int::from(3 * p[1] - p[3].div_euclid(2) + p[0])).max());
        let slice: Vec<Vec<i128>> =
            points.iter().filter(|point| point[0] == 1).map(|point| point[1..].to_vec()).collect();
        let mut listed: Vec<Vec<i128>> = set.points(&at(1))?.map(|point| point.map(flat)).collect::<Result<_>>()?;
        listed.sort();
        assert_eq!(listed, slice);
        assert_eq!(set.count(&at(1))?, Int::from(slice.len()));
        assert_eq!(set.dim_max(1)?.eval(&[], &at(1))?, slice.iter().map(|point| Int::from(point[1])).max());
        Ok(())
    });
}

/// The number of independent directions between the points.
fn rank(points: &Points) -> usize {
    let mut rows: Vec<Vec<i128>> = points.iter().map(|point| [&point[..], &[1]].concat()).collect();
    let width = rows.first().map_or(0, Vec::len);
    let mut eliminate = |column: usize| {
        let pivot = rows.iter().find(|row| row[column] != 0)?.clone();
        for row in &mut rows {
            *row = row.iter().zip(&pivot).map(|(own, other)| own * pivot[column] - other * row[column]).collect();
        }
        Some(())
    };
    (0..width).filter_map(&mut eliminate).count()
}

#[test]
fn hulls_boxes_and_strides() {
    check(100, mixed(2), |formula| {
        let (set, points) = (formula.set()?, formula.points());
        for hull in [set.affine_hull()?, set.simple_hull()?, set.convex_hull()?] {
            assert!(hull.disjunct_count() <= 1 && members(&hull, REACH)?.is_superset(&points), "{hull}");
        }
        assert_eq!(rank(&members(&set.affine_hull()?, REACH)?), rank(&points));
        assert!(members(&set.without_floors()?, REACH)?.is_superset(&points));
        let is_between = |p: &Vec<i128>, k: usize| {
            let peers = || points.iter().filter(|q| q[0] == p[0]);
            peers().any(|q| q[k] <= p[k]) && peers().any(|q| q[k] >= p[k])
        };
        assert_points(
            &set.bounding_box()?,
            &cube(3, REACH).into_iter().filter(|p| is_between(p, 1) && is_between(p, 2)).collect(),
        )?;
        let stride = set.stride(1)?;
        for point in &points {
            let offset =
                stride.offset.eval(&ints(&point[1..2]), &at(point[0])).expect("it involves earlier dimensions only");
            assert_eq!((Int::from(point[2]) - offset).gcd(&stride.step), stride.step);
        }
        Ok(())
    });
}

#[test]
fn transitive_closures() {
    check(40, bounded(2), |formula| {
        let mut pairs = formula.points();
        for via in -REACH..=REACH {
            let through = |p: &Vec<i128>| {
                pairs.iter().filter(|q| q[..2] == [p[0], via]).map(|q| vec![p[0], p[1], q[2]]).collect::<Vec<_>>()
            };
            let longer: Vec<_> = pairs.iter().filter(|p| p[2] == via).flat_map(through).collect();
            pairs.extend(longer);
        }
        let closure = formula.map(1)?.transitive_closure()?;
        let found = members(&closure.relation.wrap(), REACH + 1)?;
        assert!(found.is_superset(&pairs) && (!closure.is_exact || found == pairs), "{closure:?}");
        Ok(())
    });
}
