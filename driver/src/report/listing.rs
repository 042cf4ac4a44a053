//! SCoPs, dependences, schedules and loops, as text.

use super::{BUDGET, FunctionRecord, Report};
use conure_passes::Pass;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Result, budget};
use conure_scop_model::dependence::{Dependences, Kind, Precision};
use conure_scop_model::program::Code;
use conure_scop_model::{LoopKind, Scop};
use std::fmt::Write;

/// What to print of each SCoP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    Scops,
    Dependences,
    Schedule,
    Ast,
    After(Pass),
}

impl Report {
    pub(crate) fn listings(&self, wanted: &[Listing]) -> String {
        let mut text = String::new();
        for ((function, own), &listing) in
            self.scops().flat_map(|scop| wanted.iter().map(move |listing| (scop, listing)))
        {
            let last = own.optimized.as_ref().map_or(&own.scop, |new| &new.scop);
            let mut add = |title: &str, contents: &dyn Fn() -> Result<String>| {
                let contents = budget::with(BUDGET, contents).unwrap_or_else(|error| error.to_string());
                _ = writeln!(text, "=== {}: {title}\n{}\n", own.scop.name, contents.trim_end());
            };
            match listing {
                Listing::Scops => add("as modelled", &|| Ok(format!("{}{}", own.scop, legend(function, &own.scop)))),
                Listing::Dependences => add("dependences", &|| dependences(&own.scop)),
                Listing::Schedule => add("schedule", &|| Ok(last.schedule_tree()?.to_string())),
                Listing::Ast => add("loops", &|| Ok(loops(last, &last.program()?))),
                Listing::After(Pass::Schedule | Pass::Flatten) => {
                    let result = own.journal.reordering.iter().map(|order| order.result());
                    result.for_each(|scop| add("after scheduling", &|| Ok(scop.to_string())));
                }
                Listing::After(pass) => {
                    let stages = own.journal.stages.iter().filter(|stage| stage.name == pass.name());
                    for scop in stages.filter_map(|stage| stage.result.as_ref()) {
                        add(&format!("after {}", pass.name()), &|| Ok(scop.to_string()));
                    }
                }
            }
        }
        text
    }
}

/// Which variable each parameter is.
pub(super) fn legend(FunctionRecord { function, names, .. }: &FunctionRecord, scop: &Scop) -> String {
    let line = |param: &str| Some(format!("// {param} is {}\n", names.of_param(function, scop, param)?));
    scop.params.keys().filter_map(|param| line(param)).collect()
}

fn dependences(scop: &Scop) -> Result<String> {
    let all = Dependences::compute(scop, Precision::Value)?;
    let kinds = [("flow", Kind::Flow), ("anti", Kind::Anti), ("output", Kind::Output)];
    kinds.iter().map(|(name, kind)| Ok(format!("{name}: {}\n", all.relation(|own| own.kind == *kind)?))).collect()
}

/// A SCoP's program as C-like loops around calls of its statements.
pub(super) fn loops(scop: &Scop, code: &Code) -> String {
    let mut printer = Printer { scop, text: String::new() };
    printer.code(code, 0);
    printer.text
}

struct Printer<'a> {
    scop: &'a Scop,
    text: String,
}

impl Printer<'_> {
    fn line(&mut self, level: usize, line: &str) {
        _ = writeln!(self.text, "{}{line}", "  ".repeat(level));
    }

    fn open(&mut self, level: usize, depth: usize, (lower, upper): (&Expr, &Expr), step: i64, note: &str) {
        let step = if step == 1 { "++".to_owned() } else { format!(" += {step}") };
        self.line(level, &format!("for (c{depth} = {lower}; c{depth} <= {upper}; c{depth}{step}) {{{note}"));
    }

    fn call(&mut self, level: usize, statement: usize, arguments: &[String]) {
        self.line(level, &format!("{}({});", self.scop.statements[statement].name(), arguments.join(", ")));
    }

    fn code(&mut self, code: &Code, level: usize) {
        let texts = |exprs: &[Expr]| exprs.iter().map(Expr::to_string).collect::<Vec<_>>();
        match code {
            Code::Block(codes) => codes.iter().for_each(|code| self.code(code, level)),
            Code::Run(statement, arguments) => self.call(level, *statement, &texts(arguments)),
            Code::If(condition, then, otherwise) => {
                self.line(level, &format!("if ({condition}) {{"));
                self.code(then, level + 1);
                if !matches!(&**otherwise, Code::Block(codes) if codes.is_empty()) {
                    self.line(level, "} else {");
                    self.code(otherwise, level + 1);
                }
                self.line(level, "}");
            }
            Code::For(header) => {
                let note = match self.scop.loops[header.id].kind {
                    LoopKind::Threads { .. } => " // on threads",
                    LoopKind::Independent => " // independent",
                    _ => "",
                };
                self.open(level, header.depth, (&header.lower, &header.upper), header.step, note);
                self.code(&header.body, level + 1);
                self.line(level, "}");
            }
            Code::Tile(tile, outer) => {
                let mut arguments = texts(outer);
                let pinned = arguments.iter().enumerate().filter(|(depth, value)| **value != format!("c{depth}"));
                pinned.for_each(|(depth, value)| self.line(level, &format!("c{depth} = {value};")));
                for (inner, (lower, upper)) in tile.loops.iter().enumerate() {
                    self.open(level + inner, arguments.len(), (lower, upper), 1, "");
                    arguments.push(format!("c{}", arguments.len()));
                }
                arguments.extend([tile.shape.rows, tile.shape.lanes()].map(|count| format!("0..{count}")));
                self.line(level + tile.loops.len(), "// a register tile of rows and lanes, masked at the edges");
                tile.parts.iter().for_each(|part| self.call(level + tile.loops.len(), part.statement, &arguments));
                (0..tile.loops.len()).rev().for_each(|inner| self.line(level + inner, "}"));
            }
            _ => {}
        }
    }
}
