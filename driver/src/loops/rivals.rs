//! The further plans of a nest that `conure tune` asks for. Each becomes new code of its own, ahead of the nest's.

use super::Job;
use crate::protocol::{REQUESTS, Request};
use crate::report::{Rival, ScopRecord};
use crate::{Error, Flags, Options, Verdict};
use conure_passes::{Journal, Size};
use rayon::prelude::*;
use std::path::Path;

/// Reads those in the folder.
pub(super) fn requests(folder: &Path) -> Result<Vec<Request>, Error> {
    let path = folder.join(REQUESTS);
    let text = crate::disk::read_text(&path).map_err(|error| Error::Import(path.clone(), error.to_string()))?;
    serde_json::from_str(&text).map_err(|error| Error::Import(path, error.to_string()))
}

impl Job {
    /// The rivals of a nest that have plans of their own, and then the nest.
    pub(super) fn with_rivals(&self, nest: ScopRecord, requests: &[Request], options: &Options) -> Vec<ScopRecord> {
        let key = nest.key(&self.record);
        let Some(request) = requests.iter().find(|request| Some(&request.key) == key.as_ref()) else {
            return vec![nest];
        };
        let plan = |(number, words): &(u32, Vec<String>)| self.rival(&nest, request, *number, words, options);
        let mut all: Vec<ScopRecord> = Vec::new();
        for rival in request.rivals.par_iter().filter_map(plan).collect::<Vec<_>>() {
            let text = |nest: &ScopRecord| nest.rival.as_ref().map(|rival| rival.plan.clone());
            all.extend(all.iter().all(|known| text(known) != text(&rival)).then_some(rival));
        }
        all.push(nest);
        all
    }

    fn rival(
        &self,
        nest: &ScopRecord,
        request: &Request,
        number: u32,
        words: &[String],
        options: &Options,
    ) -> Option<ScopRecord> {
        let (asked, mut passes) = (Flags::from_words(words).ok()?.options(), self.passes.clone());
        passes.purpose = nest.purpose;
        (passes.tile_size, passes.register_tile, passes.fusion) =
            (asked.passes.tile_size, asked.passes.register_tile, asked.passes.fusion);
        passes.disabled.extend(asked.passes.disabled);
        passes.plans.clear();
        let size =
            |(name, least, greatest): &(String, i64, i64)| Size { name: name.clone(), range: *least..=*greatest };
        passes.workload = Some(request.sizes.iter().map(size).collect());
        let (machine, mut journal) = (self.machines[&nest.isa].clone().with(&asked.machine), Journal::detailed());
        let optimize = || Ok(conure_passes::optimize_with(&nest.scop, &passes, &machine, &mut journal).ok());
        let new = super::contained(optimize).ok()??;
        let (verdict, waiting) =
            (Verdict::Optimized(new.actions.clone()), self.waiting((nest.scop.clone(), nest.site.clone()), options));
        let mut rival = ScopRecord {
            isa: nest.isa,
            vector_bytes: nest.vector_bytes,
            purpose: nest.purpose,
            journal,
            optimized: Some(new),
            verdict,
            ..waiting
        };
        // Other flags may have led the scalar passes to another model, which a build would not find again.
        let plan = rival.plan(&self.record).filter(|_| rival.journal.fingerprint == nest.journal.fingerprint)?;
        rival.rival = Some(Rival { number, plan });
        Some(rival)
    }
}
