//! `==`, hashing and the operators `|`, `&`, `-` and `!` on sets and maps.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{BitAnd, BitOr, Not, Sub};

use crate::{Map, Result, Set, UnionMap, UnionSet, budget};

macro_rules! operators {
    ($part:ident, $union:ident) => {
        operators!($part, $union: BitOr bitor union; BitAnd bitand intersect; Sub sub subtract);

        impl Not for &$part {
            type Output = Result<$part>;
            fn not(self) -> Result<$part> {
                self.complement()
            }
        }

        /// Whether both have the same space and elements. Unlike `is_equal`, it cannot stop at the end of a budget.
        impl PartialEq for $part {
            fn eq(&self, other: &$part) -> bool {
                budget::exempt(|| self.is_equal(other)) == Ok(true)
            }
        }

        impl Eq for $part {}

        /// Equal values can be written in many ways, so only the space is hashed.
        impl Hash for $part {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.as_set().tuple().hash(state);
            }
        }

        /// Whether both have the same elements. Unlike `is_equal`, it cannot stop at the end of a budget.
        impl PartialEq for $union {
            fn eq(&self, other: &$union) -> bool {
                budget::exempt(|| self.is_equal(other)) == Ok(true)
            }
        }

        impl Eq for $union {}

        /// Only the spaces that have an element are hashed.
        impl Hash for $union {
            fn hash<H: Hasher>(&self, state: &mut H) {
                let inhabited = self.iter().filter(|part| budget::exempt(|| part.is_empty()) != Ok(true));
                inhabited.map(|part| rustc_hash::FxBuildHasher.hash_one(part)).fold(0, u64::wrapping_add).hash(state);
            }
        }
    };
    ($part:ident, $union:ident: $($trait:ident $method:ident $operation:ident);*) => {$(
        impl $trait for &$part {
            type Output = Result<$part>;
            fn $method(self, other: &$part) -> Result<$part> {
                self.$operation(other)
            }
        }

        impl $trait for &$union {
            type Output = Result<$union>;
            fn $method(self, other: &$union) -> Result<$union> {
                self.$operation(other)
            }
        }

        impl $trait<&$part> for &$union {
            type Output = Result<$union>;
            fn $method(self, other: &$part) -> Result<$union> {
                self.$operation(&other.into())
            }
        }

        impl $trait<&$union> for &$part {
            type Output = Result<$union>;
            fn $method(self, other: &$union) -> Result<$union> {
                $union::from(self).$operation(other)
            }
        }
    )*};
}

operators!(Set, UnionSet);
operators!(Map, UnionMap);
