//! Names, and the tuples that say which space a point lives in.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use crate::{Error, Result};

/// The name of a parameter or a tuple: a string that is cheap to clone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&Name> for Name {
    fn from(name: &Name) -> Self {
        name.clone()
    }
}

impl std::str::FromStr for Name {
    type Err = std::convert::Infallible;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.into())
    }
}

impl Deref for Name {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

/// The shape of a point: an optional name and a number of dimensions, or a pair of tuples such as
/// `[S[i] -> A[x, y]]`. Sets can be combined only if their tuples are equal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tuple {
    len: usize,
    name: Option<Name>,
    halves: Option<Arc<(Tuple, Tuple)>>,
    labels: Labels,
}

/// The names of a flat tuple's dimensions. They are for the reader, so all compare equal.
#[derive(Clone, Default, Eq)]
struct Labels(Option<Arc<Vec<Name>>>);

impl PartialEq for Labels {
    fn eq(&self, _: &Labels) -> bool {
        true
    }
}

impl Ord for Labels {
    fn cmp(&self, _: &Labels) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for Labels {
    fn partial_cmp(&self, other: &Labels) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Labels {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Tuple {
    /// `name[i0, ...]` with `len` dimensions.
    pub fn named(name: impl Into<Name>, len: usize) -> Self {
        Self { name: Some(name.into()), ..Self::anonymous(len) }
    }

    /// `[i0, ...]` with `len` dimensions.
    pub fn anonymous(len: usize) -> Self {
        Self { name: None, len, halves: None, labels: Labels::default() }
    }

    /// `[first -> second]`, whose dimensions are those of `first` and then those of `second`.
    pub fn pair(first: Tuple, second: Tuple) -> Self {
        let len = first.len + second.len;
        Self { halves: Some(Arc::new((first, second))), ..Self::anonymous(len) }
    }

    /// The same shape under another name.
    pub fn with_name(&self, name: impl Into<Name>) -> Self {
        Self { name: Some(name.into()), ..self.clone() }
    }

    /// The same shape with a name for each dimension. The names are printed, and make no tuple differ from another.
    ///
    /// ```
    /// use conure_polyhedra::{Set, Tuple};
    /// let set: Set = "{ S[a, b] : b < a }".parse()?;
    /// let named = set.with_tuple(set.tuple().with_dim_names(["row", "column"])?)?;
    /// assert_eq!(named.to_string(), "{ S[row, column] : column < row }");
    /// assert_eq!(named.tuple().find_dim("column"), Some(1));
    /// assert!(named.is_equal(&set)?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn with_dim_names(&self, names: impl IntoIterator<Item: Into<Name>>) -> Result<Self> {
        let names: Vec<Name> = names.into_iter().map(Into::into).collect();
        if names.len() != self.len {
            return Err(Error::mismatch(self, Tuple::anonymous(names.len())));
        }
        Ok(self.labelled(&names))
    }

    fn labelled(&self, names: &[Name]) -> Self {
        let Some((first, second)) = self.as_pair() else {
            return Self { labels: Labels(Some(Arc::new(names.to_vec()))), ..self.clone() };
        };
        let (left, right) = names.split_at(first.len);
        Self { name: self.name.clone(), ..Self::pair(first.labelled(left), second.labelled(right)) }
    }

    /// The name of dimension `dim`, if it was given one. Parsing gives none.
    pub fn dim_name(&self, dim: usize) -> Option<&Name> {
        match self.as_pair() {
            Some((first, _)) if dim < first.len => first.dim_name(dim),
            Some((first, second)) => second.dim_name(dim - first.len),
            None => self.labels.0.as_ref()?.get(dim),
        }
    }

    /// The first dimension of this name.
    pub fn find_dim(&self, name: &str) -> Option<usize> {
        (0..self.len).find(|&dim| self.dim_name(dim).is_some_and(|own| **own == *name))
    }

    /// The name, if there is one.
    pub fn name(&self) -> Option<&Name> {
        self.name.as_ref()
    }

    /// The number of dimensions.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no dimensions.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The two halves, if this is a pair.
    pub fn as_pair(&self) -> Option<(&Tuple, &Tuple)> {
        self.halves.as_deref().map(|(first, second)| (first, second))
    }

    /// Writes the tuple with `entry(k)` for dimension `k`, counting from `first`.
    pub(crate) fn write(&self, f: &mut dyn fmt::Write, first: usize, entry: &dyn Fn(usize) -> String) -> fmt::Result {
        write!(f, "{}[", self.name.as_deref().unwrap_or(""))?;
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
