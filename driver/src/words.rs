//! conure's options where there is no command line of its own: in the plugin and the wrappers.

use crate::Flags;
use clap::Parser;

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true, args_override_self = true)]
struct Words {
    #[command(flatten)]
    flags: Flags,
}

/// Why some words are not options of conure's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FlagError(String);

impl Flags {
    /// The environment variable from which the plugin reads its flags.
    pub const VARIABLE: &str = "CONURE_FLAGS";

    /// Splits text into words, as a shell does.
    pub fn split(text: &str) -> Result<Vec<String>, FlagError> {
        shlex::split(text).ok_or_else(|| FlagError(format!("a quotation in the flags `{text}` does not end")))
    }

    /// The text that [`split`](Self::split) turns into these words.
    pub fn join(words: &[String]) -> Result<String, FlagError> {
        shlex::try_join(words.iter().map(String::as_str)).map_err(|error| FlagError(error.to_string()))
    }

    /// The words of [`VARIABLE`](Self::VARIABLE).
    pub fn words_of_environment() -> Result<Vec<String>, FlagError> {
        Flags::split(&std::env::var_os(Flags::VARIABLE).unwrap_or_default().to_string_lossy())
    }

    /// Parses flags. One that is repeated overrides its earlier value, or adds to its list.
    pub fn from_words(words: &[String]) -> Result<Flags, FlagError> {
        Words::try_parse_from(words).map(|words| words.flags).map_err(|error| {
            let text = error.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            FlagError(format!("in conure's flags `{}`: {}", words.join(" "), cause.trim_end()))
        })
    }
}
