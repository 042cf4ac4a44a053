//! Index-set splitting, where all that stops a loop from running on vectors or threads starts or ends on one hyperplane.
//!
//! In Floyd and Warshall's `d[i][j] = min(d[i][j], d[i][k] + d[k][j])` the loop over `j` carries
//! dependences only from and to `j = k`. The parts before and after it are parallel. After Griebl,
//! Feautrier and Lengauer, "Index set splitting" (2000).

use super::perfect_nest::Ranked;
use super::{Draft, Site, Strategy};
use crate::Action;
use crate::plan::{Cut, Hyperplane, Piece, Result};
use conure_polyhedra::{Aff, Set};

/// How often the pieces of one statement may be split.
const MAX_SPLITS: usize = 2;
/// A split is tried for roles that would cost less than this share of the best legal ones.
const PROMISING_SHARE: f64 = 0.6;

/// Splits a piece of a perfect nest, so that it may take better roles than the dependences allow.
pub(super) struct IndexSplit;

impl Strategy for IndexSplit {
    fn name(&self) -> &'static str {
        "index-set splitting"
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let Some(Ranked { nest, best, illegal: Some(illegal), .. }) = site.perfect_nest()? else {
            return Ok(Vec::new());
        };
        let Some(lane) = illegal.roles.lane else { return Ok(Vec::new()) };
        if illegal.cycles >= PROMISING_SHARE * best.cycles {
            return Ok(Vec::new());
        }
        let others: Vec<&Hyperplane> =
            (0..nest.loops.len()).filter(|&other| other != lane).map(|other| &nest.loops[other]).collect();
        Ok(Vec::from_iter(split_along(site, &nest.loops[lane], &others)?))
    }
}

/// Splits a piece so that a loop `along` a hyperplane, inside the `outer` ones, carries less.
pub(super) fn split_along(site: &Site, along: &Hyperplane, outer: &[&Hyperplane]) -> Result<Option<Draft>> {
    if site.group.scope.index_splits >= MAX_SPLITS || !site.allows(Action::Split) {
        return Ok(None);
    }
    for edge in site.group.edges.iter().filter(|edge| edge.source == edge.sink) {
        let inside = outer.iter().map(|other| edge.distance(other).equals(0));
        let carried = edge.pairs.constrain(inside.chain([edge.distance(along).at_least(1)]))?;
        if carried.is_empty()? {
            continue;
        }
        let piece = &site.group.pieces[edge.source];
        for ends in [carried.domain()?, carried.range()?] {
            let Some(plane) = plane_through(piece, &ends)? else { continue };
            let mut descent = site.descend();
            descent.group.scope.index_splits += 1;
            descent.split(edge.source, Cut::At(plane.clone()), &[1.0 / piece.extent(&plane)])?;
            return Ok(Some(Draft::open(descent)));
        }
    }
    Ok(None)
}

/// A function that still varies in the piece, and is zero on all these instances.
fn plane_through(piece: &Piece, instances: &Set) -> Result<Option<Aff>> {
    let equalities =
        instances.affine_hull()?.without_floors()?.constraints()?.into_iter().flatten().filter(|it| it.is_equality);
    Ok(equalities.map(|equality| piece.reduce(&equality.aff)).find(|aff| !aff.has_floors() && piece.moves(aff)))
}
