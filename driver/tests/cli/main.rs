//! Runs the `conure` command, and the programs that it optimizes.

mod command_line;
mod diagnostics;
mod dispatch;
mod errno;
mod explain;
mod faults;
mod floats;
mod forms;
mod generated;
mod guard;
mod inlining;
mod irregular;
mod jscop;
mod kernels;
mod levels;
mod plans;
mod platform;
mod regressions;
mod released;
mod runtime;
mod snapshots;
mod steering;
mod support;
mod targets;
mod types;
mod work;
