//! What the parser computes with: formulas in disjunctive normal form, and piecewise fractions.

use super::{MAX_CONJUNCTS, MAX_CONSTRAINTS, MAX_DISJUNCTS, within};
use crate::{Aff, Constraint, Int, Result};

/// A union of conjunctions.
#[derive(Clone)]
pub struct Formula(pub Vec<Vec<Constraint>>);

impl Formula {
    pub fn truth() -> Formula {
        Formula(vec![Vec::new()])
    }

    /// The number of constraints in all, and in the longest conjunction.
    fn size(&self) -> (usize, usize) {
        self.0
            .iter()
            .fold((0, 0), |(total, longest), conjunction| (total + conjunction.len(), longest.max(conjunction.len())))
    }

    pub fn and(mut self, other: &Formula) -> Result<Formula> {
        let (own, others) = (self.size(), other.size());
        within(self.0.len() * other.0.len(), MAX_DISJUNCTS, "the number of disjuncts")?;
        within(own.0 * other.0.len() + others.0 * self.0.len(), MAX_CONSTRAINTS, "the number of constraints")?;
        within(own.1 + others.1, MAX_CONJUNCTS, "the number of constraints in a disjunct")?;
        if let [conjunction] = &other.0[..] {
            self.0.iter_mut().for_each(|own| own.extend_from_slice(conjunction));
            return Ok(self);
        }
        Ok(Formula(self.0.iter().flat_map(|own| other.0.iter().map(move |other| [&own[..], other].concat())).collect()))
    }

    pub fn or(mut self, other: Formula) -> Result<Formula> {
        within(self.0.len() + other.0.len(), MAX_DISJUNCTS, "the number of disjuncts")?;
        within(self.size().0 + other.size().0, MAX_CONSTRAINTS, "the number of constraints")?;
        self.0.extend(other.0);
        Ok(self)
    }
}

impl From<Constraint> for Formula {
    fn from(constraint: Constraint) -> Formula {
        Formula(vec![vec![constraint]])
    }
}

/// `numerator / denominator`, where `condition` holds.
#[derive(Clone)]
pub struct Case {
    pub condition: Formula,
    pub numerator: Aff,
    pub denominator: Int,
}

/// The value of an expression: cases with disjoint conditions.
#[derive(Clone)]
pub struct Value(pub Vec<Case>);

impl From<Aff> for Value {
    fn from(numerator: Aff) -> Value {
        Value(vec![Case { condition: Formula::truth(), numerator, denominator: Int::ONE }])
    }
}

impl Value {
    /// The numerator and denominator, if this is one constant.
    pub fn as_constant(&self) -> Option<(Int, Int)> {
        let [case] = &self.0[..] else { return None };
        if !case.condition.0.iter().any(Vec::is_empty) {
            return None;
        }
        Some((case.numerator.as_constant()?.clone(), case.denominator.clone()))
    }

    /// The value with each numerator and denominator changed.
    pub fn map(mut self, change: impl Fn(Aff, Int) -> (Aff, Int)) -> Value {
        for case in &mut self.0 {
            (case.numerator, case.denominator) = change(std::mem::take(&mut case.numerator), case.denominator.clone());
        }
        self
    }

    pub fn negated(self) -> Value {
        self.map(|numerator, denominator| (-numerator, denominator))
    }

    pub fn floor(self) -> Value {
        self.map(|numerator, denominator| (numerator.floor_div(denominator), Int::ONE))
    }

    pub fn times(self, factor: &Int, divisor: &Int) -> Value {
        self.map(|numerator, denominator| (numerator * factor, denominator * divisor))
    }

    /// Each pair of cases: their common condition, and the two numerators over a common denominator.
    fn pairs(&self, other: &Value) -> Result<Vec<(Formula, Aff, Aff, Int)>> {
        within(self.0.len() * other.0.len(), MAX_DISJUNCTS, "the number of disjuncts")?;
        let pair = |a: &Case, b: &Case| {
            let denominator = a.denominator.lcm(&b.denominator);
            let scaled = |case: &Case| &case.numerator * &denominator.floor_div(&case.denominator);
            Ok((a.condition.clone().and(&b.condition)?, scaled(a), scaled(b), denominator.clone()))
        };
        self.0.iter().flat_map(|a| other.0.iter().map(move |b| pair(a, b))).collect()
    }

    pub fn plus(&self, other: &Value) -> Result<Value> {
        let sum = |(condition, a, b, denominator): (_, Aff, Aff, _)| Case { condition, numerator: a + b, denominator };
        Ok(Value(self.pairs(other)?.into_iter().map(sum).collect()))
    }

    pub fn min(&self, other: &Value) -> Result<Value> {
        let mut cases = Vec::new();
        for (condition, a, b, denominator) in self.pairs(other)? {
            for (is_least, numerator) in [(a.at_most(&b), a.clone()), (b.less_than(&a), b)] {
                cases.push(Case {
                    condition: condition.clone().and(&is_least.into())?,
                    numerator,
                    denominator: denominator.clone(),
                });
            }
        }
        Ok(Value(cases))
    }

    /// The value where `condition` holds.
    pub fn only_where(self, condition: &Formula) -> Result<Vec<Case>> {
        self.0.into_iter().map(|case| Ok(Case { condition: case.condition.and(condition)?, ..case })).collect()
    }

    /// Whether the difference from `other` is plainly an integer.
    pub fn differs_by_integer(&self, other: &Value) -> Result<bool> {
        if self.0.iter().chain(&other.0).all(|case| case.denominator == 1) {
            return Ok(true);
        }
        Ok(self.pairs(other)?.into_iter().all(|(_, a, b, denominator)| (a - b).modulo(denominator) == Aff::default()))
    }

    pub fn compare(&self, operator: &str, other: &Value) -> Result<Formula> {
        let mut formula = Formula(Vec::new());
        for (condition, a, b, _) in self.pairs(other)? {
            let holds = match operator {
                "<" => a.less_than(b).into(),
                "<=" => a.at_most(b).into(),
                ">" => a.greater_than(b).into(),
                ">=" => a.at_least(b).into(),
                "=" => a.equals(b).into(),
                _ => Formula(vec![vec![a.less_than(&b)], vec![a.greater_than(b)]]),
            };
            formula = formula.or(condition.and(&holds)?)?;
        }
        Ok(formula)
    }
}
