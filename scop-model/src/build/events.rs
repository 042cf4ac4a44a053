//! The order in which the original does things, as far as the guard must follow it.

use super::condition::Condition;
use super::graph::VertexId;
use super::{Builder, Built};
use crate::guard::evidence::Point;
use crate::ir::{BlockId, Terminator, ValueId};
use conure_polyhedra::{Aff, Map, Set, Tuple};
use indexmap::IndexSet;

/// A place in a vertex, which the original passes once for each point of the vertex's domain.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Event {
    pub at: VertexId,
    pub position: usize,
}

/// Something that the original does once in each iteration in which `start` runs: at one of several events in the same
/// level, of which data may pick one.
#[derive(Clone)]
pub(super) struct Moment {
    pub start: VertexId,
    pub events: Vec<Event>,
}

impl Moment {
    pub fn at(event: Event) -> Moment {
        Moment { start: event.at, events: vec![event] }
    }

    /// The event by which it has happened.
    pub fn done(&self) -> Event {
        *self.events.iter().max().expect("a moment has an event")
    }
}

impl Builder<'_> {
    pub(super) fn event(&self, point: Point) -> Event {
        Event { at: self.graph.of_block(point.block), position: point.position }
    }

    pub(super) fn point(&self, event: Event) -> Point {
        Point { block: self.graph.vertices[event.at].block, position: event.position }
    }

    pub(super) fn event_of(&self, instruction: ValueId) -> Event {
        self.event(Point::of(self.function, instruction).expect("an instruction of the region lies in a block"))
    }

    /// The blocks with an edge that the guard rules out: a failed check, or a way to another copy of the nest.
    pub(super) fn checks(&self) -> Vec<BlockId> {
        let has_dead_edge = |(&block, targets): (&BlockId, &Vec<BlockId>)| {
            let terminator = &self.function.blocks[block].terminator;
            let is_branch = !matches!(terminator, Terminator::Indirect { .. });
            (is_branch && terminator.successors().len() > targets.len()).then_some(block)
        };
        self.live.iter().skip(usize::from(self.site.first.is_some())).filter_map(has_dead_edge).collect()
    }

    /// The vertices that stand for the loops around a vertex, outermost first, and then itself.
    pub(super) fn nesting(&self, at: VertexId) -> Vec<VertexId> {
        let mut nesting: Vec<VertexId> = self.graph.around(at).collect();
        nesting.reverse();
        nesting
    }

    /// For each event, a function of its counters whose values rise lexicographically as the original runs. They all
    /// have the same length.
    pub(super) fn times(&self, events: &[Event]) -> Vec<Vec<Aff>> {
        let depth = events.iter().map(|event| self.graph.depth(event.at)).max().unwrap_or(0);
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

    /// When the original is sure to pass one of some points, and the condition that it does at all. `None` if data has a
    /// say in that.
    pub(super) fn moments(&mut self, points: &[Point]) -> Built<Option<(Vec<Moment>, Condition)>> {
        let events: Vec<Event> = points.iter().map(|&point| self.event(point)).collect();
        let (mut moments, mut sure, mut possible) = (Vec::<Moment>::new(), Condition::FALSE, Condition::FALSE);
        for &event in &events {
            if events.iter().any(|&other| other != event && self.dominates(other, event)) {
                continue;
            }
            match self.moment_among(event.at, &events)? {
                Some(moment) if moments.iter().any(|known| known.start == moment.start) => {}
                Some(moment) => {
                    sure = sure.or(self.executes(moment.start)?);
                    moments.push(moment);
                }
                None => possible = possible.or(self.executes(event.at)?),
            }
        }
        let is_covered = self.decide(&sure.not().and(possible), None).as_constant() == Some(false);
        Ok(is_covered.then_some((moments, sure)))
    }

    /// The moment at or above `at` from which the original is sure to come to one of some events, if there is one.
    pub(super) fn moment_among(&mut self, at: VertexId, events: &[Event]) -> Built<Option<Moment>> {
        let group: Vec<VertexId> = events.iter().map(|event| event.at).collect();
        let Some((start, firsts)) = self.leads_into(at, &group)? else { return Ok(None) };
        let first_in = |&vertex: &VertexId| events.iter().copied().filter(|event| event.at == vertex).min();
        Ok(Some(Moment { start, events: firsts.iter().filter_map(first_in).collect() }))
    }

    /// Whether every way to `below` passes `above`, or they are the same.
    pub(super) fn dominates(&self, above: Event, below: Event) -> bool {
        let blocks = [above, below].map(|event| self.graph.vertices[event.at].block);
        if blocks[0] == blocks[1] { above <= below } else { self.flow.dominates(blocks[0], blocks[1]) }
    }

    /// Whether the original can come to one event and then to another, in one iteration of the loops around both.
    pub(super) fn may_lead(&self, from: Event, to: Event) -> bool {
        let (ours, theirs) = (self.nesting(from.at), self.nesting(to.at));
        let Some((&first, &goal)) = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs) else {
            return from < to;
        };
        let mut reached = IndexSet::from([first]);
        let mut next = 0;
        while let Some(&vertex) = reached.get_index(next) {
            reached.extend(self.graph.vertices[vertex].outgoing.iter().filter_map(|edge| edge.0));
            next += 1;
        }
        reached.contains(&goal)
    }

    /// The instances of `event` that come before the first of some moments, for the parameters at which there is one.
    /// They are among those of `runs_with`, which lies in the same level.
    pub(super) fn before(&mut self, event: Event, runs_with: VertexId, moments: &[Moment]) -> Built<Set> {
        let none = Set::empty(Tuple::anonymous(self.graph.depth(runs_with)));
        if moments.iter().flat_map(|moment| &moment.events).any(|&other| self.dominates(other, event)) {
            return Ok(none);
        }
        let (mut early, mut happens) = (self.domain(runs_with)?, Set::empty(Tuple::anonymous(0)));
        let nesting = self.nesting(event.at);
        for moment in moments {
            let other = self.nesting(moment.done().at);
            let is_behind = (&other, moment.done().position) <= (&nesting, event.position);
            let (domain, dims) = (self.domain(moment.start)?, early.dims());
            let shared = other.iter().zip(&nesting).take_while(|(ours, theirs)| ours == theirs).count();
            let shared = shared.min(domain.dims()).min(dims);
            let order = if is_behind { Map::lex_le } else { Map::lex_lt };
            let later = domain.project_out(shared, domain.dims() - shared)?.apply(&order(Tuple::anonymous(shared))?)?;
            early = early.subtract(&later.insert_dims(shared, dims - shared)?)?;
            happens = happens.union(&domain.params()?)?;
        }
        Ok(early.intersect_params(&happens)?)
    }

    /// Whether the original may come to an event before the first of some moments.
    pub(super) fn may_precede(&mut self, event: Event, moments: &[Moment]) -> Built<bool> {
        Ok(!self.before(event, event.at, moments)?.is_empty()?)
    }
}
