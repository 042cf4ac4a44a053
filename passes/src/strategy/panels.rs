//! Keeps a panel of a matrix in cache while all earlier steps pass over it: the left-looking form of an algorithm.
//!
//! In Gram and Schmidt's and Householder's factorizations, step `k` takes a sum down each later column and then updates that
//! column. No product can be split off, as each update needs a whole sum. But the columns are independent of each other, so their
//! loop can be tiled outside the steps.
//!
//! The steps from before a panel wait for nothing in it. Each of their updates runs along with the next step's sum, which halves the
//! passes over the panel. Threads take a panel each, and stay behind the one with the panel before.

use super::factorization::sums_along;
use super::perfect_nest::around_lanes;
use super::tiles::can_tile;
use super::{Context, Draft, Inside, Site, Standing, Strategy, band};
use crate::plan::{
    Binding, Cut, Descent, Group, Hyperplane, Piece, PieceId, Prepared, Result, TilePurpose, tile_start, unit,
};
use crate::target::Stride;
use crate::{Action, Machine, Options};
use conure_polyhedra::Aff;
use conure_scop_model::dependence::{Dependences, Precision};
use conure_scop_model::{Access, ArrayId, Scop};

/// The vectors across a panel. Their sums hide each other's latency.
const VECTORS: u32 = 4;
/// Its fewest columns.
const MIN_COLUMNS: u32 = 32;
/// The share of a factorization's instances whose step lies in their own panel.
const DIAGONAL_SHARE: f64 = 0.1;

pub(super) struct Panels;

/// The cycle of a factorization.
struct Factorization {
    matrix: ArrayId,
    has_adjacent_columns: bool,
    steps: Hyperplane,
    /// For each piece, the number of the column that it touches.
    columns: Hyperplane,
    /// The number after the last column's, or zero if that is not known. Panels are counted from there, so that the one with
    /// fewer columns is the first, which has no earlier steps.
    end: Aff,
    /// The columns of a panel.
    size: u32,
}

/// Whether this strategy has a plan for a SCoP.
pub(crate) fn runs_in_panels(scop: &Scop, options: &Options, machine: &Machine) -> Result<bool> {
    let dependences = Dependences::compute(scop, Precision::Value)?;
    let prepared = Prepared::new(scop, &dependences)?;
    Ok(!Panels.propose(&Site::new(Context::new(&prepared, options, machine), &prepared.group))?.is_empty())
}

impl Strategy for Panels {
    fn name(&self) -> &'static str {
        "panels"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let (group, components) = (site.group, site.group.components());
        let is_copied = |piece: &Piece| piece.accesses().any(|it| !group.arrays[it.array].is_memory());
        if site.main().free_dims().len() != 3 || components.len() > 1 && !is_copied(site.main()) {
            return Ok(Vec::new());
        }
        let position = components.iter().position(|it| it.contains(&group.heaviest())).expect("it is in a component");
        let (before, [cycle, after @ ..]) = components.split_at(position) else { unreachable!("it is one of them") };
        let Some(found) = Factorization::find(&Site::new(site.context, &group.select(cycle)))? else {
            return Ok(Vec::new());
        };
        let column_of = |at: PieceId| {
            let access = group.pieces[at].accesses().find(|access| access.array == found.matrix)?;
            access.affs()?.pop().cloned().filter(|_| !group.arrays[found.matrix].is_memory())
        };
        let is_copy = |component: &&Vec<PieceId>| matches!(component[..], [only] if column_of(only).is_some());
        let [(fills, before), (returns, after)] = [before, after].map(|all| all.iter().partition::<Vec<_>, _>(is_copy));
        let copies: Vec<PieceId> = fills.iter().chain(&returns).map(|it| it[0]).collect();
        if components.len() > 1 && (fills.len() != 1 || returns.len() > 1) {
            return Ok(Vec::new());
        }
        let members = [cycle.clone(), copies.clone()].concat();
        let columns = found.columns.values().cloned().chain(copies.iter().filter_map(|&at| column_of(at)));
        let columns = columns.map(|column| column - &found.end).collect();
        let panels = Descent::new(group.select(&members));
        let follows =
            |source: PieceId, sink: PieceId| group.edges.iter().any(|it| (it.source, it.sink) == (source, sink));
        let is_ordered = fills.iter().all(|fill| before.iter().copied().flatten().all(|&at| !follows(fill[0], at)))
            && returns.iter().all(|back| after.iter().copied().flatten().all(|&at| !follows(at, back[0])));
        if !is_ordered || !panels.group.allows(&columns)? {
            return Ok(Vec::new());
        }
        let fused =
            if found.has_adjacent_columns { found.in_panels(site, panels.clone(), &columns, true)? } else { None };
        let panels = fused.map_or_else(|| found.in_panels(site, panels, &columns, false), |fused| Ok(Some(fused)))?;
        let Some(panels) = panels else { return Ok(Vec::new()) };
        if components.len() == 1 {
            return Ok(vec![panels]);
        }
        let whole = site.descend();
        let alone = |members: &&Vec<PieceId>| Draft::open(whole.part(members));
        let parts = before.iter().map(alone).chain([panels]).chain(after.iter().map(alone)).collect();
        Ok(vec![Draft::new(whole, Inside::Parts(parts))])
    }
}

