//! The grammar. Each expression is evaluated as it is read.

use std::collections::HashMap;

use conure_polyhedra::{Error, Int, UnionMap, budget, notation};

use super::functions::{call, help, is_function};
use super::tokens::{Fault, Kind, Token, tokens};
use super::value::Value;

/// The deepest nesting of parentheses and calls.
const MAX_NESTING: usize = 64;

/// The binary operators, from those that bind most loosely.
const OPERATORS: [&[&str]; 3] = [&["=", "<=", "<", ">=", ">"], &["+", "-"], TIGHTEST];
const TIGHTEST: &[&str] =
    &["*", "/", ".", "%", "@", "<<", "<<=", ">>", ">>=", "->", "->*", "->-", "cross", "before", "after"];

pub struct Calculator {
    variables: HashMap<String, Value>,
    budget: u64,
}

impl Calculator {
    pub fn new(budget: u64) -> Calculator {
        Calculator { variables: HashMap::new(), budget }
    }

    /// Runs one statement for each item. An assignment has no value.
    pub fn statements<'a>(&'a mut self, script: &'a str) -> impl Iterator<Item = Result<Option<Value>, Fault>> + 'a {
        let mut reader = Reader { variables: &mut self.variables, tokens: tokens(script), position: 0, nesting: 0 };
        let steps = self.budget;
        std::iter::from_fn(move || {
            while reader.peek().kind == Kind::Separator {
                reader.next();
            }
            (reader.peek().kind != Kind::End).then(|| budget::with(steps, || reader.statement()))
        })
    }
}

struct Reader<'a> {
    variables: &'a mut HashMap<String, Value>,
    tokens: Vec<Token<'a>>,
    position: usize,
    nesting: usize,
}

fn unexpected(token: Token, wanted: &str) -> Fault {
    match token.kind {
        Kind::End | Kind::Separator => token.fault(format!("expected {wanted} before the statement ends")),
        Kind::OpenLiteral => token.fault("the closing `}` is missing"),
        _ => token.fault(format!("expected {wanted}, found `{}`", token.text.escape_debug())),
    }
}

