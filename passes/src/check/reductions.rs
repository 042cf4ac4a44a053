//! Checks that reductions with accumulators of their own combine each term once, and show no partial result.
//!
//! Each new accumulator is put back into the element that it is merged with, and what is left must be the original.

use super::values::same_values;
use super::{CheckError, Result, dims_from, ensure};
use conure_polyhedra::Map;
use conure_scop_model::dependence::{Place, Reduction};
use conure_scop_model::op::Flags;
use conure_scop_model::{ArrayId, NodeKind, Scop};

/// Checks that `new` is `old` but for reductions that run in new scalars.
pub fn check_reductions(old: &Scop, new: &Scop) -> std::result::Result<(), CheckError> {
    let mut attached = new.clone();
    for part in new.arrays.keys().skip(old.arrays.len()).rev() {
        attach(&mut attached, part)?;
    }
    same_values(old, &attached)
}

fn attach(scop: &mut Scop, part: ArrayId) -> Result {
    let name = scop.arrays[part].name.clone();
    let wrong = |what: &str| CheckError::Illegal(format!("the accumulator {name} {what}"));
    let places: Vec<Place> = scop.accesses_to(part).map(|(place, _)| place).collect();
    let [start, load, store, result] = places[..] else { return Err(wrong("is used elsewhere")) };
    let [first, update, last] = [start, load, result].map(|place| &scop.statements[place.statement]);
    let reduction =
        Reduction::in_order(update).into_iter().find(|found| found.load == load.node && found.store == store.node);
    let (Some(reduction), true) = (reduction, load.statement == store.statement) else {
        return Err(wrong("is no reduction"));
    };

    let identity = reduction.identity(scop[load].ty).map(NodeKind::Constant);
    let is_started = matches!(&first.body.values().collect::<Vec<_>>()[..], [value, store]
        if Some(&value.kind) == identity.as_ref() && store.is_store() && store.when.is_none());
    let merge = Reduction::in_order(last).pop().filter(|merge| {
        let is_all = crate::edit::roots(&last.body).eq([merge.store]);
        is_all && merge.merges(&last.body, result.node, &reduction) && scop[result].when.is_none()
    });
    let (Some(merge), true) = (merge, is_started) else { return Err(wrong("does not start empty and end merged")) };
    let chain = crate::edit::slice(&update.body, [store.node]);
    let may_wrap = chain.iter().all(|id| match update.body[id].kind {
        NodeKind::Apply(_, flags, _) if crate::edit::slice(&update.body, [id]).contains(load.node) => {
            flags == Flags::from_fast_math(flags.fast_math())
        }
        _ => true,
    });
    ensure(may_wrap, || format!("the accumulator {name} claims not to wrap"))?;

    let depth = first.dims();
    let is_around = first.loops == last.loops && update.loops.starts_with(&first.loops) && depth < update.dims();
    ensure(is_around, || format!("the accumulator {name} is not merged in the loop that starts it"))?;
    let runs = Map::from_affs(&update.domain, first.tuple().clone(), &dims_from(0, depth))?.range()?;
    for domain in [&first.domain, &last.domain.with_tuple(first.tuple().clone())?] {
        let is_exact = domain.intersect_params(&scop.context)?.is_equal(&runs.intersect_params(&scop.context)?)?;
        ensure(is_exact, || format!("the accumulator {name} is not started and merged just where it has terms"))?;
    }
    let element = Place { node: merge.load, ..result };
    for (other, _) in
        scop.accesses().filter(|(place, _)| (start.statement..result.statement).contains(&place.statement))
    {
        ensure(!scop.may_meet(element, other, depth)?, || {
            format!("the element of {name} is used before it is merged")
        })?;
    }

    let element = scop[element].access().cloned().ok_or_else(|| wrong("has no element"))?;
    for place in [load, store] {
        scop[place].access_mut().into_iter().for_each(|access| *access = element.clone());
    }
    scop.statements.remove(result.statement);
    scop.statements.remove(start.statement);
    Ok(())
}
