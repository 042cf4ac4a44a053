//! Writing the notation. Printing does no arithmetic on sets: it shows what is stored.

mod polynomial;

use std::fmt;

use super::lexer::is_portable;
use crate::engine::{Poly, Scope};
use crate::set::rows::Reader;
use crate::{
    Aff, Atom, Constraint, Int, Map, MultiAff, Name, PwAff, PwMultiAff, Set, Tuple, UnionMap, UnionPwAff,
    UnionPwMultiAff, UnionSet,
};

/// What is being printed over a set's tuple.
#[derive(Clone, Copy)]
enum Shape<'a> {
    Set,
    Map,
    /// A function from the first tuple to the second, with these values.
    Function(&'a Tuple, &'a Tuple, &'a [Aff]),
}

/// The name of a dimension, if it has one that can be read back.
fn given(tuple: &Tuple, dim: usize) -> Option<&Name> {
    tuple.dim_name(dim).filter(|name| is_portable(name))
}

/// The names of an element's variables: its dimensions, and then its unknowns.
struct Names(Vec<String>);

impl Names {
    /// Primes keep the names apart from the parameters and from each other. Those that were given choose first.
    fn new(tuple: &Tuple, inputs: usize, unknowns: usize, params: &[Name]) -> Names {
        let mut names = vec![String::new(); tuple.len() + unknowns];
        let (named, unnamed): (Vec<usize>, Vec<usize>) = (0..names.len()).partition(|&dim| given(tuple, dim).is_some());
        for dim in named.into_iter().chain(unnamed) {
            let mut name = match given(tuple, dim) {
                Some(given) => given.to_string(),
                None if dim < inputs => format!("i{dim}"),
                None if dim < tuple.len() => format!("o{}", dim - inputs),
                None => format!("e{}", dim - tuple.len()),
            };
            while params.iter().any(|param| **param == name) || names.contains(&name) {
                name.push('\'');
            }
            names[dim] = name;
        }
        Names(names)
    }

    fn of(&self, dim: usize) -> String {
        self.0.get(dim).cloned().unwrap_or_else(|| format!("i{dim}"))
    }

    fn aff(&self, aff: &Aff) -> String {
        fmt::from_fn(|f| aff.write(f, &|dim| self.of(dim))).to_string()
    }
}

/// A constraint as `subject >= bound`, `subject <= bound` or `subject = bound`, about its last term.
struct Comparison {
    subject: Aff,
    operator: &'static str,
    bound: Aff,
}

impl Comparison {
    fn of(constraint: &Constraint) -> Comparison {
        let last = constraint.aff.terms().last().cloned();
        let is_upper = last.as_ref().is_some_and(|(_, factor)| factor.is_negative());
        let aff = if is_upper { -&constraint.aff } else { constraint.aff.clone() };
        let subject =
            Aff::from_sorted(last.map(|(atom, factor)| (atom, factor.abs())).into_iter().collect(), Int::ZERO);
        let operator = if constraint.is_equality {
            "="
        } else if is_upper {
            "<="
        } else {
            ">="
        };
        Comparison { bound: &subject - aff, subject, operator }
    }

    /// The dimension that this gives a value, if it does.
    fn defined_dim(&self) -> Option<usize> {
        match self.subject.terms() {
            [(Atom::Dim(dim), factor)] if *factor == 1 && self.operator == "=" => Some(*dim),
            _ => None,
        }
    }

    /// `e mod d = r`, if this says so.
    fn as_stride(&self, names: &Names) -> Option<String> {
        let [(Atom::Floor(floor), factor)] = self.subject.terms() else { return None };
        let remainder = (&floor.numerator - &self.bound).as_constant()?.clone();
        let constant = floor.numerator.constant_term();
        let is_stride =
            self.operator == "=" && *factor == floor.denominator && !remainder.is_negative() && remainder < *factor;
        let (terms, remainder) = (&floor.numerator - Aff::constant(constant), (remainder - constant).floor_mod(factor));
        is_stride.then(|| format!("({}) mod {factor} = {remainder}", names.aff(&terms)))
    }

    /// The operator and the bound, strict if that saves a constant.
    fn sides(&self, names: &Names) -> (&'static str, String) {
        let constant = self.bound.constant_term();
        match self.operator {
            "<=" if *constant == -1 && self.bound.as_constant().is_none() => ("<", names.aff(&(&self.bound + 1))),
            ">=" if *constant == 1 && self.bound.as_constant().is_none() => (">", names.aff(&(&self.bound - 1))),
            operator => (operator, names.aff(&self.bound)),
        }
    }
}

/// The comparisons joined by `and`, with a lower and an upper bound on one subject chained.
fn conjunction(mut comparisons: Vec<Comparison>, names: &Names) -> String {
    comparisons
        .sort_by(|a, b| (a.operator != "=", &a.subject, b.operator).cmp(&(b.operator != "=", &b.subject, a.operator)));
    let mut parts = Vec::new();
    let mut comparisons = comparisons.iter().peekable();
    while let Some(first) = comparisons.next() {
        let (subject, (operator, bound)) = (names.aff(&first.subject), first.sides(names));
        let upper = comparisons
            .next_if(|next| first.operator == ">=" && next.operator == "<=" && next.subject == first.subject);
        parts.push(match upper.map(|upper| upper.sides(names)) {
            Some((below, upper)) => format!("{bound} {} {subject} {below} {upper}", operator.replace('>', "<")),
            None => first.as_stride(names).unwrap_or_else(|| format!("{subject} {operator} {bound}")),
        });
    }
    parts.join(" and ")
}

