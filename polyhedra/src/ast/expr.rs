//! The expressions of generated loops.

use crate::{Aff, Atom, Constraint, Int, Name, PwAff, Result, Set};

/// An integer expression. Truth values are 0 and 1.
#[doc(alias("isl_ast_expr", "ast_expr"))]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A constant.
    Constant(Int),
    /// A parameter.
    Param(Name),
    /// The counter of the enclosing loop with this depth.
    Counter(usize),
    /// A sum.
    Add(Box<Expr>, Box<Expr>),
    /// A difference.
    Sub(Box<Expr>, Box<Expr>),
    /// A multiple.
    Scale(Int, Box<Expr>),
    /// A quotient by a positive constant, rounded down.
    FloorDiv(Box<Expr>, Int),
    /// The remainder of that division, which is never negative.
    Mod(Box<Expr>, Int),
    /// The least of one or more values.
    Min(Vec<Expr>),
    /// The greatest of one or more values.
    Max(Vec<Expr>),
    /// The second value if the first is true, or else the third.
    Select(Box<Expr>, Box<Expr>, Box<Expr>),
    /// Whether the first value is at least the second.
    AtLeast(Box<Expr>, Box<Expr>),
    /// Whether the values are equal.
    Equal(Box<Expr>, Box<Expr>),
    /// Whether all are true, as they are if there are none.
    And(Vec<Expr>),
    /// Whether any is true.
    Or(Vec<Expr>),
}

impl Expr {
    /// The value of `aff`, whose dimension `k` is the counter at depth `k`.
    pub fn from_aff(aff: &Aff) -> Expr {
        Expr::sum(aff.terms().iter().map(|(atom, factor)| (atom, factor.clone())), aff.constant_term().clone())
    }

    /// Whether the counters are a point of `set`.
    #[doc(alias = "expr_from_set")]
    pub fn from_set(set: &Set) -> Result<Expr> {
        let all = |constraints: Vec<Constraint>| {
            Expr::joined(constraints.iter().map(|c| Expr::comparison(&c.aff, c.is_equality)).collect(), Expr::And)
        };
        Ok(Expr::joined(set.constraints()?.into_iter().map(all).collect(), Expr::Or))
    }

    /// The value of `function` where it has one. The last piece is not tested, and no piece at all gives zero.
    #[doc(alias = "expr_from_pw_aff")]
    pub fn from_pw_aff(function: &PwAff) -> Result<Expr> {
        let Some(((_, last), others)) = function.pieces().split_last() else { return Ok(Expr::Constant(Int::ZERO)) };
        others.iter().rev().try_fold(Expr::from_aff(last), |otherwise, (set, aff)| {
            Ok(Expr::Select(Expr::from_set(set)?.into(), Expr::from_aff(aff).into(), otherwise.into()))
        })
    }

    /// The expression with `values[k]` in place of the counter at depth `k`. Deeper counters stay.
    pub fn with_counters(&self, values: &[Expr]) -> Expr {
        let one = |expr: &Expr| Box::new(expr.with_counters(values));
        let each = |exprs: &[Expr]| exprs.iter().map(|expr| expr.with_counters(values)).collect();
        match self {
            Expr::Constant(_) | Expr::Param(_) => self.clone(),
            Expr::Counter(depth) => values.get(*depth).unwrap_or(self).clone(),
            Expr::Add(a, b) => Expr::Add(one(a), one(b)),
            Expr::Sub(a, b) => Expr::Sub(one(a), one(b)),
            Expr::Scale(factor, a) => Expr::Scale(factor.clone(), one(a)),
            Expr::FloorDiv(a, divisor) => Expr::FloorDiv(one(a), divisor.clone()),
            Expr::Mod(a, divisor) => Expr::Mod(one(a), divisor.clone()),
            Expr::Min(all) => Expr::Min(each(all)),
            Expr::Max(all) => Expr::Max(each(all)),
            Expr::Select(test, a, b) => Expr::Select(one(test), one(a), one(b)),
            Expr::AtLeast(a, b) => Expr::AtLeast(one(a), one(b)),
            Expr::Equal(a, b) => Expr::Equal(one(a), one(b)),
            Expr::And(all) => Expr::And(each(all)),
            Expr::Or(all) => Expr::Or(each(all)),
        }
    }

    /// The expression as an [`Aff`] over the counters, if it has no comparison, choice, minimum or maximum.
    pub fn to_aff(&self) -> Option<Aff> {
        Some(match self {
            Expr::Constant(value) => Aff::constant(value),
            Expr::Param(name) => Aff::param(name),
            Expr::Counter(depth) => Aff::dim(*depth),
            Expr::Add(a, b) => a.to_aff()? + b.to_aff()?,
            Expr::Sub(a, b) => a.to_aff()? - b.to_aff()?,
            Expr::Scale(factor, a) => a.to_aff()? * factor,
            Expr::FloorDiv(a, divisor) => a.to_aff()?.floor_div(divisor),
            Expr::Mod(a, divisor) => a.to_aff()?.modulo(divisor),
            _ => return None,
        })
    }

