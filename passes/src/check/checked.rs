//! The only way to a [`Checked`]. Each type here stands for checks that have passed, and nothing outside `check` can make
//! one or change what it holds.
//!
//! ```text
//! Lineage::prove   -> SameValues --------------------+
//! Ordered::check   -> Ordered -> bound -> Bounded ---+-> Checked
//! Generated::new   -> Generated -> check -> Bounded
//! ```
//!
//! The types show that each check ran, not on which SCoP. Callers are trusted to give [`Lineage::prove`] the SCoP that they
//! gave [`Ordered`].

use super::device::check_copies;
use super::values::same_values;
use super::work::{self, Baseline, Fit, Verdict};
use super::{check_reductions, check_restatement, check_schedule};
use crate::plan::{Prepared, Scheduled};
use crate::prepare::Restatement;
use crate::prepare::dense::Premise;
use crate::{Declined, Journal, Machine, StageKind, Subject};
use conure_polyhedra::Set;
use conure_scop_model::Scop;
use conure_scop_model::device::{Footprint, Offload};
use conure_scop_model::guard::{Assumption, AssumptionKind, Forecasts, Inspection, Step};
use conure_scop_model::program::{Proved, Version};

/// The versions of a nest's new loops, each proved to compute what the nest does.
#[derive(Clone, Debug)]
pub struct Checked {
    versions: Vec<Version>,
    forecasts: Option<Forecasts>,
}

impl Checked {
    /// No result depends on the `forecasts`, since each version tests all that it relies on.
    pub(crate) fn new(_: SameValues, versions: Vec<Bounded>, forecasts: Option<Forecasts>) -> Checked {
        assert!(!versions.is_empty(), "a transformed nest has new loops");

        assert!(
            versions.iter().all(|it| it.version.scop.is_on_gpu() == it.version.offload.is_some()),
            "loops on a GPU have their copies"
        );
        Checked { versions: versions.into_iter().map(|bounded| bounded.version).collect(), forecasts }
    }

    /// The main version.
    pub fn first(&self) -> &Version {
        &self.versions[0]
    }
}

impl Proved for Checked {
    fn versions(&self) -> &[Version] {
        &self.versions
    }

    fn forecasts(&self) -> Option<&Forecasts> {
        self.forecasts.as_ref()
    }
}

/// The forms that a SCoP has had in its old loops, from the last one that is known to be right.
pub(crate) struct Lineage<'a> {
    /// The SCoP as it was modelled, if the first form is its normalized one.
    modelled: Option<(&'a Scop, &'a Restatement)>,
    forms: Vec<Scop>,
}

/// Shows that the last form of a lineage computes what the modelled SCoP does.
pub(crate) struct SameValues(());

impl<'a> Lineage<'a> {
    /// Starts from a SCoP that is taken on trust.
    pub fn of(modelled: &Scop) -> Lineage<'a> {
        Lineage { modelled: None, forms: vec![modelled.clone()] }
    }

    pub fn restated(modelled: &'a Scop, normalized: &Scop, how: &'a Restatement) -> Lineage<'a> {
        Lineage { modelled: Some((modelled, how)), forms: vec![normalized.clone()] }
    }

    /// Notes a form on the way. Leaving one out costs time at most, as the proof runs from the first to the last.
    pub fn push(&mut self, form: &Scop) {
        self.forms.push(form.clone());
    }

    /// Goes on from `after`, which regroups reductions of `before`.
    pub fn reassociate(&mut self, before: &Scop, after: &Scop, journal: &mut Journal) -> Result<(), Declined> {
        self.prove(before, journal)?;
        journal.stage(StageKind::Checking(Subject::Reductions), || check_reductions(before, after))?;
        *self = Lineage::of(after);
        Ok(())
    }

    /// Proves `last` right: at once, or failing that, pass by pass.
    pub fn prove(&self, last: &Scop, journal: &mut Journal) -> Result<SameValues, Declined> {
        let forms = &self.forms;
        if let Some((modelled, how)) = self.modelled {
            journal.stage(StageKind::Checking(Subject::Restatement), || check_restatement(modelled, &forms[0], how))?;
        }
        let mut check = |old, new| journal.stage(StageKind::Checking(Subject::Values), || same_values(old, new));
        match check(&forms[0], last) {
            Err(Declined::Budget(_)) if forms.len() > 1 => {
                forms.iter().zip(forms[1..].iter().chain([last])).try_for_each(|(old, new)| check(old, new))?;
            }
            verdict => verdict?,
        }
        Ok(SameValues(()))
    }
}

