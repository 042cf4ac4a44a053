//! Chooses the new loops, from the outside in.
//!
//! At each level the statements fall into strongly connected components, which run one after the
//! other unless [`fusion`] finds reuse between them. For each component the scheduler gives a
//! permutable band, and several strategies propose loops from it: [`product`], [`bulk`],
//! [`tiling`], [`nest`] and [`index_split`]. The [`cost`] model picks among them. Each strategy
//! tests the dependences itself, and the checker tests the result again.

mod band;
mod baseline;
mod bulk;
mod cost;
mod footprint;
mod fusion;
mod group;
mod index_split;
mod layout;
mod materialize;
mod nest;
mod product;
mod roles;
mod sizes;
mod stencil;
mod tiling;
mod tree;

pub(crate) use layout::lay_out_scratch;
pub(crate) use materialize::{Origin, Scheduled};

use crate::{Action, Machine, Options, edit};
use conure_polyhedra::{Aff, Result, Set, Tuple};
use conure_scop_model::dependence::{Dependences, Kind};
use conure_scop_model::{Array, ArrayId, Scop, Storage};
use cost::Model;
use cranelift_entity::PrimaryMap;
use group::{Edge, Group, Piece, Row, Scope};
use indexmap::IndexSet;
use sizes::Needs;
use std::cell::RefCell;
use std::rc::Rc;
use tree::{Descent, Plan};

/// The expected speed-up from which a SCoP is transformed.
const MIN_GAIN: f64 = 1.3;
/// That in a triangle or band, whose masked tiles the model does not price.
const MIN_SLANTED_GAIN: f64 = 1.9;
/// That where the model tends to overrate the saving in traffic: for unroll-and-jam alone, and with scratch
/// arrays that may overflow the cache.
const MIN_DOUBTFUL_GAIN: f64 = 2.8;

/// The most conjunctions of a domain that become pieces of their own.
const MAX_DISJUNCTS: usize = 4;
/// The widest band of which each row is tried as the outermost loop.
const MAX_RIVAL_ROWS: usize = 3;
/// One emitted operation costs as much as this share of the ideal run time.
const CODE_PRICE: f64 = 1e-5;
/// The cycles per instance of well-vectorized code.
const IDEAL_CYCLES: f64 = 0.25;

/// The cycles from a store in one loop to the first result of the next loop that needs it.
const HANDOVER: f64 = 20.0;
/// The share of a statement's instances that one of its borders is taken to hold.
const BORDER_SHARE: f64 = 0.005;
/// The cycles per byte of touching memory for the first time, beyond what the allocator keeps at hand.
const FRESH_BYTE: f64 = 0.7;
const REUSED_BYTES: f64 = 1e6;

/// A schedule, with what it is expected to gain.
pub(crate) struct Proposal {
    pub scheduled: Scheduled,
    original_cost: baseline::OriginalCost,
    cost: f64,
    /// The expected value of a size that is not known.
    long_extent: f64,
    needs: Option<Needs>,
    pub actions: Vec<Action>,
}

impl Proposal {
    /// The original's cycles over the new code's, with the scratch arrays at their present size.
    pub fn gain(&self) -> f64 {
        let scop = &self.scheduled.scop;
        let bytes = |array: ArrayId| match &scop.arrays[array].storage {
            Storage::Scratch { extents } => {
                let count = |extent: &Aff| extent.as_constant().and_then(|count| count.to_i64());
                let cells: f64 =
                    extents.iter().map(|extent| count(extent).map_or(self.long_extent, |count| count as f64)).product();
                cells * f64::from(scop.arrays[array].element.bytes())
            }
            _ => 0.0,
        };
        let used: IndexSet<ArrayId> = scop.accesses().map(|(_, access)| access.array).collect();
        let fresh = (used.into_iter().map(bytes).sum::<f64>() - REUSED_BYTES).max(0.0);
        self.original_cost.total / (self.cost + fresh * FRESH_BYTE).max(1.0)
    }

    /// The expected gain from which the new loops are taken.
    pub fn least_gain(&self) -> f64 {
        if self.only_jams() || self.has_large_scratch() {
            MIN_DOUBTFUL_GAIN
        } else if self.needs.as_ref().is_some_and(|needs| !needs.slanted.is_empty()) {
            MIN_SLANTED_GAIN
        } else {
            MIN_GAIN
        }
    }

    /// Whether unroll-and-jam is all that the new loops have over LLVM's.
    fn only_jams(&self) -> bool {
        let has_vectors = self.original_cost.in_vectors > 0.9 * self.original_cost.total;
        let is_old = |action: &Action| *action == Action::Jammed || (*action == Action::Vectorized && has_vectors);
        self.actions.contains(&Action::Jammed) && self.actions.iter().all(is_old)
    }

