//! Names, and the tuples that say which space a point lives in.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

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
}

impl Tuple {
    /// `name[i0, ...]` with `len` dimensions.
    pub fn named(name: impl Into<Name>, len: usize) -> Self {
        Self { name: Some(name.into()), len, halves: None }
    }

    /// `[i0, ...]` with `len` dimensions.
    pub fn anonymous(len: usize) -> Self {
        Self { name: None, len, halves: None }
    }

    /// `[first -> second]`, whose dimensions are those of `first` and then those of `second`.
    pub fn pair(first: Tuple, second: Tuple) -> Self {
        Self { name: None, len: first.len + second.len, halves: Some(Arc::new((first, second))) }
    }

    /// The same shape under another name.
    pub fn with_name(&self, name: impl Into<Name>) -> Self {
        Self { name: Some(name.into()), ..self.clone() }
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
        self.write(f, 0, &|dim| format!("i{dim}"))
    }
}

impl fmt::Debug for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
