//! Finds eliminations in which the data have a say between the steps, as in a search for a pivot.
//!
//! No SCoP holds such a nest. But each step updates many rows by multiples of one, and a back end can put that off until it has
//! the updates of several steps, which are a matrix product.

use crate::analysis::{ControlFlow, CycleId};
use crate::ir::{BlockId, Function, Terminator, ValueId, ValueKind, reachable};
use crate::op::{Binary, Cast, Errno, IntCompare, Op, Type};
use indexmap::IndexMap;

/// The most values that are followed from an address or a bound.
const MAX_DEPTH: usize = 16;

/// Three loops, of which the innermost does nothing but `row[j] = f(row[j], factor, pivot[j])`. The nest touches memory only by
/// loads, stores, copies and fills.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Elimination {
    /// Those of the outermost loop.
    pub blocks: Vec<BlockId>,
    /// The loops over steps, rows and columns. Their trip counts follow from the phis of the first.
    pub loops: [Counted; 3],
    /// The value that each phi of the inner two starts with.
    pub starts: IndexMap<ValueId, ValueId>,
    /// The store to a row. Its address and that of `pivot` rise by one element in each iteration.
    pub store: ValueId,
    /// The load of the same element.
    pub old: ValueId,
    /// The load from the pivot's row.
    pub pivot: ValueId,
    /// A value from outside the innermost loop, or a load from an address that it does not change.
    pub factor: ValueId,
}

/// A loop that goes on while a value, which rises by one, has not reached an end.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Counted {
    /// Its first block.
    pub header: BlockId,
    /// Its only block that goes back to that.
    pub latch: BlockId,
    /// `Ne`, `Slt` or `Ult`.
    pub test: IntCompare,
    /// The value and the end.
    pub operands: [ValueId; 2],
}

/// All in a function. They share no block.
pub fn eliminations(function: &Function) -> Vec<Elimination> {
    if function.veto.is_some() || !function.has_loops() {
        return Vec::new();
    }
    let finder = Finder { function, flow: ControlFlow::new(function) };
    finder.flow.cycles.keys().filter(|&it| finder.flow.cycles[it].height == 3).filter_map(|it| finder.at(it)).collect()
}

struct Finder<'a> {
    function: &'a Function,
    flow: ControlFlow,
}

