//! A profile for a terminal.

use super::Profile;
use crate::cli::counted;
use std::fmt::Write;

pub(super) fn report(profile: &Profile) -> String {
    let mut text = format!("{}\n\nshare  seconds      calls    gain\n", profile.summary().join("\n"));
    for row in profile.notable() {
        let gain = row.gain.map_or(String::new(), |gain| format!("{gain:.1}x"));
        _ = writeln!(
            text,
            "{:4.0}% {:8.3} {:10} {gain:>7}  {}",
            100.0 * row.share,
            row.seconds,
            row.calls,
            row.place()
        );
        row.sentences().iter().for_each(|sentence| _ = writeln!(text, "{:8}{sentence}", ""));
    }
    let others = &profile.nests[profile.notable().len()..];
    if !others.is_empty() {
        let share: f64 = others.iter().map(|row| 100.0 * row.share).sum();
        _ = writeln!(text, "{share:4.0}% in {}, which --format json lists", counted(others.len(), "further nest"));
    }
    text
}
