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
                NodeKind::Load(access) => self.load(&run, access, node.ty, when),
                NodeKind::Store(access, value) => self.store(&mut run, access, value, when),
                _ => self.intern(node, Vec::new()),
            };
            run.effects.extend(has_effect.then_some(term));
            run.values[id] = Some(term);
        }
        run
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
            value = self.intern(
                Node::new(NodeKind::Apply(Op::Select, Flags::NONE, [condition, value, old].into()), ty),
                Vec::new(),
            );
        }
        run.stores.retain(|&earlier| !self.is_store_of(earlier, &access, ty));
        let store = self.intern(Node::new(NodeKind::Store(access, value), Type::Void), Vec::new());
        run.stores.push(store);
        store
    }
}
