//! Orders the loops of a perfect nest, and picks its register tile.
//!
//! [`roles`] prices every way to use the loops of a [`Nest`]. The cheapest that the dependences allow is proposed.

mod nest;
mod roles;

pub(super) use nest::Nest;

use super::fusion::span;
use super::{Context, Draft, Inside, Site, Standing, Strategy};
use crate::plan::{Binding, Descent, Group, Hyperplane, PieceId, RegisterTiling, Result, Step, TilePurpose};
use crate::target::SCALAR;
use conure_scop_model::{Access, ArrayId};
use indexmap::IndexSet;
use nest::Roles;
use roles::Choice;

/// A thread's strip is sized as if its elements had these many bytes at least and at most.
const MIN_ELEMENT_BYTES: u32 = 4;
const MAX_ELEMENT_BYTES: u32 = 8;
/// The trip count from which prefetching along a loop pays.
const MIN_STREAM: f64 = 128.0;
/// A nest with less than this share of the cycles is left in plain loops.
const COLD_SHARE: f64 = 2e-3;
/// The most bytes of the inner loop that a thread takes at a time, if no other loop is parallel. Such a strip is cut to suit the team.
const THREAD_STRIP_BYTES: u32 = 8192;

/// How much longer than its estimate a scattering nest takes in a skewed band, whose strips are mostly edges.
const SKEWED_EDGES: f64 = 1.5;

/// A perfect nest, and what its loops had best do.
pub(super) struct Ranked<'a> {
    pub nest: Nest<'a>,
    pub best: Choice,
    /// The order of the pieces in the innermost loop.
    order: Vec<PieceId>,
    /// The cheapest choice of all, if the dependences forbid it.
    pub illegal: Option<Choice>,
}

pub(super) fn rank<'a>(context: Context<'a>, group: &'a Group, band: &[Hyperplane]) -> Result<Option<Ranked<'a>>> {
    let ranked = |nest: Option<Nest<'a>>| nest.map_or(Ok(None), |nest| rank_roles(nest, |_| true));
    let mut plain = ranked(Nest::find(context, group, band)?)?;
    // Across the diagonals, each vector would load what the last has stored one lane further.
    if let Some(Ranked { nest, best, .. }) = &plain
        && let Some(nest) = nest.diagonals()?
        && let Some(diagonal) = rank_roles(nest, |roles| roles.lane == Some(roles.inner) && roles.row.is_none())?
        && diagonal.best.cycles < best.cycles
    {
        plain = Some(diagonal);
    }
    Ok(match (plain, ranked(Nest::gathering(context, group)?)?) {
        (Some(plain), Some(gathering)) if SKEWED_EDGES * plain.best.cycles < gathering.best.cycles => Some(plain),
        (plain, gathering) => gathering.or(plain),
    })
}

/// The best register tile for a group whose lanes must run along the loop at `lane`, with the other loops inside.
pub(super) fn around_lanes(
    context: Context,
    group: &Group,
    loops: &[Hyperplane],
    lane: usize,
) -> Result<Option<Draft>> {
    let is_wanted = |roles: Roles| roles.lane == Some(lane) && roles.inner != lane && roles.row.is_none();
    let ranked = Nest::find(context, group, loops)?.map_or(Ok(None), |nest| rank_roles(nest, is_wanted))?;
    ranked.map(|ranked| ranked.draft()).transpose()
}

fn rank_roles(nest: Nest, is_wanted: impl Fn(Roles) -> bool) -> Result<Option<Ranked>> {
    let mut illegal = None;
    for choice in nest.choices()?.into_iter().filter(|choice| is_wanted(choice.roles)) {
        match nest.order(choice.roles)? {
            Some(order) => return Ok(Some(Ranked { nest, best: choice, order, illegal })),
            None => illegal = illegal.or(Some(choice)),
        }
    }
    Ok(None)
}

pub(super) struct PerfectNest;

impl Strategy for PerfectNest {
    fn name(&self) -> &'static str {
        "perfect nest"
    }

    fn standing(&self) -> Standing {
        Standing::Basic
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        site.perfect_nest()?.map(Ranked::draft).into_iter().collect()
    }
}

