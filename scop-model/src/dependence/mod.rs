//! Dependences: the pairs of instances that must keep their order.
//!
//! In `for i: A[i + 1] = A[i]`, the load in iteration `i + 1` has a *flow* dependence on the store in
//! iteration `i`, and the loop *carries* it at *distance* 1. The value-based analysis is Feautrier's
//! ("Dataflow analysis of array and scalar references", 1991).

mod dataflow;
mod memo;
mod reduction;
mod selection;

pub use dataflow::{Dataflow, Place, Sources};
pub use memo::KnownFlows;
pub use reduction::Reduction;

use crate::{ArrayId, LoopId, Scop};
use conure_polyhedra::{Aff, Int, Map, Result, UnionMap};
use dataflow::Direction;

/// Why two accesses to an element keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A store, then a load.
    Flow,
    /// A load, then a store.
    Anti,
    /// Two stores.
    Output,
}

/// Which pairs of accesses count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Only those with no certain store to the element between them. They imply the order of the rest.
    Value,
    /// All that touch the same element.
    Memory,
}

/// The instances of two accesses that must keep their order.
#[derive(Clone, Debug)]
pub struct Dependence {
    /// Which of the two are stores.
    pub kind: Kind,
    /// The array that both touch.
    pub array: ArrayId,
    /// The earlier access.
    pub source: Place,
    /// The later access.
    pub sink: Place,
    /// Maps instances of the source to those of the sink. It pairs no instance with itself.
    pub pairs: Map,
}

/// What keeps the iterations of a loop in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parallelism {
    /// Nothing.
    Parallel,
    /// Only reductions that may be reassociated.
    ReductionParallel,
    /// Dependences between iterations at least this far apart.
    Carried(Int),
}

/// The dependences of a SCoP, per pair of accesses.
#[derive(Clone, Debug, Default)]
pub struct Dependences(Vec<Dependence>);

impl Dependence {
    /// The sink's counter at `depth` less the source's, over the dimensions of `pairs`.
    pub fn distance(&self, depth: usize) -> Aff {
        Aff::dim(self.pairs.domain_tuple().len() + depth) - Aff::dim(depth)
    }

    /// The pairs that the common loop at `depth` carries.
    pub fn carried_at(&self, depth: usize) -> Result<Map> {
        let outer = (0..depth).map(|outer| self.distance(outer).equals(0));
        self.pairs.constrain(outer.chain([self.distance(depth).at_least(1)]))
    }
}