impl Factorization {
    fn find(site: &Site) -> Result<Option<Factorization>> {
        let (group, piece, main) = (site.group, site.main(), site.group.heaviest());
        let is_free = site.allows(Action::Split) && site.context.options.asked_tile_size(0).is_none();
        if group.pieces.len() < 2 || !is_free || !can_tile(site)? {
            return Ok(None);
        }
        let [steps, columns] = site.band()? else { return Ok(None) };
        let [Some(step), Some(column)] = [steps, columns].map(|along| piece.dim_along(&along[main])) else {
            return Ok(None);
        };
        let Some(row) = piece.free_dims().into_iter().find(|dim| ![step, column].contains(dim)) else {
            return Ok(None);
        };
        let moves =
            |access, dim| site.model().stride(&piece.body, access, Some(&unit(piece.dims(), dim))) != Stride::Still;
        let mut matrices = piece.accesses().filter(|&it| !moves(it, step) && moves(it, column) && moves(it, row));
        let is_updated = |matrix: &&Access| {
            let updates = |(at, other): (PieceId, &Piece)| {
                other.stores().any(|store| store.array == matrix.array) && sums_along(site, other, &steps[at])
            };
            group.pieces.iter().any(updates)
        };
        let Some(matrix) = matrices.find(is_updated) else { return Ok(None) };
        let lanes = site.context.machine.vector_bytes / group.arrays[matrix.array].element.bytes();
        let size = (VECTORS * lanes).max(MIN_COLUMNS).next_power_of_two();
        if !group.carries(steps)? || piece.extent(&Aff::dim(column)) <= size.into() {
            return Ok(None);
        }
        let shift_of = |at: PieceId| {
            let subscripts = group.pieces[at].accesses().filter(|it| it.array == matrix.array).flat_map(Access::affs);
            subscripts.flatten().map(|subscript| subscript - &columns[at]).find(|shift| shift.as_constant().is_some())
        };
        // A piece that does not touch the matrix stays with the one before it.
        let mut shift = Aff::default();
        let numbered = columns.iter().map(|(at, aff)| {
            shift = shift_of(at).unwrap_or(shift.clone());
            aff + &shift
        });
        let numbered: Hyperplane = numbered.collect();
        let columns = if group.allows(&numbered)? { numbered } else { columns.clone() };
        let bounds = piece.domain.constraints()?.into_iter().flatten().map(|bound| bound.aff + &columns[main] + 1);
        let mut ends = bounds.filter(|end| !end.has_floors() && !(0..piece.dims()).any(|dim| end.involves_dim(dim)));
        let end = ends.next().unwrap_or_default();
        let across = site.model().stride(&piece.body, matrix, Some(&unit(piece.dims(), column)));
        let has_adjacent_columns = matches!(across, Stride::Near(_));
        Ok(Some(Factorization { matrix: matrix.array, has_adjacent_columns, steps: steps.clone(), columns, end, size }))
    }

    /// The loop over panels. `descent` has the pieces of the cycle, and then those that fill and return a copy, if there is one.
    fn in_panels(
        &self,
        site: &Site,
        mut descent: Descent,
        columns: &Hyperplane,
        is_fused: bool,
    ) -> Result<Option<Draft>> {
        let threading = site.context.threading();
        let mut is_threaded = threading.is_wanted(&descent.group);
        // The copies lie outside the stages, where no panel waits for another.
        for edge in descent.group.edges.iter().filter(|it| !self.steps.is_valid(it.source.max(it.sink))) {
            is_threaded = is_threaded && !edge.has([edge.distance(columns).at_least(1)])?;
        }
        let binding = if is_threaded { threading.doacross() } else { Binding::Serial };
        descent.tile(columns, self.size, TilePurpose::Cache, binding)?;
        descent.group.scope.is_cached = true;

        let (cycle, copies): (Vec<_>, Vec<_>) = descent.group.pieces.keys().partition(|&at| self.steps.is_valid(at));
        let mut steps = descent.part(&cycle);
        band::hand_down(&mut steps.group, &[self.steps.clone(), self.columns.clone()]);
        let Some(mut steps) = self.steps_of_panel(site, steps, is_fused, is_threaded)? else { return Ok(None) };
        if !copies.is_empty() {
            let mut parts: Vec<Draft> = copies.iter().map(|&copy| Draft::open(descent.part(&[copy]))).collect();
            parts.insert(1, steps);
            return Ok(Some(Draft::new(descent, Inside::Parts(parts))));
        }
        steps.descent.steps.splice(0..0, descent.steps);
        steps.descent.thread_starts = descent.thread_starts;
        Ok(Some(steps))
    }

