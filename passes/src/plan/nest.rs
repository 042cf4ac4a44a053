//! Orders the loops of a perfect nest, and picks its register tile.
//!
//! [`roles`](super::roles) prices every way to use the loops. The cheapest that the dependences allow wins.

use super::Planner;
use super::cost::{Model, SCALAR, Step};
use super::fusion::span;
use super::group::{Direction, Group, Row, counter};
use super::roles::{Choice, Roles};
use super::sizes::{Needs, Trips};
use super::tree::{Descent, Plan};
use crate::Action;
use conure_polyhedra::{Aff, Result};
use conure_scop_model::{Access, ArrayId, LoopKind, RegisterTile};
use indexmap::IndexSet;
use std::cell::RefCell;
use std::collections::HashMap;

/// The trip count from which a loop is worth rearranging.
const MIN_TRIPS: u32 = 16;
/// The trip count from which prefetching along a loop pays.
const MIN_STREAM: f64 = 128.0;
/// A nest with less than this share of the cycles is left in plain loops.
const COLD_SHARE: f64 = 2e-3;

/// Loops that each move every piece, and together settle all instances.
pub(super) struct Nest<'a> {
    pub planner: &'a Planner<'a>,
    pub group: &'a Group,
    pub loops: Vec<Row>,
    /// Otherwise only the parallel loops may move.
    pub is_permutable: bool,
    pub is_parallel: Vec<bool>,
    /// By piece, then by loop.
    pub directions: Vec<Vec<Direction>>,
    pub extents: Vec<f64>,
    /// How far the addresses jump along each loop.
    strides: Vec<u32>,
    /// Answers of [`Nest::has_pairs`].
    pairs: RefCell<HashMap<Question, bool>>,
}

/// The arguments of [`Nest::has_pairs`].
type Question = (usize, u32, Option<usize>);

impl Planner<'_> {
    /// Plans a group that is a perfect nest.
    pub(super) fn nest(&self, group: &Group, band: &[Row]) -> Result<Option<Plan>> {
        let Some(nest) = Nest::new(self, group, band.to_vec(), true)?
            .map_or_else(|| self.rigid_nest(group), |nest| Ok(Some(nest)))?
        else {
            return Ok(None);
        };
        let (mut best, mut refused) = (None, None);
        for choice in nest.choices()? {
            match nest.order(choice.roles)? {
                Some(order) => {
                    best = Some((choice, order));
                    break;
                }
                None => refused = refused.or(Some(choice)),
            }
        }
        let Some((choice, order)) = best else { return Ok(None) };
        let mut plan = Some(nest.build(&choice, &order)?);
        let is_promising = |refused: &Choice| refused.cost < 0.6 * choice.cost && self.options.allows(Action::Split);
        if let Some(refused) = refused.filter(is_promising) {
            plan = Plan::better(plan, self.index_split(&nest, refused.roles)?);
        }
        if nest.is_permutable {
            plan = Plan::better(plan, self.blocked(&nest, choice.roles)?);
        }
        Ok(plan)
    }

    /// The pieces' own loops, if some are parallel and the others may keep their order.
    fn rigid_nest<'a>(&'a self, group: &'a Group) -> Result<Option<Nest<'a>>> {
        let loops = |piece: &super::group::Piece| (&self.scop.statements[piece.statement].loops, piece.free_dims());
        let is_own_nest = |piece: &super::group::Piece| {
            loops(piece) == loops(&group.pieces[0])
                && piece.solved == group.pieces[0].solved
                && piece.solved.iter().enumerate().all(|(dim, aff)| *aff == Aff::dim(dim) || !piece.moves(aff))
        };
        let Some(rows) = group.own_rows().filter(|_| group.pieces.iter().all(is_own_nest)) else { return Ok(None) };
        Ok(Nest::new(self, group, rows, false)?.filter(|nest| nest.is_parallel.contains(&true)))
    }
}

