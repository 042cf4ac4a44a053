//! One conjunction of instances, projected onto each prefix of its counters.

use super::condition::{Condition, Kind, assign_in, is_opposite, level_of};
use super::facts::{is_spare_bound, prune};
use crate::{Aff, Atom, Constraint, Error, Int, Result, Tuple, budget};

#[derive(Clone)]
pub(super) struct Piece {
    pub statement: Tuple,
    pub arguments: Vec<Aff>,
    /// Which branch it takes at each sequence or set above it.
    pub route: Vec<usize>,
    /// Conditions on the parameters and on the counters of enclosing loops that are not yet enforced.
    pub pending: Vec<Condition>,
    /// For each depth, the conditions whose innermost counter is that one.
    pub levels: Vec<Vec<Condition>>,
    /// How far its value of the current member is ahead of the counter.
    pub lag: Int,
    /// How much more it may be copied in order to save guards.
    pub allowance: u32,
}

/// The values `offset + k * step`. A step of zero allows one value.
#[derive(Clone)]
pub(super) struct Stride {
    pub offset: Aff,
    pub step: Int,
}

impl Stride {
    pub fn unit() -> Stride {
        Stride { offset: Aff::default(), step: Int::ONE }
    }

    /// The least value that satisfies the lower bound `factor * counter + rest >= 0` is
    /// `offset + step * floor(numerator / denominator)`. Returns those two.
    pub fn first_quotient(&self, (factor, rest): (Int, Aff)) -> (Aff, Int) {
        let denominator = &factor * &self.step;
        (Aff::constant(&denominator - 1) - rest.add_scaled(&factor, &self.offset), denominator)
    }

    pub fn first(&self, lower: &Condition, depth: usize) -> Aff {
        let (numerator, denominator) = self.first_quotient(lower.split(depth));
        self.offset.add_scaled(&self.step, &numerator.floor_div(denominator))
    }
}

impl Piece {
    /// The piece of the instances that satisfy `domain`, at the `times`. `None` if there plainly are none.
    ///
    /// The instances have `dims` dimensions, of which the statement's come first.
    pub fn new(
        statement: &Tuple,
        dims: usize,
        domain: &[Constraint],
        times: &[Aff],
        context: &[Condition],
    ) -> Result<Option<Piece>> {
        let (constraints, mut instance, counters) = over_counters(dims, domain, times);
        instance.truncate(statement.len());
        let mut pool = Pool { levels: vec![Vec::new(); counters + 1], is_empty: false };
        for Constraint { aff, is_equality } in constraints {
            pool.add(aff, if is_equality { Kind::Zero } else { Kind::NotNegative }, None);
        }
        for depth in (0..counters).rev() {
            if !pool.is_empty {
                pool.project(depth, context)?;
            }
        }
        let pending = pool.levels.remove(0);
        let piece = Piece {
            statement: statement.clone(),
            arguments: instance,
            route: Vec::new(),
            pending,
            levels: pool.levels,
            lag: Int::ZERO,
            allowance: super::split::ALLOWANCE,
        };
        Ok((!pool.is_empty).then_some(piece))
    }

    /// The position of the equality that gives the counter at `depth` its only value.
    fn pin(&self, depth: usize) -> Option<usize> {
        self.levels[depth].iter().position(|condition| condition.kind == Kind::Zero && condition.is_linear_in(depth))
    }

    /// The only value of the counter at `depth`.
    pub fn value(&self, depth: usize) -> Option<Aff> {
        let (factor, rest) = self.levels[depth][self.pin(depth)?].split(depth);
        Some(if factor.abs() == 1 { rest * &-factor } else { (-rest).floor_div(factor) })
    }

    pub fn stride(&self, depth: usize) -> Stride {
        let strided = self.levels[depth].iter().find_map(|condition| match &condition.kind {
            Kind::MultipleOf(step) if condition.is_linear_in(depth) => {
                let (factor, rest) = condition.split(depth);
                (factor.abs() == 1).then(|| Stride { offset: rest * &-factor, step: step.clone() })
            }
            _ => None,
        });
        self.value(depth).map(|offset| Stride { offset, step: Int::ZERO }).or(strided).unwrap_or_else(Stride::unit)
    }

