//! Recognizes updates `element = element ∘ term` whose terms may be combined in any order.

use super::selection::Selection;
use super::{Dependence, Place};
use crate::op::{Binary, Flags, Intrinsic, Op, Type};
use crate::scop::Node;
use crate::{Body, NodeId, NodeKind, Scop, Statement};
use conure_polyhedra::{Aff, Map, Result, Tuple};

/// A load, a chain of one associative and commutative operator, and a store to the same element.
///
/// Nothing else in the statement uses the loaded value or a partial result, or stores to the array.
/// Floating-point operators count only if they carry `reassoc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reduction {
    /// The load of the accumulator.
    pub load: NodeId,
    /// The store of the result.
    pub store: NodeId,
    /// Combines two partial results.
    pub operator: Op,
    /// The fast-math flags that all its operations have.
    pub flags: Flags,
    /// Set if the operator is a select, whose terms must keep their order.
    selection: Option<Selection>,
}

/// Whether a dependence that the loop at `depth` carries links two updates by one operator, whose partial results
/// nothing else in the loop touches.
pub(super) fn only_accumulates(scop: &Scop, depth: usize, dependence: &Dependence) -> Result<bool> {
    let operator = |place: Place| {
        let mut reductions = Reduction::of(&scop.statements[place.statement]).into_iter();
        reductions
            .find(|reduction| reduction.load == place.node || reduction.store == place.node)
            .map(|reduction| reduction.operator)
    };
    let (wanted, owner) = (operator(dependence.source), &scop.statements[dependence.source.statement]);
    let mut is_alone = wanted.is_some() && operator(dependence.sink) == wanted;
    for (other, _) in scop.accesses_to(dependence.array) {
        if is_alone && scop.statements[other.statement].common_depth(owner) > depth && operator(other) != wanted {
            is_alone = !scop.may_meet(dependence.source, other, depth)?;
        }
    }
    Ok(is_alone)
}

impl Scop {
    /// Whether two accesses may touch the same element while their first `depth` counters agree.
    pub fn may_meet(&self, first: Place, second: Place, depth: usize) -> Result<bool> {
        let Some((a, b)) = self[first].access().zip(self[second].access()).filter(|(a, b)| a.array == b.array) else {
            return Ok(false);
        };
        let elements = |place: Place, access| {
            let statement = &self.statements[place.statement];
            let outer: Vec<Aff> = (0..depth).map(Aff::dim).collect();
            let iteration = Map::from_affs(&statement.domain, Tuple::anonymous(depth), &outer)?;
            iteration.reverse().apply_range(&statement.elements(access, &self.arrays[a.array])?)
        };
        Ok(!elements(first, a)?.intersect(&elements(second, b)?)?.intersect_params(&self.context)?.is_empty()?)
    }
}

/// The operator that `op` applies to its operand at `position`, if it may be reassociated.
fn operator(op: Op, flags: Flags, position: usize) -> Option<Op> {
    use {Binary::*, Intrinsic::*};
    let relaxed = flags.contains(Flags::REASSOC);
    match op {
        Op::Binary(Add | Mul | And | Or | Xor) | Op::Intrinsic(SMin | SMax | UMin | UMax) => Some(op),
        Op::Binary(Sub) if position == 0 => Some(Op::Binary(Add)),
        Op::Binary(FAdd | FMul) | Op::Intrinsic(MinNum | MaxNum | Minimum | Maximum) if relaxed => Some(op),
        Op::Binary(FSub) if relaxed && position == 0 => Some(Op::Binary(FAdd)),
        Op::Intrinsic(FMulAdd) if relaxed && position == 2 => Some(Op::Binary(FAdd)),
        _ => None,
    }
}

impl Reduction {
    /// The reductions in a statement.
    pub fn of(statement: &Statement) -> Vec<Reduction> {
        Reduction::in_body(&statement.body)
    }

    /// The reductions in a statement's body.
    pub fn in_body(body: &Body) -> Vec<Reduction> {
        body.keys().filter_map(|node| Reduction::from_load(body, node)).collect()
    }

    /// Those in a statement, and also its running maxima and minima of floats. Runs of their terms may be combined first, but
    /// the terms must keep their order.
    pub fn in_order(statement: &Statement) -> Vec<Reduction> {
        let body = &statement.body;
        let find = |node| Reduction::from_load(body, node).or_else(|| Reduction::from_selection(body, node));
        body.keys().filter_map(find).collect()
    }

    /// The only store to the array that an accumulator is loaded from.
    fn store_of(body: &Body, load: NodeId) -> Option<NodeId> {
        let NodeKind::Load(element) = &body[load].kind else { return None };
        let is_store =
            |&id: &NodeId| body[id].is_store() && body[id].access().is_some_and(|it| it.array == element.array);
        let [store] = body.keys().filter(is_store).collect::<Vec<_>>()[..] else { return None };
        let is_plain = element.is_exact() && body[load].when.is_none() && body[store].when.is_none();
        (is_plain && body[store].access()?.is_same_element(element)).then_some(store)
    }

