//! Options reach conure, and not Polly, through response and configuration files.

use crate::project::{Project, c_project};
use std::fs;

/// Asserts that the arguments ask conure for remarks, and give the compiler a `WORD` with a space and a backslash.
#[track_caller]
fn assert_sorted(project: &Project, arguments: &str) {
    project.write("check.c", &format!("_Static_assert(sizeof WORD == 5, \"\");\n{}", project.read("product.c")));
    let run = project.succeed(&format!("{arguments} -O3 -Werror -fno-discard-value-names -S -emit-llvm check.c -o -"));
    assert!(run.err.contains("optimized: ") && !run.out.contains("polly"), "{arguments}: {}", run.err);
}

const OURS: &str = "-mllvm -polly -mllvm -polly-report";
const WORD: &str = r#"'-DWORD="a \\\\b"'"#;

#[test]
fn response_files_may_nest_and_come_in_any_encoding() {
    let (project, _) = c_project();
    project.write("outer", &format!("{WORD}\r\n-mllvm @inner"));
    project.write("inner", &OURS["-mllvm".len()..]);
    assert_sorted(&project, "conure-cc @outer");
    assert_sorted(&project, "cat outer | conure cc @/dev/stdin");

    let text = format!("{OURS} {WORD}");
    let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [wide, [b"-Ilatin\xe9 ", text.as_bytes()].concat()] {
        fs::write(project.path("encoded"), bytes).unwrap();
        assert_sorted(&project, "conure cc @encoded");
    }
    project.write("windows", &format!(r#"{OURS} "-DWORD=\"a \\b\"""#));
    assert_sorted(&project, "conure cc --rsp-quoting=windows @windows");
}

#[test]
fn a_response_file_may_be_longer_than_a_command_line() {
    let (project, _) = c_project();
    project.write("long", &format!("{OURS} {WORD} -DLONG={}", "x".repeat(1 << 18)));
    assert_sorted(&project, "conure cc @long");
}

#[test]
fn configuration_files_keep_their_folder() {
    let (project, _) = c_project();
    project.succeed("mkdir -p settings/more");
    project.write("settings/own.cfg", "# It's a comment.\n@more/polly\n-include \\\n <CFGDIR>/word.h\n");
    project.write("settings/more/polly", OURS);
    project.write("settings/word.h", "#define WORD \"four\"\n");
    project.write("response", "--config settings/own.cfg");
    for arguments in ["--config=settings/own.cfg", "--config-user-dir=settings --config=own.cfg", "@response"] {
        assert_sorted(&project, &format!("conure cc {arguments}"));
    }
}
