//! The flags that show what conure does.

use super::{one_of, pass};
use crate::report::{Listing, file_of_module, file_stem};
use crate::{Dump, Error, Options, Pass, Remark, Report, Verdict};
use clap::builder::PossibleValuesParser;
use std::path::{Path, PathBuf};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const LISTINGS: &[(&str, Listing)] = &[
    ("scops", Listing::Scops),
    ("dependences", Listing::Dependences),
    ("plan", Listing::Plan),
    ("schedule", Listing::Schedule),
    ("ast", Listing::Ast),
];

/// The parts that trace, each under the target `conure::PART`.
fn parts() -> impl Iterator<Item = &'static str> {
    let passes = Pass::ALL.iter().map(|pass| pass.name());
    ["detect", "guard", "model"].into_iter().chain(passes).chain(["plan", "work", "ptx", "budget", "verdict"])
}

#[derive(Clone, Debug)]
struct Arguments(Vec<i64>);

fn arguments(text: &str) -> Result<Arguments, std::num::ParseIntError> {
    text.split(',').map(|number| number.trim().parse()).collect::<Result<_, _>>().map(Arguments)
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Diagnostics")]
pub struct Diagnostics {
    /// Print a line per nest on standard error, saying what was done or why not
    #[arg(long)]
    remarks: bool,
    /// Prepare the program for `conure profile` and `conure verify`. By itself, it then reports at exit how often each nest's new code ran
    #[arg(long)]
    instrument: bool,
    /// Fail on an internal error or a failed legality check, rather than leave that nest alone
    #[arg(long)]
    strict: bool,
    /// Print how many SCoPs and loops survive each stage, and the other counters
    #[arg(long)]
    stats: bool,
    /// Write every counter as JSON, to this file or into this existing folder
    #[arg(long, value_name = "PATH")]
    stats_json: Option<PathBuf>,
    /// Write what `conure explain` would say as JSON, to this file or into this existing folder
    #[arg(long, value_name = "PATH")]
    explain_json: Option<PathBuf>,
    /// Print the time and the budget that each stage takes
    #[arg(long)]
    time_passes: bool,
    /// Trace every part of conure on standard error
    #[arg(long)]
    debug: bool,
    /// Trace only these parts
    #[arg(long, value_name = "PART,...", value_delimiter = ',', value_parser = PossibleValuesParser::new(parts()))]
    debug_only: Vec<String>,
    /// Print these of each SCoP
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',', value_parser = one_of(LISTINGS))]
    print: Vec<Listing>,
    /// Print the cycles that each transformed nest is expected to take where its function's first arguments are these
    #[arg(long, value_name = "N,...", value_parser = arguments)]
    estimate_at: Vec<Arguments>,
    /// Print each SCoP after these passes
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass)]
    print_after: Vec<Pass>,
    /// Write each function's control-flow graph, with its SCoPs, for Graphviz; by default into the current folder
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, require_equals = true, default_missing_value = ".")]
    dot: Option<PathBuf>,
    /// Write the IR that reaches conure, to this file or into this existing folder
    #[arg(long, value_name = "PATH", num_args = 0..=1, require_equals = true, default_missing_value = ".")]
    dump_before: Option<PathBuf>,
    /// Write the IR that leaves conure for LLVM's vectorizer, likewise
    #[arg(long, value_name = "PATH", num_args = 0..=1, require_equals = true, default_missing_value = ".")]
    dump_after: Option<PathBuf>,
    /// Dump a file per function, with each PATH as their folder
    #[arg(long)]
    dump_functions: bool,
}

/// Writes a file, and first makes its folder.
pub(super) fn save(path: &Path, text: &str) -> Result<(), Error> {
    let written = path
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| crate::disk::replace(path, text.as_bytes()));
    written.map_err(|error| Error::Write(path.to_owned(), error.to_string()))
}

impl Diagnostics {
    pub fn apply(&self, options: &mut Options) {
        options.strict = self.strict;
        options.instrument = self.instrument;
        options.record |= self.stats || self.time_passes || self.stats_json.is_some() || self.dot.is_some();
        options.record |= !self.print.is_empty() || !self.print_after.is_empty() || !self.estimate_at.is_empty();
        options.record |= self.explain_json.is_some();
        options.passes.probes = self.estimate_at.iter().map(|arguments| arguments.0.clone()).collect();
        let dumps = self.dump_before.is_some() || self.dump_after.is_some();
        options.dump = dumps.then_some(if self.dump_functions { Dump::Functions } else { Dump::Module });
    }

    pub fn needs_debug_information(&self) -> bool {
        self.instrument || self.explain_json.is_some()
    }

    pub fn asks_for_verdicts(&self) -> bool {
        self.remarks || self.instrument
    }

    pub fn set_up_process(&self) {
        let parts =
            self.debug_only.iter().map(|part| format!("conure::{part}")).chain(self.debug.then(|| "conure".into()));
        let targets: Targets = parts.map(|target| (target, Level::DEBUG)).collect();
        if targets.iter().next().is_some() {
            let trace =
                tracing_subscriber::fmt::layer().without_time().log_internal_errors(false).with_writer(std::io::stderr);
            _ = tracing_subscriber::registry().with(trace).with(targets).try_init();
        } else {
            std::panic::set_hook(Box::new(|_| {}));
        }
    }

    pub fn publish(&self, report: &Report) -> Result<String, Error> {
        let of_module = |path: &Path, ending: &str| file_of_module(path, &report.module, ending);
        for (path, dumps, ending) in
            [(&self.dump_before, &report.before, "-before.ll"), (&self.dump_after, &report.after, "-after.ll")]
        {
            for (path, (function, text)) in path.iter().flat_map(|path| dumps.iter().map(move |dump| (path, dump))) {
                save(
                    &function
                        .as_ref()
                        .map_or_else(|| of_module(path, ending), |name| path.join(file_stem(name) + ending)),
                    text,
                )?;
            }
        }
        if let Some(folder) = &self.dot {
            report.graphs().try_for_each(|(name, graph)| save(&folder.join(file_stem(name) + ".dot"), &graph))?;
        }
        let statistics = if self.stats || self.stats_json.is_some() { report.statistics() } else { Default::default() };
        self.stats_json.iter().try_for_each(|path| save(&of_module(path, ".json"), &statistics.to_json()))?;

        self.explain_json
            .iter()
            .try_for_each(|path| save(&of_module(path, ".json"), &report.explanation().to_json()))?;
        let listings = self.print.iter().copied().chain(self.print_after.iter().copied().map(Listing::After));
        let listings = listings.chain((!self.estimate_at.is_empty()).then_some(Listing::Estimates));
        let mut text = report.listings(&listings.collect::<Vec<_>>());
        let line = |remark: &Remark| match remark.verdict {
            Verdict::Fault(_) => Some(format!("conure: warning: {remark}\n")),
            _ => self.remarks.then(|| format!("{remark}\n")),
        };
        text.extend(report.remarks.iter().filter_map(line));
        text.extend(report.warnings.iter().map(|warning| format!("conure: warning: {warning}\n")));
        text.extend(self.stats.then(|| statistics.to_string()));
        text.extend(self.time_passes.then(|| report.timings()));
        Ok(text)
    }
}
