//! Runs a program that was built with `--instrument`, and watches its nests.

mod nests;
mod records;

pub use nests::{Calls, Difference, Nest};
pub use records::ON_DEVICE;

use indexmap::IndexMap;
use records::Sampler;
use std::ffi::OsString;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_micros(500);

/// A command of the user's, and what its nests are to do.
pub struct Run {
    command: Command,
}

/// What a run has come to.
pub struct Outcome {
    pub status: ExitStatus,
    pub elapsed: f64,
    /// The time for which the threads of instrumented processes have run, added up.
    pub seconds: f64,
    /// By their identifiers, the hottest first.
    pub nests: IndexMap<String, Nest>,
}

impl Run {
    pub fn of(words: &[OsString]) -> Run {
        let (program, arguments) = words.split_first().expect("the command line requires one");
        let mut command = Command::new(program);
        command.args(arguments);
        Run { command }
    }

    /// No new code runs.
    pub fn with_originals(mut self) -> Run {
        self.command.env("CONURE_PROFILE_ORIGINALS", "1");
        self
    }

    /// Each nest runs both ways, and what they write is compared.
    pub fn verifying(mut self) -> Run {
        self.command.env("CONURE_PROFILE_VERIFIES", "1");
        self
    }

    /// The plans with these numbers take the place of their nests' own.
    pub fn with_rivals(mut self, rivals: impl Iterator<Item = u32>) -> Run {
        self.command.env("CONURE_PROFILE_RIVALS", rivals.map(|rival| format!("{rival} ")).collect::<String>());
        self
    }

    pub fn with_output(mut self, output: Stdio) -> Run {
        self.command.stdout(output);
        self
    }

    /// It reads nothing, and what it prints is dropped.
    pub fn quietly(mut self) -> Run {
        self.command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        self
    }

    pub fn watch(mut self) -> Result<Outcome, String> {
        let (program, mut sampler) = (self.command.get_program().display().to_string(), Sampler::default());
        let folder = super::files::temporary_folder()?;
        let start = Instant::now();
        let mut child = self
            .command
            .env("CONURE_PROFILE", folder.path())
            .spawn()
            .map_err(|error| format!("cannot run {program}: {error}"))?;
        let mut follow = || {
            let mut latest = start;
            loop {
                std::thread::sleep(PERIOD);
                let (status, now) = (child.try_wait()?, Instant::now());
                sampler.sample(folder.path(), (now - std::mem::replace(&mut latest, now)).as_secs_f64())?;
                if let Some(status) = status {
                    return Ok((status, (now - start).as_secs_f64(), sampler.probes()?));
                }
            }
        };
        let (status, elapsed, probes) =
            follow().map_err(|error: std::io::Error| format!("cannot watch {program}: {error}"))?;
        if probes.is_empty() && status.success() {
            return Err(format!(
                "{program} ran no instrumented loop; build it through conure, at -O2 or -O3, with --instrument among its \
                 CONURE_FLAGS, and from scratch, as `make -B` and `cmake --build DIR --clean-first` do"
            ));
        }
        Ok(Outcome { status, elapsed, seconds: sampler.seconds, nests: nests::gather(&probes)? })
    }
}

impl Outcome {
    /// Fails unless the command has succeeded.
    pub fn check_status(&self) -> Result<(), String> {
        if self.status.success() { Ok(()) } else { Err(format!("the command failed ({})", self.status)) }
    }
}
