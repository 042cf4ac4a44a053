//! Turns conditions on the parameters into tests of the guard.

use super::Scop;
use crate::guard::{Assumption, AssumptionKind, Formula, InvariantId, Step};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Error, Int, Name, Result, Set};
use indexmap::IndexMap;

impl Formula {
    /// The formula for an expression in the parameters alone.
    pub(crate) fn from_expr(expr: &Expr, params: &IndexMap<Name, InvariantId>) -> Result<Formula> {
        let of = |expr: &Expr| Formula::from_expr(expr, params).map(Box::new);
        let all =
            |exprs: &[Expr]| exprs.iter().map(|expr| Formula::from_expr(expr, params)).collect::<Result<Vec<_>>>();
        let small = |value: &Int| value.to_i64().ok_or(Error::Unbounded);
        let times = |factor: &Int, value| Ok(Formula::Mul(Box::new(Formula::Constant(small(factor)?)), value));
        let unknown = || Error::Invalid(format!("the guard cannot evaluate {expr}"));
        Ok(match expr {
            Expr::Constant(value) => Formula::Constant(small(value)?),
            Expr::Param(name) => Formula::Signed(*params.get(name).ok_or_else(unknown)?),
            Expr::Counter(_) => return Err(unknown()),
            Expr::Add(left, right) => Formula::Add(of(left)?, of(right)?),
            Expr::Sub(left, right) => Formula::Sub(of(left)?, of(right)?),
            Expr::Scale(factor, value) => times(factor, of(value)?)?,
            Expr::FloorDiv(value, divisor) => Formula::FloorDiv(of(value)?, small(divisor)?),
            Expr::Mod(value, divisor) => {
                let quotient = Box::new(Formula::FloorDiv(of(value)?, small(divisor)?));
                Formula::Sub(of(value)?, Box::new(times(divisor, quotient)?))
            }
            Expr::Min(values) => Formula::Min(all(values)?),
            Expr::Max(values) => Formula::Max(all(values)?),
            Expr::Select(condition, then, otherwise) => Formula::Select(of(condition)?, of(then)?, of(otherwise)?),
            Expr::AtLeast(left, right) => Formula::AtLeast(of(left)?, of(right)?),
            Expr::Equal(left, right) => Formula::Equal(of(left)?, of(right)?),
            Expr::And(parts) => Formula::And(all(parts)?),
            Expr::Or(parts) => Formula::Or(all(parts)?),
        })
    }

    /// The formula that is true of the parameter values in a set.
    pub fn from_set(set: &Set, params: &IndexMap<Name, InvariantId>) -> Result<Formula> {
        Formula::from_expr(&Expr::from_set(set)?, params)
    }
}

impl Scop {
    /// Has the guard test a condition on the parameters, as soon as they are known, and narrows the
    /// context to it. Alternatives that only bear on profit leave their hull, which is simpler to generate code for.
    pub fn require(&mut self, condition: &Set, kind: AssumptionKind) -> Result<()> {
        if self.context.is_subset(condition)? {
            return Ok(());
        }
        let tests = match Formula::from_set(condition, &self.params)? {
            Formula::And(parts) => parts,
            whole => vec![whole],
        };
        for test in tests.into_iter().rev() {
            let test = Step::Require(test, Assumption { kind, location: None });
            let inputs = test.inputs();
            let last_needed =
                self.guard.steps.iter().rposition(|step| matches!(step, Step::Define(id, _) if inputs.contains(id)));
            self.guard.steps.insert(last_needed.map_or(0, |at| at + 1), test);
        }
        let is_loose = kind == AssumptionKind::Profitable && condition.disjunct_count() > 1;
        let hull = if is_loose { &condition.simple_hull()? } else { condition };
        self.context = self.context.intersect(hull)?.remove_redundancies()?;
        Ok(())
    }
}
