//! Files of plans, and the fingerprint by which a plan finds its nest. `docs/plans.md` gives the format.

use super::Plan;
use super::text::{ParseError, parse_bounds, parse_lines, print_bounds};
use conure_polyhedra::{Constraint, Set, Tuple};
use conure_scop_model::op::Op;
use conure_scop_model::{Node, NodeKind, Scop, Subscript};
use std::fmt::{self, Display, Formatter, Write};
use std::str::FromStr;

const HEADER: [&str; 2] = ["conure", "plans"];
const FORMAT: &str = "1";
const MAX_RANGES: usize = 64;
pub(crate) const MAX_SERIAL_VERSIONS: usize = 3;
/// With one on threads.
const MAX_VERSIONS: usize = MAX_SERIAL_VERSIONS + 1;
const WHERE_FASTEST: [&str; 2] = ["where", "fastest"];
/// The line between two versions.
const OTHERWISE: &str = "otherwise";

/// A hash of what plans refer to in a SCoP: its sizes, loops, statements, operations and subscripts. Names of the
/// user's, constants and places in the source are no part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

/// A plan, and when its loops run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlannedVersion {
    /// The loops.
    pub plan: Plan,
    /// Ranges of the parameters in which they may run in place of the original. With none, they always may.
    pub sizes: Vec<Vec<Constraint>>,
    /// Whether they run only where the cost model or the dispatch finds them fastest. One such version makes all so.
    pub is_weighed: bool,
    /// The instructions that they may run for each of the original's, in place of 2.
    pub max_work: Option<f64>,
}

/// The entry of one nest in a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredPlan {
    /// The symbol of its function, as the file spells it.
    pub function: String,
    /// That of its model.
    pub fingerprint: Fingerprint,
    /// The line at which it starts.
    pub line: usize,
    /// Its versions. The first whose sizes fit runs. A cold nest has none.
    pub versions: Result<Vec<PlannedVersion>, ParseError>,
}

/// A file of plans. A broken entry does not keep the others from being read.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanFile {
    /// The entries.
    pub plans: Vec<StoredPlan>,
    /// What is wrong with the lines that belong to none.
    pub errors: Vec<ParseError>,
    /// Whether it serves many modules, each of which has only some of its functions.
    pub is_for_project: bool,
}

/// The 64-bit FNV-1a hash of what is written to it, which no release of Rust changes.
impl Write for Fingerprint {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 = text.bytes().fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Ok(())
    }
}

impl Fingerprint {
    pub(crate) fn of(scop: &Scop) -> Fingerprint {
        let mut hash = Fingerprint(0xcbf2_9ce4_8422_2325);
        hash.add(scop).expect("hashing cannot fail");
        hash
    }

    /// A nest's plans for a GPU and for a batch are stored under fingerprints of their own.
    pub(crate) fn under(mut self, options: &crate::Options) -> Fingerprint {
        let word = match options.purpose {
            crate::Purpose::Processor => "",
            crate::Purpose::Batch => "batch",
            crate::Purpose::Gpu => "gpu",
        };
        self.write_str(word).expect("hashing cannot fail");
        self
    }

    fn add(&mut self, scop: &Scop) -> fmt::Result {
        writeln!(self, "{}", scop.context)?;
        for (index, statement) in scop.statements.iter().enumerate() {
            let shared = index.checked_sub(1).map_or(0, |before| statement.common_depth(&scop.statements[before]));
            writeln!(self, "{shared} {}", statement.domain)?;
            statement.body.values().try_for_each(|node| self.add_node(scop, node))?;
        }
        Ok(())
    }

    fn add_node(&mut self, scop: &Scop, node: &Node) -> fmt::Result {
        match &node.kind {
            // Its name counts the instructions of the whole function.
            NodeKind::Apply(Op::Opaque { .. }, ..) => write!(self, "opaque")?,
            NodeKind::Apply(op, ..) => write!(self, "{op}")?,
            NodeKind::Index(index) => write!(self, "{index}")?,
            _ => {}
        }
        if let Some(access) = node.access() {
            let array = &scop.arrays[access.array];
            write!(self, "{} @{}", node.is_store(), access.array.as_u32())?;
            for (dim, subscript) in access.subscripts.iter().enumerate() {
                if let Subscript::Index(index) = subscript {
                    write!(self, " {index} by {}", array.stride(dim).map_or("*".into(), |bytes| bytes.to_string()))?;
                }
            }
        }
        node.inputs().into_iter().try_for_each(|input| write!(self, " {input}"))?;
        writeln!(self, ": {}", node.ty.bytes())
    }
}

