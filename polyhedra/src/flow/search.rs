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
    /// From sink to may-source, where that runs at the time of a must-source of the same statement, and so may be the
    /// same instance.
    repeats: Vec<(&'a Reference, Map)>,
    /// Whether two must-sources may have run at the same time.
    has_ties: bool,
}

impl<'a> Search<'a> {
    pub fn run(sink: &'a Reference, sources: &'a [Reference]) -> Result<Self> {
        let open = Set::from_constraints(Tuple::anonymous(sink.dims), sink.domain.iter().cloned())?;
        let mut search =
            Search { sink, open, latest: Vec::new(), between: Vec::new(), repeats: Vec::new(), has_ties: false };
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
                self.has_ties |= matches!(piece.instance, Instance::Tied(_));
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
        if one.sinks.is_disjoint(&other.sinks)? {
            return Ok(());
        }
        let (wins, tie) = later(&one.time, &other.time);
        for constraints in wins {
            other.sinks = other.sinks.subtract(&one.sinks.constrain(constraints)?)?;
        }
        for constraints in later(&other.time, &one.time).0 {
            one.sinks = one.sinks.subtract(&other.sinks.constrain(constraints)?)?;
        }
        self.has_ties |= tie.is_some();
        Ok(())
    }

    /// Records the instances of a may-source that no must-source hides.
    fn add_between(&mut self, candidate: &Candidate<'a>, winners: &[Latest]) -> Result<()> {
        let Some(constraints) = candidate.constraints() else { return Ok(()) };
        let time = candidate.time();
        let (mut regions, mut repeats) = (vec![(&self.open, Vec::new())], Vec::new());
        for winner in winners {
            let (cases, tie) = later(&time, &winner.time);
            regions.extend(cases.into_iter().map(|is_later| (&winner.sinks, is_later)));
            match tie {
                Some(tie) if winner.source.statement == candidate.pairing.source.statement => {
                    repeats.push((winner, tie))
                }
                tie => regions.extend(tie.map(|tie| (&winner.sinks, tie))),
            }
        }
        for (winner, tie) in repeats {
            let source = candidate.pairing.source;
            let pairs =
                self.pairs(candidate, constraints.iter().cloned().chain(tie))?.intersect_domain(&winner.sinks)?;
            let others = pairs.subtract(&winner.pairs(&winner.sinks)?)?;
            self.between.extend((!others.is_plainly_empty()).then_some((source, others)));
            self.repeats.push((source, pairs));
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
        let (Pairing { source, instance, .. }, dims) = (&candidate.pairing, self.sink.dims);
        let solved = (dims..).zip(instance).filter(|(dim, value)| !value.involves_dim(*dim));
        let constraints = solved.map(|(dim, value)| value.equals(Aff::dim(dim))).chain(constraints);
        let mut flat = Set::from_constraints(Tuple::anonymous(dims + source.dims), constraints)?;
        if source.dims > source.statement.len() {
            flat = flat.project_out(dims + source.statement.len(), source.dims - source.statement.len())?;
        }
        Map::from_flat(&flat, Tuple::anonymous(dims), source.statement.clone())
    }

    /// Drops the sink's dimensions that stand for subscripts, and names it.
    fn named(&self, pairs: &Map) -> Result<Map> {
        let statement = &self.sink.statement;
        let flat = match self.sink.dims - statement.len() {
            0 => pairs.wrap(),
            extra => pairs.wrap().project_out(statement.len(), extra)?,
        };
        Map::from_flat(&flat, statement.clone(), pairs.range_tuple().clone())
    }

    /// From sink to source, with the source's index: all that may supply the element.
    pub fn possible(&self) -> Result<Vec<(usize, Map)>> {
        let musts =
            self.latest.iter().map(|latest| Ok((latest.source.index, self.named(&latest.pairs(&latest.sinks)?)?)));
        musts.chain(self.between.iter().map(|(source, pairs)| Ok((source.index, self.named(pairs)?)))).collect()
    }

    /// The same for the may-sources that [`possible`](Self::possible) names only as a must-source of the same instance.
    pub fn repeated(&self) -> Result<Vec<(usize, Map)>> {
        let repeats = inhabited(self.repeats.clone(), |(_, pairs)| pairs.is_empty())?;
        repeats.iter().map(|(source, pairs)| Ok((source.index, self.named(pairs)?))).collect()
    }

    /// From sink to source, with the source's index: those that are sure to supply the element.
    pub fn certain(&self) -> Result<Vec<(usize, Map)>> {
        let mut doubts = if self.has_ties { self.contested()? } else { Vec::new() };
        for (_, pairs) in self.between.iter().filter(|_| !self.latest.is_empty()) {
            doubts.push(pairs.domain()?);
        }
        let mut maps = Vec::new();
        for latest in &self.latest {
            let sinks = doubts.iter().try_fold(latest.sinks.clone(), |sinks, doubt| sinks.subtract(doubt))?;
            if !sinks.is_plainly_empty() {
                maps.push((latest.source.index, self.named(&latest.pairs(&sinks)?)?));
            }
        }
        Ok(maps)
    }

    /// The sink instances for which two instances of must-sources are the last.
    fn contested(&self) -> Result<Vec<Set>> {
        let mut contested = Vec::new();
        for (at, one) in self.latest.iter().enumerate() {
            for other in &self.latest[at..] {
                let shared = one.sinks.intersect(&other.sinks)?;
                if one.source.statement != other.source.statement {
                    contested.push(shared);
                } else if !shared.is_empty()? {
                    let pairs = one.pairs(&shared)?.union(&other.pairs(&shared)?)?;
                    contested.push(pairs.subtract(&pairs.lexmax()?)?.domain()?);
                }
            }
        }
        Ok(contested)
    }

    /// From sink to element: the accesses without a must-source.
    pub fn unwritten(&self, array: &Tuple) -> Result<Map> {
        self.named(&Map::from_affs(&self.open, array.clone(), &self.sink.element)?)
    }
}

impl Latest<'_> {
    /// From some of the sink instances to their sources.
    fn pairs(&self, sinks: &Set) -> Result<Map> {
        let statement = &self.source.statement;
        match &self.instance {
            Instance::Unique(instance) => Map::from_affs(sinks, statement.clone(), &instance[..statement.len()]),
            Instance::Tied(pairs) => pairs.intersect_domain(sinks),
        }
    }
}

fn inhabited<T>(parts: Vec<T>, is_empty: impl Fn(&T) -> Result<bool>) -> Result<Vec<T>> {
    parts.into_iter().filter_map(|part| is_empty(&part).map(|empty| (!empty).then_some(part)).transpose()).collect()
}

/// The disjoint cases in which time `a` is later than `b`, and the case in which they are equal, if there is one.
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
