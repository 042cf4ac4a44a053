//! What happened to a module, and the views of that: statistics, listings, graphs and explanations.

mod count;
mod count_loops;
mod describe;
mod dot;
mod explain;
mod html;
mod json;
mod listing;
mod operations;
mod picture;
mod reasons;
mod render;
mod statistics;

pub use explain::{Explanation, Nest, Note};
pub(crate) use listing::Listing;
pub use reasons::reason;
pub use statistics::Statistics;

use crate::{Declined, Remark, Verdict};
use conure_passes::{Author, Journal, Optimized, PlanFile, Purpose};
use conure_scop_model::ir::{BlockId, Function};
use conure_scop_model::source::{Names, natural_loops};
use conure_scop_model::{Rejection, Scop, Site, jscop};
use indexmap::IndexMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The steps that a view may spend on one SCoP.
const BUDGET: u64 = 100_000_000;

/// What happened to a module.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// One per nest.
    pub remarks: Vec<Remark>,
    /// The pragmas, the stored plans and the parts of imported files that were not followed.
    pub warnings: Vec<String>,
    /// The [dumps](crate::Options::dump) from before the nests were rewritten, each with its function's name if it is of one.
    pub before: Vec<(Option<String>, String)>,
    /// Those from afterwards.
    pub after: Vec<(Option<String>, String)>,
    /// One for each single loop that was not modelled. They are too many to print unasked.
    pub(crate) single_loops: Vec<Remark>,
    /// The name of the module's source.
    pub(crate) module: String,
    /// Empty unless [`Options::record`](crate::Options::record) is set.
    pub(crate) functions: Vec<FunctionRecord>,
}

/// What happened to a function with loops.
#[derive(Clone, Debug, Default)]
pub(crate) struct FunctionRecord {
    pub function: Function,
    pub names: Names,
    pub scops: Vec<ScopRecord>,
    pub rejections: Vec<Rejection>,
    /// The blocks that were modelled. Those in no SCoP hold single loops, and copies of nests for sizes at which a loop is empty.
    pub modelled: Vec<BlockId>,
    /// A fault in detection.
    pub fault: Option<Verdict>,
    pub detection_time: Duration,
    pub detection_steps: u64,
    pub lowering_time: Duration,
}

/// What happened to a SCoP.
#[derive(Clone, Debug)]
pub(crate) struct ScopRecord {
    /// As it was modelled.
    pub scop: Scop,
    pub site: Site,
    /// What its new loops are generated for.
    pub isa: crate::Isa,
    pub vector_bytes: u32,
    pub purpose: Purpose,
    /// Why the nest has no loops for a GPU, if one was asked for.
    pub gpu_refusal: Option<String>,
    pub journal: Journal,
    /// What the passes made of it. The verdict says whether that was lowered.
    pub optimized: Option<Optimized>,
    pub verdict: Verdict,
    pub warnings: Vec<String>,
    /// Set if it is a further plan of the next SCoP that has none.
    pub rival: Option<Rival>,
}

/// A plan that `conure tune` has asked for.
#[derive(Clone, Debug)]
pub(crate) struct Rival {
    pub number: u32,
    /// Its entry in a file of plans.
    pub plan: String,
}

impl ScopRecord {
    /// The first line of its entry in a file of plans, if it was planned.
    pub fn key(&self, record: &FunctionRecord) -> Option<String> {
        Some(PlanFile::key(&record.function.name, self.journal.fingerprint?))
    }

    /// That entry, if it has new loops that the search has found.
    pub fn plan(&self, record: &FunctionRecord) -> Option<String> {
        let order = self.generated().and(self.journal.reordering.as_ref())?;
        let entry = || PlanFile::entry(&record.function.name, self.journal.fingerprint, &order.source, &order.versions);
        (order.author == Author::Search).then(entry)
    }
    /// Its new form, if that is in the module.
    pub fn generated(&self) -> Option<&Optimized> {
        self.optimized.as_ref().filter(|_| matches!(self.verdict, Verdict::Optimized(_)))
    }

    /// It after the scalar passes, in its old loops.
    pub fn mapped(&self) -> &Scop {
        let latest = || self.journal.stages.iter().rev().find_map(|stage| stage.result.as_ref());
        self.journal.reordering.as_ref().map(|order| &order.source).or_else(latest).unwrap_or(&self.scop)
    }

    pub fn depth(&self) -> usize {
        self.scop.statements.iter().map(|statement| statement.loops.len()).max().unwrap_or(0)
    }
}

