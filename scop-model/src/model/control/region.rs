//! The blocks that are being modelled, and what can be read off their instructions with no analysis.

use crate::Site;
use crate::analysis::{ControlFlow, Literal};
use crate::ir::{Block, BlockId, Function, Value, ValueId, ValueKind, reachable};
use crate::model::algebra::{Range, bits_of, power_of_two, sign_extend};
use crate::model::failure::{Built, Failure};
use crate::model::reason::Reason;
use crate::op::{Binary, Cast, Intrinsic, Op, Type};
use conure_polyhedra::{Int, budget};
use cranelift_entity::SecondaryMap;
use std::collections::{BTreeSet, HashSet};

/// The part of a function that is being modelled.
pub struct Region<'a> {
    pub function: &'a Function,
    pub flow: &'a ControlFlow,
    pub site: &'a Site,
    inside: HashSet<BlockId>,
    /// The blocks of earlier regions, which new code may bypass.
    is_bypassed: &'a SecondaryMap<BlockId, bool>,
}

/// An address as a pointer and an offset from it.
#[derive(PartialEq)]
pub struct Root {
    pub pointer: ValueId,
    /// The constant part of the offset.
    pub offset: i64,
    /// Whether that is all of it.
    pub is_whole: bool,
}

impl<'a> Region<'a> {
    pub fn new(
        function: &'a Function,
        flow: &'a ControlFlow,
        site: &'a Site,
        is_bypassed: &'a SecondaryMap<BlockId, bool>,
    ) -> Region<'a> {
        Region { function, flow, site, inside: site.blocks.iter().copied().collect(), is_bypassed }
    }

    /// Whether an earlier region computes a value from the phis of its loops. Its new code hands on the value, but not those.
    pub fn is_result(&self, value: ValueId) -> bool {
        let is_bypassed = |id: &ValueId| self.value(*id).block.is_some_and(|block| self.is_bypassed[block]);
        let is_arithmetic =
            |id: &ValueId| matches!(self.value(*id).kind, ValueKind::Apply(..) | ValueKind::Address { .. });
        let operands = |id: ValueId| {
            self.value(id).kind.operands().into_iter().filter(move |it| is_arithmetic(&id) && is_bypassed(it))
        };
        let is_carried = |id: &ValueId| {
            let is_in_loop = self.value(*id).block.is_some_and(|block| self.flow.innermost[block].is_some());
            is_in_loop && matches!(self.value(*id).kind, ValueKind::Phi(_))
        };
        is_bypassed(&value) && reachable([value], operands).iter().any(is_carried)
    }

    /// The instructions of all its blocks, live or not.
    pub fn instructions(&self) -> impl Iterator<Item = ValueId> {
        self.site.blocks.iter().flat_map(|&block| &self.function.blocks[block].instructions).copied()
    }
}

