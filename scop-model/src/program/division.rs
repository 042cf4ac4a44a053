//! Finds where the tiles of a loop on threads may be cut, so that their size can follow the number of threads at run time.
//!
//! In `for t (threads) { for s in 11t..11t + 10 { pack }; for i { copy a row; for s in 11t..11t + 10 { update } } }`, each of the
//! eleven strips `s` is a *grain*. A thread that takes only some grains of a tile runs the same body, with both loops over `s` narrowed
//! to those. What lies in neither loop only fills the thread's own buffers, so each thread does it again.
//!
//! This comes after the legality check, and proves for itself that no two grains meet.

use super::code::{Code, For};
use super::tile::loop_bounds;
use crate::{Access, LoopId, LoopKind, Scop, Statement};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Error, Map, Result, Set, Tuple, budget};
use indexmap::IndexMap;

/// Finer grains would have threads share cache lines.
const MOST_GRAINS: i64 = 16;
/// The steps that the proof may take. A loop is right without it.
const BUDGET: u64 = 1_000_000;

/// How the iterations of a loop on threads fall into grains. Iteration `t` holds those from `t * grains` on.
#[derive(Clone, Debug)]
pub struct Division {
    /// The grains in each iteration: two or more.
    pub grains: i64,
    /// No later grain has an instance. It names only the counters around the loop.
    pub last: Expr,
    /// The loops to narrow, each with its iterations per grain.
    pub loops: IndexMap<LoopId, i64>,
}

/// A statement in the loop.
struct Member<'a> {
    index: usize,
    statement: &'a Statement,
    /// The dimension that runs through the tile, and its values in one tile.
    strips: Option<(usize, i64)>,
}

/// Gives each loop on threads its division, if it has one. `around` has the numbers of the counters outside.
pub(super) fn divide(scop: &Scop, code: &mut Code, around: &[usize]) {
    match code {
        Code::Block(codes) => codes.iter_mut().for_each(|code| divide(scop, code, around)),
        Code::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(|code| divide(scop, code, around)),
        Code::For(header) if matches!(scop.loops[header.id].kind, LoopKind::Threads { .. }) => {
            header.division = budget::with(BUDGET, || division(scop, header, around)).ok().flatten().map(Box::new);
        }
        Code::For(header) => divide(scop, &mut header.body, &[around, &[header.depth]].concat()),
        Code::Run(..) | Code::Tile(..) => {}
    }
}

fn division(scop: &Scop, header: &For, around: &[usize]) -> Result<Option<Division>> {
    let mut members = Vec::new();
    for (index, statement) in scop.statements.iter().enumerate().filter(|(_, it)| it.loops.contains(&header.id)) {
        members.push(Member { index, statement, strips: strips(statement, header.depth)? });
    }
    let counts = || members.iter().filter_map(|member| Some(member.strips?.1));
    let Some(grains) = (2..=MOST_GRAINS).rfind(|grains| counts().all(|count| count % grains == 0)) else {
        return Ok(None);
    };
    let mut loops = IndexMap::new();
    for (member, (dim, count)) in members.iter().filter_map(|member| Some((member, member.strips?))) {
        loops.insert(member.statement.loops[dim], count / grains);
    }
    // A loop is narrowed alike for all that it holds.
    let is_consistent = |member: &Member| {
        let narrowed = member.statement.loops.iter().enumerate();
        narrowed.filter_map(|(dim, id)| Some((dim, loops.get(id)? * grains))).eq(member.strips)
    };
    let is_plain = header.step == 1 && !loops.is_empty() && members.iter().all(is_consistent);
    if !is_plain || !has_strips(&header.body, &members, false) || !are_apart(scop, header, &members, grains)? {
        return Ok(None);
    }
    let mut shadows = Vec::new();
    for (member, grain) in members.iter().filter_map(|member| Some((member, member.grain(grains)?))) {
        // The loop AST has no counter for a loop of one iteration.
        let counter = |dim| if around.contains(&dim) { Aff::dim(dim) } else { Aff::default() };
        let dims: Vec<Aff> = (0..header.depth).map(counter).chain([grain]).collect();
        let shadow = Map::from_affs(&member.statement.domain, Tuple::anonymous(dims.len()), &dims)?.range()?;
        shadows.push(shadow);
    }
    Ok(Some(Division { grains, last: loop_bounds(&shadows, header.depth)?.1, loops }))
}

