//! Works out the statistics from the records. Every counter is a sum, so that it exists even when it is zero.

use super::count_loops::{Tree, count_code};
use super::statistics::{SCALAR_STAGES, WRITE_KINDS};
use super::{BUDGET, Report, ScopRecord, Statistics};
use crate::{Declined, Verdict};
use conure_passes::{Change, Pass, Reordering, Shape, Stage, StageKind};
use conure_polyhedra::budget;
use conure_scop_model::guard::AssumptionKind;
use conure_scop_model::source::natural_loops;
use conure_scop_model::{Reason, ScalarKind, Scop, Statement, Storage};
use indexmap::IndexMap;
use std::fmt::Write;
use std::time::Duration;

/// The deepest SCoPs that have a counter of their own.
const MAX_DEPTH: usize = 6;

/// A counter's name, and the changes that it adds up.
type Counter = (&'static str, &'static [Change]);

const SIMPLIFY: &[Counter] = &[
    ("overwritten_writes", &[Change::OverwrittenWrite]),
    ("redundant_writes", &[Change::RedundantWrite]),
    ("coalesced_writes", &[Change::CoalescedWrite]),
    ("empty_partial_accesses", &[Change::EmptyAccess]),
    ("dead_accesses", &[Change::DeadAccess]),
    ("dead_instructions", &[Change::DeadInstruction]),
    ("statements_removed", &[Change::RemovedStatement]),
];
const PASSES: &[(&str, &[Counter])] = &[
    ("split", &[("statements_added", &[Change::NewStatement])]),
    ("simplify1", SIMPLIFY),
    (
        "forward",
        &[
            ("operand_trees", &[Change::ForwardedTree]),
            ("loads", &[Change::ForwardedLoad]),
            ("instructions_copied", &[Change::CopiedInstruction]),
            ("read_only_copied", &[Change::CopiedReadOnly]),
        ],
    ),
    (
        "delicm",
        &[
            ("scalars_mapped", &[Change::MappedValue, Change::MappedPhi]),
            ("partial_mappings", &[Change::PartialMapping]),
            ("scalars_coalesced", &[Change::CoalescedScalar]),
        ],
    ),
    ("simplify2", SIMPLIFY),
    ("dce", &[("instance_sets_removed", &[Change::NarrowedStatement])]),
    ("detach", &[("reductions", &[Change::DetachedReduction])]),
    ("expand", &[("arrays_expanded", &[Change::ExpandedArray])]),
];

/// Sums over the same items into one group of counters.
pub(super) struct Group<'a, T> {
    statistics: &'a mut Statistics,
    name: &'a str,
    items: &'a [T],
}

impl<T> Group<'_, T> {
    pub(super) fn sum<N: Into<usize>>(&mut self, counter: &str, value: impl Fn(&T) -> N) -> &mut Self {
        let total: usize = self.items.iter().map(|item| value(item).into()).sum();
        self.statistics.add(&format!("{}.{counter}", self.name), total as u64);
        self
    }
}

impl Statistics {
    pub(super) fn group<'a, T>(&'a mut self, name: &'a str, items: &'a [T]) -> Group<'a, T> {
        Group { statistics: self, name, items }
    }
}

impl ScopRecord {
    /// The loops of the function that lie in it.
    pub(super) fn loops(&self) -> usize {
        self.scop.loops.values().filter(|header| header.header.is_some()).count()
    }

    /// The runs of a pass, each with the SCoP before it. `simplify1` is the first of its kind, and `simplify2` the others.
    fn runs(&self, pass: &str) -> Vec<(&Scop, &Stage)> {
        let (mut before, mut runs) = (&self.scop, Vec::new());
        for stage in &self.journal.stages {
            let is_run = matches!(stage.kind, StageKind::Pass(run) if run.name() == pass.trim_end_matches(['1', '2']));
            runs.extend(is_run.then_some((before, stage)));
            before = stage.result.as_ref().unwrap_or(before);
        }
        match pass {
            "simplify1" => runs.into_iter().take(1).collect(),
            "simplify2" => runs.into_iter().skip(1).collect(),
            _ => runs,
        }
    }

    fn is_pruned(&self) -> bool {
        use Declined::{NothingToReorder, PinnedByScalars, SkipsRows};
        matches!(self.verdict, Verdict::Declined(NothingToReorder | PinnedByScalars | SkipsRows))
    }
}

impl Report {
    /// The counters of every stage. They are all zero unless [`Options::record`](crate::Options::record) was set.
    pub fn statistics(&self) -> Statistics {
        let (mut all, scops) = (Statistics::default(), self.scops().map(|(_, scop)| scop).collect::<Vec<_>>());
        self.count_detection(&mut all, &scops);
        count_scalar_passes(&mut all, &scops);
        count_pruning(&mut all, &scops);
        count_scheduling(&mut all, &scops);
        count_code(&mut all, &scops);
        all
    }

