//! Takes a test of the data out of a register tile's loops, where all that the tile does hangs on it.
//!
//! In `if (x[k] != 0) for (i ..) y[i] -= x[k] * a[k][i]`, jammed along `k`, each row of the tile has one such test. Where all
//! hold, the tile runs with no condition. Otherwise the rows whose test holds run one after the other, as the source has it.

use super::analysis::{Analysis, Use};
use super::lanes::Lanes;
use crate::ir::reachable;
use crate::op::Type;
use crate::{Body, Node, NodeId, NodeKind};
use conure_polyhedra::{Aff, Result};
use cranelift_entity::SecondaryMap;

/// The test on which a row of a tile runs.
#[derive(Clone, Debug)]
pub struct Gate {
    /// Its last node is the truth value. No loop or lane of the tile changes it.
    pub test: Body,
    /// Whether each row has a test of its own.
    pub varies_by_row: bool,
    /// The rows that have an instance. No other may be tested.
    pub rows: Lanes,
}

impl Gate {
    /// The condition of all that a body stores and calls, if there is one.
    pub fn condition_of(body: &Body) -> Option<NodeId> {
        let mut conditions = body.values().filter(|node| node.is_store() || node.has_effect()).map(|node| node.when);
        conditions.next()?.filter(|&first| conditions.all(|other| other == Some(first)))
    }

    /// What a body does where `condition` holds. Its nodes keep their numbers.
    pub fn opened(body: &Body, condition: NodeId) -> Body {
        let mut open = body.clone();
        open[condition] = Node::new(NodeKind::Constant(1), Type::BOOL);
        open.values_mut().for_each(|node| node.when = node.when.filter(|&when| when != condition));
        let is_root = |node: &Node| node.is_store() || node.has_effect() || matches!(node.kind, NodeKind::Prefetch(_));
        let needed = reachable(open.keys().filter(|&id| is_root(&open[id])), |id| open[id].inputs());
        for (_, node) in open.iter_mut().filter(|(id, _)| !needed.contains(id)) {
            *node = Node::new(NodeKind::Constant(0), Type::BOOL);
        }
        open
    }

    pub(super) fn of(tile: &Analysis) -> Result<Option<Gate>> {
        let mut tests = tile.statements.iter().map(|&statement| test_of(&tile.scop.statements[statement].body));
        let Some(test) = tests.next().flatten().filter(|first| tests.all(|other| other.as_ref() == Some(first))) else {
            return Ok(None);
        };
        let involves = |dim| test.values().flat_map(Node::indices).any(|index| index.involves_dim(dim));
        let varies_by_row = tile.shape.rows > 1 && involves(tile.row);
        if (tile.outer..tile.row).chain([tile.lane()]).any(involves) || test.values().any(Node::has_effect) {
            return Ok(None);
        }
        let is_tested = |member: &Use| test.values().filter_map(Node::access).any(|it| it == member.access);
        let stores: Vec<Use> = tile.uses().filter(|member| member.is_store).collect();
        for load in tile.uses().filter(is_tested) {
            let rivals: Vec<Use> = stores.iter().copied().filter(|it| it.access.array == load.access.array).collect();
            if tile.conflicts(&[load], &rivals)? {
                return Ok(None);
            }
        }
        if varies_by_row && !may_run_by_rows(tile, &stores)? {
            return Ok(None);
        }
        Ok(tile.active_rows(stores.into_iter())?.map(|rows| Gate { test, varies_by_row, rows }))
    }
}

/// A body's condition, with the nodes that it is computed from.
fn test_of(body: &Body) -> Option<Body> {
    let mut needed = reachable([Gate::condition_of(body)?], |id| body[id].inputs());
    needed.sort_unstable();
    let (mut test, mut renamed) = (Body::new(), SecondaryMap::<NodeId, Option<NodeId>>::new());
    for id in needed {
        let mut node = Node { source: None, ..body[id].clone() };
        node.map_inputs(|input| renamed[input].expect("operands come first"));
        renamed[id] = Some(test.push(node));
    }
    Some(test)
}

/// Whether no row touches an element ahead of an earlier row, where either stores it.
fn may_run_by_rows(tile: &Analysis, stores: &[Use]) -> Result<bool> {
    if tile.row != tile.outer + 1 {
        return Ok(false);
    }
    let distance = |dim: usize| Aff::dim(tile.lane() + 1 + dim) - Aff::dim(dim);
    for store in stores {
        for other in tile.uses().filter(|other| other.access.array == store.access.array) {
            let pairs = tile.meetings(store, &other, tile.outer)?;
            for [rise, fall] in [[tile.row, tile.outer], [tile.outer, tile.row]] {
                if !pairs.constrain([distance(rise).greater_than(0), distance(fall).less_than(0)])?.is_empty()? {
                    return Ok(false);
                }
            }
        }
    }
    Ok(true)
}