/// What does not change from one plan of a nest to the next.
pub(crate) struct Given<'a> {
    /// As it was before the scalar passes.
    pub original: &'a Scop,
    /// What the guard must find in the data.
    pub premises: &'a [Premise],
    pub machine: &'a Machine,
}

/// A SCoP whose loops keep the dependences of the old ones.
pub(crate) struct Ordered(Scop);

impl Ordered {
    pub fn check(old: &Prepared, new: Scheduled, journal: &mut Journal) -> Result<Ordered, Declined> {
        check_order(old, &new, journal).map(|()| Ordered(new.scop))
    }

    /// The old loops themselves.
    pub fn unchanged(old: &Scop) -> Ordered {
        Ordered(old.clone())
    }

    pub fn bound(self, nest: &Given, room: Room, journal: &mut Journal) -> Result<Bounded, Declined> {
        bound(self.0, nest, room, journal)
    }
}

/// What a version has to itself.
#[derive(Clone, Copy, Default)]
pub(crate) struct Room<'a> {
    /// The only sizes that it is for.
    pub sizes: Option<&'a Set>,
    /// The instructions that the nest's other versions have taken.
    pub taken: f64,
}

/// Loops whose order is not checked yet, so that those which would not pay are spared the time.
pub(crate) struct Generated {
    scheduled: Scheduled,
    bounded: Bounded,
}

impl Generated {
    pub fn new(scheduled: Scheduled, nest: &Given, room: Room, journal: &mut Journal) -> Result<Generated, Declined> {
        Ok(Generated { bounded: bound(scheduled.scop.clone(), nest, room, journal)?, scheduled })
    }

    pub fn version(&self) -> &Version {
        &self.bounded.version
    }

    pub fn has_small_scratch(&self) -> bool {
        self.bounded.has_small_scratch
    }

    pub fn check(self, old: &Prepared, journal: &mut Journal) -> Result<Bounded, Declined> {
        check_order(old, &self.scheduled, journal).map(|()| self.bounded)
    }
}

fn check_order(old: &Prepared, new: &Scheduled, journal: &mut Journal) -> Result<(), Declined> {
    journal.stage(StageKind::Checking(Subject::Order), || check_schedule(old.scop, old.dependences, new))
}

/// Generates the loops, and holds them to the bounds that no option lifts.
fn bound(mut scop: Scop, nest: &Given, room: Room, journal: &mut Journal) -> Result<Bounded, Declined> {
    if let Some(sizes) = room.sizes {
        journal.stage(StageKind::GuardingSizes, || scop.serve_only(sizes))?;
    }
    let code = journal.stage(StageKind::GeneratingLoops, || scop.program())?;
    let instructions = work::check_code(&scop, &code, nest.machine, room.taken)?;
    let fit = journal.stage(StageKind::GuardingSizes, || {
        // All versions share these tests, so they rely on no version's sizes.
        for Premise { domain, body } in nest.premises {
            let inspection = Box::new(Inspection::new(nest.original, domain.clone(), body.clone())?);
            scop.guard
                .steps
                .push(Step::Inspect(inspection, Assumption { kind: AssumptionKind::Dense, location: None }));
        }
        work::bound_scratch(nest.original, &mut scop)
    })?;
    let has_small_scratch = match fit {
        Fit::Proportionate => true,
        Fit::Outgrowing => false,
        Fit::Never(refusal) => return Err(refusal),
    };
    Ok(Bounded { version: Version { scop, code, offload: None }, has_small_scratch, instructions })
}

/// Ordered loops within the bounds on code and scratch memory.
pub(crate) struct Bounded {
    version: Version,
    /// Whether their scratch memory grows no faster than the data.
    has_small_scratch: bool,
    /// Those that the back end will emit.
    pub instructions: f64,
}

impl Bounded {
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Gives loops on a GPU their kernels, and the copies of these `footprints`.
    pub fn offload(&mut self, old: &Prepared, footprints: &[Footprint], journal: &mut Journal) -> Result<(), Declined> {
        journal.stage(StageKind::Checking(Subject::Copies), || check_copies(old.scop, old.dependences, footprints))?;
        let offload = journal.stage(StageKind::GeneratingLoops, || Offload::new(&self.version.scop, footprints))?;
        self.version.offload = Some(Box::new(offload));
        Ok(())
    }

    /// Holds their work at the `accepted` sizes to `limit` times the original's. Without a limit, they must only not idle.
    pub fn check_work(&mut self, original: &Baseline, accepted: &Set, limit: Option<f64>) -> Verdict {
        match limit {
            Some(limit) => original.compare(&mut self.version, accepted, limit),
            None => original.refuse_idling(&self.version),
        }
    }
}
