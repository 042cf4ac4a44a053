//! SCoPs, dependences, schedules and loops, as text.

use super::{BUDGET, FunctionRecord, Report, ScopRecord};
use conure_passes::{Pass, PlanFile, Probe, Reordering, StageKind};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Result, budget};
use conure_scop_model::dependence::{Dependences, Kind, Precision};
use conure_scop_model::program::{Code, Proved};
use conure_scop_model::{LoopKind, Scop};
use regex_lite::{Captures, Regex};
use std::fmt::Write;

/// What to print of each SCoP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    Scops,
    Dependences,
    Plan,
    Schedule,
    Ast,
    Estimates,
    After(Pass),
}

impl Report {
    pub(crate) fn listings(&self, wanted: &[Listing]) -> String {
        let mut text = String::new();
        for ((function, nest), &listing) in
            self.scops().flat_map(|scop| wanted.iter().map(move |listing| (scop, listing)))
        {
            let last = nest.optimized.as_ref().map_or(&nest.scop, |new| &new.scop);
            let mut add = |title: &str, contents: &dyn Fn() -> Result<String>| {
                let contents = budget::with(BUDGET, contents).unwrap_or_else(|error| error.to_string());
                _ = writeln!(text, "=== {}: {title}\n{}\n", nest.scop.name, contents.trim_end());
            };
            match listing {
                Listing::Scops => add("as modelled", &|| Ok(format!("{}{}", nest.scop, legend(function, &nest.scop)))),
                Listing::Dependences => add("dependences", &|| dependences(&nest.scop)),
                Listing::Plan => {
                    if let Some(order) = &nest.journal.reordering {
                        let title = if nest.generated().is_some() { "plan" } else { "plan, not used" };
                        let entry = PlanFile::entry(
                            &function.function.name,
                            nest.journal.fingerprint,
                            &order.source,
                            &order.versions,
                        );
                        add(title, &|| Ok(entry.clone() + &ranges(nest)));
                    }
                }
                Listing::Estimates => {
                    for Probe { arguments, estimates, .. } in &nest.journal.probes {
                        let arguments: Vec<String> = arguments.iter().map(i64::to_string).collect();
                        let line = |(choice, estimate)| match choice {
                            0 => format!("original: {estimate}"),
                            _ => format!("version {choice}: {estimate}"),
                        };
                        add(&format!("estimates at {}", arguments.join(",")), &|| {
                            Ok(estimates.iter().enumerate().map(line).collect())
                        });
                    }
                }
                Listing::Schedule => add("schedule", &|| Ok(last.schedule_tree()?.to_string())),
                Listing::Ast => add("loops", &|| {
                    let code = nest
                        .optimized
                        .as_ref()
                        .map_or_else(|| last.program(), |new| Ok(new.checked.first().code.clone()))?;
                    Ok(loops(last, &code, nest.optimized.as_ref().and(nest.journal.reordering.as_ref())))
                }),
                Listing::After(Pass::Schedule | Pass::Flatten) => {
                    let result = nest.journal.reordering.iter().map(|order| order.result());
                    result.for_each(|scop| add("after scheduling", &|| Ok(scop.to_string())));
                }
                Listing::After(pass) => {
                    let stages = nest.journal.stages.iter().filter(|stage| stage.kind == StageKind::Pass(pass));
                    for scop in stages.filter_map(|stage| stage.result.as_ref()) {
                        add(&format!("after {}", pass.name()), &|| Ok(scop.to_string()));
                    }
                }
            }
        }
        text
    }
}

/// Comments that say which version runs at which sizes.
fn ranges(nest: &ScopRecord) -> String {
    let Some(new) = nest.generated() else { return String::new() };
    let text = new.checked.forecasts().map_or_else(String::new, ToString::to_string);
    // A plan names the parameters, and the guard the invariants behind them.
    let invariant = Regex::new(r"\bg[0-9]+\b").expect("the pattern is valid");
    let name = |found: &Captures| {
        let param = new.scop.params.iter().find(|(_, id)| id.to_string() == found[0]);
        param.map_or(found[0].to_owned(), |(name, _)| name.to_string())
    };
    invariant.replace_all(&text, name).lines().map(|line| format!("# {line}\n")).collect()
}

