//! Lists and prices the ways to use the loops of a perfect nest.
//!
//! One loop becomes the *inner* loop. Another, or that one, may give the *lanes* of vectors, and a
//! third the *rows* of unroll-and-jam. Where the lanes lie far apart in memory, the rows may instead
//! be steps of the inner loop, which makes a block that is *transposed* in registers. As a *wavefront*,
//! each lane, or else each row, lags one iteration behind the one before, which frees those that
//! depend on each other.

use super::nest::{Nest, Roles};
use crate::Action;
use crate::plan::{Direction, PieceId, Result, linear_part};
use crate::target::{Cycles, Family, InnerLoop, SCALAR, Stride, Walk, code_cycles, padding};
use crate::vectors::sums_narrow_integers;
use conure_polyhedra::{Aff, budget};
use conure_scop_model::RegisterTile;
use cranelift_entity::PrimaryMap;

const ROW_COUNTS: [u32; 4] = [2, 4, 8, 16];
const MAX_JAM: u32 = 8;
const VECTOR_COUNTS: [u32; 4] = [1, 2, 3, 4];
/// In a tile of fewer strips, those at its borders are most of them.
const FEW_STRIPS: u32 = 4;
/// A strip at the edge runs under masks, and takes as long as so many whole ones.
const EDGE_SLOWNESS: f64 = 2.0;
/// The most lanes that each have a row of their own, unless one vector has more. Each takes an address, and a prefetch.
const MAX_SCATTERED_LANES: u32 = 16;
/// The most nodes in the unrolled body of a tile.
const MAX_UNROLLED_NODES: usize = 400;
/// The steps of the budget that it takes to price one node in one role.
const PRICING_STEPS: u64 = 100;

#[derive(Clone, Copy, Debug)]
pub(in crate::strategy) struct Choice {
    pub roles: Roles,
    pub shape: RegisterTile,
    pub cycles: Cycles,
}

