//! Statements: a body, and the set of instances that run it.

use super::{Access, Array, Body, LoopId, NodeId, Subscript};
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};

/// A body that runs once per point of a domain.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Its instances, within the SCoP's context. The tuple has the statement's name and a dimension
    /// per enclosing loop.
    pub domain: Set,
    /// The enclosing loops, outermost first.
    pub loops: Vec<LoopId>,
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

    /// How many loops, from the outermost, it shares with `other`.
    pub fn common_depth(&self, other: &Statement) -> usize {
        self.loops.iter().zip(&other.loops).take_while(|(ours, theirs)| ours == theirs).count()
    }

    /// Maps each instance to the elements of `array` that `access` may touch.
    pub fn elements(&self, access: &Access, array: &Array) -> Result<Map> {
        let dims = self.dims();
        let mut elements = Map::from_sets(&self.domain, &Set::universe(array.tuple()))?;
        if let (Some(affs), 1) = (access.affs(), access.span) {
            return elements.constrain(affs.iter().enumerate().map(|(i, &aff)| Aff::dim(dims + i).equals(aff)));
        }
        for (i, subscript) in access.subscripts.iter().enumerate() {
            let Subscript::Index(index) = subscript else { continue };
            let last = if i + 1 == access.subscripts.len() { i64::from(access.span) - 1 } else { 0 };
            let element = Aff::dim(dims + i);
            let mut narrowed = Map::empty(self.tuple().clone(), array.tuple());
            for (set, first) in index.to_pw_aff(self.tuple())?.pieces() {
                let piece = elements.intersect_domain(set)?;
                narrowed =
                    narrowed.union(&piece.constrain([element.at_least(first), element.at_most(first + last)])?)?;
            }
            elements = narrowed;
        }
        Ok(elements)
    }
}
