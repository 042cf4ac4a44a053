//! Plain loops and conditions, around whatever the caller makes of each statement.

use super::Evaluator;
use crate::ffi::Value;
use crate::lower::error::Result;
use conure_scop_model::program::Code;

/// What is done for a statement, given its index and its arguments.
type Each<'a> = &'a dyn Fn(usize, Vec<Value>) -> Result;

/// Emits code that has no register tile.
pub fn walk(eval: Evaluator, code: &Code, counters: &[Value], each: Each) -> Result {
    let f = eval.f;
    match code {
        Code::Block(codes) => codes.iter().try_for_each(|code| walk(eval, code, counters, each)),
        Code::If(test, then, otherwise) => f.if_else(eval.condition(test, counters)?, |holds| {
            walk(eval, if holds { then } else { otherwise }, counters, each)
        }),
        Code::For(header) => f.count(eval.range(header, counters)?, header.step, f.open_loop_id(&[]), |counter| {
            walk(eval, &header.body, &eval.with_counter(counters, header, counter), each)
        }),
        Code::Run(index, arguments) => each(*index, eval.exprs(arguments, counters)?),
        Code::Tile(..) => unreachable!("a register tile has loops of its own kind"),
    }
}
