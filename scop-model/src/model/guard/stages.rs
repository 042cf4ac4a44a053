//! Puts the guard's steps in order. Each test goes as early as it can, and each *risky* step, which may fault, as late
//! as it must.
//!
//! The guard works on what memory holds before the region, and the original on what it finds as it goes. So a risky
//! step follows a *stage*: the tests which show that the original gets as far as its own load or division, and finds the
//! same operands there. No check may fail before that, and no write may touch what the guard has read. In
//!
//! ```text
//! for (i ..) count[i] += 2;
//! rows = n / *step;
//! ```
//!
//! the division comes after the test that `count` does not overlap `step`.

use super::clobbers::{OverlapTest, overlap_tests, watched_so_far, with_known_bounds};
use super::moments::{Moment, Past, may_precede, moments};
use super::walk::{Walked, plan_walk};
use super::writer::Writer;
use crate::guard::evidence::{Point, Stage};
use crate::guard::{Assumption, AssumptionKind, Definition, Formula, InvariantId, Step};
use crate::ir::{BlockId, ValueId};
use crate::model::algebra::{Condition, Poly, Var, test_formula};
use crate::model::control::Scope;
use crate::model::evolution::Evolution;
use crate::model::facts::Facts;
use crate::model::failure::{Built, Failure, Recover};
use crate::model::memory::Memory;
use crate::model::reason::Reason;
use indexmap::{IndexMap, IndexSet};

/// A test that the finished guard must hold.
struct Pending {
    test: Formula,
    assumption: Assumption,
    /// The block whose dead end it rules out.
    block: Option<BlockId>,
}

/// What a stage adds to the pending tests.
struct Plan {
    overlaps: Vec<OverlapTest>,
    walk: Option<Step>,
    walked: Vec<Walked>,
}

/// A guard that is being put in order.
struct Progress {
    writer: Writer,
    pending: Vec<Pending>,
    walked: Vec<Walked>,
}

/// A risky step that is not written yet, and what the original may do before it.
struct Waiting {
    id: InvariantId,
    past: Past,
}

impl Progress {
    /// Writes the first risky step whose stage can be written, and returns its position.
    fn write_next(&mut self, evolution: &mut Evolution, memory: &Memory, waiting: &[Waiting]) -> Built<usize> {
        for (position, Waiting { id, past }) in waiting.iter().enumerate() {
            // A load that is sure to come first may decide whether the original gets here.
            let comes_first = |other: &Waiting| always_precedes(evolution, other.id, *id);
            if !waiting[..position].iter().any(comes_first)
                && self
                    .writer
                    .are_ready(&evolution.facts.invariants, evolution.facts.invariants[*id].definition.inputs())
                && let Some(plan) = self.plan_stage(evolution, memory, past)?
            {
                self.write_stage(&evolution.facts, Some(*id), past, plan)?;
                return Ok(position);
            }
        }
        Err(unsafe_invariant(evolution, waiting[0].id))
    }

    /// The tests that show the original to get through `past`, beyond those that are pending anyway. `None` if they need a
    /// risky step that is still to come.
    fn plan_stage(&self, evolution: &mut Evolution, memory: &Memory, past: &Past) -> Built<Option<Plan>> {
        let writer = &self.writer;
        let checked = past.checks.iter().flat_map(|&block| inputs_of_check(&evolution.facts, block, &self.pending));
        if !writer.are_ready(&evolution.facts.invariants, checked) {
            return Ok(None);
        }
        let past = &with_known_bounds(evolution, memory, past.clone(), writer)?;
        let mut watched = watched_so_far(&evolution.facts, memory, writer);
        let Some((walk, walked)) = plan_walk(evolution, past, &mut watched, &self.walked).if_affine()? else {
            return Ok(None);
        };
        let overlaps = if !past.is_last {
            overlap_tests(evolution, &past.writes, &watched)?
        } else {
            // At the end, the tests of whole arrays serve.
            let sources: Vec<ValueId> = past.writes.iter().map(|write| write.source).collect();
            let tests = self.pending.iter().filter(|it| it.assumption.kind == AssumptionKind::NoAlias);
            tests.map(|it| OverlapTest { test: it.test.clone(), writes: sources.clone() }).collect()
        };
        let walk = walk.map(Step::Walk);
        let inputs =
            overlaps.iter().flat_map(|overlap| overlap.test.inputs()).chain(walk.iter().flat_map(Step::inputs));
        Ok(writer.are_ready(&evolution.facts.invariants, inputs).then_some(Plan { overlaps, walk, walked }))
    }

