//! An explanation as JSON of conure's own, and as SARIF.

use super::{Explanation, Nest, Note, reasons};
use conure_scop_model::ir::Location;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

/// The version of the JSON form.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Document {
    version: u32,
    nests: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    file: Option<String>,
    line: Option<u32>,
    column: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Culprit {
    #[serde(flatten)]
    place: Place,
    reason: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    place: Place,
    directory: Option<String>,
    function: String,
    depth: usize,
    verdict: String,
    #[serde(default)]
    code: String,
    reasons: Vec<String>,
    culprits: Vec<Culprit>,
    assumptions: Vec<String>,
    operations: Option<String>,
    help: Option<String>,
}

impl Place {
    fn of(location: &Option<Location>) -> Place {
        let at = location.as_ref();
        Place { file: at.map(|at| at.file.to_string()), line: at.map(|at| at.line), column: at.map(|at| at.column) }
    }

    /// With its file named from `base`, if it lies there.
    fn location(&self, directory: &Option<String>, base: &Path) -> Option<Location> {
        let path = Path::new(directory.as_deref().unwrap_or_default()).join(self.file.as_ref()?);
        let file = path.strip_prefix(base).unwrap_or(&path).to_string_lossy().into();
        Some(Location { file, line: self.line?, column: self.column? })
    }
}

impl Entry {
    fn of(nest: &Nest) -> Entry {
        let placed = nest.reasons.iter().filter(|note| note.location.is_some());
        Entry {
            place: Place::of(&nest.location),
            directory: nest.directory.clone(),
            function: nest.function.clone(),
            depth: nest.depth,
            verdict: nest.verdict().to_owned(),
            code: nest.code.clone(),
            reasons: nest.reasons.iter().map(|note| note.text.clone()).collect(),
            culprits: placed
                .map(|note| Culprit { place: Place::of(&note.location), reason: note.text.clone() })
                .collect(),
            assumptions: nest.assumptions.clone(),
            operations: nest.operations.clone(),
            help: nest.help.clone(),
        }
    }

    fn into_nest(self, base: &Path) -> Nest {
        let note = |text: String| {
            let culprit = self.culprits.iter().find(|culprit| culprit.reason == text);
            Note { location: culprit.and_then(|culprit| culprit.place.location(&self.directory, base)), text }
        };
        Nest {
            location: self.place.location(&self.directory, base),
            directory: Some(base.to_string_lossy().into_owned()),
            is_optimized: self.verdict == "optimized",
            reasons: self.reasons.into_iter().map(note).collect(),
            function: self.function,
            depth: self.depth,
            code: self.code,
            assumptions: self.assumptions,
            operations: self.operations,
            help: self.help,
            ..Nest::default()
        }
    }
}

/// A path as the reference to a URI.
fn uri(file: &str) -> String {
    let spell = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    (if file.starts_with('/') { "file://" } else { "" }).to_owned() + &file.bytes().map(spell).collect::<String>()
}

fn physical(at: &Location) -> Value {
    let region = json!({ "startLine": at.line.max(1), "startColumn": at.column.max(1) });
    json!({ "artifactLocation": { "uri": uri(&at.file) }, "region": region })
}

impl Explanation<'_> {
    /// Joins the [JSON](Self::to_json) of several modules. Files that lie in `base` are named from there.
    pub fn from_json<'t>(
        texts: impl IntoIterator<Item = &'t str>,
        base: &Path,
    ) -> std::io::Result<Explanation<'static>> {
        let mut nests = Vec::new();
        for text in texts {
            nests.extend(serde_json::from_str::<Document>(text)?.nests.into_iter().map(|entry| entry.into_nest(base)));
        }
        Ok(Explanation::new(nests, None))
    }

    /// An object with the format's `version`, and `nests`.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", json!(Document { version: VERSION, nests: self.nests.iter().map(Entry::of).collect() }))
    }

    /// A log in SARIF 2.1.0, for editors and code review. Each reason's code is a rule.
    pub fn to_sarif(&self) -> String {
        let codes: IndexSet<&str> = self.nests.iter().map(|nest| nest.code.as_str()).collect();
        let rule = |code: &str| json!({ "id": code, "help": { "text": reasons::reason(code).unwrap_or(code) } });
        let result = |nest: &Nest| {
            let sentences: Vec<&str> =
                nest.reasons.iter().map(|note| &note.text).chain(&nest.help).map(String::as_str).collect();
            let related = |note: &Note| {
                Some(json!({ "physicalLocation": physical(note.location.as_ref()?), "message": { "text": note.text } }))
            };
            let mut place = json!({ "logicalLocations": [{ "name": nest.function, "kind": "function" }] });
            nest.location.iter().for_each(|at| place["physicalLocation"] = physical(at));
            json!({
                "ruleId": nest.code,
                "level": if nest.is_optimized { "none" } else { "note" },
                "kind": if nest.is_optimized { "pass" } else { "fail" },
                "message": { "text": format!("{}: {}", nest.verdict(), sentences.join("; ")) },
                "locations": [place],
                "relatedLocations": nest.reasons.iter().filter_map(related).collect::<Value>(),
            })
        };
        let driver = json!({ "name": "conure", "version": env!("CARGO_PKG_VERSION"), "rules": codes.into_iter().map(rule).collect::<Value>() });
        let run = json!({ "tool": { "driver": driver }, "results": self.nests.iter().map(result).collect::<Value>() });
        format!("{:#}\n", json!({ "version": "2.1.0", "runs": [run] }))
    }
}
