//! Nests with a product at their core, in the manner of Goto and van de Geijn ("Anatomy of
//! high-performance matrix multiplication", 2008).
//!
//! A statement is a product if it updates cells along a *sum* loop, and all else that it loads stays
//! put along its *row* loop or its *lane* loop. The operators do not matter. Whatever is computed
//! without the row is packed into a panel that stays in the second-level cache, whatever is computed
//! without the lane into a sliver for the first, and a register tile multiplies the two:
//!
//! ```text
//! for sums, lanes in tiles { pack the panel
//!     for rows in strips { pack the sliver
//!         for lanes in strips { load cells; for sums { update cells }; store cells } } }
//! ```
//!
//! Meanwhile the tile prefetches the next one's cells and the next sliver.
//!
//! Each cell takes its terms in the original order, so the result is the same to the bit.

use super::Planner;
use super::baseline::unit;
use super::cost::{InnerLoop, Step, Walk};
use super::group::{Group, Piece, Scope, counter};
use super::sizes::{Needs, Trips};
use super::tree::{Descent, Plan};
use crate::scalars::scratch_alignment;
use crate::{Action, edit};
use conure_polyhedra::{Aff, Result};
use conure_scop_model::op::{Binary, Flags, Op, Type};
use conure_scop_model::{Access, Array, ArrayId, Base, Body, LoopKind, Node, NodeId, NodeKind, RegisterTile, Storage};
use cranelift_entity::EntityRef;
use std::rc::Rc;

/// The expected trip count below which packing does not pay.
const MIN_EXTENT: f64 = 8.0;
/// The trip count from which the new code runs.
const MIN_TRIPS: u32 = 20;
const MAX_PANEL_LANES: u32 = 2048;

/// The roles of a statement's dimensions in a product.
pub(super) struct Product {
    row: usize,
    lane: usize,
    pub sum: usize,
    /// The nodes that go into the sliver, and into the panel.
    sliver: Vec<NodeId>,
    panel: Vec<NodeId>,
    accumulators: Vec<NodeId>,
    shape: RegisterTile,
}

/// Where the packed values of one operand go.
struct Buffers {
    arrays: Vec<(NodeId, ArrayId)>,
    /// The dimension that the operand does not depend on.
    idle: usize,
}

