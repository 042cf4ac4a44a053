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
fn corrupt_bitcode_never_ends_in_a_bare_crash() {
    let workspace = Workspace::from_c(COLUMNS, &["-g"]);
    let bitcode = fs::read(workspace.path("input.bc")).unwrap();
    for index in (4..bitcode.len()).step_by(bitcode.len() / 60) {
        let mut corrupt = bitcode.clone();
        corrupt[index] ^= 1 << (index % 8);
        fs::write(workspace.path("bad.bc"), corrupt).unwrap();
        let output =
            workspace.command(CONURE, &["opt", "--raw", "--limit=0", "bad.bc", "-o", "out.bc"]).output().unwrap();
        let is_named = output.status.code() == Some(1) && text(&output.stderr).contains("error: ");
        assert!(output.status.success() || is_named, "byte {index}: {}, {}", output.status, text(&output.stderr));
    }
}

#[test]
fn bitcode_of_a_later_epoch_is_refused() {
    let workspace = Workspace::from_c(COLUMNS, &[]);
    let mut bitcode = fs::read(workspace.path("input.bc")).unwrap();
    // The first block names the producer. Its stand-in is one word: in 5 bits a plain record, and in 6 each its code
    // for the epoch, its length and the epoch.
    let words = u32::from_le_bytes(bitcode[8..12].try_into().unwrap()) as usize;
    let block = [1u32, 3 | (2 << 5) | (1 << 11) | (1 << 17)];
    bitcode.splice(8..12 + 4 * words, block.into_iter().flat_map(u32::to_le_bytes));
    fs::write(workspace.path("later.bc"), bitcode).unwrap();
    let message = refusal(&workspace, "later.bc");
    assert!(message.contains("later.bc") && message.contains("epoch"), "{message}");
}

#[test]
fn inputs_past_the_limits_are_refused() {
    let workspace = Workspace::new();
    fs::File::create(workspace.path("huge.bc")).unwrap().set_len(1 << 40).unwrap();
    assert!(refusal(&workspace, "huge.bc").contains("larger than the limit of 1024 MiB"));
    fs::write(workspace.path("deep.ll"), format!("@x = external global {}", "{".repeat(1 << 22))).unwrap();
    assert!(refusal(&workspace, "deep.ll").contains("nested too deeply"));
    let output = workspace.command(CONURE, &["stats", "/dev/zero"]).output().unwrap();
    assert!(text(&output.stderr).contains("larger than the limit of 16 MiB"));
}

#[test]
fn an_empty_module_and_typed_pointers_are_read() {
    let workspace = Workspace::new();
    let typed = include_str!("pinned.ll").replace("ptr ", "double* ");
    for (source, expected) in [("", "source_filename"), (&*typed, "define void @pinned(i32 %n, i32 %m, ptr ")] {
        fs::write(workspace.path("in.ll"), source).unwrap();
        assert!(text(&workspace.succeed(CONURE, &["opt", "-S", "in.ll", "-o", "-"]).stdout).contains(expected));
    }
}

#[test]
fn a_closed_pipe_costs_only_what_goes_into_it() {
    let workspace = Workspace::from_c(COLUMNS, &[]);
    let closed = || std::io::pipe().unwrap().1;
    let output = workspace.command(CONURE, &["opt", "input.bc", "-o", "-"]).stdout(closed()).output().unwrap();
    assert!(output.status.code() == Some(1) && text(&output.stderr).contains("cannot write <stdout>: Broken pipe"));
    let mut talkative = workspace.command(CONURE, &["opt", "--debug", "--remarks", "-S", "input.bc", "-o", "out.ll"]);
    assert!(talkative.stderr(closed()).status().unwrap().success());
    assert!(fs::read_to_string(workspace.path("out.ll")).unwrap().contains("conure.loops"));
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

    // A limit on the size of files stands in for a disk that fills up halfway.
    let before = fs::read(workspace.path("input.bc")).unwrap();
    for flags in ["-o input.bc", "--dump-before=input.bc -o /dev/null"] {
        let line = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" opt input.bc {flags}");
        let output = workspace.command("sh", &["-c", &line, CONURE]).output().unwrap();
        assert!(text(&output.stderr).contains("cannot write input.bc: File too large"), "{}", text(&output.stderr));
        assert_eq!(fs::read(workspace.path("input.bc")).unwrap(), before);
        assert_eq!(fs::read_dir(workspace.path("")).unwrap().count(), 2);
    }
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
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/kernels");
    let kernels = ["classic/2mm", "classic/gramschmidt", "wild/heat_struct"];
    let sources = kernels.map(|name| fs::read_to_string(format!("{folder}/{name}.c")).unwrap());
    for source in sources.iter().chain([&include_str!("counted.c").to_owned()]) {
        let workspace = Workspace::from_c(source, &["-iquote", folder]);
        let outputs = ["1", "2"].map(|threads| {
            let mut command = workspace.command(CONURE, &["opt", "--parallel", "input.bc", "-o", "-"]);
            command.args((!sources.contains(source)).then_some("--process-unprofitable"));
            command.env("RAYON_NUM_THREADS", threads).output().unwrap().stdout
        });
        assert!(text(&outputs[0]).contains("conure.loops") && outputs[0] == outputs[1]);
    }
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

#[test]
fn the_second_half_of_the_pipeline_knows_that_a_static_array_is_apart() {
    let source = "static double table[4];
void set(int i, double x) { table[i] = x; }
void add(double *out, double x) { out[0] = table[0] + x, out[1] = table[1] + x, out[2] = table[2] + x, out[3] = table[3] + x; }";
    let workspace = Workspace::from_c(source, &[]);
    let vectors = |program: &str, command: &[&str]| {
        let output = workspace.succeed(program, &[command, &["-O3", "-S", "input.bc", "-o", "-"]].concat());
        text(&output.stdout).matches("fadd <").count()
    };
    assert!(vectors("opt-22", &[]) > 0);
    assert_eq!(vectors(CONURE, &["opt"]), vectors("opt-22", &[]));
}
