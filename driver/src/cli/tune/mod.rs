//! `conure tune`: times rival plans of a program's hot nests on its own workload, and stores the winners.

mod clock;
mod plans;
mod round;

use super::run::{Nest, Outcome, Run};
use super::{counted, files};
use clock::Clock;
use conure::Flags;
use plans::Plans;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

/// A nest is tuned from this share of the time, and from so many seconds, below which its samples are too few.
const HOT_SHARE: f64 = 0.02;
const HOT_SECONDS: f64 = 0.003;
const MOST_HOT_NESTS: usize = 12;
/// The nests of a function are cold if its originals take less than this share of the time with new loops.
const COLD_SHARE: f64 = 0.001;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell command that builds the program through conure. It must compile anew each time, as `make -B` does
    #[arg(long, value_name = "COMMAND")]
    build: String,
    /// The seconds to spend, about
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    time: u64,
    /// The file of plans to write, or to add to
    #[arg(long, short, value_name = "FILE", default_value = "conure.plans")]
    output: PathBuf,
    /// The workload, with its arguments. It runs many times, with no input, so a second or less is best
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// A nest that is being tuned.
struct Hot {
    id: String,
    name: String,
    key: String,
    sizes: Vec<(String, i64, i64)>,
    seconds: f64,
    /// Those of its best rival so far, and what that gains.
    flags: Option<Vec<String>>,
    gain: f64,
    /// The plans that have been timed.
    tried: HashSet<String>,
    /// Those that were built, and for which no time was left.
    untried: usize,
}

struct Tuner<'a> {
    build: &'a str,
    command: &'a [OsString],
    clock: Clock,
    plans: Plans,
    hot: Vec<Hot>,
    /// What the latest build has taken, and a run with the first plans and with the originals.
    build_seconds: f64,
    run_seconds: f64,
    original_seconds: f64,
}

impl Hot {
    /// Its model is the one that ran longest, if any did.
    fn of(nest: &Nest) -> Option<Hot> {
        let longest = nest.versions.values().max_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let calls = longest.or(nest.failures.values().max_by_key(|calls| calls.count));
        let sizes = calls.iter().flat_map(|calls| {
            calls.sizes.iter().map(|(&at, range)| (calls.model.sizes[at].0.clone(), *range.start(), *range.end()))
        });
        Some(Hot {
            id: nest.description.id.clone(),
            name: nest.name(),
            key: calls.map_or(&nest.description, |calls| &calls.model).key.clone()?,
            sizes: sizes.collect(),
            seconds: nest.seconds(),
            flags: None,
            gain: 1.0,
            tried: HashSet::new(),
            untried: 0,
        })
    }
}

/// The function that the first line of an entry names.
fn function_of(key: &str) -> Option<&str> {
    key.split(' ').nth(1)
}

impl Tuner<'_> {
    /// Builds with these flags after the user's own.
    fn build(&mut self, doing: &str, flags: &[String]) -> Result<(), String> {
        self.clock.show(doing.to_owned());
        let words = [&Flags::words_of_environment().map_err(|error| error.to_string())?, flags].concat();
        let flags = Flags::join(&words).map_err(|error| error.to_string())?;
        let (start, mut shell) = (Instant::now(), Command::new("sh"));
        let output = shell.args(["-c", self.build]).env(Flags::VARIABLE, flags).stdin(Stdio::null()).output();
        let output = output.map_err(|error| format!("cannot run sh: {error}"))?;
        self.build_seconds = start.elapsed().as_secs_f64();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() {
            Ok(())
        } else {
            Err(format!("the build failed ({}):\n{}", output.status, said.trim_end()))
        }
    }

    fn run(&self, doing: &str, run: Run) -> Result<Outcome, String> {
        self.clock.show(doing.to_owned());
        let outcome = run.quietly().watch()?;
        outcome.check_status().map(|()| outcome)
    }

    /// Finds the hot nests, and marks the cold ones.
    fn survey(&mut self) -> Result<(), String> {
        let folder = files::temporary_folder()?;
        self.build("building", &["--instrument".into(), format!("--save-plans={}", folder.path().display())])?;
        let modules = files::texts_in(folder.path())?;
        if modules.is_empty() {
            return Err(format!(
                "`{}` compiled nothing through conure at -O2 or -O3; it must name conure as the compiler, and build \
                 anew each time, as `make -B CC=\"conure cc\"` does, or `cmake --build DIR --clean-first` with conure-cxx",
                self.build
            ));
        }
        let now = self.run("profiling", Run::of(self.command))?;
        let before = self.run("profiling the originals", Run::of(self.command).with_originals())?;
        (self.run_seconds, self.original_seconds) = (now.elapsed, before.elapsed);
        let hot = now.nests.values().filter(|nest| nest.seconds() >= HOT_SECONDS.max(HOT_SHARE * now.seconds));
        self.hot = hot.filter_map(Hot::of).take(MOST_HOT_NESTS).collect();

        for (key, _) in modules.iter().flat_map(|text| plans::entries(text)) {
            let is_inside = |nest: &&Nest| nest.description.key.as_deref().and_then(function_of) == function_of(&key);
            let seconds: f64 =
                before.nests.values().chain(now.nests.values()).filter(is_inside).map(Nest::seconds).sum();
            if seconds < COLD_SHARE * now.seconds { self.plans.mark_cold(&key) } else { self.plans.mark_warm(&key) }
        }
        self.plans.save()
    }

    fn table(&self, output: &Path) -> String {
        let mut text = String::from("before s   after s   gain  timed\n");
        for Hot { name, seconds, gain, flags, tried, .. } in &self.hot {
            let how = match flags {
                Some(flags) => ["planned for its sizes"]
                    .into_iter()
                    .chain(flags.iter().map(String::as_str))
                    .collect::<Vec<_>>()
                    .join(" "),
                None => "no rival is faster".to_owned(),
            };
            _ = writeln!(text, "{seconds:8.3} {:9.3} {gain:5.2}x {:6}  {name}: {how}", seconds / gain, tried.len());
        }
        if self.hot.is_empty() {
            text = "No nest that conure can plan takes much time; `conure profile` says what does.\n".to_owned();
        }
        let untried: usize = self.hot.iter().map(|hot| hot.untried).sum();
        if untried > 0 {
            _ = writeln!(text, "No time was left for {}; raise --time.", counted(untried, "rival plan"));
        }
        if self.plans.is_empty() {
            format!("{text}There is no plan to build with.\n")
        } else {
            format!("{text}Build with CONURE_FLAGS=--plans={}\n", output.display())
        }
    }
}

/// Returns the text for standard output.
pub fn run(Arguments { build, time, output, command }: &Arguments) -> Result<String, String> {
    let output = std::path::absolute(output).map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    let (plans, clock) = (Plans::open(&output)?, Clock::start(*time)?);
    let mut tuner = Tuner {
        build,
        command,
        clock,
        plans,
        hot: Vec::new(),
        build_seconds: 0.0,
        run_seconds: 0.0,
        original_seconds: 0.0,
    };
    tuner.survey()?;
    let mut goes_on = !tuner.hot.is_empty() && tuner.clock.has(0.0);
    while goes_on {
        goes_on = match tuner.round() {
            Err(_) if tuner.clock.is_interrupted() => false,
            has_gained => has_gained? && tuner.clock.has(tuner.build_seconds + 2.0 * tuner.reserve()),
        };
    }
    tuner.build("building with the plans", &[format!("--plans={}", output.display())])?;
    Ok(tuner.table(&output))
}
