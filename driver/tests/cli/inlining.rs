//! A call is inlined for a nest's sake only where that changes nothing but speed.

use crate::support::{CONURE, Workspace, text};

/// Whether a nest is optimized, around a call that LLVM finds too dear to inline.
fn is_inlined(callee: &str, local: &str, flags: &[&str]) -> bool {
    let source = format!(
        "{callee} void weight(double *cell, long at) {{ double x = *cell; {local}; {} *cell = x; }}
        void *keep = weight;
        void apply(long n, double a[n][n]) {{
          for (long j = 0; j < n; j++) for (long i = 0; i < n; i++) weight(&a[i][j], i);
        }}",
        "x = x / 3 + 1;".repeat(100)
    );
    drops_call(&source, flags)
}

/// Whether `apply` no longer calls `weight`.
fn drops_call(source: &str, flags: &[&str]) -> bool {
    let workspace = Workspace::from_c(source, flags);
    let flags = ["opt", "--strict", "--process-unprofitable", "--only-function=apply", "-S", "input.bc", "-o", "-"];
    let ir = text(&workspace.succeed(CONURE, &flags).stdout);
    !ir.lines().any(|line| line.contains("call ") && line.contains("@weight("))
}

#[test]
fn a_callee_that_may_be_replaced_stays() {
    let interposed = ["-fPIC", "-fsemantic-interposition"];
    assert!(is_inlined("", "", &["-fPIC"]));
    assert!(is_inlined("static", "", &interposed));
    assert!(is_inlined("[[gnu::visibility(\"hidden\")]]", "", &interposed));
    assert!(!is_inlined("", "", &interposed));
    assert!(!is_inlined("[[gnu::weak]]", "", &[]));
}

#[test]
fn a_callee_that_is_compiled_otherwise_stays() {
    for (attribute, flag) in [
        ("no_sanitize(\"address\")", "-fsanitize=address"),
        ("no_stack_protector", "-fstack-protector-all"),
        ("no_builtin", "-O3"),
        ("speculative_load_hardening", "-O3"),
        ("section(\".fast\")", "-O3"),
    ] {
        assert!(!is_inlined(&format!("__attribute__(({attribute}))"), "", &[flag]), "{attribute}");
    }
    assert!(is_inlined("", "", &["-fstack-protector-all"]));
}

#[test]
fn a_callee_with_a_large_frame_stays() {
    let local = |length| format!("double t[{length}]; t[at % {length}] = x; x += t[at / 2 % {length}]");
    assert!(is_inlined("", &local("16"), &[]));
    assert!(!is_inlined("", &local("4096"), &[]));
    assert!(!is_inlined("", &local("(at + 1)"), &[]));
}

#[test]
fn a_variable_length_array_never_joins_the_frame() {
    let calls = |length: &str| {
        let source = format!(
            "void weight(long m, double *cell) {{
              double t[m], x = *cell;
              for (long k = 0; k < m; k++) t[k] = x + k;
              for (long k = 0; k < m; k++) x += t[m - 1 - k];
              {} *cell = x;
            }}
            void apply(long n, long m, double a[n][n]) {{
              for (long j = 0; j < n; j++) for (long i = 0; i < n; i++) weight({length}, &a[i][j]);
            }}",
            "x = x / 3 + 1;".repeat(100)
        );
        !drops_call(&source, &[])
    };
    assert!(!calls("m"));
    assert!(calls("100000"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_callee_stays_if_it_is_not_known_what_would_be_fused() {
    assert!(is_inlined("", "x = x * x + at", &["-march=haswell", "-ffp-contract=fast"]));
    let product = "x = -x / at * x + x * x";
    assert!(!is_inlined("", product, &["-march=haswell", "-ffp-contract=fast"]));
    assert!(is_inlined("", product, &["-march=haswell"]));
    assert!(is_inlined("", product, &["-march=x86-64", "-ffp-contract=fast"]));
}
