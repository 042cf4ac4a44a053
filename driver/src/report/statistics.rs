//! Named counters, as a table and as JSON.

use indexmap::IndexMap;
use std::fmt;

/// The rows of the funnel: each stage, with its counters of SCoPs and of loops.
const FUNNEL: [(&str, &str, &[&str]); 6] = [
    ("seen", "", &["detect.loops_seen"]),
    ("modelled", "model.scops_feasible", &["model.affine_loops", "model.boxed_loops"]),
    ("not pruned", "prune.scops_survived", &["prune.loops_survived"]),
    ("rescheduled", "schedule.scops_rescheduled", &["schedule.loops_rescheduled"]),
    ("optimized", "schedule.scops_optimized", &["schedule.affine_loops_optimized", "schedule.boxed_loops_optimized"]),
    ("generated", "codegen.scops_generated", &["codegen.affine_loops", "codegen.boxed_loops"]),
];
/// The stages after which the remaining scalar writes are counted.
pub(super) const SCALAR_STAGES: [&str; 5] = ["model", "simplify1", "forward", "delicm", "simplify2"];
pub(super) const WRITE_KINDS: [&str; 3] = ["value", "phi", "singleton"];
/// The key of the JSON form's version.
const VERSION: &str = "format.version";

/// Counters with names of the form `pass.counter`. They do not depend on the number of threads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics(IndexMap<String, u64>);

impl Statistics {
    /// A counter's value; 0 if there is none of that name.
    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// Every counter.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, &value)| (name.as_str(), value))
    }

    /// Adds to a counter.
    pub fn add(&mut self, name: &str, value: u64) {
        let counter = self.0.entry(name.to_owned()).or_default();
        *counter = counter.saturating_add(value);
    }

    /// One flat object.
    pub fn to_json(&self) -> String {
        let fields = self.iter().chain([(VERSION, 1)]).map(|(name, value)| (name.to_owned(), value.into()));
        format!("{:#}\n", serde_json::Value::Object(fields.collect()))
    }

    /// Adds the counters of such an object, or says what is wrong with it and adds none.
    pub fn add_json(&mut self, text: &str) -> Result<(), String> {
        let fields: serde_json::Map<_, _> =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())?;
        if fields.get(VERSION).is_none_or(|version| version != 1) {
            return Err(format!("`{VERSION}` is not 1"));
        } else if let Some((name, _)) = fields.iter().find(|(_, value)| !value.is_u64()) {
            return Err(format!("`{name}` is not a count"));
        }
        let counters = fields.iter().filter(|(name, _)| *name != VERSION);
        counters.for_each(|(name, value)| self.add(name, value.as_u64().unwrap_or(0)));
        Ok(())
    }
}

/// The funnel, the scalar writes, and then every counter that is not zero.
impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:14}{:>8}{:>8}", "", "SCoPs", "loops")?;
        for (stage, scops, loops) in FUNNEL {
            let scops = if scops.is_empty() { String::new() } else { self.get(scops).to_string() };
            writeln!(
                f,
                "{stage:14}{scops:>8}{:>8}",
                loops.iter().map(|name| self.get(name)).fold(0, u64::saturating_add)
            )?;
        }
        writeln!(f, "\nwrites in loops   value     phi  singleton")?;
        for stage in SCALAR_STAGES {
            let [value, phi, singleton] = WRITE_KINDS.map(|kind| self.get(&format!("{stage}.{kind}_writes_in_loops")));
            writeln!(f, "{stage:15}{value:>8}{phi:>8}{singleton:>11}")?;
        }
        writeln!(f)?;
        self.iter().filter(|&(_, value)| value > 0).try_for_each(|(name, value)| writeln!(f, "{value:>8}  {name}"))
    }
}
