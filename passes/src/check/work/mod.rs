//! The work check: refuses new loops that would cost much more than the original.
//!
//! It is to speed what the legality checker is to results, and shares no reasoning with the planner. It looks only at
//! the final loops, and asks three things:
//!
//! - [`check_code`]: is the code small enough for the back end?
//! - [`Baseline::compare`]: do the loops run not many more instructions than the original's? [`walk`] counts both at a
//!   few [sizes](crate::sizes) that the guard accepts: long loops, the smallest, and the skinniest. Loops that lose when all are
//!   long are refused. Where only short ones lose, the guard leaves those to the original. A nest that streams through
//!   its data must also keep its [`locality`].
//! - [`bound_scratch`]: does the [`scratch`] memory stay within its bound? The guard tests that.
//!
//! The counts are coarse. They know nothing of reuse or latencies, which are what most plans gain by. So a plan may
//! run somewhat more instructions than the original, and the cost model is trusted that far.

mod footprint;
mod guard;
mod locality;
mod position;
mod price;
mod priced;
mod scratch;
mod straight;
mod walk;

#[cfg(test)]
mod tests;

pub(crate) use scratch::{Fit, bound_scratch};

use crate::sizes::{Extents, LONG, Sizes};
use crate::{Declined, Machine, Waste};
use conure_polyhedra::{Result, Set};
use conure_scop_model::dependence::{Dependences, Parallelism, Reduction};
use conure_scop_model::program::{Code, For, Version};
use conure_scop_model::{LoopId, LoopKind, Scop};
use indexmap::IndexSet;
use locality::locality;
use position::Position;
use priced::{Priced, Pricer, straight_statements};
use scratch::Scratch;
use walk::{Tally, walk};

/// The most instructions of one nest. On x86-64 each that is counted becomes 5 to 10 bytes, and takes the back end under
/// 0.1 ms. So these stay within 64 KiB and a second.
const MAX_INSTRUCTIONS: f64 = 6500.0;
/// The loop iterations for each of the original's past which even loops that the user insists on are refused.
const MAX_IDLING: f64 = 50.0;
/// The instructions that new loops may run for each of the original's where a loop is short. They may fill their vectors
/// at just that length, or the original may wait for memory.
const MAX_SHORT_WORK: f64 = 4.0;
/// The paths that a walk follows through each nest.
const SAMPLES: u32 = 32;
/// The bytes that go to memory and back in the time of an instruction.
const BYTES_PER_INSTRUCTION: f64 = 2.0;

/// The instructions that run in the time that a cache line takes to stream in, and in that of a jump to another page.
const LINE_COST: f64 = 24.0;
const PAGE_COST: f64 = 96.0;
/// Of the slack that a plan has in instructions, the share that it has in waiting for memory, which nothing makes up for.
const WAITING_SLACK: f64 = 0.3;

/// What a check found, if it could finish.
pub(crate) type Verdict = Result<std::result::Result<(), Declined>>;

/// Prices new loops. LLVM vectorizes those that are marked for it, and those that only accumulate.
fn priced<'a>(scop: &'a Scop, code: &'a Code, machine: &'a Machine) -> Priced<'a> {
    let only_accumulates = |statement: usize| {
        let body = &scop.statements[statement].body;
        Reduction::in_body(body).len() == body.values().filter(|node| node.is_store()).count()
    };
    let is_parallel = |header: &For| match scop.loops[header.id].kind {
        LoopKind::Sequential => straight_statements(&header.body).into_iter().flatten().all(only_accumulates),
        kind => kind != LoopKind::Cold,
    };
    Pricer { scop, machine, is_parallel: &is_parallel }.program(code)
}

/// Refuses loops that expand to too much code, beside the instructions of the nest's other versions. Returns their own.
pub(crate) fn check_code(
    scop: &Scop,
    code: &Code,
    machine: &Machine,
    others: f64,
) -> std::result::Result<f64, Declined> {
    let instructions = others + priced(scop, code, machine).emitted();
    tracing::debug!(target: "conure::work", "{}: {instructions:.0} instructions to emit", scop.name);
    if instructions > MAX_INSTRUCTIONS {
        return Err(Declined::TooMuchCode { instructions: instructions as u64, limit: MAX_INSTRUCTIONS as u64 });
    }
    Ok(instructions - others)
}

