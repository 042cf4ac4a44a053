//! Adds up the probes of all threads and processes, nest by nest.

use super::records::{NUMBERS, Probe};
use crate::protocol::Description;
use conure_scop_model::guard::AssumptionKind;
use indexmap::IndexMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// Some calls of a nest.
#[derive(Clone, Default)]
pub struct Calls {
    pub count: i64,
    pub seconds: f64,
    /// The range of each size that is known, by its position in the description of its model.
    pub sizes: IndexMap<usize, RangeInclusive<i64>>,
    pub model: Description,
}

/// Elements of one array in which the new loops have left other values than the original.
pub struct Difference {
    pub array: String,
    pub count: i64,
    /// Of the first.
    pub subscripts: Vec<i64>,
    pub values: [String; 2],
    /// The largest difference of floats, as a share of the largest value among those that differ.
    pub error: Option<f64>,
}

/// What one nest has done in a run.
#[derive(Default)]
pub struct Nest {
    pub description: Description,
    pub original: Calls,
    /// The iterations of the original's outermost loop.
    pub trips: i64,
    /// By their numbers.
    pub versions: IndexMap<String, Calls>,
    /// By the assumption that was not true.
    pub failures: IndexMap<String, Calls>,
    pub verified: i64,
    pub unverified: i64,
    pub differences: Vec<Difference>,
}

impl Calls {
    fn add(&mut self, probe: &Probe, description: &Description) {
        (self.count, self.seconds, self.model) =
            (self.count + probe.trips, self.seconds + probe.seconds, description.clone());
        let ranges = probe.numbers.chunks(2).take(description.sizes.len()).enumerate();
        // The least integer stands for a size that the guard had not come to.
        for (at, range) in ranges.filter(|(_, range)| probe.trips > 0 && range[0] != i64::MIN) {
            let known = self.sizes.entry(at).or_insert(range[0]..=range[1]);
            *known = range[0].min(*known.start())..=range[1].max(*known.end());
        }
    }

    /// Those that have names in the source, or else all.
    pub fn sizes_in_words(&self) -> String {
        let name = |at: usize| self.model.sizes[at].1.as_ref();
        let has_names = self.sizes.keys().any(|&at| name(at).is_some());
        let words = self.sizes.iter().filter(|(at, _)| !has_names || name(**at).is_some()).map(|(&at, range)| {
            let end = if range.start() == range.end() { String::new() } else { format!(" to {}", range.end()) };
            format!("{}{}{end}", name(at).map_or(String::new(), |name| format!("{name} = ")), range.start())
        });
        let words = words.collect::<Vec<_>>().join(", ");
        if has_names || words.is_empty() { words } else { format!("the sizes {words}") }
    }
}

impl Difference {
    /// `fields` are the array's name, its kind of element, the bytes of one, and its dimensions.
    fn new(fields: [&str; 4], count: i64, numbers: &[i64; NUMBERS]) -> Difference {
        let ([array, kind, bytes, dims], [error, largest, old, new, subscripts @ ..]) = (fields, *numbers);
        let value = |bits: i64| match (kind, bytes) {
            ("float", "4") => format!("{:?}", f32::from_bits(bits as u32)),
            ("float", _) => format!("{:?}", f64::from_bits(bits as u64)),
            _ => format!("{bits:#x}"),
        };
        Difference {
            array: array.to_owned(),
            count,
            subscripts: subscripts.into_iter().take(dims.parse().unwrap_or(0)).collect(),
            values: [old, new].map(value),
            error: (kind == "float").then(|| f64::from_bits(error as u64) / f64::from_bits(largest as u64)),
        }
    }
}

impl Nest {
    fn add(&mut self, probe: &Probe, description: Description) {
        match probe.role()[..] {
            ["original"] if description.is_partner => self.original.seconds += probe.seconds,
            ["original"] => {
                self.original.count += probe.calls;
                self.original.seconds += probe.seconds;
                self.trips += probe.trips;
            }
            ["version", number] => self.versions.entry(number.to_owned()).or_default().add(probe, &description),
            ["failure", cause] => self.failures.entry(cause.to_owned()).or_default().add(probe, &description),
            ["verified"] => self.verified += probe.trips,
            ["unverified"] => self.unverified += probe.trips,
            ["difference", array, kind, bytes, dims] if probe.calls > 0 => {
                self.differences.push(Difference::new([array, kind, bytes, dims], probe.calls, &probe.numbers));
            }
            _ => {}
        }
        // Of a nest's copies, one with new code tells most.
        if self.description.id.is_empty() || (description.is_optimized && !self.description.is_optimized) {
            self.description = description;
        }
    }

    pub fn seconds(&self) -> f64 {
        self.original.seconds + self.versions.values().map(|calls| calls.seconds).sum::<f64>()
    }

    pub fn calls(&self) -> i64 {
        self.original.count + self.versions.values().map(|calls| calls.count).sum::<i64>()
    }

    /// Its source, from the current folder if it lies there.
    pub fn file(&self) -> Option<PathBuf> {
        let Description { file, directory, .. } = &self.description;
        let path = Path::new(directory.as_deref().unwrap_or_default()).join(file.as_ref()?);
        let inside = std::env::current_dir().ok().and_then(|here| Some(path.strip_prefix(here).ok()?.to_owned()));
        Some(inside.unwrap_or(path))
    }

    /// Its file and line, if they are known, and its function.
    pub fn name(&self) -> String {
        match self.file().zip(self.description.line) {
            Some((file, line)) => format!("{}:{line} in `{}`", file.display(), self.description.function),
            None => format!("a nest in `{}`", self.description.function),
        }
    }
}

/// By their identifiers, the hottest first.
pub fn gather(probes: &[Probe]) -> Result<IndexMap<String, Nest>, String> {
    let mut nests = IndexMap::<String, Nest>::new();
    for probe in probes {
        let description: Description = serde_json::from_str(probe.description.lines().next().unwrap_or_default())
            .map_err(|error| format!("the program was built by another version of conure; build it again ({error})"))?;
        nests.entry(description.id.clone()).or_default().add(probe, description);
    }
    nests.retain(|_, nest| nest.calls() > 0 || nest.seconds() > 0.0);
    for nest in nests.values_mut() {
        // Only the first of the calls that are too short get as far as a probe.
        let unseen = nest.original.count - nest.failures.values().map(|calls| calls.count).sum::<i64>();
        nest.failures
            .get_mut(AssumptionKind::Profitable.words().1)
            .into_iter()
            .for_each(|short| short.count += unseen.max(0));
    }
    nests.sort_by(|_, a, _, b| b.seconds().total_cmp(&a.seconds()).then(b.calls().cmp(&a.calls())));
    Ok(nests)
}
