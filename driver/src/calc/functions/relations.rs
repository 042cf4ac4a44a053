//! Operations on sets, maps and functions as wholes.

use conure_polyhedra::{self as polyhedra, Aff, Error, Point, Result, Tuple, UnionMap, UnionSet};

use super::Value::{self, Function, Map, Number, Set, Text, Truth};
use super::{maps, parameters, sets, small};

/// The most points that `scan` lists.
const MAX_SCANNED: usize = 100_000;

/// The operations that sets and maps share.
macro_rules! shared {
    ($name:expr, $operands:expr, $kind:ident) => {
        match ($name, $operands) {
            ("*", [$kind(a), Set(b)]) if let Some(b) = parameters(b) => Some($kind(a.intersect_params(b)?)),
            ("%", [$kind(a), Set(b)]) if let Some(b) = parameters(b) => Some($kind(a.gist_params(b)?)),
            ("+", [$kind(a), $kind(b)]) => Some($kind(a.union(b)?)),
            ("-", [$kind(a), $kind(b)]) => Some($kind(a.subtract(b)?)),
            ("*", [$kind(a), $kind(b)]) => Some($kind(a.intersect(b)?)),
            ("%", [$kind(a), $kind(b)]) => Some($kind(a.gist(b)?)),
            ("=", [$kind(a), $kind(b)]) => Some(Truth(a.is_equal(b)?)),
            ("<=", [$kind(a), $kind(b)]) | (">=", [$kind(b), $kind(a)]) => Some(Truth(a.is_subset(b)?)),
            ("<", [$kind(a), $kind(b)]) | (">", [$kind(b), $kind(a)]) => {
                Some(Truth(a.is_subset(b)? && !b.is_subset(a)?))
            }
            ("aff", [$kind(a)]) => Some($kind(a.affine_hull()?)),
            ("coalesce", [$kind(a)]) => Some($kind(a.coalesce()?)),
            ("detect_equalities", [$kind(a)]) => Some($kind(a.detect_equalities()?)),
            ("is_disjoint", [$kind(a), $kind(b)]) => Some(Truth(a.is_disjoint(b)?)),
            ("make_disjoint", [$kind(a)]) => Some($kind(a.make_disjoint()?)),
            ("poly", [$kind(a)]) => Some($kind(a.convex_hull()?)),
            ("simple_hull", [$kind(a)]) => Some($kind(a.simple_hull()?)),
            ("universe", [$kind(a)]) => Some($kind(a.universe())),
            ("is_empty", [$kind(a)]) => Some(Truth(a.is_empty()?)),
            ("lexmax", [$kind(a)]) => Some($kind(a.lexmax()?)),
            ("lexmin", [$kind(a)]) => Some($kind(a.lexmin()?)),
            ("params", [$kind(a)]) => Some(Set(a.params()?.into())),
            _ => None,
        }
    };
}

pub fn on_either(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    if let Some(value) = shared!(name, operands, Set) {
        return Ok(Some(value));
    }
    Ok(shared!(name, operands, Map))
}

fn all<'a, T: 'a>(parts: impl Iterator<Item = &'a T>, test: fn(&T) -> Result<bool>) -> Result<Value> {
    parts.map(test).find(|answer| *answer != Ok(true)).unwrap_or(Ok(true)).map(Truth)
}

