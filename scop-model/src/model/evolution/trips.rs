//! When each loop ends: in the first iteration in which the condition of an exit holds.
//!
//! In a conjunction, the comparisons that rise with the counter fix the earliest iteration, and the
//! others say whether the exit is taken then, or never. For `i + 1 == n`, `i + 1 >= n` gives `n - 1`,
//! and `i + 1 <= n` holds there. That `n - 1` is not negative is an obligation.

use super::state::{Evolution, Mode};
use crate::guard::AssumptionKind;
use crate::model::algebra::{Condition, Poly, Var, is_affine, is_affine_condition, limits};
use crate::model::control::{LevelId, Scope, Stay, Trips, VertexId};
use crate::model::failure::{Built, Failure, OrNotAffine, Recover, not_affine};
use crate::model::reason::{Limit, Reason};
use indexmap::IndexMap;

/// If `when` holds of the outer counters, the loop ends in iteration `first` at the latest.
#[derive(PartialEq)]
struct Ending {
    when: Condition,
    first: Poly,
}

/// When a loop is left, and the vertices that are then skipped.
pub struct Exit {
    pub condition: Condition,
    pub later: Vec<VertexId>,
}

impl Evolution<'_> {
    pub fn count_trips(&mut self) -> Built<()> {
        for level in self.graph.levels().keys().skip(1) {
            let (function, header) = (self.region.function, self.graph[self.graph[level].vertices[0]].block);
            let location = self.graph[level].cycle.and_then(|cycle| self.region.flow.locate(function, cycle));
            let blame = || Failure { reason: Reason::TripCount, block: Some(header), location: location.clone() };
            self.last(level).or_blame(blame)?;
            self.meet_deferred()?;
            self.count_starts(level).or_blame(blame)?;
        }
        self.settle_blocks()
    }

    /// The counter of a loop in its last iteration.
    pub(super) fn last(&mut self, level: LevelId) -> Built<Poly> {
        if self.graph[level].trips.is_none() && !std::mem::replace(&mut self.graph[level].is_open, true) {
            match self.flat_loop_of(level) {
                Some(flat) => self.count_rows(flat)?,
                None => self.graph[level].trips = Some(self.find_trips(level)?),
            }
        }
        self.graph[level].trips.as_ref().map_or_else(not_affine, |trips| Ok(trips.last.clone()))
    }

    /// The counter of a loop once the original has left it.
    pub(super) fn end(&mut self, level: LevelId) -> Built<Poly> {
        if self.block_loop(level).is_some() {
            return not_affine();
        }
        let last = self.last(level)?;
        let ragged = self.graph[level].trips.as_ref().and_then(|trips| trips.ragged.as_ref());
        Ok(ragged.map_or(last, |ragged| ragged.end.clone()))
    }

    fn find_trips(&mut self, level: LevelId) -> Built<Trips> {
        let entry = self.graph.entry(level);
        let counter = Var::Counter(self.graph.depth(entry));
        let exits = self.in_mode(Mode::Defer, |evolution| evolution.exits(level))?;
        let (mut endings, mut stays) = (Vec::new(), Vec::new());
        for Exit { condition, later } in &exits {
            let disjuncts = given_earlier(condition).disjuncts(Limit::Disjuncts.most()).or_not_affine()?;
            let mut stay = Condition::TRUE;
            for comparisons in &disjuncts {
                let ending = self.ending(comparisons, &counter, entry, exits.len() == 1 && disjuncts.len() == 1)?;
                stay = stay.and(
                    ending.when.not().or(Condition::non_negative(&ending.first - Poly::from(counter.clone()) - 1)),
                );
                if !endings.contains(&ending) {
                    endings.push(ending);
                }
            }
            stays.push(Stay { later: later.clone(), condition: stay });
        }
        // Where the loop is never entered, even "never ends" would be granted.
        if endings.is_empty()
            || !self.require(
                &Condition::any_of(endings.iter().map(|ending| ending.when.clone())),
                entry,
                AssumptionKind::NoWrap,
            )?
        {
            return not_affine();
        }
        if let [only] = endings.as_mut_slice() {
            only.when = Condition::TRUE;
        }
        let last = self.earliest(endings, entry);
        self.bound_symbols(&last)?;
        if !is_affine(&last) || !stays.iter().all(|stay| stay.later.is_empty() || is_affine_condition(&stay.condition))
        {
            return not_affine();
        }
        self.set_trips(last, stays, entry)
    }

    pub(super) fn set_trips(&mut self, last: Poly, stays: Vec<Stay>, entry: VertexId) -> Built<Trips> {
        self.facts.note_trips(&last);
        let mut ceiling = self.facts.range(&last, self.graph.scope(entry)).high.max(0.into());
        if ceiling > limits::MAX_TRIPS {
            ceiling = limits::MAX_TRIPS.into();
            let is_bounded = Condition::non_negative(Poly::constant(&ceiling) - &last);
            if !self.require(&is_bounded, entry, AssumptionKind::SmallParameters)? {
                return Err(Failure::in_block(
                    Reason::Limit(Limit::Bits),
                    self.region.function,
                    self.graph[entry].block,
                ));
            }
        }
        Ok(Trips { last, ceiling, stays, ragged: None })
    }

    /// The least `first` among the endings that apply, of which there is always one.
    fn earliest(&self, endings: Vec<Ending>, entry: VertexId) -> Poly {
        let (sure, unsure): (Vec<_>, Vec<_>) = endings.into_iter().partition(|ending| ending.when.is_true());
        let firsts = |endings: &[Ending]| endings.iter().map(|ending| ending.first.clone()).collect::<Vec<_>>();
        let late = if sure.is_empty() {
            Poly::max_of(firsts(&unsure))
        } else {
            self.facts.least(firsts(&sure), self.graph.scope(entry))
        };
        let options = unsure.into_iter().map(|ending| Poly::select(ending.when, ending.first, late.clone()));
        self.facts.least(options.chain([late.clone()]), self.graph.scope(entry))
    }

    /// The condition of each exit, as if no earlier one were taken, with the vertices that it skips.
    pub(super) fn exits(&mut self, level: LevelId) -> Built<Vec<Exit>> {
        let order = self.graph[level].vertices.clone();
        let mut groups: IndexMap<Condition, Vec<VertexId>> = IndexMap::new();
        for &vertex in &order {
            let targets = self.graph[vertex].exits.clone();
            if targets.is_empty() {
                continue;
            }
            let condition = self.leads_to(vertex, &targets)?;
            groups.entry(condition).or_default().push(vertex);
        }
        let mut exits = Vec::new();
        for (condition, members) in groups {
            if let Some(later) = self.behind_cut(&order, &members) {
                exits.push(Exit { condition, later });
                continue;
            }
            for vertex in members {
                let path = self.exact_path(vertex)?;
                let later = order.iter().copied().filter(|&later| later > vertex).collect();
                exits.push(Exit { condition: path.and(condition.clone()), later });
            }
        }
        Ok(exits)
    }

    /// If every way through a level passes one of `cut`, and each vertex is either before or behind
    /// the cut, those behind it. LLVM often copies a latch into both sides of a branch.
    fn behind_cut(&self, order: &[VertexId], cut: &[VertexId]) -> Option<Vec<VertexId>> {
        let mut behind = Vec::new();
        for &id in order {
            let vertex = &self.graph[id];
            let past = vertex.incoming.iter().filter(|from| cut.contains(from) || behind.contains(*from)).count();
            let ends_level = vertex.outgoing.is_empty() || vertex.outgoing.iter().any(|edge| edge.vertex.is_none());
            if past > 0 && past < vertex.incoming.len() || past == 0 && ends_level && !cut.contains(&id) {
                return None;
            }
            if past > 0 {
                behind.push(id);
            }
        }
        Some(behind)
    }

    fn ending(&mut self, comparisons: &[Poly], counter: &Var, entry: VertexId, is_sole: bool) -> Built<Ending> {
        let (mut starts, mut others) = (Vec::new(), Vec::new());
        for comparison in comparisons {
            let (slope, rest) = self.facts.simplify(comparison, Scope::Anywhere).split(counter).or_not_affine()?;
            if !slope.is_invariant() {
                return not_affine();
            }
            let is_rising = slope.leading_term().is_some_and(|term| term.coefficient.is_positive());
            match slope.as_constant() {
                Some(step) if is_rising => {
                    let is_equation = is_sole && rest.is_invariant() && comparisons.contains(&-comparison);
                    let rest =
                        if is_equation { self.assume_multiple(&rest, &step, AssumptionKind::NoWrap)? } else { rest };
                    starts.push(-rest.floor_div(&step));
                }
                Some(_) => others.push(comparison),
                None if is_rising => starts.push(self.steps_to_cover(&-rest, &slope, entry)?),
                None => {
                    self.facts.assume(&Condition::non_negative(-slope), AssumptionKind::NoWrap)?;
                    others.push(comparison);
                }
            }
        }
        let first =
            if starts.is_empty() { Poly::default() } else { self.facts.greatest(starts, self.graph.scope(entry)) };
        self.ask_for_blocks(&first, entry);
        self.bound_symbols(&first)?;
        let is_ahead = self.require(&Condition::non_negative(first.clone()), entry, AssumptionKind::NoWrap)?;
        let first =
            if is_ahead { first } else { self.facts.greatest([first, Poly::default()], self.graph.scope(entry)) };
        let when =
            Condition::all(others.into_iter().map(|other| Condition::non_negative(other.replace(counter, &first))));
        let when = if !is_sole && self.proves(&when, entry)? {
            Condition::TRUE
        } else {
            self.facts.decide(&when, self.graph.scope(entry))
        };
        Ok(Ending { when, first })
    }

    /// The last iteration of the loop that `entry` stands for, if it ends only where all these are not negative.
    pub(super) fn sole_ending(&mut self, comparisons: &[Poly], entry: VertexId) -> Built<Poly> {
        let Ending { when, first } = self.ending(comparisons, &Var::Counter(self.graph.depth(entry)), entry, true)?;
        if first.is_invariant() && self.require(&when, entry, AssumptionKind::NoWrap)? {
            Ok(first)
        } else {
            not_affine()
        }
    }

    /// `distance / step`, rounded up, for a step that is not a constant.
    fn steps_to_cover(&mut self, distance: &Poly, step: &Poly, at: VertexId) -> Built<Poly> {
        self.facts.assume(&Condition::non_negative(step - 1), AssumptionKind::NoWrap)?;
        let (whole, rest) = distance.divide(step);
        if rest.is_zero() {
            return Ok(whole);
        }
        match rest.as_constant() {
            Some(one) if one == 1 => Ok(whole + 1),
            _ if distance.is_invariant() => self.facts.quotient_symbol(&(distance + step - 1), step),
            _ => Ok(whole + self.whole_rows(&(rest + step - 1), step, at)?.0),
        }
    }
}

/// Simplifies each alternative of a disjunction, given that the others are false.
fn given_earlier(condition: &Condition) -> Condition {
    let Condition::Any(options) = condition else { return condition.clone() };
    let settle = |var: &Var| match var {
        Var::Select(select) if options.contains(&select.condition) => Some(select.otherwise.clone()),
        Var::Select(select) if options.contains(&select.condition.not()) => Some(select.then.clone()),
        _ => None,
    };
    Condition::any_of(options.iter().map(|option| option.substitute(&settle)))
}
