//! Where each vertex runs, from the conditions of the branches that control it.

use super::state::{Evolution, MAX_CONDITION_VARS, Mode, Path};
use crate::ir::{BlockId, Terminator, ValueId, ValueKind, reachable};
use crate::model::algebra::{Condition, Poly, Term, Var, is_affine_condition};
use crate::model::control::{Edge, LevelId, Scope, Vertex, VertexId};
use crate::model::failure::{Built, Failure, OrNotAffine, Recover, not_affine};
use crate::model::reason::{Limit, Reason};
use crate::model::survey::Variation;
use crate::op::{Binary, Op};
use conure_polyhedra::{Aff, Set, Tuple};

impl Evolution<'_> {
    pub fn path(&mut self, vertex: VertexId) -> Built<Path> {
        let vertex = self.graph.leader(vertex);
        if let Some(path) = self.paths.get(&vertex) {
            return Ok(path.clone());
        }
        let controls = self.graph[vertex].controls.clone();
        let mut path =
            Path { condition: if controls.is_empty() { Condition::TRUE } else { Condition::FALSE }, is_exact: true };
        for Edge { from: branch, to } in controls {
            let before = self.nested(|evolution| evolution.path(branch))?;
            let mode = if self.mode == Mode::Defer { Mode::Defer } else { Mode::Assume };
            let edge =
                self.in_mode(mode, |evolution| evolution.static_edge(branch, to, before.is_exact)).if_affine()?;
            path.is_exact &= before.is_exact && edge.is_some();
            let edge = match edge {
                Some(edge) => edge,
                None => self.in_mode(mode, |evolution| evolution.static_part(branch, to))?,
            };
            path.condition = path.condition.or(before.condition.and(edge));
        }
        if path.condition.is_larger_than(MAX_CONDITION_VARS) {
            return Err(Failure::in_block(
                Reason::Limit(Limit::Disjuncts),
                self.region.function,
                self.graph[vertex].block,
            ));
        }
        self.paths.insert(vertex, path.clone());
        Ok(path)
    }

    pub(super) fn exact_path(&mut self, vertex: VertexId) -> Built<Condition> {
        let path = self.path(vertex)?;
        if path.is_exact { Ok(path.condition) } else { not_affine() }
    }

    /// The condition of a branch, if the model is better off knowing it than treating it as data.
    fn static_edge(&mut self, branch: VertexId, to: BlockId, is_reached_exactly: bool) -> Built<Condition> {
        let graph = &self.graph;
        let guards_loop = self.controls_loop(branch, |control| control.from == branch);
        let test = self.region.block(graph[branch].block).terminator.operand();
        let tests_data =
            graph[branch].inner.is_none() && test.is_some_and(|test| self.survey.variation(test) >= Variation::Table);
        if !guards_loop && (!is_reached_exactly || tests_data) {
            return not_affine();
        }
        let mut condition = self.leads_to(branch, &[to])?;
        if !is_affine_condition(&condition) {
            self.guess_factors(&condition)?;
            condition = self.facts.decide(&condition, self.graph.scope(branch));
        }
        // A test that would cut the domain into many parts is cheaper to run than to model.
        let is_simple = |condition: &Condition| guards_loop || condition.disjuncts(4).is_some();
        if is_affine_condition(&condition) && is_simple(&condition) && is_simple(&condition.not()) {
            Ok(condition)
        } else {
            not_affine()
        }
    }

    /// Whether a loop beside `branch` runs by an edge that `is_chosen`.
    fn controls_loop(&self, branch: VertexId, is_chosen: impl Fn(&Edge) -> bool) -> bool {
        let is_controlled = |x: &&VertexId| self.graph[**x].controls.iter().any(&is_chosen);
        self.graph.level(branch).vertices.iter().filter(is_controlled).any(|&x| self.graph.is_loop_like(x))
    }

    /// What an edge into a loop says of the counters, though it depends on data too. LLVM joins the `if` around a loop with the
    /// test of whether that has an iteration.
    fn static_part(&mut self, branch: VertexId, to: BlockId) -> Built<Condition> {
        let guards_loop =
            self.graph[branch].inner.is_none() && self.controls_loop(branch, |it| *it == Edge { from: branch, to });
        let (&Terminator::Branch(test, then, _), true) =
            (&self.region.block(self.graph[branch].block).terminator, guards_loop)
        else {
            return Ok(Condition::TRUE);
        };
        let mut all = Condition::TRUE;
        for part in reachable([test], |value| self.implied_by(value, then == to)) {
            if self.survey.variation(part) < Variation::Table
                && let Some(holds) = self.condition(part, branch).if_affine()?
            {
                let holds = if then == to { holds } else { holds.not() };
                all = all.and(if is_affine_condition(&holds) && holds.disjuncts(1).is_some() {
                    holds
                } else {
                    Condition::TRUE
                });
            }
        }
        Ok(all)
    }

    /// The operands of a conjunction or disjunction that have the same `truth` wherever it has.
    fn implied_by(&self, value: ValueId, truth: bool) -> Vec<ValueId> {
        let ValueKind::Apply(op, _, operands) = &self.region.value(value).kind else { return Vec::new() };
        let is = |at: usize, wanted: bool| {
            self.region.function.constant(operands[at]).is_some_and(|bits| (bits != 0) == wanted)
        };
        match (op, truth) {
            (Op::Binary(Binary::And), true) | (Op::Binary(Binary::Or), false) => operands.to_vec(),
            (Op::Select, true) if is(2, false) => vec![operands[0], operands[1]],
            (Op::Select, false) if is(1, true) => vec![operands[0], operands[2]],
            _ => Vec::new(),
        }
    }

    /// Takes each symbol that multiplies a counter, and is no size, for the step of a window.
    fn guess_factors(&mut self, condition: &Condition) -> Built<()> {
        let mut factors = Vec::new();
        condition.map(&mut |poly| {
            for Term { monomial, .. } in poly.terms() {
                if let [Var::Symbol(id), Var::Counter(_)] = monomial.as_slice() {
                    factors.push(*id);
                }
            }
            Condition::TRUE
        });
        for id in factors {
            if self.may_be_step(id) {
                self.guess_step(id)?;
            }
        }
        Ok(())
    }

    /// When a vertex that runs goes on to one of `targets`.
    pub(super) fn leads_to(&mut self, vertex: VertexId, targets: &[BlockId]) -> Built<Condition> {
        let this = &self.graph[vertex];
        if this.outgoing.iter().map(|edge| &edge.block).chain(&this.exits).all(|to| targets.contains(to)) {
            return Ok(Condition::TRUE);
        }
        let Some(inner) = this.inner else {
            let block = this.block;
            return Ok(Condition::any_of(
                targets.iter().map(|&to| self.branch_condition(block, to)).collect::<Built<Vec<_>>>()?,
            ));
        };
        self.ends_through(inner, &|evolution, x| {
            evolution.graph[x].exits.iter().copied().filter(|to| targets.contains(to)).collect()
        })
    }

    /// When a loop ends through one of the exits that `chosen` picks from each of its vertices.
    fn ends_through(&mut self, level: LevelId, chosen: &dyn Fn(&Self, VertexId) -> Vec<BlockId>) -> Built<Condition> {
        let (counter, last) = (Var::Counter(self.graph[level].depth - 1), self.end(level)?);
        let mut condition = Condition::FALSE;
        for vertex in self.graph[level].vertices.clone() {
            let targets = chosen(self, vertex);
            if !targets.is_empty() {
                condition = condition.or(self.exact_runs(vertex)?.and(self.leads_to(vertex, &targets)?));
            }
        }
        Ok(condition.substitute(&|var| (*var == counter).then(|| last.clone())))
    }

    /// When the block `from` leads to `target`, in terms of the counters at `target`.
    pub(super) fn edge_taken(&mut self, from: BlockId, target: VertexId) -> Built<Condition> {
        let (source, to) = (self.graph.of_block(from), self.graph[target].block);
        let vertex = self.graph.within(self.graph[target].level, source).or_not_affine()?;
        let this = &self.graph[vertex];
        let ways_in = self.region.flow.predecessors[to].iter().filter(|&&other| {
            self.survey.live().get(&other).is_some_and(|targets| targets.contains(&to))
                && self.graph.within(this.level, self.graph.of_block(other)) == Some(vertex)
        });
        let has_several_ways = ways_in.count() > 1;
        let edge = match this.inner {
            Some(inner) if has_several_ways => {
                if self.graph[source].level != inner {
                    return not_affine();
                }
                self.ends_through(inner, &|_, x| if x == source { vec![to] } else { Vec::new() })?
            }
            _ => self.leads_to(vertex, &[to])?,
        };
        Ok(self.exact_path(vertex)?.and(edge))
    }

    fn exact_runs(&mut self, vertex: VertexId) -> Built<Condition> {
        Ok(self.exact_path(vertex)?.and(self.stays(vertex)))
    }

    /// When the loop around a vertex has started, and no exit before the vertex is taken.
    fn stays(&self, vertex: VertexId) -> Condition {
        self.passes_exits(vertex).and(self.ragged(vertex))
    }

    fn passes_exits(&self, vertex: VertexId) -> Condition {
        let stays = self.graph.level(vertex).trips.iter().flat_map(|trips| &trips.stays);
        Condition::all(stays.filter(|stay| stay.later.contains(&vertex)).map(|stay| stay.condition.clone()))
    }

    fn ragged(&self, vertex: VertexId) -> Condition {
        let ragged = self.graph.level(vertex).trips.iter().flat_map(|trips| &trips.ragged);
        Condition::all(ragged.map(|ragged| ragged.within.clone()))
    }

    /// Whether a vertex runs in every iteration of the loops around it, if at all.
    pub(super) fn is_plain_nest(&mut self, vertex: VertexId) -> Built<bool> {
        Ok(self.graph.around(vertex).all(|x| self.ragged(x).is_true()) && self.is_plain_if_ragged(vertex)?)
    }

    /// The same, but for those that a flat loop leaves out of its first and last row.
    pub(super) fn is_plain_if_ragged(&mut self, vertex: VertexId) -> Built<bool> {
        for x in self.graph.around(vertex).collect::<Vec<_>>() {
            let condition = self.path(x)?.condition.and(self.passes_exits(x));
            let is_smooth = |poly: &Poly| poly.vars().all(|var| matches!(var, Var::Counter(_)) || var.is_invariant());
            if !condition.is_invariant()
                || self.graph.level(x).trips.as_ref().is_some_and(|trips| !is_smooth(&trips.last))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The counters for which a vertex may run.
    pub fn domain(&mut self, vertex: VertexId) -> Built<Set> {
        let vertex = self.graph.leader(vertex);
        if let Some(set) = self.domains.get(&vertex) {
            return Ok(set.clone());
        }
        let level = self.graph[vertex].level;
        let (first, entry) = (self.graph[level].vertices[0], self.graph[level].vertex);
        let set = match entry {
            _ if vertex != first => {
                let (around, condition) = (self.domain(first)?, self.path(vertex)?.condition.and(self.stays(vertex)));
                self.facts.restrict(&around, &self.facts.decide(&condition, self.graph.scope(vertex)))?
            }
            Some(entry) => {
                let (around, last) = (self.domain(entry)?, self.last(level)?);
                let dims = around.dims();
                let started = around.insert_dims(dims, 1)?.constrain([Aff::dim(dims).at_least(0)])?;
                let last = self.facts.simplify(&last, self.graph.scope(entry));
                self.facts
                    .restrict(&started, &Condition::non_negative(last - Poly::counter(dims)).and(self.stays(vertex)))?
            }
            None => Set::universe(Tuple::anonymous(0)),
        };
        self.domains.insert(vertex, set.clone());
        Ok(set)
    }

    /// The innermost vertex around `vertex` that might not run although its level is entered.
    pub fn anchor(&mut self, vertex: VertexId) -> Built<Option<VertexId>> {
        for x in self.graph.around(vertex).collect::<Vec<_>>() {
            let path = self.path(x)?;
            let is_sure =
                path.is_exact && self.facts.decide(&path.condition.and(self.stays(x)), Scope::Anywhere).is_true();
            if !is_sure || self.graph.level(x).cycle.is_none() && self.graph.level(x).depth > 0 {
                return Ok(Some(x));
            }
        }
        Ok(None)
    }

    /// A condition on invariants that holds if a vertex may run at all.
    pub fn executes(&mut self, vertex: VertexId) -> Built<Condition> {
        let Some(anchor) = self.anchor(vertex)?.map(|anchor| self.graph.leader(anchor)) else {
            return Ok(Condition::TRUE);
        };
        if !self.executions.contains_key(&anchor) {
            let domain = self.domain(anchor)?;
            let context = self.facts.context_around(&domain)?;
            let condition = self.facts.condition_of(&domain.params()?.coalesce()?.gist(&context)?)?;
            self.executions.insert(anchor, condition);
        }
        Ok(self.facts.decide(&self.executions[&anchor], Scope::Anywhere))
    }

    /// The condition on invariants that a vertex which runs exactly does so in the first iteration of each loop around it.
    pub fn runs_at_once(&mut self, vertex: VertexId) -> Built<Condition> {
        let mut condition = Condition::TRUE;
        for x in self.graph.around(vertex).collect::<Vec<_>>() {
            condition = condition.and(self.exact_runs(x)?);
        }
        let first = condition.substitute(&|var| matches!(var, Var::Counter(_)).then(Poly::default));
        Ok(self.facts.decide(&first, Scope::Anywhere))
    }

    /// A vertex above `vertex` that runs exactly, and from which each way through its level passes one of `group`;
    /// and those that come first on these ways.
    pub fn leads_into(&mut self, vertex: VertexId, group: &[VertexId]) -> Built<Option<(VertexId, Vec<VertexId>)>> {
        let mut above = Some(vertex);
        while let Some(start) = above {
            if self.runs_exactly(start)? {
                let (mut pending, mut seen, mut firsts) = (vec![start], Vec::new(), Vec::new());
                while let Some(next) = pending.pop() {
                    let Vertex { outgoing, exits, .. } = &self.graph[next];
                    if seen.contains(&next) {
                        continue;
                    }
                    seen.push(next);
                    if group.contains(&next) {
                        firsts.push(next);
                        continue;
                    } else if outgoing.is_empty()
                        || !exits.is_empty()
                        || outgoing.iter().any(|edge| edge.vertex.is_none())
                    {
                        return Ok(None);
                    }
                    pending.extend(outgoing.iter().filter_map(|edge| edge.vertex));
                }
                return Ok(Some((start, firsts)));
            }
            above = self.graph[start].dominator;
        }
        Ok(None)
    }

    /// Whether data has no say in when a vertex runs.
    pub fn runs_exactly(&mut self, vertex: VertexId) -> Built<bool> {
        for x in self.graph.around(vertex).collect::<Vec<_>>() {
            if !self.path(x)?.is_exact {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
