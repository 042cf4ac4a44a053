//! Counts what the original's loops do beside their statements, for a cost model.

use crate::analysis::ControlFlow;
use crate::ir::{BlockId, Effect, Function, ValueId, ValueKind, reachable};
use crate::op::{Binary, Op, Type};
use crate::{Extras, Scop, Site};
use std::collections::HashSet;

pub(super) fn count(function: &Function, flow: &ControlFlow, site: &Site, scop: &mut Scop) {
    let nodes = scop.statements.iter().flat_map(|statement| statement.body.values());
    let modelled: HashSet<ValueId> = nodes.filter_map(|node| node.source).collect();
    // The loads of an unrolled loop have one node for all.
    let is_unrolled = |header| {
        let around = |id: &crate::LoopId| scop.loops[*id].header == Some(header);
        let mut pairs = scop.statements.iter().flat_map(|statement| statement.loops.windows(2));
        pairs.any(|pair| around(&pair[0]) && scop.loops[pair[1]].header.is_none())
    };
    let is_flat = |header| {
        let has = |id: crate::LoopId| scop.loops[id].header == Some(header);
        let mut pairs = scop.statements.iter().flat_map(|statement| statement.loops.windows(2));
        pairs.any(|pair| has(pair[1]) && (has(pair[0]) || scop.loops[pair[0]].header.is_none()))
    };
    // Whether a value comes from an element that the loop with this header loads.
    let is_of_data = |value: ValueId, header: BlockId| {
        let is_inside = |id: &ValueId| {
            function.values[*id].block.and_then(|block| flow.innermost[block]) == flow.cycle_headed_by(header)
        };
        let sources = reachable([value], |id| function.values[id].kind.operands().into_iter().filter(is_inside));
        sources.iter().any(|id| modelled.contains(id) && matches!(function.values[*id].kind, ValueKind::Load(_)))
    };
    let mut found = Vec::new();
    for &block in &site.blocks {
        let Some(header) = flow.innermost[block].map(|cycle| flow.cycles[cycle].header) else { continue };
        let is_extra = |&&id: &&ValueId| {
            let value = &function.values[id];
            matches!(value.kind, ValueKind::Load(_))
                && !modelled.contains(&id)
                && (value.ty == Type::Pointer || !is_unrolled(header))
        };
        let loads: Vec<Type> =
            function.blocks[block].instructions.iter().filter(is_extra).map(|&id| function.values[id].ty).collect();
        // A quotient and its remainder take one division.
        let divided = |&id: &ValueId| match &function.values[id].kind {
            _ if modelled.contains(&id) => None,
            ValueKind::Apply(Op::Binary(Binary::SDiv | Binary::UDiv), _, operands) => {
                (function.constant(operands[1]).is_none() || is_flat(header)).then(|| [operands[0], operands[1]])
            }
            ValueKind::Apply(Op::Binary(Binary::SRem | Binary::URem), _, operands) => {
                is_flat(header).then(|| [operands[0], operands[1]])
            }
            _ => None,
        };
        let divisions =
            function.blocks[block].instructions.iter().filter_map(divided).collect::<HashSet<_>>().len() as u32;
        let has_check = function.blocks[block].terminator.successors().len() > flow.successors[block].len();
        let is_call = |&&id: &&ValueId| {
            matches!(
                function.values[id].kind,
                ValueKind::Allocate { call: Effect::Call(_), .. } | ValueKind::Release(_, Effect::Call(_))
            )
        };
        let calls = function.blocks[block].instructions.iter().filter(is_call).count() as u32;
        let tested = function.blocks[block].terminator.operand().filter(|_| has_check);
        let extras = Extras {
            checks: has_check.into(),
            checks_data: tested.is_some_and(|test| is_of_data(test, header)),
            loads: loads.len() as u32,
            loads_pointer: loads.contains(&Type::Pointer),
            divisions,
            calls,
            has_carries: flow.innermost[block].is_some_and(|cycle| flow.cycles[cycle].odometer.is_some()),
            stays_scalar: false,
        };
        found.push((header, extras));
    }
    for (header, extras) in found {
        for counted in scop.loops.values_mut().filter(|counted| counted.header == Some(header)) {
            counted.extras.checks += extras.checks;
            counted.extras.checks_data |= extras.checks_data;
            counted.extras.has_carries |= extras.has_carries;
            counted.extras.divisions += extras.divisions;
            counted.extras.calls += extras.calls;
            counted.extras.loads += extras.loads;
            counted.extras.loads_pointer |= extras.loads_pointer;
        }
    }
}
