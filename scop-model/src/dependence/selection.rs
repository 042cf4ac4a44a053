//! Recognizes running maxima and minima of floats, such as `m = x > m ? x : m`, that may be regrouped with no flag.
//!
//! Which of two zeros wins, and what a NaN does, follow from the order of the terms. So the terms keep their order, and only
//! runs of them are combined first. A test sees no more of two floats than their order and which are NaN. Trying it on a few
//! samples therefore proves whether that gives the same bits.

use crate::op::{Binary, Flags, FloatCompare, Op, Type};
use crate::scop::{Body, Node, NodeId, NodeKind};

/// Any three floats compare as three of these do.
const SAMPLES: [f64; 7] = [f64::NAN, f64::NEG_INFINITY, f64::INFINITY, -1.0, -0.0, 0.0, 1.0];
/// The first few may be what an empty run gives.
const STARTS: usize = 3;

/// A select of either the accumulator or a term, by a test of just those two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Selection {
    pub select: NodeId,
    pub term: NodeId,
    /// By the samples in the accumulator and in the term: whether the term is taken.
    pub takes: [[bool; SAMPLES.len()]; SAMPLES.len()],
}

impl Selection {
    /// The selection at `select`, if nothing else uses the accumulator or a step of the test.
    pub fn find(body: &Body, accumulator: NodeId, select: NodeId) -> Option<Selection> {
        let NodeKind::Apply(Op::Select, _, operands) = &body[select].kind else { return None };
        let (term, holds) = match operands[1..] {
            [term, kept] if kept == accumulator => (term, true),
            [kept, term] if kept == accumulator => (term, false),
            _ => return None,
        };
        let mut steps = vec![accumulator];
        for (id, node) in body {
            steps.extend(node.inputs().iter().any(|input| steps.contains(input)).then_some(id));
        }
        let is_test = |&id: &NodeId| body[id].ty == Type::BOOL && id < select && body[id].when.is_none();
        let others = steps.iter().filter(|id| !is_test(id)).count();
        // A run may start from a NaN or an infinity.
        let is_finite = |&id: &NodeId| {
            let rules_out = |flags: Flags| flags.contains(Flags::NO_NANS) || flags.contains(Flags::NO_INFINITIES);
            matches!(body[id].kind, NodeKind::Apply(_, flags, _) if rules_out(flags))
        };
        // The others are the load, the select and the store.
        if !body[select].ty.is_float() || others != 3 || steps.iter().any(is_finite) || steps.contains(&term) {
            return None;
        }
        let mut takes = [[false; SAMPLES.len()]; SAMPLES.len()];
        for (row, kept) in takes.iter_mut().zip(SAMPLES) {
            for (entry, offered) in row.iter_mut().zip(SAMPLES) {
                *entry = truth(body, operands[0], &[(accumulator, kept), (term, offered)], MAX_DEPTH)? == holds;
            }
        }
        Some(Selection { select, term, takes }).filter(|found| found.identity().is_some())
    }

    fn pick(&self, kept: usize, offered: usize) -> usize {
        if self.takes[kept][offered] { offered } else { kept }
    }

    /// The value from which a run of terms can start, so that selecting its result does what selecting each term did.
    pub fn identity(&self) -> Option<f64> {
        let all = || 0..SAMPLES.len();
        let regroups = |run: usize| {
            let agrees = |kept, next| self.pick(self.pick(kept, run), next) == self.pick(kept, self.pick(run, next));
            all().all(|kept| all().all(|next| agrees(kept, next)))
        };
        let works = |&start: &usize| {
            // A run gives a NaN only if it starts with one or takes one.
            let may_be_nan = start == 0 || all().skip(1).any(|kept| self.takes[kept][0]);
            all().all(|kept| self.pick(kept, start) == kept) && all().skip(usize::from(!may_be_nan)).all(regroups)
        };
        (0..STARTS).find(works).map(|start| SAMPLES[start])
    }

    /// Adds the same selection of two other nodes to a body.
    pub fn copy(&self, from: &Body, accumulator: NodeId, to: &mut Body, operands: [NodeId; 2]) -> NodeId {
        copy(from, self.select, &[(accumulator, operands[0]), (self.term, operands[1])], to)
    }
}

