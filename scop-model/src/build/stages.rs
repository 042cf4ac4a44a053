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

use super::alias::Write;
use super::condition::Condition;
use super::events::Moment;
use super::invariants::test_formula;
use super::poly::{Poly, Var};
use super::walk::Walked;
use super::writer::Writer;
use super::{Builder, Built, Failure, Recover};
use crate::detect::Reason;
use crate::guard::evidence::{Point, Stage};
use crate::guard::{Assumption, AssumptionKind, Definition, Formula, InvariantId, Step};
use crate::ir::{BlockId, ValueId};
use indexmap::{IndexMap, IndexSet};

/// A test that the finished guard must hold.
struct Pending {
    test: Formula,
    assumption: Assumption,
    /// The block whose dead end it rules out.
    block: Option<BlockId>,
}

/// What the original may do before it gets somewhere.
#[derive(Clone)]
pub(super) struct Past {
    /// The first of these is where it gets; `None` for its end.
    pub moments: Option<Vec<Moment>>,
    pub checks: Vec<BlockId>,
    pub writes: Vec<Write>,
}

/// What a stage adds to the pending tests.
struct Plan {
    /// Tests for overlap, each with the writes that it is for.
    overlaps: Vec<(Formula, Vec<ValueId>)>,
    walk: Option<Step>,
    walked: Vec<Walked>,
}

/// A guard that is being put in order.
struct Progress {
    writer: Writer,
    pending: Vec<Pending>,
    walked: Vec<Walked>,
}

