//! The tests of the data on which the rows of a tile run.

use super::geometry::Geometry;
use crate::ffi::Value;
use crate::lower::body::{Instance, statement};
use crate::lower::error::Result;
use crate::lower::scalar::arithmetic::all;
use conure_scop_model::program::Gate;

/// Emits `open` for where the test holds in all rows. Elsewhere `alone` runs each row in which it does.
pub(super) fn emit(
    geometry: Geometry,
    gate: &Gate,
    outer: &[Value],
    open: impl Fn() -> Result,
    alone: impl Fn(Value) -> Result,
) -> Result {
    let (f, rows) = (geometry.eval.f, geometry.tile.shape.rows);
    let b = &f.b;
    // Whether a row has instances, and whether it then passes the test.
    let test = |row: Value| -> Result<[Value; 2]> {
        let mut dims = outer.to_vec();
        dims.resize(geometry.row, b.i64(0));
        dims.push(row);
        let runs = geometry.runs(&dims, 0, &gate.rows)?;
        let at = Instance::single([dims, vec![b.i64(0)]].concat());
        let holds = || Ok(*statement(geometry.memory(), &gate.test, &at)?.last().expect("a test has a value"));
        Ok([runs, f.value_when(runs, holds)?])
    };
    let tests = (0..rows).map(|row| test(b.i64(row.into()))).collect::<Result<Vec<_>>>()?;
    let passes = |&[runs, holds]: &[Value; 2]| b.select(runs, holds, b.bool(true));
    let any_holds = tests.iter().fold(b.bool(false), |any, &[_, holds]| b.or(any, holds));
    f.when(any_holds, || match gate.varies_by_row {
        false => open(),
        true => f.if_else(all(b, tests.iter().map(passes)), |is_open| match is_open {
            true => open(),
            false => f.count_cold(f.below(rows), 1, |row| f.when(test(row)?[1], || alone(row))),
        }),
    })
}
