//! Recursive descent over the tokens.
//!
//! Every dimension and existential variable of an element gets a position as it is declared. The
//! element's formula is over all of them, and the existential ones are projected out at its end.

mod condition;
mod expression;
mod polynomial;

use super::formula::{Formula, Value};
use super::lexer::{self, Kind, Token};
use super::{MAX_DISJUNCTS, MAX_NESTING, MAX_VARIABLES, within};
use crate::set::Params;
use crate::{Aff, Error, Name, PwMultiAff, Result, Set, Tuple};

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    params: Params,
    /// What the list of parameters says of them, as in `[n = 2]`.
    assumed: Formula,
    /// The variables in scope, innermost last.
    names: Vec<(&'a str, usize)>,
    /// The number of variables that the element has declared.
    variables: usize,
    /// The position of each of the element's dimensions among its variables.
    dims: Vec<usize>,
    /// What the element's tuples say of its dimensions.
    entries: Formula,
}

impl<'a> Parser<'a> {
    /// Reads all of `text`: the parameters, and then `body`.
    pub fn read<T>(text: &'a str, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (tokens, params, entries) = (lexer::tokens(text)?, Params::default(), Formula::truth());
        let mut parser = Parser {
            text,
            tokens,
            next: 0,
            depth: 0,
            params,
            assumed: Formula::truth(),
            names: Vec::new(),
            variables: 0,
            dims: Vec::new(),
            entries,
        };
        parser.params()?;
        let result = body(&mut parser)?;
        if parser.peek(0).kind == Kind::End { Ok(result) } else { Err(parser.expected("the end")) }
    }

    fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn advance(&mut self) -> Token<'a> {
        self.next += 1;
        self.tokens[self.next - 1]
    }

    fn is_at(&self, symbol: &str) -> bool {
        self.peek(0).text == symbol
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let is_there = self.is_at(symbol);
        self.next += usize::from(is_there);
        is_there
    }

    fn error_at(&self, token: Token, message: String) -> Error {
        lexer::syntax_error(self.text, token.offset, message)
    }

    fn expected(&self, what: &str) -> Error {
        let token = self.peek(0);
        let found = if token.kind == Kind::End { "the end".into() } else { format!("`{}`", token.text) };
        self.error_at(token, format!("expected {what}, found {found}"))
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn name(&mut self) -> Result<&'a str> {
        let token = self.peek(0);
        if token.kind != Kind::Name {
            return Err(self.expected("a name"));
        }
        self.next += 1;
        Ok(token.text)
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        within(self.depth, MAX_NESTING, "the depth of nesting")?;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// One or more items between commas.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between commas, and `]`.
    fn rest_of_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.is_at("]") { Vec::new() } else { self.list(item)? };
        self.expect("]")?;
        Ok(items)
    }

    /// An optional `[n, m] ->`, whose names are added to those known.
    fn params(&mut self) -> Result<()> {
        if self.is_at("[") && (self.peek(1).kind == Kind::Name || self.peek(2).text == "->") {
            self.next += 1;
            self.rest_of_list(Self::param)?;
            self.expect("->")?;
        }
        Ok(())
    }

    fn param(&mut self) -> Result<()> {
        let name = Name::from(self.name()?);
        let bounds = if self.eat("=") { self.bounds()? } else { Vec::new() };
        for (operator, bound) in bounds {
            let holds = Value::from(Aff::param(&name)).compare(operator, &bound)?;
            self.assumed = std::mem::replace(&mut self.assumed, Formula::truth()).and(&holds)?;
        }
        if self.variables > 0 {
            return Err(self.error_at(self.peek(0), "the value of a parameter has an existential variable".into()));
        }
        self.add_param(name)
    }

    fn add_param(&mut self, name: Name) -> Result<()> {
        if let Err(at) = self.params.binary_search(&name) {
            self.params = [&self.params[..at], &[name], &self.params[at..]].concat().into();
        }
        within(self.params.len(), MAX_VARIABLES, "the number of variables")
    }

    /// `{ element; element }`.
    pub fn braces<T>(&mut self, element: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("{")?;
        let mut elements = Vec::new();
        while !self.eat("}") {
            self.entries = self.assumed.clone();
            elements.push(element(self)?);
            (self.names, self.variables, self.dims) = (Vec::new(), 0, Vec::new());
            if !self.eat(";") && !self.is_at("}") {
                return Err(self.expected("`;` or `}`"));
            }
        }
        Ok(elements)
    }

    pub fn function_list(&mut self) -> Result<Vec<Vec<PwMultiAff>>> {
        // The list may have a name, which means nothing here.
        self.next += usize::from(self.peek(0).kind == Kind::Name);
        self.expect("[")?;
        self.rest_of_list(|parser| {
            parser.params()?;
            parser.braces(Parser::function)
        })
    }

    pub fn set(&mut self) -> Result<Set> {
        let tuple = if self.is_at(":") { Tuple::params() } else { self.tuple()? };
        let condition = self.condition()?;
        self.finish(tuple, condition)
    }

    /// An element of a map, as a set of pairs.
    pub fn pairs(&mut self) -> Result<Set> {
        let domain = self.tuple()?;
        self.expect("->")?;
        let tuple = Tuple::pair(domain, self.tuple()?);
        let condition = self.condition()?;
        self.finish(tuple, condition)
    }

    /// `S[i] -> T[value, value] : condition`, or the same without `S[i] ->`, over the parameters alone. One value
    /// needs no brackets.
    pub fn function(&mut self) -> Result<PwMultiAff> {
        let bracket = usize::from(self.peek(0).kind == Kind::Name);
        let has_domain = self.peek(bracket).text != "[" || self.after_group(bracket).text == "->";
        let domain = if has_domain { self.tuple()? } else { Tuple::params() };
        if has_domain {
            self.expect("->")?;
        }
        let (start, mut values) = (self.peek(0), Vec::new());
        let range = if self.is_at_tuple() {
            self.tuple_of(&mut |parser| {
                let name = if parser.peek(1).text == "=" { Some(parser.name()?.into()) } else { None };
                parser.next += usize::from(name.is_some());
                values.push(parser.conditional()?);
                Ok(name)
            })?
        } else {
            values.push(self.conditional()?);
            Tuple::anonymous(1)
        };
        let mut combinations = vec![(self.condition()?, Vec::new())];
        for value in &values {
            within(combinations.len() * value.0.len(), MAX_DISJUNCTS, "the number of disjuncts")?;
            for (condition, chosen) in std::mem::take(&mut combinations) {
                for case in &value.0 {
                    combinations.push((case.condition.clone().and(&condition)?, [&chosen[..], &[case]].concat()));
                }
            }
        }
        let positions: Vec<Aff> = self.positions().into_iter().map(Aff::dim).collect();
        let mut pieces = Vec::new();
        for (condition, cases) in combinations {
            let (set, mut affs) = (self.finish(domain.clone(), condition)?, Vec::new());
            for case in cases {
                let numerator = case.numerator.substitute(&positions);
                if case.denominator != 1
                    && !set.constrain([numerator.modulo(&case.denominator).at_least(1)])?.is_empty()?
                {
                    return Err(self.error_at(start, "the value is not always an integer".into()));
                }
                affs.push(numerator.floor_div(&case.denominator));
            }
            pieces.push((set, affs));
        }
        PwMultiAff::from_pieces(domain, range, pieces)
    }

    /// An expression on its own, as [`Aff`] prints it: `i0`, `i1` and so on are dimensions, and other names parameters.
    pub fn bare_aff(&mut self) -> Result<Aff> {
        for token in self.tokens.clone().into_iter().filter(|token| token.kind == Kind::Name) {
            match token.text.strip_prefix('i').and_then(|digits| digits.parse().ok()) {
                Some(dim) if dim < MAX_VARIABLES => self.names.push((token.text, dim)),
                _ => self.add_param(token.text.into())?,
            }
        }
        let (start, value) = (self.peek(0), self.sum()?);
        match &value.0[..] {
            [case] if case.denominator == 1 && case.condition.0.iter().any(Vec::is_empty) => Ok(case.numerator.clone()),
            _ => Err(self.error_at(start, "the value is not one integer expression".into())),
        }
    }

    /// The optional `: formula` of an element, with what its tuples say.
    fn condition(&mut self) -> Result<Formula> {
        let has_formula = self.eat(":") && !self.is_at(";") && !self.is_at("}");
        let formula = if has_formula { self.formula()? } else { Formula::truth() };
        formula.and(&self.entries)
    }

    /// For each variable, its place once the dimensions come first.
    fn positions(&self) -> Vec<usize> {
        let mut hidden = self.dims.len()..;
        (0..self.variables)
            .filter_map(|variable| self.dims.binary_search(&variable).ok().or_else(|| hidden.next()))
            .collect()
    }

    fn finish(&self, tuple: Tuple, formula: Formula) -> Result<Set> {
        let all = Set::from_disjuncts(Tuple::anonymous(self.variables), &self.params, &formula.0)?;
        let positions = self.positions();
        all.quantified(tuple, |variable| positions[variable])
    }

    fn declare(&mut self, name: Option<&'a str>) -> Result<Value> {
        within(self.params.len() + self.variables + 1, MAX_VARIABLES, "the number of variables")?;
        self.names.extend(name.map(|name| (name, self.variables)));
        self.variables += 1;
        Ok(Aff::dim(self.variables - 1).into())
    }

    fn lookup(&self, name: &str) -> Option<Aff> {
        let variable = self.names.iter().rfind(|known| known.0 == name).map(|known| Aff::dim(known.1));
        variable.or_else(|| self.params.iter().find(|param| ***param == *name).map(Aff::param))
    }

    fn is_at_tuple(&self) -> bool {
        self.is_at("[") || (self.peek(0).kind == Kind::Name && self.peek(1).text == "[")
    }

    fn tuple(&mut self) -> Result<Tuple> {
        self.tuple_of(&mut Self::entry)
    }

    /// A tuple whose entries are read by `entry`, which returns their names.
    fn tuple_of(&mut self, entry: &mut dyn FnMut(&mut Self) -> Result<Option<Name>>) -> Result<Tuple> {
        let name = if self.peek(0).kind == Kind::Name { Some(Name::from(self.name()?)) } else { None };
        self.expect("[")?;
        let bracket = usize::from(self.peek(0).kind == Kind::Name);
        if !self.is_at_tuple() || (bracket == 0 && !["->", ""].contains(&self.after_group(0).text)) {
            return Ok(Tuple::flat(name, self.rest_of_list(entry)?));
        }
        let first = self.nested(|parser| parser.tuple_of(entry))?;
        self.expect("->")?;
        let pair = Tuple::pair(first, self.nested(|parser| parser.tuple_of(entry))?);
        self.expect("]")?;
        Ok(name.map_or_else(|| pair.clone(), |name| pair.with_name(name)))
    }

    /// Declares a dimension, and returns its name.
    fn entry(&mut self) -> Result<Option<Name>> {
        let (first, second) = (self.peek(0), self.peek(1).text);
        let is_new = first.kind == Kind::Name
            && (second == "=" || (self.lookup(first.text).is_none() && [",", "]"].contains(&second)));
        self.next += usize::from(is_new);
        let is_free = if is_new { !self.eat("=") } else { self.eat("*") };
        let bounds = if is_free { Vec::new() } else { self.bounds()? };
        self.dims.push(self.variables);
        let dim = self.declare(is_new.then_some(first.text))?;
        for (operator, bound) in bounds {
            self.entries =
                std::mem::replace(&mut self.entries, Formula::truth()).and(&dim.compare(operator, &bound)?)?;
        }
        Ok(is_new.then(|| first.text.into()))
    }

    /// A value, `value : condition`, or a range `low:high` in which either end may be missing.
    fn bounds(&mut self) -> Result<Vec<(&'static str, Value)>> {
        let low = if self.is_at(":") { None } else { Some(self.conditional()?) };
        if !self.eat(":") {
            return Ok(low.into_iter().map(|value| ("=", value)).collect());
        }
        let is_condition = (self.ahead(0).take_while(|(depth, token)| *depth > 0 || token.text != ","))
            .any(|(depth, token)| depth == 0 && condition::COMPARISONS.contains(&token.text));
        if let Some(value) = low.as_ref().filter(|_| is_condition) {
            return Ok(vec![("=", Value(value.clone().only_where(&self.formula()?)?))]);
        }
        let high = if self.is_at(",") || self.is_at("]") { None } else { Some(self.sum()?) };
        Ok([(">=", low), ("<=", high)].into_iter().filter_map(|(operator, end)| Some((operator, end?))).collect())
    }

    /// The tokens up to the end of the enclosing group or of the list item, each with its depth below it.
    fn ahead(&self, from: usize) -> impl Iterator<Item = (usize, Token<'a>)> {
        self.tokens[(self.next + from).min(self.tokens.len())..].iter().scan(0usize, |depth, &token| {
            let outer = *depth;
            match token.text {
                "(" | "[" => *depth += 1,
                ")" | "]" => *depth = depth.checked_sub(1)?,
                "}" => return None,
                _ => {}
            }
            Some((outer.max(*depth), token))
        })
    }

    /// The token after the group that opens `ahead` tokens from here.
    fn after_group(&self, ahead: usize) -> Token<'a> {
        self.peek(ahead + 2 + self.ahead(ahead + 1).count())
    }
}
