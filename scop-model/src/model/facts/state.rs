//! The facts so far, and what new ones are put down to.

use super::invariants::Invariants;
use crate::guard::{Assumption, AssumptionKind, InvariantId};
use crate::ir::{BlockId, Location};
use crate::model::algebra::{Condition, Poly};
use crate::model::control::Region;
use indexmap::IndexMap;
use std::collections::{BTreeSet, HashMap};

/// What holds once the guard has passed, and the tests that make it so.
pub struct Facts<'a> {
    pub(super) region: &'a Region<'a>,
    pub invariants: Invariants,
    /// Symbols that the guard shows to equal something simpler.
    pub(super) rewrites: IndexMap<InvariantId, Poly>,
    /// Affine polynomials in several symbols that the guard shows not to be negative.
    pub(super) inequalities: Vec<Poly>,
    /// Those of them that follow from the definitions of their symbols.
    pub(super) identities: Vec<Poly>,
    pub(super) tests: Vec<Test>,
    /// The symbols that loops count from, such as `lo` in a loop from `lo` to `hi`.
    pub(super) starts: BTreeSet<InvariantId>,
    /// The instruction or block that new assumptions are put down to.
    location: Option<Location>,
    /// The block of which an edge is being ruled out.
    pub(super) checked_block: Option<BlockId>,
    /// The invariants whose tests rule out the dead edges of each block.
    pub(super) checked_by: HashMap<BlockId, BTreeSet<InvariantId>>,
}

impl<'a> Facts<'a> {
    pub fn new(region: &'a Region<'a>) -> Facts<'a> {
        Facts {
            region,
            invariants: Invariants::default(),
            rewrites: IndexMap::new(),
            inequalities: Vec::new(),
            identities: Vec::new(),
            tests: Vec::new(),
            starts: BTreeSet::new(),
            location: None,
            checked_block: None,
            checked_by: HashMap::new(),
        }
    }
}

/// A condition on invariants that the guard tests.
pub struct Test {
    pub condition: Condition,
    pub assumption: Assumption,
    /// Whether it is what justifies a rewrite or a fact, and so must not be simplified by them.
    pub is_premise: bool,
    /// The block whose dead end it rules out.
    pub block: Option<BlockId>,
}

impl Facts<'_> {
    pub fn location(&self) -> Option<Location> {
        self.location.clone()
    }

    /// Puts the assumptions that follow down to a place in the source.
    pub fn set_location(&mut self, location: Option<Location>) {
        self.location = location;
    }

    pub fn assumption(&self, kind: AssumptionKind) -> Assumption {
        Assumption { kind, location: self.location() }
    }

    pub fn tests(&self) -> &[Test] {
        &self.tests
    }

    pub fn inequalities(&self) -> &[Poly] {
        &self.inequalities
    }

    pub fn identities(&self) -> &[Poly] {
        &self.identities
    }

    pub fn is_rewritten(&self, symbol: InvariantId) -> bool {
        self.rewrites.contains_key(&symbol)
    }

    pub fn checked_block(&self) -> Option<BlockId> {
        self.checked_block
    }

    /// Says of which block the assumptions that follow rule out an edge.
    pub fn set_checked_block(&mut self, block: Option<BlockId>) {
        self.checked_block = block;
    }

    pub fn checked_by(&self) -> &HashMap<BlockId, BTreeSet<InvariantId>> {
        &self.checked_by
    }

    /// Notes that no edge of a block was ruled out after all.
    pub fn forget_check(&mut self, block: BlockId) {
        self.checked_by.remove(&block);
    }

    /// Notes that the tests from the `first` on rule out a dead end of `block`.
    pub fn credit_tests(&mut self, first: usize, block: BlockId) {
        self.tests[first..].iter_mut().for_each(|test| test.block = Some(block));
    }
}
