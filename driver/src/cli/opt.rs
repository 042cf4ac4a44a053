//! `conure opt`: LLVM IR in, LLVM IR out.

use super::files;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use conure::{Expansion, Granularity, Options, Pass, Verdict};
use inkwell::context::Context;
use std::path::PathBuf;

const GRANULARITIES: &[(&str, Granularity)] = &[
    ("bb", Granularity::Block),
    ("store", Granularity::Store),
    ("instruction", Granularity::Instruction),
    ("scalar-indep", Granularity::ScalarIndependent),
];
const EXPANSIONS: &[(&str, Expansion)] = &[("frugal", Expansion::Frugal), ("maximal", Expansion::Maximal)];

/// Parses one of the names in a table.
pub fn one_of<T: Copy + Send + Sync>(table: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let value =
        |name: String| table.iter().find(|(known, _)| *known == name).map(|&(_, value)| value).ok_or("unknown name");
    PossibleValuesParser::new(table.iter().map(|&(name, _)| name)).try_map(value)
}

#[derive(Clone)]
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

#[derive(clap::Args)]
pub struct Arguments {
    /// LLVM IR, as text or bitcode; `-` for standard input
    input: PathBuf,
    /// Where to write the result; `-` for standard output
    #[arg(short, value_name = "OUTPUT")]
    output: PathBuf,
    /// The optimization level, which is always 3
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["3"])]
    _level: Option<String>,
    /// Write text rather than bitcode
    #[arg(short = 'S')]
    as_text: bool,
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
    tuning: super::tuning::Tuning,
}

impl Arguments {
    fn options(&self) -> Options {
        let mut options = Options::default();
        options.strict = self.strict;
        options.instrument = self.instrument;
        options.raw = self.raw;
        options.passes.parallel = self.parallel;
        options.passes.process_unprofitable = self.process_unprofitable;
        options.passes.tile_size = self.tile_size;
        options.passes.granularity = self.stmt_granularity;
        options.passes.expansion = self.expand;
        options.passes.passes = self.passes.clone().map(|list| list.0);
        self.tuning.apply(&mut options);
        options
    }
}

pub fn run(arguments: &Arguments) -> Result<(), String> {
    if arguments.debug {
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .without_time()
            .with_writer(std::io::stderr)
            .init();
    } else {
        // A panic in a nest becomes that nest's remark.
        std::panic::set_hook(Box::new(|_| {}));
    }
    let context = Context::create();
    let module = files::read(&context, &arguments.input)?;
    let remarks = conure::optimize(&module, &arguments.options())
        .map_err(|error| format!("{}: {error}", arguments.input.display()))?;
    for remark in remarks {
        match remark.verdict {
            Verdict::Fault(_) => eprintln!("conure: warning: {remark}"),
            _ if arguments.remarks => eprintln!("{remark}"),
            _ => {}
        }
    }
    files::write(&module, arguments.as_text, &arguments.output)
}
