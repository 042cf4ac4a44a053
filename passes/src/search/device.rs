//! Finds a nest's loops for a GPU, and the sizes at which they beat the best that the processor has.

use super::bar::NEEDED_GAIN;
use super::priced::Admission;
use super::survey::Survey;
use super::{Found, near_workload, planner, ranges};
use crate::check::{Given, Ordered, Room};
use crate::cost::{self, Original};
use crate::plan::{PlannedVersion, Prepared};
use crate::strategy::{self, Context};
use crate::{Action, Declined, Journal, Options, StageKind, Unfit, offload};
use conure_scop_model::guard::Forecasts;
use conure_scop_model::program::Version;

/// The draws of sizes, for each extent up to the third.
const DRAWS: usize = 90;

/// Follows the `stored` plan, if there is one.
pub(super) fn search(
    nest: &Given,
    original: &Original,
    prepared: &Prepared,
    stored: Option<&[PlannedVersion]>,
    options: &Options,
    journal: &mut Journal,
) -> Result<Found, Declined> {
    let scop = prepared.scop;
    offload::admit_arrays(scop)?;
    let footprints = journal.stage(StageKind::FindingFootprints, || offload::footprints(scop))??;
    let version = match stored {
        Some([only]) => only.clone(),
        Some(_) => return Err(Declined::Illegal("a nest has one version for a GPU".into())),
        None => {
            let context = Context::new(prepared, options, nest.machine);
            let plan = journal
                .stage(StageKind::Scheduling, || strategy::gpu::plan(context, &prepared.group))?
                .ok_or(Unfit::Serial)?;
            PlannedVersion {
                plan,
                sizes: near_workload(scop, options),
                is_weighed: options.weighs_plans(),
                max_work: None,
            }
        }
    };
    let applied = planner::apply(prepared, &version, journal)?;
    if !applied.actions.contains(&Action::Offloaded) {
        return Err(Unfit::Serial.into());
    }
    let actions = applied.actions.into_iter().filter(|&action| action != Action::Interchanged).collect();
    let ordered = Ordered::check(prepared, applied.scheduled, journal)?;
    let sizes = journal.stage(StageKind::GuardingSizes, || version.accepted())?;
    let mut loops = ordered.bound(nest, Room { sizes: Some(&sizes), taken: 0.0 }, journal)?;
    loops.offload(prepared, &footprints, journal)?;
    if !version.is_weighed || options.process_unprofitable {
        return Ok(Found::one(loops, actions));
    }
    let (gain, forecasts) =
        journal.stage(StageKind::Estimating, || weigh(nest, original, prepared, loops.version(), options))?;
    if gain < NEEDED_GAIN {
        return Err(Declined::NoGain { expected: gain, needed: NEEDED_GAIN });
    }
    Ok(Found { versions: vec![loops], forecasts: Some(forecasts), actions, gain })
}

/// The gain at the best sizes, and the forecasts. In both, the original stands for whatever the processor would run.
fn weigh(
    nest: &Given,
    original: &Original,
    prepared: &Prepared,
    version: &Version,
    options: &Options,
) -> conure_polyhedra::Result<(f64, Forecasts)> {
    let rival = options.rival.as_ref();
    let mut survey = Survey::new(original, prepared.scop, rival, nest.machine)?;
    survey.grow((DRAWS * survey.extents.all.len().min(3)).max(1))?;
    let offload = version.offload.as_ref().expect("the version is for a GPU");
    let cycles =
        survey.points.iter().map(|point| cost::device::cycles(&version.scop, &version.code, offload, &point.sizes));
    let cycles = Admission::of(version).served(&survey.points, &cycles.collect::<Vec<_>>());
    Ok((survey.best_gain(&cycles), ranges::forecast(&survey, &[cycles], None)?))
}
