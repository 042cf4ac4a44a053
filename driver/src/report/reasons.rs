//! The stable code of each verdict, and a longer text on each.

use crate::{Declined, Verdict};

/// A section for each code.
const TEXTS: &str = include_str!("../../../docs/reasons.md");

pub(super) const SINGLE_LOOP: &str = "single_loop";

/// What a code stands for, in Markdown, mostly with an example and its remedy.
pub fn reason(code: &str) -> Option<&'static str> {
    let is_named =
        |section: &&str| section.lines().next().is_some_and(|title| title.split(", ").any(|name| name == code));
    TEXTS.split("\n## ").skip(1).find(is_named).map(str::trim_end)
}

pub(super) fn code_of(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Optimized(_) => "optimized",
        Verdict::Unmodelled(reason) => reason.name(),
        Verdict::Skipped => "not_selected",
        Verdict::Fault(_) => "internal",
        Verdict::Declined(Declined::NothingToReorder) => SINGLE_LOOP,
        Verdict::Declined(Declined::PinnedByScalars) => "ordered",
        Verdict::Declined(Declined::NoGain { .. }) => "no_gain",
        Verdict::Declined(Declined::SkipsRows) => "skips_rows",
        Verdict::Declined(Declined::Pragmas) => "pragmas",
        Verdict::Declined(Declined::Cold | Declined::RarelyRuns) => "cold",
        Verdict::Declined(Declined::Budget(_)) => "budget",
        Verdict::Declined(Declined::TooMuchWork { .. } | Declined::PoorLocality { .. }) => "too_much_work",
        Verdict::Declined(Declined::TooMuchCode { .. } | Declined::TooMuchScratch { .. }) => "too_large",
        Verdict::Declined(_) | Verdict::Unsupported(_) => "unsupported",
    }
}
