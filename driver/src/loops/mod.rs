//! Takes each function of a simplified module through the five crates.
//!
//! Lifting and lowering touch LLVM, so they run on the caller's thread. All between them is plain
//! data, and runs on a thread pool.

use crate::llvm::{self, Passes};
use crate::plans::StoredPlans;
use crate::protocol::Request;
use crate::report::{FunctionRecord, ScopRecord};
use crate::stage::Stage;
use crate::{Dump, Error, Isa, JscopFolder, Options, Remark, Report, Verdict, import};
use cases::Cases;
use conure_codegen_llvm::{Generated, Lifted, LoopProbes, LowerError, LowerOptions, is_of_runtime};
use conure_passes::{Action, Declined, Granularity, Journal, Machine, Pass, Purpose};
use conure_polyhedra::budget;
use conure_scop_model::ir::{BlockId, Effect, ValueId, Veto};
use conure_scop_model::jscop::File;
use conure_scop_model::source::Directives;
use conure_scop_model::{DetectOptions, Detection, Reason, Rejection, Scop, Site, Statement};
use indexmap::{IndexMap, IndexSet};
use inkwell::module::Module;
use inkwell::values::{AnyValue, FunctionValue};
use rayon::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Instant;

mod cases;
mod further;
mod rivals;
mod specialize;

/// A function, and what is lifted from it.
pub(crate) type Source<'m, 'ctx> = (FunctionValue<'ctx>, Lifted<'m>);

/// All that the thread pool needs of a function.
struct Job {
    record: FunctionRecord,
    directives: Directives,
    cold: IndexSet<BlockId>,
    cases: Cases,
    /// Its regions, until they are divided into nests.
    found: Option<Detection>,
    /// The instruction sets to generate for, lowest first.
    machines: IndexMap<Isa, Machine>,
    passes: conure_passes::Options,
    requests: Vec<Request>,
    /// Whether the function may call the device runtime.
    has_gpu: bool,
    /// The values that LLVM will put in vectors, if it was asked.
    vectorized: Option<IndexSet<ValueId>>,
    /// At link time, the headers of the only loops that are left to look at.
    awaiting: Option<IndexSet<BlockId>>,
}

pub(crate) fn optimize(module: &Module, passes: &Passes, options: &Options) -> Result<Report, Error> {
    let mut report =
        Report { module: module.get_source_file_name().to_string_lossy().into_owned(), ..Report::default() };
    report.before = dump(module, options);
    let stored = options.plans.as_ref().map(|place| StoredPlans::read(place, &report.module)).transpose()?;
    let mut options = options.clone();
    options.passes.plans.extend(stored.iter().flat_map(|stored| stored.plans.clone()));
    options.record |= options.instrument;
    let options = &options;
    report.warnings.extend(options.import.as_ref().and_then(JscopFolder::warning));
    let mut doubted = IndexSet::new();
    if passes.is_supported() && !options.no_inlining && options.selection.limit != Some(0) {
        let inline = || crate::inline::inline(module, passes, options);
        doubted = step(&mut report, "inlining", options, inline)?.unwrap_or_default();
    }
    let (mut functions, mut jobs) = lift_all(module, passes, &doubted, options, &mut report)?;
    let find = || Ok(crate::delay::candidates(&functions, options));
    let eliminating = step(&mut report, "delaying updates", options, find)?.unwrap_or_default();
    if !eliminating.is_empty() {
        step(&mut report, "delaying updates", options, || crate::delay::delay(module, passes, &eliminating, options))?;
        // Linking the runtime may replace any declaration.
        (functions, jobs) = lift_all(module, passes, &doubted, options, &mut Report::default())?;
    }
    jobs.par_iter_mut().for_each(|job| job.find_regions(options));
    rehearse(module, passes, functions.iter_mut().zip(&mut jobs).collect(), options)?;
    let mut specialized = Vec::new();
    for function in functions.iter_mut().zip(&mut jobs) {
        specialized.extend(specialize::specialize(module, passes, function, options, &mut report)?);
    }
    rehearse(module, passes, specialized, options)?;
    let requests = options.rivals.as_deref().map(rivals::requests).transpose()?.unwrap_or_default();
    jobs.iter_mut().for_each(|job| job.requests.clone_from(&requests));
    let records: Vec<Result<FunctionRecord, Error>> = jobs.into_par_iter().map(|job| job.run(options)).collect();
    let records = records.into_iter().collect::<Result<Vec<_>, Error>>()?;
    report.warnings.extend(stored.iter().flat_map(|stored| stored.warnings(&records)));

    let nests = functions.iter().zip(&records).flat_map(|((_, lifted), record)| {
        record.scops.iter().filter(|nest| nest.optimized.is_some()).map(move |nest| (lifted, &nest.site))
    });
    conure_codegen_llvm::keep_globals_apart(module, nests.filter(|_| options.selection.limit != Some(0)));
    let mut allowance = options.selection.limit.unwrap_or(usize::MAX);
    for ((function, lifted), mut record) in functions.into_iter().zip(records) {
        rewrite(module, passes, function, lifted, &mut record, &mut allowance, options)?;
        report.remarks.extend(record.remarks());
        report.single_loops.extend(record.single_loops());
        report.warnings.extend(record.warnings());
        report.functions.extend(options.record.then_some(record));
    }
    if options.instrument || report.remarks.iter().any(|remark| matches!(remark.verdict, Verdict::Optimized(_))) {
        passes.run(module, "always-inline")?;
    }
    report.after = dump(module, options);
    Ok(report)
}

