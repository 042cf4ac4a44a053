//! Counts the loops of schedule trees and of generated code.

use super::{BUDGET, ScopRecord, Statistics};
use conure_passes::{Action, Reordering};
use conure_polyhedra::{Result, budget};
use conure_scop_model::dependence::{Dependences, Parallelism, Precision};
use conure_scop_model::program::Code;
use conure_scop_model::{LoopId, LoopKind, Scop, Statement};
use indexmap::IndexSet;

/// The size of a SCoP's schedule tree, in which each chain of perfectly nested loops is a band.
#[derive(Clone, Copy, Default)]
pub(super) struct Tree {
    pub bands: usize,
    pub members: usize,
    pub coincident: usize,
    pub permutable: usize,
    pub filters: usize,
    pub extensions: usize,
}

impl Tree {
    pub fn new(scop: &Scop, dependences: &Dependences, extensions: usize) -> Result<Tree> {
        let mut tree = Tree { extensions, ..Tree::default() };
        tree.add(scop, dependences, &scop.statements, 0).map(|()| tree)
    }

    fn add(&mut self, scop: &Scop, dependences: &Dependences, statements: &[Statement], depth: usize) -> Result<()> {
        let children: Vec<&[Statement]> = statements.chunk_by(|a, b| a.common_depth(b) > depth).collect();
        self.filters += if children.len() > 1 { children.len() } else { 0 };
        for child in children.into_iter().filter(|child| child[0].loops.len() > depth) {
            let end = child[0].common_depth(&child[child.len() - 1]);
            let band = &child[0].loops[depth..end];
            let is_inside = |statement: usize| scop.statements[statement].loops.get(depth) == Some(&band[0]);
            let mut is_permutable = band.len() > 1;
            for dependence in dependences
                .iter()
                .filter(|dependence| is_inside(dependence.source.statement) && is_inside(dependence.sink.statement))
            {
                let open = dependence.pairs.constrain((0..depth).map(|outer| dependence.distance(outer).equals(0)))?;
                for member in depth..end {
                    is_permutable =
                        is_permutable && open.constrain([dependence.distance(member).less_than(0)])?.is_empty()?;
                }
            }
            for &id in band {
                self.coincident += usize::from(dependences.carried_by(scop, id)?.is_empty());
            }
            (self.bands, self.members) = (self.bands + 1, self.members + band.len());
            self.permutable += usize::from(is_permutable);
            self.add(scop, dependences, child, end)?;
        }
        Ok(())
    }
}

/// A loop of a program.
struct For {
    id: LoopId,
    is_innermost: bool,
    outer: Vec<LoopId>,
}

/// The loops of a program, and how many conditions it has.
fn outline(scop: &Scop, code: &Code, outer: &[LoopId], loops: &mut Vec<For>) -> usize {
    match code {
        Code::Block(codes) => codes.iter().map(|code| outline(scop, code, outer, loops)).sum(),
        Code::If(_, then, otherwise) => 1 + outline(scop, then, outer, loops) + outline(scop, otherwise, outer, loops),
        Code::For(header) => {
            let before = loops.len();
            let conditions = outline(scop, &header.body, &[outer, &[header.id]].concat(), loops);
            loops.push(For { id: header.id, is_innermost: loops.len() == before, outer: outer.to_vec() });
            conditions
        }
        Code::Tile(tile, _) => {
            let all = tile.parts.first().map_or(&[][..], |part| &scop.statements[part.statement].loops);
            let inner_loop = |depth: usize| For {
                id: all[depth],
                is_innermost: depth + 1 == all.len(),
                outer: all[..depth].to_vec(),
            };
            loops.extend((all.len().saturating_sub(tile.loops.len())..all.len()).map(inner_loop));
            0
        }
        _ => 0,
    }
}

/// The new code of a SCoP.
struct Program<'a> {
    record: &'a ScopRecord,
    scop: &'a Scop,
    loops: Vec<For>,
    conditions: usize,
    parallel: IndexSet<LoopId>,
    reducing: IndexSet<LoopId>,
}

