//! Recursive descent over the tokens.
//!
//! Every dimension and existential variable of an element gets a position as it is declared. The
//! element's formula is over all of them, and the existential ones are projected out at its end.

mod polynomial;

use super::formula::{Formula, Value};
use super::lexer::{self, Kind, Token};
use super::{MAX_DIGITS, MAX_NESTING, MAX_TERMS, MAX_VARIABLES, within};
use crate::set::Params;
use crate::{Aff, Error, Int, Name, PwAff, Result, Set, Tuple};

const COMPARISONS: [&str; 6] = ["<", "<=", "=", "!=", ">=", ">"];

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    params: Params,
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
            let mut names: Vec<Name> = self.rest_of_list(|parser| parser.name().map(Name::from))?;
            within(names.len(), MAX_VARIABLES, "the number of variables")?;
            names.extend_from_slice(&self.params);
            names.sort();
            names.dedup();
            self.params = names.into();
            self.expect("->")?;
        }
        Ok(())
    }

    /// `{ element; element }`.
    pub fn braces<T>(&mut self, element: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("{")?;
        let mut elements = Vec::new();
        while !self.eat("}") {
            (self.names, self.variables, self.dims, self.entries) = (Vec::new(), 0, Vec::new(), Formula::truth());
            elements.push(element(self)?);
            if !self.eat(";") && !self.is_at("}") {
                return Err(self.expected("`;` or `}`"));
            }
        }
        Ok(elements)
    }

    pub fn function_list(&mut self) -> Result<Vec<Vec<PwAff>>> {
        // The list may have a name, which means nothing here.
        self.next += usize::from(self.peek(0).kind == Kind::Name);
        self.expect("[")?;
        self.rest_of_list(|parser| {
            parser.params()?;
            parser.braces(Parser::function)
        })
    }

    pub fn set(&mut self) -> Result<Set> {
        let omits_tuple = self.is_at(":");
        let tuple = if omits_tuple { Tuple::anonymous(0) } else { self.tuple()? };
        let condition = self.condition()?;
        let mut set = self.finish(tuple, condition)?;
        set.omits_tuple = omits_tuple;
        Ok(set)
    }

    /// An element of a map, as a set of pairs.
    pub fn pairs(&mut self) -> Result<Set> {
        let domain = self.tuple()?;
        self.expect("->")?;
        let tuple = Tuple::pair(domain, self.tuple()?);
        let condition = self.condition()?;
        self.finish(tuple, condition)
    }

    /// `S[i] -> [value] : condition`, or `[value] : condition` over the parameters alone.
    pub fn function(&mut self) -> Result<PwAff> {
        let has_domain = !self.is_at("[") || self.after_group().text == "->";
        let tuple = if has_domain { self.tuple()? } else { Tuple::anonymous(0) };
        if has_domain {
            self.expect("->")?;
        }
        let (has_brackets, start) = (self.eat("["), self.peek(0));
        let value = self.conditional()?;
        if has_brackets {
            self.expect("]")?;
        }
        let condition = self.condition()?;
        let mut pieces = Vec::new();
        for case in value.0 {
            let set = self.finish(tuple.clone(), case.condition.and(&condition)?)?;
            let numerator = case.numerator.substitute(&self.positions().into_iter().map(Aff::dim).collect::<Vec<_>>());
            if case.denominator != 1 && !set.constrain([numerator.modulo(&case.denominator).at_least(1)])?.is_empty()? {
                return Err(self.error_at(start, "the value is not always an integer".into()));
            }
            pieces.push((set, numerator.floor_div(case.denominator)));
        }
        PwAff::from_pieces(tuple, pieces)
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

    fn tuple(&mut self) -> Result<Tuple> {
        let name = if self.peek(0).kind == Kind::Name { Some(self.name()?) } else { None };
        self.expect("[")?;
        let tuple = if self.is_at("[") || (self.peek(0).kind == Kind::Name && self.peek(1).text == "[") {
            let first = self.nested(Self::tuple)?;
            self.expect("->")?;
            let second = self.nested(Self::tuple)?;
            self.expect("]")?;
            Tuple::pair(first, second)
        } else {
            Tuple::anonymous(self.rest_of_list(Self::entry)?.len())
        };
        Ok(name.map_or_else(|| tuple.clone(), |name| tuple.with_name(name)))
    }

    fn entry(&mut self) -> Result<()> {
        let (first, second) = (self.peek(0), self.peek(1).text);
        let is_new = first.kind == Kind::Name
            && (second == "=" || (self.lookup(first.text).is_none() && [",", "]"].contains(&second)));
        self.next += usize::from(is_new);
        let mut bounds = Vec::new();
        if !is_new || self.eat("=") {
            let low = if self.is_at(":") { None } else { Some(self.conditional()?) };
            let is_range = self.eat(":");
            bounds.extend(low.map(|low| (if is_range { ">=" } else { "=" }, low)));
            if is_range && !self.is_at(",") && !self.is_at("]") {
                bounds.push(("<=", self.sum()?));
            }
        }
        self.dims.push(self.variables);
        let dim = self.declare(is_new.then_some(first.text))?;
        for (operator, bound) in bounds {
            self.entries =
                std::mem::replace(&mut self.entries, Formula::truth()).and(&dim.compare(operator, &bound)?)?;
        }
        Ok(())
    }

    fn formula(&mut self) -> Result<Formula> {
        let outer = self.variables;
        let mut formula = self.conjunction()?;
        while self.eat("or") {
            formula = formula.or(self.conjunction()?)?;
        }
        if self.eat("implies") {
            return self.negation(&formula, outer)?.or(self.nested(Self::formula)?);
        }
        Ok(formula)
    }

    fn conjunction(&mut self) -> Result<Formula> {
        let mut formula = self.literal()?;
        while self.eat("and") {
            formula = formula.and(&self.literal()?)?;
        }
        Ok(formula)
    }

    /// The negation of a formula that quantifies the variables from `outer` on.
    fn negation(&self, formula: &Formula, outer: usize) -> Result<Formula> {
        let all = Set::from_disjuncts(Tuple::anonymous(self.variables), &self.params, &formula.0)?;
        Ok(Formula(all.quantified(Tuple::anonymous(outer), |variable| variable)?.complement()?.constraints()?))
    }

    fn literal(&mut self) -> Result<Formula> {
        let outer = self.variables;
        if self.eat("not") {
            let formula = self.nested(Self::literal)?;
            self.negation(&formula, outer)
        } else if self.eat("exists") {
            self.nested(Self::existential)
        } else if self.eat("true") {
            Ok(Formula::truth())
        } else if self.eat("false") {
            Ok(Formula(Vec::new()))
        } else if self.is_at_grouped_formula() {
            self.next += 1;
            let formula = self.nested(Self::formula)?;
            self.expect(")").map(|()| formula)
        } else {
            self.comparison()
        }
    }

    /// The tokens up to the end of the enclosing group or of the list item, each with its depth below it.
    fn ahead(&self, from: usize) -> impl Iterator<Item = (usize, Token<'a>)> {
        self.tokens[(self.next + from).min(self.tokens.len())..].iter().scan(0usize, |depth, &token| {
            let outer = *depth;
            match token.text {
                "(" | "[" => *depth += 1,
                ")" | "]" => *depth = depth.checked_sub(1)?,
                ";" | "}" => return None,
                _ => {}
            }
            Some((outer.max(*depth), token))
        })
    }

    /// The token after the group that opens here.
    fn after_group(&self) -> Token<'a> {
        self.peek(2 + self.ahead(1).count())
    }

    /// Whether a parenthesis opens here that holds a formula, and not the start of an expression.
    fn is_at_grouped_formula(&self) -> bool {
        self.is_at("(") && {
            let after = self.after_group();
            after.kind == Kind::End || ["and", "or", "implies", ")", ";", "}", "?"].contains(&after.text)
        }
    }

    fn existential(&mut self) -> Result<Formula> {
        let (has_parentheses, scope) = (self.eat("("), self.names.len());
        let definitions = self.list(|parser| {
            let name = parser.name()?;
            let value = if parser.eat("=") { Some(parser.sum()?) } else { None };
            let variable = parser.declare(Some(name))?;
            value.map_or(Ok(Formula::truth()), |value| variable.compare("=", &value))
        })?;
        self.expect(":")?;
        let formula = definitions.iter().try_fold(self.formula()?, Formula::and)?;
        self.names.truncate(scope);
        if has_parentheses {
            self.expect(")")?;
        }
        Ok(formula)
    }

    fn comparison(&mut self) -> Result<Formula> {
        let (mut left, mut formula) = (self.list(Self::sum)?, Formula::truth());
        if !COMPARISONS.contains(&self.peek(0).text) {
            return Err(self.expected("a comparison"));
        }
        while let Some(operator) = COMPARISONS.into_iter().find(|operator| self.eat(operator)) {
            let right = self.list(Self::sum)?;
            for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
                formula = formula.and(&a.compare(operator, b)?)?;
            }
            left = right;
        }
        Ok(formula)
    }

    /// A sum, or `condition ? a : b`.
    fn conditional(&mut self) -> Result<Value> {
        let mut own = self.ahead(0).filter(|(depth, _)| *depth == 0).map(|(_, token)| token.text);
        let is_conditional = own.find(|text| ["?", ",", ":"].contains(text)) == Some("?");
        drop(own);
        if !is_conditional {
            return self.sum();
        }
        let (outer, condition) = (self.variables, self.formula()?);
        let opposite = self.negation(&condition, outer)?;
        self.expect("?")?;
        let mut cases = self.nested(Self::conditional)?.only_where(&condition)?;
        self.expect(":")?;
        cases.extend(self.nested(Self::conditional)?.only_where(&opposite)?);
        Ok(Value(cases))
    }

    fn sum(&mut self) -> Result<Value> {
        let mut sum = self.term()?;
        while self.is_at("+") || self.is_at("-") {
            sum = sum.plus(&self.term()?)?;
        }
        Ok(sum)
    }

    /// A product with its signs, which bind less tightly than `mod` and `//`.
    fn term(&mut self) -> Result<Value> {
        let mut is_negative = false;
        while self.is_at("+") || self.is_at("-") {
            is_negative ^= self.is_at("-");
            self.next += 1;
        }
        let mut value = self.factor()?;
        loop {
            let operator = self.peek(0);
            value = if self.eat("*") {
                let factor = self.signed_factor()?;
                self.product(operator, value, factor)?
            } else if self.eat("/") {
                value.times(&Int::ONE, &self.divisor()?)
            } else if self.eat("//") {
                value.times(&Int::ONE, &self.divisor()?).floor()
            } else if self.eat("mod") {
                let modulus = self.divisor()?;
                value.map(|numerator, denominator| (numerator.modulo(&modulus * &denominator), denominator))
            } else {
                break;
            };
            for (depth, size) in value.0.iter().map(|case| case.numerator.depth_and_size()) {
                within(depth, MAX_NESTING, "the depth of nesting")?;
                within(size, MAX_TERMS, "the number of terms")?;
            }
        }
        Ok(if is_negative { value.negated() } else { value })
    }

    fn signed_factor(&mut self) -> Result<Value> {
        if self.eat("-") { self.factor().map(Value::negated) } else { self.factor() }
    }

    fn product(&self, at: Token, a: Value, b: Value) -> Result<Value> {
        match (a.as_constant(), b.as_constant()) {
            (Some((factor, divisor)), _) => Ok(b.times(&factor, &divisor)),
            (_, Some((factor, divisor))) => Ok(a.times(&factor, &divisor)),
            _ => Err(self.error_at(at, "a product needs a constant factor".into())),
        }
    }

    fn divisor(&mut self) -> Result<Int> {
        let start = self.peek(0);
        match self.atom()?.as_constant() {
            Some((divisor, one)) if one == 1 && divisor.is_positive() => Ok(divisor),
            _ => Err(self.error_at(start, "a divisor must be a positive integer constant".into())),
        }
    }

    /// An atom, or a number right before one, as in `2i`.
    fn factor(&mut self) -> Result<Value> {
        let (first, value) = (self.peek(0), self.atom()?);
        let next = self.peek(0);
        if first.kind == Kind::Number
            && (next.kind == Kind::Name || ["(", "floor", "ceil", "floord", "ceild", "min", "max"].contains(&next.text))
        {
            let other = self.atom()?;
            return self.product(first, value, other);
        }
        Ok(value)
    }

    fn atom(&mut self) -> Result<Value> {
        let token = self.peek(0);
        match (token.kind, token.text) {
            (Kind::Number, digits) => {
                within(digits.len(), MAX_DIGITS, "the number of digits")?;
                self.next += 1;
                Ok(Aff::constant(digits.parse::<Int>()?).into())
            }
            (Kind::Name, name) => {
                self.next += 1;
                self.lookup(name)
                    .map(Value::from)
                    .ok_or_else(|| self.error_at(token, format!("`{name}` is not declared")))
            }
            (_, "(" | "[" | "floor" | "ceil" | "floord" | "ceild" | "min" | "max") => self.nested(Self::call),
            _ => Err(self.expected("an expression")),
        }
    }

    /// A function of expressions, or an expression in brackets. `[x]` is an old spelling of `floor(x)`.
    fn call(&mut self) -> Result<Value> {
        let function = self.peek(0).text;
        self.next += 1;
        if !["(", "["].contains(&function) {
            self.expect("(")?;
        }
        let mut value = self.conditional()?;
        if ["floord", "ceild"].contains(&function) {
            self.expect(",")?;
            value = value.times(&Int::ONE, &self.divisor()?);
        }
        while ["min", "max"].contains(&function) && self.eat(",") {
            let other = self.conditional()?;
            value =
                if function == "min" { value.min(&other)? } else { value.negated().min(&other.negated())?.negated() };
        }
        self.expect(if function == "[" { "]" } else { ")" })?;
        Ok(match function {
            "floor" | "floord" | "[" => value.floor(),
            "ceil" | "ceild" => value.negated().floor().negated(),
            _ => value,
        })
    }
}
