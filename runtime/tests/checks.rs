//! Builds the C files here with the runtime's source, and runs their checks.

use conure_runtime::{CALL_WORDS, DISPATCH_WORDS, MOST_CHOICES, MOST_SIZES, RATE_BITS};
use std::process::Command;

/// The checks in which threads share memory.
const CONCURRENT: &[&str] = &[
    "scratch_is_exclusive",
    "each_iteration_runs_once_and_in_its_step",
    "teams_may_be_asked_for_at_once",
    "a_doacross_loop_keeps_its_dependences",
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

const POLICY: &[&str] = &[
    "a_right_forecast_is_kept_at_little_cost",
    "a_slow_down_ends_soon",
    "short_calls_are_doubted_at_once",
    "a_great_gain_is_doubted_only_on_evidence",
    "a_short_run_of_the_original_risks_no_trial",
    "an_unforeseen_gain_is_found",
    "a_cold_start_decides_nothing",
    "threads_wait_until_they_make_up_for_their_creation",
    "a_change_in_the_data_is_followed",
    "each_class_of_sizes_has_its_own_verdict",
    "few_short_calls_are_timed",
    "a_deferred_call_is_its_threads_until_it_is_abandoned",
    "the_report_gives_the_reasons",
];
const SHARED_POLICY: &[&str] = &["threads_and_handlers_may_call_at_once"];

const WHOLE: &[&str] = &["src/runtime.c", "tests/checks.c"];
const DISPATCH: &[&str] = &["tests/dispatch.c"];
const UNDEFINED: &[&str] = &["-fsanitize=undefined", "-fsanitize-trap=all"];
const RACES: &[&str] = &["-fsanitize=thread"];

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
}

fn run(sources: &[&str], flags: &[&str], checks: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("checks");
    let always = ["-std=c23", "-O2", "-g", "-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Werror", "-lm"];
    let layout = format!(
        "-DLAYOUT_IN_RUST=DISPATCH_WORDS == {DISPATCH_WORDS} && sizeof(struct call) == 8 * {CALL_WORDS} && \
         MOST_CHOICES == {MOST_CHOICES} && MOST_SIZES == {MOST_SIZES} && RATE_BITS == {RATE_BITS}"
    );
    let state = cfg!(target_arch = "x86_64").then_some(["-Wno-override-module", "src/x86_state.ll"]);
    succeed(
        Command::new("clang-22")
            .args(sources)
            .args(always)
            .arg(layout)
            .args(state.iter().flatten())
            .args(flags)
            .arg("-o")
            .arg(&program),
    );
    for check in checks {
        succeed(Command::new(&program).arg(check));
    }
}

#[test]
fn the_runtime_does_what_its_interface_says() {
    run(WHOLE, UNDEFINED, &[CONCURRENT, OTHERS].concat());
}

#[test]
fn the_dispatch_learns_within_its_bound_on_regret() {
    run(DISPATCH, UNDEFINED, &[POLICY, SHARED_POLICY].concat());
}

#[test]
fn the_runtime_has_no_data_race() {
    run(WHOLE, RACES, CONCURRENT);
    run(DISPATCH, RACES, SHARED_POLICY);
}
