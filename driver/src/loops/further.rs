//! Further models of a region, once its first has been judged.

use super::{Job, contained, detect_options};
use crate::report::ScopRecord;
use crate::{Options, Verdict};
use conure_polyhedra::budget;
use conure_scop_model::Guess;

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
        let is_deep = nest.scop.statements.iter().any(|statement| statement.dims() > 2);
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
            self.transform(&mut further, None, options).expect("only an import fails");
            let more = if is_inside { self.with_further_models(further, count, options) } else { vec![further] };
            all.extend(more.into_iter().filter(|it| matches!(it.verdict, Verdict::Optimized(_) | Verdict::Fault(_))));
        }
        all
    }

    /// A nest's loops for each higher instruction set in which they gain, highest first, and then the nest.
    pub(super) fn with_higher_levels(&self, nest: ScopRecord, count: &mut usize, options: &Options) -> Vec<ScopRecord> {
        let mut all = Vec::new();
        for (&isa, machine) in self.machines.iter().skip(1).rev() {
            let waiting = self.waiting((nest.scop.clone(), nest.site.clone()), options);
            let mut higher = ScopRecord { isa, vector_bytes: machine.vector_bytes, ..waiting };
            higher.scop.name = format!("{}#{count}", self.record.function.name);
            *count += 1;
            self.transform(&mut higher, None, options).expect("only an import fails");
            all.extend(matches!(higher.verdict, Verdict::Optimized(_) | Verdict::Fault(_)).then_some(higher));
        }
        all.push(nest);
        all
    }
}
