//! The values and the end of a loop that counts as an [odometer](crate::analysis::Odometer) does. It is cut into a loop for each
//! digit, inside one that counts the carries out of the last.
//!
//! An iteration falls under one *case*: the number of digits that carry in it. A phi that has a fixed step in each case is linear
//! in the new counters.

use super::state::{Evolution, Mode};
use crate::analysis::{Digit, Odometer};
use crate::guard::AssumptionKind;
use crate::ir::ValueId;
use crate::model::algebra::{Condition, Poly, Range, Var, bits_of, limits};
use crate::model::control::{Cut, LevelId, Scope, Size, VertexId};
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::model::reason::Limit;

/// The counters of an odometer's loops.
struct Counters {
    /// The depth of the fastest.
    fastest: usize,
    /// The trip count of each digit, the fastest first.
    counts: Vec<Poly>,
}

impl Counters {
    /// That of a digit, or after the last that of the carries.
    fn counter(&self, position: usize) -> Var {
        Var::Counter(self.fastest - position)
    }

    fn position_of(&self, var: &Var) -> Option<usize> {
        (0..=self.counts.len()).find(|&position| self.counter(position) == *var)
    }

    fn cases(&self) -> impl Iterator<Item = usize> + use<> {
        0..=self.counts.len()
    }

    /// A counter in one case. That of the first digit which does not carry is read backwards from its last value but one, so that
    /// ranges alone decide its carry. Doing that twice undoes it.
    fn in_case(&self, case: usize, var: &Var) -> Option<Poly> {
        let position = self.position_of(var).filter(|&position| position <= case)?;
        let count = self.counts.get(position)?;
        Some(if position < case { count - 1 } else { count - Poly::from(var.clone()) - 2 })
    }

    /// A counter in the iteration after one of a case.
    fn after(&self, case: usize, var: &Var) -> Option<Poly> {
        let position = self.position_of(var).filter(|&position| position <= case)?;
        Some(if position < case { Poly::default() } else { Poly::from(var.clone()) + 1 })
    }

    /// Where a late carry is done: at the start of each row but the first.
    fn late_carry(&self) -> Condition {
        Condition::all([-Poly::from(self.counter(0)), Poly::from(self.counter(1)) - 1].map(Condition::non_negative))
    }
}

impl<'a> Evolution<'a> {
    /// Asks that the next attempt cut each odometer, unless a digit has few values.
    pub(super) fn ask_for_digits(&mut self) {
        for cycle in self.graph.levels().values().filter_map(|level| level.cycle) {
            let Some(Odometer { digits, start, .. }) = &self.region.flow.cycles[cycle].odometer else { continue };
            let constant = |digit: &Digit| self.region.function.constant(digit.limit);
            if digits.iter().filter_map(constant).all(|limit| limit >= limits::MIN_CONSTANT_ROW as u64) {
                let sizes = digits.iter().map(|digit| Size::Digit(digit.limit, digit.excess)).collect();
                self.cuts.insert(cycle, Cut { sizes, start: start.map(|start| (start, -digits[0].least)) });
            }
        }
    }

