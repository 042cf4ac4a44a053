//! Sets the serial end of a statement apart from the arithmetic that feeds it.
//!
//! `sum += f(a[i][j])` must add in order, and so keeps every loop around it serial. As `t = f(a[i][j])` and `sum += t`, the first
//! part can run in vectors.

use conure_scop_model::dependence::Reduction;
use conure_scop_model::op::{Binary, Intrinsic, Op};
use conure_scop_model::{Body, Node, NodeId, NodeKind, Scop, Statement};
use cranelift_entity::{EntitySet, SecondaryMap};

use super::granularity::is_leaf;
use crate::edit;

/// The operations that each value which is handed over must save, to pay for its store and its load.
const OPERATIONS_PER_VALUE: usize = 6;
/// A division or a root counts as so many.
const DIVISION: usize = 8;

/// The body with its serial end last, and the number of nodes before that, if the statement has one that is worth it.
pub(super) fn with_tail_last(scop: &Scop, statement: &Statement) -> Option<(Body, usize)> {
    let body = &statement.body;
    let tail = tail(scop, statement, &Reduction::of(statement))?;
    let is_handed_over = |&id: &NodeId| {
        !tail.contains(id) && !body[id].inputs().is_empty() && tail.iter().any(|user| body[user].inputs().contains(&id))
    };
    let weight = |id: NodeId| match body[id].kind {
        NodeKind::Apply(Op::Binary(Binary::FDiv) | Op::Intrinsic(Intrinsic::Sqrt) | Op::LibrarySqrt, ..) => DIVISION,
        NodeKind::Apply(..) => 1,
        _ => 0,
    };
    let (back, front): (Vec<NodeId>, Vec<NodeId>) = body.keys().partition(|&id| tail.contains(id));
    let handed_over = body.keys().filter(is_handed_over).count();
    if handed_over == 0 || front.iter().copied().map(weight).sum::<usize>() < OPERATIONS_PER_VALUE * (handed_over + 1) {
        return None;
    }
    let (mut sorted, mut renamed) = (Body::new(), SecondaryMap::<NodeId, Option<NodeId>>::new());
    for &id in front.iter().chain(&back) {
        let mut node = body[id].clone();
        node.map_inputs(|input| renamed[input].expect("the front uses nothing of the tail"));
        renamed[id] = Some(sorted.push(node));
    }
    Some((sorted, front.len()))
}

/// The two parts of a statement that fills a table from its neighbours, and keeps a total of what it stores there, as for the best
/// score of an alignment. The second part reads the table, which frees the first to run as a wavefront.
pub(super) fn table_and_total(scop: &Scop, statement: &Statement) -> Option<Vec<Body>> {
    let (body, tail) = (&statement.body, tail(scop, statement, &[])?);
    let (totals, stores): (Vec<NodeId>, Vec<NodeId>) = edit::roots(body).partition(|&root| tail.contains(root));
    let cell_of = |value: NodeId| {
        let (store, cell) = stores.iter().find_map(|&id| match &body[id].kind {
            NodeKind::Store(cell, stored) if *stored == value && cell.subscripts.len() > 1 => Some((id, cell)),
            _ => None,
        })?;
        let others = || statement.accesses().filter(|&(id, other)| id != store && other.array == cell.array);
        let is_last = others().all(|(id, _)| body[id].is_load());
        (is_last && others().any(|(_, other)| !other.is_same_element(cell))).then_some(cell)
    };
    let mut reading = body.clone();
    for input in tail.iter().flat_map(|user| body[user].inputs()).filter(|&input| !tail.contains(input)) {
        if !is_leaf(&body[input]) {
            reading[input] = Node::new(NodeKind::Load(cell_of(input)?.clone()), body[input].ty);
        }
    }
    (!totals.is_empty() && !stores.is_empty())
        .then(|| vec![edit::keep(body, stores.clone()), edit::keep(&reading, totals)])
}

/// The nodes that depend on what the previous instance has left in a scalar, for the whole nest, other than by these reductions.
fn tail(scop: &Scop, statement: &Statement, reductions: &[Reduction]) -> Option<EntitySet<NodeId>> {
    let body = &statement.body;
    let is_fixed = |node: &Node| node.access().is_some_and(|access| access.is_fixed(statement.dims()));
    let writers = |node: &Node| {
        let array = node.access().map(|access| access.array);
        let stores = move |other: &&Statement| {
            other.accesses().any(|(id, access)| other.body[id].is_store() && Some(access.array) == array)
        };
        scop.statements.iter().filter(|other| other.common_depth(statement) > 0).filter(stores).map(Statement::name)
    };
    let is_carried = |node: &Node| is_fixed(node) && writers(node).eq([statement.name()]);
    let mut tail = EntitySet::new();
    for (id, node) in body {
        let is_start = node.is_load() && is_carried(node) && reductions.iter().all(|reduction| reduction.load != id);
        if is_start || node.inputs().into_iter().any(|input| tail.contains(input)) {
            tail.insert(id);
        }
    }
    // What moves behind the other nodes must touch nothing that they do.
    let is_movable = |id: NodeId| match body[id].access() {
        Some(ours) => statement.accesses().all(|(other, theirs)| theirs.array != ours.array || tail.contains(other)),
        None => !body[id].has_effect(),
    };
    let is_sound = tail.iter().all(is_movable) && !edit::is_pinned(scop, statement);
    (statement.dims() > 1 && is_sound).then_some(tail)
}
