//! A schedule taken apart into its shape and the pieces that pass through it.

use std::collections::HashMap;

use super::condition::{Condition, Kind};
use super::piece::{Piece, Pool};
use crate::schedule::{Branch, LoopStyle, Node, Schedule};
use crate::{Aff, Constraint, Error, Map, Name, PwMultiAff, Result, Set, Tuple, UnionMap, UnionSet, budget};

/// The steps granted to the search for one disjunct's equalities.
const EFFORT: u64 = 200_000;

/// The shape of a schedule, with one step for each band member.
pub(super) enum Plan {
    Leaf,
    Loop(Loop, Box<Plan>),
    Branches { is_ordered: bool, children: Vec<Plan> },
    Mark(Name, Box<Plan>),
    Assume(Vec<Constraint>, Box<Plan>),
    Isolate(Vec<Vec<Constraint>>, Box<Plan>),
}

/// What a band member says of its loop.
#[derive(Clone, Copy, Default)]
pub(super) struct Loop {
    pub style: LoopStyle,
    pub is_parallel: bool,
}

pub(super) struct Outline {
    pub plan: Plan,
    pub pieces: Vec<Piece>,
    pub context: Vec<Condition>,
}

/// Instances of one statement, and their prefix. Those of an extension have the prefix there as further dimensions.
#[derive(Clone)]
struct Strand {
    statement: Tuple,
    instances: Set,
    times: Vec<Aff>,
}

impl Strand {
    fn within(&self, set: &Set) -> Result<Strand> {
        let extra = self.instances.dims() - set.dims();
        let instances = if extra == 0 {
            self.instances.intersect(set)?
        } else {
            self.instances.intersect(&set.insert_dims(set.dims(), extra)?)?
        };
        Ok(Strand { statement: self.statement.clone(), instances, times: self.times.clone() })
    }

    /// The instances that `expansion` gives for these, a strand for each piece of its inverse `contraction`.
    fn expanded(&self, contraction: &PwMultiAff, expansion: &Map) -> Result<Vec<Strand>> {
        let statement = contraction.domain_tuple();
        let (arity, extra) = (statement.len(), self.instances.dims() - self.statement.len());
        let tuple = if extra == 0 { statement.clone() } else { Tuple::anonymous(arity + extra) };
        let piece = |(set, values): &(Set, Vec<Aff>)| {
            let then =
                |dims: std::ops::Range<usize>| values.iter().cloned().chain(dims.map(Aff::dim)).collect::<Vec<_>>();
            let origin = then(arity..arity + extra);
            let times = self.times.iter().map(|time| time.substitute(&origin)).collect();
            let strand = Strand {
                statement: statement.clone(),
                instances: self.instances.preimage(tuple.clone(), &origin)?,
                times,
            };
            strand.within(&set.intersect(&expansion.wrap().preimage(statement.clone(), &then(0..arity))?)?)
        };
        contraction.pieces().iter().map(piece).collect()
    }

    /// The instances of `map`'s domain, each at the time that the map gives it.
    fn timed_by(map: &Map) -> Result<Strand> {
        let (statement, pairs) = (map.domain_tuple().clone(), map.wrap());
        let times = (statement.len()..pairs.dims()).map(Aff::dim).collect();
        let tuple = if pairs.dims() == statement.len() { statement.clone() } else { Tuple::anonymous(pairs.dims()) };
        Ok(Strand { statement, instances: pairs.with_tuple(tuple)?, times })
    }
}

/// The conditions that the `constraints` on `depth` counters come to. `None` if they plainly fail.
pub(super) fn conditions(constraints: impl Iterator<Item = Constraint>, depth: usize) -> Option<Vec<Condition>> {
    let mut pool = Pool { levels: vec![Vec::new(); depth + 1], is_empty: false };
    constraints.for_each(|c| pool.add(c.aff, if c.is_equality { Kind::Zero } else { Kind::NotNegative }, None));
    (!pool.is_empty).then(|| pool.levels.into_iter().flatten().collect())
}

/// Constraints that hold on all of `set`.
fn hull(set: &Set) -> Result<Vec<Constraint>> {
    Ok(if set.disjunct_count() > 1 { set.simple_hull()?.constraints()? } else { set.constraints()? }.concat())
}

