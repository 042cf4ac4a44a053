//! Decides which edges of the region are live.
//!
//! LLVM guards each loop against being empty, and clones whole nests for the case that an inner loop
//! is, or that a stride is one element. Only one version is worth modelling. The guard sends the
//! others to the original code. Nests between which a flag chooses are all worth it, each in a region of its own.

use crate::guard::AssumptionKind;
use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Var};
use crate::model::control::{Region, VertexId};
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Failure, Recover};
use crate::model::reason::Reason;
use crate::model::survey::Variation;
use crate::op::IntCompare::{Eq, Ne};
use crate::op::{Binary, Op};
use conure_polyhedra::budget;
use std::collections::HashSet;

/// The greatest size for which LLVM makes copies of a nest by itself.
const PEELED: u64 = 2;

/// What only one side of a branch leads to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    /// The depth of each loop, deepest first.
    loops: Vec<usize>,
    has_writes: bool,
}

pub fn prune(evolution: &mut Evolution) -> Built<()> {
    let site = evolution.region.site;

    let mut reached = HashSet::from([site.entry]);
    for &block in [&site.entry].into_iter().chain(&site.blocks) {
        budget::spend(20 * evolution.region.block(block).instructions.len() as u64)?;
        if !reached.contains(&block) {
            continue;
        }
        let mut targets = evolution.region.flow.successors[block].to_vec();
        evolution.survey.set_live(block, Vec::new());
        if block != site.entry {
            evolution.survey.sort_block(block);
        } else if let Some(first) = site.first {
            targets = vec![first];
        }
        evolution.facts.set_checked_block(Some(block));
        if let Some(target) = usual_target(evolution, block, &targets)? {
            targets = vec![target];
        }
        evolution.facts.set_checked_block(None);
        if evolution.region.flow.successors[block].len() == targets.len() {
            evolution.facts.forget_check(block);
        }
        if chooses_a_nest(evolution, block, &targets)? {
            return Err(Failure::in_block(Reason::NoRegion, evolution.region.function, block));
        }
        reached.extend(&targets);
        evolution.survey.set_live(block, targets);
    }

    Ok(())
}

/// The one of several targets that the guard insists on, if any.
fn usual_target(evolution: &mut Evolution, block: BlockId, targets: &[BlockId]) -> Built<Option<BlockId>> {
    if targets.len() < 2 {
        return Ok(None);
    }
    match &evolution.region.block(block).terminator {
        Terminator::Branch(test, then, otherwise) if evolution.survey.variation(*test) == Variation::Fixed => {
            evolution.facts.set_location(evolution.region.block(block).location.clone());
            Ok(usual_side(evolution, *test, [*then, *otherwise]).if_affine()?.flatten())
        }
        Terminator::Switch(size, cases, default) if targets.contains(default) => {
            let is_past = is_past_cases(evolution, *size, cases).if_affine()? == Some(true);
            Ok(is_past.then_some(*default))
        }
        _ => Ok(None),
    }
}

