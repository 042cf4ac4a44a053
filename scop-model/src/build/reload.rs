//! Bounds and bases that LLVM loads again after each store that might have changed them.
//!
//! `p->width` then reaches the loops as a web of phis whose inputs are all the same load. The guard
//! shows that no store touches it, so the whole web is one invariant.

use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Poly, Var};
use super::variation::Variation;
use super::{Builder, Built, Mode, Recover, not_affine};
use crate::guard::AssumptionKind;
use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::op::{Errno, IntCompare, Op, Type};

/// The most phis in a web, and how deep its inputs are compared.
const MAX_PHIS: usize = 24;
const MAX_DEPTH: usize = 6;

impl Builder<'_> {
    /// The values that flow into a phi through any number of the region's phis, earliest first.
    fn leaves(&self, phi: ValueId) -> Option<Vec<ValueId>> {
        let (mut phis, mut leaves, mut next) = (vec![phi], Vec::new(), 0);
        while let Some(&phi) = phis.get(next) {
            let ValueKind::Phi(incoming) = &self.function.values[phi].kind else { return None };
            for input in incoming.iter().map(|&(from, value)| self.before_folding(value, from, phi)) {
                let list = if self.is_own_phi(input) { &mut phis } else { &mut leaves };
                list.extend((!list.contains(&input)).then_some(input));
            }
            next = Some(next + 1).filter(|_| phis.len() <= MAX_PHIS)?;
        }
        leaves.sort_by_key(|&leaf| self.home(leaf).map(|block| self.flow.rank[block]));
        Some(leaves)
    }

    /// What a phi's input was before LLVM replaced it by the constant that its edge compares it with.
    fn before_folding(&self, value: ValueId, from: BlockId, phi: ValueId) -> ValueId {
        let function = self.function;
        let Terminator::Branch(test, then, otherwise) = function.blocks[from].terminator else { return value };
        let ValueKind::Apply(Op::ICmp(IntCompare::Eq), _, sides) = &function.values[test].kind else { return value };
        let is_equal = sides[1] == value && then != otherwise && function.values[phi].block == Some(then);
        if is_equal && function.constant(value).is_some() { sides[0] } else { value }
    }

    fn is_own_phi(&self, value: ValueId) -> bool {
        self.home(value).is_some() && matches!(self.function.values[value].kind, ValueKind::Phi(_))
    }

    /// Whether every input of a phi computes the same thing from memory that seems not to be written.
    pub(super) fn is_reload(&self, phi: ValueId) -> bool {
        let leaves = self.leaves(phi).unwrap_or_default();
        let is_number = matches!(self.function.values[phi].ty, Type::Int(2..) | Type::Pointer);
        let is_fixed = |leaf: &ValueId| self.variation[*leaf] == Variation::Fixed;
        is_number
            && leaves.len() > 1
            && leaves.iter().all(is_fixed)
            && leaves[1..].iter().all(|&leaf| self.are_alike(leaves[0], leaf, MAX_DEPTH))
    }

    /// Whether two values are the same invariant expression. Of a phi, only the first input is looked at.
    pub(super) fn are_alike(&self, left: ValueId, right: ValueId, depth: usize) -> bool {
        let first = |value| {
            if self.is_own_phi(value) {
                self.leaves(value).and_then(|leaves| leaves.first().copied())
            } else {
                Some(value)
            }
        };
        let (Some(left), Some(right), 1..) = (first(left), first(right), depth) else { return false };
        if left == right && self.home(left).is_none() {
            return true;
        }
        let (left, right) = (&self.function.values[left], &self.function.values[right]);
        let is_same_step = match (&left.kind, &right.kind) {
            (ValueKind::Load(from), ValueKind::Load(_)) => self.seems_unwritten(from.pointer, left.ty.bytes()),
            (ValueKind::Apply(ours, ..), ValueKind::Apply(theirs, ..)) => ours == theirs,
            (ValueKind::Address { offset, terms, .. }, ValueKind::Address { offset: other, terms: others, .. }) => {
                offset == other && terms.iter().map(|term| term.1).eq(others.iter().map(|term| term.1))
            }
            _ => false,
        };
        let mut operands = left.kind.operands().into_iter().zip(right.kind.operands());
        is_same_step && left.ty == right.ty && operands.all(|(left, right)| self.are_alike(left, right, depth - 1))
    }

    /// The polynomial of a phi that [`Self::is_reload`].
    pub(super) fn reload(&mut self, phi: ValueId, at: VertexId) -> Built<Poly> {
        let leaves = self.leaves(phi).filter(|_| self.mode != Mode::Free).map_or_else(not_affine, Ok)?;
        let first = self.evolve(leaves[0], at)?;
        // A pointer in a web is itself loaded through one, so each input may lead back here.
        self.values.insert((phi, self.graph.leader(at)), Some(first.clone()));
        for &leaf in &leaves[1..] {
            let other = self.evolve(leaf, at)?;
            self.assume_equal(&other, &first)?;
        }
        Ok(first)
    }

    pub(super) fn assume_equal(&mut self, left: &Poly, right: &Poly) -> Built<()> {
        let (left, right) = (self.simplify(left, None), self.simplify(right, None));
        match left.as_var() {
            _ if left == right => Ok(()),
            _ if self.mode == Mode::Free || !left.is_invariant() || !right.is_invariant() => not_affine(),
            Some(var @ &Var::Symbol(id)) if !right.mentions(var) => self.rewrite(id, right, AssumptionKind::SameValue),
            _ => self.assume(&Condition::zero(&(left - right)), AssumptionKind::SameValue),
        }
    }

    /// A load just before the region that reads the same bytes, with no write in between.
    pub(super) fn earlier_load(&mut self, address: &Poly, ty: Type) -> Built<Option<ValueId>> {
        let (function, flow) = (self.function, self.flow);
        let only_predecessor = |&block: &_| if let [only] = *flow.predecessors[block] { Some(only) } else { None };
        let blocks = std::iter::successors(Some(self.site.entry), only_predecessor).take(16);
        for &id in blocks.flat_map(|block| function.blocks[block].instructions.iter().rev()).take(256) {
            match &function.values[id].kind {
                ValueKind::Load(from) if function.values[id].ty == ty => {
                    let found = self
                        .in_mode(Mode::Free, |builder| builder.evolve(from.pointer, VertexId::ENTRY))
                        .if_affine()?;
                    if found.as_ref() == Some(address) {
                        return Ok(Some(id));
                    }
                }
                ValueKind::Apply(op, ..) if op.errno() == Errno::Kept => {}
                ValueKind::Load(_) | ValueKind::Address { .. } | ValueKind::Phi(_) => {}
                _ => break,
            }
        }
        Ok(None)
    }
}
