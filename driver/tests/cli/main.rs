//! Runs the `conure` command, and the programs that it optimizes.

mod command_line;
mod forms;
mod generated;
mod generator;
mod kernels;
mod runtime;
mod support;
