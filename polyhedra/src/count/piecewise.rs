//! Piecewise quasi-polynomials.

use super::vanishing::vanishes_on;
use super::{Bound, QPolynomial, Rational, Side, bound, card, pieces};
use crate::pw_aff::expect_within;
use crate::{Aff, Error, Int, Map, Name, PwAff, Result, Set, Tuple};

/// A function from the points of one tuple to fractions: a [`QPolynomial`] on each of some disjoint sets, and zero
/// elsewhere. A function of the parameters alone is one over `Tuple::params()`.
///
/// ```
/// use conure_polyhedra::count::PwQPolynomial;
/// let cost: PwQPolynomial = "[n] -> { S[i] -> i^2 : 0 <= i <= n }".parse()?;
/// assert_eq!(cost.sum()?.to_string(), "[n] -> { 1/3 * n^3 + 1/2 * n^2 + 1/6 * n : n >= 0 }");
/// assert_eq!(cost.upper_bound()?.fold.to_string(), "[n] -> { max(n^2) : n >= 0 }");
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "isl_pw_qpolynomial")]
#[derive(Clone)]
pub struct PwQPolynomial {
    tuple: Tuple,
    pieces: Vec<(Set, QPolynomial)>,
}

/// The value of the piece that holds a point.
pub(super) fn piece_at<'a, T>(
    tuple: &Tuple,
    pieces: &'a [(Set, T)],
    dims: &[Int],
    param: &dyn Fn(&Name) -> Option<Int>,
) -> Result<Option<&'a T>> {
    if dims.len() != tuple.len() {
        return Err(Error::mismatch(tuple, Tuple::anonymous(dims.len())));
    }
    for (set, value) in pieces {
        if set.contains(dims, param)? {
            return Ok(Some(value));
        }
    }
    Ok(None)
}

impl PwQPolynomial {
    /// From pieces that are disjoint, and neither empty nor plainly zero.
    pub(super) fn of(tuple: Tuple, pieces: Vec<(Set, QPolynomial)>) -> PwQPolynomial {
        PwQPolynomial { tuple, pieces }
    }

    /// The function that is zero everywhere.
    pub fn zero(tuple: Tuple) -> PwQPolynomial {
        PwQPolynomial { tuple, pieces: Vec::new() }
    }

    /// The function that is `value` on `domain`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `value` has a dimension that the domain lacks.
    pub fn new(domain: Set, value: QPolynomial) -> Result<PwQPolynomial> {
        PwQPolynomial::from_pieces(domain.tuple().clone(), vec![(domain, value)])
    }

    /// The sum of the pieces, which may overlap.
    ///
    /// # Errors
    /// [`Error::SpaceMismatch`] or [`Error::Invalid`] if a set or a polynomial is not over `tuple`.
    pub fn from_pieces(tuple: Tuple, pieces: Vec<(Set, QPolynomial)>) -> Result<PwQPolynomial> {
        let mut sum = Vec::new();
        for piece in pieces {
            piece.0.expect_tuple(&tuple)?;
            expect_within(&piece.1.support(), &tuple)?;
            sum = pieces::overlay(&sum, &[piece], QPolynomial::add)?;
        }
        Ok(PwQPolynomial { tuple, pieces: pieces::simplified(sum)? })
    }

    /// The function that is `function` where that has a value.
    pub fn from_pw_aff(function: &PwAff) -> Result<PwQPolynomial> {
        let pieces = function.pieces().iter().map(|(set, aff)| (set.clone(), aff.into())).collect();
        PwQPolynomial::from_pieces(function.tuple().clone(), pieces)
    }

    /// The shape of the arguments.
    pub fn tuple(&self) -> &Tuple {
        &self.tuple
    }

    /// The disjoint sets, each with its polynomial.
    #[doc(alias = "foreach_piece")]
    pub fn pieces(&self) -> &[(Set, QPolynomial)] {
        &self.pieces
    }

    /// The union of the pieces. The function may be zero at some of its points too.
    pub fn domain(&self) -> Result<Set> {
        let mut sets = self.pieces.iter().map(|(set, _)| set);
        let first = sets.next().map_or_else(|| Set::empty(self.tuple.clone()), Set::clone);
        sets.try_fold(first, |all, set| all.union(set))?.coalesce()
    }

