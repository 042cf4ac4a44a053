//! Groups the vertices into segments, each of which becomes one statement.
//!
//! Blocks that run together share a segment. A block that runs only if data says so joins the
//! segment of its dominator, where a predicate guards it. If a loop lies between the two, it starts a
//! *gated* segment instead, which reads the outcome of the branch from a scalar.

use super::graph::{LevelId, VertexId};
use super::{Builder, Built, Failure};
use crate::detect::Reason;
use crate::ir::{BlockId, ValueId};
use std::collections::HashMap;

/// The edge whose being taken lets a segment run.
pub(super) type Gate = Option<(VertexId, BlockId)>;

pub(super) struct Segment {
    /// The vertex whose domain it has.
    pub head: VertexId,
    pub gate: Gate,
    /// The `memset` or `memcpy` that it stands for.
    pub transfer: Option<ValueId>,
}

/// The segments in textual order, and what lies in each.
#[derive(Default)]
pub(super) struct Layout {
    pub segments: Vec<Segment>,
    /// The segment in which each block starts, and that in which it ends.
    pub of_vertex: HashMap<VertexId, (usize, usize)>,
    /// Each instruction's segment, and its position in its block.
    pub of_value: HashMap<ValueId, (usize, usize)>,
}

impl Builder<'_> {
    fn instructions(&self, vertex: VertexId) -> &[ValueId] {
        let block = self.graph.vertices[vertex].block;
        if self.inside.contains(&block) { &self.function.blocks[block].instructions } else { &[] }
    }

    fn is_transfer(&self, value: ValueId) -> bool {
        self.function.values[value].kind.is_transfer()
    }

    /// Whether a vertex is a loop, or holds what becomes one.
    pub(super) fn is_loop_like(&self, vertex: VertexId) -> bool {
        self.graph.vertices[vertex].inner.is_some() || self.instructions(vertex).iter().any(|&id| self.is_transfer(id))
    }

    pub(super) fn lay_out(&mut self, level: LevelId, around: Gate, layout: &mut Layout) -> Built<()> {
        let heads = self.find_heads(level)?;
        for vertex in self.graph.levels[level].vertices.clone() {
            let mut current = match heads[&vertex] {
                head if head != vertex => layout.of_vertex[&head].1,
                _ => {
                    let gate = self.gate(vertex)?.or(around);
                    if let Some(inner) = self.graph.vertices[vertex].inner {
                        self.lay_out(inner, gate, layout)?;
                        // What the loop's exit gives to phis goes here.
                        layout.of_vertex.insert(vertex, (layout.segments.len(), layout.segments.len()));
                        layout.segments.push(Segment { head: vertex, gate, transfer: None });
                        continue;
                    }
                    layout.segments.push(Segment { head: vertex, gate, transfer: None });
                    layout.segments.len() - 1
                }
            };
            let first = current;
            for (position, &id) in self.instructions(vertex).iter().enumerate() {
                layout.of_value.insert(id, (current, position));
                if self.is_transfer(id) {
                    let gate = layout.segments[current].gate;
                    layout.segments.extend([Some(id), None].map(|transfer| Segment { head: vertex, gate, transfer }));
                    current = layout.segments.len() - 1;
                }
            }
            layout.of_vertex.insert(vertex, (first, current));
        }
        Ok(())
    }

    fn gate(&mut self, vertex: VertexId) -> Built<Gate> {
        if self.path(vertex)?.is_exact {
            return Ok(None);
        }
        match *self.graph.vertices[vertex].controls.as_slice() {
            [edge] if self.graph.vertices[edge.0].inner.is_none() => Ok(Some(edge)),
            _ => Err(Failure::in_block(Reason::DataDependentLoop, self.function, self.graph.vertices[vertex].block)),
        }
    }

    /// For each vertex of a level, the first vertex of its segment.
    fn find_heads(&mut self, level: LevelId) -> Built<HashMap<VertexId, VertexId>> {
        let mut heads: HashMap<VertexId, VertexId> = HashMap::new();
        for vertex in self.graph.levels[level].vertices.clone() {
            heads.insert(vertex, vertex);
            let is_exact = self.path(vertex)?.is_exact;
            let is_block = |x: &VertexId| self.graph.vertices[*x].inner.is_none();
            let Some(dominator) = self.graph.vertices[vertex].dominator.filter(is_block) else { continue };
            let (head, between) = (heads[&dominator], self.between(dominator, vertex));
            let runs_with_head = !self.options.statement_per_block
                && self.graph.leader(head) == self.graph.leader(vertex)
                && between.iter().all(|x| *x == vertex || heads[x] == head);
            if (!is_exact || runs_with_head) && !between.iter().any(|&x| self.is_loop_like(x)) {
                let absorbed: Vec<VertexId> = between.iter().map(|x| heads[x]).collect();
                heads.values_mut().filter(|old| absorbed.contains(old)).for_each(|old| *old = head);
            }
        }
        Ok(heads)
    }

    /// The vertices on the ways from a dominator to a vertex, without the dominator.
    fn between(&self, dominator: VertexId, vertex: VertexId) -> Vec<VertexId> {
        let (mut found, mut next) = (vec![vertex], 0);
        while let Some(&current) = found.get(next) {
            for &from in &self.graph.vertices[current].incoming {
                if from != dominator && !found.contains(&from) {
                    found.push(from);
                }
            }
            next += 1;
        }
        found
    }
}
