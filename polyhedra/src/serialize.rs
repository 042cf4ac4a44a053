//! `serde` support: each value is a string in isl's notation.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::count::{Fold, PwQPolynomial, Rational, UnionPwQPolynomial};
use crate::schedule::Schedule;
use crate::{Int, Map, MultiAff, Name, PwAff, PwMultiAff, Set, UnionMap, UnionPwAff, UnionPwMultiAff, UnionSet};

macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
            }
        }
    )*};
}
as_text!(Int, Name, Set, Map, UnionSet, UnionMap, PwAff, UnionPwAff, MultiAff, PwMultiAff, UnionPwMultiAff, Schedule);
as_text!(Rational, PwQPolynomial, UnionPwQPolynomial, Fold);
