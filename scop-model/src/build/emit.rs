//! Puts the SCoP together.

use super::draft::Draft;
use super::graph::{LevelId, VertexId};
use super::invariants::Invariants;
use super::poly::Var;
use super::{Builder, Built, Failure};
use crate::detect::{Limit, Reason};
use crate::guard::{Guard, InvariantId};
use crate::op::Type;
use crate::{Base, Loop, LoopId, NodeKind, Provenance, Scop, Statement, Storage, Stride};
use conure_polyhedra::{Int, Name, Set, Tuple};
use cranelift_entity::PrimaryMap;
use indexmap::IndexMap;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

impl Builder<'_> {
    pub(super) fn finish(&mut self, mut draft: Draft, name: String) -> Built<Scop> {
        self.sets.clear();
        let mut provenance = Provenance::default();
        let (statements, loops) = self.statements(&mut draft, &mut provenance)?;
        let mut names = BTreeSet::new();
        for statement in &statements {
            let indices = statement.body.values().flat_map(|node| node.indices()).flat_map(|index| index.affs());
            let constraints = statement.domain.constraints()?;
            names.extend(indices.flat_map(|aff| aff.params()));
            names.extend(constraints.iter().flatten().flat_map(|constraint| constraint.aff.params()));
        }
        Limit::Parameters.check(names.len())?;
        let mut names: Vec<Name> = names.into_iter().collect();
        names.sort_by_key(|name| Invariants::named(name));
        let mut params = IndexMap::new();
        for (name, id) in names.iter().filter_map(|name| Some((name, Invariants::named(name)?))) {
            params.insert(name.clone(), self.invariant_of(&Var::Symbol(id).into(), Type::I64)?);
        }
        let context = self.context(&names, &Int::from(i64::MAX))?.remove_redundancies()?;
        let location = self.graph.levels.values().find_map(|level| self.flow.locate(self.function, level.cycle?));
        let (arrays, outputs) = (draft.arrays, draft.outputs);
        let mut scop = Scop {
            name,
            location,
            guard: Guard::default(),
            params,
            context,
            arrays,
            statements,
            loops,
            outputs,
            provenance,
        };
        let mut writer = self.write_guard(&scop.params.values().copied().collect::<Vec<_>>())?;
        map_invariants(&mut scop, &mut |id| writer.define(&self.invariants, id));
        scop.provenance.evidence = Arc::new(self.evidence(&mut writer)?);
        scop.guard = writer.guard;
        Ok(scop)
    }

    fn statements(
        &mut self,
        draft: &mut Draft,
        provenance: &mut Provenance,
    ) -> Built<(Vec<Statement>, PrimaryMap<LoopId, Loop>)> {
        let (mut statements, mut loops) = (Vec::new(), PrimaryMap::new());
        let mut loop_ids: HashMap<LevelId, LoopId> = HashMap::new();
        for (segment, sketch) in draft.layout.segments.iter().zip(std::mem::take(&mut draft.sketches)) {
            let body = sketch.finish();
            if body.is_empty() {
                continue;
            }
            let blame = |failure: Failure, block| Failure { block: failure.block.or(Some(block)), ..failure };
            let domain = self
                .final_domain(segment.head)
                .map_err(|failure| blame(failure, self.graph.vertices[segment.head].block))?;
            let Some(domain) = domain else { continue };
            let mut around: Vec<LevelId> =
                self.graph.around(segment.head).map(|x| self.graph.vertices[x].level).collect();
            around.pop();
            let mut loop_id = |level: LevelId| {
                let of_transfer = || self.function.values[segment.transfer?].location.clone();
                let location = self.graph.levels[level]
                    .cycle
                    .map_or_else(of_transfer, |cycle| self.flow.locate(self.function, cycle));
                let header = self.graph.levels[level].cycle.map(|cycle| self.flow.cycles[cycle].header);
                *loop_ids.entry(level).or_insert_with(|| loops.push(Loop { location, header, ..Loop::default() }))
            };
            let loops: Vec<LoopId> = around.into_iter().rev().map(&mut loop_id).collect();
            let domain = domain.with_tuple(Tuple::named(format!("S{}", statements.len()), loops.len()))?;
            let block = self.graph.vertices[segment.head].block;
            provenance.blocks.extend(domain.tuple().name().map(|name| (name.clone(), block)));
            statements.push(Statement { domain, loops, body });
        }
        Limit::Statements.check(statements.len())?;
        if loops.is_empty() { Err(Reason::Empty.into()) } else { Ok((statements, loops)) }
    }

    /// A domain in its simplest form, unless it is empty.
    fn final_domain(&mut self, at: VertexId) -> Built<Option<Set>> {
        let domain = self.domain(at)?;
        let context = self.context_around(&domain)?;
        if domain.intersect_params(&context)?.is_empty()? {
            return Ok(None);
        }
        let domain = if domain.disjunct_count() > 1 { domain.intersect_params(&context)?.coalesce()? } else { domain };
        let domain = domain.gist_params(&context)?;
        Limit::Disjuncts.check(domain.disjunct_count())?;
        domain.constraints()?.iter().flatten().try_for_each(|constraint| self.check_bits(&constraint.aff, at))?;
        Ok(Some(domain))
    }
}

/// Replaces every invariant that a SCoP names outside its guard.
fn map_invariants(scop: &mut Scop, replace: &mut dyn FnMut(InvariantId) -> InvariantId) {
    let mut ids: Vec<&mut InvariantId> = scop.params.values_mut().collect();
    for array in scop.arrays.values_mut() {
        let Storage::Memory { base, strides } = &mut array.storage else { continue };
        match base {
            Base::Pointer(id) | Base::Rows { table: id, .. } => ids.push(id),
            Base::Choice(options) => ids.extend(options),
        }
        ids.extend(
            strides.iter_mut().filter_map(|stride| if let Stride::Runtime(id) = stride { Some(id) } else { None }),
        );
    }
    let nodes = scop.statements.iter_mut().flat_map(|statement| statement.body.values_mut());
    ids.extend(nodes.filter_map(|node| if let NodeKind::Invariant(id) = &mut node.kind { Some(id) } else { None }));
    ids.into_iter().for_each(|id| *id = replace(*id));
}
