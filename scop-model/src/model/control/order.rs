//! The order in which the original passes its instructions.

use super::graph::{Graph, VertexId};
use crate::guard::evidence::Point;
use crate::ir::ValueId;
use crate::ir::reachable;
use conure_polyhedra::Aff;

/// A place in a vertex, which the original passes once for each point of the vertex's domain.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub at: VertexId,
    pub position: usize,
}

impl Event {
    /// Behind all the instructions of a vertex, where it leaves values for others.
    pub fn end_of(at: VertexId) -> Event {
        Event { at, position: usize::MAX }
    }
}

impl Graph<'_> {
    pub fn event(&self, point: Point) -> Event {
        Event { at: self.of_block(point.block), position: point.position }
    }

    pub fn point(&self, event: Event) -> Point {
        Point { block: self[event.at].block, position: event.position }
    }

    pub fn event_of(&self, instruction: ValueId) -> Event {
        self.event(Point::of(self.region.function, instruction).expect("an instruction of the region lies in a block"))
    }

    /// The vertices that stand for the loops around a vertex, outermost first, and then itself.
    pub fn nesting(&self, at: VertexId) -> Vec<VertexId> {
        let mut nesting: Vec<VertexId> = self.around(at).collect();
        nesting.reverse();
        nesting
    }

    /// For each event, a function of its counters whose values rise lexicographically as the original runs. They all
    /// have the same length.
    pub fn times(&self, events: &[Event]) -> Vec<Vec<Aff>> {
        let depth = events.iter().map(|event| self.depth(event.at)).max().unwrap_or(0);
        let time = |event: &Event| {
            let mut time = Vec::new();
            for (dim, vertex) in self.nesting(event.at).into_iter().enumerate() {
                let inner = if vertex == event.at {
                    Aff::constant(event.position.min(i32::MAX as usize))
                } else {
                    Aff::dim(dim)
                };
                time.extend([Aff::constant(i64::from(vertex.as_u32())), inner]);
            }
            time.resize(2 * depth + 2, Aff::default());
            time
        };
        events.iter().map(time).collect()
    }

    /// Whether every way to `below` passes `above`, or they are the same.
    pub fn dominates(&self, above: Event, below: Event) -> bool {
        let blocks = [above, below].map(|event| self[event.at].block);
        if blocks[0] == blocks[1] { above <= below } else { self.region.flow.dominates(blocks[0], blocks[1]) }
    }

    /// Whether the original can come to one event and then to another, in one iteration of the loops around both.
    pub fn may_lead(&self, from: Event, to: Event) -> bool {
        let (ours, theirs) = (self.nesting(from.at), self.nesting(to.at));
        let Some((&first, &goal)) = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs) else {
            return from < to;
        };
        reachable([first], |vertex| self[vertex].outgoing.iter().filter_map(|edge| edge.vertex)).contains(&goal)
    }
}
