//! What one instance of a statement does.

use super::{ArrayId, Index};
use crate::guard::InvariantId;
use crate::ir::ValueId;
use crate::op::{Flags, Hazard, Op, Type};
use conure_polyhedra::Aff;
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

/// A node of a statement's body.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);
entity_impl!(NodeId, "%");

/// Nodes that run in order. A node's operands come before it.
pub type Body = PrimaryMap<NodeId, Node>;

/// One step of a body.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What it does.
    pub kind: NodeKind,
    /// The type of its value; [`Type::Void`] for a store or a prefetch.
    pub ty: Type,
    /// Control flow that depends on data is boxed into one statement: this node runs only if that
    /// truth value, which is never poison, holds. Otherwise its value is unspecified.
    pub when: Option<NodeId>,
    /// The instruction it came from, for its debug location.
    pub source: Option<ValueId>,
    /// For a call that may set `errno`, in a SCoP whose calls can set different codes: when the original makes it.
    /// Times compare lexicographically, and the error of the latest call is the one to leave. Otherwise empty.
    pub time: Vec<Index>,
}

/// What a node does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    /// The bits of an integer or float, zero-extended.
    Constant(u64),
    /// A value that the guard computed.
    Invariant(InvariantId),
    /// The low bits of a function of the counters and parameters.
    Index(Index),
    /// A pure operation on other nodes.
    Apply(Op, Flags, SmallVec<[NodeId; 3]>),
    /// Reads an element.
    Load(Access),
    /// Writes a node's value to an element.
    Store(Access, NodeId),
    /// In a register tile, asks for an element that will be needed later. It touches nothing, so the element need not exist.
    Prefetch(Access),
}

/// The element that a load or store touches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The array.
    pub array: ArrayId,
    /// One per dimension of the array.
    pub subscripts: Vec<Subscript>,
    /// How many elements it covers, upwards along the last dimension.
    pub span: u32,
    /// The alignment of its address, in bytes.
    pub align: u32,
}

/// A subscript of an access.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subscript {
    /// A function of the counters and parameters.
    Index(Index),
    /// The 64-bit value of a node, which for all the model knows may be anything.
    Computed(NodeId),
}

impl From<Aff> for Subscript {
    fn from(aff: Aff) -> Subscript {
        Subscript::Index(aff.into())
    }
}

impl Access {
    /// An access to one element, at affine subscripts.
    pub fn new(array: ArrayId, subscripts: impl IntoIterator<Item = Aff>, align: u32) -> Access {
        Access { array, subscripts: subscripts.into_iter().map(Subscript::from).collect(), span: 1, align }
    }

    /// The access to a scalar.
    pub fn scalar(array: ArrayId) -> Access {
        Access::new(array, [], 1)
    }

    /// Whether the counters and parameters decide which elements it touches.
    pub fn is_exact(&self) -> bool {
        self.subscripts.iter().all(|subscript| matches!(subscript, Subscript::Index(_)))
    }

    /// Whether it names the same elements as another access of its statement, in the same words.
    pub fn is_same_element(&self, other: &Access) -> bool {
        (self.array, &self.subscripts, self.span) == (other.array, &other.subscripts, other.span)
    }

    /// Whether it touches the same elements in all instances of a statement with `dims` counters.
    pub fn is_fixed(&self, dims: usize) -> bool {
        let is_fixed = |index: &Index| !(0..dims).any(|dim| index.involves_dim(dim));
        self.subscripts.iter().all(|subscript| matches!(subscript, Subscript::Index(index) if is_fixed(index)))
    }

    /// By how many elements another access lies above it, if they differ in nothing else.
    pub fn distance_to(&self, other: &Access) -> Option<i64> {
        let (ours, theirs) = (self.affs()?, other.affs()?);
        let ((our_last, our_outer), (their_last, their_outer)) = (ours.split_last()?, theirs.split_last()?);
        if self.array != other.array || self.span != 1 || other.span != 1 || our_outer != their_outer {
            return None;
        }
        (*their_last - *our_last).as_constant()?.to_i64()
    }

    /// The subscripts, if each is a single affine expression.
    pub fn affs(&self) -> Option<Vec<&Aff>> {
        let affs = self.subscripts.iter().map(|subscript| match subscript {
            Subscript::Index(index) => index.as_aff(),
            Subscript::Computed(_) => None,
        });
        affs.collect()
    }
}

impl Node {
    /// Whether running it matters even if nothing uses its value: it may set `errno`.
    pub fn has_effect(&self) -> bool {
        matches!(self.kind, NodeKind::Apply(Op::LibrarySqrt | Op::Opaque { speculatable: false, .. }, ..))
    }

