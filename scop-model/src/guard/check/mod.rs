//! The guard's checker: proves that a guard loads, divides and computes with floats only as the original would.
//!
//! The guard runs before the region, on what memory holds then. So a step that can fault needs the original to get to
//! the same instruction with the same operands. The checker goes through the steps in order, and knows at each only the
//! tests before it. It shares no code with the builder, and finds the region's exits and writes in the IR by itself.
//!
//! **It proves** that each step uses only invariants that are defined, and for each step that can fault:
//!
//! - that it is harmless on any input, as it loads from an object that is always readable, or divides by a number that
//!   is clamped to be positive; or else all of the following;
//! - that the region has an instruction of the same kind, which runs whenever the earlier tests and the step's `when`
//!   hold; for a table, that the original reads each row that the step does;
//! - that each dead edge which the original could take before then has been ruled out;
//! - that each write which could come before then has been shown to miss every load that the guard has made so far.
//!
//! **It trusts** the model, as the checker of the loops does: the domain of each block, the rows that the original reads,
//! and that an invariant's operands are those of its instruction. It trusts the builder's word on *which* tests rule out
//! an edge or an overlap, and checks that they have all passed. The order within a walk comes from the loop generator.
//! Only tests cover these.

mod formulas;
mod harmless;
mod region;

use super::evidence::{Evidence, Original, Stage};
use super::{Column, Course, Definition, Formula, Guard, InvariantId, Step, Walk};
use crate::ir::Function;
use crate::op::Errno;
use crate::{Scop, Site};
use conure_polyhedra::{Aff, Set, Tuple};
use region::{Hazard, Region};
use std::collections::HashMap;

/// Why a guard was not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsafe {
    /// A step uses an invariant that no earlier step defines.
    #[error("{0} is used before it is defined")]
    Undefined(InvariantId),
    /// The original has no such instruction, or may not run it.
    #[error("the original may not compute {0}")]
    NotComputed(InvariantId),
    /// The original may not read each of the rows.
    #[error("the original may not read the same rows of the table at {0}")]
    NotRead(InvariantId),
    /// The step with this index comes before a check that would stop the original is ruled out.
    #[error("step {0} comes before a check is ruled out")]
    PastCheck(usize),
    /// The step with this index comes before a write is shown to miss what the guard has loaded.
    #[error("step {0} relies on memory that the nest may have written")]
    PastWrite(usize),
    /// The step with this index has an effect: it stores, or may set `errno`.
    #[error("step {0} has an effect")]
    Effect(usize),
    /// The check could not finish, as when its budget is spent.
    #[error(transparent)]
    Undecided(#[from] conure_polyhedra::Error),
}

type Result<T = ()> = std::result::Result<T, Unsafe>;

fn ensure(holds: bool, complaint: Unsafe) -> Result {
    if holds { Ok(()) } else { Err(complaint) }
}

/// Proves that the guard of `scop`, which was modelled at `site`, can fault only where the original would.
pub fn check(function: &Function, site: &Site, scop: &Scop) -> Result {
    let evidence = &*scop.provenance.evidence;
    let mut checker = Checker {
        region: Region::new(function, site, evidence),
        evidence,
        guard: &scop.guard,
        index: 0,
        definitions: HashMap::new(),
    };
    for (index, step) in scop.guard.steps.iter().enumerate() {
        checker.index = index;
        checker.step(step)?;
    }
    Ok(())
}

struct Checker<'a> {
    region: Region<'a>,
    evidence: &'a Evidence,
    guard: &'a Guard,
    /// That of the step which is being checked.
    index: usize,
    /// Those of the steps before it.
    definitions: HashMap<InvariantId, &'a Definition>,
}

