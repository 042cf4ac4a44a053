//! A perfect nest: its loops, how the accesses move along them, and which orders the dependences allow.

use crate::Action;
use crate::edit;
use crate::plan::{Direction, Group, Hyperplane, Piece, PieceId, Result};
use crate::strategy::{Context, band};
use crate::target::{Model, Stride};
use conure_polyhedra::Aff;
use conure_scop_model::dependence::Reduction;
use conure_scop_model::program::Gate;
use conure_scop_model::{Access, Body, NodeId};
use cranelift_entity::PrimaryMap;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;

/// In the order of the outer loops, an access that jumps to another cache line counts as this many that do not.
const JUMP_WEIGHT: u32 = 8;

/// Loops that each move every piece, and together settle all instances.
pub(in crate::strategy) struct Nest<'a> {
    pub context: Context<'a>,
    pub group: &'a Group,
    pub loops: Vec<Hyperplane>,
    /// Otherwise only the parallel loops may move.
    pub is_permutable: bool,
    pub is_parallel: Vec<bool>,
    /// For each piece, that of each loop.
    pub directions: PrimaryMap<PieceId, Vec<Direction>>,
    pub extents: Vec<f64>,
    /// How far the addresses move along each loop.
    jumps: Vec<u32>,
    /// If all that each piece does hangs on a condition: that, and its body where it holds.
    gated: Option<Vec<(NodeId, Body)>>,
    known_pairs: RefCell<HashMap<Pairs, bool>>,
}

/// The roles of a nest's loops, by index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::strategy) struct Roles {
    pub inner: usize,
    pub lane: Option<usize>,
    pub row: Option<usize>,
    pub is_wavefront: bool,
}

/// Some pairs of an edge: those at distance zero along all loops but a `free` one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pairs {
    edge: usize,
    free: Option<usize>,
    /// Whether the distance along that one must be positive.
    is_carried: bool,
}

impl Roles {
    /// The outer loop that is unrolled and jammed.
    pub fn jam(self) -> Option<usize> {
        self.row.filter(|&row| row != self.inner)
    }

    /// The loop along which a wavefront lags.
    pub fn lagging(self) -> Option<usize> {
        if self.is_wavefront { self.lane.or(self.row) } else { None }
    }
}

