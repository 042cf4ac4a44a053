use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

pub const CONURE: &str = env!("CARGO_BIN_EXE_conure");
pub const FORCED: &[&str] = &["--process-unprofitable", "--tile-size=3"];

/// Where `make test` installs tools.
pub const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target");

/// The variables that have a program find PoCL, and no other device.
pub fn pocl_variables() -> [(&'static str, String); 4] {
    let vendors = format!("{TOOLS}/pocl/etc/OpenCL/vendors");
    assert!(Path::new(&vendors).exists(), "this test needs PoCL, which `make pocl` installs");
    let cache = format!("{}/pocl", env!("CARGO_TARGET_TMPDIR"));
    [
        ("OCL_ICD_VENDORS", vendors),
        ("CONURE_GPU", "opencl".into()),
        ("POCL_CACHE_DIR", cache),
        ("POCL_SIGFPE_HANDLER", "0".into()),
    ]
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A folder in which to build and run one program.
pub struct Workspace(TempDir);

/// What a program did.
pub struct Run {
    pub stdout: String,
    pub remarks: String,
    /// What `--instrument` has it print.
    pub report: String,
    /// Per SCoP: its name, and how often its new code and its fall-back ran.
    pub counts: Vec<(String, u64, u64)>,
}

impl Run {
    pub fn new(stdout: String, remarks: String, report: String) -> Run {
        let count = |line: &str| {
            let line = line.replace(" on the device", "");
            let words: Vec<&str> = line.split_whitespace().collect();
            (words[1].trim_end_matches(':').to_owned(), words[5].parse().unwrap(), words[10].parse().unwrap())
        };
        let counts = report.lines().filter(|line| line.contains("new code ran")).map(count).collect();
        Run { stdout, remarks, report, counts }
    }

    /// How often the new code and the fall-backs of a function's SCoPs ran.
    pub fn counts_in(&self, function: &str) -> (u64, u64) {
        let own = self.counts.iter().filter(|(name, ..)| name.split('#').next() == Some(function));
        own.fold((0, 0), |(new, old), (_, ran, declined)| (new + ran, old + declined))
    }
}

impl Workspace {
    pub fn new() -> Workspace {
        Workspace(TempDir::new().unwrap())
    }

    /// Compiles C to unoptimized IR in `input.bc`.
    pub fn from_c(source: &str, flags: &[&str]) -> Workspace {
        let workspace = Workspace::new();
        std::fs::write(workspace.path("program.c"), source).unwrap();
        let raw = [
            "-O3",
            "-march=native",
            "-w",
            "-Xclang",
            "-disable-llvm-passes",
            "-emit-llvm",
            "-c",
            "program.c",
            "-o",
            "input.bc",
        ];
        workspace.succeed("clang-22", &[&raw, flags].concat());
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).current_dir(self.0.path());
        command
    }

    pub fn succeed(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Output {
        let output = self.command(&program, arguments).output().unwrap();
        assert!(
            output.status.success(),
            "{:?} {arguments:?}: {}\n{}",
            program.as_ref(),
            output.status,
            text(&output.stderr)
        );
        output
    }

    /// Makes `program`.
    pub fn link(&self, bitcode: &str) {
        let flags = ["-O3", "-march=native", "-Xclang", "-disable-llvm-passes", bitcode, "-lm", "-o", "program"];
        self.succeed("clang-22", &flags);
    }

    fn link_and_run(&self, bitcode: &str) -> Output {
        self.link(bitcode);
        self.succeed(self.path("program"), &[])
    }

    /// What the program prints when only LLVM optimizes it.
    pub fn expected(&self) -> String {
        self.succeed("opt-22", &["-O3", "input.bc", "-o", "llvm.bc"]);
        text(&self.link_and_run("llvm.bc").stdout)
    }

    pub fn through_conure(&self, flags: &[&str]) -> Run {
        let always = ["opt", "-O3", "--strict", "--instrument", "--remarks", "input.bc", "-o", "conure.bc"];
        let remarks = text(&self.succeed(CONURE, &[&always, flags].concat()).stderr);
        let output = self.link_and_run("conure.bc");
        Run::new(text(&output.stdout), remarks, text(&output.stderr))
    }

    /// Runs the program through conure, and asserts that it prints what it does through LLVM.
    pub fn assert_right(&self, flags: &[&str]) -> Run {
        let run = self.through_conure(flags);
        assert_eq!(run.stdout, self.expected(), "with {flags:?}:\n{}", run.remarks);
        run
    }
}
