//! Finding a schedule from dependences.
//!
//! The method is that of Bondhugula, Hartono, Ramanujam and Sadayappan, "A practical automatic polyhedral
//! parallelizer and locality optimizer" (2008), with the step of Feautrier, "Some efficient solutions to the
//! affine scheduling problem, part II" (1992), where that finds nothing.
//!
//! A *row* gives each statement an affine function. The *distance* of a dependent pair is the row's value at
//! the sink less that at the source. A *band* is a list of rows under which no validity pair has a negative
//! distance. Each row is the lexicographic minimum of an integer program, which asks in turn for: zero
//! distances on the coincidence pairs, bounded distances on the proximity pairs, a small bound, small
//! coefficients, positive coefficients, stride-one dimensions kept for last, the statement's own order of
//! dimensions, and small shifts.
//!
//! A stencil whose pairs differ by `(1, -1)`, `(1, 0)` and `(1, 1)` admits the rows `a*t + b*i` with `a >= |b|`.
//! The first is `t`. The second must be independent of it, so it is `t + i`.
//!
//! ```
//! use conure_polyhedra::scheduler::{self, Options, Problem};
//! use conure_polyhedra::{Aff, UnionMap};
//! let pairs: UnionMap = "{ S[t, i] -> S[t + 1, j] : i - 1 <= j <= i + 1 }".parse()?;
//! let domain = "[n] -> { S[t, i] : 0 <= t < n and 0 <= i < n }".parse()?;
//! let problem = Problem { domain, validity: pairs.clone(), proximity: pairs, ..Problem::default() };
//! let (t, i) = (Aff::dim(0), Aff::dim(1));
//! assert_eq!(scheduler::band(&problem, &[], &Options::default())?, [[t.clone()], [t + i]]);
//! # Ok::<(), conure_polyhedra::Error>(())
//! ```

mod conditional;
mod cone;
mod dependence;
mod program;
mod rows;
mod statement;
mod tree;

use std::fmt;
use std::sync::Arc;

use crate::schedule::Schedule;
use crate::{Aff, Result, Set, UnionMap, UnionSet};
use dependence::Precision;
use statement::Graph;

/// What is to be scheduled. Each relation goes from source to sink; pairs outside the domain are ignored.
#[doc(alias("isl_schedule_constraints", "schedule_constraints"))]
#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// The statement instances.
    pub domain: UnionSet,
    /// Pairs whose source must run before their sink.
    pub validity: UnionMap,
    /// Pairs that should run close to each other.
    pub proximity: UnionMap,
    /// Pairs that must run in the same iteration of a loop for it to be marked coincident.
    pub coincidence: UnionMap,
}

/// Which strongly connected components of statements share loops.
#[doc(alias("schedule_serialize_sccs", "schedule_whole_component"))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fusion {
    /// Neighbours with proximity pairs at a bounded distance, if the band loses no depth and no coincident member.
    #[default]
    Clustered,
    /// None. They run in the domain's order where that is free.
    Distribute,
    /// All, wherever they have a band in common.
    Maximal,
}

/// How the loops that validity pairs cross are chosen.
#[doc(alias = "schedule_algorithm")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Bands as wide as can be, for tiling.
    #[default]
    Bands,
    /// Bands whose first member is coincident, and Feautrier's step where there is none.
    #[doc(alias = "schedule_outer_coincidence")]
    OuterCoincidence,
    /// Loops that each order as many pairs as they can, so that the inner ones are parallel.
    Feautrier,
}

type Verdict = dyn Fn(&UnionSet, &UnionSet) -> bool + Send + Sync;

/// A caller's say in whether two clusters of statements, given as their spaces, may be fused.
#[derive(Clone)]
pub struct FusionFilter(Arc<Verdict>);

impl FusionFilter {
    /// The filter that allows what `may_fuse` returns true for. The earlier cluster comes first.
    pub fn new(may_fuse: impl Fn(&UnionSet, &UnionSet) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(may_fuse))
    }
}

impl fmt::Debug for FusionFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FusionFilter")
    }
}