impl<'a> Nest<'a> {
    /// The band as a nest, or else the source's loops, if some are parallel and the others may keep their order.
    pub(super) fn find(context: Context<'a>, group: &'a Group, band: &[Hyperplane]) -> Result<Option<Nest<'a>>> {
        if let Some(nest) = Nest::new(context, group, band, true)? {
            return Ok(Some(nest));
        }
        let (first, statements) = (&group.pieces[PieceId::FIRST], &context.scop.statements);
        let is_like_first = |piece: &Piece| {
            statements[piece.statement].loops == statements[first.statement].loops && piece.solved == first.solved
        };
        if !is_unskewed(first) || !group.pieces.values().all(is_like_first) {
            return Ok(None);
        }
        let loops = band::source_loops(group).expect("the pieces have the same loops");
        Ok(Nest::new(context, group, &loops, false)?.filter(|nest| nest.is_parallel.contains(&true)))
    }

    /// The nest that gathers the terms of each element, if the source scatters them.
    pub(super) fn gathering(context: Context<'a>, group: &'a Group) -> Result<Option<Nest<'a>>> {
        let piece = &group.pieces[PieceId::FIRST];
        let loops =
            band::gathering_loops(group).filter(|_| is_unskewed(piece) && context.options.allows(Action::Interchanged));
        loops.map_or(Ok(None), |loops| Nest::new(context, group, &loops, false))
    }

    /// The nest along the diagonals of two loops that both carry dependences, if its arrays are vectors. In forces between pairs,
    /// `f[i] += g; f[j] -= g`, the lanes of a diagonal are adjacent in all of them.
    pub(super) fn diagonals(&self) -> Result<Option<Nest<'a>>> {
        let ([outer, inner], [false, false]) = (&self.loops[..], &self.is_parallel[..]) else { return Ok(None) };
        let is_of_vector = |strides| matches!(strides, (Stride::Still, _) | (_, Stride::Still));
        let is_allowed = self.is_permutable && self.context.options.allows(Action::Wavefront);
        if !is_allowed || !self.strides(0).zip(self.strides(1)).all(is_of_vector) {
            return Ok(None);
        }
        let diagonal = outer.values().zip(inner.values()).map(|(outer, inner)| outer + inner).collect();
        Nest::new(self.context, self.group, &[diagonal, outer.clone()], true)
    }

    fn new(
        context: Context<'a>,
        group: &'a Group,
        loops: &[Hyperplane],
        is_permutable: bool,
    ) -> Result<Option<Nest<'a>>> {
        let loops: Vec<Hyperplane> = loops.iter().map(|along| aligned(group, along)).collect();
        let of_piece =
            |at: PieceId| group.pieces[at].directions(&loops.iter().map(|along| &along[at]).collect::<Vec<_>>());
        let directions: Option<PrimaryMap<_, _>> = group.pieces.keys().map(of_piece).collect();
        let (Some(directions), false) = (directions, loops.is_empty()) else { return Ok(None) };
        let is_parallel = |along| Ok(!group.carries(along)? && (is_permutable || group.allows(along)?));
        let is_parallel = loops.iter().map(is_parallel).collect::<Result<_>>()?;
        let main = group.heaviest();
        let extents = loops.iter().map(|along| group.pieces[main].extent(&along[main])).collect();
        let (jumps, known_pairs) = Default::default();
        let opened = |piece: &Piece| Gate::condition_of(&piece.body).map(|it| (it, Gate::opened(&piece.body, it)));
        let gated = group.pieces.values().map(opened).collect();
        let mut nest =
            Nest { context, group, loops, is_permutable, is_parallel, directions, extents, jumps, gated, known_pairs };
        let weight = |stride| match stride {
            Stride::Still => 0,
            Stride::Near(_) | Stride::Irregular => 1,
            Stride::Far => JUMP_WEIGHT,
        };
        nest.jumps = (0..nest.loops.len()).map(|index| nest.strides(index).map(weight).sum()).collect();
        Ok(Some(nest))
    }

    pub fn model(&self) -> Model<'a> {
        self.context.model(self.group)
    }

    /// What the innermost loop runs. A register tile leaves out a test that stays the same in all its iterations and lanes.
    pub(super) fn bodies(&self, roles: Roles) -> impl Iterator<Item = &Body> {
        let pieces = || self.group.pieces.values().zip(self.directions.values());
        let is_steady = |((piece, directions), (test, _)): ((&Piece, &Vec<Direction>), &(NodeId, Body))| {
            let varies = |index: usize| self.model().variation(&piece.body, Some(&directions[index]))[*test];
            let is_stored = |load: &Access| piece.stores().any(|store| store.is_same_element(load));
            let is_updated = |id| piece.body[id].access().is_some_and(is_stored);
            !varies(roles.inner)
                && !roles.lane.is_some_and(varies)
                && !edit::slice(&piece.body, [*test]).iter().any(is_updated)
        };
        let is_tile = roles.lane.or(roles.row).is_some();
        let gated = self.gated.as_ref().filter(|gated| is_tile && pieces().zip(*gated).all(is_steady));
        pieces().enumerate().map(move |(at, (piece, _))| gated.map_or(&*piece.body, |gated| &gated[at].1))
    }

    /// Whether a loop, were it innermost, would carry only sums that may be reordered.
    pub(super) fn only_reduces(&self, along: usize) -> Result<bool> {
        if !self.sums_along(along) {
            return Ok(false);
        }
        for (index, edge) in self.group.edges.iter().enumerate() {
            let piece = &self.group.pieces[edge.sink];
            let reductions = Reduction::in_body(&piece.body);
            let is_chain = edge.source == edge.sink
                && reductions.len() == piece.stores().count()
                && edge.load.is_none_or(|load| reductions.iter().any(|reduction| reduction.load == load));
            if !is_chain && self.is_carried(index, along)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the lanes hold partial results of such sums.
    pub(super) fn sums_lanes(&self, roles: Roles) -> Result<bool> {
        let is_possible = roles.lane == Some(roles.inner) && self.context.options.allows(Action::Reassociated);
        let has_own_sum = |piece: &Piece| {
            let reductions = Reduction::in_body(&piece.body);
            let uses = |array| self.group.pieces.values().flat_map(Piece::accesses).filter(move |it| it.array == array);
            reductions.len() == piece.stores().count() && piece.stores().all(|store| uses(store.array).count() == 2)
        };
        Ok(is_possible && self.group.pieces.values().all(has_own_sum) && self.only_reduces(roles.inner)?)
    }

    /// The loop over the problems of a strip, if all stores are contiguous along it.
    pub(super) fn lanes_of_batch(&self) -> Option<usize> {
        let problems = self.group.uniform(Aff::dim(self.group.scope.lanes?));
        let index = self.loops.iter().position(|along| *along == problems)?;
        self.strides_of(index, Piece::stores).all(|stride| matches!(stride, Stride::Near(_))).then_some(index)
    }

    /// How each access moves along a loop.
    pub(super) fn strides(&self, index: usize) -> impl Iterator<Item = Stride> {
        self.strides_of(index, Piece::accesses)
    }

    fn strides_of<I>(&self, index: usize, accesses: impl Fn(&'a Piece) -> I) -> impl Iterator<Item = Stride>
    where
        I: Iterator<Item = &'a Access>,
    {
        self.group.pieces.values().zip(self.directions.values()).flat_map(move |(piece, directions)| {
            accesses(piece).map(move |access| self.model().stride(&piece.body, access, Some(&directions[index])))
        })
    }

    /// Whether every store stays on one element along a loop.
    pub(super) fn sums_along(&self, index: usize) -> bool {
        self.strides_of(index, Piece::stores).all(|stride| stride == Stride::Still)
    }

    /// Whether some access jumps to another cache line in each iteration of the inner loop or each lane.
    pub fn has_jumps(&self, roles: Roles) -> bool {
        [Some(roles.inner), roles.lane]
            .into_iter()
            .flatten()
            .any(|index| self.strides(index).any(|it| it == Stride::Far))
    }

    fn has(&self, mut pairs: Pairs) -> Result<bool> {
        // All distances along a parallel loop are zero.
        if pairs.free.is_some_and(|index| self.is_parallel[index]) {
            if pairs.is_carried {
                return Ok(false);
            }
            pairs.free = None;
        }
        if let Some(&known) = self.known_pairs.borrow().get(&pairs) {
            return Ok(known);
        }
        let edge = &self.group.edges[pairs.edge];
        let fixed = (0..self.loops.len()).filter(|&index| !self.is_parallel[index] && Some(index) != pairs.free);
        let mut constraints: Vec<_> = fixed.map(|index| edge.distance(&self.loops[index]).equals(0)).collect();
        if let (Some(free), true) = (pairs.free, pairs.is_carried) {
            constraints.push(edge.distance(&self.loops[free]).at_least(1));
        }
        let found = edge.has(constraints)?;
        self.known_pairs.borrow_mut().insert(pairs, found);
        Ok(found)
    }

    /// Whether a loop would carry some of an edge's pairs, were it innermost.
    pub(super) fn is_carried(&self, edge: usize, index: usize) -> Result<bool> {
        self.has(Pairs { edge, free: Some(index), is_carried: true })
    }

    /// The order of the pieces in the innermost loop, if the dependences allow these roles.
    pub(super) fn order(&self, roles: Roles) -> Result<Option<Vec<PieceId>>> {
        // No dependence joins the lanes of a wavefront, or partial results.
        let lane = if roles.is_wavefront || self.sums_lanes(roles)? { None } else { roles.lane };
        let mut ordering = Vec::new();
        for (index, edge) in self.group.edges.iter().enumerate() {
            if edge.source != edge.sink {
                ordering.extend(self.has(Pairs { edge: index, free: lane, is_carried: false })?.then_some(edge));
            } else if let Some(lane) = lane
                && self.is_carried(index, lane)?
            {
                return Ok(None);
            }
        }
        let components = self.group.components_under(ordering.into_iter());
        Ok((components.len() == self.group.pieces.len()).then(|| components.concat()))
    }

    /// The loops outside the strips and the inner loop, outermost first.
    pub(super) fn outer_loops(&self, roles: Roles) -> Vec<usize> {
        let has_role = |index: usize| [Some(roles.inner), roles.lane, roles.row].contains(&Some(index));
        let mut outer: Vec<usize> = (0..self.loops.len()).filter(|&index| !has_role(index)).collect();
        outer.sort_by_key(|&index| {
            if self.is_permutable || self.is_parallel[index] {
                (self.sums_along(index) && self.sums_along(roles.inner), Reverse(self.jumps[index]))
            } else {
                (true, Reverse(0))
            }
        });
        outer
    }

    /// The outer loops that go inside the register tile, as they too only add to its accumulators.
    pub(super) fn summing_loops(&self, roles: Roles) -> Vec<usize> {
        let has_accumulators = self.sums_along(roles.inner)
            && !roles.is_wavefront
            && [roles.lane, roles.jam()].into_iter().flatten().all(|index| self.is_parallel[index]);
        let outer = self.outer_loops(roles);
        let count = outer.iter().rev().take_while(|&&index| has_accumulators && self.sums_along(index)).count();
        outer[outer.len() - count..].to_vec()
    }
}

fn is_unskewed(piece: &Piece) -> bool {
    piece.solved.iter().enumerate().all(|(dim, aff)| *aff == Aff::dim(dim) || !piece.moves(aff))
}

/// A hyperplane with the offset of an enclosing tiling along it, so that strips do not straddle tiles.
fn aligned(group: &Group, along: &Hyperplane) -> Hyperplane {
    let offset = |(piece, aff): (&Piece, &Aff)| Some(piece.reduce(&(&piece.tiling_of(aff)?.along - aff)));
    let offsets: Vec<Option<Aff>> = group.pieces.values().zip(along.values()).map(offset).collect();
    match &offsets[0] {
        Some(shift) if offsets.iter().all(|other| *other == offsets[0]) => {
            along.values().map(|aff| aff + shift).collect()
        }
        _ => along.clone(),
    }
}
