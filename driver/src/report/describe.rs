//! What an instrumented program is told of its nests, to hand on to `conure profile`.

use super::explain::{modelled, unmodelled};
use super::{FunctionRecord, Nest, ScopRecord};
use crate::protocol::Description;
use crate::symbols::readable;
use conure_scop_model::ir::BlockId;
use conure_scop_model::op::Flags;
use conure_scop_model::source::natural_loops;
use conure_scop_model::{NodeKind, Reason};
use indexmap::IndexMap;

/// The most loops around one that gets a probe, unless it has new code.
const MOST_AROUND: usize = 2;

fn line(description: &Description) -> String {
    serde_json::to_string(description).expect("it has only strings and numbers")
}

impl FunctionRecord {
    fn describe(&self, nest: &Nest, model: Option<&ScopRecord>) -> Description {
        let place = nest.location.as_ref().map_or(format!("{:?}", nest.header), ToString::to_string);
        let sizes = model.iter().flat_map(|model| {
            model.scop.params.keys().map(|param| {
                (param.to_string(), self.names.of_param(&self.function, &model.scop, param).map(str::to_owned))
            })
        });
        let mut nodes =
            model.iter().flat_map(|model| &model.scop.statements).flat_map(|statement| statement.body.values());
        let is_loose = |flags: Flags| flags.without(Flags::CONTRACT).fast_math() != 0;
        Description {
            id: format!("{} {place}", self.function.name),
            function: readable(&self.function.name),
            file: nest.location.as_ref().map(|at| at.file.to_string()),
            directory: nest.directory.clone(),
            line: nest.location.as_ref().map(|at| at.line),
            is_optimized: nest.is_optimized,
            code: nest.code.clone(),
            reasons: nest.reasons.iter().map(|note| note.text.clone()).collect(),
            help: nest.help.clone(),
            assumptions: nest.assumptions.clone(),
            is_partner: false,
            key: model.and_then(|model| model.key(self)),
            sizes: sizes.collect(),
            may_round_otherwise: nodes.any(|node| matches!(node.kind, NodeKind::Apply(_, flags, _) if is_loose(flags))),
        }
    }

    /// The description of a SCoP's new code, which is that of its deepest nest.
    pub fn describe_new_code(&self, model: &ScopRecord) -> String {
        let deepest = modelled(self, model, 0).into_iter().rev().max_by_key(|nest| nest.depth);
        line(&self.describe(&deepest.unwrap_or_default(), Some(model)))
    }

    /// The descriptions of the original loops that get probes, by their headers.
    pub fn describe_loops(&self) -> Vec<(BlockId, String)> {
        let mut all = IndexMap::new();
        let mut models: Vec<&ScopRecord> = self.scops.iter().filter(|model| model.rival.is_none()).collect();
        models.sort_by_key(|model| model.generated().is_none());
        for model in models {
            let nests = modelled(self, model, 0);
            let deepest = nests.iter().rev().max_by_key(|nest| nest.depth).filter(|_| model.generated().is_some());
            for nest in &nests {
                let is_partner = deepest.is_some_and(|deepest| deepest.location != nest.location);
                let description = Description { is_partner, ..self.describe(deepest.unwrap_or(nest), Some(model)) };
                nest.header.into_iter().for_each(|header| _ = all.entry(header).or_insert(line(&description)));
            }
        }
        for nest in unmodelled(self) {
            nest.header
                .into_iter()
                .for_each(|header| _ = all.entry(header).or_insert(line(&self.describe(&nest, None))));
        }
        // A probe would weigh on the short inner loops of a nest. Those beside calls are mostly steps of their own.
        let loops = natural_loops(&self.function);
        let has_calls = |at: usize| {
            self.rejections.iter().any(|it| it.header == loops[at].header && matches!(it.reason, Reason::Effect(_)))
        };
        for inner in &loops {
            let around = std::iter::successors(inner.parent, |&parent| loops[parent].parent).count();
            let is_short = around > inner.height.min(MOST_AROUND)
                || (inner.height == 1 && inner.parent.is_some_and(|at| !has_calls(at)));
            if is_short
                && !self.scops.iter().any(|it| it.generated().is_some() && it.site.blocks.contains(&inner.header))
            {
                all.shift_remove(&inner.header);
            }
        }
        all.into_iter().collect()
    }
}
