//! Restates a SCoP so that it is easier to transform, without changing what runs or in what order.

use crate::{clips, edit, ragged};
use conure_polyhedra::{Aff, Atom, Constraint, Result, Set, Tuple};
use conure_scop_model::dependence::Place;
use conure_scop_model::guard::AssumptionKind;
use conure_scop_model::op::{Binary, Flags, Op};
use conure_scop_model::{Access, Body, LoopId, Node, NodeId, NodeKind, Scop, Statement};
use cranelift_entity::EntityRef;
use indexmap::IndexSet;

/// Leaves the sizes at which a loop is empty to the original code. The clones that LLVM made for
/// those sizes then drop out, and so do the conditions that guard the others.
pub(crate) fn assume_loops_run(scop: &mut Scop) -> Result<()> {
    assume_entered(scop)?;
    let mut deepest_first: Vec<&Statement> = scop.statements.iter().collect();
    deepest_first.sort_by_key(|statement| std::cmp::Reverse(statement.dims()));
    let mut runs: Vec<(usize, Set)> = Vec::new();
    for statement in deepest_first {
        // A border that is cut off may well be empty.
        let when = clips::unclipped(&statement.domain)?.params()?.without_floors()?.coalesce()?;
        if !runs.iter().any(|(_, other)| other.is_equal(&when) == Ok(true)) {
            runs.push((statement.dims(), when));
        }
    }
    let mut context = scop.context.clone();
    let mut assumed = Vec::new();
    for (depth, when) in runs.iter().filter(|(depth, when)| *depth > 0 && when.disjunct_count() == 1) {
        for constraint in when.gist(&context)?.constraints()?.into_iter().flatten().filter(|c| !c.is_equality) {
            // That a lesser loop runs says nothing about which setting of a flag is usual.
            if *depth < runs[0].0 && involves_flag(&constraint.aff, &scop.context)? {
                continue;
            }
            let narrowed = context.constrain([constraint.clone()])?;
            let mut is_harmless = true;
            for (_, other) in runs.iter().filter(|(other, _)| other >= depth) {
                is_harmless &= !other.is_disjoint(&narrowed)? || other.is_disjoint(&context)?;
            }
            if is_harmless && !narrowed.is_empty()? {
                context = narrowed;
                assumed.push(constraint);
            }
        }
    }
    scop.require(&Set::from_constraints(Tuple::anonymous(0), assumed)?, AssumptionKind::Profitable)
}

/// Where each iteration of a loop first fills a row and then works in it, assumes that it fills all that it uses. A Fortran array
/// that is assigned whole has an extent of its own, which only the guard can compare with the loops' bounds.
pub(crate) fn assume_rows_are_filled(scop: &mut Scop) -> Result<()> {
    for array in scop.arrays.keys().filter(|&array| scop.arrays[array].is_memory()).collect::<Vec<_>>() {
        let accesses: Vec<_> = scop.accesses_to(array).collect();
        let Some(&(first, _)) = accesses.first() else { continue };
        let filling = &scop.statements[first.statement];
        let is_in_row = |(place, access): &(Place, &Access)| {
            let stays = access.affs().is_some_and(|affs| !affs.iter().any(|aff| aff.involves_dim(0)));
            stays && scop.statements[place.statement].common_depth(filling) > 0
        };
        if !scop[first].is_store() || filling.dims() < 2 || !accesses.iter().all(is_in_row) {
            continue;
        }
        let elements = |&(place, access): &(Place, &Access)| {
            scop.statements[place.statement].elements(access, &scop.arrays[array])?.range()
        };
        let (filled, mut short) = (elements(&accesses[0])?, Set::empty(Tuple::anonymous(0)));
        for load in accesses.iter().filter(|(place, _)| scop[*place].is_load()) {
            short = short.union(&elements(load)?.subtract(&filled)?.params()?)?;
        }
        let long = scop.context.subtract(&short)?.coalesce()?.gist(&scop.context)?;
        if let [conjunction] = &long.constraints()?[..]
            && let [Constraint { aff, is_equality: false }] = &conjunction[..]
            && aff.terms().len() == 2
            && aff.constant_term().is_zero()
        {
            scop.require(&long, AssumptionKind::Profitable)?;
        }
    }
    Ok(())
}

