//! Narrows the range of a float by the comparisons that lead to its use, as those of a clamp do.

use super::Ranges;
use super::floats::Interval;
use crate::analysis::Literal;
use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::model::failure::{Built, OrNotAffine, not_affine};
use crate::op::{Flags, Op};

impl Ranges<'_, '_> {
    /// The range of a value where some tests have known outcomes.
    pub(super) fn narrowed(&mut self, value: ValueId, tests: &[Literal]) -> Built<Interval> {
        let value = self.evolution.survey.forward(value);
        let mut found = match self.deeper(|ranges| ranges.choice_interval(value, tests))? {
            None => self.interval(value)?,
            chosen => chosen,
        };
        for &(test, outcome) in tests {
            let ValueKind::Apply(Op::FCmp(predicate), flags, sides) = &self.evolution.region.value(test).kind else {
                continue;
            };
            let (other, sign) = match sides[..] {
                _ if *flags != Flags::NONE && *flags != Flags::CONTRACT => continue,
                [left, right] if left == value => (right, 1.0),
                [left, right] if right == value => (left, -1.0),
                _ => continue,
            };
            let Some(limit) = self.interval(other)? else { continue };
            let is_possible = |gap: f64| predicate.holds(sign * gap, 0.0) == outcome;
            let any_number = (!is_possible(f64::NAN)).then_some(Interval::around_zero(f64::INFINITY));
            found = found.or(any_number).map(|Interval { low, high }| {
                let low = if is_possible(-1.0) { low } else { low.max(limit.low) };
                let high = if is_possible(1.0) { high } else { high.min(limit.high) };
                Interval { low: low.min(high), high }
            });
        }
        found.or_not_affine()
    }

    /// That of a select, or of a phi that joins branches.
    pub(super) fn choice_interval(&mut self, value: ValueId, tests: &[Literal]) -> Built<Interval> {
        let region = self.evolution.region;
        let ways: Vec<(ValueId, Vec<Literal>)> = match (&region.value(value).kind, region.home(value)) {
            (ValueKind::Apply(Op::Select, _, operands), _) => {
                let way = |chosen: ValueId, outcome: bool| {
                    let mut tests = tests.to_vec();
                    region.literals(operands[0], outcome, &mut tests);
                    (chosen, tests)
                };
                vec![way(operands[1], true), way(operands[2], false)]
            }
            (ValueKind::Phi(_), Some(join)) if !self.heads_loop(value) => {
                let way = |(from, chosen)| (chosen, [self.tests_above(from), self.tests_on_edge(from, join)].concat());
                self.evolution.survey.live_incoming(value).into_iter().map(way).collect()
            }
            _ => return not_affine(),
        };
        let intervals = ways.iter().map(|(chosen, tests)| self.narrowed(*chosen, tests)).collect::<Built<Vec<_>>>()?;
        intervals.into_iter().reduce(Interval::hull).or_not_affine()
    }

    /// The outcomes of the branches on the only way into a block.
    pub(super) fn tests_above(&self, mut block: BlockId) -> Vec<Literal> {
        let (region, mut tests) = (self.evolution.region, Vec::new());
        while let [from] = *region.flow.predecessors[block]
            && region.contains(from)
        {
            tests.extend(self.tests_on_edge(from, block));
            block = from;
        }
        tests
    }

    fn tests_on_edge(&self, from: BlockId, to: BlockId) -> Vec<Literal> {
        let (region, mut tests) = (self.evolution.region, Vec::new());
        if let Terminator::Branch(test, then, otherwise) = region.block(from).terminator
            && then != otherwise
        {
            region.literals(test, then == to, &mut tests);
        }
        tests
    }
}