pub fn on_sets(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, operands) {
        ("->", [Set(a), Set(b)]) => Map(UnionMap::from_sets(a, b)?),
        ("<<" | "<<=" | ">>" | ">>=", [Set(a), Set(b)]) => {
            return on_maps(name, &[Map(a.identity()), Map(b.identity())]);
        }
        ("box", [Set(a)]) => sets(a.iter().map(|set| set.bounding_box()))?,
        ("complement", [Set(a)]) => sets(a.iter().map(|set| set.complement()))?,
        ("cross", [Set(a), Set(b)]) => sets(a.iter().flat_map(|first| b.iter().map(|second| first.product(second))))?,
        ("factor_domain", [Set(a)]) => sets(a.iter().map(|set| set.factor_domain()))?,
        ("factor_range", [Set(a)]) => sets(a.iter().map(|set| set.factor_range()))?,
        ("flatten", [Set(a)]) => sets(a.iter().map(|set| Ok(set.flatten())))?,
        ("identity", [Set(a)]) => maps(a.iter().map(|set| set.identity().within_limits()))?,
        ("is_bounded", [Set(a)]) => all(a.iter(), polyhedra::Set::is_bounded)?,
        ("is_box", [Set(a)]) => all(a.iter(), polyhedra::Set::is_box)?,
        ("is_singleton", [Set(a)]) => all(a.iter(), polyhedra::Set::is_singleton)?,
        ("sample", [Set(a)]) => sets(a.iter().filter_map(|set| sample(set).transpose()).take(1))?,
        ("scan", [Set(a)]) => Text(scan(a, |point| Ok(point.to_string()))?),
        ("unwrap", [Set(a)]) => Map(a.unwrap()?),
        _ => return Ok(None),
    }))
}

/// The set of one point.
fn singleton(tuple: &Tuple, Point { params, dims }: Point) -> Result<polyhedra::Set> {
    let params = params.into_iter().map(|(name, value)| Aff::param(name).equals(value));
    let dims = dims.into_iter().enumerate().map(|(dim, value)| Aff::dim(dim).equals(value));
    polyhedra::Set::from_constraints(tuple.clone(), params.chain(dims))
}

fn sample(set: &polyhedra::Set) -> Result<Option<polyhedra::Set>> {
    set.sample()?.map(|point| singleton(set.tuple(), point)).transpose()
}

/// A line for each point.
fn scan(union: &UnionSet, line: fn(polyhedra::Set) -> Result<String>) -> Result<String> {
    let mut lines = Vec::new();
    for set in union.iter() {
        for dims in set.points(&|_| None)? {
            if lines.len() == MAX_SCANNED {
                return Err(Error::Limit { what: "the number of points", limit: MAX_SCANNED });
            }
            lines.push(line(singleton(set.tuple(), Point { params: Vec::new(), dims: dims? })?)?);
        }
    }
    Ok(lines.join("\n"))
}

