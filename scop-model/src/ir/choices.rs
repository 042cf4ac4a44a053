//! Turns a load from an element that data choose into a choice among loads.
//!
//! `a[v[i] > 0 ? i - 1 : i + 1]` would be a gather with unknown bounds. As `a[i - 1]` where the test holds and `a[i + 1]` where
//! it does not, it is two masked loads of adjacent elements.

use super::{BlockId, Function, Place, Value, ValueId, ValueKind};
use crate::op::{Binary, Flags, Op, Type};
use indexmap::{IndexMap, IndexSet};

/// The most tests that one address may depend on. Each doubles the loads.
const MAX_TESTS: usize = 2;
/// The most values that an address or a test is followed through.
const MAX_VALUES: usize = 48;

/// Adds the steps that stand for one load, ahead of it.
struct Splitter<'a> {
    function: &'a mut Function,
    load: ValueId,
    added: Vec<ValueId>,
    /// For each test so far in the block, the truth values under which it holds and fails.
    sides: &'a mut IndexMap<ValueId, [ValueId; 2]>,
}

impl Function {
    /// Splits each load whose address data choose among a few. Every value keeps its meaning. Returns, for each value that
    /// is added, the load that it is a step of.
    pub fn split_chosen_loads(&mut self) -> Vec<ValueId> {
        let mut origins = Vec::new();
        for block in self.blocks.keys() {
            self.split_in(block, &mut origins);
        }
        origins
    }

    fn split_in(&mut self, block: BlockId, origins: &mut Vec<ValueId>) {
        let sides = &mut IndexMap::new();
        for load in std::mem::take(&mut self.blocks[block].instructions) {
            if let ValueKind::Load(from) = self.values[load].kind
                && let Some(tests) = self.choosing_tests(from.pointer)
            {
                let (count, mut splitter) =
                    (self.values.len(), Splitter { function: self, load, added: Vec::new(), sides });
                let (kind, added) = (splitter.choose(from, &tests, None), splitter.added);
                self.values[load].kind = kind;
                self.blocks[block].instructions.extend(added);
                origins.resize(origins.len() + self.values.len() - count, load);
            }
            self.blocks[block].instructions.push(load);
        }
    }

    /// A value and the operands of the arithmetic behind it, unless those are many. The tests of selects are left out.
    fn arithmetic_behind(&self, value: ValueId) -> Option<IndexSet<ValueId>> {
        let (mut found, mut next) = (IndexSet::from([value]), 0);
        while let Some(&value) = found.get_index(next) {
            match &self.values[value].kind {
                ValueKind::Apply(Op::Select, _, operands) => found.extend(&operands[1..]),
                kind if is_arithmetic(kind) => found.extend(kind.operands()),
                _ => {}
            }
            if found.len() > MAX_VALUES {
                return None;
            }
            next += 1;
        }
        Some(found)
    }

    /// Whether a value is loaded from an address that may change from one iteration of a loop to the next.
    fn is_element(&self, value: ValueId) -> bool {
        let is_phi = |&value: &ValueId| matches!(self.values[value].kind, ValueKind::Phi(_));
        match self.values[value].kind {
            ValueKind::Load(from) => self.arithmetic_behind(from.pointer).is_none_or(|it| it.iter().any(is_phi)),
            ValueKind::LoadIf(..) => true,
            _ => false,
        }
    }

    /// The tests of data that choose an address, if there are a few and data have no other say in it.
    fn choosing_tests(&self, pointer: ValueId) -> Option<Vec<ValueId>> {
        let behind = self.arithmetic_behind(pointer)?;
        let test_of = |&value: &ValueId| match &self.values[value].kind {
            ValueKind::Apply(Op::Select, _, operands) if self.values[operands[0]].ty == Type::BOOL => Some(operands[0]),
            _ => None,
        };
        let mut tests: IndexSet<ValueId> = behind.iter().filter_map(test_of).collect();
        tests.retain(|&test| self.arithmetic_behind(test).is_some_and(|it| it.iter().any(|&it| self.is_element(it))));
        let is_index = |&value: &ValueId| self.values[value].ty != Type::Pointer && self.is_element(value);
        ((1..=MAX_TESTS).contains(&tests.len()) && !behind.iter().any(is_index)).then(|| tests.into_iter().collect())
    }
}

