//! Operations on single dimensions, each given by its position or by its name in quotes.

use conure_polyhedra::{self as polyhedra, Dim, Error, FixedBox, PwAff, PwMultiAff, Result, Stride, Tuple};

use super::Value::{self, Function, List, Map, Number, Set, Text};
use super::{integer, maps, only, sets, small};

impl Dim for Value {
    fn position_in(&self, tuple: &Tuple) -> Result<usize> {
        match self {
            Number(position) => small::<usize>(position)?.position_in(tuple),
            Text(name) => name.position_in(tuple),
            other => {
                Err(Error::Invalid(format!("a dimension is a number or a name in quotes, not a {}", other.kind())))
            }
        }
    }
}

/// What sets and maps do alike. The dimensions of a map are its inputs and then its outputs.
macro_rules! shared {
    ($name:expr, $operands:expr, $kind:ident, $collect:ident) => {
        match ($name, $operands) {
            ("eliminate", [$kind(a), dims @ ..]) => Some($collect(a.iter().map(|part| part.eliminate(dims)))?),
            ("fix", [$kind(a), Text(name), Number(value)])
                if a.iter().any(|part| part.param_names().iter().any(|param| **param == **name)) =>
            {
                Some($collect(a.iter().map(|part| part.fix_param(name, integer(value)?)))?)
            }
            ("fix", [$kind(a), dim, Number(value)]) => {
                Some($collect(a.iter().map(|part| part.fix_dim(dim, integer(value)?)))?)
            }
            ("rename", [$kind(a), dim, Text(name)]) => {
                Some($collect(a.iter().map(|part| part.with_dim_name(dim, &**name)))?)
            }
            ("dim_min", [$kind(a), dim]) => Some(functions(a.iter().map(|part| part.dim_min(dim)))?),
            ("dim_max", [$kind(a), dim]) => Some(functions(a.iter().map(|part| part.dim_max(dim)))?),
            _ => None,
        }
    };
}

/// The function of the one part, as those of several could have the same arguments.
fn functions(parts: impl Iterator<Item = Result<PwAff>>) -> Result<Value> {
    Ok(Function(PwMultiAff::from(only(parts.collect::<Result<Vec<_>>>()?.iter())?).into()))
}

pub fn on_dimensions(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    if let Some(value) = shared!(name, operands, Set, sets) {
        return Ok(Some(value));
    }
    if let Some(value) = shared!(name, operands, Map, maps) {
        return Ok(Some(value));
    }
    Ok(Some(match (name, operands) {
        ("project_out", [Set(a), Number(first), Number(count)]) => {
            sets(a.iter().map(|set| set.project_out(small(first)?, small(count)?)))?
        }
        ("project_out", [Set(a), names @ ..]) if are_names(names) => {
            sets(a.iter().map(|set| set.project_out_dims(names)))?
        }
        ("project_out", [Map(a), names @ ..]) if are_names(names) => maps(a.iter().map(|map| without(map, names)))?,
        ("stride", [Set(a), dim]) => {
            let set = only(a.iter())?;
            stride(set.tuple(), set.stride(dim)?)
        }
        ("stride", [Map(a), dim]) => {
            let map = only(a.iter())?;
            stride(map.domain_tuple(), map.range_stride(dim)?)
        }
        ("fixed_box", [Set(a)]) => fixed_box(only(a.iter())?.fixed_box()?)?,
        ("fixed_box", [Map(a)]) => fixed_box(only(a.iter())?.range_fixed_box()?)?,
        _ => return Ok(None),
    }))
}

fn are_names(operands: &[Value]) -> bool {
    !operands.is_empty() && operands.iter().all(|operand| matches!(operand, Text(_)))
}

fn without(map: &polyhedra::Map, names: &[Value]) -> Result<polyhedra::Map> {
    let (pairs, count) = (map.wrap(), map.domain_tuple().len());
    let positions = names.iter().map(|name| pairs.tuple().position(name)).collect::<Result<Vec<_>>>()?;
    let (inputs, outputs): (Vec<usize>, Vec<usize>) = positions.into_iter().partition(|&position| position < count);
    let map = if inputs.is_empty() { map.clone() } else { map.project_out_domain_dims(inputs)? };
    if outputs.is_empty() { Ok(map) } else { map.project_out_range_dims(outputs.iter().map(|output| output - count)) }
}

fn stride(tuple: &Tuple, Stride { step, offset }: Stride) -> Value {
    List(vec![Value::integer(step), Function(PwMultiAff::from(&PwAff::new(tuple.clone(), offset)).into())])
}

fn fixed_box(found: Option<FixedBox>) -> Result<Value> {
    let found = found.ok_or_else(|| Error::Invalid("no box of constant size was found".into()))?;
    let size = List(found.size.into_iter().map(Value::integer).collect());
    Ok(List(vec![Function(PwMultiAff::from(found.offset).into()), size]))
}
