//! Dimensions by name, and the operations on single dimensions.

use std::collections::HashSet;

use conure_polyhedra::{Aff, Error, Map, Result, Set, Tuple, UnionMap, UnionSet, budget};

use crate::model::{REACH, bounded, check, members, unbounded};

fn names(tuple: &Tuple) -> String {
    (0..tuple.len()).map(|dim| tuple.dim_name(dim).map_or("_", |name| name)).collect::<Vec<_>>().join(" ")
}

#[test]
fn names_survive_operations_and_printing() -> Result<()> {
    let set: Set = "[n] -> { S[row, col, k] : 0 <= k <= col < row < n }".parse()?;
    let map: Map = "{ S[i, j, k] -> A[x, y] : x = i + j and y >= k }".parse()?;
    for (found, expected) in [
        (set.project_out(1, 1)?, "row k"),
        (set.project_out_dims(["k", "row"])?, "col"),
        (set.insert_dims(1, 2)?, "row _ _ col k"),
        (set.move_dims(0, 1, 2)?, "col k row"),
        (set.param_to_dim("n", 0)?, "n row col k"),
        (set.dim_to_param("col", "c")?, "row k"),
        (set.lexmin()?, "row col k"),
        (set.complement()?.coalesce()?, "row col k"),
        (Set::empty(Tuple::named("S", 3)).union(&set)?, "row col k"),
        (set.apply(&map)?, "x y"),
        (set.product(&map.range()?)?.flatten(), "row col k x y"),
        (map.reverse().wrap(), "x y i j k"),
        (map.project_out_domain_dims(["j"])?.move_to_range(0, 1, 2)?.wrap(), "k x y i"),
        ("{ [0, j]; [i, 0] }".parse()?, "i j"),
    ] {
        assert_eq!(names(found.tuple()), expected);
        if !expected.contains('_') {
            assert_eq!(names(found.to_string().parse::<Set>()?.tuple()), expected, "{found}");
        }
    }
    Ok(())
}

#[test]
fn a_name_that_is_missing_or_twice_there_is_refused() -> Result<()> {
    let set: Set = "{ [i] }".parse()?;
    assert_eq!(set.fix_dim("j", 0).unwrap_err().to_string(), "[i] has no dimension `j`");
    assert_eq!(set.identity().fix_dim("i", 0).unwrap_err().to_string(), "[[i] -> [i]] has two dimensions `i`");
    Ok(())
}

#[test]
fn any_names_print_as_text_that_means_the_same() {
    let name = proptest::sample::select(vec!["i", "i'", "n", "i0", "e0", "o0", "mod", "NaN", "a b", "", "1x", "é"]);
    check(150, (unbounded(3), proptest::collection::vec(name, 3)), |(formula, names)| {
        let (set, map) = (formula.set()?.with_dim_names(names.clone())?, formula.map(1)?.with_dim_names(names)?);
        assert_eq!(set.to_string().parse::<Set>()?, formula.set()?);
        assert_eq!(map.to_string().parse::<Map>()?, map);
        assert!(set.to_string().is_ascii());
        Ok(())
    });
}

#[test]
fn questions_about_dimensions_match_the_points() {
    check(60, bounded(2), |formula| {
        let (set, points) = (formula.set()?, formula.points());
        let at = |n: i128| points.iter().filter(move |point| point[0] == n);
        let is_box = |n: i128| {
            let width =
                |dim: usize| at(n).map(|p| p[dim]).max().zip(at(n).map(|p| p[dim]).min()).map_or(0, |(a, b)| a - b + 1);
            width(1) * width(2) == at(n).count() as i128
        };
        assert!(set.is_bounded()?);
        assert_eq!(set.is_singleton()?, (-REACH..=REACH).all(|n| at(n).count() <= 1));
        assert_eq!(set.is_box()?, (-REACH..=REACH).all(is_box));
        assert_eq!(members(&set.detect_equalities()?, REACH)?, points);
        let free = set.eliminate(["x"])?;
        let expected = members(&free, REACH)?.iter().all(|p| points.iter().any(|q| (q[0], q[2]) == (p[0], p[2])));
        assert!(expected && set.is_subset(&free)? && !free.involves_dims(["x"])?);
        assert_eq!(free.has_upper_bound("x")?, points.is_empty());
        assert!(free.has_lower_bound("y")? && set.is_subset(&set.drop_constraints_involving(["y"])?)?);
        if let Some(found) = formula.map(1)?.range_fixed_box()? {
            let (y, start) = (Aff::dim(1), found.offset.at(0)?);
            assert_eq!(set.constrain([y.at_least(start), y.less_than(start + Aff::constant(&found.size[0]))])?, set);
        } else {
            assert!(points.is_empty());
        }
        Ok(())
    });
}

#[test]
fn an_affine_hull_keeps_the_strides_that_all_disjuncts_have() -> Result<()> {
    for (set, hull) in [
        ("{ [i] : i mod 2 = 0 }", "{ [i] : i mod 2 = 0 }"),
        ("{ [i] : i mod 6 = 1 and i > 0; [i] : i mod 3 = 1 and i < 0; [4] }", "{ [i] : i mod 3 = 1 }"),
        ("{ [i] : i mod 2 = 0; [1] }", "{ [i] }"),
    ] {
        assert_eq!(set.parse::<Set>()?.affine_hull()?, hull.parse()?);
    }
    Ok(())
}

#[test]
fn factors_take_pairs_apart() -> Result<()> {
    let map: UnionMap = "{ [A[a] -> B[b]] -> [C[a + 1] -> D[2b]]; E[] -> F[] }".parse()?;
    for (found, expected) in [
        (map.factor_domain()?, "{ A[a] -> C[a + 1] }"),
        (map.factor_range()?, "{ B[b] -> D[2b] }"),
        (map.domain_factor_range()?, "{ B[b] -> [C[c] -> D[2b]] }"),
        (map.flat_range_product(&map.range_factor_range()?)?, "{ [A[a] -> B[b]] -> [a + 1, 2b, 2b] }"),
        (map.universe(), "{ [A[a] -> B[b]] -> [C[c] -> D[d]]; E[] -> F[] }"),
    ] {
        assert_eq!(found, expected.parse()?);
    }
    Ok(())
}

#[test]
fn sets_compare_hash_and_collect_by_their_points() -> Result<()> {
    let [low, high, all] =
        ["{ S[i] : i < 0 }", "{ S[j] : j >= 0 }", "{ S[k] }"].map(|text| text.parse::<Set>().unwrap());
    assert!(budget::with(0, || low != high) && (&low | &high)? == all && (!&low)? == (&all - &low)?);
    let hollow: Set = "{ T[i, j] : 2i + 2j < 1 and i > 0 and j > 0 }".parse()?;
    let union: UnionSet = [low.clone(), hollow, high].into_iter().collect();
    assert_eq!(HashSet::from([union.clone(), all.into()]).len(), 1);
    assert_eq!((&union & &low)?.into_iter().collect::<Vec<_>>(), [low]);
    Ok(())
}

#[test]
fn a_division_by_zero_is_an_error_where_it_is_used() {
    for aff in [Aff::dim(0).floor_div(0), (Aff::dim(0).modulo(0) + 1).floor_div(2)] {
        assert_eq!(aff.eval(&[1.into()], &|_| None), None);
        assert!(matches!(Set::from_constraints(Tuple::anonymous(1), [aff.at_least(0)]), Err(Error::Invalid(_))));
    }
}
