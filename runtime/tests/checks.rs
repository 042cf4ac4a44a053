//! Builds `checks.c` with the runtime's source, and runs its checks.

use std::process::Command;

/// The checks in which threads share memory.
const CONCURRENT: &[&str] = &[
    "scratch_is_exclusive",
    "each_iteration_runs_once_and_in_its_step",
    "teams_may_be_asked_for_at_once",
    "a_pipeline_keeps_its_dependences",
    "helpers_share_the_callers_floating_point_state",
];
const OTHERS: &[&str] = &[
    "scratch_is_reused_and_bounded",
    "scratch_is_safe_in_handlers",
    "spans_match_their_definition",
    "threads_outlive_a_nest_only_while_loaded",
    "a_forked_child_has_a_team_of_its_own",
    "the_environment_limits_a_team",
];

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
}

fn run(flags: &[&str], checks: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("checks");
    let always = ["-std=c23", "-O2", "-g", "-Wall", "-Wextra", "-Werror", "src/runtime.c", "tests/checks.c", "-lm"];
    let state = cfg!(target_arch = "x86_64").then_some(["-Wno-override-module", "src/x86_state.ll"]);
    succeed(Command::new("clang-22").args(always).args(state.iter().flatten()).args(flags).arg("-o").arg(&program));
    for check in checks {
        succeed(Command::new(&program).arg(check));
    }
}

#[test]
fn the_runtime_does_what_its_interface_says() {
    run(&["-fsanitize=undefined", "-fsanitize-trap=all"], &[CONCURRENT, OTHERS].concat());
}

#[test]
fn the_runtime_has_no_data_race() {
    run(&["-fsanitize=thread"], CONCURRENT);
}
