//! Operations on sets and maps.

use conure_polyhedra::{Aff, Map, Point, Set, UnionMap, UnionSet};
use serde_json::Value;

use crate::{Answer, argument, measure};

fn text<T: ToString>((result, time): (T, std::time::Duration)) -> (Value, std::time::Duration) {
    (result.to_string().into(), time)
}

fn truth((result, time): (bool, std::time::Duration)) -> (Value, std::time::Duration) {
    (result.into(), time)
}

/// Answers the operations that `$type` shares with the other types, and those listed.
macro_rules! operations {
    ($case:ident, $op:ident, $type:ty, [$($unary:ident),*], [$($binary:ident),*], $($rest:tt)*) => {{
        let one = || argument::<$type>($case, 0);
        let two = || Ok((one()?, argument::<$type>($case, 1)?));
        match $op {
            "is_empty" => measure(one, <$type>::is_empty).map(truth),
            "is_subset" => measure(two, |(a, b)| a.is_subset(b)).map(truth),
            "is_equal" => measure(two, |(a, b)| a.is_equal(b)).map(truth),
            "coalesce" => measure(one, <$type>::coalesce).map(text),
            "affine_hull" => measure(one, <$type>::affine_hull).map(text),
            "lexmin" => measure(one, <$type>::lexmin).map(text),
            "lexmax" => measure(one, <$type>::lexmax).map(text),
            "intersect" => measure(two, |(a, b)| a.intersect(b)).map(text),
            "union" => measure(two, |(a, b)| a.union(b)).map(text),
            "subtract" => measure(two, |(a, b)| a.subtract(b)).map(text),
            "gist" => measure(two, |(a, b)| a.gist(b)).map(text),
            $(stringify!($unary) => measure(one, <$type>::$unary).map(text),)*
            $(stringify!($binary) => measure(two, |(a, b)| a.$binary(b)).map(text),)*
            $($rest)*
            _ => Err(format!("no operation {} on a {}", $op, stringify!($type)).into()),
        }
    }};
}

pub fn run(case: &Value) -> Answer {
    let op = case["op"].as_str().unwrap_or_default();
    match case["type"].as_str().unwrap_or_default() {
        "set" => operations!(case, op, Set, [complement], [],
            "project_out" => project_out(case),
            "sample" => sample(case),
        ),
        "map" => operations!(case, op, Map, [complement, domain, range, deltas], [apply_range],
            "reverse" => measure(|| argument::<Map>(case, 0), |map| Ok(map.reverse())).map(text),
        ),
        "union_set" => operations!(case, op, UnionSet, [], [],),
        "union_map" => operations!(case, op, UnionMap, [domain, range, deltas], [apply_range],
            "reverse" => measure(|| argument::<UnionMap>(case, 0), |map| Ok(map.reverse())).map(text),
        ),
        other => Err(format!("no type {other}").into()),
    }
}

fn project_out(case: &Value) -> Answer {
    let (first, count): (usize, usize) =
        (serde_json::from_value(case["args"][1].clone())?, serde_json::from_value(case["args"][2].clone())?);
    measure(|| argument::<Set>(case, 0), |set| set.project_out(first, count)).map(text)
}

fn sample(case: &Value) -> Answer {
    let (point, time) = measure(|| argument::<Set>(case, 0), Set::sample)?;
    let Some(Point { params, dims }) = point else { return Ok(("{ }".into(), time)) };
    let params = params.into_iter().map(|(name, value)| Aff::param(name).equals(value));
    let dims = dims.into_iter().enumerate().map(|(dim, value)| Aff::dim(dim).equals(value));
    Ok(text((Set::from_constraints(argument::<Set>(case, 0)?.tuple().clone(), params.chain(dims))?, time)))
}