    /// Replaces the counter at `depth` by its [`value`](Self::value). Returns false if no instance is left.
    pub fn settle(&mut self, depth: usize, value: &Aff) -> bool {
        if let Some(at) = self.pin(depth) {
            let equality = self.levels[depth].remove(at);
            if equality.aff.coefficient(depth).abs() != 1 {
                let (factor, rest) = equality.split(depth);
                match Condition::new(rest, Kind::MultipleOf(factor.abs()), None) {
                    Ok(divides) => _ = divides.insert_into(&mut self.pending),
                    Err(false) => return false,
                    Err(true) => {}
                }
            }
        }
        self.fix(depth, value)
    }

    /// Lets the counter at `depth` run `lag` behind the member's value.
    pub fn delay(&mut self, depth: usize, lag: Int) {
        let value = Aff::dim(depth) + Aff::constant(&lag);
        self.arguments.iter_mut().for_each(|argument| argument.assign(depth, &value));
        for condition in self.levels[depth..].iter_mut().flatten() {
            *condition = condition.on(condition.aff.with_dim(depth, &value)).expect("a shift keeps the terms");
        }
        self.lag = lag;
    }

    /// Keeps the instances whose counter at `depth` is `value`. Returns false if there plainly are none.
    pub fn fix(&mut self, depth: usize, value: &Aff) -> bool {
        self.pending.append(&mut self.levels[depth]);
        // A derived condition must not come to stand in for those that it was derived from.
        self.pending.retain(|condition| condition.derived_at.is_none_or(|origin| origin > depth));
        self.arguments.iter_mut().for_each(|argument| argument.assign(depth, value));
        self.levels[depth + 1..].iter_mut().chain([&mut self.pending]).all(|list| assign_in(list, depth, value))
    }
}

/// Rewrites constraints on an instance over the counters: one for each time, then one for each dimension that those
/// do not give. Returns the constraints, the instance, and the number of counters.
fn over_counters(dims: usize, domain: &[Constraint], times: &[Aff]) -> (Vec<Constraint>, Vec<Aff>, usize) {
    let first = times.len();
    let timed = times
        .iter()
        .enumerate()
        .map(|(depth, time)| Constraint { aff: time.shift_dims(first) - Aff::dim(depth), is_equality: true });
    let shifted = domain.iter().map(|c| Constraint { aff: c.aff.shift_dims(first), is_equality: c.is_equality });
    let mut constraints: Vec<Constraint> = timed.chain(shifted).collect();
    // Where a counter is a floor, as that of a tile is, later uses of the floor become uses of the counter.
    for depth in 0..first {
        let (earlier, later) = constraints.split_at_mut(depth + 1);
        let definition = &earlier[depth].aff;
        let Some((floor @ Atom::Floor(_), factor)) = definition.terms().last() else { continue };
        for other in later {
            let term = other.aff.terms().iter().find(|(atom, own)| atom == floor && own.floor_mod(factor).is_zero());
            if let Some((_, own)) = term {
                other.aff = other.aff.add_scaled(&-own.floor_div(factor), definition);
            }
        }
    }
    let mut values: Vec<Aff> = (0..first + dims).map(Aff::dim).collect();
    let mut open: Vec<usize> = (first..first + dims).collect();
    constraints.retain(|constraint| {
        if !constraint.is_equality || open.is_empty() || level_of(&constraint.aff) <= first {
            return true;
        }
        let aff = constraint.aff.substitute(&values);
        let Some((dim, value)) = open.iter().rev().find_map(|&dim| Some((dim, aff.solve_for(dim)?))) else {
            return true;
        };
        open.retain(|&other| other != dim);
        values[first..].iter_mut().for_each(|known| known.assign(dim, &value));
        false
    });
    if !open.is_empty() {
        let packed: Vec<Aff> =
            (0..first + dims).map(|dim| Aff::dim(open.binary_search(&dim).map_or(dim, |at| first + at))).collect();
        values[first..].iter_mut().for_each(|value| *value = value.substitute(&packed));
    }
    constraints.iter_mut().filter(|c| level_of(&c.aff) > first).for_each(|c| c.aff = c.aff.substitute(&values));
    (constraints, values.split_off(first), first + open.len())
}

