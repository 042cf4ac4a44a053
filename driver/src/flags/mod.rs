//! The flags that `conure opt`, the plugin and the compiler wrappers share.

mod tuning;

use crate::{Error, Expansion, Granularity, Options, Pass, Remark, Report, Verdict};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;

const GRANULARITIES: &[(&str, Granularity)] = &[
    ("bb", Granularity::Block),
    ("store", Granularity::Store),
    ("instruction", Granularity::Instruction),
    ("scalar-indep", Granularity::ScalarIndependent),
];
const EXPANSIONS: &[(&str, Expansion)] = &[("frugal", Expansion::Frugal), ("maximal", Expansion::Maximal)];

/// Parses one of the names in a table.
fn one_of<T: Copy + Send + Sync>(table: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let value =
        |name: String| table.iter().find(|(known, _)| *known == name).map(|&(_, value)| value).ok_or("unknown name");
    PossibleValuesParser::new(table.iter().map(|&(name, _)| name)).try_map(value)
}

#[derive(Clone, Debug)]
struct PassList(Vec<Pass>);

fn pass_list(names: &str) -> Result<PassList, String> {
    let known = || Pass::ALL.iter().map(|pass| pass.name()).collect::<Vec<_>>().join(", ");
    let find = |name| {
        Pass::ALL
            .iter()
            .copied()
            .find(|pass| pass.name() == name)
            .ok_or_else(|| format!("no pass is called `{name}`; there are {}", known()))
    };
    let passes =
        names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(find).collect::<Result<Vec<_>, _>>()?;
    let is_early = passes.iter().rev().skip(1).any(|pass| pass.is_last());
    if is_early { Err("no pass can follow `schedule` or `flatten`".into()) } else { Ok(PassList(passes)) }
}

/// The options as command-line flags, to be flattened into a `clap` parser.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Flags {
    /// Run loops on OpenMP threads; link the result with libgomp or libomp
    #[arg(long)]
    parallel: bool,

    /// Transform every nest that can be modelled, and run the new code at every size
    #[arg(long, help_heading = "Steering")]
    process_unprofitable: bool,
    /// Tile every band with this size, rather than by the target's caches
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=65536), help_heading = "Steering")]
    tile_size: Option<u32>,
    /// How much goes into one statement
    #[arg(long, value_name = "KIND", value_parser = one_of(GRANULARITIES), default_value = "scalar-indep", help_heading = "Steering")]
    stmt_granularity: Granularity,
    /// Along which loops to expand scratch arrays
    #[arg(long, value_name = "KIND", value_parser = one_of(EXPANSIONS), default_value = "frugal", help_heading = "Steering")]
    expand: Expansion,
    /// Run just these passes on each nest, in this order
    #[arg(long, value_name = "PASS,...", value_parser = pass_list, help_heading = "Steering")]
    passes: Option<PassList>,
    /// Skip LLVM's pipelines before and after
    #[arg(long, help_heading = "Steering")]
    raw: bool,
    /// Inline no call for the sake of the nest around it
    #[arg(long, help_heading = "Steering")]
    no_inlining: bool,

    /// Print a line per nest on standard error, saying what was done or why not
    #[arg(long, help_heading = "Diagnostics")]
    remarks: bool,
    /// Have the program report at exit how often each nest's new code and its fall-back ran
    #[arg(long, help_heading = "Diagnostics")]
    instrument: bool,
    /// Fail on an internal error or a failed legality check, rather than leave that nest alone
    #[arg(long, help_heading = "Diagnostics")]
    strict: bool,
    /// Print each nest as modelled, after the scalar passes, and as scheduled
    #[arg(long, help_heading = "Diagnostics")]
    debug: bool,

    #[command(flatten)]
    tuning: tuning::Tuning,
}

impl Flags {
    /// The options that the flags ask for.
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.strict = self.strict;
        options.instrument = self.instrument;
        options.raw = self.raw;
        options.no_inlining = self.no_inlining;
        options.passes.parallel = self.parallel;
        options.passes.process_unprofitable = self.process_unprofitable;
        options.passes.tile_size = self.tile_size;
        options.passes.granularity = self.stmt_granularity;
        options.passes.expansion = self.expand;
        options.passes.passes = self.passes.clone().map(|list| list.0);
        self.tuning.apply(&mut options);
        options
    }

    /// Sets up the process for these flags: the trace on standard error, or else silence for contained panics.
    /// Call it once, before optimizing.
    pub fn set_up_process(&self) {
        if self.debug {
            let trace = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).without_time();
            _ = trace.with_writer(std::io::stderr).try_init();
        } else {
            std::panic::set_hook(Box::new(|_| {}));
        }
    }

    /// Writes the files that the flags ask for about an optimized module, and returns the text for standard error.
    pub fn publish(&self, report: &Report) -> Result<String, Error> {
        let line = |remark: &Remark| match remark.verdict {
            Verdict::Fault(_) => Some(format!("conure: warning: {remark}\n")),
            _ => self.remarks.then(|| format!("{remark}\n")),
        };
        Ok(report.remarks.iter().filter_map(line).collect())
    }
}
