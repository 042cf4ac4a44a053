//! Gives blocks of a constant size to a region whose source takes that size at run time.
//!
//! The statements come with a block for [every start](super::evolution). If the size of a loop's blocks makes no difference to the
//! result, any other will do, and blocks of a constant size are affine. That takes the scalar passes and the dependences, so the
//! caller proves it, of one [`Block`] for each loop.

use super::evolution::Evolution;
use super::failure::Built;
use super::reason::Reason;
use crate::model::algebra::limits;
use crate::model::control::LevelId;
use crate::{ArrayId, LoopId, Scop, Statement};
use conure_polyhedra::{Aff, Name, Result, Set, Tuple};

/// The size that the blocks get. The planner undoes them, so it only matters to the price of the original.
const USUAL_SIZE: i64 = 32;

/// One iteration of a loop over blocks of a run-time size. The source runs it for each multiple of the size that the context allows
/// as a start, in rising order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// The loop's body. Nothing outside it touches the scalars that it writes.
    pub body: Scop,
    /// The parameter for the first element of the block, from zero.
    pub start: Name,
    /// The parameter for the most elements in a block.
    pub size: Name,
}

/// Says whether a loop over blocks computes the same with blocks of any size.
pub type BlockProver = fn(&Block) -> bool;

/// A loop whose counter is the start of a block.
struct Blocked {
    id: LoopId,
    depth: usize,
    size: Name,
    last_start: Aff,
}

impl Blocked {
    fn holds(&self, statement: &Statement) -> bool {
        statement.loops.get(self.depth) == Some(&self.id)
    }
}

/// Makes an exact model of one in which loops count the starts of blocks, or fails.
pub(super) fn fix_sizes(evolution: &mut Evolution, scop: &mut Scop, prove: BlockProver) -> Built<()> {
    let mut loops = Vec::new();
    for blocks in evolution.block_loops.clone() {
        let level = &evolution.graph[blocks.level];
        let (depth, header) = (level.depth - 1, level.cycle.map(|cycle| evolution.region.flow.cycles[cycle].header));
        let last_start = level.trips.as_ref().expect("its trips are counted").last.clone();
        let (size, last_start) =
            (evolution.facts.aff(&blocks.size)?.params().remove(0), evolution.facts.aff(&last_start)?);
        let id = scop.loops.keys().find(|&id| scop.loops[id].header == header).ok_or(Reason::TripCount)?;
        let is_named = last_start.params().iter().chain([&size]).all(|name| scop.params.contains_key(name));
        // The guard walks tables in the order of the model's iterations, which are not the original's.
        if !is_named || !evolution.tables.is_empty() || !first_block_justifies_guard(evolution, blocks.level)? {
            return Err(Reason::TripCount.into());
        }
        loops.push(Blocked { id, depth, size, last_start });
    }
    let sizes: Vec<Name> = loops.iter().map(|blocked| blocked.size.clone()).collect();
    scop.context = scop.context.project_out_params(&sizes)?.remove_redundancies()?;
    // From the inside out, as each proof takes the loops inside to have one block.
    let mut joined = scop.clone();
    for blocked in loops.iter().rev() {
        if !one_iteration(&joined, blocked)?.is_some_and(|block| prove(&block)) {
            return Err(Reason::TripCount.into());
        }
        set_size(&mut joined, blocked, None)?;
        set_size(scop, blocked, Some(USUAL_SIZE))?;
    }
    Ok(())
}

