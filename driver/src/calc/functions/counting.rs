//! Numbers, counts, sums and bounds.

use conure_polyhedra::count::{Bound, PwQPolynomial, QPolynomial, Rational, UnionPwQPolynomial};
use conure_polyhedra::{self as polyhedra, Int, Result, Tuple, UnionSet};

use super::Value::{self, Fold, List, Map, Number, Polynomial, Set, Text, Truth};
use super::{integer, only, parameters, small};

pub fn on_numbers(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    // Arithmetic goes through polynomials, which have a limit on their digits.
    let constant = |number: &Rational| QPolynomial::from(number.clone());
    let number = |value: QPolynomial| Number(value.as_constant().expect("no atom occurs"));
    Ok(Some(match (name, operands) {
        ("-", [Number(a)]) => Number(-a),
        ("+", [Number(a), Number(b)]) => number(constant(a).add(&constant(b))?),
        ("-", [Number(a), Number(b)]) => number(constant(a).sub(&constant(b))?),
        ("*", [Number(a), Number(b)]) => number(constant(a).mul(&constant(b))?),
        ("/", [Number(a), Number(b)]) => number(constant(a).mul(&constant(&inverse(b)?))?),
        ("^", [Number(a), Number(b)]) => number(constant(a).pow(small(b)?)?),
        ("=", [Number(a), Number(b)]) => Truth(a == b),
        ("<=", [Number(a), Number(b)]) | (">=", [Number(b), Number(a)]) => Truth(a <= b),
        ("<", [Number(a), Number(b)]) | (">", [Number(b), Number(a)]) => Truth(a < b),
        _ => return Ok(None),
    }))
}

fn inverse(number: &Rational) -> Result<Rational> {
    Rational::new(number.denominator(), number.numerator())
}

/// A number, if `function` is a constant that has no arguments.
fn plain(function: UnionPwQPolynomial) -> Value {
    let parts: Vec<&PwQPolynomial> = function.iter().collect();
    match parts[..] {
        [] => Number(Rational::default()),
        [part] if let Some(number) = part.as_constant().filter(|_| part.tuple().is_params()) => Number(number),
        _ => Polynomial(function),
    }
}

fn everywhere(tuple: &Tuple, number: &Rational) -> Result<PwQPolynomial> {
    PwQPolynomial::new(polyhedra::Set::universe(tuple.clone()), number.clone().into())
}

/// `operand` as a polynomial. A number or a function of the parameters takes on the spaces of `other`.
fn beside(operand: &Value, other: &Value) -> Result<Option<UnionPwQPolynomial>> {
    let own = match operand {
        Number(number) => everywhere(&Tuple::params(), number)?.into(),
        Polynomial(function) => function.clone(),
        _ => return Ok(None),
    };
    match (other, only(own.iter())) {
        (Polynomial(other), Ok(part)) if part.tuple().is_params() && other.iter().len() > 0 => {
            other.map(|space| part.preimage(space.tuple().clone(), &[])).map(Some)
        }
        _ => Ok(Some(own)),
    }
}

fn bound(Bound { fold, is_tight }: Bound) -> Value {
    List(vec![Fold(fold), Truth(is_tight)])
}

pub fn on_polynomials(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    if let ("+" | "-" | "*" | "=", [left, right]) = (name, operands)
        && let (Some(a), Some(b)) = (beside(left, right)?, beside(right, left)?)
    {
        return Ok(Some(match name {
            "+" => plain(a.add(&b)?),
            "-" => plain(a.sub(&b)?),
            "*" => plain(a.mul(&b)?),
            _ => Truth(a.is_equal(&b)?),
        }));
    }
    Ok(Some(match (name, operands) {
        ("card", [Set(a)]) if a.iter().all(|set| set.param_names().is_empty()) => {
            Value::integer(a.iter().map(|set| set.count(&|_| None)).sum::<Result<Int>>()?)
        }
        ("card", [Set(a)]) => plain(a.card()?.into()),
        ("card", [Map(a)]) => Polynomial(a.card()?),
        ("vertices", [Set(a)]) => Text(vertices(a)?),
        ("-", [Polynomial(a)]) => Polynomial(a.map(|part| Ok(part.neg()))?),
        ("/", [Polynomial(a), Number(b)]) => {
            let factor = inverse(b)?;
            Polynomial(a.map(|part| part.scale(&factor))?)
        }
        ("^", [Polynomial(a), Number(b)]) => Polynomial(a.map(|part| part.pow(small(b)?))?),
        ("*" | "@", [Polynomial(a), Set(b)]) => Polynomial(match parameters(b) {
            Some(params) => a.map(|part| part.intersect_params(params))?,
            None => a.intersect_domain(b)?,
        }),
        ("%", [Polynomial(a), Set(b)]) => Polynomial(a.map(|part| {
            let context = match (parameters(b), b.get(part.tuple())) {
                (Some(params), _) => polyhedra::Set::universe(part.tuple().clone()).intersect_params(params)?,
                (None, context) => context.cloned().unwrap_or_else(|| polyhedra::Set::empty(part.tuple().clone())),
            };
            part.gist(&context)
        })?),
        (".", [Set(a), Polynomial(b)]) | ("apply" | "after", [Polynomial(b), Set(a)]) => plain(b.sum_over(a)?.into()),
        (".", [Map(a), Polynomial(b)]) | ("apply" | "after", [Polynomial(b), Map(a)]) => {
            Polynomial(b.sum_over_image(a)?)
        }
        ("coalesce", [value @ (Polynomial(_) | Fold(_))]) => value.clone(),
        ("dom", [Polynomial(a)]) => Set(a.domain()?),
        ("fix", [Polynomial(a), Text(name), Number(value)]) => {
            plain(a.map(|part| match part.tuple().find_dim(name) {
                Some(dim) => part.intersect_domain(&part.domain()?.fix_dim(dim, integer(value)?)?),
                None => part.fix_param(name, integer(value)?),
            })?)
        }
        ("sum", [Polynomial(a)]) => plain(a.sum()?),
        ("ub", [Polynomial(a)]) => bound(only(a.iter())?.upper_bound()?),
        ("lb", [Polynomial(a)]) => bound(only(a.iter())?.lower_bound()?),
        _ => return Ok(None),
    }))
}

/// A line for each chamber, and below it one for each vertex.
fn vertices(union: &UnionSet) -> Result<String> {
    let mut lines = Vec::new();
    for set in union.iter() {
        let name = set.tuple().name().map_or("", |name| name);
        for chamber in set.chambers()? {
            lines.push(chamber.domain.to_string());
            for vertex in chamber.vertices {
                let coordinates: Vec<String> = vertex.iter().map(QPolynomial::to_string).collect();
                lines.push(format!("  {name}[{}]", coordinates.join(", ")));
            }
        }
    }
    Ok(lines.join("\n"))
}