impl Planner<'_> {
    /// Recognizes a product among the free dimensions of a piece.
    pub(super) fn as_product(&self, piece: &Piece) -> Option<Product> {
        let (body, free) = (&*piece.body, piece.free_dims());
        let is_settled = |(dim, aff): (usize, &Aff)| free.contains(&dim) || !piece.moves(aff);
        let is_plain =
            body.values().all(|node| node.access().is_none_or(|access| access.is_exact() && node.when.is_none()));
        let needed = [Action::Packed, Action::Tiled, Action::Jammed, Action::Vectorized];
        let is_allowed = needed.into_iter().all(|action| self.options.allows(action));
        if free.len() < 3
            || piece.is_pack
            || !is_allowed
            || !is_plain
            || !piece.solved.iter().enumerate().all(is_settled)
        {
            return None;
        }
        let stores: Vec<&Access> = body.values().filter(|node| node.is_store()).filter_map(Node::access).collect();
        let step = |access, dim| self.with_model(|model| model.step(access, Some(&unit(piece.solved.len(), dim))));
        let long = free
            .iter()
            .copied()
            .filter(|&dim| piece.extent(&Aff::dim(dim)) >= MIN_EXTENT || self.options.process_unprofitable);
        let sum = free.iter().copied().rfind(|&dim| stores.iter().all(|&store| step(store, dim) == Step::Still))?;
        let mut spanning: Vec<usize> =
            long.clone().filter(|&dim| stores.iter().all(|&store| step(store, dim) != Step::Still)).collect();
        spanning
            .sort_by_key(|&dim| (stores.iter().any(|&store| step(store, dim) == Step::Far), std::cmp::Reverse(dim)));
        let mut pairs = spanning
            .iter()
            .flat_map(|&lane| spanning.iter().filter(move |&&row| row != lane).map(move |&row| (row, lane)));
        long.clone()
            .any(|dim| dim == sum)
            .then(|| pairs.find_map(|(row, lane)| self.with_roles(piece, &stores, [row, lane, sum])))?
    }

    fn with_roles(&self, piece: &Piece, stores: &[&Access], [row, lane, sum]: [usize; 3]) -> Option<Product> {
        let body = &*piece.body;
        let varies = |dim| self.with_model(|model| model.variation(body, Some(&unit(piece.solved.len(), dim))));
        let [by_row, by_lane, by_sum] = [row, lane, sum].map(varies);
        let is_mixed = |id: NodeId| by_row[id] && by_lane[id];
        if body.iter().any(|(id, node)| node.is_load() && is_mixed(id) && by_sum[id]) {
            return None;
        }
        let mut operands: Vec<NodeId> =
            body.iter().filter(|&(id, _)| is_mixed(id)).flat_map(|(_, node)| node.inputs()).collect();
        let is_factor = |id: &NodeId| {
            let mut users = body.values().filter(|node| node.inputs().contains(id));
            users.all(|node| matches!(node.kind, NodeKind::Apply(Op::Binary(Binary::FMul), ..)))
        };
        // A product that may be fused stays with its sum.
        let may_fuse = |id: &NodeId| {
            matches!(body[*id].kind, NodeKind::Apply(Op::Binary(Binary::FMul), flags, _) if flags.contains(Flags::CONTRACT))
                && !is_factor(id)
        };
        // A negation is free where it is used.
        let is_free = |id: &NodeId| matches!(body[*id].kind, NodeKind::Apply(Op::FNeg, ..));
        let is_unstorable = |id: &NodeId| !body[*id].ty.is_vector_element();
        while let Some(at) = operands.iter().position(|id| may_fuse(id) || is_free(id) || is_unstorable(id)) {
            let id = operands.swap_remove(at);
            operands.extend(body[id].inputs());
        }
        operands.sort_unstable();
        operands.dedup();
        operands.retain(|&id| !is_mixed(id) && by_sum[id]);
        let (sliver, panel): (Vec<_>, Vec<_>) =
            operands.iter().filter(|&&id| by_row[id] || by_lane[id]).partition(|&&id| by_row[id]);
        let follows_store = |id: NodeId| {
            let mut stores = body.iter().filter(|&(other, node)| other < id && node.is_store());
            body[id]
                .access()
                .is_some_and(|load| stores.any(|(_, node)| node.access().is_some_and(|own| own.array == load.array)))
        };
        let is_copyable = |id: NodeId| {
            body[id].when.is_none()
                && !follows_store(id)
                && !matches!(body[id].kind, NodeKind::Apply(op, ..) if !op.is_speculatable() || op == Op::Freeze)
        };
        if sliver.is_empty() || panel.is_empty() || !edit::slice(body, operands).iter().all(is_copyable) {
            return None;
        }
        let accumulators = body.iter().filter(|(_, node)| {
            node.is_load()
                && node.access().is_some_and(|access| {
                    stores.iter().any(|store| (store.array, &store.subscripts) == (access.array, &access.subscripts))
                })
        });
        let width = self.with_model(|model| model.vector_width([body]))?;
        let counts = [stores.len(), sliver.len(), panel.len()].map(|count| count as u32);
        let shape = self.product_shape(counts, width, [row, lane].map(|dim| piece.extent(&Aff::dim(dim))))?;
        Some(Product { row, lane, sum, sliver, panel, accumulators: accumulators.map(|(id, _)| id).collect(), shape })
    }

    /// The register tile with the fewest loads per update and idle lanes.
    fn product_shape(&self, [cells, sliver, panel]: [u32; 3], width: u32, extents: [f64; 2]) -> Option<RegisterTile> {
        if let Some((rows, vectors)) = self.options.register_tile {
            return Some(RegisterTile { rows, vectors, width });
        }
        let shapes = (2..=8).flat_map(|rows| (1..=4).map(move |vectors| RegisterTile { rows, vectors, width }));
        let temporaries = sliver + panel - 2;
        let fits = |shape: &RegisterTile| {
            (shape.rows * cells + panel) * shape.vectors + sliver + temporaries <= self.machine.registers
        };
        let cost = |shape: &RegisterTile| {
            let waste = |extent: f64, count: u32| (extent / f64::from(count)).ceil() * f64::from(count) / extent;
            let loads =
                f64::from(shape.rows * sliver + 2 * shape.vectors * panel) / f64::from(shape.rows * shape.vectors);
            let is_odd = f64::from(shape.rows % 2) * 0.1;
            (3.0 + loads + is_odd) * waste(extents[0], shape.rows) * waste(extents[1], shape.lanes())
        };
        shapes.filter(fits).min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    /// Plans a group that is a single product.
    pub(super) fn product(&self, group: &Group) -> Result<Option<Plan>> {
        let [piece] = &group.pieces[..] else { return Ok(None) };
        let Some(product) = self.as_product(piece) else { return Ok(None) };
        let along = |dim| vec![Aff::dim(dim)];
        let is_convex = matches!(&piece.domain.constraints()?[..], [only] if !only.iter().any(|c| c.aff.has_floors()));
        let feeds_operand =
            group.edges.iter().filter_map(|edge| edge.load).any(|load| !product.accumulators.contains(&load));
        if !is_convex
            || feeds_operand
            || !group.allows_all(&group.own_rows().unwrap_or_default())?
            || group.carries(&along(product.lane))?
        {
            return Ok(None);
        }
        let Product { row, lane, sum, shape, .. } = product;

        let mut outer = self.descend(group);
        piece
            .free_dims()
            .into_iter()
            .filter(|dim| ![row, lane, sum].contains(dim))
            .try_for_each(|dim| outer.tile(&along(dim), 1))?;
        let (depth, lanes) = self.panel_size(&product, piece);
        let sum_start = match outer.group.pieces[0].tiling_of(&Aff::dim(sum)).filter(|tiling| tiling.size <= depth) {
            Some(tiling) => piece.reduce(&(Aff::dim(sum) - &tiling.row)) + &tiling.index * i64::from(tiling.size),
            None => {
                outer.open(&along(sum), depth, LoopKind::Sequential)?;
                counter(outer.group.depth - 1) * i64::from(depth)
            }
        };
        // Threads share a panel if they can take different rows.
        match outer.group.carries(&along(row))? {
            true => outer.tile(&along(lane), lanes)?,
            false => outer.open(&along(lane), lanes, LoopKind::Sequential)?,
        }
        let strips = lanes / shape.lanes();
        let first_strip = counter(outer.group.depth - 1) * i64::from(strips);
        let position =
            |dim, count: u32, strip: Aff| [Aff::dim(sum) - &sum_start, Aff::dim(dim) - strip * i64::from(count)];
        let panel_cell = |strip: Aff| [&[&strip - &first_strip][..], &position(lane, shape.lanes(), strip)].concat();
        let panel = self.buffers(piece, &product.panel, row, &[strips, depth, shape.lanes()]);
        outer.declare(panel.arrays.iter().map(|&(_, array)| array));
        let mut packing =
            self.packing(&outer.group, &panel, &panel_cell(counter(outer.group.depth)), piece.extents[row])?;
        // A copy waits for memory, so threads pay from fewer instances.
        packing.threads_from = packing.threads_from.map(|volume| volume / 8.0);
        packing.tile(&along(lane), shape.lanes())?;
        let pack_panel = self.finish(packing)?;

        let mut middle = self.descend(&outer.group);
        middle.tile(&along(row), shape.rows)?;
        let (mut sliver_cell, mut extents) =
            (position(row, shape.rows, counter(outer.group.depth)), [depth, shape.rows]);
        // The tile loads a sliver cell by cell, so it may keep the layout of its source. The padding
        // spreads its rows over the sets of the cache.
        if self.lies_along(piece, &product.sliver, sum) {
            sliver_cell.reverse();
            extents = [shape.rows, depth + shape.width];
        }
        let sliver = self.buffers(piece, &product.sliver, lane, &extents);
        middle.declare(sliver.arrays.iter().map(|&(_, array)| array));
        let pack_sliver =
            self.finish(self.packing(&middle.group, &sliver, &sliver_cell, piece.extents[lane].min(lanes.into()))?)?;

        let mut body = (*piece.body).clone();
        for (buffers, cell) in [(&panel, &panel_cell(counter(middle.group.depth))[..]), (&sliver, &sliver_cell)] {
            for &(node, array) in &buffers.arrays {
                body[node].kind = NodeKind::Load(Access::new(array, cell.to_vec(), scratch_alignment(body[node].ty)));
            }
        }
        let mut body = edit::keep(&body, edit::roots(&body));
        // Along the panel, each tile fetches one row of the next sliver.
        let next_row =
            (counter(outer.group.depth) + 1) * i64::from(shape.rows) + counter(middle.group.depth) - &first_strip;
        for access in self.sliver_sources(piece, &product, &next_row) {
            body.push(Node::new(NodeKind::Prefetch(access), Type::Void));
        }
        let kernel = self.kernel(&middle.group, &product, body, depth)?;
        let inside = middle.close(Plan::sequence(vec![pack_sliver, kernel]));
        Ok(Some(outer.close(Plan::sequence(vec![pack_panel, inside])).doing(Action::Packed).doing(Action::Tiled)))
    }

    /// A cell of each array that the sliver comes from, in the given row. A table of rows may hold no such row.
    fn sliver_sources(&self, piece: &Piece, product: &Product, row: &Aff) -> Vec<Access> {
        let mut dims = edit::counters(piece.solved.len());
        dims[product.row] = row.clone();
        let (arrays, mut sources) = (self.arrays.borrow(), Vec::<Access>::new());
        for id in edit::slice(&piece.body, product.sliver.iter().copied()).iter() {
            let Some((access, affs)) = piece.body[id].access().and_then(|own| Some((own, own.affs()?))) else {
                continue;
            };
            let is_flat = matches!(arrays[access.array].storage, Storage::Memory { base: Base::Pointer(_), .. });
            let is_matrix = [product.row, product.sum].iter().all(|&dim| affs.iter().any(|aff| aff.involves_dim(dim)));
            if is_flat && is_matrix && sources.iter().all(|other| other.array != access.array) {
                sources.push(Access::new(access.array, affs.iter().map(|aff| aff.substitute(&dims)), 1));
            }
        }
        sources
    }

    /// Whether all that `nodes` load is contiguous along `dim`.
    fn lies_along(&self, piece: &Piece, nodes: &[NodeId], dim: usize) -> bool {
        let direction = unit(piece.solved.len(), dim);
        let used = edit::slice(&piece.body, nodes.iter().copied());
        let mut loads = used.iter().filter_map(|id| piece.body[id].access());
        self.with_model(|model| loads.all(|access| model.step(access, Some(&direction)) != Step::Far))
    }

    /// The extents of a panel along the sum and the lanes.
    fn panel_size(&self, product: &Product, piece: &Piece) -> (u32, u32) {
        let bytes = |nodes: &[NodeId]| nodes.iter().map(|&node| piece.body[node].ty.bytes()).sum::<u32>();
        let strip = product.shape.lanes();
        let deepest =
            (self.machine.l1_bytes / 2 / (bytes(&product.sliver) * product.shape.rows)).clamp(32, 512) / 16 * 16;
        let depth = self.options.asked_tile_size(product.sum).unwrap_or(deepest);
        let depth = piece.tiling_of(&Aff::dim(product.sum)).map_or(depth, |tiling| tiling.size.min(depth));
        let widest = (self.machine.l2_bytes / 2 / (bytes(&product.panel) * depth)).min(MAX_PANEL_LANES);
        (depth, self.options.asked_tile_size(product.lane).unwrap_or(widest.max(1)).div_ceil(strip) * strip)
    }

    fn buffers(&self, piece: &Piece, nodes: &[NodeId], idle: usize, extents: &[u32]) -> Buffers {
        let mut arrays = self.arrays.borrow_mut();
        let mut add = |node: NodeId| {
            let name = edit::fresh_name(self.scop, &format!("packed{}", arrays.next_key().index())).into();
            let extents = extents.iter().map(|&extent| Aff::constant(i64::from(extent))).collect();
            (node, arrays.push(Array { name, element: piece.body[node].ty, storage: Storage::Scratch { extents } }))
        };
        Buffers { arrays: nodes.iter().map(|&node| add(node)).collect(), idle }
    }

    /// A descent for the piece that computes an operand of `group`'s product into its buffers, once per `reuse` instances.
    fn packing(&self, group: &Group, buffers: &Buffers, cell: &[Aff], reuse: f64) -> Result<Descent> {
        let mut piece = group.pieces[0].clone();
        let mut body = Body::new();
        let renamed = edit::copy_slice(&piece.body, buffers.arrays.iter().map(|&(node, _)| node), &mut body);
        for &(node, array) in &buffers.arrays {
            let access = Access::new(array, cell.to_vec(), scratch_alignment(piece.body[node].ty));
            body.push(Node::new(NodeKind::Store(access, renamed[node].unwrap_or(node)), Type::Void));
        }
        let idle = Aff::dim(buffers.idle);
        let domain =
            piece.domain.project_out(buffers.idle, 1)?.insert_dims(buffers.idle, 1)?.constrain([idle.equals(0)])?;
        piece.solve(&idle)?;
        piece = Piece {
            domain: domain.remove_redundancies()?,
            body: Rc::new(body),
            is_pack: true,
            weight: piece.weight / reuse,
            band: Vec::new(),
            ..piece
        };
        let scope = Scope { is_cached: true, ..group.scope.clone() };
        Ok(self.descend(&Group { pieces: vec![piece], edges: Vec::new(), depth: group.depth, scope }))
    }

    /// The register tile, with the loop over the strips of a panel.
    fn kernel(&self, group: &Group, product: &Product, body: Body, depth: u32) -> Result<Plan> {
        let piece = &group.pieces[0];
        let [row, lane, sum] = [product.row, product.lane, product.sum].map(|dim| unit(piece.solved.len(), dim));
        let walk =
            Walk { body: &body, inner: &sum, row: Some(&row), lane: Some(&lane), outer: None, recurrences: Vec::new() };
        let inner = InnerLoop {
            walks: vec![walk],
            shape: product.shape,
            trips: depth.into(),
            has_serial_rows: false,
            is_wavefront: false,
            stalls: 0,
        };
        let cycles =
            self.with_model(|model| model.per_instance(&inner, &Scope { is_cached: true, ..Scope::default() }));
        let cost = piece.weight * cycles.unwrap_or(1.0 / f64::from(product.shape.width));

        let mut descent = self.descend(group);
        descent.threads_from = None;
        descent.group.pieces[0].body = Rc::new(body);
        let along = |dim| vec![Aff::dim(dim)];
        descent.open(&along(product.lane), product.shape.lanes(), LoopKind::Sequential)?;
        descent.register_tile(
            product.shape,
            Some(&along(product.row)),
            Some(&along(product.lane)),
            &[&along(product.sum)],
        )?;
        descent.stream(
            product.accumulators.iter().filter_map(|&id| piece.body[id].access()).map(|own| own.array).collect(),
        );
        let mut plan = Plan::leaves(descent.group.pieces.clone(), cost);
        let trips = [(row, 4, 1), (lane, 6, product.shape.lanes()), (sum, 3, 1)]
            .map(|(direction, least, paid)| Trips { direction, usual: MIN_TRIPS, least, paid })
            .into();
        plan.needs = Some(Needs::new(self.scop, piece, trips)?);
        plan.actions.extend([Action::Jammed, Action::Vectorized]);
        Ok(descent.close(plan))
    }
}