    fn count_detection(&self, all: &mut Statistics, scops: &[&ScopRecord]) {
        all.group("detect", &self.functions).sum("loops_seen", |function| natural_loops(&function.function).len());
        let mut detect = all.group("detect", scops);
        detect.sum("regions_accepted", |_| true).sum("loops_in_scops", |nest| nest.loops());
        for depth in 1..=MAX_DEPTH {
            let name = format!("scops_of_depth_{depth}{}", if depth == MAX_DEPTH { "_or_more" } else { "" });
            detect.sum(&name, |nest| nest.depth().min(MAX_DEPTH) == depth);
        }
        let rejections: Vec<_> = self.functions.iter().flat_map(|function| &function.rejections).collect();
        for name in Reason::NAMES {
            all.group("detect", &rejections)
                .sum(&format!("rejected_{name}"), |rejection| rejection.reason.name() == *name);
        }
        let mut model = all.group("model", scops);
        model.sum("scops_feasible", |_| true).sum("affine_loops", |nest| nest.loops()).sum("boxed_loops", |_| false);
        model.sum("scops_guarded", |nest| nest.scop.guard.assumptions().next().is_some());
        for &kind in AssumptionKind::ALL {
            model.sum(&format!("assumed_{}", kind.words().0), |nest| {
                let scop = nest.optimized.as_ref().map_or(&nest.scop, |new| &new.scop);
                scop.prologue().assumptions().filter(|assumption| assumption.kind == kind).count()
            });
        }
        all.group("model", &rejections).sum("abandoned", |rejection| rejection.reason == Reason::Budget);
    }

    /// The time and the budget that each stage took, as a table.
    pub fn timings(&self) -> String {
        let mut rows: IndexMap<String, (usize, Duration, u64)> = IndexMap::new();
        let mut add = |name: &dyn ToString, time, steps| {
            let row = rows.entry(name.to_string()).or_default();
            *row = (row.0 + 1, row.1 + time, row.2 + steps);
        };
        self.functions.iter().for_each(|function| add(&"detection", function.detection_time, function.detection_steps));
        self.scops()
            .flat_map(|(_, nest)| &nest.journal.stages)
            .for_each(|stage| add(&stage.kind, stage.time, stage.steps));
        self.functions.iter().for_each(|function| add(&"lowering", function.lowering_time, 0));
        let mut table = format!("{:22}{:>6}{:>10}{:>12}\n", "stage", "runs", "ms", "steps");
        for (name, (runs, time, steps)) in rows {
            let steps = if steps > 0 { steps.to_string() } else { "-".to_owned() };
            _ = writeln!(table, "{name:22}{runs:>6}{:>10.2}{steps:>12}", time.as_secs_f64() * 1e3);
        }
        table
    }
}

fn count_scalar_passes(all: &mut Statistics, scops: &[&ScopRecord]) {
    // A pass without counters of its own still gets the common ones.
    let is_listed = |pass: Pass| {
        pass.is_last() || pass == Pass::Prune || PASSES.iter().any(|(name, _)| name.starts_with(pass.name()))
    };
    let others = Pass::ALL.iter().filter(|&&pass| !is_listed(pass)).map(|pass| (pass.name(), &[][..]));
    for (pass, counters) in PASSES.iter().copied().chain(others) {
        let runs: Vec<_> = scops.iter().map(|nest| nest.runs(pass)).collect();
        let mut group = all.group(pass, &runs);
        group.sum("scops_processed", |runs| !runs.is_empty());
        group.sum("scops_modified", |runs| runs.iter().any(|(_, stage)| !stage.changes.is_empty()));
        group.sum("statements_modified", |runs| {
            runs.iter().map(|&(before, stage)| modified(before, stage)).sum::<usize>()
        });
        group.sum("abandoned", |runs| runs.iter().any(|(_, stage)| stage.is_abandoned));
        for &(counter, changes) in counters {
            let count = |stage: &Stage| changes.iter().map(|&change| stage.changes.count(change)).sum::<usize>();
            group.sum(counter, |runs| runs.iter().map(|(_, stage)| count(stage)).sum::<usize>());
        }
    }
    for stage in SCALAR_STAGES {
        let after = |nest: &&'_ ScopRecord| match stage {
            "model" => Some(nest.scop.clone()),
            _ => nest.runs(stage).last()?.1.result.clone(),
        };
        let results: Vec<Scop> = scops.iter().filter_map(after).collect();
        for kind in WRITE_KINDS {
            let mut group = all.group(stage, &results);
            group.sum(&format!("{kind}_writes"), |scop| writes(scop, kind, 0));
            group.sum(&format!("{kind}_writes_in_loops"), |scop| writes(scop, kind, 1));
        }
    }
}

/// The statements that a pass changed or removed.
fn modified(before: &Scop, stage: &Stage) -> usize {
    let Some(after) = stage.result.as_ref().filter(|_| !stage.changes.is_empty()) else { return 0 };
    let is_same = |old: &Statement, new: &Statement| {
        old.name() == new.name() && old.body == new.body && old.domain.to_string() == new.domain.to_string()
    };
    before.statements.iter().filter(|old| !after.statements.iter().any(|new| is_same(old, new))).count()
}

