//! Puts the SCoP together from its statements, its parameters and its guard.

use super::failure::Built;
use super::reason::Limit;
use crate::guard::{Definition, Guard, InvariantId};
use crate::model::algebra::Var;
use crate::model::evolution::Evolution;
use crate::model::facts::Invariants;
use crate::model::guard::{evidence, write_guard};
use crate::model::memory::Memory;
use crate::model::statements::Draft;
use crate::op::{Cast, Op, Type};
use crate::{Array, Base, NodeKind, Provenance, Scop, Statement, Storage, Stride};
use conure_polyhedra::{Int, Name};
use indexmap::IndexMap;
use std::collections::BTreeSet;
use std::sync::Arc;

pub fn assemble(evolution: &mut Evolution, memory: &Memory, mut draft: Draft, name: &str) -> Built<Scop> {
    evolution.leave_guessed_values()?;
    evolution.forget_domains();
    let mut provenance = Provenance { other_guesses: evolution.other_guesses, ..Provenance::default() };
    let (statements, loops) = draft.statements(evolution, &mut provenance)?;
    let names = parameter_names(&statements)?;
    let mut params = IndexMap::new();
    for name in &names {
        params.insert(
            name.clone(),
            evolution.facts.invariant_of(&Var::Symbol(Invariants::named(name)).into(), Type::I64)?,
        );
    }
    let context = evolution.facts.context(&names, &Int::from(i64::MAX))?.remove_redundancies()?;
    let location = evolution
        .graph
        .levels()
        .values()
        .find_map(|level| evolution.region.flow.locate(evolution.region.function, level.cycle?));
    let (arrays, outputs) = draft.into_arrays_and_outputs();
    let mut scop = Scop {
        name: name.to_owned(),
        location,
        guard: Guard::default(),
        params,
        context,
        arrays,
        statements,
        loops,
        outputs,
        provenance,
        dispatch: Default::default(),
    };
    let mut writer = write_guard(evolution, memory, &scop.params.values().copied().collect::<Vec<_>>())?;
    scop.provenance.temporaries = temporaries(evolution, &scop);
    map_invariants(&mut scop, &mut |id| writer.define(&evolution.facts.invariants, id));
    scop.provenance.evidence = Arc::new(evidence(evolution, memory, &mut writer)?);
    scop.guard = writer.into_guard();
    Ok(scop)
}

/// The bases of the arrays that nothing reads once the region has ended.
fn temporaries(evolution: &Evolution, scop: &Scop) -> Vec<InvariantId> {
    let is_temporary = |&base: &InvariantId| {
        let mut pointer = base;
        while let Definition::Apply { op: Op::PointerAdd | Op::Cast(Cast::IntToPtr), operands, .. } =
            &evolution.facts.invariants[pointer].definition
        {
            pointer = operands[0];
        }
        match evolution.facts.invariants[pointer].definition {
            Definition::Buffer(_) => true,
            Definition::Input(value) => evolution.region.is_last_user_of(value),
            _ => false,
        }
    };
    let base = |array: &Array| match array.storage {
        Storage::Memory { base: Base::Pointer(base), .. } => Some(base),
        _ => None,
    };
    scop.arrays.values().filter_map(base).filter(is_temporary).collect()
}

/// Replaces every invariant that a SCoP names outside its guard.
fn map_invariants(scop: &mut Scop, replace: &mut dyn FnMut(InvariantId) -> InvariantId) {
    let mut ids: Vec<&mut InvariantId> = scop.params.values_mut().chain(&mut scop.provenance.temporaries).collect();
    for array in scop.arrays.values_mut() {
        let Storage::Memory { base, strides } = &mut array.storage else { continue };
        match base {
            Base::Pointer(id) | Base::Rows { table: id, .. } => ids.push(id),
            Base::Choice(options) => ids.extend(options),
        }
        ids.extend(
            strides.iter_mut().filter_map(|stride| if let Stride::Runtime(id) = stride { Some(id) } else { None }),
        );
    }
    let nodes = scop.statements.iter_mut().flat_map(|statement| statement.body.values_mut());
    ids.extend(nodes.filter_map(|node| if let NodeKind::Invariant(id) = &mut node.kind { Some(id) } else { None }));
    ids.into_iter().for_each(|id| *id = replace(*id));
}

/// The parameters that some statements use, in the order of their invariants.
fn parameter_names(statements: &[Statement]) -> Built<Vec<Name>> {
    let mut names = BTreeSet::new();
    for statement in statements {
        let indices = statement.body.values().flat_map(|node| node.indices()).flat_map(|index| index.affs());
        let constraints = statement.domain.constraints()?;
        names.extend(indices.flat_map(|aff| aff.params()));
        names.extend(constraints.iter().flatten().flat_map(|constraint| constraint.aff.params()));
    }
    Limit::Parameters.check(names.len())?;
    let mut names: Vec<Name> = names.into_iter().collect();
    names.sort_by_key(|name| Invariants::named(name));
    Ok(names)
}
