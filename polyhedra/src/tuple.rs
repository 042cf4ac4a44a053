//! The tuples that say which space a point lives in, and the names of their dimensions.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use crate::{Aff, Error, Name, Result};

/// The shape of a point: an optional name and a number of dimensions, or a pair of tuples such as
/// `[S[i] -> A[x, y]]`. Sets can be combined only if their tuples are equal.
///
/// Dimensions may have names. Those are parsed, kept by operations and printed, but make no tuple differ from another.
///
/// ```
/// use conure_polyhedra::{Set, Tuple};
/// let set: Set = "{ S[row, col] : col < row }".parse()?;
/// assert_eq!(set.tuple(), &Tuple::named("S", 2));
/// assert_eq!(set.tuple().position("col")?, 1);
/// assert_eq!(set.constrain([set.tuple().dim("col")?.at_least(0)])?.to_string(), "{ S[row, col] : 0 <= col < row }");
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("isl_space", "space"))]
#[derive(Clone)]
pub struct Tuple {
    len: usize,
    /// `None` if there is nothing more to say.
    shape: Option<Arc<Shape>>,
}

#[derive(Clone, Default)]
struct Shape {
    name: Option<Name>,
    halves: Option<(Tuple, Tuple)>,
    /// A hash of the two fields above, which alone take part in comparisons. It is zero if both are `None`.
    digest: u64,
    /// For a flat tuple with some named dimension, one entry for each dimension.
    dim_names: Vec<Option<Name>>,
    /// Whether some dimension has a name, here or in a half.
    has_dim_names: bool,
    /// Whether this is the tuple of a parameter set, which is not printed.
    is_params: bool,
    /// How deeply pairs are nested, and how many there are.
    depth: usize,
    pairs: usize,
}

/// A dimension, given by its position (a `usize`) or by its name (a string).
pub trait Dim {
    /// Its position in `tuple`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the tuple has no such dimension, or two of that name.
    fn position_in(&self, tuple: &Tuple) -> Result<usize>;
}

impl Dim for usize {
    fn position_in(&self, tuple: &Tuple) -> Result<usize> {
        if *self < tuple.len { Ok(*self) } else { Err(Error::Invalid(format!("{tuple} has no dimension {self}"))) }
    }
}

impl Dim for str {
    fn position_in(&self, tuple: &Tuple) -> Result<usize> {
        let mut found = (0..tuple.len).filter(|&dim| tuple.dim_name(dim).is_some_and(|name| **name == *self));
        match (found.next(), found.next()) {
            (Some(dim), None) => Ok(dim),
            (None, _) => Err(Error::Invalid(format!("{tuple} has no dimension `{self}`"))),
            _ => Err(Error::Invalid(format!("{tuple} has two dimensions `{self}`"))),
        }
    }
}

impl Dim for String {
    fn position_in(&self, tuple: &Tuple) -> Result<usize> {
        str::position_in(self, tuple)
    }
}

impl Dim for Name {
    fn position_in(&self, tuple: &Tuple) -> Result<usize> {
        str::position_in(self, tuple)
    }
}

impl<T: Dim + ?Sized> Dim for &T {
    fn position_in(&self, tuple: &Tuple) -> Result<usize> {
        T::position_in(self, tuple)
    }
}

impl Tuple {
    fn of(len: usize, mut shape: Shape) -> Tuple {
        if shape.name.is_some() || shape.halves.is_some() {
            shape.digest = rustc_hash::FxBuildHasher.hash_one((&shape.name, &shape.halves));
        }
        if let Some((first, second)) = &shape.halves {
            shape.has_dim_names = first.has_dim_names() || second.has_dim_names();
            shape.depth = 1 + first.nesting().0.max(second.nesting().0);
            shape.pairs = first.nesting().1.saturating_add(second.nesting().1).saturating_add(1);
        } else {
            shape.has_dim_names = shape.dim_names.iter().any(Option::is_some);
        }
        let is_bare = shape.name.is_none() && shape.halves.is_none() && !shape.has_dim_names && !shape.is_params;
        Tuple { len, shape: (!is_bare).then(|| Arc::new(shape)) }
    }

    /// `name[i0, ...]` with `len` dimensions.
    pub fn named(name: impl Into<Name>, len: usize) -> Self {
        Self::of(len, Shape { name: Some(name.into()), ..Shape::default() })
    }

    /// `[i0, ...]` with `len` dimensions.
    pub fn anonymous(len: usize) -> Self {
        Self { len, shape: None }
    }

