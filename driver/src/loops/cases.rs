//! Counts the cases of a function: the nests of which a call runs only one.
//!
//! A library routine has a nest for each setting of its flags. A program uses few of them, and builds them all.

use conure_scop_model::ir::{BlockId, Function, reachable};
use conure_scop_model::{Scop, Site, Statement};
use indexmap::IndexSet;

/// A nest, as it was first modelled.
struct Case {
    depth: usize,
    start: BlockId,
    /// The blocks that may run after its start.
    later: IndexSet<BlockId>,
}

impl Case {
    fn new(function: &Function, scop: &Scop, site: &Site) -> Case {
        let (start, depth) = (site.first.unwrap_or(site.entry), scop.statements.iter().map(Statement::dims).max());
        let later = reachable([start], |block| function.blocks[block].terminator.successors());
        Case { depth: depth.unwrap_or(0), start, later }
    }
}

/// The nests of a function.
#[derive(Default)]
pub(super) struct Cases(Vec<Case>);

impl Cases {
    pub fn new(function: &Function, nests: &[(Scop, Site)]) -> Cases {
        Cases(nests.iter().map(|(scop, site)| Case::new(function, scop, site)).collect())
    }

    /// The nests that run in place of this one. Shallower ones do not count, as they mostly serve trivial arguments.
    pub fn beside(&self, function: &Function, scop: &Scop, site: &Site) -> usize {
        let own = Case::new(function, scop, site);
        let is_apart = |other: &Case| !own.later.contains(&other.start) && !other.later.contains(&own.start);
        self.0.iter().filter(|other| other.depth >= own.depth && is_apart(other)).count()
    }
}
