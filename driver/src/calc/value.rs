//! What expressions evaluate to.

use std::fmt;

use conure_polyhedra::count::{Fold, Rational, UnionPwQPolynomial};
use conure_polyhedra::schedule::Schedule;
use conure_polyhedra::{Error, Int, Result, UnionMap, UnionPwMultiAff, UnionSet};

#[derive(Clone)]
pub enum Value {
    Set(UnionSet),
    Map(UnionMap),
    Function(UnionPwMultiAff),
    Polynomial(UnionPwQPolynomial),
    Fold(Fold),
    Schedule(Schedule),
    Number(Rational),
    Truth(bool),
    Text(String),
    List(Vec<Value>),
}

/// The ways to read a literal, in the order in which they are tried.
const READINGS: [fn(&str) -> Result<Value>; 4] = [
    |text| text.parse().map(Value::Set),
    |text| text.parse().map(Value::Map),
    |text| text.parse().map(Value::Polynomial),
    |text| text.parse().map(Value::Fold),
];

impl Value {
    pub fn integer(value: Int) -> Value {
        Value::Number(value.into())
    }

    pub fn parse(text: &str) -> Result<Value> {
        // Only a schedule tree has a brace inside another.
        if text.matches('{').nth(1).is_some() {
            return text.parse().map(Value::Schedule);
        }
        // The reading that got furthest names the cause. Only text that is well formed so far meets a limit.
        let mut errors = Vec::new();
        for reading in READINGS {
            match reading(text) {
                Err(Error::Syntax { line, column, message }) => errors.push((line, column, message)),
                result => return result,
            }
        }
        let furthest = errors.into_iter().rev().max_by_key(|&(line, column, _)| (line, column));
        let (line, column, message) = furthest.expect("each reading has failed");
        Err(Error::Syntax { line, column, message })
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Value::Set(_) => "set",
            Value::Map(_) => "map",
            Value::Function(_) => "function",
            Value::Polynomial(_) => "polynomial",
            Value::Fold(_) => "fold",
            Value::Schedule(_) => "schedule",
            Value::Number(_) => "number",
            Value::Truth(_) => "truth value",
            Value::Text(_) => "text",
            Value::List(_) => "list",
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Set(set) => set.fmt(f),
            Value::Map(map) => map.fmt(f),
            Value::Function(function) => function.fmt(f),
            Value::Polynomial(polynomial) => polynomial.fmt(f),
            Value::Fold(fold) => fold.fmt(f),
            Value::Schedule(schedule) => schedule.fmt(f),
            Value::Number(number) => number.fmt(f),
            Value::Truth(truth) => truth.fmt(f),
            Value::Text(text) => text.fmt(f),
            Value::List(items) => write!(f, "({})", items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}
