//! Turns plans into checked loops, and falls back on simpler plans while the work check refuses them.

use crate::check::work::{self, Baseline, Fit};
use crate::dense::{self, Premise};
use crate::{Action, Declined, Journal, Machine, Optimized, Options, check, contract, plan, steer};
use conure_scop_model::dependence::{Dependences, Precision};
use conure_scop_model::guard::AssumptionKind;
use conure_scop_model::{Loop, LoopKind, RegisterTile, Scop};

/// The instructions that a plan may run for each of the original's, as it gains in caches and latencies too.
const MAX_WORK: f64 = 2.0;
/// That for a later plan. The cost model has misjudged this nest once, so its word for such gains is not taken again.
const MAX_FALLBACK_WORK: f64 = 1.0;
/// The rows and vectors of the smallest register tile that has both.
const SMALL_TILE: (u32, u32) = (2, 1);
/// The iterations of the outermost loop that share scratch arrays, where all of them would need too much.
const STRIP: u32 = 64;

/// What does not change from one plan to the next.
pub(crate) struct Nest<'a> {
    /// As it was modelled.
    pub original: &'a Scop,
    /// What the guard must find in the data.
    pub premises: &'a [Premise],
    pub machine: &'a Machine,
}

/// Loops within the bounds on code and scratch memory.
pub(crate) struct Bounded {
    pub optimized: Optimized,
    /// Whether their scratch memory grows no faster than the data.
    has_small_scratch: bool,
}

impl Nest<'_> {
    /// Generates the loops of a checked SCoP, and holds them to the bounds that no option lifts.
    pub fn bounded_loops(
        &self,
        mut scop: Scop,
        actions: Vec<Action>,
        gain: f64,
        journal: &mut Journal,
    ) -> Result<Bounded, Declined> {
        let code = journal.stage("generating loops", || scop.program())?;
        work::check_code(&scop, &code, self.machine)?;
        let fit = journal.stage("guarding sizes", || {
            let fit = work::bound_scratch(self.original, &mut scop)?;
            dense::inspect(&mut scop, self.premises).map(|()| fit)
        })?;
        let has_small_scratch = match fit {
            Fit::Proportionate => true,
            Fit::Outgrowing => false,
            Fit::Never(refusal) => return Err(refusal),
        };
        Ok(Bounded { optimized: Optimized { scop, code, actions, gain }, has_small_scratch })
    }

    /// Schedules `mapped`, which is the original after the scalar passes.
    pub fn schedule(&self, mapped: &Scop, options: &Options, journal: &mut Journal) -> Result<Optimized, Declined> {
        let dependences = journal.stage("dependences", || Dependences::compute(mapped, Precision::Value))?;
        let mut attempts =
            Attempts { nest: self, mapped, dependences, baseline: None, max_work: MAX_WORK, tiles: Vec::new() };
        let (start, mut options, mut first_refusal) = (journal.steps(), options.clone(), None);
        loop {
            let refusal = match attempts.within_scratch(&options, journal) {
                Err(refusal @ (Declined::TooMuchWork { .. } | Declined::TooMuchCode { .. })) => refusal,
                result @ (Ok(_) | Err(Declined::Illegal(_))) => return result,
                Err(declined) => return Err(first_refusal.unwrap_or(declined)),
            };
            tracing::debug!(target: "conure::work", "{}: a plan is refused: {refusal}", mapped.name);
            attempts.max_work = MAX_FALLBACK_WORK;
            let first_refusal = first_refusal.get_or_insert(refusal);
            // All plans together get the budget of one stage.
            let is_spent = journal.steps() - start > journal.budget();
            if is_spent || !simplify(&mut options, &attempts.tiles) {
                return Err(first_refusal.clone());
            }
        }
    }
}

