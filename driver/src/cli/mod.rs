//! The subcommands. Each returns its error as the message to print.

mod files;
pub mod opt;