/// The selected functions that have loops, each with its job. A rehearsal has already vetoed those with the `doubted` names.
fn lift_all<'m, 'ctx>(
    module: &'m Module<'ctx>,
    passes: &Passes,
    doubted: &IndexSet<String>,
    options: &Options,
    report: &mut Report,
) -> Result<(Vec<Source<'m, 'ctx>>, Vec<Job>), Error> {
    let mut all = Vec::new();
    for function in selected(module, options) {
        let prepare = || {
            tracing::debug!(target: "conure::budget", starts = %"lifting");
            let lifted = match passes.is_supported() {
                true if doubted.contains(&name_of(function)) => {
                    conure_codegen_llvm::lift_vetoed(module, function, Veto::UncertainFusion)
                }
                true => conure_codegen_llvm::lift(module, function),
                false => conure_codegen_llvm::lift_vetoed(module, function, Veto::Architecture),
            };
            let job = lifted.function.has_loops().then(|| Job::new(function, &lifted, passes, options));
            Ok(job.map(|job| ((function, lifted), job)))
        };
        all.extend(step(report, &name_of(function), options, prepare)?.flatten());
    }
    Ok(all.into_iter().unzip())
}

/// Learns what LLVM will do to the originals. A function that might fuse other products once it has new nests, or probes, is vetoed.
fn rehearse<'m>(
    module: &'m Module,
    passes: &Passes,
    mut functions: Vec<(&mut Source<'m, '_>, &mut Job)>,
    options: &Options,
) -> Result<(), Error> {
    functions.retain(|(_, job)| options.instrument || job.found.as_ref().is_none_or(|it| !it.scops.is_empty()));
    let asked: Vec<_> = functions.iter().map(|(source, job)| (source.0, job.may_get_vectors())).collect();
    let rehearsals = conure_codegen_llvm::rehearse(module, &asked, |copy, extent| passes.rehearse(copy, extent))?;
    for (((function, lifted), job), rehearsal) in functions.into_iter().zip(rehearsals) {
        if rehearsal.has_doubts {
            *lifted = conure_codegen_llvm::lift_vetoed(module, *function, Veto::UncertainFusion);
            *job = Job::new(*function, lifted, passes, options);
        }
        job.vectorized = rehearsal.vectorized(lifted);
    }
    Ok(())
}

/// Those of the functions that may be edited without a change in which products they fuse.
pub(crate) fn without_doubts<'ctx>(
    module: &Module,
    passes: &Passes,
    functions: impl IntoIterator<Item = FunctionValue<'ctx>>,
) -> Result<Vec<FunctionValue<'ctx>>, Error> {
    let asked: Vec<_> = functions.into_iter().map(|function| (function, false)).collect();
    let rehearsals = conure_codegen_llvm::rehearse(module, &asked, |copy, extent| passes.rehearse(copy, extent))?;
    Ok(asked.into_iter().zip(rehearsals).filter(|(_, its)| !its.has_doubts).map(|((it, _), _)| it).collect())
}

pub(crate) fn name_of(function: FunctionValue) -> String {
    function.get_name().to_string_lossy().into_owned()
}