    /// Whether a scratch array in use has two or more extents that depend on parameters.
    fn has_large_scratch(&self) -> bool {
        let scop = &self.scheduled.scop;
        scop.accesses().any(|(_, access)| match &scop.arrays[access.array].storage {
            Storage::Scratch { extents } => extents.iter().filter(|extent| extent.as_constant().is_none()).count() > 1,
            _ => false,
        })
    }

    /// The parameter values for which the loops of `scop`, the one that was scheduled, are long enough to gain.
    pub fn worthwhile(&self, scop: &Scop) -> Result<Set> {
        self.needs
            .as_ref()
            .map_or_else(|| Ok(Set::universe(Tuple::anonymous(0))), |needs| needs.sizes(scop, self.gain()))
    }
}

struct Planner<'a> {
    scop: &'a Scop,
    options: &'a Options,
    machine: &'a Machine,
    /// The SCoP's arrays, and the buffers that any plan so far has asked for.
    arrays: RefCell<PrimaryMap<ArrayId, Array>>,
    /// The cycles that the best code could hope for, against which small parts and code size are judged.
    ideal_cost: f64,
}

/// Schedules a SCoP. With a `strip`, each outermost loop stays outermost, and runs so many iterations at a time.
pub(crate) fn schedule(
    scop: &Scop,
    dependences: &Dependences,
    options: &Options,
    machine: &Machine,
    strip: Option<u32>,
) -> Result<Proposal> {
    let (long_extent, extents) = baseline::extents(scop)?;
    let mut group = whole_group(scop, dependences, extents)?;
    let weights: Vec<_> =
        group.pieces.iter().map(|piece| (piece.weight, piece.extents.last().copied().unwrap_or(1.0))).collect();
    let arrays = RefCell::new(scop.arrays.clone());
    let original_cost = baseline::original_cost(&Model { arrays: &scop.arrays, machine }, scop, dependences, &weights)?;
    for at in 0..group.pieces.len() {
        if (2..=MAX_DISJUNCTS).contains(&group.pieces[at].domain.disjunct_count()) {
            let parts = group.pieces[at].domain.make_disjoint()?.disjuncts();
            let share = 1.0 / parts.len() as f64;
            group.split(at, parts.into_iter().map(|part| (part, share)).collect())?;
        }
    }
    let planner = Planner {
        scop,
        options,
        machine,
        arrays,
        ideal_cost: IDEAL_CYCLES * weights.iter().map(|&(weight, _)| weight).sum::<f64>(),
    };
    let plan = match strip {
        Some(size) => planner.in_strips(&group, size)?,
        None => planner.plan(&group)?,
    };
    Ok(Proposal {
        original_cost,
        cost: plan.cost,
        long_extent,
        needs: plan.needs,
        scheduled: materialize::materialize(scop, planner.arrays.into_inner(), &plan.tree)?,
        actions: plan.actions.into_iter().collect(),
    })
}

fn whole_group(scop: &Scop, dependences: &Dependences, extents: Vec<Vec<f64>>) -> Result<Group> {
    let mut pieces = Vec::new();
    for (index, (statement, extents)) in scop.statements.iter().zip(extents).enumerate() {
        let mut piece = Piece {
            statement: index,
            domain: statement.domain.clone(),
            body: Rc::new(statement.body.clone()),
            is_pack: false,
            solved: edit::counters(statement.dims()),
            tilings: Vec::new(),
            band: Vec::new(),
            extents,
            weight: 1.0,
        };
        piece.solve_equalities()?;
        let all: f64 = piece.extents.iter().product();
        piece.weight = piece.volume().min(if baseline::is_border(scop, index) { BORDER_SHARE * all } else { all });
        pieces.push(piece);
    }
    let mut edges: Vec<Edge> = Vec::new();
    for dependence in dependences.iter() {
        let (source, sink) = (dependence.source.statement, dependence.sink.statement);
        let load = (dependence.kind == Kind::Flow).then_some(dependence.sink.node);
        // Flow dependences come first for each access, and often imply the others.
        let mut is_known = false;
        for edge in edges.iter().filter(|edge| load.is_none() && (edge.source, edge.sink) == (source, sink)) {
            is_known = is_known || dependence.pairs.is_subset(&edge.pairs)?;
        }
        if !is_known && !dependence.pairs.intersect_params(&scop.context)?.is_empty()? {
            edges.push(Edge { source, sink, pairs: dependence.pairs.clone(), load });
        }
    }
    Ok(Group { pieces, edges, depth: 0, scope: Scope::default() })
}

