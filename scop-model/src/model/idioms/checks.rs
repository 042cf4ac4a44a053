//! Rules out the exits that end in a panic, a throw or an abort.

use super::ranges;
use crate::guard::AssumptionKind;
use crate::ir::{BlockId, Effect, Terminator, ValueKind, reachable};
use crate::model::algebra::{Condition, Poly, is_affine_condition};
use crate::model::control::{Region, Scope, VertexId};
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Failure, Recover, not_affine};
use crate::model::reason::Reason;
use crate::op::{IntCompare, Op, Type};

/// A bounds check, which passes if an index lies from zero to `most`.
pub struct BoundsCheck {
    pub index: Poly,
    pub most: Poly,
    pub block: BlockId,
}

/// Obliges every edge to a doomed block not to be taken. Returns the bounds checks on entries of tables.
pub fn rule_out_dead_ends(evolution: &mut Evolution) -> Built<Vec<BoundsCheck>> {
    let mut checks = Vec::new();
    for block in evolution.survey.live_blocks() {
        // Only an allocation, which the new code leaves out, can throw in a region.
        if matches!(evolution.region.block(block).terminator, Terminator::Indirect { .. }) {
            continue;
        }
        let targets = evolution.region.block(block).terminator.successors();
        for to in targets.into_iter().filter(|&to| evolution.region.flow.is_doomed[to]).collect::<Vec<_>>() {
            let known_tests = evolution.facts.tests().len();
            evolution.facts.set_checked_block(Some(block));
            checks.extend(rule_out(evolution, block, to)?);
            evolution.facts.set_checked_block(None);
            evolution.facts.credit_tests(known_tests, block);
        }
    }
    Ok(checks)
}

fn rule_out(evolution: &mut Evolution, block: BlockId, to: BlockId) -> Built<Option<BoundsCheck>> {
    let at = evolution.graph.of_block(block);
    let taken = evolution.branch_condition(block, to).if_affine()?;
    taken.iter().for_each(|taken| evolution.facts.note_checked(taken));
    let reason = match &taken {
        _ if is_sure_to_grow(evolution.region, to) => Reason::Infeasible,
        Some(taken) if evolution.require(&taken.not(), at, AssumptionKind::DeadExit)? => {
            let is_scanned = taken.any(&mut |var| var.as_field().is_some());
            return if is_scanned { bounds_check(evolution, block, to, at).if_affine() } else { Ok(None) };
        }
        Some(taken) if is_affine_condition(taken) => Reason::Infeasible,
        _ if bound_index(evolution, block, to, at).if_affine()?.is_some() => return Ok(None),
        None if ranges::rules_out(evolution, block, to)? => return Ok(None),
        _ => Reason::DataDependentCheck,
    };
    let function = evolution.region.function;
    Err(Failure::in_block(growth_at(evolution.region, to).map_or(reason, Reason::Effect), function, block))
}

/// Whether a block makes a vector grow that has no room when the region starts. The nests inside may then find some.
fn is_sure_to_grow(region: &Region, block: BlockId) -> bool {
    region.block(block).instructions.iter().any(|&id| match &region.value(id).kind {
        ValueKind::Effect(Effect::Growth(_), operands) => {
            operands.first().is_some_and(|&vector| region.flow.has_no_room(region.function, vector, region.site.entry))
        }
        _ => false,
    })
}

/// The call that gives a vector more room, if that is why a block is ruled out. Unlike a failed check, it leads back to live code.
fn growth_at(region: &Region, first: BlockId) -> Option<Effect> {
    let is_doomed = |block: &BlockId| region.flow.is_doomed[*block];
    let next = |block: BlockId| region.block(block).terminator.successors();
    let detour = reachable([first], |block| next(block).into_iter().filter(is_doomed));
    let returns = detour.iter().any(|&block| !next(block).iter().all(is_doomed));
    detour.iter().flat_map(|&block| &region.block(block).instructions).find_map(|&id| match &region.value(id).kind {
        ValueKind::Effect(growth @ Effect::Growth(_), _) => Some(growth.clone()),
        ValueKind::Allocate { call: Effect::Call(Some(name)), .. } if returns => Some(Effect::Growth(name.clone())),
        _ => None,
    })
}

/// Rules out a failed bounds check by the range of the data in its index: a byte fits a table of 256.
fn bound_index(evolution: &mut Evolution, block: BlockId, to: BlockId, at: VertexId) -> Built<()> {
    let BoundsCheck { index, most, .. } = bounds_check(evolution, block, to, at)?;
    let test = evolution.everywhere(&Condition::non_negative(most - &index).and(Condition::non_negative(index)), at)?;
    if evolution.facts.decide(&test, Scope::Anywhere).as_constant() == Some(false) {
        return not_affine();
    }
    evolution.facts.assume(&test, AssumptionKind::DeadExit)
}

/// The bounds check whose failure leads from `block` to `to`.
fn bounds_check(evolution: &mut Evolution, block: BlockId, to: BlockId, at: VertexId) -> Built<BoundsCheck> {
    let function = evolution.region.function;
    let Terminator::Branch(test, then, _) = function.blocks[block].terminator else { return not_affine() };
    let ValueKind::Apply(Op::ICmp(predicate), _, operands) = &function.values[test].kind else {
        return not_affine();
    };
    let (index, length, slack) = match (predicate, then == to) {
        (IntCompare::Ult, false) | (IntCompare::Uge, true) => (operands[0], operands[1], 1),
        (IntCompare::Ugt, false) | (IntCompare::Ule, true) => (operands[1], operands[0], 1),
        (IntCompare::Ule, false) | (IntCompare::Ugt, true) => (operands[0], operands[1], 0),
        (IntCompare::Uge, false) | (IntCompare::Ult, true) => (operands[1], operands[0], 0),
        _ => return not_affine(),
    };
    let most = evolution.signed(length, at)? - slack;
    let is_natural = evolution.require(&Condition::non_negative(&most + 1), at, AssumptionKind::NoWrap)?;
    let is_wide = function.values[index].ty == Type::I64;
    if is_natural && is_wide {
        Ok(BoundsCheck { index: evolution.address(index, at)?, most, block })
    } else {
        not_affine()
    }
}
