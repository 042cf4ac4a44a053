//! JSCoP, Polly's exchange format: a SCoP's context, and each statement's domain, schedule and accesses, as JSON.
//!
//! Polly calls a statement `Stmt_` and its block's name, an array `MemRef_` and its base pointer's, and a parameter
//! by its value's name. [`name_like_polly`] does the same, and [`export`] and [`File::apply`] expect its result.

mod accesses;
mod export;
mod file;
mod import;

pub use export::{export, region_name};
pub use file::{File, JscopError};
pub use import::Imported;

use crate::ir::{BlockId, Function};
use crate::source::{Names, identifier};
use crate::{Scop, Statement};
use conure_polyhedra::{Aff, Map, Name, Result, Set, Tuple};
use indexmap::IndexMap;

fn block_name(names: &Names, block: BlockId) -> String {
    Some(names.blocks[block].clone()).filter(|name| !name.is_empty()).unwrap_or_else(|| block.to_string())
}

/// Polly's name for the block that a statement does the work of. One that only stands for the way out of a loop has none.
fn polly_name(names: &Names, scop: &Scop, statement: &Statement) -> Option<String> {
    let block = *scop.provenance.blocks.get(statement.name())?;
    let is_after_loop =
        scop.loops.iter().any(|(id, header)| header.header == Some(block) && !statement.loops.contains(&id));
    (!is_after_loop).then(|| format!("Stmt_{}", identifier(&block_name(names, block))))
}

fn rename_statement(scop: &mut Scop, index: usize, base: &str) -> Result<()> {
    let is_taken =
        |name: &String| scop.statements.iter().enumerate().any(|(at, other)| at != index && other.name() == name);
    let mut candidates = std::iter::once(base.to_owned()).chain((2..).map(|number| format!("{base}__{number}")));
    let name: Name = candidates.find(|name| !is_taken(name)).unwrap_or_default().into();
    let statement = &mut scop.statements[index];
    let block = scop.provenance.blocks.shift_remove(statement.name());
    scop.provenance.blocks.extend(block.map(|block| (name.clone(), block)));
    statement.domain = statement.domain.with_tuple(Tuple::named(name, statement.dims()))?;
    Ok(())
}

/// Renames the statements and arrays of a SCoP as it was modelled, with a statement per block.
pub fn name_like_polly(function: &Function, names: &Names, scop: &mut Scop) -> Result<()> {
    for index in 0..scop.statements.len() {
        let name = polly_name(names, scop, &scop.statements[index]);
        rename_statement(scop, index, name.as_deref().unwrap_or("Stmt__exit"))?;
    }
    for array in scop.arrays.keys() {
        let base = scop.bases_of(function, array).next().filter(|_| scop.arrays[array].is_memory());
        let in_source = base.map(|base| identifier(&names.values[base])).filter(|name| !name.is_empty());
        scop.rename_array(array, &format!("MemRef_{}", in_source.as_deref().unwrap_or(&scop.arrays[array].name)));
    }
    Ok(())
}

/// The name in a file of each parameter.
fn param_names(names: &Names, scop: &Scop) -> IndexMap<Name, Name> {
    let mut found: IndexMap<Name, Name> = IndexMap::new();
    for (param, &id) in &scop.params {
        let in_source = scop.input_of(id).map(|value| identifier(&names.values[value]));
        let is_free = |name: &String| {
            let is_counter = name.strip_prefix(['i', 'o', 'p']).is_some_and(|rest| rest.parse::<u32>().is_ok());
            format!("[{name}] -> {{ : {name} > 0 }}").parse::<Set>().is_ok()
                && !is_counter
                && found.values().all(|other| **other != *name)
        };
        found.insert(param.clone(), in_source.filter(is_free).map_or(param.clone(), Name::from));
    }
    found
}

/// Replaces parameters all at once.
fn rename_params(map: &Map, renamed: &IndexMap<Name, Name>) -> Result<Map> {
    let between = |index: usize| Name::from(format!("{index}'"));
    let forth = renamed.keys().enumerate().map(|(index, old)| (old.clone(), between(index)));
    let back = renamed.values().enumerate().map(|(index, new)| (between(index), new.clone()));
    forth.chain(back).try_fold(map.clone(), |map, (old, new)| match map.param_names().contains(&old) {
        true => map.constrain([Aff::param(&old).equals(Aff::param(new))])?.project_out_params(&[old]),
        false => Ok(map),
    })
}
