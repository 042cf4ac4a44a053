//! Tiles a nest in which each step reads one row and one column of the matrix that it updates, by taking snapshots of those.
//!
//! In Floyd and Warshall's `d[i][j] = min(d[i][j], d[i][k] + d[k][j])`, later steps overwrite the pivots' rows and columns, so no
//! element can take two steps at once. But within a tile of `k`, the rows outside it feed no other row, and in those the columns outside
//! it feed nothing. So a *panel* runs first, and each step saves the values that the *rest* would have read. The corners that remain are products:
//!
//! ```text
//! for tiles of k {
//!     for k in the tile { save what is read before its update; update the pivots' rows; save what is read after }
//!     for strips of the other rows {
//!         for k in the tile { likewise, for the pivots' columns }
//!         for each corner { a register tile, which sums over k } } }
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
const STEPS: u32 = 16;
/// The rows whose panel stays in the first-level cache from step to step.
const STRIP_ROWS: u32 = 32;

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
        let (roles, depth) = ([step, row, column], descent.group.depth() - 1);
        let statement = |piece: &Piece| &site.context.scop.statements[piece.statement];
        let has_rows = |&at: &PieceId| statement(&site.group.pieces[at]).common_depth(statement(site.main())) > row;
        let with_rows: Vec<PieceId> = site.group.pieces.keys().filter(has_rows).collect();
        let other_rows = outside_tile(&mut descent, &with_rows, row, depth, size)?;
        let draft = with_snapshots(site, descent, &other_rows, roles, &|mut rows| {
            let along = rows.group.uniform(Aff::dim(row));
            if !rows.group.carries(&along)? {
                site.context.threading().tile(&mut rows, &along, STRIP_ROWS, TilePurpose::Plain)?;
                rows.group.scope.is_cached = true;
            }
            let is_update = |&at: &PieceId| rows.group.pieces[at].statement == site.main().statement;
            let updates: Vec<PieceId> = rows.group.pieces.keys().filter(is_update).collect();
            let corners = outside_tile(&mut rows, &updates, column, depth, size)?;
            with_snapshots(site, rows, &corners, roles, &|corner| Ok(Some(Draft::open(corner))))
        })?;
        Ok(Vec::from_iter(draft.filter(takes_snapshots)))
    }
}

fn takes_snapshots(draft: &Draft) -> bool {
    draft.descent.steps.iter().any(|step| matches!(step, Step::Pack(_)))
        || matches!(&draft.inside, Inside::Parts(parts) if parts.iter().any(takes_snapshots))
}

/// Splits pieces where a dimension enters and leaves the range of the tile at `depth`. Returns the parts on each side that has any.
fn outside_tile(
    descent: &mut Descent,
    pieces: &[PieceId],
    dim: usize,
    depth: usize,
    size: u32,
) -> Result<Vec<Vec<PieceId>>> {
    let (aff, mut sides) = (Aff::dim(dim), vec![Vec::new(); 2]);
    let within: Vec<Constraint> = vec![aff.at_least(tile_start(depth)), aff.less_than(tile_end(depth))];
    for &at in pieces {
        let share = f64::from(size) / descent.group.pieces[at].extent(&aff).max(f64::from(2 * size));
        for part in descent.split(at, Cut::Grid(within.clone()), &[0.5, 1.0 - 2.0 * share])? {
            let piece = &descent.group.pieces[part];
            let misses = |bound| piece.domain.constrain([bound])?.is_empty();
            let missed = descent.group.concrete_bounds(piece, &within)?.into_iter().map(misses);
            match missed.collect::<conure_polyhedra::Result<Vec<_>>>()?.iter().position(|&is_missed| is_missed) {
                Some(side) => sides[side].push(part),
                None => descent.group.pieces[part].shorten(&aff, size),
            }
        }
    }
    sides.retain(|side| !side.is_empty());
    Ok(sides)
}

/// How each load of a piece in the `rest` stands to the panel, unless some dependence that no snapshot lifts keeps it from running last.
fn readings(
    site: &Site,
    group: &Group,
    rest: &[Vec<PieceId>],
    at: PieceId,
    step: usize,
) -> Result<Option<IndexMap<NodeId, Reading>>> {
    let (reader, mut readings) = (&group.pieces[at], IndexMap::<NodeId, Reading>::new());
    let own = rest.iter().find(|part| part.contains(&at)).expect("it is in the rest");
    let mut fed_by_itself = Vec::new();
    for dependence in site.context.dependences.of_statement(reader.statement) {
        for (other, piece) in &group.pieces {
            for (source, sink) in [(reader, piece), (piece, reader)] {
                if (dependence.source.statement, dependence.sink.statement) != (source.statement, sink.statement) {
                    continue;
                }
                let pairs = dependence.pairs.intersect_domain(&source.domain)?.intersect_range(&sink.domain)?;
                if pairs.is_empty()? {
                    continue;
                }
                let is_in_one_step = !pairs.constrain([dependence.distance(step).equals(0)])?.is_empty()?;
                match (dependence.kind, std::ptr::eq(source, reader)) {
                    (Kind::Flow, _) if own.contains(&other) && std::ptr::eq(sink, reader) => {
                        fed_by_itself.push(dependence.sink.node)
                    }
                    (Kind::Anti, true) if own.contains(&other) => fed_by_itself.push(dependence.source.node),
                    _ if own.contains(&other) => {}
                    _ if rest.iter().any(|part| part.contains(&other)) => return Ok(None),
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

/// Runs all steps of the pieces that are not in the `rest`, and then each part of that as `finish` drafts it.
fn with_snapshots(
    site: &Site,
    mut descent: Descent,
    rest: &[Vec<PieceId>],
    roles: [usize; 3],
    finish: &dyn Fn(Descent) -> Result<Option<Draft>>,
) -> Result<Option<Draft>> {
    let (group, step, later) = (descent.group.clone(), roles[0], rest.concat());
    let panels: Vec<PieceId> = group.pieces.keys().filter(|at| !later.contains(at)).collect();
    if panels.is_empty() || later.is_empty() {
        return Ok(None);
    }
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for &at in &later {
        let Some(readings) = readings(site, &group, rest, at, step)? else { return Ok(None) };
        for (load, reading) in readings {
            let Some(layout) = layout(&group.pieces[at], load, roles) else { return Ok(None) };
            let (piece, operands, name) =
                (group.pieces[at].selector(), vec![Operand::Node(load)], descent.fresh_label());
            if reading.follows_update { &mut after } else { &mut before }.push(descent.group.pieces.next_key());
            descent.take(Step::Pack(Pack { piece, operands, layout, prefetch: None, is_snapshot: true, name }))?;
        }
    }

    // The copies come first, as they also bear the labels of their readers.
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

    let rest = rest.iter().map(|members| finish(descent.part(members))).collect::<Result<Vec<_>>>()?;
    let inside: Option<Vec<Draft>> = [Some(Draft::distributed(steps, &parts))].into_iter().chain(rest).collect();
    Ok(inside.map(|inside| Draft::new(descent, Inside::Parts(inside))))
}
