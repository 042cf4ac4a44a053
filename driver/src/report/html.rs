//! An explanation as one page that needs no other file and runs no script.

use super::explain::loop_name;
use super::{BUDGET, Explanation, FunctionRecord, Nest, ScopRecord, listing, picture};
use crate::markup::{STYLE, escape, prose};
use conure_polyhedra::{Result, budget};
use conure_scop_model::Statement;
use conure_scop_model::dependence::{Dependences, Precision};
use indexmap::IndexSet;
use std::fmt::Write;

fn class(nest: &Nest) -> &'static str {
    if nest.is_optimized { "optimized" } else { "alone" }
}

impl Explanation<'_> {
    /// The sources with their verdicts, and for each modelled nest its loops, schedule and iteration space.
    /// `source` gives the text of a file that the debug information names.
    pub fn to_html<'s>(&self, source: &dyn Fn(&str) -> Option<&'s str>) -> String {
        let (title, optimized) = (
            escape(self.report.map_or("the project", |report| &report.module)),
            self.nests.iter().filter(|nest| nest.is_optimized).count(),
        );
        let mut page = format!(
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
             <title>conure: {title}</title>\n<style>\n{}</style>\n\
             <svg width=\"0\" height=\"0\"><marker id=\"tip\" viewBox=\"0 0 6 6\" refX=\"7\" refY=\"3\" markerWidth=\"5\" markerHeight=\"5\" \
             orient=\"auto\"><path d=\"M0 0L6 3L0 6z\"/></marker></svg>\n\
             <h1>{title}</h1>\n<p>{optimized} of {} loop nests optimized.</p>\n",
            STYLE,
            self.nests.len()
        );
        let files: IndexSet<&str> = self.nests.iter().filter_map(|nest| Some(&*nest.location.as_ref()?.file)).collect();
        for (file, text) in files.into_iter().filter_map(|file| Some((file, source(file)?))) {
            _ = writeln!(page, "<h2>{}</h2>\n<table class=\"source\">", escape(file));
            for (line, text) in (1..).zip(text.lines()) {
                page += &self.source_row(file, line, text);
            }
            page += "</table>\n";
        }
        self.nests.iter().enumerate().for_each(|(index, nest)| page += &self.section(index, nest));
        page + "</html>\n"
    }

    fn source_row(&self, file: &str, line: u32, text: &str) -> String {
        let is_here = |at: &Option<conure_scop_model::ir::Location>| {
            at.as_ref().is_some_and(|at| (&*at.file, at.line) == (file, line))
        };
        let mut row = format!("<tr><th>{line}<td>{}", escape(text));
        for (index, nest) in self.nests.iter().enumerate() {
            let notes = nest
                .reasons
                .iter()
                .enumerate()
                .filter(|(at, note)| is_here(if *at == 0 { &nest.location } else { &note.location }));
            for (at, note) in notes {
                let verdict = if at == 0 { format!("<b>{}:</b> ", nest.verdict()) } else { String::new() };
                _ = write!(
                    row,
                    "<a class=\"{}\" href=\"#nest{index}\">{verdict}{}</a>",
                    class(nest),
                    prose(&note.text)
                );
            }
        }
        row + "\n"
    }

    fn section(&self, index: usize, nest: &Nest) -> String {
        let place = nest.location.as_ref().map_or(String::new(), |at| format!(", {}:{}", escape(&at.file), at.line));
        let mut text = format!(
            "<section id=\"nest{index}\" class=\"{}\">\n<h2><code>{}</code>{place}: {}</h2>\n<ul>",
            class(nest),
            escape(&nest.function),
            nest.verdict()
        );
        for note in &nest.reasons {
            let line = note.location.as_ref().map_or(String::new(), |at| format!("line {}: ", at.line));
            _ = writeln!(text, "<li>{line}{}", prose(&note.text));
        }
        if let Some(count) = &nest.operations {
            _ = writeln!(text, "<li>its arithmetic operations number {}", escape(count));
        }
        if !nest.assumptions.is_empty() {
            _ = writeln!(text, "<li>the old loops run unless {}", escape(&nest.assumptions.join(", ")));
        }
        nest.help.iter().for_each(|help| _ = writeln!(text, "<li><b>help:</b> {}", prose(help)));
        text += "</ul>\n";
        if let Some(((function, modelled), main)) =
            nest.subject.and_then(|(scop, main)| Some((self.report?.scops().nth(scop)?, main)))
        {
            text += &budget::with(BUDGET, || model(function, modelled)).unwrap_or_default();
            text.extend(main.and_then(|main| budget::with(BUDGET, || figure(function, modelled, main)).ok()));
        }
        text + "</section>\n"
    }
}

fn model(function: &FunctionRecord, modelled: &ScopRecord) -> Result<String> {
    let block = |title: &str, text: &str| format!("<div><h3>{title}</h3><pre>{}</pre></div>", escape(text));
    let folded =
        |title: &str, text: &str| format!("<details><summary>{title}</summary><pre>{}</pre></details>\n", escape(text));
    let line = |statement: &Statement| {
        let sources = statement.body.values().rev().filter_map(|node| node.source);
        let at = sources.into_iter().find_map(|source| function.function.values[source].location.as_ref())?;
        Some(format!("// {} is line {}\n", statement.name(), at.line))
    };
    let lines: String = modelled.scop.statements.iter().filter_map(line).collect();
    let legend = format!("{}{lines}// c0, c1, ... count the loops\n", listing::legend(function, &modelled.scop));
    let mut text =
        block("Loops before", &format!("{legend}{}", listing::loops(&modelled.scop, &modelled.scop.program()?, None)));
    text.extend(modelled.generated().map(|new| {
        block(
            "Loops after",
            &listing::loops(&new.scop, &new.checked.first().code, modelled.journal.reordering.as_ref()),
        )
    }));
    let last = modelled.generated().map_or(&modelled.scop, |new| &new.scop);
    text = format!("<div class=\"pair\">{text}</div>\n{}", folded("Statements before", &modelled.scop.to_string()));
    text.extend(modelled.generated().map(|new| folded("Statements after", &new.scop.to_string())));
    Ok(text + &folded("Schedule tree", &last.schedule_tree()?.to_string()))
}

fn figure(function: &FunctionRecord, modelled: &ScopRecord, main: usize) -> Result<String> {
    let (scop, order) =
        (modelled.mapped(), modelled.journal.reordering.as_ref().filter(|_| modelled.generated().is_some()));
    let (statement, shape) = (&scop.statements[main], order.and_then(|order| order.shape(main)));
    let favoured =
        shape.iter().flat_map(|shape| [shape.vector.map(|role| role.0), shape.jam.map(|role| role.0)]).flatten();
    let axes: IndexSet<usize> = favoured.chain((0..statement.dims()).rev()).collect();
    let Some((&first, &second)) = axes.first().zip(axes.get_index(1)) else { return Ok(String::new()) };
    let axes = [first.min(second), first.max(second)];
    let names = axes.map(|depth| loop_name(function, scop, statement, depth));
    let drawing = picture::draw(scop, &Dependences::compute(scop, Precision::Value)?, order, main, axes, names)?;
    let tiles =
        if order.is_some() { " Iterations of one colour share the smallest tile or innermost loop." } else { "" };
    Ok(format!(
        "<figure>{drawing}<figcaption>A corner of the iterations of <code>{}</code>. Arrows show where some get their \
         values from, within this plane.{tiles}</figcaption></figure>\n",
        escape(statement.name())
    ))
}
