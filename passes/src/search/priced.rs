//! The cycles of a version at the points of a survey.

use super::survey::{Point, Survey};
use crate::cost::{Branches, Estimate, Program};
use conure_polyhedra::Result;
use conure_scop_model::guard::Formula;
use conure_scop_model::program::{Code, Version};

/// The shares of its instances that an estimate may have seen, and still be trusted.
const SEEN_SHARES: std::ops::Range<f64> = 0.25..4.0;
/// A version that does not serve a point leaves it to the original, after some tests.
const UNSERVED: f64 = 1.02;

/// The tests by which a version takes only some sizes.
pub(super) struct Admission(Vec<Formula>);

impl Admission {
    pub fn of(version: &Version) -> Admission {
        Admission(version.scop.dispatch.tests().collect())
    }

    fn admits(&self, point: &Point) -> bool {
        self.0.iter().all(|test| point.values.of(test, &[]) != Some(0))
    }

    /// The share of the points that pass.
    pub fn share(&self, points: &[Point]) -> f64 {
        points.iter().filter(|point| self.admits(point)).count() as f64 / points.len() as f64
    }

    /// The version's `cycles`, but for the points that it leaves to the original.
    pub fn served(&self, points: &[Point], cycles: &[f64]) -> Vec<f64> {
        let served =
            |(point, &cycles): (&Point, &f64)| if self.admits(point) { cycles } else { UNSERVED * point.usual };
        points.iter().zip(cycles).map(served).collect()
    }
}

/// A version, ready to be priced as the survey grows.
pub(super) struct Priced<'a> {
    admission: Admission,
    /// Where its branches are at their best, and where they go either way if that is not the same.
    at_best: Program<'a>,
    as_usual: Option<Program<'a>>,
    /// A few samples tell the shape of the diamonds and wavefronts of threads, but not their volume. The source's loops do.
    in_order: Option<Code>,
    /// At the first points, as far as it [serves](Admission::served) them.
    served: Vec<f64>,
}

impl<'a> Priced<'a> {
    /// Its `cycles` at the first points are known.
    pub fn new(survey: &Survey<'a>, version: &'a Version, cycles: &[f64]) -> Result<Priced<'a>> {
        let program = |branches| Program::of_version(&version.scop, &version.code, branches, survey.machine);
        let (admission, at_best) = (Admission::of(version), program(Branches::Rare)?);
        let as_usual = survey.original.has_unknown_branches().then(|| program(Branches::Even)).transpose()?;
        let in_order = at_best.has_threads().then(|| survey.mapped.program()).transpose()?;
        Ok(Priced { served: admission.served(&survey.points, cycles), admission, at_best, as_usual, in_order })
    }

    /// The cycles at each point. They stand against the original's least, so that the gain is the lesser of those where conditions are
    /// rare and where they go either way.
    pub fn cycles(&mut self, survey: &Survey) -> Result<Vec<f64>> {
        let program = |code| Program::of_version(survey.mapped, code, Branches::Rare, survey.machine);
        let in_order = self.in_order.as_ref().map(program).transpose()?;
        for point in &survey.points[self.served.len()..] {
            let is_served = self.admission.admits(point);
            self.served.push(if is_served { self.at(point, in_order.as_ref())? } else { UNSERVED * point.usual });
        }
        Ok(self.served.clone())
    }

    fn at(&self, point: &Point, in_order: Option<&Program>) -> Result<f64> {
        let Estimate { cycles: least, instances, .. } = self.at_best.estimate(&point.values)?;
        let usual = self.as_usual.as_ref().map_or(Ok(least), |it| it.estimate(&point.values).map(|it| it.cycles))?;
        let cycles = least.max(usual * point.least / point.usual);
        let Some(in_order) = in_order else { return Ok(cycles) };
        let seen = instances / in_order.instances(&point.values)?;
        Ok(if SEEN_SHARES.contains(&seen) { cycles / seen } else { cycles.max(UNSERVED * point.usual) })
    }

    /// The cycles of each version at each point.
    pub fn all_at(versions: &mut [Priced], survey: &Survey) -> Result<Vec<Vec<f64>>> {
        versions.iter_mut().map(|priced| priced.cycles(survey)).collect()
    }
}
