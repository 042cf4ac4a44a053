//! Zone analysis: which value a node has, or an element holds, at each instance.
//!
//! A value is named by its *origin*, found by following loads back through the stores that they read.
//! After `S[i]: x = a * b; A[i] = x` both `x` and `A[i]` hold the product of instance `S[i]`, until
//! either is overwritten. Two values with one origin are equal. After Kruse and Grosser, "DeLICM:
//! scalar dependence removal at zero memory cost" (2018).

use crate::edit;
use conure_polyhedra::{Map, Result, Set, Tuple};
use conure_scop_model::dependence::{Dataflow, Place, Sources};
use conure_scop_model::guard::InvariantId;
use conure_scop_model::op::Type;
use conure_scop_model::{Access, ArrayId, NodeId, NodeKind, Scop};
use indexmap::IndexMap;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Constant(Type, u64),
    Invariant(InvariantId),
    /// What an element held before the SCoP.
    Initial(ArrayId, Type),
    /// What a node gave in one instance.
    Computed(Place),
}

/// Per origin, a map from the instances that have it to its element or instance.
#[derive(Clone, Debug, Default)]
pub(super) struct Values(pub IndexMap<Origin, Map>);

impl Values {
    fn add(&mut self, origin: Origin, map: Map) -> Result<()> {
        if !map.is_empty()? {
            let merged = self.0.get(&origin).map_or(Ok(map.clone()), |known| known.union(&map))?;
            self.0.insert(origin, merged);
        }
        Ok(())
    }

    /// The values of the instances that `relation` leads to.
    pub fn through(&self, relation: &Map) -> Result<Values> {
        let mut values = Values::default();
        self.0.iter().try_for_each(|(&origin, map)| values.add(origin, relation.apply_range(map)?))?;
        Ok(values)
    }

    /// Whether each instance is known to have the same value in both. Both give each instance one origin.
    pub fn matches(&self, other: &Values, context: &Set) -> Result<bool> {
        for (origin, map) in &self.0 {
            let map = map.intersect_params(context)?;
            if !other.0.get(origin).map_or_else(|| map.is_empty(), |theirs| map.is_subset(theirs))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Which elements of one SCoP are live, and what they hold, worked out on demand.
///
/// A point in time is named by a node of a statement, and an element by an access in that statement's counters.
pub struct Zones<'a> {
    pub(super) scop: &'a Scop,
    pub(super) dataflow: Dataflow<'a>,
    known: RefCell<HashMap<Place, Rc<Values>>>,
}

impl<'a> Zones<'a> {
    /// The analysis of a SCoP.
    pub fn new(scop: &'a Scop) -> Self {
        Zones { scop, dataflow: Dataflow::new(scop), known: RefCell::default() }
    }

    /// The instances at which the value in `element`, just before the node at `place`, may still be needed.
    pub fn live(&self, place: Place, element: &Access) -> Result<Set> {
        self.dataflow.live(place, element)
    }

    /// The instances at which `element`, just before the node at `place`, is known to hold what node `value` of the
    /// same instance gives.
    pub fn holding(&self, place: Place, element: &Access, value: NodeId) -> Result<Set> {
        let value = Place { node: value, ..place };
        let mut instances = Set::empty(self.scop.statements[place.statement].tuple().clone());
        if self.can_follow(element) {
            let held = self.of_element(place, element, self.scop[value].ty)?;
            for (origin, map) in &self.of_node(value)?.0 {
                let Some(theirs) = held.0.get(origin) else { continue };
                instances = instances.union(&map.intersect(theirs)?.domain()?)?;
            }
        }
        instances.coalesce()
    }

    /// The value of a node; for a store, the value that it stores.
    pub(super) fn of_node(&self, place: Place) -> Result<Rc<Values>> {
        if let Some(values) = self.known.borrow().get(&place) {
            return Ok(values.clone());
        }
        let (node, domain) = (&self.scop[place], &self.scop.statements[place.statement].domain);
        let single = |origin, map| Values(IndexMap::from([(origin, map)]));
        let everywhere = || Map::from_sets(domain, &Set::universe(Tuple::anonymous(0)));
        let itself = single(
            Origin::Computed(place),
            Map::from_affs(domain, domain.tuple().clone(), &edit::counters(domain.dims()))?,
        );
        let values = Rc::new(match &node.kind {
            NodeKind::Store(_, value) => return self.of_node(Place { node: *value, ..place }),
            NodeKind::Constant(bits) => single(Origin::Constant(node.ty, *bits), everywhere()?),
            NodeKind::Invariant(id) => single(Origin::Invariant(*id), everywhere()?),
            NodeKind::Load(access) if node.when.is_none() && self.can_follow(access) => {
                // A value that is copied round a loop comes back to this load, and is named after it.
                self.known.borrow_mut().insert(place, Rc::new(itself));
                self.of_element(place, access, node.ty)?
            }
            _ => itself,
        });
        self.known.borrow_mut().insert(place, values.clone());
        Ok(values)
    }

    /// Whether [`Zones::of_element`] can tell what an access reads.
    pub(super) fn can_follow(&self, access: &Access) -> bool {
        access.is_exact() && access.span == 1 && self.scop.has_exact_flow(access.array)
    }

    /// What a load of `access` would give just before the node at `place`.
    pub(super) fn of_element(&self, place: Place, access: &Access, ty: Type) -> Result<Values> {
        self.of_sources(self.dataflow.sources(place, access)?, Origin::Initial(access.array, ty))
    }

    /// What a read with these sources gives. `untouched` names the elements that nothing has stored to.
    pub(super) fn of_sources(&self, Sources { stores, initial }: Sources, untouched: Origin) -> Result<Values> {
        let mut values = Values::default();
        values.add(untouched, initial)?;
        for (store, relation) in stores {
            for (origin, map) in self.of_node(store)?.through(&relation)?.0 {
                values.add(origin, map)?;
            }
        }
        Ok(values)
    }

    /// Whether `access` holds `values` just before the node at `place`.
    pub(super) fn holds(&self, place: Place, access: &Access, ty: Type, values: &Values) -> Result<bool> {
        Ok(self.can_follow(access) && values.matches(&self.of_element(place, access, ty)?, &self.scop.context)?)
    }
}
