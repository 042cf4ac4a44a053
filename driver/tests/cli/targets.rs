//! `conure opt` on modules that name no target, or one that conure does not support.

use crate::support::{CONURE, Workspace, text};
use std::fs;

/// Whether a nest gets new code under these settings. If not, the module must be what `opt -O3` makes of it.
fn is_optimized(triple: &str, attributes: &str) -> bool {
    let workspace = Workspace::new();
    let module = format!(
        "target triple = \"{triple}\"
define void @f(i64 %n, ptr %a) nounwind {attributes} {{
entry:
  br label %outer
outer:
  %j = phi i64 [0, %entry], [%j1, %next]
  br label %inner
inner:
  %i = phi i64 [0, %outer], [%i1, %inner]
  %cell = getelementptr inbounds [999 x i64], ptr %a, i64 %i, i64 %j
  %x = load double, ptr %cell
  %y = call double @llvm.fmuladd.f64(double %x, double %x, double %x)
  store double %y, ptr %cell
  %i1 = add nsw i64 %i, 1
  %more = icmp slt i64 %i1, %n
  br i1 %more, label %inner, label %next
next:
  %j1 = add nsw i64 %j, 1
  %again = icmp slt i64 %j1, %n
  br i1 %again, label %outer, label %exit
exit:
  ret void
}}"
    );
    fs::write(workspace.path("in.ll"), module).unwrap();
    // This adds the target's data layout.
    workspace.succeed("opt-22", &["-S", "in.ll", "-o", "in.ll"]);
    let ours = workspace.succeed(CONURE, &["opt", "--strict", "--process-unprofitable", "-S", "in.ll", "-o", "-"]);
    assert_eq!(text(&ours.stderr), "");
    let code = |ir: &[u8]| text(ir).lines().filter(|line| line.starts_with("  ")).count();
    let is_optimized = text(&ours.stdout).contains("conure");
    if !is_optimized {
        assert_eq!(code(&ours.stdout), code(&workspace.succeed("opt-22", &["-O3", "-S", "in.ll"]).stdout));
    }
    is_optimized
}

#[test]
fn a_module_with_no_triple_is_for_x86_64_unless_it_says_otherwise() {
    for attributes in ["", r#""target-cpu"="znver3""#, r#""target-features"="+avx2""#] {
        assert!(is_optimized("", attributes), "{attributes}");
    }
    for attributes in [r#""target-cpu"="cortex-a9""#, r#""target-cpu"="i686""#, r#""target-features"="+neon""#] {
        assert!(!is_optimized("", attributes), "{attributes}");
    }
}

#[test]
fn other_targets_get_what_llvm_makes_of_them() {
    for triple in ["spir64", "unknown-unknown-unknown", "ve-unknown-linux", "amdgcn-amd-amdhsa"] {
        assert!(!is_optimized(triple, ""), "{triple}");
    }
}
