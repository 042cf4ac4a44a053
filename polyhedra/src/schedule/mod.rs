//! Schedule trees: the order in which statement instances run.
//!
//! The trees are those of Grosser, Verdoolaege and Cohen, "Polyhedral AST generation is more than scanning
//! polyhedra" (2015). Instances enter at the root. A *band* orders them by the values of its *members*,
//! a *sequence* by the branch whose *filter* holds them, and what a node leaves tied its child orders.
//! The values of the members above a node are an instance's *prefix* there.
//!
//! A node is addressed by its *path*: which child to take at each step from the root.
//!
//! ```
//! use conure_polyhedra::schedule::Schedule;
//! let mut schedule: Schedule = r#"
//! domain: "{ S[i] : 0 <= i < 100 }"
//! child:
//!   schedule: "[{ S[i] -> [(i)] }]"
//! "#.parse()?;
//! schedule.tile(&[], &[32])?;
//! let expected = "{ S[i] -> [floor(i/32), i] : 0 <= i < 100 }".parse()?;
//! assert!(schedule.to_map()?.is_equal(&expected)?);
//! # Ok::<(), conure_polyhedra::Error>(())
//! ```

mod edit;
mod insert;
mod read;
mod times;
mod write;

use crate::{Name, Set, UnionMap, UnionPwAff, UnionPwMultiAff, UnionSet};

pub use read::MAX_NESTING;

/// A set of statement instances and their order. It parses from and prints to isl's YAML.
#[doc(alias = "isl_schedule")]
#[derive(Clone, Debug)]
pub struct Schedule {
    /// The instances.
    pub domain: UnionSet,
    /// Their order.
    pub root: Node,
}

/// A subtree of a [`Schedule`].
#[doc(alias("isl_schedule_node", "schedule_node"))]
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Node {
    /// Orders nothing.
    #[default]
    Leaf,
    /// One loop for each member.
    Band(Band, Box<Node>),
    /// Runs the branches one after another. Their filters are disjoint.
    Sequence(Vec<Branch>),
    /// Runs the branches in any order. Their filters are disjoint.
    Set(Vec<Branch>),
    /// A label, which is passed on to the generated loops.
    Mark(Name, Box<Node>),
    /// A promise about the parameters, or about them and the prefix.
    Context(Set, Box<Node>),
    /// Drops the instances outside a set.
    Filter(UnionSet, Box<Node>),
    /// Adds instances, such as copy statements: those that the map gives for each prefix that reaches the node.
    Extension(UnionMap, Box<Node>),
    /// Has the child's loops generated twice: for the prefixes in the set, and for all others.
    Isolate(Set, Box<Node>),
    /// Runs the child only at the parameters, or the parameters and prefixes, in the set.
    Guard(Set, Box<Node>),
    /// Replaces each instance by those that the map gives for it. The function takes those back to the instance.
    Expansion(UnionPwMultiAff, UnionMap, Box<Node>),
}

/// A child of a sequence or set node.
#[derive(Clone, Debug)]
pub struct Branch {
    /// The instances that take this branch.
    pub filter: UnionSet,
    /// Their order.
    pub node: Node,
}

/// Consecutive loops, from the outermost.
#[derive(Clone, Debug, Default)]
pub struct Band {
    /// The loops.
    pub members: Vec<Member>,
    /// Whether the members may be put in any order, and so be tiled.
    pub permutable: bool,
}

impl Band {
    fn unrolls_isolated(&self) -> bool {
        self.members.iter().any(|member| member.style == LoopStyle::UnrollIsolated)
    }
}

/// One loop of a [`Band`].
#[derive(Clone, Debug)]
pub struct Member {
    /// The iteration in which each instance runs.
    pub value: UnionPwAff,
    /// Whether the iterations may run at the same time.
    pub coincident: bool,
    /// How the loop is generated.
    pub style: LoopStyle,
}

impl Member {
    /// A member that is not coincident, in the default style.
    pub fn new(value: UnionPwAff) -> Member {
        Member { value, coincident: false, style: LoopStyle::Default }
    }
}

/// How the loop of a [`Member`] is generated. No style changes the order of the instances.
#[doc(alias = "ast_loop_type")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LoopStyle {
    /// Several loops where that takes guards out of them, with a bound on the copies of each statement.
    #[default]
    Default,
    /// One loop, with guards inside where they are needed.
    Atomic,
    /// One loop for each range in which the same statements run.
    Separate,
    /// A copy of the body for each iteration, if their number has a constant bound of at most 256.
    Unroll,
    /// `Unroll` within the set of a [`Node::Isolate`] above, and `Default` elsewhere.
    UnrollIsolated,
}

/// The styles that isl's `options` key names.
const STYLE_NAMES: [(LoopStyle, &str); 3] =
    [(LoopStyle::Atomic, "atomic"), (LoopStyle::Separate, "separate"), (LoopStyle::Unroll, "unroll")];

impl Node {
    /// The child at `position`.
    pub fn child(&self, position: usize) -> Option<&Node> {
        match self {
            Node::Leaf => None,
            Node::Sequence(branches) | Node::Set(branches) => Some(&branches.get(position)?.node),
            Node::Band(_, child)
            | Node::Mark(_, child)
            | Node::Context(_, child)
            | Node::Filter(_, child)
            | Node::Extension(_, child)
            | Node::Guard(_, child)
            | Node::Expansion(_, _, child)
            | Node::Isolate(_, child) => (position == 0).then_some(child),
        }
    }

    /// The child at `position`, for editing.
    pub fn child_mut(&mut self, position: usize) -> Option<&mut Node> {
        match self {
            Node::Leaf => None,
            Node::Sequence(branches) | Node::Set(branches) => Some(&mut branches.get_mut(position)?.node),
            Node::Band(_, child)
            | Node::Mark(_, child)
            | Node::Context(_, child)
            | Node::Filter(_, child)
            | Node::Extension(_, child)
            | Node::Guard(_, child)
            | Node::Expansion(_, _, child)
            | Node::Isolate(_, child) => (position == 0).then_some(child),
        }
    }

    /// Whether a node of this subtree refers to the prefix, and so to the bands above.
    fn is_anchored(&self) -> bool {
        match self {
            Node::Extension(..) => true,
            Node::Context(set, _) | Node::Guard(set, _) | Node::Isolate(set, _) if set.dims() > 0 => true,
            _ => self.children().any(Node::is_anchored),
        }
    }

    /// The children, in order.
    pub fn children(&self) -> impl Iterator<Item = &Node> {
        (0..).map_while(|position| self.child(position))
    }
}
