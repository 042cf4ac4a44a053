//! A program for any x86-64 processor gets wide vectors where it finds them, and keeps its bits.
#![cfg(target_arch = "x86_64")]

use crate::support::{CONURE, Run, Workspace, text};

const PRODUCT: &str = r#"#include <stdio.h>
__attribute__((noinline)) void multiply(int n, double c[n][n], double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * a[k][j];
}
double a[50][50], c[50][50];
int main(int count, char **) {
  for (volatile int at = 0; at < 2500; at++) a[at / 50][at % 50] = 1.0 / (at + 3);
  multiply(49 + count, c, a);
  for (int at = 0; at < 50; at++) printf("%a\n", c[at][49 - at]);
}"#;

/// Builds `program`, and returns the assembly of its module.
fn build(workspace: &Workspace, flags: &[&str]) -> String {
    let always = ["opt", "-O3", "--strict", "--instrument", "--dispatch=static", "input.bc", "-o", "conure.bc"];
    workspace.succeed(CONURE, &[&always, flags].concat());
    let back_end = ["-O3", "-ffp-contract=fast", "-Xclang", "-disable-llvm-passes", "conure.bc"];
    workspace.succeed("clang-22", &[&back_end[..], &["-o", "program"]].concat());
    text(&workspace.succeed("clang-22", &[&back_end[..], &["-S", "-o", "-"]].concat()).stdout)
}

fn run(workspace: &Workspace, words: &[&str]) -> Run {
    let output = workspace.succeed(words[0], &words[1..]);
    Run::new(text(&output.stdout), String::new(), text(&output.stderr))
}

#[test]
fn only_processors_with_the_level_run_the_new_loops() {
    let workspace = Workspace::from_c(PRODUCT, &["-march=x86-64"]);
    let expected = workspace.expected();
    assert!(build(&workspace, &[]).contains("%ymm"));
    for (processor, counts) in
        [("Haswell", (1, 0)), ("Haswell,-xsave", (0, 1)), ("SandyBridge", (0, 1)), ("core2duo", (0, 1))]
    {
        let run = run(&workspace, &["qemu-x86_64", "-cpu", processor, "./program"]);
        assert_eq!(run.counts_in("multiply"), counts, "{processor}: {}", run.report);
        assert_eq!(run.report.contains("not true that the processor has"), counts.0 == 0, "{}", run.report);
        assert_eq!(run.stdout, expected, "{processor}");
    }
}

#[test]
fn each_listed_level_serves_those_that_lack_the_one_above() {
    let workspace = Workspace::from_c(PRODUCT, &["-march=x86-64"]);
    let expected = workspace.expected();
    let assembly = build(&workspace, &["--isa=target,x86-64-v4,x86-64-v3"]);
    assert!(assembly.contains("%zmm") && assembly.contains("%ymm") && !assembly.contains("vfmadd"));
    for (processor, counts) in [("Haswell", (1, 1)), ("core2duo", (1, 2))] {
        let run = run(&workspace, &["qemu-x86_64", "-cpu", processor, "./program"]);
        assert_eq!(run.counts_in("multiply"), counts, "{processor}: {}", run.report);
        assert_eq!(run.stdout, expected, "{processor}");
    }
    assert_eq!(run(&workspace, &[workspace.path("program").to_str().unwrap()]).stdout, expected);
}

#[test]
fn the_user_may_keep_to_the_target() {
    for (front_end, flags) in [
        ("-march=x86-64", "--isa=target"),
        ("-mno-avx", "--isa=x86-64-v3"),
        ("-ffreestanding", "--isa=x86-64-v3"),
        ("-march=nehalem", "--isa=x86-64-v4"),
    ] {
        let assembly = build(&Workspace::from_c(PRODUCT, &["-march=x86-64", front_end]), &[flags]);
        assert!(
            assembly.contains("conure.loops") && !assembly.contains("%ymm") && !assembly.contains("%zmm"),
            "{front_end}"
        );
    }
}
