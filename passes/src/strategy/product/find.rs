//! Recognizes a product.
//!
//! A statement is a product if it updates accumulators along a *sum* loop, and all else that it loads stays put along
//! its *row* loop or its *lane* loop. The operators do not matter.

use super::shape::best_shape;
use crate::plan::{Piece, unit};
use crate::strategy::Site;
use crate::target::{ProductKernel, Stride};
use crate::{Action, edit};
use conure_polyhedra::Aff;
use conure_scop_model::op::{Binary, Flags, Op};
use conure_scop_model::{Access, Body, Node, NodeId, NodeKind, RegisterTile};
use std::cmp::Reverse;

/// The expected trip count below which packing does not pay.
const MIN_EXTENT: f64 = 8.0;

/// The roles of a statement's dimensions and nodes in a product.
pub(in crate::strategy) struct Product {
    pub row: usize,
    pub lane: usize,
    pub sum: usize,
    /// The nodes to pack: those that vary along the row, and those that vary along the lane.
    pub micro_panel: Vec<NodeId>,
    pub block: Vec<NodeId>,
    /// The loads of what it stores.
    pub accumulators: Vec<NodeId>,
    pub(super) shape: RegisterTile,
}

impl Product {
    /// Looks for one among the free dimensions of a piece.
    pub fn find(site: &Site, piece: &Piece) -> Option<Product> {
        let free = piece.free_dims();
        let is_allowed = [Action::Packed, Action::Tiled, Action::Jammed, Action::Vectorized].map(|it| site.allows(it));
        let is_unskewed = (0..piece.dims()).all(|dim| free.contains(&dim) || !piece.moves(&Aff::dim(dim)));
        let is_plain = |node: &Node| node.access().is_none_or(|access| access.is_exact() && node.when.is_none());
        if free.len() < 3
            || piece.is_copy
            || piece.reads_buffers
            || is_allowed.contains(&false)
            || !is_unskewed
            || !piece.body.values().all(is_plain)
        {
            return None;
        }
        let strides = |dim: usize| -> Vec<Stride> {
            piece
                .stores()
                .map(|store| site.model().stride(&piece.body, store, Some(&unit(piece.dims(), dim))))
                .collect()
        };
        let is_long =
            |dim: usize| piece.extent(&Aff::dim(dim)) >= MIN_EXTENT || site.context.options.process_unprofitable;
        let sum = free.iter().copied().rfind(|&dim| strides(dim).iter().all(|&stride| stride == Stride::Still))?;
        if !is_long(sum) {
            return None;
        }
        let mut spanning: Vec<usize> =
            free.into_iter().filter(|&dim| is_long(dim) && !strides(dim).contains(&Stride::Still)).collect();
        // The lanes had best be contiguous.
        spanning.sort_by_key(|&dim| (strides(dim).contains(&Stride::Far), Reverse(dim)));
        spanning.iter().find_map(|&lane| {
            spanning.iter().filter(|&&row| row != lane).find_map(|&row| with_roles(site, piece, [row, lane, sum]))
        })
    }
}

fn with_roles(site: &Site, piece: &Piece, [row, lane, sum]: [usize; 3]) -> Option<Product> {
    let body = &*piece.body;
    let [by_row, by_lane, by_sum] =
        [row, lane, sum].map(|dim| site.model().variation(body, Some(&unit(piece.dims(), dim))));
    let is_mixed = |id: NodeId| by_row[id] && by_lane[id];
    if body.iter().any(|(id, node)| node.is_load() && is_mixed(id) && by_sum[id]) {
        return None;
    }
    let mut operands: Vec<NodeId> =
        body.iter().filter(|&(id, _)| is_mixed(id)).flat_map(|(_, node)| node.inputs()).collect();
    while let Some(at) = operands.iter().position(|&id| stays_in_kernel(body, id)) {
        let id = operands.swap_remove(at);
        operands.extend(body[id].inputs());
    }
    operands.sort_unstable();
    operands.dedup();
    operands.retain(|&id| !is_mixed(id) && by_sum[id]);
    let (micro_panel, block): (Vec<_>, Vec<_>) =
        operands.iter().filter(|&&id| by_row[id] || by_lane[id]).partition(|&&id| by_row[id]);
    if micro_panel.is_empty()
        || block.is_empty()
        || !edit::slice(body, operands).iter().all(|id| can_run_ahead(body, id))
    {
        return None;
    }

    let is_stored =
        |load: &Access| piece.stores().any(|store| (store.array, &store.subscripts) == (load.array, &load.subscripts));
    let accumulators =
        body.keys().filter(|&id| body[id].is_load() && body[id].access().is_some_and(is_stored)).collect();
    let kernel = ProductKernel {
        accumulators: piece.stores().count() as u32,
        has_calls: body.values().any(Node::has_effect),
        scalars: micro_panel.len() as u32,
        vectors: block.len() as u32,
        row_extent: piece.extent(&Aff::dim(row)),
        lane_extent: piece.extent(&Aff::dim(lane)),
    };
    let shape = best_shape(site, &kernel, site.model().vector_width([body])?)?;
    Some(Product { row, lane, sum, micro_panel, block, accumulators, shape })
}

fn is_product(node: &Node, flags: Flags) -> bool {
    matches!(node.kind, NodeKind::Apply(Op::Binary(Binary::FMul), has, _) if has.contains(flags))
}

/// Whether the operands of a node are to be packed, rather than its value.
fn stays_in_kernel(body: &Body, id: NodeId) -> bool {
    let is_factor = body.values().filter(|user| user.inputs().contains(&id)).all(|user| is_product(user, Flags::NONE));
    let may_fuse = is_product(&body[id], Flags::CONTRACT) && !is_factor;
    // A negation is free where it is used.
    may_fuse || matches!(body[id].kind, NodeKind::Apply(Op::FNeg, ..)) || !body[id].ty.is_vector_element()
}

/// Whether a copy may compute a node, before the statement runs.
fn can_run_ahead(body: &Body, id: NodeId) -> bool {
    let mut stored_before =
        body.iter().filter(|&(other, node)| other < id && node.is_store()).filter_map(|(_, node)| node.access());
    let follows_store = body[id].access().is_some_and(|load| stored_before.any(|store| store.array == load.array));
    let is_pinned = matches!(body[id].kind, NodeKind::Apply(op, ..) if !op.is_speculatable() || op == Op::Freeze);
    body[id].when.is_none() && !follows_store && !is_pinned
}
