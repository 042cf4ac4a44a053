//! Loop pragmas, statement ends and branch weights, as LLVM's metadata gives them.

use super::natural_loops;
use crate::Scop;
use crate::ir::{BlockId, Function, ValueId, ValueKind};
use indexmap::IndexMap;

/// One entry of a loop's metadata, such as `llvm.loop.unroll.count` with the operand 4.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopAttribute {
    /// LLVM's name for it.
    pub name: String,
    /// What follows the name.
    pub operands: Vec<Operand>,
}

/// An operand of a [`LoopAttribute`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    /// An integer or truth value.
    Integer {
        /// The width of its type.
        bits: u32,
        /// Its bits, zero-extended.
        value: u64,
    },
    /// An attribute for a loop that a transformation leaves behind.
    FollowUp(LoopAttribute),
}

impl LoopAttribute {
    /// An attribute with no operand.
    pub fn flag(name: &str) -> LoopAttribute {
        LoopAttribute { name: name.to_owned(), operands: Vec::new() }
    }

    /// An attribute with one integer of this width.
    pub fn integer(name: &str, bits: u32, value: u64) -> LoopAttribute {
        LoopAttribute { name: name.to_owned(), operands: vec![Operand::Integer { bits, value }] }
    }

    /// Its first operand, if that is an integer.
    pub fn value(&self) -> Option<u64> {
        if let Some(&Operand::Integer { value, .. }) = self.operands.first() { Some(value) } else { None }
    }

    /// The attributes among its operands.
    pub fn follow_ups(&self) -> impl Iterator<Item = &LoopAttribute> {
        self.operands
            .iter()
            .filter_map(|operand| if let Operand::FollowUp(inner) = operand { Some(inner) } else { None })
    }
}

/// What a function's metadata asks of an optimizer.
#[derive(Clone, Debug, Default)]
pub struct Directives {
    /// The attributes of each loop, by the block that closes it.
    pub loops: IndexMap<BlockId, Vec<LoopAttribute>>,
    /// The instructions that end a statement.
    pub split_after: Vec<ValueId>,
    /// For a block that only one branch leads to: the share of that branch's runs that go there.
    pub odds: IndexMap<BlockId, f64>,
}

impl Directives {
    /// Hands the directives to a SCoP of the function.
    pub fn attach(&self, function: &Function, scop: &mut Scop) {
        for natural in if self.loops.is_empty() { Vec::new() } else { natural_loops(function) } {
            let attributes = natural.latches.iter().find_map(|latch| self.loops.get(latch));
            for header in scop.loops.values_mut().filter(|header| header.header == Some(natural.header)) {
                header.attributes = attributes.cloned().unwrap_or_default();
            }
        }
        let nodes = scop.statements.iter().flat_map(|statement| statement.body.values());
        let conditional = nodes.filter(|node| node.when.is_some()).filter_map(|node| node.source);
        let is_chosen = |source: &ValueId| matches!(function.values[*source].kind, ValueKind::LoadIf(..));
        let odds = |source: ValueId| match is_chosen(&source) {
            // The original loads one of the elements in each iteration, whichever it is.
            true => Some((source, 0.5)),
            false => Some((source, *self.odds.get(&function.values[source].block?)?)),
        };
        scop.provenance.odds = conditional.clone().filter_map(odds).collect();
        scop.provenance.chosen_loads = conditional.filter(is_chosen).collect();
        // A marked instruction may have no node, so the statement ends at the last one before it that has.
        let has_node = |value: &&ValueId| {
            scop.statements.iter().any(|statement| statement.body.values().any(|node| node.source == Some(**value)))
        };
        let last_modelled = |&marked: &ValueId| {
            let instructions = &function.blocks[function.values[marked].block?].instructions;
            instructions.iter().rev().skip_while(|&&value| value != marked).find(has_node).copied()
        };
        scop.provenance.split_after = self.split_after.iter().filter_map(last_modelled).collect();
    }
}
