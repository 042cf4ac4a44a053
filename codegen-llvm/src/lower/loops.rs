//! The loops function: the SCoP's program.

use super::body::Instance;
use super::frame::Frame;
use super::threads::threshold;
use super::{LowerError, Result};
use crate::ffi::Value;
use conure_polyhedra::ast::Expr;
use conure_scop_model::LoopKind;
use conure_scop_model::program::{Code, For};

fn has_loops(code: &Code) -> bool {
    match code {
        Code::Block(codes) => codes.iter().any(has_loops),
        Code::If(_, then, otherwise) => has_loops(then) || has_loops(otherwise),
        Code::Run(..) => false,
        _ => true,
    }
}

impl Frame<'_> {
    pub fn code(&mut self, code: &Code, counters: &[Value]) -> Result<()> {
        let values = |frame: &Self, exprs: &[Expr]| {
            exprs.iter().map(|expr| frame.expr(expr, counters)).collect::<Result<Vec<_>>>()
        };
        match code {
            Code::Block(codes) => codes.iter().try_for_each(|code| self.code(code, counters)),
            Code::If(condition, then, otherwise) => {
                let condition = self.condition(condition, counters)?;
                self.if_else(condition, |frame| frame.code(then, counters), |frame| frame.code(otherwise, counters))
            }
            Code::For(header) => match threshold(self.unit.scop, code) {
                Some(min_work) => self.on_team(code, min_work),
                None => {
                    let range = (self.expr(&header.lower, counters)?, self.expr(&header.upper, counters)?);
                    self.iterate(header, range, self.unit.scop.loops[header.id].kind, counters)
                }
            },
            Code::Run(statement, arguments) => self
                .statement(&self.unit.scop.statements[*statement], &Instance::single(values(self, arguments)?), None)
                .map(drop),
            Code::Tile(tile, arguments) => self.tile(tile, &values(self, arguments)?),
            _ => Err(LowerError::Unsupported("a kind of loop")),
        }
    }

    /// Runs the iterations of a loop that lie in `range`.
    pub fn iterate(&mut self, header: &For, range: (Value, Value), kind: LoopKind, counters: &[Value]) -> Result<()> {
        self.pragmas.clone_from(&self.unit.scop.loops[header.id].attributes);
        // LLVM has nothing to gain on an outer loop, so it is treated as a cold one.
        let is_outer = has_loops(&header.body) && self.pragmas.is_empty();
        self.has_open_loop |= !self.pragmas.is_empty() || (!is_outer && kind != LoopKind::Cold);
        self.count(range, header.step, if is_outer { LoopKind::Cold } else { kind }, |frame, counter| {
            if let LoopKind::Stages { gap } = kind {
                frame.enter_stage(counter, gap);
            }
            frame.code(&header.body, &frame.with_counter(counters, header, counter))
        })
    }

    /// Ends a function of loops.
    pub fn finish(&self, result: Option<Value>) {
        self.b.ret(result);
        if !self.has_open_loop {
            self.b.add_string_attribute(self.function, crate::finished::MARK, "");
        }
    }

    /// The counters inside a loop. Those of outer loops with a single iteration are never used.
    pub fn with_counter(&self, outer: &[Value], header: &For, counter: Value) -> Vec<Value> {
        let mut counters = outer.to_vec();
        counters.resize(header.depth, self.b.i64(0));
        counters.push(counter);
        counters
    }
}