    /// Whether it divides integers of at most 32 bits by an invariant, which vectors do by multiplying.
    pub fn divides_by_invariant(&self, body: &Body) -> bool {
        use crate::op::Binary::{SDiv, SRem, UDiv, URem};
        let NodeKind::Apply(Op::Binary(SDiv | UDiv | SRem | URem), _, operands) = &self.kind else { return false };
        matches!((self.ty, &body[operands[1]].kind), (Type::Int(2..=32), NodeKind::Invariant(_)))
    }

    /// Whether a register tile has it in vectors, and LLVM's vectorizer lane by lane.
    pub fn hinders_llvm(&self, body: &Body) -> bool {
        self.divides_by_invariant(body) || matches!(self.kind, NodeKind::Apply(op, ..) if op.saturates())
    }

    /// Whether it is a call that the user's vector library makes on whole vectors.
    pub fn is_in_library(&self) -> bool {
        matches!(self.kind, NodeKind::Apply(_, flags, _) if flags.contains(Flags::IN_LIBRARY))
    }

    /// How it can raise a floating-point exception, if it is an operation that can.
    pub fn hazard(&self) -> Option<Hazard> {
        if let NodeKind::Apply(op, ..) = self.kind { op.hazard() } else { None }
    }

    /// A node that always runs and has no source.
    pub fn new(kind: NodeKind, ty: Type) -> Node {
        Node { kind, ty, when: None, source: None, time: Vec::new() }
    }

    /// Its access, if it is a load or store.
    pub fn access(&self) -> Option<&Access> {
        match &self.kind {
            NodeKind::Load(access) | NodeKind::Store(access, _) => Some(access),
            _ => None,
        }
    }

    /// Its access, if it is a load or store.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match &mut self.kind {
            NodeKind::Load(access) | NodeKind::Store(access, _) => Some(access),
            _ => None,
        }
    }

    /// The type of its value, or of the one that it stores.
    pub fn moved_type(&self, body: &Body) -> Type {
        if let NodeKind::Store(_, value) = self.kind { body[value].ty } else { self.ty }
    }

    /// Whether it is a store.
    pub fn is_store(&self) -> bool {
        matches!(self.kind, NodeKind::Store(..))
    }

    /// Whether it is a load.
    pub fn is_load(&self) -> bool {
        matches!(self.kind, NodeKind::Load(_))
    }

    /// Every node that it uses: operands or the stored value, then computed subscripts, then its condition.
    pub fn inputs(&self) -> SmallVec<[NodeId; 4]> {
        let mut inputs = SmallVec::new();
        match &self.kind {
            NodeKind::Apply(_, _, operands) => inputs.extend_from_slice(operands),
            NodeKind::Store(_, value) => inputs.push(*value),
            _ => {}
        }
        for subscript in self.access().iter().flat_map(|access| &access.subscripts) {
            if let Subscript::Computed(node) = subscript {
                inputs.push(*node);
            }
        }
        inputs.extend(self.when);
        inputs
    }

    /// Replaces every node that it uses.
    pub fn map_inputs(&mut self, mut replace: impl FnMut(NodeId) -> NodeId) {
        match &mut self.kind {
            NodeKind::Apply(_, _, operands) => operands.iter_mut().for_each(|operand| *operand = replace(*operand)),
            NodeKind::Store(_, value) => *value = replace(*value),
            _ => {}
        }
        for subscript in self.access_mut().into_iter().flat_map(|access| &mut access.subscripts) {
            if let Subscript::Computed(node) = subscript {
                *node = replace(*node);
            }
        }
        self.when = self.when.map(replace);
    }

    /// The functions of the counters that it holds: its value or its subscripts.
    pub fn indices(&self) -> impl Iterator<Item = &Index> {
        let value = if let NodeKind::Index(index) = &self.kind { Some(index) } else { None };
        let named = if let NodeKind::Prefetch(access) = &self.kind { Some(access) } else { self.access() };
        let subscripts = named.into_iter().flat_map(|access| &access.subscripts);
        value.into_iter().chain(subscripts.filter_map(|subscript| match subscript {
            Subscript::Index(index) => Some(index),
            Subscript::Computed(_) => None,
        }))
    }

    /// Replaces every function of the counters that it holds, its time included.
    pub fn map_indices(&mut self, mut replace: impl FnMut(&Index) -> Index) {
        self.time.iter_mut().for_each(|index| *index = replace(index));
        if let NodeKind::Index(index) = &mut self.kind {
            *index = replace(index);
        }
        let (NodeKind::Load(access) | NodeKind::Store(access, _) | NodeKind::Prefetch(access)) = &mut self.kind else {
            return;
        };
        for subscript in &mut access.subscripts {
            if let Subscript::Index(index) = subscript {
                *index = replace(index);
            }
        }
    }
}
