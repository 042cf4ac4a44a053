//! Finds the outermost loops of a SCoP that belong together. The others are better off as SCoPs of their own, so that one that
//! is short or doubtful does not send its neighbours to the original.

use crate::plan::{self, PieceId, Prepared};
use crate::strategy::{self, Context, Site};
use crate::{Machine, Options};
use conure_scop_model::dependence::{Dependences, Precision};
use conure_scop_model::ir::BlockId;
use conure_scop_model::{ArrayId, LoopId, Scop};
use indexmap::{IndexMap, IndexSet};

/// In program order.
pub(crate) fn outermost(scop: &Scop) -> IndexSet<LoopId> {
    scop.statements.iter().filter_map(|statement| statement.loops.first().copied()).collect()
}

/// Whether two nests touch one array of several dimensions, without which none are fused.
pub(crate) fn share_matrices(scop: &Scop) -> bool {
    let mut users = IndexMap::<ArrayId, LoopId>::new();
    scop.accesses().filter(|(_, access)| access.subscripts.len() > 1).any(|(place, access)| {
        let nest = scop.statements[place.statement].loops.first();
        nest.is_some_and(|&nest| *users.entry(access.array).or_insert(nest) != nest)
    })
}

/// The outermost loops of each cluster that fusion makes.
pub(crate) fn fused(mapped: &Scop, options: &Options, machine: &Machine) -> plan::Result<Vec<Vec<LoopId>>> {
    let dependences = Dependences::compute(mapped, Precision::Value)?;
    let prepared = Prepared::new(mapped, &dependences)?;
    let context = Context::new(&prepared, options, machine);
    let nest = |piece: PieceId| mapped.statements[prepared.group.pieces[piece].statement].loops.first().copied();
    let clusters = strategy::fused_pieces(&Site::new(context, &prepared.group))?;
    Ok(clusters.into_iter().map(|pieces| pieces.into_iter().filter_map(nest).collect()).collect())
}

/// The outermost loops that touch each array which the scalar passes have done away with.
pub(crate) fn joined(scop: &Scop, mapped: &Scop) -> Vec<Vec<LoopId>> {
    let is_gone = |&array: &ArrayId| scop.arrays[array].dims() > 1 && mapped.accesses_to(array).next().is_none();
    let nests =
        |array| scop.accesses_to(array).filter_map(|(it, _)| scop.statements[it.statement].loops.first().copied());
    scop.arrays.keys().filter(is_gone).map(|array| nests(array).collect()).collect()
}

/// The headers of each run of loops that `fused` ties together and that holds a nest, unless one run has them all.
pub(crate) fn of(scop: &Scop, fused: &[Vec<LoopId>]) -> Option<Vec<Vec<BlockId>>> {
    let loops = outermost(scop);
    let position = |id: &LoopId| loops.get_index_of(id);
    let is_tied = |left: &LoopId, right: &LoopId| {
        let spans = |cluster: &Vec<LoopId>| {
            let positions = || cluster.iter().filter_map(position);
            positions().min().is_some_and(|first| Some(first) <= position(left)) && positions().max() >= position(right)
        };
        fused.iter().any(spans)
    };
    let loops: Vec<LoopId> = loops.iter().copied().collect();
    let runs: Vec<&[LoopId]> = loops.chunk_by(is_tied).collect();
    let is_nest = |id: &LoopId| scop.statements.iter().any(|it| it.dims() > 1 && it.loops[0] == *id);
    // Of the loops that a divided counter has become, an inner one has the header.
    let header = |id: &LoopId| {
        let mut inside = scop.statements.iter().filter(|it| it.loops.first() == Some(id)).flat_map(|it| &it.loops);
        inside.find_map(|&it| scop.loops[it].header)
    };
    let headers = |run: &[LoopId]| run.iter().filter_map(header).collect::<Vec<_>>();
    let groups: Vec<_> = runs.iter().filter(|run| run.iter().any(is_nest)).map(|run| headers(run)).collect();
    // A nest with no header is a block transfer, or straight code that was rolled up.
    (runs.len() > 1 && !groups.is_empty() && groups.iter().all(|group| !group.is_empty())).then_some(groups)
}
