//! Loops as a tree that is easy to edit.

use crate::edit;
use crate::plan::{Origin, Scheduled};
use conure_polyhedra::{Aff, Result, Set, Tuple};
use conure_scop_model::{Loop, LoopId, Scop, Statement};
use cranelift_entity::PrimaryMap;

/// A loop with what it holds, or a statement.
#[derive(Clone, Debug)]
pub(crate) enum Nest {
    Loop(Loop, Vec<Nest>),
    Leaf(Leaf),
}

/// Some instances of a statement, indexed by the counters of the loops around the leaf.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub statement: usize,
    /// Its tuple has no name.
    pub domain: Set,
    /// The statement's own counters.
    pub dims: Vec<Aff>,
}

impl Leaf {
    /// The leaf in `count` new counters, given the old ones as functions of them.
    pub fn reindexed(&self, count: usize, old: &[Aff]) -> Result<Leaf> {
        let domain = self.domain.preimage(Tuple::anonymous(count), old)?;
        Ok(Leaf { statement: self.statement, domain, dims: self.dims.iter().map(|dim| dim.substitute(old)).collect() })
    }
}

/// The loops that a SCoP has.
pub(crate) fn nests_of(scop: &Scop) -> Result<Vec<Nest>> {
    fn level(scop: &Scop, members: &[usize], depth: usize) -> Result<Vec<Nest>> {
        let groups = members.chunk_by(|&a, &b| scop.statements[a].common_depth(&scop.statements[b]) > depth);
        let nest = |group: &[usize]| {
            let first = &scop.statements[group[0]];
            Ok(match first.loops.get(depth) {
                Some(&id) => Nest::Loop(scop.loops[id].clone(), level(scop, group, depth + 1)?),
                None => {
                    let domain = first.domain.with_tuple(Tuple::anonymous(depth))?;
                    Nest::Leaf(Leaf { statement: group[0], domain, dims: edit::counters(depth) })
                }
            })
        };
        groups.map(nest).collect()
    }
    level(scop, &(0..scop.statements.len()).collect::<Vec<_>>(), 0)
}

/// The leaves, in order.
pub(crate) fn leaves(nests: &[Nest]) -> Vec<&Leaf> {
    nests
        .iter()
        .flat_map(|nest| match nest {
            Nest::Loop(_, inside) => leaves(inside),
            Nest::Leaf(leaf) => vec![leaf],
        })
        .collect()
}

/// The same loops around changed leaves, without those that are left empty.
pub(crate) fn map_leaves(nests: &[Nest], change: &mut dyn FnMut(&Leaf) -> Result<Option<Leaf>>) -> Result<Vec<Nest>> {
    let mut changed = Vec::new();
    for nest in nests {
        changed.extend(match nest {
            Nest::Leaf(leaf) => change(leaf)?.map(Nest::Leaf),
            Nest::Loop(header, inside) => Some(map_leaves(inside, change)?)
                .filter(|new| !new.is_empty())
                .map(|new| Nest::Loop(header.clone(), new)),
        });
    }
    Ok(changed)
}

/// Inclusive bounds on the counter of the loop at `depth` around `inside`, in the counters outside it.
pub(crate) fn bounds(inside: &[Nest], depth: usize) -> Result<(Vec<Aff>, Vec<Aff>)> {
    let mut values = Set::empty(Tuple::anonymous(depth + 1));
    for Leaf { domain, .. } in leaves(inside) {
        values = values.union(&domain.project_out(depth + 1, domain.dims() - depth - 1)?.without_floors()?)?;
    }
    let (mut lower, mut upper) = (Vec::new(), Vec::new());
    for constraint in values.coalesce()?.convex_hull()?.remove_redundancies()?.constraints()?.into_iter().flatten() {
        for aff in constraint.is_equality.then(|| -&constraint.aff).into_iter().chain([constraint.aff.clone()]) {
            let factor = aff.coefficient(depth);
            let rest = &aff - Aff::dim(depth) * &factor;
            if factor.is_positive() {
                lower.push(-rest.floor_div(factor));
            } else if factor.is_negative() {
                upper.push(rest.floor_div(-factor));
            }
        }
    }
    Ok((lower, upper))
}

/// The most iterations that the loop at `depth` has from `first` on, if that is at most `limit`.
pub(crate) fn most_trips(inside: &[Nest], depth: usize, first: &Aff, context: &Set, limit: i64) -> Result<Option<i64>> {
    let (offset, mut trips) = (Aff::dim(depth) - first, 0);
    for leaf in leaves(inside) {
        let domain = leaf.domain.intersect_params(context)?;
        if !domain.constrain([offset.at_least(limit)])?.is_empty()? {
            return Ok(None);
        }
        trips = trips.max(domain.maximum(&offset)?.and_then(|last| last.to_i64()).map_or(0, |last| last + 1));
    }
    Ok(Some(trips))
}

/// The SCoP that runs the statements of `scop` in these loops.
pub(crate) fn realize(scop: &Scop, nests: &[Nest]) -> Result<Scheduled> {
    fn add(to: &mut Scheduled, scop: &Scop, nest: &Nest, loops: &[LoopId]) -> Result<()> {
        match nest {
            Nest::Loop(header, inside) => {
                let loops = [loops, &[to.scop.loops.push(header.clone())]].concat();
                inside.iter().try_for_each(|nest| add(to, scop, nest, &loops))
            }
            Nest::Leaf(leaf) if leaf.domain.intersect_params(&scop.context)?.is_empty()? => Ok(()),
            Nest::Leaf(Leaf { statement, domain, dims }) => {
                let old = &scop.statements[*statement];
                let tuple = Tuple::named(edit::fresh_name(&to.scop, old.name()), loops.len());
                let (domain, mut body) = (domain.remove_redundancies()?.with_tuple(tuple)?, old.body.clone());
                edit::substitute(&mut body, dims);
                to.scop.statements.push(Statement { domain, loops: loops.to_vec(), body });
                to.origins.push(Origin::Instance { statement: *statement, dims: dims.clone() });
                Ok(())
            }
        }
    }
    let empty = Scop { statements: Vec::new(), loops: PrimaryMap::new(), ..scop.clone() };
    let mut scheduled = Scheduled { scop: empty, origins: Vec::new() };
    nests.iter().try_for_each(|nest| add(&mut scheduled, scop, nest, &[]))?;
    Ok(scheduled)
}
