//! Checks a SCoP whose blocking was undone: it has the old instances, each does the same at the same addresses, and each comes
//! after all that it depends on.

use super::{Result, ensure, has_any};
use crate::edit;
use crate::prepare::Unblocked;
use conure_polyhedra::{Aff, Map, Set};
use conure_scop_model::dependence::Dependences;
use conure_scop_model::{Access, Node, Scop, Storage, Stride};

/// Checks that `new` does what `old`, which has these dependences, does.
pub(crate) fn check_unblocking(old: &Scop, dependences: &Dependences, new: &Unblocked) -> Result {
    let Unblocked { scop: new, targets } = new;
    ensure(targets.len() == old.statements.len() && new.outputs == old.outputs, || "a statement is lost".into())?;
    let mut missing: Vec<Set> = new
        .statements
        .iter()
        .map(|it| it.domain.intersect_params(&old.context))
        .collect::<std::result::Result<_, _>>()?;
    for (before, (target, counters)) in old.statements.iter().zip(targets) {
        let after = &new.statements[*target];
        let instances =
            Map::from_affs(&before.domain.intersect_params(&old.context)?, after.tuple().clone(), counters)?;
        let covered = instances.range()?;
        ensure(instances.is_injective()? && covered.is_subset(&missing[*target])?, || {
            format!("an instance of {} is lost", before.name())
        })?;
        missing[*target] = missing[*target].subtract(&covered)?;

        let mut body = after.body.clone();
        edit::substitute(&mut body, counters);
        let is_same = body.len() == before.body.len()
            && before.body.values().zip(body.values()).all(|(ours, theirs)| does_the_same((old, ours), (new, theirs)));
        ensure(is_same, || format!("{} does other work", before.name()))?;
    }
    for rest in missing {
        ensure(rest.is_empty()?, || "an instance is new".into())?;
    }
    for dependence in dependences.iter() {
        let time = |statement: usize| {
            let (target, counters) = &targets[statement];
            new.time(*target).into_iter().map(|aff| aff.substitute(counters))
        };
        let (width, mut unordered) = (dependence.pairs.domain_tuple().len(), dependence.pairs.wrap());
        let backwards = || format!("the dependence on {} runs backwards", old.arrays[dependence.array].name);
        unordered = unordered.intersect_params(&old.context)?;
        for (source, sink) in time(dependence.source.statement).zip(time(dependence.sink.statement)) {
            let distance = sink.shift_dims(width) - source;
            ensure(!has_any(&unordered, [distance.less_than(0)])?, backwards)?;
            unordered = unordered.constrain([distance.equals(0)])?;
        }
        ensure(unordered.is_empty()?, backwards)?;
    }
    Ok(())
}

fn does_the_same((old, ours): (&Scop, &Node), (new, theirs): (&Scop, &Node)) -> bool {
    let (mut ours, mut theirs) = (Node { source: None, ..ours.clone() }, Node { source: None, ..theirs.clone() });
    for (scop, node) in [(old, &mut ours), (new, &mut theirs)] {
        node.access_mut().into_iter().for_each(|access| flatten(scop, access));
    }
    ours == theirs
}

/// Makes one subscript, in bytes, of those with constant strides.
fn flatten(scop: &Scop, access: &mut Access) {
    let (Storage::Memory { strides, .. }, Some(affs)) = (&scop.arrays[access.array].storage, access.affs()) else {
        return;
    };
    let (picks, strided) = affs.split_at(affs.len() - strides.len());
    let (mut others, mut bytes): (Vec<Aff>, _) = (picks.iter().map(|&aff| aff.clone()).collect(), Aff::default());
    for (&aff, stride) in strided.iter().zip(strides) {
        match stride {
            Stride::Fixed(step) => bytes = bytes + aff * *step,
            Stride::Runtime(_) => others.push(aff.clone()),
        }
    }
    access.subscripts = others.into_iter().chain([bytes]).map(Into::into).collect();
}
