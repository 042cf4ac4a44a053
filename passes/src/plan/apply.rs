//! Carries a plan out: gives the SCoP whose statements are indexed by the counters of the new loops.

use super::group::{Group, Prepared};
use super::piece::{Piece, counter_name};
use super::rolling::Rolling;
use super::shape::{self, Shape};
use super::step::{Part, Plan, Step};
use super::{Result, refuse};
use crate::{Action, edit};
use conure_polyhedra::{Aff, Constraint, Map, Set, Tuple, budget};
use conure_scop_model::{ArrayId, LoopId, LoopKind, Scop, Statement};
use cranelift_entity::PrimaryMap;
use indexmap::IndexMap;
use std::collections::BTreeSet;
use std::rc::Rc;

/// The steps of the budget that each group takes, beside its operations on sets.
const DESCENT_STEPS: u64 = 100;
/// The dimensions that a statement has in a register tile, beyond its loops.
const ROW_AND_LANE_DIMS: usize = 2;
/// The most statements that a plan may make.
const MAX_STATEMENTS: usize = 4096;

/// What a statement of a scheduled SCoP claims to be. The checker trusts none of it.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// Instances of a statement of the SCoP that was scheduled, with that statement's dimensions as
    /// functions of its own.
    Instance { statement: usize, dims: Vec<Aff> },
    /// A copy of operands into buffers.
    Pack,
    /// One that reads them between the stores of its buffers' loop.
    Snapshot,
}

/// A SCoP in new loops, with the origin of each statement.
#[derive(Clone, Debug)]
pub(crate) struct Scheduled {
    pub scop: Scop,
    pub origins: Vec<Origin>,
    /// The temporaries that have become rolling buffers.
    pub rolling: IndexMap<ArrayId, Rolling>,
}

/// What a plan has made of a SCoP. It is not checked yet.
#[derive(Clone, Debug)]
pub(crate) struct Applied {
    pub scheduled: Scheduled,
    /// One for each new statement.
    pub shapes: Vec<Shape>,
    pub actions: BTreeSet<Action>,
}

pub(crate) fn apply(prepared: &Prepared, plan: &Plan) -> Result<Applied> {
    let scop = Scop { statements: Vec::new(), loops: PrimaryMap::new(), ..prepared.scop.clone() };
    let scheduled = Scheduled { scop, origins: Vec::new(), rolling: IndexMap::new() };
    let mut applied = Applied { scheduled, shapes: Vec::new(), actions: BTreeSet::new() };
    // Only strategies and the checker ask about dependences.
    let group = prepared.unordered();
    applied.descend(group, &plan.steps, &plan.inside, Vec::new())?;
    Ok(applied)
}

fn is_in_register_tile(group: &Group) -> bool {
    group.loops.iter().any(|open| matches!(open.header.kind, LoopKind::RegisterTile(_)))
}

impl Applied {
    /// `loops` are those around the group.
    fn descend(&mut self, mut group: Group, steps: &[Step], inside: &[Part], mut loops: Vec<LoopId>) -> Result<()> {
        budget::spend(DESCENT_STEPS)?;
        if group.pieces.is_empty() {
            return Ok(());
        }
        for (index, step) in steps.iter().enumerate() {
            if is_in_register_tile(&group) {
                return refuse("no step can follow a register tile".into());
            }
            if let Step::Unroll { along, count } = step {
                let hyperplane = group.hyperplane(along)?;
                for value in 0..*count {
                    let mut copy = group.clone();
                    copy.confine(&hyperplane, 1, &Aff::constant(value))?;
                    self.descend(copy, &steps[index + 1..], inside, loops.clone())?;
                }
                return Ok(());
            }
            self.actions.extend(shape::actions_of(step, &group)?);
            self.take(&mut group, step, &mut loops)?;
        }
        if steps.last().is_some_and(Step::opens_loops) && !inside.iter().any(|part| part.plan.has_loops()) {
            self.actions.extend(shape::is_interchanged(&group).then_some(Action::Interchanged));
        }
        if inside.is_empty() {
            return group.pieces.values().try_for_each(|piece| self.add_piece(piece.clone(), &group, &loops));
        }
        for (part, members) in inside.iter().zip(group.distribute(inside)?) {
            self.descend(members, &part.plan.steps, &part.plan.inside, loops.clone())?;
        }
        Ok(())
    }

