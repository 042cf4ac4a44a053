//! Writes out the guard, with each test as early as it can go, and puts the SCoP together.

use super::condition::Condition;
use super::draft::Draft;
use super::graph::{LevelId, VertexId};
use super::invariants::{Invariants, test_formula};
use super::poly::{Poly, Var};
use super::{Builder, Built, Failure};
use crate::detect::{Limit, Reason};
use crate::guard::{Assumption, Definition, Formula, Guard, InvariantId, Step};
use crate::ir::BlockId;
use crate::op::Type;
use crate::{Base, Loop, LoopId, NodeKind, Provenance, Scop, Statement, Storage, Stride};
use conure_polyhedra::{Int, Name, Set, Tuple};
use cranelift_entity::PrimaryMap;
use indexmap::IndexMap;
use std::collections::{BTreeSet, HashMap};

/// A step of the guard that is waiting for its invariants.
struct Pending {
    step: Step,
    /// The block whose dead end it rules out.
    block: Option<BlockId>,
}

/// A guard being written. Invariants get new numbers, as many are never needed.
struct Writer {
    guard: Guard,
    definitions: PrimaryMap<InvariantId, (Definition, Type)>,
    /// The invariants that may trap and are not defined yet.
    risky: BTreeSet<InvariantId>,
    numbers: HashMap<InvariantId, InvariantId>,
}

impl Writer {
    fn is_ready(&self, id: InvariantId) -> bool {
        self.numbers.contains_key(&id) || !self.risky.contains(&id) && self.has_ready_inputs(id)
    }

    fn has_ready_inputs(&self, id: InvariantId) -> bool {
        Step::Define(id, self.definitions[id].0.clone()).inputs().into_iter().all(|input| self.is_ready(input))
    }

    /// The new number of an invariant, which is defined here unless it has been.
    fn define(&mut self, id: InvariantId) -> InvariantId {
        if let Some(&number) = self.numbers.get(&id) {
            return number;
        }
        let (mut definition, ty) = self.definitions[id].clone();
        definition.map_inputs(&mut |input| self.define(input));
        let number = self.guard.invariants.push(ty);
        self.guard.steps.push(Step::Define(number, definition));
        self.numbers.insert(id, number);
        self.risky.remove(&id);
        number
    }

    fn can_write(&self, step: &Step) -> bool {
        step.inputs().into_iter().all(|id| self.is_ready(id))
    }

    fn write(&mut self, mut step: Step) {
        step.map_inputs(&mut |id| self.define(id));
        self.guard.steps.push(step);
    }

