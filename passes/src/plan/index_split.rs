//! Index-set splitting, where all that stops a loop from running on vectors or threads starts or ends on one hyperplane.
//!
//! In Floyd and Warshall's `d[i][j] = min(d[i][j], d[i][k] + d[k][j])` the loop over `j` carries
//! dependences only from and to `j = k`. The parts before and after it are parallel. After Griebl,
//! Feautrier and Lengauer, "Index set splitting" (2000).

use super::Planner;
use super::cost::slope;
use super::group::{Group, Row};
use super::nest::Nest;
use super::roles::Roles;
use super::tree::Plan;
use crate::Action;
use conure_polyhedra::Result;

/// How often the pieces of one statement may be split.
const MAX_SPLITS: usize = 2;
/// The trip count that a split loop needs, as both of its parts end in masked tiles.
const MIN_SPLIT_TRIPS: u32 = 48;

impl Planner<'_> {
    /// Splits a piece of a nest so that it may take `roles`, and plans the result.
    pub(super) fn index_split(&self, nest: &Nest, roles: Roles) -> Result<Option<Plan>> {
        let Some(lane) = roles.lane else { return Ok(None) };
        let others: Vec<&Row> =
            (0..nest.loops.len()).filter(|&other| other != lane).map(|other| &nest.loops[other]).collect();
        self.split_along(nest.group, &nest.loops[lane], &others)
    }

    /// Splits a piece so that a loop along `row`, inside the `outer` ones, carries less. Plans the result.
    pub(super) fn split_along(&self, group: &Group, row: &Row, outer: &[&Row]) -> Result<Option<Plan>> {
        if group.scope.index_splits >= MAX_SPLITS || !self.options.allows(Action::Split) {
            return Ok(None);
        }
        for edge in group.edges.iter().filter(|edge| edge.source == edge.sink) {
            let inside = outer.iter().map(|other| edge.distance(other).equals(0));
            let pairs = edge.pairs.constrain(inside.chain([edge.distance(row).at_least(1)]))?;
            if pairs.is_empty()? {
                continue;
            }
            let piece = &group.pieces[edge.source];
            for end in [pairs.domain()?, pairs.range()?] {
                let equalities =
                    end.affine_hull()?.constraints()?.into_iter().flatten().filter(|constraint| constraint.is_equality);
                let mut planes = equalities
                    .map(|constraint| piece.reduce(&constraint.aff))
                    .filter(|aff| !aff.has_floors() && piece.moves(aff));
                let Some(plane) = planes.next() else { continue };
                let on_plane = 1.0 / piece.extent(&plane);
                let sides = [(plane.less_than(0), 0.5), (plane.equals(0), on_plane), (plane.greater_than(0), 0.5)];
                let parts = sides.into_iter().map(|(side, share)| Ok((piece.domain.constrain([side])?, share)));
                let mut split = group.clone();
                split.scope.index_splits += 1;
                split.split(edge.source, parts.collect::<Result<_>>()?)?;
                let mut plan = self.plan(&split)?;
                let needs = plan.needs.iter_mut().filter(|needs| needs.statement == piece.statement);
                let trips = needs.flat_map(|needs| &mut needs.trips);
                for trips in trips.filter(|trips| trips.paid > 1 && slope(&plane, &trips.direction) != 0) {
                    trips.raise_to(MIN_SPLIT_TRIPS);
                }
                return Ok(Some(plan.doing(Action::Split)));
            }
        }
        Ok(None)
    }
}
