//! Assumes that tests of the data skip no inner loop, as `if (a[i][k] != 0)` would in a product of sparse matrices.
//!
//! New loops would pay for each row that the original skips. But if the guard first makes all the tests and finds them
//! true, the nest is an ordinary one. That takes a loop less than the nest, and ends at the first that is false.
//!
//! A triangular solve tests what it has computed, so its tests stay. The guard makes them on what those elements start with, only
//! to forecast that few will fail.

use crate::edit;
use conure_polyhedra::{Aff, Result, Set};
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::guard::AssumptionKind;
use conure_scop_model::op::{Binary, FloatCompare, Op, Type};
use conure_scop_model::{Access, Body, Node, NodeId, NodeKind, Scop, Statement};
use cranelift_entity::EntityRef;

/// Around shorter loops, tests that fail at the very end would slow the original down by over a tenth.
const MIN_TRIPS: i64 = 64;
const TRUE: NodeKind = NodeKind::Constant(1);

/// What must hold at each point of a domain: the last node of a body.
pub(crate) struct Premise {
    pub domain: Set,
    pub body: Body,
}

/// Takes for true each test around the deepest loops that the guard could make, and returns the loads and their premises.
pub(crate) fn assume(scop: &mut Scop) -> Result<(Vec<Place>, Vec<Premise>)> {
    let mut is_forecast = false;
    let depth = scop.statements.iter().map(Statement::dims).max().unwrap_or(0);
    let deepest = || scop.statements.iter().filter(|statement| statement.dims() == depth);
    let flags: Vec<Place> =
        scop.accesses().map(|(place, _)| place).filter(|&place| is_flag(scop, place, depth)).collect();
    let mut long = Set::empty(scop.context.tuple().clone());
    for statement in deepest() {
        long = long.union(&statement.domain.constrain([Aff::dim(depth - 1).at_least(MIN_TRIPS - 1)])?.params()?)?;
    }
    let long = long.without_floors()?.coalesce()?.gist(&scop.context)?;
    if long.is_disjoint(&scop.context)? {
        return Ok(Default::default());
    }
    let (dataflow, mut premises, mut assumed) = (Dataflow::new(scop), Vec::<Premise>::new(), Vec::new());
    for flag in flags {
        let Some((needed, is_certain)) = premises_of(scop, &dataflow, flag)? else { continue };
        assumed.extend(is_certain.then_some(flag));
        is_forecast |= !is_certain;
        for premise in needed {
            let is_alike =
                |known: &&mut Premise| known.body == premise.body && known.domain.tuple() == premise.domain.tuple();
            match premises.iter_mut().find(is_alike) {
                Some(known) => known.domain = known.domain.union(&premise.domain)?.coalesce()?,
                None => premises.push(premise),
            }
        }
    }
    for &flag in &assumed {
        scop[flag].kind = TRUE;
    }
    if is_forecast {
        let conditional = scop.statements.iter().flat_map(|it| it.body.values()).filter(|node| node.when.is_some());
        scop.provenance.odds.extend(conditional.filter_map(|node| Some((node.source?, 1.0))));
    }
    if !premises.is_empty() {
        scop.statements.iter_mut().for_each(|statement| statement.body = without_true_tests(&statement.body));
        scop.require(&long, AssumptionKind::Profitable)?;
    }
    Ok((assumed, premises))
}

/// Whether a statement in `depth` loops loads a scalar that decides if its stores run.
fn is_flag(scop: &Scop, place: Place, depth: usize) -> bool {
    let (statement, node) = (&scop.statements[place.statement], &scop[place]);
    let conditions = statement.body.values().filter(|node| node.is_store()).filter_map(|node| node.when);
    statement.dims() == depth
        && node.ty == Type::BOOL
        && node.access().is_some_and(|element| scop.arrays[element.array].is_scalar())
        && edit::slice(&statement.body, conditions).contains(place.node)
}

