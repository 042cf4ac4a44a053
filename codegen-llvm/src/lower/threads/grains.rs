//! Loops whose tiles may be cut. The team shares out their grains, in place of their iterations.

use crate::ffi::Value;
use crate::lower::environment::Environment;
use crate::lower::error::Result;
use crate::lower::function::Range;
use crate::lower::scalar::Evaluator;
use crate::lower::scalar::arithmetic::{floor_div, min};
use conure_scop_model::program::Division;

/// The grains of one run of a loop.
pub(super) struct Grains<'a> {
    pub division: &'a Division,
    /// It starts with a tile, so that chunks of whole tiles cut none.
    pub range: Range,
}

impl<'a> Grains<'a> {
    /// For the tiles in a range.
    pub fn new(eval: Evaluator, division: &'a Division, tiles: Range, counters: &[Value]) -> Result<Grains<'a>> {
        let (first, last) = parts(eval, tiles, division.grains);
        Ok(Grains { division, range: (first, min(&eval.f.b, [last, eval.expr(&division.last, counters)?])) })
    }

    /// The environment in which only the grains of a chunk run, and the tiles that hold them.
    pub fn narrow(&self, eval: Evaluator, chunk: Range) -> (Environment, Range) {
        let narrowed = self.division.loops.iter().map(|(&id, &each)| (id, parts(eval, chunk, each))).collect();
        let tile = |grain| floor_div(&eval.f.b, grain, self.division.grains);
        (Environment { narrowed, ..eval.environment.clone() }, (tile(chunk.0), tile(chunk.1)))
    }
}

/// The numbers of the parts of a range of things, where each has so many.
fn parts(eval: Evaluator, (first, last): Range, each: i64) -> Range {
    let b = &eval.f.b;
    (b.mul(first, b.i64(each)), b.add(b.mul(last, b.i64(each)), b.i64(each - 1)))
}