    /// That of a loop which is cut by its digits.
    pub(super) fn odometer(&self, level: LevelId) -> Option<&'a Odometer> {
        let is_cut = matches!(self.graph[level].cut.as_ref()?.sizes[0], Size::Digit(..));
        self.region.flow.cycles[self.graph[level].cycle?].odometer.as_ref().filter(|_| is_cut)
    }

    /// The values of a digit. It is assumed to start among them, and not to wrap.
    pub(super) fn digit_count(&mut self, limit: ValueId, excess: i64, start: &Poly) -> Built<Poly> {
        let (number, bits) = (self.signed(limit, VertexId::ENTRY)?, bits_of(self.region.value(limit).ty));
        let count = &number + excess;
        if !number.is_invariant() || !self.require_within(&number, &Range::signed(bits - 1), VertexId::ENTRY)? {
            return not_affine();
        }
        let sides = [number, start.clone(), &count - start - 1].map(Condition::non_negative);
        self.facts.assume(&Condition::all(sides), AssumptionKind::InRange).map(|()| count)
    }

    fn counters(&mut self, level: LevelId) -> Built<Counters> {
        let counts = self.rows_of(level)?.0.into_iter().rev().map(|it| self.facts.simplify(&it, Scope::Anywhere));
        Ok(Counters { fastest: self.graph[level].depth - 1, counts: counts.collect() })
    }

    fn in_case(&self, poly: &Poly, counters: &Counters, case: usize) -> Poly {
        let backwards = |poly: &Poly| poly.substitute(&|var| counters.in_case(case, var));
        backwards(&self.facts.simplify(&backwards(poly), Scope::Anywhere))
    }

    /// The polynomial of a header phi, which has the value `start` at first and `next` at the latch.
    pub(super) fn carried(&mut self, phi: ValueId, start: Poly, next: ValueId, latch: VertexId) -> Built<Poly> {
        let level = self.graph[latch].level;
        let (odometer, counters) = (self.odometer(level).or_not_affine()?, self.counters(level)?);
        let is_late = Poly::select(counters.late_carry(), Poly::constant(1), Poly::default());
        if let Some(position) = odometer.digits.iter().position(|digit| digit.phi == phi) {
            let digit = Poly::from(counters.counter(position)) + odometer.digits[position].least;
            return Ok(if odometer.late.is_some() { digit + is_late * &counters.counts[0] } else { digit });
        }
        let Some(steps) = self.steps_by_case(phi, next, latch, &counters).if_affine()? else {
            return if odometer.late.is_none() { self.lagging(start, next, latch, &counters) } else { not_affine() };
        };
        let (mut sum, mut inner) = (start + &steps[0] * self.iteration(level)?, Poly::default());
        // What the carries of each case add to that, and those within one run of the digits so far.
        for (case, step) in steps.iter().enumerate().skip(1) {
            let extra = step - &steps[0] + &inner;
            sum = sum + &extra * Poly::from(counters.counter(case));
            inner = inner + extra * counters.counts.get(case).map_or_else(Poly::default, |count| count - 1);
        }
        Ok(if odometer.late.is_some() { sum - (&steps[1] - &steps[0]) * is_late } else { sum })
    }

    fn steps_by_case(&mut self, phi: ValueId, next: ValueId, latch: VertexId, counters: &Counters) -> Built<Vec<Poly>> {
        let level = self.graph[latch].level;
        let (odometer, mut steps) = (self.odometer(level).or_not_affine()?, Vec::new());
        for case in counters.cases() {
            let known = [self.known_on_edge(self.graph[latch].block, level), odometer.carrying(case)].concat();
            steps.push(self.distance(phi, next, &known, latch)?.wrapped(bits_of(self.region.value(phi).ty)));
        }
        let moves = |step: &Poly| step.any(&mut |var| counters.position_of(var).is_some());
        if steps.iter().any(moves) || self.narrow_phis.contains_key(&phi) { not_affine() } else { Ok(steps) }
    }

    /// The polynomial of a phi that is computed from the next values of others, as LLVM keeps `x + 1` beside `x`.
    fn lagging(&mut self, start: Poly, next: ValueId, latch: VertexId, counters: &Counters) -> Built<Poly> {
        let (next, fastest) = (self.evolve_any(next, latch)?, counters.counter(0));
        let guess = self.in_case(&next, counters, 0).replace(&fastest, &(Poly::from(fastest.clone()) - 1));
        let skipped = self.rows_of(self.graph[latch].level)?.1;
        let at_first =
            |var: &Var| counters.position_of(var).map(|at| if at == 0 { skipped.clone() } else { Poly::default() });
        let follows = |case| {
            let later = guess.substitute(&|var| counters.after(case, var));
            self.in_case(&(later - &next), counters, case).is_zero()
        };
        let starts = self.facts.simplify(&(guess.substitute(&at_first) - start), Scope::Anywhere).is_zero();
        if starts && counters.cases().all(follows) { Ok(guess) } else { not_affine() }
    }

    /// The loop around `at` with a late carry that `is_chosen`.
    fn late(&self, at: VertexId, is_chosen: impl Fn(&Odometer) -> bool) -> Option<(LevelId, &'a Odometer)> {
        let levels = self.graph.around(at).filter(|_| !self.graph.levels().is_empty()).map(|x| self.graph[x].level);
        levels
            .filter_map(|level| Some((level, self.odometer(level)?)))
            .find(|(_, it)| it.late.is_some() && is_chosen(it))
    }

    /// The polynomial of a value, if it is a digit after its late carry.
    pub(super) fn late_digit(&self, value: ValueId, at: VertexId) -> Option<Poly> {
        let (level, odometer) = self.late(at, |odometer| odometer.late == Some(value))?;
        Some(Poly::counter(self.graph[level].depth - 1) + odometer.digits[0].least)
    }

    /// When a truth value holds, if it is the test for a late carry.
    pub(super) fn late_carry(&mut self, test: ValueId, at: VertexId) -> Built<Option<Condition>> {
        let Some((level, odometer)) = self.late(at, |it| it.digits[0].carry.0 == test) else { return Ok(None) };
        let carries = self.counters(level)?.late_carry();
        Ok(Some(if odometer.digits[0].carry.1 { carries } else { carries.not() }))
    }

    /// The trip count of the outermost loop, if the odometer ends on a carry out of its last digit.
    pub(super) fn count_carries(&mut self, level: LevelId, exit: &Condition) -> Built<Poly> {
        self.odometer(level).filter(|it| it.late.is_none() && it.start.is_none()).or_not_affine()?;
        let (counters, header) = (self.counters(level)?, self.graph[level].vertices[0]);
        let exit = exit.map(&mut by_sides);
        let in_case = |case| exit.substitute(&|var| counters.in_case(case, var));
        let digits = counters.counts.len();
        for case in 0..digits {
            let ends = self.facts.decide(&in_case(case), Scope::Anywhere);
            let ends = ends.substitute(&|var| counters.in_case(case, var));
            self.in_mode(Mode::Defer, |it| it.require(&ends.not(), header, AssumptionKind::NoWrap))?
                .then_some(())
                .or_not_affine()?;
        }
        let ends = self.facts.decide(&in_case(digits), Scope::Anywhere).disjuncts(Limit::Disjuncts.most());
        let [comparisons] = &ends.or_not_affine()?[..] else { return not_affine() };
        let entry = self.graph.around(self.graph.entry(level)).nth(digits).expect("each digit has a loop");
        Ok(self.sole_ending(comparisons, entry)? + 1)
    }
}

/// When a polynomial is not negative. If it is a flag that branches set, that is told by their conditions.
fn by_sides(poly: &Poly) -> Condition {
    match poly.vars().collect::<Vec<_>>()[..] {
        [flag @ Var::Select(select)] => {
            let [then, otherwise] = [&select.then, &select.otherwise].map(|side| by_sides(&poly.replace(flag, side)));
            match (then.as_constant(), otherwise.as_constant()) {
                (Some(true), _) => select.condition.clone().or(otherwise),
                (_, Some(true)) => select.condition.not().or(then),
                _ => select.condition.clone().and(then).or(select.condition.not().and(otherwise)),
            }
        }
        _ => Condition::non_negative(poly.clone()),
    }
}