impl Dependences {
    /// Finds the flow, anti and output dependences.
    ///
    /// ```
    /// # let scop: conure_scop_model::Scop = "scop f
    /// # context [n] -> { : 1 <= n <= 10000 }
    /// # array A: f64 [*, 8]
    /// # for
    /// #   for
    /// #     [n] -> { S[i, j] : 0 <= i < n and 0 <= j < n }
    /// #       A[j + 1, i] = fadd(A[j, i], 1.0)".parse()?;
    /// use conure_scop_model::dependence::{Dependences, Precision};
    /// // `S[i, j]` computes `A[j + 1, i]` from `A[j, i]`.
    /// let dependences = Dependences::compute(&scop, Precision::Value)?;
    /// let loops = &scop.statements[0].loops;
    /// assert!(dependences.carried_by(&scop, loops[0])?.is_empty());
    /// assert!(!dependences.carried_by(&scop, loops[1])?.is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn compute(scop: &Scop, precision: Precision) -> Result<Dependences> {
        let dataflow = match precision {
            Precision::Value => Dataflow::new(scop),
            Precision::Memory => Dataflow::memory_based(scop),
        };
        let mut found = Dependences::default();
        for (place, access) in scop.accesses() {
            let kind = if scop[place].is_store() { Kind::Output } else { Kind::Flow };
            for (source, pairs) in dataflow.nearest_stores(place, access, Direction::Before)?.stores {
                found.add(Dependence { kind, array: access.array, source, sink: place, pairs: pairs.reverse() })?;
            }
            if scop[place].is_load() {
                for (sink, pairs) in dataflow.nearest_stores(place, access, Direction::After)?.stores {
                    found.add(Dependence { kind: Kind::Anti, array: access.array, source: place, sink, pairs })?;
                }
            }
        }
        Ok(found)
    }

    fn add(&mut self, mut dependence: Dependence) -> Result<()> {
        if dependence.source.statement == dependence.sink.statement && dependence.source.node < dependence.sink.node {
            let dims = dependence.pairs.domain_tuple().len();
            let same = dependence.pairs.constrain((0..dims).map(|dim| dependence.distance(dim).equals(0)))?;
            if !same.is_empty()? {
                dependence.pairs = dependence.pairs.subtract(&same)?.coalesce()?;
            }
        }
        if !dependence.pairs.is_empty()? {
            self.0.push(dependence);
        }
        Ok(())
    }

    /// Every dependence.
    pub fn iter(&self) -> std::slice::Iter<'_, Dependence> {
        self.0.iter()
    }

    /// Those that start or end in the statement with this index.
    pub fn of_statement(&self, statement: usize) -> impl Iterator<Item = &Dependence> {
        self.iter().filter(move |dependence| {
            dependence.source.statement == statement || dependence.sink.statement == statement
        })
    }

    /// Those through the elements of one array.
    pub fn of_array(&self, array: ArrayId) -> impl Iterator<Item = &Dependence> {
        self.iter().filter(move |dependence| dependence.array == array)
    }

    /// Those that start or end at one load or store.
    pub fn of_access(&self, place: Place) -> impl Iterator<Item = &Dependence> {
        self.iter().filter(move |dependence| dependence.source == place || dependence.sink == place)
    }

    /// The pairs of all dependences that `keep` accepts, as one relation between statements.
    pub fn relation(&self, keep: impl Fn(&Dependence) -> bool) -> Result<UnionMap> {
        let mut relation = UnionMap::new();
        for dependence in self.iter().filter(|dependence| keep(dependence)) {
            relation.insert(dependence.pairs.clone())?;
        }
        Ok(relation)
    }

    /// The dependences that a loop carries, each with the pairs it carries.
    pub fn carried_by<'a>(&'a self, scop: &Scop, id: LoopId) -> Result<Vec<(&'a Dependence, usize, Map)>> {
        let depth_in = |place: Place| scop.statements[place.statement].loops.iter().position(|&other| other == id);
        let mut carried = Vec::new();
        for dependence in self.iter() {
            if let (Some(depth), Some(_)) = (depth_in(dependence.source), depth_in(dependence.sink)) {
                let pairs = dependence.carried_at(depth)?;
                if !pairs.is_empty()? {
                    carried.push((dependence, depth, pairs));
                }
            }
        }
        Ok(carried)
    }

    /// Whether the iterations of a loop may run in any order.
    pub fn parallelism(&self, scop: &Scop, id: LoopId) -> Result<Parallelism> {
        let mut smallest: Option<Int> = None;
        let mut only_reductions = true;
        for (dependence, depth, pairs) in self.carried_by(scop, id)? {
            only_reductions = only_reductions && reduction::only_accumulates(scop, depth, dependence)?;
            let distance = pairs.wrap().minimum(&dependence.distance(depth))?;
            smallest = smallest.into_iter().chain(distance).min();
        }
        Ok(match smallest {
            None => Parallelism::Parallel,
            Some(_) if only_reductions => Parallelism::ReductionParallel,
            Some(distance) => Parallelism::Carried(distance),
        })
    }
}

impl FromIterator<Dependence> for Dependences {
    fn from_iter<I: IntoIterator<Item = Dependence>>(dependences: I) -> Dependences {
        Dependences(dependences.into_iter().collect())
    }
}
