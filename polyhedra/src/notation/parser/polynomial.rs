//! Reading piecewise quasi-polynomials and their folds.

use std::str::FromStr;

use indexmap::IndexMap;

use super::Parser;
use crate::count::{Fold, MAX_DEGREE, PwQPolynomial, QPolynomial, Rational, Side, UnionPwQPolynomial};
use crate::notation::lexer::Kind;
use crate::notation::{only, within};
use crate::{Aff, Error, Result, Set, Tuple};

const ROUNDINGS: [&str; 4] = ["floor", "ceil", "floord", "ceild"];

impl Parser<'_> {
    /// `S[i] -> values : condition`, or `values : condition` over the parameters alone.
    fn piece(&mut self, values: impl FnOnce(&mut Self) -> Result<Vec<QPolynomial>>) -> Result<(Set, Vec<QPolynomial>)> {
        let has_tuple = self.is_at("[") || (self.peek(0).kind == Kind::Name && self.peek(1).text == "[");
        let tuple = if has_tuple { self.tuple()? } else { Tuple::params() };
        if has_tuple {
            self.expect("->")?;
        }
        let (values, condition) = (values(self)?, self.condition()?);
        let set = self.finish(tuple, condition)?;
        let dims: Vec<Aff> = self.positions().into_iter().map(Aff::dim).collect();
        Ok((set, values.iter().map(|value| value.substitute(&dims)).collect::<Result<_>>()?))
    }

    fn polynomial_piece(&mut self) -> Result<(Set, QPolynomial)> {
        let (set, mut values) = self.piece(|parser| Ok(vec![parser.polynomial()?]))?;
        Ok((set, values.remove(0)))
    }

    fn fold_piece(&mut self) -> Result<(Side, (Set, Vec<QPolynomial>))> {
        let mut side = Side::Max;
        let piece = self.piece(|parser| {
            if parser.eat("min") {
                side = Side::Min;
            } else if !parser.eat("max") {
                return Err(parser.expected("`max` or `min`"));
            }
            parser.expect("(")?;
            let values = parser.list(Self::polynomial)?;
            parser.expect(")").map(|()| values)
        })?;
        Ok((side, piece))
    }

    fn polynomial(&mut self) -> Result<QPolynomial> {
        let mut terms = vec![self.product_of_powers()?];
        while self.is_at("+") || self.is_at("-") {
            terms.push(self.product_of_powers()?);
        }
        QPolynomial::total(&terms)
    }

    fn product_of_powers(&mut self) -> Result<QPolynomial> {
        let mut product = self.signed_power()?;
        loop {
            let next = self.peek(0);
            let factor = if self.eat("/") {
                Rational::new(1, self.divisor()?)?.into()
            } else if self.eat("*") || next.kind == Kind::Name || next.text == "(" || ROUNDINGS.contains(&next.text) {
                self.signed_power()?
            } else {
                return Ok(product);
            };
            product = product.mul(&factor)?;
        }
    }

    fn signed_power(&mut self) -> Result<QPolynomial> {
        let mut is_negative = false;
        while self.is_at("+") || self.is_at("-") {
            is_negative ^= self.is_at("-");
            self.next += 1;
        }
        let mut value = self.base()?;
        if self.eat("^") {
            let token = self.peek(0);
            if token.kind != Kind::Number {
                return Err(self.expected("an exponent"));
            }
            self.next += 1;
            let exponent = token.text.parse().unwrap_or(usize::MAX);
            within(exponent, MAX_DEGREE, "the degree of a polynomial")?;
            value = value.pow(exponent)?;
        }
        Ok(if is_negative { value.neg() } else { value })
    }

    fn base(&mut self) -> Result<QPolynomial> {
        let start = self.peek(0);
        if self.eat("(") {
            let value = self.nested(Self::polynomial)?;
            return self.expect(")").map(|()| value);
        }
        if !matches!(start.kind, Kind::Name | Kind::Number) && !ROUNDINGS.contains(&start.text) {
            return Err(self.expected("a polynomial"));
        }
        match &self.atom()?.0[..] {
            [case] if case.denominator == 1 && case.condition.0.iter().any(Vec::is_empty) => {
                Ok((&case.numerator).into())
            }
            _ => Err(self.error_at(start, "a floor in a polynomial cannot have cases".into())),
        }
    }
}

/// One function for each tuple.
fn functions(text: &str) -> Result<Vec<PwQPolynomial>> {
    let mut groups: IndexMap<Tuple, Vec<(Set, QPolynomial)>> = IndexMap::new();
    for piece in Parser::read(text, |parser| parser.braces(Parser::polynomial_piece))? {
        groups.entry(piece.0.tuple().clone()).or_default().push(piece);
    }
    groups.into_iter().map(|(tuple, pieces)| PwQPolynomial::from_pieces(tuple, pieces)).collect()
}

impl FromStr for PwQPolynomial {
    type Err = Error;
    fn from_str(text: &str) -> Result<PwQPolynomial> {
        only(functions(text)?, PwQPolynomial::tuple)
    }
}

impl FromStr for UnionPwQPolynomial {
    type Err = Error;
    fn from_str(text: &str) -> Result<UnionPwQPolynomial> {
        UnionPwQPolynomial::collect(functions(text)?.into_iter().map(Ok))
    }
}

impl FromStr for Fold {
    type Err = Error;
    fn from_str(text: &str) -> Result<Fold> {
        let (sides, pieces): (Vec<Side>, Vec<_>) =
            Parser::read(text, |parser| parser.braces(Parser::fold_piece))?.into_iter().unzip();
        match pieces.first() {
            None => Err(Error::Invalid("a fold needs a piece with `max` or `min`".into())),
            Some(_) if sides.iter().any(|side| *side != sides[0]) => {
                Err(Error::Invalid("a fold cannot have both `max` and `min`".into()))
            }
            Some((set, _)) => Fold::from_pieces(set.tuple().clone(), sides[0], pieces),
        }
    }
}
