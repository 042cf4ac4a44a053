//! Estimates, at run time, whether loops have enough work for threads.

use super::frame::Frame;
use super::{LowerError, Result};
use crate::ffi::Value;
use conure_polyhedra::ast::Expr;
use conure_scop_model::LoopKind;
use conure_scop_model::program::Code;

impl Frame<'_> {
    /// Estimates the operations that `code` runs, from the middle iteration of each loop.
    pub fn work(&self, code: &Code, counters: &[Value]) -> Result<Value> {
        self.estimate(code, counters, false)
    }

    /// Estimates those that lie between the starts of two iterations of a pipeline with this body.
    pub fn lead(&self, body: &Code, counters: &[Value]) -> Result<Value> {
        self.estimate(body, counters, true)
    }

    fn estimate(&self, code: &Code, counters: &[Value], only_lead: bool) -> Result<Value> {
        let (b, statements) = (&self.b, &self.unit.scop.statements);
        let middle_and_trips = |(lower, upper): (&Expr, &Expr), step, counters: &[Value]| {
            let (lower, upper) = (self.expr(lower, counters)?, self.expr(upper, counters)?);
            let span = self.extreme("smax", [b.sub(upper, lower), b.i64(0)])?;
            Ok((b.add(lower, self.floor_div(span, 2)), b.add(self.floor_div(span, step), b.i64(1))))
        };
        match code {
            Code::Block(codes) => {
                codes.iter().try_fold(b.i64(0), |sum, code| Ok(b.add(sum, self.estimate(code, counters, only_lead)?)))
            }
            Code::If(_, then, otherwise) => {
                Ok(b.add(self.estimate(then, counters, only_lead)?, self.estimate(otherwise, counters, only_lead)?))
            }
            Code::For(header) => {
                let (middle, trips) = middle_and_trips((&header.lower, &header.upper), header.step, counters)?;
                let trips = match self.unit.scop.loops[header.id].kind {
                    _ if !only_lead => trips,
                    LoopKind::Stages { gap } => self.extreme("smin", [trips, b.i64(i64::from(gap) + 1)])?,
                    _ => return Ok(b.i64(0)),
                };
                Ok(b.mul(trips, self.work(&header.body, &self.with_counter(counters, header, middle))?))
            }
            _ if only_lead => Ok(b.i64(0)),
            Code::Run(statement, _) => Ok(b.i64(statements[*statement].body.len() as i64)),
            Code::Tile(tile, arguments) => {
                let nodes: usize = tile.parts.iter().map(|part| statements[part.statement].body.len()).sum();
                let mut work = b.i64(nodes as i64 * i64::from(tile.shape.rows * tile.shape.vectors));
                let mut dims = arguments.iter().map(|expr| self.expr(expr, counters)).collect::<Result<Vec<_>>>()?;
                for (lower, upper) in &tile.loops {
                    let (middle, trips) = middle_and_trips((lower, upper), 1, &dims)?;
                    dims.push(middle);
                    work = b.mul(work, trips);
                }
                Ok(work)
            }
            _ => Err(LowerError::Unsupported("a kind of loop")),
        }
    }
}