/// The caller's choices.
///
/// ```
/// use conure_polyhedra::scheduler::{self, Algorithm, Options, Problem};
/// use conure_polyhedra::{Aff, Tuple, UnionMap, schedule::Node};
/// let pairs: UnionMap = "{ S[i, j] -> S[i + 1, j]; S[i, j] -> S[i, j + 1] }".parse()?;
/// let domain = "[n] -> { S[i, j] : 0 <= i, j < n }".parse()?;
/// let problem = Problem { domain, validity: pairs.clone(), coincidence: pairs, ..Problem::default() };
/// let mut options = Options::default();
/// options.algorithm = Algorithm::Feautrier;
/// let Node::Band(wavefront, _) = scheduler::compute(&problem, &options)?.root else { unreachable!() };
/// let time = wavefront.members[0].value.get(&Tuple::named("S", 2)).and_then(|time| time.as_aff());
/// assert_eq!(time, Some(&(Aff::dim(0) + Aff::dim(1))));
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The fusion policy.
    pub fusion: Fusion,
    /// Accesses, from instance to element. Dimensions that move along only their last subscript are scheduled last.
    pub stride_one: UnionMap,
    /// The greatest size of a coefficient in a band, 32 by default. Feautrier's step is not bound by it.
    pub max_coefficient: u32,
    /// Whether a band may have negative coefficients, as it may by default.
    pub negative_coefficients: bool,
    /// The most statements that [`Fusion::Clustered`] fuses, 12 by default.
    pub max_cluster: usize,
    /// Above this many statements, 24 by default, a band that gives all the same rows is taken if there is one.
    /// Its cost is linear in their number, but it shifts no statement against another.
    pub max_coupled: usize,
    /// How loops are chosen.
    pub algorithm: Algorithm,
    /// Asked before [`Fusion::Clustered`] tries to fuse two clusters.
    pub fusion_filter: Option<FusionFilter>,
    /// The parameter values that [`compute`]'s schedule is for, if not all. Its domain is restricted to them.
    #[doc(alias = "set_context")]
    pub context: Option<Set>,
    /// Validity pairs that a band of [`compute`] may reverse, if every pair of `condition` that ends at the source or
    /// starts at the sink stays within one iteration of it. These are the false dependences, and those the live ranges.
    #[doc(alias = "set_conditional_validity")]
    pub conditional_validity: UnionMap,
    /// See [`conditional_validity`](Self::conditional_validity).
    pub condition: UnionMap,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            fusion: Fusion::default(),
            stride_one: UnionMap::new(),
            max_coefficient: 32,
            negative_coefficients: true,
            max_cluster: 12,
            max_coupled: 24,
            algorithm: Algorithm::default(),
            fusion_filter: None,
            context: None,
            conditional_validity: UnionMap::new(),
            condition: UnionMap::new(),
        }
    }
}

/// Finds a tree that respects the validity pairs and gives the instances of each statement distinct times.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) if it finds none, as when the pairs form a cycle, and
/// [`Error::Limit`](crate::Error::Limit) if the search needs numbers of more than 63 bits.
#[doc(alias("compute_schedule", "schedule_constraints_compute_schedule"))]
pub fn compute(problem: &Problem, options: &Options) -> Result<Schedule> {
    let mut narrowed = std::borrow::Cow::Borrowed(problem);
    if let Some(context) = &options.context {
        let Problem { domain, validity, proximity, coincidence } = narrowed.to_mut();
        *domain = domain.intersect_params(context)?;
        for pairs in [validity, proximity, coincidence] {
            *pairs = pairs.intersect_params(context)?.remove_redundancies()?;
        }
    }
    loop {
        let mut graph = Graph::new(&narrowed, options)?;
        let group = graph.group((0..graph.statements.len()).collect(), Precision::Symbolic)?;
        let root = graph.order(group)?;
        let broken = conditional::broken(&root, &narrowed.domain, options)?;
        if broken.is_plainly_empty() {
            return Ok(Schedule { domain: narrowed.domain.clone(), root });
        }
        narrowed.to_mut().validity = narrowed.validity.union(&broken)?;
    }
}

/// One step, for callers that build their own tree: the widest permutable band for all of the domain, fused.
///
/// `outer[s]` holds the rows that statement `s` has so far, and the relations hold only the pairs that those leave
/// unordered. Row `m` of the result gives statement `s` the function `[m][s]`. Statements are numbered as in
/// `problem.domain.iter()`. Each row is independent of the earlier ones for the statements with the most dimensions
/// left. Parameters occur only if there is no band without them. The result is empty if there is no band.
pub fn band(problem: &Problem, outer: &[Vec<Aff>], options: &Options) -> Result<Vec<Vec<Aff>>> {
    let mut graph = Graph::new(problem, options)?;
    for (statement, rows) in graph.statements.iter_mut().zip(outer) {
        rows.iter().try_for_each(|row| statement.exclude(row))?;
    }
    for precision in [Precision::Symbolic, Precision::Exact] {
        let band = graph.band(&graph.group((0..graph.statements.len()).collect(), precision)?)?;
        if !band.rows.is_empty() {
            return Ok(band
                .rows
                .iter()
                .map(|row| row.iter().map(|form| form.to_aff(&graph.params)).collect())
                .collect());
        }
    }
    Ok(Vec::new())
}
