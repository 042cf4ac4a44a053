//! Writes a SCoP as JSCoP.

use super::{block_name, param_names, rename_params};
use crate::guard::{Definition, Formula};
use crate::op::Type;
use crate::source::Names;
use crate::{Array, ArrayId, Scop, Site, Statement, Storage, Stride};
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};
use indexmap::IndexSet;
use serde_json::{Value, json};

/// The name of a SCoP's region: its first loop and its exit.
pub fn region_name(names: &Names, scop: &Scop, site: &Site) -> String {
    let first = scop.loops.values().find_map(|header| header.header).unwrap_or(site.entry);
    format!("%{}---%{}", block_name(names, first), block_name(names, site.exit))
}

pub(super) fn type_name(ty: Type) -> String {
    match ty {
        Type::F32 => "float".into(),
        Type::F64 => "double".into(),
        _ => ty.to_string(),
    }
}

/// The JSCoP file of a SCoP. Its context is unconstrained, as a reader would assume what conure's guard tests.
pub fn export(names: &Names, scop: &Scop, site: &Site) -> Result<String> {
    let params = param_names(names, scop);
    let list = format!("[{}] -> ", params.values().map(|name| &**name).collect::<Vec<_>>().join(", "));
    let list = if params.is_empty() { "" } else { &list };
    // Polly takes parameters by position, so each relation lists them all.
    let in_full = |text: String| format!("{list}{}", &text[text.find('{').unwrap_or(0)..]);
    let length = 2 * scop.statements.iter().map(Statement::dims).max().unwrap_or(0) + 1;
    let mut statements = Vec::new();
    for (index, statement) in scop.statements.iter().enumerate() {
        let unbounded = Statement { domain: Set::universe(statement.tuple().clone()), ..statement.clone() };
        let mut accesses = Vec::new();
        for (node, access) in statement.accesses() {
            let elements = rename_params(&unbounded.elements(access, &scop.arrays[access.array])?, &params)?;
            let kind = if statement.body[node].is_store() { "write" } else { "read" };
            accesses.push(json!({ "kind": kind, "relation": in_full(elements.to_string()) }));
        }
        let mut time = scop.time(index);
        time.resize(length, Aff::default());
        let schedule = Map::from_affs(&unbounded.domain, Tuple::anonymous(length), &time)?;
        let domain = rename_params(&statement.domain.identity(), &params)?.domain()?;
        statements.push(json!({
            "accesses": accesses,
            "domain": in_full(domain.to_string()),
            "name": statement.name(),
            "schedule": in_full(schedule.to_string()),
        }));
    }
    let used: IndexSet<ArrayId> = scop.accesses().map(|(_, access)| access.array).collect();
    let describe = |array: &Array| {
        let sizes = (0..array.dims()).map(|dim| size(names, scop, array, dim).unwrap_or_else(|| "*".into()));
        json!({ "name": &*array.name, "sizes": sizes.collect::<Vec<_>>(), "type": type_name(array.element) })
    };
    let arrays: Vec<Value> =
        used.iter().map(|&id| &scop.arrays[id]).filter(|array| array.dims() > 0).map(describe).collect();
    let (context, name) = (format!("{list}{{  :  }}"), region_name(names, scop, site));
    Ok(format!("{:#}\n", json!({ "arrays": arrays, "context": context, "name": name, "statements": statements })))
}

/// The extent of an inner dimension, if it is a number or one named value.
fn size(names: &Names, scop: &Scop, array: &Array, dim: usize) -> Option<String> {
    fn factors(names: &Names, scop: &Scop, formula: &Formula) -> Option<(i64, Vec<String>)> {
        match formula {
            Formula::Constant(value) => Some((*value, Vec::new())),
            Formula::Mul(left, right) => {
                let (left, right) = (factors(names, scop, left)?, factors(names, scop, right)?);
                Some((left.0.checked_mul(right.0)?, [left.1, right.1].concat()))
            }
            Formula::Signed(id) | Formula::Unsigned(id) => match scop.definition(*id)? {
                Definition::Exact(inner) => factors(names, scop, inner),
                _ => Some((1, vec![names.values[scop.input_of(*id)?].clone()])),
            },
            _ => None,
        }
    }
    let Storage::Memory { strides, .. } = &array.storage else { return None };
    let stride = |dim: usize| match *strides.get((dim + strides.len()).checked_sub(array.dims())?)? {
        Stride::Fixed(bytes) => Some((bytes, Vec::new())),
        Stride::Runtime(id) => factors(names, scop, &Formula::Signed(id)),
    };
    let ((outer, mut values), (inner, common)) = (stride(dim.checked_sub(1)?)?, stride(dim)?);
    for value in common {
        values.remove(values.iter().position(|other| *other == value)?);
    }
    match &values[..] {
        [] => outer.checked_div(inner).map(|size| size.to_string()),
        [name] if outer == inner && !name.is_empty() => Some(format!("%{name}")),
        _ => None,
    }
}
