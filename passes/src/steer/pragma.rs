//! Applies loop pragmas, inner loops first. Each result goes to the checker, and a refused one becomes a warning.
//!
//! What LLVM does well by itself stays in the loop's attributes for it: vectorizing an innermost loop, and unrolling
//! one by a count, which must come after that.

use super::attributes::{self, Request};
use super::nest::{self, Leaf, Nest};
use crate::check::{self, CheckError};
use crate::{Action, Machine, Warning, edit};
use conure_polyhedra::{Aff, Result, Set};
use conure_scop_model::dependence::Dependences;
use conure_scop_model::source::LoopAttribute;
use conure_scop_model::{Loop, LoopId, LoopKind, Scop};
use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};

/// The most statements that copying a loop's body may give. Larger factors are left to LLVM.
const MAX_COPIES: u64 = 64;
/// The widest vector that a pragma may ask for.
const MAX_WIDTH: u64 = 1024;

/// The loops that a SCoP's pragmas ask for.
pub(super) struct Followed {
    pub nests: Vec<Nest>,
    pub actions: IndexSet<Action>,
    pub warnings: Vec<Warning>,
}

enum Outcome {
    /// These loops take the loop's place.
    Done(Vec<Nest>, Action),
    LeftToLlvm,
    Refused(String),
}

struct Follower<'a> {
    scop: &'a Scop,
    dependences: &'a Dependences,
    machine: &'a Machine,
    result: Followed,
}

pub(super) fn follow(scop: &Scop, dependences: &Dependences, machine: &Machine) -> Result<Followed> {
    let result = Followed { nests: nest::nests_of(scop)?, actions: IndexSet::new(), warnings: Vec::new() };
    let mut follower = Follower { scop, dependences, machine, result };
    follower.visit(&[])?;
    Ok(follower.result)
}

/// What the loop at `path` holds.
fn inside<'a>(nests: &'a mut Vec<Nest>, path: &[usize]) -> Option<&'a mut Vec<Nest>> {
    path.iter().try_fold(nests, |nests, &at| match nests.get_mut(at)? {
        Nest::Loop(_, inside) => Some(inside),
        Nest::Leaf(_) => None,
    })
}

fn replaced(nests: &[Nest], path: &[usize], at: usize, new: Vec<Nest>) -> Vec<Nest> {
    let mut nests = nests.to_vec();
    inside(&mut nests, path).map(|siblings| siblings.splice(at..=at, new));
    nests
}

