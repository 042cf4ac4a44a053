//! What LLVM's loop attributes ask for, and which of them the resulting loops inherit.

use crate::plan::{Origin, Scheduled};
use conure_scop_model::source::{LoopAttribute, Operand};
use conure_scop_model::{Loop, LoopId, LoopKind, Scop};

/// A transformation that a pragma asks for. The text is its name in the attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    UnrollFully,
    Distribute,
    /// With the width, if one is given.
    Vectorize(Option<u64>),
    Jam(u64),
    Unroll(u64),
}

/// The factor of an unroll-and-jam that names none.
const DEFAULT_JAM: u64 = 4;

fn find<'a>(header: &'a Loop, name: &str) -> Option<&'a LoopAttribute> {
    header.attributes.iter().find(|attribute| attribute.name.strip_prefix("llvm.loop.") == Some(name))
}

fn is_set(header: &Loop, name: &str) -> bool {
    find(header, name).is_some_and(|attribute| attribute.value() != Some(0))
}

/// The transformations that a loop asks for, in the order in which LLVM would try them.
pub(super) fn requests(header: &Loop) -> Vec<Request> {
    let number = |name| find(header, name).and_then(LoopAttribute::value);
    let (may_unroll, width) = (!is_set(header, "unroll.disable"), number("vectorize.width").filter(|&width| width > 0));
    let vectorizes = number("vectorize.enable").map_or(width.is_some(), |enable| enable != 0) && width != Some(1);
    let jam = number("unroll_and_jam.count").or(is_set(header, "unroll_and_jam.enable").then_some(DEFAULT_JAM));
    let count = number("unroll.count");
    let is_full = is_set(header, "unroll.full") || (is_set(header, "unroll.enable") && count.is_none());
    [
        (may_unroll && is_full).then_some(Request::UnrollFully),
        is_set(header, "distribute.enable").then_some(Request::Distribute),
        vectorizes.then_some(Request::Vectorize(width)),
        jam.filter(|&count| count > 1 && !is_set(header, "unroll_and_jam.disable")).map(Request::Jam),
        count.filter(|&count| count > 1 && may_unroll).map(Request::Unroll),
    ]
    .into_iter()
    .flatten()
    .collect()
}

impl Request {
    /// The stem of its attributes.
    pub fn stem(self) -> &'static str {
        match self {
            Request::UnrollFully | Request::Unroll(_) => "unroll",
            Request::Distribute => "distribute",
            Request::Vectorize(_) => "vectorize",
            Request::Jam(_) => "unroll_and_jam",
        }
    }

    /// The loop without this request's attributes.
    pub fn removed_from(self, header: &Loop) -> Loop {
        let prefix = format!("llvm.loop.{}.", self.stem());
        let attributes =
            header.attributes.iter().filter(|attribute| !attribute.name.starts_with(&prefix)).cloned().collect();
        Loop { attributes, ..header.clone() }
    }

    /// The follow-up attributes for the resulting loop with this `role`, if the pragma gives any.
    pub fn follow_ups(self, header: &Loop, role: &str) -> Option<Vec<LoopAttribute>> {
        let given = [role, "all"].map(|role| find(header, &format!("{}.followup_{role}", self.stem())));
        let attributes = given.iter().flatten().flat_map(|attribute| attribute.follow_ups().cloned());
        given.iter().any(Option::is_some).then(|| attributes.collect())
    }

    /// The resulting loop with this `role`: it has the follow-ups, or else the loop's other attributes.
    pub fn result(self, header: &Loop, role: &str) -> Loop {
        let mut inherited = self.removed_from(header);
        if matches!(self, Request::Unroll(_)) {
            inherited.attributes.push(LoopAttribute::flag("llvm.loop.unroll.disable"));
        }
        Loop { attributes: self.follow_ups(header, role).unwrap_or(inherited.attributes), ..inherited }
    }
}

fn is_innermost(scop: &Scop, id: LoopId) -> bool {
    scop.statements.iter().all(|statement| !statement.loops.contains(&id) || statement.loops.last() == Some(&id))
}

