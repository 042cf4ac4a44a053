//! Names, and values for the parameters that they name.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::Int;

/// The name of a parameter, a tuple or a dimension: a string that is cheap to clone.
#[doc(alias = "isl_id")]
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

/// Values of parameters, in the form that [`Set::points`](crate::Set::points), [`Aff::eval`](crate::Aff::eval) and
/// the like take.
///
/// ```
/// use conure_polyhedra::{Aff, bind};
/// let last = Aff::param("n") - Aff::param("m");
/// assert_eq!(last.eval(&[], &bind([("n", 10), ("m", 3)])), Some(7.into()));
/// ```
pub fn bind<N: Into<Name>, V: Into<Int>>(values: impl IntoIterator<Item = (N, V)>) -> impl Fn(&Name) -> Option<Int> {
    let values: Vec<(Name, Int)> = values.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    move |name| values.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
}
