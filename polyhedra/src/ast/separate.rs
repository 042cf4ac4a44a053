//! Giving pieces loops of their own, one after another, where that keeps the order of the instances.

use std::cmp::Ordering;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use super::bounds::shared;
use super::condition::Condition;
use super::facts::{implies, is_contradiction};
use super::generate::Position;
use super::piece::Piece;
use super::plan::Plan;
use crate::{Aff, Result};

/// The most distinct ranges that are compared in pairs, and the most pieces that separation cuts further.
const MAX_RANGES: usize = 48;

/// Partitions the pieces into runs, each of which may have all its iterations of the loop before the next has any.
pub(super) fn runs(pieces: Vec<Piece>, at: Position, inner: &Plan, facts: &[Condition]) -> Result<Vec<Vec<Piece>>> {
    let depth = at.depth;
    if pieces.iter().all(|piece| is_same(&piece.levels[depth], &pieces[0].levels[depth])) {
        return Ok(vec![pieces]);
    }
    if let Some(values) = pieces.iter().map(|piece| piece.value(depth)).collect::<Option<Vec<Aff>>>()
        && values.iter().all(|value| value.terms() == values[0].terms())
    {
        let mut runs = std::collections::BTreeMap::<Aff, Vec<Piece>>::new();
        values.into_iter().zip(pieces).for_each(|(value, piece)| runs.entry(value).or_default().push(piece));
        return Ok(runs.into_values().collect());
    }
    let mut ranges: Vec<Vec<Piece>> = Vec::new();
    for piece in pieces {
        match ranges.iter_mut().find(|range| is_same(&range[0].levels[depth], &piece.levels[depth])) {
            Some(range) => range.push(piece),
            None => ranges.push(vec![piece]),
        }
    }
    if ranges.len() > MAX_RANGES {
        return Ok(vec![ranges.into_iter().flatten().collect()]);
    }
    let needs = precedence(&ranges, at, inner, facts)?;
    let run = |mut nodes: Vec<_>| {
        nodes.sort_unstable();
        nodes
            .into_iter()
            .flat_map(|node: petgraph::graph::NodeIndex| std::mem::take(&mut ranges[node.index()]))
            .collect()
    };
    Ok(tarjan_scc(&needs).into_iter().map(run).collect())
}

fn is_same(a: &[Condition], b: &[Condition]) -> bool {
    a.len() == b.len() && a.iter().all(|condition| b.contains(condition))
}

/// An arc from each range to those that may have an instance which must run before one of its own.
fn precedence(ranges: &[Vec<Piece>], at: Position, inner: &Plan, facts: &[Condition]) -> Result<DiGraph<(), ()>> {
    // A second counter stands for the iteration of the other range.
    let (depth, second) = (at.depth, Aff::dim(at.depth + 1));
    let outside: Vec<Vec<Condition>> =
        ranges.iter().map(|range| shared(range.iter().map(|piece| &piece.pending))).collect();
    let mut needs = DiGraph::new();
    let nodes: Vec<_> = ranges.iter().map(|_| needs.add_node(())).collect();
    for (other, others) in ranges.iter().enumerate() {
        let renamed: Vec<Condition> =
            others[0].levels[depth].iter().filter_map(|c| c.on(c.aff.with_dim(depth, &second)).ok()).collect();
        for (own, range) in ranges.iter().enumerate().filter(|(own, _)| *own != other) {
            let wins_ties = range.iter().all(|a| others.iter().all(|b| may_lead(a, b, at.inside(), inner)));
            let known =
                facts.iter().chain(&outside[own]).chain(&outside[other]).chain(&range[0].levels[depth]).chain(&renamed);
            if let Ok(is_ahead) = Condition::not_negative(&second - Aff::dim(depth) - i64::from(!wins_ties))
                && !implies(known, &is_ahead)?
            {
                needs.add_edge(nodes[own], nodes[other], ());
            }
        }
    }
    Ok(needs)
}

/// Whether `plan` plainly lets all of `a` run before all of `b`.
fn may_lead(a: &Piece, b: &Piece, at: Position, plan: &Plan) -> bool {
    match plan {
        Plan::Leaf => true,
        Plan::Mark(_, inner) | Plan::Assume(_, inner) | Plan::Isolate(_, inner) => may_lead(a, b, at, inner),
        Plan::Branches { is_ordered, children } => match a.route[at.turn].cmp(&b.route[at.turn]) {
            Ordering::Equal => may_lead(a, b, at.turned(), &children[a.route[at.turn]]),
            order => order.is_lt() || !is_ordered,
        },
        Plan::Loop(_, inner) => {
            let gap = a.value(at.depth).zip(b.value(at.depth)).map(|(a, b)| b - a);
            gap.as_ref()
                .and_then(Aff::as_constant)
                .is_some_and(|gap| gap.is_positive() || (gap.is_zero() && may_lead(a, b, at.inside(), inner)))
        }
    }
}

/// The bounds that some pieces have and others do not.
pub(super) fn cuts(pieces: &[Piece], depth: usize) -> Vec<Condition> {
    let mut cuts: Vec<Condition> = Vec::new();
    for bound in
        pieces.iter().flat_map(|piece| &piece.levels[depth]).filter(|c| c.bounds(depth)).flat_map(Condition::halves)
    {
        let is_shared = pieces.iter().all(|piece| piece.levels[depth].iter().any(|own| own.plainly_implies(&bound)));
        if !is_shared && !cuts.contains(&bound) && !cuts.contains(&bound.negated()) {
            cuts.push(Condition { derived_at: None, ..bound });
        }
    }
    cuts
}

/// Splits the pieces so that each lies on one side of each cut.
pub(super) fn cut_up(
    mut pieces: Vec<Piece>,
    cuts: &[Condition],
    depth: usize,
    facts: &[Condition],
) -> Result<Vec<Piece>> {
    for cut in cuts {
        if 2 * pieces.len() > MAX_RANGES {
            break;
        }
        for piece in std::mem::take(&mut pieces) {
            for (mut part, side) in [(piece.clone(), cut.negated()), (piece, cut.clone())] {
                if side.insert_into(&mut part.levels[depth])
                    && !is_contradiction(facts.iter().chain(&part.pending).chain(&part.levels[depth]))?
                {
                    pieces.push(part);
                }
            }
        }
    }
    Ok(pieces)
}
