//! Tells the guard's checker what the model knows of the region's control.

use super::moments::moments;
use super::writer::Writer;
use crate::guard::InvariantId;
use crate::guard::evidence::{Evidence, Instances, Original};
use crate::ir::BlockId;
use crate::model::algebra::{Poly, Term, Var};
use crate::model::control::VertexId;
use crate::model::evolution::Evolution;
use crate::model::facts::{Facts, Invariants, SureRows};
use crate::model::failure::{Built, Recover};
use crate::model::memory::{Memory, guard_column};
use conure_polyhedra::{Aff, Constraint, Set, Tuple};

pub fn evidence(evolution: &mut Evolution, memory: &Memory, writer: &mut Writer) -> Built<Evidence> {
    let live = evolution.survey.live().iter().map(|(&block, targets)| (block, targets.clone())).collect();
    let mut evidence = Evidence { live, stages: std::mem::take(&mut writer.stages), ..Evidence::default() };
    for stage in &mut evidence.stages {
        stage.unchanged = stage.unchanged.iter().filter_map(|id| writer.numbers.get(id)).copied().collect();
    }
    let mut blocks: Vec<BlockId> = Vec::new();
    for (&id, &number) in &writer.numbers {
        if !evolution.facts.invariants[id].originals.is_empty() {
            blocks.extend(evolution.facts.invariants[id].originals.iter().map(|point| point.block));
            evidence.originals.insert(number, original(evolution, id)?);
        }
    }
    if evidence.stages.len() > 1 {
        let writes = memory.writes().iter().filter_map(|write| evolution.region.value(write.source).block);
        blocks.extend(writes.chain(evolution.survey.checks()));
        for block in blocks {
            let at = evolution.graph.of_block(block);
            let nesting = evolution.graph.nesting(at).into_iter().map(|vertex| vertex.as_u32() as usize).collect();
            evidence.blocks.insert(block, Instances { domain: evolution.domain(at)?, nesting });
        }
    }
    for SureRows { field, rows } in evolution.tables.take_sure_rows() {
        let column = guard_column(evolution, &field)?;
        let Some(&start) = writer.numbers.get(&column.start) else { continue };
        let known = evidence.rows.entry((start, column.pitch)).or_insert(Set::empty(Tuple::anonymous(1)));
        *known = known.union(&rows)?.coalesce()?;
    }
    let parameters = writer.numbers.iter().filter(|(id, _)| evolution.facts.invariants[**id].is_parameter);
    evidence.parameters = parameters.map(|(&id, &number)| (number, Invariants::parameter_name(id).into())).collect();
    evidence.identities = untested_constraints(&evolution.facts);
    Ok(evidence)
}

fn original(evolution: &mut Evolution, id: InvariantId) -> Built<Original> {
    let points = evolution.facts.invariants[id].originals.clone();
    let (mut starts, mut done_by) = (vec![VertexId::ENTRY], Vec::new());
    for moment in moments(evolution, &points)?.into_iter().flat_map(|(moments, _)| moments) {
        starts.extend(evolution.anchor(moment.start)?.into_iter().chain([moment.start]));
        done_by.push((evolution.domain(moment.start)?, evolution.graph.point(moment.done())));
    }
    let mut sure_blocks = Vec::new();
    for start in starts {
        if !evolution.runs_exactly(start)? {
            if let Some(tested) = evolution.first_run(start).cloned() {
                let parameters = evolution.facts.restrict(&Set::universe(Tuple::anonymous(0)), &tested)?;
                sure_blocks.push((evolution.graph[start].block, parameters));
            }
            continue;
        }
        // A loop runs once even before its trip count is known to be positive.
        let at_once = evolution.runs_at_once(start)?;
        let at_once = evolution.facts.restrict(&Set::universe(Tuple::anonymous(0)), &at_once).if_affine()?;
        let sets = at_once.into_iter().chain([evolution.domain(start)?.params()?]);
        sure_blocks.extend(sets.map(|parameters| (evolution.graph[start].block, parameters)));
    }
    Ok(Original { points, is_entry: evolution.tables.is_first_entry(id), sure_blocks, done_by })
}

/// What holds of the parameters with no test.
fn untested_constraints(facts: &Facts) -> Vec<Constraint> {
    let mut identities = facts.identities().to_vec();
    for (id, invariant) in facts.invariants.iter().filter(|(_, invariant)| invariant.is_parameter) {
        let (this, range) = (Poly::from(Var::Symbol(id)), &invariant.range);
        let ends = [&this - Poly::constant(&range.low), Poly::constant(&range.high) - &this];
        identities.extend(ends.into_iter().zip(&invariant.narrowed_by).filter(|end| end.1.is_none()).map(|end| end.0));
    }
    let constraint = |poly: &Poly| {
        let mut sum = Aff::constant(poly.constant_term());
        for Term { monomial, coefficient } in poly.without_constant().terms() {
            let &[Var::Symbol(id)] = monomial.as_slice() else { return None };
            sum = sum + Aff::param(Invariants::parameter_name(id)) * coefficient;
        }
        Some(sum.at_least(0))
    };
    identities.iter().filter_map(constraint).collect()
}
