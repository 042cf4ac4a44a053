//! One round of tuning: a build with many rival plans for each hot nest, a race of all, and a closer look at the fastest.
//!
//! Each run tries one rival of every nest at once, as their times are measured apart.

use super::{Hot, Tuner};
use crate::cli::run::{Outcome, Run};
use crate::cli::{files, verify};
use crate::protocol::{REQUESTS, Request, plan_file};
use std::path::Path;

/// The flags that lead to a nest's rivals, the most promising first. A later round adds each to those of the best so far.
#[rustfmt::skip]
const CHANGES: &[&str] = &[
    "--disable=packing", "--disable=time-tiling", "--disable=fusion", "--disable=tiling", "--fusion=greedy",
    "--l2-cache=256", "--l2-cache=2048", "--l2-cache=8192", "--l1-cache=16", "--l1-cache=96",
    "--register-tile=4x2", "--register-tile=8x1", "--register-tile=2x4", "--register-tile=1x4", "--register-tile=4x4",
    "--register-tile=8x2", "--register-tile=4x1", "--register-tile=2x2", "--register-tile=16x1", "--register-tile=6x4",
    "--register-tile=1x1", "--register-tile=12x2", "--disable=jam", "--disable=split", "--disable=wavefront",
    "--disable=interchange", "--vector-width=256", "--tile-size=32", "--tile-size=128",
];
/// The fastest rivals of a nest that are timed again, and how often each is.
const FINALISTS: usize = 2;
const REPEATS: usize = 5;
/// The factor by which a winner's usual time must beat the best time of the plan so far.
const MARGIN: f64 = 1.03;
/// A verifying run takes as long as the originals and the new loops together, and this many times over for its log.
const VERIFYING: f64 = 1.5;

#[derive(Clone)]
struct Rival {
    number: u32,
    flags: Vec<String>,
    plan: String,
    times: Vec<f64>,
}

/// The plans of one nest in this round.
#[derive(Default)]
struct Race {
    /// The winner of an earlier round. Without one, the nest's own code is the one to beat.
    holder: Option<u32>,
    holder_times: Vec<f64>,
    rivals: Vec<Rival>,
}

fn least(times: &[f64]) -> f64 {
    times.iter().copied().fold(f64::INFINITY, f64::min)
}

fn median(times: &[f64]) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied().unwrap_or(f64::INFINITY)
}

/// Its first rival has the flags of the best so far.
fn request(index: usize, hot: &Hot) -> Request {
    let known = hot.flags.clone().unwrap_or_default();
    let changed = CHANGES.iter().map(|change| [&known[..], &[(*change).to_owned()]].concat());
    let first = (index * (CHANGES.len() + 1) + 1) as u32;
    Request {
        key: hot.key.clone(),
        sizes: hot.sizes.clone(),
        rivals: (first..).zip([known.clone()].into_iter().chain(changed)).collect(),
    }
}

impl Race {
    /// With the rivals that the build has left a plan for.
    fn new(folder: &Path, request: Request, hot: &Hot) -> Race {
        let holder = hot.flags.as_ref().map(|_| request.rivals[0].0);
        let rival = |(number, flags)| {
            let plan = crate::disk::read_text(&folder.join(plan_file(number))).ok()?;
            (!hot.tried.contains(&plan)).then_some(Rival { number, flags, plan, times: Vec::new() })
        };
        Race { holder, holder_times: Vec::new(), rivals: request.rivals.into_iter().filter_map(rival).collect() }
    }

    fn winner(&self) -> Option<&Rival> {
        let best = self.rivals.iter().min_by(|a, b| median(&a.times).total_cmp(&median(&b.times)))?;
        (best.times.len() == REPEATS && MARGIN * median(&best.times) < least(&self.holder_times)).then_some(best)
    }
}