/// The original, as LLVM will compile it.
pub(crate) struct Baseline<'a> {
    scop: &'a Scop,
    code: Code,
    /// The innermost loops that LLVM may vectorize.
    parallel: IndexSet<LoopId>,
    extents: Extents,
    machine: &'a Machine,
}

impl<'a> Baseline<'a> {
    /// `mapped` has the loops of `original` without the scalars that LLVM keeps in registers, and these dependences.
    pub fn new(
        original: &'a Scop,
        code: Code,
        mapped: &Scop,
        dependences: &Dependences,
        machine: &'a Machine,
    ) -> Result<Self> {
        let mut parallel = IndexSet::new();
        for id in
            mapped.statements.iter().filter_map(|statement| statement.loops.last().copied()).collect::<IndexSet<_>>()
        {
            let is_innermost = mapped
                .statements
                .iter()
                .all(|statement| !statement.loops.contains(&id) || statement.loops.ends_with(&[id]));
            // A pointer that a store may change keeps LLVM from vectorizing.
            if is_innermost
                && original.loops.get(id).is_some_and(|it| !it.extras.defeat_vectors())
                && !matches!(dependences.parallelism(mapped, id)?, Parallelism::Carried(_))
            {
                parallel.insert(id);
            }
        }
        Ok(Baseline { scop: original, code, parallel, extents: Extents::of(original)?, machine })
    }

    /// Compares new loops, which are to run at the `accepted` sizes, with the original. They may run `limit` times its
    /// instructions. Their dispatch gets tests against the short loops at which they run more.
    pub(super) fn compare(&self, Version { scop, code, .. }: &mut Version, accepted: &Set, limit: f64) -> Verdict {
        let accepted = accepted.intersect(&scop.context)?;
        if accepted.is_empty()? {
            return Err(conure_polyhedra::Error::Invalid("the nest never has these sizes".into()));
        }
        let (comparison, long) = (self.against(scop, code), self.extents.pick(&accepted, &[], 1)?);
        let needs = match comparison.needs(accepted, limit)? {
            Ok(needs) => needs,
            Err(declined) => return Ok(Err(declined)),
        };
        if locality::streams(self.scop)?
            && let Err(declined) = comparison.check_locality(&long, 1.0 + WAITING_SLACK * (limit - 1.0))?
        {
            return Ok(Err(declined));
        }
        needs.iter().try_for_each(|need| scop.serve_only(need)).map(Ok)
    }

    /// Refuses only loops that scan wide gaps between their statements. That costs a factor of the problem's size, so
    /// the program would seem to hang.
    pub(super) fn refuse_idling(&self, Version { scop, code, .. }: &Version) -> Verdict {
        let comparison = self.against(scop, code);
        let counts = comparison.count(&self.extents.pick(&scop.context, &[], 1)?)?;
        let idles = counts.new.iterations > MAX_IDLING * counts.old.iterations.max(LONG as f64);
        Ok(if idles { Err(counts.refusal()) } else { Ok(()) })
    }

    fn against<'b>(&'b self, scop: &'b Scop, code: &'b Code) -> Comparison<'b> {
        let is_parallel = |header: &For| self.parallel.contains(&header.id);
        let old = Pricer { scop: self.scop, machine: self.machine.of_original(), is_parallel: &is_parallel }
            .program(&self.code);
        Comparison { baseline: self, old, new: priced(scop, code, self.machine), scop, scratch: Scratch::of(scop) }
    }
}

struct Comparison<'a> {
    baseline: &'a Baseline<'a>,
    old: Priced<'a>,
    new: Priced<'a>,
    /// The new SCoP.
    scop: &'a Scop,
    scratch: Scratch,
}

