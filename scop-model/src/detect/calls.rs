//! Finds the calls that alone keep loops from being modelled, so that a front end can inline them.

use crate::analysis::ControlFlow;
use crate::ir::{BlockId, Effect, Function, ValueId, ValueKind};
use crate::op::Op;

/// A call in a loop that has no other effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Obstacle {
    /// The call.
    pub call: ValueId,
    /// The header of the innermost loop around it.
    pub header: BlockId,
}

fn effects<'a>(function: &'a Function, flow: &'a ControlFlow) -> impl Iterator<Item = (BlockId, ValueId, &'a Effect)> {
    let blocks = flow.order.iter().filter(|&&block| !flow.is_doomed[block]);
    let instructions = blocks.flat_map(|&block| function.blocks[block].instructions.iter().map(move |&id| (block, id)));
    instructions.filter_map(|(block, id)| match &function.values[id].kind {
        ValueKind::Effect(effect, _) => Some((block, id, effect)),
        _ => None,
    })
}

/// Whether all of a function could become part of a caller's SCoP.
pub fn is_inlinable(function: &Function) -> bool {
    let flow = ControlFlow::new(function);
    let is_harmless = |(block, _, effect): (_, _, &Effect)| *effect == Effect::Allocation && block == flow.order[0];
    function.veto.is_none() && effects(function, &flow).all(is_harmless)
}

/// The calls that `can_inline` accepts, in those loops whose effects are all such calls.
pub fn obstacles(function: &Function, can_inline: &mut dyn FnMut(ValueId) -> bool) -> Vec<Obstacle> {
    if function.veto.is_some() || !function.has_loops() {
        return Vec::new();
    }
    let flow = ControlFlow::new(function);
    let (mut calls, mut spoiled) = (Vec::new(), Vec::new());
    for (block, id, effect) in effects(function, &flow) {
        match flow.innermost[block] {
            Some(cycle) if matches!(effect, Effect::Call(Some(_))) && can_inline(id) => calls.push((cycle, id)),
            _ => spoiled.extend(flow.cycles_around(block)),
        }
    }
    // A pure call is in no model's way, but it runs lane by lane.
    for (cycle, block) in flow.order.iter().filter_map(|&block| Some((flow.innermost[block]?, block))) {
        let is_call = |&&id: &&ValueId| matches!(function.values[id].kind, ValueKind::Apply(Op::Opaque { .. }, ..));
        let pure = function.blocks[block].instructions.iter().filter(is_call).filter(|&&id| can_inline(id));
        calls.extend(pure.map(|&id| (cycle, id)));
    }
    calls.retain(|(cycle, _)| !spoiled.contains(cycle));
    calls.into_iter().map(|(cycle, call)| Obstacle { call, header: flow.cycles[cycle].header }).collect()
}
