//! What has been found so far, and what may be assumed to find more.

use super::blocks::{BlockLoop, BlockSizes};
use super::{Clips, Guess};
use crate::guard::AssumptionKind;
use crate::guard::InvariantId;
use crate::ir::{Location, ValueId};
use crate::model::algebra::{Condition, Poly};
use crate::model::control::{Cuts, Graph, Region, Scope, VertexId};
use crate::model::facts::{Facts, Tables};
use crate::model::failure::{Built, Failure, not_affine};
use crate::model::reason::{Limit, Reason};
use crate::model::survey::Survey;
use conure_polyhedra::{Set, budget};
use std::collections::HashMap;

/// What may be assumed to meet an obligation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Only that sizes are neither tiny nor huge. There are no domains yet.
    Sizes,
    /// Anything plausible: the value is needed for a condition or an address.
    Assume,
    /// Anything, to be tested once the loop whose exit is being read has its trip count.
    Defer,
    /// Nothing: the value is mere data, and can be computed as the original does.
    Free,
}

/// The polynomials, conditions and domains of a region, each found when it is first asked for.
pub struct Evolution<'a> {
    pub region: &'a Region<'a>,
    pub survey: Survey<'a>,
    pub graph: Graph<'a>,
    pub facts: Facts<'a>,
    pub tables: Tables,

    pub(super) mode: Mode,
    /// How deep evaluation has recursed.
    nesting: usize,
    has_given_up_on_depth: bool,
    pub(super) deferred: Vec<Obligation>,
    pub(super) cuts: Cuts,
    /// The loops that are to count the starts of blocks, and those that the next attempt should add.
    pub(super) block_sizes: BlockSizes,
    pub more_block_sizes: BlockSizes,
    /// Those that do so far, outermost first.
    pub block_loops: Vec<BlockLoop>,
    /// The clips of windows that are assumed to change nothing, and those that the next attempt should add.
    pub(super) dropped_clips: Clips,
    pub more_clips: Clips,
    pub(super) guess: Guess,
    /// Those that would give other models.
    pub other_guesses: &'static [Guess],
    /// The steps, and the strides and lower bounds, that other models guess, and that this one does not.
    pub(super) free_steps: Vec<InvariantId>,
    pub(super) free_ones: Vec<InvariantId>,
    /// Header phis that each iteration extends from so many low bits. Their steps hold only if that changes nothing.
    pub(super) narrow_phis: HashMap<ValueId, u32>,
    /// Whether a word holds two `int`s.
    pub(super) pairs: HashMap<ValueId, bool>,
    /// The loops whose chunks are taken to be whole, each with the size of one.
    pub(super) whole_chunks: BlockSizes,

    /// The polynomial of a value where a vertex uses it; `None` if it has none.
    pub(super) values: HashMap<(ValueId, VertexId), Option<Poly>>,
    /// The same, found in [`Mode::Free`]. These are right, but may not be the best.
    pub(super) free_values: HashMap<(ValueId, VertexId), Option<Poly>>,
    pub(super) paths: HashMap<VertexId, Path>,
    pub(super) domains: HashMap<VertexId, Set>,
    pub(super) maxima: HashMap<(Poly, VertexId), Option<Poly>>,
    pub(super) executions: HashMap<VertexId, Condition>,
    pub(super) first_runs: HashMap<VertexId, Condition>,
}

impl<'a> Evolution<'a> {
    /// It knows only invariants until [`Self::find_levels`].
    pub fn new(
        region: &'a Region<'a>,
        cuts: Cuts,
        block_sizes: BlockSizes,
        clips: Clips,
        guess: Guess,
    ) -> Evolution<'a> {
        Evolution {
            region,
            survey: Survey::new(region),
            graph: Graph::empty(region),
            facts: Facts::new(region),
            tables: Tables::default(),
            mode: Mode::Sizes,
            nesting: 0,
            has_given_up_on_depth: false,
            deferred: Vec::new(),
            cuts,
            block_sizes,
            more_block_sizes: BlockSizes::new(),
            block_loops: Vec::new(),
            dropped_clips: clips,
            more_clips: Clips::new(),
            guess,
            other_guesses: &[],
            free_steps: Vec::new(),
            free_ones: Vec::new(),
            narrow_phis: HashMap::new(),
            pairs: HashMap::new(),
            whole_chunks: BlockSizes::new(),
            values: HashMap::new(),
            free_values: HashMap::new(),
            paths: HashMap::new(),
            domains: HashMap::new(),
            maxima: HashMap::new(),
            executions: HashMap::new(),
            first_runs: HashMap::new(),
        }
    }
}

/// When a vertex is reached from the start of its level, if no exit is taken on the way.
#[derive(Clone)]
pub struct Path {
    pub condition: Condition,
    /// If not, data has a say too, and the condition is only necessary.
    pub is_exact: bool,
}

/// A condition that must hold on a domain that is not known yet.
pub struct Obligation {
    pub condition: Condition,
    pub at: VertexId,
    pub kind: AssumptionKind,
    pub location: Option<Location>,
}

/// The most variables in a polynomial, and in a condition.
pub(super) const MAX_VARS: usize = 160;
pub(super) const MAX_CONDITION_VARS: usize = 400;

impl Evolution<'_> {
    /// Builds the graph, once the live edges are known. From then on, values may depend on counters.
    pub fn find_levels(&mut self) -> Built<()> {
        self.values.clear();
        self.survey.settle_variation();
        self.graph = Graph::new(self.region, self.survey.live(), &self.cuts)?;
        self.mode = Mode::Assume;
        self.ask_for_digits();
        Ok(())
    }

    /// The loops that are cut into rows, and those that the next attempt should cut.
    pub fn cuts(&self) -> &Cuts {
        &self.cuts
    }

    /// Blames the limit on nesting for a value that has no polynomial, if evaluation has reached that limit.
    pub fn explain(&self, failure: Failure) -> Failure {
        if self.has_given_up_on_depth && matches!(failure.reason, Reason::NotAffine | Reason::TripCount) {
            return Failure { reason: Reason::Limit(Limit::Nesting), ..failure };
        }
        failure
    }

    /// Has the domains found anew, in the light of all that has been assumed since.
    pub fn forget_domains(&mut self) {
        self.domains.clear();
    }

    pub fn in_mode<T>(&mut self, mode: Mode, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.mode, mode);
        let result = work(self);
        self.mode = outer;
        result
    }

    /// The scope of a vertex, if there are any vertices yet.
    pub(super) fn scope(&self, at: VertexId) -> Scope<'_> {
        if self.mode == Mode::Sizes { Scope::Anywhere } else { self.graph.scope(at) }
    }

    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        budget::spend(60)?;
        // The value may be mere data, which needs no polynomial.
        if self.nesting >= Limit::Nesting.most() {
            self.has_given_up_on_depth = true;
            return not_affine();
        }
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }
}