    /// All steps on one panel. If it `is_fused`, those from before the panel run apart.
    fn steps_of_panel(
        &self,
        site: &Site,
        mut descent: Descent,
        is_fused: bool,
        is_threaded: bool,
    ) -> Result<Option<Draft>> {
        let (depth, mut earlier) = (descent.group.depth() - 1, Vec::new());
        for at in self.steps.keys().filter(|_| is_fused) {
            let is_earlier = vec![self.steps[at].less_than(tile_start(depth) + &self.end)];
            if descent.group.has_instances(at, &is_earlier)? {
                descent.split(at, Cut::Peel(is_earlier), &[DIAGONAL_SHARE])?;
                earlier.push(at);
            }
        }
        let updates = |at: PieceId| descent.group.pieces[at].stores().any(|it: &Access| it.array == self.matrix);
        let step = |at: PieceId| &descent.group.pieces[at].band[0] + i64::from(earlier.contains(&at) && updates(at));
        let steps: Hyperplane = descent.group.pieces.keys().map(step).collect();
        if !descent.group.allows(&steps)? {
            return Ok(None);
        } else if is_threaded {
            let stages = steps.values().map(|step| step - &self.end).collect();
            descent.tile(&stages, self.size, TilePurpose::Cache, Binding::Stages { gap: 0 })?;
        }
        if !is_fused {
            descent.tile(&steps, 1, TilePurpose::Plain, Binding::Serial)?;
            return Ok(Some(Draft::open(descent)));
        }
        let later: Vec<PieceId> = descent.group.pieces.keys().filter(|at| !earlier.contains(at)).collect();
        let goes_back = descent.group.edges.iter().any(|it| later.contains(&it.source) && earlier.contains(&it.sink));
        if goes_back || earlier.is_empty() || later.is_empty() {
            return Ok(None);
        }
        let [first, second] = [&earlier, &later].map(|members| {
            let mut part = descent.part(members);
            let along = members.iter().map(|&at| steps[at].clone()).collect();
            part.tile(&along, 1, TilePurpose::Plain, Binding::Serial).map(|()| part)
        });
        let Some(first) = fused(site, first?)? else { return Ok(None) };
        Ok(Some(Draft::new(descent, Inside::Parts(vec![first, Draft::open(second?)]))))
    }
}

/// One step, in which the pieces that sweep the panel share their loops.
fn fused(site: &Site, step: Descent) -> Result<Option<Draft>> {
    let sweeps = |component: &Vec<PieceId>| component.iter().any(|&at| step.group.pieces[at].free_dims().len() == 2);
    let components = step.group.components();
    let Some((first, last)) = components.iter().position(sweeps).zip(components.iter().rposition(sweeps)) else {
        return Ok(None);
    };
    // Whatever lies between them waits for neither, as it has no loop over the rows.
    let (between, sweeping): (Vec<_>, Vec<_>) = components[first..=last].iter().cloned().partition(|it| !sweeps(it));
    let (between, group): (Vec<PieceId>, Group) = (between.concat(), step.group.select(&sweeping.concat()));
    let waits = step.group.edges.iter().any(|it| between.contains(&it.sink) && sweeping.concat().contains(&it.source));
    let columns: Hyperplane = group.pieces.values().map(|piece| piece.band[1].clone()).collect();
    let row =
        |(at, piece): (PieceId, &Piece)| piece.free_dims().into_iter().find(|&dim| !columns[at].involves_dim(dim));
    let rows: Option<Hyperplane> = group.pieces.iter().map(|it| row(it).map(Aff::dim)).collect();
    let Some(loops) = rows.filter(|_| !waits).map(|rows| [columns, rows]) else { return Ok(None) };
    let nest = if group.allows_all(&loops)? { around_lanes(site.context, &group, &loops, 0)? } else { None };
    let Some(nest) = nest else { return Ok(None) };
    let alone = |members: &Vec<PieceId>| Draft::open(step.part(members));
    let ahead = components[..last].iter().filter(|it| !sweeps(it)).map(alone);
    let parts = ahead.chain([nest]).chain(components[last + 1..].iter().map(alone)).collect();
    Ok(Some(Draft::new(step, Inside::Parts(parts))))
}