/// The side of a branch on invariants that the guard can insist on, if any.
fn usual_side(evolution: &mut Evolution, test: ValueId, sides: [BlockId; 2]) -> Built<Option<BlockId>> {
    let reach = sides.map(|side| evolution.survey.reach(side));
    let weights = [weigh(evolution.region, &reach[0], &reach[1]), weigh(evolution.region, &reach[1], &reach[0])];
    if weights.iter().all(|weight| !weight.loops.is_empty())
        && let Some(side) = assume_unit_strides(evolution, test)?
    {
        return Ok(Some(sides[side]));
    }
    let has_nests = weights.iter().all(|weight| weight.loops.len() > 1);
    if !evolution.survey.is_size(test) || has_nests && singles_out_a_size(evolution.region, test) {
        return Ok(None);
    }
    let condition = evolution.condition(test, VertexId::ENTRY)?;
    evolution.facts.note_checked(&condition);
    if let Some(holds) = condition.as_constant() {
        return Ok(Some(sides[usize::from(!holds)]));
    }
    let heavy = usize::from(weights[1] > weights[0]);
    let depths = evolution.region.site.blocks.iter().map(|&block| evolution.region.flow.cycles_around(block).count());
    let is_deepest = weights[heavy].loops.first().copied() >= depths.max();
    let allocates = |block: &BlockId| {
        let mut kinds = evolution.region.block(*block).instructions.iter().map(|&id| &evolution.region.value(id).kind);
        kinds.any(|kind| matches!(kind, ValueKind::Allocate { .. }))
    };
    let is_deepest = is_deepest || reach[heavy].difference(&reach[1 - heavy]).any(allocates);
    let is_clone = weights[1 - heavy].has_writes || !weights[1 - heavy].loops.is_empty();
    if weights[0].loops == weights[1].loops || !(is_deepest || is_clone) {
        return Ok(None);
    }
    let condition = if heavy == 0 { condition } else { condition.not() };
    let large = condition.map(&mut |poly| {
        if evolution.facts.holds_of_large_sizes(poly) { Condition::NonNegative(poly.clone()) } else { Condition::FALSE }
    });
    if large.as_constant().is_some() {
        return Ok(None);
    }
    evolution.facts.assume(&large, AssumptionKind::Profitable)?;
    Ok(Some(sides[heavy]))
}

/// Whether the guard can insist that a size is larger than the cases that LLVM made copies for.
fn is_past_cases(evolution: &mut Evolution, size: ValueId, cases: &[(u64, BlockId)]) -> Built<bool> {
    let Some(most @ ..=PEELED) = cases.iter().map(|&(label, _)| label).max() else { return Ok(false) };
    if evolution.survey.variation(size) != Variation::Fixed || !evolution.survey.is_size(size) {
        return Ok(false);
    }
    let room = evolution.signed(size, VertexId::ENTRY)? - Poly::constant(most + 1);
    let is_size = evolution.facts.holds_of_large_sizes(&room) && room.degree() > 0;
    if is_size {
        evolution.facts.assume(&Condition::non_negative(room), AssumptionKind::Profitable)?;
    }
    Ok(is_size)
}

/// Whether a test asks for one value of a size from 2 to 4, as it does ahead of a nest that is specialized for that.
fn singles_out_a_size(region: &Region, test: ValueId) -> bool {
    let mut literals = Vec::new();
    [true, false].into_iter().for_each(|holds| region.literals(test, holds, &mut literals));
    literals.iter().any(|&(test, _)| match &region.value(test).kind {
        ValueKind::Apply(Op::ICmp(Eq | Ne), _, sides) => {
            region.function.constant(sides[1]).is_some_and(|it| (2..=4).contains(&it))
        }
        _ => false,
    })
}

/// Whether `block` lies outside the region's loops, and a flag or the value of a size decides there which of several nests runs. Their
/// gains, and the sizes from which they gain, have nothing to do with each other.
fn chooses_a_nest(evolution: &Evolution, block: BlockId, targets: &[BlockId]) -> Built<bool> {
    let flow = evolution.region.flow;
    let is_outermost = flow.innermost[block].is_none_or(|cycle| !evolution.region.contains(flow.cycles[cycle].header));
    let terminator = &evolution.region.block(block).terminator;
    let test = terminator.operand().filter(|&test| evolution.survey.variation(test) == Variation::Fixed);
    let Some(test) = test.filter(|_| targets.len() > 1 && is_outermost) else { return Ok(false) };
    let lists_sizes = matches!(terminator, Terminator::Switch(_, cases, _) if cases.iter().any(|case| case.0 > PEELED));
    // A copy for a tiny size may be a single loop.
    let least_height = match evolution.survey.is_size(test) {
        false => 2,
        true if lists_sizes || singles_out_a_size(evolution.region, test) => 1,
        true => return Ok(false),
    };
    budget::spend((targets.len() * evolution.region.site.blocks.len()) as u64)?;
    let heads_nest =
        |&block: &BlockId| flow.cycle_headed_by(block).is_some_and(|cycle| flow.cycles[cycle].height >= least_height);
    let nests = |&target: &BlockId| evolution.survey.reach(target).into_iter().filter(heads_nest).collect();
    let mut nests: Vec<HashSet<BlockId>> = targets.iter().map(nests).collect();
    nests.sort_by_key(HashSet::len);
    Ok(nests.windows(2).any(|pair| !pair[0].is_subset(&pair[1])))
}