impl Finder<'_> {
    fn at(&self, steps: CycleId) -> Option<Elimination> {
        let Finder { function, flow } = self;
        let is_deepest = |&it: &CycleId| flow.cycles[it].depth == flow.cycles[steps].depth + 2;
        let inside = flow.cycles.keys().filter(|&it| flow.contains(steps, flow.cycles[it].header));
        let columns = only(inside.filter(is_deepest))?;
        let cycles = [steps, flow.cycles[columns].parent?, columns];
        let loops = [self.counted(cycles[0])?, self.counted(cycles[1])?, self.counted(cycles[2])?];
        let blocks: Vec<BlockId> = flow.order.iter().copied().filter(|&block| flow.contains(steps, block)).collect();
        let entering = |cycle: CycleId| {
            let phis = function.phis(flow.cycles[cycle].header);
            phis.filter_map(move |(phi, all)| Some((phi, only(all.iter().filter(|it| !flow.contains(cycle, it.0)))?.1)))
        };
        let starts: IndexMap<ValueId, ValueId> = cycles[1..].iter().flat_map(|&cycle| entering(cycle)).collect();
        let sources = |value: ValueId| match starts.get(&value) {
            Some(&start) => vec![start],
            None if self.is_inside(value, steps) && self.is_pure(value) => self.kind(value).operands().to_vec(),
            None => Vec::new(),
        };
        let is_step = |value: ValueId| function.phis(loops[0].header).any(|(phi, _)| phi == value);
        let is_known = |it: &ValueId| !self.is_inside(*it, steps) || !sources(*it).is_empty() || is_step(*it);
        let is_counted = reachable(loops.iter().flat_map(|it| it.operands), sources).iter().all(is_known);
        // Where rows keep their length, the next pivot's column would be among those that wait.
        let shrinks = reachable(loops[2].operands, sources).into_iter().any(is_step);
        if !is_counted || !shrinks || loops[2].header != loops[2].latch || !blocks.iter().all(|&it| self.is_plain(it)) {
            return None;
        }
        let [store, old, pivot, factor] = self.update(columns)?;
        Some(Elimination { blocks, loops, starts, store, old, pivot, factor })
    }

    fn kind(&self, value: ValueId) -> &ValueKind {
        &self.function.values[value].kind
    }

    fn is_inside(&self, value: ValueId, cycle: CycleId) -> bool {
        self.function.values[value].block.is_some_and(|block| self.flow.contains(cycle, block))
    }

    /// Whether it may be computed anywhere, and raises nothing.
    fn is_pure(&self, value: ValueId) -> bool {
        match self.kind(value) {
            ValueKind::Apply(op, ..) => op.is_speculatable() && op.hazard().is_none() && *op != Op::Freeze,
            kind => matches!(kind, ValueKind::Address { .. }),
        }
    }

    fn is_plain(&self, block: BlockId) -> bool {
        let is_plain = |&value: &ValueId| match self.kind(value) {
            ValueKind::Apply(op, ..) => op.errno() == Errno::Kept,
            // The life of a local must not end while its updates wait.
            ValueKind::Hint(operands) => operands.iter().all(|&it| self.function.values[it].ty != Type::Pointer),
            ValueKind::Assign(_) | ValueKind::Allocate { .. } | ValueKind::Release(..) | ValueKind::Effect(..) => false,
            _ => true,
        };
        let block = &self.function.blocks[block];
        block.instructions.iter().all(is_plain) && !matches!(block.terminator, Terminator::Indirect { .. })
    }

    fn counted(&self, cycle: CycleId) -> Option<Counted> {
        let header = self.flow.cycles[cycle].header;
        let latch = *only(self.flow.predecessors[header].iter().filter(|&&from| self.flow.contains(cycle, from)))?;
        let Terminator::Branch(test, then, otherwise) = self.function.blocks[latch].terminator else { return None };
        let ValueKind::Apply(Op::ICmp(test), _, operands) = self.kind(test) else { return None };
        let (left, right) = (operands[0], operands[1]);
        let (test, operands) = match (test, then == header) {
            (IntCompare::Eq, false) | (IntCompare::Ne, true) if self.is_inside(left, cycle) => {
                (IntCompare::Ne, [left, right])
            }
            (IntCompare::Eq, false) | (IntCompare::Ne, true) => (IntCompare::Ne, [right, left]),
            (IntCompare::Slt | IntCompare::Ult, true) => (*test, [left, right]),
            (IntCompare::Sgt, true) => (IntCompare::Slt, [right, left]),
            (IntCompare::Ugt, true) => (IntCompare::Ult, [right, left]),
            _ => return None,
        };
        let is_integer = matches!(self.function.values[left].ty, Type::Int(32 | 64));
        let rises = operands.map(|it| self.slope(it, cycle, MAX_DEPTH)) == [Some(1), Some(0)];
        (is_integer && rises && then != otherwise).then_some(Counted { header, latch, test, operands })
    }

    /// What each iteration adds to an integer or a pointer, in arithmetic that wraps.
    fn slope(&self, value: ValueId, cycle: CycleId, depth: usize) -> Option<i64> {
        if !self.is_inside(value, cycle) {
            return Some(0);
        }
        let slope = |value: ValueId| self.slope(value, cycle, depth.checked_sub(1)?);
        match self.kind(value) {
            ValueKind::Phi(incoming) if self.function.values[value].block == Some(self.flow.cycles[cycle].header) => {
                match self.kind(only(incoming.iter().filter(|it| self.flow.contains(cycle, it.0)))?.1) {
                    ValueKind::Apply(Op::Binary(Binary::Add), _, terms) if terms[0] == value => {
                        self.function.constant(terms[1]).filter(|&step| step == 1).map(|_| 1)
                    }
                    ValueKind::Address { base, offset, terms } if *base == value && terms.is_empty() => Some(*offset),
                    _ => None,
                }
            }
            ValueKind::Apply(Op::Binary(Binary::Add), _, terms) => slope(terms[0])?.checked_add(slope(terms[1])?),
            ValueKind::Apply(Op::Cast(Cast::Trunc), _, wide) => slope(wide[0]),
            ValueKind::Address { base, terms, .. } => terms.iter().try_fold(slope(*base)?, |sum, &(term, factor)| {
                // A narrower term may wrap.
                let slope = slope(term).filter(|&it| it == 0 || self.function.values[term].ty == Type::I64)?;
                sum.checked_add(slope.checked_mul(factor)?)
            }),
            _ => None,
        }
    }

    /// The store, the load of its element, that from the pivot's row, and the factor.
    fn update(&self, columns: CycleId) -> Option<[ValueId; 4]> {
        let Finder { function, flow } = self;
        let body = &function.blocks[flow.cycles[columns].header].instructions;
        let store = *only(body.iter().filter(|&&it| self.kind(it).destination().is_some()))?;
        let ValueKind::Store(to, new) = *self.kind(store) else { return None };
        let ty = function.values[new].ty;
        let is_formula = |value: ValueId| {
            let is_arithmetic = matches!(self.kind(value), ValueKind::Apply(op, ..) if op.is_speculatable());
            is_arithmetic && self.is_inside(value, columns)
        };
        let nodes = reachable([new], |it| if is_formula(it) { self.kind(it).operands() } else { Default::default() });
        let leaves: Vec<ValueId> =
            nodes.into_iter().filter(|&it| !is_formula(it) && function.constant(it).is_none()).collect();
        let address = |value: ValueId| match self.kind(value) {
            ValueKind::Load(from) if self.is_inside(value, columns) => Some(from.pointer),
            _ => None,
        };
        let moves_by = |pointer: ValueId, bytes: u32| self.slope(pointer, columns, MAX_DEPTH) == Some(bytes.into());
        let leaf = |is_it: &dyn Fn(ValueId) -> bool| only(leaves.iter().copied().filter(|&it| is_it(it)));
        if !ty.is_vector_element() || ty.bytes() < 4 || ty.bytes() > 8 || !moves_by(to.pointer, ty.bytes()) {
            return None;
        }
        let old = leaf(&|it| address(it) == Some(to.pointer))?;
        let pivot = leaf(&|it| it != old && address(it).is_some_and(|at| moves_by(at, ty.bytes())))?;
        let factor = leaf(&|it| !self.is_inside(it, columns) || address(it).is_some_and(|at| moves_by(at, 0)))?;
        let is_other_read = |&it: &ValueId| {
            matches!(self.kind(it), ValueKind::Load(_) | ValueKind::LoadIf(..)) && !leaves.contains(&it)
        };
        let is_simple = leaves.len() == 3 && leaves.iter().all(|&it| function.values[it].ty == ty);
        // The loop will run fewer iterations, so nothing may come out of it.
        let outside = function.blocks.iter().filter(|(id, _)| *id != flow.cycles[columns].header).map(|it| it.1);
        let mut used = outside.flat_map(|block| {
            block.instructions.iter().flat_map(|&it| self.kind(it).operands()).chain(block.terminator.operand())
        });
        let is_closed = !used.any(|it| self.is_inside(it, columns));
        (is_simple && is_closed && !body.iter().any(is_other_read)).then_some([store, old, pivot, factor])
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