impl Tuner<'_> {
    /// The seconds that are needed after the first race.
    pub(super) fn reserve(&self) -> f64 {
        let (originals, now) = (self.original_seconds, self.run_seconds);
        ((FINALISTS + 1) * REPEATS) as f64 * now + VERIFYING * (originals + now) + self.build_seconds
    }

    /// Returns whether any nest has a better plan.
    pub(super) fn round(&mut self) -> Result<bool, String> {
        let (folder, requests) =
            (files::temporary_folder()?, self.hot.iter().enumerate().map(|(at, hot)| request(at, hot)));
        let requests: Vec<Request> = requests.collect();
        files::write_bytes(serde_json::json!(requests).to_string().as_bytes(), &folder.path().join(REQUESTS))?;
        self.build("building rival plans", &["--instrument".into(), format!("--rivals={}", folder.path().display())])?;
        let mut races: Vec<Race> =
            requests.into_iter().zip(&self.hot).map(|(it, hot)| Race::new(folder.path(), it, hot)).collect();

        let longest = races.iter().map(|race| race.rivals.len()).max().unwrap_or(0);
        for position in
            (0..longest).take_while(|&position| self.clock.has(if position == 0 { 0.0 } else { self.reserve() }))
        {
            self.clock.show(format!("timing rival {} of {longest}", position + 1));
            self.time(&mut races, Some(position))?;
        }
        for (race, hot) in races.iter_mut().zip(&mut self.hot) {
            hot.untried = race.rivals.extract_if(.., |rival| rival.times.is_empty()).count();
            hot.tried.extend(race.rivals.iter().map(|rival| rival.plan.clone()));
            race.rivals.sort_by(|a, b| a.times[0].total_cmp(&b.times[0]));
            race.rivals.truncate(FINALISTS);
            // They were picked for these times, so these are too good.
            race.rivals.iter_mut().for_each(|rival| rival.times.clear());
        }
        let finalists = races.iter().map(|race| race.rivals.len()).max().unwrap_or(0);
        for _ in 0..REPEATS * finalists.min(1) {
            self.clock.show("timing the best again".into());
            [None]
                .into_iter()
                .chain((0..finalists).map(Some))
                .try_for_each(|position| self.time(&mut races, position))?;
        }
        self.adopt(&races)
    }

    /// Runs each nest's rival at `position`, or else the plan that it has to beat. A run that is interrupted counts for nothing.
    fn time(&self, races: &mut [Race], position: Option<usize>) -> Result<(), String> {
        let number =
            |race: &Race| position.and_then(|at| race.rivals.get(at)).map(|rival| rival.number).or(race.holder);
        let outcome = Run::of(self.command).with_rivals(races.iter().filter_map(number)).quietly().watch()?;
        if !outcome.status.success() {
            return if self.clock.is_interrupted() { Ok(()) } else { outcome.check_status() };
        }
        for (race, hot) in races.iter_mut().zip(&self.hot) {
            let seconds = outcome.nests.get(&hot.id).map_or(f64::INFINITY, |nest| nest.seconds());
            match position {
                Some(at) => race.rivals.get_mut(at).into_iter().for_each(|rival| rival.times.push(seconds)),
                None => race.holder_times.push(seconds),
            }
        }
        Ok(())
    }

    /// Verifies the winners, and saves them.
    fn adopt(&mut self, races: &[Race]) -> Result<bool, String> {
        let winners = || races.iter().filter_map(|race| Some(race.winner()?.number));
        if winners().next().is_none() {
            return Ok(false);
        }
        self.clock.show("verifying the winners".into());
        let outcome: Outcome = Run::of(self.command).with_rivals(winners()).verifying().quietly().watch()?;
        outcome.check_status()?;
        for (race, hot) in races.iter().zip(&mut self.hot) {
            let Some((winner, nest)) = race.winner().zip(outcome.nests.get(&hot.id)) else { continue };
            if verify::is_wrong(nest) {
                return Err(format!(
                    "{} gave another result with this plan; please report it\n{}",
                    hot.name, winner.plan
                ));
            } else if nest.verified > 0 && nest.unverified == 0 {
                hot.gain *= median(&race.holder_times) / median(&winner.times);
                hot.flags = Some(winner.flags.clone());
                self.plans.insert(&winner.plan);
            }
        }
        self.plans.save().map(|()| true)
    }
}