    fn write_ready(&mut self, pending: &mut Vec<Pending>) {
        let ready: Vec<_> = pending.extract_if(.., |test| self.can_write(&test.step)).collect();
        ready.into_iter().for_each(|test| self.write(test.step));
    }
}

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
        map_invariants(&mut scop, &mut |id| writer.define(id));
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

    fn write_guard(&mut self, params: &[InvariantId]) -> Built<Writer> {
        let risky: Vec<InvariantId> =
            self.invariants.table.keys().filter(|&id| !self.invariants[id].blocks.is_empty()).collect();
        let mut conditions = Vec::new();
        for &id in &risky {
            conditions.push(self.when_computed(id)?);
        }
        let mut pending = self.pending_tests()?;
        let definitions =
            self.invariants.table.values().map(|invariant| (invariant.definition.clone(), invariant.ty)).collect();
        let mut writer = Writer {
            guard: Guard::default(),
            definitions,
            risky: risky.iter().copied().collect(),
            numbers: HashMap::new(),
        };
        for (&id, condition) in risky.iter().zip(conditions) {
            if let Definition::Apply { when, .. } | Definition::Load { when, .. } = &mut writer.definitions[id].0 {
                *when = if condition.is_true() { None } else { Some(test_formula(&condition)?) };
            }
        }
        let mut scans = std::mem::take(&mut self.tables.steps);
        let rank = |block: Option<BlockId>| block.map_or(usize::MAX, |block| self.flow.rank[block]);
        let rank_of = |id: InvariantId| self.invariants[id].blocks.iter().map(|&block| self.flow.rank[block]).min();
        loop {
            // The test of sizes that the passes add goes right behind its parameters.
            for &id in params {
                writer.is_ready(id).then(|| writer.define(id));
            }
            writer.write_ready(&mut pending);
            // A failed check would have kept the original from getting any further.
            let checks = pending.iter().map(|test| test.block).chain(scans.iter().map(|scan| scan.block));
            let checked = checks.map(rank).min().unwrap_or(usize::MAX);
            let loads = writer.risky.iter().filter(|&&id| writer.has_ready_inputs(id));
            let load = loads.filter_map(|&id| Some((rank_of(id)?, id))).min().filter(|load| load.0 <= checked);
            let ready = scans.iter().enumerate().filter(|(_, scan)| writer.can_write(&scan.step));
            let scan =
                ready.map(|(position, scan)| (rank(scan.after), position)).min().filter(|scan| scan.0 <= checked);
            match (load, scan) {
                (Some(load), _) if scan.is_none_or(|scan| load.0 <= scan.0) => _ = writer.define(load.1),
                (_, Some(scan)) => writer.write(scans.remove(scan.1).step),
                _ => break,
            }
        }
        match writer.risky.first() {
            Some(&id) => Err(self.unsafe_invariant(id)),
            None if scans.is_empty() && self.are_tables_settled() => Ok(writer),
            None => Err(Reason::UnsafeInvariant.into()),
        }
    }

    fn unsafe_invariant(&self, id: InvariantId) -> Failure {
        let blame = |origin| Failure::at(Reason::UnsafeInvariant, self.function, origin);
        self.invariants[id].origin.map_or(Reason::UnsafeInvariant.into(), blame)
    }

    /// Exactly when the original computes an invariant that may trap.
    fn when_computed(&mut self, id: InvariantId) -> Built<Condition> {
        let mut blocks = self.invariants[id].blocks.clone();
        blocks.retain(|block| self.live.contains_key(block));
        let (mut sure, mut possible) = (Condition::FALSE, Condition::FALSE);
        for &block in &blocks {
            if blocks.iter().any(|&other| other != block && self.flow.dominates(other, block)) {
                continue;
            }
            let at = self.graph.of_block(block);
            let group: Vec<VertexId> = blocks.iter().map(|&block| self.graph.of_block(block)).collect();
            let start = self.leads_into(at, &group)?;
            let side = if start.is_some() { &mut sure } else { &mut possible };
            *side = side.clone().or(self.executes(start.unwrap_or(at))?);
        }
        let is_covered = self.decide(&sure.not().and(possible), None).as_constant() == Some(false);
        if is_covered { Ok(sure) } else { Err(self.unsafe_invariant(id)) }
    }

    /// The range of each invariant first, as the other tests were simplified by them.
    fn pending_tests(&self) -> Built<Vec<Pending>> {
        let mut pending = Vec::new();
        let mut add = |formula: Formula, assumption: &Assumption, block| {
            pending.push(Pending { step: Step::Require(formula, assumption.clone()), block })
        };
        for (id, invariant) in &self.invariants.table {
            let (this, range) = (Poly::from(Var::Symbol(id)), &invariant.range);
            for (end, assumption) in [&this - Poly::constant(&range.low), Poly::constant(&range.high) - &this]
                .into_iter()
                .zip(&invariant.narrowed_by)
            {
                if let Some(assumption) = assumption {
                    add(test_formula(&Condition::NonNegative(end))?, assumption, None);
                }
            }
        }
        for test in &self.tests {
            let condition = if test.is_premise { test.condition.clone() } else { self.decide(&test.condition, None) };
            match condition.as_constant() {
                Some(true) => {}
                Some(false) => {
                    return Err(Failure {
                        reason: Reason::Infeasible,
                        block: test.block,
                        location: test.assumption.location.clone(),
                    });
                }
                None => add(test_formula(&condition)?, &test.assumption, test.block),
            }
        }
        Ok(pending)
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
