//! The live edges and the variations, and what each value stands for.

use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::model::control::{LiveEdges, Region};
use crate::op::{Binary, Errno, Intrinsic, Op};
use cranelift_entity::SecondaryMap;
use std::collections::{BTreeSet, HashMap, HashSet};

/// What the shape of the IR says of a region's edges and values.
pub struct Survey<'a> {
    pub(super) region: &'a Region<'a>,
    live: LiveEdges,
    /// The values that trip counts are computed from.
    pub(super) sizes: HashSet<ValueId>,
    pub(super) writes: Vec<Written>,
    pub(super) variation: SecondaryMap<ValueId, Variation>,
    /// The invariant that each of some loads is sure to find, and the size of each chunk of a slice.
    pub(super) stored: HashMap<ValueId, ValueId>,
    /// The pointers to the slots that values were followed through.
    pub(super) followed: BTreeSet<ValueId>,
    /// The descriptors of the arrays that are assigned whole.
    pub(super) descriptors: Vec<ValueId>,
}

/// The bytes that a write covers, but for the part of its offset that is not constant.
pub struct Written {
    pub root: ValueId,
    pub offset: i64,
    /// `u32::MAX` if it is not known.
    pub bytes: u32,
}

impl<'a> Survey<'a> {
    /// No edge is live yet.
    pub fn new(region: &'a Region<'a>) -> Survey<'a> {
        let mut survey = Survey {
            region,
            live: LiveEdges::new(),
            sizes: HashSet::new(),
            writes: Vec::new(),
            variation: SecondaryMap::new(),
            stored: HashMap::new(),
            followed: BTreeSet::new(),
            descriptors: Vec::new(),
        };
        survey.list_writes();
        survey.find_sizes();
        survey
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variation {
    /// It is the same throughout the region, if the memory that it is loaded from is not written.
    #[default]
    Fixed,
    /// It also depends on counters, or on the path taken.
    Static,
    /// It also depends on integers or pointers in tables that the region seems not to write.
    Table,
    Data,
}

impl Survey<'_> {
    pub fn live(&self) -> &LiveEdges {
        &self.live
    }

    pub fn set_live(&mut self, block: BlockId, targets: Vec<BlockId>) {
        self.live.insert(block, targets);
    }

    /// The blocks that can be reached, without the entry.
    pub fn live_blocks(&self) -> Vec<BlockId> {
        self.live.keys().skip(1).copied().collect()
    }

    pub fn variation(&self, value: ValueId) -> Variation {
        self.variation[value]
    }

    /// Whether some trip count is computed from a value.
    pub fn bounds_a_loop(&self, value: ValueId) -> bool {
        self.sizes.contains(&value)
    }

    /// The pointers to the slots that values were followed through.
    pub fn followed(&self) -> Vec<ValueId> {
        self.followed.iter().copied().collect()
    }

    pub fn is_descriptor(&self, pointer: ValueId) -> bool {
        self.descriptors.contains(&pointer)
    }

    /// The incoming values of a phi on live edges.
    pub fn live_incoming(&self, phi: ValueId) -> Vec<(BlockId, ValueId)> {
        let value = &self.region.value(phi);
        let (ValueKind::Phi(incoming), Some(block)) = (&value.kind, value.block) else { return Vec::new() };
        let is_live = |from: &BlockId| self.live().get(from).is_some_and(|targets| targets.contains(&block));
        let mut live: Vec<_> = incoming.iter().copied().filter(|(from, _)| is_live(from)).collect();
        live.sort_by_key(|&(from, _)| (from != self.region.site.entry, self.region.flow.rank[from]));
        live.dedup();
        live
    }

    /// What a value stands for, past phis that have only one live input, and values that equal an invariant.
    pub fn forward(&self, mut value: ValueId) -> ValueId {
        loop {
            let same = match (&self.region.value(value).kind, self.region.value(value).block) {
                (ValueKind::Load(_) | ValueKind::Apply(Op::Intrinsic(Intrinsic::UMin), ..), _) => {
                    self.stored.get(&value).copied()
                }
                (ValueKind::Phi(_), Some(block))
                    if self.region.contains(block) && self.region.flow.cycle_headed_by(block).is_none() =>
                {
                    let incoming = self.live_incoming(value);
                    let is_only = |only: &ValueId| {
                        incoming.iter().all(|edge| edge.1 == *only) && self.live().contains_key(&block)
                    };
                    incoming.first().map(|edge| edge.1).filter(is_only)
                }
                _ => None,
            };
            let Some(same) = same else { return value };
            value = same;
        }
    }

    /// The blocks with an edge that the guard rules out: a failed check, or a way to another copy of the nest.
    pub fn checks(&self) -> Vec<BlockId> {
        let has_dead_edge = |(&block, targets): (&BlockId, &Vec<BlockId>)| {
            let terminator = &self.region.block(block).terminator;
            let is_branch = !matches!(terminator, Terminator::Indirect { .. });
            (is_branch && terminator.successors().len() > targets.len()).then_some(block)
        };
        self.live().iter().skip(usize::from(self.region.site.first.is_some())).filter_map(has_dead_edge).collect()
    }

    /// The region's calls that may set `errno`, and to what.
    pub fn errno_calls(&self) -> Vec<(ValueId, Errno)> {
        let instructions = self.live().keys().skip(1).flat_map(|&block| &self.region.block(block).instructions);
        let codes = instructions.filter_map(|&id| match self.region.value(id).kind {
            ValueKind::Apply(op, ..) if op.errno() != Errno::Kept => Some((id, op.errno())),
            _ => None,
        });
        codes.collect()
    }

    /// Whether the region takes a quotient.
    pub fn is_divided(&self, numerator: ValueId, divisor: ValueId) -> bool {
        let is_quotient = |&id: &ValueId| match &self.region.value(id).kind {
            ValueKind::Apply(Op::Binary(Binary::UDiv | Binary::SDiv), _, operands) => {
                **operands == [numerator, divisor]
            }
            // LLVM's form of `n / d * d`.
            ValueKind::Apply(Op::Binary(Binary::Sub), _, operands) if operands[0] == numerator => matches!(
                &self.region.value(operands[1]).kind,
                ValueKind::Apply(Op::Binary(Binary::URem | Binary::SRem), _, parts) if **parts == [numerator, divisor]
            ),
            _ => false,
        };
        self.live().keys().flat_map(|&block| &self.region.block(block).instructions).any(is_quotient)
    }

    /// The blocks of the region that can follow `start` without a back edge.
    pub fn reach(&self, start: BlockId) -> HashSet<BlockId> {
        let (mut seen, mut pending) = (HashSet::new(), vec![start]);
        while let Some(block) = pending.pop() {
            let is_visited = self.live().contains_key(&block);
            if self.region.contains(block) && !is_visited && seen.insert(block) {
                pending.extend(&self.region.flow.successors[block]);
            }
        }
        seen
    }
}
