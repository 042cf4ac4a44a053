//! What expressions evaluate to.

use std::fmt;

use conure_polyhedra::schedule::Schedule;
use conure_polyhedra::{Error, Int, Result, UnionMap, UnionSet};

#[derive(Clone)]
pub enum Value {
    Set(UnionSet),
    Map(UnionMap),
    Schedule(Schedule),
    Number(Int),
    Truth(bool),
    Text(String),
}

impl Value {
    pub fn parse(text: &str) -> Result<Value> {
        // Only a schedule tree has a brace inside another.
        if text.matches('{').nth(1).is_some() {
            return text.parse().map(Value::Schedule);
        }
        // The reading that got further names the cause. Only text that is well formed so far meets a limit.
        let reach = |error: &Error| match error {
            Error::Syntax { line, column, .. } => (*line, *column),
            _ => (usize::MAX, 0),
        };
        text.parse().map(Value::Set).or_else(|as_set| {
            text.parse().map(Value::Map).map_err(|as_map| if reach(&as_map) > reach(&as_set) { as_map } else { as_set })
        })
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Value::Set(_) => "set",
            Value::Map(_) => "map",
            Value::Schedule(_) => "schedule",
            Value::Number(_) => "number",
            Value::Truth(_) => "truth value",
            Value::Text(_) => "text",
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Set(set) => set.fmt(f),
            Value::Map(map) => map.fmt(f),
            Value::Schedule(schedule) => schedule.fmt(f),
            Value::Number(number) => number.fmt(f),
            Value::Truth(truth) => truth.fmt(f),
            Value::Text(text) => text.fmt(f),
        }
    }
}
