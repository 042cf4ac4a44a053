//! Worked examples: the shape of results, and what the random formulas do not reach.

use conure_polyhedra::{Aff, Error, Int, Map, Result, Set, Stride, Tuple, UnionMap, budget};

use crate::model::at;

fn set(text: &str) -> Set {
    text.parse().unwrap()
}

fn map(text: &str) -> Map {
    text.parse().unwrap()
}

#[track_caller]
fn assert_map(found: Result<Map>, expected: &str) {
    let found = found.unwrap();
    assert!(found.is_equal(&map(expected)).unwrap(), "{found}");
}

#[test]
fn results_are_tidy() -> Result<()> {
    for (found, expected) in [
        (set("{ [0, 0]; [1, 1]; [2, 2] }").coalesce()?, "{ [i0, i0] : 0 <= i0 <= 2 }"),
        (set("[n] -> { [0] : n > 0; [i] : 0 < i < n }").coalesce()?, "[n] -> { [i0] : 0 <= i0 < n }"),
        (set("{ [i] : i mod 3 = 0; [i] : i mod 3 = 1; [i] : i mod 3 = 2 }").coalesce()?, "{ [i0] }"),
        (
            set("[n] -> { [t, i] : 32t <= i < 32t + 32 and 0 <= i < n }").project_out(0, 1)?,
            "[n] -> { [i0] : 0 <= i0 < n }",
        ),
        (
            set("{ [i, j] : 0 <= j < 30 and i = floor((30i + j)/30) }").remove_redundancies()?,
            "{ [i0, i1] : 0 <= i1 <= 29 }",
        ),
        (
            set("[n] -> { [i, j] : 0 <= j <= i and j < n }").gist(&set("[n] -> { [i, j] : i < n }"))?,
            "[n] -> { [i0, i1] : 0 <= i1 <= i0 }",
        ),
        (set("{ [i] : i < 0 or i > 5 }").gist(&set("{ [i] : i < 0 or i > 5 }"))?, "{ [i0] }"),
        (set("{ [x, y, z] : 0 <= 5x - 5y + z <= 3 and 0 <= z <= 1 }").affine_hull()?, "{ [i0, i0, i2] }"),
        (set("{ [0, 0]; [4, 0]; [0, 2] }").convex_hull()?, "{ [i0, i1] : i0 >= 0 and i1 >= 0 and 2i1 <= -i0 + 4 }"),
    ] {
        assert_eq!(found.without_dim_names().to_string(), expected);
    }
    let pieces = map("[n] -> { [i] -> [j, k] : 0 <= j < i < n and 0 <= k <= j }").lexmax_pieces()?;
    assert_eq!(format!("{pieces:?}"), "[([n] -> { [i] : 1 <= i < n }, [i0 - 1, i0 - 1])]");
    Ok(())
}

#[test]
fn thin_and_unbounded_sets_are_decided() -> Result<()> {
    assert!(set("{ [x, y, z] : 27 <= 11(x - z) + 13(y - z) <= 45 and -10 <= 7(x - z) - 9(y - z) <= 4 }").is_empty()?);
    // Consecutive Fibonacci numbers leave a sliver whose first point is far from the origin.
    let (a, b) = ("280571172992510140037611932413038677189525", "173402521172797813159685037284371942044301");
    let sliver = set(&format!("{{ [x, y] : x >= 1 and 1 <= {a}x - {b}y <= 2 }}"));
    assert!(sliver.contains(&sliver.sample()?.expect("the numbers are coprime").dims, &at(0))?);
    let coins = |sum: i64| set(&format!("{{ [a, b] : 100003a + 100019b = {sum} and a, b >= 0 }}")).is_empty();
    assert!(coins(100_003 * 100_019 - 100_003 - 100_019)? && !coins(100_003 * 100_019 - 100_003 - 100_018)?);
    Ok(())
}

#[test]
fn pairs_are_rearranged() -> Result<()> {
    let (f, g) = (map("{ A[i] -> B[i + 1] }"), map("{ A[i] -> C[2i, 0] }"));
    assert_map(f.product(&g), "{ [A[i] -> A[j]] -> [B[i + 1] -> C[2j, 0]] }");
    assert_map(f.range_product(&g), "{ A[i] -> [B[i + 1] -> C[2i, 0]] }");
    assert_map(f.range_product(&g)?.uncurry(), "{ [A[i] -> B[i + 1]] -> C[2i, 0] }");
    assert_map(f.domain_map()?.curry(), "{ A[i] -> [B[i + 1] -> A[i]] }");
    assert_map(g.range_map(), "{ [A[i] -> C[2i, 0]] -> C[2i, 0] }");
    assert_map(f.preimage_range(Tuple::named("D", 1), &[Aff::dim(0) * 3]), "{ A[i] -> D[j] : 3j = i + 1 }");
    assert_map(Map::lex_le(Tuple::anonymous(2)), "{ [a, b] -> [c, d] : a < c or (a = c and b <= d) }");
    assert_map(g.lex_lt_map(&g), "{ A[i] -> A[j] : i < j }");
    assert_map(Ok(set("{ S[i] : i mod 2 = 1 }").identity()), "{ S[i] -> S[i] : i mod 2 = 1 }");
    let line = set("[n] -> { [i] : i < n }");
    assert!(line.param_to_dim("n", 0)?.dim_to_param(1, "m")?.is_equal(&set("[m] -> { [n] : m < n }"))?);
    assert!(line.fix_param("n", 4)?.is_equal(&set("{ [i] : i <= 3 }"))?);
    Ok(())
}