/// Whether a value may be computed again, from other operands and anywhere.
fn is_arithmetic(kind: &ValueKind) -> bool {
    match kind {
        ValueKind::Apply(op, ..) => op.is_speculatable() && !matches!(op, Op::Opaque { .. } | Op::Freeze),
        ValueKind::Address { .. } => true,
        _ => false,
    }
}

impl Splitter<'_> {
    fn add(&mut self, kind: ValueKind, ty: Type) -> ValueId {
        let Value { block, location, .. } = self.function.values[self.load].clone();
        let block = block.filter(|_| !matches!(kind, ValueKind::Constant(_)));
        let id = self.function.values.push(Value { kind, ty, block, location, object: None });
        self.added.extend(block.map(|_| id));
        id
    }

    fn truth(&mut self, op: Op, operands: &[ValueId]) -> ValueId {
        self.add(ValueKind::Apply(op, Flags::NONE, operands.into()), Type::BOOL)
    }

    fn sides_of(&mut self, test: ValueId) -> [ValueId; 2] {
        if !self.sides.contains_key(&test) {
            // An inner test may be poison where an outer one does not choose it.
            let (frozen, one) = (self.truth(Op::Freeze, &[test]), self.add(ValueKind::Constant(1), Type::BOOL));
            let negated = self.truth(Op::Binary(Binary::Xor), &[frozen, one]);
            self.sides.insert(test, [frozen, negated]);
        }
        self.sides[&test]
    }

    /// What gives the value at a place, where `when` holds.
    fn choose(&mut self, from: Place, tests: &[ValueId], when: Option<ValueId>) -> ValueKind {
        let Some((&test, others)) = tests.split_first() else {
            return ValueKind::LoadIf(when.expect("there was a test"), from);
        };
        let (ty, [frozen, negated]) = (self.function.values[self.load].ty, self.sides_of(test));
        let [then, otherwise] = [(true, frozen), (false, negated)].map(|(holds, taken)| {
            let taken = when.map_or(taken, |when| self.truth(Op::Binary(Binary::And), &[when, taken]));
            let pointer = self.given(from.pointer, test, holds);
            let kind = self.choose(Place { pointer, ..from }, others, Some(taken));
            self.add(kind, ty)
        });
        ValueKind::Apply(Op::Select, Flags::NONE, [frozen, then, otherwise].into())
    }

    /// What a part of the address comes to, if `test` has a known truth.
    fn given(&mut self, value: ValueId, test: ValueId, holds: bool) -> ValueId {
        let Value { mut kind, ty, .. } = self.function.values[value].clone();
        let is_chosen = |&value: &ValueId| matches!(&self.function.values[value].kind, ValueKind::Apply(Op::Select, _, operands) if operands[0] == test);
        if !self.function.arithmetic_behind(value).is_some_and(|behind| behind.iter().any(is_chosen)) {
            return value;
        }
        let operands: Vec<&mut ValueId> = match &mut kind {
            ValueKind::Apply(Op::Select, _, operands) if operands[0] == test => {
                return self.given(operands[if holds { 1 } else { 2 }], test, holds);
            }
            ValueKind::Apply(Op::Select, _, operands) => operands[1..].iter_mut().collect(),
            ValueKind::Apply(_, _, operands) => operands.iter_mut().collect(),
            ValueKind::Address { base, terms, .. } => terms.iter_mut().map(|term| &mut term.0).chain([base]).collect(),
            _ => unreachable!("only arithmetic leads to a select"),
        };
        for operand in operands {
            *operand = self.given(*operand, test, holds);
        }
        self.add(kind, ty)
    }
}
