//! Parsing a tree from YAML, in flow or block style.

use std::str::FromStr;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::Marker;

use super::{Band, Branch, LoopStyle, Member, Node, STYLE_NAMES, Schedule};
use crate::{Error, Int, Name, Result, Set, Tuple, UnionPwAff, UnionSet};

/// The deepest nesting of YAML mappings and lists that a [`Schedule`] is parsed from.
pub const MAX_NESTING: usize = 200;

/// A YAML value, and where it starts.
struct Value {
    at: Marker,
    content: Content,
}

enum Content {
    Text(String),
    List(Vec<Value>),
    Mapping(Vec<(Value, Value)>),
}

fn syntax(at: &Marker, message: impl Into<String>) -> Error {
    Error::Syntax { line: at.line(), column: at.col() + 1, message: message.into() }
}

/// The values up to the end of the enclosing list, mapping or stream.
fn read_values(parser: &mut Parser<std::str::Chars<'_>>, depth: usize) -> Result<Vec<Value>> {
    if depth > MAX_NESTING {
        return Err(Error::Limit { what: "the nesting of the schedule", limit: MAX_NESTING });
    }
    let mut values = Vec::new();
    loop {
        let (event, at) = parser.next_token().map_err(|error| syntax(error.marker(), error.info()))?;
        let content = match event {
            Event::Scalar(text, ..) => Content::Text(text),
            Event::SequenceStart(..) => Content::List(read_values(parser, depth + 1)?),
            Event::MappingStart(..) => {
                let mut items = read_values(parser, depth + 1)?.into_iter();
                Content::Mapping(std::iter::from_fn(|| items.next().zip(items.next())).collect())
            }
            Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(values),
            Event::Alias(_) => return Err(syntax(&at, "aliases are not supported")),
            _ => continue,
        };
        values.push(Value { at, content });
    }
}

impl Value {
    fn text(&self) -> Result<&str> {
        if let Content::Text(text) = &self.content { Ok(text) } else { Err(syntax(&self.at, "expected a string")) }
    }

    fn list(&self) -> Result<&[Value]> {
        if let Content::List(items) = &self.content { Ok(items) } else { Err(syntax(&self.at, "expected a list")) }
    }

    fn flag(&self) -> Result<bool> {
        match self.text()? {
            "0" | "false" => Ok(false),
            "1" | "true" => Ok(true),
            _ => Err(syntax(&self.at, "expected 0 or 1")),
        }
    }

