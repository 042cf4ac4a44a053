//! Gives nests a copy for each likely value of a tiny size, before any is planned.

use super::{Job, Source, name_of, speaks_jscop, step};
use crate::llvm::Passes;
use crate::stage::Stage;
use crate::{Action, Error, Options, Remark, Report, Verdict};
use conure_codegen_llvm::Specialization;
use conure_scop_model::{Scop, SmallSizes};
use inkwell::module::Module;

/// Folds the constants, and unrolls the loops that they bound.
const UNROLL: &str = "\
    instcombine<max-iterations=1;no-verify-fixpoint>,simplifycfg,loop(indvars,loop-deletion,loop-unroll-full),sroa,gvn,\
    instcombine<max-iterations=1;no-verify-fixpoint>,loop-mssa(licm),simplifycfg,adce";

/// Makes the copies in one function, whose regions have been found and rehearsed, and finds them anew. Returns the function if
/// it has changed, as it then needs another rehearsal.
pub(super) fn specialize<'a, 'm, 'ctx>(
    module: &'m Module,
    passes: &Passes,
    (source, job): (&'a mut Source<'m, 'ctx>, &'a mut Job),
    options: &Options,
    report: &mut Report,
) -> Result<Option<(&'a mut Source<'m, 'ctx>, &'a mut Job)>, Error> {
    let (function, name) = (source.0, name_of(source.0));
    let is_wanted = !options.passes.disabled.contains(&Action::Specialized)
        && options.selection.has_all_of(&name)
        && options.stage != Stage::Link
        && !speaks_jscop(options)
        && job.directives.loops.is_empty();
    let scops = job.found.iter().flat_map(|found| &found.scops).filter(|(scop, _)| is_wanted && !job.is_cold(scop));
    let sizes = scops.flat_map(|(scop, _)| scop.provenance.small_sizes.iter().map(move |size| (scop, size)));
    let with_remark = |(scop, size): (&Scop, &SmallSizes)| {
        let (location, verdict) = (scop.location.clone(), Verdict::Optimized(vec![Action::Specialized]));
        let remark = Remark { function: name.clone(), scop: None, location, depth: size.depth, verdict };
        Some((Specialization::new(module, &source.1, size)?, remark))
    };
    let (mut nests, remarks): (Vec<Specialization>, Vec<Remark>) = sizes.filter_map(with_remark).unzip();
    if nests.is_empty() {
        return Ok(None);
    }
    Specialization::prepare(&mut nests);
    passes.run_on(function, "lcssa")?;
    for (nest, remark) in nests.into_iter().zip(remarks) {
        let copy = || {
            nest.apply().expect("the copies of a nest are valid");
            Ok(remark)
        };
        let done = step(report, &name, options, copy)?;
        report.remarks.extend(done);
    }
    passes.run_on(function, UNROLL)?;

    source.1 = conure_codegen_llvm::lift(module, function);
    *job = Job::new(function, &source.1, passes, options);
    job.find_regions(options);
    Ok(Some((source, job)))
}