impl Follower<'_> {
    /// Follows the pragmas of the loops inside the one at `path`, and their follow-ups.
    fn visit(&mut self, path: &[usize]) -> Result<()> {
        let mut at = 0;
        while let Some(nest) = inside(&mut self.result.nests, path).and_then(|siblings| siblings.get(at)) {
            if matches!(nest, Nest::Loop(..)) {
                self.visit(&[path, &[at]].concat())?;
            }
            at += usize::from(!self.step(path, at)?);
        }
        Ok(())
    }

    /// Settles one request of a loop. Returns whether it had any.
    fn step(&mut self, path: &[usize], at: usize) -> Result<bool> {
        let nest = inside(&mut self.result.nests, path).and_then(|siblings| siblings.get(at).cloned());
        let Some(Nest::Loop(header, body)) = nest else { return Ok(false) };
        for request in attributes::requests(&header) {
            let complaint = match self.transform(request, &header, &body, path.len())? {
                Outcome::LeftToLlvm if request == Request::UnrollFully => continue,
                Outcome::LeftToLlvm => return Ok(false),
                Outcome::Refused(complaint) => complaint,
                Outcome::Done(new, action) => {
                    let mut nests = replaced(&self.result.nests, path, at, new);
                    match check::check_schedule(self.scop, self.dependences, &nest::realize(self.scop, &nests)?) {
                        Err(CheckError::Illegal(complaint)) => complaint,
                        Err(CheckError::Undecided(error)) => return Err(error),
                        Ok(()) => {
                            forget_claims(&mut nests);
                            self.result.nests = nests;
                            self.result.actions.insert(action);
                            return Ok(true);
                        }
                    }
                }
            };
            let message = format!("the pragma `{}` is not applied: {complaint}", request.stem());
            let warning = Warning { location: header.location.clone(), message };
            self.result.warnings.extend((!self.result.warnings.contains(&warning)).then_some(warning));
            self.result.nests =
                replaced(&self.result.nests, path, at, vec![Nest::Loop(request.removed_from(&header), body)]);
            return Ok(true);
        }
        Ok(false)
    }

    fn transform(&self, request: Request, header: &Loop, body: &[Nest], depth: usize) -> Result<Outcome> {
        let is_innermost = body.iter().all(|nest| matches!(nest, Nest::Leaf(_)));
        let most_copies = MAX_COPIES / nest::leaves(body).len().max(1) as u64;
        match request {
            Request::UnrollFully => self.unroll_fully(header, body, depth, most_copies),
            Request::Distribute => self.distribute(header, body, depth),
            Request::Vectorize(_) if is_innermost => Ok(Outcome::LeftToLlvm),
            Request::Vectorize(Some(width)) if width > MAX_WIDTH => Ok(Outcome::LeftToLlvm),
            Request::Vectorize(width) => self.vectorize_outer(header, body, depth, width),
            Request::Unroll(count) | Request::Jam(count) if count > most_copies => Ok(Outcome::LeftToLlvm),
            Request::Unroll(_) if is_innermost && request.follow_ups(header, "unrolled").is_none() => {
                Ok(Outcome::LeftToLlvm)
            }
            Request::Unroll(count) => {
                let strips = Strips::new(body, depth, count)?;
                let copies = (0..count).map(|offset| strips.copy(&strips.full, offset)).collect::<Result<Vec<_>>>()?;
                let loops = [("unrolled", copies.concat()), ("remainder", strips.rest)];
                Ok(Outcome::Done(results(request, header, loops), Action::Unrolled))
            }
            Request::Jam(count) => {
                let strips = Strips::new(body, depth, count)?;
                let mut jammed = map_runs(&strips.full, &|run| {
                    Ok((0..count).map(|offset| strips.copy(run, offset)).collect::<Result<Vec<_>>>()?.concat())
                })?;
                let mut rest = strips.rest.clone();
                for (nests, role) in [(&mut jammed, "inner"), (&mut rest, "remainder_inner")] {
                    for nest in nests {
                        if let (Nest::Loop(inner, _), Some(given)) = (nest, request.follow_ups(header, role)) {
                            inner.attributes = given;
                        }
                    }
                }
                Ok(Outcome::Done(
                    results(request, header, [("outer", jammed), ("remainder_outer", rest)]),
                    Action::Jammed,
                ))
            }
        }
    }

    fn unroll_fully(&self, header: &Loop, body: &[Nest], depth: usize, most_copies: u64) -> Result<Outcome> {
        let mut is_bounded = false;
        for first in nest::bounds(body, depth)?.0 {
            let Some(trips) = nest::most_trips(body, depth, &first, &self.scop.context, 1 << 16)? else { continue };
            is_bounded = true;
            if trips as u64 <= most_copies {
                let copy = |offset| {
                    nest::map_leaves(body, &mut |leaf| {
                        let mut old = edit::counters(leaf.domain.dims() - 1);
                        old.insert(depth, &first + offset);
                        leaf.reindexed(old.len() - 1, &old).map(Some)
                    })
                };
                return Ok(Outcome::Done((0..trips).map(copy).collect::<Result<Vec<_>>>()?.concat(), Action::Unrolled));
            }
        }
        let insists = header.attributes.iter().any(|attribute| attribute.name == "llvm.loop.unroll.full");
        Ok(match is_bounded || !insists {
            true => Outcome::LeftToLlvm,
            false => Outcome::Refused("the trip count has no constant bound".into()),
        })
    }

    /// A SCoP of just one loop and those around it, with the dependences that the latter leave unordered.
    fn isolate(&self, body: &[Nest], depth: usize) -> Result<(Scop, Dependences, LoopId)> {
        let nests = (0..=depth).fold(body.to_vec(), |inside, _| vec![Nest::Loop(Loop::default(), inside)]);
        let scheduled = nest::realize(self.scop, &nests)?;
        let mut inner = Vec::new();
        for mut dependence in super::carry_over(self.dependences, &scheduled)?.iter().cloned() {
            dependence.pairs =
                dependence.pairs.constrain((0..depth).map(|outer| dependence.distance(outer).equals(0)))?;
            inner.extend((!dependence.pairs.is_empty()?).then_some(dependence));
        }
        Ok((scheduled.scop, inner.into_iter().collect(), LoopId::from_u32(depth as u32)))
    }

    /// Gives each cycle of dependences among the statements a loop of its own.
    fn distribute(&self, header: &Loop, body: &[Nest], depth: usize) -> Result<Outcome> {
        let runs =
            |leaf: &Leaf| Ok((!leaf.domain.intersect_params(&self.scop.context)?.is_empty()?).then(|| leaf.clone()));
        let body = nest::map_leaves(body, &mut { runs })?;
        let (scop, dependences, id) = self.isolate(&body, depth)?;
        let mut graph = DiGraph::new();
        scop.statements.iter().for_each(|_| _ = graph.add_node(()));
        for dependence in dependences.iter() {
            graph.update_edge(
                NodeIndex::new(dependence.source.statement),
                NodeIndex::new(dependence.sink.statement),
                (),
            );
        }
        let components = crate::graph::components(&graph);
        if components.len() < 2 {
            let backward = dependences.iter().find(|own| own.source.statement > own.sink.statement);
            return Ok(Outcome::Refused(backward.map_or("the loop holds one statement".into(), |own| {
                format!("the dependence on {} ties its statements into a cycle", scop.arrays[own.array].name)
            })));
        }
        let carried = dependences.carried_by(&scop, id)?;
        let mut loops = Vec::new();
        for members in components {
            let mut indices = 0..;
            let own = nest::map_leaves(&body, &mut |leaf| {
                Ok(indices.next().filter(|index| members.contains(index)).map(|_| leaf.clone()))
            })?;
            let is_sequential = carried
                .iter()
                .any(|(own, ..)| members.contains(&own.source.statement) && members.contains(&own.sink.statement));
            loops.push((if is_sequential { "sequential" } else { "coincident" }, own));
        }
        Ok(Outcome::Done(results(Request::Distribute, header, loops), Action::Distributed))
    }

    /// Cuts a loop into strips, and moves the loop within a strip innermost.
    fn vectorize_outer(&self, header: &Loop, body: &[Nest], depth: usize, width: Option<u64>) -> Result<Outcome> {
        let accesses = nest::leaves(body).into_iter().flat_map(|leaf| self.scop.statements[leaf.statement].accesses());
        let widest = accesses.map(|(_, access)| self.scop.arrays[access.array].element.bytes()).max().unwrap_or(8);
        let width = width.unwrap_or((self.machine.vector_bytes / widest.max(1)).max(2).into());
        let strips = Strips::new(body, depth, width)?;
        let attributes = vec![LoopAttribute::integer("llvm.loop.vectorize.width", 32, width)];
        let lanes =
            Loop { kind: LoopKind::Independent, attributes, location: header.location.clone(), ..Loop::default() };
        let full = map_runs(&strips.full, &|run| {
            let in_lanes = nest::map_leaves(run, &mut |leaf| {
                let lane = Aff::dim(leaf.domain.dims());
                let mut new = leaf.reindexed(leaf.domain.dims() + 1, &strips.counters(leaf, &lane))?;
                new.domain = new.domain.constrain([lane.at_least(0), lane.less_than(width as i64)])?;
                Ok(Some(new))
            })?;
            Ok(vec![Nest::Loop(lanes.clone(), in_lanes)])
        })?;
        let loops = [("vectorized", full), ("epilogue", strips.rest)];
        Ok(Outcome::Done(results(Request::Vectorize(None), header, loops), Action::Vectorized))
    }
}

