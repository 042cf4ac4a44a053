//! A verdict for each loop nest, in the terms of its source.

use super::reasons::{SINGLE_LOOP, code_of};
use super::{BUDGET, FunctionRecord, Report, ScopRecord, operations};
use crate::remark::IN_OLD_ORDER;
use crate::symbols::readable;
use crate::{Declined, Verdict};
use conure_passes::{Action, Author, Purpose, Reordering, StageKind};
use conure_polyhedra::{Result, budget};
use conure_scop_model::dependence::{Dependence, Dependences, Kind, Parallelism, Place, Precision, Reduction};
use conure_scop_model::device::{Buffer, Offload};
use conure_scop_model::guard::{AssumptionKind, Forecasts};
use conure_scop_model::ir::{BlockId, Location};
use conure_scop_model::op::{Flags, Type};
use conure_scop_model::program::Proved;
use conure_scop_model::source::natural_loops;
use conure_scop_model::{LoopId, NodeKind, Reason, Scop, Statement};
use indexmap::{IndexMap, IndexSet};

/// The verdicts on a module's loop nests, in the order of the source.
#[derive(Clone, Debug)]
pub struct Explanation<'a> {
    /// One for each nest. Copies that inlining or unswitching made count once if they share a verdict.
    pub nests: Vec<Nest>,
    /// None if it joins several.
    pub(super) report: Option<&'a Report>,
}

/// The verdict on one loop nest.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Nest {
    /// Where its outermost loop starts.
    pub location: Option<Location>,
    /// The folder that it was compiled in, from which its file is named.
    pub directory: Option<String>,
    /// Its function's name in the source, or else its symbol.
    pub function: String,
    /// How many loops deep it is.
    pub depth: usize,
    /// Whether it has new code.
    pub is_optimized: bool,
    /// The kind of its verdict, which stays the same from release to release. [`reason`](crate::reason) says more of each.
    pub code: String,
    /// What was done, or what is in the way. The first sums it up.
    pub reasons: Vec<Note>,
    /// What must hold at run time for the new code to run.
    pub assumptions: Vec<String>,
    /// Its arithmetic operations, as a polynomial in variables of the source, if it is modelled and there is one.
    pub operations: Option<String>,
    /// What the user could change, or that nothing would help.
    pub help: Option<String>,
    /// Its SCoP among all of the report's, and the heaviest of its statements as they were scheduled.
    pub(super) subject: Option<(usize, Option<usize>)>,
    /// That of its outermost loop.
    pub(super) header: Option<BlockId>,
}

/// A sentence, perhaps about a place of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// What it says.
    pub text: String,
    /// The construct that it is about.
    pub location: Option<Location>,
}

impl Nest {
    /// `optimized` or `left alone`.
    pub fn verdict(&self) -> &'static str {
        if self.is_optimized { "optimized" } else { "left alone" }
    }

    /// Whether it adds nothing to a nest at the same place. Each instance of a template does.
    fn is_copy_of(&self, first: &Nest) -> bool {
        let [ours, theirs] = [self, first].map(|nest| nest.function.split('<').next());
        self.function == first.function
            || (ours != theirs && self.is_optimized == first.is_optimized && self.operations == first.operations)
    }

    fn note(&mut self, text: impl Into<String>, location: Option<Location>) {
        let note = Note { text: readable(&text.into()), location };
        self.reasons.extend((!self.reasons.contains(&note)).then_some(note));
    }
}

impl Report {
    /// The verdict on each nest. There are none unless [`Options::record`](crate::Options::record) was set.
    pub fn explanation(&self) -> Explanation<'_> {
        let mut nests = Vec::new();
        for (index, (function, scop)) in self.scops().enumerate().filter(|(_, (_, scop))| scop.rival.is_none()) {
            nests.extend(modelled(function, scop, index));
        }
        self.functions.iter().for_each(|function| nests.extend(unmodelled(function)));
        Explanation::new(nests, Some(self))
    }
}

