//! Builds some programs into one executable, and runs it.

use super::program::{Program, Role};
use super::setting::Setting;
use super::style::Language;
use crate::support::{CONURE, Run, Workspace, text};
use std::path::Path;

/// The processor time that one step may take on one program.
const SECONDS: usize = 10;
const UNDEFINED: &str = "signed-integer-overflow,integer-divide-by-zero,array-bounds,vla-bound";

/// A step that went wrong.
pub struct Fault {
    pub step: &'static str,
    pub output: String,
}

/// A folder that holds the runner, and the files of the latest trial.
pub struct Bench {
    workspace: Workspace,
    /// The commands of the latest trial.
    script: String,
}

impl Bench {
    pub fn new() -> Bench {
        let workspace = Workspace::new();
        let files = [
            ("prelude.h", include_str!("prelude.h")),
            ("runner.c", include_str!("runner.c")),
            ("panic.rs", include_str!("panic.rs.in")),
        ];
        files.iter().for_each(|(name, text)| std::fs::write(workspace.path(name), text).unwrap());
        workspace.succeed("clang-22", &["-O2", "-Wall", "-Werror", "-c", "runner.c"]);
        workspace.succeed("rustc", &["--edition=2024", "--crate-type=staticlib", "-Cpanic=abort", "-O", "panic.rs"]);
        Bench { workspace, script: String::new() }
    }

    /// Without `uses_conure`, LLVM alone optimizes the programs.
    pub fn trial(&mut self, programs: &[Program], setting: &Setting, uses_conure: bool) -> Result<Run, Fault> {
        self.write(programs, setting.language);
        self.script.clear();
        let limit = format!("--cpu={}", SECONDS + programs.len() - 1);
        let mut step = |step: &'static str, command: String| {
            self.script += &format!("{command}\n");
            let words: Vec<&str> = [limit.as_str(), "--core=0"].into_iter().chain(command.split_whitespace()).collect();
            let output = self.workspace.command("prlimit", &words).output().unwrap();
            let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
            if output.status.success() {
                return Ok((stdout, stderr));
            }
            let last = stdout.lines().rev().take_while(|line| !["right", "dropped"].contains(line));
            let errors =
                stderr.lines().filter(|line| line.contains("internal error") || !line.contains(": nest of depth"));
            let lines: Vec<&str> = last.chain(errors.take(8)).collect();
            Err(Fault { step, output: format!("{}\n{}\n", output.status, lines.join("\n")) })
        };
        let Setting { processor, back_end, threads, .. } = setting;
        let (more, flags) = (setting.front_end.join(" "), setting.flags.join(" "));
        let sanitizer = if setting.has_sanitizer { "-fsanitize=address" } else { "" };
        if setting.language == Language::C {
            let clang = format!("clang-22 -w -fexceptions -march={processor} {more} -c");
            let traps = format!("-fsanitize={UNDEFINED} -fsanitize-trap=all -ftrap-function=drop");
            step("front end", format!("{clang} {traps} -g0 reference.c"))?;
            step("front end", format!("{clang} {sanitizer} -O3 -Xclang -disable-llvm-passes -emit-llvm subject.c"))?;
        } else {
            let rustc = format!("rustc --edition=2024 --crate-type=lib -Ctarget-cpu={processor} -Ccodegen-units=1");
            step("front end", format!("{rustc} -Cdebug-assertions=off -Cpanic=abort --emit=obj reference.rs"))?;
            step("front end", format!("{rustc} {more} -O -Cno-prepopulate-passes --emit=llvm-bc subject.rs"))?;
        }
        let conure = format!("{CONURE} opt --strict --instrument --remarks {flags}");
        let optimizer = if uses_conure { &conure } else { "opt-22" };
        let remarks = step("optimizer", format!("{optimizer} -O3 subject.bc -o optimized.bc"))?.1;
        let passes =
            if setting.has_sanitizer { "-O0".to_owned() } else { format!("{back_end} -Xclang -disable-llvm-passes") };
        step("back end", format!("clang-22 -w -fPIC {sanitizer} {passes} -c optimized.bc"))?;
        let runtime = match setting.language {
            Language::Rust => "libpanic.a",
            Language::C if setting.has_sanitizer => "-lasan",
            Language::C => "",
        };
        let objects = format!("runner.o reference.o optimized.o {runtime} -l:libgomp.so.1 -lm");
        step("linker", format!("clang-22 -fuse-ld=lld -rdynamic {objects} -o program"))?;
        let panics = if more.contains("panic=abort") { "aborts" } else { "unwinds" };
        let variables = format!("OMP_NUM_THREADS={threads} OMP_WAIT_POLICY=passive ASAN_OPTIONS=detect_leaks=0");
        let (stdout, report) = step("run", format!("env {variables} ./program calls.txt {panics}"))?;
        Ok(Run::new(stdout, remarks, report))
    }

    fn write(&self, programs: &[Program], language: Language) {
        let write = |name: &str, text: String| std::fs::write(self.workspace.path(name), text).unwrap();
        let prelude = language.either("#include \"prelude.h\"\n", include_str!("prelude.rs.in"));
        for (name, role) in [("reference", Role::Reference), ("subject", Role::Subject)] {
            let kernels: String = programs.iter().map(|program| program.text(role)).collect();
            write(&format!("{name}.{}", language.either("c", "rs")), format!("{prelude}{kernels}"));
        }
        let calls = programs.iter().flat_map(|it| it.calls.iter().map(|call| format!("{} {call}\n", it.seed)));
        write("calls.txt", calls.collect());
    }

    /// Copies the latest trial, with its commands in `trial.sh`.
    pub fn save(&self, folder: &Path) {
        std::fs::write(self.workspace.path("trial.sh"), &self.script).unwrap();
        self.workspace.succeed("cp", &["-rT", ".", folder.to_str().unwrap()]);
    }

    /// Takes parts from a program, and flags from its setting, for as long as the same step goes wrong.
    /// Leaves the files of the result in the folder.
    pub fn shrink(&mut self, mut program: Program, mut setting: Setting, mut fault: Fault) -> (Program, Fault) {
        let mut next = 0;
        loop {
            let without =
                |at| Setting { flags: [&setting.flags[..at], &setting.flags[at + 1..]].concat(), ..setting.clone() };
            let smaller = program.simpler().into_iter().map(|program| (program, setting.clone()));
            let mut candidates = smaller.chain((0..setting.flags.len()).map(|at| (program.clone(), without(at))));
            let Some(candidate) = candidates.nth(next) else { break };
            match self.trial(std::slice::from_ref(&candidate.0), &candidate.1, true) {
                Err(again) if again.step == fault.step => ((program, setting), fault) = (candidate, again),
                _ => next += 1,
            }
        }
        _ = self.trial(std::slice::from_ref(&program), &setting, true);
        (program, fault)
    }
}
