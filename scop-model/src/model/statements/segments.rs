//! Groups the vertices into segments, each of which becomes one statement.
//!
//! Blocks that run together share a segment. A block that runs only if data says so joins the
//! segment of its dominator, where a predicate guards it. If a loop lies between the two, it starts a
//! *gated* segment instead, which reads the outcome of the branch from a scalar.

use crate::ir::ValueId;
use crate::model::control::{Edge, Graph, LevelId, VertexId};
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Failure};
use crate::model::reason::Reason;
use cranelift_entity::{PrimaryMap, entity_impl};
use std::collections::HashMap;

/// A segment, and the statement that it becomes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SegmentId(u32);
entity_impl!(SegmentId, "segment");

/// Where an instruction lies.
#[derive(Clone, Copy)]
pub struct Seat {
    pub segment: SegmentId,
    /// In its block.
    pub position: usize,
}

/// The edge whose being taken lets a segment run.
pub type Gate = Option<Edge>;

pub struct Segment {
    /// The vertex whose domain it has.
    pub head: VertexId,
    pub gate: Gate,
    /// The `memset` or `memcpy` that it stands for.
    pub transfer: Option<ValueId>,
}

/// The segments in textual order, and what lies in each.
#[derive(Default)]
pub struct Layout {
    pub segments: PrimaryMap<SegmentId, Segment>,
    /// The segment in which each vertex ends.
    pub of_vertex: HashMap<VertexId, SegmentId>,
    pub of_value: HashMap<ValueId, Seat>,
}

impl Layout {
    /// Adds the segments of a level. With `per_block`, blocks that run together stay apart all the same.
    pub(super) fn lay_out(
        &mut self,
        evolution: &mut Evolution,
        level: LevelId,
        around: Gate,
        per_block: bool,
    ) -> Built<()> {
        let heads = find_heads(evolution, level, per_block)?;
        for vertex in evolution.graph[level].vertices.clone() {
            let mut current = if heads[&vertex] == vertex {
                let gate = gate(evolution, vertex)?.or(around);
                if let Some(inner) = evolution.graph[vertex].inner {
                    self.lay_out(evolution, inner, gate, per_block)?;
                    // What the loop's exit gives to phis goes here.
                    let after = self.segments.push(Segment { head: vertex, gate, transfer: None });
                    self.of_vertex.insert(vertex, after);
                    continue;
                }
                self.segments.push(Segment { head: vertex, gate, transfer: None })
            } else {
                self.of_vertex[&heads[&vertex]]
            };
            for (position, &id) in evolution.graph.instructions(vertex).iter().enumerate() {
                self.of_value.insert(id, Seat { segment: current, position });
                if evolution.region.value(id).kind.is_transfer() {
                    let gate = self.segments[current].gate;
                    self.segments.push(Segment { head: vertex, gate, transfer: Some(id) });
                    current = self.segments.push(Segment { head: vertex, gate, transfer: None });
                }
            }
            self.of_vertex.insert(vertex, current);
        }
        Ok(())
    }
}

fn gate(evolution: &mut Evolution, vertex: VertexId) -> Built<Gate> {
    if evolution.path(vertex)?.is_exact {
        return Ok(None);
    }
    match *evolution.graph[vertex].controls.as_slice() {
        [edge] if evolution.graph[edge.from].inner.is_none() => Ok(Some(edge)),
        _ => {
            Err(Failure::in_block(Reason::DataDependentLoop, evolution.region.function, evolution.graph[vertex].block))
        }
    }
}

/// For each vertex of a level, the first vertex of its segment.
fn find_heads(evolution: &mut Evolution, level: LevelId, per_block: bool) -> Built<HashMap<VertexId, VertexId>> {
    let mut heads: HashMap<VertexId, VertexId> = HashMap::new();
    for vertex in evolution.graph[level].vertices.clone() {
        heads.insert(vertex, vertex);
        let is_exact = evolution.path(vertex)?.is_exact;
        let is_block = |x: &VertexId| evolution.graph[*x].inner.is_none();
        let Some(dominator) = evolution.graph[vertex].dominator.filter(is_block) else { continue };
        let (head, between) = (heads[&dominator], between(&evolution.graph, dominator, vertex));
        let runs_with_head = !per_block
            && evolution.graph.leader(head) == evolution.graph.leader(vertex)
            && between.iter().all(|x| *x == vertex || heads[x] == head);
        if (!is_exact || runs_with_head) && !between.iter().any(|&x| evolution.graph.is_loop_like(x)) {
            let absorbed: Vec<VertexId> = between.iter().map(|x| heads[x]).collect();
            heads.values_mut().filter(|old| absorbed.contains(old)).for_each(|old| *old = head);
        }
    }
    Ok(heads)
}

/// The vertices on the ways from a dominator to a vertex, without the dominator.
fn between(graph: &Graph, dominator: VertexId, vertex: VertexId) -> Vec<VertexId> {
    let (mut found, mut next) = (vec![vertex], 0);
    while let Some(&current) = found.get(next) {
        for &from in &graph[current].incoming {
            if from != dominator && !found.contains(&from) {
                found.push(from);
            }
        }
        next += 1;
    }
    found
}
