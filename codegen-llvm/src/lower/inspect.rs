//! The step of the guard that tests the user's arrays. It has a function of its own, as it holds loops.

use super::body::Instance;
use super::frame::Frame;
use super::{LowerError, Result};
use crate::ffi::{Block, Value};
use conure_scop_model::LoopKind;
use conure_scop_model::guard::Inspection;
use conure_scop_model::program::Code;

impl Frame<'_> {
    /// Whether all instances pass the test.
    pub fn inspect(&self, inspection: &Inspection) -> Result<Value> {
        self.outline(".inspect", self.b.int(1), |frame| {
            let failed = frame.block();
            frame.test_each(inspection, &inspection.code, &[], failed)?;
            let passed = frame.b.current();
            frame.b.move_to_end(failed);
            frame.b.ret(Some(frame.b.bool(false)));
            frame.b.move_to_end(passed);
            Ok(frame.b.bool(true))
        })
    }

    fn test_each(&mut self, inspection: &Inspection, code: &Code, counters: &[Value], failed: Block) -> Result<()> {
        let within = |code| move |frame: &mut Self| frame.test_each(inspection, code, counters, failed);
        match code {
            Code::Block(codes) => codes.iter().try_for_each(|code| within(code)(self)),
            Code::If(condition, then, otherwise) => {
                self.if_else(self.condition(condition, counters)?, within(then), within(otherwise))
            }
            Code::For(header) => {
                let range = (self.expr(&header.lower, counters)?, self.expr(&header.upper, counters)?);
                self.count(range, header.step, LoopKind::Cold, |frame, counter| {
                    frame.test_each(inspection, &header.body, &frame.with_counter(counters, header, counter), failed)
                })
            }
            Code::Run(_, arguments) => {
                let dims = arguments.iter().map(|expr| self.expr(expr, counters)).collect::<Result<_>>()?;
                let values = self.statement(&inspection.test, &Instance::single(dims), None)?;
                let next = self.block();
                self.b.branch(self.b.freeze(*values.last().ok_or(LowerError::Invalid)?), next, failed);
                self.b.move_to_end(next);
                Ok(())
            }
            _ => Err(LowerError::Unsupported("a kind of loop")),
        }
    }
}