impl<'a> Nest<'a> {
    fn new(
        planner: &'a Planner<'a>,
        group: &'a Group,
        loops: Vec<Row>,
        is_permutable: bool,
    ) -> Result<Option<Nest<'a>>> {
        let loops: Vec<Row> = loops.into_iter().map(|row| aligned(group, row)).collect();
        let of_piece =
            |index: usize| group.pieces[index].directions(&loops.iter().map(|row| &row[index]).collect::<Vec<_>>());
        let Some(directions) = (0..group.pieces.len())
            .map(of_piece)
            .collect::<Option<Vec<_>>>()
            .filter(|_| (1..32).contains(&loops.len()))
        else {
            return Ok(None);
        };
        let is_parallel = loops
            .iter()
            .map(|row| Ok(!group.carries(row)? && (is_permutable || group.allows(row)?)))
            .collect::<Result<_>>()?;
        let main = group.heaviest();
        let extents = loops.iter().map(|row| group.pieces[main].extent(&row[main])).collect();
        let stride = |model: &Model, index: usize| -> u32 {
            let steps = group.pieces.iter().zip(&directions).flat_map(|(piece, own): (_, &Vec<Direction>)| {
                piece.body.values().filter_map(move |node| Some(model.step(node.access()?, Some(&own[index]))))
            });
            steps
                .map(|step| match step {
                    Step::Still => 0,
                    Step::Far => 8,
                    _ => 1,
                })
                .sum()
        };
        let strides = planner.with_model(|model| (0..loops.len()).map(|index| stride(model, index)).collect());
        Ok(Some(Nest {
            planner,
            group,
            loops,
            is_permutable,
            is_parallel,
            directions,
            extents,
            strides,
            pairs: RefCell::default(),
        }))
    }

    /// Whether an edge has a pair at distance zero along the loops in `zero`, and positive along `positive`.
    pub fn has_pairs(&self, edge: usize, zero: u32, positive: Option<usize>) -> Result<bool> {
        let moving = (0..self.loops.len()).filter(|&index| !self.is_parallel[index]);
        let zero = zero & moving.map(|index| 1 << index).sum::<u32>();
        if positive.is_some_and(|index| self.is_parallel[index]) {
            return Ok(false);
        } else if let Some(&known) = self.pairs.borrow().get(&(edge, zero, positive)) {
            return Ok(known);
        }
        let distance = |index: usize| self.group.edges[edge].distance(&self.loops[index]);
        let equal =
            (0..self.loops.len()).filter(|index| zero & (1 << index) != 0).map(|index| distance(index).equals(0));
        let found = self.group.edges[edge].has(equal.chain(positive.map(|index| distance(index).at_least(1))))?;
        self.pairs.borrow_mut().insert((edge, zero, positive), found);
        Ok(found)
    }

    /// All loops but the given ones, as a mask.
    pub fn all_but(&self, except: &[Option<usize>]) -> u32 {
        (0..self.loops.len()).filter(|&index| !except.contains(&Some(index))).map(|index| 1 << index).sum()
    }

    /// The order of the pieces in the innermost loop, if the dependences allow these roles.
    fn order(&self, roles: Roles) -> Result<Option<Vec<usize>>> {
        // No dependence joins the lanes of a wavefront.
        let lane = roles.lane.filter(|_| !roles.is_wavefront);
        let mut counts = Vec::new();
        for (index, edge) in self.group.edges.iter().enumerate() {
            if edge.source == edge.sink && lane.is_some() && self.has_pairs(index, self.all_but(&[lane]), lane)? {
                return Ok(None);
            }
            counts.push(edge.source != edge.sink && self.has_pairs(index, self.all_but(&[lane]), None)?);
        }
        let components = self.group.components(|index| counts[index]);
        Ok((components.len() == self.group.pieces.len()).then(|| components.concat()))
    }

    /// The loops outside the strips and the inner loop, outermost first.
    pub fn outer_loops(&self, roles: Roles) -> Vec<usize> {
        let mask = self.all_but(&[Some(roles.inner), roles.lane, roles.row]);
        let mut outer: Vec<usize> = (0..self.loops.len()).filter(|index| mask & (1 << index) != 0).collect();
        outer.sort_by_key(|&index| match self.is_permutable || self.is_parallel[index] {
            true => (self.sums_along(index) && self.sums_along(roles.inner), std::cmp::Reverse(self.strides[index])),
            false => (true, std::cmp::Reverse(0)),
        });
        outer
    }

    /// Whether every store stays on one cell along a loop.
    pub fn sums_along(&self, index: usize) -> bool {
        self.planner.with_model(|model| {
            self.group.pieces.iter().zip(&self.directions).all(|(piece, own)| {
                let stores = piece.body.values().filter(|node| node.is_store()).filter_map(|node| node.access());
                stores.into_iter().all(|access| model.step(access, Some(&own[index])) == Step::Still)
            })
        })
    }

    /// The outer loops that go inside the register tile, as they too only add to its cells.
    pub fn summing_loops(&self, roles: Roles) -> Vec<usize> {
        let holds_sums = self.sums_along(roles.inner)
            && !roles.is_wavefront
            && [roles.lane, roles.jam()].into_iter().flatten().all(|index| self.is_parallel[index]);
        let outer = self.outer_loops(roles);
        let count = outer.iter().rev().take_while(|&&index| holds_sums && self.sums_along(index)).count();
        outer[outer.len() - count..].to_vec()
    }

    fn build(&self, choice: &Choice, order: &[usize]) -> Result<Plan> {
        let Choice { roles, shape, cost } = *choice;
        let mut descent = self.planner.descend(self.group);
        let summing = if shape == SCALAR { Vec::new() } else { self.summing_loops(roles) };
        let outer: Vec<usize> = self.outer_loops(roles).into_iter().filter(|index| !summing.contains(index)).collect();
        self.open_thread_strip(&mut descent, roles, &outer)?;
        outer.iter().try_for_each(|&index| descent.tile(&self.loops[index], 1))?;
        let mut inner = self.loops[roles.inner].clone();
        if let Some(lagging) = roles.lagging() {
            inner = inner.iter().zip(&self.loops[lagging]).map(|(own, lag)| own + lag).collect();
        }
        if shape == SCALAR {
            descent.open(&inner, 1, self.plain_kind(roles.inner, cost)?)?;
        } else {
            let along = |index: usize| if index == roles.inner { &inner } else { &self.loops[index] };
            let [row, lane] = [roles.row, roles.lane].map(|index| index.map(along));
            let loops: Vec<&Row> = summing.iter().map(|&index| &self.loops[index]).chain([&inner]).collect();
            descent.register_tile(shape, row, lane, &loops)?;
            // Scalar loops are slow enough for the hardware to keep up.
            if shape.width > 1 {
                descent.stream(self.streams(roles));
            }
        }

        let main = self.group.heaviest();
        let mut plan = Plan::leaves(order.iter().map(|&index| descent.group.pieces[index].clone()).collect(), cost);
        let used = [Some(roles.inner), roles.lane, roles.row].into_iter().flatten();
        let long = used.filter(|&index| self.extents[index] >= MIN_TRIPS.into());
        let trips = long.map(|index| self.trips(index, choice)).collect();
        let piece = &self.group.pieces[main];
        plan.needs = (!piece.is_pack).then(|| Needs::new(self.planner.scop, piece, trips)).transpose()?;
        if !piece.is_pack && cost > COLD_SHARE * self.planner.ideal_cost {
            let is_interchanged = self.directions[main][roles.inner].last() == Some(&0);
            let done = [
                (is_interchanged, Action::Interchanged),
                (roles.is_wavefront, Action::Wavefront),
                (roles.jam().is_some(), Action::Jammed),
                (shape.width > 1, Action::Vectorized),
            ];
            plan.actions.extend(done.into_iter().filter_map(|(applies, action)| applies.then_some(action)));
        }
        Ok(descent.close(plan))
    }

    fn trips(&self, index: usize, &Choice { roles, shape, .. }: &Choice) -> Trips {
        // The edges of a turned tile are slow, so full tiles must outnumber them.
        let is_turned = roles.row == Some(roles.inner);
        let usual = if is_turned { MIN_TRIPS.max(5 * shape.width).max(2 * shape.lanes()) } else { MIN_TRIPS };
        // A wavefront has such edges for as many steps as it has lanes, at both ends of every strip.
        let is_ramped = is_turned && roles.is_wavefront && index == roles.inner;
        let usual = if is_ramped { usual.max(12 * shape.lanes()) } else { usual };
        let least = match index {
            _ if roles.is_wavefront || shape.width == 1 || (is_turned && index == roles.inner) => usual,
            _ if is_turned => 2 * shape.lanes(),
            _ if Some(index) == roles.lane => 4,
            _ => 2,
        };
        let paid = if Some(index) == roles.lane { shape.lanes() } else { 1 };
        let mut trips = Trips { direction: self.directions[self.group.heaviest()][index].clone(), usual, least, paid };
        // Full tiles must also outnumber an edge that moves its cells one by one.
        if paid > 1 && shape.width > 1 && !self.can_mask(&trips.direction) {
            trips.raise_to(4 * shape.lanes());
        }
        trips
    }

    /// Whether the machine can mask all that the heaviest piece moves in lanes along `direction`.
    fn can_mask(&self, direction: &Direction) -> bool {
        let body = &self.group.pieces[self.group.heaviest()].body;
        self.planner.with_model(|model| {
            body.values().all(|node| {
                node.access().is_none_or(|access| model.step(access, Some(direction)) == Step::Still)
                    || model.machine.can_mask(node.moved_type(body).bytes())
            })
        })
    }

    /// The large arrays that the inner loop reads for the first time in a while.
    fn streams(&self, roles: Roles) -> IndexSet<ArrayId> {
        let (scope, mut streams) = (&self.group.scope, IndexSet::new());
        if scope.is_cached || self.extents[roles.inner] < MIN_STREAM {
            return streams;
        }
        let arrays = self.planner.arrays.borrow();
        for piece in &self.group.pieces {
            let is_large = |access: &&Access| {
                let (cells, moving) = span(piece, access);
                let is_swept =
                    moving.len() == piece.free_dims().len() || cells > f64::from(self.planner.machine.l2_bytes);
                arrays[access.array].is_memory() && moving.len() > 1 && is_swept
            };
            streams.extend(
                piece.body.values().filter_map(|node| node.access()).filter(is_large).map(|access| access.array),
            );
        }
        streams
    }

    /// If only the inner loop is parallel, gives each thread a strip of it.
    fn open_thread_strip(&self, descent: &mut Descent, roles: Roles, outer: &[usize]) -> Result<()> {
        const STRIP_BYTES: u32 = 2048;
        let strips = [roles.jam(), roles.lane.filter(|&lane| lane != roles.inner)];
        let is_served = outer.iter().copied().chain(strips.into_iter().flatten()).any(|index| self.is_parallel[index]);
        if descent.wants_threads() && !is_served && self.is_parallel[roles.inner] {
            let values = self.group.pieces.iter().flat_map(|piece| piece.body.values()).filter(|node| node.is_load());
            let narrowest = values.map(|node| node.ty.bytes()).min().unwrap_or(8).clamp(4, 8);
            descent.tile(&self.loops[roles.inner], STRIP_BYTES / narrowest)?;
        }
        Ok(())
    }

    fn plain_kind(&self, inner: usize, cost: f64) -> Result<LoopKind> {
        if cost < COLD_SHARE * self.planner.ideal_cost {
            return Ok(LoopKind::Cold);
        }
        // Contraction may give all iterations the same scratch cell.
        let stores = self.group.pieces.iter().flat_map(|piece| piece.body.values()).filter(|node| node.is_store());
        let mut is_independent = stores
            .filter_map(|node| node.access())
            .all(|access| self.planner.arrays.borrow()[access.array].is_memory());
        for edge in 0..self.group.edges.len() {
            is_independent = is_independent && !self.has_pairs(edge, self.all_but(&[Some(inner)]), Some(inner))?;
        }
        Ok(if is_independent { LoopKind::Independent } else { LoopKind::Sequential })
    }

    /// Whether some access jumps to another cache line in each iteration of the inner loop or each lane.
    pub fn has_jumps(&self, roles: Roles) -> bool {
        self.planner.with_model(|model| {
            self.group.pieces.iter().zip(&self.directions).any(|(piece, own)| {
                let jumps = |access| {
                    [Some(roles.inner), roles.lane]
                        .into_iter()
                        .flatten()
                        .any(|index| model.step(access, Some(&own[index])) == Step::Far)
                };
                piece.body.values().filter_map(|node| node.access()).any(jumps)
            })
        })
    }
}

