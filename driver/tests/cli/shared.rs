//! Nests share their packing loops and register tiles, in a module and across modules.

use crate::support::{CONURE, Workspace, text};
use std::collections::BTreeSet;

/// A product whose loops come in this order.
fn product(name: &str, loops: &str, term: &str) -> String {
    let heads: String = loops.chars().map(|it| format!("for (long {it} = 0; {it} < {it}s; {it}++) ")).collect();
    format!(
        "__attribute__((noinline)) void {name}(long is, long js, long ks, long l, double C[][l], double A[][l], double B[][l]) {{
           {heads} C[i][j] += {term};
         }}\n"
    )
}

const MAIN: &str = r#"
#include <stdio.h>
typedef void Product(long, long, long, long l, double[][l], double[][l], double[][l]);
Product first, second;
static double a[150][150], b[150][150], c[150][150];
int main(void) {
  static volatile long n = 140;
  for (volatile int i = 0; i < 150 * 150; i++) a[i / 150][i % 150] = i % 7 / 9., b[i / 150][i % 150] = i % 11 / 7.;
  first(n - 1, n + 1, n + 3, n + 10, c, a, b), second(n + 5, n - 3, n - 5, n + 10, c, b, a);
  for (volatile int i = 0; i < 150 * 150; i += 7) printf("%a\n", c[i / 150][i % 150]);
}"#;

/// The shared functions in an object or a program, each as often as it is there.
fn shared(workspace: &Workspace, file: &str) -> Vec<String> {
    let symbols = text(&workspace.succeed("nm", &[file]).stdout);
    symbols.split_whitespace().filter(|word| word.starts_with("shared.conure")).map(String::from).collect()
}

/// Makes `conure.o` of a source, with one version of each nest, and lists its shared functions.
fn object(source: &str, flags: &[&str]) -> (Workspace, BTreeSet<String>) {
    let workspace = Workspace::from_c(source, flags);
    workspace.succeed(CONURE, &["opt", "--strict", "--process-unprofitable", "input.bc", "-o", "conure.bc"]);
    workspace.succeed("clang-22", &["-O3", "-Xclang", "-disable-llvm-passes", "-c", "conure.bc"]);
    let names = BTreeSet::from_iter(shared(&workspace, "conure.o"));
    assert!(!names.is_empty());
    (workspace, names)
}

#[test]
fn two_products_take_the_code_of_one() {
    let (first, second) = (product("first", "ijk", "A[i][k] * B[k][j]"), product("second", "ikj", "B[k][j] * A[i][k]"));
    for flags in [&[][..], &["-g"]] {
        let (both, names) = object(&format!("{first}{second}{MAIN}"), flags);
        let run = both.assert_right(&["--dispatch=static"]);
        assert_eq!([run.counts_in("first"), run.counts_in("second")], [(1, 0); 2], "{}", run.remarks);
        assert_eq!(names, object(&first, flags).1);
    }
}

#[test]
fn a_program_keeps_one_copy() {
    let sources = [product("first", "ijk", "A[i][k] * B[k][j]"), product("second", "ijk", "A[k][i] * B[k][j]")];
    let whole = Workspace::from_c(&format!("{}{MAIN}", sources.concat()), &[]);
    let [(first, ours), (second, theirs)] = sources.map(|source| object(&source, &[]));
    assert!(ours != theirs && !ours.is_disjoint(&theirs));
    std::fs::write(whole.path("main.c"), MAIN).unwrap();
    let objects = [&first, &second].map(|it| it.path("conure.o").display().to_string());
    whole.succeed("clang-22", &["main.c", &objects[0], &objects[1], "-o", "linked"]);
    assert_eq!(text(&whole.succeed(whole.path("linked"), &[]).stdout), whole.expected());
    assert_eq!(shared(&whole, "linked").len(), ours.union(&theirs).count());
}

#[test]
fn the_name_covers_the_target_and_the_hardening() {
    let source = product("first", "ijk", "A[i][k] * B[k][j]");
    let names = |flag: &str| object(&source, &["-march=x86-64-v3", flag]).1;
    let plain = names("-w");
    for flag in ["-mno-bmi2", "-fstack-protector-all", "-fcf-protection", "-mcmodel=large", "-fsanitize=thread"] {
        assert!(names(flag).is_disjoint(&plain), "{flag}");
    }
}

#[test]
fn what_the_back_end_may_fuse_is_not_merged() {
    let (workspace, _) = object(&product("first", "ijk", "A[i][k] * B[k][j]"), &["-ffp-contract=off"]);
    let symbols = text(&workspace.succeed("nm", &["conure.o"]).stdout);
    assert!(symbols.contains(" t shared.conure.edge") && !symbols.contains(" W shared.conure.edge"), "{symbols}");
}
