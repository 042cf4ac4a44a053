//! Fuses components that sweep the same large array, a strip of its rows at a time.
//!
//! Each keeps its own inner loops, and so its own best register tile, but the second finds the strip
//! in cache. A scratch array that is fused over shrinks to one strip.
//!
//! Where strips depend on each other, threads take them in turn, and only the components that carry
//! the dependence wait for the strip before.

use super::Planner;
use super::baseline::{SHORT, advances};
use super::cost::MEMORY_BANDWIDTH;
use super::group::{Group, Piece, Row, linear_part};
use super::tree::Plan;
use crate::{Action, Fusion};
use conure_polyhedra::{Aff, Error, Result};
use conure_scop_model::{Access, ArrayId, LoopKind};

/// The fewest rows of a two-dimensional array in one strip. It must also fill a vector.
const STRIP_ROWS: u32 = 8;
/// The rows of a strip that threads share.
const SHARED_STRIP_ROWS: u32 = 128;
/// The rows of a strip in a pipeline, and the columns in one of its stages.
const PIPELINED_STRIP_ROWS: u32 = 16;
const STAGE_COLUMNS: u32 = 1024;
/// The most rows by which a component may lag behind those before it.
const MAX_SHIFT: i64 = 16;
/// The most components that one cluster looks ahead.
const MAX_REACH: usize = 24;

/// Pieces that are planned together: one component, or several under a common loop.
pub(super) struct Cluster {
    pub members: Vec<usize>,
    pub strip: Option<Strip>,
}

/// The common loop of a cluster.
#[derive(Clone)]
pub(super) struct Strip {
    /// For each member.
    row: Row,
    size: u32,
    arrays: Vec<ArrayId>,
}

/// The pieces of a pipelined cluster: those in its stages, and those that wait for no other strip.
struct Staged {
    before: Vec<usize>,
    members: Vec<usize>,
    /// For each member.
    columns: Row,
    after: Vec<usize>,
}

/// A piece's sweep over an array.
struct Sweep {
    array: ArrayId,
    /// The outermost subscript that moves.
    row: Aff,
    /// The rows in a strip.
    size: u32,
}

/// The cells that an access sweeps, and the subscripts along which it does.
pub(super) fn span(piece: &Piece, access: &Access) -> (f64, Vec<usize>) {
    let affs = access.affs().unwrap_or_default();
    let sweeps = |&at: &usize| piece.free_dims().into_iter().any(|dim| advances(&piece.reduce(affs[at]), dim));
    let moving: Vec<usize> = (0..affs.len()).filter(|at| sweeps(at) && piece.extent(affs[*at]) > SHORT).collect();
    (moving.iter().map(|&at| piece.extent(affs[at])).product(), moving)
}