/// The functions that may hold loops, and that the options select.
pub(crate) fn selected<'ctx>(module: &Module<'ctx>, options: &Options) -> impl Iterator<Item = FunctionValue<'ctx>> {
    let is_wanted = |&function: &FunctionValue| {
        function.count_basic_blocks() > 1
            && options.selection.has_function(&name_of(function))
            && !is_of_runtime(&name_of(function))
            && options.stage.looks_at(function)
    };
    module.get_functions().filter(is_wanted)
}

/// Does some work that belongs to no one nest. A fault in it is reported under `name`, and gives `None`.
fn step<T>(
    report: &mut Report,
    name: &str,
    options: &Options,
    work: impl FnOnce() -> Result<T, Error>,
) -> Result<Option<T>, Error> {
    let verdict = match contained(|| Ok(work())) {
        Ok(result) => return result.map(Some),
        Err(fault) => fault,
    };
    let remark = Remark { function: name.to_owned(), scop: None, location: None, depth: 0, verdict };
    if options.strict {
        return Err(Error::Fault(Box::new(remark)));
    }
    report.remarks.push(remark);
    Ok(None)
}

fn dump(module: &Module, options: &Options) -> Vec<(Option<String>, String)> {
    let of_function = |function: FunctionValue| (Some(name_of(function)), function.print_to_string().to_string());
    match options.dump {
        None => Vec::new(),
        Some(Dump::Module) => vec![(None, module.print_to_string().to_string())],
        Some(Dump::Functions) => selected(module, options).map(of_function).collect(),
    }
}

/// The regions of a function that would be transformed. Nothing is changed or reported.
pub(crate) fn transformed_sites(
    function: FunctionValue,
    lifted: &Lifted,
    passes: &Passes,
    options: &Options,
) -> Vec<Site> {
    let is_selected = options.selection.has_function(&lifted.function.name);
    let record = is_selected.then(|| Job::new(function, lifted, passes, options).run(options).ok()).flatten();
    record
        .into_iter()
        .flat_map(|record| record.scops)
        .filter(|nest| nest.optimized.is_some())
        .map(|nest| nest.site)
        .collect()
}

/// Turns a panic into the verdict that reports it.
fn contained<T>(work: impl FnOnce() -> Result<T, Verdict>) -> Result<T, Verdict> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Verdict::Fault(message.unwrap_or("a panic").to_owned()))
    })
}

/// The options with only a function's plans, and without what needs more of the runtime than it may ask.
fn for_function(lifted: &Lifted, options: &conure_passes::Options) -> conure_passes::Options {
    let (mut options, services) = (options.clone(), lifted.services);
    options.plans.retain(|stored| stored.is_in(&lifted.function.name));
    options.parallel &= services.threads;
    if !services.scratch {
        options.disabled.push(Action::Packed);
        options.skipped.push(Pass::Expand);
    }
    options
}

impl Job {
    fn new(function: FunctionValue, lifted: &Lifted, passes: &Passes, options: &Options) -> Job {
        let [cpu, features] = ["target-cpu", "target-features"].map(|key| llvm::attribute(function, key));
        let named = |cpu: &str, features: &str| {
            let machine = Machine::for_target(&passes.triple, cpu, features);
            if llvm::is_sanitized(function) { machine.sanitized() } else { machine }
        };
        let own = named(&cpu, &features);
        let machine = |isa: Isa| match isa.level() {
            Some(level) => named(level.name(), "").above(own.clone()),
            None => own.clone(),
        };
        let isas = Isa::serving(&options.isa, &passes.triple, lifted);
        let directives = lifted.directives();
        let needs_names = options.record || options.import.is_some() || !directives.loops.is_empty();
        let names = if needs_names { lifted.names() } else { Default::default() };
        Job {
            record: FunctionRecord { function: lifted.function.clone(), names, ..FunctionRecord::default() },
            directives,
            cold: lifted.cold_blocks(),
            cases: Cases::default(),
            found: None,
            machines: isas.into_iter().map(|isa| (isa, machine(isa).with(&options.machine))).collect(),
            passes: for_function(lifted, &options.passes),
            requests: Vec::new(),
            has_gpu: lifted.services.gpu,
            vectorized: None,
            awaiting: (options.stage == Stage::Link).then(|| lifted.awaiting_loops()),
        }
    }