    /// Takes a step, and adds its loops and buffers to the SCoP.
    fn take(&mut self, group: &mut Group, step: &Step, loops: &mut Vec<LoopId>) -> Result<()> {
        let scop = &mut self.scheduled.scop;
        // Other groups may have added buffers since this one began.
        if group.arrays.len() != scop.arrays.len() {
            group.arrays = Rc::new(scop.arrays.clone());
        }
        group.take(step)?;
        for open in &group.loops[loops.len()..] {
            loops.push(scop.loops.push(open.header.clone()));
        }
        for buffer in group.arrays.values().skip(scop.arrays.len()) {
            let innermost = *loops.last().expect("a buffer has a loop around it");
            scop.loops[innermost].locals.push(scop.arrays.push(buffer.clone()));
        }
        Ok(())
    }

    fn add_piece(&mut self, mut piece: Piece, group: &Group, loops: &[LoopId]) -> Result<()> {
        piece.finish_body();
        let counters = Counters::new(loops.len() + if is_in_register_tile(group) { ROW_AND_LANE_DIMS } else { 0 });
        for (domain, dims) in counters.instances(&piece, &self.scheduled.scop.context)? {
            let scop = &mut self.scheduled.scop;
            if domain.intersect_params(&scop.context)?.is_empty()? {
                continue;
            } else if scop.statements.len() == MAX_STATEMENTS {
                return refuse(format!("it makes more than {MAX_STATEMENTS} statements"));
            }
            let name = edit::fresh_name(scop, &format!("{}{}", piece.name(), if piece.is_copy { "_pack" } else { "" }));
            let domain = domain.with_tuple(Tuple::named(name, counters.0.len()))?.remove_redundancies()?;
            let mut body = (*piece.body).clone();
            edit::map_affs(&mut body, |aff| counters.as_dims(&aff.substitute(&dims)));
            scop.statements.push(Statement { domain, loops: loops.to_vec(), body });

            let dims: Vec<Aff> = dims.iter().map(|dim| counters.as_dims(dim)).collect();
            self.shapes.push(Shape::of(&piece, group, &dims, scop.statements.len() - 1));
            let statement = piece.statement;
            self.scheduled.origins.push(if piece.is_snapshot {
                Origin::Snapshot
            } else if piece.is_copy {
                Origin::Pack
            } else {
                Origin::Instance { statement, dims }
            });
        }
        Ok(())
    }
}

/// The names of the counters that become the dimensions of a new statement.
struct Counters(Vec<conure_polyhedra::Name>);

impl Counters {
    fn new(count: usize) -> Counters {
        Counters((0..count).map(counter_name).collect())
    }

    fn as_dims(&self, aff: &Aff) -> Aff {
        self.0.iter().enumerate().fold(aff.clone(), |aff, (dim, name)| aff.substitute_param(name, &Aff::dim(dim)))
    }

    /// The values of the counters at which a piece runs, each set with the piece's dimensions there.
    fn instances(&self, piece: &Piece, context: &Set) -> Result<Vec<(Set, Vec<Aff>)>> {
        let (tuple, conjunctions) = (Tuple::anonymous(self.0.len()), piece.domain.constraints()?);
        let restated = |conjunction: &[Constraint], dims: &[Aff]| -> Vec<Constraint> {
            conjunction.iter().map(|it| Constraint { aff: self.as_dims(&it.aff.substitute(dims)), ..*it }).collect()
        };
        if piece.free_dims().is_empty() {
            let mut domain = Set::empty(tuple.clone());
            for conjunction in &conjunctions {
                domain = domain.union(&Set::from_constraints(tuple.clone(), restated(conjunction, &piece.solved))?)?;
            }
            return Ok(vec![(domain, piece.solved.clone())]);
        }

        // The loops may still leave one instance, by bounds rather than by equalities.
        let all = Map::from_sets(&Set::universe(tuple.clone()), &Set::universe(Tuple::anonymous(piece.dims())))?;
        let shifted: Vec<Aff> = (0..piece.dims()).map(|dim| Aff::dim(tuple.len() + dim)).collect();
        let mut instances = all.subtract(&all)?;
        for conjunction in &conjunctions {
            instances = instances.union(&all.constrain(restated(conjunction, &shifted))?)?;
        }
        let instances = instances.intersect_params(context)?;
        if !instances.is_single_valued()? {
            let free = Aff::dim(piece.free_dims()[0]);
            return refuse(format!("{} needs one more loop, such as one along {free}", piece.selector()));
        }
        let simplified = |(domain, dims): (Set, Vec<Aff>)| Ok((domain.coalesce()?.gist_params(context)?, dims));
        edit::affine_pieces(&instances)?.into_iter().map(simplified).collect()
    }
}