    /// Parses a string, and places its errors in the whole text.
    fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        parse(self.text()?).map_err(|error| match error {
            Error::Syntax { column, message, .. } => {
                Error::Syntax { line: self.at.line(), column: self.at.col() + 1 + column, message }
            }
            other => other,
        })
    }

    fn get(&self, key: &str) -> Option<&Value> {
        let Content::Mapping(entries) = &self.content else { return None };
        entries.iter().find(|(known, _)| known.text() == Ok(key)).map(|(_, value)| value)
    }

    /// The value of `key`, in a mapping that has no other keys than `optional`.
    fn entry(&self, key: &str, optional: &[&str]) -> Result<&Value> {
        let value =
            self.get(key).ok_or_else(|| syntax(&self.at, format!("expected a mapping with the key `{key}`")))?;
        let Content::Mapping(entries) = &self.content else { return Ok(value) };
        for (position, (other, _)) in entries.iter().enumerate() {
            let name = other.text()?;
            if (name != key && !optional.contains(&name))
                || entries[..position].iter().any(|(earlier, _)| earlier.text() == Ok(name))
            {
                return Err(syntax(&other.at, format!("unexpected key `{name}`")));
            }
        }
        Ok(value)
    }

    fn labelled<T: FromStr<Err = Error>>(&self, key: &str) -> Result<T> {
        self.entry(key, &["child"])?.parse(str::parse)
    }

    fn child(&self) -> Result<Box<Node>> {
        Ok(Box::new(self.get("child").map_or(Ok(Node::Leaf), Value::node)?))
    }

    fn branches(&self, key: &str) -> Result<Vec<Branch>> {
        let branch = |item: &Value| Ok(Branch { filter: item.labelled("filter")?, node: *item.child()? });
        self.entry(key, &[])?.list()?.iter().map(branch).collect()
    }

    fn node(&self) -> Result<Node> {
        const KINDS: [&str; 9] =
            ["schedule", "sequence", "set", "mark", "context", "guard", "filter", "expansion", "extension"];
        Ok(match KINDS.into_iter().find(|kind| self.get(kind).is_some()) {
            Some("schedule") => self.band()?,
            Some("sequence") => Node::Sequence(self.branches("sequence")?),
            Some("set") => Node::Set(self.branches("set")?),
            Some("mark") => Node::Mark(self.entry("mark", &["child"])?.text()?.into(), self.child()?),
            Some("context") => Node::Context(self.labelled("context")?, self.child()?),
            Some("guard") => Node::Guard(self.labelled("guard")?, self.child()?),
            Some("expansion") => {
                let [contraction, expansion] =
                    ["contraction", "expansion"].map(|key| self.entry(key, &["contraction", "expansion", "child"]));
                Node::Expansion(contraction?.parse(str::parse)?, expansion?.parse(str::parse)?, self.child()?)
            }
            Some("filter") => Node::Filter(self.labelled("filter")?, self.child()?),
            Some(_) => Node::Extension(self.labelled("extension")?, self.child()?),
            None if self.get("leaf").is_some() || self.text() == Ok("leaf") => Node::Leaf,
            None => return Err(syntax(&self.at, format!("expected a node: one of {}", KINDS.join(", ")))),
        })
    }

    fn band(&self) -> Result<Node> {
        let values =
            self.entry("schedule", &["permutable", "coincident", "options", "child"])?.parse(UnionPwAff::parse_list)?;
        let mut members: Vec<Member> = values.into_iter().map(Member::new).collect();
        if let Some(flags) = self.get("coincident") {
            if flags.list()?.len() != members.len() {
                return Err(syntax(&flags.at, "expected one flag for each member"));
            }
            for (member, flag) in members.iter_mut().zip(flags.list()?) {
                member.coincident = flag.flag()?;
            }
        }
        let isolated = self.get("options").map(|options| options.options(&mut members)).transpose()?.flatten();
        let permutable = self.get("permutable").map_or(Ok(false), Value::flag)?;
        let (band, child) = (Band { members, permutable }, self.child()?);
        Ok(match isolated {
            None => Node::Band(band, child),
            // The band's own loops differ within the set, so the test comes before them.
            Some(set) if band.unrolls_isolated() => {
                let outer = set.dims().saturating_sub(band.members.len());
                Node::Isolate(set.project_out(outer, set.dims() - outer)?, Box::new(Node::Band(band, child)))
            }
            Some(set) => Node::Band(band, Box::new(Node::Isolate(set, child))),
        })
    }

    /// Gives the members the styles that isl's options name, and returns the set that they isolate.
    fn options(&self, members: &mut [Member]) -> Result<Option<Set>> {
        let name_of = |tuple: &Tuple| tuple.name().map_or(String::new(), Name::to_string);
        let mut isolated = None;
        for option in self.parse(str::parse::<UnionSet>)? {
            if name_of(option.tuple()) == "isolate" {
                isolated = Some(option.flatten());
                continue;
            }
            let within = option.tuple().as_pair().filter(|(scope, _)| **scope == Tuple::named("isolate", 0));
            let name = name_of(within.map_or(option.tuple(), |pair| pair.1));
            let style = STYLE_NAMES.iter().find(|(_, known)| *known == name && option.dims() == 1);
            let (style, _) = style.ok_or_else(|| syntax(&self.at, format!("unknown option {}", option.tuple())))?;
            for (position, member) in members.iter_mut().enumerate() {
                if option.contains(&[Int::from(position)], &|_| Some(Int::ZERO))? {
                    member.style = match (within, *style, member.style) {
                        (Some(_), LoopStyle::Unroll, LoopStyle::Unroll) => LoopStyle::Unroll,
                        (Some(_), LoopStyle::Unroll, _) => LoopStyle::UnrollIsolated,
                        (None, LoopStyle::Unroll, _) | (_, _, LoopStyle::Default) => *style,
                        (None, _, LoopStyle::Atomic | LoopStyle::Separate) => *style,
                        (_, _, known) => known,
                    };
                }
            }
        }
        Ok(isolated)
    }
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Schedule> {
        match read_values(&mut Parser::new_from_str(text.trim_start_matches('\u{feff}')), 0)?.as_slice() {
            [root] => Ok(Schedule { domain: root.labelled("domain")?, root: *root.child()? }),
            [] => Err(Error::Syntax { line: 1, column: 1, message: "expected a schedule".into() }),
            [_, extra, ..] => Err(syntax(&extra.at, "expected one document")),
        }
    }
}