    fn run(mut self, options: &Options) -> Result<FunctionRecord, Error> {
        self.detect(options, false);
        if let Some(folder) = &options.import
            && folder.has_several_for_one(&self.record)?
        {
            self.detect(options, true);
        }
        let files =
            options.import.as_ref().map(|folder| folder.files_of(&self.record)).transpose()?.unwrap_or_default();
        let mut scops = std::mem::take(&mut self.record.scops);
        let transform = |(index, nest): (usize, &mut ScopRecord)| {
            self.transform(nest, files.get(index).and_then(Option::as_ref), &self.passes, options)
        };
        let results: Vec<Result<(), Error>> = scops.par_iter_mut().enumerate().map(transform).collect();
        results.into_iter().collect::<Result<(), Error>>()?;
        // A JSCoP file is for a region as it is first found.
        if !speaks_jscop(options) {
            let mut count = scops.len();
            scops = scops.into_iter().flat_map(|nest| self.with_further_models(nest, &mut count, options)).collect();
            scops = self.with_other_targets(scops, &mut count, options);
            scops = scops.into_iter().flat_map(|nest| self.with_rivals(nest, &self.requests, options)).collect();
        }
        Ok(FunctionRecord { scops, ..self.record })
    }

    fn transform(
        &self,
        nest: &mut ScopRecord,
        file: Option<&(PathBuf, File)>,
        passes: &conure_passes::Options,
        options: &Options,
    ) -> Result<(), Error> {
        let result = match file {
            _ if !options.selection.has_scop(&nest.scop.name) => Err(Verdict::Skipped),
            Some((path, file)) => {
                let imposed =
                    contained(|| Ok(import::impose(file, &self.record, &nest.scop, options, &mut nest.journal)));
                let imposed = imposed.unwrap_or_else(|fault| Err(fault.to_string()));
                let (optimized, warnings) = imposed.map_err(|why| Error::Import(path.clone(), why))?;
                nest.warnings = warnings.iter().map(|warning| format!("{}: {warning}", path.display())).collect();
                optimized.map_err(Verdict::Declined)
            }
            None if self.is_cold(&nest.scop) => Err(Verdict::Declined(Declined::RarelyRuns)),
            None => contained(|| {
                let (machine, mut passes) = (&self.machines[&nest.isa], passes.clone());
                passes.alternatives = self.cases.beside(&self.record.function, &nest.scop, &nest.site);
                let result = conure_passes::optimize_with(&nest.scop, &passes, machine, &mut nest.journal);
                let result = match nest.journal.faults.first() {
                    Some(fault) if options.strict => Err(fault.clone()),
                    _ => result,
                };
                result.map_err(|declined| match declined {
                    Declined::Illegal(_) | Declined::Malformed(_) => Verdict::Fault(declined.to_string()),
                    _ => Verdict::Declined(declined),
                })
            }),
        };
        nest.verdict = result.as_ref().map_or_else(Verdict::clone, |new| Verdict::Optimized(new.actions.clone()));
        nest.optimized = result.ok();
        Ok(())
    }

    /// Whether a region hardly ever runs, and nobody has asked for its new loops.
    fn is_cold(&self, scop: &Scop) -> bool {
        let is_asked = self.passes.process_unprofitable
            || !self.passes.plans.is_empty()
            || scop.loops.values().any(|it| !it.attributes.is_empty());
        let headers = outermost_loops(scop).concat();
        !is_asked && !headers.is_empty() && headers.iter().all(|header| self.cold.contains(header))
    }

    fn annotated(&self, (mut scop, site): (Scop, Site)) -> (Scop, Site) {
        self.directives.attach(&self.record.function, &mut scop);
        self.record.names.apply(&self.record.function, &mut scop);
        if let Some(vectorized) = &self.vectorized {
            note_scalar_loops(&mut scop, vectorized);
        }
        (scop, site)
    }

    /// Whether LLVM might vectorize a loop of its regions, or join the stores of an iteration. Too much decides that for a model to tell.
    fn may_get_vectors(&self) -> bool {
        self.found.iter().flat_map(|found| &found.scops).any(|(scop, _)| {
            let stores = |statement: &Statement| statement.body.values().filter(|node| node.is_store()).count();
            scop.loops.values().any(|counted| !counted.extras.defeat_vectors())
                || scop.statements.iter().any(|statement| stores(statement) > 2)
        })
    }