impl Builder<'_> {
    pub(super) fn write_guard(&mut self, params: &[InvariantId]) -> Built<Writer> {
        let risky = self.condition_risky_steps()?;
        let writer = Writer { risky: risky.keys().copied().collect(), ..Writer::default() };
        let mut progress = Progress { writer, pending: self.pending_tests()?, walked: Vec::new() };
        let needed = self.needed_by_tests(&progress.pending, params);
        // Arithmetic on data can wait until the whole model is known to hold.
        let is_urgent = |id: &InvariantId| {
            needed.contains(id)
                || !matches!(self.invariants[*id].definition, Definition::Apply { op, .. } if op.is_speculatable())
        };
        let urgent: Vec<_> = risky.into_iter().filter(|(id, _)| is_urgent(id)).collect();
        let mut waiting = Vec::new();
        for (id, moments) in urgent {
            waiting.push((id, self.past(Some(moments))?));
        }
        loop {
            // The test of sizes that the passes add goes right behind its parameters.
            for &id in params {
                if progress.writer.is_ready(&self.invariants, id) {
                    progress.writer.define(&self.invariants, id);
                }
            }
            self.write_ready_tests(&mut progress)?;
            if waiting.is_empty() {
                break;
            }
            let position = self.write_next(&waiting, &mut progress)?;
            waiting.remove(position);
        }
        let everything = self.past(None)?;
        let plan = self.plan_stage(&everything, &progress)?.ok_or(Reason::UnsafeInvariant)?;
        self.write_stage(None, &everything, plan, &mut progress)?;
        let mut writer = progress.writer;
        for step in std::mem::take(&mut self.tables.steps) {
            writer.write(&self.invariants, step);
        }
        Ok(writer)
    }

    /// Has each risky step run only if the original would. Returns them in textual order, with when it first does.
    fn condition_risky_steps(&mut self) -> Built<IndexMap<InvariantId, Vec<Moment>>> {
        let mut risky = IndexMap::new();
        for id in
            self.invariants.table.keys().filter(|&id| !self.invariants[id].originals.is_empty()).collect::<Vec<_>>()
        {
            let points = &mut self.invariants.table[id].originals;
            points.retain(|point| self.live.contains_key(&point.block));
            let points = points.clone();
            let (moments, condition) = self.moments(&points)?.ok_or_else(|| self.unsafe_invariant(id))?;
            if let Definition::Apply { when, .. } | Definition::Load { when, .. } = &mut self.invariants[id].definition
            {
                *when = if condition.is_true() { None } else { Some(test_formula(&condition)?) };
            }
            risky.insert(id, moments);
        }
        risky.sort_by_cached_key(|_, moments| moments.iter().map(Moment::done).min());
        Ok(risky)
    }

    fn unsafe_invariant(&self, id: InvariantId) -> Failure {
        let invariant = &self.invariants[id];
        match (invariant.origin, invariant.originals.first()) {
            (Some(origin), _) => Failure::at(Reason::UnsafeInvariant, self.function, origin),
            (None, Some(point)) => Failure::in_block(Reason::UnsafeInvariant, self.function, point.block),
            (None, None) => Reason::UnsafeInvariant.into(),
        }
    }

    /// The invariants that the parameters, the tests or the risky steps other than arithmetic on floats depend on.
    fn needed_by_tests(&self, pending: &[Pending], params: &[InvariantId]) -> IndexSet<InvariantId> {
        let mut needed: IndexSet<InvariantId> = pending.iter().flat_map(|it| it.test.inputs()).collect();
        needed.extend(params.iter().chain(self.checked_by.values().flatten()));
        for (id, invariant) in &self.invariants.table {
            let is_number = matches!(invariant.definition, Definition::Apply { op, .. } if op.is_speculatable());
            let is_tested = invariant.is_parameter || invariant.narrowed_by != [None, None];
            needed.extend((is_tested || !is_number).then_some(id));
        }
        let mut next = 0;
        while let Some(&id) = needed.get_index(next) {
            needed.extend(self.invariants[id].definition.inputs());
            next += 1;
        }
        needed
    }

    fn past(&mut self, moments: Option<Vec<Moment>>) -> Built<Past> {
        let mut past = Past { moments, checks: self.checks(), writes: self.overlaps.writes.clone() };
        let Some(moments) = &past.moments else { return Ok(past) };
        for block in std::mem::take(&mut past.checks) {
            let is_early = self.may_precede(self.event(Point::end_of(block)), moments)?;
            past.checks.extend(is_early.then_some(block));
        }
        for write in std::mem::take(&mut past.writes) {
            let is_early = self.may_precede(self.event_of(write.source), moments)?;
            past.writes.extend(is_early.then_some(write));
        }
        Ok(past)
    }

    /// Writes the first risky step whose stage can be written, and returns its position.
    fn write_next(&mut self, waiting: &[(InvariantId, Past)], progress: &mut Progress) -> Built<usize> {
        for (position, (id, past)) in waiting.iter().enumerate() {
            // A load that is sure to come first may decide whether the original gets here.
            let points = &self.invariants[*id].originals;
            let comes_first = |(other, _): &(InvariantId, Past)| {
                let earlier = &self.invariants[*other].originals;
                let is_dominated = |&point: &Point| {
                    earlier.iter().any(|&it| it != point && self.dominates(self.event(it), self.event(point)))
                };
                !points.is_empty() && points.iter().all(is_dominated)
            };
            if !waiting[..position].iter().any(comes_first)
                && progress.writer.are_ready(&self.invariants, self.invariants[*id].definition.inputs())
                && let Some(plan) = self.plan_stage(past, progress)?
            {
                self.write_stage(Some(*id), past, plan, progress)?;
                return Ok(position);
            }
        }
        Err(self.unsafe_invariant(waiting[0].0))
    }

    /// The tests that show the original to get through `past`, beyond those that are pending anyway. `None` if they need a
    /// risky step that is still to come.
    fn plan_stage(&mut self, past: &Past, progress: &Progress) -> Built<Option<Plan>> {
        let writer = &progress.writer;
        let checked = past.checks.iter().flat_map(|&block| self.inputs_of_check(block, &progress.pending));
        if !writer.are_ready(&self.invariants, checked) {
            return Ok(None);
        }
        let past = &self.with_known_bounds(past.clone(), writer)?;
        let mut watched = self.watched_so_far(writer);
        let Some((walk, walked)) = self.plan_walk(past, &mut watched, &progress.walked).if_affine()? else {
            return Ok(None);
        };
        let overlaps = if past.moments.is_some() {
            self.overlap_tests(&past.writes, &watched)?
        } else {
            // At the end, the tests of whole arrays serve.
            let sources: Vec<ValueId> = past.writes.iter().map(|write| write.source).collect();
            let tests = progress.pending.iter().filter(|it| it.assumption.kind == AssumptionKind::NoAlias);
            tests.map(|it| (it.test.clone(), sources.clone())).collect()
        };
        let walk = walk.map(Step::Walk);
        let inputs = overlaps.iter().flat_map(|(test, _)| test.inputs()).chain(walk.iter().flat_map(Step::inputs));
        Ok(writer.are_ready(&self.invariants, inputs).then_some(Plan { overlaps, walk, walked }))
    }

    /// Writes a stage, notes for the checker what each test is for, and then defines `goal`.
    fn write_stage(&self, goal: Option<InvariantId>, past: &Past, plan: Plan, progress: &mut Progress) -> Built<()> {
        self.write_ready_tests(progress)?;
        self.write_consequences(&mut progress.writer)?;
        let (writer, no_alias) = (&mut progress.writer, self.assumption(AssumptionKind::NoAlias));
        let mut stage = Stage::default();
        for write in &past.writes {
            let tests = plan.overlaps.iter().filter(|(_, sources)| sources.contains(&write.source));
            let tests = tests.map(|(test, _)| writer.require(&self.invariants, test, &no_alias));
            stage.writes.push((write.source, tests.collect()));
        }
        for &block in &past.checks {
            let inputs = self.inputs_of_check(block, &progress.pending);
            let tests = writer.tests.iter().filter(|(test, _)| test.inputs().iter().all(|id| inputs.contains(id)));
            stage.exits.push((block, tests.map(|(_, written)| written.clone()).collect()));
        }
        // These get their new numbers with the rest of the evidence, as some are not defined yet.
        stage.unchanged = self.invariants.table.keys().filter(|&id| self.is_read_by_guard(id, writer)).collect();
        plan.walk.into_iter().for_each(|walk| writer.write(&self.invariants, walk));
        progress.walked.extend(plan.walked);
        for step in &writer.guard.steps {
            if let Step::Walk(walk) = step {
                stage.walks.push(walk.clone());
            }
        }
        stage.goal = goal.map(|id| writer.define(&self.invariants, id));
        writer.stages.push(stage);
        Ok(())
    }

    fn is_read_by_guard(&self, id: InvariantId, writer: &Writer) -> bool {
        matches!(self.invariants[id].definition, Definition::Load { .. }) && writer.is_ready(&self.invariants, id)
    }

    /// The invariants whose tests rule out the dead edges of a block.
    fn inputs_of_check(&self, block: BlockId, pending: &[Pending]) -> Vec<InvariantId> {
        let tested = pending.iter().filter(|it| it.block == Some(block)).flat_map(|it| it.test.inputs());
        self.checked_by.get(&block).into_iter().flatten().copied().chain(tested).collect()
    }

    /// The range of each invariant first, as the other tests were simplified by them.
    fn write_ready_tests(&self, progress: &mut Progress) -> Built<()> {
        let Progress { writer, pending, .. } = progress;
        for (id, invariant) in &self.invariants.table {
            if invariant.narrowed_by == [None, None] || !writer.is_ready(&self.invariants, id) {
                continue;
            }
            let (this, range) = (Poly::from(Var::Symbol(id)), &invariant.range);
            let ends = [&this - Poly::constant(&range.low), Poly::constant(&range.high) - &this];
            for (end, assumption) in ends.into_iter().zip(&invariant.narrowed_by) {
                if let Some(assumption) = assumption {
                    writer.require(&self.invariants, &test_formula(&Condition::NonNegative(end))?, assumption);
                }
            }
        }
        for Pending { test, assumption, .. } in pending.iter() {
            if writer.are_ready(&self.invariants, test.inputs()) {
                writer.require(&self.invariants, test, assumption);
            }
        }
        Ok(())
    }

    /// A test may have been dropped as it follows from a fact about an invariant that is still to come. So this tests what
    /// each such fact says of the other invariants.
    fn write_consequences(&self, writer: &mut Writer) -> Built<()> {
        for fact in &self.facts {
            let is_late = |var: &Var| matches!(var, Var::Symbol(id) if !writer.is_ready(&self.invariants, *id));
            let late = fact.filter(|monomial| monomial.iter().any(is_late));
            let consequence = fact - &late + Poly::constant(self.range(&late, None).high);
            if !late.is_zero() && fact.degree() == 1 && self.range(&consequence, None).low.is_negative() {
                let test = test_formula(&Condition::non_negative(consequence))?;
                writer.require(&self.invariants, &test, &self.assumption(AssumptionKind::InRange));
            }
        }
        Ok(())
    }

    fn pending_tests(&self) -> Built<Vec<Pending>> {
        let mut pending = Vec::new();
        for test in &self.tests {
            let condition = if test.is_premise { test.condition.clone() } else { self.decide(&test.condition, None) };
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
}
