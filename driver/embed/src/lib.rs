//! Lets the `conure` command carry its pass plugin, without a second build.
//!
//! One run of rustc turns the `conure` library into both an rlib and the plugin, side by side. Cargo compiles the
//! command afterwards, and names that rlib on rustc's command line.

use proc_macro::TokenStream;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

/// The plugin, as a pair of its bytes and a hash of them. It is empty under `cargo check`, which builds no code.
#[proc_macro]
pub fn plugin(_: TokenStream) -> TokenStream {
    let arguments: Vec<String> = std::env::args().collect();
    let mut libraries = arguments.iter().filter_map(|argument| argument.strip_prefix("conure="));
    let path = libraries.find(|path| path.ends_with(".rlib")).map(|rlib| Path::new(rlib).with_extension("so"));
    let source = match path.map(|path| (std::fs::read(&path), path)) {
        None => "(&[], 0)".to_owned(),
        Some((Ok(bytes), path)) => {
            let mut hasher = DefaultHasher::new();
            bytes.hash(&mut hasher);
            format!("(include_bytes!({:?}), {})", std::path::absolute(&path).unwrap_or(path), hasher.finish())
        }
        Some((Err(error), path)) => format!("compile_error!({:?})", format!("cannot read {}: {error}", path.display())),
    };
    source.parse().unwrap_or_default()
}