/// The set with the equalities that it hides stated, if there are any.
fn with_equalities(set: &Set) -> Result<Option<Set>> {
    let hull = set.affine_hull()?.without_floors()?;
    if set.without_floors()?.is_subset(&hull)? {
        Ok(None)
    } else {
        set.intersect(&hull)?.remove_redundancies().map(Some)
    }
}

fn check_prefix(dims: usize, depth: usize) -> Result<()> {
    if dims == 0 || dims == depth {
        Ok(())
    } else {
        Err(Error::mismatch(Tuple::anonymous(depth), Tuple::anonymous(dims)))
    }
}

struct Walk {
    params: Set,
    context: Vec<Condition>,
    pieces: Vec<Piece>,
    route: Vec<usize>,
}

impl Outline {
    pub fn of_tree(schedule: &Schedule, context: &Set) -> Result<Outline> {
        let (mut root, mut context) = (&schedule.root, context.clone());
        while let Node::Context(promise, child) = root {
            check_prefix(promise.dims(), 0)?;
            (root, context) = (child, context.intersect_params(promise)?);
        }
        let mut walk = Walk::new(context)?;
        let strand = |set: &Set| Strand { statement: set.tuple().clone(), instances: set.clone(), times: Vec::new() };
        let plan = walk.descend(root, schedule.domain.iter().map(strand).collect(), 0)?;
        Ok(Outline { plan, pieces: walk.pieces, context: walk.context })
    }

    pub fn of_map(schedule: &UnionMap, context: &Set) -> Result<Outline> {
        let mut walk = Walk::new(context.clone())?;
        let depth = schedule.iter().map(|map| map.range_tuple().len()).max().unwrap_or(0);
        for map in schedule.iter() {
            let mut strand = Strand::timed_by(map)?;
            strand.times.resize(depth, Aff::default());
            walk.finish(&strand)?;
        }
        let plan = (0..depth).fold(Plan::Leaf, |inner, _| Plan::Loop(Loop::default(), Box::new(inner)));
        Ok(Outline { plan, pieces: walk.pieces, context: walk.context })
    }
}

impl Walk {
    fn new(params: Set) -> Result<Walk> {
        check_prefix(params.dims(), 0)?;
        let context = conditions(hull(&params)?.into_iter(), 0).unwrap_or_default();
        Ok(Walk { params, context, pieces: Vec::new(), route: Vec::new() })
    }

    fn descend(&mut self, node: &Node, mut strands: Vec<Strand>, depth: usize) -> Result<Plan> {
        Ok(match node {
            Node::Leaf => strands.iter().try_for_each(|strand| self.finish(strand)).map(|()| Plan::Leaf)?,
            Node::Band(band, child) => {
                for member in &band.members {
                    let mut timed = Vec::with_capacity(strands.len());
                    for strand in strands {
                        let pieces = member.value.get(&strand.statement).map_or(&[][..], |value| value.pieces());
                        add_time(strand, pieces, &mut timed)?;
                    }
                    strands = timed;
                }
                let inner = self.descend(child, strands, depth + band.members.len())?;
                band.members.iter().rev().fold(inner, |inner, member| {
                    Plan::Loop(Loop { style: member.style, is_parallel: member.coincident }, Box::new(inner))
                })
            }
            Node::Sequence(branches) | Node::Set(branches) => Plan::Branches {
                is_ordered: matches!(node, Node::Sequence(_)),
                children: self.branch_out(branches, &strands, depth)?,
            },
            Node::Mark(name, child) => Plan::Mark(name.clone(), Box::new(self.descend(child, strands, depth)?)),
            Node::Context(set, child) => {
                check_prefix(set.dims(), depth)?;
                Plan::Assume(hull(set)?, Box::new(self.descend(child, strands, depth)?))
            }
            Node::Isolate(set, child) => {
                check_prefix(set.dims(), depth)?;
                Plan::Isolate(set.constraints()?, Box::new(self.descend(child, strands, depth)?))
            }
            Node::Guard(guard, child) => {
                check_prefix(guard.dims(), depth)?;
                for Strand { instances, times, .. } in &mut strands {
                    *instances =
                        instances.intersect(&guard.preimage(instances.tuple().clone(), &times[..guard.dims()])?)?;
                }
                self.descend(child, strands, depth)?
            }
            Node::Expansion(contraction, expansion, child) => {
                let mut expanded = Vec::new();
                for strand in &strands {
                    for function in contraction.iter().filter(|function| *function.range_tuple() == strand.statement) {
                        if let Some(map) = expansion.get(&strand.statement, function.domain_tuple()) {
                            expanded.extend(strand.expanded(function, map)?);
                        }
                    }
                }
                self.descend(child, expanded, depth)?
            }
            Node::Filter(filter, child) => self.descend(child, filtered(&by_statement(&strands), filter)?, depth)?,
            Node::Extension(extension, child) => {
                let mut reached = Set::empty(Tuple::anonymous(depth));
                for strand in &strands {
                    reached = reached
                        .union(&Map::from_affs(&strand.instances, Tuple::anonymous(depth), &strand.times)?.range()?)?;
                }
                let reached = reached.coalesce()?;
                for map in extension.iter() {
                    let map = map.with_tuples(Tuple::anonymous(map.domain_tuple().len()), map.range_tuple().clone())?;
                    strands.push(Strand::timed_by(&map.intersect_domain(&reached)?.reverse())?);
                }
                self.descend(child, strands, depth)?
            }
        })
    }

