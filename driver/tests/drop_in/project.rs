use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

pub const CONURE: &str = env!("CARGO_BIN_EXE_conure");

/// What a command wrote.
#[derive(Debug, PartialEq)]
pub struct Streams {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

/// A copy of one of the folders in `projects`, at a path with a space in it.
pub struct Project(TempDir);

impl Project {
    pub fn new(name: &str) -> Project {
        let project = Project(TempDir::with_prefix("a project ").unwrap());
        project.succeed(&format!("cp -r \"$SOURCE/driver/tests/drop_in/projects/{name}/.\" ."));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Runs a line of shell, with the built programs first on the path.
    pub fn run(&self, line: &str) -> Streams {
        let programs = Path::new(CONURE).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", line]).current_dir(&self.0);
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell.env("XDG_CACHE_HOME", self.path("a cache")).env("CONURE_FLAGS", "--strict --instrument");
        shell.env("SOURCE", concat!(env!("CARGO_MANIFEST_DIR"), "/..")).env("PROGRAMS", programs);
        for variable in ["MAKEFLAGS", "CARGO_TARGET_DIR", "RUSTFLAGS", "LD_LIBRARY_PATH"] {
            shell.env_remove(variable);
        }
        let Output { status, stdout, stderr } = shell.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Streams { code: status.code(), out: text(stdout), err: text(stderr) }
    }

    #[track_caller]
    pub fn succeed(&self, line: &str) -> Streams {
        let streams = self.run(line);
        assert_eq!(streams.code, Some(0), "{line}\n{}{}", streams.out, streams.err);
        streams
    }

    /// Asserts that the line prints `expected`, and that the new code of a nest in `function` ran.
    #[track_caller]
    pub fn assert_optimized(&self, line: &str, function: &str, expected: &str) {
        let Streams { out, err, .. } = self.succeed(line);
        assert_eq!(out, expected, "{line}");
        assert!(err.lines().any(|it| it.contains(function) && it.contains("new code ran 1 times")), "{line}\n{err}");
    }
}

/// The project in C, and what it prints through clang alone.
pub fn c_project() -> (Project, String) {
    let project = Project::new("make");
    let expected = project.succeed("clang-22 -O3 main.c product.c -o plain; ./plain").out;
    (project, expected)
}

/// The project in C++ with a shared library, built by CMake in `build`.
pub fn solver() -> Project {
    let project = Project::new("solver");
    project.succeed("cmake -B build -DCMAKE_CXX_COMPILER=conure-cxx -DCMAKE_BUILD_TYPE=Release; cmake --build build");
    project
}