    fn waiting(&self, (scop, site): (Scop, Site), options: &Options) -> ScopRecord {
        let journal = if options.record { Journal::detailed() } else { Journal::default() };
        let isa = *self.machines.keys().next().expect("a function has an instruction set");
        ScopRecord {
            scop,
            site,
            isa,
            vector_bytes: self.machines[&isa].vector_bytes,
            purpose: Purpose::Processor,
            gpu_refusal: None,
            journal,
            optimized: None,
            verdict: Verdict::Skipped,
            warnings: Vec::new(),
            rival: None,
        }
    }

    /// A fault is left for [`detect`](Self::detect) to meet again and report.
    fn find_regions(&mut self, options: &Options) {
        let (function, start) = (&self.record.function, Instant::now());
        let find = || (conure_scop_model::detect_with(function, &detect_options(options)), budget::used());
        if let Ok((found, steps)) = contained(|| Ok(budget::with(u64::MAX, find))) {
            self.found = Some(found);
            (self.record.detection_steps, self.record.detection_time) = (steps, start.elapsed());
        }
    }

    /// A JSCoP file is for a whole region, or with `by_loops` for one outermost loop.
    fn detect(&mut self, options: &Options, by_loops: bool) {
        let found = self.found.take();
        let (function, start, wanted) = (&self.record.function, Instant::now(), detect_options(options));
        let apart = |(scop, site): &(Scop, Site)| {
            let groups = match speaks_jscop(options) {
                true => by_loops.then(|| outermost_loops(scop))?,
                false if self.is_cold(scop) => return None,
                false => conure_passes::nests_apart(scop, &self.passes, &self.machines[0])?,
            };
            conure_scop_model::detect_apart(function, &wanted, site, &groups)
        };
        let (mut modelled, mut steps) = (Vec::<BlockId>::new(), 0);
        let detection = contained(|| {
            budget::with(u64::MAX, || {
                let mut detection = found.unwrap_or_else(|| conure_scop_model::detect_with(function, &wanted));
                if let Some(awaiting) = &self.awaiting {
                    detection.scops.retain(|(_, site)| site.blocks.iter().any(|block| awaiting.contains(block)));
                    detection.rejections.retain(|rejection| awaiting.contains(&rejection.header));
                }
                for whole in std::mem::take(&mut detection.scops).into_iter().map(|it| self.annotated(it)) {
                    modelled.extend(&whole.1.blocks);
                    match apart(&whole) {
                        Some(parts) => detection.scops.extend(parts.into_iter().map(|it| self.annotated(it))),
                        None => detection.scops.push(whole),
                    }
                }
                for (index, (scop, _)) in detection.scops.iter_mut().enumerate() {
                    scop.name = format!("{}#{index}", function.name);
                }
                steps = budget::used();
                Ok(detection)
            })
        });
        self.record.fault = detection.as_ref().err().cloned();
        let detection = detection.unwrap_or_default();
        self.cases = Cases::new(&self.record.function, &detection.scops);
        self.record.scops = detection.scops.into_iter().map(|it| self.waiting(it, options)).collect();
        self.record.modelled.extend(modelled);
        self.record.rejections = detection.rejections;
        // The copy of a nest that delays its updates is none of the user's.
        let is_copy =
            |it: &Rejection| matches!(&it.reason, Reason::Effect(Effect::Call(Some(name))) if is_of_runtime(name));
        self.record.rejections.retain(|it| !is_copy(it));
        self.record.detection_steps += steps;
        self.record.detection_time += start.elapsed();
    }
}

/// Marks the loops in which no value is among the `vectorized`.
fn note_scalar_loops(scop: &mut Scop, vectorized: &IndexSet<ValueId>) {
    for (id, counted) in scop.loops.iter_mut().filter(|(_, counted)| counted.header.is_some()) {
        let inside = scop.statements.iter().filter(|statement| statement.loops.contains(&id));
        let mut sources = inside.flat_map(|statement| statement.body.values()).filter_map(|node| node.source);
        counted.extras.stays_scalar = !sources.any(|source| vectorized.contains(&source));
    }
}

/// Each by its header, in a group of its own.
fn outermost_loops(scop: &Scop) -> Vec<Vec<BlockId>> {
    let headers = scop.statements.iter().filter_map(|statement| scop.loops[*statement.loops.first()?].header);
    headers.collect::<IndexSet<_>>().into_iter().map(|header| vec![header]).collect()
}

