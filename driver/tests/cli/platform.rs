//! What LLVM's language reference, the C library and the targets' ABIs demand of new code.

use crate::steering::program;
use crate::support::{CONURE, FORCED, Workspace, text};
use std::fs;

const PRODUCT: &str = "void product(int n, double C[n][n], double A[n][n], double B[n][n]) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) C[i][j] += A[i][k] * B[k][j];
}\n";
const COLUMNS: &str = "for (long j = 0; j < n; j++) for (long i = 0; i < n; i++)";

/// The IR that conure hands back to LLVM, and its remarks.
fn new_ir(workspace: &Workspace, input: &str, flags: &[&str]) -> (String, String) {
    let always = ["opt", "--strict", "--remarks", "--dump-after=after.ll", input, "-o", "out.bc"];
    let remarks = text(&workspace.succeed(CONURE, &[&always, flags].concat()).stderr);
    (fs::read_to_string(workspace.path("after.ll")).unwrap(), remarks)
}

fn for_target(source: &str, target: &str, flags: &[&str]) -> Workspace {
    let workspace = Workspace::new();
    fs::write(workspace.path("program.c"), source).unwrap();
    let raw = ["-O3", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-target", target, "-o", "input.bc"];
    workspace.succeed("clang-22", &[&raw, flags, &["program.c"]].concat());
    workspace
}

/// The attributes of the function that holds the new loops.
fn attributes_of_loops(ir: &str) -> &str {
    let header = ir.lines().find(|line| line.starts_with("define") && line.contains(".conure.loops(")).unwrap();
    let group = header.split(' ').find(|word| word.starts_with('#')).unwrap();
    ir.lines().find(|line| line.starts_with(&format!("attributes {group} "))).unwrap()
}

#[test]
fn a_value_of_a_nest_can_be_called_afterwards() {
    let source = r#"#include <stdio.h>
typedef int (*Step)(int);
static int first(int x) { return x + 1; }
static int second(int x) { return 2 * x; }
Step table[40][40];
__attribute__((noinline)) int last(int n) {
  Step step;
  int j = 0;
  do { int i = 0; do { step = table[i][j]; table[i][j] = first; } while (++i < n); } while (++j < n);
  return step(20);
}
int main(void) {
  for (volatile int i = 0; i < 1600; i++) table[i / 40][i % 40] = i % 2 ? first : second;
  for (volatile int n = 35; n < 38; n++) printf("%d\n", last(n));
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(FORCED);
    assert_eq!((run.counts_in("last"), &*run.stdout), ((3, 0), "40\n21\n40\n"));
}

#[test]
fn a_static_of_the_users_is_not_taken_for_the_librarys_function() {
    let source = format!(
        r#"int printf(const char *, ...);
volatile int sink;
__attribute__((noinline)) static void getenv(int x) {{ printf("%d\n", sink = x); }}
static volatile int dprintf;
__attribute__((noinline)) {PRODUCT}
double a[64 * 64], c[64 * 64];
int main(void) {{ product(64 + sink, (void *)c, (void *)a, (void *)a); getenv(dprintf); getenv(++dprintf); }}"#
    );
    let run = Workspace::from_c(&source, &[]).assert_right(&["--parallel", "--dispatch=static"]);
    assert!(run.remarks.contains("threaded") && run.counts_in("product") == (1, 0), "{}", run.remarks);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_program_without_a_c_library_links_and_runs() {
    let start = r#"double a[64 * 64], c[64 * 64];
volatile int size = 64;
__attribute__((force_align_arg_pointer)) void _start(void) {
  for (volatile int i = 0; i < 64 * 64; i++) a[i] = 1;
  product(size, (void *)c, (void *)a, (void *)a);
  __asm__ volatile("syscall" : : "a"(60), "D"((int)c[77] - 64));
}"#;
    // Freestanding code may have no kernel below it either.
    for (hosting, is_packed) in [("-fhosted", true), ("-ffreestanding", false)] {
        let workspace = Workspace::from_c(&format!("__attribute__((noinline)) {PRODUCT}{start}"), &[hosting]);
        let remarks = new_ir(&workspace, "input.bc", &[]).1;
        assert!(remarks.contains("vectorized") && remarks.contains("packed") == is_packed, "{remarks}");
        workspace.succeed("clang-22", &["-nostdlib", "-static", "out.bc", "-o", "program"]);
        workspace.succeed(workspace.path("program"), &[]);
    }
}

#[test]
fn an_error_on_any_thread_reaches_the_callers_errno() {
    let source = r#"#include <errno.h>
#include <math.h>
#include <stdio.h>
double a[400][400];
__attribute__((noinline)) void logarithms(int n) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] = log(a[i][j]);
}
int main(void) {
  for (volatile int row = -50; row < 400; row += 100) {
    for (volatile int i = 0; i < 400 * 400; i++) a[i / 400][i % 400] = i == row * 400 ? -1 : 2;
    errno = EINTR;
    logarithms(399 + (row < 0));
    printf("%d", errno == EINTR ? 0 : errno == EDOM ? 1 : 2);
  }
}"#;
    let flags = ["--parallel", "--process-unprofitable", "--threads=4", "--thread-schedule=static"];
    let run = Workspace::from_c(source, &[]).assert_right(&flags);
    assert!(run.remarks.contains("threaded") && run.counts_in("logarithms") == (5, 0), "{}", run.remarks);
    assert_eq!(run.stdout, "01111");
}

#[test]
fn threads_work_on_the_callers_thread_local_array() {
    let source = program(&format!(
        "static _Thread_local double own[44][44];
         for (long t = 0; t < 40 * n; t++) {COLUMNS} own[i][j] += A[i][j];
         for (volatile long i = 0; i < n; i++) C[i][0] = own[i][i];"
    ));
    let workspace = Workspace::from_c(&source, &[]);
    // Before LLVM 16, and in some front ends, the variable itself stands for its address.
    let ir = text(&workspace.succeed("opt-22", &["-S", "input.bc"]).stdout);
    let address = "call align 16 ptr @llvm.threadlocal.address.p0(ptr align 16 @kernel.own)";
    assert!(ir.contains(address));
    fs::write(workspace.path("input.bc"), ir.replace(address, "getelementptr i8, ptr @kernel.own, i64 0")).unwrap();
    let (ir, remarks) = new_ir(&workspace, "input.bc", &["--parallel", "--process-unprofitable"]);
    let workers: Vec<&str> =
        ir.split("\ndefine ").filter(|own| own.lines().next().unwrap().contains(".worker")).collect();
    assert!(!workers.is_empty(), "{remarks}");
    assert!(workers.iter().all(|worker| !worker.split("\n}").next().unwrap().contains("@kernel.own")));
    workspace.assert_right(&["--parallel", "--process-unprofitable", "--threads=3"]);
}

#[test]
fn caller_and_new_code_pass_vectors_alike() {
    let source = "typedef float Wide __attribute__((vector_size(64)));
        void scale(long n, Wide v[restrict][40], float a[restrict][40], Wide by) {
          COLUMNS v[i][j] += by;
          COLUMNS a[j][i + 1] = a[j][i] / 3;
        }";
    let workspace = for_target(&source.replace("COLUMNS", COLUMNS), "x86_64-linux-gnu", &["-march=skylake-avx512"]);
    let (ir, remarks) = new_ir(&workspace, "input.bc", &["--process-unprofitable", "--vector-width=256"]);
    assert!(remarks.contains("vectorized"), "{remarks}");
    assert!(attributes_of_loops(&ir).contains(r#""min-legal-vector-width"="512""#), "{ir}");
}

#[test]
fn new_code_is_hardened_like_the_old_but_takes_no_role_of_it() {
    let source = format!("__attribute__((warning(\"slow\"))) {PRODUCT}");
    let flags = ["-fstack-protector-all", "-mspeculative-load-hardening"];
    let (ir, _) = new_ir(&for_target(&source, "x86_64-linux-gnu", &flags), "input.bc", &[]);
    let attributes = attributes_of_loops(&ir);
    assert!(attributes.contains("speculative_load_hardening sspreq"), "{attributes}");
    assert!(ir.contains("dontcall-warn") && !attributes.contains("dontcall-warn"), "{attributes}");
}

#[test]
fn code_without_vector_registers_is_left_alone() {
    let source = PRODUCT.replace("double", "int");
    let cases = [("x86_64", "-mno-implicit-float"), ("x86_64", "-mno-sse"), ("aarch64", "-mgeneral-regs-only")];
    for (family, flag) in cases {
        let (ir, remarks) = new_ir(&for_target(&source, &format!("{family}-linux-gnu"), &[flag]), "input.bc", FORCED);
        assert!(!ir.contains(".conure") && remarks.contains("left alone"), "{flag}: {remarks}");
    }
}

#[test]
fn only_ordinary_code_on_linux_calls_the_runtime() {
    let cases: [(&str, &str, &[&str], bool); 6] = [
        ("x86_64-linux-gnu", "", &[], true),
        ("aarch64-linux-musl", "", &[], true),
        ("x86_64-windows-gnu", "", &[], false),
        ("powerpc64le-linux-gnu", "", &[], false),
        ("x86_64-linux-gnu", "__attribute__((section(\".early\")))", &[], false),
        ("x86_64-linux-gnu", "", &["-fsanitize=realtime"], false),
    ];
    for (target, attribute, flags, has_runtime) in cases {
        let source = format!("{attribute} {PRODUCT}").replacen(") {", ") [[clang::nonblocking]] {", 1);
        let (ir, remarks) = new_ir(&for_target(&source, target, flags), "input.bc", &["--parallel"]);
        let loops = ir.lines().find(|line| line.starts_with("define") && line.contains(".conure.loops("));
        assert_eq!(loops.expect(&remarks).contains("section \".early\""), !attribute.is_empty());
        assert_eq!(
            [ir.contains("scratch_take"), ir.contains("team_run")],
            [has_runtime; 2],
            "{target} {attribute} {flags:?}"
        );
    }
}

#[test]
fn a_program_keeps_one_copy_of_a_template_and_of_the_runtime() {
    let source = "template <class T> __attribute__((noinline)) void product(long n, T *c, T *a) {
          for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) for (long k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * a[k * n + j];
        }
        void NAME(long n, float *c, float *a) { product(n, c, a); }";
    let linker = Workspace::new();
    for name in ["first", "second"] {
        let workspace = for_target(&source.replace("NAME", name), "x86_64-linux-gnu", &["-xc++", "-fPIC"]);
        new_ir(&workspace, "input.bc", &["--isa=target"]);
        fs::copy(workspace.path("out.bc"), linker.path(&format!("{name}.bc"))).unwrap();
    }
    linker.succeed("clang-22", &["-shared", "-fPIC", "first.bc", "second.bc", "-o", "both.so"]);
    let symbols = text(&linker.succeed("llvm-nm-22", &["both.so"]).stdout);
    assert_eq!([".conure.loops", "scratch_take"].map(|name| symbols.matches(name).count()), [1, 1], "{symbols}");
    assert!(!text(&linker.succeed("llvm-nm-22", &["--dynamic", "both.so"]).stdout).contains("conure"));
}

#[test]
fn flang_compiles_the_runtime() {
    let workspace = Workspace::from_c(PRODUCT, &[]);
    assert!(new_ir(&workspace, "input.bc", &["--parallel"]).0.contains("team_run"));
    workspace.succeed("flang-22", &["-c", "out.bc"]);
}

#[test]
fn the_local_arrays_of_different_nests_still_share_the_stack() {
    let layer = "for (int i = 0; i < n; i++) {
          double row[4096];
          for (int j = 0; j < n; j++) { row[j] = 1; for (int k = 0; k < n; k++) row[j] += x[i * n + k] * w[k * n + j]; }
          for (int j = 0; j < n; j++) x[i * n + j] = row[j] / n;
        }
        between();";
    // The last two nests are modelled together at first.
    let layers = layer.repeat(2) + &layer.replace("between();", "").repeat(2);
    let source = format!("void between(void); void network(int n, double *x, double *w) {{ {layers} }}");
    let workspace = for_target(&source, "x86_64-linux-gnu", &[]);
    assert_eq!(new_ir(&workspace, "input.bc", &[]).1.matches("optimized").count(), 4);
    let raw = ["-O3", "-Xclang", "-disable-llvm-passes"];
    workspace.succeed(
        "clang-22",
        &[&raw[..], &["-Werror=frame-larger-than", "-Wframe-larger-than=40000", "-c", "out.bc"]].concat(),
    );
}

#[test]
fn devices_are_left_alone() {
    for target in ["bpfel", "nvptx64-nvidia-cuda"] {
        let source = format!("void scale(long n, long a[][99]) {{ {COLUMNS} a[i][j] *= 3; }}");
        let (_, remarks) = new_ir(&for_target(&source, target, &[]), "input.bc", FORCED);
        assert!(remarks.contains("not for x86-64, AArch64"), "{remarks}");
    }
}

#[test]
fn no_call_is_put_into_a_windows_exception_handler() {
    let nest = format!("{COLUMNS} a[i][j] *= 3;");
    let source = format!(
        "void risk(); void scale(long n, double a[][99]) {{ try {{ risk(); }} catch (...) {{ {nest} }} risk(); {nest} }}"
    );
    let workspace = for_target(&source, "x86_64-windows-msvc", &["-xc++"]);
    let (_, remarks) = new_ir(&workspace, "input.bc", FORCED);
    assert_eq!(
        (remarks.matches("exception handler").count(), remarks.matches("optimized").count()),
        (1, 1),
        "{remarks}"
    );
}

#[test]
fn a_call_that_now_runs_unconditionally_tolerates_poison() {
    let source = format!(
        "void count(long n, long a[restrict][99], long b[restrict][99]) {{
           {COLUMNS} if (b[i][j] < 64) a[i][j] = __builtin_popcountl(1L << b[i][j]  ^ a[i][j]); }}"
    );
    let workspace = for_target(&source, "x86_64-linux-gnu", &[]);
    let ir = text(&workspace.succeed("opt-22", &["-S", "-passes=sroa", "input.bc"]).stdout);
    fs::write(
        workspace.path("marked.ll"),
        ir.replace("call i64 @llvm.ctpop.i64(i64", "call noundef i64 @llvm.ctpop.i64(i64 noundef"),
    )
    .unwrap();
    let (ir, _) = new_ir(&workspace, "marked.ll", &["--raw", "--process-unprofitable"]);
    let (old, new) = ir.split_once("define internal").unwrap();
    let is_strict = |code: &str| {
        code.lines().find(|line| line.contains("= call") && line.contains("ctpop")).unwrap().contains("noundef")
    };
    assert!(is_strict(old) && !is_strict(new), "{ir}");
}
