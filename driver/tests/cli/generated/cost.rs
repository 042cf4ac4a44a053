//! Runs a step of a trial, and judges its cost by that of the same step without conure.

use crate::support::text;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// How many times the plain step's time and memory a step may take, on top of its allowance.
const TIME_FACTOR: f64 = 10.0;
const MEMORY_FACTOR: i64 = 2;
const MEMORY_ALLOWANCE_MIB: i64 = 256;

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Processor time, which other work on the machine hardly changes.
    seconds: f64,
    peak_mib: i64,
}

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub cost: Cost,
}

/// Runs a command to its end. Its streams pass through files in `folder`.
#[allow(clippy::zombie_processes, reason = "only `wait4` tells what one child used")]
pub fn run(mut command: Command, folder: &Path) -> Outcome {
    let [out, err] = ["stdout.txt", "stderr.txt"].map(|name| folder.join(name));
    let child = command.stdout(File::create(&out).unwrap()).stderr(File::create(&err).unwrap()).spawn().unwrap();
    // SAFETY: all zeroes is a valid `rusage`, and both pointers are to locals.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        assert!(libc::wait4(child.id() as i32, &mut status, 0, &mut usage) > 0);
        (status, usage)
    };
    let seconds = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    let [stdout, stderr] = [out, err].map(|path| text(&fs::read(path).unwrap()));
    let cost = Cost { seconds: seconds.iter().sum(), peak_mib: usage.ru_maxrss / 1024 };
    Outcome { status: ExitStatus::from_raw(status), stdout, stderr, cost }
}

impl Cost {
    /// Says what it takes too much of, if anything.
    pub fn excess(self, plain: Cost, allowed_seconds: f64) -> Option<String> {
        if self.seconds > allowed_seconds + TIME_FACTOR * plain.seconds {
            return Some(format!("it takes {:.1} s, and {:.2} s without conure\n", self.seconds, plain.seconds));
        }
        let is_large = self.peak_mib > MEMORY_ALLOWANCE_MIB + MEMORY_FACTOR * plain.peak_mib;
        is_large.then(|| format!("it takes {} MiB, and {} MiB without conure\n", self.peak_mib, plain.peak_mib))
    }
}

#[test]
fn a_step_that_takes_much_time_or_memory_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let cost = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]);
        run(shell, folder.path()).cost
    };
    let plain = Cost { seconds: 0.01, peak_mib: 10 };
    assert_eq!(plain.excess(plain, 0.0), None);
    assert!(cost("ulimit -t 1; while :; do :; done").excess(plain, 0.5).unwrap().contains(" s without"));
    assert!(cost("dd if=/dev/zero of=/dev/null bs=300M count=1").excess(plain, 1e9).unwrap().contains("MiB"));
}