fn speaks_jscop(options: &Options) -> bool {
    options.statement_per_block || options.import.is_some()
}

pub(crate) fn detect_options(options: &Options) -> DetectOptions {
    let mut wanted = DetectOptions::default();
    wanted.single_loops = options.passes.process_unprofitable || speaks_jscop(options);
    wanted.statement_per_block = options.passes.granularity == Granularity::Block || speaks_jscop(options);
    if !speaks_jscop(options) && !options.passes.disabled.contains(&Action::Unblocked) {
        wanted.block_prover = Some(conure_passes::allows_any_size);
    }
    wanted.budget = options.passes.budget.unwrap_or(wanted.budget);
    wanted
}

/// Lowers and wires the new nests of one function, as long as the allowance lasts.
fn rewrite(
    module: &Module,
    passes: &Passes,
    function: FunctionValue,
    lifted: Lifted,
    record: &mut FunctionRecord,
    allowance: &mut usize,
    options: &Options,
) -> Result<(), Error> {
    let (start, mut lowering) = (Instant::now(), LowerOptions::default());
    lowering.instrument = options.instrument;
    lowering.dispatch = options.dispatch;
    lowering.takes_any_device = options.passes.process_unprofitable;
    lowering.is_alone = record.scops.iter().filter(|nest| nest.optimized.is_some()).count() == 1;
    lowering.threading = options.threading.clone();
    let refusal = |error: LowerError| match error {
        LowerError::Unsupported(unsupported) => Verdict::Unsupported(unsupported),
        _ => Verdict::Fault(error.to_string()),
    };
    // The probes of an instrumented function describe its loops as they are now.
    if options.stage == Stage::BeforeLink && !options.instrument {
        lifted.await_link(module, &record.rejections);
    }
    let mut generated = Vec::<Generated>::new();
    let describe =
        |nest: &ScopRecord| (options.instrument && nest.optimized.is_some()).then(|| record.describe_new_code(nest));
    let descriptions: Vec<Option<String>> = record.scops.iter().map(describe).collect();
    let probes = options.instrument.then(|| LoopProbes::new(&lifted, record.describe_loops()));
    for (ScopRecord { optimized, site, isa, vector_bytes, verdict, rival, purpose, .. }, description) in
        record.scops.iter_mut().zip(descriptions)
    {
        (lowering.level, lowering.vector_bytes) = (isa.level().filter(|_| *purpose != Purpose::Gpu), *vector_bytes);
        (lowering.description, lowering.rival) =
            (description.unwrap_or_default(), rival.as_ref().map_or(0, |it| it.number));
        let Some(new) = optimized else { continue };
        let generate = || conure_codegen_llvm::generate(module, &lifted, &new.checked, site, &generated, &lowering);
        match if *allowance == 0 { Err(Verdict::Skipped) } else { contained(|| generate().map_err(refusal)) } {
            Ok(new) => {
                generated.push(new);
                *allowance -= 1;
            }
            Err(why) => *verdict = why,
        }
    }
    let wire = || conure_codegen_llvm::wire(module, lifted, &generated).map_err(refusal);
    match (!generated.is_empty()).then(|| contained(wire)) {
        None => {}
        Some(Ok(())) => {
            passes.run_on(function, "mem2reg")?;
            let mut added = generated.iter().flat_map(|new| new.functions(module));
            added.try_for_each(|new| passes.run_on(new, llvm::CLEAN_UP))?;
        }
        Some(Err(fault)) => {
            *allowance += generated.len();
            generated.into_iter().for_each(Generated::discard);
            let wired = record.scops.iter_mut().filter(|nest| matches!(nest.verdict, Verdict::Optimized(_)));
            wired.for_each(|nest| nest.verdict = fault.clone());
        }
    }
    if let Some(probes) = probes {
        probes.insert(module);
        passes.run_on(function, "mem2reg")?;
    }
    record.lowering_time = start.elapsed();
    for remark in record.remarks() {
        tracing::debug!(target: "conure::verdict", "{remark}");
        if options.strict && matches!(remark.verdict, Verdict::Fault(_)) {
            return Err(Error::Fault(Box::new(remark)));
        }
    }
    Ok(())
}
