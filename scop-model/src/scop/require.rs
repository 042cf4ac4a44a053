//! Turns conditions on the parameters into tests of the guard or the dispatch.

use super::Scop;
use crate::guard::{AssumptionKind, Condition, Definition, Formula, InvariantId};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Atom, Constraint, Error, Int, Name, Result, Set};
use indexmap::{IndexMap, IndexSet};

impl Formula {
    /// The formula for an expression in the parameters and the counters of a walk.
    pub fn from_expr(expr: &Expr, params: &IndexMap<Name, InvariantId>) -> Result<Formula> {
        let of = |expr: &Expr| Formula::from_expr(expr, params).map(Box::new);
        let all =
            |exprs: &[Expr]| exprs.iter().map(|expr| Formula::from_expr(expr, params)).collect::<Result<Vec<_>>>();
        let small = |value: &Int| value.to_i64().ok_or(Error::Unbounded);
        let times = |factor: &Int, value| Ok(Formula::Mul(Box::new(Formula::Constant(small(factor)?)), value));
        let unknown = || Error::Invalid(format!("the guard cannot evaluate {expr}"));
        Ok(match expr {
            Expr::Constant(value) => Formula::Constant(small(value)?),
            Expr::Param(name) => Formula::Signed(*params.get(name).ok_or_else(unknown)?),
            Expr::Counter(depth) => Formula::Counter(*depth),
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
    /// Has the guard test a condition on the parameters, as soon as they are known, and narrows the context to it.
    pub fn require(&mut self, condition: &Set, kind: AssumptionKind) -> Result<()> {
        if let Some(condition) = self.narrow(condition, kind == AssumptionKind::Profitable)? {
            self.guard.insert(&condition, kind);
        }
        Ok(())
    }

    /// Has the dispatch choose these loops only at some sizes, and narrows the context to them.
    pub fn serve_only(&mut self, sizes: &Set) -> Result<()> {
        let condition = self.narrow(sizes, true)?;
        self.dispatch.sizes.extend(condition);
        Ok(())
    }

    /// The tests for a condition, unless the context implies it. Alternatives that only bear on profit leave their
    /// hull as the context, which is simpler to generate code for.
    fn narrow(&mut self, condition: &Set, is_for_profit: bool) -> Result<Option<Condition>> {
        if self.context.is_subset(condition)? {
            return Ok(None);
        }
        let tests = match Formula::from_set(condition, &self.params)? {
            Formula::And(parts) => parts,
            whole => vec![whole],
        };
        let is_loose = is_for_profit && condition.disjunct_count() > 1;
        let shortcut = if is_loose { self.some_size_is_large(condition)? } else { None };
        let hull = if is_loose { &condition.simple_hull()? } else { condition };
        self.context = self.context.intersect(hull)?.remove_redundancies()?;
        Ok(Some(Condition { tests, shortcut }))
    }

    /// One comparison that all alternatives of `sizes` imply, if each bounds some parameter from below.
    fn some_size_is_large(&self, sizes: &Set) -> Result<Option<Formula>> {
        let lower_bound = |constraint: &Constraint| match constraint.aff.terms() {
            [(Atom::Param(name), factor)] if *factor == 1 => {
                Some((constraint.aff.constant_term().to_i64()?.checked_neg()?, *self.params.get(name)?))
            }
            _ => None,
        };
        let largest = |alternative: &Vec<Constraint>| alternative.iter().filter_map(lower_bound).max();
        let Some(bounds) = sizes.constraints()?.iter().map(largest).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let large: IndexSet<InvariantId> = bounds.iter().map(|&(_, id)| self.early_ceiling(id)).collect();
        let most = Box::new(Formula::Max(large.into_iter().map(Formula::Signed).collect()));
        Ok(bounds.iter().min().map(|&(least, _)| Formula::AtLeast(most, Box::new(Formula::Constant(least)))))
    }

    /// A value that is no less than `id`, and known sooner if that is a minimum.
    fn early_ceiling(&self, id: InvariantId) -> InvariantId {
        let Some(Definition::Exact(Formula::Min(operands))) = self.definition(id) else { return id };
        let plain =
            operands.iter().filter_map(|operand| if let Formula::Signed(id) = operand { Some(*id) } else { None });
        plain.min_by_key(|&operand| self.guard.defined_at(operand)).unwrap_or(id)
    }
}
