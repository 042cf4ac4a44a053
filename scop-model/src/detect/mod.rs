//! Finds the largest regions of a function that can be modelled.
//!
//! Starts are visited in program order, outer loops first. From each, the longest region is tried,
//! and then shorter ones. So adjacent nests share a SCoP where they can, and a nest that cannot be
//! modelled gives way to the nests inside it.

mod advice;
mod again;
mod apart;
mod calls;
mod extras;
mod region;
mod single;

pub use crate::model::reason::{Limit, Reason, Rejection};
pub use again::{detect_inside, remodel};
pub use apart::detect_apart;
pub use calls::{Obstacle, is_inlinable, obstacles};

use crate::analysis::{ControlFlow, CycleId};
use crate::ir::{BlockId, Function, Terminator, ValueKind};
use crate::model::{self, BlockProver, Failure, Guess, Region};
use crate::{Scop, Site};
use conure_polyhedra::budget;
use cranelift_entity::SecondaryMap;

/// So many attempts that each spend their whole share use up a function's budget.
const SHARES: u64 = 5;

/// What was found in a function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Detection {
    /// The SCoPs, in program order. No two share a block.
    pub scops: Vec<(Scop, Site)>,
    /// One entry for each loop that lies in no SCoP, unless an enclosing loop's entry says the same.
    pub rejections: Vec<Rejection>,
}

/// What to look for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DetectOptions {
    /// Whether to model all regions in which no loop holds another. If not, only a loop that a guard would free for vectors
    /// is, and none gets a rejection.
    pub single_loops: bool,
    /// Whether blocks that always run together are separate statements all the same.
    pub statement_per_block: bool,
    /// The steps that failed attempts may take in one function. One attempt may take a fifth of them.
    pub budget: u64,
    /// With this, a loop over blocks of a run-time size is modelled too, if the size makes no difference.
    pub block_prover: Option<BlockProver>,
}

impl Default for DetectOptions {
    fn default() -> Self {
        DetectOptions { single_loops: true, statement_per_block: false, budget: 20_000_000, block_prover: None }
    }
}

/// Models every loop nest of `function` that can be modelled, and says why the others cannot.
pub fn detect(function: &Function) -> Detection {
    detect_with(function, &DetectOptions::default())
}

/// As [`detect`], with options.
pub fn detect_with(function: &Function, options: &DetectOptions) -> Detection {
    if !function.has_loops() {
        return Detection::default();
    }
    let flow = ControlFlow::new(function);
    let mut search = Search::new(function, &flow, options);
    if !flow.cycles.keys().any(|cycle| search.is_wanted(cycle)) {
        return Detection::default();
    }
    search.bar_effects();
    for &entry in flow.order.iter().filter(|&&block| !flow.is_doomed[block]) {
        search.start_at(entry);
    }
    Detection { rejections: search.rejections(), scops: search.scops }
}

struct Search<'a> {
    function: &'a Function,
    flow: &'a ControlFlow,
    options: &'a DetectOptions,
    min_height: usize,
    /// Whether a block can lie in no SCoP.
    is_barred: SecondaryMap<BlockId, bool>,
    /// Whether a block lies in a SCoP.
    is_taken: SecondaryMap<BlockId, bool>,
    /// Why the smallest region that was tried around each loop failed.
    failures: SecondaryMap<CycleId, Option<Failure>>,
    guess: Guess,
    wasted: u64,
    scops: Vec<(Scop, Site)>,
}

