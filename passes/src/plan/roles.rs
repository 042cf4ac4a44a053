//! Lists and prices the ways to use the loops of a perfect nest.
//!
//! One loop becomes the *inner* loop. Another, or that one, may give the *lanes* of vectors, and a
//! third the *rows* of unroll-and-jam. Where the lanes lie far apart in memory, the rows may instead
//! be steps of the inner loop, which makes a block that is *turned* in registers. As a *wavefront*,
//! each lane, or else each row, lags one iteration behind the one before, which frees those that
//! depend on each other.

use super::CODE_PRICE;
use super::cost::{InnerLoop, SCALAR, Step, Walk};
use super::group::{Direction, linear_part};
use super::nest::Nest;
use crate::Action;
use conure_polyhedra::{Aff, Result};
use conure_scop_model::RegisterTile;
use conure_scop_model::dependence::Reduction;

const ROW_COUNTS: [u32; 4] = [2, 4, 8, 16];
const MAX_JAM: u32 = 8;
const VECTOR_COUNTS: [u32; 4] = [1, 2, 3, 4];
/// The most nodes in the unrolled body of a tile.
const MAX_UNROLLED_NODES: usize = 400;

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

impl Roles {
    /// The outer loop that is unrolled and jammed.
    pub fn jam(self) -> Option<usize> {
        self.row.filter(|&row| row != self.inner)
    }

    /// The loop along which a wavefront lags.
    pub fn lagging(self) -> Option<usize> {
        self.lane.or(self.row).filter(|_| self.is_wavefront)
    }
}