impl Planner<'_> {
    fn with_model<T>(&self, ask: impl FnOnce(&Model) -> T) -> T {
        ask(&Model { arrays: &self.arrays.borrow(), machine: self.machine })
    }

    fn descend(&self, group: &Group) -> Descent {
        Descent::new(group.clone(), self.options)
    }

    /// Plans what is inside the loops of `descent`, and closes them.
    fn finish(&self, descent: Descent) -> Result<Plan> {
        let inside = self.plan(&descent.group)?;
        Ok(descent.close(inside))
    }

    fn plan(&self, group: &Group) -> Result<Plan> {
        let mut parts = Vec::new();
        for cluster in self.clusters(group)? {
            let members = group.select(&cluster.members);
            parts.push(match cluster.strip {
                Some(strip) => self.fused(&members, &strip)?,
                None => self.component(&members)?,
            });
        }
        Ok(Plan::sequence(parts))
    }

    /// Plans each nest of the SCoP within strips of its outermost loop, to which its scratch arrays then contract.
    fn in_strips(&self, whole: &Group, size: u32) -> Result<Plan> {
        let statement = |piece: &usize| whole.pieces[*piece].statement;
        let outermost = |piece: &usize| self.scop.statements[statement(piece)].loops.first();
        let mut pieces: Vec<usize> = (0..whole.pieces.len()).collect();
        pieces.sort_by_key(statement);
        let mut parts = Vec::new();
        for members in pieces.chunk_by(|a, b| outermost(a) == outermost(b)) {
            let nest = whole.select(members);
            let mut descent = self.descend(&nest);
            if outermost(&members[0]).is_some() {
                descent.tile(&nest.uniform(Aff::dim(0)), size)?;
            }
            parts.push(self.finish(descent)?);
        }
        Ok(Plan::sequence(parts))
    }

    fn component(&self, group: &Group) -> Result<Plan> {
        conure_polyhedra::budget::spend(1000)?;
        if group.edges.is_empty() && group.pieces.iter().all(|piece| piece.free_dims().is_empty()) {
            let cost = group.pieces.iter().map(|piece| piece.weight * piece.body.len() as f64).sum();
            return Ok(Plan::leaves(group.pieces.clone(), cost));
        }
        match self.best_strategy(group) {
            // A band's rows may be too skewed to index the pieces by.
            Err(conure_polyhedra::Error::Invalid(_)) => self.original_loop(group),
            result => result,
        }
    }

    fn best_strategy(&self, group: &Group) -> Result<Plan> {
        if let Some(plan) = self.product(group)? {
            return Ok(plan);
        }
        let band = self.band(group)?;
        let (usual, threaded) = (self.with_band(group, band.clone())?, self.serial_band(group, &band)?);
        Ok(threaded.filter(|plan| plan.cost < 1.1 * usual.cost).unwrap_or(usual))
    }

    fn with_band(&self, group: &Group, band: Vec<Row>) -> Result<Plan> {
        if let Some(plan) = self.bulk(group, &band)?.map_or_else(|| self.tiled(group, &band), |plan| Ok(Some(plan)))? {
            return Ok(plan);
        }
        match self.nest(group, &band)? {
            // Inside the outermost loop, the statements may fall apart into better nests.
            Some(plan) if group.pieces.len() > 1 && band.len() > 2 => {
                let apart = self.one_loop(group, band[..1].to_vec())?;
                Ok(if plan.cost < 0.95 * apart.cost { plan } else { apart })
            }
            Some(plan) => Ok(plan),
            None => self.one_loop(group, band),
        }
    }

    /// Opens the best row of a band that does not settle the whole nest.
    fn one_loop(&self, group: &Group, mut band: Vec<Row>) -> Result<Plan> {
        let share = group.pieces[group.heaviest()].weight / self.ideal_cost.max(1.0);
        if band.len() > MAX_RIVAL_ROWS || share < 1e-4 {
            band.truncate(1);
        }
        let mut best = None;
        for row in band {
            let mut descent = self.descend(group);
            descent.tile(&row, 1)?;
            // Each iteration waits for the last, and short loops inside it cannot hide that.
            let main = &descent.group.pieces[group.heaviest()];
            let waits =
                if group.carries(&row)? { main.weight / main.volume() * group.pieces.len() as f64 } else { 0.0 };
            let mut plan = self.finish(descent)?;
            plan.cost += waits * HANDOVER;
            tracing::debug!(target: "conure::plan", "depth {}: a loop along {} costs {:.3e}", group.depth, row[group.heaviest()], plan.cost);
            best = Plan::better(best, Some(plan));
        }
        best.map_or_else(|| self.original_loop(group), Ok)
    }

    /// Opens the outermost of the group's own loops that carries a dependence. Those left all follow
    /// the original order, so that is legal, and a cycle always has such a loop.
    fn original_loop(&self, group: &Group) -> Result<Plan> {
        let statement = |piece: &Piece| &self.scop.statements[piece.statement];
        let shared = group
            .pieces
            .iter()
            .map(|piece| statement(piece).common_depth(statement(&group.pieces[0])))
            .min()
            .unwrap_or(0);
        for dim in 0..shared {
            let row = group.uniform(Aff::dim(dim));
            if group.pieces.iter().any(|piece| piece.moves(&row[0])) || group.carries(&row)? {
                let mut descent = self.descend(group);
                descent.tile(&row, 1)?;
                return self.finish(descent);
            }
        }
        Err(conure_polyhedra::Error::Invalid("no loop breaks a cycle of dependences".into()))
    }
}
