//! Tiles a nest in which each step reads one row and one column of the matrix that it updates, by taking snapshots of those.
//!
//! In Floyd and Warshall's `d[i][j] = min(d[i][j], d[i][k] + d[k][j])`, later steps overwrite the pivots' rows and columns, so no
//! element can take two steps at once. But within a tile of `k`, the four corners that lie outside those rows and columns feed
//! nothing. So the panels run first, and each step saves the values that a corner would have read. The corners are then products:
//!
//! ```text
//! for tiles of k {
//!     for k in the tile { save what is read before its update; update the panels; save what is read after }
//!     for each corner { a register tile, which sums over k } }
//! ```
//!
//! Unlike the blocked algorithm of Venkataraman, Sahni and Mukhopadhyaya (2003), this needs no law of the operations.

use super::outer_loop::original_loop;
use super::{Draft, Inside, Site, Standing, Strategy};
use crate::Action;
use crate::plan::{
    Axis, Binding, Cut, Descent, Group, Hyperplane, Operand, Pack, Piece, PieceId, Result, Step, TilePurpose, tile_end,
    tile_start,
};
use conure_polyhedra::{Aff, Constraint};
use conure_scop_model::dependence::Kind;
use conure_scop_model::{Access, NodeId};
use indexmap::IndexMap;

/// The steps in a tile. More of them make the panels wider, which run at a fraction of the corners' speed.
const STEPS: u32 = 32;

pub(super) struct Pivots;

/// Where a load stands in its step to the stores of the panels that it depends on.
#[derive(Clone, Copy, Default)]
struct Reading {
    is_overwritten: bool,
    follows_update: bool,
    precedes_update: bool,
}

fn involves(access: &Access, dim: usize) -> bool {
    access.affs().is_none_or(|affs| affs.iter().any(|aff| aff.involves_dim(dim)))
}

/// The dimensions of the step, the row and the column, if the piece reads what it stores along the first and one of the others.
fn roles(piece: &Piece) -> Option<[usize; 3]> {
    let [step, row, column] = piece.free_dims()[..] else { return None };
    let is_pivot = |load: &Access| {
        involves(load, step)
            && involves(load, row) != involves(load, column)
            && piece.stores().any(|store| store.array == load.array)
    };
    let sums = piece.stores().all(|store| !involves(store, step));
    (sums && !piece.reads_buffers && piece.accesses().any(is_pivot)).then_some([step, row, column])
}

impl Strategy for Pivots {
    fn name(&self) -> &'static str {
        "pivots"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let is_allowed = [Action::Split, Action::Tiled, Action::Packed, Action::Jammed]
            .into_iter()
            .all(|action| site.allows(action));
        let Some([step, row, column]) = roles(site.main()).filter(|_| is_allowed) else { return Ok(Vec::new()) };
        let (along, size) =
            (site.group.uniform(Aff::dim(step)), site.context.options.asked_tile_size(0).unwrap_or(STEPS));
        // The panels are a vector or two wide, and all under masks.
        let (body, machine) = (&site.main().body, site.context.machine);
        let has_masks = body
            .values()
            .filter(|node| node.is_store())
            .all(|node| machine.masks_natively(node.moved_type(body).bytes()));
        // A whole band needs no snapshots to be tiled.
        if original_loop(site)?.as_ref() != Some(&along)
            || site.main().extent(&Aff::dim(step)) <= size.into()
            || site.main().tiling_of(&Aff::dim(step)).is_some()
            || !has_masks
            || site.band()?.len() == 3
        {
            return Ok(Vec::new());
        }
        let mut descent = site.descend();
        descent.tile(&along, size.max(2), TilePurpose::Cache, Binding::Serial)?;
        let mut corners = vec![site.group.heaviest()];
        for dim in [row, column] {
            let parts = corners.into_iter().map(|at| outside_tile(&mut descent, at, dim, size));
            corners = parts.collect::<Result<Vec<_>>>()?.concat();
        }
        Ok(Vec::from_iter(with_snapshots(site, descent, &corners, [step, row, column])?))
    }
}

/// Splits a piece where a dimension enters and leaves the range of the innermost tile. Returns the parts outside.
fn outside_tile(descent: &mut Descent, at: PieceId, dim: usize, size: u32) -> Result<Vec<PieceId>> {
    let (depth, aff) = (descent.group.depth() - 1, Aff::dim(dim));
    let within: Vec<Constraint> = vec![aff.at_least(tile_start(depth)), aff.less_than(tile_end(depth))];
    let share = f64::from(size) / descent.group.pieces[at].extent(&aff).max(f64::from(2 * size));
    let mut outside = Vec::new();
    for part in descent.split(at, Cut::Grid(within.clone()), &[0.5, 1.0 - 2.0 * share])? {
        let piece = &descent.group.pieces[part];
        if piece.domain.constrain(descent.group.concrete_bounds(piece, &within)?)?.is_empty()? {
            outside.push(part);
        } else {
            descent.group.pieces[part].shorten(&aff, size);
        }
    }
    Ok(outside)
}

