//! Builds the model of one region.
//!
//! The *sizes* of a region are the invariants that its trip counts depend on. A *vertex* is a block,
//! or a whole inner loop, of one *level*: the body of a loop, or the region itself. The *domain* of
//! a vertex holds the counters for which it may run. An *obligation* is a condition that must hold on
//! a domain for the model to be exact; it is proved, or becomes a test of the guard.
//!
//! One [`Builder`] holds all that is known so far, and each file adds the methods for one job.

mod affine;
mod alias;
mod arithmetic;
mod arrays;
mod assign;
mod assume;
mod body;
mod bounds;
mod cells;
mod checks;
mod clobbers;
mod compare;
mod condition;
mod division;
mod domain;
mod draft;
mod emit;
mod errno;
mod events;
mod evidence;
mod evolution;
mod flat;
mod graph;
mod heap;
mod induction;
mod invariants;
mod outputs;
mod packed;
mod poly;
mod prune;
mod range;
mod reads;
mod reload;
mod reroll;
mod rows;
mod segments;
mod shape;
mod stages;
mod swap;
mod tables;
mod transfer;
mod trips;
mod variation;
mod walk;
mod writer;

use crate::analysis::ControlFlow;
use crate::detect::{DetectOptions, Limit, Reason};
use crate::guard::{AssumptionKind, InvariantId};
use crate::ir::{BlockId, Function, Location, ValueId};
use crate::{Scop, Site};
use assume::{Obligation, Test};
use condition::Condition;
use conure_polyhedra::Set;
use cranelift_entity::SecondaryMap;
use flat::Widths;
use graph::{Graph, VertexId};
use indexmap::IndexMap;
use invariants::Invariants;
use poly::Poly;
use std::collections::{BTreeSet, HashMap, HashSet};
use variation::Variation;

/// Why a region is not modelled, and what is to blame.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub reason: Reason,
    pub block: Option<BlockId>,
    pub location: Option<Location>,
}

type Built<T> = Result<T, Failure>;

pub(crate) fn model(
    function: &Function,
    flow: &ControlFlow,
    site: &Site,
    name: String,
    options: &DetectOptions,
) -> Built<Scop> {
    let (mut widths, mut first_failure) = (Widths::new(), None);
    loop {
        let mut builder = Builder::new(function, flow, site, options);
        builder.widths = widths.clone();
        let failure = match attempt(&mut builder, name.clone()) {
            Ok(scop) => return Ok(scop),
            Err(failure) => first_failure.get_or_insert(failure),
        };
        // Flat loops are tried again as two loops each.
        if builder.widths.len() == widths.len() || failure.reason == Reason::Budget {
            return Err(failure.clone());
        }
        widths = builder.widths;
    }
}

fn attempt(builder: &mut Builder, name: String) -> Built<Scop> {
    builder.prune()?;
    builder.settle_variation();
    builder.graph = Graph::new(builder)?;
    builder.mode = Mode::Assume;
    builder.find_temporaries()?;
    builder.count_trips()?;
    builder.require_whole_chunks()?;
    builder.rule_out_dead_ends()?;
    let mut draft = builder.draft_statements()?;
    Limit::Accesses.check(draft.accesses.len())?;
    builder.confirm_cells(&draft)?;
    builder.time_errors(&mut draft);
    let (extents, rows) = builder.shape_arrays(&mut draft)?;
    builder.settle_tables()?;
    builder.rule_out_overlap(&extents, rows)?;
    let mut scop = builder.finish(draft, name)?;
    reroll::reroll(&mut scop)?;
    crate::guard::check(builder.function, builder.site, &scop).map_err(Reason::from)?;
    Ok(scop)
}

/// What may be assumed to meet an obligation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Only that sizes are neither tiny nor huge. There are no domains yet.
    Sizes,
    /// Anything plausible: the value is needed for a condition or an address.
    Assume,
    /// Anything, to be tested once the loop whose exit is being read has its trip count.
    Defer,
    /// Nothing: the value is mere data, and can be computed as the original does.
    Free,
}

