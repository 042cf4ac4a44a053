//! The operators and functions.

use conure_polyhedra::schedule::{Node, Schedule};
use conure_polyhedra::scheduler::{self, Options, Problem};
use conure_polyhedra::{self as polyhedra, Aff, Error, Int, Point, Result, Tuple, UnionMap, UnionSet, ast, flow};

use super::value::Value::{self, Map, Number, Set, Text, Truth};

/// The most points that `scan` lists.
const MAX_SCANNED: usize = 100_000;

/// Each function, and what it takes.
const SIGNATURES: [(&str, &str); 32] = [
    ("aff", "a set or a map"),
    ("box", "a set"),
    ("card", "a bounded set without parameters"),
    ("closure_is_exact", "a map"),
    ("coalesce", "a set or a map"),
    ("codegen", "a schedule or a map, and perhaps a set of parameters"),
    ("complement", "a set or a map"),
    ("cross", "two sets or two maps"),
    ("curry", "a map"),
    ("deltas", "a map"),
    ("dom", "a map or a schedule"),
    ("flow", "four maps: sinks, must-sources, may-sources and times"),
    ("identity", "a set"),
    ("is_empty", "a set or a map"),
    ("is_injective", "a map"),
    ("is_single_valued", "a map"),
    ("lexmax", "a set or a map"),
    ("lexmin", "a set or a map"),
    ("map", "a schedule"),
    ("params", "a set or a map"),
    ("poly", "a set"),
    ("project_out", "a set and two numbers"),
    ("ran", "a map"),
    ("sample", "a set"),
    ("scan", "a bounded set without parameters"),
    ("schedule", "a set and one to three maps: validity, proximity and coincidence"),
    ("simple_hull", "a set"),
    ("tile", "a schedule and one or more sizes"),
    ("uncurry", "a map"),
    ("unwrap", "a set"),
    ("wrap", "a map"),
    ("zip", "a map"),
];

pub fn is_function(name: &str) -> bool {
    SIGNATURES.iter().any(|(known, _)| *known == name)
}

/// Applies an operator or a function.
pub fn call(name: &str, operands: &[Value]) -> Result<Value> {
    if let Some(value) = typed(name, operands)? {
        return Ok(value);
    }
    // `{ }` is read as a set, but is a map as well.
    let as_map = |operand: &Value| match operand {
        Set(set) if set.iter().next().is_none() => Map(UnionMap::new()),
        other => other.clone(),
    };
    typed(name, &operands.iter().map(as_map).collect::<Vec<_>>())?.ok_or_else(|| {
        let given = operands.iter().map(Value::kind).collect::<Vec<_>>().join(", ");
        Error::Invalid(match SIGNATURES.iter().find(|(known, _)| *known == name) {
            Some((_, wanted)) => format!("`{name}` takes {wanted}, but was given ({given})"),
            None => format!("`{name}` is not defined on ({given})"),
        })
    })
}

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
            ("is_empty", [$kind(a)]) => Some(Truth(a.is_empty()?)),
            ("lexmax", [$kind(a)]) => Some($kind(a.lexmax()?)),
            ("lexmin", [$kind(a)]) => Some($kind(a.lexmin()?)),
            ("params", [$kind(a)]) => Some(Set(a.params()?.into())),
            _ => None,
        }
    };
}

/// `None` if there is no such operation on these kinds of value.
fn typed(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    if let Some(value) = shared!(name, operands, Set) {
        return Ok(Some(value));
    }
    if let Some(value) = shared!(name, operands, Map) {
        return Ok(Some(value));
    }
    [on_sets, on_maps, on_schedules].iter().find_map(|family| family(name, operands).transpose()).transpose()
}

/// The set, if it constrains only parameters.
fn parameters(set: &UnionSet) -> Option<&polyhedra::Set> {
    set.get(&Tuple::anonymous(0)).filter(|_| set.iter().count() == 1)
}

fn sets(mut parts: impl Iterator<Item = Result<polyhedra::Set>>) -> Result<Value> {
    let mut union = UnionSet::new();
    parts.try_for_each(|part| union.insert(part?))?;
    Ok(Set(union))
}

fn maps(mut parts: impl Iterator<Item = Result<polyhedra::Map>>) -> Result<Value> {
    let mut union = UnionMap::new();
    parts.try_for_each(|part| union.insert(part?))?;
    Ok(Map(union))
}

fn small<T: TryFrom<i64>>(number: &Int) -> Result<T> {
    number
        .to_i64()
        .and_then(|value| value.try_into().ok())
        .ok_or_else(|| Error::Invalid(format!("{number} is out of range")))
}

