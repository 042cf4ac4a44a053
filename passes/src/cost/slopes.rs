//! How far bounds and subscripts move when the counters do.

use conure_polyhedra::ast::Expr;
use conure_scop_model::Index;

/// No tile is so long. A bound that moves further is [steep](crate::ragged), and holds in one row alone.
const LONGEST_STEP: f64 = 16384.0;

fn steepest(slopes: impl Iterator<Item = f64>) -> f64 {
    slopes.fold(0.0, |steepest, slope| if slope.abs() > f64::abs(steepest) { slope } else { steepest })
}

/// The mean change of an expression where the counters change by `direction`. Of a minimum or a maximum, the operand that
/// moves counts, as a tile is seldom the last.
pub(super) fn of_expr(expr: &Expr, direction: &[f64]) -> f64 {
    let (of, real) = (
        |expr: &Expr| of_expr(expr, direction),
        |int: &conure_polyhedra::Int| int.to_i64().map_or(f64::MAX, |it| it as f64),
    );
    match expr {
        Expr::Counter(depth) => direction.get(*depth).copied().unwrap_or_default(),
        Expr::Add(left, right) => of(left) + of(right),
        Expr::Sub(left, right) => of(left) - of(right),
        Expr::Scale(factor, scaled) => real(factor) * of(scaled),
        Expr::FloorDiv(dividend, divisor) => of(dividend) / real(divisor),
        Expr::Min(all) | Expr::Max(all) => steepest(all.iter().map(of).filter(|slope| slope.abs() < LONGEST_STEP)),
        Expr::Select(_, then, otherwise) => steepest([then, otherwise].into_iter().map(|arm| of(arm))),
        _ => 0.0,
    }
}

pub(super) fn of_index(index: &Index, direction: &[f64]) -> f64 {
    let values = index.cases.iter().map(|(_, value)| value).chain([&index.otherwise]);
    steepest(values.map(|value| of_expr(&Expr::from_aff(value), direction)))
}

/// That of the range between two bounds, which moves only if both do.
pub(super) fn of_range(lower: &Expr, upper: &Expr, direction: &[f64]) -> f64 {
    let [lower, upper] = [lower, upper].map(|bound| of_expr(bound, direction));
    if lower * upper > 0.0 { lower.signum() * lower.abs().min(upper.abs()) } else { 0.0 }
}
