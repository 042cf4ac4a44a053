//! The table behind both the translation and `docs/polly-flags.md`.

use Effect::{Default, Each, Flags, Folder, Ignored, Off};

/// Stands for a flag's value, on both sides.
pub const ANY: &str = "VALUE";
/// Stands for the value of the flag whose effect is [`Folder`].
pub const FOLDER: &str = "FOLDER";
/// What `-polly=false` means to `conure opt`.
pub const NO_FUNCTION: &str = "--skip-function=^";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// conure's flags, between spaces.
    Flags(&'static str),
    /// One flag of conure's for each item of a list.
    Each(&'static str),
    /// Names the folder for other flags.
    Folder,
    /// conure does this anyway.
    Default,
    /// Dropped with a warning.
    Ignored,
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
    rule("polly-target", "gpu", Flags("--gpu"), "see [GPUs](gpu.md)"),
    rule("polly-target", "hybrid", Flags("--gpu"), ""),
    rule("polly-target", "cpu", Default, ""),
    rule("polly-num-threads", "0", Default, "`OMP_NUM_THREADS` decides"),
    rule("polly-num-threads", ANY, Flags("--threads=VALUE"), ""),
    rule("polly-omp-backend", "GNU", Default, "conure's threads need no OpenMP runtime"),
    rule("polly-omp-backend", "LLVM", Default, "the same"),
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
    rule("polly-enable-simplify", "false", Flags("--skip-passes=simplify"), ""),
    rule("polly-enable-optree", "false", Flags("--skip-passes=forward"), ""),
    rule("polly-enable-delicm", "false", Flags("--skip-passes=delicm"), ""),
    rule("polly-enable-prune-unprofitable", "false", Flags("--skip-passes=prune"), ""),
    rule("polly-enable-mse", "true", Flags("--expand=maximal"), ""),
    rule("polly-enable-mse", "false", Flags("--skip-passes=expand"), ""),
    rule("polly-run-dce", "false", Flags("--skip-passes=dce"), ""),
    rule("polly-run-inliner", "false", Flags("--no-inlining"), ""),
    rule("polly-unprofitable-scalar-accs", "false", Flags("--skip-passes=prune"), ""),
    rule("polly-disable-multiplicative-reductions", "true", Flags("--disable=reassociate --skip-passes=detach"), "keeps the order of sums too"),
    rule("polly-invariant-load-hoisting", "false", Ignored, "invariant loads are always hoisted, behind the guard"),
    rule("polly-rtc-max-parameters", ANY, Default, "the guard has no limit of its own on parameters"),
    rule("polly-ignore-aliasing", "true", Ignored, "the guard stays"),

    rule("polly-only-func", ANY, Each("--only-function=VALUE"), ""),
    rule("polly-ignore-func", ANY, Each("--skip-function=VALUE"), ""),
    rule("polly-only-region", ANY, Flags("--only-scop=VALUE"), "takes the name in conure's remarks, such as `gemm#0`"),
    rule("polly-export", "true", Flags("--export-jscop=FOLDER"), ""),
    rule("polly-import", "true", Flags("--import-jscop=FOLDER"), ""),
    rule("polly-import-jscop-dir", ANY, Folder, "the current folder by default"),
    rule("polly-import-jscop-postfix", ANY, Flags("--jscop-suffix=VALUE"), ""),

    rule("polly-dot", "true", Flags("--dot"), ""),
    rule("polly-dot-only", "true", Flags("--dot"), ""),
    rule("polly-dump-before", "true", Flags("--dump-before"), ""),
    rule("polly-dump-before-file", ANY, Flags("--dump-before=VALUE"), ""),
    rule("polly-dump-after", "true", Flags("--dump-after"), ""),
    rule("polly-dump-after-file", ANY, Flags("--dump-after=VALUE"), ""),
    rule("polly-print-scops", "true", Flags("--print=scops"), ""),
    rule("polly-print-deps", "true", Flags("--print=dependences"), ""),
    rule("polly-print-opt-isl", "true", Flags("--print=schedule"), ""),
    rule("polly-print-ast", "true", Flags("--print=ast"), ""),
    rule("polly-report", "true", Flags("--remarks"), ""),
    rule("polly-debug", "true", Flags("--debug"), ""),
    rule("polly-codegen-perf-monitoring", "true", Flags("--instrument"), ""),
];
