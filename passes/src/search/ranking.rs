//! Completes what the strategies propose, from the outermost loop inwards, and keeps the cheapest plan at each level.

use crate::plan::{Cut, Descent, Group, Part, PieceId, Plan, Prepared, Result};
use crate::strategy::{Context, Draft, Inside, Site, Standing, Strategies, Strategy};
use crate::target::Cycles;
use conure_polyhedra::budget;
use std::cell::Cell;

/// A later proposal wins if it costs less than this share of the best so far. The model tells no smaller difference.
const MARGIN: f64 = 0.95;
/// The most conjunctions of a domain that become pieces of their own.
const MAX_CONJUNCTIONS: usize = 4;
/// The steps of the budget that each site takes, beside its operations on sets.
const SITE_STEPS: u64 = 1000;

/// A whole plan for a group, with what the quick estimate expects of it.
pub(super) struct Candidate {
    pub plan: Plan,
    pub cycles: Cycles,
    /// The outermost strategy, in its dearest part, that a runner-up can do without.
    pub owner: Option<&'static str>,
}

pub(super) struct Ranking<'a> {
    pub context: Context<'a>,
    pub strategies: Strategies<'a>,
    /// The names of those that are not asked.
    pub excluded: &'a [&'static str],
    /// The outermost strategy at work that a runner-up can do without. It stays set if that spends the budget.
    pub at_work: Cell<Option<&'static str>>,
}

impl Ranking<'_> {
    /// The best plan for a SCoP that begins as `start` drafts it.
    pub fn best(&self, prepared: &Prepared, start: impl FnOnce(Descent) -> Result<Draft>) -> Result<Option<Candidate>> {
        let mut whole = Descent::new(prepared.group.clone());
        for (at, piece) in &prepared.group.pieces {
            if (2..=MAX_CONJUNCTIONS).contains(&piece.domain.disjunct_count()) {
                whole.split(at, Cut::Convex, &[])?;
            }
        }
        self.complete(start(whole)?)
    }

    fn best_for(&self, group: &Group) -> Result<Option<Candidate>> {
        budget::spend(SITE_STEPS)?;
        let is_sequence = group.components().len() > 1;
        if !is_sequence && group.edges.is_empty() && group.pieces.values().all(|piece| piece.free_dims().is_empty()) {
            // Code outside any loop of its own takes a cycle per node.
            let cycles =
                Cycles::of(group.pieces.values().map(|piece| piece.weight * piece.body.len() as f64).sum(), 1.0);
            return Ok(Some(Candidate { plan: Plan::default(), cycles, owner: None }));
        }
        let (site, mut best) = (Site::new(self.context, group), None::<Candidate>);
        for &strategy in if is_sequence { self.strategies.for_sequences } else { self.strategies.for_components } {
            if self.excluded.contains(&strategy.name())
                || (strategy.standing() == Standing::LastResort && best.is_some())
            {
                continue;
            }
            let candidates = self.candidates(strategy, &site)?;
            let is_decided = strategy.standing() == Standing::Specialist && !candidates.is_empty();
            for candidate in candidates {
                tracing::debug!(target: "conure::plan", "depth {}: {} costs {:.0?}", group.depth(), strategy.name(), candidate.cycles);
                if best.as_ref().is_none_or(|best| candidate.cycles < MARGIN * best.cycles) {
                    best = Some(candidate);
                }
            }
            if is_decided {
                break;
            }
        }
        Ok(best)
    }

    fn candidates(&self, strategy: &dyn Strategy, site: &Site) -> Result<Vec<Candidate>> {
        let owner = matches!(strategy.standing(), Standing::Specialist | Standing::Rival).then(|| strategy.name());
        let (outer, mut candidates) = (self.at_work.get(), Vec::new());
        self.at_work.set(outer.or(owner));
        for draft in strategy.propose(site)? {
            candidates.extend(self.complete(draft)?.map(|it| Candidate { owner: owner.or(it.owner), ..it }));
        }
        self.at_work.set(outer);
        Ok(candidates)
    }

    /// Plans what a draft leaves open, if that can be done.
    fn complete(&self, draft: Draft) -> Result<Option<Candidate>> {
        let Draft { descent, inside, overheads, is_for_threads } = draft;
        // Its loops are too skewed for the cost model to follow the subscripts.
        if descent.group.pieces.values().any(|piece| piece.is_implicit) {
            return Ok(None);
        }
        let inner = match inside {
            Inside::Open => self.best_for(&descent.group)?,
            Inside::Parts(parts) => self.sequence(parts)?,
            Inside::Settled { order, cycles } => {
                let part =
                    |&at: &PieceId| Part { pieces: vec![descent.group.pieces[at].selector()], plan: Plan::default() };
                let inside = if order.is_sorted() { Vec::new() } else { order.iter().map(part).collect() };
                Some(Candidate { plan: Plan { steps: Vec::new(), inside }, cycles, owner: None })
            }
        };
        let Some(mut candidate) = inner else { return Ok(None) };
        candidate.plan.steps.splice(0..0, descent.steps);
        candidate.cycles = overheads.cycles(self.context.machine, candidate.cycles, descent.thread_starts);
        Ok((!is_for_threads || candidate.plan.has_threads()).then_some(candidate))
    }

    fn sequence(&self, drafts: Vec<Draft>) -> Result<Option<Candidate>> {
        let mut all = Candidate { plan: Plan::default(), cycles: Cycles::default(), owner: None };
        let mut dearest_owned = Cycles::default();
        for draft in drafts {
            let pieces = draft.descent.pieces.clone();
            let Some(Candidate { plan, cycles, owner }) = self.complete(draft)? else { return Ok(None) };
            all.plan.inside.push(Part { pieces, plan });
            all.cycles += cycles;
            if owner.is_some() && cycles > dearest_owned {
                (all.owner, dearest_owned) = (owner, cycles);
            }
        }
        Ok(Some(all))
    }
}