fn on_sets(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, operands) {
        ("complement", [Set(a)]) => sets(a.iter().map(|set| set.complement()))?,
        ("identity", [Set(a)]) => maps(a.iter().map(|set| set.identity().within_limits()))?,
        ("project_out", [Set(a), Number(first), Number(count)]) => {
            sets(a.iter().map(|set| set.project_out(small(first)?, small(count)?)))?
        }
        ("sample", [Set(a)]) => sets(a.iter().filter_map(|set| sample(set).transpose()).take(1))?,
        ("simple_hull", [Set(a)]) => sets(a.iter().map(|set| set.simple_hull()))?,
        ("unwrap", [Set(a)]) => Map(a.unwrap()?),
        ("box", [Set(a)]) => sets(a.iter().map(|set| set.bounding_box()))?,
        ("card", [Set(a)]) => Number(a.iter().map(|set| set.count(&|_| None)).sum::<Result<Int>>()?),
        ("cross", [Set(a), Set(b)]) => sets(a.iter().flat_map(|first| b.iter().map(|second| first.product(second))))?,
        ("poly", [Set(a)]) => sets(a.iter().map(|set| set.convex_hull()))?,
        ("scan", [Set(a)]) => Text(scan(a)?),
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
fn scan(union: &UnionSet) -> Result<String> {
    let mut lines = Vec::new();
    for set in union.iter() {
        for dims in set.points(&|_| None)? {
            if lines.len() == MAX_SCANNED {
                return Err(Error::Limit { what: "the number of points", limit: MAX_SCANNED });
            }
            lines.push(singleton(set.tuple(), Point { params: Vec::new(), dims: dims? })?.to_string());
        }
    }
    Ok(lines.join("\n"))
}

fn on_maps(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, operands) {
        ("*", [Map(a), Set(b)]) => Map(a.intersect_domain(b)?),
        (".", [Map(a), Map(b)]) => Map(a.apply_range(b)?),
        (".", [Set(a), Map(b)]) | ("apply", [Map(b), Set(a)]) => Set(a.apply(b)?),
        ("^-1", [Map(a)]) => Map(a.reverse()),
        ("complement", [Map(a)]) => maps(a.iter().map(|map| map.complement()))?,
        ("deltas", [Map(a)]) => Set(a.deltas()?),
        ("dom", [Map(a)]) => Set(a.domain()?),
        ("ran", [Map(a)]) => Set(a.range()?),
        ("wrap", [Map(a)]) => Set(a.wrap()),
        ("^+", [Map(a)]) => Map(a.transitive_closure()?.relation),
        ("<<", [Map(a), Map(b)]) => Map(a.lex_lt_map(b)?),
        ("<<=", [Map(a), Map(b)]) => Map(a.lex_lt_map(b)?.union(&a.apply_range(&b.reverse())?)?),
        ("closure_is_exact", [Map(a)]) => Truth(a.transitive_closure()?.is_exact),
        ("cross", [Map(a), Map(b)]) => Map(a.product(b)?),
        ("curry", [Map(a)]) => Map(a.curry()?),
        ("is_injective", [Map(a)]) => Truth(a.is_injective()?),
        ("is_single_valued", [Map(a)]) => Truth(a.is_single_valued()?),
        ("uncurry", [Map(a)]) => Map(a.uncurry()?),
        ("zip", [Map(a)]) => Map(a.zip()?),
        _ => return Ok(None),
    }))
}

fn on_schedules(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    let anything = polyhedra::Set::universe(Tuple::anonymous(0));
    let context = match operands {
        [_] => Some(&anything),
        [_, Set(context)] => parameters(context),
        _ => None,
    };
    Ok(Some(match (name, operands) {
        ("flow", [Map(sinks), Map(must), Map(may), Map(times)]) => Map(flow::compute(sinks, must, may, times)?.may),
        ("schedule", [Set(domain), Map(validity)]) => schedule(domain, [validity; 3])?,
        ("schedule", [Set(domain), Map(validity), Map(proximity)]) => {
            schedule(domain, [validity, proximity, validity])?
        }
        ("schedule", [Set(domain), Map(validity), Map(proximity), Map(coincidence)]) => {
            schedule(domain, [validity, proximity, coincidence])?
        }
        ("dom", [Value::Schedule(tree)]) => Set(tree.domain.clone()),
        ("map", [Value::Schedule(tree)]) => Map(tree.to_map()?),
        ("tile", [Value::Schedule(tree), sizes @ ..]) => {
            let sizes: Option<Result<Vec<u32>>> =
                sizes.iter().map(|size| if let Number(size) = size { Some(small(size)) } else { None }).collect();
            let Some(sizes) = sizes.transpose()?.filter(|sizes| !sizes.is_empty()) else { return Ok(None) };
            Value::Schedule(tile(tree.clone(), &sizes)?)
        }
        ("codegen", [Value::Schedule(tree), ..]) if let Some(context) = context => {
            Text(ast::build(tree, context)?.to_string())
        }
        ("codegen", [Map(times), ..]) if let Some(context) = context => {
            Text(ast::from_map(times, context)?.to_string())
        }
        _ => return Ok(None),
    }))
}

fn schedule(domain: &UnionSet, relations: [&UnionMap; 3]) -> Result<Value> {
    let [validity, proximity, coincidence] = relations.map(UnionMap::clone);
    scheduler::compute(&Problem { domain: domain.clone(), validity, proximity, coincidence }, &Options::default())
        .map(Value::Schedule)
}

/// Tiles each outermost band that may be tiled. The last size serves for all further members.
fn tile(mut tree: Schedule, sizes: &[u32]) -> Result<Schedule> {
    for path in tree.outermost_bands() {
        if let Node::Band(band, _) = tree.node(&path)?
            && (band.permutable || band.members.len() == 1)
        {
            let sizes: Vec<u32> = (0..band.members.len()).map(|member| sizes[member.min(sizes.len() - 1)]).collect();
            tree.tile(&path, &sizes)?;
        }
    }
    Ok(tree)
}
