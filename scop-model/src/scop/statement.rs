//! Statements: a body, and the set of instances that run it.

use super::{Access, Body, NodeId};
use conure_polyhedra::{Set, Tuple};

/// A body that runs once per point of a domain.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Its instances, within the SCoP's context. The tuple has the statement's name and, as
    /// modelled, a dimension per enclosing loop, outermost first, that counts iterations from zero.
    pub domain: Set,
    /// What each instance does.
    pub body: Body,
}

impl Statement {
    /// The tuple of its instances.
    pub fn tuple(&self) -> &Tuple {
        self.domain.tuple()
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.tuple().name().map_or("", |name| name)
    }

    /// The number of its counters.
    pub fn dims(&self) -> usize {
        self.domain.dims()
    }

    /// Its loads and stores, in order.
    pub fn accesses(&self) -> impl Iterator<Item = (NodeId, &Access)> {
        self.body.iter().filter_map(|(id, node)| Some((id, node.access()?)))
    }
}
