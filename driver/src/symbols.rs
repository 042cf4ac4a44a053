//! Turns the symbols of C++, Rust and Fortran back into the names that their authors wrote.

use regex_lite::{Captures, Regex};
use std::sync::LazyLock;

/// A mangled symbol, with the suffixes that LLVM adds to copies.
static SYMBOL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b_[ZRQ][\w$]+(\.+[\w$]+)*").expect("it is valid"));

/// What clang and flang append to a function's name for the body of a parallel region.
static OUTLINED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\.+omp_(outlined|par)\w*(\.\d+)?").expect("it is valid"));

/// Flang writes the modules, the host procedures and the procedure, each after a capital.
fn fortran(symbol: &str) -> Option<String> {
    let path = symbol.strip_prefix("_Q")?;
    let names: Vec<&str> =
        path.split(|letter: char| letter.is_ascii_uppercase()).filter(|name| !name.is_empty()).collect();
    Some(names.join("::"))
}

fn cpp(symbol: &str) -> Option<String> {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
}

/// The text with each symbol in it demangled.
pub(crate) fn readable(text: &str) -> String {
    let name = |found: &Captures| {
        let symbol = &found[0];
        let rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
        rust.or_else(|| cpp(symbol)).or_else(|| fortran(symbol)).unwrap_or_else(|| symbol.to_owned())
    };
    SYMBOL.replace_all(&OUTLINED.replace_all(text, ""), name).into_owned()
}