impl FunctionRecord {
    pub fn remarks(&self) -> Vec<Remark> {
        let remark = |scop, location: &Option<_>, depth, verdict| Remark {
            function: self.function.name.clone(),
            scop,
            location: location.clone(),
            depth,
            verdict,
        };
        let modelled = self
            .scops
            .iter()
            .map(|nest| remark(Some(nest.scop.name.clone()), &nest.scop.location, nest.depth(), nest.verdict.clone()));
        let rejected = self.rejections.iter().map(|rejection| {
            remark(None, &rejection.location, rejection.depth, Verdict::Unmodelled(rejection.reason.clone()))
        });
        modelled.chain(rejected).chain(self.fault.clone().map(|fault| remark(None, &None, 0, fault))).collect()
    }

    /// The loops that lie in no other and hold none, and have no remark.
    pub fn single_loops(&self) -> Vec<Remark> {
        let has_remark = |header: BlockId| {
            self.scops.iter().any(|nest| nest.site.blocks.contains(&header))
                || self.rejections.iter().any(|it| it.header == header)
        };
        let alone = natural_loops(&self.function)
            .into_iter()
            .filter(|it| it.parent.is_none() && it.height == 1 && !has_remark(it.header));
        let (function, verdict) = (&self.function.name, Verdict::Declined(Declined::NothingToReorder));
        alone
            .map(|it| Remark {
                function: function.clone(),
                scop: None,
                location: it.location,
                depth: 1,
                verdict: verdict.clone(),
            })
            .collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut all = Vec::new();
        for nest in &self.scops {
            for warning in &nest.journal.warnings {
                let place = warning.location.as_ref().map_or(nest.scop.name.clone(), ToString::to_string);
                all.push(format!("{place}: {}", warning.message));
            }
            let fault = |fault| format!("{}: {fault}, so another plan was taken; please report this", nest.scop.name);
            all.extend(nest.journal.faults.iter().map(fault));
            all.extend(nest.warnings.iter().cloned());
        }
        all
    }
}

impl Report {
    fn scops(&self) -> impl Iterator<Item = (&FunctionRecord, &ScopRecord)> + Clone {
        self.functions.iter().flat_map(|function| function.scops.iter().map(move |scop| (function, scop)))
    }

    /// The file that replays the plans of the nests that were transformed.
    pub(crate) fn plans(&self) -> String {
        let entry = |(record, scop): (&FunctionRecord, &ScopRecord)| {
            Some((scop.key(record), format!("\n{}", scop.plan(record)?)))
        };
        // Nests with the same model share an entry.
        let entries: IndexMap<_, String> = self.scops().filter_map(entry).collect();
        PlanFile::header() + &entries.into_values().collect::<String>()
    }

    /// The rivals that have new code.
    pub(crate) fn rivals(&self) -> impl Iterator<Item = &Rival> {
        self.scops().filter_map(|(_, scop)| scop.generated().and(scop.rival.as_ref()))
    }

    /// Each SCoP as JSCoP: the name of its file, less the extension, and its text or why it has none.
    pub(crate) fn jscop_files(&self) -> impl Iterator<Item = (String, conure_polyhedra::Result<String>)> {
        self.scops().map(|(FunctionRecord { function, names, .. }, nest)| {
            let (mut scop, region) = (nest.scop.clone(), jscop::region_name(names, &nest.scop, &nest.site));
            let text = jscop::name_like_polly(function, names, &mut scop)
                .and_then(|()| jscop::export(names, &scop, &nest.site));
            (format!("{}___{}", file_stem(&function.name), file_stem(&region)), text)
        })
    }
}

/// `place`, or if that is a folder, the module's own file in it.
pub(crate) fn file_of_module(place: &Path, module: &str, ending: &str) -> PathBuf {
    if place.is_dir() { place.join(file_stem(module) + ending) } else { place.to_owned() }
}

/// A name as part of a file's name. One that is too long or holds a slash gets a hash, so that it stays distinct.
pub(crate) fn file_stem(name: &str) -> String {
    const MAX_BYTES: usize = 120;
    if name.len() <= MAX_BYTES && !name.contains(['/', '\0']) {
        return name.to_owned();
    }
    let hash = name
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let last = name.rsplit(['/', '\0']).next().unwrap_or_default();
    format!("{}-{hash:016x}", &last[..last.floor_char_boundary(MAX_BYTES - 20)])
}
