//! New loops as reports see them: beside the old ones, and with their plan.

use crate::plan::{Applied, Origin, PlannedVersion, Shape};
use conure_polyhedra::{Aff, Map, Result};
use conure_scop_model::dependence::{Dependence, Dependences, Place};
use conure_scop_model::{LoopKind, Scop, Statement};

/// New loops, with the SCoP and the dependences that they were chosen for.
#[derive(Clone, Debug)]
pub struct Reordering {
    /// The SCoP after the scalar passes, in its old loops.
    pub source: Scop,
    /// Its dependences.
    pub dependences: Dependences,
    /// The plan and the sizes of each version. All else here is about the first.
    pub versions: Vec<PlannedVersion>,
    /// Who chose them.
    pub author: Author,
    pub(crate) applied: Applied,
}

/// Where a plan comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// The search, or a file of plans.
    Search,
    /// Pragmas, an imported schedule or flattening.
    User,
}

impl Reordering {
    /// The SCoP in its new loops.
    pub fn result(&self) -> &Scop {
        &self.applied.scheduled.scop
    }

    /// For a statement of the result, the index of the source's statement whose work it does, and that one's counters
    /// as functions of its own. A statement that packs operands has none.
    pub fn origin(&self, statement: usize) -> Option<(usize, &[Aff])> {
        match self.applied.scheduled.origins.get(statement)? {
            Origin::Instance { statement, dims } => Some((*statement, dims)),
            Origin::Pack | Origin::Snapshot => None,
        }
    }

    /// The statements of the result that do the work of one of the source.
    fn parts(&self, statement: usize) -> impl DoubleEndedIterator<Item = (usize, &Statement, &[Aff])> {
        self.result().statements.iter().enumerate().filter_map(move |(index, part)| {
            let (origin, dims) = self.origin(index)?;
            (origin == statement).then_some((index, part, dims))
        })
    }

    /// What happened to most of the work of a statement of the source, unless none of it is left.
    pub fn shape(&self, statement: usize) -> Option<&Shape> {
        let weight = |part: &Statement| {
            let kinds = || part.loops.iter().map(|&id| self.result().loops[id].kind);
            let tile = kinds().find_map(|kind| if let LoopKind::RegisterTile(tile) = kind { Some(tile) } else { None });
            (tile.map(|tile| tile.rows * tile.lanes()), !kinds().any(|kind| kind == LoopKind::Cold), part.dims())
        };
        let (index, ..) = self.parts(statement).rev().max_by_key(|(_, part, _)| weight(part))?;
        Some(&self.applied.shapes[index])
    }

    /// The dependences between the statements of the result. Their nodes are those of the source.
    pub fn new_dependences(&self) -> Result<Dependences> {
        let mut restated = Vec::new();
        for old in self.dependences.iter() {
            for (source, from, before) in self.parts(old.source.statement) {
                for (sink, to, after) in self.parts(old.sink.statement) {
                    let both = Map::from_sets(&from.domain, &to.domain)?.wrap();
                    let instances: Vec<Aff> =
                        before.iter().cloned().chain(after.iter().map(|aff| aff.shift_dims(from.dims()))).collect();
                    let pairs = old.pairs.wrap().preimage(both.tuple().clone(), &instances)?.intersect(&both)?;
                    let pairs = pairs.intersect_params(&self.result().context)?.unwrap()?;
                    if !pairs.is_empty()? {
                        let (source, sink) =
                            (Place { statement: source, ..old.source }, Place { statement: sink, ..old.sink });
                        restated.push(Dependence { source, sink, pairs, ..old.clone() });
                    }
                }
            }
        }
        Ok(restated.into_iter().collect())
    }
}
