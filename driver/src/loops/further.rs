//! Further models of a region, once its first has been judged.

use super::{Job, contained, detect_options};
use crate::report::ScopRecord;
use crate::{Isa, Options, Verdict};
use conure_passes::Purpose;
use conure_polyhedra::budget;
use conure_scop_model::op::{Binary, Op};
use conure_scop_model::{Guess, Node, NodeKind, Site, Statement};

/// The steps on a nest that is left alone after which the nests inside it are not tried.
const PATIENCE: u64 = 10_000_000;

impl Job {
    /// A nest, and then those of its further models that gain: under other guesses, and inside it if it is left alone.
    /// `count` numbers the function's SCoPs.
    pub(super) fn with_further_models(
        &self,
        nest: ScopRecord,
        count: &mut usize,
        options: &Options,
    ) -> Vec<ScopRecord> {
        let (function, wanted) = (&self.record.function, detect_options(options));
        let remodel = |&guess: &Guess| conure_scop_model::remodel(function, &wanted, &nest.site, guess);
        let is_deep = nest.scop.statements.iter().any(has_inner_nest);
        let found = contained(|| {
            Ok(budget::with(u64::MAX, || match &nest.verdict {
                Verdict::Optimized(_) => nest.scop.provenance.other_guesses.iter().filter_map(remodel).collect(),
                Verdict::Declined(why) if is_deep && why.may_spare_inner_nests() && nest.journal.steps() < PATIENCE => {
                    conure_scop_model::detect_inside(function, &wanted, &nest.site)
                }
                _ => Vec::new(),
            }))
        });
        let (is_inside, mut all) = (nest.optimized.is_none(), vec![nest]);
        let found = found.unwrap_or_else(|fault| {
            (all[0].verdict, all[0].optimized) = (fault, None);
            Vec::new()
        });
        for (scop, site) in found {
            let mut further = self.waiting(self.annotated((scop, site)), options);
            further.scop.name = format!("{}#{count}", function.name);
            *count += 1;
            self.transform(&mut further, None, &self.passes, options).expect("only an import fails");
            let more = if is_inside { self.with_further_models(further, count, options) } else { vec![further] };
            all.extend(more.into_iter().filter(is_reported));
        }
        all
    }

    /// Puts each nest's loops for a GPU and for higher instruction sets ahead of it, unless a nest inside it has new loops.
    pub(super) fn with_other_targets(
        &self,
        nests: Vec<ScopRecord>,
        count: &mut usize,
        options: &Options,
    ) -> Vec<ScopRecord> {
        let sites: Vec<Site> =
            nests.iter().filter(|nest| nest.optimized.is_some()).map(|nest| nest.site.clone()).collect();
        let mut all = Vec::new();
        for nest in nests {
            let is_inside =
                |site: &Site| *site != nest.site && site.blocks.iter().any(|block| nest.site.blocks.contains(block));
            if sites.iter().any(is_inside) {
                all.push(nest);
                continue;
            }
            let mut models = self.with_higher_levels(nest, count, options);
            match options.gpu.then(|| self.on_gpu(&models, count, options)) {
                Some(Ok(offloaded)) => all.push(offloaded),
                Some(Err(why)) => models.iter_mut().for_each(|model| model.gpu_refusal = Some(why.clone())),
                None => {}
            }
            all.extend(models);
        }
        all
    }

    /// Another record of a nest's model, under a number of its own.
    fn another(&self, nest: &ScopRecord, isa: Isa, count: &mut usize, options: &Options) -> ScopRecord {
        let waiting = self.waiting((nest.scop.clone(), nest.site.clone()), options);
        let (vector_bytes, journal) = (self.machines[&isa].vector_bytes, nest.journal.successor());
        let mut other = ScopRecord { isa, vector_bytes, journal, ..waiting };
        other.scop.name = format!("{}#{count}", self.record.function.name);
        *count += 1;
        other
    }

    /// A nest's loops for each higher instruction set in which they gain, highest first, and then the nest. Those for a batch go
    /// ahead of the others, for the highest set alone.
    fn with_higher_levels(&self, nest: ScopRecord, count: &mut usize, options: &Options) -> Vec<ScopRecord> {
        let mut all = Vec::new();
        for &isa in self.machines.keys().skip(1).rev() {
            let mut higher = self.another(&nest, isa, count, options);
            self.transform(&mut higher, None, &self.passes, options).expect("only an import fails");
            all.extend(Some(higher).filter(is_reported));
        }
        let has_batch = nest.journal.has_batch();
        all.push(nest);
        let highest = *self.machines.keys().last().expect("a function has an instruction set");
        let batch = has_batch.then(|| self.for_purpose(Purpose::Batch, &all[0], highest, count, options));
        all.splice(0..0, batch.filter(is_reported));
        all
    }

    /// A nest's loops for some purpose, where they beat its `best` so far.
    fn for_purpose(
        &self,
        purpose: Purpose,
        best: &ScopRecord,
        isa: Isa,
        count: &mut usize,
        options: &Options,
    ) -> ScopRecord {
        let mut passes = self.passes.clone();
        (passes.purpose, passes.rival) = (purpose, best.optimized.as_ref().map(|new| new.checked.clone()));
        passes.parallel &= purpose != Purpose::Gpu;
        let mut record = ScopRecord { purpose, ..self.another(best, isa, count, options) };
        self.transform(&mut record, None, &passes, options).expect("only an import fails");
        record
    }

    /// The loops for a GPU that beat the first of a nest's `models` for the processor, or why there are none.
    fn on_gpu(&self, models: &[ScopRecord], count: &mut usize, options: &Options) -> Result<ScopRecord, String> {
        if !self.has_gpu {
            return Err("the device runtime cannot serve this function or its target".to_owned());
        }
        let best = models.iter().find(|it| it.purpose == Purpose::Processor).expect("the nest is among its models");
        match self.for_purpose(Purpose::Gpu, best, best.isa, count, options) {
            offloaded if is_reported(&offloaded) => Ok(offloaded),
            refused => Err(refused.verdict.to_string().trim_start_matches("left alone: ").to_owned()),
        }
    }
}

/// Whether a statement lies in a nest inside its outermost loop. A loop that divides may be a flat one.
fn has_inner_nest(statement: &Statement) -> bool {
    let divides = |node: &Node| matches!(node.kind, NodeKind::Apply(Op::Binary(Binary::SDiv | Binary::UDiv), ..));
    statement.dims() > 2 || statement.dims() == 2 && statement.body.values().any(divides)
}

/// A further model that is left alone is dropped without a word.
fn is_reported(model: &ScopRecord) -> bool {
    matches!(model.verdict, Verdict::Optimized(_) | Verdict::Fault(_))
}
