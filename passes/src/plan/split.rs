//! The step that divides a piece.

use super::Result;
use super::group::{Edge, Group, PieceId};
use super::piece::Piece;
use super::step::{Cut, Label};
use conure_polyhedra::{Constraint, Set};

/// The share of the instances that is expected on each side of a cut, where nothing more is known.
const EVEN_SHARE: f64 = 0.5;

/// A part of a domain, and the share of its instances that it is expected to hold.
type Portion = (Set, f64);

impl Group {
    /// Replaces a piece by its parts. The first that is not empty takes its place, and the others go last.
    ///
    /// `shares` are expected of the instances: on the hyperplane, outside the peeled part, or beyond each bound.
    pub(super) fn split(&mut self, at: PieceId, cut: &Cut, name: u32, shares: &[f64]) -> Result<()> {
        let whole = self.pieces[at].clone();
        let mut places = Vec::new();
        for (part, (domain, share)) in (0..).zip(self.portions(&whole, cut, shares)?) {
            if domain.is_empty()? {
                continue;
            }
            let mut piece =
                Piece { domain: domain.remove_redundancies()?, weight: whole.weight * share, ..whole.clone() };
            piece.labels.push(Label { name, part });
            piece.solve_equalities()?;
            if places.is_empty() {
                places.push(at);
                self.pieces[at] = piece;
            } else {
                places.push(self.pieces.push(piece));
            }
        }
        self.fresh_label = self.fresh_label.max(name + 1);
        self.split_edges(at, &places)
    }

    fn portions(&self, piece: &Piece, cut: &Cut, shares: &[f64]) -> Result<Vec<Portion>> {
        let whole = &piece.domain;
        let share = |index: usize| shares.get(index).copied().unwrap_or(EVEN_SHARE);
        Ok(match cut {
            Cut::Convex => {
                let parts = whole.make_disjoint()?.disjuncts();
                let share = 1.0 / parts.len() as f64;
                parts.into_iter().map(|part| (part, share)).collect()
            }
            Cut::At(aff) => {
                let aff = self.concrete(piece, aff)?;
                let sides =
                    [(aff.less_than(0), EVEN_SHARE), (aff.equals(0), share(0)), (aff.greater_than(0), EVEN_SHARE)];
                sides.into_iter().map(|(side, share)| Ok((whole.constrain([side])?, share))).collect::<Result<_>>()?
            }
            Cut::Peel(bounds) => {
                let within = whole.constrain(self.concrete_bounds(piece, bounds)?)?;
                let rest = whole.subtract(&within)?.coalesce()?.make_disjoint()?.disjuncts();
                [(within, 1.0 - share(0))].into_iter().chain(rest.into_iter().map(|part| (part, share(0)))).collect()
            }
            Cut::Grid(bounds) => {
                let mut parts = vec![(whole.clone(), 1.0)];
                for (index, bound) in self.concrete_bounds(piece, bounds)?.into_iter().enumerate() {
                    parts = divided(parts, &bound, share(index))?;
                }
                parts
            }
        })
    }

    /// Restates the edges of the piece that was at `at`, whose parts are at `places`.
    fn split_edges(&mut self, at: PieceId, places: &[PieceId]) -> Result<()> {
        let ends = |end: PieceId| if end == at { places.to_vec() } else { vec![end] };
        for edge in std::mem::take(&mut self.edges) {
            for source in ends(edge.source) {
                for sink in ends(edge.sink) {
                    let mut pairs = edge.pairs.clone();
                    if edge.source == at {
                        pairs = pairs.intersect_domain(&self.pieces[source].domain)?;
                    }
                    if edge.sink == at {
                        pairs = pairs.intersect_range(&self.pieces[sink].domain)?;
                    }
                    if !pairs.is_empty()? {
                        self.edges.push(Edge { source, sink, pairs, load: edge.load });
                    }
                }
            }
        }
        Ok(())
    }
}

/// Divides each part that `bound` cuts. `share` of it lies beyond.
fn divided(parts: Vec<Portion>, bound: &Constraint, share: f64) -> Result<Vec<Portion>> {
    let mut divided = Vec::new();
    for (part, weight) in parts {
        let within = part.constrain([bound.clone()])?;
        let beyond =
            if bound.is_equality { part.subtract(&within)? } else { part.constrain([bound.aff.less_than(0)])? };
        if within.is_empty()? || beyond.is_empty()? {
            divided.push((part, weight));
        } else {
            divided.extend([(within, weight * (1.0 - share)), (beyond, weight * share)]);
        }
    }
    Ok(divided)
}