/// Takes a test with several cases, on which all statements depend, out of their domains and into the guard. An unsigned
/// comparison ahead of the outer loop is one. Each domain would have a part for each case.
fn assume_entered(scop: &mut Scop) -> Result<()> {
    if scop.statements.iter().any(|statement| statement.domain.disjunct_count() < 2) {
        return Ok(());
    }
    let mut entered = Set::empty(Tuple::anonymous(0));
    for statement in &scop.statements {
        entered = entered.union(&statement.domain.params()?)?.coalesce()?;
    }
    let entered = entered.intersect(&scop.context)?;
    let mut whole = Vec::new();
    for statement in &scop.statements {
        let domain = statement.domain.intersect_params(&scop.context)?;
        let is_same = |part: &Set| part.intersect_params(&entered)?.is_equal(&domain);
        let mut parts = statement.domain.disjuncts().into_iter().map(|part| without_conditions(&part));
        match parts.next().transpose()? {
            Some(part) if is_same(&part)? => whole.push(part),
            _ => return Ok(()),
        }
    }
    scop.require(&entered.gist(&scop.context)?, AssumptionKind::Profitable)?;
    // That leaves only their hull in the context.
    scop.context = entered;
    scop.statements.iter_mut().zip(whole).for_each(|(statement, domain)| statement.domain = domain);
    Ok(())
}

/// A conjunction without its constraints on the parameters alone.
fn without_conditions(part: &Set) -> Result<Set> {
    let has_counter = |constraint: &Constraint| (0..part.dims()).any(|dim| constraint.aff.involves_dim(dim));
    Set::from_constraints(part.tuple().clone(), part.constraints()?.into_iter().flatten().filter(has_counter))
}

