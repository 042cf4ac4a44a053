//! The file of plans that tuning adds to. Its entries are sorted and stand apart, so that two branches' changes merge.

use crate::disk;
use conure_passes::PlanFile;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub struct Plans {
    path: PathBuf,
    /// The text of each entry, by its first line.
    entries: BTreeMap<String, String>,
}

/// Each entry in the text of a file, with its first line.
pub fn entries(text: &str) -> Vec<(String, String)> {
    let lines: Vec<&str> = text.lines().collect();
    let starts = |line: &&str| line.split_whitespace().next() == Some("nest");
    let key = |first: &str| first.split_whitespace().take(3).collect::<Vec<_>>().join(" ");
    let all = lines.chunk_by(|_, next| !starts(next)).filter(|entry| starts(&entry[0]));
    all.map(|entry| (key(entry[0]), entry.join("\n").trim_end().to_owned())).collect()
}

impl Plans {
    /// Starts from what the file holds, if it exists.
    pub fn open(path: &Path) -> Result<Plans, String> {
        let text = match disk::read_text(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => PlanFile::header(),
            read => read.map_err(|error| format!("cannot read {}: {error}", path.display()))?,
        };
        text.parse::<PlanFile>().map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Plans { path: path.to_owned(), entries: entries(&text).into_iter().collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn insert(&mut self, entry: &str) {
        self.entries.extend(entries(entry));
    }

    /// A nest that has a plan keeps it, as that may be for another workload.
    pub fn mark_cold(&mut self, key: &str) {
        self.entries.entry(key.to_owned()).or_insert(format!("{key}\n{}", PlanFile::COLD));
    }

    pub fn mark_warm(&mut self, key: &str) {
        self.entries.retain(|known, entry| known != key || entry.lines().nth(1) != Some(PlanFile::COLD));
    }

    pub fn save(&self) -> Result<(), String> {
        let entries: String = self.entries.values().map(|entry| format!("\n{entry}\n")).collect();
        let text = format!("{}{}\n{entries}", PlanFile::header(), PlanFile::WHOLE_PROJECT);
        disk::replace(&self.path, text.as_bytes())
            .map_err(|error| format!("cannot write {}: {error}", self.path.display()))
    }
}