impl<'a> Explanation<'a> {
    pub(super) fn new(mut all: Vec<Nest>, report: Option<&'a Report>) -> Explanation<'a> {
        // Of a loop's copies, the one that tells most stands first.
        all.sort_by_key(|nest| {
            let place = nest.location.as_ref().map(|at| (at.file.clone(), at.line, at.column));
            (place.clone(), place.map(|_| (!nest.is_optimized, nest.subject.is_none(), std::cmp::Reverse(nest.depth))))
        });
        let mut nests: Vec<Nest> = Vec::new();
        for nest in all {
            let mut at_same_place =
                nests.iter().rev().take_while(|first| nest.location.is_some() && first.location == nest.location);
            nests.extend((!at_same_place.any(|first| nest.is_copy_of(first))).then_some(nest));
        }
        Explanation { nests, report }
    }
}

fn blank(record: &FunctionRecord, header: Option<BlockId>, location: &Option<Location>, depth: usize) -> Nest {
    let function = record.names.function.clone().unwrap_or_else(|| record.function.name.clone());
    let (function, directory) = (readable(&function), record.names.directory.clone());
    Nest { location: location.clone(), directory, function, depth, header, ..Nest::default() }
}

/// The nests that were rejected, and the outermost loops that detection passed over.
pub(super) fn unmodelled(record: &FunctionRecord) -> Vec<Nest> {
    // A loop of the compiler's library, or a peeled copy of a modelled one.
    let is_noise = |location: &Option<Location>| {
        let mut modelled = record.scops.iter().flat_map(|outcome| outcome.scop.loops.values());
        location
            .as_ref()
            .is_some_and(|at| Location::is_library(&at.file) || modelled.any(|header| header.location == *location))
    };
    let mut nests = Vec::new();
    let loops = natural_loops(&record.function);
    // The loops between the calls of a time loop are steps of their own.
    let has_calls = |at: usize| {
        record.rejections.iter().any(|it| it.header == loops[at].header && matches!(it.reason, Reason::Effect(_)))
    };
    for natural in &loops {
        let mut nest = blank(record, Some(natural.header), &natural.location, natural.height);
        let is_modelled = record.scops.iter().any(|outcome| outcome.site.blocks.contains(&natural.header))
            || (natural.height > 1 && record.modelled.contains(&natural.header));
        if let Some(rejection) = record.rejections.iter().find(|rejection| rejection.header == natural.header) {
            nest.note(rejection.reason.to_string(), rejection.culprit.clone());
            (nest.code, nest.help) = (rejection.reason.name().to_owned(), Some(rejection.reason.advice().to_owned()));
            let phis = natural.blocks.iter().flat_map(|&block| record.function.phis(block));
            let is_wide = |ty| matches!(ty, Type::Int(65..) | Type::Other { bytes: 9.., .. });
            if rejection.reason == Reason::TripCount && phis.map(|(phi, _)| record.function.values[phi].ty).any(is_wide)
            {
                nest.note("a variable of the loop is wider than the 64 bits that a counter may have", None);
                nest.help = Some(format!("count with a narrower type; or else {}", rejection.reason.advice()));
            }
        } else if natural.parent.is_some_and(|parent| !has_calls(parent)) || is_modelled || is_noise(&natural.location)
        {
            continue;
        } else if let Some(fault) = &record.fault {
            nest.note(fault.to_string(), None);
            (nest.code, nest.help) = (code_of(fault).to_owned(), Some(FAULT.to_owned()));
        } else {
            nest.note(
                if natural.height == 1 { SINGLE } else { "the function never returns from it, or only fails" },
                None,
            );
            nest.help = Some(LEFT_TO_LLVM.to_owned());
            nest.code = if natural.height == 1 { SINGLE_LOOP } else { Reason::NoRegion.name() }.to_owned();
        }
        nests.push(nest);
    }
    nests
}

const SINGLE: &str = "it is a single loop, with nothing to reorder";
const LEFT_TO_LLVM: &str = "conure knows no faster order; LLVM optimizes it as usual";
const FAULT: &str = "this is a fault in conure";

/// The nests of a SCoP.
pub(super) fn modelled(record: &FunctionRecord, outcome: &ScopRecord, index: usize) -> Vec<Nest> {
    let scop = outcome.mapped();
    let mut outermost: IndexMap<LoopId, usize> = IndexMap::new();
    for statement in outcome.scop.statements.iter().filter(|statement| statement.dims() > 0) {
        let depth = outermost.entry(statement.loops[0]).or_default();
        *depth = statement.dims().max(*depth);
    }
    let mut nests = Vec::new();
    for (id, depth) in outermost {
        // Loops over blocks may have been undone since, and the rows of a flat loop have no loop in the source.
        let modelled = outcome.scop.statements.iter().filter(|statement| statement.loops.first() == Some(&id));
        let loops: IndexSet<LoopId> = modelled.flat_map(|statement| statement.loops.iter().copied()).collect();
        let is_inside = |statement: &Statement| statement.loops.first().is_some_and(|first| loops.contains(first));
        let written = &scop.loops[loops.iter().copied().find(|&it| scop.loops[it].header.is_some()).unwrap_or(id)];
        let inside = scop.statements.iter().enumerate().filter(|(_, statement)| is_inside(statement));
        let main = inside.rev().max_by_key(|(_, statement)| (statement.dims(), statement.body.len())).map(|(at, _)| at);
        let mut nest = blank(record, written.header, &written.location, depth);
        nest.code = code_of(&outcome.verdict).to_owned();
        (nest.is_optimized, nest.subject) = (outcome.generated().is_some(), Some((index, main)));
        match main {
            Some(main) => Teller { record, outcome, scop, main, nest: &mut nest }.tell(),
            // A copy for sizes at which an inner loop is empty.
            None => continue,
        }
        outcome.gpu_refusal.iter().for_each(|why| nest.note(format!("not on a GPU: {why}"), None));
        nest.operations = budget::with(BUDGET, || operations::count(record, &outcome.scop, id)).unwrap_or_default();
        for warning in &outcome.journal.warnings {
            let is_own = |statement: &Statement| {
                is_inside(statement) && statement.loops.iter().any(|&x| scop.loops[x].location == warning.location)
            };
            if scop.statements.iter().any(is_own) {
                nest.note(&warning.message, warning.location.clone());
            }
        }
        nests.push(nest);
    }
    nests
}

/// Puts one nest of a SCoP into words, by its heaviest statement.
struct Teller<'a> {
    record: &'a FunctionRecord,
    outcome: &'a ScopRecord,
    /// The SCoP after the scalar passes.
    scop: &'a Scop,
    main: usize,
    nest: &'a mut Nest,
}

