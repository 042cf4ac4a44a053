//! An explanation as diagnostics on source lines.

use super::{Explanation, Nest};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use conure_scop_model::ir::Location;

use std::ops::Range;

/// The bytes to underline: a loop's line, or else the word at the location.
fn span(source: &str, location: &Location, is_loop: bool) -> Option<Range<usize>> {
    let line = source.split_inclusive('\n').nth(location.line.checked_sub(1)? as usize)?;
    let offset = line.as_ptr().addr() - source.as_ptr().addr();
    let line = line.trim_end();
    let (indent, column) = (line.len() - line.trim_start().len(), (location.column as usize).saturating_sub(1));
    let Some(rest) = line.get(column..).filter(|rest| !is_loop && column >= indent && !rest.is_empty()) else {
        return Some(offset + indent..offset + line.trim_end_matches([' ', '{']).len().max(indent));
    };
    let word = rest.find(|character: char| !character.is_alphanumeric() && character != '_').unwrap_or(rest.len());
    Some(offset + column..offset + column + word.max(rest.ceil_char_boundary(1)))
}

impl Explanation<'_> {
    /// A diagnostic per nest. `source` gives the text of a file that the debug information names.
    pub fn to_text<'s>(&self, source: &dyn Fn(&str) -> Option<&'s str>, has_colors: bool) -> String {
        let renderer = if has_colors { Renderer::styled() } else { Renderer::plain() }.term_width(160);
        let mut text: String =
            self.nests.iter().map(|nest| renderer.render(&[diagnostic(nest, source)]) + "\n\n").collect();
        let optimized = self.nests.iter().filter(|nest| nest.is_optimized).count();
        text += &format!("{optimized} of {} loop nests optimized\n", self.nests.len());
        text
    }
}

fn diagnostic<'a, 's: 'a>(nest: &'a Nest, source: &dyn Fn(&str) -> Option<&'s str>) -> Group<'a> {
    let level = if nest.is_optimized { Level::NOTE } else { Level::WARNING }.with_name(nest.verdict());
    let mut group = Group::with_title(level.primary_title(nest.reasons.first().map_or("", |note| &note.text)));
    let label = format!("nest of depth {} in `{}`", nest.depth, nest.function);
    let mut notes: Vec<(usize, &super::Note)> = nest.reasons.iter().enumerate().collect();
    let shown =
        nest.location.as_ref().and_then(|at| source(&at.file).and_then(|text| Some((at, text, span(text, at, true)?))));
    if let Some((at, text, bytes)) = shown {
        let mut snippet =
            Snippet::source(text).path(&*at.file).annotation(AnnotationKind::Primary.span(bytes).label(label));
        for (index, note) in std::mem::take(&mut notes) {
            match note
                .location
                .as_ref()
                .filter(|other| other.file == at.file)
                .and_then(|other| span(text, other, false))
            {
                Some(bytes) => {
                    snippet = snippet.annotation(AnnotationKind::Context.span(bytes).label(if index == 0 {
                        "here"
                    } else {
                        &note.text
                    }))
                }
                None => notes.push((index, note)),
            }
        }
        group = group.element(snippet);
    } else {
        let origin = |at: &'a Location| Origin::path(&*at.file).line(at.line as usize).char_column(at.column as usize);
        group = group.elements(nest.location.iter().map(origin)).element(Level::NOTE.message(label));
    }
    let footnotes = notes.into_iter().filter_map(|(index, note)| match &note.location {
        Some(location) => Some(format!("{location}: {}", if index == 0 { "here" } else { &note.text })),
        None => (index > 0).then(|| note.text.clone()),
    });
    let guard =
        (!nest.assumptions.is_empty()).then(|| format!("the old loops run unless\n{}", nest.assumptions.join(",\n")));
    let operations = nest.operations.iter().map(|count| format!("its arithmetic operations number {count}"));
    group
        .elements(footnotes.chain(operations).chain(guard).map(|text| Level::NOTE.message(text)))
        .elements(nest.help.iter().map(|help| Level::HELP.message(help)))
        .elements(
            (!nest.is_optimized)
                .then(|| Level::HELP.message(format!("`conure explain --code {}` says more", nest.code))),
        )
}