    /// Writes a stage, notes for the checker what each test is for, and then defines `goal`.
    fn write_stage(&mut self, facts: &Facts, goal: Option<InvariantId>, past: &Past, plan: Plan) -> Built<()> {
        self.write_ready_tests(facts)?;
        write_consequences(facts, &mut self.writer)?;
        let (writer, no_alias) = (&mut self.writer, facts.assumption(AssumptionKind::NoAlias));
        let mut stage = Stage::default();
        for write in &past.writes {
            let tests = plan.overlaps.iter().filter(|overlap| overlap.writes.contains(&write.source));
            let tests = tests.map(|overlap| writer.require(&facts.invariants, &overlap.test, &no_alias));
            stage.writes.push((write.source, tests.collect()));
        }
        for &block in &past.checks {
            let inputs = inputs_of_check(facts, block, &self.pending);
            let tests = writer.tests.iter().filter(|(test, _)| test.inputs().iter().all(|id| inputs.contains(id)));
            stage.exits.push((block, tests.map(|(_, written)| written.clone()).collect()));
        }
        // These get their new numbers with the rest of the evidence, as some are not defined yet.
        stage.unchanged = facts.invariants.ids().filter(|&id| is_read_by_guard(facts, id, writer)).collect();
        plan.walk.into_iter().for_each(|walk| writer.write(&facts.invariants, walk));
        self.walked.extend(plan.walked);
        for step in &writer.guard.steps {
            if let Step::Walk(walk) = step {
                stage.walks.push(walk.clone());
            }
        }
        stage.goal = goal.map(|id| writer.define(&facts.invariants, id));
        writer.stages.push(stage);
        Ok(())
    }

    /// The range of each invariant first, as the other tests were simplified by them.
    fn write_ready_tests(&mut self, facts: &Facts) -> Built<()> {
        let Progress { writer, pending, .. } = self;
        for (id, invariant) in facts.invariants.iter() {
            if invariant.narrowed_by == [None, None] || !writer.is_ready(&facts.invariants, id) {
                continue;
            }
            let (this, range) = (Poly::from(Var::Symbol(id)), &invariant.range);
            let ends = [&this - Poly::constant(&range.low), Poly::constant(&range.high) - &this];
            for (end, assumption) in ends.into_iter().zip(&invariant.narrowed_by) {
                if let Some(assumption) = assumption {
                    writer.require(&facts.invariants, &test_formula(&Condition::NonNegative(end))?, assumption);
                }
            }
        }
        for Pending { test, assumption, .. } in pending.iter() {
            if writer.are_ready(&facts.invariants, test.inputs()) {
                writer.require(&facts.invariants, test, assumption);
            }
        }
        Ok(())
    }
}

pub fn write_guard(evolution: &mut Evolution, memory: &Memory, params: &[InvariantId]) -> Built<Writer> {
    let risky = condition_risky_steps(evolution)?;
    let extremes: Vec<InvariantId> = evolution.tables.lookups().iter().flat_map(|lookup| lookup.ends).collect();
    let writer = Writer { risky: risky.keys().chain(&extremes).copied().collect(), ..Writer::default() };
    let mut progress = Progress { writer, pending: pending_tests(&evolution.facts)?, walked: Vec::new() };
    let needed = needed_by_tests(&evolution.facts, &progress.pending, params);
    // Arithmetic on data can wait until the whole model is known to hold.
    let is_urgent = |id: &InvariantId| {
        needed.contains(id)
            || !matches!(evolution.facts.invariants[*id].definition, Definition::Apply { op, .. } if op.is_speculatable())
    };
    let urgent: Vec<_> = risky.into_iter().filter(|(id, _)| is_urgent(id)).collect();
    let mut waiting = Vec::new();
    for (id, moments) in urgent {
        waiting.push(Waiting { id, past: past(evolution, memory, Some(moments))? });
    }
    // A scan needs the original to get through all of the table.
    for id in extremes {
        waiting.push(Waiting { id, past: past(evolution, memory, None)? });
    }
    loop {
        // The test of sizes that the passes add goes right behind its parameters.
        for &id in params {
            if progress.writer.is_ready(&evolution.facts.invariants, id) {
                progress.writer.define(&evolution.facts.invariants, id);
            }
        }
        progress.write_ready_tests(&evolution.facts)?;
        if waiting.is_empty() {
            break;
        }
        let position = progress.write_next(evolution, memory, &waiting)?;
        waiting.remove(position);
    }
    let everything = Past { is_last: true, ..past(evolution, memory, None)? };
    let plan = progress.plan_stage(evolution, memory, &everything)?.ok_or(Reason::UnsafeInvariant)?;
    progress.write_stage(&evolution.facts, None, &everything, plan)?;
    let mut writer = progress.writer;
    for step in memory.row_tests() {
        writer.write(&evolution.facts.invariants, step.clone());
    }
    Ok(writer)
}

/// Has each risky step run only if the original would. Returns them in textual order, with when it first does.
fn condition_risky_steps(evolution: &mut Evolution) -> Built<IndexMap<InvariantId, Vec<Moment>>> {
    let mut risky = IndexMap::new();
    for id in evolution
        .facts
        .invariants
        .ids()
        .filter(|&id| !evolution.facts.invariants[id].originals.is_empty())
        .collect::<Vec<_>>()
    {
        let points = &mut evolution.facts.invariants[id].originals;
        points.retain(|point| evolution.survey.live().contains_key(&point.block));
        let points = points.clone();
        let (moments, condition) = moments(evolution, &points)?.ok_or_else(|| unsafe_invariant(evolution, id))?;
        if let Definition::Apply { when, .. } | Definition::Load { when, .. } =
            &mut evolution.facts.invariants[id].definition
        {
            *when = if condition.is_true() { None } else { Some(test_formula(&condition)?) };
        }
        risky.insert(id, moments);
    }
    risky.sort_by_cached_key(|_, moments| moments.iter().map(Moment::done).min());
    Ok(risky)
}