/// Whether some value of the parameters runs both `piece` and one of `others`.
fn run_together(group: &Group, others: &[usize], piece: usize) -> Result<bool> {
    let own = group.pieces[piece].domain.params()?;
    for &other in others {
        if !group.pieces[other].domain.intersect_params(&own)?.is_empty()? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Planner<'_> {
    fn sweeps(&self, piece: &Piece, group: &Group) -> Vec<Sweep> {
        let is_product = self.as_product(piece).is_some();
        let arrays = self.arrays.borrow();
        let mut sweeps = Vec::new();
        for access in piece
            .body
            .values()
            .filter_map(|node| node.access())
            .filter(|access| !group.scope.fused.contains(&access.array))
        {
            let is_scratch = !arrays[access.array].is_memory();
            // All that touch a scratch array must share a loop before it can shrink.
            let peers = group.pieces.iter().filter(|_| is_scratch).flat_map(|peer| {
                let own = peer.body.values().filter_map(|node| node.access());
                own.filter(|own| own.array == access.array).map(move |own| span(peer, own))
            });
            let (cells, moving) = peers.fold(span(piece, access), |a, b| if b.0 > a.0 { b } else { a });
            let Some((affs, &first)) = access.affs().zip(moving.first()) else { continue };
            let bytes = arrays[access.array].element.bytes();
            let is_large = cells * f64::from(bytes)
                > f64::from(self.machine.l2_bytes) / if is_scratch { 4.0 } else { 1.0 }
                || self.options.fusion == Fusion::Greedy;
            let is_streamed = moving.len() == piece.free_dims().len() || is_scratch;
            // A product needs all its rows at once to make up for packing.
            if is_large && is_streamed && moving.len() >= 2 + usize::from(is_product) && !affs[first].has_floors() {
                let size = if moving.len() > 2 { 1 } else { STRIP_ROWS.max(self.machine.vector_bytes / bytes.max(4)) };
                sweeps.push(Sweep { array: access.array, row: linear_part(affs[first]), size });
            }
        }
        sweeps
    }

    /// The components of a group in a legal order, some of them fused.
    pub(super) fn clusters(&self, group: &Group) -> Result<Vec<Cluster>> {
        let mut waiting = group.components(|_| true);
        let mut clusters = Vec::new();
        while !waiting.is_empty() {
            let first = waiting.remove(0);
            let grown = if group.scope.is_cached
                || group.scope.is_fusion_done
                || group.scope.bulk_splits > 0
                || !self.options.allows(Action::Fused)
            {
                None
            } else {
                self.grow(group, &first, &waiting)?
            };
            let Some((hoisted, cluster)) = grown else {
                clusters.push(Cluster { members: first, strip: None });
                continue;
            };
            waiting.retain(|component| !hoisted.contains(component) && !cluster.members.contains(&component[0]));
            clusters.extend(hoisted.into_iter().map(|members| Cluster { members, strip: None }));
            clusters.push(cluster);
        }
        Ok(clusters)
    }

    /// A cluster that starts at `first`, and the components that must move ahead of it.
    fn grow(&self, group: &Group, first: &[usize], later: &[Vec<usize>]) -> Result<Option<(Vec<Vec<usize>>, Cluster)>> {
        let mut starts = self.sweeps(&group.pieces[first[0]], group);
        starts.sort_by_key(|sweep| self.arrays.borrow()[sweep.array].is_memory());
        let mut tried = Vec::new();
        for start in starts {
            if !tried.contains(&start.row) {
                let strip = |arrays| Strip { row: Vec::new(), size: start.size, arrays };
                if let Some((hoisted, cluster)) = self.grow_along(group, first, later, strip(vec![start.array]))? {
                    // What was moved ahead may share an array that only a later member brought in.
                    let arrays = cluster.strip.as_ref().filter(|_| !hoisted.is_empty()).map(|own| own.arrays.clone());
                    let again = arrays.map(|arrays| self.grow_along(group, first, later, strip(arrays))).transpose()?;
                    let wider = again.flatten().filter(|(_, other)| other.members.len() > cluster.members.len());
                    return Ok(wider.or(Some((hoisted, cluster))));
                }
                tried.push(start.row);
            }
        }
        Ok(None)
    }

    fn grow_along(
        &self,
        group: &Group,
        first: &[usize],
        later: &[Vec<usize>],
        mut strip: Strip,
    ) -> Result<Option<(Vec<Vec<usize>>, Cluster)>> {
        let (mut members, mut hoisted, mut left_behind) = (Vec::new(), Vec::new(), Vec::new());
        let mut best = None;
        let depends_on = |component: &[usize], others: &[usize]| {
            group.edges.iter().any(|edge| others.contains(&edge.source) && component.contains(&edge.sink))
        };
        for component in [first].into_iter().chain(later.iter().map(Vec::as_slice)).take(MAX_REACH) {
            let shared = |&piece: &usize| {
                self.sweeps(&group.pieces[piece], group).into_iter().find(|sweep| strip.arrays.contains(&sweep.array))
            };
            let is_sharing = component.iter().any(|piece| shared(piece).is_some());
            if !is_sharing && !depends_on(component, &members) && !depends_on(component, &left_behind) {
                hoisted.push(component.to_vec());
                continue;
            }
            let rows = component.iter().map(|piece| {
                shared(piece).map(|sweep| sweep.row).or_else(|| self.follower_row(&group.pieces[*piece], &strip))
            });
            let joined = match rows.collect::<Option<Row>>().filter(|_| !depends_on(component, &left_behind)) {
                Some(row) => self.join(group, &members, &strip.row, component, row)?,
                None => None,
            };
            let Some(row) = joined else {
                if members.is_empty() {
                    return Ok(None);
                }
                left_behind.extend(component);
                continue;
            };
            for (&piece, aff) in component.iter().zip(&row) {
                let aligned =
                    self.sweeps(&group.pieces[piece], group).into_iter().filter(|sweep| sweep.row == linear_part(aff));
                strip.arrays.extend(aligned.map(|sweep| sweep.array));
            }
            let is_reuse = is_sharing && run_together(group, &members, component[0])?;
            members.extend(component);
            strip.row.extend(row);
            if is_reuse {
                best = Some((hoisted.clone(), Cluster { members: members.clone(), strip: Some(strip.clone()) }));
            }
        }
        Ok(best)
    }

    /// The row for a piece that sweeps none of the strip's arrays: where it touches one, or else its first loop.
    fn follower_row(&self, piece: &Piece, strip: &Strip) -> Option<Aff> {
        let arrays = self.arrays.borrow();
        let mut scratch = piece
            .body
            .values()
            .filter_map(|node| node.access())
            .filter(|access| strip.arrays.contains(&access.array) && !arrays[access.array].is_memory());
        let own = || Some(Aff::dim(*piece.free_dims().first()?));
        self.as_product(piece)
            .is_none()
            .then(|| scratch.find_map(|access| Some(linear_part(access.affs()?.first()?))).or_else(own))?
    }

    /// `row`, shifted so that `component` runs late enough to join `members`, if any shift does.
    fn join(
        &self,
        group: &Group,
        members: &[usize],
        theirs: &Row,
        component: &[usize],
        row: Row,
    ) -> Result<Option<Row>> {
        let joint = group.select(&[members, component].concat());
        let mut shift = 0;
        for edge in joint.edges.iter().filter(|edge| edge.source < members.len() && edge.sink >= members.len()) {
            let lead = -edge.distance(&[&theirs[..], &row].concat());
            if edge.has([lead.greater_than(MAX_SHIFT)])? {
                return Ok(None);
            }
            shift = shift.max(edge.pairs.wrap().maximum(&lead)?.unwrap_or_default().to_i64().ok_or(Error::Unbounded)?);
        }
        let row: Row = row.iter().map(|aff| aff + shift).collect();
        let whole = [&theirs[..], &row].concat();
        // With threads, a common loop must not take the place of parallel ones.
        let keeps_threads = !self.descend(&joint).wants_threads()
            || !joint.carries(&whole)?
            || joint.pieces.iter().all(|piece| piece.free_dims().len() == 2);
        Ok((keeps_threads && joint.allows(&whole)?).then_some(row))
    }

    /// If each piece is a nest of two loops: the one across `row`, if it may be tiled along with it.
    fn columns(&self, group: &Group, row: &Row) -> Result<Option<Row>> {
        let across = |(piece, own): (&Piece, &Aff)| match piece.free_dims()[..] {
            [first, second] => [second, first].map(Aff::dim).into_iter().find(|other| *other != linear_part(own)),
            _ => None,
        };
        let Some(columns) = group.pieces.iter().zip(row).map(across).collect::<Option<Row>>() else { return Ok(None) };
        Ok(group.allows(&columns)?.then_some(columns))
    }

    /// Finds the components through which strips along `row` must pass in turn, if they have columns to pass by.
    fn staged(&self, group: &Group, row: &Row) -> Result<Option<Staged>> {
        let mut ends = Vec::new();
        for edge in &group.edges {
            if edge.has([edge.distance(row).at_least(1)])? {
                ends.extend([edge.source, edge.sink]);
            }
        }
        let components = group.components(|_| true);
        let waits = |component: &Vec<usize>| component.iter().any(|piece| ends.contains(piece));
        let Some((first, last)) = components.iter().position(waits).zip(components.iter().rposition(waits)) else {
            return Ok(None);
        };
        let members = components[first..=last].concat();
        let own_row = members.iter().map(|&member| row[member].clone()).collect();
        let (before, after) = (components[..first].concat(), components[last + 1..].concat());
        Ok(self.columns(&group.select(&members), &own_row)?.map(|columns| Staged { before, members, columns, after }))
    }

    /// Plans one strip of a pipeline.
    fn in_stages(&self, group: &Group, staged: &Staged) -> Result<Plan> {
        let mut descent = self.descend(&group.select(&staged.members));
        descent.open(&staged.columns, STAGE_COLUMNS, LoopKind::Stages { gap: 0 })?;
        let [before, after] = [&staged.before, &staged.after].map(|members| self.plan(&group.select(members)));
        Ok(Plan::sequence(vec![before?, self.finish(descent)?, after?]))
    }

    /// Plans a cluster under its common loop.
    pub(super) fn fused(&self, group: &Group, strip: &Strip) -> Result<Plan> {
        let mut descent = self.descend(group);
        let (mut size, mut staged) = (strip.size, None);
        if descent.wants_threads() && group.carries(&strip.row)? {
            staged = self.staged(group, &strip.row)?.filter(|_| size > 1);
            if staged.is_none() {
                // Each component has threads of its own, within a strip that the last-level cache holds.
                (size, descent.group.scope.is_fusion_done) = (SHARED_STRIP_ROWS, true);
            }
        }
        match staged {
            Some(_) => descent.open(&strip.row, size.max(PIPELINED_STRIP_ROWS), descent.pipelined())?,
            None => descent.tile(&strip.row, size)?,
        }
        // A single plane may still be too large for the cache.
        descent.group.scope.fused.extend(strip.arrays.iter().filter(|_| strip.size > 1 && size == strip.size));
        let mut traffic = 0.0;
        for array in strip.arrays.iter().collect::<indexmap::IndexSet<_>>() {
            let contents = &self.arrays.borrow()[*array];
            let sweeps =
                group.pieces.iter().filter(|piece| self.sweeps(piece, group).iter().any(|sweep| sweep.array == *array));
            let cells =
                sweeps.map(|piece| piece.weight).reduce(f64::min).filter(|_| contents.is_memory() && strip.size > 1);
            traffic += cells.unwrap_or(0.0) * f64::from(contents.element.bytes()) / MEMORY_BANDWIDTH;
        }
        let mut inside = match staged {
            Some(staged) => self.in_stages(&descent.group, &staged)?,
            None => self.plan(&descent.group)?,
        };
        // Memory streams in while the first component computes, so the two overlap in part.
        inside.cost += 0.7 * traffic;
        Ok(descent.close(inside).doing(Action::Fused))
    }
}
