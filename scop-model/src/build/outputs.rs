//! The values that leave the region.

use super::draft::{Draft, END};
use super::graph::VertexId;
use super::{Builder, Built, Failure, Mode, Recover};
use crate::detect::Reason;
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::op::Type;
use crate::{NodeId, Output, ScalarKind};
use conure_polyhedra::budget;
use std::collections::{BTreeSet, HashSet};

impl Builder<'_> {
    pub(super) fn draft_outputs(&mut self, draft: &mut Draft) -> Built<()> {
        let (function, at) = (self.function, self.graph.of_block(self.site.exit));
        let segment = draft.layout.of_vertex[&at].1;
        let store = |draft: &mut Draft, node: NodeId, kind| {
            let scalar = draft.scalar(draft.sketches[segment].nodes[node].ty, kind);
            draft.sketches[segment].store_scalar((at, END), scalar, node, None);
            scalar
        };
        for (phi, _) in function.phis(self.site.exit) {
            let scalar = match self.exit_node(draft, segment, phi, at)? {
                Some(node) => store(draft, node, ScalarKind::ExitPhi),
                None => self.phi_scalar(draft, phi, ScalarKind::ExitPhi)?,
            };
            draft.outputs.push(Output { scalar, value: phi });
        }
        for value in self.used_later()? {
            let source = self.forward(value);
            let scalar = match self.static_node(draft, segment, source, at)? {
                Some(node) => store(draft, node, ScalarKind::Value),
                None => self.carrier(draft, source),
            };
            draft.outputs.push(Output { scalar, value });
        }
        Ok(())
    }

    /// The node of an exit phi in the last segment, if that is simpler than a store in each predecessor.
    fn exit_node(&mut self, draft: &mut Draft, segment: usize, phi: ValueId, at: VertexId) -> Built<Option<NodeId>> {
        let (incoming, ty) = (self.live_incoming(phi), self.function.values[phi].ty);
        if let Some(&(_, value)) = incoming.first().filter(|first| incoming.iter().all(|edge| edge.1 == first.1)) {
            return self.static_node(draft, segment, self.forward(value), at);
        }
        if matches!(ty, Type::Int(2..) | Type::Pointer)
            && let Some(poly) =
                self.in_mode(Mode::Free, |builder| builder.join(&incoming, at, Self::evolve)).if_affine()?
            && let Some(node) = self.simple_node(draft, segment, &poly, ty, at)?
        {
            return Ok(Some(node));
        }
        if draft.layout.segments[segment].head == at {
            return Ok(None);
        }
        let select = self.phi_select(draft, segment, phi, at)?;
        Ok(Some(draft.sketches[segment].pure(select, ty)))
    }

    /// The blocks outside the region that can follow some of `starts` without passing `barrier`.
    fn downstream(&self, mut starts: Vec<BlockId>, barrier: Option<BlockId>) -> HashSet<BlockId> {
        let mut seen = HashSet::new();
        while let Some(block) = starts.pop() {
            if !self.inside.contains(&block) && Some(block) != barrier && seen.insert(block) {
                starts.extend(self.function.blocks[block].terminator.successors());
            }
        }
        seen
    }

    /// The instructions of the region that code after its exit uses, other than on the exit's own edges.
    fn used_later(&self) -> Built<BTreeSet<ValueId>> {
        let function = self.function;
        budget::spend(function.values.len() as u64)?;
        let after = self.downstream(vec![self.site.exit], None);
        let targets = self.site.blocks.iter().flat_map(|&block| function.blocks[block].terminator.successors());
        let after_failure = self.downstream(targets.collect(), Some(self.site.exit));
        let mut uses = Vec::new();
        for (id, block) in function.blocks.iter().filter(|(id, _)| !self.inside.contains(id) || after.contains(id)) {
            uses.extend(block.terminator.operand().map(|value| (id, value)));
            for &instruction in &block.instructions {
                match &function.values[instruction].kind {
                    ValueKind::Phi(incoming) => uses.extend(incoming),
                    kind => uses.extend(kind.operands().into_iter().map(|value| (id, value))),
                }
            }
        }
        uses.retain(|(block, value)| after.contains(block) && self.home(*value).is_some());
        match uses.iter().find(|(block, _)| after_failure.contains(block)) {
            Some(&(_, value)) => Err(Failure::at(Reason::SharedHandler, function, value)),
            None => Ok(uses.into_iter().map(|(_, value)| value).collect()),
        }
    }
}
