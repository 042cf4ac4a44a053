//! The grammar. Each expression is evaluated as it is read.

use std::collections::HashMap;

use conure_polyhedra::{Error, budget};

use super::functions::{call, is_function};
use super::tokens::{Fault, Kind, Token, tokens};
use super::value::Value;

/// The deepest nesting of parentheses and calls.
const MAX_NESTING: usize = 64;

/// The binary operators, from those that bind most loosely.
const OPERATORS: [&[&str]; 3] = [&["=", "<=", "<", ">=", ">"], &["+", "-"], &["*", ".", "%", "<<", "<<="]];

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
        while let Some(operator) = self.accept(&["^-1", "^+", "("]) {
            let (name, mut operands) = (if operator.text == "(" { "apply" } else { operator.text }, vec![value]);
            if operator.text == "(" {
                operands.extend(self.arguments()?);
            }
            value = call(name, &operands).map_err(|error| operator.fault(error))?;
        }
        self.nesting -= 1;
        Ok(value)
    }

    fn primary(&mut self) -> Result<Value, Fault> {
        let token = self.next();
        match token.kind {
            Kind::Literal => Value::parse(token.text).map_err(|error| match error {
                Error::Syntax { line, column, message } => token.fault_within(line, column, message),
                other => token.fault(other),
            }),
            Kind::Number => {
                token.text.parse::<u64>().map(|number| Value::Number(number.into())).map_err(|error| token.fault(error))
            }
            Kind::Name if let Some(value) = self.variables.get(token.text) => Ok(value.clone()),
            Kind::Name if is_function(token.text) => {
                let arguments = if self.accept(&["("]).is_some() { self.arguments()? } else { vec![self.operand()?] };
                call(token.text, &arguments).map_err(|error| token.fault(error))
            }
            Kind::Name => Err(token.fault(format!("`{}` is neither a variable nor a function", token.text))),
            _ if token.text == "(" => {
                let value = self.binary(0)?;
                self.accept(&[")"]).map(|_| value).ok_or_else(|| unexpected(self.peek(), "`)`"))
            }
            _ => Err(unexpected(token, "a value")),
        }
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
