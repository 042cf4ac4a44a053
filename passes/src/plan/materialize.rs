//! Turns a plan into a SCoP whose statements are indexed by the counters of the new loops.

use super::group::{Piece, counter_name};
use super::tree::Tree;
use crate::edit;
use conure_polyhedra::{Aff, Constraint, Result, Set, Tuple};
use conure_scop_model::{Array, ArrayId, Index, LoopId, LoopKind, Scop, Statement};
use cranelift_entity::PrimaryMap;

/// What a statement of a scheduled SCoP claims to be. The checker trusts none of it.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// Instances of a statement of the SCoP that was scheduled, with that statement's dimensions as
    /// functions of its own.
    Instance { statement: usize, dims: Vec<Aff> },
    /// A copy of operands into buffers.
    Pack,
}

/// A SCoP in new loops, with the origin of each statement.
#[derive(Clone, Debug)]
pub(crate) struct Scheduled {
    pub scop: Scop,
    pub origins: Vec<Origin>,
}

pub(super) fn materialize(scop: &Scop, arrays: PrimaryMap<ArrayId, Array>, tree: &Tree) -> Result<Scheduled> {
    let empty = Scop { arrays, statements: Vec::new(), loops: PrimaryMap::new(), ..scop.clone() };
    let mut scheduled = Scheduled { scop: empty, origins: Vec::new() };
    scheduled.add(scop, tree, &mut Vec::new())?;
    Ok(scheduled)
}

impl Scheduled {
    fn add(&mut self, source: &Scop, tree: &Tree, loops: &mut Vec<LoopId>) -> Result<()> {
        match tree {
            Tree::Sequence(parts) => parts.iter().try_for_each(|part| self.add(source, part, loops)),
            Tree::Loop(header, inside) => {
                loops.push(self.scop.loops.push(header.clone()));
                self.add(source, inside, loops)?;
                loops.pop();
                Ok(())
            }
            Tree::Leaf(piece) => self.add_piece(source.statements[piece.statement].name(), piece, loops),
        }
    }

    fn add_piece(&mut self, name: &str, piece: &Piece, loops: &[LoopId]) -> Result<()> {
        let is_tiled = loops.iter().any(|&id| matches!(self.scop.loops[id].kind, LoopKind::Tiled(_)));
        let dims = loops.len() + if is_tiled { 2 } else { 0 };
        let names: Vec<_> = (0..dims).map(counter_name).collect();
        let renamed = |aff: &Aff| {
            names
                .iter()
                .enumerate()
                .fold(piece.reduce(aff), |aff, (dim, name)| aff.substitute_param(name, &Aff::dim(dim)))
        };
        let constraint =
            |constraint: &Constraint| Constraint { aff: renamed(&constraint.aff), is_equality: constraint.is_equality };

        let tuple = Tuple::named(
            edit::fresh_name(&self.scop, &format!("{name}{}", if piece.is_pack { "_pack" } else { "" })),
            dims,
        );
        let mut domain = Set::empty(tuple.clone());
        for conjunction in piece.domain.constraints()? {
            domain = domain.union(&Set::from_constraints(tuple.clone(), conjunction.iter().map(constraint))?)?;
        }
        if domain.intersect_params(&self.scop.context)?.is_empty()? {
            return Ok(());
        }
        let mut body = (*piece.body).clone();
        for node in body.values_mut() {
            node.map_indices(|index| {
                let case = |(constraints, value): &(Vec<Constraint>, Aff)| {
                    (constraints.iter().map(constraint).collect(), renamed(value))
                };
                Index { cases: index.cases.iter().map(case).collect(), otherwise: renamed(&index.otherwise) }
            });
        }
        self.scop.statements.push(Statement { domain: domain.remove_redundancies()?, loops: loops.to_vec(), body });
        let instance = edit::counters(piece.solved.len()).iter().map(renamed).collect();
        self.origins.push(if piece.is_pack {
            Origin::Pack
        } else {
            Origin::Instance { statement: piece.statement, dims: instance }
        });
        Ok(())
    }
}
