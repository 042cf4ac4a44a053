//! The default style: splitting a loop until its pieces need no guards, within a bound on the copies of each.
//!
//! A bound that only some pieces have cuts the range in two, and a condition on outer counters is tested before the
//! loop. Either keeps the order, whatever the pieces are. `S` on `0..=n` and `T` on `0..=m` become both up to
//! `min(n, m)`, and then each alone. Pieces that take turns, as `2i` and `2i + 1` do, share an iteration instead.

use super::condition::{Condition, Kind, common_factor, is_opposite};
use super::facts::{implies, is_contradiction, is_curved};
use super::piece::Piece;
use super::separate::cuts;
use crate::{Int, Result};

/// What a piece may spend on copies. A split that copies it needs 2, and leaves each copy half. Where one copy is
/// thin, the other loses only 1.
pub(super) const ALLOWANCE: u32 = 16;
/// With more pieces than this, a loop is not split.
const MAX_PIECES: usize = 32;
/// The most iterations of a loop that counts as thin.
const THIN: i64 = 3;

/// Pieces on the two sides of a condition.
pub(super) struct Split {
    pub condition: Condition,
    pub holding: Vec<Piece>,
    pub failing: Vec<Piece>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Holds,
    Fails,
    Both,
}

fn side(piece: &Piece, condition: &Condition, depth: usize, facts: &[Condition]) -> Result<Side> {
    let known = facts.iter().chain(&piece.pending).chain(&piece.levels[depth]);
    if condition.kind != Kind::NotNegative {
        return Ok(match implies(known.clone(), condition)? {
            true => Side::Holds,
            false if is_contradiction(known.chain([condition]))? => Side::Fails,
            false => Side::Both,
        });
    }
    let opposite = condition.negated();
    let cases = [(condition, &opposite, Side::Holds), (&opposite, condition, Side::Fails)];
    if let Some((.., side)) = cases.iter().find(|(goal, ..)| known.clone().any(|fact| fact.plainly_implies(goal))) {
        return Ok(*side);
    }
    let has_strides = known.clone().any(is_curved);
    for (goal, denial, side) in cases {
        if if has_strides { is_contradiction(known.clone().chain([denial]))? } else { implies(known.clone(), goal)? } {
            return Ok(side);
        }
    }
    Ok(Side::Both)
}

/// The conditions on outer counters and parameters that some pieces must test, and others need not.
fn switches(pieces: &[Piece]) -> Vec<Condition> {
    let mut switches = Vec::new();
    for condition in pieces.iter().flat_map(|piece| &piece.pending).filter(|own| own.derived_at.is_none()) {
        let is_shared = pieces.iter().all(|piece| piece.pending.iter().any(|own| own.plainly_implies(condition)));
        if !is_shared && !switches.contains(condition) {
            switches.push(condition.clone());
        }
    }
    switches
}

fn is_thin(piece: &Piece, depth: usize) -> bool {
    let (level, reach) = (&piece.levels[depth], piece.stride(depth).step * THIN);
    let are_near = |a: &Condition, b: &Condition| {
        is_opposite(&a.aff, &b.aff) && a.aff.constant_term() + b.aff.constant_term() < &reach * a.aff.coefficient(depth)
    };
    reach.is_zero() || level.iter().any(|a| a.bounds(depth) && level.iter().any(|b| b.bounds(depth) && are_near(a, b)))
}

/// The split that copies the fewest pieces, if there is one that they can afford.
pub(super) fn cheapest(pieces: &[Piece], depth: usize, facts: &[Condition]) -> Result<Option<Split>> {
    if pieces.len() > MAX_PIECES {
        return Ok(None);
    }
    let mut best: Option<(usize, Condition, Vec<Side>)> = None;
    'conditions: for condition in switches(pieces).into_iter().chain(cuts(pieces, depth)) {
        let (mut sides, mut copies) = (Vec::with_capacity(pieces.len()), 0);
        for piece in pieces {
            sides.push(side(piece, &condition, depth, facts)?);
            if sides.last() == Some(&Side::Both) {
                copies += 1;
                if piece.allowance < 2 || best.as_ref().is_some_and(|best| copies >= best.0) {
                    continue 'conditions;
                }
            }
        }
        best = Some((copies, condition, sides));
        if copies == 0 {
            break;
        }
    }
    Ok(best.map(|(_, condition, sides)| divide(pieces, condition, &sides, depth)))
}

fn divide(pieces: &[Piece], condition: Condition, sides: &[Side], depth: usize) -> Split {
    let is_cut = condition.bounds(depth);
    let (mut holding, mut failing) = (Vec::new(), Vec::new());
    for (piece, &side) in pieces.iter().zip(sides) {
        let restricted = |bound: Condition| {
            let mut part = piece.clone();
            (!is_cut || bound.insert_into(&mut part.levels[depth])).then_some(part)
        };
        let mut inside = (side != Side::Fails).then(|| restricted(condition.clone())).flatten();
        let mut outside = (side != Side::Holds).then(|| restricted(condition.negated())).flatten();
        if let (Some(inside), Some(outside)) = (&mut inside, &mut outside) {
            let thin = if is_cut {
                [is_thin(inside, depth), is_thin(outside, depth)]
            } else {
                [condition.kind == Kind::Zero, false]
            };
            let share =
                |is_thin: bool| if thin[0] != thin[1] && !is_thin { piece.allowance - 1 } else { piece.allowance / 2 };
            (inside.allowance, outside.allowance) = (share(thin[0]), share(thin[1]));
        }
        holding.extend(inside);
        failing.extend(outside);
    }
    Split { condition, holding, failing }
}

/// If an equality fixes the counter for all pieces, makes it the one that gives each its value. Returns whether so.
pub(super) fn pin_together(pieces: &mut [Piece], depth: usize) -> bool {
    let is_shared = |own: &&Condition| {
        own.kind == Kind::Zero && own.bounds(depth) && pieces.iter().all(|piece| piece.levels[depth].contains(own))
    };
    let Some(equality) = pieces[0].levels[depth].iter().find(is_shared).cloned() else { return false };
    pieces.iter_mut().for_each(|piece| piece.levels[depth].sort_by_key(|own| *own != equality));
    true
}

/// Where the pieces have a stride in common but not its offset, delays them so that they have that too.
pub(super) fn align_strides(pieces: &mut [Piece], depth: usize) {
    let strides: Vec<_> = pieces.iter().map(|piece| piece.stride(depth)).collect();
    let step = strides.iter().fold(Int::ZERO, |step, stride| step.gcd(&stride.step));
    let step = strides.iter().fold(step, |step, stride| common_factor(&(&stride.offset - &strides[0].offset), step));
    if step <= 1 || strides.iter().all(|stride| stride.step.is_zero()) {
        return;
    }
    let residue = |from: usize, to: usize| {
        (strides[to].offset.constant_term() - strides[from].offset.constant_term()).floor_mod(&step)
    };
    if (0..pieces.len()).all(|piece| residue(0, piece).is_zero()) || pieces.iter().any(|piece| !piece.lag.is_zero()) {
        return;
    }
    // Any piece may be the one that starts an iteration. The best leaves the fewest bounds that differ.
    let delayed = |first: usize| {
        let mut delayed = pieces.to_vec();
        delayed.iter_mut().enumerate().for_each(|(at, piece)| piece.delay(depth, residue(first, at)));
        delayed
    };
    if let Some(best) = (0..pieces.len().min(MAX_PIECES)).map(delayed).min_by_key(|pieces| cuts(pieces, depth).len()) {
        pieces.clone_from_slice(&best);
    }
}