    fn branch_out(&mut self, branches: &[Branch], strands: &[Strand], depth: usize) -> Result<Vec<Plan>> {
        let strands = by_statement(strands);
        let mut children = Vec::new();
        for (position, branch) in branches.iter().enumerate() {
            self.route.push(position);
            children.push(self.descend(&branch.node, filtered(&strands, &branch.filter)?, depth)?);
            self.route.pop();
        }
        Ok(children)
    }

    /// Turns the instances that reach a leaf into disjoint pieces.
    fn finish(&mut self, Strand { statement, instances, times }: &Strand) -> Result<()> {
        let parts = if instances.disjunct_count() > 1 {
            instances.coalesce()?.make_disjoint()?.disjuncts()
        } else {
            instances.disjuncts()
        };
        for part in parts {
            if part.intersect_params(&self.params)?.is_empty()? {
                continue;
            }
            let mut conjunctions = part.constraints()?;
            // Strides and remainders can hide equalities, each of which saves a loop or a guard.
            if conjunctions.iter().flatten().any(|constraint| constraint.aff.has_floors())
                && let Some(stated) = budget::attempt(EFFORT, || with_equalities(&part))?.flatten()
            {
                conjunctions = stated.constraints()?;
            }
            for domain in conjunctions {
                let piece = match Piece::new(statement, instances.dims(), &domain, times, &self.context) {
                    Err(Error::Unbounded) if Set::from_constraints(part.tuple().clone(), domain)?.is_empty()? => None,
                    piece => piece?,
                };
                self.pieces.extend(piece.map(|piece| Piece { route: self.route.clone(), ..piece }));
            }
        }
        Ok(())
    }
}

fn by_statement(strands: &[Strand]) -> HashMap<&Tuple, Vec<&Strand>> {
    let mut index: HashMap<_, Vec<_>> = HashMap::new();
    strands.iter().for_each(|strand| index.entry(&strand.statement).or_default().push(strand));
    index
}

fn filtered(strands: &HashMap<&Tuple, Vec<&Strand>>, filter: &UnionSet) -> Result<Vec<Strand>> {
    filter
        .iter()
        .flat_map(|set| strands.get(set.tuple()).into_iter().flatten().map(|strand| strand.within(set)))
        .collect()
}

fn add_time(mut strand: Strand, pieces: &[(Set, Aff)], timed: &mut Vec<Strand>) -> Result<()> {
    pieces.iter().try_for_each(|(_, time)| crate::pw_aff::expect_within(time, &strand.statement))?;
    match pieces {
        [] if !strand.instances.is_empty()? => {
            return Err(Error::Invalid(format!("a band member has no value for {}", strand.statement)));
        }
        [(_, time)] => {
            strand.times.push(time.clone());
            timed.push(strand);
        }
        _ => {
            for (set, time) in pieces {
                let mut part = strand.within(set)?;
                if !part.instances.is_empty()? {
                    part.times.push(time.clone());
                    timed.push(part);
                }
            }
        }
    }
    Ok(())
}
