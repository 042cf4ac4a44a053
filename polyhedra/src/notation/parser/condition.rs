//! Formulas: comparisons, and the logic that joins them.

use super::Parser;
use crate::notation::formula::{Formula, Value};
use crate::notation::lexer::{Kind, Token};
use crate::{Result, Set, Tuple};

pub(super) const COMPARISONS: [&str; 10] = ["<", "<=", "=", "!=", ">=", ">", "<<", "<<=", ">>=", ">>"];

impl Parser<'_> {
    pub(super) fn formula(&mut self) -> Result<Formula> {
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
    pub(super) fn negation(&self, formula: &Formula, outer: usize) -> Result<Formula> {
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

    /// Whether a parenthesis opens here that holds a formula, and not the start of an expression.
    fn is_at_grouped_formula(&self) -> bool {
        self.is_at("(") && {
            let after = self.after_group(0);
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
        while COMPARISONS.contains(&self.peek(0).text) {
            let operator = self.advance();
            let right = self.list(Self::sum)?;
            if operator.text.starts_with("<<") || operator.text.starts_with(">>") {
                formula = formula.and(&self.lexicographic(&left, operator, &right)?)?;
            } else {
                for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
                    formula = formula.and(&self.compare(a, operator, b)?)?;
                }
            }
            left = right;
        }
        Ok(formula)
    }

    fn compare(&self, a: &Value, operator: Token, b: &Value) -> Result<Formula> {
        // isl reads `i/2 < j` as `i/2 + 1 <= j`, which is not what it says.
        if ["<", ">", "!="].contains(&operator.text) && !a.differs_by_integer(b)? {
            let message = format!("`{}` between fractions is ambiguous: multiply by the denominator", operator.text);
            return Err(self.error_at(operator, message));
        }
        a.compare(operator.text, b)
    }

    fn lexicographic(&self, left: &[Value], operator: Token, right: &[Value]) -> Result<Formula> {
        if left.len() != right.len() {
            return Err(self.error_at(operator, format!("`{}` needs lists of the same length", operator.text)));
        }
        let (mut formula, mut equal) = (Formula(Vec::new()), Formula::truth());
        for (position, (a, b)) in left.iter().zip(right).enumerate() {
            let text = if position + 1 == left.len() { &operator.text[1..] } else { &operator.text[..1] };
            formula = formula.or(equal.clone().and(&self.compare(a, Token { text, ..operator }, b)?)?)?;
            equal = equal.and(&a.compare("=", b)?)?;
        }
        Ok(formula)
    }
}
