//! The project's kernels, compiled and run at small sizes against unreadable pages.

use crate::support::{CONURE, Workspace};

fn compare(kernels: &[&str], flags: &[&str]) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/kernels");
    let paths: Vec<String> = kernels.iter().map(|kernel| format!("{folder}/{kernel}")).collect();
    let mut arguments = vec!["--conure", CONURE, "--check", "--no-polly"];
    arguments.extend(flags.iter().copied().chain(paths.iter().map(String::as_str)));
    let output = Workspace::new().command(format!("{folder}/compare"), &arguments).output().unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        crate::support::text(&output.stdout),
        crate::support::text(&output.stderr)
    );
}

#[test]
fn classic_by_default() {
    compare(&["classic"], &[]);
}

#[test]
fn wild_with_threads() {
    compare(&["wild"], &["--parallel"]);
}

/// Here statements of one tile pass values through masked cells, which tempts LLVM to drop a load's mask.
#[test]
fn edges_keep_their_masks() {
    compare(&["classic/deriche.c"], &["--flags=--stmt-granularity=instruction"]);
}

#[test]
fn traps_forced() {
    compare(&["traps"], &["--flags=--process-unprofitable --tile-size=3"]);
}
