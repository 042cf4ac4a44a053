//! Sets the borders of a statement apart, where its subscripts are clamped, wrapped or chosen otherwise.

use crate::edit;
use conure_polyhedra::{Aff, Constraint, PwAff, Result, Set};
use conure_scop_model::{Access, Index, Node, Scop, Statement};

/// The most statements that may stand for the border of one.
const MAX_BORDERS: usize = 6;
/// The iterations that a border may be wide.
const MAX_WIDTH: i64 = 16;

/// Splits each statement with such subscripts into an interior, where they are affine, and its borders. The ends of the
/// innermost loop go first, so that the other borders run in vectors too.
pub(crate) fn split_borders(scop: &mut Scop) -> Result<bool> {
    let mut changed = false;
    for at in (0..scop.statements.len()).rev() {
        let mut room = MAX_BORDERS;
        for dim in (0..scop.statements[at].dims()).rev() {
            let whole = scop.statements[at].clone();
            let Some(interior) = interior(&whole, dim)?.filter(|_| !edit::is_pinned(scop, &whole)) else { continue };
            let borders = whole.domain.subtract(&interior.domain)?.coalesce()?.make_disjoint()?.disjuncts();
            let Some(left) = room.checked_sub(borders.len()) else { break };
            (scop.statements[at], room, changed) = (interior, left, true);
            borders.iter().try_for_each(|border| edit::insert(scop, at + 1, &whole, border, whole.body.clone()))?;
        }
    }
    for at in (0..scop.statements.len()).rev() {
        let whole = scop.statements[at].clone();
        let Some(inside) = whole_windows(scop, &whole)? else { continue };
        let border = whole.domain.subtract(&inside)?.coalesce()?;
        (scop.statements[at].domain, changed) = (inside, true);
        edit::insert(scop, at + 1, &whole, &border, whole.body.clone())?;
    }
    Ok(changed)
}

/// If other statements see to the parts of a statement's windows that lie outside its array: the windows that it has to itself.
fn whole_windows(scop: &Scop, statement: &Statement) -> Result<Option<Set>> {
    let stores = |statement: &Statement| -> Vec<Access> {
        statement.body.values().filter(|node| node.is_store()).filter_map(Node::access).cloned().collect()
    };
    let loads = |statement: &Statement| statement.body.values().filter(|node| node.is_load()).count();
    let (first, sums) = (statement.dims() - summing_loops(statement), summing_loops(statement));
    let is_padding = |other: &&Statement| {
        other.dims() == statement.dims()
            && other.common_depth(statement) >= first
            && loads(other) < loads(statement)
            && stores(other).iter().any(|ours| stores(statement).iter().any(|theirs| ours.is_same_element(theirs)))
    };
    if first == 0 || sums == 0 || edit::is_pinned(scop, statement) {
        return Ok(None);
    }
    let mut inside = statement.domain.clone();
    for other in scop.statements.iter().filter(is_padding) {
        let windows = other.domain.project_out(first, sums)?.insert_dims(first, sums)?;
        inside = inside.subtract(&windows.with_tuple(statement.tuple().clone())?)?;
    }
    let inside =
        inside.intersect_params(&scop.context)?.coalesce()?.gist_params(&scop.context)?.remove_redundancies()?;
    let is_part =
        inside.disjunct_count() == 1 && !statement.domain.intersect_params(&scop.context)?.is_subset(&inside)?;
    Ok((is_part && !inside.is_empty()?).then_some(inside))
}

/// The innermost loops along which no store moves.
fn summing_loops(statement: &Statement) -> usize {
    let stores = || statement.body.values().filter(|node| node.is_store()).flat_map(|node| node.indices());
    (0..statement.dims()).rev().take_while(|&dim| stores().all(|index| !index.involves_dim(dim))).count()
}

