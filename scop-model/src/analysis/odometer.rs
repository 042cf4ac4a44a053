//! Loops that count through a matrix as an odometer does, as iterators over pixels and indices do once they are inlined:
//!
//! ```text
//! do { ..; if (++x == width) { x = 0; y++; } } while (y < height);
//! ```
//!
//! `x` is a *digit*, and its test the *carry*. `y` may be a digit in turn. If the carry comes first in an iteration, as in
//! `if (x == width) { x = 0; y++; } ..; x++`, it is *late*.

use super::literals::{Given, Literal};
use super::{ControlFlow, CycleId};
use crate::ir::{Function, Terminator, ValueId, ValueKind};
use crate::op::{Binary, IntCompare, Op, Type};

const MAX_DIGITS: usize = 3;

/// The digits of a loop.
#[derive(Clone, Debug)]
pub(crate) struct Odometer {
    /// The fastest first.
    pub digits: Vec<Digit>,
    /// With a late carry, of which there is only one: its digit once the carry is done.
    pub late: Option<ValueId>,
    /// The first value of a lone digit, unless that is its least.
    pub start: Option<ValueId>,
}

/// A counter that takes `limit + excess` values, from `least` on, and then starts again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Digit {
    pub phi: ValueId,
    pub least: i64,
    pub limit: ValueId,
    pub excess: i64,
    pub carry: Literal,
}

impl Odometer {
    /// What is known where so many digits carry, and no more.
    pub fn carrying(&self, count: usize) -> Vec<Literal> {
        let literal = |(at, Digit { carry: (test, holds), .. }): (usize, &Digit)| (*test, *holds == (at < count));
        self.digits.iter().take(count + 1).enumerate().map(literal).collect()
    }
}

/// A header phi, with its first value and its next.
#[derive(Clone, Copy)]
struct Recurrence {
    phi: ValueId,
    first: ValueId,
    next: ValueId,
}

struct Finder<'a> {
    /// What holds wherever the loop goes on.
    given: Given<'a>,
    recurrences: Vec<Recurrence>,
    comparisons: Vec<ValueId>,
}

impl ControlFlow {
    pub(super) fn odometer(&self, function: &Function, cycle: CycleId) -> Option<Odometer> {
        let header = self.cycles[cycle].header;
        let mut latches = self.predecessors[header].iter().filter(|&&from| self.contains(cycle, from));
        let (&latch, None) = (latches.next()?, latches.next()) else { return None };
        let recurrence = |(phi, edges): (ValueId, &[_])| match *edges {
            [(from, next), (_, first)] | [(_, first), (from, next)] if from == latch => {
                matches!(function.values[phi].ty, Type::Int(32 | 64)).then_some(Recurrence { phi, first, next })
            }
            _ => None,
        };
        let mut recurrences: Vec<Recurrence> = function.phis(header).filter_map(recurrence).collect();
        recurrences.retain(|it| incremented(function, it.next) != Some(it.phi));
        if recurrences.is_empty() {
            return None;
        }
        let goes_on = match function.blocks[latch].terminator {
            Terminator::Branch(test, then, otherwise) if then != otherwise => vec![(test, then == header)],
            _ => Vec::new(),
        };
        let blocks = &self.order[self.rank[header]..=self.rank[latch]];
        let own = blocks.iter().filter(|&&block| self.innermost[block] == Some(cycle));
        let is_comparison = |id: &ValueId| matches!(function.values[*id].kind, ValueKind::Apply(Op::ICmp(_), ..));
        let comparisons = own.flat_map(|&block| function.blocks[block].instructions.clone()).filter(is_comparison);
        let given = Given { function, flow: self, cycle, known: &goes_on };
        let finder = Finder { given, recurrences, comparisons: comparisons.collect() };
        let mut odometer = Odometer { digits: Vec::new(), late: None, start: None };
        while odometer.digits.len() < MAX_DIGITS
            && let Some(longer) = finder.with_another_digit(&odometer)
        {
            odometer = longer;
        }
        Some(odometer).filter(|odometer| !odometer.digits.is_empty())
    }
}

/// `x`, if a value is `x + 1`.
fn incremented(function: &Function, value: ValueId) -> Option<ValueId> {
    match &function.values[value].kind {
        ValueKind::Apply(Op::Binary(Binary::Add), _, terms) if function.constant(terms[1]) == Some(1) => Some(terms[0]),
        _ => None,
    }
}

impl Finder<'_> {
    fn with_another_digit(&self, known: &Odometer) -> Option<Odometer> {
        if known.late.is_some() || known.start.is_some() {
            return None;
        }
        let mut pairs = self.recurrences.iter().flat_map(|it| self.comparisons.iter().map(move |test| (*it, *test)));
        pairs.find_map(|(recurrence, test)| self.with_digit(known, recurrence, test))
    }

    fn with_digit(
        &self,
        inner: &Odometer,
        Recurrence { phi, first, next }: Recurrence,
        test: ValueId,
    ) -> Option<Odometer> {
        let (function, position) = (self.given.function, inner.digits.len());
        let mut digit = self.digit(phi, test)?;
        let mut odometer = Odometer { digits: [&inner.digits[..], &[digit]].concat(), late: None, start: None };
        // Either the sum or its term is chosen.
        let term = incremented(function, next).filter(|_| position == 0);
        let after = |carries: usize| {
            let known = [self.given.known, &odometer.carrying(carries)].concat();
            Given { known: &known, ..self.given }.chosen(term.unwrap_or(next))
        };
        let stepped = if term.is_some() { Some(after(position)) } else { incremented(function, after(position)) };
        let counts = stepped == Some(phi) && (0..position).all(|carries| after(carries) == phi);
        let reset = function.constant(after(position + 1)).filter(|&reset| counts && reset <= 1)?;
        // A late test finds the digit one past its last value.
        let may_be_late =
            function.constant(first) == Some(reset) && function.values[test].kind.operands().contains(&phi);
        odometer.late = term.filter(|_| may_be_late);
        let least = reset + u64::from(term != odometer.late);
        if function.constant(first) != Some(least) {
            odometer.start = Some(Some(first).filter(|_| position == 0)?);
        }
        digit.least = least as i64;
        digit.excess -= digit.least + i64::from(odometer.late.is_some());
        odometer.digits[position] = digit;
        Some(odometer)
    }

    /// A phi as a digit from zero, if a test compares it, or its successor, with a limit that may stay the same.
    fn digit(&self, phi: ValueId, test: ValueId) -> Option<Digit> {
        use IntCompare::*;
        let Given { function, flow, cycle, .. } = self.given;
        let ValueKind::Apply(Op::ICmp(predicate), _, sides) = &function.values[test].kind else { return None };
        let at = sides.iter().position(|&side| side == phi || incremented(function, side) == Some(phi))?;
        let (holds, is_strict) = match (predicate, at) {
            (Eq, _) | (Uge | Sge, 0) | (Ule | Sle, 1) => (true, false),
            (Ne, _) | (Ult | Slt, 0) | (Ugt | Sgt, 1) => (false, false),
            (Ugt | Sgt, 0) | (Ult | Slt, 1) => (true, true),
            _ => (false, true),
        };
        let limit = &function.values[sides[1 - at]];
        let may_stay =
            limit.block.is_none_or(|it| !flow.contains(cycle, it)) || matches!(limit.kind, ValueKind::Load(_));
        let excess = i64::from(sides[at] == phi) + i64::from(is_strict);
        may_stay.then_some(Digit { phi, least: 0, limit: sides[1 - at], excess, carry: (test, holds) })
    }
}
