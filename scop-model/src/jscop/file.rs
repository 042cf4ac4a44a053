//! Reads a JSCoP file, apart from any SCoP.

use conure_polyhedra::{Map, Set};
use serde_json::Value;
use std::str::FromStr;

/// Why a JSCoP file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JscopError {
    /// It is not JSON.
    #[error("it is not valid JSON: {0}")]
    Syntax(String),
    /// The field with this path is missing or malformed.
    #[error("`{0}` {1}")]
    Field(String, String),
    /// It does not describe the SCoP, or asks for what cannot be done.
    #[error("{0}")]
    Mismatch(String),
    /// An operation on its sets failed.
    #[error(transparent)]
    Sets(#[from] conure_polyhedra::Error),
}

pub(super) type Result<T> = std::result::Result<T, JscopError>;

/// The contents of a JSCoP file.
#[derive(Clone, Debug)]
pub struct File {
    pub(super) region: String,
    pub(super) context: Set,
    pub(super) arrays: Vec<Declaration>,
    pub(super) statements: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub(super) struct Declaration {
    pub name: String,
    /// The extents, if all are numbers.
    pub sizes: Option<Vec<i64>>,
    pub ty: String,
}

/// A statement.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub name: String,
    pub domain: Set,
    pub schedule: Map,
    /// Whether each is a write, and its elements.
    pub accesses: Vec<(bool, Map)>,
}

/// A value, with the path that leads to it.
struct Field<'a>(&'a Value, String);

impl<'a> Field<'a> {
    fn wrong<T>(&self, complaint: impl Into<String>) -> Result<T> {
        Err(JscopError::Field(self.1.clone(), complaint.into()))
    }

    fn get(&self, key: &str) -> Field<'a> {
        Field(&self.0[key], format!("{}{}{key}", self.1, if self.1.is_empty() { "" } else { "." }))
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        self.wrong(if self.0.is_null() { "is missing".to_owned() } else { format!("is not {what}") })
    }

    fn text(&self) -> Result<&'a str> {
        self.0.as_str().map_or_else(|| self.expected("a string"), Ok)
    }

    fn list<T>(&self, read: impl Fn(Field<'a>) -> Result<T>) -> Result<Vec<T>> {
        let items = self.0.as_array().map_or_else(|| self.expected("a list"), Ok)?;
        items.iter().enumerate().map(|(index, item)| read(Field(item, format!("{}[{index}]", self.1)))).collect()
    }

    fn parse<T: FromStr<Err = conure_polyhedra::Error>>(&self) -> Result<T> {
        self.text()?.parse().or_else(|error| self.wrong(format!("cannot be read: {error}")))
    }
}

impl FromStr for File {
    type Err = JscopError;

    fn from_str(text: &str) -> Result<File> {
        let root: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| JscopError::Syntax(error.to_string()))?;
        let root = Field(&root, String::new());
        let (arrays, context) = (root.get("arrays"), root.get("context"));
        let file = File {
            region: root.get("name").text()?.to_owned(),
            context: context.parse()?,
            arrays: if arrays.0.is_null() { Vec::new() } else { arrays.list(declaration)? },
            statements: root.get("statements").list(entry)?,
        };
        if file.context.dims() > 0 { context.wrong("is not a set of parameters") } else { Ok(file) }
    }
}

fn declaration(array: Field) -> Result<Declaration> {
    let sizes = array.get("sizes").list(|size| {
        match size.0.as_i64().map_or_else(|| size.text().map(|x| x.parse().ok()), |x| Ok(Some(x)))? {
            Some(..=0) => size.wrong("is not positive"),
            number => Ok(number),
        }
    })?;
    let [name, ty] = ["name", "type"].map(|key| array.get(key).text().map(str::to_owned));
    Ok(Declaration { name: name?, sizes: sizes.into_iter().collect(), ty: ty? })
}

fn entry(statement: Field) -> Result<Entry> {
    let (name, domain): (_, Set) = (statement.get("name").text()?, statement.get("domain").parse()?);
    let relation = |field: Field| match field.parse::<Map>()? {
        map if map.domain_tuple() == domain.tuple() => Ok(map),
        map => field.wrong(format!("starts from {}, not from {}", map.domain_tuple(), domain.tuple())),
    };
    if domain.tuple().name().is_none_or(|given| **given != *name) {
        return statement.get("domain").wrong(format!("is not a set of instances of {name}"));
    }
    let accesses = statement.get("accesses").list(|access| match access.get("kind").text()? {
        kind @ ("read" | "write") => Ok((kind == "write", relation(access.get("relation"))?)),
        _ => access.get("kind").wrong("is neither \"read\" nor \"write\""),
    })?;
    Ok(Entry { name: name.to_owned(), schedule: relation(statement.get("schedule"))?, domain, accesses })
}