fn weigh(region: &Region, ours: &HashSet<BlockId>, theirs: &HashSet<BlockId>) -> Weight {
    let mut weight = Weight { loops: Vec::new(), has_writes: false };
    for &block in ours.difference(theirs) {
        let depth = region.flow.cycles_around(block).count();
        weight.loops.extend(region.flow.cycle_headed_by(block).map(|_| depth));
        for &id in &region.block(block).instructions {
            let kind = &region.value(id).kind;
            weight.has_writes |= kind.destination().is_some();
            if kind.is_transfer() {
                weight.loops.push(depth);
            }
        }
    }
    weight.loops.sort_unstable_by(|left, right| right.cmp(left));
    weight
}

/// If `test` says that strides equal the size of an element, or denies it, assumes that they do
/// and returns the side that is then taken. A stride that is made of sizes is that of a row, and is assumed not to.
fn assume_unit_strides(evolution: &mut Evolution, test: ValueId) -> Built<Option<usize>> {
    let mut literals = Vec::new();
    for holds in [true, false] {
        literals.clear();
        evolution.region.literals(test, holds, &mut literals);
        let equations: Option<Vec<_>> =
            literals.iter().map(|&(test, holds)| stride_equation(evolution, test, holds)).collect();
        let Some(equations) = equations else { continue };
        if let Some(&(row, bytes)) = equations.iter().find(|&&(stride, _)| evolution.survey.is_size(stride)) {
            let excess = evolution.signed(row, VertexId::ENTRY)? - Poly::constant(bytes + 1);
            evolution.facts.assume(&Condition::non_negative(excess), AssumptionKind::Profitable)?;
            return Ok(Some(usize::from(holds)));
        }
        for (stride, bytes) in equations {
            let stride = evolution.signed(stride, VertexId::ENTRY)?;
            match stride.as_var() {
                Some(&Var::Symbol(symbol)) => {
                    evolution.rewrite(symbol, Poly::constant(bytes), AssumptionKind::UnitStride)?
                }
                _ => evolution
                    .facts
                    .assume(&Condition::zero(&(stride - Poly::constant(bytes))), AssumptionKind::UnitStride)?,
            }
        }
        return Ok(Some(usize::from(!holds)));
    }
    Ok(None)
}

/// The stride and the bytes, if `test` having this truth value says that a factor of some product in
/// the region equals a small power of two.
fn stride_equation(evolution: &Evolution, test: ValueId, holds: bool) -> Option<(ValueId, u64)> {
    let function = evolution.region.function;
    let ValueKind::Apply(Op::ICmp(predicate), _, operands) = &function.values[test].kind else { return None };
    let bytes = function.constant(operands[1]).filter(|bytes| bytes.is_power_of_two() && *bytes <= 32)?;
    let is_stride = |id: ValueId| match &function.values[id].kind {
        ValueKind::Apply(Op::Cast(_), _, inner) => id == operands[0] || inner[0] == operands[0],
        _ => id == operands[0],
    };
    let is_factor = evolution.region.instructions().any(|id| match &function.values[id].kind {
        ValueKind::Apply(Op::Binary(Binary::Mul), _, factors) => factors.iter().any(|&factor| is_stride(factor)),
        _ => false,
    });
    (*predicate == if holds { Eq } else { Ne } && is_factor && !evolution.survey.bounds_a_loop(operands[0]))
        .then_some((operands[0], bytes))
}
