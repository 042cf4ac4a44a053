//! Inputs, outputs and messages of `conure opt`.

use crate::support::{CONURE, Workspace, text};
use std::fs;
use std::process::Stdio;

const NO_LOOPS: &str = "define i32 @twice(i32 %x) {\n  %y = add i32 %x, %x\n  ret i32 %y\n}\n";
const COLUMNS: &str = "void scale(int n, double a[n][n]) {\n for (int j = 0; j < n; j++)\n  for (int i = 0; i < n; i++) a[i][j] *= 3;\n}\n";

/// Runs `conure opt` on an input that it must refuse, and returns the message.
fn refusal(workspace: &Workspace, input: &str) -> String {
    fs::write(workspace.path("out.bc"), "precious").unwrap();
    let output = workspace.command(CONURE, &["opt", input, "-o", "out.bc"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{}", text(&output.stderr));
    assert_eq!(fs::read_to_string(workspace.path("out.bc")).unwrap(), "precious");
    let message = text(&output.stderr);
    assert!(message.starts_with("conure: error: ") && message.contains(input), "{message}");
    message
}

#[test]
fn bad_inputs_get_one_message_and_leave_the_output_alone() {
    let workspace = Workspace::from_c(COLUMNS, &[]);
    assert!(refusal(&workspace, "missing.ll").contains("No such file"));
    let bitcode = fs::read(workspace.path("input.bc")).unwrap();
    fs::write(workspace.path("cut.bc"), &bitcode[..bitcode.len() / 8 * 4]).unwrap();
    assert!(refusal(&workspace, "cut.bc").contains("not valid LLVM IR"));
    fs::write(workspace.path("cut.ll"), &NO_LOOPS[..40]).unwrap();
    assert!(refusal(&workspace, "cut.ll").contains("cut.ll:2:"));
    let debug_version = "!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug Info Version\", i32 3}\n";
    fs::write(workspace.path("cycle.ll"), NO_LOOPS.replace("%x, %x", "%y, %x") + debug_version).unwrap();
    assert!(refusal(&workspace, "cycle.ll").contains("not valid"));
}

#[test]
fn text_as_editors_save_it_gives_the_same_output() {
    let workspace = Workspace::new();
    let outputs = [NO_LOOPS.to_owned(), format!("\u{feff}{}", NO_LOOPS.replace('\n', "\r\n"))].map(|source| {
        fs::write(workspace.path("in put.ll"), source).unwrap();
        text(&workspace.succeed(CONURE, &["opt", "-S", "in put.ll", "-o", "-"]).stdout)
    });
    assert!(outputs[0].contains("shl i32 %x, 1"));
    assert_eq!(outputs[0], outputs[1]);
}

#[test]
fn bitcode_passes_through_the_standard_streams() {
    let workspace = Workspace::from_c(COLUMNS, &[]);
    let input = Stdio::from(fs::File::open(workspace.path("input.bc")).unwrap());
    let output = workspace.command(CONURE, &["opt", "-O3", "-", "-o", "-"]).stdin(input).output().unwrap();
    fs::write(workspace.path("out.bc"), output.stdout).unwrap();
    assert!(text(&workspace.succeed("opt-22", &["-S", "out.bc"]).stdout).contains("@scale.0.conure.loops"));
}

#[test]
fn the_output_may_replace_the_input() {
    let workspace = Workspace::from_c(COLUMNS, &[]);
    workspace.succeed(CONURE, &["opt", "-S", "input.bc", "-o", "input.bc"]);
    assert!(fs::read_to_string(workspace.path("input.bc")).unwrap().contains("conure.loops"));
}

#[test]
fn a_full_disk_is_an_error() {
    let workspace = Workspace::from_c(COLUMNS, &[]);
    let output = workspace.command(CONURE, &["opt", "input.bc", "-o", "/dev/full"]).output().unwrap();
    assert!(!output.status.success() && text(&output.stderr).contains("No space left"));
}

#[test]
fn a_module_with_nothing_to_gain_comes_out_as_from_opt() {
    let source = "float dot(int n, float *a, float *b) { float s = 0; for (int i = 0; i < n; i++) s += a[i] * b[i]; return s; }\n\
        void add(int n, int *a, int *b) { for (int i = 0; i < n; i++) a[i] += b[i]; }\n\
        void pair(double *restrict a, double *b) { a[0] = b[0] * 2; a[1] = b[1] * 3; }";
    let workspace = Workspace::from_c(source, &["-g"]);
    let ours = workspace.succeed(CONURE, &["opt", "-O3", "-S", "input.bc", "-o", "-"]).stdout;
    assert_eq!(text(&ours), text(&workspace.succeed("opt-22", &["-O3", "-S", "input.bc"]).stdout));
}

#[test]
fn remarks_name_the_source_line_and_the_reason() {
    let opaque = "void log_it(double);\nvoid dump(int n, double a[n][n]) {\n for (int i = 0; i < n; i++)\n  for (int j = 0; j < n; j++) log_it(a[i][j]);\n}";
    let workspace = Workspace::from_c(&format!("{COLUMNS}{opaque}"), &["-g"]);
    let remarks =
        text(&workspace.succeed(CONURE, &["opt", "--remarks", "--strict", "input.bc", "-o", "out.bc"]).stderr);
    let lines: Vec<&str> = remarks.lines().collect();
    assert!(lines[0].starts_with("program.c:2:") && lines[0].contains("optimized: interchanged"), "{remarks}");
    assert!(
        lines[1].starts_with("program.c:7:") && lines[1].contains("left alone") && lines[1].contains("log_it"),
        "{remarks}"
    );
    workspace.succeed("opt-22", &["-passes=verify", "-disable-output", "out.bc"]);
}

#[test]
fn the_output_does_not_depend_on_the_number_of_threads() {
    let workspace = Workspace::from_c(include_str!("counted.c"), &[]);
    let outputs = ["1", "4"].map(|threads| {
        let mut command =
            workspace.command(CONURE, &["opt", "--process-unprofitable", "--parallel", "-S", "input.bc", "-o", "-"]);
        text(&command.env("RAYON_NUM_THREADS", threads).output().unwrap().stdout)
    });
    assert!(outputs[0].contains("conure.loops") && outputs[0] == outputs[1]);
}

#[test]
fn raw_ir_pinned_by_a_scalar_is_one_scop_and_is_pruned() {
    let workspace = Workspace::new();
    fs::write(workspace.path("pinned.ll"), include_str!("pinned.ll")).unwrap();
    let flags = ["opt", "--raw", "--stmt-granularity=bb", "--passes=prune", "--remarks", "pinned.ll", "-o", "out.bc"];
    let remarks = text(&workspace.succeed(CONURE, &flags).stderr);
    assert_eq!(
        remarks,
        "pinned#0: nest of depth 2: left alone: pruned, as each statement writes a scalar that orders all its iterations\n"
    );
}