/// Conditions by level.
pub(super) struct Pool {
    pub levels: Vec<Vec<Condition>>,
    pub is_empty: bool,
}

impl Pool {
    /// Adds a condition, with its innermost counter brought out of floors where that is exact.
    pub fn add(&mut self, aff: Aff, kind: Kind, derived_at: Option<usize>) {
        let condition = match Condition::new(aff, kind, derived_at) {
            Ok(condition) => condition,
            Err(holds) => return self.is_empty |= !holds,
        };
        let level = level_of(&condition.aff);
        let innermost = condition.aff.terms().iter().rev().find_map(|(atom, factor)| match atom {
            Atom::Floor(floor) if level_of(&floor.numerator) == level => Some((atom, floor, factor)),
            _ => None,
        });
        if let Some((atom, floor, factor)) = innermost.filter(|_| !matches!(condition.kind, Kind::MultipleOf(_))) {
            let rest = &condition.aff - Aff::from_terms(vec![(atom.clone(), factor.clone())], Int::ZERO);
            // The greatest that the expression can be, times the denominator, whatever the remainder is.
            let relaxed = |factor: &Int, rest: &Aff| {
                let remainder = if factor.is_negative() { &floor.denominator - 1 } else { Int::ZERO };
                (rest * &floor.denominator).add_scaled(factor, &(&floor.numerator - Aff::constant(remainder)))
            };
            if condition.kind == Kind::Zero {
                self.add(relaxed(factor, &rest), Kind::NotNegative, derived_at);
                self.add(relaxed(&-factor, &-&rest), Kind::NotNegative, derived_at);
                return self.add(rest, Kind::MultipleOf(factor.abs()), derived_at);
            }
            if factor.abs() == 1 || level_of(&rest) < level {
                let size = factor.abs();
                return self.add(
                    relaxed(&factor.floor_div(&size), &rest.floor_div(size)),
                    Kind::NotNegative,
                    derived_at,
                );
            }
            if level > 0 {
                self.add(relaxed(factor, &rest), Kind::NotNegative, derived_at.max(Some(level - 1)));
            }
        }
        self.is_empty |= !condition.insert_into(&mut self.levels[level]);
    }

    /// Brings the conditions at `depth` into shape, and adds what they imply to the outer levels.
    fn project(&mut self, depth: usize, context: &[Condition]) -> Result<()> {
        let mut here = std::mem::take(&mut self.levels[depth + 1]);
        budget::spend(10 * (here.len() * here.len()) as u64)?;
        let equalities = here.iter().enumerate().filter(|(_, c)| c.kind == Kind::Zero && c.is_linear_in(depth));
        if let Some((at, _)) = equalities.min_by_key(|(_, equality)| equality.aff.coefficient(depth).abs()) {
            let equality = here.remove(at);
            self.eliminate(depth, equality, here);
            return Ok(());
        }
        let stride = self.merge_strides(depth, &mut here);
        // Only bounds are projected, so no bound may go for the sake of anything else at this level.
        let guards: Vec<Condition> = here.extract_if(.., |condition| !condition.bounds(depth)).collect();
        prune(&mut here, context.iter().chain(self.levels[..=depth].iter().flatten()), is_spare_bound(depth))?;
        here.extend(guards);
        let side = |is_lower| {
            here.iter().filter(move |c| c.bounds(depth) && c.aff.coefficient(depth).is_positive() == is_lower)
        };
        if self.is_empty {
            return Ok(());
        } else if side(true).next().is_none() || side(false).next().is_none() {
            return Err(Error::Unbounded);
        }
        let is_narrow = |lower: &&Condition| {
            let spacing = lower.aff.coefficient(depth) * &stride.step;
            side(false).any(|upper| {
                is_opposite(&lower.aff, &upper.aff) && lower.aff.constant_term() + upper.aff.constant_term() < spacing
            })
        };
        if let Some(Ok(equality)) = side(true)
            .find(is_narrow)
            .map(|lower| Condition::new(Aff::dim(depth) - stride.first(lower, depth), Kind::Zero, None))
        {
            self.eliminate(depth, equality, here);
            return Ok(());
        }
        for lower in side(true) {
            for upper in side(false) {
                let sum =
                    (&lower.aff * &-upper.aff.coefficient(depth)).add_scaled(&lower.aff.coefficient(depth), &upper.aff);
                self.add(sum, Kind::NotNegative, Some(depth));
            }
        }
        here.extend(Condition::new(Aff::dim(depth) - stride.offset, Kind::MultipleOf(stride.step), None));
        self.levels[depth + 1] = here;
        Ok(())
    }