pub fn on_maps(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, operands) {
        ("*", [Map(a), Set(b)]) => Map(a.intersect_domain(b)?),
        ("-", [Map(a), Set(b)]) => Map(a.subtract_domain(b)?),
        ("%", [Map(a), Set(b)]) => Map(a.gist_domain(b)?),
        ("->*", [Map(a), Set(b)]) => Map(a.intersect_range(b)?),
        ("->-", [Map(a), Set(b)]) => Map(a.subtract_range(b)?),
        (".", [Map(a), Map(b)]) | ("apply" | "after", [Map(b), Map(a)]) => Map(a.apply_range(b)?),
        (".", [Set(a), Map(b)]) | ("apply" | "after", [Map(b), Set(a)]) => Set(a.apply(b)?),
        ("^", [Map(a), Number(exponent)]) => Map(power(a, small(exponent)?)?),
        ("^+", [Map(a)]) => Map(a.transitive_closure()?.relation),
        ("<<", [Map(a), Map(b)]) => Map(a.lex_lt_map(b)?),
        ("<<=", [Map(a), Map(b)]) => Map(a.lex_le_map(b)?),
        (">>", [Map(a), Map(b)]) => Map(b.lex_lt_map(a)?.reverse()),
        (">>=", [Map(a), Map(b)]) => Map(b.lex_le_map(a)?.reverse()),
        ("closure_is_exact", [Map(a)]) => Truth(a.transitive_closure()?.is_exact),
        ("complement", [Map(a)]) => maps(a.iter().map(|map| map.complement()))?,
        ("cross", [Map(a), Map(b)]) => Map(a.product(b)?),
        ("curry", [Map(a)]) => Map(a.curry()?),
        ("deltas", [Map(a)]) => Set(a.deltas()?),
        ("deltas_map", [Map(a)]) => {
            maps(a.iter().filter(|map| map.domain_tuple() == map.range_tuple()).map(deltas_map))?
        }
        ("dom", [Map(a)]) => Set(a.domain()?),
        ("domain_factor_domain", [Map(a)]) => Map(a.domain_factor_domain()?),
        ("domain_factor_range", [Map(a)]) => Map(a.domain_factor_range()?),
        ("domain_map", [Map(a)]) => Map(a.domain_map()?),
        ("domain_product", [Map(a), Map(b)]) => Map(a.domain_product(b)?),
        ("factor_domain", [Map(a)]) => Map(a.factor_domain()?),
        ("factor_range", [Map(a)]) => Map(a.factor_range()?),
        ("flat_range_product", [Map(a), Map(b)]) => Map(a.flat_range_product(b)?),
        ("flatten", [Map(a)]) => maps(a.iter().map(|map| Ok(map.flatten())))?,
        ("function", [Map(a)]) => Function(a.to_function()?),
        ("is_injective", [Map(a)]) => Truth(a.is_injective()?),
        ("is_single_valued", [Map(a)]) => Truth(a.is_single_valued()?),
        ("ran", [Map(a)]) => Set(a.range()?),
        ("range_factor_domain", [Map(a)]) => Map(a.range_factor_domain()?),
        ("range_factor_range", [Map(a)]) => Map(a.range_factor_range()?),
        ("range_map", [Map(a)]) => Map(a.range_map()?),
        ("range_product", [Map(a), Map(b)]) => Map(a.range_product(b)?),
        ("sample", [Map(a)]) => {
            maps(a.iter().filter_map(|map| sample(&map.wrap()).transpose()).take(1).map(|pair| pair?.unwrap()))?
        }
        ("scan", [Map(a)]) => Text(scan(&a.wrap(), |pair| Ok(pair.unwrap()?.to_string()))?),
        ("uncurry", [Map(a)]) => Map(a.uncurry()?),
        ("union_add", [Map(a), Map(b)]) => Function(a.to_function()?.union_add(&b.to_function()?)?),
        ("wrap", [Map(a)]) => Set(a.wrap()),
        ("zip", [Map(a)]) => Map(a.zip()?),
        _ => return Ok(None),
    }))
}

/// The map, or its reverse, applied some times over.
fn power(map: &UnionMap, exponent: i64) -> Result<UnionMap> {
    if exponent == 0 {
        return Err(Error::Invalid("a map has no power 0".into()));
    }
    let (base, times) = (if exponent < 0 { map.reverse() } else { map.clone() }, exponent.unsigned_abs());
    let mut power = base.clone();
    for bit in (0..times.ilog2()).rev() {
        power = power.apply_range(&power)?.coalesce()?;
        if times >> bit & 1 == 1 {
            power = power.apply_range(&base)?;
        }
    }
    Ok(power)
}

/// From each pair `[x -> y]` to `y - x`.
fn deltas_map(map: &polyhedra::Map) -> Result<polyhedra::Map> {
    let tuple = map.domain_tuple();
    let differences: Vec<Aff> = (0..tuple.len()).map(|dim| Aff::dim(tuple.len() + dim) - Aff::dim(dim)).collect();
    polyhedra::Map::from_affs(&map.wrap(), tuple.without_dim_names(), &differences)
}

pub fn on_functions(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, operands) {
        (".", [Function(a), Function(b)]) | ("apply" | "after", [Function(b), Function(a)]) => Function(b.pullback(a)?),
        ("coalesce", [Function(a)]) => Function(a.coalesce()?),
        ("map", [Function(a)]) => Map(a.to_map()?),
        _ => return Ok(None),
    }))
}
