//! Checks the edits that come before the scalar passes: a narrower context, tidier domains, shifted counters, settled
//! stores, and tests of the data that the guard makes in the loops' place.

use super::terms::{Terms, Touch};
use super::{Result, dims_from, ensure};
use crate::edit;
use crate::prepare::Restatement;
use crate::prepare::dense::Premise;
use conure_polyhedra::{Aff, Set};
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::{Body, NodeId, NodeKind, Scop, Statement};

/// Checks that `new` does what `old` does, wherever its context and the premises hold. `claims` is not trusted.
pub(crate) fn check_restatement(old: &Scop, new: &Scop, claims: &Restatement) -> Result {
    ensure(new.context.is_subset(&old.context)?, || "the context has grown".into())?;
    let mut kept = new.statements.iter().zip(&claims.counters).peekable();
    let mut previous: Option<(&Statement, &Vec<Aff>)> = None;
    for (index, before) in old.statements.iter().enumerate() {
        let instances = before.domain.intersect_params(&new.context)?;
        let Some((after, counters)) = kept.next_if(|(after, _)| after.name() == before.name()) else {
            ensure(instances.is_empty()?, || format!("{} is lost", before.name()))?;
            continue;
        };
        // Statements that share a loop must count it alike.
        let is_in_step = previous.replace((after, counters)).is_none_or(|(other, theirs)| {
            let shared = after.common_depth(other);
            counters.get(..shared) == theirs.get(..shared)
        });
        let keeps_order = after.loops == before.loops && is_in_step && only_shifts(counters, before.dims());
        ensure(keeps_order, || format!("the instances of {} are reordered", before.name()))?;
        let is_same = instances
            .preimage(after.tuple().clone(), counters)?
            .is_equal(&after.domain.intersect_params(&new.context)?)?;
        ensure(is_same, || format!("{} has other instances", before.name()))?;
        let assumed: Vec<NodeId> =
            claims.assumed.iter().filter(|place| place.statement == index).map(|place| place.node).collect();
        ensure(does_the_same(&substituted(&before.body, counters), &assumed, &after.body), || {
            format!("{} does other work", before.name())
        })?;
    }
    ensure(kept.next().is_none() && claims.counters.len() == new.statements.len(), || {
        "a statement is new, or out of order".into()
    })?;
    claims.assumed.iter().try_for_each(|&flag| check_assumed(old, &new.context, flag, &claims.premises))
}

/// Whether each old counter is the new one, plus a function of those outside it. That keeps the order.
fn only_shifts(counters: &[Aff], dims: usize) -> bool {
    let is_shifted = |(dim, old): (usize, &Aff)| !(dim..dims).any(|inner| (old - Aff::dim(dim)).involves_dim(inner));
    counters.len() == dims && counters.iter().enumerate().all(is_shifted)
}

fn substituted(body: &Body, counters: &[Aff]) -> Body {
    let mut body = body.clone();
    edit::substitute(&mut body, counters);
    body
}

fn does_the_same(old: &Body, assumed: &[NodeId], new: &Body) -> bool {
    if assumed.is_empty() && old == new {
        return true;
    }
    let mut terms = Terms::default();
    let (before, after) = (terms.run(old, assumed), terms.run(new, &[]));
    let was_touched = |touch: &Touch| {
        before.touches.contains(touch) || before.touches.contains(&Touch { when: None, ..touch.clone() })
    };
    before.stores == after.stores && before.effects == after.effects && after.touches.iter().all(was_touched)
}

/// Each instance of the load `flag` must get a value that a premise computes, from what memory holds before the SCoP.
fn check_assumed(scop: &Scop, context: &Set, flag: Place, premises: &[Premise]) -> Result {
    let unproved = || format!("the guard does not test {} of {}", flag.node, scop.statements[flag.statement].name());
    let NodeKind::Load(scalar) = &scop[flag].kind else { return ensure(false, unproved) };
    let dataflow = Dataflow::new(scop);
    let sources = dataflow.sources(flag, scalar)?;
    ensure(scop.has_exact_flow(scalar.array) && sources.initial.intersect_params(context)?.is_empty()?, unproved)?;
    for (store, instances) in sources.stores {
        let (body, value) = (&scop.statements[store.statement].body, scop[store].inputs()[0]);
        for node in edit::slice(body, [value]).iter() {
            if let Some(access) = body[node].access() {
                ensure(dataflow.sources(Place { node, ..store }, access)?.stores.is_empty(), unproved)?;
            }
        }
        let (test, instances) = (edit::keep(body, [value]), instances.range()?.intersect_params(context)?);
        let mut is_tested = false;
        for premise in premises {
            is_tested = is_tested || covers(premise, &test, &instances)?;
        }
        ensure(is_tested, unproved)?;
    }
    Ok(())
}

/// Whether a premise makes `test` on all these instances. It may run any one of their loops innermost.
fn covers(premise: &Premise, test: &Body, instances: &Set) -> Result<bool> {
    let dims = instances.dims();
    if premise.domain.dims() != dims {
        return Ok(false);
    }
    for innermost in 0..dims.max(1) {
        let mut counters = dims_from(0, dims);
        if dims > 0 {
            counters.swap(innermost, dims - 1);
        }
        let tested = instances.preimage(premise.domain.tuple().clone(), &counters)?;
        if substituted(test, &counters) == premise.body && tested.is_subset(&premise.domain)? {
            return Ok(true);
        }
    }
    Ok(false)
}
