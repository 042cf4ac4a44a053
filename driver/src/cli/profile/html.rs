//! A profile as one page that needs no other file and runs no script.

use super::{Profile, Row};
use crate::cli::files;
use crate::markup::{STYLE, escape, prose};
use std::ffi::OsString;
use std::fmt::Write;

/// The lines of source that are shown before a nest's first, and from it on.
const BEFORE: usize = 3;
const FROM: usize = 14;

fn class(row: &Row) -> &'static str {
    if row.versions.is_empty() { "alone" } else { "optimized" }
}

fn bar(class: &str, share: f64, label: &str, figures: &str) -> String {
    let percent = 100.0 * share;
    format!(
        "<tr class=\"{class}\"><td>{label}<td><div style=\"width:{percent:.1}%\"></div><td>{percent:.0}%<td>{figures}\n"
    )
}

fn source(row: &Row) -> Option<String> {
    let (text, first) = (files::read_source(row.file.as_ref()?.as_ref())?, row.line? as usize);
    let lines = (1..).zip(text.lines()).take(first + FROM).skip(first.saturating_sub(BEFORE + 1));
    let line = |(number, text)| {
        let note = if number == first { format!("<a>{}</a>", prose(&row.sentences()[0])) } else { String::new() };
        format!("<tr><th>{number}<td>{}{note}", escape(text))
    };
    Some(format!("<table class=\"source\">\n{}</table>\n", lines.map(line).collect::<String>()))
}

pub(super) fn page(profile: &Profile, command: &[OsString]) -> String {
    let (title, [time, outside]) = (escape(&command.join(" ".as_ref()).to_string_lossy()), profile.summary());
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>conure profile: {title}</title>\n<style>\n{STYLE}</style>\n<h1>{title}</h1>\n<p><b>{time}.</b> {outside}.</p>\n\
         <table class=\"chart\">\n"
    );
    for (index, row) in profile.notable().iter().enumerate() {
        let gain = row.gain.map_or(if row.versions.is_empty() { "original" } else { "new loops" }.into(), |gain| {
            format!("{gain:.1}x")
        });
        page += &bar(class(row), row.share, &format!("<a href=\"#nest{index}\">{}</a>", prose(&row.place())), &gain);
    }
    let others = &profile.nests[profile.notable().len()..];
    if !others.is_empty() {
        page += &bar("", others.iter().map(|row| row.share).sum(), &format!("{} further nests", others.len()), "");
    }
    page += &(bar("", profile.outside_share(), "in no loop nest", "") + "</table>\n");
    for (index, row) in profile.notable().iter().enumerate() {
        _ = writeln!(page, "<section id=\"nest{index}\" class=\"{}\">\n<h2>{}</h2>", class(row), prose(&row.place()));
        let before = row
            .original_seconds
            .map_or(String::new(), |seconds| format!(", and {seconds:.3} s with the original loops"));
        _ = writeln!(page, "<ul><li>{:.3} s in {} calls{before}", row.seconds, row.calls);
        row.sentences().iter().for_each(|sentence| _ = writeln!(page, "<li>{}", prose(sentence)));
        _ = writeln!(page, "</ul>\n{}</section>", source(row).unwrap_or_default());
    }
    page + "</html>\n"
}