/// One disjunct, or with `None` the tuple of an empty set.
fn element(f: &mut fmt::Formatter<'_>, set: &Set, poly: Option<&Poly>, shape: Shape, params: &[Name]) -> fmt::Result {
    let tuple = if let Shape::Function(domain, ..) = shape { domain } else { set.tuple() };
    let pair = tuple.as_pair().filter(|_| matches!(shape, Shape::Map));
    let unknowns = poly.map_or(0, |poly| poly.width() - poly.first_unknown());
    let names = Names::new(tuple, pair.map_or(set.dims(), |pair| pair.0.len()), unknowns, params);
    let constraints = poly.map(|poly| Reader::new(poly, set.param_names()).constraints()).unwrap_or_default();
    let involves = |dim: usize| constraints.iter().filter(|constraint| constraint.aff.involves_dim(dim)).count();
    // A dimension that an equality defines, and nothing else mentions, is written as its value, after its name if it has one.
    let (definitions, rest): (Vec<_>, Vec<_>) = constraints.iter().map(Comparison::of).partition(|comparison| {
        !matches!(shape, Shape::Function(..))
            && comparison.defined_dim().is_some_and(|dim| dim < set.dims() && involves(dim) == 1)
    });
    let entry = |dim: usize| {
        let definition = definitions.iter().find(|definition| definition.defined_dim() == Some(dim));
        match definition.map(|definition| names.aff(&definition.bound)) {
            Some(value) if given(tuple, dim).is_some() => format!("{} = {value}", names.of(dim)),
            Some(value) => value,
            None => names.of(dim),
        }
    };
    let has_tuple = !tuple.is_params() || matches!(shape, Shape::Function(..));
    if let Some((domain, range)) = pair {
        domain.write(f, 0, &entry)?;
        f.write_str(" -> ")?;
        range.write(f, domain.len(), &entry)?;
    } else if !tuple.is_params() {
        tuple.write(f, 0, &entry)?;
    }
    if let Shape::Function(_, range, values) = shape {
        f.write_str(if tuple.is_params() { "" } else { " -> " })?;
        range.write(f, 0, &|dim| format!("({})", names.aff(&values[dim])))?;
    }
    let colon = if has_tuple { " : " } else { ": " };
    if poly.is_none() {
        return write!(f, "{colon}false");
    }
    let unknowns = &names.0[set.dims()..];
    match conjunction(rest, &names) {
        text if text.is_empty() => f.write_str(if has_tuple { "" } else { ": true" }),
        text if unknowns.is_empty() => write!(f, "{colon}{text}"),
        text => write!(f, "{colon}exists ({} : {text})", unknowns.join(", ")),
    }
}

fn write_all<'a>(f: &mut fmt::Formatter<'_>, parts: impl IntoIterator<Item = (&'a Set, Shape<'a>)>) -> fmt::Result {
    let parts: Vec<_> = parts.into_iter().collect();
    let mut params: Vec<Name> = Vec::new();
    for (set, shape) in &parts {
        params.extend_from_slice(set.param_names());
        if let Shape::Function(.., values) = shape {
            params.extend(values.iter().flat_map(Aff::params));
        }
    }
    params.sort();
    params.dedup();
    if !params.is_empty() {
        write!(f, "[{}] -> ", params.join(", "))?;
    }
    f.write_str("{")?;
    let (scope, mut separator) = (Scope::enter(), " ");
    for (set, shape) in parts {
        let polys = set.polys(&scope);
        for poly in polys.iter().map(Some).chain(polys.is_empty().then_some(None)) {
            f.write_str(std::mem::replace(&mut separator, "; "))?;
            element(f, set, poly, shape, &params)?;
        }
    }
    f.write_str(" }")
}

fn write_functions(f: &mut fmt::Formatter<'_>, functions: impl Iterator<Item = PwMultiAff>) -> fmt::Result {
    let mut pieces = Vec::new();
    for function in functions {
        let (domain, range) = (function.domain_tuple(), function.range_tuple());
        let nowhere =
            function.pieces().is_empty().then(|| (Set::empty(domain.clone()), vec![Aff::default(); range.len()]));
        pieces.extend(
            function.pieces().iter().cloned().chain(nowhere).map(|piece| (domain.clone(), range.clone(), piece)),
        );
    }
    write_all(f, pieces.iter().map(|(domain, range, (set, values))| (set, Shape::Function(domain, range, values))))
}

macro_rules! printed {
    ($($type:ty: |$value:ident, $f:ident| $body:expr;)*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, $f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $value = self;
                $body
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

printed! {
    Set: |set, f| write_all(f, [(set, Shape::Set)]);
    Map: |map, f| write_all(f, [(map.as_set(), Shape::Map)]);
    UnionSet: |union, f| write_all(f, union.iter().map(|set| (set, Shape::Set)));
    UnionMap: |union, f| write_all(f, union.iter().map(|map| (map.as_set(), Shape::Map)));
    PwAff: |function, f| write_functions(f, std::iter::once(function.into()));
    UnionPwAff: |union, f| write_functions(f, union.iter().map(PwMultiAff::from));
    MultiAff: |function, f| write_functions(f, std::iter::once(function.clone().into()));
    PwMultiAff: |function, f| write_functions(f, std::iter::once(function.clone()));
    UnionPwMultiAff: |union, f| write_functions(f, union.iter().cloned());
}
