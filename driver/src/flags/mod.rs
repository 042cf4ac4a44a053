//! The flags that `conure opt`, the plugin and the compiler wrappers share.

mod diagnostics;
mod tuning;

use crate::report::file_of_module;
use crate::{Dispatching, Error, Expansion, Granularity, Isa, JscopFolder, Level, Options, Pass, Regex, Report};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use std::path::PathBuf;

const GRANULARITIES: &[(&str, Granularity)] = &[
    ("bb", Granularity::Block),
    ("store", Granularity::Store),
    ("instruction", Granularity::Instruction),
    ("scalar-indep", Granularity::ScalarIndependent),
];
const EXPANSIONS: &[(&str, Expansion)] = &[("frugal", Expansion::Frugal), ("maximal", Expansion::Maximal)];
const DISPATCHINGS: &[(&str, Dispatching)] =
    &[("learning", Dispatching::Learning), ("static", Dispatching::Static), ("rotating", Dispatching::Rotating)];

const ISAS: &[(&str, Isa)] =
    &[("target", Isa::Target), ("x86-64-v3", Isa::Level(Level::V3)), ("x86-64-v4", Isa::Level(Level::V4))];

/// Parses one of the names in a table.
fn one_of<T: Copy + Send + Sync>(table: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let value =
        |name: String| table.iter().find(|(known, _)| *known == name).map(|&(_, value)| value).ok_or("unknown name");
    PossibleValuesParser::new(table.iter().map(|&(name, _)| name)).try_map(value)
}

#[derive(Clone, Debug)]
struct PassList(Vec<Pass>);

fn pass(name: &str) -> Result<Pass, String> {
    let known = || Pass::ALL.iter().map(|pass| pass.name()).collect::<Vec<_>>().join(", ");
    let found = Pass::ALL.iter().copied().find(|pass| pass.name() == name.trim());
    found.ok_or_else(|| format!("no pass is called `{name}`; there are {}", known()))
}

fn pass_list(names: &str) -> Result<PassList, String> {
    let passes = names.split(',').filter(|name| !name.trim().is_empty()).map(pass).collect::<Result<Vec<_>, _>>()?;
    let is_early = passes.iter().rev().skip(1).any(|pass| pass.is_last());
    if is_early { Err("no pass can follow `schedule` or `flatten`".into()) } else { Ok(PassList(passes)) }
}

/// The options as command-line flags, to be flattened into a `clap` parser.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Flags {
    /// Run loops on threads
    #[arg(long)]
    parallel: bool,
    /// Run loops on a GPU, where the program finds one and that pays
    #[arg(long)]
    gpu: bool,
    /// How a program chooses among a nest's versions: by timing them, by the cost model alone, or each in turn for testing
    #[arg(long, value_name = "POLICY", value_parser = one_of(DISPATCHINGS), default_value = "learning")]
    dispatch: Dispatching,
    /// The instruction sets of new loops in a program for any x86-64 processor, which tests for them as it runs
    #[arg(long, value_name = "LEVEL,...", value_delimiter = ',', value_parser = one_of(ISAS), default_value = "x86-64-v3")]
    isa: Vec<Isa>,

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

    /// Leave these passes out
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass, help_heading = "Steering")]
    skip_passes: Vec<Pass>,
    /// The steps that each stage may take on one SCoP, in place of 20 million
    #[arg(long, value_name = "STEPS", help_heading = "Steering")]
    budget: Option<u64>,
    /// Transform only the functions whose symbols match
    #[arg(long, value_name = "REGEX", help_heading = "Steering")]
    only_function: Vec<Regex>,
    /// Leave the functions whose symbols match to LLVM
    #[arg(long, value_name = "REGEX", help_heading = "Steering")]
    skip_function: Vec<Regex>,
    /// Transform only the SCoPs with these names, such as gemm#0
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = "Steering")]
    only_scop: Vec<String>,
    /// Transform only the first N SCoPs, for bisecting
    #[arg(long, value_name = "N", help_heading = "Steering")]
    limit: Option<usize>,
    /// Write the plans of the nests that are transformed, to this file or into this existing folder
    #[arg(long, value_name = "PATH", help_heading = "Steering")]
    save_plans: Option<PathBuf>,
    /// Follow the plans in this file, or in the module's file in this folder
    #[arg(long, value_name = "PATH", help_heading = "Steering")]
    plans: Option<PathBuf>,
    /// Add the plans that `conure tune` asks for in this folder, and write them there
    #[arg(long, value_name = "FOLDER", hide = true)]
    rivals: Option<PathBuf>,
    /// Write each SCoP into this folder as JSCoP
    #[arg(long, value_name = "FOLDER", help_heading = "Steering")]
    export_jscop: Option<PathBuf>,
    /// Take schedules and accesses from the JSCoP files in this folder
    #[arg(long, value_name = "FOLDER", help_heading = "Steering")]
    import_jscop: Option<PathBuf>,
    /// Import the files that end in .jscop.SUFFIX
    #[arg(long, value_name = "SUFFIX", help_heading = "Steering")]
    jscop_suffix: Option<String>,

    #[command(flatten)]
    diagnostics: diagnostics::Diagnostics,
    #[command(flatten)]
    tuning: tuning::Tuning,
}

