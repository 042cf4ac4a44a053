//! Builds some programs into one executable, and runs it.

use super::cost::{self, Outcome};
use super::program::{Program, Role, Source};
use super::setting::Setting;
use super::style::Language;
use crate::support::{CONURE, Run, Workspace, pocl_variables};
use std::path::Path;

/// The processor time after which a step on one program is stopped. It gets a second more for each other program.
const SECONDS: usize = 30;
/// PoCL compiles each kernel as the program runs.
const DRIVER_SLOWNESS: usize = 2;
/// What conure may add to the optimizer and to the back end, in seconds, for one program and for each further one.
const OPTIMIZER_SECONDS: [f64; 2] = [8.0, 0.4];
const BACK_END_SECONDS: [f64; 2] = [3.0, 0.1];
const UNDEFINED: &str = "signed-integer-overflow,integer-divide-by-zero,array-bounds,vla-bound";

/// A step that went wrong.
pub struct Fault {
    pub step: &'static str,
    pub output: String,
}

impl Fault {
    /// Costs add up, so programs may be at fault together without any one being so.
    pub fn is_cost(&self) -> bool {
        self.step.starts_with("cost")
    }
}

/// A folder that holds the runner, and the files of the latest trial.
pub struct Bench {
    workspace: Workspace,
    /// The commands of the latest trial.
    script: String,
    /// The processor time that each may take.
    seconds: usize,
    has_gpu: bool,
}

/// The commands that make `reference.o` and `subject.bc`.
fn front_end(setting: &Setting) -> [String; 2] {
    let (processor, more) = (setting.processor, setting.front_end.join(" "));
    match setting.language {
        Language::C => {
            let clang = format!("clang-22 -w -fexceptions -march={processor} {more} -c");
            let sanitizer = if setting.has_sanitizer { "-fsanitize=address" } else { "" };
            [
                format!("{clang} -fsanitize={UNDEFINED} -fsanitize-trap=all -ftrap-function=drop -g0 reference.c"),
                format!("{clang} {sanitizer} -O3 -Xclang -disable-llvm-passes -emit-llvm subject.c"),
            ]
        }
        Language::Rust => {
            let rustc = format!("rustc --edition=2024 --crate-type=lib -Ctarget-cpu={processor} -Ccodegen-units=1");
            [
                format!("{rustc} -Cdebug-assertions=off -Cpanic=abort --emit=obj reference.rs"),
                format!("{rustc} {more} -O -Cno-prepopulate-passes --emit=llvm-bc subject.rs"),
            ]
        }
        Language::Fortran => {
            let flang = format!("flang-22 -w -fPIC -march={processor} -c");
            let no_passes = "-mllvm -opt-bisect-limit=0 -mllvm -opt-bisect-verbose=false";
            [format!("{flang} reference.F90"), format!("{flang} -O3 {no_passes} -emit-llvm subject.F90")]
        }
    }
}

/// The words that `runner.c` explains.
fn runner_options(setting: &Setting) -> String {
    let has_threads = setting.flags.iter().any(|flag| flag == "--parallel");
    let options = [
        ("aborts", setting.front_end.contains(&"-Cpanic=abort") || setting.language == Language::Fortran),
        ("fortran", setting.language == Language::Fortran),
        ("stack", setting.back_end != "-O0" && !setting.has_sanitizer && !setting.is_timed && !setting.has_gpu()),
        ("gpu", setting.has_gpu()),
        ("timed", setting.is_timed),
    ];
    let given: Vec<&str> = options.iter().filter(|(_, applies)| *applies).map(|&(word, _)| word).collect();
    format!("{} {}", if has_threads { setting.threads } else { 1 }, given.join(" "))
}

impl Bench {
    pub fn new() -> Bench {
        let workspace = Workspace::new();
        let files = [
            ("prelude.h", include_str!("prelude.h")),
            ("prelude.F90", include_str!("prelude.F90")),
            ("runner.c", include_str!("runner.c")),
            ("panic.rs", include_str!("panic.rs.in")),
        ];
        files.iter().for_each(|(name, text)| std::fs::write(workspace.path(name), text).unwrap());
        workspace.succeed("clang-22", &["-O2", "-Wall", "-Werror", "-c", "runner.c"]);
        workspace.succeed("rustc", &["--edition=2024", "--crate-type=staticlib", "-Cpanic=abort", "-O", "panic.rs"]);
        Bench { workspace, script: String::new(), seconds: SECONDS, has_gpu: false }
    }

    fn step(&mut self, step: &'static str, command: &str) -> Result<Outcome, Fault> {
        self.script += &format!("{command}\n");
        let limit = format!("--cpu={}", self.seconds);
        let words: Vec<&str> = [limit.as_str(), "--core=0"].into_iter().chain(command.split_whitespace()).collect();
        let mut limited = self.workspace.command("prlimit", &words);
        limited.envs(self.has_gpu.then(pocl_variables).into_iter().flatten());
        let outcome = cost::run(limited, &self.workspace.path("."));
        if outcome.status.success() {
            return Ok(outcome);
        }
        let last = outcome.stdout.lines().rev().take_while(|line| !["right", "dropped"].contains(line));
        let is_telling = |line: &&str| line.contains("internal error") || !line.contains(": nest of depth");
        let lines: Vec<&str> = last.chain(outcome.stderr.lines().filter(is_telling).take(8)).collect();
        Err(Fault { step, output: format!("{}\n{}\n", outcome.status, lines.join("\n")) })
    }

