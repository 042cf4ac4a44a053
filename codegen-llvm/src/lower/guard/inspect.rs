//! The step of the guard that tests the user's arrays. It has a separate function, as it holds loops.

use crate::ffi::{Block, Value};
use crate::lower::body::{Instance, Memory, statement};
use crate::lower::error::Result;
use crate::lower::scalar::Evaluator;
use conure_scop_model::Body;
use conure_scop_model::guard::Inspection;
use conure_scop_model::program::Code;

/// Whether all instances pass the test.
pub(super) fn all_pass(eval: Evaluator, inspection: &Inspection) -> Result<Value> {
    eval.environment.outline(eval.f, ".inspect", eval.f.b.int(1), |f, environment| {
        let (b, failed) = (&f.b, f.block());
        test_each(Evaluator { f, environment: &environment }, &inspection.test.body, &inspection.code, &[], failed)?;
        let passed = b.current();
        b.move_to_end(failed);
        b.ret(Some(b.bool(false)));
        b.move_to_end(passed);
        Ok(b.bool(true))
    })
}

fn test_each(eval: Evaluator, test: &Body, code: &Code, counters: &[Value], failed: Block) -> Result {
    let f = eval.f;
    match code {
        Code::Block(codes) => codes.iter().try_for_each(|code| test_each(eval, test, code, counters, failed)),
        Code::If(condition, then, otherwise) => f.if_else(eval.condition(condition, counters)?, |holds| {
            test_each(eval, test, if holds { then } else { otherwise }, counters, failed)
        }),
        Code::For(header) => f.count_cold(eval.range(header, counters)?, header.step, |counter| {
            test_each(eval, test, &header.body, &eval.with_counter(counters, header, counter), failed)
        }),
        Code::Run(_, arguments) => {
            let values = statement(Memory::new(eval), test, &Instance::single(eval.exprs(arguments, counters)?))?;
            let next = f.block();
            f.b.branch(f.b.freeze(*values.last().expect("a test ends with its result")), next, failed);
            f.b.move_to_end(next);
            Ok(())
        }
        Code::Tile(..) => unreachable!("an inspection runs in the original's order"),
    }
}