impl Nest<'_> {
    /// Every role of the loops with its best shape, cheapest first.
    pub(super) fn choices(&self) -> Result<Vec<Choice>> {
        let mut can_tile = true;
        for piece in self.group.pieces.values() {
            let conjunctions = piece.domain.constraints()?;
            let is_linear = |aff: &Aff| !piece.moves(&(aff - linear_part(aff)));
            can_tile &= conjunctions.len() == 1 && conjunctions[0].iter().all(|bound| is_linear(&bound.aff));
        }
        let nodes: usize = self.group.pieces.values().map(|piece| piece.body.len()).sum();
        let mut choices = Vec::new();
        let mut all = self.roles(can_tile);
        // Problems that lie side by side stay in their lanes.
        if let Some(lanes) = self.lanes_of_batch() {
            all.retain(|roles| roles.lane.is_none_or(|lane| lane == lanes));
        }
        for roles in all {
            let width = self.model().vector_width(self.bodies(roles));
            if roles.lane.is_none() || width.is_some() {
                budget::spend(PRICING_STEPS * nodes as u64)?;
                choices.extend(self.cheapest(roles, self.shapes(roles, width, nodes)?, nodes)?);
            }
        }
        choices.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        Ok(choices)
    }

    fn roles(&self, can_tile: bool) -> Vec<Roles> {
        let (count, allows) = (self.loops.len(), |action| self.context.options.allows(action));
        let can_move = |index: &usize| self.is_permutable || self.is_parallel[*index];
        let last_fixed = (0..count).rfind(|index| !can_move(index));
        let none_or_any = |is_allowed: bool| {
            let any = (0..if is_allowed { count } else { 0 }).rev().filter(can_move);
            [None].into_iter().chain(any.map(Some))
        };
        let inners = (0..count).rev().filter(|index| can_move(index) || Some(*index) == last_fixed);
        let mut all = Vec::new();
        for inner in inners.take(if allows(Action::Interchanged) { count } else { 1 }) {
            for lane in none_or_any(can_tile && allows(Action::Vectorized)) {
                let plain = Roles { inner, lane, row: None, is_wavefront: false };
                all.push(plain);
                if lane.is_some_and(|lane| lane != inner && self.needs_transposing(inner, lane)) {
                    all.push(Roles { row: Some(inner), ..plain });
                }
                let rows = none_or_any(can_tile && allows(Action::Jammed)).flatten();
                all.extend(
                    rows.filter(|&row| Some(row) != lane && row != inner).map(|row| Roles { row: Some(row), ..plain }),
                );
            }
        }
        if allows(Action::Wavefront) {
            let is_stuck = |roles: &&Roles| match roles.lane {
                None => roles.row.is_some_and(|row| !self.is_parallel[row]),
                Some(lane) => roles.row == Some(roles.inner) && !self.is_parallel[lane],
            };
            let wavefronts: Vec<Roles> =
                all.iter().filter(is_stuck).map(|&roles| Roles { is_wavefront: true, ..roles }).collect();
            all.extend(wavefronts);
        }
        all
    }

    /// Whether some access is contiguous along `inner` and jumps along `lane`.
    fn needs_transposing(&self, inner: usize, lane: usize) -> bool {
        self.strides(inner).zip(self.strides(lane)).any(|strides| matches!(strides, (Stride::Near(_), Stride::Far)))
    }

    fn shapes(&self, roles: Roles, width: Option<u32>, nodes: usize) -> Result<Vec<RegisterTile>> {
        let asked = self.context.options.register_tile;
        let counts = |applies: bool, asked: Option<u32>, usual: &[u32]| match (applies, asked) {
            (false, _) => vec![1],
            (true, Some(count)) => vec![count],
            (true, None) => usual.to_vec(),
        };
        let along = |lane: usize| {
            self.model().lane_width(self.bodies(roles).zip(self.directions.values().map(|all| &all[lane])))
        };
        let mut width = roles.lane.zip(width).map_or(1, |(lane, width)| along(lane).unwrap_or(width));
        // The back end adds the terms of narrow integers in pairs, so two vectors of their sums take one register.
        if self.sums_lanes(roles)? && self.bodies(roles).all(sums_narrow_integers) {
            width *= 2;
            // A dot product of AArch64 takes a whole vector of bytes.
            if self.context.machine.family() == Family::Neon {
                width = width.max(self.context.machine.vector_bytes);
            }
        }
        while width > 2 && asked.is_none() && self.straddles(roles.lane, width) {
            width /= 2;
        }
        let rows = counts(roles.row.is_some(), asked.map(|(rows, _)| rows), &ROW_COUNTS);
        let vectors = counts(width > 1, asked.map(|(_, vectors)| vectors), &VECTOR_COUNTS);
        // A strip of problems is as wide as suits its other loops.
        let is_scattered = self.group.scope.lanes.is_none()
            && roles.lane.is_some_and(|lane| self.strides(lane).any(|stride| stride == Stride::Far));
        let is_useful = |shape: &RegisterTile| {
            let copies = (shape.rows * shape.vectors) as usize;
            // Each vector of a wavefront waits for its own last step, so it takes more of them to keep busy.
            let room = if roles.is_wavefront { 2 } else { 1 };
            let has_few_rows = !is_scattered || shape.vectors == 1 || shape.lanes() <= room * MAX_SCATTERED_LANES;
            let is_small = has_few_rows && (copies == 1 || nodes * copies <= room as usize * MAX_UNROLLED_NODES);
            let has_usual_rows =
                if roles.row == Some(roles.inner) { shape.can_transpose() } else { shape.rows <= MAX_JAM };
            let straddles = self.straddles(roles.lane, shape.lanes()) || self.straddles(roles.row, shape.rows);
            // A plain loop has no rows or lanes to stand for another loop.
            let fills_roles = *shape != SCALAR || roles.row.or(roles.lane).is_none_or(|index| index == roles.inner);
            fills_roles && (asked.is_some() || (is_small && has_usual_rows && !straddles))
        };
        let all =
            rows.iter().flat_map(|&rows| vectors.iter().map(move |&vectors| RegisterTile { rows, vectors, width }));
        Ok(all.filter(is_useful).collect())
    }

    /// Whether strips of `count` iterations of a loop would keep crossing the borders of a narrow tile around them.
    fn straddles(&self, index: Option<usize>, count: u32) -> bool {
        let main = self.group.heaviest();
        let tiling = index.and_then(|index| self.group.pieces[main].tiling_of(&self.loops[index][main]));
        // Asked tiles get the vectors that other sizes would.
        self.context.options.asked_tile_size(0).is_none()
            && tiling.is_some_and(|tiling| tiling.size % count != 0 && tiling.size < FEW_STRIPS * count)
    }

    fn cheapest(&self, roles: Roles, shapes: Vec<RegisterTile>, nodes: usize) -> Result<Option<Choice>> {
        let directions: PrimaryMap<_, _> = self.directions.values().map(|unskewed| skewed(unskewed, roles)).collect();
        let mut inner = self.inner_loop(roles, &directions)?;
        let by_llvm = self.reduction_shape(roles, &inner.walks)?;
        if by_llvm.is_some() {
            inner.walks.values_mut().for_each(|walk| walk.lane = Some(walk.inner));
        }
        let weight = self.group.pieces[self.group.heaviest()].weight;
        let idle = |index: Option<usize>, count: u32| match index {
            Some(index) if index != roles.inner => padding(self.extents[index], count),
            _ => 1.0,
        };
        let model = self.model();
        let pricer = model.pricer(&inner, &self.group.scope);
        let price = |shape: RegisterTile| {
            let each = pricer.per_instance(by_llvm.unwrap_or(shape))?;
            let in_rows = roles.jam().map_or(1.0, |row| with_edge(self.extents[row], shape.rows));
            let running = idle(roles.lane, shape.lanes()) * (in_rows * Cycles::of(weight, each));
            let code = code_cycles(self.context.machine, nodes, shape, self.context.ideal_cycles);
            Some(Choice { roles, shape, cycles: running + self.context.options.rarity() * code })
        };
        Ok(shapes.into_iter().filter_map(price).min_by(|a, b| a.cycles.total_cmp(&b.cycles)))
    }

    /// What the cost model needs to know of the inner loop, but for its shape.
    fn inner_loop<'d>(
        &'d self,
        roles: Roles,
        directions: &'d PrimaryMap<PieceId, Vec<Direction>>,
    ) -> Result<InnerLoop<'d>> {
        let outer =
            roles.lane.filter(|&lane| lane != roles.inner).or(roles.row).or(self.outer_loops(roles).last().copied());
        let mut walks = PrimaryMap::new();
        for (body, directions) in self.bodies(roles).zip(directions.values()) {
            let [row, lane, outer] = [roles.row, roles.lane, outer].map(|index| index.map(|index| &directions[index]));
            walks.push(Walk { body, inner: &directions[roles.inner], row, lane, outer, recurrences: Vec::new() });
        }
        let outer_trips: f64 = self.summing_loops(roles).iter().map(|&index| self.extents[index]).product();
        let mut inner = InnerLoop::new(walks, outer_trips * self.extents[roles.inner]);
        inner.is_wavefront = roles.is_wavefront;
        inner.sums_lanes = self.sums_lanes(roles)?;
        for (index, edge) in self.group.edges.iter().enumerate() {
            let Some(load) = edge.load else { continue };
            let is_carried = |along: Option<usize>| along.map_or(Ok(false), |along| self.is_carried(index, along));
            if (roles.lane != Some(roles.inner) || inner.sums_lanes)
                && (is_carried(Some(roles.inner))? || roles.is_wavefront && is_carried(roles.lane)?)
            {
                inner.walks[edge.sink].recurrences.push(load);
            }
            inner.stalls += usize::from(edge.source != edge.sink && is_carried(roles.lane)?);
            if let Some((row, lane)) = roles.jam().zip(roles.lane).filter(|_| !roles.is_wavefront) {
                let [by_row, by_lane] = [row, lane].map(|along| edge.distance(&self.loops[along]));
                let is_askew = !self.is_parallel[lane] && edge.has([by_row.equals(1), by_lane.equals(1)])?;
                inner.row_stalls += usize::from(is_askew);
            }
            inner.has_serial_rows |= !roles.is_wavefront && is_carried(roles.jam())?;
        }
        Ok(inner)
    }

    /// The shape in which LLVM vectorizes the inner loop, if it carries only sums that may be reordered.
    fn reduction_shape(&self, roles: Roles, walks: &PrimaryMap<PieceId, Walk>) -> Result<Option<RegisterTile>> {
        let is_left_to_llvm = roles.lane.is_none() && roles.row.is_none() && self.only_reduces(roles.inner)?;
        Ok(if is_left_to_llvm { self.model().llvm_shape(walks) } else { None })
    }
}

/// The cost of a loop in strips of so many rows, over that of its iterations in whole strips.
fn with_edge(extent: f64, rows: u32) -> f64 {
    let strips = extent / f64::from(rows);
    if strips < FEW_STRIPS.into() && strips.fract() > 0.0 {
        (strips.floor() + EDGE_SLOWNESS) / strips
    } else {
        padding(extent, rows)
    }
}

/// The directions of a piece's loops, once a wavefront has skewed them.
fn skewed(directions: &[Direction], roles: Roles) -> Vec<Direction> {
    let mut skewed = directions.to_vec();
    if let Some(lagging) = roles.lagging() {
        skewed[lagging] =
            directions[lagging].iter().zip(&directions[roles.inner]).map(|(step, inner)| step - inner).collect();
    }
    skewed
}
