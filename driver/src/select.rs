//! Narrows down which nests are transformed, as when bisecting.

pub use regex_lite::Regex;

/// Which nests may be transformed. By default, all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// If there are any, a function's symbol must match one.
    pub only_functions: Vec<Regex>,
    /// A function's symbol must match none.
    pub skipped_functions: Vec<Regex>,
    /// If there are any, a SCoP must have one of these names, such as `gemm#0`.
    pub only_scops: Vec<String>,
    /// The most SCoPs that get new code, in the order of the module.
    pub limit: Option<usize>,
}

impl Selection {
    pub(crate) fn has_function(&self, symbol: &str) -> bool {
        let matches = |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(symbol));
        (self.only_functions.is_empty() || matches(&self.only_functions)) && !matches(&self.skipped_functions)
    }

    /// Whether every SCoP of a function may get new code.
    pub(crate) fn has_all_of(&self, symbol: &str) -> bool {
        self.has_function(symbol) && self.only_scops.is_empty() && self.limit.is_none()
    }

    pub(crate) fn has_scop(&self, name: &str) -> bool {
        self.only_scops.is_empty()
            || self.only_scops.iter().any(|only| only == name || *only == crate::symbols::readable(name))
    }
}