impl Comparison<'_> {
    /// The conditions under which the new loops stay within `limit`, or why they never do.
    fn needs(&self, mut accepted: Set, limit: f64) -> Result<std::result::Result<Vec<Set>, Declined>> {
        let extents = &self.baseline.extents;
        let (mut needs, mut passed) = (Vec::new(), Vec::new());
        for short in extents.shapes() {
            let mut sizes = extents.pick(&accepted, &short, 1)?;
            if passed.contains(&sizes) {
                continue;
            }
            // The short extents grow by half at a time, until the new loops stay within the limit.
            let (mut least, mut last_loss) = (1, None);
            loop {
                let counts = self.count(&sizes)?;
                if counts.factor() <= if short.is_empty() { limit } else { limit.max(MAX_SHORT_WORK) } {
                    break;
                }
                let shortest = short.iter().map(|&at| counts.extents[at]).min();
                least = least.max(shortest.unwrap_or(LONG));
                if least >= LONG {
                    return Ok(Err(counts.refusal()));
                }
                least += (least / 2).max(1);
                last_loss = Some(std::mem::replace(&mut sizes, extents.pick(&accepted, &short, least)?));
            }
            if let Some(last_loss) = last_loss {
                let need = extents.some_grown(&short, &last_loss, &sizes)?;
                tracing::debug!(target: "conure::work", "{}: narrowed to {need}", self.scop.name);
                accepted = accepted.intersect(&need)?;
                needs.push(need);
            }
            passed.push(sizes);
        }
        Ok(Ok(needs))
    }

    /// Refuses loops that wait for memory longer than the original takes, however few their instructions.
    fn check_locality(&self, sizes: &Sizes, limit: f64) -> Verdict {
        let counts = self.count(sizes)?;
        let totals = |scop, code, tally: &Tally| {
            locality(scop, code, sizes).map(|each| [each.lines, each.pages].map(|count| count * tally.instances))
        };
        let [lines, pages] = totals(self.scop, &self.new, &counts.new)?;
        let [old_lines, old_pages] = totals(self.baseline.scop, &self.old, &counts.old)?;
        let old_cost = counts.old.instructions().max(LINE_COST * old_lines);
        let waiting = (LINE_COST * lines / old_cost).max(PAGE_COST * pages / old_cost.max(PAGE_COST * old_pages));
        tracing::debug!(target: "conure::work", "{}: waits {waiting:.2}x for memory", self.scop.name);
        let (lines, pages) = (lines / old_lines.max(1.0), pages / old_pages.max(1.0));
        Ok(if waiting > limit { Err(Declined::PoorLocality { lines, pages, extents: counts.extents }) } else { Ok(()) })
    }

    fn count(&self, sizes: &Sizes) -> Result<Counts> {
        let machine = self.baseline.machine;
        let (old, new) =
            (walk(&self.old, Position::new(sizes), SAMPLES)?, walk(&self.new, Position::new(sizes), SAMPLES)?);
        let scratch_bytes = self.scratch.bytes(sizes).min(new.copied_bytes);
        let counts = Counts {
            extents: self.baseline.extents.all.iter().map(|extent| sizes.of(extent)).collect(),
            old,
            new,
            guard: guard::instructions(self.scop, machine, sizes, SAMPLES)?,
            scratch_bytes,
            traffic: (scratch_bytes - f64::from(machine.l2_bytes)).max(0.0) / BYTES_PER_INSTRUCTION,
        };
        tracing::debug!(target: "conure::work", "{}: {:.2}x at {counts:.0?}", self.scop.name, counts.factor());
        Ok(counts)
    }
}

/// The work of both programs at one size.
#[derive(Debug)]
struct Counts {
    extents: Vec<i64>,
    old: Tally,
    new: Tally,
    /// The instructions of the guard.
    guard: f64,
    /// The scratch memory that is in use.
    scratch_bytes: f64,
    /// What the part of it that overflows the cache costs, in instructions.
    traffic: f64,
}

impl Counts {
    fn new_instructions(&self) -> f64 {
        self.new.instructions() + self.guard + self.traffic
    }

    fn factor(&self) -> f64 {
        self.new_instructions() / self.old.instructions().max(1.0)
    }

    /// Names what most of the new instructions go to.
    fn refusal(self) -> Declined {
        let (new, all) = (&self.new, self.new_instructions());
        let percent = |part: f64, whole: f64| (100.0 * part / whole.max(1.0)).round() as u8;
        let instances = self.old.instances as u64;
        let causes = [
            (new.useful - self.old.useful, Waste::FewVectors { instances, instructions: all as u64 }),
            (new.idle, Waste::IdleLanes { live_percent: percent(new.live_lanes, new.lanes) }),
            (new.by_lane, Waste::SingleLanes { percent: percent(new.by_lane, all) }),
            (new.control, Waste::Control { iterations: new.iterations as u64, instances }),
            (new.copying, Waste::Copies { bytes: new.copied_bytes as u64 }),
            (self.traffic, Waste::Scratch { bytes: self.scratch_bytes as u64 }),
            (self.guard, Waste::Guard { instructions: self.guard as u64 }),
        ];
        let (_, cause) = causes.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are causes");
        Declined::TooMuchWork { factor: self.factor(), extents: self.extents, cause }
    }
}
