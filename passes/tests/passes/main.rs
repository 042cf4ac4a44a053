//! Each test runs SCoPs through the interpreter, before and after the passes.

mod generated;
mod generator;
mod gpu;
mod kernels;
mod scalars;
mod support;
mod work;
