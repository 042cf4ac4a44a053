//! Loops over blocks of a run-time size.
//!
//! In `for (b = 0; b < n; b += size) for (i = b; i < min(b + size, n); i++)` the inner trip count is not affine in the number of
//! the block. It is in the block's start. So such a loop counts its starts, as if each element began a block, and all that is
//! proved of those iterations holds of the real ones. After Darte and Isoard, "Exact and approximated data-reuse optimizations for
//! tiling with parametric sizes" (2015). That is no model of the region yet: [`crate::model::blocks`] makes one of it.

use super::state::Evolution;
use crate::analysis::CycleId;
use crate::guard::{AssumptionKind, Definition};
use crate::ir::ValueId;
use crate::model::algebra::{Condition, Poly, Range, Term, Var, formula};
use crate::model::control::{LevelId, Scope, VertexId};
use crate::model::failure::{Built, OrNotAffine, not_affine};
use crate::op::Type;
use indexmap::IndexSet;
use std::collections::BTreeMap;

/// The loops that run over blocks, each with the size of a block.
pub type BlockSizes = BTreeMap<CycleId, ValueId>;

/// A loop whose counter is the start of a block.
#[derive(Clone)]
pub struct BlockLoop {
    pub level: LevelId,
    /// What the source steps by.
    pub step: Poly,
    /// A symbol with the same value, which only the loops within a block of this loop name.
    pub size: Poly,
    /// Where the last block really starts.
    last_start: Poly,
}