impl Display for Fingerprint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl PlannedVersion {
    /// The values of the parameters at which the loops run.
    pub(crate) fn accepted(&self) -> conure_polyhedra::Result<Set> {
        let tuple = Tuple::anonymous(0);
        let mut accepted = if self.sizes.is_empty() { Set::universe(tuple.clone()) } else { Set::empty(tuple.clone()) };
        for bounds in &self.sizes {
            accepted = accepted.union(&Set::from_constraints(tuple.clone(), bounds.clone())?)?;
        }
        Ok(accepted)
    }
}

impl Display for PlannedVersion {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.is_weighed.then_some(WHERE_FASTEST.join(" ")).iter().try_for_each(|line| writeln!(f, "{line}"))?;
        self.sizes.iter().try_for_each(|bounds| writeln!(f, "sizes {}", print_bounds(bounds)))?;
        self.max_work.iter().try_for_each(|factor| writeln!(f, "work-limit {factor}"))?;
        write!(f, "{}", self.plan)
    }
}

/// A symbol without the hashes that rustc and ThinLTO add, which change with any flag.
fn without_hash(symbol: &str) -> String {
    const DIGITS: usize = 16;
    let symbol = symbol.split_once(".llvm.").map_or(symbol, |(name, _)| name);
    let hashed = symbol.strip_suffix('E').and_then(|path| path.split_at_checked(path.len().checked_sub(DIGITS)?));
    match hashed
        .filter(|(_, hash)| hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
        .and_then(|(path, _)| path.strip_suffix("17h"))
    {
        Some(path) => format!("{path}E"),
        None => symbol.to_owned(),
    }
}

/// A symbol as one word: each byte that could end it or start a comment becomes `%` and two hexadecimal digits.
fn spelled(symbol: &str) -> String {
    let symbol = &without_hash(symbol);
    let spell = |byte: u8| match byte {
        b'!'..=b'~' if !b"#%".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    if symbol.is_empty() { "%".into() } else { symbol.bytes().map(spell).collect() }
}

impl StoredPlan {
    /// Whether it is for a nest in the function with this symbol.
    pub fn is_in(&self, symbol: &str) -> bool {
        without_hash(&self.function) == spelled(symbol)
    }
}

impl PlanFile {
    /// The line after the first that says that a file [is for a project](Self::is_for_project).
    pub const WHOLE_PROJECT: &str = "whole project";
    /// All that follows the first line of a nest that is to be left alone.
    pub const COLD: &str = "cold";

    /// The first line of an entry.
    pub fn key(symbol: &str, fingerprint: Fingerprint) -> String {
        format!("nest {} {fingerprint}", spelled(symbol))
    }
    /// The first line of a file.
    pub fn header() -> String {
        format!("{} {FORMAT}\n", HEADER.join(" "))
    }

    /// The text of an entry. `scop` is what the plan was made for; comments say what its names stand for. The `fingerprint` is
    /// the journal's, which only a plan from the search has.
    pub fn entry(symbol: &str, fingerprint: Option<Fingerprint>, scop: &Scop, versions: &[PlannedVersion]) -> String {
        let mut text = PlanFile::key(symbol, fingerprint.unwrap_or_else(|| Fingerprint::of(scop))) + "\n";
        for statement in &scop.statements {
            let accesses = statement.accesses().map(|(id, access)| {
                let (verb, name) =
                    (if statement.body[id].is_store() { "stores" } else { "loads" }, &scop.arrays[access.array].name);
                let subscripts: Vec<String> = statement.body[id].indices().map(ToString::to_string).collect();
                format!(
                    "#   {id} {verb} @{}: {}[{}]\n",
                    access.array.as_u32(),
                    name.escape_debug(),
                    subscripts.join(", ")
                )
            });
            text += &format!("# {}\n{}", statement.domain, accesses.collect::<String>());
        }
        text + &versions.iter().map(PlannedVersion::to_string).collect::<Vec<_>>().join(&format!("{OTHERWISE}\n"))
    }
}

type Line<'a> = (usize, &'a str);

/// The words of a line, without its comment.
fn words(line: &str) -> Vec<&str> {
    line.split_once('#').map_or(line, |(code, _)| code).split_whitespace().collect()
}

fn error<T>(line: usize, message: &str) -> Result<T, ParseError> {
    Err(ParseError { line, message: message.into() })
}

impl FromStr for PlanFile {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<PlanFile, ParseError> {
        let numbered = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        let lines: Vec<Line> = numbered.filter(|(_, line)| !words(line).is_empty()).collect();
        let Some((&(number, first), lines)) = lines.split_first() else { return error(1, "the file is empty") };
        match words(first).strip_prefix(&HEADER) {
            Some([FORMAT]) => {}
            Some([other]) => {
                return error(
                    number,
                    &format!("this conure reads plans of version {FORMAT}, not {}", other.escape_debug()),
                );
            }
            _ => return error(number, &format!("a file of plans starts with `{}`", PlanFile::header().trim_end())),
        }
        let is_for_project =
            lines.first().is_some_and(|(_, second)| words(second).join(" ") == PlanFile::WHOLE_PROJECT);
        let (mut file, lines) =
            (PlanFile { is_for_project, ..PlanFile::default() }, &lines[usize::from(is_for_project)..]);
        for entry in lines.chunk_by(|_, (_, next)| words(next)[0] != "nest") {
            match stored_plan(entry) {
                Ok(stored) => file.plans.push(stored),
                Err(error) => file.errors.push(error),
            }
        }
        Ok(file)
    }
}

fn stored_plan(entry: &[Line]) -> Result<StoredPlan, ParseError> {
    let (line, first) = entry[0];
    let ["nest", function, digits] = words(first)[..] else {
        return error(line, "expected `nest FUNCTION FINGERPRINT`");
    };
    let Ok(hash) = u64::from_str_radix(digits, 16) else {
        return error(line, "a fingerprint has 16 hexadecimal digits");
    };
    Ok(StoredPlan {
        function: function.into(),
        fingerprint: Fingerprint(hash),
        line,
        versions: versions(line, &entry[1..]),
    })
}

fn versions(line: usize, lines: &[Line]) -> Result<Vec<PlannedVersion>, ParseError> {
    if matches!(lines, [(_, only)] if words(only) == [PlanFile::COLD]) {
        return Ok(Vec::new());
    }
    let parts: Vec<&[Line]> = lines.split(|(_, text)| words(text) == [OTHERWISE]).collect();
    if parts.len() > MAX_VERSIONS {
        return error(line, &format!("a nest may have {MAX_VERSIONS} versions"));
    }
    parts.into_iter().map(version).collect()
}

fn version(mut lines: &[Line]) -> Result<PlannedVersion, ParseError> {
    let mut version = PlannedVersion::default();
    while let Some((&(line, text), rest)) = lines.split_first() {
        match words(text)[..] {
            ["sizes", ref bounds @ ..] => match parse_bounds(&bounds.join(" ")) {
                Ok(_) if version.sizes.len() == MAX_RANGES => {
                    return error(line, &format!("a version may have {MAX_RANGES} ranges of sizes"));
                }
                Ok(bounds) => version.sizes.push(bounds),
                Err(message) => return error(line, &message),
            },
            ref line if *line == WHERE_FASTEST => version.is_weighed = true,
            ["work-limit", factor] => match factor.parse::<f64>() {
                Ok(factor) if factor > 0.0 => version.max_work = Some(factor),
                _ => return error(line, "the limit on work is a positive number"),
            },
            _ => break,
        }
        lines = rest;
    }
    Ok(PlannedVersion { plan: parse_lines(lines.iter().copied())?, ..version })
}
