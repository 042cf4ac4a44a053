//! Which store each load gets its value from.

use super::memo;
use crate::{Access, ArrayId, Base, NodeId, Scop, Storage};
use conure_polyhedra::{Aff, Map, Result, Set, flow};
use cranelift_entity::EntityRef;
use std::cell::OnceCell;

/// A node of a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// Indexes the SCoP's statements.
    pub statement: usize,
    /// The node of its body.
    pub node: NodeId,
}

/// The stores whose values a read may see.
#[derive(Clone, Debug)]
pub struct Sources {
    /// Each store, with a map from the reading instance to the storing one.
    pub stores: Vec<(Place, Map)>,
    /// Maps the reading instance to the elements that may still hold what they did before the SCoP.
    pub initial: Map,
}

/// Which way to look from an access.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Before,
    After,
}

struct Store {
    place: Place,
    elements: Map,
    time: Vec<Aff>,
    is_must: bool,
}

/// Answers dataflow queries on one SCoP.
pub struct Dataflow<'a> {
    scop: &'a Scop,
    stores: Vec<OnceCell<Result<Vec<Store>>>>,
    overwrites_hide: bool,
}

impl<'a> Dataflow<'a> {
    /// Value-based dataflow, in which a store hides those before it.
    pub fn new(scop: &'a Scop) -> Self {
        Dataflow { scop, stores: scop.arrays.keys().map(|_| OnceCell::new()).collect(), overwrites_hide: true }
    }

    /// Dataflow in which every earlier store to an element counts.
    pub(super) fn memory_based(scop: &'a Scop) -> Self {
        Dataflow { overwrites_hide: false, ..Dataflow::new(scop) }
    }

    /// What `access` would read just before the node at `place`.
    pub fn sources(&self, place: Place, access: &Access) -> Result<Sources> {
        self.nearest_stores(place, access, Direction::Before)
    }

    /// What each element of `array` holds at the end. The elements take the place of reading instances.
    pub fn final_sources(&self, array: ArrayId) -> Result<Sources> {
        let elements = Set::universe(self.scop.arrays[array].tuple()).identity();
        self.search(array, &elements, vec![Aff::constant(self.scop.statements.len())], Direction::Before)
    }

    /// The instances just before whose node at `place` the element of `access` is live: its value may yet
    /// be loaded, or be what the user sees at the end.
    pub fn live(&self, place: Place, access: &Access) -> Result<Set> {
        let (scop, array) = (self.scop, &self.scop.arrays[access.array]);
        let reversed = |place: Place| -> Vec<Aff> { self.time(place).iter().map(|part| -part).collect() };
        let mut later = Vec::new();
        for (other, theirs) in scop.accesses_to(access.array) {
            let is_must = theirs.is_exact() && scop[other].when.is_none();
            later.push((other, scop.statements[other.statement].elements(theirs, array)?, reversed(other), is_must));
        }
        let candidates: Vec<_> = later
            .iter()
            .map(|(_, elements, time, is_must)| flow::Access { cells: elements, time, is_must: *is_must })
            .collect();
        let (statement, mut time) = (&scop.statements[place.statement], reversed(place));
        // The node at `place` is itself among the later ones.
        time.last_mut().into_iter().for_each(|position| *position = &*position + 1);
        let elements = &statement.elements(access, array)?;
        let next = memo::last_sources(&flow::Access { cells: elements, time: &time, is_must: true }, &candidates)?;
        let loaded = next.from.iter().filter(|(index, _)| scop[later[*index].0].is_load()).map(|(_, map)| map);
        let mut uses = loaded.chain(scop.is_visible(access.array).then_some(&next.unwritten));
        uses.try_fold(Set::empty(statement.tuple().clone()), |live, map| live.union(&map.domain()?))?.coalesce()
    }

    pub(super) fn nearest_stores(&self, place: Place, access: &Access, direction: Direction) -> Result<Sources> {
        let elements = self.scop.statements[place.statement].elements(access, &self.scop.arrays[access.array])?;
        self.search(access.array, &elements, self.time(place), direction)
    }