impl Evolution<'_> {
    /// Has the next attempt count the starts of blocks, if the end of a loop shows that it lies in one.
    pub(super) fn ask_for_blocks(&mut self, last: &Poly, at: VertexId) {
        let blocks = self.blocks_around(last, at);
        for (cycle, size) in blocks.into_iter().filter(|(cycle, _)| !self.block_sizes.contains_key(cycle)) {
            self.more_block_sizes.entry(cycle).or_insert(size);
        }
    }

    /// Has the next attempt do so with chunks that were taken to be whole, if no address tells where they start. Then they are
    /// blocks, of which the last may well be short.
    pub fn ask_for_blocks_of_chunks(&mut self, addresses: &[(VertexId, &Poly)]) {
        for (&cycle, &size) in &self.whole_chunks {
            let Some(size_symbol) = self.facts.invariants.of_value(size) else { continue };
            let is_blind = |&(at, address): &(VertexId, &Poly)| {
                let Some(level) =
                    self.graph.around(at).map(|it| self.graph.level(it)).find(|it| it.cycle == Some(cycle))
                else {
                    return true;
                };
                let address = self.facts.simplify(address, Scope::Anywhere);
                let slope = |counter| address.split(&Var::Counter(counter)).map(|(slope, _)| slope);
                let size = Poly::from(Var::Symbol(size_symbol));
                let is_within = |inner| {
                    self.graph.trips(at, inner).is_some_and(|trips| &trips.last + 1 == size)
                        && slope(inner).map(|slope| slope * &size) == slope(level.depth - 1)
                };
                (level.depth..self.graph.depth(at)).any(is_within)
            };
            if addresses.iter().all(is_blind) && addresses.iter().any(|&(at, _)| self.graph.depth(at) > 2) {
                self.more_block_sizes.insert(cycle, size);
            }
        }
    }

    pub fn has_blocks_for_chunks(&self) -> bool {
        self.whole_chunks.keys().any(|cycle| self.more_block_sizes.contains_key(cycle))
    }

    /// The loops around `at` that move a polynomial, or an option of its minimum, by a run-time size in each iteration.
    pub(super) fn blocks_around(&self, last: &Poly, at: VertexId) -> BlockSizes {
        let mut found = BlockSizes::new();
        let options = last.vars().flat_map(|var| if let Var::Min(options) = var { &options[..] } else { &[] });
        for Term { monomial, .. } in options.chain([last]).flat_map(Poly::terms) {
            if let [Var::Symbol(size), Var::Counter(depth)] = monomial[..]
                && let Some(outer) = self.graph.around(at).map(|x| self.graph.level(x)).find(|it| it.depth == depth + 1)
                && let Some((cycle, size)) = outer.cycle.zip(self.facts.invariants[size].origin)
            {
                found.entry(cycle).or_insert(size);
            }
        }
        found
    }

    pub(super) fn block_loop(&self, level: LevelId) -> Option<&BlockLoop> {
        self.block_loops.iter().find(|it| it.level == level)
    }

    /// If a loop whose trips have just been counted runs over blocks, has it count their starts from now on.
    pub(super) fn count_starts(&mut self, level: LevelId) -> Built<()> {
        let Some(&step) = self.graph[level].cycle.and_then(|cycle| self.block_sizes.get(&cycle)) else { return Ok(()) };
        let (entry, last) = (self.graph.entry(level), self.last(level)?);
        let ends_at_latch = self.graph[level].trips.iter().flat_map(|it| &it.stays).all(|stay| stay.later.is_empty());
        let has_counted_inside = self.inner_levels(level).iter().any(|&inner| self.graph[inner].trips.is_some());
        let step = self.signed(step, entry)?;
        if !last.is_invariant() || !ends_at_latch || has_counted_inside || self.graph[level].cut.is_some() {
            return not_affine();
        }
        self.facts.assume(&Condition::non_negative(&step - 1), AssumptionKind::NoWrap)?;
        let positive = Definition::Exact(formula(&Poly::max_of([step.clone(), Poly::constant(1)]))?);
        let size = Poly::from(Var::Symbol(self.facts.invariants.add(positive, Type::I64, Range::new(1, i64::MAX))));
        let last_start = &step * &last;
        let named = Poly::from(Var::Symbol(self.facts.symbol_of(&last_start)?));
        self.bound_symbols(&(&named + &size))?;
        self.graph[level].trips = Some(self.set_trips(named, Vec::new(), entry)?);
        self.block_loops.push(BlockLoop { level, step, size, last_start });
        self.values.clear();
        self.free_values.clear();
        self.paths.clear();
        self.forget_bounds();
        Ok(())
    }

    /// Once all trips are counted, lets blocks start up to the last element, and gives each loop's blocks their own size.
    pub(super) fn settle_blocks(&mut self) -> Built<()> {
        for BlockLoop { level, step, size, last_start } in self.block_loops.clone() {
            let (start, mut last_element) = (Poly::counter(self.graph[level].depth - 1), None);
            for inner in self.inner_levels(level) {
                let Some(end) = self.end_of_rest(inner, &step, &start, last_element.as_ref())? else { continue };
                let trips = self.graph[inner].trips.as_mut().expect("its trips are counted");
                trips.last = Poly::min_of([&size - 1, &end - &start]);
                last_element.get_or_insert(end);
            }
            let last_element = last_element.or_not_affine()?;
            let in_last_block = &last_element - &last_start;
            let fits = Condition::non_negative(&step - 1 - &in_last_block).and(Condition::non_negative(in_last_block));
            self.facts.assume(&fits, AssumptionKind::InRange)?;
            self.graph[level].trips = Some(self.set_trips(last_element, Vec::new(), self.graph.entry(level))?);
            self.forget_bounds();
        }
        Ok(())
    }

    /// The invariant `end`, if a loop's last counter is `min(step - 1, end - start)` in each block that starts no later than the
    /// `last_element`, or else than that end. LLVM may have put other cases around it.
    fn end_of_rest(
        &mut self,
        inner: LevelId,
        step: &Poly,
        start: &Poly,
        last_element: Option<&Poly>,
    ) -> Built<Option<Poly>> {
        let last = self.last(inner)?;
        let mut parts = vec![last.clone()];
        last.for_each_var(|var| {
            parts.extend(if let Var::Min(options) = var { &options[..] } else { &[] }.iter().cloned())
        });
        let ends = parts.iter().flat_map(|part| [part + start, start - part]).filter(Poly::is_invariant);
        // A constant may have been taken out of a minimum.
        let ends: IndexSet<Poly> = ends.flat_map(|end| [&end - 1, &end + 1, end]).collect();
        for end in ends {
            let is_same = Condition::zero(&(&last - Poly::min_of([step - 1, &end - start])));
            let is_past = Condition::non_negative(start - last_element.unwrap_or(&end) - 1);
            if self.proves(&is_same.or(is_past), self.graph.entry(inner))? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }

    /// What the iterations so far have added to a value, if each adds a multiple of the block's size.
    pub(super) fn advance_by_blocks(&self, blocks: &BlockLoop, step: &Poly) -> Built<Poly> {
        let (factor, rest) = self.facts.simplify(step, Scope::Anywhere).divide(&blocks.step);
        if !rest.is_zero() || !factor.is_invariant() {
            return not_affine();
        }
        Ok(factor * Poly::counter(self.graph[blocks.level].depth - 1))
    }

    fn inner_levels(&self, level: LevelId) -> Vec<LevelId> {
        let is_inside = |&inner: &LevelId| self.graph.within(level, self.graph.entry(inner)).is_some();
        self.graph.levels().keys().skip(1).filter(is_inside).collect()
    }

    fn forget_bounds(&mut self) {
        self.domains.clear();
        self.maxima.clear();
        self.executions.clear();
    }
}