    /// Builds the programs three times: unoptimized as the reference, through LLVM alone as the plain build, and as the
    /// subject. Without `uses_conure`, the subject is like the plain build.
    pub fn trial(&mut self, programs: &[Source], setting: &Setting, uses_conure: bool) -> Result<Run, Fault> {
        self.write(programs, setting.language);
        self.script.clear();
        self.has_gpu = setting.has_gpu();
        self.seconds = (SECONDS + programs.len() - 1) * if self.has_gpu { DRIVER_SLOWNESS } else { 1 };
        for command in front_end(setting) {
            self.step("front end", &command)?;
        }
        let judge = |step, own: &Outcome, plain: &Outcome, [first, further]: [f64; 2]| {
            let excess = own.cost.excess(plain.cost, first + further * (programs.len() - 1) as f64);
            excess.map_or(Ok(()), |output| Err(Fault { step, output }))
        };

        let probes = if setting.has_probes { "--instrument" } else { "" };
        let conure = format!("{CONURE} opt --strict {probes} --remarks {}", setting.flags.join(" "));
        let optimizer = if uses_conure { &conure } else { "opt-22" };
        let plain = self.step("optimizer", "opt-22 -O3 subject.bc -o plain.bc")?;
        let optimized = self.step("optimizer", &format!("{optimizer} -O3 subject.bc -o optimized.bc"))?;
        judge("cost of the optimizer", &optimized, &plain, OPTIMIZER_SECONDS)?;

        // `-O0` only saves time, and optimized code never meets it in a real build. Its fast instruction selector can fold
        // a load into a wider instruction. Without that one it may crash, which counts only if `-O2` does too.
        // A short loop's speed hangs on its place in a cache line, which should be the same in both where the code is.
        let compiler = "clang-22 -w -fPIC -c -mllvm -fast-isel=false -mllvm -align-all-functions=6";
        let back_end = match setting.has_sanitizer {
            true => format!("{compiler} -O0 -fsanitize=address"),
            false => format!("{compiler} {} -Xclang -disable-llvm-passes", setting.back_end),
        };
        let plain = self.step("back end", &format!("{back_end} plain.bc"))?;
        let own = self.step("back end", &format!("{back_end} optimized.bc"));
        let own = own.or_else(|_| self.step("back end", &format!("{back_end} -O2 optimized.bc")))?;
        judge("cost of the back end", &own, &plain, BACK_END_SECONDS)?;

        let runtime = match setting.language {
            Language::Rust => "libpanic.a",
            _ if setting.has_sanitizer => "-lasan",
            _ => "",
        };
        self.step("linker", "llvm-objcopy-22 --redefine-syms=names.txt plain.o")?;
        let objects = format!("runner.o reference.o plain.o optimized.o {runtime} -lm");
        self.step("linker", &format!("clang-22 -fuse-ld=lld -rdynamic -Wl,-z,now {objects} -o program"))?;
        let variables = format!("OMP_NUM_THREADS={} ASAN_OPTIONS=detect_leaks=0", setting.threads);
        let run = self.step("run", &format!("env {variables} ./program calls.txt {}", runner_options(setting)))?;
        Ok(Run::new(run.stdout, optimized.stderr, run.stderr))
    }

    fn write(&self, programs: &[Source], language: Language) {
        let write = |name: &str, text: String| std::fs::write(self.workspace.path(name), text).unwrap();
        let (extension, prelude) = match language {
            Language::C => ("c", "#include \"prelude.h\"\n"),
            Language::Rust => ("rs", include_str!("prelude.rs.in")),
            Language::Fortran => ("F90", "#include \"prelude.F90\"\n"),
        };
        for (name, role) in [("reference", Role::Reference), ("subject", Role::Subject)] {
            let kernels: String = programs.iter().map(|program| program.spelled(role, language)).collect();
            write(&format!("{name}.{extension}"), format!("{prelude}{kernels}"));
        }
        let calls = programs.iter().flat_map(|it| it.calls.iter().map(|call| format!("{} {call}\n", it.seed)));
        write("calls.txt", calls.collect());
        let names =
            |Source { seed, .. }: &Source| format!("kernel{seed} plain_kernel{seed}\nsubject{seed} plain{seed}\n");
        write("names.txt", programs.iter().map(names).collect());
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
            match self.trial(&[candidate.0.source()], &candidate.1, true) {
                Err(again) if again.step == fault.step => ((program, setting), fault) = (candidate, again),
                _ => next += 1,
            }
        }
        _ = self.trial(&[program.source()], &setting, true);
        (program, fault)
    }
}