pub(super) fn count_code(all: &mut Statistics, scops: &[&ScopRecord]) {
    let mut programs = Vec::new();
    for (nest, new) in scops.iter().filter_map(|nest| Some((nest, nest.optimized.as_ref()?))) {
        let (mut loops, mut parallel, mut reducing) = (Vec::new(), IndexSet::new(), IndexSet::new());
        let conditions = outline(&new.scop, &new.checked.first().code, &[], &mut loops);
        _ = budget::with(BUDGET, || -> Result<()> {
            let in_place = || Dependences::compute(&new.scop, Precision::Value);
            let dependences = nest.journal.reordering.as_ref().map_or_else(in_place, Reordering::new_dependences)?;
            for For { id, .. } in &loops {
                if dependences.carried_by(&new.scop, *id)?.is_empty() {
                    parallel.insert(*id);
                }
            }
            // Reductions are told by their nodes, so by the dependences of the new statements themselves.
            let dependences = in_place()?;
            for For { id, .. } in &loops {
                if !parallel.contains(id) && dependences.parallelism(&new.scop, *id)? == Parallelism::ReductionParallel
                {
                    reducing.insert(*id);
                }
            }
            Ok(())
        });
        programs.push(Program { record: nest, scop: &new.scop, loops, conditions, parallel, reducing });
    }
    let count = |Program { loops, .. }: &Program, is_wanted: &dyn Fn(&For) -> bool| {
        loops.iter().filter(|header| is_wanted(header)).count()
    };
    let is_threaded = |scop: &Scop, header: &For| {
        let kind = scop.loops[header.id].kind;
        kind.threads_from().is_some() || kind.is_on_gpu()
    };
    let is_vector = |scop: &Scop, header: &For| {
        let kinds = header.outer.iter().chain([&header.id]).map(|&id| scop.loops[id].kind);
        header.is_innermost
            && kinds.into_iter().any(|kind| {
                kind == LoopKind::Independent || matches!(kind, LoopKind::RegisterTile(tile) if tile.width > 1)
            })
    };
    let is_beneficial = |nest: &ScopRecord| {
        nest.optimized.as_ref().is_some_and(|new| new.gain > 1.0 || new.actions.contains(&Action::Imported))
    };
    all.group("ast", &programs)
        .sum("scops_processed", |_| true)
        .sum("affine_loops_processed", |program| program.record.loops())
        .sum("boxed_loops_processed", |_| false)
        .sum("scops_beneficial", |program| is_beneficial(program.record))
        .sum(
            "affine_loops_beneficial",
            |program| if is_beneficial(program.record) { program.record.loops() } else { 0 },
        )
        .sum("boxed_loops_beneficial", |_| false)
        .sum("for_loops", |program| program.loops.len())
        .sum("parallel_loops", |program| count(program, &|header| program.parallel.contains(&header.id)))
        .sum("innermost_parallel_loops", |program| {
            count(program, &|header| header.is_innermost && program.parallel.contains(&header.id))
        })
        .sum("outermost_parallel_loops", |program| {
            count(program, &|header| {
                program.parallel.contains(&header.id) && !header.outer.iter().any(|id| program.parallel.contains(id))
            })
        })
        .sum("reduction_parallel_loops", |program| count(program, &|header| program.reducing.contains(&header.id)))
        .sum("loops_executed_in_parallel", |program| count(program, &|header| is_threaded(program.scop, header)))
        .sum("if_conditions", |program| program.conditions);
    all.group("codegen", &programs).sum("scops_processed", |_| true);
    programs.retain(|program| program.record.generated().is_some());
    all.group("codegen", &programs)
        .sum("scops_generated", |_| true)
        .sum("scops_offloaded", |program| program.scop.is_on_gpu())
        .sum("gpu_kernels", |program| {
            let offload = program.record.generated().and_then(|new| new.checked.first().offload.as_ref());
            offload.map_or(0, |offload| offload.kernels.len())
        })
        .sum("affine_loops", |program| program.record.loops())
        .sum("boxed_loops", |_| false)
        .sum("sequential_loops", |program| {
            count(program, &|header| !is_threaded(program.scop, header) && !is_vector(program.scop, header))
        })
        .sum("parallel_loops", |program| count(program, &|header| is_threaded(program.scop, header)))
        .sum("vector_loops", |program| count(program, &|header| is_vector(program.scop, header)))
        .sum("if_conditions", |program| program.conditions);
}
