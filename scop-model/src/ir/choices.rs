//! Turns a load from an element that data choose into a choice among loads.
//!
//! `a[v[i] > 0 ? i - 1 : i + 1]` would be a gather with unknown bounds. As `a[i - 1]` where the test holds and `a[i + 1]` where
//! it does not, it is two masked loads of adjacent elements. Where one test sets many subscripts, LLVM keeps its branch, and the
//! phis behind it count as selects.

use super::{BlockId, Function, Place, Terminator, Value, ValueId, ValueKind, reachable};
use crate::op::{Binary, Flags, Op, Type};
use cranelift_entity::SecondaryMap;
use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;

/// The most tests that one address may depend on. Each doubles the loads.
const MAX_TESTS: usize = 2;
/// The most values that an address or a test is followed through.
const MAX_VALUES: usize = 48;

/// A phi that joins the two sides of a branch on data. Its operands need only arithmetic from the blocks between.
struct Fork {
    /// The test, and the values where it holds and fails.
    operands: [ValueId; 3],
    between: Vec<BlockId>,
}

type Forks = IndexMap<ValueId, Fork>;

/// Adds the steps that stand for one load, ahead of it.
struct Splitter<'a> {
    function: &'a mut Function,
    forks: &'a Forks,
    load: ValueId,
    added: Vec<ValueId>,
    /// What each part of the address has come to: without forks, or given the truth of a test.
    copies: IndexMap<(ValueId, Option<(ValueId, bool)>), ValueId>,
    /// For each test so far in the block, the truth values under which it holds and fails.
    sides: &'a mut IndexMap<ValueId, [ValueId; 2]>,
}

impl Function {
    /// Splits each load whose address data choose among a few. Every value keeps its meaning. Returns, for each value that
    /// is added, the load that it is a step of.
    pub fn split_chosen_loads(&mut self) -> Vec<ValueId> {
        // In other blocks, a value may be computed from itself.
        let live = reachable(self.blocks.keys().next(), |block| self.blocks[block].terminator.successors());
        let (mut origins, forks) = (Vec::new(), self.forks());
        for block in self.blocks.keys().filter(|block| live.contains(block)) {
            self.split_in(block, &forks, &mut origins);
        }
        origins
    }

    fn forks(&self) -> Forks {
        let mut entries = SecondaryMap::<BlockId, usize>::new();
        self.blocks.values().flat_map(|block| block.terminator.successors()).for_each(|target| entries[target] += 1);
        let mut forks = Forks::new();
        for (head, block) in &self.blocks {
            let Terminator::Branch(test, then, otherwise) = block.terminator else { continue };
            // The block from which a side enters the join, and that join.
            let [then, otherwise] = [then, otherwise].map(|side| match self.blocks[side].terminator {
                Terminator::Jump(next) if entries[side] == 1 => (side, next),
                _ => (head, side),
            });
            let join = then.1;
            if join != otherwise.1 || then.0 == otherwise.0 || entries[join] != 2 || !self.is_of_data(test) {
                continue;
            }
            let between: Vec<BlockId> = [then.0, otherwise.0].into_iter().filter(|&side| side != head).collect();
            // The loads would hang on a further test of data, so that must be made on both sides.
            let can_move = |&value: &ValueId| {
                let Value { kind, ty, .. } = &self.values[value];
                !self.is_in(value, &between) || is_arithmetic(kind) && !(*ty == Type::BOOL && self.is_of_data(value))
            };
            let can_leave = |&value: &ValueId| self.all_behind(value).is_some_and(|it| it.iter().all(can_move));
            for (phi, incoming) in self.phis(join) {
                let from = |side| incoming.iter().find(|it| it.0 == side).map(|it| it.1).filter(can_leave);
                if let (Some(first), Some(second)) = (from(then.0), from(otherwise.0)) {
                    forks.insert(phi, Fork { operands: [test, first, second], between: between.clone() });
                }
            }
        }
        forks
    }

    fn split_in(&mut self, block: BlockId, forks: &Forks, origins: &mut Vec<ValueId>) {
        let sides = &mut IndexMap::new();
        for load in std::mem::take(&mut self.blocks[block].instructions) {
            if let ValueKind::Load(from) = self.values[load].kind
                && let Some(tests) = self.choosing_tests(from.pointer, forks)
            {
                let (count, mut splitter) = (
                    self.values.len(),
                    Splitter { function: self, forks, load, added: Vec::new(), copies: IndexMap::new(), sides },
                );
                let pointer = splitter.without_forks(from.pointer, &[]);
                let (kind, added) = (splitter.choose(Place { pointer, ..from }, &tests, None), splitter.added);
                self.values[load].kind = kind;
                self.blocks[block].instructions.extend(added);
                origins.resize(origins.len() + self.values.len() - count, load);
            }
            self.blocks[block].instructions.push(load);
        }
    }

    fn is_in(&self, value: ValueId, blocks: &[BlockId]) -> bool {
        self.values[value].block.is_some_and(|block| blocks.contains(&block))
    }

