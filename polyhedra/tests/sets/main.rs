//! Sets and maps against their definitions.

mod api;
mod counting;
mod enumeration;
mod laws;
mod model;
mod notation;
mod optimization;
