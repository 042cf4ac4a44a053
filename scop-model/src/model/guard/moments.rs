//! When the original is sure to do something, and what it may do before.

use crate::guard::evidence::Point;
use crate::ir::BlockId;
use crate::model::algebra::Condition;
use crate::model::control::{Event, Scope, VertexId};
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Recover};
use crate::model::memory::Write;
use conure_polyhedra::{Map, Set, Tuple};

/// Something that the original does once in each iteration in which `start` runs: at one of several events in the same
/// level, of which data may pick one.
#[derive(Clone)]
pub struct Moment {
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

/// What the original may do before it gets somewhere.
#[derive(Clone)]
pub struct Past {
    /// The first of these is where it gets; `None` for its end.
    pub moments: Option<Vec<Moment>>,
    /// Whether the guard has nothing left to load, so that all its tests can be made.
    pub is_last: bool,
    pub checks: Vec<BlockId>,
    pub writes: Vec<Write>,
}

/// When the original is sure to pass one of some points, and the condition that it does at all. `None` if data has a
/// say in that.
pub(super) fn moments(evolution: &mut Evolution, points: &[Point]) -> Built<Option<(Vec<Moment>, Condition)>> {
    let events: Vec<Event> = points.iter().map(|&point| evolution.graph.event(point)).collect();
    let (mut moments, mut sure, mut possible) = (Vec::<Moment>::new(), Condition::FALSE, Condition::FALSE);
    for &event in &events {
        if events.iter().any(|&other| other != event && evolution.graph.dominates(other, event)) {
            continue;
        }
        match moment_among(evolution, event.at, &events)? {
            Some(moment) if moments.iter().any(|known| known.start == moment.start) => {}
            Some(moment) => {
                sure = sure.or(evolution.executes(moment.start)?);
                moments.push(moment);
            }
            None if evolution.first_run(event.at).is_some() => {
                sure = Condition::TRUE;
                moments.push(Moment::at(event));
            }
            None => possible = possible.or(evolution.executes(event.at)?),
        }
    }
    let is_covered = evolution.facts.decide(&sure.not().and(possible), Scope::Anywhere).as_constant() == Some(false);
    Ok(is_covered.then_some((moments, sure)))
}

/// Where data decide whether the original makes a load or a division that the guard needs, has the guard make sure that it does
/// in the first iteration. That is only for the sizes of innermost loops: a nest under a condition is better off by itself.
pub fn assume_first_runs(evolution: &mut Evolution) -> Built<()> {
    let originals: Vec<Vec<Point>> = evolution.facts.invariants.iter().map(|(_, it)| it.originals.clone()).collect();
    for mut points in originals {
        points.retain(|point| evolution.survey.live().contains_key(&point.block));
        if points.is_empty() || moments(evolution, &points)?.is_some() {
            continue;
        }
        let (at, graph) = (evolution.graph.event(points[0]).at, &evolution.graph);
        let inner: Vec<VertexId> = graph.levels().values().filter_map(|level| level.vertex).collect();
        for outer in inner.iter().filter_map(|&vertex| graph.level(vertex).vertex).collect::<Vec<_>>() {
            if !evolution.runs_exactly(outer)? {
                return Ok(());
            }
        }
        evolution.assume_first_run(at).if_affine()?;
    }
    Ok(())
}

/// The moment at or above `at` from which the original is sure to come to one of some events, if there is one.
pub(super) fn moment_among(evolution: &mut Evolution, at: VertexId, events: &[Event]) -> Built<Option<Moment>> {
    let group: Vec<VertexId> = events.iter().map(|event| event.at).collect();
    let Some((start, firsts)) = evolution.leads_into(at, &group)? else { return Ok(None) };
    let first_in = |&vertex: &VertexId| events.iter().copied().filter(|event| event.at == vertex).min();
    Ok(Some(Moment { start, events: firsts.iter().filter_map(first_in).collect() }))
}

/// The instances of `event` that come before the first of some moments, for the parameters at which there is one.
/// They are among those of `runs_with`, which lies in the same level.
pub(super) fn before(evolution: &mut Evolution, event: Event, runs_with: VertexId, moments: &[Moment]) -> Built<Set> {
    let none = Set::empty(Tuple::anonymous(evolution.graph.depth(runs_with)));
    if moments.iter().flat_map(|moment| &moment.events).any(|&other| evolution.graph.dominates(other, event)) {
        return Ok(none);
    }
    let (mut early, mut happens) = (evolution.domain(runs_with)?, Set::empty(Tuple::anonymous(0)));
    let nesting = evolution.graph.nesting(event.at);
    for moment in moments {
        let other = evolution.graph.nesting(moment.done().at);
        let is_behind = (&other, moment.done().position) <= (&nesting, event.position);
        let (domain, dims) = (evolution.domain(moment.start)?, early.dims());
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
pub(super) fn may_precede(evolution: &mut Evolution, event: Event, moments: &[Moment]) -> Built<bool> {
    Ok(!before(evolution, event, event.at, moments)?.is_empty()?)
}