/// The loops that a transformation leaves, each from its role and its body.
fn results<'a>(request: Request, header: &Loop, loops: impl IntoIterator<Item = (&'a str, Vec<Nest>)>) -> Vec<Nest> {
    let filled = loops.into_iter().filter(|(_, body)| !body.is_empty());
    filled.map(|(role, body)| Nest::Loop(request.result(header, role), body)).collect()
}

/// Replaces each run of adjacent statements.
fn map_runs(nests: &[Nest], change: &dyn Fn(&[Nest]) -> Result<Vec<Nest>>) -> Result<Vec<Nest>> {
    let mut changed = Vec::new();
    for run in nests.chunk_by(|a, b| matches!((a, b), (Nest::Leaf(_), Nest::Leaf(_)))) {
        match run {
            [Nest::Loop(header, inside)] => changed.push(Nest::Loop(header.clone(), map_runs(inside, change)?)),
            _ => changed.extend(change(run)?),
        }
    }
    Ok(changed)
}

/// Later transformations may make a claim false, so the parallel loops are found anew at the end.
fn forget_claims(nests: &mut [Nest]) {
    for nest in nests {
        if let Nest::Loop(header, inside) = nest {
            header.kind = LoopKind::Sequential;
            forget_claims(inside);
        }
    }
}

/// A loop's iterations, in groups of one size.
struct Strips {
    depth: usize,
    size: i64,
    /// The counter's value at the start of strip 0.
    first: Aff,
    /// The body for the iterations in whole strips.
    full: Vec<Nest>,
    /// The body for those after the last whole strip.
    rest: Vec<Nest>,
}

impl Strips {
    fn new(body: &[Nest], depth: usize, size: u64) -> Result<Strips> {
        let (size, (lower, upper)) = (size as i64, nest::bounds(body, depth)?);
        let first = lower.into_iter().next().unwrap_or_default();
        let ends: Vec<Aff> = upper.iter().map(|last| (last - &first + 1).floor_div(size) * size + &first).collect();
        let before_rest = |domain: &Set| domain.constrain(ends.iter().map(|end| Aff::dim(depth).less_than(end)));
        let part = |is_full: bool| {
            nest::map_leaves(body, &mut |leaf| {
                let full = before_rest(&leaf.domain)?;
                let domain = if is_full { full } else { leaf.domain.subtract(&full)?.coalesce()? };
                Ok((!domain.is_empty()?).then(|| Leaf { domain, ..leaf.clone() }))
            })
        };
        Ok(Strips { depth, size, full: part(true)?, rest: part(false)?, first })
    }

    /// A leaf's counters, when that of the loop numbers the strips.
    fn counters(&self, leaf: &Leaf, offset: &Aff) -> Vec<Aff> {
        let mut old = edit::counters(leaf.domain.dims());
        old[self.depth] = Aff::dim(self.depth) * self.size + &self.first + offset;
        old
    }

    /// A part of the full body, for the iteration at `offset` in each strip.
    fn copy(&self, nests: &[Nest], offset: u64) -> Result<Vec<Nest>> {
        let offset = Aff::constant(offset as i64);
        nest::map_leaves(nests, &mut |leaf| leaf.reindexed(leaf.domain.dims(), &self.counters(leaf, &offset)).map(Some))
    }
}