/// How each load of a corner stands to the panels, unless some dependence that no snapshot lifts keeps the corner from running last.
fn readings(
    site: &Site,
    group: &Group,
    corners: &[PieceId],
    at: PieceId,
    step: usize,
) -> Result<Option<IndexMap<NodeId, Reading>>> {
    let (corner, mut readings) = (&group.pieces[at], IndexMap::<NodeId, Reading>::new());
    let mut fed_by_itself = Vec::new();
    for dependence in site.context.dependences.of_statement(corner.statement) {
        for (other, piece) in &group.pieces {
            for (source, sink) in [(corner, piece), (piece, corner)] {
                if (dependence.source.statement, dependence.sink.statement) != (source.statement, sink.statement) {
                    continue;
                }
                let pairs = dependence.pairs.intersect_domain(&source.domain)?.intersect_range(&sink.domain)?;
                if pairs.is_empty()? {
                    continue;
                }
                let is_in_one_step = !pairs.constrain([dependence.distance(step).equals(0)])?.is_empty()?;
                match (dependence.kind, std::ptr::eq(source, corner)) {
                    (Kind::Flow, _) if other == at => fed_by_itself.push(dependence.sink.node),
                    (Kind::Anti, _) if other == at => fed_by_itself.push(dependence.source.node),
                    _ if other == at => {}
                    _ if corners.contains(&other) => return Ok(None),
                    (Kind::Anti, true) => {
                        let reading = readings.entry(dependence.source.node).or_default();
                        reading.is_overwritten = true;
                        reading.precedes_update |= is_in_one_step;
                    }
                    (_, true) => return Ok(None),
                    (Kind::Flow, false) => {
                        readings.entry(dependence.sink.node).or_default().follows_update |= is_in_one_step
                    }
                    (_, false) => {}
                }
            }
        }
    }
    readings.retain(|_, reading| reading.is_overwritten);
    let has_one_moment = |(load, reading): (&NodeId, &Reading)| {
        let has_two = reading.follows_update && reading.precedes_update;
        !has_two && !fed_by_itself.contains(load)
    };
    Ok(readings.iter().all(has_one_moment).then_some(readings))
}

/// The layout of a load's snapshot, if it can have one.
fn layout(piece: &Piece, load: NodeId, [step, row, column]: [usize; 3]) -> Option<Vec<Axis>> {
    let (node, access) = (&piece.body[load], piece.body[load].access()?);
    let mut earlier = piece.body.iter().filter(|&(id, node)| id < load && node.is_store());
    let is_plain = access.is_exact() && node.when.is_none() && node.ty.is_vector_element();
    if !is_plain || earlier.any(|(_, store)| store.access().is_some_and(|store| store.array == access.array)) {
        return None;
    }
    // It keeps the order of the source's elements.
    let is_along_steps = access.affs()?.last()?.involves_dim(step);
    let side = match [row, column].map(|dim| involves(access, dim)) {
        [true, true] => return None,
        [true, false] => Some(row),
        [false, true] => Some(column),
        [false, false] => None,
    };
    let mut dims: Vec<usize> = side.into_iter().collect();
    dims.insert(if is_along_steps { dims.len() } else { 0 }, step);
    Some(dims.into_iter().map(|dim| Axis::Offset { dim, padding: 0 }).collect())
}

fn with_snapshots(site: &Site, mut descent: Descent, corners: &[PieceId], roles: [usize; 3]) -> Result<Option<Draft>> {
    let (group, step) = (descent.group.clone(), roles[0]);
    let panels: Vec<PieceId> = group.pieces.keys().filter(|at| !corners.contains(at)).collect();
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for &at in corners {
        let Some(readings) = readings(site, &group, corners, at, step)? else { return Ok(None) };
        for (load, reading) in readings {
            let Some(layout) = layout(&group.pieces[at], load, roles) else { return Ok(None) };
            let (piece, operands, name) =
                (group.pieces[at].selector(), vec![Operand::Node(load)], descent.fresh_label());
            if reading.follows_update { &mut after } else { &mut before }.push(descent.group.pieces.next_key());
            descent.take(Step::Pack(Pack { piece, operands, layout, prefetch: None, is_snapshot: true, name }))?;
        }
    }
    if before.is_empty() && after.is_empty() {
        return Ok(None);
    }

    // The copies come first, as they also bear the labels of their corners.
    let copies = [before.as_slice(), &after].concat();
    let mut steps = descent.part(&[copies.as_slice(), &panels].concat());
    let along: Hyperplane = steps.group.uniform(Aff::dim(step));
    steps.tile(&along, 1, TilePurpose::Plain, Binding::Serial)?;
    let places: Vec<PieceId> = steps.group.pieces.keys().collect();
    let (copies, panels) = places.split_at(copies.len());
    let alone = |&at: &PieceId| vec![at];
    let (before, after) = copies.split_at(before.len());
    let parts: Vec<Vec<PieceId>> =
        before.iter().map(alone).chain([panels.to_vec()]).chain(after.iter().map(alone)).collect();

    let corners = corners.iter().map(|&at| Draft::open(descent.part(&[at])));
    let inside = [Draft::distributed(steps, &parts)].into_iter().chain(corners).collect();
    Ok(Some(Draft::new(descent, Inside::Parts(inside))))
}
