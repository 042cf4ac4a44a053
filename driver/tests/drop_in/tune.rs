//! `conure tune` finds plans, and builds replay them.

use crate::project::solver;

/// With this register tile the product is several times too slow, so some rival is sure to win.
const TUNE: &str =
    "CONURE_FLAGS='--strict --register-tile=1x1' conure tune --build 'cmake --build build --clean-first'";

#[test]
fn a_build_replays_the_winners_and_skips_the_cold_nests() {
    let project = solver();
    let expected = project.succeed("build/solver 1000").out;
    project.write("conure.plans", "conure plans 1\r\n\r\nnest elsewhere 0123456789abcdef\r\nloop i0\r\n");
    let table = project.succeed(&format!("{TUNE} --time 40 -- build/solver 1000")).out;
    assert!(table.contains("grid.cpp:4 in `grid::multiply`: planned for its sizes"), "{table}");
    let plans = project.read("conure.plans");
    assert!(
        plans.contains("sizes [p0 >= 120") && plans.contains("nest elsewhere 0123456789abcdef\nloop i0\n"),
        "{plans}"
    );

    let flags = "CONURE_FLAGS=\"--remarks --instrument --plans='$PWD/conure.plans'\"";
    let build = project.succeed(&format!("{flags} cmake --build build --clean-first")).err;
    assert!(build.contains("grid::unused#0: nest of depth 2: left alone: its stored plan marks it as cold"), "{build}");
    assert!(!build.contains("warning"), "{build}");
    let run = project.succeed("build/solver 1000");
    assert!(run.out == expected && run.err.contains("new code ran 20 times"), "{run:?}");
}

#[test]
fn an_interrupt_keeps_what_is_known() {
    let project = solver();
    // The workload interrupts its parent, from the first rival on.
    let workload = "sh -c 'build/solver 1000; [ -z \"$CONURE_PROFILE_RIVALS\" ] || [ -e once ] || { touch once; kill -INT $PPID; }'";
    let table = project.succeed(&format!("{TUNE} --time 3000 -- {workload}")).out;
    assert!(table.contains("      1  grid.cpp:4 in `grid::multiply`: planned for its sizes"), "{table}");
    assert!(project.read("conure.plans").contains("register-tile"));
}

#[test]
fn a_build_that_compiles_nothing_is_refused() {
    let project = solver();
    let refusal = project.run("conure tune --build 'cmake --build build' -- build/solver 1000");
    assert!(refusal.code == Some(1) && refusal.err.contains("--clean-first"), "{refusal:?}");
    project.write("conure.plans", "my notes");
    let refusal = project.run(&format!("{TUNE} -- build/solver 1000"));
    assert!(
        refusal.err.contains("a file of plans starts with") && project.read("conure.plans") == "my notes",
        "{refusal:?}"
    );
}
