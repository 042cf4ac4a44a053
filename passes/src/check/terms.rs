//! Runs one instance of a body on symbols. Bodies that do the same give the same terms.
//!
//! A load of what the instance has just stored is that value. A store under a condition is one of
//! `select(condition, new, old)`. So both `A[i] = v; A[i] = w when c` and `A[i] = select(c, w, v)` leave the latter term.

use crate::edit;
use conure_scop_model::op::{Binary, Flags, Op, Type};
use conure_scop_model::{Access, Body, Node, NodeId, NodeKind};
use cranelift_entity::{EntityRef, SecondaryMap};
use indexmap::IndexSet;

/// A value or a store. Its number stands where a node's would, so that a term is a node whose inputs are terms.
pub(super) type Term = NodeId;

/// The terms of some runs.
#[derive(Default)]
pub(super) struct Terms {
    /// Each with the stores that it may see, if it is a load.
    known: IndexSet<(Node, Vec<Term>)>,
}

/// What an instance does.
#[derive(Default)]
pub(super) struct Run {
    pub values: SecondaryMap<NodeId, Option<Term>>,
    /// The stores that no later one replaces, in order.
    pub stores: Vec<Term>,
    /// The calls that may set `errno`, in order.
    pub effects: Vec<Term>,
    pub touches: IndexSet<Touch>,
}

/// An access, and the condition under which it is made.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Touch {
    pub access: Access,
    pub is_store: bool,
    pub when: Option<Term>,
}

const TRUE: NodeKind = NodeKind::Constant(1);

impl Terms {
    fn node(&self, term: Term) -> &Node {
        &self.known[term.index()].0
    }

    fn intern(&mut self, node: Node, seen: Vec<Term>) -> Term {
        Term::new(self.known.insert_full((Node { source: None, ..node }, seen)).0)
    }

    fn is_true(&self, term: Term) -> bool {
        (&self.node(term).kind, self.node(term).ty) == (&TRUE, Type::BOOL)
    }

    fn stored(&self, store: Term) -> (&Access, Term) {
        let NodeKind::Store(access, value) = &self.node(store).kind else { unreachable!("a run keeps only stores") };
        (access, *value)
    }

    /// Runs a body, in which the `assumed` nodes are true.
    pub fn run(&mut self, body: &Body, assumed: &[NodeId]) -> Run {
        let mut run = Run::default();
        for (id, node) in body {
            let mut node = if assumed.contains(&id) { Node::new(TRUE, Type::BOOL) } else { node.clone() };
            node.map_inputs(|input| run.values[input].expect("an input comes before its user"));
            node.when = node.when.filter(|&condition| !self.is_true(condition));
            let (is_store, when, has_effect) = (node.is_store(), node.when, node.has_effect());
            if let Some(access) = node.access_mut() {
                // The alignment says nothing of what is moved.
                access.align = 1;
                run.touches.insert(Touch { access: access.clone(), is_store, when });
            }
            let term = match node.kind.clone() {
                NodeKind::Apply(Op::Select | Op::Binary(Binary::And), _, operands) if self.is_true(operands[0]) => {
                    operands[1]
                }
                NodeKind::Apply(Op::Select, Flags::NONE, arms) if when.is_none() => {
                    self.select([arms[0], arms[1], arms[2]], node.ty)
                }
                NodeKind::Load(access) => self.load(&run, access, node.ty, when),
                NodeKind::Store(access, value) => self.store(&mut run, access, value, when),
                _ => self.intern(node, Vec::new()),
            };
            run.effects.extend(has_effect.then_some(term));
            run.values[id] = Some(term);
        }
        run
    }

    fn are_opposite(&self, first: Term, second: Term) -> bool {
        let negates = |negation: Term, plain: Term| match self.node(negation) {
            Node { kind: NodeKind::Apply(Op::Binary(Binary::Xor), _, sides), when: None, .. } => {
                sides[0] == plain && self.is_true(sides[1])
            }
            _ => false,
        };
        negates(first, second) || negates(second, first)
    }

    /// Where a condition is false, a select on its opposite takes its first arm.
    fn select(&mut self, [condition, then, mut otherwise]: [Term; 3], ty: Type) -> Term {
        if let Node { kind: NodeKind::Apply(Op::Select, Flags::NONE, inner), when: None, .. } = self.node(otherwise)
            && self.are_opposite(inner[0], condition)
        {
            otherwise = inner[1];
        }
        let choice = NodeKind::Apply(Op::Select, Flags::NONE, [condition, then, otherwise].into());
        self.intern(Node::new(choice, ty), Vec::new())
    }

    fn is_store_of(&self, store: Term, access: &Access, ty: Type) -> bool {
        let (target, value) = self.stored(store);
        target.is_same_element(access) && self.node(value).ty == ty
    }

    fn load(&mut self, run: &Run, access: Access, ty: Type, when: Option<Term>) -> Term {
        let seen: Vec<Term> =
            run.stores.iter().copied().filter(|&store| !edit::are_apart(self.stored(store).0, &access)).collect();
        match seen.last() {
            Some(&last) if self.is_store_of(last, &access, ty) => self.stored(last).1,
            _ => self.intern(Node { when, ..Node::new(NodeKind::Load(access), ty) }, seen),
        }
    }

    fn store(&mut self, run: &mut Run, access: Access, mut value: Term, when: Option<Term>) -> Term {
        let ty = self.node(value).ty;
        if let Some(condition) = when {
            let old = self.load(run, access.clone(), ty, None);
            value = self.select([condition, value, old], ty);
            let is_other_arm = |touch: &Touch| {
                touch.is_store
                    && touch.access == access
                    && touch.when.is_some_and(|it| self.are_opposite(it, condition))
            };
            if run.touches.iter().any(is_other_arm) {
                run.touches.insert(Touch { access: access.clone(), is_store: true, when: None });
            }
        }
        run.stores.retain(|&earlier| !self.is_store_of(earlier, &access, ty));
        let store = self.intern(Node::new(NodeKind::Store(access, value), Type::Void), Vec::new());
        run.stores.push(store);
        store
    }
}
