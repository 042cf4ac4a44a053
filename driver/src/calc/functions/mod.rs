//! The operators and functions: which one is meant, by the kinds of its operands.

mod catalog;
mod counting;
mod dimensions;
mod relations;
mod schedules;

use conure_polyhedra::count::Rational;
use conure_polyhedra::{self as polyhedra, Error, Result, Tuple, UnionMap, UnionSet};

use super::value::Value;
pub use catalog::{help, is_function};

/// Each is `None` if it has no such operation on these kinds of value.
type Family = fn(&str, &[Value]) -> Result<Option<Value>>;

const FAMILIES: [Family; 9] = [
    relations::on_either,
    relations::on_sets,
    relations::on_maps,
    relations::on_functions,
    dimensions::on_dimensions,
    counting::on_numbers,
    counting::on_polynomials,
    schedules::on_schedules,
    on_anything,
];

/// Applies an operator or a function.
pub fn call(spelling: &str, operands: &[Value]) -> Result<Value> {
    let entry = catalog::find(spelling);
    let name = entry.as_ref().map_or(spelling, |entry| entry.names[0]);
    let typed = |operands: &[Value]| FAMILIES.iter().find_map(|family| family(name, operands).transpose());
    if let Some(result) = typed(operands) {
        return result;
    }
    // One operand read as something else is likelier to be meant than all of them.
    for index in 0..operands.len() {
        let mut changed = operands.to_vec();
        changed[index] = widened(&operands[index])?;
        if let Some(result) = typed(&changed) {
            return result;
        }
    }
    typed(&operands.iter().map(widened).collect::<Result<Vec<_>>>()?).unwrap_or_else(|| {
        let given = operands.iter().map(Value::kind).collect::<Vec<_>>().join(", ");
        Err(Error::Invalid(match entry.filter(|_| is_function(spelling)) {
            Some(entry) => format!("`{spelling}` takes {}, but was given ({given})", entry.takes),
            None => format!("`{spelling}` is not defined on ({given})"),
        }))
    })
}

/// `{ }` is read as a set, but is a map as well, and so are a function and a schedule.
fn widened(operand: &Value) -> Result<Value> {
    Ok(match operand {
        Value::Set(set) if set.is_plainly_empty() => Value::Map(UnionMap::new()),
        Value::Function(function) => Value::Map(function.to_map()?),
        Value::Schedule(tree) => Value::Map(tree.to_map()?),
        other => other.clone(),
    })
}

fn on_anything(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, operands) {
        ("print", [value]) => value.clone(),
        ("typeof", [value]) => Value::Text(value.kind().into()),
        ("assert", [Value::Truth(true)]) => Value::Truth(true),
        ("assert", [Value::Truth(false)]) => return Err(Error::Invalid("the assertion is false".into())),
        ("[]", [Value::List(items), Value::Number(index)]) => {
            let missing = || Error::Invalid(format!("a list of {} has no item {index}", items.len()));
            items.get(small::<usize>(index)?).ok_or_else(missing)?.clone()
        }
        _ => return Ok(None),
    }))
}

/// The set, if it constrains only parameters.
fn parameters(set: &UnionSet) -> Option<&polyhedra::Set> {
    set.get(&Tuple::anonymous(0)).filter(|_| set.iter().count() == 1)
}

fn sets(mut parts: impl Iterator<Item = Result<polyhedra::Set>>) -> Result<Value> {
    let mut union = UnionSet::new();
    parts.try_for_each(|part| union.insert(part?))?;
    Ok(Value::Set(union))
}

fn maps(mut parts: impl Iterator<Item = Result<polyhedra::Map>>) -> Result<Value> {
    let mut union = UnionMap::new();
    parts.try_for_each(|part| union.insert(part?))?;
    Ok(Value::Map(union))
}

fn small<T: TryFrom<i64>>(number: &Rational) -> Result<T> {
    let value = integer(number)?.to_i64().and_then(|value| value.try_into().ok());
    value.ok_or_else(|| Error::Invalid(format!("{number} is out of range")))
}

fn integer(number: &Rational) -> Result<polyhedra::Int> {
    number.to_int().ok_or_else(|| Error::Invalid(format!("{number} is no integer")))
}

/// The one part of a union.
fn only<'a, T>(mut parts: impl ExactSizeIterator<Item = &'a T>) -> Result<&'a T> {
    let count = parts.len();
    parts.next().filter(|_| count == 1).ok_or_else(|| Error::Invalid(format!("expected one space, found {count}")))
}
