//! The table behind both the translation and `docs/polly-flags.md`.

use Effect::{Default, Flags, Ignored, Libomp, Off};

/// Stands for a flag's value, on both sides.
pub const ANY: &str = "VALUE";
/// What `-polly=false` means to `conure opt`.
pub const NO_FUNCTION: &str = "--passes=";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// conure's flags, between spaces.
    Flags(&'static str),
    /// conure does this anyway.
    Default,
    /// Dropped with a warning.
    Ignored,
    Libomp,
    Off,
}

/// One value of one of Polly's flags. The first rule that fits applies.
pub struct Rule {
    pub name: &'static str,
    pub value: &'static str,
    pub effect: Effect,
    #[cfg_attr(not(test), expect(dead_code, reason = "only the page in the docs shows it"))]
    pub note: &'static str,
}

const fn rule(name: &'static str, value: &'static str, effect: Effect, note: &'static str) -> Rule {
    Rule { name, value, effect, note }
}

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule("polly", "true", Default, ""),
    rule("polly", "false", Off, "takes one file out of a build's optimization"),
    rule("polly-process-unprofitable", "true", Flags("--process-unprofitable"), ""),

    rule("polly-parallel", "true", Flags("--parallel"), ""),
    rule("polly-num-threads", "0", Default, "`OMP_NUM_THREADS` decides"),
    rule("polly-num-threads", ANY, Flags("--threads=VALUE"), ""),
    rule("polly-omp-backend", "GNU", Default, ""),
    rule("polly-omp-backend", "LLVM", Libomp, "the code is the same for both runtimes"),
    rule("polly-scheduling", "static", Flags("--thread-schedule=static"), ""),
    rule("polly-scheduling", "dynamic", Flags("--thread-schedule=dynamic"), ""),
    rule("polly-scheduling", "guided", Flags("--thread-schedule=dynamic"), "the nearest kind"),
    rule("polly-scheduling", "runtime", Default, "`OMP_SCHEDULE` is not read"),
    rule("polly-scheduling-chunksize", ANY, Flags("--thread-chunk=VALUE"), ""),

    rule("polly-vectorizer", "stripmine", Default, ""),
    rule("polly-vectorizer", "none", Flags("--disable=vectorize"), "LLVM's vectorizer still runs"),
    rule("polly-tiling", "false", Flags("--disable=tiling,time-tiling"), ""),
    rule("polly-default-tile-size", ANY, Flags("--tile-size=VALUE"), "without it, sizes follow the caches"),
    rule("polly-tile-sizes", ANY, Flags("--tile-sizes=VALUE"), ""),
    rule("polly-2nd-level-tiling", "true", Default, "sizes given by the next two flags take effect by themselves"),
    rule("polly-2nd-level-tile-sizes", ANY, Flags("--inner-tile-sizes=VALUE"), "divides tiles whose sizes are given"),
    rule("polly-2nd-level-default-tile-size", ANY, Flags("--inner-tile-sizes=VALUE,VALUE,VALUE"), "likewise"),
    rule("polly-register-tiling", "false", Flags("--disable=jam"), ""),
    rule("polly-register-tile-sizes", ANY, Ignored, "`--register-tile` counts rows and vectors, not iterations"),
    rule("polly-pattern-matching-based-opts", "false", Flags("--disable=packing"), ""),
    rule("polly-loopfusion-greedy", "true", Flags("--fusion=greedy"), ""),
    rule("polly-target-vector-register-bitwidth", ANY, Flags("--vector-width=VALUE"), ""),

    rule("polly-stmt-granularity", "bb", Flags("--stmt-granularity=bb"), ""),
    rule("polly-stmt-granularity", "store", Flags("--stmt-granularity=store"), ""),
    rule("polly-stmt-granularity", "scalar-indep", Flags("--stmt-granularity=scalar-indep"), ""),
    rule("polly-enable-mse", "true", Flags("--expand=maximal"), ""),
    rule("polly-ignore-aliasing", "true", Ignored, "the guard stays"),

    rule("polly-report", "true", Flags("--remarks"), ""),
    rule("polly-debug", "true", Flags("--debug"), ""),
    rule("polly-codegen-perf-monitoring", "true", Flags("--instrument"), ""),
];