#[test]
fn dimensions_of_maps_are_added_fixed_and_removed() {
    let f = map("[n] -> { A[i, j] -> B[i + j, n] : 0 <= j < 2 }");
    assert_map(f.project_out_range(1, 1), "{ A[i, j] -> [i + j] : 0 <= j < 2 }");
    assert_map(f.project_out_domain(1, 1), "[n] -> { [i] -> B[k, n] : i <= k <= i + 1 }");
    assert_map(f.insert_range_dims(1, 1), "[n] -> { A[i, j] -> [i + j, k, n] : 0 <= j < 2 }");
    assert_map(f.insert_domain_dims(0, 1), "[n] -> { [k, i, j] -> B[i + j, n] : 0 <= j < 2 }");
    assert_map(f.fix_dim(2, 5).and_then(|f| f.fix_param("n", 7)), "{ A[i, 5 - i] -> B[5, 7] : 4 <= i <= 5 }");
    assert!(f.project_out_range(2, 1).is_err() && f.insert_range_dims(3, 1).is_err());
}

#[test]
fn names_of_dimensions_that_clash_are_primed() -> Result<()> {
    let pairs = map("[n] -> { A[i] -> A[j] : i < j < n }");
    let named =
        pairs.with_tuples(pairs.domain_tuple().with_dim_names(["n"])?, pairs.range_tuple().with_dim_names(["n"])?)?;
    assert_eq!(named.to_string(), "[n] -> { A[n'] -> A[n''] : n' < n'' < n }");
    assert_map(named.to_string().parse(), &pairs.to_string());
    assert!(pairs.domain_tuple().with_dim_names(["i", "j"]).is_err());
    Ok(())
}

#[test]
fn strides_combine() -> Result<()> {
    assert_eq!(
        set("[n] -> { [i] : (i - n) mod 2 = 0 and i mod 3 = 0 }").stride(0)?,
        Stride { step: 6.into(), offset: Aff::param("n") * 3 }
    );
    assert_eq!(set("{ [1]; [7]; [16] }").stride(0)?, Stride { step: 3.into(), offset: 1.into() });
    Ok(())
}

#[test]
fn closures_are_exact_where_they_say_so() -> Result<()> {
    for (step, expected) in [
        ("[n] -> { [i] -> [i + 2] : 0 <= i < n }", "[n] -> { [i] -> [j] : 0 <= i < j <= n + 1 and (j - i) mod 2 = 0 }"),
        (
            "{ [i, j] -> [i + 1, j]; [i, j] -> [i, j + 1] }",
            "{ [i, j] -> [k, l] : k >= i and l >= j and k + l > i + j }",
        ),
        ("{ [i] -> [j] : i - 1 <= j <= i + 1 }", "{ [i] -> [j] }"),
        ("{ [i] -> [9 - i] }", "{ [i] -> [9 - i]; [i] -> [i] }"),
    ] {
        let closure = map(step).transitive_closure()?;
        assert!(closure.is_exact, "{step}");
        assert_map(Ok(closure.relation), expected);
    }
    assert!(!map("{ [i] -> [2i] : i > 0 }").transitive_closure()?.is_exact);
    let winding = map("{ [i] -> [2*floor(i/3) + 3*floor(i/2)] }");
    let closure = budget::with(1_000_000, || winding.transitive_closure())?;
    assert!(winding.apply_range(&winding)?.is_subset(&closure.relation)?);
    let closure = "{ A[i] -> B[i]; B[i] -> A[i + 1] }".parse::<UnionMap>()?.transitive_closure()?;
    let expected = "{ A[i] -> B[j] : j >= i; B[i] -> A[j] : j > i; A[i] -> A[j] : j > i; B[i] -> B[j] : j > i }";
    assert!(closure.is_exact && closure.relation.is_equal(&expected.parse()?)?);
    Ok(())
}

#[test]
fn failures_are_typed() {
    let ray = set("{ S[i] : i <= 0 }");
    assert!(matches!(ray.intersect(&set("{ T[i] }")), Err(Error::SpaceMismatch { .. })));
    assert!(matches!(ray.constrain([Aff::dim(1).at_least(0)]), Err(Error::Invalid(_))));
    assert!(matches!(ray.project_out(1, usize::MAX), Err(Error::Invalid(_))));
    assert_eq!(ray.lexmin().err(), Some(Error::Unbounded));
    assert_eq!(ray.count(&at(0)), Err(Error::Unbounded));
}

#[test]
fn budgets_nest_and_repeat() {
    let triangle = set("[n] -> { [i, j] : 0 <= j < i < n }");
    let cost = || budget::with(u64::MAX, || (triangle.count(&at(100)), budget::used()));
    let (count, steps) = cost();
    assert_eq!((count, cost().1), (Ok(Int::from(4950)), steps));
    assert!(budget::with(steps, cost).0.is_ok());
    assert_eq!(budget::with(steps - 1, cost).0, Err(Error::Budget));
    assert_eq!(budget::with(1000, || triangle.count(&at(1 << 40))), Ok(Int::from((1i128 << 79) - (1 << 39))));
}

#[test]
fn large_numbers_draw_more_steps() {
    let steps = |digits: usize| {
        let [a, b, c, d] = ["3", "7", "1", "9"].map(|digit| format!("{}{digit}", "4".repeat(digits)));
        let slab: Set = format!("{{ [x, y] : 0 <= {a}x + {b}y <= {d} and 1 <= {c}x - {d}y <= {b} }}").parse().unwrap();
        budget::with(u64::MAX, || slab.lexmin().map(|_| budget::used())).unwrap()
    };
    assert!(steps(1000) > 20 * steps(1), "{} and {}", steps(1000), steps(1));
}