fn unsafe_invariant(evolution: &Evolution, id: InvariantId) -> Failure {
    let invariant = &evolution.facts.invariants[id];
    match (invariant.origin, invariant.originals.first()) {
        (Some(origin), _) => Failure::at(Reason::UnsafeInvariant, evolution.region.function, origin),
        (None, Some(point)) => Failure::in_block(Reason::UnsafeInvariant, evolution.region.function, point.block),
        (None, None) => Reason::UnsafeInvariant.into(),
    }
}

/// The invariants that the parameters, the tests or the risky steps other than arithmetic on floats depend on.
fn needed_by_tests(facts: &Facts, pending: &[Pending], params: &[InvariantId]) -> IndexSet<InvariantId> {
    let mut needed: IndexSet<InvariantId> = pending.iter().flat_map(|it| it.test.inputs()).collect();
    needed.extend(params.iter().chain(facts.checked_by().values().flatten()));
    for (id, invariant) in facts.invariants.iter() {
        let is_number = matches!(invariant.definition, Definition::Apply { op, .. } if op.is_speculatable());
        let is_tested = invariant.is_parameter || invariant.narrowed_by != [None, None];
        needed.extend((is_tested || !is_number).then_some(id));
    }
    crate::ir::reachable(needed, |id| facts.invariants[id].definition.inputs())
}

fn past(evolution: &mut Evolution, memory: &Memory, moments: Option<Vec<Moment>>) -> Built<Past> {
    let mut past =
        Past { moments, is_last: false, checks: evolution.survey.checks(), writes: memory.writes().to_vec() };
    let Some(moments) = &past.moments else { return Ok(past) };
    for block in std::mem::take(&mut past.checks) {
        let is_early = may_precede(evolution, evolution.graph.event(Point::end_of(block)), moments)?;
        if is_early {
            past.checks.push(block);
        }
    }
    for write in std::mem::take(&mut past.writes) {
        let is_early = may_precede(evolution, evolution.graph.event_of(write.source), moments)?;
        if is_early {
            past.writes.push(write);
        }
    }
    Ok(past)
}

fn is_read_by_guard(facts: &Facts, id: InvariantId, writer: &Writer) -> bool {
    matches!(facts.invariants[id].definition, Definition::Load { .. }) && writer.is_ready(&facts.invariants, id)
}

/// The invariants whose tests rule out the dead edges of a block.
fn inputs_of_check(facts: &Facts, block: BlockId, pending: &[Pending]) -> Vec<InvariantId> {
    let tested = pending.iter().filter(|it| it.block == Some(block)).flat_map(|it| it.test.inputs());
    facts.checked_by().get(&block).into_iter().flatten().copied().chain(tested).collect()
}

/// A test may have been dropped as it follows from a fact about an invariant that is still to come. So this tests what
/// each such fact says of the other invariants.
fn write_consequences(facts: &Facts, writer: &mut Writer) -> Built<()> {
    for fact in facts.inequalities() {
        let is_late = |var: &Var| matches!(var, Var::Symbol(id) if !writer.is_ready(&facts.invariants, *id));
        let late = fact.filter(|monomial| monomial.iter().any(is_late));
        let consequence = fact - &late + Poly::constant(facts.range(&late, Scope::Anywhere).high);
        if !late.is_zero() && fact.degree() == 1 && facts.range(&consequence, Scope::Anywhere).low.is_negative() {
            let test = test_formula(&Condition::non_negative(consequence))?;
            writer.require(&facts.invariants, &test, &facts.assumption(AssumptionKind::InRange));
        }
    }
    Ok(())
}

fn pending_tests(facts: &Facts) -> Built<Vec<Pending>> {
    let mut pending = Vec::new();
    for test in facts.tests() {
        let condition =
            if test.is_premise { test.condition.clone() } else { facts.decide(&test.condition, Scope::Anywhere) };
        let (block, assumption) = (test.block, test.assumption.clone());
        match condition.as_constant() {
            Some(true) => {}
            Some(false) => {
                return Err(Failure { reason: Reason::Infeasible, block, location: assumption.location });
            }
            None => pending.push(Pending { test: test_formula(&condition)?, assumption, block }),
        }
    }
    Ok(pending)
}

/// Whether the original does one risky step on every way to another.
fn always_precedes(evolution: &Evolution, earlier: InvariantId, later: InvariantId) -> bool {
    let invariants = &evolution.facts.invariants;
    let is_dominated = |&point: &Point| {
        let dominates = |&above: &Point| {
            above != point && evolution.graph.dominates(evolution.graph.event(above), evolution.graph.event(point))
        };
        invariants[earlier].originals.iter().any(dominates)
    };
    let points = &invariants[later].originals;
    !points.is_empty() && points.iter().all(is_dominated)
}
