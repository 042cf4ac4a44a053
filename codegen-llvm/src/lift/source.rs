//! What a function's metadata says of its source: places, names and pragmas.

use super::Lifted;
use crate::ffi::Value;
use conure_scop_model::ir::{BlockId, Location, Terminator, ValueId};
use conure_scop_model::source::{Directives, LoopAttribute, Names, Operand};
use cranelift_entity::SecondaryMap;
use std::collections::HashMap;

/// How deep follow-up attributes may nest.
const MAX_FOLLOW_UPS: usize = 6;
/// The stems of the loop attributes that ask for a transformation or forbid one.
const TRANSFORMATIONS: [&str; 7] =
    ["unroll", "vectorize", "isvectorized", "interleave", "distribute", "disable_nonforced", "pipeline"];

/// Where the user's own source has an instruction: a library's inlined code counts as its call, and the branch that
/// closes a loop as the loop's start.
pub(super) fn position(instruction: Value) -> Option<(String, u32, u32)> {
    let known = |value: Value| value.positions().filter(|&(_, line, _)| line > 0);
    let in_user_code =
        |value: Value| known(value).find(|(file, ..)| !Location::is_library(file)).or_else(|| known(value).next());
    let start = instruction.metadata("llvm.loop").and_then(|id| id.elements().get(1).copied()?);
    start.and_then(in_user_code).or_else(|| in_user_code(instruction))
}

/// The attributes that a loop's ID or a follow-up lists.
fn attributes(list: Value, depth: usize) -> Vec<LoopAttribute> {
    let mut found = Vec::new();
    for node in list.elements().into_iter().flatten().filter(|&node| node != list && depth < MAX_FOLLOW_UPS) {
        let elements = node.elements();
        let is_wanted = |name: &String| {
            name.strip_prefix("llvm.loop.")
                .is_some_and(|name| TRANSFORMATIONS.iter().any(|stem| name.starts_with(stem)))
        };
        if elements.first() == Some(&Some(node)) {
            found.extend(attributes(node, depth + 1));
        } else if let Some(name) = elements.first().and_then(|name| (*name)?.text()).filter(is_wanted) {
            let integer =
                |value: &Value| Some(Operand::Integer { bits: value.ty().int_width()?, value: value.constant_bits()? });
            let follow_ups = attributes(node, depth + 1).into_iter().map(Operand::FollowUp);
            found.push(LoopAttribute {
                name,
                operands: elements.iter().flatten().filter_map(integer).chain(follow_ups).collect(),
            });
        }
    }
    found
}

/// The share of a conditional branch's runs that go to each successor, if it has weights.
pub(crate) fn odds(branch: Value) -> Option<[f64; 2]> {
    let elements: Vec<Value> = branch.metadata("prof")?.elements().into_iter().flatten().collect();
    let weights: Vec<f64> = elements.iter().filter_map(|weight| Some(weight.constant_bits()? as f64)).collect();
    let &[taken, other] = &weights[..] else { return None };
    let is_weighed = elements[0].text().as_deref() == Some("branch_weights") && taken + other > 0.0;
    is_weighed.then(|| [taken, other].map(|weight| weight / (taken + other)))
}

impl Lifted<'_> {
    /// The function's branch weights, loop pragmas and `polly_split_after` marks.
    pub fn directives(&self) -> Directives {
        let (mut directives, mut entries) = (Directives::default(), SecondaryMap::<BlockId, u32>::new());
        self.function.blocks.values().flat_map(|block| block.terminator.successors()).for_each(|to| entries[to] += 1);
        for (id, block) in &self.blocks {
            let pragmas =
                block.terminator().and_then(|last| last.metadata("llvm.loop")).map(|list| attributes(list, 0));
            directives.loops.extend(pragmas.filter(|pragmas| !pragmas.is_empty()).map(|pragmas| (id, pragmas)));
            if let Terminator::Branch(_, then, otherwise) = self.function.blocks[id].terminator {
                let odds = block.terminator().and_then(odds).into_iter().flatten();
                let is_only_way = |(target, _): &(BlockId, f64)| entries[*target] == 1;
                directives.odds.extend([then, otherwise].into_iter().zip(odds).filter(is_only_way));
            }
        }
        let marked = self.values.iter().filter(|(_, value)| value.metadata("polly_split_after").is_some());
        directives.split_after = marked.map(|(id, _)| id).collect();
        directives
    }

    /// The names that the IR and its debug information give.
    pub fn names(&self) -> Names {
        let mut names =
            Names { function: self.llvm.source_name(), directory: self.llvm.source_directory(), ..Names::default() };
        self.blocks.iter().for_each(|(id, block)| names.blocks[id] = block.name());
        self.values.iter().for_each(|(id, value)| names.values[id] = value.name());
        let ids: HashMap<Value, ValueId> = self.values.iter().map(|(id, &value)| (value, id)).collect();
        let instructions = self.blocks.values().flat_map(|block| block.instructions());
        let mut variables: Vec<_> = instructions.flat_map(Value::variables).collect();
        variables.retain(|variable| {
            !variable.name.starts_with("__")
                && !Location::is_library(&variable.file)
                && !["this", "self", "iter"].contains(&&*variable.name)
        });
        variables.sort_by_key(|variable| variable.is_inlined);
        for variable in variables.into_iter().rev() {
            ids.get(&variable.value).into_iter().for_each(|&id| names.variables[id].clone_from(&variable.name));
        }
        names
    }
}
