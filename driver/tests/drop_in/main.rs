//! Builds small projects through the plugin and the wrappers, and runs them.

mod argument_files;
mod build_systems;
mod caches;
mod cargo;
mod explain;
mod install;
mod jit;
mod plugin;
mod profile;
mod project;
mod tune;
mod wrappers;