/// How deeply a test may nest.
const MAX_DEPTH: usize = 5;

fn copy(from: &Body, id: NodeId, leaves: &[(NodeId, NodeId)], to: &mut Body) -> NodeId {
    if let Some(&(_, leaf)) = leaves.iter().find(|leaf| leaf.0 == id) {
        return leaf;
    }
    let mut node: Node = from[id].clone();
    node.map_inputs(|input| copy(from, input, leaves, to));
    to.push(node)
}

/// The outcome of a test, if it follows from the values of some nodes.
fn truth(body: &Body, id: NodeId, values: &[(NodeId, f64)], depth: usize) -> Option<bool> {
    let (op, operands) = match &body[id].kind {
        NodeKind::Constant(bits) => return Some(*bits != 0),
        NodeKind::Apply(op, _, operands) if depth > 0 && body[id].when.is_none() => (*op, operands),
        _ => return None,
    };
    let of = |position: usize| truth(body, operands[position], values, depth - 1);
    let number = |position: usize| values.iter().find(|value| value.0 == operands[position]).map(|value| value.1);
    Some(match op {
        Op::Binary(Binary::And) => of(0)? & of(1)?,
        Op::Binary(Binary::Or) => of(0)? | of(1)?,
        Op::Binary(Binary::Xor) => of(0)? ^ of(1)?,
        Op::Select => [of(2)?, of(1)?][usize::from(of(0)?)],
        // LLVM tests one value for NaN by comparing it with zero.
        Op::FCmp(test @ (FloatCompare::Ord | FloatCompare::Uno)) if body[operands[1]].kind == NodeKind::Constant(0) => {
            test.holds(number(0)?, 0.0)
        }
        Op::FCmp(test) => test.holds(number(0)?, number(1)?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scop::{Access, ArrayId};

    /// `m = test(x, m) ? x : m`, with the operands of the test or the sides of the select swapped.
    fn find(test: FloatCompare, swaps: [bool; 2]) -> Option<Selection> {
        let (mut body, scalar) = (Body::new(), |number| Access::scalar(ArrayId::from_u32(number)));
        let [kept, term] = [0, 1].map(|number| body.push(Node::new(NodeKind::Load(scalar(number)), Type::F64)));
        let [compared, sides] = swaps.map(|is_swapped| if is_swapped { [kept, term] } else { [term, kept] });
        let mut apply =
            |op, operands: &[NodeId], ty| body.push(Node::new(NodeKind::Apply(op, Flags::NONE, operands.into()), ty));
        let holds = apply(Op::FCmp(test), &compared, Type::BOOL);
        let select = apply(Op::Select, &[holds, sides[0], sides[1]], Type::F64);
        body.push(Node::new(NodeKind::Store(scalar(0), select), Type::Void));
        Selection::find(&body, kept, select)
    }

    #[test]
    fn runs_of_terms_give_the_bits_of_the_whole() {
        let values = [f64::NAN, f64::NEG_INFINITY, -2.5, -0.0, 0.0, 3.0, 7.0, f64::INFINITY];
        assert!(find(FloatCompare::Ogt, [false, false]).is_some() && find(FloatCompare::Ugt, [true, true]).is_some());
        assert!(find(FloatCompare::Ogt, [true, true]).is_none(), "a NaN would start it afresh");
        for (&test, swaps) in
            FloatCompare::ALL.iter().flat_map(|test| (0..4).map(move |at| (test, [at % 2 == 1, at > 1])))
        {
            let Some(start) = find(test, swaps).and_then(|found| found.identity()) else { continue };
            let step = |kept: f64, term: f64| {
                let holds = if swaps[0] { test.holds(kept, term) } else { test.holds(term, kept) };
                if holds != swaps[1] { term } else { kept }
            };
            for code in 0..values.len().pow(4) {
                let [first, terms @ ..] = [0, 1, 2, 3].map(|at| values[code / values.len().pow(at) % values.len()]);
                let (whole, run) = (terms.into_iter().fold(first, step), terms.into_iter().fold(start, step));
                assert_eq!(whole.to_bits(), step(first, run).to_bits(), "{test:?} {swaps:?} {first} {terms:?}");
            }
        }
    }
}
