//! The values that leave the region.

use super::draft::Draft;
use super::segments::SegmentId;
use crate::ir::ValueId;
use crate::model::control::{Event, VertexId};
use crate::model::evolution::{Evolution, Mode};
use crate::model::failure::{Built, Recover};
use crate::op::Type;
use crate::{ArrayId, NodeId, Output, ScalarKind};

impl Draft {
    pub(super) fn draft_outputs(&mut self, evolution: &mut Evolution) -> Built<()> {
        let (function, at) = (evolution.region.function, evolution.graph.of_block(evolution.region.site.exit));
        let segment = self.layout.of_vertex[&at];

        for (phi, _) in function.phis(evolution.region.site.exit) {
            let scalar = match self.exit_node(evolution, segment, phi, at)? {
                Some(node) => self.store_output(at, node, ScalarKind::ExitPhi),
                None => self.phi_scalar(evolution, phi, ScalarKind::ExitPhi)?,
            };
            self.outputs.push(Output { scalar, value: phi });
        }
        for value in evolution.region.used_later()? {
            let source = evolution.survey.forward(value);
            let scalar = match self.static_node(evolution, segment, source, at)? {
                Some(node) => self.store_output(at, node, ScalarKind::Value),
                None => self.carrier(evolution, source),
            };
            self.outputs.push(Output { scalar, value });
        }
        Ok(())
    }

    /// The node of an exit phi in the last segment, if that is simpler than a store in each predecessor.
    fn exit_node(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        phi: ValueId,
        at: VertexId,
    ) -> Built<Option<NodeId>> {
        let (incoming, ty) = (evolution.survey.live_incoming(phi), evolution.region.value(phi).ty);
        if let Some(&(_, value)) = incoming.first().filter(|first| incoming.iter().all(|edge| edge.1 == first.1)) {
            return self.static_node(evolution, segment, evolution.survey.forward(value), at);
        }
        if matches!(ty, Type::Int(2..) | Type::Pointer)
            && let Some(poly) = evolution
                .in_mode(Mode::Free, |evolution| evolution.join(&incoming, at, Evolution::evolve))
                .if_affine()?
            && let Some(node) = self.simple_node(evolution, segment, &poly, ty, at)?
        {
            return Ok(Some(node));
        }
        if self.layout.segments[segment].head == at {
            return Ok(None);
        }
        let select = self.phi_select(evolution, segment, phi, at)?;
        Ok(Some(self.sketches[segment].pure(select, ty)))
    }

    /// A new scalar, to which the region's exit stores a node.
    fn store_output(&mut self, exit: VertexId, node: NodeId, kind: ScalarKind) -> ArrayId {
        let segment = self.layout.of_vertex[&exit];
        let scalar = self.scalar(self.sketches[segment].nodes[node].ty, kind);
        self.sketches[segment].store_scalar(Event::end_of(exit), scalar, node, None);
        scalar
    }
}
