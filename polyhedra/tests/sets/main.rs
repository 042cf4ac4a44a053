//! Sets and maps against their definitions.

mod api;
mod counting;
mod enumeration;
mod functions;
mod laws;
mod model;
mod names;
mod notation;
mod optimization;
mod tails;
