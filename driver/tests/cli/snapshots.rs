//! The plans of the benchmark kernels, for named processors. A change to the planner shows here as a diff to review;
//! `UPDATE_EXPECT=1` accepts it. C++ and Rust are left out, as their libraries differ from one machine to the next.

use crate::support::{CONURE, Workspace};
use expect_test::expect_file;
use std::fs;
use std::path::{Path, PathBuf};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/kernels");

fn kernels() -> Vec<PathBuf> {
    let files = ["classic", "wild"].into_iter().flat_map(|folder| fs::read_dir(format!("{KERNELS}/{folder}")).unwrap());
    let mut paths: Vec<PathBuf> = files.map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "c" || extension == "f90"));
    paths.sort();
    paths
}

/// Leaves a kernel's unoptimized IR in `input.bc`.
fn translate(workspace: &Workspace, kernel: &Path, processor: &str) {
    let (compiler, raw) = match kernel.extension().is_some_and(|extension| extension == "c") {
        true => ("clang-22", &["-Xclang", "-disable-llvm-passes", "-iquote", KERNELS][..]),
        false => ("flang-22", &["-mllvm", "-opt-bisect-limit=0"][..]),
    };
    let march = format!("-march={processor}");
    let common = ["-O3", &march, "-emit-llvm", "-c", kernel.to_str().unwrap(), "-o", "input.bc"];
    workspace.succeed(compiler, &[raw, &common].concat());
}

/// All plans, without their comments. Each replays to the same bytes.
fn plans(processor: &str) -> String {
    let (workspace, mut all) = (Workspace::new(), String::new());
    for kernel in kernels() {
        translate(&workspace, &kernel, processor);
        let [saved, replayed] = ["--save-plans=kernel.plans", "--plans=kernel.plans"].map(|flag| {
            let output = workspace.succeed(CONURE, &["opt", "--strict", flag, "input.bc", "-o", "out.bc"]);
            assert!(output.stderr.is_empty(), "{kernel:?} has a warning");
            fs::read(workspace.path("out.bc")).unwrap()
        });
        assert!(saved == replayed, "{kernel:?} replays to other bytes");
        all += &format!("# {}\n", kernel.file_name().unwrap().display());
        let file = fs::read_to_string(workspace.path("kernel.plans")).unwrap();
        all.extend(file.split_inclusive('\n').skip(2).filter(|line| !line.starts_with('#')));
        all.push('\n');
    }
    all
}

#[test]
fn plans_for_zen_3() {
    expect_file!["snapshots/znver3.txt"].assert_eq(&plans("znver3"));
}

#[test]
fn plans_for_ice_lake() {
    expect_file!["snapshots/icelake-server.txt"].assert_eq(&plans("icelake-server"));
}
