//! Exact array dataflow: for each read, the write whose value it sees.
//!
//! The method is that of Feautrier, "Dataflow analysis of array and scalar references" (1991). A *sink*
//! is an access whose *sources* are sought. A *must-source* is sure to touch its element, so it hides
//! all earlier sources; a *may-source* hides none. A source precedes a sink at *level* `l` if their times
//! agree before position `l` and the source's is smaller there. Deeper levels are nearer in time, so they
//! are searched first, and each looks only at the sink instances that are still without a must-source.
//!
//! In `for i { S: a = 0; for j { T: a += .. } }`, the level of `j` gives `T[i, j]` the source
//! `T[i, j - 1]` if `j > 0`. The next level gives `S[i]` to the rest, and the level of `i` is never reached.
//!
//! ```
//! use conure_polyhedra::{UnionMap, flow};
//! let reads: UnionMap = "{ T[i, j] -> a[] : 0 <= i < 9 and 0 <= j < 9 }".parse()?;
//! let writes = reads.union(&"{ S[i] -> a[] : 0 <= i < 9 }".parse()?)?;
//! let order = "{ S[i] -> [i, 0, 0]; T[i, j] -> [i, 1, j] }".parse()?;
//! let found = flow::compute(&reads, &writes, &UnionMap::new(), &order)?;
//! let expected = "{ S[i] -> T[i, 0] : 0 <= i < 9; T[i, j] -> T[i, j + 1] : 0 <= i < 9 and 0 <= j < 8 }";
//! assert!(found.must.is_equal(&expected.parse()?)?);
//! # Ok::<(), conure_polyhedra::Error>(())
//! ```

mod pairing;
mod reference;
mod search;

use std::collections::HashMap;

use crate::schedule::Schedule;
use crate::{Aff, Map, Result, Tuple, UnionMap};
use reference::{Reference, Timing};
use search::Search;

/// The result of [`compute`].
#[doc(alias("isl_union_flow", "union_flow"))]
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Flow {
    /// From source to sink: the last must-source, where no other source lies between or ties with it.
    pub must: UnionMap,
    /// From source to sink: the last must-source, and every source that ties with it or follows it.
    pub may: UnionMap,
    /// From sink to element: the accesses that no must-source precedes.
    pub no_source: UnionMap,
}

/// One access of one statement.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    /// From each instance of the statement to the elements it touches.
    pub cells: &'a Map,
    /// When an instance runs. Shorter times are padded with zeros.
    pub time: &'a [Aff],
    /// Whether the access is sure to happen. It means nothing on a sink.
    pub is_must: bool,
}

/// The result of [`last_sources`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sources {
    /// For each source that reaches the sink, its index and the map from *sink* instance to *source* instance.
    pub from: Vec<(usize, Map)>,
    /// From sink instance to element: the accesses that no must-source precedes.
    pub unwritten: Map,
}

/// Finds the sources of all `sinks`. The three access relations go from instance to element.
///
/// `schedule` gives each instance its time, the least one if it has several. Instances that have no time
/// do not run. Sources that tie for the last place are all reported, as may-dependences. An access that is given as
/// both kinds of source is a must-source. [`Accesses`] has more choices.
#[doc(alias("compute_flow", "union_access_info_compute_flow"))]
pub fn compute(sinks: &UnionMap, must: &UnionMap, may: &UnionMap, schedule: &UnionMap) -> Result<Flow> {
    compute_with_kills(sinks, [must, may, &UnionMap::new()], schedule)
}

/// The accesses of a program, each from instance to element.
///
/// ```
/// use conure_polyhedra::flow::Accesses;
/// let accesses = Accesses {
///     sinks: "{ Use[i] -> A[i] : 0 <= i < 4 }".parse()?,
///     must: "{ Def[i] -> A[i] }".parse()?,
///     kills: "{ Free[] -> A[i] : i >= 2 }".parse()?,
///     ..Accesses::default()
/// };
/// let order = "{ Def[i] -> [0, i]; Free[] -> [1, 0]; Use[i] -> [2, i] }".parse()?;
/// assert_eq!(accesses.compute(&order)?.must, "{ Def[i] -> Use[i] : 0 <= i < 2 }".parse()?);
/// assert_eq!(accesses.by_element(&order)?.must, "{ Def[i] -> [Use[i] -> A[i]] : 0 <= i < 2 }".parse()?);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("isl_union_access_info", "union_access_info"))]
#[derive(Clone, Debug, Default)]
pub struct Accesses {
    /// The accesses whose sources are sought.
    pub sinks: UnionMap,
    /// The sources that are sure to happen.
    pub must: UnionMap,
    /// The sources that may happen.
    pub may: UnionMap,
    /// Ends of an element's life. They hide earlier sources as a must-source does, but nothing depends on them.
    pub kills: UnionMap,
}

impl Accesses {
    /// As [`compute`], with the kills.
    pub fn compute(&self, schedule: &UnionMap) -> Result<Flow> {
        compute_with_kills(&self.sinks, [&self.must, &self.may, &self.kills], schedule)
    }