/// Whether an attribute is an order, which takes the choice of loops from the cost model.
///
/// What asks for vectors only permits them, or hints at their width. Compilers put `unroll.disable` on every loop for a flag.
fn steers(scop: &Scop, id: LoopId, attribute: &LoopAttribute) -> bool {
    let Some(name) = attribute.name.strip_prefix("llvm.loop.") else { return false };
    let is_flag = || scop.loops.values().all(|other| other.header.is_none() || is_set(other, "unroll.disable"));
    match name {
        "unroll.disable" => !is_innermost(scop, id) && !is_flag(),
        "vectorize.enable" => attribute.value() == Some(0),
        "vectorize.width" | "interleave.count" => attribute.value() == Some(1),
        "unroll.runtime.disable" => false,
        _ if name.starts_with("vectorize.followup") => attribute.follow_ups().any(|inner| steers(scop, id, inner)),
        _ => ["unroll", "distribute", "disable_nonforced", "pipeline"].iter().any(|stem| name.starts_with(stem)),
    }
}

pub(crate) fn asks_for_vectors(header: &Loop) -> bool {
    requests(header).iter().any(|request| matches!(request, Request::Vectorize(_)))
}

/// Whether a SCoP's pragmas decide its loops, in place of the cost model.
pub(crate) fn has_pragmas(scop: &Scop) -> bool {
    scop.loops.iter().any(|(id, header)| header.attributes.iter().any(|attribute| steers(scop, id, attribute)))
}

/// Gives each new innermost loop the attributes of the innermost loop that its first statement was in.
pub(crate) fn pass_on(source: &Scop, scheduled: &mut Scheduled) {
    for (result, origin) in scheduled.scop.statements.iter().zip(&scheduled.origins).rev() {
        let Origin::Instance { statement, .. } = origin else { continue };
        let (Some(&old), Some(&new)) = (source.statements[*statement].loops.last(), result.loops.last()) else {
            continue;
        };
        let attributes = &source.loops[old].attributes;
        if !attributes.is_empty() && is_innermost(&scheduled.scop, new) {
            scheduled.scop.loops[new].attributes = attributes.clone();
        }
    }
}

/// Whether a pragma asks for vectors in an innermost loop whose iterations may depend on each other. The original may
/// carry a promise that they do not, as from `omp simd`, or leave to reorder a sum. A new loop has neither.
pub(crate) fn forces_unproved_vectors(scop: &Scop) -> bool {
    scop.statements.iter().filter_map(|statement| statement.loops.last()).any(|&id| {
        asks_for_vectors(&scop.loops[id]) && is_innermost(scop, id) && scop.loops[id].kind != LoopKind::Independent
    })
}

/// Drops what would force LLVM to transform a new loop, as it warns where it cannot. What remains are prohibitions,
/// counts for unrolling, which never fails, and widths for independent loops.
pub(crate) fn drop_forcing(scop: &mut Scop) {
    for header in scop.loops.values_mut() {
        keep_hints(&mut header.attributes, header.kind == LoopKind::Independent);
    }
}

fn keep_hints(attributes: &mut Vec<LoopAttribute>, is_independent: bool) {
    attributes.retain(|attribute| match attribute.name.trim_start_matches("llvm.loop.") {
        "unroll.enable" | "unroll.full" | "unroll_and_jam.enable" | "unroll_and_jam.count" => false,
        "vectorize.enable" | "distribute.enable" => attribute.value() == Some(0),
        // A width lets LLVM reorder sums that the pragma did not cover.
        "vectorize.width" => is_independent || attribute.value() == Some(1),
        _ => true,
    });
    for attribute in attributes {
        let mut follow_ups: Vec<LoopAttribute> = attribute.follow_ups().cloned().collect();
        keep_hints(&mut follow_ups, is_independent);
        attribute.operands.retain(|operand| !matches!(operand, Operand::FollowUp(_)));
        attribute.operands.extend(follow_ups.into_iter().map(Operand::FollowUp));
    }
}