    /// The tuple of a parameter set, as in `[n] -> { : n > 0 }`. It equals `Tuple::anonymous(0)`, but is not printed.
    pub fn params() -> Self {
        Self::of(0, Shape { is_params: true, ..Shape::default() })
    }

    /// `[first -> second]`, whose dimensions are those of `first` and then those of `second`.
    pub fn pair(first: Tuple, second: Tuple) -> Self {
        Self::of(first.len.saturating_add(second.len), Shape { halves: Some((first, second)), ..Shape::default() })
    }

    /// A tuple that is no pair.
    pub(crate) fn flat(name: Option<Name>, dim_names: Vec<Option<Name>>) -> Self {
        Self::of(dim_names.len(), Shape { name, dim_names, ..Shape::default() })
    }

    /// The same shape under another name.
    #[doc(alias = "set_tuple_name")]
    pub fn with_name(&self, name: impl Into<Name>) -> Self {
        let shape = self.shape.as_deref().cloned().unwrap_or_default();
        Self::of(self.len, Shape { name: Some(name.into()), is_params: false, ..shape })
    }

    /// The same shape with a name for each dimension.
    ///
    /// # Errors
    /// [`Error::SpaceMismatch`] unless there is one name for each dimension.
    pub fn with_dim_names(&self, names: impl IntoIterator<Item: Into<Name>>) -> Result<Self> {
        let names: Vec<Name> = names.into_iter().map(Into::into).collect();
        if names.len() != self.len {
            return Err(Error::mismatch(self, Tuple::anonymous(names.len())));
        }
        Ok(self.relabelled(0, &|dim| Some(names[dim].clone())))
    }

    /// The same shape with a new name for one dimension.
    #[doc(alias = "set_dim_name")]
    pub fn with_dim_name(&self, dim: impl Dim, name: impl Into<Name>) -> Result<Self> {
        let (renamed, name) = (self.position(dim)?, name.into());
        Ok(self.relabelled(0, &|dim| if dim == renamed { Some(name.clone()) } else { self.dim_name(dim).cloned() }))
    }

    /// The same shape with no dimension named.
    pub fn without_dim_names(&self) -> Self {
        if self.has_dim_names() { self.relabelled(0, &|_| None) } else { self.clone() }
    }

    /// The same shape with `name(k)` for dimension `k`, counting from `first`.
    fn relabelled(&self, first: usize, name: &dyn Fn(usize) -> Option<Name>) -> Self {
        match self.as_pair() {
            _ if self.is_empty() => self.clone(),
            Some((left, right)) => {
                self.with_halves(left.relabelled(first, name), right.relabelled(first + left.len, name))
            }
            None => Self::flat(self.name().cloned(), (first..first + self.len).map(name).collect()),
        }
    }

    fn with_halves(&self, first: Tuple, second: Tuple) -> Self {
        Self::of(self.len, Shape { name: self.name().cloned(), halves: Some((first, second)), ..Shape::default() })
    }

    /// This tuple, with the names that `other`, an equal one, has for dimensions that have none here.
    pub(crate) fn named_like(&self, other: &Tuple) -> Tuple {
        self.gaining_names(other).unwrap_or_else(|| self.clone())
    }

    fn gaining_names(&self, other: &Tuple) -> Option<Tuple> {
        if !other.has_dim_names() {
            return None;
        }
        if !self.has_dim_names() {
            return Some(other.clone());
        }
        if let Some(((first, second), others)) = self.as_pair().zip(other.as_pair()) {
            return match (first.gaining_names(others.0), second.gaining_names(others.1)) {
                (None, None) => None,
                (a, b) => {
                    Some(self.with_halves(a.unwrap_or_else(|| first.clone()), b.unwrap_or_else(|| second.clone())))
                }
            };
        }
        let name =
            |dim| self.dim_name(dim).or_else(|| other.dim_name(dim).filter(|name| self.find_dim(name).is_none()));
        let gains = (0..self.len).any(|dim| self.dim_name(dim).is_none() && name(dim).is_some());
        gains.then(|| self.relabelled(0, &|dim| name(dim).cloned()))
    }

    /// The anonymous tuple of `len` dimensions in which dimension `k` has the name of `origin(k)` here.
    pub(crate) fn select(&self, len: usize, origin: impl Fn(usize) -> Option<usize>) -> Tuple {
        if !self.has_dim_names() {
            return Tuple::anonymous(len);
        }
        Tuple::flat(None, (0..len).map(|dim| self.dim_name(origin(dim)?).cloned()).collect())
    }