/// What makes a load true, and whether that is certain: it is if it depends only on what memory holds before the SCoP.
fn premises_of(scop: &Scop, dataflow: &Dataflow, flag: Place) -> Result<Option<(Vec<Premise>, bool)>> {
    let Some(scalar) = scop[flag].access().filter(|element| scop.has_exact_flow(element.array)) else {
        return Ok(None);
    };
    let (sources, mut premises) = (dataflow.sources(flag, scalar)?, Vec::new());
    let (mut is_certain, mut is_harmless) = (true, true);
    for (store, instances) in sources.stores {
        let NodeKind::Store(_, value) = scop[store].kind else { return Ok(None) };
        let statement = &scop.statements[store.statement];
        for node in edit::slice(&statement.body, [value]).iter() {
            let is_known = match statement.body[node].access() {
                Some(element) => {
                    is_certain &= dataflow.sources(Place { node, ..store }, element)?.stores.is_empty();
                    scop.arrays[element.array].is_memory()
                }
                None => !statement.body[node].has_effect(),
            };
            is_harmless &= may_run_early(scop, &statement.body[node]);
            if !is_known || statement.dims() >= scop.statements[flag.statement].dims() {
                return Ok(None);
            }
        }
        premises.push(along_rows(&instances.range()?.coalesce()?, edit::keep(&statement.body, [value]))?);
    }
    let is_set = sources.initial.intersect_params(&scop.context)?.is_empty()?;
    Ok((is_set && (is_certain || is_harmless)).then_some((premises, is_certain)))
}

/// Whether a node may run on the data that the SCoP starts with: it raises nothing, and reads only what the original does.
fn may_run_early(scop: &Scop, node: &Node) -> bool {
    let is_update = |(place, element): (Place, &Access)| {
        let body = &scop.statements[place.statement].body;
        let is_old_value = |id| body[id].is_load() && body[id].access().is_some_and(|it| it.is_same_element(element));
        scop[place].is_load() || edit::slice(body, [place.node]).iter().any(is_old_value)
    };
    match &node.kind {
        NodeKind::Load(access) => {
            access.is_exact() && node.when.is_none() && scop.accesses_to(access.array).all(is_update)
        }
        NodeKind::Apply(Op::FCmp(test), ..) => matches!(test, FloatCompare::Oeq | FloatCompare::Une),
        NodeKind::Apply(op, ..) => op.is_speculatable() && op.hazard().is_none(),
        _ => true,
    }
}

/// Makes innermost the counter that walks along a row of the first array that is read.
fn along_rows(domain: &Set, mut body: Body) -> Result<Premise> {
    let dims = domain.dims();
    let first = body.values().find_map(|node| node.access()?.affs()).unwrap_or_default();
    let is_along = |&dim: &usize| {
        first
            .split_last()
            .is_some_and(|(column, rows)| column.involves_dim(dim) && !rows.iter().any(|row| row.involves_dim(dim)))
    };
    let mut counters = edit::counters(dims);
    (0..dims).rfind(is_along).into_iter().for_each(|dim| counters.swap(dim, dims - 1));
    edit::substitute(&mut body, &counters);
    Ok(Premise { domain: domain.preimage(domain.tuple().clone(), &counters)?, body })
}

/// The same body, in which no node asks about a constant truth.
fn without_true_tests(body: &Body) -> Body {
    let (mut new, mut renamed) = (Body::new(), Vec::<NodeId>::new());
    for mut node in body.values().cloned() {
        node.map_inputs(|input| renamed[input.index()]);
        let is_true = |id: NodeId| new[id].kind == TRUE && new[id].ty == Type::BOOL;
        node.when = node.when.filter(|&condition| !is_true(condition));
        renamed.push(match &node.kind {
            NodeKind::Apply(Op::Select | Op::Binary(Binary::And), _, operands) if is_true(operands[0]) => operands[1],
            _ => new.push(node),
        });
    }
    new
}
