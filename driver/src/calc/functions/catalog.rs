//! The names of the operators and functions, and what `help` says of them.

use conure_polyhedra::{Error, Result};

/// A line for each operation: its spellings, what it takes and what it gives. Lines without a bar are headings.
const CATALOG: &str = include_str!("catalog.txt");

pub struct Entry {
    /// The first is the one that the operation is implemented under.
    pub names: Vec<&'static str>,
    pub takes: &'static str,
    gives: &'static str,
}

fn entry(line: &'static str) -> Option<Entry> {
    let (names, rest) = line.split_once(" | ")?;
    let (takes, gives) = rest.split_once(" | ")?;
    Some(Entry { names: names.split(' ').collect(), takes, gives })
}

pub fn find(name: &str) -> Option<Entry> {
    CATALOG.lines().filter_map(entry).find(|entry| entry.names.contains(&name))
}

pub fn is_function(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && !["before", "after"].contains(&name) && find(name).is_some()
}

/// What one operation does, or a list of all.
pub fn help(topic: Option<&str>) -> Result<String> {
    let Some(topic) = topic else {
        let line = |line| match entry(line) {
            Some(entry) => format!("  {:<22}{}", entry.names.join(", "), entry.gives),
            None => line.to_owned(),
        };
        let list = CATALOG.lines().map(line).collect::<Vec<_>>().join("\n");
        return Ok(format!("{list}\n\n`name := value` sets a variable, and `help NAME` says what NAME takes."));
    };
    let entry = find(topic).ok_or_else(|| Error::Invalid(format!("`{topic}` is no operator or function")))?;
    Ok(format!("{}\n  takes {}\n  gives {}", entry.names.join(", "), entry.takes, entry.gives))
}