/// Whether `aff` holds a parameter that is never more than 1.
fn involves_flag(aff: &Aff, context: &Set) -> Result<bool> {
    for (atom, _) in aff.terms() {
        if let Atom::Param(name) = atom
            && context.maximum(&Aff::param(name.clone()))?.is_some_and(|most| most <= 1)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Drops the statements that never run, and the constraints that the context implies.
pub(crate) fn tidy_domains(scop: &mut Scop) -> Result<()> {
    for mut statement in std::mem::take(&mut scop.statements) {
        let domain = statement.domain.intersect_params(&scop.context)?;
        if !domain.is_empty()? {
            statement.domain = ragged::with_row_bounds(domain.coalesce()?.gist_params(&scop.context)?, &scop.context)?;
            scop.statements.push(statement);
        }
    }
    Ok(())
}

/// Restates `A[i] = v; A[i] = w when c` as `A[i] = select(c, w, v)`, which leaves no doubt about what a load gets. The same
/// goes for `A[i] = v when not c; A[i] = w when c`.
pub(crate) fn settle_stores(scop: &mut Scop) {
    let is_uncertain = |node: &Node| node.is_store() && node.when.is_some();
    for statement in scop.statements.iter_mut().filter(|statement| statement.body.values().any(is_uncertain)) {
        let (mut body, mut renamed) = (Body::new(), Vec::<NodeId>::new());
        // The certain stores whose values their elements still hold, and those that nothing can have read.
        let (mut current, mut unread, mut dropped) = (Vec::<NodeId>::new(), Vec::new(), Vec::new());
        // The stores under a condition whose elements nothing has touched since.
        let mut open = Vec::<NodeId>::new();
        for mut node in statement.body.values().cloned() {
            node.map_inputs(|input| renamed[input.index()]);
            let is_other_arm =
                |id: &&NodeId| node.when.zip(body[**id].when).is_some_and(|(a, b)| are_opposite(&body, a, b));
            let earlier: Vec<NodeId> = current.iter().chain(open.iter().filter(is_other_arm)).copied().collect();
            if let (NodeKind::Store(element, value), Some(condition)) = (&mut node.kind, node.when)
                && let Some((earlier, old)) = earlier.iter().find_map(|&id| match &body[id].kind {
                    NodeKind::Store(earlier, old)
                        if earlier.is_same_element(element) && body[*old].ty == body[*value].ty =>
                    {
                        element.align = earlier.align;
                        Some((id, *old))
                    }
                    _ => None,
                })
            {
                let choice = NodeKind::Apply(Op::Select, Flags::NONE, [condition, *value, old].into());
                *value = body.push(Node { source: node.source, ..Node::new(choice, body[old].ty) });
                node.when = None;
                dropped.extend((unread.contains(&earlier) || open.contains(&earlier)).then_some(earlier));
            }
            if let Some(element) = node.access() {
                let is_apart = |id: &NodeId| body[*id].access().is_some_and(|access| edit::are_apart(access, element));
                if node.is_store() { &mut current } else { &mut unread }.retain(is_apart);
                open.retain(is_apart);
            }
            if node.is_store() && node.when.is_none() {
                [&mut current, &mut unread].into_iter().for_each(|stores| stores.push(body.next_key()));
            }
            open.extend(is_uncertain(&node).then_some(body.next_key()));
            renamed.push(body.push(node));
        }
        statement.body = edit::keep(&body, body.keys().filter(|id| !dropped.contains(id)));
    }
}

/// Whether one of two conditions is the negation of the other.
fn are_opposite(body: &Body, first: NodeId, second: NodeId) -> bool {
    [(first, second), (second, first)].into_iter().any(|(negation, plain)| {
        matches!(&body[negation].kind, NodeKind::Apply(Op::Binary(Binary::Xor), _, sides)
            if sides[0] == plain && body[sides[1]].kind == NodeKind::Constant(1) && body[negation].when.is_none())
    })
}

/// Shifts each counter by those outside it so that subscripts have the fewest terms.
///
/// `for (j = i; ..) A[j]` is modelled as `A[i + j']` with `j'` from 0. Counting `j = i + j'` instead
/// makes the loop a direction in the array again, which interchange and tiling need. Returns each statement's old
/// counters as functions of its new ones.
pub(crate) fn rebase_counters(scop: &mut Scop) -> Result<Vec<Vec<Aff>>> {
    let mut counters: Vec<Vec<Aff>> =
        scop.statements.iter().map(|statement| edit::counters(statement.dims())).collect();
    let nested = scop.statements.iter().flat_map(|statement| statement.loops.iter().copied().enumerate());
    let loops: IndexSet<(usize, LoopId)> = nested.collect();
    for (depth, id) in loops.into_iter().filter(|&(depth, _)| depth > 0) {
        let is_inside = |statement: &Statement| statement.loops.get(depth) == Some(&id);
        // A window of fixed length is best left a box.
        let mut iterations = Set::empty(Tuple::anonymous(depth + 1));
        for statement in scop.statements.iter().filter(|statement| is_inside(statement)) {
            let shadow = statement.domain.project_out(depth + 1, statement.dims() - depth - 1)?;
            iterations = iterations.union(&shadow.with_tuple(Tuple::anonymous(depth + 1))?)?;
        }
        let is_slanted = |aff: &Aff| aff.involves_dim(depth) && (0..depth).any(|outer| aff.involves_dim(outer));
        let is_box = |set: &Set| set.constraints().map(|all| !all.iter().flatten().any(|it| is_slanted(&it.aff)));
        let mut are_boxes = true;
        for statement in scop.statements.iter().filter(|statement| is_inside(statement)) {
            are_boxes &= is_box(&clips::unclipped(&statement.domain)?)?;
        }
        // Tests of the borders may cut it into slanted parts.
        if are_boxes || !is_box(&iterations)? && is_box(&iterations.coalesce()?)? {
            continue;
        }
        let accesses = scop.statements.iter().filter(|statement| is_inside(statement)).flat_map(Statement::accesses);
        let subscripts: Vec<&Aff> = accesses.filter_map(|(_, access)| access.affs()).flatten().collect();
        let shifts: IndexSet<Aff> = subscripts.iter().filter_map(|aff| outer_part(aff, depth)).collect();
        let rebased = |shift: &Aff| [edit::counters(depth), vec![Aff::dim(depth) - shift]].concat();
        let terms = |shift: &&Aff| {
            let dims = |aff: &&Aff| {
                aff.substitute(&rebased(shift)).terms().iter().filter(|(atom, _)| matches!(atom, Atom::Dim(_))).count()
            };
            subscripts.iter().map(dims).sum::<usize>()
        };
        let none = Aff::default();
        let Some(shift) = [&none].into_iter().chain(&shifts).min_by_key(terms).filter(|shift| **shift != none) else {
            continue;
        };
        let old = rebased(shift);
        for (statement, counters) in
            scop.statements.iter_mut().zip(&mut counters).filter(|(statement, _)| is_inside(statement))
        {
            let all = [old.clone(), (depth + 1..statement.dims()).map(Aff::dim).collect()].concat();
            statement.domain = statement.domain.preimage(statement.tuple().clone(), &all)?;
            edit::substitute(&mut statement.body, &all);
            counters.iter_mut().for_each(|counter| *counter = counter.substitute(&all));
        }
    }
    Ok(counters)
}

/// For a subscript `±(counter + shift)`, the shift's terms in the counters outside `depth`.
fn outer_part(aff: &Aff, depth: usize) -> Option<Aff> {
    let sign = aff.coefficient(depth);
    (sign.abs() == 1).then(|| (0..depth).map(|dim| Aff::dim(dim) * &(&aff.coefficient(dim) * &sign)).sum())
}