fn number(token: Token, digits: &str) -> Result<Int, Fault> {
    if digits.len() > notation::MAX_DIGITS {
        return Err(token.fault(Error::Limit { what: "the number of digits", limit: notation::MAX_DIGITS }));
    }
    digits.parse().map_err(|error| token.fault(error))
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.position]
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    fn accept(&mut self, symbols: &[&str]) -> Option<Token<'a>> {
        symbols.contains(&self.peek().text).then(|| self.next())
    }

    fn statement(&mut self) -> Result<Option<Value>, Fault> {
        let first = self.peek();
        let is_assignment = first.kind == Kind::Name && self.tokens[self.position + 1].text == ":=";
        self.position += 2 * usize::from(is_assignment);
        let value = self.binary(0)?;
        if !matches!(self.peek().kind, Kind::Separator | Kind::End) {
            return Err(unexpected(self.peek(), "an operator"));
        }
        if !is_assignment {
            return Ok(Some(value));
        }
        self.variables.insert(first.text.to_owned(), value);
        Ok(None)
    }

    fn binary(&mut self, tightness: usize) -> Result<Value, Fault> {
        let Some(operators) = OPERATORS.get(tightness) else { return self.operand() };
        let mut left = self.binary(tightness + 1)?;
        while let Some(operator) = self.accept(operators) {
            let right = self.binary(tightness + 1)?;
            left = call(operator.text, &[left, right]).map_err(|error| operator.fault(error))?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value, Fault> {
        if self.nesting == MAX_NESTING {
            return Err(self.peek().fault(format!("the nesting exceeds the limit of {MAX_NESTING}")));
        }
        self.nesting += 1;
        let mut value = self.primary()?;
        while let Some((name, operands)) = self.suffix()? {
            let operands: Vec<Value> = std::iter::once(value).chain(operands).collect();
            value = call(name.text, &operands).map_err(|error| name.fault(error))?;
        }
        self.nesting -= 1;
        Ok(value)
    }

    /// An operator that follows its first operand, under its name as a function, and its other operands.
    fn suffix(&mut self) -> Result<Option<(Token<'a>, Vec<Value>)>, Fault> {
        let mut token = self.peek();
        if token.kind != Kind::Index && !["^+", "^", "("].contains(&token.text) {
            return Ok(None);
        }
        self.next();
        let (name, operands) = match token.text {
            "^+" => ("^+", Vec::new()),
            "(" => ("apply", self.arguments()?),
            "^" => ("^", vec![self.exponent()?]),
            index => ("[]", vec![Value::integer(number(token, &index[1..index.len() - 1])?)]),
        };
        token.text = name;
        Ok(Some((token, operands)))
    }

    /// A number, perhaps negative, or an expression in parentheses.
    fn exponent(&mut self) -> Result<Value, Fault> {
        if self.peek().text == "(" {
            return self.primary();
        }
        let (is_negative, token) = (self.accept(&["-"]).is_some(), self.next());
        if token.kind != Kind::Number {
            return Err(unexpected(token, "an exponent"));
        }
        number(token, token.text).map(|value| Value::integer(if is_negative { -value } else { value }))
    }

    fn primary(&mut self) -> Result<Value, Fault> {
        let token = self.next();
        match token.kind {
            Kind::Literal => Value::parse(token.text).map_err(|error| match error {
                Error::Syntax { line, column, message } => token.fault_within(line, column, message),
                other => token.fault(other),
            }),
            Kind::Number => number(token, token.text).map(Value::integer),
            Kind::Quoted => Ok(Value::Text(token.text.trim_matches('"').into())),
            Kind::Name if let Some(value) = self.variables.get(token.text) => Ok(value.clone()),
            Kind::Name if token.text == "help" => {
                let topic = (!matches!(self.peek().kind, Kind::Separator | Kind::End)).then(|| self.next());
                help(topic.map(|topic| topic.text.trim_matches('"')))
                    .map(Value::Text)
                    .map_err(|error| token.fault(error))
            }
            Kind::Name if ["last", "any"].contains(&token.text) => self.dataflow(token),
            Kind::Name if is_function(token.text) => {
                let mut arguments =
                    if self.accept(&["("]).is_some() { self.arguments()? } else { vec![self.operand()?] };
                if token.text == "schedule" && arguments.len() == 1 {
                    let (validity, proximity) = (self.clause("respecting")?, self.clause("minimizing")?);
                    arguments.push(validity.unwrap_or_else(|| Value::Map(UnionMap::new())));
                    arguments.extend(proximity);
                }
                call(token.text, &arguments).map_err(|error| token.fault(error))
            }
            Kind::Name => Err(token.fault(format!("`{}` is neither a variable nor a function", token.text))),
            _ if token.text == "-" => call("-", &[self.operand()?]).map_err(|error| token.fault(error)),
            _ if token.text == "(" => {
                let value = self.binary(0)?;
                self.accept(&[")"]).map(|_| value).ok_or_else(|| unexpected(self.peek(), "`)`"))
            }
            _ => Err(unexpected(token, "a value")),
        }
    }

    /// The operand after `keyword`, if that comes next.
    fn clause(&mut self, keyword: &str) -> Result<Option<Value>, Fault> {
        self.accept(&[keyword]).map(|_| self.operand()).transpose()
    }

    /// The rest of `last MUST any MAY before SINKS under TIMES`, in which one kind of source may be left out.
    fn dataflow(&mut self, first: Token) -> Result<Value, Fault> {
        let sources = Some(self.operand()?);
        let (must, may) =
            if first.text == "last" { (sources, self.clause("any")?) } else { (self.clause("last")?, sources) };
        let sinks = self.clause("before")?.ok_or_else(|| unexpected(self.peek(), "`before`"))?;
        let times = self.clause("under")?.ok_or_else(|| unexpected(self.peek(), "`under`"))?;
        let must = must.unwrap_or_else(|| Value::Map(UnionMap::new()));
        let found = match may {
            None => call("last", &[must, sinks, times]),
            Some(may) => call("flow", &[sinks, must, may, times]),
        };
        found.map_err(|error| first.fault(error))
    }

    /// The rest of a list in parentheses.
    fn arguments(&mut self) -> Result<Vec<Value>, Fault> {
        let mut arguments = vec![self.binary(0)?];
        while self.accept(&[",", ")"]).ok_or_else(|| unexpected(self.peek(), "`,` or `)`"))?.text == "," {
            arguments.push(self.binary(0)?);
        }
        Ok(arguments)
    }
}