    /// The same dimensions in an anonymous tuple that is no pair.
    pub fn flatten(&self) -> Tuple {
        self.select(self.len, Some)
    }

    fn has_dim_names(&self) -> bool {
        self.shape.as_ref().is_some_and(|shape| shape.has_dim_names)
    }

    /// The name of dimension `dim`, if it has one.
    #[doc(alias = "get_dim_name")]
    pub fn dim_name(&self, dim: usize) -> Option<&Name> {
        match self.as_pair() {
            Some((first, _)) if dim < first.len => first.dim_name(dim),
            Some((first, second)) => second.dim_name(dim - first.len),
            None => self.shape.as_ref()?.dim_names.get(dim)?.as_ref(),
        }
    }

    /// The first dimension of this name.
    #[doc(alias("find_dim_by_name", "find_dim_by_id"))]
    pub fn find_dim(&self, name: &str) -> Option<usize> {
        (0..self.len).find(|&dim| self.dim_name(dim).is_some_and(|own| **own == *name))
    }

    /// The position of a dimension.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no such dimension, or two have that name.
    pub fn position(&self, dim: impl Dim) -> Result<usize> {
        dim.position_in(self)
    }

    /// A dimension as an expression. It fails as [`position`](Self::position) does.
    #[doc(alias = "var_on_domain")]
    pub fn dim(&self, dim: impl Dim) -> Result<Aff> {
        self.position(dim).map(Aff::dim)
    }

    /// For each dimension, whether it is one of `dims`.
    pub(crate) fn marks(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Vec<bool>> {
        let mut marks = vec![false; self.len];
        for dim in dims {
            marks[self.position(dim)?] = true;
        }
        Ok(marks)
    }

    /// The name, if there is one.
    #[doc(alias("get_tuple_name", "get_tuple_id"))]
    pub fn name(&self) -> Option<&Name> {
        self.shape.as_ref()?.name.as_ref()
    }

    /// The number of dimensions.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no dimensions.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether this is [`Tuple::params`].
    pub fn is_params(&self) -> bool {
        self.shape.as_ref().is_some_and(|shape| shape.is_params)
    }

    /// The two halves, if this is a pair.
    #[doc(alias = "is_wrapping")]
    pub fn as_pair(&self) -> Option<(&Tuple, &Tuple)> {
        self.shape.as_ref()?.halves.as_ref().map(|(first, second)| (first, second))
    }

    pub(crate) fn expect_pair(&self) -> Result<(&Tuple, &Tuple)> {
        self.as_pair().ok_or_else(|| Error::mismatch("[[..] -> [..]]", self))
    }

    /// How deeply pairs are nested, and how many there are.
    pub(crate) fn nesting(&self) -> (usize, usize) {
        self.shape.as_ref().map_or((0, 0), |shape| (shape.depth, shape.pairs))
    }

    fn digest(&self) -> u64 {
        self.shape.as_ref().map_or(0, |shape| shape.digest)
    }

    /// Writes the tuple with `entry(k)` for dimension `k`, counting from `first`.
    pub(crate) fn write(&self, f: &mut dyn fmt::Write, first: usize, entry: &dyn Fn(usize) -> String) -> fmt::Result {
        write!(f, "{}[", self.name().map_or("", |name| name))?;
        if let Some((left, right)) = self.as_pair() {
            left.write(f, first, entry)?;
            f.write_str(" -> ")?;
            right.write(f, first + left.len, entry)?;
        } else {
            f.write_str(&(first..first + self.len).map(entry).collect::<Vec<_>>().join(", "))?;
        }
        f.write_str("]")
    }
}

impl PartialEq for Tuple {
    fn eq(&self, other: &Tuple) -> bool {
        let is_shared = self.shape.as_ref().map(Arc::as_ptr) == other.shape.as_ref().map(Arc::as_ptr);
        self.len == other.len
            && (is_shared
                || (self.digest() == other.digest()
                    && self.name() == other.name()
                    && self.as_pair() == other.as_pair()))
    }
}

impl Eq for Tuple {}

impl Ord for Tuple {
    fn cmp(&self, other: &Tuple) -> Ordering {
        (self.len, self.name(), self.as_pair()).cmp(&(other.len, other.name(), other.as_pair()))
    }
}

impl PartialOrd for Tuple {
    fn partial_cmp(&self, other: &Tuple) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Tuple {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.len, self.digest()).hash(state);
    }
}

impl fmt::Display for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0, &|dim| self.dim_name(dim).map_or_else(|| format!("i{dim}"), Name::to_string))
    }
}

impl fmt::Debug for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
