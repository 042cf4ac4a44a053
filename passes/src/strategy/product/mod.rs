//! Nests with a product at their core, in the manner of Goto and van de Geijn ("Anatomy of
//! high-performance matrix multiplication", 2008).
//!
//! Whatever is computed without the row is packed into a *block* that stays in the second-level cache, whatever is
//! computed without the lane into a *micro-panel* for the first, and a register tile multiplies the two:
//!
//! ```text
//! for sums, lanes in tiles { pack the block
//!     for rows in strips { pack the micro-panel
//!         for lanes in strips { load accumulators; for sums { update them }; store them } } }
//! ```
//!
//! Meanwhile the tile prefetches the next one's accumulators and the next micro-panel. A further loop goes around the rows if
//! the block is the same throughout it, and else around everything.
//!
//! Each accumulator takes its terms in the original order, so the result is the same to the bit.

mod find;
mod shape;

pub(super) use find::Product;

use super::{Draft, Inside, Site, Standing, Strategy, band};
use crate::edit;
use crate::plan::{
    Along, Axis, Binding, Descent, Group, Hyperplane, Operand, Pack, Piece, PieceId, Prefetch, RegisterTiling, Result,
    Scope, Step, TilePurpose, unit,
};
use crate::target::{Cycles, InnerLoop, Stride, Walk};
use conure_polyhedra::Aff;
use conure_scop_model::NodeId;
use indexmap::IndexSet;

const MAX_BLOCK_LANES: u32 = 2048;
/// The terms in a block are a multiple of the first of these, and lie between the others.
const DEPTH_UNIT: u32 = 16;
const MIN_DEPTH: u32 = 32;
const MAX_DEPTH: u32 = 512;
/// A copy waits for memory, so an instance of it takes this many times as long as usual.
const COPY_SLOWNESS: f64 = 8.0;

/// The only piece, until a step that packs adds a copy after it.
const PRODUCT: PieceId = PieceId::FIRST;

/// The extents of a packed block.
struct BlockSize {
    /// Along the sum.
    depth: u32,
    lanes: u32,
}

/// Plans a group that is a single product.
pub(super) struct Packing;

impl Strategy for Packing {
    fn name(&self) -> &'static str {
        "packed product"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let [piece] = site.group.pieces.values().as_slice() else { return Ok(Vec::new()) };
        let Some(product) = Product::find(site, piece) else { return Ok(Vec::new()) };
        // Inside a factorization's panel the terms are few, and their rows stay in cache as they lie.
        let is_shallow = piece.tiling_of(&Aff::dim(product.sum)).is_some_and(|tiling| tiling.size < MIN_DEPTH);
        if is_shallow && site.group.scope.update_splits > 1 && lies_along(site, &product.block, product.lane) {
            return Ok(Vec::new());
        }
        Ok(Recipe { site, piece, product }.draft()?.into_iter().collect())
    }
}

/// For a group of one piece.
pub(super) fn along(dim: usize) -> Hyperplane {
    vec![Aff::dim(dim)].into()
}

/// `inside` is what is left of `group` within the loops that stay around the blocks.
pub(super) fn can_pack(group: &Group, inside: &Group, product: &Product) -> Result<bool> {
    let conjunctions = group.pieces[PRODUCT].domain.constraints()?;
    let is_convex = matches!(&conjunctions[..], [only] if !only.iter().any(|bound| bound.aff.has_floors()));
    let feeds_operand =
        group.edges.iter().filter_map(|edge| edge.load).any(|load| !product.accumulators.contains(&load));
    let loops = band::source_loops(inside).expect("one piece has loops of its own");
    Ok(is_convex && !feeds_operand && inside.allows_all(&loops)? && !inside.carries(&along(product.lane))?)
}

/// Whether all that `nodes` of the product load is contiguous along `dim`.
pub(super) fn lies_along(site: &Site, nodes: &[NodeId], dim: usize) -> bool {
    let (body, direction) = (&site.main().body, unit(site.main().dims(), dim));
    let used = edit::slice(body, nodes.iter().copied());
    let mut loads = used.iter().filter_map(|id| body[id].access());
    loads.all(|access| site.model().stride(body, access, Some(&direction)) != Stride::Far)
}

/// Packs `nodes` of `piece` in the loops of `descent`. Returns a descent for the copy.
pub(super) fn pack(
    piece: &Piece,
    descent: &mut Descent,
    nodes: &[NodeId],
    layout: Vec<Axis>,
    prefetch: Option<Prefetch>,
) -> Result<Descent> {
    // An array is easier to read in a plan than the number of a node.
    let operand = |&node: &NodeId| {
        let Some(access) = piece.body[node].access() else { return Operand::Node(node) };
        let is_only_use = piece.accesses().filter(|other| other.array == access.array).count() == 1;
        if is_only_use { Operand::Array(access.array) } else { Operand::Node(node) }
    };
    let (operands, name) = (nodes.iter().map(operand).collect(), descent.fresh_label());
    let added = descent.group.pieces.next_key();
    descent.take(Step::Pack(Pack { piece: piece.selector(), operands, layout, prefetch, is_snapshot: false, name }))?;
    let mut copy = descent.part(&[added]);
    copy.group.scope.is_cached = true;
    Ok(copy)
}

struct Recipe<'s, 'a> {
    site: &'s Site<'a>,
    piece: &'a Piece,
    product: Product,
}

impl Recipe<'_, '_> {
    /// Whether a further loop only adds rows, so that all its iterations can use one block.
    fn shares_blocks(&self, dim: usize) -> Result<bool> {
        let varies = self.site.model().variation(&self.piece.body, Some(&unit(self.piece.dims(), dim)));
        Ok(self.product.block.iter().all(|&node| !varies[node]) && !self.site.group.carries(&along(dim))?)
    }

