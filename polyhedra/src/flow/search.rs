//! The search for one sink's sources, from the nearest level to the farthest.

use super::pairing::{Candidate, Pairing};
use super::reference::Reference;
use crate::{Aff, Atom, Constraint, Map, Result, Set, Tuple, budget};

/// Sink instances, and the latest instance of one must-source before each.
struct Latest<'a> {
    source: &'a Reference,
    sinks: Set,
    /// From the level at which it was found on.
    time: Vec<Aff>,
    instance: Instance,
}

enum Instance {
    Unique(Vec<Aff>),
    /// The time does not show a single instance, so this holds all that run then.
    Tied(Map),
}

pub(super) struct Search<'a> {
    sink: &'a Reference,
    /// The sink instances that have no must-source yet.
    open: Set,
    latest: Vec<Latest<'a>>,
    /// From sink to may-source.
    between: Vec<(&'a Reference, Map)>,
    /// Sink instances for which two must-sources run at the same time.
    ties: Vec<Set>,
}

impl<'a> Search<'a> {
    pub fn run(sink: &'a Reference, sources: &'a [Reference]) -> Result<Self> {
        let open = Set::from_constraints(Tuple::anonymous(sink.dims), sink.domain.iter().cloned())?;
        let mut search = Search { sink, open, latest: Vec::new(), between: Vec::new(), ties: Vec::new() };
        let mut candidates = Vec::new();
        for source in sources {
            Pairing::candidates(sink, source, &mut candidates)?;
        }
        candidates.sort_by(|a, b| b.level.cmp(&a.level).then_with(|| a.gap.as_constant().cmp(&b.gap.as_constant())));
        for level in candidates.chunk_by(|a, b| a.level == b.level) {
            // Constant gaps rank the candidates, which then need not compete.
            let is_ranked = level.iter().all(|candidate| candidate.gap.as_constant().is_some());
            for rivals in level.chunk_by(|a, b| !is_ranked || a.gap == b.gap) {
                if search.open.is_plainly_empty() {
                    return Ok(search);
                }
                search.round(rivals)?;
            }
        }
        Ok(search)
    }