/// The part of a statement where each piecewise index takes its usual case, if `dim` is the innermost counter that decides.
fn interior(statement: &Statement, dim: usize) -> Result<Option<Statement>> {
    let deciding = |index: &Index| {
        let tests = || index.cases.iter().flat_map(|case| &case.0);
        (0..statement.dims()).rfind(|&dim| tests().any(|test| test.aff.involves_dim(dim)))
    };
    let (mut inside, mut bounds, mut chosen) = (statement.clone(), Vec::new(), Vec::new());
    for index in statement.body.values().flat_map(|node| node.indices()).filter(|index| deciding(index) == Some(dim)) {
        if let Some((value, region)) = usual_case(statement, index, dim)?
            && !picks_distant_row(statement, index, &value, dim)
        {
            bounds.extend(region);
            chosen.push((index, value));
        }
    }
    if chosen.is_empty() {
        return Ok(None);
    }
    inside.domain = statement.domain.constrain(bounds)?.remove_redundancies()?;
    inside.domain = whole_sums(statement, &inside.domain)?.unwrap_or(inside.domain);
    for node in inside.body.values_mut() {
        node.map_indices(|index| {
            chosen.iter().find(|(old, _)| *old == index).map_or(index.clone(), |(_, new)| new.clone().into())
        });
    }
    Ok((!inside.domain.is_empty()?).then_some(inside))
}

/// Whether an index only picks rows for a loop inside, at a run-time distance from the counter, as a sliding window does.
/// The choice then costs nothing, and the interior would share no loads between rows.
fn picks_distant_row(statement: &Statement, index: &Index, usual: &Aff, dim: usize) -> bool {
    let is_inner = |aff: &Index| (dim + 1..statement.dims()).any(|inner| aff.involves_dim(inner));
    let is_row = |node: &Node| node.is_load() && node.indices().last().is_some_and(is_inner);
    let distance = usual - Aff::dim(dim);
    distance.as_constant().is_none()
        && (0..statement.dims()).all(|dim| !distance.involves_dim(dim))
        && !is_inner(index)
        && statement.body.values().filter(|node| node.indices().any(|it| it == index)).all(is_row)
}

/// Whether no two points of a set lie far apart along a dimension.
fn is_narrow(set: &Set, dim: usize) -> Result<bool> {
    let mut moved = edit::counters(set.dims());
    moved[dim] = Aff::dim(dim) + MAX_WIDTH;
    set.preimage(set.tuple().clone(), &moved)?.is_disjoint(set)
}

/// The one case of an index that moves with a counter and holds on more than a face or a narrow border, and where it does.
fn usual_case(statement: &Statement, index: &Index, dim: usize) -> Result<Option<(Aff, Vec<Constraint>)>> {
    let moves = |aff: &Aff| (0..statement.dims()).any(|dim| aff.involves_dim(dim));
    let planes = |set: &Set| -> Result<Vec<Constraint>> {
        let all = set.affine_hull()?.without_floors()?.constraints()?.into_iter().flatten();
        Ok(all.filter(|it| it.is_equality && moves(&it.aff)).collect())
    };
    let function = index.to_pw_aff(statement.tuple())?.intersect_domain(&statement.domain)?;
    let (flat, mut usual, mut off_faces) = (planes(&statement.domain)?.len(), Vec::new(), statement.domain.clone());
    for (set, value) in function.pieces() {
        match planes(set)? {
            face if face.len() > flat => off_faces = off_faces.subtract(&statement.domain.constrain(face)?)?,
            _ if is_narrow(set, dim)? && !is_narrow(&statement.domain, dim)? => off_faces = off_faces.subtract(set)?,
            _ => usual.extend(moves(value).then_some(value)),
        }
    }
    let Some(&value) = usual.first().filter(|&first| usual.iter().all(|other| other == first)) else { return Ok(None) };
    // The case may also hold by coincidence at the border, so ask where the index has its value.
    let mut region = function.eq_set(&PwAff::new(statement.tuple().clone(), value.clone()))?.coalesce()?;
    if region.disjunct_count() > 1 {
        // A flag says whether the faces differ.
        region = region.intersect(&off_faces)?.coalesce()?;
    }
    Ok(match &region.constraints()?[..] {
        [constraints] => Some((value.clone(), constraints.clone())),
        _ => None,
    })
}

/// The part of `inside` in which an element's sum never leaves it, so that the borders have elements of their own.
fn whole_sums(statement: &Statement, inside: &Set) -> Result<Option<Set>> {
    let sums = summing_loops(statement);
    let first = statement.dims() - sums;
    let leaving = statement.domain.subtract(inside)?.project_out(first, sums)?.insert_dims(first, sums)?;
    let whole = inside.subtract(&leaving.with_tuple(statement.tuple().clone())?)?.coalesce()?;
    Ok((whole.disjunct_count() == 1).then_some(whole))
}