    /// The test and the arms of a select or a fork.
    fn choice(&self, value: ValueId, forks: &Forks) -> Option<[ValueId; 3]> {
        match &self.values[value].kind {
            ValueKind::Apply(Op::Select, _, operands) => Some([operands[0], operands[1], operands[2]]),
            _ => forks.get(&value).map(|fork| fork.operands),
        }
    }

    fn arithmetic_operands(&self, value: ValueId) -> SmallVec<[ValueId; 3]> {
        Some(&self.values[value].kind).filter(|kind| is_arithmetic(kind)).map(ValueKind::operands).unwrap_or_default()
    }

    /// A value and the operands of the arithmetic behind it, unless those are many.
    fn all_behind(&self, value: ValueId) -> Option<IndexSet<ValueId>> {
        reach(value, |value| self.arithmetic_operands(value))
    }

    /// The same through these forks, and without the tests of choices.
    fn behind(&self, value: ValueId, forks: &Forks) -> Option<IndexSet<ValueId>> {
        reach(value, |value| {
            self.choice(value, forks).map_or_else(|| self.arithmetic_operands(value), |it| it[1..].into())
        })
    }

    fn arithmetic_behind(&self, value: ValueId) -> Option<IndexSet<ValueId>> {
        self.behind(value, &Forks::new())
    }

    fn is_of_data(&self, test: ValueId) -> bool {
        self.arithmetic_behind(test).is_some_and(|it| it.iter().any(|&it| self.is_element(it)))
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
    fn choosing_tests(&self, pointer: ValueId, forks: &Forks) -> Option<Vec<ValueId>> {
        let behind = self.behind(pointer, forks)?;
        let mut tests: IndexSet<ValueId> = behind.iter().filter_map(|&it| Some(self.choice(it, forks)?[0])).collect();
        tests.retain(|&test| self.values[test].ty == Type::BOOL && self.is_of_data(test));
        let is_index = |&value: &ValueId| self.values[value].ty != Type::Pointer && self.is_element(value);
        ((1..=MAX_TESTS).contains(&tests.len()) && !behind.iter().any(is_index)).then(|| tests.into_iter().collect())
    }
}

/// A value and all that `next` leads to from it, unless those are many.
fn reach(value: ValueId, next: impl Fn(ValueId) -> SmallVec<[ValueId; 3]>) -> Option<IndexSet<ValueId>> {
    let (mut found, mut done) = (IndexSet::from([value]), 0);
    while let Some(&value) = found.get_index(done) {
        found.extend(next(value));
        if found.len() > MAX_VALUES {
            return None;
        }
        done += 1;
    }
    Some(found)
}

fn operands_of(kind: &mut ValueKind) -> Vec<&mut ValueId> {
    match kind {
        ValueKind::Apply(_, _, operands) => operands.iter_mut().collect(),
        ValueKind::Address { base, terms, .. } => terms.iter_mut().map(|term| &mut term.0).chain([base]).collect(),
        _ => unreachable!("only arithmetic leads to a choice"),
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

    /// A part of the address with selects for its forks. What it takes from the blocks `between` is computed again.
    fn without_forks(&mut self, value: ValueId, between: &[BlockId]) -> ValueId {
        if let Some(&copy) = self.copies.get(&(value, None)) {
            return copy;
        }
        let (Value { mut kind, ty, .. }, forks) = (self.function.values[value].clone(), self.forks);
        let has_fork = |behind: IndexSet<ValueId>| behind.iter().any(|it| forks.contains_key(it));
        let mut between = between;
        if let Some(fork) = forks.get(&value) {
            (kind, between) = (ValueKind::Apply(Op::Select, Flags::NONE, fork.operands.into()), &fork.between);
        } else if !self.function.is_in(value, between) && !self.function.arithmetic_behind(value).is_some_and(has_fork)
        {
            return value;
        }
        let keeps_test = matches!(&kind, ValueKind::Apply(Op::Select, _, it) if !self.function.is_in(it[0], between));
        for operand in operands_of(&mut kind).into_iter().skip(keeps_test.into()) {
            *operand = self.without_forks(*operand, between);
        }
        let copy = self.add(kind, ty);
        self.copies.insert((value, None), copy);
        copy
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
        if let Some(&copy) = self.copies.get(&(value, Some((test, holds)))) {
            return copy;
        }
        let Value { mut kind, ty, .. } = self.function.values[value].clone();
        let is_chosen = |&value: &ValueId| matches!(&self.function.values[value].kind, ValueKind::Apply(Op::Select, _, operands) if operands[0] == test);
        if !self.function.arithmetic_behind(value).is_some_and(|behind| behind.iter().any(is_chosen)) {
            return value;
        }
        let tests = match &kind {
            ValueKind::Apply(Op::Select, _, operands) if operands[0] == test => {
                return self.given(operands[if holds { 1 } else { 2 }], test, holds);
            }
            ValueKind::Apply(Op::Select, ..) => 1,
            _ => 0,
        };
        for operand in operands_of(&mut kind).into_iter().skip(tests) {
            *operand = self.given(*operand, test, holds);
        }
        let copy = self.add(kind, ty);
        self.copies.insert((value, Some((test, holds))), copy);
        copy
    }
}
