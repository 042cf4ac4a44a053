//! The bounds and the stride of one loop around several pieces.

use super::Expr;
use super::condition::{Condition, Kind, common_factor};
use super::facts::{implies, implies_by_floors, is_curved};
use super::piece::{Piece, Stride};
use crate::{Aff, Int, Result};

/// With more pieces than this, only the bounds that most of them have are tried on the others.
const MAX_PROVED: usize = 24;

/// The conditions that all `lists` plainly imply, each in its tightest such form.
pub(super) fn shared<'a>(mut lists: impl Iterator<Item = &'a Vec<Condition>>) -> Vec<Condition> {
    let mut shared = lists.next().cloned().unwrap_or_default();
    for list in lists {
        for condition in std::mem::take(&mut shared) {
            if list.iter().any(|own| own.plainly_implies(&condition)) {
                let is_tested = list.iter().any(|own| *own == condition && own.derived_at.is_none());
                shared.push(Condition { derived_at: condition.derived_at.filter(|_| !is_tested), ..condition });
                continue;
            }
            for half in condition.halves().filter(|half| half.kind == Kind::NotNegative) {
                if list.iter().any(|own| own.plainly_implies(&half)) {
                    shared.push(half);
                } else {
                    let mut weaker = list
                        .iter()
                        .filter(|own| own.sides.below & half.sides.below == half.sides.below)
                        .flat_map(Condition::halves);
                    shared.extend(weaker.find(|own| half.plainly_implies(own)));
                }
            }
        }
    }
    shared
}

/// A range of a counter that holds all of some pieces.
pub(super) struct Hull {
    pub depth: usize,
    /// Inequalities that hold on every piece.
    pub bounds: Vec<Condition>,
    /// For the lower and the upper side, where `bounds` is not tight: the other bounds of each piece.
    pub cases: [Vec<Vec<Condition>>; 2],
    pub stride: Stride,
}

fn is_upper(bound: &Condition, depth: usize) -> bool {
    bound.aff.coefficient(depth).is_negative()
}

impl Hull {
    pub fn new(pieces: &[Piece], depth: usize, facts: &[Condition]) -> Result<Hull> {
        let bounds_of = |piece: &Piece| {
            piece.levels[depth].iter().filter(|c| c.bounds(depth)).flat_map(Condition::halves).collect()
        };
        let own: Vec<Vec<Condition>> = pieces.iter().map(bounds_of).collect();
        let mut hull = Hull {
            depth,
            bounds: shared(own.iter()),
            cases: Default::default(),
            stride: common_stride(pieces, depth, facts)?,
        };
        if pieces.len() > 1 {
            let is_usual = |bound: &Condition| 2 * own.iter().filter(|list| list.contains(bound)).count() > own.len();
            let candidates = own.iter().flatten().filter(|bound| pieces.len() <= MAX_PROVED || is_usual(bound));
            hull.add_proved(candidates, pieces, facts)?;
        }
        hull.cases = [false, true].map(|side| hull.leftovers(&own, side));
        Ok(hull)
    }

    /// Adds the `candidates` that hold on all pieces. A piece with one iteration has no bounds to show that it lies in a tile.
    fn add_proved<'a>(
        &mut self,
        candidates: impl Iterator<Item = &'a Condition>,
        pieces: &[Piece],
        facts: &[Condition],
    ) -> Result<()> {
        let mut tried: Vec<&Condition> = Vec::new();
        'candidates: for candidate in candidates {
            if tried.contains(&candidate) || self.bounds.iter().any(|known| known.has_same_terms(candidate)) {
                continue;
            }
            tried.push(candidate);
            for piece in pieces {
                let known = || facts.iter().chain(&piece.pending).chain(&piece.levels[self.depth]);
                // The last iteration of a loop lies in the tile that a floor names.
                let is_last = piece.pending.iter().chain(&piece.levels[self.depth]).any(is_curved);
                if !(implies(known(), candidate)? || is_last && implies_by_floors(known(), candidate)?) {
                    continue 'candidates;
                }
            }
            self.bounds.push(candidate.clone());
        }
        Ok(())
    }

    /// Each piece's bounds on one side that the hull has nothing parallel to. Empty if some piece has none.
    fn leftovers(&self, own: &[Vec<Condition>], side: bool) -> Vec<Vec<Condition>> {
        let mut cases: Vec<Vec<Condition>> = Vec::new();
        let is_left = |bound: &&Condition| {
            is_upper(bound, self.depth) == side && !self.bounds.iter().any(|known| known.has_same_terms(bound))
        };
        let is_within = |inner: &[Condition], outer: &[Condition]| {
            outer.iter().all(|wide| inner.iter().any(|own| own.plainly_implies(wide)))
        };
        for bounds in own {
            let case: Vec<Condition> = bounds.iter().filter(is_left).cloned().collect();
            if case.is_empty() {
                return Vec::new();
            }
            if !cases.iter().any(|known| is_within(&case, known)) {
                cases.retain(|known| !is_within(known, &case));
                cases.push(case);
            }
        }
        cases
    }

    pub fn side(&self, side: bool) -> impl Iterator<Item = &Condition> {
        self.bounds.iter().filter(move |bound| is_upper(bound, self.depth) == side)
    }

    /// The first value of the counter, or with `side` the last.
    pub fn limit(&self, side: bool) -> Expr {
        type Join = fn(Vec<Expr>) -> Expr;
        let (tightest, widest): (Join, Join) = if side { (Expr::Min, Expr::Max) } else { (Expr::Max, Expr::Min) };
        let value = |bound: &Condition| {
            let (factor, rest) = bound.split(self.depth);
            if side {
                return Expr::rounded(&Aff::default(), &Int::ONE, &rest, &-factor);
            }
            let (numerator, denominator) = self.stride.first_quotient((factor, rest));
            Expr::rounded(&self.stride.offset, &self.stride.step, &numerator, &denominator)
        };
        let mut limits: Vec<Expr> = self.side(side).map(value).collect();
        let cases =
            self.cases[usize::from(side)].iter().map(|case| Expr::joined(case.iter().map(value).collect(), tightest));
        if cases.len() > 0 {
            limits.push(Expr::joined(cases.collect(), widest));
        }
        Expr::joined(limits, tightest)
    }

    /// What holds inside the loop.
    pub fn into_facts(self) -> impl Iterator<Item = Condition> {
        let Stride { offset, step } = self.stride;
        let congruence =
            (step != 1).then(|| Condition::new(Aff::dim(self.depth) - offset, Kind::MultipleOf(step), None));
        self.bounds.into_iter().chain(congruence.and_then(Result::ok))
    }
}

fn common_stride(pieces: &[Piece], depth: usize, facts: &[Condition]) -> Result<Stride> {
    let strides: Vec<Stride> = pieces.iter().map(|piece| piece.stride(depth)).collect();
    let Some(mut common) = strides.first().cloned() else { return Ok(Stride::unit()) };
    common.step = strides.iter().fold(Int::ZERO, |step, stride| step.gcd(&stride.step));
    for other in &strides[1..] {
        let gap = &other.offset - &common.offset;
        // The strides of the outer loops may make a gap a multiple that does not look like one.
        let is_multiple = match Condition::new(gap.clone(), Kind::MultipleOf(common.step.clone().max(Int::ONE)), None) {
            Ok(goal) => implies(facts.iter(), &goal)?,
            Err(_) => false,
        };
        if !is_multiple {
            common.step = common_factor(&gap, common.step.gcd(gap.constant_term()));
        }
    }
    Ok(if common.step <= 1 { Stride::unit() } else { common })
}