/// The stores of one kind in statements at least so deep.
fn writes(scop: &Scop, kind: &str, depth: usize) -> usize {
    let stores = scop.accesses().filter(|(place, _)| scop[*place].is_store());
    let of_kind = stores.filter(|(place, access)| {
        let dims = scop.statements[place.statement].dims();
        let stored_in = match scop.arrays[access.array].storage {
            Storage::Scalar(ScalarKind::Value) => "value",
            Storage::Scalar(_) => "phi",
            _ if access.is_fixed(dims) => "singleton",
            _ => "",
        };
        stored_in == kind && dims >= depth
    });
    of_kind.count()
}

fn count_pruning(all: &mut Statistics, scops: &[&ScopRecord]) {
    let processed: Vec<_> = scops.iter().filter(|nest| !nest.runs("prune").is_empty()).collect();
    let mut prune = all.group("prune", &processed);
    prune
        .sum("scops_processed", |_| true)
        .sum("abandoned", |nest| nest.runs("prune").iter().any(|run| run.1.is_abandoned));
    for (fate, is_pruned) in [("pruned", true), ("survived", false)] {
        let loops = |nest: &&&ScopRecord| if nest.is_pruned() == is_pruned { nest.loops() } else { 0 };
        prune.sum(&format!("scops_{fate}"), |nest| nest.is_pruned() == is_pruned).sum(&format!("loops_{fate}"), loops);
        prune.sum(&format!("affine_loops_{fate}"), loops).sum(&format!("boxed_loops_{fate}"), |_| false);
    }
}

/// The group of counters that a stage belongs to.
fn group_of(stage: StageKind) -> &'static str {
    use StageKind::*;
    match stage {
        Normalizing | SplittingBorders => "model",
        Pass(self::Pass::Flatten) | Dependences | Scheduling | FollowingPragmas | Importing => "schedule",
        Unblocking | Contraction | Estimating | FindingFootprints => "schedule",
        Pass(pass) => pass.name(),
        Checking(_) => "check",
        GuardingSizes | GeneratingLoops | CountingWork => "ast",
    }
}

fn count_scheduling(all: &mut Statistics, scops: &[&ScopRecord]) {
    let is_abandoned_in = |scop: &ScopRecord, group: &str| matches!(scop.verdict, Verdict::Declined(Declined::Budget(stage)) if group_of(stage) == group);
    let is_optimized = |nest: &ScopRecord| nest.journal.reordering.is_some() && nest.optimized.is_some();
    let mut schedule = all.group("schedule", scops);
    schedule.sum("scops_processed", |nest| nest.journal.stages.iter().any(|stage| group_of(stage.kind) == "schedule"));
    schedule.sum("scops_rescheduled", |nest| nest.journal.reordering.is_some());
    schedule.sum("loops_rescheduled", |nest| nest.journal.reordering.as_ref().map_or(0, |_| nest.loops()));
    schedule.sum("scops_optimized", |nest| is_optimized(nest));
    schedule.sum("affine_loops_optimized", |nest| if is_optimized(nest) { nest.loops() } else { 0 });
    schedule.sum("boxed_loops_optimized", |_| false).sum("abandoned", |scop| is_abandoned_in(scop, "schedule"));
    for group in ["check", "ast", "model"] {
        all.group(group, scops).sum("abandoned", |scop| is_abandoned_in(scop, group));
    }

    let shapes_of = |order: &Reordering| -> Vec<Shape> {
        (0..order.source.statements.len()).filter_map(|statement| order.shape(statement).cloned()).collect()
    };
    let kept = scops.iter().filter(|nest| nest.optimized.is_some()).filter_map(|nest| nest.journal.reordering.as_ref());
    let shapes: Vec<Shape> = kept.flat_map(shapes_of).collect();
    all.group("schedule", &shapes)
        .sum("first_level_tilings", |shape| !shape.tiles.is_empty())
        .sum("second_level_tilings", |shape| shape.tiles.len() > 1)
        .sum("register_tilings", |shape| shape.jam.is_some())
        .sum("vector_strips", |shape| shape.vector.is_some_and(|(_, lanes)| lanes.is_some()))
        .sum("products", |shape| shape.is_packed);

    let (mut original, mut scheduled, mut last) = (Vec::new(), Vec::new(), Vec::new());
    for (nest, order) in scops.iter().filter_map(|nest| Some((nest, nest.journal.reordering.as_ref()?))) {
        let packs = (0..order.result().statements.len()).filter(|&index| order.origin(index).is_none()).count();
        let new = budget::with(BUDGET, || Tree::new(order.result(), &order.new_dependences()?, packs)).ok();
        original.extend(budget::with(BUDGET, || Tree::new(&order.source, &order.dependences, 0)));
        scheduled.extend(new);
        last.extend(new.filter(|_| nest.generated().is_some()));
    }
    for (point, trees) in [("original", original), ("scheduled", scheduled), ("final", last)] {
        all.group(&format!("tree_{point}"), &trees)
            .sum("bands", |tree| tree.bands)
            .sum("band_members", |tree| tree.members)
            .sum("coincident_members", |tree| tree.coincident)
            .sum("permutable_bands", |tree| tree.permutable)
            .sum("filters", |tree| tree.filters)
            .sum("extension_nodes", |tree| tree.extensions);
    }
}
