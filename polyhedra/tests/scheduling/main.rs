//! Dataflow, schedules and generated loops, against their definitions on small programs.

mod dataflow;
mod loops;
mod programs;
mod scheduler;
mod trees;
