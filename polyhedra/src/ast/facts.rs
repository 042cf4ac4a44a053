//! Whether a condition follows from others. A "no" is always safe here: it only costs a needless test in the loops.

use smallvec::SmallVec;

use super::condition::{Condition, Kind, level_of};
use crate::{Result, Set, Tuple, budget};

/// The steps granted to one proof.
const EFFORT: u64 = 20_000;

/// Whether a constant is like the limit of a machine integer.
fn is_huge(condition: &Condition) -> bool {
    condition.aff.constant_term().abs() >= 1 << 24
}

pub(super) fn is_curved(condition: &Condition) -> bool {
    condition.aff.has_floors() || matches!(condition.kind, Kind::MultipleOf(_))
}

/// Whether `goal` was shown to hold wherever all `facts` do.
pub(super) fn implies<'a>(facts: impl Iterator<Item = &'a Condition> + Clone, goal: &Condition) -> Result<bool> {
    budget::spend(10)?;
    if facts.clone().any(|fact| fact.plainly_implies(goal)) {
        return Ok(true);
    }
    // Limits and strides make proofs slow, and are seldom of use to a goal that has none.
    let (wants_huge, wants_curved) = (is_huge(goal), is_curved(goal));
    let useful = facts.filter(|fact| (wants_huge || !is_huge(fact)) && (wants_curved || !is_curved(fact)));
    match &goal.kind {
        Kind::NotNegative => refutes(useful, &goal.negated()),
        Kind::Zero => {
            goal.halves().try_fold(true, |holds, half| Ok(holds && refutes(useful.clone(), &half.negated())?))
        }
        Kind::MultipleOf(modulus) => {
            let lattice: Vec<&Condition> = useful.filter(|fact| fact.kind != Kind::NotNegative).collect();
            match Condition::not_negative(goal.aff.modulo(modulus) - 1) {
                Ok(remainder) if !lattice.is_empty() => is_contradiction(lattice.into_iter().chain([&remainder])),
                _ => Ok(false),
            }
        }
    }
}

/// The same for a bound, where the floors and strides among the `facts` count too.
pub(super) fn implies_by_floors<'a>(facts: impl Iterator<Item = &'a Condition>, bound: &Condition) -> Result<bool> {
    refutes(facts.filter(|fact| !is_huge(fact)), &bound.negated())
}

/// Whether `claim` was shown to contradict `facts`, which are taken to agree with each other.
fn refutes<'a>(facts: impl Iterator<Item = &'a Condition>, claim: &Condition) -> Result<bool> {
    let mut facts: SmallVec<[&Condition; 32]> = facts.collect();
    // A variable that is bounded from one side only can satisfy all that it occurs in.
    loop {
        let (below, above) = facts.iter().fold((claim.sides.below, claim.sides.above), |(below, above), fact| {
            (below | fact.sides.below, above | fact.sides.above)
        });
        let can_bind = |condition: &Condition| (condition.sides.below | condition.sides.above) & (below ^ above) == 0;
        if !can_bind(claim) {
            return Ok(false);
        }
        let count = facts.len();
        facts.retain(|fact| can_bind(fact));
        if facts.len() == count {
            break;
        }
    }
    let (mut reached, mut linked) = (claim.sides.below | claim.sides.above, SmallVec::<[&Condition; 32]>::new());
    while let Some(at) =
        facts.iter().position(|fact| (fact.sides.below | fact.sides.above) & reached != 0 || is_curved(fact))
    {
        reached |= facts[at].sides.below | facts[at].sides.above;
        linked.push(facts.swap_remove(at));
    }
    is_contradiction(linked.into_iter().chain([claim]))
}

/// The points that satisfy all `conditions`, over as many dimensions as they need.
pub(super) fn to_set<'a>(conditions: impl Iterator<Item = &'a Condition> + Clone) -> Result<Set> {
    let dims = conditions.clone().map(|condition| level_of(&condition.aff)).max().unwrap_or(0);
    Set::from_constraints(Tuple::anonymous(dims), conditions.map(Condition::to_constraint))
}

/// Whether the `conditions` were shown never to hold together.
pub(super) fn is_contradiction<'a>(conditions: impl Iterator<Item = &'a Condition>) -> Result<bool> {
    let conditions: SmallVec<[&Condition; 32]> = conditions.collect();
    Ok(budget::attempt(EFFORT, || to_set(conditions.iter().copied())?.is_empty())?.unwrap_or(false))
}

/// Drops each of the `conditions` that `may_drop` allows and that follows from `facts` and those that stay.
pub(super) fn prune<'a>(
    conditions: &mut Vec<Condition>,
    facts: impl Iterator<Item = &'a Condition> + Clone,
    may_drop: impl Fn(&Condition, &[Condition]) -> bool,
) -> Result<()> {
    // The longest go first, so that of two that say the same the simpler stays.
    conditions.sort_by(|a, b| (a.aff.terms().len(), &a.aff).cmp(&(b.aff.terms().len(), &b.aff)));
    for at in (0..conditions.len()).rev() {
        let candidate = conditions.remove(at);
        if !(may_drop(&candidate, conditions)
            && implies(facts.clone().map(|fact| -> &Condition { fact }).chain(conditions.iter()), &candidate)?)
        {
            conditions.insert(at, candidate);
        }
    }
    Ok(())
}

/// For [`prune`]: a bound may go only if another on its side stays.
pub(super) fn is_spare_bound(depth: usize) -> impl Fn(&Condition, &[Condition]) -> bool {
    move |bound, others| {
        let side =
            |condition: &Condition| condition.bounds(depth).then(|| condition.aff.coefficient(depth).is_positive());
        side(bound).is_some() && others.iter().any(|other| side(other) == side(bound))
    }
}