impl Flags {
    /// The options that the flags ask for.
    pub fn options(&self) -> Options {
        let mut options = Options { raw: self.raw, no_inlining: self.no_inlining, ..Options::default() };
        options.dispatch = self.dispatch;
        options.gpu = self.gpu;
        options.isa.clone_from(&self.isa);
        options.passes.parallel = self.parallel;
        options.passes.process_unprofitable = self.process_unprofitable;
        options.passes.tile_size = self.tile_size;
        options.passes.granularity = self.stmt_granularity;
        options.passes.expansion = self.expand;
        options.passes.passes = self.passes.clone().map(|list| list.0);
        options.passes.budget = self.budget;
        options.passes.skipped.clone_from(&self.skip_passes);
        options.selection.only_functions.clone_from(&self.only_function);
        options.selection.skipped_functions.clone_from(&self.skip_function);
        options.selection.only_scops.clone_from(&self.only_scop);
        options.selection.limit = self.limit;
        options.import = self.import_jscop.clone().map(|path| JscopFolder { path, suffix: self.jscop_suffix.clone() });
        options.statement_per_block = self.export_jscop.is_some();
        options.plans.clone_from(&self.plans);
        options.rivals.clone_from(&self.rivals);
        options.record = self.export_jscop.is_some() || self.save_plans.is_some();
        self.diagnostics.apply(&mut options);
        self.tuning.apply(&mut options);
        options
    }

    /// Whether what they ask for is of little use without the source's lines and names.
    pub fn needs_debug_information(&self) -> bool {
        self.diagnostics.needs_debug_information()
    }

    /// Whether the user wants to hear what becomes of each nest, and so should hear if conure does nothing.
    pub(crate) fn asks_for_verdicts(&self) -> bool {
        self.diagnostics.asks_for_verdicts()
    }

    /// Sets up the process for these flags: the trace on standard error, or else silence for contained panics.
    /// Call it once, before optimizing.
    pub fn set_up_process(&self) {
        self.diagnostics.set_up_process();
    }

    /// Writes the files that the flags ask for about an optimized module, and returns the text for standard error.
    pub fn publish(&self, report: &Report) -> Result<String, Error> {
        for (name, text) in self.export_jscop.iter().flat_map(|_| report.jscop_files()) {
            let path = self.export_jscop.clone().unwrap_or_default().join(name + ".jscop");
            diagnostics::save(&path, &text.map_err(|error| Error::Write(path.clone(), error.to_string()))?)?;
        }
        if let Some(place) = &self.save_plans {
            diagnostics::save(&file_of_module(place, &report.module, crate::plans::EXTENSION), &report.plans())?;
        }
        for (folder, rival) in self.rivals.iter().flat_map(|folder| report.rivals().map(move |rival| (folder, rival))) {
            diagnostics::save(&folder.join(crate::protocol::plan_file(rival.number)), &rival.plan)?;
        }
        self.diagnostics.publish(report)
    }
}
