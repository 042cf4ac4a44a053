//! Expressions, with isl's precedence.
//!
//! A coefficient multiplies all that follows it, with one remainder or quotient, so `2i mod 5` is `2 * (i mod 5)`.
//! A sign right before a number belongs to it, so `-7 mod 4` is 1, while `-i mod 4` is `-(i mod 4)`.

use super::Parser;
use crate::notation::formula::{Formula, Value};
use crate::notation::lexer::{Kind, Token};
use crate::notation::{MAX_DIGITS, check_aff, within};
use crate::{Aff, Int, Result, Set, Tuple};

impl Parser<'_> {
    /// A sum, or `condition ? a : b`.
    pub(super) fn conditional(&mut self) -> Result<Value> {
        let mut own = self.ahead(0).filter(|(depth, _)| *depth == 0).map(|(_, token)| token.text);
        let is_conditional = own.find(|text| ["?", ",", ":", ";"].contains(text)) == Some("?");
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

    /// An expression, or `a : condition; b : condition` with disjoint conditions.
    pub(super) fn pieces(&mut self) -> Result<Value> {
        let (mut cases, mut covered) = (Vec::new(), Formula(Vec::new()));
        loop {
            let (start, value) = (self.peek(0), self.conditional()?);
            if cases.is_empty() && !self.is_at(":") && !self.is_at(";") {
                return Ok(value);
            }
            let condition = if self.eat(":") { self.formula()? } else { Formula::truth() };
            let overlap = covered.clone().and(&condition)?;
            if !Set::from_disjuncts(Tuple::anonymous(self.variables), &self.params, &overlap.0)?.is_empty()? {
                return Err(self.error_at(start, "this piece overlaps an earlier one".into()));
            }
            cases.extend(value.only_where(&condition)?);
            covered = covered.or(condition)?;
            if !self.eat(";") {
                return Ok(Value(cases));
            }
        }
    }

    pub(super) fn sum(&mut self) -> Result<Value> {
        let mut sum = self.term()?;
        while self.is_at("+") || self.is_at("-") {
            let is_subtracted = self.advance().text == "-";
            let term = self.term()?;
            sum = sum.plus(&if is_subtracted { term.negated() } else { term })?;
        }
        Ok(sum)
    }

    /// A factor with its signs, and any further operators, from the left.
    fn term(&mut self) -> Result<Value> {
        let mut is_negative = false;
        while self.is_at("+") || self.is_at("-") {
            is_negative ^= self.advance().text == "-";
        }
        let is_in_number = is_negative && self.peek(0).kind == Kind::Number;
        let mut value = self.factor(is_in_number)?;
        while ["*", "/", "//", "mod"].contains(&self.peek(0).text) {
            value = self.operation(value)?;
        }
        Ok(if is_negative && !is_in_number { value.negated() } else { value })
    }

    /// An atom or a multiple of a factor, and then either one `mod`, or products with numbers, a `/` and a `//`.
    fn factor(&mut self, is_negative: bool) -> Result<Value> {
        let (first, mut value) = (self.peek(0), self.atom()?);
        if is_negative {
            value = value.negated();
        }
        let next = self.peek(0);
        let is_juxtaposed =
            next.kind == Kind::Name || ["(", "floor", "ceil", "floord", "ceild", "min", "max"].contains(&next.text);
        if first.kind == Kind::Number && (is_juxtaposed || self.eat("*")) {
            let other = self.signed_factor()?;
            value = checked(self.product(next, value, other)?)?;
        }
        if self.is_at("mod") {
            return self.operation(value);
        }
        while self.is_at("*") && self.peek(1 + usize::from(self.peek(1).text == "-")).kind == Kind::Number {
            self.next += 1;
            let factor = if self.eat("-") { -self.number()? } else { self.number()? };
            value = checked(value.times(&factor, &Int::ONE))?;
        }
        for operator in ["/", "//"] {
            if self.is_at(operator) {
                value = self.operation(value)?;
            }
        }
        Ok(value)
    }

    fn signed_factor(&mut self) -> Result<Value> {
        let is_negative = self.eat("-");
        let value = self.nested(|parser| parser.factor(false))?;
        Ok(if is_negative { value.negated() } else { value })
    }

    /// Applies the `*`, `/`, `//` or `mod` that comes next.
    fn operation(&mut self, value: Value) -> Result<Value> {
        let operator = self.advance();
        checked(match operator.text {
            "*" => {
                let factor = self.signed_factor()?;
                self.product(operator, value, factor)?
            }
            "/" => value.times(&Int::ONE, &self.divisor()?),
            "//" => value.times(&Int::ONE, &self.divisor()?).floor(),
            _ => {
                let modulus = self.divisor()?;
                value.map(|numerator, denominator| (numerator.modulo(&modulus * &denominator), denominator))
            }
        })
    }

    fn product(&self, at: Token, a: Value, b: Value) -> Result<Value> {
        match (a.as_constant(), b.as_constant()) {
            (Some((factor, divisor)), _) => Ok(b.times(&factor, &divisor)),
            (_, Some((factor, divisor))) => Ok(a.times(&factor, &divisor)),
            _ => Err(self.error_at(at, "a product needs a constant factor".into())),
        }
    }

    pub(super) fn divisor(&mut self) -> Result<Int> {
        let start = self.peek(0);
        match self.atom()?.as_constant() {
            Some((divisor, one)) if one == 1 && divisor.is_positive() => Ok(divisor),
            _ => Err(self.error_at(start, "a divisor must be a positive integer constant".into())),
        }
    }

    /// Digits, or a power such as `2^32`.
    fn number(&mut self) -> Result<Int> {
        let digits = self.advance().text;
        within(digits.len(), MAX_DIGITS, "the number of digits")?;
        let base: Int = digits.parse()?;
        if !self.eat("^") {
            return Ok(base);
        }
        let Ok(exponent) = self.peek(0).text.parse::<u16>() else { return Err(self.expected("a small exponent")) };
        self.next += 1;
        let base = base.to_big();
        // At least three tenths of a digit for each bit after the first.
        within(
            base.bits().saturating_sub(1) as usize * usize::from(exponent) * 3 / 10,
            MAX_DIGITS,
            "the number of digits",
        )?;
        Ok(Int::from_big(base.pow(exponent.into())))
    }

    pub(super) fn atom(&mut self) -> Result<Value> {
        let token = self.peek(0);
        match (token.kind, token.text) {
            (Kind::Number, _) => Ok(Aff::constant(self.number()?).into()),
            (Kind::Name, name) => {
                self.next += 1;
                self.lookup(name)
                    .map(Value::from)
                    .ok_or_else(|| self.error_at(token, format!("`{name}` is not declared")))
            }
            (_, "(" | "[" | "floor" | "ceil" | "floord" | "ceild" | "min" | "max") => self.nested(Self::call),
            (_, "NaN") => Err(self.error_at(token, "`NaN` is no integer, and cannot be a name".into())),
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
        let mut value = if function == "(" { self.pieces()? } else { self.conditional()? };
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

fn checked(mut value: Value) -> Result<Value> {
    for case in &mut value.0 {
        case.numerator = check_aff(std::mem::take(&mut case.numerator))?;
        check_aff(Aff::constant(&case.denominator))?;
    }
    Ok(value)
}
