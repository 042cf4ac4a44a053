//! Matches a JSCoP file's statements and parameters with a SCoP's.
//!
//! Polly's statements are not quite conure's: each has some that only move scalars and that the other lacks. And unless
//! told to use LLVM's names, Polly numbers things; those are matched by their order and their domains.

use super::file::{Entry, File, JscopError, Result};
use super::{accesses, block_name, param_names, polly_name, rename_params, rename_statement};
use crate::guard::AssumptionKind;
use crate::ir::{BlockId, Function};
use crate::source::{Names, identifier};
use crate::{Scop, Site, Statement};
use conure_polyhedra::{Aff, Map, Name, Set, Tuple, UnionMap};
use indexmap::{IndexMap, IndexSet};

/// What a file asks of a SCoP. Nothing says yet that it is legal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The SCoP within the file's context, and with its names for the statements.
    pub scop: Scop,
    /// The same with the file's accesses and new arrays.
    pub remapped: Scop,
    /// The time of every instance.
    pub times: UnionMap,
    /// What of the file is not followed.
    pub warnings: Vec<String>,
}

pub(super) fn mismatch<T>(complaint: String) -> Result<T> {
    Err(JscopError::Mismatch(complaint))
}

/// Whether a name is `stem` and a number, with perhaps more after that.
pub(super) fn is_numbered(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// The file's names for parameters, each with the SCoP's.
pub(super) struct Params(IndexMap<Name, Name>);

impl Params {
    /// A relation of the file's, in the SCoP's parameters and for its statement.
    pub fn translate(&self, map: &Map, entry: &Entry, statement: &Statement) -> Result<Map> {
        let mut map = map.gist_domain(&entry.domain)?;
        let unknown: Vec<Name> = map.param_names().iter().filter(|&name| !self.0.contains_key(name)).cloned().collect();
        for name in unknown {
            let without = map.project_out_params(std::slice::from_ref(&name))?;
            if !without.is_subset(&map)? {
                return mismatch(format!("{} depends on `{name}`, which is no parameter of the SCoP", entry.name));
            }
            map = without;
        }
        let counters: Vec<Aff> = (0..entry.domain.dims()).map(Aff::dim).collect();
        let map = rename_params(&map, &self.0)?.preimage_domain(statement.tuple().clone(), &counters)?;
        Ok(map.intersect_domain(&statement.domain)?)
    }

    /// A set of the file's, with no word of the parameters that the SCoP lacks.
    fn loosen(&self, set: &Set) -> Result<Set> {
        let unknown: Vec<Name> = set.param_names().iter().filter(|&name| !self.0.contains_key(name)).cloned().collect();
        Ok(rename_params(&set.project_out_params(&unknown)?.identity(), &self.0)?.domain()?)
    }

    fn covers(&self, entry: &Entry, statement: &Statement, context: &Set) -> Result<bool> {
        let counters: Vec<Aff> = (0..entry.domain.dims()).map(Aff::dim).collect();
        let theirs = self.loosen(&entry.domain)?.preimage(statement.tuple().clone(), &counters)?;
        Ok(statement.domain.intersect_params(context)?.is_subset(&theirs)?)
    }
}

impl File {
    /// Whether its region shares a block with a SCoP.
    pub fn is_about(&self, function: &Function, names: &Names, site: &Site) -> bool {
        let named = |name: &str| {
            let name = name.trim_start_matches('%').trim_matches('"');
            function.blocks.keys().find(|&block| block_name(names, block) == name)
        };
        let (first, exit) = self.region.split_once("---").unwrap_or((&self.region, ""));
        let (mut region, exit, mut next) = (IndexSet::<BlockId>::from_iter(named(first)), named(exit), 0);
        // Where the exit has no name, only the first block is known.
        while let Some(&block) = region.get_index(next).filter(|_| exit.is_some()) {
            region.extend(function.blocks[block].terminator.successors().into_iter().filter(|&to| Some(to) != exit));
            next += 1;
        }
        site.blocks.iter().any(|block| region.contains(block)) || (exit.is_none() && region.contains(&site.entry))
    }

    /// Works out what the file asks of a SCoP that is [named like Polly's](super::name_like_polly).
    pub fn apply(&self, function: &Function, names: &Names, scop: &Scop) -> Result<Imported> {
        let (mut scop, entries) = (scop.clone(), self.match_statements(function, names, scop)?);
        for (index, entry) in entries.iter().enumerate() {
            entry.iter().try_for_each(|entry| rename_statement(&mut scop, index, &entry.name))?;
        }
        let params = self.match_params(names, &scop, &entries)?;
        let context = params.loosen(&self.context)?.with_tuple(scop.context.tuple().clone())?.gist(&scop.context)?;
        if context.disjunct_count() != 1 || context.is_disjoint(&scop.context)? {
            return mismatch("the context must be one conjunction that some sizes satisfy".into());
        }
        scop.require(&context, AssumptionKind::Imported)?;

        let length = self.statements.iter().map(|entry| entry.schedule.range_tuple().len()).max().unwrap_or(0);
        let mut given = Vec::new();
        for (statement, entry) in scop.statements.iter().zip(&entries) {
            let time = entry.map(|entry| params.translate(&entry.schedule, entry, statement)).transpose()?;
            given.push(time.map(|time| padded(&time, length)).transpose()?);
        }
        let mut times = UnionMap::new();
        for (index, time) in given.iter().enumerate() {
            times.insert(time.clone().map_or_else(|| borrowed_time(&scop, &given, index, length), Ok)?)?;
        }
        let (remapped, warnings) = accesses::remap(self, &scop, &entries, &params)?;
        Ok(Imported { scop, remapped, times, warnings })
    }

    /// The entry for each statement, if it has one.
    fn match_statements(&self, function: &Function, names: &Names, scop: &Scop) -> Result<Vec<Option<&Entry>>> {
        let block_of = |entry: &Entry| entry.name.split("__TO__").next().unwrap_or_default().to_owned();
        let (mut entries, mut next) = (Vec::new(), 0);
        for statement in &scop.statements {
            let in_memory = || statement.accesses().filter(|(_, access)| scop.arrays[access.array].is_memory());
            let writes = in_memory().filter(|(node, _)| statement.body[*node].is_store()).count();
            let name = polly_name(names, scop, statement);
            let is_alike = |entry: &Entry| {
                let (stores, loads): (Vec<_>, Vec<_>) = accesses::of_arrays(entry).partition(|(is_write, _)| *is_write);
                let work = (entry.domain.dims(), stores.len(), loads.is_empty() && stores.is_empty());
                is_numbered(&entry.name, "Stmt") && work == (statement.dims(), writes, in_memory().next().is_none())
            };
            let by_name = self.statements.iter().find(|entry| entry.name == statement.name());
            let by_block = || self.statements.iter().find(|entry| name == Some(block_of(entry)));
            let is_work = |entry: &Entry| accesses::of_arrays(entry).next().is_some();
            let by_order = || {
                let rest = &self.statements[next..];
                let reach = rest.iter().position(|entry| is_work(entry) && in_memory().next().is_none());
                let found = rest[..reach.unwrap_or(rest.len())].iter().position(is_alike).filter(|_| name.is_some())?;
                next += found + 1;
                Some(&rest[found])
            };
            let entry = by_name.or_else(by_block).or_else(by_order);
            match entry {
                None if writes > 0 => return mismatch(format!("the file has no statement {}", statement.name())),
                Some(entry) if entry.domain.dims() > statement.dims() => {
                    return mismatch(format!("{} lies in {} loops", entry.name, statement.dims()));
                }
                _ => entries.push(entry),
            }
        }
        for entry in self.statements.iter().filter(|&entry| !entries.iter().flatten().any(|x| std::ptr::eq(*x, entry)))
        {
            let is_block = |block| block_of(entry) == format!("Stmt_{}", identifier(&block_name(names, block)));
            let is_known = is_numbered(&entry.name, "Stmt") || function.blocks.keys().any(is_block);
            if !is_known || accesses::of_arrays(entry).any(|(is_write, _)| *is_write) {
                return mismatch(format!("the SCoP has no statement {}", entry.name));
            }
        }
        Ok(entries)
    }

    fn match_params(&self, names: &Names, scop: &Scop, entries: &[Option<&Entry>]) -> Result<Params> {
        let uncovered = |params: &Params| -> Result<Option<&Entry>> {
            for (statement, entry) in scop.statements.iter().zip(entries) {
                let has_work = statement.accesses().any(|(_, access)| scop.arrays[access.array].is_memory());
                if let Some(entry) = entry.filter(|_| has_work)
                    && !params.covers(entry, statement, &scop.context)?
                {
                    return Ok(Some(entry));
                }
            }
            Ok(None)
        };
        let mut params = Params(param_names(names, scop).into_iter().map(|(ours, theirs)| (theirs, ours)).collect());
        params.0.retain(|theirs, _| self.context.param_names().contains(theirs));
        for name in self.context.param_names().iter().filter(|name| is_numbered(name, "p_")) {
            let mut fitting = Vec::new();
            for param in scop.params.keys().filter(|&param| params.0.values().all(|taken| taken != param)) {
                let alone = Params(IndexMap::from([(name.clone(), param.clone())]));
                fitting.extend(uncovered(&alone)?.is_none().then_some(param));
            }
            if let [param] = fitting[..] {
                params.0.insert(name.clone(), param.clone());
            }
        }
        let is_value = |name: &Name| names.values.values().any(|value| identifier(value) == **name);
        for name in self.context.param_names() {
            if !params.0.contains_key(name) && !is_numbered(name, "p_") && !is_value(name) {
                return mismatch(format!("the SCoP has no parameter `{name}`"));
            }
        }
        match uncovered(&params)? {
            Some(entry) => mismatch(format!("{} has instances outside its domain in the file", entry.name)),
            None => Ok(params),
        }
    }
}

/// Times with zeros added at the end, up to `length`.
fn padded(time: &Map, length: usize) -> Result<Map> {
    let (dims, given) = (time.domain_tuple().len(), time.range_tuple().len());
    let time = time
        .with_tuples(time.domain_tuple().clone(), Tuple::anonymous(given))?
        .insert_range_dims(given, length - given)?;
    Ok(time.constrain((given..length).map(|at| Aff::dim(dims + at).equals(0)))?)
}

/// The time of a statement that the file lacks: that of the last instance before it in its loops, or else the first after.
fn borrowed_time(scop: &Scop, given: &[Option<Map>], index: usize, length: usize) -> Result<Map> {
    let statement = &scop.statements[index];
    let mut sides = [(); 2].map(|()| Map::empty(statement.tuple().clone(), Tuple::anonymous(length)));
    for (at, (other, time)) in scop.statements.iter().zip(given).enumerate() {
        if let Some(time) = time.as_ref().filter(|_| other.common_depth(statement) == statement.dims()) {
            let outer: Vec<Aff> = (0..statement.dims()).map(Aff::dim).collect();
            let theirs =
                Map::from_affs(&other.domain, statement.tuple().clone(), &outer)?.reverse().apply_range(time)?;
            let side = &mut sides[usize::from(at > index)];
            *side = side.union(&theirs.intersect_domain(&statement.domain)?.intersect_params(&scop.context)?)?;
        }
    }
    let [before, after] = sides;
    Ok(before.lexmax()?.union(&after.subtract_domain(&before.domain()?)?.lexmin()?)?)
}
