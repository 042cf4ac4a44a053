//! The control flow of a region.
//!
//! A *level* is the body of a loop, or the region itself. A *vertex* is a block of one level, or a whole inner loop.
//! An *event* is a position in a vertex. The nest
//!
//! ```text
//! for (i ..) { A; if (c) { for (j ..) B; } C; }
//! ```
//!
//! has three levels: the region, `{A, the j loop, C}` and `{B}`. The branch on `c` *controls* the vertex of the `j` loop.
//! `A` and `C` run in the same iterations, so `A` is the *leader* of both, and they share one domain.

mod graph;
mod lifetime;
mod order;
mod region;

pub(super) use graph::{
    Cut, Cuts, Edge, Graph, Level, LevelId, LiveEdges, Ragged, Scope, Size, Stay, Trips, Vertex, VertexId,
};
pub(super) use order::Event;
pub(crate) use region::Region;
pub(super) use region::Root;
