//! Takes each function of a simplified module through the five crates.
//!
//! Lifting and lowering touch LLVM, so they run on the caller's thread. All between them is plain
//! data, and runs on a thread pool.

use crate::llvm::{self, Passes};
use crate::{Error, Options, Remark, Verdict};
use conure_codegen_llvm::{Generated, Lifted, LowerError, LowerOptions};
use conure_passes::{Declined, Granularity, Machine, Optimized};
use conure_scop_model::ir::Function;
use conure_scop_model::{DetectOptions, Scop, Site};
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use rayon::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A nest, with its new form if it has one.
struct Nest {
    remark: Remark,
    new: Option<(Optimized, Site)>,
}

pub(crate) fn optimize(module: &Module, passes: &Passes, options: &Options) -> Result<Vec<Remark>, Error> {
    if !options.no_inlining {
        crate::inline::inline(module, passes, options)?;
    }
    let functions: Vec<FunctionValue> =
        module.get_functions().filter(|function| function.count_basic_blocks() > 1).collect();
    let lifted: Vec<Lifted> = functions.iter().map(|&function| conure_codegen_llvm::lift(module, function)).collect();
    let machine_of = |&function: &FunctionValue| machine(function, passes, options);
    let jobs: Vec<(&Function, Machine)> =
        lifted.iter().map(|lifted| &lifted.function).zip(functions.iter().map(machine_of)).collect();
    let transformed: Vec<Vec<Nest>> =
        jobs.par_iter().map(|(function, machine)| transform(function, machine, options)).collect();

    let mut remarks = Vec::new();
    for ((function, lifted), nests) in functions.into_iter().zip(lifted).zip(transformed) {
        remarks.extend(rewrite(module, passes, function, lifted, &nests, options)?);
    }
    if remarks.iter().any(|remark| matches!(remark.verdict, Verdict::Optimized(_))) {
        passes.run(module, "always-inline")?;
    }
    Ok(remarks)
}

fn machine(function: FunctionValue, passes: &Passes, options: &Options) -> Machine {
    let [cpu, features] = ["target-cpu", "target-features"].map(|key| llvm::attribute(function, key));
    Machine::for_target(&passes.triple, &cpu, &features).with(&options.machine)
}

/// The regions of a function that would be transformed. Nothing is changed or reported.
pub(crate) fn transformed_sites(
    function: FunctionValue,
    lifted: &Lifted,
    passes: &Passes,
    options: &Options,
) -> Vec<Site> {
    let nests = transform(&lifted.function, &machine(function, passes, options), options);
    nests.into_iter().filter_map(|nest| Some(nest.new?.1)).collect()
}

/// Turns a panic into the verdict that reports it.
fn contained<T>(work: impl FnOnce() -> Result<T, Verdict>) -> Result<T, Verdict> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Verdict::Fault(message.unwrap_or("a panic").to_owned()))
    })
}

fn transform(function: &Function, machine: &Machine, options: &Options) -> Vec<Nest> {
    let left_alone = |location, depth, verdict| Nest {
        remark: Remark { function: function.name.clone(), scop: None, location, depth, verdict },
        new: None,
    };
    let mut wanted = DetectOptions::default();
    wanted.single_loops = options.passes.process_unprofitable;
    wanted.statement_per_block = options.passes.granularity == Granularity::Block;
    let detection = match contained(|| Ok(conure_scop_model::detect_with(function, &wanted))) {
        Ok(detection) => detection,
        Err(fault) => return vec![left_alone(None, 0, fault)],
    };
    let mut nests: Vec<Nest> = detection
        .scops
        .into_par_iter()
        .map(|(scop, site)| transform_scop(function, &scop, site, machine, options))
        .collect();
    for rejection in detection.rejections {
        nests.push(left_alone(rejection.location, rejection.depth, Verdict::Unsupported(rejection.reason.to_string())));
    }
    nests
}

fn transform_scop(function: &Function, scop: &Scop, site: Site, machine: &Machine, options: &Options) -> Nest {
    let result = contained(|| {
        conure_passes::optimize(scop, &options.passes, machine).map_err(|declined| match declined {
            Declined::Illegal(_) => Verdict::Fault(declined.to_string()),
            _ => Verdict::Declined(declined),
        })
    });
    let verdict =
        result.as_ref().map_or_else(Verdict::clone, |optimized| Verdict::Optimized(optimized.actions.clone()));
    let depth = scop.statements.iter().map(|statement| statement.loops.len()).max().unwrap_or(0);
    let remark = Remark {
        function: function.name.clone(),
        scop: Some(scop.name.clone()),
        location: scop.location.clone(),
        depth,
        verdict,
    };
    Nest { remark, new: result.ok().map(|optimized| (optimized, site)) }
}

/// Lowers and wires the new nests of one function.
fn rewrite(
    module: &Module,
    passes: &Passes,
    function: FunctionValue,
    lifted: Lifted,
    nests: &[Nest],
    options: &Options,
) -> Result<Vec<Remark>, Error> {
    let mut lowering = LowerOptions::default();
    lowering.instrument = options.instrument;
    lowering.threading = options.threading.clone();
    let (mut remarks, mut generated) = (Vec::new(), Vec::<Generated>::new());
    for Nest { remark, new } in nests {
        let mut remark = remark.clone();
        if let Some((Optimized { scop, code, .. }, site)) = new {
            let verdict = |error: LowerError| {
                if error == LowerError::Invalid {
                    Verdict::Fault(error.to_string())
                } else {
                    Verdict::Unsupported(error.to_string())
                }
            };
            match contained(|| {
                conure_codegen_llvm::generate(module, &lifted, scop, site, code, &lowering).map_err(verdict)
            }) {
                Ok(new) => generated.push(new),
                Err(verdict) => remark.verdict = verdict,
            }
        }
        if options.strict && matches!(remark.verdict, Verdict::Fault(_)) {
            return Err(Error::Fault(Box::new(remark)));
        }
        remarks.push(remark);
    }
    let Some(first) = remarks.iter().find(|remark| matches!(remark.verdict, Verdict::Optimized(_))) else {
        return Ok(remarks);
    };
    conure_codegen_llvm::wire(module, lifted, &generated);
    if !function.verify(false) {
        return Err(Error::Fault(Box::new(Remark {
            verdict: Verdict::Fault("wiring broke the function".into()),
            ..first.clone()
        })));
    }
    passes.run_on(function, "mem2reg")?;
    generated.iter().flat_map(|new| new.functions(module)).try_for_each(|new| passes.run_on(new, llvm::CLEAN_UP))?;
    Ok(remarks)
}
