//! Builds small projects through the plugin and the wrappers, and runs them.

mod build_systems;
mod install;
mod plugin;
mod project;
mod wrappers;