/// Asks for a simpler plan than one with these register tiles: small tiles, then vectors without jammed rows, then
/// plain loops. Returns whether there is one.
fn simplify(options: &mut Options, tiles: &[RegisterTile]) -> bool {
    let (rows, vectors) = SMALL_TILE;
    if options.register_tile != Some(SMALL_TILE) && tiles.iter().any(|tile| tile.rows > rows || tile.vectors > vectors)
    {
        options.register_tile = Some(SMALL_TILE);
    } else if options.allows(Action::Jammed) && tiles.iter().any(|tile| tile.rows > 1) {
        options.disabled.push(Action::Jammed);
    } else if options.allows(Action::Vectorized) && !tiles.is_empty() {
        options.disabled.extend([Action::Jammed, Action::Vectorized]);
    } else {
        return false;
    }
    true
}

struct Attempts<'a> {
    nest: &'a Nest<'a>,
    mapped: &'a Scop,
    dependences: Dependences,
    /// Made for the first plan that gets as far.
    baseline: Option<Baseline<'a>>,
    max_work: f64,
    /// The register tiles of the latest plan.
    tiles: Vec<RegisterTile>,
}

impl Attempts<'_> {
    /// The plan for these options. One in strips takes its place if its scratch memory outgrows the data.
    fn within_scratch(&mut self, options: &Options, journal: &mut Journal) -> Result<Optimized, Declined> {
        let whole = match self.plan(options, None, journal) {
            Ok(whole) if !whole.has_small_scratch => Ok(whole.optimized),
            Err(refusal @ Declined::TooMuchScratch { .. }) => Err(refusal),
            result => return result.map(|whole| whole.optimized),
        };
        let mut trial = journal.clone();
        match self.plan(options, Some(STRIP), &mut trial) {
            Ok(strips) if strips.has_small_scratch || whole.is_err() => {
                *journal = trial;
                Ok(strips.optimized)
            }
            Err(illegal @ Declined::Illegal(_)) => Err(illegal),
            _ => whole,
        }
    }

    fn plan(&mut self, options: &Options, strip: Option<u32>, journal: &mut Journal) -> Result<Bounded, Declined> {
        let (mapped, dependences, machine) = (self.mapped, &self.dependences, self.nest.machine);
        let mut proposal =
            journal.stage("scheduling", || plan::schedule(mapped, dependences, options, machine, strip))?;
        journal.stage("contraction", || contract::contract(mapped, dependences, &mut proposal.scheduled))?;
        steer::pass_on(mapped, &mut proposal.scheduled);
        journal.note_order(mapped, dependences, &proposal.scheduled);
        let tile_of = |own: &Loop| if let LoopKind::Tiled(tile) = own.kind { Some(tile) } else { None };
        self.tiles = proposal.scheduled.scop.loops.values().filter_map(tile_of).collect();
        let gain = proposal.gain();
        tracing::debug!(target: "conure::schedule", "gain {gain:.2}\n{}", proposal.scheduled.scop);
        if !options.process_unprofitable && gain < proposal.least_gain() {
            return Err(Declined::NoGain(gain));
        }
        journal.stage("checking the order", || check::check_schedule(mapped, dependences, &proposal.scheduled))?;

        let mut accepted = None;
        if !options.process_unprofitable {
            journal.stage("guarding sizes", || {
                let sizes = accepted.insert(proposal.worthwhile(mapped)?);
                proposal.scheduled.scop.require(sizes, AssumptionKind::Profitable)
            })?;
        }
        let mut bounded = self.nest.bounded_loops(proposal.scheduled.scop, proposal.actions, gain, journal)?;
        let Optimized { scop, code, .. } = &mut bounded.optimized;
        journal.stage("counting work", || {
            let baseline = match &mut self.baseline {
                Some(known) => known,
                empty => empty.insert(Baseline::new(self.nest.original, mapped, dependences, machine)?),
            };
            match &accepted {
                Some(accepted) => baseline.compare(scop, code, accepted, self.max_work),
                None => baseline.refuse_idling(scop, code),
            }
        })??;
        Ok(bounded)
    }
}