struct Builder<'a> {
    function: &'a Function,
    flow: &'a ControlFlow,
    site: &'a Site,
    options: &'a DetectOptions,
    inside: HashSet<BlockId>,
    /// The edges that can be taken once the guard has passed, from each block that can be reached.
    live: IndexMap<BlockId, Vec<BlockId>>,
    /// The values that trip counts are computed from.
    sizes: HashSet<ValueId>,
    /// Each pointer that a write starts from, with the constant part of its offset and its length.
    writes: Vec<(ValueId, i64, u32)>,
    variation: SecondaryMap<ValueId, Variation>,
    /// The invariant that each of some loads is sure to find, and the size of each chunk of a slice.
    stored: HashMap<ValueId, ValueId>,
    /// The pointers to the cells that values were followed through.
    followed: BTreeSet<ValueId>,
    /// The descriptors of the arrays that are assigned whole.
    descriptors: Vec<ValueId>,
    graph: Graph,
    widths: Widths,
    mode: Mode,
    /// The instruction or block that new assumptions are put down to.
    location: Option<Location>,

    invariants: Invariants,
    /// Symbols that the guard shows to equal something simpler.
    rewrites: IndexMap<InvariantId, Poly>,
    /// Affine polynomials in several symbols that the guard shows not to be negative.
    facts: Vec<Poly>,
    /// Those of them that follow from the definitions of their symbols.
    identities: Vec<Poly>,
    tests: Vec<Test>,
    deferred: Vec<Obligation>,
    tables: tables::Tables,
    overlaps: alias::Overlaps,
    /// The block of which an edge is being ruled out.
    checked_block: Option<BlockId>,
    /// The invariants whose tests rule out the dead edges of each block.
    checked_by: HashMap<BlockId, BTreeSet<InvariantId>>,
    checked_indices: Vec<checks::Fit>,

    /// The polynomial of a value where a vertex uses it; `None` if it has none.
    values: HashMap<(ValueId, VertexId), Option<Poly>>,
    /// The same, found in [`Mode::Free`]. These are right, but may not be the best.
    free_values: HashMap<(ValueId, VertexId), Option<Poly>>,
    /// Header phis that each iteration extends from so many low bits. Their steps hold only if that changes nothing.
    narrow_phis: HashMap<ValueId, u32>,
    /// How deep evaluation has recursed.
    nesting: usize,
    paths: HashMap<VertexId, domain::Path>,
    sets: HashMap<VertexId, Set>,
    maxima: HashMap<(Poly, VertexId), Option<Poly>>,
    executions: HashMap<VertexId, Condition>,
}

impl<'a> Builder<'a> {
    fn new(function: &'a Function, flow: &'a ControlFlow, site: &'a Site, options: &'a DetectOptions) -> Builder<'a> {
        Builder {
            function,
            flow,
            site,
            options,
            inside: site.blocks.iter().copied().collect(),
            live: IndexMap::new(),
            sizes: HashSet::new(),
            writes: Vec::new(),
            variation: SecondaryMap::new(),
            stored: HashMap::new(),
            followed: BTreeSet::new(),
            descriptors: Vec::new(),
            graph: Graph::default(),
            widths: Widths::new(),
            mode: Mode::Sizes,
            location: None,
            invariants: Invariants::default(),
            rewrites: IndexMap::new(),
            facts: Vec::new(),
            identities: Vec::new(),
            tests: Vec::new(),
            deferred: Vec::new(),
            tables: tables::Tables::default(),
            overlaps: alias::Overlaps::default(),
            checked_block: None,
            checked_by: HashMap::new(),
            checked_indices: Vec::new(),
            values: HashMap::new(),
            free_values: HashMap::new(),
            narrow_phis: HashMap::new(),
            nesting: 0,
            paths: HashMap::new(),
            sets: HashMap::new(),
            maxima: HashMap::new(),
            executions: HashMap::new(),
        }
    }

    /// The block of a value that the region computes.
    fn home(&self, value: ValueId) -> Option<BlockId> {
        self.function.values[value].block.filter(|block| self.inside.contains(block))
    }

    fn in_mode<T>(&mut self, mode: Mode, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.mode, mode);
        let result = work(self);
        self.mode = outer;
        result
    }

    fn assumption(&self, kind: AssumptionKind) -> crate::guard::Assumption {
        crate::guard::Assumption { kind, location: self.location.clone() }
    }
}

impl Failure {
    pub fn at(reason: Reason, function: &Function, value: ValueId) -> Failure {
        Failure { reason, block: function.values[value].block, location: function.values[value].location.clone() }
    }

    fn in_block(reason: Reason, function: &Function, block: BlockId) -> Failure {
        Failure { reason, block: Some(block), location: function.blocks[block].location.clone() }
    }
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Failure {
        Failure { reason, block: None, location: None }
    }
}

impl From<conure_polyhedra::Error> for Failure {
    fn from(error: conure_polyhedra::Error) -> Failure {
        Reason::from(error).into()
    }
}

/// The failure that callers may recover from, by treating a value as data.
fn not_affine<T>() -> Built<T> {
    Err(Reason::NotAffine.into())
}

trait Recover<T> {
    /// Turns [`not_affine`] into `None`.
    fn if_affine(self) -> Built<Option<T>>;
    /// Turns [`not_affine`] into a failure that says more.
    fn or_blame(self, failure: impl FnOnce() -> Failure) -> Built<T>;
}

impl<T> Recover<T> for Built<T> {
    fn if_affine(self) -> Built<Option<T>> {
        match self {
            Err(Failure { reason: Reason::NotAffine, .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    fn or_blame(self, failure: impl FnOnce() -> Failure) -> Built<T> {
        self.if_affine()?.ok_or_else(failure)
    }
}
