//! The project's kernels, compiled and run at small sizes against unreadable pages.

use crate::support::{CONURE, Workspace, text};
use std::fs;

/// Asserts that the kernels are right, and that at least `transformed` of them get new loops.
fn compare(kernels: &str, mode: &[&str], flags: &str, transformed: usize) {
    let (folder, workspace) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/kernels"), Workspace::new());
    let (kernels, plans) = (format!("{folder}/{kernels}"), workspace.path("plans"));
    fs::create_dir(&plans).unwrap();
    let flags = format!("--flags={flags} '--save-plans={}'", plans.display());
    let arguments = [&["--conure", CONURE, "--check", "--no-polly", &flags, &kernels], mode].concat();
    let output = workspace.command(format!("{folder}/compare"), &arguments).output().unwrap();
    assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
    let files = fs::read_dir(plans).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let count = files.filter(|file| file.contains("\nnest ")).count();
    assert!(count >= transformed, "only {count} kernels were transformed");
}

#[test]
fn classic_by_default() {
    compare("classic", &[], "", 27);
}

#[test]
fn wild_with_threads() {
    compare("wild", &["--parallel"], "", 15);
}

/// Here statements of one tile pass values through masked elements, which tempts LLVM to drop a load's mask.
#[test]
fn edges_keep_their_masks() {
    compare("classic/deriche.c", &[], "--stmt-granularity=instruction", 1);
}

#[test]
fn traps_forced() {
    compare("traps", &[], "--process-unprofitable --tile-size=3", 20);
}
