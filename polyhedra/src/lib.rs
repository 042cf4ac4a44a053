//! Exact integer sets and maps.

#![forbid(unsafe_code)]
#![warn(missing_docs)]
