//! Random programs must print through conure what they print through LLVM alone.

use crate::generator::program;
use crate::support::{FORCED, Workspace};

const KERNELS_PER_PROGRAM: usize = 6;

/// Checks the default seeds, or a range such as `0..300` in `CONURE_SEEDS`, with any flags in
/// `CONURE_FLAGS` added. Returns the share of kernels whose new code ran.
fn check(default: std::ops::Range<u64>, flags: &[&str]) -> f64 {
    let asked = std::env::var("CONURE_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let seeds: Vec<u64> = asked.unwrap_or(default).collect();
    let more = std::env::var("CONURE_FLAGS").unwrap_or_default();
    let flags: Vec<&str> = flags.iter().copied().chain(more.split_whitespace()).collect();
    let mut ran = 0;
    for seeds in seeds.chunks(KERNELS_PER_PROGRAM) {
        let source = program(seeds);
        let workspace = Workspace::from_c(&source, &[]);
        std::fs::write(
            format!("{}/generated-{}.c", env!("CARGO_TARGET_TMPDIR"), std::thread::current().name().unwrap()),
            &source,
        )
        .unwrap();
        let (run, expected) = (workspace.through_conure(&flags), workspace.expected());
        let wrong = run.stdout.lines().zip(expected.lines()).find(|(ours, theirs)| ours != theirs);
        assert!(
            run.stdout == expected,
            "seed and call {wrong:?} differ with {flags:?}; the source is in {}",
            env!("CARGO_TARGET_TMPDIR")
        );
        ran += seeds.iter().filter(|seed| run.counts_in(&format!("kernel{seed}")).0 > 0).count();
    }
    println!("{} kernels are right with {flags:?}; the new code ran in {ran}", seeds.len());
    ran as f64 / seeds.len() as f64
}

#[test]
fn forced() {
    assert!(check(0..36, FORCED) >= 0.5);
}

#[test]
fn threaded() {
    assert!(check(1000..1018, &["--process-unprofitable", "--parallel"]) >= 0.5);
}

#[test]
fn by_default() {
    assert!(check(2000..2024, &[]) > 0.0);
}
