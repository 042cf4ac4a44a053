//! Decides which edges of the region are live.
//!
//! LLVM guards each loop against being empty, and clones whole nests for the case that an inner loop
//! is, or that a stride is one element. Only one version is worth modelling. The guard sends the
//! others to the original code. Nests between which a flag chooses are all worth it, each in a region of its own.

use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Poly, Var};
use super::variation::Variation;
use super::{Builder, Built, Failure, Recover};
use crate::detect::Reason;
use crate::guard::AssumptionKind;
use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::op::{Binary, Op};
use conure_polyhedra::budget;
use std::collections::HashSet;

/// What only one side of a branch leads to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    /// The depth of each loop, deepest first.
    loops: Vec<usize>,
    has_writes: bool,
}

impl Builder<'_> {
    pub(super) fn prune(&mut self) -> Built<()> {
        let site = self.site;
        self.list_writes();
        self.find_sizes();
        let mut reached = HashSet::from([site.entry]);
        for &block in [&site.entry].into_iter().chain(&site.blocks) {
            budget::spend(20 * self.function.blocks[block].instructions.len() as u64)?;
            if !reached.contains(&block) {
                continue;
            }
            let mut targets = self.flow.successors[block].to_vec();
            self.live.insert(block, Vec::new());
            if block != site.entry {
                self.sort_block(block);
            } else if let Some(first) = site.first {
                targets = vec![first];
            }
            self.checked_block = Some(block);
            if let (Terminator::Branch(test, then, otherwise), 2) =
                (&self.function.blocks[block].terminator, targets.len())
                && self.variation[*test] == Variation::Fixed
            {
                self.location = self.function.blocks[block].location.clone();
                if let Some(side) = self.usual_side(*test, [*then, *otherwise]).if_affine()?.flatten() {
                    targets = vec![side];
                }
            }
            if let (Terminator::Switch(size, cases, default), 2..) =
                (&self.function.blocks[block].terminator, targets.len())
                && targets.contains(default)
                && self.is_past_cases(*size, cases).if_affine()? == Some(true)
            {
                targets = vec![*default];
            }
            self.checked_block = None;
            if self.flow.successors[block].len() == targets.len() {
                self.checked_by.remove(&block);
            }
            if self.chooses_a_nest(block, &targets)? {
                return Err(Failure::in_block(Reason::NoRegion, self.function, block));
            }
            reached.extend(&targets);
            self.live.insert(block, targets);
        }
        self.values.clear();
        Ok(())
    }

    fn find_sizes(&mut self) {
        let (function, flow) = (self.function, self.flow);
        let is_exiting = |&&block: &&BlockId| {
            flow.innermost[block].is_some_and(|cycle| {
                self.inside.contains(&flow.cycles[cycle].header)
                    && flow.successors[block].iter().any(|&to| !flow.contains(cycle, to))
            })
        };
        let exiting = self.site.blocks.iter().filter(is_exiting);
        let mut pending: Vec<_> = exiting.filter_map(|&block| function.blocks[block].terminator.operand()).collect();
        for &id in self.site.blocks.iter().flat_map(|&block| &function.blocks[block].instructions) {
            if let ValueKind::Fill { length, .. } | ValueKind::Copy { length, .. } = function.values[id].kind {
                pending.push(length);
            }
            if let ValueKind::Assign(assign) = &function.values[id].kind {
                pending.extend(assign.to.dims.iter().chain(&assign.from.dims).map(|dim| dim[0]));
            }
        }
        while let Some(id) = pending.pop() {
            if !self.sizes.insert(id) {
                continue;
            }
            match &function.values[id].kind {
                ValueKind::Load(from) => _ = self.sizes.insert(from.pointer),
                ValueKind::Phi(_) if self.home(id).is_none() => {}
                ValueKind::Apply(Op::Binary(Binary::SDiv | Binary::UDiv), _, operands) => pending.push(operands[0]),
                ValueKind::Apply(Op::Binary(Binary::SRem | Binary::URem), ..) => {}
                kind => pending.extend(kind.operands()),
            }
        }
    }

    /// Whether a value is computed from sizes alone.
    pub(super) fn is_size(&self, value: ValueId) -> bool {
        let mut pending = vec![value];
        for _ in 0..64 {
            let Some(id) = pending.pop() else { return true };
            match &self.function.values[self.forward(id)].kind {
                _ if self.sizes.contains(&id) => {}
                ValueKind::Constant(_) => {}
                ValueKind::Load(from) if self.sizes.contains(&from.pointer) => {}
                ValueKind::Apply(_, _, operands) => pending.extend(operands),
                _ => return false,
            }
        }
        false
    }

    /// The side of a branch on invariants that the guard can insist on, if any.
    fn usual_side(&mut self, test: ValueId, sides: [BlockId; 2]) -> Built<Option<BlockId>> {
        let reach = sides.map(|side| self.reach(side));
        let weights = [self.weigh(&reach[0], &reach[1]), self.weigh(&reach[1], &reach[0])];
        if weights.iter().all(|weight| !weight.loops.is_empty())
            && let Some(side) = self.assume_unit_strides(test)?
        {
            return Ok(Some(sides[side]));
        }
        if !self.is_size(test) {
            return Ok(None);
        }
        let condition = self.condition(test, VertexId::ENTRY)?;
        self.note_checked(&condition);
        if let Some(holds) = condition.as_constant() {
            return Ok(Some(sides[usize::from(!holds)]));
        }
        let heavy = usize::from(weights[1] > weights[0]);
        let depths = self.site.blocks.iter().map(|&block| self.flow.cycles_around(block).count());
        let is_deepest = weights[heavy].loops.first().copied() >= depths.max();
        let allocates = |block: &BlockId| {
            let mut kinds = self.function.blocks[*block].instructions.iter().map(|&id| &self.function.values[id].kind);
            kinds.any(|kind| matches!(kind, ValueKind::Allocate { .. }))
        };
        let is_deepest = is_deepest || reach[heavy].difference(&reach[1 - heavy]).any(allocates);
        let is_clone = weights[1 - heavy].has_writes || !weights[1 - heavy].loops.is_empty();
        if weights[0].loops == weights[1].loops || !(is_deepest || is_clone) {
            return Ok(None);
        }
        let condition = if heavy == 0 { condition } else { condition.not() };
        let large = condition.map(&mut |poly| {
            if self.holds_of_large_sizes(poly) { Condition::NonNegative(poly.clone()) } else { Condition::FALSE }
        });
        if large.as_constant().is_some() {
            return Ok(None);
        }
        self.assume(&large, AssumptionKind::Profitable)?;
        Ok(Some(sides[heavy]))
    }

    /// Whether the guard can insist that a size is larger than the cases that LLVM made copies for.
    fn is_past_cases(&mut self, size: ValueId, cases: &[(u64, BlockId)]) -> Built<bool> {
        let most = cases.iter().map(|case| case.0).max().filter(|&most| most <= 2);
        let Some(most) = most.filter(|_| self.variation[size] == Variation::Fixed && self.is_size(size)) else {
            return Ok(false);
        };
        let room = self.signed(size, VertexId::ENTRY)? - Poly::constant(most + 1);
        let is_size = self.holds_of_large_sizes(&room) && room.degree() > 0;
        if is_size {
            self.assume(&Condition::non_negative(room), AssumptionKind::Profitable)?;
        }
        Ok(is_size)
    }

    /// Whether `block` lies outside the region's loops, and a flag decides there which of several nests runs. Their
    /// gains, and the sizes from which they gain, have nothing to do with each other.
    fn chooses_a_nest(&self, block: BlockId, targets: &[BlockId]) -> Built<bool> {
        let flow = self.flow;
        let is_outermost = flow.innermost[block].is_none_or(|cycle| !self.inside.contains(&flow.cycles[cycle].header));
        let is_flag = |test: ValueId| self.variation[test] == Variation::Fixed && !self.is_size(test);
        let test = self.function.blocks[block].terminator.operand();
        if targets.len() < 2 || !is_outermost || !test.is_some_and(is_flag) {
            return Ok(false);
        }
        budget::spend((targets.len() * self.inside.len()) as u64)?;
        let heads_nest = |&own: &BlockId| flow.cycle_headed_by(own).is_some_and(|cycle| flow.cycles[cycle].height > 1);
        let nests = |&target: &BlockId| self.reach(target).into_iter().filter(heads_nest).collect();
        let mut nests: Vec<HashSet<BlockId>> = targets.iter().map(nests).collect();
        nests.sort_by_key(HashSet::len);
        Ok(nests.windows(2).any(|pair| !pair[0].is_subset(&pair[1])))
    }

    /// The blocks of the region that can follow `start` without a back edge.
    fn reach(&self, start: BlockId) -> HashSet<BlockId> {
        let (mut seen, mut pending) = (HashSet::new(), vec![start]);
        while let Some(block) = pending.pop() {
            let is_visited = self.live.contains_key(&block);
            if self.inside.contains(&block) && !is_visited && seen.insert(block) {
                pending.extend(&self.flow.successors[block]);
            }
        }
        seen
    }

    fn weigh(&self, ours: &HashSet<BlockId>, theirs: &HashSet<BlockId>) -> Weight {
        let mut weight = Weight { loops: Vec::new(), has_writes: false };
        for &block in ours.difference(theirs) {
            let depth = self.flow.cycles_around(block).count();
            weight.loops.extend(self.flow.cycle_headed_by(block).map(|_| depth));
            for &id in &self.function.blocks[block].instructions {
                let kind = &self.function.values[id].kind;
                weight.has_writes |= kind.destination().is_some();
                weight.loops.extend(kind.is_transfer().then_some(depth));
            }
        }
        weight.loops.sort_unstable_by(|left, right| right.cmp(left));
        weight
    }

    /// If `test` says that strides equal the size of an element, or denies it, assumes that they do
    /// and returns the side that is then taken.
    fn assume_unit_strides(&mut self, test: ValueId) -> Built<Option<usize>> {
        let mut literals = Vec::new();
        for holds in [true, false] {
            literals.clear();
            self.literals(test, holds, &mut literals);
            let equations: Option<Vec<_>> =
                literals.iter().map(|&(test, holds)| self.stride_equation(test, holds)).collect();
            let Some(equations) = equations else { continue };
            for (stride, bytes) in equations {
                let stride = self.signed(stride, VertexId::ENTRY)?;
                match stride.as_var() {
                    Some(&Var::Symbol(symbol)) => {
                        self.rewrite(symbol, Poly::constant(bytes), AssumptionKind::UnitStride)?
                    }
                    _ => {
                        self.assume(&Condition::zero(&(stride - Poly::constant(bytes))), AssumptionKind::UnitStride)?
                    }
                }
            }
            return Ok(Some(usize::from(!holds)));
        }
        Ok(None)
    }

    /// The stride and the bytes, if `test` having this truth value says that a factor of some product in
    /// the region equals a small power of two.
    fn stride_equation(&self, test: ValueId, holds: bool) -> Option<(ValueId, u64)> {
        use crate::op::IntCompare::{Eq, Ne};
        let function = self.function;
        let ValueKind::Apply(Op::ICmp(predicate), _, operands) = &function.values[test].kind else { return None };
        let bytes = function.constant(operands[1]).filter(|bytes| bytes.is_power_of_two() && *bytes <= 32)?;
        let is_stride = |id: ValueId| match &function.values[id].kind {
            ValueKind::Apply(Op::Cast(_), _, inner) => id == operands[0] || inner[0] == operands[0],
            _ => id == operands[0],
        };
        let mut instructions = self.site.blocks.iter().flat_map(|&block| &function.blocks[block].instructions);
        let is_factor = instructions.any(|&id| {
            matches!(&function.values[id].kind, ValueKind::Apply(Op::Binary(Binary::Mul), _, factors) if factors.iter().any(|&f| is_stride(f)))
        });
        (*predicate == if holds { Eq } else { Ne } && is_factor && !self.sizes.contains(&operands[0]))
            .then_some((operands[0], bytes))
    }
}
