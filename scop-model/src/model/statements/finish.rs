//! Gives the finished bodies their domains and loops.

use super::draft::Draft;
use crate::model::control::{LevelId, VertexId};
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Failure};
use crate::model::reason::{Limit, Reason};
use crate::{Loop, LoopId, Provenance, Statement};
use conure_polyhedra::{Set, Tuple};
use cranelift_entity::PrimaryMap;
use std::collections::HashMap;

impl Draft {
    pub fn statements(
        &mut self,
        evolution: &mut Evolution,
        provenance: &mut Provenance,
    ) -> Built<(Vec<Statement>, PrimaryMap<LoopId, Loop>)> {
        let (mut statements, mut loops) = (Vec::new(), PrimaryMap::new());
        let mut loop_ids: HashMap<LevelId, LoopId> = HashMap::new();
        for (id, segment) in &self.layout.segments {
            let body = std::mem::take(&mut self.sketches[id]).finish();
            if body.is_empty() {
                continue;
            }
            let blame = |failure: Failure, block| Failure { block: failure.block.or(Some(block)), ..failure };
            let domain = final_domain(evolution, segment.head)
                .map_err(|failure| blame(failure, evolution.graph[segment.head].block))?;
            let Some(domain) = domain else { continue };
            let mut around: Vec<LevelId> =
                evolution.graph.around(segment.head).map(|x| evolution.graph[x].level).collect();
            around.pop();
            let mut loop_id = |level: LevelId| {
                let of_transfer = || evolution.region.value(segment.transfer?).location.clone();
                let location = evolution.graph[level]
                    .cycle
                    .map_or_else(of_transfer, |cycle| evolution.region.flow.locate(evolution.region.function, cycle));
                let header = evolution.graph[level].cycle.map(|cycle| evolution.region.flow.cycles[cycle].header);
                *loop_ids.entry(level).or_insert_with(|| loops.push(Loop { location, header, ..Loop::default() }))
            };
            let loops: Vec<LoopId> = around.into_iter().rev().map(&mut loop_id).collect();
            let domain = domain.with_tuple(Tuple::named(format!("S{}", statements.len()), loops.len()))?;
            let block = evolution.graph[segment.head].block;
            provenance.blocks.extend(domain.tuple().name().map(|name| (name.clone(), block)));
            statements.push(Statement { domain, loops, body });
        }
        Limit::Statements.check(statements.len())?;
        if loops.is_empty() { Err(Reason::Empty.into()) } else { Ok((statements, loops)) }
    }
}

/// A domain in its simplest form, unless it is empty.
fn final_domain(evolution: &mut Evolution, at: VertexId) -> Built<Option<Set>> {
    let domain = evolution.domain(at)?;
    let context = evolution.facts.context_around(&domain)?;
    if domain.intersect_params(&context)?.is_empty()? {
        return Ok(None);
    }
    let domain = if domain.disjunct_count() > 1 { domain.intersect_params(&context)?.coalesce()? } else { domain };
    let domain = domain.gist_params(&context)?;
    Limit::Disjuncts.check(domain.disjunct_count())?;
    domain.constraints()?.iter().flatten().try_for_each(|constraint| evolution.check_bits(&constraint.aff, at))?;
    Ok(Some(domain))
}