    fn from_selection(body: &Body, load: NodeId) -> Option<Reduction> {
        let store = Reduction::store_of(body, load)?;
        let selection = Some(Selection::find(body, load, body[store].inputs()[0])?);
        Some(Reduction { load, store, operator: Op::Select, flags: Flags::NONE, selection })
    }

    /// Adds to a body what combines two partial results of this reduction, which lies in `own`.
    pub fn combine(&self, own: &Body, body: &mut Body, operands: [NodeId; 2]) -> NodeId {
        match self.selection {
            Some(selection) => selection.copy(own, self.load, body, operands),
            None => {
                let kind = NodeKind::Apply(self.operator, self.flags, operands.into_iter().collect());
                body.push(Node { kind, ..own[self.load].clone() })
            }
        }
    }

    /// Whether this one, which lies in `body`, does no more than combine its accumulator and `term` as `other` would.
    pub fn merges(&self, body: &Body, term: NodeId, other: &Reduction) -> bool {
        let step = &body[body[self.store].inputs()[0]].kind;
        match (self.selection, other.selection) {
            (Some(ours), Some(theirs)) => ours.term == term && ours.takes == theirs.takes,
            (None, None) => {
                *step == NodeKind::Apply(other.operator, other.flags, [self.load, term].into_iter().collect())
            }
            _ => false,
        }
    }

    fn from_load(body: &Body, load: NodeId) -> Option<Reduction> {
        let (store, mut value, mut found) = (Reduction::store_of(body, load)?, load, None);
        loop {
            let mut uses = body.iter().flat_map(|(id, node)| {
                node.inputs().into_iter().enumerate().filter(|&(_, input)| input == value).map(move |(at, _)| (id, at))
            });
            let (user, position) = uses.next().filter(|_| uses.next().is_none())?;
            match &body[user].kind {
                _ if body[user].when.is_some() => return None,
                NodeKind::Apply(op, flags, _) => {
                    let step =
                        operator(*op, *flags, position).filter(|step| found.is_none_or(|(op, _)| op == *step))?;
                    let shared = flags.fast_math() & found.map_or(u32::MAX, |(_, flags): (_, Flags)| flags.fast_math());
                    (value, found) = (user, Some((step, Flags::from_fast_math(shared))));
                }
                _ if user == store => {
                    return found.map(|(operator, flags)| Reduction { load, store, operator, flags, selection: None });
                }
                _ => return None,
            }
        }
    }

    /// Whether a dependence whose source is in this reduction's statement only links its own updates.
    pub fn is_chain(&self, dependence: &Dependence) -> bool {
        let is_own = |node| node == self.load || node == self.store;
        dependence.source.statement == dependence.sink.statement
            && is_own(dependence.source.node)
            && is_own(dependence.sink.node)
    }

    /// The bits of the value of type `ty` that the operator ignores, and that its flags allow.
    pub fn identity(&self, ty: Type) -> Option<u64> {
        if !matches!(ty, Type::Int(_) | Type::F32 | Type::F64) {
            return None;
        }
        let float = |value: f64| if ty == Type::F32 { u64::from((value as f32).to_bits()) } else { value.to_bits() };
        let finite = if ty == Type::F32 { f32::MAX.into() } else { f64::MAX };
        let largest = if self.flags.contains(Flags::NO_INFINITIES) { finite } else { f64::INFINITY };
        let ones = if let Type::Int(bits) = ty { u64::MAX >> (64 - bits) } else { 0 };
        Some(match self.operator {
            Op::Binary(Binary::Add | Binary::Or | Binary::Xor) | Op::Intrinsic(Intrinsic::UMax) => 0,
            Op::Select => float(self.selection?.identity()?),
            Op::Binary(Binary::Mul) => 1,
            Op::Binary(Binary::And) | Op::Intrinsic(Intrinsic::UMin) => ones,
            Op::Intrinsic(Intrinsic::SMin) => ones >> 1,
            Op::Intrinsic(Intrinsic::SMax) => ones ^ (ones >> 1),
            Op::Binary(Binary::FAdd) => float(-0.0),
            Op::Binary(Binary::FMul) => float(1.0),
            Op::Intrinsic(Intrinsic::MinNum | Intrinsic::MaxNum) if !self.flags.contains(Flags::NO_NANS) => {
                float(f64::NAN)
            }
            Op::Intrinsic(Intrinsic::MinNum | Intrinsic::Minimum) => float(largest),
            Op::Intrinsic(Intrinsic::MaxNum | Intrinsic::Maximum) => float(-largest),
            _ => return None,
        })
    }
}