/// A loop's counter in the source, or else its line or its depth.
pub(super) fn loop_name(record: &FunctionRecord, scop: &Scop, statement: &Statement, depth: usize) -> String {
    let header = &scop.loops[statement.loops[depth]];
    let line = |id: &LoopId| scop.loops[*id].location.as_ref().map(|at| at.line);
    let is_alone = statement.loops.iter().filter(|other| line(other) == line(&statement.loops[depth])).count() == 1;
    match (record.names.of_loop(&record.function, header), &header.location) {
        (Some(counter), _) => format!("`{counter}`"),
        (None, Some(location)) if is_alone => format!("the loop at line {}", location.line),
        _ => format!("loop {} of {}", depth + 1, statement.loops.len()),
    }
}

/// The kernels of a SCoP, and what goes to the device and back.
fn transfers(offload: &Offload) -> String {
    let list = |moves: fn(&Buffer) -> bool| {
        let buffers = offload.buffers.iter().filter(|buffer| moves(buffer) && Some(buffer.array) != offload.error);
        let names: Vec<String> =
            buffers.map(|it| format!("`{}`", offload.scop.arrays[it.array].name.trim_end_matches(".mirror"))).collect();
        if names.is_empty() { "nothing".to_owned() } else { names.join(", ") }
    };
    format!(
        "kernels: {}; to the device: {}; back: {}",
        offload.kernels.len(),
        list(|it| it.is_uploaded),
        list(|it| it.is_downloaded)
    )
}