impl<'a> Checker<'a> {
    fn step(&mut self, step: &'a Step) -> Result {
        if let Some(id) = step.inputs().into_iter().find(|id| !self.definitions.contains_key(id)) {
            return Err(Unsafe::Undefined(id));
        }
        match step {
            Step::Define(id, definition) => {
                self.definition(*id, definition)?;
                self.definitions.insert(*id, definition);
                Ok(())
            }
            Step::Require(..) => Ok(()),
            Step::Walk(walk) => self.walk(walk),
            Step::Scan(scan, _) => scan.columns.iter().try_for_each(|column| self.scan(column, &scan.rows)),
            Step::Separate(tables, _) => tables.iter().try_for_each(|table| self.scan(&table.pointers, &table.rows)),
            Step::Inspect(inspection, _) => {
                // It runs a part of the model, which is exact only once every other test has passed.
                let is_pure = inspection.test.body.values().all(|node| !node.is_store() && !node.has_effect());
                ensure(is_pure, Unsafe::Effect(self.index))?;
                let is_last = self.guard.steps[self.index..].iter().all(|later| matches!(later, Step::Inspect(..)));
                ensure(is_last, Unsafe::PastCheck(self.index))?;
                self.reaches(None, None)
            }
        }
    }

    fn passed(&self) -> &'a [Step] {
        &self.guard.steps[..self.index]
    }

    fn definition(&self, id: InvariantId, definition: &Definition) -> Result {
        if let Definition::Extreme { column, rows, .. } = definition {
            self.reaches(Some(id), None)?;
            return self.reads(column, self.counted(&Set::universe(Tuple::anonymous(0)), 0, rows, 1)?);
        }
        let (Definition::Load { when, .. } | Definition::Apply { when, .. }) = definition else { return Ok(()) };
        if let Definition::Apply { op, .. } = definition {
            ensure(op.errno() == Errno::Kept, Unsafe::Effect(self.index))?;
        }
        if self.is_harmless(id, definition) {
            return Ok(());
        }
        if *when == Some(Formula::Or(Vec::new())) {
            return Ok(());
        }
        let original = self.evidence.originals.get(&id).ok_or(Unsafe::NotComputed(id))?;
        let is_same = self.region.does_the_same(original, definition, self.guard.invariants[id]);
        ensure(is_same && self.runs(original, when.as_ref())?, Unsafe::NotComputed(id))?;
        self.reaches(None, None).or_else(|_| self.reaches(Some(id), None))
    }

    /// Whether the original runs one of some instructions if `when` holds, provided that it takes no dead edge.
    fn runs(&self, original: &Original, when: Option<&Formula>) -> Result<bool> {
        let mut sure = Set::empty(Tuple::anonymous(0));
        for (block, parameters) in &original.sure_blocks {
            if self.region.always_leads(*block, &original.points) {
                sure = sure.union(parameters)?;
            }
        }
        if sure.is_plainly_universe() {
            return Ok(true);
        }
        let mut tried = self.known(sure.param_names())?;
        if let Some(when) = when {
            // To know less of it only makes the proof harder.
            tried = self.truth(when, 0)?.map_or(Ok(tried.clone()), |when| tried.intersect(&when))?;
        }
        Ok(tried.is_subset(&sure)?)
    }

    /// Proves that the original gets to where it first computes `goal`, or to its end, with the guard's loads unchanged.
    /// A `walk` that is about to run may itself be among the tests for that.
    fn reaches(&self, goal: Option<InvariantId>, walk: Option<&Walk>) -> Result {
        let missing = Stage::default();
        let stage = self.evidence.stages.iter().find(|stage| stage.goal == goal).unwrap_or(&missing);
        let has_passed = |test: &Formula| {
            self.passed().iter().any(|step| matches!(step, Step::Require(passed, _) if passed == test))
        };
        let has_walked = |wanted: &Walk| {
            Some(wanted) == walk || self.passed().iter().any(|step| matches!(step, Step::Walk(it) if it == wanted))
        };
        ensure(stage.walks.iter().all(has_walked), Unsafe::PastCheck(self.index))?;

        let mut loads = self.definitions.iter().filter(|(_, definition)| matches!(definition, Definition::Load { .. }));
        let are_loads_covered = loads.all(|(id, _)| stage.unchanged.contains(id));
        let original = goal.and_then(|id| self.evidence.originals.get(&id));
        for &(hazard, point) in self.region.hazards() {
            let (is_met, complaint) = match hazard {
                Hazard::Exit => (
                    stage.exits.iter().any(|(block, tests)| *block == point.block && tests.iter().all(has_passed)),
                    Unsafe::PastCheck(self.index),
                ),
                Hazard::Write(write) => (
                    are_loads_covered
                        && stage.writes.iter().any(|(source, tests)| *source == write && tests.iter().all(has_passed)),
                    Unsafe::PastWrite(self.index),
                ),
            };
            let is_later = || original.map_or(Ok(false), |original| self.region.always_follows(point, original));
            ensure(is_met || is_later()?, complaint)?;
        }
        Ok(())
    }

    fn scan(&self, column: &Column, rows: &[Formula; 2]) -> Result {
        self.reaches(None, None)?;
        let read = self.counted(&Set::universe(Tuple::anonymous(0)), 0, rows, 1)?;
        self.reads(column, read)
    }

    fn walk(&self, walk: &Walk) -> Result {
        let stage = self.evidence.stages.iter().find(|stage| stage.walks.contains(walk));
        self.reaches(stage.ok_or(Unsafe::PastCheck(self.index))?.goal, Some(walk))?;
        self.course(walk, &walk.course, Some(Set::universe(Tuple::anonymous(0))))
    }

    /// `counters` holds the iterations in which `course` runs, if they are known.
    fn course(&self, walk: &Walk, course: &Course, counters: Option<Set>) -> Result {
        let within = |refine: &dyn Fn(&Set) -> Result<Option<Set>>| counters.as_ref().map_or(Ok(None), refine);
        match course {
            Course::Each(parts) => parts.iter().try_for_each(|part| self.course(walk, part, counters.clone())),
            Course::For { depth, range, step, body } => {
                self.course(walk, body, within(&|outer| self.counted(outer, *depth, range, *step))?)
            }
            Course::If(test, then, otherwise) => {
                let holds = within(&|outer| self.truth(test, outer.dims()))?;
                let sides = counters.as_ref().zip(holds.as_ref());
                self.course(walk, then, sides.map(|(outer, holds)| outer.intersect(holds)).transpose()?)?;
                self.course(walk, otherwise, sides.map(|(outer, holds)| outer.subtract(holds)).transpose()?)
            }
            Course::Read { probe, row } => {
                let rows = within(&|outer| {
                    let Some(row) = self.number(row, outer.dims())? else { return Ok(None) };
                    Ok(Some(outer.apply(&row.to_map()?)?.with_tuple(Tuple::anonymous(1))?))
                })?;
                walk.probes[*probe].columns.iter().try_for_each(|column| self.reads(column, rows.clone()))
            }
        }
    }

    /// Adds to `outer` the counter of a loop, as dimension `depth`. `None` if its bounds are not affine.
    fn counted(&self, outer: &Set, depth: usize, range: &[Formula; 2], step: i64) -> Result<Option<Set>> {
        let inner = outer.insert_dims(outer.dims(), depth + 1 - outer.dims())?;
        let (Some(first), Some(last)) = (self.number(&range[0], depth + 1)?, self.number(&range[1], depth + 1)?) else {
            return Ok(None);
        };
        let mut counters = Set::empty(inner.tuple().clone());
        for (part, first) in first.pieces() {
            let distance = Aff::dim(depth) - first;
            counters = counters.union(&part.constrain([distance.at_least(0), distance.modulo(step).equals(0)])?)?;
        }
        let below = last.map(|last| last - Aff::dim(depth));
        Ok(Some(inner.intersect(&counters)?.intersect(&below.ge_set(&below.map(|_| Aff::default()))?)?))
    }

    /// Proves that the original reads some rows of a column.
    fn reads(&self, column: &Column, rows: Option<Set>) -> Result {
        let Some((rows, sure)) = rows.zip(self.evidence.rows.get(&(column.start, column.pitch))) else {
            return Err(Unsafe::NotRead(column.start));
        };
        let known = self.known(&[rows.param_names(), sure.param_names()].concat())?;
        ensure(rows.intersect_params(&known)?.is_subset(sure)?, Unsafe::NotRead(column.start))
    }
}