impl Nest<'_> {
    fn roles(&self, can_tile: bool, can_vectorize: bool) -> Vec<Roles> {
        let (count, allows) = (self.loops.len(), |action| self.planner.options.allows(action));
        let can_move = |index: &usize| self.is_permutable || self.is_parallel[*index];
        let last_fixed = (0..count).rfind(|index| !can_move(index));
        let optional = |allowed: bool| {
            [None].into_iter().chain((0..count).rev().filter(can_move).filter(move |_| allowed).map(Some))
        };
        let inners = (0..count).rev().filter(|index| can_move(index) || Some(*index) == last_fixed);
        let mut all = Vec::new();
        for inner in inners.take(if allows(Action::Interchanged) { count } else { 1 }) {
            let lanes = optional(can_vectorize && allows(Action::Vectorized));
            for (lane, row) in lanes.flat_map(|lane| optional(can_tile).map(move |row| (lane, row))) {
                if row.is_none() || (row != lane && row != Some(inner) && allows(Action::Jammed)) {
                    all.push(Roles { inner, lane, row, is_wavefront: false });
                }
                if row.is_none() && lane.is_some_and(|lane| lane != inner && self.turns(inner, lane)) {
                    all.push(Roles { inner, lane, row: Some(inner), is_wavefront: false });
                }
            }
        }
        let is_stuck = |roles: &&Roles| match roles.lane {
            None => roles.row.is_some_and(|row| !self.is_parallel[row]),
            Some(lane) => roles.row == Some(roles.inner) && !self.is_parallel[lane],
        };
        let stuck = all.iter().filter(is_stuck).filter(|_| allows(Action::Wavefront));
        let wavefronts: Vec<Roles> = stuck.map(|&roles| Roles { is_wavefront: true, ..roles }).collect();
        [all, wavefronts].concat()
    }

    /// Whether some access is contiguous along `inner` and jumps along `lane`.
    fn turns(&self, inner: usize, lane: usize) -> bool {
        self.planner.with_model(|model| {
            self.group.pieces.iter().zip(&self.directions).any(|(piece, own)| {
                piece.body.values().filter_map(|node| node.access()).any(|access| {
                    matches!(model.step(access, Some(&own[inner])), Step::Near(_))
                        && model.step(access, Some(&own[lane])) == Step::Far
                })
            })
        })
    }

    /// Every role of the loops with its best shape, cheapest first.
    pub fn choices(&self) -> Result<Vec<Choice>> {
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
            choices.extend(self.cheapest(roles, self.shapes(roles, width, nodes), nodes)?);
        }
        choices.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        Ok(choices)
    }

    fn shapes(&self, roles: Roles, width: Option<u32>, nodes: usize) -> Vec<RegisterTile> {
        let asked = self.planner.options.register_tile;
        let counts = |applies: bool, asked: Option<u32>, usual: &[u32]| match applies {
            true => asked.map_or(usual.to_vec(), |count| vec![count]),
            false => vec![1],
        };
        let width = width.filter(|_| roles.lane.is_some()).unwrap_or(1);
        let rows = counts(roles.row.is_some(), asked.map(|(rows, _)| rows), &ROW_COUNTS);
        let vectors = counts(width > 1, asked.map(|(_, vectors)| vectors), &VECTOR_COUNTS);
        let all =
            rows.iter().flat_map(|&rows| vectors.iter().map(move |&vectors| RegisterTile { rows, vectors, width }));
        let is_useful = |shape: &RegisterTile| {
            let copies = (shape.rows * shape.vectors) as usize;
            let is_small = copies == 1 || nodes * copies <= MAX_UNROLLED_NODES;
            let can_turn = roles.row == Some(roles.inner) && shape.can_turn();
            let is_usual = is_small && (can_turn || (roles.row != Some(roles.inner) && shape.rows <= MAX_JAM));
            // A plain loop has no rows or lanes to stand for another loop.
            (asked.is_some() || is_usual)
                && (*shape != SCALAR || roles.row.or(roles.lane).is_none_or(|it| it == roles.inner))
        };
        all.filter(is_useful).collect()
    }

    /// The lanes with which LLVM vectorizes the inner loop, if it carries only sums that may be reordered.
    fn reduction_width(&self, roles: Roles, walks: &[Walk]) -> Result<Option<u32>> {
        if roles.lane.is_some() || roles.row.is_some() || !self.sums_along(roles.inner) {
            return Ok(None);
        }
        for (index, edge) in self.group.edges.iter().enumerate() {
            let piece = &self.group.pieces[edge.sink];
            let reductions = Reduction::in_body(&piece.body);
            let is_chain = edge.source == edge.sink
                && reductions.len() == piece.body.values().filter(|node| node.is_store()).count()
                && edge.load.is_none_or(|load| reductions.iter().any(|reduction| reduction.load == load));
            if !is_chain && self.has_pairs(index, self.all_but(&[Some(roles.inner)]), Some(roles.inner))? {
                return Ok(None);
            }
        }
        Ok(self.planner.with_model(|model| model.llvm_width(walks)))
    }

    fn cheapest(&self, roles: Roles, shapes: Vec<RegisterTile>, nodes: usize) -> Result<Option<Choice>> {
        let skewed = |own: &Vec<Direction>| {
            let mut own = own.clone();
            if let Some(lagging) = roles.lagging() {
                own[lagging] = own[lagging].iter().zip(&own[roles.inner]).map(|(step, inner)| step - inner).collect();
            }
            own
        };
        let directions: Vec<Vec<Direction>> = self.directions.iter().map(skewed).collect();
        let outer =
            roles.lane.filter(|&lane| lane != roles.inner).or(roles.row).or(self.outer_loops(roles).last().copied());
        let mut walks = Vec::new();
        for (piece, own) in self.group.pieces.iter().zip(&directions) {
            let [row, lane, outer] = [roles.row, roles.lane, outer].map(|index| index.map(|index| &own[index]));
            walks.push(Walk { body: &piece.body, inner: &own[roles.inner], row, lane, outer, recurrences: Vec::new() });
        }
        let (mut has_serial_rows, mut stalls) = (false, 0);
        for (index, edge) in self.group.edges.iter().enumerate() {
            let Some(load) = edge.load else { continue };
            let carried = |along: usize| self.has_pairs(index, self.all_but(&[Some(along)]), Some(along));
            let lagging_lane = roles.lane.filter(|_| roles.is_wavefront);
            if roles.lane != Some(roles.inner) && (carried(roles.inner)? || lagging_lane.map_or(Ok(false), carried)?) {
                walks[edge.sink].recurrences.push(load);
            }
            stalls += usize::from(edge.source != edge.sink && roles.lane.map_or(Ok(false), carried)?);
            has_serial_rows |= !roles.is_wavefront && roles.jam().map_or(Ok(false), carried)?;
        }
        let reduction_width = self.reduction_width(roles, &walks)?;
        if reduction_width.is_some() {
            walks.iter_mut().for_each(|walk| walk.lane = Some(walk.inner));
        }
        let trips = self.summing_loops(roles).iter().map(|&index| self.extents[index]).product::<f64>()
            * self.extents[roles.inner];
        let mut inner =
            InnerLoop { walks, shape: SCALAR, trips, has_serial_rows, is_wavefront: roles.is_wavefront, stalls };
        let weight = self.group.pieces[self.group.heaviest()].weight;
        let price = |shape: RegisterTile| {
            let by_llvm = |width| RegisterTile { rows: 1, vectors: 4, width };
            inner.shape = reduction_width.map_or(shape, by_llvm);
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
        Ok(shapes.into_iter().filter_map(price).min_by(|a, b| a.cost.total_cmp(&b.cost)))
    }
}