    /// The value, if it is plainly the same everywhere, as the size of a set without parameters is.
    pub fn as_constant(&self) -> Option<Rational> {
        match &self.pieces[..] {
            [] => Some(Rational::default()),
            [(set, value)] if set.is_plainly_universe() => value.as_constant(),
            _ => None,
        }
    }

    /// The value at the point `dims`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `param` does not know a parameter that is needed; [`Error::SpaceMismatch`] if the
    /// point has another length than the tuple.
    pub fn eval(&self, dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Result<Rational> {
        piece_at(&self.tuple, &self.pieces, dims, param)?
            .map_or(Ok(Rational::default()), |value| value.eval(dims, param))
    }

    /// Changes each piece. The sets stay disjoint.
    fn change(
        &self,
        tuple: &Tuple,
        change: impl Fn(&Set, &QPolynomial) -> Result<(Set, QPolynomial)>,
    ) -> Result<PwQPolynomial> {
        let pieces = self.pieces.iter().map(|(set, value)| change(set, value)).collect::<Result<_>>()?;
        Ok(PwQPolynomial { tuple: tuple.clone(), pieces: pieces::simplified(pieces)? })
    }

    fn expect_tuple(&self, tuple: &Tuple) -> Result<()> {
        if self.tuple == *tuple { Ok(()) } else { Err(Error::mismatch(&self.tuple, tuple)) }
    }

    /// The sum.
    ///
    /// # Errors
    /// Here and wherever two operands meet, [`Error::SpaceMismatch`] if their tuples differ.
    pub fn add(&self, other: &PwQPolynomial) -> Result<PwQPolynomial> {
        self.expect_tuple(&other.tuple)?;
        let pieces = pieces::overlay(&self.pieces, &other.pieces, QPolynomial::add)?;
        Ok(PwQPolynomial { tuple: self.tuple.clone(), pieces: pieces::simplified(pieces)? })
    }

    /// The difference.
    pub fn sub(&self, other: &PwQPolynomial) -> Result<PwQPolynomial> {
        self.add(&other.neg())
    }

    /// The negation.
    pub fn neg(&self) -> PwQPolynomial {
        let pieces = self.pieces.iter().map(|(set, value)| (set.clone(), value.neg())).collect();
        PwQPolynomial { tuple: self.tuple.clone(), pieces }
    }

    /// The product.
    pub fn mul(&self, other: &PwQPolynomial) -> Result<PwQPolynomial> {
        self.expect_tuple(&other.tuple)?;
        let mut pieces = Vec::new();
        for (set, value) in &self.pieces {
            for (other_set, other_value) in &other.pieces {
                let both = set.intersect(other_set)?;
                if !both.is_empty()? {
                    pieces.push((both, value.mul(other_value)?));
                }
            }
        }
        Ok(PwQPolynomial { tuple: self.tuple.clone(), pieces: pieces::simplified(pieces)? })
    }

    /// The product with a constant.
    #[doc(alias = "scale_val")]
    pub fn scale(&self, factor: &Rational) -> Result<PwQPolynomial> {
        let factor = QPolynomial::from(factor.clone());
        self.change(&self.tuple, |set, value| Ok((set.clone(), value.mul(&factor)?)))
    }

    /// The power. That to the 0 is 1 everywhere.
    pub fn pow(&self, exponent: usize) -> Result<PwQPolynomial> {
        if exponent == 0 {
            return PwQPolynomial::new(Set::universe(self.tuple.clone()), 1.into());
        }
        self.change(&self.tuple, |set, value| Ok((set.clone(), value.pow(exponent)?)))
    }

    /// Whether the value is zero at every point, whatever the parameters.
    pub fn is_zero(&self) -> Result<bool> {
        for (set, value) in &self.pieces {
            if !vanishes_on(value, set)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether both have the same value at every point, however they are written.
    pub fn is_equal(&self, other: &PwQPolynomial) -> Result<bool> {
        self.sub(other)?.is_zero()
    }

    /// The function that is zero outside `domain`.
    pub fn intersect_domain(&self, domain: &Set) -> Result<PwQPolynomial> {
        self.expect_tuple(domain.tuple())?;
        self.change(&self.tuple, |set, value| Ok((set.intersect(domain)?, value.clone())))
    }

    /// The function that is zero outside the parameter set `params`.
    pub fn intersect_params(&self, params: &Set) -> Result<PwQPolynomial> {
        self.intersect_domain(&Set::universe(self.tuple.clone()).intersect_params(params)?)
    }

    /// A simpler function that has the same values within `context`.
    pub fn gist(&self, context: &Set) -> Result<PwQPolynomial> {
        let mut pieces: Vec<(Set, QPolynomial)> = Vec::new();
        for (set, value) in self.intersect_domain(context)?.pieces {
            // Outside the context, the simpler sets may overlap.
            let simple = pieces.iter().try_fold(set.gist(context)?, |rest, (earlier, _)| rest.subtract(earlier))?;
            pieces.push((simple, value));
        }
        Ok(PwQPolynomial { tuple: self.tuple.clone(), pieces })
    }

    /// The function at one value of the parameter `name`, which it no longer has.
    pub fn fix_param(&self, name: &str, value: impl Into<Int>) -> Result<PwQPolynomial> {
        let (value, tuple) = (value.into(), &self.tuple);
        self.change(tuple, |set, own| Ok((set.fix_param(name, &value)?, own.substitute_param(name, &(&value).into())?)))
    }

    /// The function over `tuple` whose value at `x` is this one's at `values(x)`.
    #[doc(alias = "pullback")]
    pub fn preimage(&self, tuple: Tuple, values: &[Aff]) -> Result<PwQPolynomial> {
        if values.len() != self.tuple.len() {
            return Err(Error::mismatch(&self.tuple, Tuple::anonymous(values.len())));
        }
        self.change(&tuple, |set, value| Ok((set.preimage(tuple.clone(), values)?, value.substitute(values)?)))
    }

    /// The tuple that is left by summing or bounding: the first half of a pair, or else none.
    fn outer_tuple(&self) -> Tuple {
        self.tuple.as_pair().map_or_else(Tuple::params, |(first, _)| first.clone())
    }

    /// The sum over all points, as a function of the parameters. Over a pair `[x -> y]` it is the sum over `y`, as a
    /// function of `x` too.
    ///
    /// # Errors
    /// Here and in the other sums and bounds, [`Error::Unbounded`] if a piece has infinitely many points to visit.
    pub fn sum(&self) -> Result<PwQPolynomial> {
        card::sum_over(self.pieces.iter().map(|(set, value)| (set, value)), &self.outer_tuple())
    }

    /// The sum over the points of `set`, as a function of the parameters.
    #[doc(alias = "isl_set_apply_pw_qpolynomial")]
    pub fn sum_over(&self, set: &Set) -> Result<PwQPolynomial> {
        let within = self.intersect_domain(set)?;
        card::sum_over(within.pieces.iter().map(|(set, value)| (set, value)), &Tuple::params())
    }

    /// The sum over the outputs of `map`, as a function of its input.
    ///
    /// ```
    /// use conure_polyhedra::{Map, count::PwQPolynomial};
    /// let row_cost: PwQPolynomial = "{ Row[i] -> i }".parse()?;
    /// let rows: Map = "{ Tile[t] -> Row[i] : 4t <= i < 4t + 4 }".parse()?;
    /// assert!(row_cost.sum_over_image(&rows)?.is_equal(&"{ Tile[t] -> 16t + 6 }".parse()?)?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "isl_map_apply_pw_qpolynomial")]
    pub fn sum_over_image(&self, map: &Map) -> Result<PwQPolynomial> {
        self.expect_tuple(map.range_tuple())?;
        let (pairs, inputs) = (map.wrap(), map.domain_tuple().len());
        let outputs: Vec<Aff> = (inputs..pairs.dims()).map(Aff::dim).collect();
        self.preimage(pairs.tuple().clone(), &outputs)?.intersect_domain(&pairs)?.sum()
    }

    /// An upper bound on the values within the pieces, as a function of what [`sum`](Self::sum) leaves.
    #[doc(alias = "bound", alias = "ub")]
    pub fn upper_bound(&self) -> Result<Bound> {
        bound::of(&self.pieces, &self.outer_tuple(), Side::Max)
    }

    /// A lower bound, as for [`upper_bound`](Self::upper_bound).
    #[doc(alias = "lb")]
    pub fn lower_bound(&self) -> Result<Bound> {
        bound::of(&self.pieces, &self.outer_tuple(), Side::Min)
    }
}