/// `row` with the offset of an enclosing tiling along it, so that strips do not straddle tiles.
fn aligned(group: &Group, row: Row) -> Row {
    let offset = |(piece, aff): (&super::group::Piece, &Aff)| Some(piece.reduce(&(&piece.tiling_of(aff)?.row - aff)));
    let offsets: Vec<Option<Aff>> = group.pieces.iter().zip(&row).map(offset).collect();
    match &offsets[0] {
        Some(shift) if offsets.iter().all(|other| *other == offsets[0]) => row.iter().map(|aff| aff + shift).collect(),
        _ => row,
    }
}

impl Descent {
    /// Opens the strip loops of a register tile and its `loops`, and settles its rows and lanes. If
    /// either run along the last of `loops`, that loop steps over whole strips.
    pub(super) fn register_tile(
        &mut self,
        shape: RegisterTile,
        row: Option<&Row>,
        lane: Option<&Row>,
        loops: &[&Row],
    ) -> Result<()> {
        let mut starts = [None, None];
        for (start, (along, count)) in starts.iter_mut().zip([(row, shape.rows), (lane, shape.lanes())]) {
            let Some(along) = along.filter(|along| loops.last() != Some(along)) else { continue };
            let enclosing = |(piece, aff): (&super::group::Piece, &Aff)| {
                piece
                    .tiling_of(aff)
                    .filter(|tiling| tiling.size == count && piece.reduce(&tiling.row) == piece.reduce(aff))
                    .map(|tiling| tiling.index.clone())
            };
            let known: Vec<Option<Aff>> = self.group.pieces.iter().zip(along).map(enclosing).collect();
            *start = known[0].clone().filter(|_| known.iter().all(|other| *other == known[0]));
            if start.is_none() {
                *start = Some(counter(self.group.depth));
                self.tile(along, count)?;
            }
        }
        // Nothing asks about dependences from here on.
        self.group.edges.clear();
        for (index, &along) in loops.iter().enumerate() {
            let strip = [row, lane].iter().position(|&own| own == Some(along));
            strip.inspect(|&at| starts[at] = Some(counter(self.group.depth)));
            let kind = if index == 0 { LoopKind::Tiled(shape) } else { LoopKind::Sequential };
            self.open(along, strip.map_or(1, |at| [shape.rows, shape.lanes()][at]), kind)?;
        }
        for (offset, (along, count)) in [(row, shape.rows), (lane, shape.lanes())].into_iter().enumerate() {
            let position = counter(self.group.depth + offset);
            match along.zip(starts[offset].as_ref()) {
                Some((along, start)) => self.group.fix(along, &(start * i64::from(count) + position))?,
                None => self.group.fix(&self.group.uniform(Aff::default()), &position)?,
            }
        }
        Ok(())
    }
}
