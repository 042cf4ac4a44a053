//! Control-flow graphs for Graphviz.

use super::{FunctionRecord, Report};
use conure_scop_model::ir::BlockId;
use std::fmt::Write;

/// A quoted string in which nothing has a special meaning.
fn quoted(lines: &[String]) -> String {
    let escape = |line: &String| {
        line.replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ")
    };
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\n"))
}

impl Report {
    /// The name and the graph of each function with loops. SCoPs are shaded, and rejected loops labelled.
    pub fn graphs(&self) -> impl Iterator<Item = (&str, String)> {
        self.functions.iter().map(|record| (record.function.name.as_str(), graph(record)))
    }
}

fn graph(FunctionRecord { function, names, scops, rejections, .. }: &FunctionRecord) -> String {
    let title = quoted(std::slice::from_ref(&function.name));
    let mut text = format!("digraph {{\n  label={title}\n  labelloc=t\n  node [shape=box]\n");
    for (id, block) in &function.blocks {
        let mut lines = vec![Some(names.blocks[id].clone()).filter(|name| !name.is_empty()).unwrap_or(id.to_string())];
        lines.extend(block.location.iter().map(|location| format!("line {}", location.line)));
        let rejection = rejections.iter().find(|rejection| rejection.header == id);
        lines.extend(rejection.map(|rejection| format!("not modelled: {}", rejection.reason)));
        _ = writeln!(
            text,
            "  {id} [label={}{}]",
            quoted(&lines),
            rejection.map_or("", |_| ", color=red, fontcolor=red")
        );
        block.terminator.successors().iter().for_each(|next| _ = writeln!(text, "  {id} -> {next}"));
    }
    for (index, nest) in scops.iter().enumerate() {
        let (label, color) = (
            quoted(&[nest.scop.name.clone(), nest.verdict.to_string()]),
            nest.generated().map_or("gray90", |_| "palegreen"),
        );
        let blocks = nest.site.blocks.iter().map(BlockId::to_string).collect::<Vec<_>>().join(" ");
        _ = writeln!(text, "  subgraph cluster{index} {{ label={label} style=filled color={color} {blocks} }}");
    }
    text + "}\n"
}