    fn round(&mut self, rivals: &[Candidate<'a>]) -> Result<()> {
        let mut winners: Vec<Latest<'a>> = Vec::new();
        for candidate in rivals.iter().filter(|candidate| candidate.pairing.source.is_must) {
            let earlier = winners.len();
            for mut piece in self.latest_of(candidate)? {
                for rival in &mut winners[..earlier] {
                    self.compete(&mut piece, rival)?;
                }
                winners.push(piece);
            }
        }
        winners.retain(|winner| !winner.sinks.is_plainly_empty());
        for winner in &winners {
            self.open = self.open.subtract(&winner.sinks)?;
        }
        for candidate in rivals.iter().filter(|candidate| !candidate.pairing.source.is_must) {
            self.add_between(candidate, &winners)?;
        }
        self.latest.append(&mut winners);
        Ok(())
    }

    /// The latest instance of one candidate, in disjoint pieces of the open sink instances.
    fn latest_of(&self, candidate: &Candidate<'a>) -> Result<Vec<Latest<'a>>> {
        let Some(constraints) = candidate.constraints() else { return Ok(Vec::new()) };
        let Pairing { source, instance, .. } = &candidate.pairing;
        let (time, free) = (candidate.time(), candidate.pairing.free());
        if free.is_empty() {
            let sinks = inhabited(self.open.constrain(constraints)?.disjuncts(), Set::is_empty)?;
            let piece =
                |sinks| Latest { source, sinks, time: time.clone(), instance: Instance::Unique(instance.clone()) };
            return Ok(sinks.into_iter().map(piece).collect());
        }
        let dims = self.sink.dims;
        let (objectives, is_unique) = objectives(&time, &free);
        // Each objective is one output of the map that is maximized, and each free dimension is an objective.
        let mut renamed: Vec<Aff> = (0..dims + source.dims).map(Aff::dim).collect();
        for (position, objective) in (dims..).zip(&objectives) {
            if let Objective::Free(dim) = objective {
                renamed[*dim] = Aff::dim(position);
            }
        }
        let rename = |c: &Constraint| Constraint { aff: c.aff.substitute(&renamed), is_equality: c.is_equality };
        let definitions = (dims..).zip(&objectives).filter_map(|(position, objective)| match objective {
            Objective::Time(value) => Some(value.substitute(&renamed).equals(Aff::dim(position))),
            Objective::Free(_) => None,
        });
        let choices = Map::universe(Tuple::anonymous(dims), Tuple::anonymous(objectives.len()))
            .constrain(constraints.iter().map(rename).chain(definitions))?;
        let mut pieces = Vec::new();
        for (sinks, best) in choices.intersect_domain(&self.open)?.lexmax_pieces()? {
            let mut values: Vec<Aff> = (0..dims + source.dims).map(Aff::dim).collect();
            for (objective, value) in objectives.iter().zip(best) {
                if let Objective::Free(dim) = objective {
                    values[*dim] = value;
                }
            }
            let at_best = |affs: &[Aff]| affs.iter().map(|aff| aff.substitute(&values)).collect::<Vec<_>>();
            let last = at_best(&time);
            let instance = if is_unique {
                Instance::Unique(at_best(instance))
            } else {
                let is_last = time.iter().zip(&last).map(|(time, last)| time.equals(last));
                Instance::Tied(self.pairs(candidate, constraints.iter().cloned().chain(is_last))?)
            };
            pieces.push(Latest { source, sinks, time: last, instance });
        }
        Ok(pieces)
    }

    /// Takes from each of the two the sink instances for which the other is later.
    fn compete(&mut self, one: &mut Latest, other: &mut Latest) -> Result<()> {
        budget::spend(20)?;
        let shared = one.sinks.intersect(&other.sinks)?;
        if shared.is_empty()? {
            return Ok(());
        }
        let (wins, tie) = later(&one.time, &other.time);
        for constraints in wins {
            other.sinks = other.sinks.subtract(&one.sinks.constrain(constraints)?)?;
        }
        for constraints in later(&other.time, &one.time).0 {
            one.sinks = one.sinks.subtract(&other.sinks.constrain(constraints)?)?;
        }
        if let Some(tie) = tie {
            let mut tied = shared.constrain(tie)?;
            if let (Instance::Unique(a), Instance::Unique(b)) = (&one.instance, &other.instance)
                && one.source.statement == other.source.statement
            {
                let is_same = a.iter().zip(b).take(one.source.statement.len()).map(|(a, b)| a.equals(b));
                tied = tied.subtract(&tied.constrain(is_same)?)?;
            }
            self.ties.push(tied);
        }
        Ok(())
    }

    /// Records the instances of a may-source that no must-source hides.
    fn add_between(&mut self, candidate: &Candidate<'a>, winners: &[Latest]) -> Result<()> {
        let Some(constraints) = candidate.constraints() else { return Ok(()) };
        let time = candidate.time();
        let mut regions = vec![(&self.open, Vec::new())];
        for winner in winners {
            regions.extend(later(&time, &winner.time).0.into_iter().map(|is_later| (&winner.sinks, is_later)));
        }
        for (sinks, is_later) in regions.into_iter().filter(|(sinks, _)| !sinks.is_plainly_empty()) {
            let pairs = self.pairs(candidate, constraints.iter().cloned().chain(is_later))?.intersect_domain(sinks)?;
            let parts = inhabited(pairs.disjuncts(), Map::is_empty)?;
            self.between.extend(parts.into_iter().map(|part| (candidate.pairing.source, part)));
        }
        Ok(())
    }

    /// From sink to source, for constraints on the sink's and the free dimensions.
    fn pairs(&self, candidate: &Candidate, constraints: impl Iterator<Item = Constraint>) -> Result<Map> {
        let instance = &candidate.pairing.instance;
        let solved = (self.sink.dims..).zip(instance).filter(|(dim, value)| !value.involves_dim(*dim));
        Map::universe(Tuple::anonymous(self.sink.dims), Tuple::anonymous(instance.len()))
            .constrain(solved.map(|(dim, value)| value.equals(Aff::dim(dim))).chain(constraints))
    }

    /// Drops the dimensions that stand for subscripts, and names the tuples.
    fn between_statements(&self, pairs: &Map, range: &Tuple) -> Result<Map> {
        let (domain, dims) = (&self.sink.statement, self.sink.dims);
        let extra = pairs.range_tuple().len() - range.len();
        if dims == domain.len() && extra == 0 {
            return pairs.with_tuples(domain.clone(), range.clone());
        }
        let flat =
            pairs.wrap().project_out(dims + range.len(), extra)?.project_out(domain.len(), dims - domain.len())?;
        Map::from_flat(&flat, domain.clone(), range.clone())
    }

    fn to_map(&self, latest: &Latest, sinks: &Set) -> Result<Map> {
        let statement = &latest.source.statement;
        let pairs = match &latest.instance {
            Instance::Unique(instance) => Map::from_affs(sinks, statement.clone(), &instance[..statement.len()])?,
            Instance::Tied(pairs) => pairs.intersect_domain(sinks)?,
        };
        self.between_statements(&pairs, statement)
    }

    /// From sink to source, with the source's index: all that may supply the element.
    pub fn possible(&self) -> Result<Vec<(usize, Map)>> {
        let musts = self.latest.iter().map(|latest| Ok((latest.source.index, self.to_map(latest, &latest.sinks)?)));
        let mays = self
            .between
            .iter()
            .map(|(source, pairs)| Ok((source.index, self.between_statements(pairs, &source.statement)?)));
        musts.chain(mays).collect()
    }

    /// From sink to source: those that are sure to supply the element.
    pub fn certain(&self) -> Result<Vec<Map>> {
        let mut doubts = self.ties.clone();
        if !self.latest.is_empty() {
            for (_, pairs) in &self.between {
                doubts.push(pairs.domain()?);
            }
        }
        let mut maps = Vec::new();
        for latest in &self.latest {
            let mut sinks = doubts.iter().try_fold(latest.sinks.clone(), |sinks, doubt| sinks.subtract(doubt))?;
            if let Instance::Tied(pairs) = &latest.instance {
                let pairs = pairs.intersect_domain(&sinks)?;
                sinks = sinks.subtract(&pairs.subtract(&pairs.lexmax()?)?.domain()?)?;
            }
            if !sinks.is_plainly_empty() {
                maps.push(self.to_map(latest, &sinks)?);
            }
        }
        Ok(maps)
    }

    /// From sink to element: the accesses without a must-source.
    pub fn unwritten(&self, array: &Tuple) -> Result<Map> {
        self.between_statements(&Map::from_affs(&self.open, array.clone(), &self.sink.element)?, array)
    }
}

fn inhabited<T>(parts: Vec<T>, is_empty: impl Fn(&T) -> Result<bool>) -> Result<Vec<T>> {
    parts.into_iter().filter_map(|part| is_empty(&part).map(|empty| (!empty).then_some(part)).transpose()).collect()
}

/// The disjoint cases in which time `a` is later than `b`, and the case in which they are equal.
fn later(a: &[Aff], b: &[Aff]) -> (Vec<Vec<Constraint>>, Option<Vec<Constraint>>) {
    let (mut cases, mut prefix, zero) = (Vec::new(), Vec::new(), Aff::default());
    for level in 0..a.len().max(b.len()) {
        let gap = a.get(level).unwrap_or(&zero) - b.get(level).unwrap_or(&zero);
        match gap.as_constant() {
            Some(gap) if gap.is_zero() => {}
            Some(gap) => {
                cases.extend(gap.is_positive().then_some(prefix));
                return (cases, None);
            }
            None => {
                cases.push(prefix.iter().cloned().chain([gap.at_least(1)]).collect());
                prefix.push(gap.equals(0));
            }
        }
    }
    (cases, Some(prefix))
}

enum Objective<'a> {
    Free(usize),
    Time(&'a Aff),
}

/// What to maximize, in turn, to maximize `time`; and whether the time plainly determines the free dimensions.
fn objectives<'a>(time: &'a [Aff], free: &[usize]) -> (Vec<Objective<'a>>, bool) {
    let mut open = free.to_vec();
    let mut objectives = Vec::new();
    for (level, value) in time.iter().enumerate() {
        let Some(&dim) = open.iter().find(|&&dim| value.involves_dim(dim)) else { continue };
        // The last open dimension can stand for all the rest of the time, if that never falls as it grows.
        if open.len() == 1 && time[level..].iter().all(|value| never_falls(value, dim)) {
            let is_unique = time.iter().any(|value| pinned(value, &open).is_some());
            objectives.push(Objective::Free(dim));
            return (objectives, is_unique);
        }
        if pinned(value, &open).is_none() || value.coefficient(dim).is_negative() {
            objectives.push(Objective::Time(value));
        }
        while let Some(dim) = time[..=level].iter().find_map(|value| pinned(value, &open)) {
            open.retain(|&other| other != dim);
            objectives.push(Objective::Free(dim));
        }
    }
    objectives.extend(open.iter().map(|&dim| Objective::Free(dim)));
    (objectives, open.is_empty())
}

/// The one dimension of `open` that `value` involves, if it does so outside floors only.
fn pinned(value: &Aff, open: &[usize]) -> Option<usize> {
    let mut involved = open.iter().filter(|&&dim| value.involves_dim(dim));
    let dim = *involved.next()?;
    let is_in_floor = |(atom, _): &(Atom, _)| matches!(atom, Atom::Floor(floor) if floor.numerator.involves_dim(dim));
    (involved.next().is_none() && !value.terms().iter().any(is_in_floor)).then_some(dim)
}

fn never_falls(value: &Aff, dim: usize) -> bool {
    value.terms().iter().all(|(atom, factor)| match atom {
        Atom::Dim(other) if *other == dim => factor.is_positive(),
        Atom::Floor(floor) if floor.numerator.involves_dim(dim) => {
            factor.is_positive() && never_falls(&floor.numerator, dim)
        }
        _ => true,
    })
}