    /// [`compute`](Self::compute), for the instances of a tree in its order. A set node counts as a sequence.
    #[doc(alias = "set_schedule")]
    pub fn compute_on_tree(&self, schedule: &Schedule) -> Result<Flow> {
        self.compute(&schedule.to_map()?)
    }

    /// [`compute`](Self::compute), with dependences that name their element: `source -> [sink -> element]`.
    #[doc(alias("get_full_must_dependence", "get_full_may_dependence"))]
    pub fn by_element(&self, schedule: &UnionMap) -> Result<Flow> {
        let schedule = schedule.union(&self.sinks.domain_map()?.apply_range(schedule)?)?;
        let flow = compute_with_kills(&self.sinks.range_map()?, [&self.must, &self.may, &self.kills], &schedule)?;
        Ok(Flow { no_source: flow.no_source.domain_factor_domain()?, ..flow })
    }
}

fn compute_with_kills(sinks: &UnionMap, [must, may, kills]: [&UnionMap; 3], schedule: &UnionMap) -> Result<Flow> {
    let is_source = |(index, _): &(usize, Map)| *index < must.iter().len() + may.iter().len();
    let mut timings: HashMap<&Tuple, Vec<Timing>> = HashMap::new();
    for map in schedule.iter() {
        timings.entry(map.domain_tuple()).or_default().extend(Timing::of(map)?);
    }
    let references = |cells: &Map, index, is_must| {
        Reference::all(cells, timings.get(cells.domain_tuple()).map_or(&[], Vec::as_slice), index, is_must)
    };
    let mut by_array: HashMap<&Tuple, Vec<Reference>> =
        sinks.iter().map(|map| (map.range_tuple(), Vec::new())).collect();
    let sources = must.iter().map(|map| (map, true)).chain(may.iter().map(|map| (map, false)));
    for (index, (cells, is_must)) in sources.chain(kills.iter().map(|map| (map, true))).enumerate() {
        if let Some(known) = by_array.get_mut(cells.range_tuple()) {
            known.extend(references(cells, index, is_must)?);
        }
    }
    let mut flow = Flow::default();
    for cells in sinks.iter() {
        for sink in references(cells, 0, false)? {
            let search = Search::run(&sink, &by_array[cells.range_tuple()])?;
            for (_, map) in search.certain()?.into_iter().filter(is_source) {
                flow.must.insert(map.reverse())?;
            }
            for (_, map) in search.possible()?.into_iter().filter(is_source) {
                flow.may.insert(map.reverse())?;
            }
            let unwritten = search.unwritten(cells.range_tuple())?;
            if !unwritten.is_plainly_empty() {
                flow.no_source.insert(unwritten)?;
            }
        }
    }
    Ok(flow)
}

/// Finds the sources of one access: the last must-source of each element, and the may-sources from its time on.
///
/// Sources of other arrays are passed over.
///
/// ```
/// use conure_polyhedra::{Aff, Map, flow};
/// let (write, read): (Map, Map) = ("{ S[i] -> A[i] : 0 <= i < 9 }".parse()?, "{ S[i] -> A[i - 1] : 0 <= i < 9 }".parse()?);
/// let access = |cells, time| flow::Access { cells, time, is_must: true };
/// let time = [Aff::dim(0)];
/// let sources = flow::last_sources(&access(&read, &time), &[access(&write, &time)])?;
/// assert_eq!(sources.from, [(0, "{ S[i] -> S[i - 1] : 0 < i < 9 }".parse()?)]);
/// assert_eq!(sources.unwritten, "{ S[0] -> A[-1] }".parse()?);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "access_info_compute_flow")]
pub fn last_sources(sink: &Access, sources: &[Access]) -> Result<Sources> {
    let array = sink.cells.range_tuple();
    let references = |access: &Access, index| {
        access.time.iter().try_for_each(|time| crate::pw_aff::expect_within(time, access.cells.domain_tuple()))?;
        let timing = Timing { domain: Vec::new(), time: access.time.to_vec() };
        Reference::all(access.cells, &[timing], index, access.is_must)
    };
    let mut rivals = Vec::new();
    for (index, source) in sources.iter().enumerate().filter(|(_, source)| source.cells.range_tuple() == array) {
        rivals.extend(references(source, index)?);
    }
    let mut from: Vec<(usize, Map)> = Vec::new();
    let mut unwritten = Map::empty(sink.cells.domain_tuple().clone(), array.clone());
    for part in references(sink, 0)? {
        let search = Search::run(&part, &rivals)?;
        for (index, map) in search.possible()?.into_iter().chain(search.repeated()?) {
            match from.iter_mut().find(|(known, _)| *known == index) {
                Some((_, known)) => *known = known.union(&map)?,
                None => from.push((index, map)),
            }
        }
        unwritten = unwritten.union(&search.unwritten(array)?)?;
    }
    from.sort_by_key(|(index, _)| *index);
    for (_, map) in from.iter_mut().filter(|(_, map)| map.disjunct_count() > 1) {
        *map = map.coalesce()?;
    }
    Ok(Sources { from, unwritten })
}
