//! Orders the loops of a perfect nest, and picks its register tile.
//!
//! One loop becomes the *inner* loop. Another, or that one, may give the *lanes* of vectors, and a
//! third the *rows* of unroll-and-jam. As a *wavefront*, each row lags one iteration behind the row
//! before, which frees rows that depend on each other. Every combination is priced, and the cheapest
//! that the dependences allow wins.

use super::cost::{InnerLoop, Model, SCALAR, Step, Walk};
use super::group::{Direction, Group, Row, counter, linear_part};
use super::tree::{Descent, Needs, Plan};
use super::{CODE_PRICE, Planner};
use crate::Action;
use conure_polyhedra::{Aff, Result};
use conure_scop_model::{LoopKind, RegisterTile};
use std::cell::RefCell;
use std::collections::HashMap;

const ROW_COUNTS: [u32; 3] = [2, 4, 8];
const VECTOR_COUNTS: [u32; 4] = [1, 2, 3, 4];
/// The most nodes in the unrolled body of a tile.
const MAX_UNROLLED_NODES: usize = 400;
/// The trip count from which a loop is worth rearranging.
const MIN_TRIPS: u32 = 16;
/// A nest with less than this share of the cycles is left in plain loops.
const COLD_SHARE: f64 = 2e-3;

/// The roles of a nest's loops, by index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Roles {
    pub inner: usize,
    pub lane: Option<usize>,
    pub row: Option<usize>,
    pub is_wavefront: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Choice {
    pub roles: Roles,
    pub shape: RegisterTile,
    pub cost: f64,
}

