//! Bounds and bases that LLVM loads again after each store that might have changed them.
//!
//! `p->width` then reaches the loops as a web of phis whose inputs are all the same load. The guard
//! shows that no store touches it, so the whole web is one invariant.

use super::state::{Survey, Variation};
use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::op::{IntCompare, Op, Type};

/// The most phis in a web, and how deep its inputs are compared.
const MAX_PHIS: usize = 24;
const MAX_DEPTH: usize = 6;

impl Survey<'_> {
    /// The values that flow into a phi through any number of the region's phis, earliest first.
    pub fn leaves(&self, phi: ValueId) -> Option<Vec<ValueId>> {
        self.leaves_past(phi, |value| self.is_inner_phi(value))
    }

    fn leaves_past(&self, phi: ValueId, is_in_web: impl Fn(ValueId) -> bool) -> Option<Vec<ValueId>> {
        let is_in_web = |value| is_in_web(self.unfrozen(value));
        let (mut phis, mut leaves, mut next) = (vec![phi], Vec::new(), 0);
        while let Some(&phi) = phis.get(next) {
            let ValueKind::Phi(incoming) = &self.region.value(phi).kind else { return None };
            let incoming = incoming.iter().filter(|edge| !self.region.flow.is_doomed[edge.0]);
            for input in incoming.map(|&(from, value)| self.before_folding(value, from, phi)) {
                let (list, input) =
                    if is_in_web(input) { (&mut phis, self.unfrozen(input)) } else { (&mut leaves, input) };
                if !list.contains(&input) {
                    list.push(input);
                }
            }
            if phis.len() > MAX_PHIS {
                return None;
            }
            next += 1;
        }
        leaves.sort_by_key(|&leaf| self.region.home(leaf).map(|block| self.region.flow.rank[block]));
        Some(leaves)
    }

    /// What a phi's input was before LLVM replaced it by the constant that its edge compares it with.
    fn before_folding(&self, value: ValueId, from: BlockId, phi: ValueId) -> ValueId {
        let function = self.region.function;
        let Terminator::Branch(test, then, otherwise) = function.blocks[from].terminator else { return value };
        let ValueKind::Apply(Op::ICmp(IntCompare::Eq), _, sides) = &function.values[test].kind else { return value };
        let is_equal = sides[1] == value && then != otherwise && function.values[phi].block == Some(then);
        if is_equal && function.constant(value).is_some() { sides[0] } else { value }
    }

    /// What a value freezes, or else the value. A size that the guard has tested is no poison.
    fn unfrozen(&self, value: ValueId) -> ValueId {
        match &self.region.value(value).kind {
            ValueKind::Apply(Op::Freeze, _, operands) => operands[0],
            _ => value,
        }
    }

    fn is_inner_phi(&self, value: ValueId) -> bool {
        self.region.home(value).is_some() && matches!(self.region.value(value).kind, ValueKind::Phi(_))
    }

    /// Whether every input of a phi computes the same thing from memory that seems not to be written.
    pub(super) fn is_reload(&self, phi: ValueId) -> bool {
        let Some(leaves) = self.leaves(phi) else { return false };
        let is_number = matches!(self.region.value(phi).ty, Type::Int(2..) | Type::Pointer);
        let is_fixed = |leaf: &ValueId| self.variation[*leaf] == Variation::Fixed;
        is_number
            && leaves.len() > 1
            && leaves.iter().all(is_fixed)
            && leaves[1..].iter().all(|&it| self.are_alike(leaves[0], it, MAX_DEPTH) || self.reads_back(it, leaves[0]))
    }

    /// Whether a load seems to find what was stored before the region, as OpenMP's loops find their upper bound.
    fn reads_back(&self, load: ValueId, value: ValueId) -> bool {
        let (function, flow) = (self.region.function, self.region.flow);
        let ValueKind::Load(from) = function.values[load].kind else { return false };
        let stores_it = |&id: &ValueId| matches!(function.values[id].kind, ValueKind::Store(to, stored) if to.pointer == from.pointer && stored == value);
        let mut before = flow.order.iter().filter(|&&block| flow.dominates(block, self.region.site.entry));
        self.seems_unwritten(from.pointer, function.values[load].ty.bytes())
            && before.any(|&block| function.blocks[block].instructions.iter().any(stores_it))
    }

    /// Whether two values are the same invariant expression. Of a phi, only the first input is looked at.
    pub fn are_alike(&self, left: ValueId, right: ValueId, depth: usize) -> bool {
        let first = |value, is_in_web: &dyn Fn(ValueId) -> bool| match is_in_web(value) {
            true => self.leaves_past(value, is_in_web)?.first().copied(),
            false => Some(value),
        };
        let [left, right] = [left, right].map(|value| first(value, &|it| self.is_inner_phi(it)));
        let (Some(left), Some(right), 1..) = (left, right, depth) else { return false };
        if left == right && self.region.home(left).is_none() {
            return true;
        }
        // The web may go on in the loops around the region.
        let is_phi = |value| matches!(self.region.value(value).kind, ValueKind::Phi(_));
        let [Some(left), Some(right)] = [left, right].map(|value| first(value, &is_phi)) else { return false };
        let (left, right) = (&self.region.value(left), &self.region.value(right));
        let is_same_step = match (&left.kind, &right.kind) {
            (ValueKind::Load(from), ValueKind::Load(_)) => self.seems_unwritten(from.pointer, left.ty.bytes()),
            (ValueKind::Apply(ours, ..), ValueKind::Apply(theirs, ..)) => ours == theirs,
            (ValueKind::Address { offset, terms, .. }, ValueKind::Address { offset: other, terms: others, .. }) => {
                offset == other && terms.iter().map(|(_, factor)| factor).eq(others.iter().map(|(_, factor)| factor))
            }
            _ => false,
        };
        let mut operands = left.kind.operands().into_iter().zip(right.kind.operands());
        is_same_step && left.ty == right.ty && operands.all(|(left, right)| self.are_alike(left, right, depth - 1))
    }
}