    /// The expressions directly inside this one.
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Expr::Constant(_) | Expr::Param(_) | Expr::Counter(_) => Vec::new(),
            Expr::Scale(_, a) | Expr::FloorDiv(a, _) | Expr::Mod(a, _) => vec![a],
            Expr::Add(a, b) | Expr::Sub(a, b) | Expr::AtLeast(a, b) | Expr::Equal(a, b) => vec![a, b],
            Expr::Select(a, b, c) => vec![a, b, c],
            Expr::Min(all) | Expr::Max(all) | Expr::And(all) | Expr::Or(all) => all.iter().collect(),
        }
    }

    /// The value, or `None` if a counter or a parameter has none.
    pub fn eval(&self, counters: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Option<Int> {
        let value = |expr: &Expr| expr.eval(counters, param);
        let truth = |holds: bool| Int::from(i64::from(holds));
        Some(match self {
            Expr::Constant(constant) => constant.clone(),
            Expr::Param(name) => param(name)?,
            Expr::Counter(depth) => counters.get(*depth)?.clone(),
            Expr::Add(a, b) => value(a)? + value(b)?,
            Expr::Sub(a, b) => value(a)? - value(b)?,
            Expr::Scale(factor, a) => factor * value(a)?,
            Expr::FloorDiv(_, divisor) | Expr::Mod(_, divisor) if !divisor.is_positive() => return None,
            Expr::FloorDiv(a, divisor) => value(a)?.floor_div(divisor),
            Expr::Mod(a, divisor) => value(a)?.floor_mod(divisor),
            Expr::Min(all) => all.iter().map(value).reduce(|a, b| Some(a?.min(b?)))??,
            Expr::Max(all) => all.iter().map(value).reduce(|a, b| Some(a?.max(b?)))??,
            Expr::Select(test, then, otherwise) => value(if value(test)?.is_zero() { otherwise } else { then })?,
            Expr::AtLeast(a, b) => truth(value(a)? >= value(b)?),
            Expr::Equal(a, b) => truth(value(a)? == value(b)?),
            Expr::And(all) => truth(all.iter().try_fold(true, |holds, a| Some(holds && !value(a)?.is_zero()))?),
            Expr::Or(all) => truth(all.iter().try_fold(false, |holds, a| Some(holds || !value(a)?.is_zero()))?),
        })
    }

    /// `join(parts)`, or the only part.
    pub(super) fn joined(mut parts: Vec<Expr>, join: fn(Vec<Expr>) -> Expr) -> Expr {
        if parts.len() == 1 { parts.remove(0) } else { join(parts) }
    }

    /// What is added comes before what is subtracted.
    fn sum<'a>(terms: impl Iterator<Item = (&'a Atom, Int)> + Clone, mut constant: Int) -> Expr {
        let scaled = |factor: Int, atom: &Atom| {
            let atom = match atom {
                Atom::Param(name) => Expr::Param(name.clone()),
                Atom::Dim(depth) => Expr::Counter(*depth),
                Atom::Floor(floor) => {
                    Expr::FloorDiv(Expr::from_aff(&floor.numerator).into(), floor.denominator.clone())
                }
            };
            if factor == 1 { atom } else { Expr::Scale(factor, atom.into()) }
        };
        let added = terms.clone().filter(|(_, factor)| factor.is_positive()).map(|(atom, factor)| scaled(factor, atom));
        let mut sum = added.reduce(|a, b| Expr::Add(a.into(), b.into()));
        if sum.is_none() && !constant.is_zero() {
            sum = Some(Expr::Constant(std::mem::take(&mut constant)));
        }
        for (atom, factor) in terms.filter(|(_, factor)| factor.is_negative()) {
            sum = Some(match sum {
                Some(sum) => Expr::Sub(sum.into(), scaled(-factor, atom).into()),
                None => scaled(factor, atom),
            });
        }
        match sum {
            None => Expr::Constant(constant),
            Some(sum) if constant.is_zero() => sum,
            Some(sum) if constant.is_negative() => Expr::Sub(sum.into(), Expr::Constant(-constant).into()),
            Some(sum) => Expr::Add(sum.into(), Expr::Constant(constant).into()),
        }
    }

    /// `aff >= 0` or `aff = 0`, with no negative term on either side.
    pub(super) fn comparison(aff: &Aff, is_equality: bool) -> Expr {
        let side = |sign: i64| {
            aff.terms()
                .iter()
                .map(move |(atom, factor)| (atom, factor * sign))
                .filter(|(_, factor)| factor.is_positive())
        };
        let constant = aff.constant_term();
        let is_on_left = side(1).next().is_none() || (constant.is_positive() && side(-1).next().is_some());
        let (left, right) = if is_on_left { (constant.clone(), Int::ZERO) } else { (Int::ZERO, -constant) };
        let compare = if is_equality { Expr::Equal } else { Expr::AtLeast };
        compare(Expr::sum(side(1), left).into(), Expr::sum(side(-1), right).into())
    }

    /// `offset + step * floor(numerator / denominator)`, with the numerator as it is given if a division remains.
    pub(super) fn rounded(offset: &Aff, step: &Int, numerator: &Aff, denominator: &Int) -> Expr {
        if numerator.terms().iter().all(|(_, factor)| factor.floor_mod(denominator).is_zero()) {
            return Expr::from_aff(&offset.add_scaled(step, &numerator.floor_div(denominator)));
        }
        let quotient = Expr::FloorDiv(Expr::from_aff(numerator).into(), denominator.clone());
        let multiple = if *step == 1 { quotient } else { Expr::Scale(step.clone(), quotient.into()) };
        if *offset == Aff::default() { multiple } else { Expr::Add(multiple.into(), Expr::from_aff(offset).into()) }
    }
}
