//! Loops that run the instances of a schedule in its order.
//!
//! Bounds come from Fourier-Motzkin elimination, as in Ancourt and Irigoin, "Scanning polyhedra with DO loops"
//! (1991); strides, separation, isolation and unrolling are those of Grosser, Verdoolaege and Cohen, "Polyhedral
//! AST generation is more than scanning polyhedra" (2015).
//!
//! A *piece* is a conjunction of one statement's instances, written over the loop *counters*. Each of its
//! conditions belongs to the *level* of the innermost counter in it. Pieces that share a loop give it their common
//! bounds, and what is left of a piece's conditions becomes a *guard*, as far out as no other piece is in the way.
//! In the default style, loops are first split so that few guards are left.
//!
//! `{ S[i, j] -> [j, i] : 0 <= i < n and 0 <= j <= i }` has `c0 <= c1 < n` at the inner level. Eliminating `c1`
//! derives `c0 < n`, which joins `0 <= c0` at the outer one.
//!
//! ```
//! use conure_polyhedra::ast;
//! let order = "[n] -> { S[i, j] -> [j, i] : 0 <= i < n and 0 <= j <= i }".parse()?;
//! let loops = ast::from_map(&order, &"{ : }".parse()?)?;
//! assert_eq!(loops.to_string(), "\
//! for (long c0 = 0; c0 <= n - 1; c0 += 1)
//!   for (long c1 = c0; c1 <= n - 1; c1 += 1)
//!     S(c1, c0);
//! ");
//! # Ok::<(), conure_polyhedra::Error>(())
//! ```

mod bounds;
mod condition;
mod expr;
mod facts;
mod generate;
mod names;
mod piece;
mod plan;
mod print;
mod printer;
mod scope;
mod separate;
mod split;

use crate::schedule::Schedule;
use crate::{Error, Int, Name, Result, Set, Tuple, UnionMap, budget};

pub use expr::Expr;
pub use print::C_MACROS;
pub use printer::{Instance, Printer};
pub use scope::Scope;

/// A statement of the generated program. It prints as C, with the counter at depth `k` named `ck` unless that
/// name is taken. A [`Printer`] has more choices.
#[doc(alias("isl_ast_node", "ast_node"))]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// Runs its parts in order.
    Block(Vec<Node>),
    /// A loop.
    For(For),
    /// A choice.
    If {
        /// Holds if it is not zero.
        condition: Expr,
        /// What runs if it holds.
        then: Box<Node>,
        /// What runs if it does not.
        otherwise: Option<Box<Node>>,
    },
    /// A mark of the schedule.
    Mark {
        /// Its label.
        name: Name,
        /// The number of band members above it.
        depth: usize,
        /// What was generated for its child.
        body: Box<Node>,
    },
    /// Runs one instance.
    Call {
        /// The statement.
        statement: Tuple,
        /// The instance's coordinates.
        arguments: Vec<Expr>,
    },
}

/// A loop that counts upwards. A member that plainly takes one value gets none: that value replaces its counter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct For {
    /// The position of its member among the band members from the root. Loops over instances that the schedule
    /// leaves tied have the depths after those.
    pub depth: usize,
    /// The counter's first value.
    pub lower: Expr,
    /// The greatest value that the counter may take.
    pub upper: Expr,
    /// What is added to the counter, which is positive.
    pub step: Int,
    /// Whether its member is [`coincident`](crate::schedule::Member::coincident), so that iterations may run at once.
    pub is_parallel: bool,
    /// What the callback of [`build_annotated`] returned for it.
    pub annotation: Option<Name>,
    /// What is repeated.
    pub body: Box<Node>,
}

/// Generates the loops of a tree, for the parameter values in `context`.
///
/// # Errors
/// [`Error::Unbounded`] if a loop would lack a bound.
#[doc(alias("node_from_schedule", "ast_build_node_from_schedule"))]
pub fn build(schedule: &Schedule, context: &Set) -> Result<Node> {
    generate::program(plan::Outline::of_tree(schedule, context)?, None)
}