/// Loops that each move every piece, and together settle all instances.
pub(super) struct Nest<'a> {
    planner: &'a Planner<'a>,
    pub group: &'a Group,
    pub loops: Vec<Row>,
    /// Otherwise only the parallel loops may move.
    pub is_permutable: bool,
    is_parallel: Vec<bool>,
    /// By piece, then by loop.
    directions: Vec<Vec<Direction>>,
    extents: Vec<f64>,
    /// How far the addresses jump along each loop.
    strides: Vec<u32>,
    /// Answers of [`Nest::has_pairs`].
    pairs: RefCell<HashMap<(usize, u32, Option<usize>), bool>>,
}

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
        if let Some(refused) = refused.filter(|refused| refused.cost < 0.6 * choice.cost) {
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
        let in_one_iteration = self.all_but(&[roles.lane, roles.row.filter(|_| !roles.is_wavefront)]);
        let mut counts = Vec::new();
        for (index, edge) in self.group.edges.iter().enumerate() {
            if edge.source == edge.sink
                && roles.lane.is_some()
                && self.has_pairs(index, self.all_but(&[roles.lane]), roles.lane)?
            {
                return Ok(None);
            }
            counts.push(edge.source != edge.sink && self.has_pairs(index, in_one_iteration, None)?);
        }
        let components = self.group.components(|index| counts[index]);
        Ok((components.len() == self.group.pieces.len()).then(|| components.concat()))
    }

    /// The loops outside the strips and the inner loop, outermost first.
    fn outer_loops(&self, roles: Roles) -> Vec<usize> {
        let mask = self.all_but(&[Some(roles.inner), roles.lane, roles.row]);
        let mut outer: Vec<usize> = (0..self.loops.len()).filter(|index| mask & (1 << index) != 0).collect();
        outer.sort_by_key(|&index| match self.is_permutable || self.is_parallel[index] {
            true => (self.sums_along(index) && self.sums_along(roles.inner), std::cmp::Reverse(self.strides[index])),
            false => (true, std::cmp::Reverse(0)),
        });
        outer
    }

    /// Whether every store stays on one cell along a loop.
    fn sums_along(&self, index: usize) -> bool {
        self.planner.with_model(|model| {
            self.group.pieces.iter().zip(&self.directions).all(|(piece, own)| {
                let stores = piece.body.values().filter(|node| node.is_store()).filter_map(|node| node.access());
                stores.into_iter().all(|access| model.step(access, Some(&own[index])) == Step::Still)
            })
        })
    }

    /// The outer loops that go inside the register tile, as they too only add to its cells.
    fn summing_loops(&self, roles: Roles) -> Vec<usize> {
        let holds_sums = self.sums_along(roles.inner)
            && !roles.is_wavefront
            && [roles.lane, roles.row].into_iter().flatten().all(|index| self.is_parallel[index]);
        let outer = self.outer_loops(roles);
        let count = outer.iter().rev().take_while(|&&index| holds_sums && self.sums_along(index)).count();
        outer[outer.len() - count..].to_vec()
    }

    fn roles(&self, can_tile: bool, can_vectorize: bool) -> Vec<Roles> {
        let count = self.loops.len();
        let can_move = |index: &usize| self.is_permutable || self.is_parallel[*index];
        let last_fixed = (0..count).rfind(|index| !can_move(index));
        let optional = |allowed: bool| {
            [None].into_iter().chain((0..count).rev().filter(can_move).filter(move |_| allowed).map(Some))
        };
        let mut all = Vec::new();
        for inner in (0..count).rev().filter(|index| can_move(index) || Some(*index) == last_fixed) {
            for (lane, row) in optional(can_vectorize).flat_map(|lane| optional(can_tile).map(move |row| (lane, row))) {
                if row.is_none() || (row != lane && row != Some(inner)) {
                    all.push(Roles { inner, lane, row, is_wavefront: false });
                    let is_stuck = lane.is_none() && row.is_some_and(|row| !self.is_parallel[row]);
                    all.extend(is_stuck.then_some(Roles { inner, lane, row, is_wavefront: true }));
                }
            }
        }
        all
    }

    /// Every role of the loops with its best shape, cheapest first.
    fn choices(&self) -> Result<Vec<Choice>> {
        let mut can_tile = true;
        for piece in &self.group.pieces {
            let constraints = piece.domain.constraints()?;
            let is_plain = |aff: &Aff| !piece.moves(&(aff - linear_part(aff)));
            can_tile &=
                constraints.len() == 1 && constraints.iter().flatten().all(|constraint| is_plain(&constraint.aff));
        }
        let bodies = || self.group.pieces.iter().map(|piece| &*piece.body);
        let width = self.planner.with_model(|model| model.vector_width(bodies())).filter(|_| can_tile);
        let nodes: usize = bodies().map(|body| body.len()).sum();
        let mut choices = Vec::new();
        for roles in self.roles(can_tile, width.is_some()) {
            conure_polyhedra::budget::spend(100 * nodes as u64)?;
            let rows = if roles.row.is_some() { &ROW_COUNTS[..] } else { &[1] };
            let (vectors, width) =
                width.filter(|_| roles.lane.is_some()).map_or((&[1][..], 1), |width| (&VECTOR_COUNTS[..], width));
            let shapes =
                rows.iter().flat_map(|&rows| vectors.iter().map(move |&vectors| RegisterTile { rows, vectors, width }));
            let shapes = shapes.filter(|shape| {
                shape.rows * shape.vectors == 1 || nodes * (shape.rows * shape.vectors) as usize <= MAX_UNROLLED_NODES
            });
            choices.extend(self.cheapest(roles, shapes, nodes)?);
        }
        choices.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        Ok(choices)
    }

    fn cheapest(
        &self,
        roles: Roles,
        shapes: impl Iterator<Item = RegisterTile>,
        nodes: usize,
    ) -> Result<Option<Choice>> {
        let lagging = |own: &Vec<Direction>| {
            let lag = |(step, inner): (&i64, &i64)| step - inner * i64::from(roles.is_wavefront);
            roles.row.map(|row| own[row].iter().zip(&own[roles.inner]).map(lag).collect::<Direction>())
        };
        let row_directions: Vec<Option<Direction>> = self.directions.iter().map(lagging).collect();
        let outer =
            roles.lane.filter(|&lane| lane != roles.inner).or(roles.row).or(self.outer_loops(roles).last().copied());
        let mut walks = Vec::new();
        for ((piece, own), row) in self.group.pieces.iter().zip(&self.directions).zip(&row_directions) {
            let (lane, outer) = (roles.lane.map(|lane| &own[lane]), outer.map(|outer| &own[outer]));
            walks.push(Walk {
                body: &piece.body,
                inner: &own[roles.inner],
                row: row.as_ref(),
                lane,
                outer,
                recurrences: Vec::new(),
            });
        }
        let mut has_serial_rows = false;
        for (index, edge) in self.group.edges.iter().enumerate() {
            let Some(load) = edge.load else { continue };
            if roles.lane != Some(roles.inner)
                && self.has_pairs(index, self.all_but(&[Some(roles.inner)]), Some(roles.inner))?
            {
                walks[edge.sink].recurrences.push(load);
            }
            has_serial_rows |= roles.row.is_some()
                && !roles.is_wavefront
                && self.has_pairs(index, self.all_but(&[roles.row]), roles.row)?;
        }
        let trips = self.summing_loops(roles).iter().map(|&index| self.extents[index]).product::<f64>()
            * self.extents[roles.inner];
        let mut inner = InnerLoop { walks, shape: SCALAR, trips, has_serial_rows };
        let weight = self.group.pieces[self.group.heaviest()].weight;
        let price = |shape: RegisterTile| {
            inner.shape = shape;
            let waste = |index: Option<usize>, count: u32| {
                let extent =
                    index.filter(|&index| index != roles.inner).map_or(count.into(), |index| self.extents[index]);
                (extent / f64::from(count)).ceil() * f64::from(count) / extent
            };
            let cycles = self.planner.with_model(|model| model.per_instance(&inner, &self.group.scope))?;
            let code = nodes as f64 * if shape == SCALAR { 1.0 } else { f64::from(3 * shape.rows * shape.vectors) };
            let cost = weight * cycles * waste(roles.row, shape.rows) * waste(roles.lane, shape.lanes());
            Some(Choice { roles, shape, cost: cost + code * CODE_PRICE * self.planner.ideal_cost })
        };
        Ok(shapes.filter_map(price).min_by(|a, b| a.cost.total_cmp(&b.cost)))
    }

    fn build(&self, choice: &Choice, order: &[usize]) -> Result<Plan> {
        let Choice { roles, shape, cost } = *choice;
        let mut descent = self.planner.descend(self.group);
        let summing = if shape == SCALAR { Vec::new() } else { self.summing_loops(roles) };
        let outer: Vec<usize> = self.outer_loops(roles).into_iter().filter(|index| !summing.contains(index)).collect();
        self.open_thread_strip(&mut descent, roles, &outer)?;
        outer.iter().try_for_each(|&index| descent.tile(&self.loops[index], 1))?;
        let mut inner = self.loops[roles.inner].clone();
        if let Some(row) = roles.row.filter(|_| roles.is_wavefront) {
            inner = inner.iter().zip(&self.loops[row]).map(|(own, lag)| own + lag).collect();
        }
        if shape == SCALAR {
            descent.open(&inner, 1, self.plain_kind(roles.inner, cost)?)?;
        } else {
            let [row, lane] = [roles.row, roles.lane].map(|index| index.map(|index| &self.loops[index]));
            let loops: Vec<&Row> = summing.iter().map(|&index| &self.loops[index]).chain([&inner]).collect();
            descent.register_tile(shape, row, lane, &loops)?;
        }

        let main = self.group.heaviest();
        let mut plan = Plan::leaves(order.iter().map(|&index| descent.group.pieces[index].clone()).collect(), cost);
        let used = [Some(roles.inner), roles.lane, roles.row]
            .into_iter()
            .flatten()
            .filter(|&index| self.extents[index] >= MIN_TRIPS.into());
        let trips = used.map(|index| (self.directions[main][index].clone(), MIN_TRIPS)).collect();
        let piece = &self.group.pieces[main];
        plan.needs = (!piece.is_pack).then_some(Needs { statement: piece.statement, weight: piece.weight, trips });
        if !piece.is_pack && cost > COLD_SHARE * self.planner.ideal_cost {
            let is_interchanged = self.directions[main][roles.inner].last() == Some(&0);
            let done = [
                (is_interchanged, Action::Interchanged),
                (roles.is_wavefront, Action::Wavefront),
                (shape.rows > 1, Action::Jammed),
                (shape.width > 1, Action::Vectorized),
            ];
            plan.actions.extend(done.into_iter().filter_map(|(applies, action)| applies.then_some(action)));
        }
        Ok(descent.close(plan))
    }

    /// If only the inner loop is parallel, gives each thread a strip of it.
    fn open_thread_strip(&self, descent: &mut Descent, roles: Roles, outer: &[usize]) -> Result<()> {
        const STRIP: u32 = 256;
        let strips = [roles.row, roles.lane.filter(|&lane| lane != roles.inner)];
        let is_served = outer.iter().copied().chain(strips.into_iter().flatten()).any(|index| self.is_parallel[index]);
        if descent.wants_threads() && !is_served && self.is_parallel[roles.inner] {
            descent.tile(&self.loops[roles.inner], STRIP)?;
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
    /// the lanes run along the last of `loops`, that loop steps over whole strips.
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
            let is_strip = Some(along) == lane;
            if is_strip {
                starts[1] = Some(counter(self.group.depth));
            }
            self.open(
                along,
                if is_strip { shape.lanes() } else { 1 },
                if index == 0 { LoopKind::Tiled(shape) } else { LoopKind::Sequential },
            )?;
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
