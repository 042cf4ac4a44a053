//! `conure profile`: where a program's time goes, nest by nest, and what its new loops gain.

mod html;
mod text;

use super::run::{Calls, Nest, Outcome, Run};
use super::{counted, files};
use conure_scop_model::guard::AssumptionKind;
use serde::Serialize;
use std::ffi::OsString;
use std::path::PathBuf;

/// The version of the JSON form.
const VERSION: u32 = 1;
/// The seconds of a nest below which its samples are too few to give a gain.
const MEASURABLE: f64 = 0.002;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// What to write
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Where to write it [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Do not run the command a second time, with the original loops
    #[arg(long)]
    once: bool,
    /// A program that was built with CONURE_FLAGS=--instrument, or a script that runs some, with its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Profile {
    version: u32,
    elapsed_seconds: f64,
    original_elapsed_seconds: Option<f64>,
    seconds: f64,
    outside_seconds: f64,
    nests: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    file: Option<String>,
    line: Option<u32>,
    function: String,
    verdict: &'static str,
    code: String,
    reasons: Vec<String>,
    help: Option<String>,
    calls: i64,
    seconds: f64,
    share: f64,
    original_seconds: Option<f64>,
    gain: Option<f64>,
    /// The mean, for the outermost loop.
    trips: Option<f64>,
    original_calls: i64,
    versions: Vec<Part>,
    failures: Vec<Part>,
}

/// The calls that took one version, or that failed one test of the guard.
#[derive(Serialize)]
struct Part {
    name: String,
    calls: i64,
    sizes: String,
}

impl Row {
    /// `before` is the same nest in the run with the originals.
    fn new(nest: &Nest, before: Option<&Nest>, total: f64) -> Row {
        let part = |(name, calls): (&String, &Calls)| Part {
            // The test of sizes is known with its numbers.
            name: nest.description.assumptions.iter().find(|test| test.starts_with(name)).unwrap_or(name).clone(),
            calls: calls.count,
            sizes: calls.sizes_in_words(),
        };
        let (description, seconds, original_seconds) = (&nest.description, nest.seconds(), before.map(Nest::seconds));
        let tallied = before.filter(|before| before.original.count > 0).unwrap_or(nest);
        Row {
            file: nest.file().map(|file| file.display().to_string()),
            line: description.line,
            function: description.function.clone(),
            verdict: if description.is_optimized { "optimized" } else { "left alone" },
            code: description.code.clone(),
            reasons: description.reasons.clone(),
            help: description.help.clone(),
            calls: nest.calls(),
            seconds,
            share: if total > 0.0 { seconds / total } else { 0.0 },
            original_seconds,
            gain: original_seconds
                .filter(|_| !nest.versions.is_empty() && seconds >= MEASURABLE)
                .map(|before| before / seconds),
            trips: (tallied.original.count > 0).then(|| tallied.trips as f64 / tallied.original.count as f64),
            original_calls: nest.original.count,
            versions: nest.versions.iter().map(part).collect(),
            // One model of a nest may decline where the next runs.
            failures: nest.failures.iter().filter(|_| nest.original.count > 0).map(part).collect(),
        }
    }

    fn place(&self) -> String {
        match self.file.as_ref().zip(self.line) {
            Some((file, line)) => format!("{file}:{line} in `{}`", self.function),
            None => format!("a nest in `{}`", self.function),
        }
    }

    /// All that there is to say beside its figures, a sentence each.
    fn sentences(&self) -> Vec<String> {
        let at = |part: &Part| if part.sizes.is_empty() { String::new() } else { format!(", at {}", part.sizes) };
        let summary = self.reasons.first().map_or("", String::as_str);
        let mut all = vec![match self.verdict {
            "optimized" if self.versions.is_empty() => format!("has new code that never ran: {summary}"),
            "optimized" => format!("optimized: {summary}"),
            verdict => format!("{verdict} [{}]: {}", self.code, self.reasons.join("; ")),
        }];
        all.extend(self.trips.map(|trips| format!("its outermost loop has {trips:.0} iterations on average")));
        all.extend(self.versions.iter().map(|part| match &part.name[..] {
            super::run::ON_DEVICE => format!("it ran on the device in {}{}", counted(part.calls, "call"), at(part)),
            number => format!("version {number} ran in {}{}", counted(part.calls, "call"), at(part)),
        }));
        all.extend(
            self.failures.iter().map(|part| {
                format!("in {} it was not true that {}{}", counted(part.calls, "call"), part.name, at(part))
            }),
        );
        all.extend(self.help.iter().map(|help| format!("help: {help}")));
        if self.versions.is_empty()
            && self.failures.iter().any(|it| it.name.starts_with(AssumptionKind::Profitable.words().1))
        {
            all.push("help: `conure tune` times new loops at these sizes".into());
        }
        all
    }
}

impl Profile {
    fn new(now: &Outcome, before: Option<&Outcome>) -> Profile {
        let row = |(id, nest)| Row::new(nest, before.and_then(|before| before.nests.get::<String>(id)), now.seconds);
        let nests: Vec<Row> = now.nests.iter().map(row).collect();
        Profile {
            version: VERSION,
            elapsed_seconds: now.elapsed,
            original_elapsed_seconds: before.map(|before| before.elapsed),
            seconds: now.seconds,
            outside_seconds: (now.seconds - nests.iter().map(|row| row.seconds).sum::<f64>()).max(0.0),
            nests,
        }
    }

    fn outside_share(&self) -> f64 {
        if self.seconds > 0.0 { self.outside_seconds / self.seconds } else { 0.0 }
    }

    /// The two sentences on the whole program.
    fn summary(&self) -> [String; 2] {
        let now = self.elapsed_seconds;
        let time = match self.original_elapsed_seconds {
            Some(before) => {
                format!("{now:.3} s with the new loops, {before:.3} s with the originals: {:.2}x", before / now)
            }
            None if self.nests.iter().all(|row| row.versions.is_empty()) => {
                format!("{now:.3} s, in which no new code ran")
            }
            None => format!("{now:.3} s with the new loops"),
        };
        [time, format!("{:.0}% of the running time lies in no loop nest", 100.0 * self.outside_share())]
    }

    /// The nests that take a share worth a look, and at least the first few.
    fn notable(&self) -> &[Row] {
        const FEW: usize = 3;
        const NOTABLE_SHARE: f64 = 0.01;
        let count = self.nests.iter().take_while(|row| row.share >= NOTABLE_SHARE).count();
        &self.nests[..count.max(FEW).min(self.nests.len())]
    }
}

pub fn run(Arguments { format, output, once, command }: &Arguments) -> Result<(), String> {
    let mut run = Run::of(command);
    if *format != Format::Text && output.is_none() {
        run = run.with_output(std::io::stderr().into());
    }
    let now = run.watch()?;
    let has_new_code = now.nests.values().any(|nest| !nest.versions.is_empty());
    let mut before = None;
    if has_new_code && now.status.success() && !once {
        before = Some(Run::of(command).with_originals().quietly().watch()?).filter(|before| before.status.success());
        if before.is_none() {
            files::tell("conure: warning: the second run, which gets no input, failed; so no gain is known\n");
        }
    }
    let profile = Profile::new(&now, before.as_ref());
    let report = match format {
        Format::Text => text::report(&profile),
        Format::Json => format!("{:#}\n", serde_json::json!(profile)),
        Format::Html => html::page(&profile, command),
    };
    files::write_bytes(report.as_bytes(), output.as_deref().unwrap_or("-".as_ref()))?;
    now.check_status()
}
