//! What LLVM will make of the original's loops.

use crate::strategy::steered::attributes;
use conure_polyhedra::Result;
use conure_scop_model::dependence::{Dependence, Dependences, Kind, Reduction};
use conure_scop_model::op::Flags;
use conure_scop_model::program::Code;
use conure_scop_model::{Body, LoopId, NodeKind, Scop};
use indexmap::IndexSet;

/// The original, with what the cost model must know of it.
pub(crate) struct Original<'a> {
    pub scop: &'a Scop,
    pub code: Code,
    /// The loops that LLVM may vectorize, once they are innermost.
    pub(super) vectorizable: IndexSet<LoopId>,
    /// Whether LLVM may give it other bits than new loops have.
    pub may_round_otherwise: bool,
}

/// What to assume of a branch on data that has no weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Branches {
    /// It skips its code and is well predicted, which is the best case for the original.
    Rare,
    /// It goes either way.
    Even,
}

impl Branches {
    pub(super) fn odds(self) -> f64 {
        match self {
            Branches::Rare => 0.01,
            Branches::Even => 0.5,
        }
    }
}

/// Whether a loop has checks, and stores its counters where their messages will find them. LLVM vectorizes no such loop.
fn prepares_messages(scop: &Scop, id: LoopId) -> bool {
    let stores_counter = |body: &Body| {
        body.values().any(|node| match &node.kind {
            NodeKind::Store(access, value) => {
                let is_fixed = access.affs().is_some_and(|affs| affs.iter().all(|aff| aff.as_constant().is_some()));
                is_fixed && scop.arrays[access.array].is_memory() && matches!(body[*value].kind, NodeKind::Index(_))
            }
            _ => false,
        })
    };
    let mut inside = scop.statements.iter().filter(|statement| statement.loops.contains(&id));
    scop.loops[id].extras.checks > 0 && inside.any(|statement| stores_counter(&statement.body))
}

impl<'a> Original<'a> {
    /// `mapped` has the loops of `scop` without the scalars that LLVM keeps in registers, and these dependences.
    pub fn new(scop: &'a Scop, mapped: &Scop, dependences: &Dependences) -> Result<Original<'a>> {
        let nodes = || scop.statements.iter().flat_map(|statement| statement.body.values());
        let is_loose = |kind: &NodeKind| matches!(kind, NodeKind::Apply(_, flags, _) if flags.without(Flags::CONTRACT).fast_math() != 0);
        let may_round_otherwise = nodes().any(|node| is_loose(&node.kind));
        let mut original = Original { scop, code: scop.program()?, vectorizable: IndexSet::new(), may_round_otherwise };
        // The loops inside these are unrolled, or else calls of `memset` and `memcpy`.
        let innermost = |loops: &[LoopId]| loops.iter().copied().rfind(|&id| scop.loops[id].header.is_some());
        let candidates =
            scop.statements.iter().flat_map(|it| innermost(&it.loops).into_iter().chain(it.loops.last().copied()));
        for id in candidates.collect::<IndexSet<_>>() {
            let is_recurrence = |(dependence, ..): &(&Dependence, _, _)| {
                let reductions = Reduction::of(&mapped.statements[dependence.source.statement]);
                dependence.kind == Kind::Flow && !reductions.iter().any(|reduction| reduction.is_chain(dependence))
            };
            let is_serial = dependences.carried_by(mapped, id)?.iter().any(is_recurrence);
            // A pragma lets LLVM reorder sums.
            let is_forced = attributes::asks_for_vectors(&scop.loops[id]);
            original.may_round_otherwise |= is_serial && is_forced;
            if is_forced || !(is_serial || scop.loops[id].extras.defeat_vectors() || prepares_messages(scop, id)) {
                original.vectorizable.insert(id);
            }
        }
        Ok(original)
    }

    /// Whether its time hangs on a branch of which nothing is known.
    pub fn has_unknown_branches(&self) -> bool {
        let mut nodes = self.scop.statements.iter().flat_map(|statement| statement.body.values());
        nodes.any(|node| {
            node.when.is_some() && node.source.is_none_or(|it| !self.scop.provenance.odds.contains_key(&it))
        })
    }
}
