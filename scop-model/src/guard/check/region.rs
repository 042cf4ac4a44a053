//! What the checker reads from the original's IR: what can stop it or change its inputs, and what comes before what.

use super::Result;
use crate::Site;
use crate::guard::Definition;
use crate::guard::evidence::{Evidence, Original, Point};
use crate::ir::{BlockId, Function, Terminator, ValueId, ValueKind};
use crate::op::{Errno, Intrinsic, Op, Type};
use conure_polyhedra::{Aff, Map, Set, Tuple};
use std::collections::HashSet;

/// What may keep the original from doing what the guard does.
#[derive(Clone, Copy)]
pub(super) enum Hazard {
    /// An edge that the model takes for dead.
    Exit,
    /// An instruction that writes memory or `errno`.
    Write(ValueId),
}

pub(super) struct Region<'a> {
    pub function: &'a Function,
    site: &'a Site,
    evidence: &'a Evidence,
    hazards: Vec<(Hazard, Point)>,
}

impl<'a> Region<'a> {
    pub fn new(function: &'a Function, site: &'a Site, evidence: &'a Evidence) -> Region<'a> {
        let mut hazards = Vec::new();
        // With `first`, the entry's terminator has run before the guard does.
        for &block in site.first.is_none().then_some(&site.entry).into_iter().chain(&site.blocks) {
            let Some(live) = evidence.live.get(&block) else { continue };
            let contents = &function.blocks[block];
            // An allocation that may throw is not made in the guard, nor relied on to succeed.
            let is_branch = !matches!(contents.terminator, Terminator::Indirect { .. });
            if is_branch && contents.terminator.successors().iter().any(|to| !live.contains(to)) {
                hazards.push((Hazard::Exit, Point::end_of(block)));
            }
            for (position, &id) in contents.instructions.iter().enumerate().filter(|_| block != site.entry) {
                let kind = &function.values[id].kind;
                if kind.destination().is_some() || matches!(kind, ValueKind::Apply(op, ..) if op.errno() != Errno::Kept)
                {
                    hazards.push((Hazard::Write(id), Point { block, position }));
                }
            }
        }
        Region { function, site, evidence, hazards }
    }

    pub fn hazards(&self) -> &[(Hazard, Point)] {
        &self.hazards
    }

    /// Whether each instruction of an original does what a definition does, to give a `ty`.
    pub fn does_the_same(&self, original: &Original, definition: &Definition, ty: Type) -> bool {
        original.points.iter().all(|point| {
            let id = self.function.blocks[point.block].instructions.get(point.position);
            let is_same = match (definition, id.map(|&id| &self.function.values[id])) {
                (Definition::Load { .. }, _) if original.is_entry => true,
                (Definition::Load { .. }, Some(value)) => match value.kind {
                    ValueKind::Load(_) => value.ty.bytes() >= ty.bytes(),
                    ValueKind::Copy { length, .. } => self.function.constant(length) >= Some(ty.bytes().into()),
                    _ => false,
                },
                (Definition::Apply { op, .. }, Some(value)) => match value.kind {
                    ValueKind::Apply(Op::LibrarySqrt, ..) => *op == Op::Intrinsic(Intrinsic::Sqrt) && value.ty == ty,
                    ValueKind::Apply(theirs, ..) => theirs == *op && value.ty == ty,
                    _ => false,
                },
                _ => false,
            };
            is_same && self.site.blocks.contains(&point.block)
        })
    }

    /// Whether every live path from `start` out of the region passes one of some points.
    pub fn always_leads(&self, start: BlockId, points: &[Point]) -> bool {
        let (mut seen, mut pending) = (HashSet::new(), vec![start]);
        while let Some(block) = pending.pop() {
            if points.iter().any(|point| point.block == block) || !seen.insert(block) {
                continue;
            }
            match self.evidence.live.get(&block) {
                Some(targets) if !targets.contains(&self.site.exit) => pending.extend(targets),
                _ => return false,
            }
        }
        true
    }

    /// Whether every live path from the region's entry to `goal` passes one of some points.
    fn are_in_the_way(&self, points: &[Point], goal: Point) -> bool {
        let (mut seen, mut pending) = (HashSet::new(), vec![self.site.entry]);
        while let Some(block) = pending.pop() {
            let first = points.iter().filter(|point| point.block == block).map(|point| point.position).min();
            if block == goal.block {
                return first.is_some_and(|position| position <= goal.position);
            } else if first.is_none() && block != self.site.exit && seen.insert(block) {
                pending.extend(&self.evidence.live[&block]);
            }
        }
        true
    }

    /// Whether a point runs only once an original has, if that runs at all.
    pub fn always_follows(&self, point: Point, original: &Original) -> Result<bool> {
        if self.are_in_the_way(&original.points, point) {
            return Ok(true);
        }
        let Some(instances) = self.evidence.blocks.get(&point.block) else { return Ok(false) };
        let (mut early, mut runs) = (instances.domain.clone(), Set::empty(Tuple::anonymous(0)));
        for (domain, done) in &original.done_by {
            let Some(other) = self.evidence.blocks.get(&done.block) else { return Ok(false) };
            let ([first, second], width) = ([&other.nesting, &instances.nesting], domain.dims());
            let common = first.iter().zip(second).take_while(|(ours, theirs)| ours == theirs).count();
            let (mut unordered, mut ordered) = (Map::from_sets(domain, &early)?, Vec::new());
            for dim in 0..common.min(width).min(early.dims()) {
                ordered.push(unordered.constrain([Aff::dim(dim).less_than(Aff::dim(width + dim))])?);
                unordered = unordered.constrain([Aff::dim(dim).equals(Aff::dim(width + dim))])?;
            }
            if (first, done.position) <= (second, point.position) {
                ordered.push(unordered);
            }
            for pairs in ordered {
                early = early.subtract(&pairs.range()?)?;
            }
            runs = runs.union(&domain.params()?)?;
        }
        Ok(early.intersect_params(&runs)?.is_empty()?)
    }
}