/// As [`build`], and asks `annotate` for the [`annotation`](For::annotation) of each loop, from the outside in.
///
/// ```
/// use conure_polyhedra::{UnionMap, ast, schedule::Schedule};
/// let tree = Schedule::from_map(&"{ S[i, j] -> [i, j] : 0 <= i, j < 9 }".parse()?)?;
/// let dependences: UnionMap = "{ S[i, j] -> S[i + 1, j - 1] }".parse()?;
/// let loops = ast::build_annotated(&tree, &"{ : }".parse()?, |scope| {
///     Ok((!scope.carries(&dependences)?).then(|| "#pragma omp simd".into()))
/// })?;
/// let mut printer = ast::Printer::new().before_loop(|header| header.annotation.as_deref().map(String::from));
/// assert_eq!(printer.print(&loops)?, "\
/// for (long c0 = 0; c0 <= 8; c0 += 1) {
///   ##pragma omp simd
///   for (long c1 = 0; c1 <= 8; c1 += 1)
///     S(c0, c1);
/// }
/// ");
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("set_before_each_for", "set_annotation"))]
pub fn build_annotated(
    schedule: &Schedule,
    context: &Set,
    mut annotate: impl FnMut(&Scope) -> Result<Option<Name>>,
) -> Result<Node> {
    generate::program(plan::Outline::of_tree(schedule, context)?, Some(&mut annotate))
}

/// Generates the loops that run each instance at the time that `schedule` gives it. Shorter times are padded with zeros.
#[doc(alias("node_from_schedule_map", "ast_build_node_from_schedule_map"))]
pub fn from_map(schedule: &UnionMap, context: &Set) -> Result<Node> {
    generate::program(plan::Outline::of_map(schedule, context)?, None)
}

impl Node {
    /// Interprets the program, and calls `visit` with each instance that it runs.
    ///
    /// ```
    /// use conure_polyhedra::{ast, bind};
    /// let loops = ast::from_map(&"[n] -> { S[i] -> [-i] : 0 <= i < n }".parse()?, &"{ : }".parse()?)?;
    /// let mut order = Vec::new();
    /// loops.run(&bind([("n", 3)]), &mut |_, point| order.push(point[0].clone()))?;
    /// assert_eq!(order, [2, 1, 0]);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn run(&self, param: &dyn Fn(&Name) -> Option<Int>, visit: &mut dyn FnMut(&Tuple, &[Int])) -> Result<()> {
        self.run_at(&mut Vec::new(), param, visit)
    }

    fn run_at(
        &self,
        counters: &mut Vec<Int>,
        param: &dyn Fn(&Name) -> Option<Int>,
        visit: &mut dyn FnMut(&Tuple, &[Int]),
    ) -> Result<()> {
        budget::spend(4)?;
        let value =
            |expr: &Expr| expr.eval(counters, param).ok_or_else(|| Error::Invalid(format!("`{expr}` has no value")));
        match self {
            Node::Block(parts) => parts.iter().try_for_each(|part| part.run_at(counters, param, visit))?,
            Node::For(For { depth, lower, upper, step, body, .. }) => {
                let (mut counter, upper) = (value(lower)?, value(upper)?);
                counters.resize(counters.len().max(depth + 1), Int::ZERO);
                while counter <= upper {
                    counters[*depth] = counter.clone();
                    body.run_at(counters, param, visit)?;
                    counter += step;
                }
            }
            Node::If { condition, then, otherwise } => {
                if let Some(taken) = if value(condition)?.is_zero() { otherwise.as_ref() } else { Some(then) } {
                    taken.run_at(counters, param, visit)?;
                }
            }
            Node::Mark { body, .. } => body.run_at(counters, param, visit)?,
            Node::Call { statement, arguments } => {
                visit(statement, &arguments.iter().map(value).collect::<Result<Vec<_>>>()?)
            }
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        matches!(self, Node::Block(parts) if parts.is_empty())
    }

    /// A block with none nested in it, in which neighbours share the test of the same condition.
    fn block(parts: Vec<Node>) -> Node {
        let mut flat: Vec<Node> = Vec::with_capacity(parts.len());
        parts.into_iter().for_each(|part| part.append_to(&mut flat));
        if flat.len() == 1 { flat.remove(0) } else { Node::Block(flat) }
    }

    fn append_to(self, flat: &mut Vec<Node>) {
        match (flat.last_mut(), self) {
            (_, Node::Block(parts)) => parts.into_iter().for_each(|part| part.append_to(flat)),
            (
                Some(Node::If { condition: earlier, then: first, otherwise: None }),
                Node::If { condition, then, otherwise: None },
            ) if *earlier == condition => {
                **first = Node::block(vec![std::mem::replace(first, Node::Block(Vec::new())), *then]);
            }
            (_, part) => flat.push(part),
        }
    }

    /// This node, run only if all `tests` hold.
    fn guarded(self, mut tests: Vec<Expr>) -> Node {
        let then = match self {
            _ if tests.is_empty() || self.is_empty() => return self,
            Node::If { condition, then, otherwise: None } => {
                tests.extend(if let Expr::And(inner) = condition { inner } else { vec![condition] });
                then
            }
            _ => Box::new(self),
        };
        Node::If { condition: Expr::joined(tests, Expr::And), then, otherwise: None }
    }
}
