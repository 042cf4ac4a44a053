//! What a caller is told of a loop while it is generated.

use super::condition::Condition;
use super::piece::Piece;
use crate::{Aff, Map, Result, Set, Tuple, UnionMap};

/// A loop that [`build_annotated`](super::build_annotated) is about to make.
#[doc(alias("isl_ast_build", "ast_build"))]
pub struct Scope<'a> {
    pub(super) facts: &'a [Condition],
    /// The value of each enclosing member.
    pub(super) outer: &'a [Aff],
    pub(super) pieces: &'a [Piece],
    pub(super) is_parallel: bool,
}

impl Scope<'_> {
    /// The loop's [`depth`](super::For::depth).
    pub fn depth(&self) -> usize {
        self.outer.len()
    }

    /// The loop's [`is_parallel`](super::For::is_parallel).
    pub fn is_parallel(&self) -> bool {
        self.is_parallel
    }

    /// From each instance that the loop may run to the values of the members down to its own.
    #[doc(alias = "get_schedule")]
    pub fn schedule(&self) -> Result<UnionMap> {
        let time = [self.outer, &[Aff::dim(self.depth())]].concat();
        let times = |piece: &Piece| {
            let conditions = self.facts.iter().chain(&piece.pending).chain(piece.levels.iter().flatten());
            let counters =
                Set::from_constraints(Tuple::anonymous(piece.levels.len()), conditions.map(Condition::to_constraint))?;
            let instance = Map::from_affs(&counters, piece.statement.clone(), &piece.arguments)?;
            Map::from_affs(&counters, Tuple::anonymous(time.len()), &time)?.apply_domain(&instance)
        };
        self.pieces.iter().map(times).collect()
    }

    /// Whether one of `dependences`, from instance to instance, joins two iterations of one run of the loop.
    pub fn carries(&self, dependences: &UnionMap) -> Result<bool> {
        let schedule = self.schedule()?;
        for distances in dependences.apply_domain(&schedule)?.apply_range(&schedule)?.deltas()? {
            let inside = distances.constrain((0..self.depth()).map(|dim| Aff::dim(dim).equals(0)))?;
            if !inside.is_subset(&inside.fix_dim(self.depth(), 0)?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
