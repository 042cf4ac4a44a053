//! The truth values under which the blocks of a segment run.

use super::draft::Draft;
use super::segments::SegmentId;
use crate::ir::{BlockId, Terminator};
use crate::model::control::{Edge, Event, VertexId};
use crate::model::evolution::Evolution;
use crate::model::failure::Built;
use crate::op::{Binary, IntCompare, Op, Type};
use crate::{Access, ArrayId, NodeId, NodeKind, ScalarKind};

impl Draft {
    /// The truth value under which a vertex of a segment runs; `None` for always.
    pub(super) fn predicate(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        vertex: VertexId,
    ) -> Built<Option<NodeId>> {
        let (head, gate, leader) =
            (self.layout.segments[segment].head, self.layout.segments[segment].gate, evolution.graph.leader(vertex));
        if leader == evolution.graph.leader(head) {
            let Some(edge) = gate else { return Ok(None) };
            let access = Access::scalar(self.gate_scalar(evolution, edge)?);
            return Ok(Some(self.sketches[segment].pure(NodeKind::Load(access), Type::BOOL)));
        }
        if leader != vertex && self.layout.of_vertex.get(&leader) == Some(&segment) {
            return self.predicate(evolution, segment, leader);
        }
        if let Some(&known) = self.predicates.get(&vertex) {
            return Ok(known);
        }
        let mut any = None;
        for from in evolution.graph[vertex].incoming.clone() {
            let taken = self.edge_predicate(evolution, from, evolution.graph[vertex].block)?;
            any =
                Some(any.map_or(taken, |any| {
                    self.sketches[segment].apply(Op::Binary(Binary::Or), &[any, taken], Type::BOOL)
                }));
        }
        self.predicates.insert(vertex, any);
        Ok(any)
    }

    fn gate_scalar(&mut self, evolution: &mut Evolution, edge: Edge) -> Built<ArrayId> {
        if let Some(&scalar) = self.gates.get(&edge) {
            return Ok(scalar);
        }
        let (taken, scalar) =
            (self.edge_predicate(evolution, edge.from, edge.to)?, self.scalar(Type::BOOL, ScalarKind::Value));
        self.sketches[self.layout.of_vertex[&edge.from]].store_scalar(Event::end_of(edge.from), scalar, taken, None);
        self.gates.insert(edge, scalar);
        Ok(scalar)
    }

    /// Whether a block runs and then goes to `to`, in the segment where that block ends.
    pub(super) fn edge_predicate(&mut self, evolution: &mut Evolution, from: VertexId, to: BlockId) -> Built<NodeId> {
        let (function, block, segment) =
            (evolution.region.function, evolution.graph[from].block, self.layout.of_vertex[&from]);
        let runs = self.predicate(evolution, segment, from)?;
        let (yes, no) =
            (self.sketches[segment].constant(1, Type::BOOL), self.sketches[segment].constant(0, Type::BOOL));
        let (test, is_negated) = match &function.blocks[block].terminator {
            _ if evolution.survey.live()[&block].len() == 1 => return Ok(runs.unwrap_or(yes)),
            Terminator::Branch(test, then, _) => (self.node(evolution, segment, *test, from)?, *then != to),
            Terminator::Switch(value, cases, default) => {
                let (selector, sketch) = (self.node(evolution, segment, *value, from)?, &mut self.sketches[segment]);
                let hit = cases.iter().filter(|case| (case.1 == to) != (*default == to)).fold(no, |hit, case| {
                    let label = sketch.constant(case.0, function.values[*value].ty);
                    let is_label = sketch.apply(Op::ICmp(IntCompare::Eq), &[selector, label], Type::BOOL);
                    sketch.apply(Op::Binary(Binary::Or), &[hit, is_label], Type::BOOL)
                });
                (hit, *default == to)
            }
            _ => (yes, false),
        };
        let sketch = &mut self.sketches[segment];
        let test = if is_negated { sketch.apply(Op::Binary(Binary::Xor), &[test, yes], Type::BOOL) } else { test };
        // Unlike `and`, a select keeps out the poison of a test that the original would not have run.
        Ok(runs.map_or(test, |runs| sketch.apply(Op::Select, &[runs, test, no], Type::BOOL)))
    }
}