impl Region<'_> {
    pub fn contains(&self, block: BlockId) -> bool {
        self.inside.contains(&block)
    }

    /// The block of a value that the region computes.
    pub fn home(&self, value: ValueId) -> Option<BlockId> {
        self.value(value).block.filter(|block| self.inside.contains(block))
    }

    /// The pointer that an address is computed from.
    pub fn root(&self, mut pointer: ValueId) -> Root {
        let (mut total, mut is_whole) = (0i64, true);
        loop {
            let value = &self.value(pointer);
            let cycle = self.home(pointer).and_then(|block| self.flow.cycle_headed_by(block));
            match (&value.kind, cycle) {
                (ValueKind::Address { base, offset, terms }, _) => {
                    (pointer, total, is_whole) = (*base, total.wrapping_add(*offset), is_whole && terms.is_empty());
                }
                (ValueKind::Phi(incoming), Some(cycle)) => {
                    let Some(start) = incoming.iter().find(|edge| {
                        self.flow.rank[edge.0] < self.flow.rank[self.flow.cycles[cycle].header]
                            && !self.flow.is_doomed[edge.0]
                    }) else {
                        return Root { pointer, offset: total, is_whole: false };
                    };
                    (pointer, is_whole) = (start.1, false);
                }
                _ => return Root { pointer, offset: total, is_whole },
            }
        }
    }

    /// Adds the truth values that follow from `test` being `holds`, through `and`, `or` and `not`.
    pub fn literals(&self, test: ValueId, holds: bool, found: &mut Vec<Literal>) {
        let mut pending = vec![(test, holds)];
        for _ in 0..32 {
            let Some((test, holds)) = pending.pop() else { return };
            let ValueKind::Apply(op, _, operands) = &self.value(test).kind else {
                found.push((test, holds));
                continue;
            };
            let constant = |position: usize| self.function.constant(operands[position]);
            match (op, holds) {
                (Op::Binary(Binary::And), true) | (Op::Binary(Binary::Or), false) => {
                    pending.extend(operands.iter().map(|&o| (o, holds)))
                }
                (Op::Binary(Binary::Xor), _) if constant(1) == Some(1) => pending.push((operands[0], !holds)),
                (Op::Select, true) if constant(2) == Some(0) => {
                    pending.extend([(operands[0], true), (operands[1], true)])
                }
                (Op::Select, false) if constant(1) == Some(1) => {
                    pending.extend([(operands[0], false), (operands[2], false)])
                }
                _ => found.push((test, holds)),
            }
        }
        found.append(&mut pending);
    }

    /// What the last few instructions that compute an integer say of it, read as signed.
    pub fn range_of_value(&self, value: ValueId) -> Range {
        self.range_within(value, 7)
    }

    fn range_within(&self, value: ValueId, reach: u32) -> Range {
        let value = &self.value(value);
        let whole = Range::of_type(value.ty);
        let (op, operands) = match (&value.kind, value.ty) {
            (&ValueKind::Constant(bits), Type::Int(_)) => {
                return Range::new(sign_extend(bits, value.ty), sign_extend(bits, value.ty));
            }
            (ValueKind::Apply(op, _, operands), Type::Int(_))
                if reach > 0 && value.block.is_some_and(|b| self.contains(b)) =>
            {
                (*op, operands)
            }
            (ValueKind::Phi(edges), Type::Int(_))
                if edges.iter().all(|edge| self.function.constant(edge.1).is_some()) =>
            {
                return edges.iter().map(|edge| self.range_within(edge.1, 0)).reduce(Range::hull).unwrap_or(whole);
            }
            _ => return whole,
        };
        let of = |position: usize| self.range_within(operands[position], reach - 1);
        let natural = |position: usize| Some(of(position)).filter(|range| !range.low.is_negative());
        let unsigned = || natural(0).unwrap_or_else(|| Range::unsigned(bits_of(self.value(operands[0]).ty)));
        let shift = || self.function.constant(operands[1]).filter(|&by| by < bits_of(value.ty).into());
        let range = match op {
            Op::Cast(Cast::SExt | Cast::Trunc) | Op::Freeze => Some(of(0)),
            Op::Cast(Cast::ZExt) => Some(unsigned()),
            Op::Binary(op @ (Binary::Add | Binary::Sub)) => {
                let (left, right) =
                    (of(0), of(1).times(&if op == Binary::Add { Range::new(1, 1) } else { Range::new(-1, -1) }));
                Some(Range::new(left.low + right.low, left.high + right.high))
            }
            Op::Binary(Binary::Shl) => {
                shift().map(|by| power_of_two(by as u32)).map(|it| of(0).times(&Range::new(&it, &it)))
            }
            Op::Binary(Binary::Or | Binary::Xor) => natural(0).zip(natural(1)).and_then(|(left, right)| {
                let most = left.high.max(right.high).to_i64()?;
                Some(Range::new(0, power_of_two(64 - most.leading_zeros()) - Int::from(1)))
            }),
            Op::Binary(Binary::Mul) => Some(of(0).times(&of(1))),
            Op::Binary(Binary::And) | Op::Intrinsic(Intrinsic::UMin) => {
                natural(0).into_iter().chain(natural(1)).map(|range| range.high).min().map(|high| Range::new(0, high))
            }
            Op::Binary(Binary::URem) => {
                natural(1).map(|divisor| Range::new(0, (divisor.high - Int::from(1)).max(0.into())))
            }
            Op::Binary(Binary::LShr) => {
                shift().map(|by| Range::new(0, unsigned().high.floor_div(&power_of_two(by as u32))))
            }
            Op::Intrinsic(Intrinsic::SMin) => Some(of(0).least(of(1))),
            Op::Intrinsic(Intrinsic::SMax) => {
                let (left, right) = (of(0), of(1));
                Some(Range::new(left.low.max(right.low), left.high.max(right.high)))
            }
            Op::Select => Some(of(1).hull(of(2))),
            _ => None,
        };
        range.filter(|range| whole.contains(range)).unwrap_or(whole)
    }

    /// The blocks outside the region that can follow some of `starts` without passing `barrier`.
    pub(super) fn downstream(&self, mut starts: Vec<BlockId>, barrier: Option<BlockId>) -> HashSet<BlockId> {
        let mut seen = HashSet::new();
        while let Some(block) = starts.pop() {
            if !self.contains(block) && Some(block) != barrier && seen.insert(block) {
                starts.extend(self.block(block).terminator.successors());
            }
        }
        seen
    }

    /// The instructions of the region that code after its exit uses, other than on the exit's own edges.
    pub fn used_later(&self) -> Built<BTreeSet<ValueId>> {
        let function = self.function;
        budget::spend(function.values.len() as u64)?;
        let after = self.downstream(vec![self.site.exit], None);
        let targets = self.site.blocks.iter().flat_map(|&block| function.blocks[block].terminator.successors());
        let after_failure = self.downstream(targets.collect(), Some(self.site.exit));
        let mut uses = Vec::new();
        for (id, block) in function.blocks.iter().filter(|(id, _)| !self.contains(*id) || after.contains(id)) {
            uses.extend(block.terminator.operand().map(|value| (id, value)));
            for &instruction in &block.instructions {
                match &function.values[instruction].kind {
                    ValueKind::Phi(incoming) => uses.extend(incoming),
                    kind => uses.extend(kind.operands().into_iter().map(|value| (id, value))),
                }
            }
        }
        uses.retain(|(block, value)| after.contains(block) && self.home(*value).is_some());
        match uses.iter().find(|(block, _)| after_failure.contains(block)) {
            Some(&(_, value)) => Err(Failure::at(Reason::SharedHandler, function, value)),
            None => Ok(uses.into_iter().map(|(_, value)| value).collect()),
        }
    }
}

impl<'a> Region<'a> {
    pub fn value(&self, value: ValueId) -> &'a Value {
        &self.function.values[value]
    }

    pub fn block(&self, block: BlockId) -> &'a Block {
        &self.function.blocks[block]
    }
}