    fn draft(&self) -> Result<Option<Draft>> {
        let (Product { row, lane, sum, shape, .. }, threading) = (&self.product, self.site.context.threading());
        let (row, lane, sum, width) = (*row, *lane, *sum, shape.lanes());
        let (mut blocks, mut further_rows) = (self.site.descend(), Vec::new());
        for dim in self.piece.free_dims().into_iter().filter(|dim| ![row, lane, sum].contains(dim)) {
            if !blocks.group.allows(&along(dim))? {
                return Ok(None);
            } else if self.shares_blocks(dim)? {
                further_rows.push(dim);
            } else {
                threading.open_loop(&mut blocks, &along(dim))?;
            }
        }
        if !can_pack(self.site.group, &blocks.group, &self.product)? {
            return Ok(None);
        }
        let BlockSize { depth, lanes } = self.block_size();
        if self.piece.tiling_of(&Aff::dim(sum)).is_none_or(|tiling| tiling.size > depth) {
            blocks.tile(&along(sum), depth, TilePurpose::Cache, Binding::Serial)?;
        }
        // Threads share a block if they can take different rows.
        if blocks.group.carries(&along(row))? {
            threading.tile(&mut blocks, &along(lane), lanes, TilePurpose::Cache)?;
        } else {
            blocks.tile(&along(lane), lanes, TilePurpose::Cache, Binding::Serial)?;
        }
        let offset = |dim| Axis::Offset { dim, padding: 0 };
        let layout = vec![Axis::Strip { dim: lane, width }, offset(sum), Axis::Lane { dim: lane, width }];
        let mut pack_block = pack(self.piece, &mut blocks, &self.product.block, layout, None)?;
        threading.for_slow_instances(COPY_SLOWNESS).tile(&mut pack_block, &along(lane), width, TilePurpose::Plain)?;

        let mut rows = blocks.part(&[PRODUCT]);
        further_rows.into_iter().try_for_each(|dim| threading.open_loop(&mut rows, &along(dim)))?;
        threading.tile(&mut rows, &along(row), shape.rows, TilePurpose::Plain)?;
        // The tile loads a micro-panel element by element, so it may keep the layout of its source. The padding
        // spreads its rows over the sets of the cache.
        let layout = match lies_along(self.site, &self.product.micro_panel, sum) {
            true => vec![offset(row), Axis::Offset { dim: sum, padding: shape.width }],
            false => vec![offset(sum), offset(row)],
        };
        let prefetch = Prefetch { ahead: row, during: lane, width };
        let pack_micro_panel = pack(self.piece, &mut rows, &self.product.micro_panel, layout, Some(prefetch))?;

        let kernel = self.kernel(rows.part(&[PRODUCT]), depth)?;
        let rows = Draft::new(rows, Inside::Parts(vec![Draft::open(pack_micro_panel), kernel]));
        Ok(Some(Draft::new(blocks, Inside::Parts(vec![Draft::open(pack_block), rows]))))
    }

    /// A micro-panel fills half of the first-level cache, and a block half of the second.
    fn block_size(&self) -> BlockSize {
        let (product, options, machine) = (&self.product, self.site.context.options, self.site.context.machine);
        let bytes = |nodes: &[NodeId]| nodes.iter().map(|&node| self.piece.body[node].ty.bytes()).sum::<u32>();
        let fitting = machine.l1_bytes / 2 / (bytes(&product.micro_panel) * product.shape.rows);
        let deepest = fitting.clamp(MIN_DEPTH, MAX_DEPTH) / DEPTH_UNIT * DEPTH_UNIT;
        let depth = options.asked_tile_size(product.sum).unwrap_or(deepest);
        let depth = self.piece.tiling_of(&Aff::dim(product.sum)).map_or(depth, |tiling| tiling.size.min(depth));
        let widest = (machine.l2_bytes / 2 / (bytes(&product.block) * depth)).clamp(1, MAX_BLOCK_LANES);
        BlockSize {
            depth,
            lanes: options.asked_tile_size(product.lane).unwrap_or(widest).next_multiple_of(product.shape.lanes()),
        }
    }

    /// The register tile, whose sum has `depth` terms.
    fn kernel(&self, mut descent: Descent, depth: u32) -> Result<Draft> {
        let (Product { row, lane, sum, shape, accumulators, .. }, piece) = (&self.product, self.piece);
        let along = |&dim: &usize| Along::uniform(Aff::dim(dim));
        let arrays: IndexSet<_> = accumulators.iter().filter_map(|&id| Some(piece.body[id].access()?.array)).collect();
        descent.take(Step::RegisterTile(RegisterTiling {
            shape: *shape,
            rows: Some(along(row)),
            lanes: Some(along(lane)),
            loops: vec![along(sum)],
            streams: arrays.into_iter().collect(),
        }))?;

        let [row, lane, sum] = [row, lane, sum].map(|&dim| unit(piece.dims(), dim));
        let body = &descent.group.pieces[PRODUCT].body;
        let walk = Walk { body, inner: &sum, row: Some(&row), lane: Some(&lane), outer: None, recurrences: Vec::new() };
        let inner = InnerLoop::new(vec![walk].into(), depth.into());
        let model = self.site.context.model(&descent.group);
        // The shape was chosen for the registers that the kernel really needs, which may be all of them.
        let each = model.pricer(&inner, &Scope { is_cached: true, ..Scope::default() }).per_instance(*shape);
        let one_vector_per_cycle = 1.0 / f64::from(shape.width);
        let cycles = Cycles::of(piece.weight, each.unwrap_or(one_vector_per_cycle));
        Ok(Draft::new(descent, Inside::Settled { order: vec![PRODUCT], cycles }))
    }
}