/// Whether each load or division that the guard takes from a loop is made in its first block, if in any.
fn first_block_justifies_guard(evolution: &mut Evolution, level: LevelId) -> Built<bool> {
    let points: Vec<_> = evolution.facts.invariants.iter().flat_map(|(_, it)| it.originals.clone()).collect();
    let depth = evolution.graph[level].depth - 1;
    for point in
        points.into_iter().filter(|point| evolution.survey.live().contains_key(&point.block)).collect::<Vec<_>>()
    {
        let at = evolution.graph.of_block(point.block);
        if evolution.graph.within(level, at).is_none() {
            continue;
        }
        let all = evolution.domain(at)?;
        let all = all.intersect_params(&evolution.facts.context_around(&all)?)?;
        let outer = |set: &Set| set.project_out(depth, set.dims() - depth);
        if !evolution.runs_exactly(at)? || !outer(&all)?.is_subset(&outer(&all.fix_dim(depth, 0)?)?)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The body of a loop, with parameters for its counter and those around it. `None` if more than memory ties it to the rest.
fn one_iteration(scop: &Scop, blocked: &Blocked) -> Result<Option<Block>> {
    let (inside, outside): (Vec<&Statement>, Vec<&Statement>) =
        scop.statements.iter().partition(|it| blocked.holds(it));
    let is_shared = |scalar: ArrayId| {
        scop.is_visible(scalar) || outside.iter().flat_map(|it| it.accesses()).any(|(_, access)| access.array == scalar)
    };
    let is_tied = inside.iter().flat_map(|statement| statement.body.values()).any(|node| {
        let written = node.access().filter(|_| node.is_store()).map(|access| access.array);
        let names_size = node.indices().flat_map(|index| index.affs()).any(|aff| aff.params().contains(&blocked.size));
        names_size
            || !node.time.is_empty()
            || written.is_some_and(|array| scop.arrays[array].is_scalar() && is_shared(array))
    });
    if is_tied {
        return Ok(None);
    }
    let mut body = Scop { statements: Vec::new(), outputs: Vec::new(), ..scop.clone() };
    // Later blocks may read them.
    body.provenance.temporaries.clear();
    let names: Vec<Name> = (0..=blocked.depth).map(|depth| format!("outer{depth}").into()).collect();
    let (start, size) = (names[blocked.depth].clone(), blocked.size.clone());
    let mut bounds = vec![Aff::param(start.clone()).at_most(&blocked.last_start)];
    for (name, least) in names.iter().map(|name| (name, 0)).chain([(&size, 1)]) {
        body.params.insert(name.clone(), scop.params[&size]);
        bounds.extend([Aff::param(name.clone()).at_least(least), Aff::param(name.clone()).at_most(limits::MAX_TRIPS)]);
    }
    body.context = body.context.constrain(bounds)?;
    for statement in inside {
        let dims = statement.dims() - names.len();
        let counters: Vec<Aff> = names.iter().cloned().map(Aff::param).chain((0..dims).map(Aff::dim)).collect();
        let mut statement = substituted(statement, Tuple::named(statement.name(), dims), &counters)?;
        statement.loops.drain(..names.len());
        body.statements.push(statement);
    }
    Ok(Some(Block { body, start, size }))
}

/// Has a loop count blocks of a constant size, or with `None` run once for a block that has everything.
fn set_size(scop: &mut Scop, blocked: &Blocked, size: Option<i64>) -> Result<()> {
    let name = &blocked.size;
    for statement in scop.statements.iter_mut().filter(|statement| blocked.holds(statement)) {
        let mut counters: Vec<Aff> = (0..statement.dims()).map(Aff::dim).collect();
        counters[blocked.depth] = Aff::dim(blocked.depth) * size.unwrap_or(0);
        *statement = substituted(statement, statement.tuple().clone(), &counters)?;
        let pinned = match size {
            Some(size) => Aff::param(name.clone()).equals(size),
            None => Aff::dim(blocked.depth).equals(0),
        };
        statement.domain = statement.domain.constrain([pinned])?.project_out_params(std::slice::from_ref(name))?;
    }
    scop.params.shift_remove(name);
    Ok(())
}

fn substituted(statement: &Statement, tuple: Tuple, counters: &[Aff]) -> Result<Statement> {
    let mut new = Statement { domain: statement.domain.preimage(tuple, counters)?, ..statement.clone() };
    new.body.values_mut().for_each(|node| node.map_indices(|index| index.substitute(counters)));
    Ok(new)
}