impl Member<'_> {
    /// The grain of each instance, where a tile has so many.
    fn grain(&self, grains: i64) -> Option<Aff> {
        self.strips.map(|(dim, count)| Aff::dim(dim).floor_div(count / grains))
    }
}

/// The outermost loop inside that at `depth` whose counter runs from `count * t` to below `count * (t + 1)` in iteration `t`.
fn strips(statement: &Statement, depth: usize) -> Result<Option<(usize, i64)>> {
    let (domain, tile) = (&statement.domain, Aff::dim(depth));
    let first_tile = domain.constrain([tile.equals(0)])?;
    for (dim, counter) in (depth + 1..statement.loops.len()).map(|dim| (dim, Aff::dim(dim))) {
        let last = match first_tile.maximum(&counter) {
            Err(Error::Unbounded) => continue,
            last => last?,
        };
        let Some(count @ 2..) = last.and_then(|last| last.to_i64()?.checked_add(1)) else { continue };
        let (before, after) = (counter.less_than(&tile * count), counter.at_least((&tile + 1) * count));
        if domain.constrain([before])?.is_empty()? && domain.constrain([after])?.is_empty()? {
            return Ok(Some((dim, count)));
        }
    }
    Ok(None)
}

/// Whether each statement with strips still lies in their loop, which counts by ones.
fn has_strips(code: &Code, members: &[Member], is_in_strips: bool) -> bool {
    let strips_of = |index: usize| members.iter().find(|member| member.index == index).and_then(|member| member.strips);
    match code {
        Code::Block(codes) => codes.iter().all(|code| has_strips(code, members, is_in_strips)),
        Code::If(_, then, otherwise) => [then, otherwise].iter().all(|code| has_strips(code, members, is_in_strips)),
        Code::For(header) => {
            let is_narrowed = |it: &Member| it.strips.is_some_and(|(dim, _)| it.statement.loops[dim] == header.id);
            let is_narrowed = members.iter().any(is_narrowed);
            (!is_narrowed || header.step == 1) && has_strips(&header.body, members, is_in_strips || is_narrowed)
        }
        Code::Run(index, _) => is_in_strips || strips_of(*index).is_none(),
        Code::Tile(tile, outer) => {
            is_in_strips
                || tile.parts.iter().all(|it| strips_of(it.statement).is_none_or(|(dim, _)| dim >= outer.len()))
        }
    }
}

/// Whether no element that a grain stores is touched outside it, and what lies in no grain may be done again.
fn are_apart(scop: &Scop, header: &For, members: &[Member], grains: i64) -> Result<bool> {
    for writer in members {
        let Statement { loops, body, .. } = writer.statement;
        if writer.strips.is_none() && body.values().any(|node| node.has_effect()) {
            return Ok(false);
        }
        for (_, store) in writer.statement.accesses().filter(|(id, _)| body[*id].is_store()) {
            let owner = (header.depth..loops.len()).find(|&dim| scop.loops[loops[dim]].locals.contains(&store.array));
            let Some(grain) = writer.grain(grains) else {
                if owner.is_none() {
                    return Ok(false);
                }
                continue;
            };
            for other in members {
                let width = writer.statement.dims();
                let theirs = other.grain(grains).map(|theirs| theirs.shift_dims(width));
                for (_, access) in other.statement.accesses().filter(|(_, it)| it.array == store.array) {
                    let pairs = meetings(scop, (writer, store), (other, access), owner.unwrap_or(header.depth))?;
                    let is_apart = match &theirs {
                        None => pairs.is_empty()?,
                        Some(theirs) => {
                            pairs.constrain([grain.less_than(theirs)])?.is_empty()?
                                && pairs.constrain([grain.greater_than(theirs)])?.is_empty()?
                        }
                    };
                    if !is_apart {
                        return Ok(false);
                    }
                }
            }
        }
    }
    Ok(true)
}

/// The pairs of instances that touch one element, in the same iteration of the loops that they share up to `depth`.
fn meetings(scop: &Scop, first: (&Member, &Access), second: (&Member, &Access), depth: usize) -> Result<Set> {
    let elements = |(member, access): (&Member, &Access)| member.statement.elements(access, &scop.arrays[access.array]);
    let (ours, theirs) = (first.0.statement, second.0.statement);
    let same =
        (0..ours.common_depth(theirs).min(depth + 1)).map(|dim| Aff::dim(dim).equals(Aff::dim(ours.dims() + dim)));
    elements(first)?.apply_range(&elements(second)?.reverse())?.constrain(same)?.wrap().intersect_params(&scop.context)
}
