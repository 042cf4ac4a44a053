//! The piecewise maximum or minimum of several quasi-polynomials.

use super::piecewise::piece_at;
use super::{QPolynomial, Rational, pieces};
use crate::{Int, Name, Result, Set, Tuple};

/// Which of its polynomials a [`Fold`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The greatest, as an upper bound does.
    Max,
    /// The least, as a lower bound does.
    Min,
}

/// A partial function: on each of some disjoint sets, the greatest or the least of some quasi-polynomials.
///
/// ```
/// use conure_polyhedra::count::Fold;
/// let fold: Fold = "[n] -> { max(n^2, 10n) : n >= 0 }".parse()?;
/// assert_eq!(fold.eval(&[], &|_| Some(3.into()))?, Some(30.into()));
/// assert_eq!(fold.eval(&[], &|_| Some((-3).into()))?, None);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "isl_pw_qpolynomial_fold")]
#[derive(Clone)]
pub struct Fold {
    pub(super) tuple: Tuple,
    pub(super) side: Side,
    pub(super) pieces: Vec<(Set, Vec<QPolynomial>)>,
}

impl Fold {
    /// From pieces over `tuple` that may overlap, none with an empty list.
    pub(crate) fn from_pieces(tuple: Tuple, side: Side, pieces: Vec<(Set, Vec<QPolynomial>)>) -> Result<Fold> {
        let mut all = Vec::new();
        for piece in pieces {
            piece.0.expect_tuple(&tuple)?;
            all = pieces::overlay(&all, &[piece], |a, b| Ok(pieces::united(a, b)))?;
        }
        Ok(Fold { tuple, side, pieces: pieces::merged(all)? })
    }

    /// The shape of the arguments.
    pub fn tuple(&self) -> &Tuple {
        &self.tuple
    }

    /// Whether it is a maximum or a minimum.
    pub fn side(&self) -> Side {
        self.side
    }

    /// The disjoint sets, each with one or more polynomials.
    pub fn pieces(&self) -> &[(Set, Vec<QPolynomial>)] {
        &self.pieces
    }

    /// The value at the point `dims`, or `None` outside the pieces. It fails as
    /// [`PwQPolynomial::eval`](super::PwQPolynomial::eval) does.
    pub fn eval(&self, dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Result<Option<Rational>> {
        let polynomials = piece_at(&self.tuple, &self.pieces, dims, param)?.into_iter().flatten();
        let values = polynomials.map(|polynomial| polynomial.eval(dims, param)).collect::<Result<Vec<_>>>()?;
        Ok(match self.side {
            Side::Max => values.into_iter().max(),
            Side::Min => values.into_iter().min(),
        })
    }
}
