//! The subcommands. Each returns its error as the message to print.

pub mod cargo;
pub mod compiler;
mod crash;
pub mod doctor;
pub mod explain;
mod files;
pub mod identity;
pub mod opt;
pub mod polly;
pub mod profile;
mod project;
mod run;
pub mod stats;
pub mod toolchain;
pub mod tune;
pub mod unpack;
pub mod verify;

/// A count with its noun, as in "1 nest" and "2 nests".
fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