    fn time(&self, place: Place) -> Vec<Aff> {
        let mut time = self.scop.time(place.statement);
        time.push(Aff::constant(place.node.index()));
        time
    }

    fn search(&self, array: ArrayId, elements: &Map, time: Vec<Aff>, direction: Direction) -> Result<Sources> {
        let stores =
            self.stores[array.index()].get_or_init(|| self.collect_stores(array)).as_ref().map_err(Clone::clone)?;
        if stores.is_empty() {
            return Ok(Sources { stores: Vec::new(), initial: elements.clone() });
        }
        let oriented = |time: &[Aff]| -> Vec<Aff> {
            time.iter().map(|part| if direction == Direction::After { -part } else { part.clone() }).collect()
        };
        let times: Vec<_> = stores.iter().map(|store| oriented(&store.time)).collect();
        let candidates: Vec<_> = stores
            .iter()
            .zip(&times)
            .map(|(store, time)| flow::Access { cells: &store.elements, time, is_must: store.is_must })
            .collect();
        let found =
            memo::last_sources(&flow::Access { cells: elements, time: &oriented(&time), is_must: true }, &candidates)?;
        let stores = found.from.into_iter().map(|(index, map)| (stores[index].place, map)).collect();
        Ok(Sources { stores, initial: found.unwritten })
    }

    fn collect_stores(&self, array: ArrayId) -> Result<Vec<Store>> {
        let stores = self.scop.accesses_to(array).filter(|(place, _)| self.scop[*place].is_store());
        stores
            .map(|(place, access)| {
                let elements = self.scop.statements[place.statement].elements(access, &self.scop.arrays[array])?;
                let is_must = self.overwrites_hide && access.is_exact() && self.scop[place].when.is_none();
                Ok(Store { place, elements, time: self.time(place), is_must })
            })
            .collect()
    }
}

impl std::ops::Index<Place> for Scop {
    type Output = crate::Node;

    fn index(&self, place: Place) -> &crate::Node {
        &self.statements[place.statement].body[place.node]
    }
}

impl std::ops::IndexMut<Place> for Scop {
    fn index_mut(&mut self, place: Place) -> &mut crate::Node {
        &mut self.statements[place.statement].body[place.node]
    }
}

impl Scop {
    /// Every load and store, in textual order.
    pub fn accesses(&self) -> impl Iterator<Item = (Place, &Access)> {
        self.statements.iter().enumerate().flat_map(|(statement, contents)| {
            contents.accesses().map(move |(node, access)| (Place { statement, node }, access))
        })
    }

    /// The loads and stores of one array, in textual order.
    pub fn accesses_to(&self, array: ArrayId) -> impl Iterator<Item = (Place, &Access)> {
        self.accesses().filter(move |(_, access)| access.array == array)
    }

    /// Whether any statement stores to `array`.
    pub fn is_written(&self, array: ArrayId) -> bool {
        self.accesses_to(array).any(|(place, _)| self[place].is_store())
    }

    /// Whether the user can see what `array` holds at the end.
    pub fn is_visible(&self, array: ArrayId) -> bool {
        match &self.arrays[array].storage {
            Storage::Memory { base: Base::Pointer(base), .. } => !self.provenance.temporaries.contains(base),
            Storage::Memory { .. } => true,
            Storage::Scalar(_) | Storage::Scratch { .. } => self.outputs.iter().any(|output| output.scalar == array),
        }
    }

    /// Whether dataflow names the one value that each load of `array` gets: either nothing stores to
    /// it, or every access covers one known element with one type, and every store always runs.
    pub fn has_exact_flow(&self, array: ArrayId) -> bool {
        let is_plain = |(place, access): (Place, &Access)| {
            let node = &self[place];
            let value =
                if let crate::NodeKind::Store(_, value) = node.kind { Place { node: value, ..place } } else { place };
            let is_certain = node.is_load() || node.when.is_none();
            access.is_exact() && access.span == 1 && is_certain && self[value].ty == self.arrays[array].element
        };
        !self.is_written(array) || self.accesses_to(array).all(is_plain)
    }
}
