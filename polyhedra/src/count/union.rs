//! Piecewise quasi-polynomials that span several spaces.

use indexmap::IndexMap;

use super::PwQPolynomial;
use crate::{Result, Tuple, UnionMap, UnionSet};

/// One [`PwQPolynomial`] for each of several tuples, in the order of insertion. On the others it is zero.
///
/// ```
/// use conure_polyhedra::UnionMap;
/// let reads: UnionMap = "[n] -> { S[i] -> A[j] : 0 <= j < i < n; T[] -> A[j] : 0 <= j < n }".parse()?;
/// let all = reads.card()?.sum()?;
/// assert!(all.is_equal(&"[n] -> { (n^2 + n)/2 : n > 0 }".parse()?)?);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "isl_union_pw_qpolynomial")]
#[derive(Clone, Default)]
pub struct UnionPwQPolynomial {
    parts: IndexMap<Tuple, PwQPolynomial, rustc_hash::FxBuildHasher>,
}

impl UnionPwQPolynomial {
    /// The function that is zero everywhere.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn collect(parts: impl IntoIterator<Item = Result<PwQPolynomial>>) -> Result<Self> {
        let mut union = Self::new();
        parts.into_iter().try_for_each(|part| union.insert(part?))?;
        Ok(union)
    }

    /// Adds `part` to what is there. A part without pieces is left out.
    pub fn insert(&mut self, part: PwQPolynomial) -> Result<()> {
        let sum = match self.get(part.tuple()) {
            Some(known) => known.add(&part)?,
            None => part,
        };
        if sum.pieces().is_empty() {
            self.parts.shift_remove(sum.tuple());
        } else {
            self.parts.insert(sum.tuple().clone(), sum);
        }
        Ok(())
    }

    /// The part over `tuple`, if there is one.
    pub fn get(&self, tuple: &Tuple) -> Option<&PwQPolynomial> {
        self.parts.get(tuple)
    }

    /// The parts, one for each space.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &PwQPolynomial> + Clone {
        self.parts.values()
    }

    /// Applies `change` to each part, and adds up the results.
    pub fn map(&self, change: impl Fn(&PwQPolynomial) -> Result<PwQPolynomial>) -> Result<Self> {
        Self::collect(self.iter().map(change))
    }

    /// The sum.
    pub fn add(&self, other: &Self) -> Result<Self> {
        Self::collect(self.iter().chain(other.iter()).cloned().map(Ok))
    }

    /// The difference.
    pub fn sub(&self, other: &Self) -> Result<Self> {
        Self::collect(self.iter().cloned().chain(other.iter().map(PwQPolynomial::neg)).map(Ok))
    }

    /// The product.
    pub fn mul(&self, other: &Self) -> Result<Self> {
        Self::collect(self.iter().filter_map(|part| Some(part.mul(other.get(part.tuple())?))))
    }

    /// Whether both have the same value at every point.
    pub fn is_equal(&self, other: &Self) -> Result<bool> {
        for part in self.sub(other)?.iter() {
            if !part.is_zero()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The union of the pieces.
    pub fn domain(&self) -> Result<UnionSet> {
        UnionSet::collect(self.iter().map(PwQPolynomial::domain))
    }

    /// The function that is zero outside `domain`.
    pub fn intersect_domain(&self, domain: &UnionSet) -> Result<Self> {
        Self::collect(self.iter().filter_map(|part| Some(part.intersect_domain(domain.get(part.tuple())?))))
    }

    /// [`PwQPolynomial::sum`], in each space.
    pub fn sum(&self) -> Result<Self> {
        self.map(PwQPolynomial::sum)
    }

    /// The sum over the points of `set`, as a function of the parameters.
    pub fn sum_over(&self, set: &UnionSet) -> Result<PwQPolynomial> {
        let mut sums = self.iter().filter_map(|part| Some(part.sum_over(set.get(part.tuple())?)));
        sums.try_fold(PwQPolynomial::zero(Tuple::params()), |total, sum| total.add(&sum?))
    }

    /// The sum over the outputs of `map`, as a function of its input.
    pub fn sum_over_image(&self, map: &UnionMap) -> Result<Self> {
        Self::collect(map.iter().filter_map(|map| Some(self.get(map.range_tuple())?.sum_over_image(map))))
    }
}

impl From<PwQPolynomial> for UnionPwQPolynomial {
    fn from(part: PwQPolynomial) -> Self {
        Self { parts: (!part.pieces().is_empty()).then(|| (part.tuple().clone(), part)).into_iter().collect() }
    }
}
