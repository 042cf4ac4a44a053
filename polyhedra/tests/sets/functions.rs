//! Functions against their graphs, and their text against their values.

use conure_polyhedra::{Aff, Map, MultiAff, PwAff, PwMultiAff, Result, UnionPwMultiAff};
use proptest::prelude::*;

use crate::model::{bounded, check};

#[test]
fn functions_act_as_their_graphs() {
    check(25, (bounded(2), bounded(2)), |(first, second)| {
        let (f, g) = (first.map(1)?.lexmin_function()?, second.map(1)?.lexmax_function()?);
        let (a, b) = (f.to_map()?, g.to_map()?);
        assert_eq!(a, first.map(1)?.lexmin()?);
        assert_eq!(f.to_string().parse::<PwMultiAff>()?.to_map()?, a);
        assert_eq!(f.coalesce()?.to_map()?, a);
        assert_eq!(g.pullback(&f)?.to_map()?, a.apply_range(&b)?);
        assert_eq!(f.range_product(&g)?.to_map()?, a.range_product(&b)?);
        assert_eq!(b.domain()?.pullback(&f)?, b.domain()?.apply(&a.reverse())?);
        assert_eq!(f.gist(&b.domain()?)?.to_map()?.intersect_domain(&b.domain()?)?, a.intersect_domain(&b.domain()?)?);
        let sums = a.flat_range_product(&b)?.apply_range(&"{ [x, y] -> [x + y] }".parse()?)?;
        let either = sums.union(&a.union(&b)?.subtract_domain(&sums.domain()?)?)?;
        assert_eq!(f.union_add(&g)?.to_map()?, either);
        assert_eq!(f.at(0)?.union_add(&g.at(0)?)?.to_map()?, either);
        assert_eq!(f.at(0)?.union_max(&g.at(0)?)?.to_map()?, a.union(&b)?.lexmax()?);
        assert!(first.map(1)?.dim_min(0)?.is_equal(&f.at(0)?)?);
        Ok(())
    });
}

#[test]
fn expressions_are_read_as_they_are_printed() {
    let leaf = prop_oneof![(0..3usize).prop_map(Aff::dim), Just(Aff::param("n")), (-9..9i64).prop_map(Aff::from)];
    let aff = leaf.prop_recursive(4, 16, 2, |inner| {
        prop_oneof![
            (inner.clone(), -4..=4i64, inner.clone()).prop_map(|(a, factor, b)| a + factor * b),
            (inner.clone(), 2..7i64).prop_map(|(a, divisor)| a.floor_div(divisor)),
            (inner, 2..7i64).prop_map(|(a, divisor)| a.modulo(divisor)),
        ]
    });
    check(300, (aff, proptest::array::uniform3(-20..20i64)), |(aff, point)| {
        let value = |aff: &Aff| aff.eval(&point.map(Into::into), &|_| Some(7.into()));
        assert_eq!(value(&aff.to_string().parse()?), value(&aff), "{aff}");
        assert_eq!(value(&format!("[n] -> {{ [i0, i1, i2] -> [({aff})] }}").parse()?), value(&aff), "{aff}");
        Ok(())
    });
}

#[test]
fn functions_are_printed_as_they_were_read() -> Result<()> {
    for text in [
        "[n] -> { A[(n), (0)] : n >= 1 }",
        "{ [S[i] -> R[]] -> N[A[(2i)] -> B[]] }",
        "{ S[i] -> A[(i)] : i >= 0; S[i] -> B[] : i <= -1 }",
        "{ S[i] -> [(0), (0)] : false }",
    ] {
        assert_eq!(text.parse::<UnionPwMultiAff>()?.to_string(), text);
    }
    assert!("{ S[i] -> A[i]; S[i] -> B[] }".parse::<UnionPwMultiAff>().is_err());
    assert!("{ [i] -> [i] : i > 0 }".parse::<MultiAff>().is_err() && "{ [i] -> [i, i] }".parse::<PwAff>().is_err());
    assert!("{ [i] -> [j] : j > i }".parse::<Map>()?.to_function().is_err());
    Ok(())
}