impl<'a> Search<'a> {
    fn new(function: &'a Function, flow: &'a ControlFlow, options: &'a DetectOptions) -> Search<'a> {
        let (is_barred, is_taken, failures) = (SecondaryMap::new(), SecondaryMap::new(), SecondaryMap::new());
        let min_height = if options.single_loops { 1 } else { 2 };
        Search {
            function,
            flow,
            options,
            min_height,
            is_barred,
            is_taken,
            failures,
            guess: Guess::Unit,
            wasted: 0,
            scops: Vec::new(),
        }
    }

    fn is_wanted(&self, cycle: CycleId) -> bool {
        self.flow.cycles[cycle].height >= self.min_height || single::is_hindered(self.function, self.flow, cycle)
    }

    fn take(&mut self, mut scop: Scop, site: Site) {
        extras::count(self.function, self.flow, &site, &mut scop);
        site.blocks.iter().for_each(|&block| self.is_taken[block] = true);
        self.scops.push((scop, site));
    }

    fn bar_effects(&mut self) {
        let function = self.function;
        for &block in self.flow.order.iter().filter(|&&block| !self.flow.is_doomed[block]) {
            let effect = function.blocks[block].instructions.iter().find_map(|&id| match &function.values[id].kind {
                ValueKind::Effect(effect, _) => Some(Failure::at(Reason::Effect(effect.clone()), function, id)),
                ValueKind::Allocate { call, .. } | ValueKind::Release(_, call) if !self.has_temporaries(block) => {
                    Some(Failure::at(Reason::Effect(call.clone()), function, id))
                }
                // Outside loops it often allocates its array, and there is little to gain.
                ValueKind::Assign(_) if self.flow.innermost[block].is_none() => {
                    Some(Failure::at(Reason::BlockTransfer, function, id))
                }
                _ => None,
            });
            let irreducible = self.flow.is_irreducible[block].then_some(Reason::Irreducible);
            if let Some(failure) = function.veto.map(Reason::Veto).or(irreducible).map(Failure::from).or(effect) {
                self.is_barred[block] = true;
                self.flow
                    .cycles_around(block)
                    .for_each(|cycle| _ = self.failures[cycle].get_or_insert(failure.clone()));
            }
        }
    }

    /// Whether the innermost loop around a block both takes memory and gives some back.
    fn has_temporaries(&self, block: BlockId) -> bool {
        let Some(cycle) = self.flow.innermost[block] else { return false };
        let blocks =
            self.flow.order[self.flow.rank[self.flow.cycles[cycle].header]..].iter().take(Limit::Blocks.most());
        let body = blocks.filter(|&&other| self.flow.innermost[other] == Some(cycle));
        let kinds =
            body.flat_map(|&other| &self.function.blocks[other].instructions).map(|&id| &self.function.values[id].kind);
        kinds.clone().any(|kind| matches!(kind, ValueKind::Allocate { .. }))
            && kinds.clone().any(|kind| matches!(kind, ValueKind::Release(..)))
    }

    fn start_at(&mut self, entry: BlockId) {
        if self.is_taken[entry] {
            return;
        }
        let terminator = &self.function.blocks[entry].terminator;
        if matches!(terminator, Terminator::Indirect { .. }) {
            return;
        }
        // A branch to a dead end stays outside: only its other edge starts regions.
        let successors = &self.flow.successors[entry];
        let is_whole = successors.len() == terminator.successors().len();
        if is_whole && (self.try_regions(entry, None) || successors.len() == 1) {
            return;
        }
        for &first in successors.iter().filter(|&&first| self.flow.cycle_headed_by(first).is_some()) {
            self.try_regions(entry, Some(first));
        }
    }

    fn try_regions(&mut self, entry: BlockId, first: Option<BlockId>) -> bool {
        let mut sites =
            region::candidates(self.flow, entry, first, |block| self.is_barred[block] || self.is_taken[block]);
        while let Some(site) = sites.pop() {
            let cycles: Vec<CycleId> =
                site.blocks.iter().filter_map(|&block| self.flow.cycle_headed_by(block)).collect();
            if cycles.iter().all(|&cycle| self.flow.cycles[cycle].height < self.min_height) {
                // A single loop has nothing to share with its neighbours.
                match cycles[..] {
                    [only] if self.is_wanted(only) => {}
                    _ => continue,
                }
            }
            match self.attempt(&site) {
                Ok(scop) => {
                    self.take(scop, site);
                    return true;
                }
                Err(failure) => {
                    match failure.block.filter(|block| site.blocks.contains(block)) {
                        Some(culprit) => sites.retain(|site| !site.blocks.contains(&culprit)),
                        // With nothing to blame, halving keeps the number of attempts small.
                        None if sites.len() > 4 => sites.truncate(sites.len() / 2 + 1),
                        None => {}
                    }
                    cycles.into_iter().for_each(|cycle| self.failures[cycle] = Some(failure.clone()));
                }
            }
        }
        false
    }

    fn attempt(&mut self, site: &Site) -> Result<Scop, Failure> {
        if self.wasted > self.options.budget {
            return Err(Reason::Budget.into());
        }
        let name = format!("{}#{}", self.function.name, self.scops.len());
        budget::with(self.options.budget / SHARES, || {
            tracing::debug!(target: "conure::budget", starts = %"detection");
            model::build(&Region::new(self.function, self.flow, site, &self.is_taken), &name, self.options, self.guess)
                .inspect(|scop| tracing::debug!(target: "conure::guard", "{}\n{}", scop.name, scop.guard))
                .inspect_err(|failure| {
                    self.wasted += budget::used();
                    tracing::debug!(target: "conure::detect", "{}: {} to {}: {failure:?}", self.function.name, site.entry, site.exit);
                })
        })
    }

    fn rejections(&self) -> Vec<Rejection> {
        let failure = |cycle| self.failures[cycle].clone().unwrap_or(Reason::NoRegion.into());
        let is_news =
            |id, parent: Option<CycleId>| parent.is_none_or(|parent| failure(parent).reason != failure(id).reason);
        let left_out = self.flow.cycles.iter().filter(|&(id, cycle)| {
            let is_wanted = cycle.height >= self.min_height && !self.flow.is_doomed[cycle.header];
            is_wanted && !self.is_taken[cycle.header] && is_news(id, cycle.parent)
        });
        let describe = |(id, cycle): (CycleId, &crate::analysis::Cycle)| Rejection {
            function: self.function.name.clone(),
            header: cycle.header,
            location: self.flow.locate(self.function, id),
            depth: cycle.height,
            reason: failure(id).reason,
            culprit: failure(id).location,
        };
        left_out.map(describe).collect()
    }
}
