//! Reads the files in which an instrumented program says where its threads are. `runtime/src/profile.h` has their layout.

use indexmap::{IndexMap, IndexSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const ALIGNMENT: u64 = 64;
const THREAD: i64 = 1;
const PROBE: i64 = 2;
const TAG_BITS: u32 = 22;
const IN_NO_NEST: u64 = 1;
/// The word of a thread's record that holds its marker, and those of a probe's that come before its description.
const MARKER: u64 = 4;
const PROBE_WORDS: usize = 23;
pub const NUMBERS: usize = 16;

/// What one thread has done in one role of a nest.
pub struct Probe {
    pub description: String,
    role: usize,
    pub calls: i64,
    pub trips: i64,
    pub numbers: [i64; NUMBERS],
    pub seconds: f64,
}

/// The name of a nest's version for a GPU.
pub const ON_DEVICE: &str = "GPU";

impl Probe {
    /// The fields of its role.
    pub fn role(&self) -> Vec<&str> {
        self.description.lines().nth(self.role + 1).unwrap_or_default().split('\t').collect()
    }
}

/// The records of one program or shared library, in one process.
struct Records {
    file: File,
    /// Where the first record is that has not been seen.
    next: u64,
    threads: Vec<u64>,
    /// The seconds of each probe, by its place.
    probes: IndexMap<u64, f64>,
    /// The places of those in which a thread sleeps while a GPU works for it.
    on_device: IndexSet<u64>,
}

/// Samples all the processes that write into a folder.
#[derive(Default)]
pub struct Sampler {
    all: IndexMap<PathBuf, Records>,
    /// The time for which their threads have run.
    pub seconds: f64,
}

impl Records {
    fn words<const N: usize>(&self, place: u64) -> io::Result<[i64; N]> {
        let mut bytes = [[0; 8]; N];
        self.file.read_exact_at(bytes.as_flattened_mut(), place)?;
        Ok(bytes.map(i64::from_ne_bytes))
    }

    /// A file that is still too short has no records yet.
    fn catch_up(&mut self) {
        while let Ok([kind @ (THREAD | PROBE), bytes @ 1..=i64::MAX]) = self.words(self.next) {
            if kind == THREAD {
                self.threads.push(self.next)
            } else {
                self.probes.insert(self.next, 0.0);
                let is_on_device = self.probe(self.next, 0.0).is_ok_and(|probe| probe.role() == ["version", ON_DEVICE]);
                self.on_device.extend(is_on_device.then_some(self.next));
            }
            self.next += bytes as u64;
        }
    }

    fn probe(&self, place: u64, seconds: f64) -> io::Result<Probe> {
        let [_, bytes, role, calls, trips, numbers @ .., _, _] = self.words::<PROBE_WORDS>(place)?;
        let mut text = vec![0; (bytes as usize).saturating_sub(8 * PROBE_WORDS)];
        self.file.read_exact_at(&mut text, place + 8 * PROBE_WORDS as u64)?;
        let description = String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned();
        Ok(Probe { description, role: role as usize, calls, trips, numbers, seconds })
    }
}

/// Whether a thread has a processor or waits for one, as against sleeping. `None` if it has ended.
fn is_running(process: i64, thread: i64) -> Option<bool> {
    let status = std::fs::read(format!("/proc/{process}/task/{thread}/stat")).ok()?;
    Some(status.rsplit(|&byte| byte == b')').next()?.starts_with(b" R"))
}

impl Sampler {
    /// Counts so many seconds for the innermost nest of each thread that is running, or waits for a GPU.
    pub fn sample(&mut self, folder: &Path, seconds: f64) -> io::Result<()> {
        for entry in std::fs::read_dir(folder)? {
            if let indexmap::map::Entry::Vacant(new) = self.all.entry(entry?.path()) {
                let file = File::open(new.key())?;
                let (threads, probes, on_device) = Default::default();
                new.insert(Records { file, next: ALIGNMENT, threads, probes, on_device });
            }
        }
        // The stack grows downwards, so the least marker is the innermost.
        let mut innermost = IndexMap::<(i64, i64), Option<(u64, usize)>>::new();
        for (index, records) in self.all.values_mut().enumerate() {
            records.catch_up();
            for &place in &records.threads {
                let words: [i64; MARKER as usize + 1] = records.words(place)?;
                let (known, marker) =
                    (innermost.entry((words[2], words[3])).or_default(), words[MARKER as usize] as u64);
                if marker != IN_NO_NEST && known.is_none_or(|(other, _)| marker < other) {
                    *known = Some((marker, index));
                }
            }
        }
        for ((process, thread), found) in innermost {
            let found = found.map(|(marker, index)| ((marker & ((1 << TAG_BITS) - 1)) * ALIGNMENT, index));
            let is_on_device = found.is_some_and(|(place, index)| self.all[index].on_device.contains(&place));
            if is_running(process, thread).is_some_and(|runs| runs || is_on_device) {
                self.seconds += seconds;
                let total = found.and_then(|(place, index)| self.all[index].probes.get_mut(&place));
                total.into_iter().for_each(|total| *total += seconds);
            }
        }
        Ok(())
    }

    pub fn probes(&self) -> io::Result<Vec<Probe>> {
        let all = self.all.values().flat_map(|records| records.probes.iter().map(move |probe| (records, probe)));
        all.map(|(records, (&place, &seconds))| records.probe(place, seconds)).collect()
    }
}