impl Ranked<'_> {
    fn draft(&self) -> Result<Draft> {
        let (nest, Choice { roles, shape, cycles }) = (&self.nest, self.best);
        let mut descent = Descent::new(nest.group.clone());
        let summing = if shape == SCALAR { Vec::new() } else { nest.summing_loops(roles) };
        let outer: Vec<usize> = nest.outer_loops(roles).into_iter().filter(|index| !summing.contains(index)).collect();
        self.open_thread_strip(&mut descent, &outer)?;
        for index in outer {
            nest.context.threading().open_loop(&mut descent, &nest.loops[index])?;
        }
        let mut inner = nest.loops[roles.inner].clone();
        if let Some(lagging) = roles.lagging() {
            inner = inner.values().zip(nest.loops[lagging].values()).map(|(aff, lag)| aff + lag).collect();
        }
        if shape == SCALAR {
            descent.tile(&inner, 1, TilePurpose::Plain, self.scalar_binding()?)?;
        } else {
            self.open_register_tile(&mut descent, &inner, &summing)?;
        }
        Ok(Draft::new(descent, Inside::Settled { order: self.order.clone(), cycles }))
    }

    /// If only the inner loop is parallel, gives each thread a strip of it.
    fn open_thread_strip(&self, descent: &mut Descent, outer: &[usize]) -> Result<()> {
        let (nest, roles, threading) = (&self.nest, self.best.roles, self.nest.context.threading());
        let strips = [roles.jam(), roles.lane.filter(|&lane| lane != roles.inner)];
        let is_served = outer.iter().copied().chain(strips.into_iter().flatten()).any(|index| nest.is_parallel[index]);
        if !threading.is_wanted(nest.group) || is_served || !nest.is_parallel[roles.inner] {
            return Ok(());
        }
        let loads = nest.group.pieces.values().flat_map(|piece| piece.body.values()).filter(|node| node.is_load());
        let narrowest = loads.map(|node| node.ty.bytes()).fold(MAX_ELEMENT_BYTES, u32::min).max(MIN_ELEMENT_BYTES);
        let main = nest.group.heaviest();
        let has_grains = nest.group.pieces[main].extent(&nest.loops[roles.inner][main]) >= MIN_STREAM;
        let binding = if has_grains { threading.shared() } else { Binding::Serial };
        descent.tile(&nest.loops[roles.inner], THREAD_STRIP_BYTES / narrowest, TilePurpose::Plain, binding)
    }

    fn open_register_tile(&self, descent: &mut Descent, inner: &Hyperplane, summing: &[usize]) -> Result<()> {
        let (nest, Choice { roles, shape, .. }, threading) = (&self.nest, self.best, self.nest.context.threading());
        let hyperplane = |index: usize| if index == roles.inner { inner } else { &nest.loops[index] };
        // The tile would open its strips by itself, but not on threads.
        for (index, width) in [(roles.row, shape.rows), (roles.lane, shape.lanes())] {
            if let Some(index) = index
                && index != roles.inner
                && width > 1
                && threading.is_wanted(&descent.group)
                && descent.group.enclosing_strip(hyperplane(index), width).is_none()
            {
                threading.tile(descent, hyperplane(index), width, TilePurpose::Plain)?;
            }
        }
        let along = |index: usize| descent.group.along(hyperplane(index));
        let tiling = RegisterTiling {
            shape,
            rows: roles.row.map(along),
            lanes: roles.lane.map(along),
            loops: summing.iter().copied().chain([roles.inner]).map(along).collect(),
            // Scalar loops are slow enough for the hardware to keep up, and it follows the few rows of sums over lanes.
            streams: if shape.width > 1 && !nest.sums_lanes(roles)? { self.streams() } else { Vec::new() },
        };
        descent.take(Step::RegisterTile(tiling))
    }

    fn scalar_binding(&self) -> Result<Binding> {
        let (nest, inner) = (&self.nest, self.best.roles.inner);
        if self.best.cycles < COLD_SHARE * nest.context.ideal_cycles {
            return Ok(Binding::Cold);
        }
        // Contraction may give all iterations the same element of a scratch array.
        let mut stores = nest.group.pieces.values().flat_map(|piece| piece.stores());
        let mut is_independent = stores.all(|access| nest.group.arrays[access.array].is_memory());
        for edge in 0..nest.group.edges.len() {
            is_independent = is_independent && !nest.is_carried(edge, inner)?;
        }
        Ok(if is_independent { Binding::Independent } else { Binding::Serial })
    }

    /// The large arrays that the inner loop reads for the first time in a while.
    fn streams(&self) -> Vec<ArrayId> {
        let (nest, mut streams) = (&self.nest, IndexSet::new());
        if nest.group.scope.is_cached || nest.extents[self.best.roles.inner] < MIN_STREAM {
            return Vec::new();
        }
        for piece in nest.group.pieces.values() {
            let is_large = |access: &&Access| {
                let (elements, moving) = span(piece, access);
                let is_swept =
                    moving.len() == piece.free_dims().len() || elements > f64::from(nest.context.machine.l2_bytes);
                nest.group.arrays[access.array].is_memory() && moving.len() > 1 && is_swept
            };
            streams.extend(piece.accesses().filter(is_large).map(|access| access.array));
        }
        streams.into_iter().collect()
    }
}