/// Which variable each parameter is.
pub(super) fn legend(FunctionRecord { function, names, .. }: &FunctionRecord, scop: &Scop) -> String {
    let line = |param: &str| Some(format!("// {param} is {}\n", names.of_param(function, scop, param)?));
    scop.params.keys().filter_map(|param| line(param)).collect()
}

fn dependences(scop: &Scop) -> Result<String> {
    let all = Dependences::compute(scop, Precision::Value)?;
    let kinds = [("flow", Kind::Flow), ("anti", Kind::Anti), ("output", Kind::Output)];
    kinds
        .iter()
        .map(|(name, kind)| Ok(format!("{name}: {}\n", all.relation(|dependence| dependence.kind == *kind)?)))
        .collect()
}

/// A SCoP's program as C-like loops around calls of its statements.
pub(super) fn loops(scop: &Scop, code: &Code, order: Option<&Reordering>) -> String {
    let mut printer = Printer { scop, order, text: String::new() };
    printer.code(code, 0);
    printer.text
}

struct Printer<'a> {
    scop: &'a Scop,
    /// What gave the SCoP its loops, if they are new.
    order: Option<&'a Reordering>,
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

    /// Calls a statement with its original counters.
    fn call(&mut self, level: usize, statement: usize, note: &str) {
        let called = &self.scop.statements[statement];
        let counters: Vec<Aff> = (0..called.dims()).map(Aff::dim).collect();
        let dims = self.order.and_then(|order| order.origin(statement)).map_or(&counters[..], |(_, dims)| dims);
        let arguments: Vec<String> = dims.iter().map(|dim| Expr::from_aff(dim).to_string()).collect();
        self.line(level, &format!("{}({});{note}", called.name(), arguments.join(", ")));
    }

    /// Sets the counters that have no loop.
    fn pin(&mut self, level: usize, values: &[Expr]) {
        let pinned = values
            .iter()
            .enumerate()
            .filter(|(depth, value)| !matches!(value, Expr::Counter(counter) if counter == depth));
        pinned.for_each(|(depth, value)| self.line(level, &format!("c{depth} = {value};")));
    }

    fn code(&mut self, code: &Code, level: usize) {
        match code {
            Code::Block(codes) => codes.iter().for_each(|code| self.code(code, level)),
            Code::Run(statement, arguments) => {
                self.pin(level, arguments);
                self.call(level, *statement, "");
            }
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
                    LoopKind::Doacross { .. } => " // on threads, as a doacross loop",
                    LoopKind::Stages { .. } => " // the stages of the doacross loop",
                    LoopKind::Independent => " // independent",
                    LoopKind::GpuBlocks => " // on the blocks of a GPU",
                    LoopKind::GpuThreads { .. } => " // on the threads of a block",
                    _ => "",
                };
                self.open(level, header.depth, (&header.lower, &header.upper), header.step, note);
                self.code(&header.body, level + 1);
                self.line(level, if self.scop.loops[header.id].has_barrier { "} // barrier" } else { "}" });
            }
            Code::Tile(tile, outer) => {
                self.pin(level, outer);
                for (inner, (lower, upper)) in tile.loops.iter().enumerate() {
                    self.open(level + inner, outer.len() + inner, (lower, upper), 1, "");
                }
                let (row, rows, lanes) = (outer.len() + tile.loops.len(), tile.shape.rows, tile.shape.lanes());
                let note = format!(
                    " // at once for c{row} < {rows} rows and c{} < {lanes} lanes, masked at the edges",
                    row + 1
                );
                tile.parts.iter().for_each(|part| self.call(level + tile.loops.len(), part.statement, &note));
                (0..tile.loops.len()).rev().for_each(|inner| self.line(level + inner, "}"));
            }
        }
    }
}
