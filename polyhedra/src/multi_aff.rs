//! Quasi-affine functions from one tuple to another.

use crate::pw_aff::expect_within;
use crate::{Aff, Dim, Error, Int, Map, Name, Result, Set, Tuple};

/// A total function from one tuple to another: an [`Aff`] for each output.
///
/// ```
/// use conure_polyhedra::MultiAff;
/// let skew: MultiAff = "{ S[t, i] -> T[t, t + i] }".parse()?;
/// let tile: MultiAff = "{ T[a, b] -> [floor(a/8), floor(b/8)] }".parse()?;
/// assert_eq!(tile.pullback(&skew)?.to_string(), "{ S[t, i] -> [(floor((t)/8)), (floor((t + i)/8))] }");
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("isl_multi_aff", "multi_aff"))]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MultiAff {
    domain: Tuple,
    range: Tuple,
    values: Vec<Aff>,
}

/// Refuses `values` unless they are one expression over `domain` for each dimension of `range`.
pub(crate) fn expect_values(domain: &Tuple, range: &Tuple, values: &[Aff]) -> Result<()> {
    if values.len() != range.len() {
        return Err(Error::mismatch(range, Tuple::anonymous(values.len())));
    }
    values.iter().try_for_each(|value| expect_within(value, domain))
}

pub(crate) fn expect_same(expected: &Tuple, found: &Tuple) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::mismatch(expected, found)) }
}

/// `outer` with `inner` for its dimensions, unless that is past the limits of the notation.
pub(crate) fn compose(outer: &[Aff], inner: &[Aff]) -> Result<Vec<Aff>> {
    outer.iter().map(|value| crate::notation::check_aff(value.substitute(inner))).collect()
}

pub(crate) fn eval_all(values: &[Aff], dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Result<Vec<Int>> {
    let missing = |value: &Aff| Error::Invalid(format!("a variable of {value} has no value"));
    values.iter().map(|value| value.eval(dims, param).ok_or_else(|| missing(value))).collect()
}

impl MultiAff {
    /// The function `x -> range[values(x)]`.
    ///
    /// # Errors
    /// Unless there is one value for each dimension of `range`, and each is an expression over `domain`.
    pub fn new(domain: Tuple, range: Tuple, values: Vec<Aff>) -> Result<MultiAff> {
        expect_values(&domain, &range, &values)?;
        crate::set::limits::check_space(&Tuple::pair(domain.clone(), range.clone()), 0)?;
        Ok(MultiAff { domain, range, values })
    }

    /// The function from each point of `tuple` to itself.
    pub fn identity(tuple: Tuple) -> MultiAff {
        MultiAff { values: (0..tuple.len()).map(Aff::dim).collect(), range: tuple.without_dim_names(), domain: tuple }
    }

    /// The shape of the inputs.
    pub fn domain_tuple(&self) -> &Tuple {
        &self.domain
    }

    /// The shape of the outputs.
    pub fn range_tuple(&self) -> &Tuple {
        &self.range
    }

    /// The expression of each output.
    pub fn values(&self) -> &[Aff] {
        &self.values
    }

    /// The expression of one output.
    #[doc(alias("get_at", "get_aff"))]
    pub fn at(&self, dim: impl Dim) -> Result<&Aff> {
        Ok(&self.values[self.range.position(dim)?])
    }

    /// The outputs at a point.
    pub fn eval(&self, dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Result<Vec<Int>> {
        expect_same(&Tuple::anonymous(self.domain.len()), &Tuple::anonymous(dims.len()))?;
        eval_all(&self.values, dims, param)
    }

    /// The function `x -> self(inner(x))`.
    #[doc(alias("pullback_multi_aff", "compose"))]
    pub fn pullback(&self, inner: &MultiAff) -> Result<MultiAff> {
        expect_same(&self.domain, &inner.range)?;
        MultiAff::new(inner.domain.clone(), self.range.clone(), compose(&self.values, &inner.values)?)
    }

    fn zip_with(&self, other: &MultiAff, combine: fn((&Aff, &Aff)) -> Aff) -> Result<MultiAff> {
        expect_same(&self.domain, &other.domain)?;
        expect_same(&self.range, &other.range)?;
        Ok(MultiAff { values: self.values.iter().zip(&other.values).map(combine).collect(), ..self.clone() })
    }

    /// The sum, output by output.
    pub fn add(&self, other: &MultiAff) -> Result<MultiAff> {
        self.zip_with(other, |(a, b)| a + b)
    }

    /// The difference, output by output.
    pub fn sub(&self, other: &MultiAff) -> Result<MultiAff> {
        self.zip_with(other, |(a, b)| a - b)
    }

    /// The function `x -> [self(x) -> other(x)]`.
    pub fn range_product(&self, other: &MultiAff) -> Result<MultiAff> {
        expect_same(&self.domain, &other.domain)?;
        let range = Tuple::pair(self.range.clone(), other.range.clone());
        MultiAff::new(self.domain.clone(), range, [&self.values[..], &other.values].concat())
    }

    /// The function `x -> [self(x), other(x)]`.
    pub fn flat_range_product(&self, other: &MultiAff) -> Result<MultiAff> {
        let product = self.range_product(other)?;
        Ok(MultiAff { range: product.range.flatten(), ..product })
    }

    /// The map from each input to its outputs.
    #[doc(alias("as_map", "map_from_multi_aff"))]
    pub fn to_map(&self) -> Result<Map> {
        Map::from_affs(&Set::universe(self.domain.clone()), self.range.clone(), &self.values)
    }
}