impl Teller<'_> {
    fn name(&self, depth: usize) -> String {
        loop_name(self.record, self.scop, &self.scop.statements[self.main], depth)
    }

    fn place(&self, place: Place) -> Option<Location> {
        let body = &self.scop.statements[place.statement].body;
        let nodes = [place.node].into_iter().chain(body[place.node].inputs()).chain(body.keys().rev());
        nodes.into_iter().find_map(|node| self.record.function.values[body[node].source?].location.clone())
    }

    fn array(&self, place: Place) -> String {
        let Some(array) = self.scop[place].access().map(|access| &self.scop.arrays[access.array]) else {
            return String::new();
        };
        let name = array.name.trim_end_matches("_each");
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        match stem.strip_suffix('_') {
            _ if ["phi", "val"].contains(&stem) && stem != name => {
                // Scalars that were joined keep one name, but what is stored in them may have the user's.
                let stored =
                    self.scop.accesses().filter(|(_, access)| self.scop.arrays[access.array].name == array.name);
                let sources = stored.filter_map(|(place, _)| match self.scop[place].kind {
                    NodeKind::Store(_, value) => self.scop.statements[place.statement].body[value].source,
                    _ => None,
                });
                let mut variables = sources.map(|source| &self.record.names.variables[source]);
                variables.find(|name| !name.is_empty()).map_or("a variable".to_owned(), |name| format!("`{name}`"))
            }
            Some(stem) if !array.is_memory() => format!("`{stem}`"),
            _ => format!("`{name}`"),
        }
    }

    fn tell(&mut self) {
        let help = match &self.outcome.verdict {
            Verdict::Optimized(actions) => return self.optimized(actions),
            Verdict::Declined(Declined::NothingToReorder) => {
                self.nest.note(SINGLE, None);
                LEFT_TO_LLVM
            }
            Verdict::Declined(declined @ (Declined::NoGain { .. } | Declined::PinnedByScalars)) => {
                self.nest.note(declined.to_string().replace("pruned, as ", ""), None);
                budget::with(BUDGET, || self.obstacles()).unwrap_or(LEFT_TO_LLVM)
            }
            Verdict::Declined(declined) => {
                self.nest.note(declined.to_string(), None);
                match declined {
                    Declined::Cold => "remove its entry from the file of plans, or tune with a workload that runs it",
                    Declined::RarelyRuns => "drop the mark, or profile a workload that runs it",
                    Declined::Budget(StageKind::Checking(_)) => {
                        "the new loops could not be proved right; a simpler nest may be"
                    }
                    Declined::Budget(_) => "raise --budget, or split the nest into functions that are not inlined",
                    Declined::SkipsRows => "remove the test if few rows are skipped",
                    Declined::TooMuchWork { .. } | Declined::PoorLocality { .. } => {
                        "if the loops are blocked by hand, write them plainly and let conure tile them"
                    }
                    Declined::TooMuchScratch { .. } => "ask for smaller tiles, or keep the outermost loop outermost",
                    Declined::Pragmas => "remove the pragmas to let conure choose the loops",
                    _ => "split the nest into smaller functions that are not inlined",
                }
            }
            other => {
                self.nest.note(other.to_string().trim_start_matches("left alone: "), None);
                match other {
                    Verdict::Skipped => "drop --only-scop or --limit",
                    Verdict::Fault(_) => FAULT,
                    _ => "nothing can be done",
                }
            }
        };
        self.nest.help = Some(help.to_owned());
    }

    fn optimized(&mut self, actions: &[Action]) {
        let details =
            self.outcome.journal.reordering.as_ref().map(|order| budget::with(BUDGET, || self.details(order)));
        let mut details = details.and_then(Result::ok).unwrap_or_default();
        let told_apart = [
            Action::Interchanged,
            Action::Tiled,
            Action::Packed,
            Action::Jammed,
            Action::Vectorized,
            Action::Fused,
            Action::Threaded,
        ];
        let is_heaviest = self.nest.depth == self.outcome.depth();
        // What a pragma has asked for leaves no tile to tell it by.
        let is_steered = self.outcome.journal.reordering.as_ref().is_some_and(|order| order.author != Author::Search);
        let others = actions.iter().filter(|action| is_heaviest && (is_steered || !told_apart.contains(action)));
        others.for_each(|&action| _ = details.entry(action).or_default());
        if let Some(offload) = self.outcome.generated().and_then(|new| new.checked.first().offload.as_deref()) {
            details.shift_insert(0, Action::Offloaded, transfers(offload));
        }
        let summary = details.keys().map(Action::to_string).collect::<Vec<_>>().join(", ");
        self.nest.note(if summary.is_empty() { IN_OLD_ORDER } else { &summary }, None);
        details.values().filter(|detail| !detail.is_empty()).for_each(|detail| self.nest.note(detail, None));
        let prologue = self.outcome.optimized.as_ref().map(|new| new.scop.prologue());
        let assumptions = prologue.iter().flat_map(|guard| guard.assumptions());
        let kinds: IndexSet<&str> = assumptions.map(|assumption| assumption.kind.words().1).collect();
        self.nest.assumptions = kinds.into_iter().map(str::to_owned).collect();
        let forecasts = self.outcome.optimized.as_ref().and_then(|new| new.checked.forecasts());
        if let Some(Forecasts { work, least_work, .. }) = forecasts
            && !work.inputs().is_empty()
        {
            let work = operations::in_words(self.record, &self.outcome.scop, work)
                .unwrap_or("the product of their lengths".into());
            let long_enough = AssumptionKind::Profitable.words().1;
            self.nest.assumptions.retain(|assumption| assumption != long_enough);
            self.nest.assumptions.insert(0, format!("{long_enough}, which takes {work} >= {least_work}"));
        }
        self.nest.assumptions.extend(
            self.outcome
                .isa
                .level()
                .filter(|_| self.outcome.purpose != Purpose::Gpu)
                .map(|level| format!("the processor has {}", level.name())),
        );
        self.nest
            .assumptions
            .extend((self.outcome.purpose == Purpose::Gpu).then(|| AssumptionKind::Device.words().1.to_owned()));
    }

    fn details(&self, order: &Reordering) -> Result<IndexMap<Action, String>> {
        let mut details = IndexMap::new();
        let Some(shape) = order.shape(self.main) else { return Ok(details) };
        let new = &order.result().statements;
        let partners = (0..new.len()).filter(|&other| new[other].common_depth(&new[shape.part]) > 0);
        let partners = partners.filter_map(|other| self.scop.statements[order.origin(other)?.0].loops.first());
        let partners: IndexSet<String> = partners
            .filter(|&id| Some(id) != self.scop.statements[self.main].loops.first())
            .map(|&id| {
                self.scop.loops[id]
                    .location
                    .as_ref()
                    .map_or("another nest".into(), |at| format!("the nest at line {}", at.line))
            })
            .collect();
        if !partners.is_empty() {
            details.insert(Action::Fused, format!("fused with {}", Vec::from_iter(partners).join(" and ")));
        }
        if !shape.order.is_sorted() || shape.vector.is_some_and(|(depth, _)| depth + 1 < shape.order.len()) {
            let names: Vec<String> = shape.order.iter().map(|&depth| self.name(depth)).collect();
            let within = if shape.tiles.is_empty() && shape.jam.is_none() && shape.vector.is_none() {
                ""
            } else {
                "within its tiles and strips, "
            };
            details.insert(
                Action::Interchanged,
                format!("{within}the order is now {}, outermost first", names.join(", ")),
            );
        }
        let level = |sizes: &Vec<(usize, i64)>| {
            sizes
                .iter()
                .map(|&(depth, size)| format!("{size} along {}", self.name(depth)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        if !shape.tiles.is_empty() {
            let levels: Vec<String> = shape.tiles.iter().map(level).collect();
            details.insert(Action::Tiled, format!("tiles of {}", levels.join("; within them, ")));
        }
        if shape.is_packed {
            details.insert(Action::Packed, "operands are copied into contiguous buffers".to_owned());
        }
        if let Some((depth, rows)) = shape.jam {
            details.insert(Action::Jammed, format!("{rows} iterations of {} run side by side", self.name(depth)));
        }
        if let Some((depth, lanes)) = shape.vector {
            let lanes = lanes.map_or("LLVM's vectors run".to_owned(), |lanes| format!("{lanes} vector lanes run"));
            details.insert(Action::Vectorized, format!("{lanes} along {}", self.name(depth)));
        }
        if let Some(depth) = shape.threads {
            details.insert(Action::Threaded, format!("threads share the iterations of {}", self.name(depth)));
        }
        Ok(details)
    }

    /// Notes what orders the loops around the heaviest statement, and returns the advice.
    fn obstacles(&mut self) -> Result<&'static str> {
        let (scop, statement) = (self.scop, &self.scop.statements[self.main]);
        let dependences = Dependences::compute(scop, Precision::Value)?;
        let (mut advice, mut is_inner_free) = (None, true);
        for (depth, &id) in statement.loops.iter().enumerate().rev() {
            if !matches!(dependences.parallelism(scop, id)?, Parallelism::Carried(_)) {
                continue;
            }
            let carried = dependences.carried_by(scop, id)?;
            let rank = |dependence: &&Dependence| {
                let sums = Reduction::in_body(&scop.statements[dependence.sink.statement].body);
                (
                    sums.iter().any(|sum| sum.is_chain(dependence)),
                    dependence.kind != Kind::Flow,
                    dependence.sink.statement != self.main,
                )
            };
            let Some(dependence) = carried.iter().map(|(dependence, ..)| *dependence).min_by_key(rank) else {
                continue;
            };
            let (array, counter) = (self.array(dependence.sink), self.name(depth));
            let is_exact = [dependence.source, dependence.sink]
                .iter()
                .all(|&end| scop[end].access().is_some_and(|access| access.is_exact()));
            let (text, help) = match dependence.kind {
                _ if !is_exact => (
                    format!("a subscript of {array} depends on data, so iterations of {counter} may collide"),
                    "nothing can be done while a subscript is loaded from memory",
                ),
                Kind::Flow if self.is_strict_sum(dependence) => (
                    format!("the floating-point reduction into {array} must keep its order along {counter}"),
                    "if rounding may change, allow reassociation, as with -ffast-math",
                ),
                Kind::Flow => (
                    format!("this needs {array} from an earlier iteration of {counter}"),
                    "nothing can be done short of changing the algorithm, whose steps depend on each other",
                ),
                _ => (
                    format!("iterations of {counter} reuse the same elements of {array}"),
                    "give each iteration its own elements, or write them on every path before they are read",
                ),
            };
            self.nest.note(text, self.place(dependence.sink));
            is_inner_free &= depth + 1 < statement.dims();
            advice = advice.or(Some(help));
        }
        let has_calls =
            statement.body.values().any(|node| matches!(node.kind, NodeKind::Apply(op, ..) if !op.is_speculatable()));
        Ok(match advice {
            Some(advice) if !is_inner_free => advice,
            _ if has_calls => {
                "divisions or library calls take most of the time, and another order does not shorten them"
            }
            _ => {
                "conure knows no faster order, as the inner loop is independent and suits LLVM; `conure tune` times others"
            }
        })
    }

    /// Whether a dependence is that of a reduction, but for the lack of `reassoc`.
    fn is_strict_sum(&self, dependence: &Dependence) -> bool {
        let mut body = self.scop.statements[dependence.sink.statement].body.clone();
        if Reduction::in_body(&body).iter().any(|sum| sum.is_chain(dependence)) {
            return false;
        }
        for node in body.values_mut() {
            if let NodeKind::Apply(_, flags, _) = &mut node.kind {
                *flags = *flags | Flags::REASSOC;
            }
        }
        self.scop[dependence.sink].ty.is_float() && Reduction::in_body(&body).iter().any(|sum| sum.is_chain(dependence))
    }
}