    /// Leaves `equality` alone at its level, and moves the `others` outwards.
    fn eliminate(&mut self, depth: usize, equality: Condition, others: Vec<Condition>) {
        if !others.is_empty() || equality.aff.coefficient(depth).abs() != 1 {
            // What was derived from the others must not come to stand in for them.
            self.levels[..=depth].iter_mut().for_each(|outer| outer.retain(|known| known.derived_at != Some(depth)));
            let (factor, rest) = equality.split(depth);
            let (size, multiple) = (factor.abs(), if factor.is_negative() { rest } else { -rest });
            for other in others.into_iter().filter(|other| other.derived_at != Some(depth)) {
                if other.is_linear_in(depth) {
                    let (own, rest) = other.split(depth);
                    let kind = if let Kind::MultipleOf(modulus) = other.kind {
                        Kind::MultipleOf(modulus * &size)
                    } else {
                        other.kind
                    };
                    self.add((rest * &size).add_scaled(&own, &multiple), kind, other.derived_at);
                } else {
                    self.add(other.aff.with_dim(depth, &multiple.floor_div(&size)), other.kind, other.derived_at);
                }
            }
            self.add(multiple, Kind::MultipleOf(size), None);
        }
        // What moved outwards leans on the equality, so that must now be enforced.
        self.levels[depth + 1] = vec![Condition { derived_at: None, ..equality }];
    }

    /// Takes the congruences out of `here`, and returns the values that they allow. Rounds the bounds to those.
    fn merge_strides(&mut self, depth: usize, here: &mut Vec<Condition>) -> Stride {
        let mut stride = Stride::unit();
        for congruence in here.extract_if(.., |c| matches!(c.kind, Kind::MultipleOf(_)) && c.is_linear_in(depth)) {
            let Kind::MultipleOf(modulus) = &congruence.kind else { continue };
            // With `counter = offset + k * step`, this is a congruence for `k`.
            let (own, rest) = congruence.split(depth);
            let (factor, rest) = (&own * &stride.step, rest.add_scaled(&own, &stride.offset));
            let common = factor.gcd(modulus);
            let period = modulus.floor_div(&common);
            let solution = -inverse(&factor.floor_div(&common), &period);
            stride.offset = stride.offset.add_scaled(&(solution * &stride.step), &rest.floor_div(&common));
            stride.step *= &period;
            self.add(rest, Kind::MultipleOf(common), None);
        }
        if stride.step == 1 {
            return Stride::unit();
        }
        for bound in here.iter_mut().filter(|condition| condition.bounds(depth)) {
            let (factor, rest) = bound.split(depth);
            let (spacing, slack) = (factor.abs() * &stride.step, rest.add_scaled(&factor, &stride.offset));
            if slack.terms().iter().all(|(_, factor)| factor.floor_mod(&spacing).is_zero())
                && let Ok(tight) = bound.on(&bound.aff - Aff::constant(slack.constant_term().floor_mod(&spacing)))
            {
                *bound = Condition { derived_at: None, ..tight };
            }
        }
        stride
    }
}

/// The inverse of `value` modulo `modulus`, to which it is coprime.
fn inverse(value: &Int, modulus: &Int) -> Int {
    let (mut larger, mut smaller) = ((modulus.clone(), Int::ZERO), (value.floor_mod(modulus), Int::ONE));
    while !smaller.0.is_zero() {
        let quotient = larger.0.floor_div(&smaller.0);
        let remainder = (&larger.0 - &quotient * &smaller.0, &larger.1 - &quotient * &smaller.1);
        larger = std::mem::replace(&mut smaller, remainder);
    }
    larger.1
}
