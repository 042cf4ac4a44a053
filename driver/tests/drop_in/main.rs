//! Builds small projects through the plugin and the wrappers, and runs them.

mod argument_files;
mod build_systems;
mod cargo;
mod install;
mod jit;
mod plugin;
mod project;
mod wrappers;
