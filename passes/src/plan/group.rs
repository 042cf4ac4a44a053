//! The pieces that are left to order at one point of the new loop nest, and the dependences among them.

use super::estimate;
use super::piece::Piece;
use conure_polyhedra::{Aff, Constraint, Map, Name, Result, Set};
use conure_scop_model::dependence::{Dependences, Kind};
use conure_scop_model::{Array, ArrayId, Loop, NodeId, Scop};
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use petgraph::graph::{DiGraph, NodeIndex};
use std::rc::Rc;

/// A piece's position in one group. [`Group::select`] numbers the pieces anew.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PieceId(u32);
entity_impl!(PieceId, "piece");

impl PieceId {
    pub const FIRST: PieceId = PieceId(0);
}

/// A candidate loop: for each piece of a group, an affine function of its statement's dimensions.
pub(crate) type Hyperplane = PrimaryMap<PieceId, Aff>;

/// Dependences between two pieces.
#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub source: PieceId,
    pub sink: PieceId,
    pub pairs: Map,
    /// For a flow dependence, the load in the sink.
    pub load: Option<NodeId>,
}

/// What the strategies that made the loops around a group tell those inside. No step reads it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    /// Whether all the data of the group fit in cache.
    pub is_cached: bool,
    /// The arrays that fusion has brought into cache.
    pub fused: Vec<ArrayId>,
    /// Whether they share a strip that is too large for that, and should not be divided further.
    pub is_fusion_done: bool,
    /// The dimension that was cut into strips for the lanes of vectors.
    pub lanes: Option<usize>,
    /// How often a trailing update was split off.
    pub update_splits: usize,
    pub index_splits: usize,
}

/// A loop around a group.
#[derive(Clone, Debug)]
pub(super) struct OpenLoop {
    pub header: Loop,
    /// The size of its tiles.
    pub size: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub pieces: PrimaryMap<PieceId, Piece>,
    /// The dependences that the loops so far leave unordered.
    pub edges: Vec<Edge>,
    pub scope: Scope,
    /// The SCoP's arrays, and the buffers of the loops so far.
    pub arrays: Rc<PrimaryMap<ArrayId, Array>>,
    pub(super) params: Rc<[Name]>,
    pub(super) loops: Vec<OpenLoop>,
    /// The first name that no label has.
    pub(super) fresh_label: u32,
}

/// A SCoP that is ready for plans.
pub(crate) struct Prepared<'a> {
    pub scop: &'a Scop,
    pub dependences: &'a Dependences,
    /// A piece for each statement, in no loop.
    pub group: Group,
}

impl<'a> Prepared<'a> {
    pub fn new(scop: &'a Scop, dependences: &'a Dependences) -> Result<Prepared<'a>> {
        Prepared::expecting(scop, dependences, &scop.context)
    }

    /// For plans that are to suit these sizes.
    pub fn expecting(scop: &'a Scop, dependences: &'a Dependences, sizes: &Set) -> Result<Prepared<'a>> {
        let extents = estimate::extents(scop, sizes)?;
        let mut pieces = PrimaryMap::new();
        for (index, (statement, extents)) in scop.statements.iter().zip(extents).enumerate() {
            let mut piece = Piece::whole(index, statement.domain.clone(), statement.body.clone(), extents)?;
            let filled = estimate::filled_share(&statement.domain, sizes, &piece.extents, piece.free_dims().len())?;
            piece.weight = filled * piece.weight.min(estimate::most_instances(scop, index, &piece.extents));
            pieces.push(piece);
        }
        let group = Group {
            pieces,
            edges: edges(scop, dependences)?,
            scope: Scope::default(),
            arrays: Rc::new(scop.arrays.clone()),
            params: scop.params.keys().cloned().collect(),
            loops: Vec::new(),
            fresh_label: 0,
        };
        Ok(Prepared { scop, dependences, group })
    }

    /// The group without its dependences, which make each step dear.
    pub fn unordered(&self) -> Group {
        Group { edges: Vec::new(), ..self.group.clone() }
    }
}

/// The edges of a group that has a piece for each statement, in their order.
fn edges(scop: &Scop, dependences: &Dependences) -> Result<Vec<Edge>> {
    let mut edges: Vec<Edge> = Vec::new();
    for dependence in dependences.iter() {
        let (source, sink) = (PieceId::new(dependence.source.statement), PieceId::new(dependence.sink.statement));
        let load = (dependence.kind == Kind::Flow).then_some(dependence.sink.node);
        // Flow dependences come first for each access, and often imply the others.
        let mut is_known = false;
        for edge in edges.iter().filter(|edge| load.is_none() && (edge.source, edge.sink) == (source, sink)) {
            is_known = is_known || dependence.pairs.is_subset(&edge.pairs)?;
        }
        if !is_known && !dependence.pairs.intersect_params(&scop.context)?.is_empty()? {
            edges.push(Edge { source, sink, pairs: dependence.pairs.clone(), load });
        }
    }
    Ok(edges)
}

impl Edge {
    /// The sink's value of `hyperplane` less the source's, over the dimensions of the pairs.
    pub fn distance(&self, hyperplane: &Hyperplane) -> Aff {
        hyperplane[self.sink].shift_dims(self.pairs.domain_tuple().len()) - &hyperplane[self.source]
    }

    /// Whether some pair satisfies the constraints.
    pub fn has(&self, constraints: impl IntoIterator<Item = Constraint>) -> Result<bool> {
        Ok(!self.pairs.constrain(constraints)?.is_empty()?)
    }
}

impl Group {
    /// The number of loops around it.
    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    /// Whether one of them is on threads.
    pub fn is_threaded(&self) -> bool {
        self.loops.iter().any(|open| open.header.kind.threads_from().is_some())
    }

    /// A hyperplane with the same function for every piece.
    pub fn uniform(&self, aff: Aff) -> Hyperplane {
        vec![aff; self.pieces.len()].into()
    }

    /// The first of the pieces with the most instances.
    pub fn heaviest(&self) -> PieceId {
        let by_weight = |&a: &PieceId, &b: &PieceId| self.pieces[a].weight.total_cmp(&self.pieces[b].weight);
        self.pieces.keys().rev().max_by(by_weight).expect("a group has a piece")
    }

    fn any_edge(&self, constraint: impl Fn(&Edge) -> Constraint) -> Result<bool> {
        self.edges.iter().try_fold(false, |found, edge| Ok(found || edge.has([constraint(edge)])?))
    }

    /// Whether no dependence runs backwards along `hyperplane`.
    pub fn allows(&self, hyperplane: &Hyperplane) -> Result<bool> {
        Ok(!self.any_edge(|edge| edge.distance(hyperplane).at_most(-1))?)
    }

    pub fn allows_all(&self, band: &[Hyperplane]) -> Result<bool> {
        band.iter().try_fold(true, |all, hyperplane| Ok(all && self.allows(hyperplane)?))
    }

    /// Whether some dependence runs forwards along `hyperplane`.
    pub fn carries(&self, hyperplane: &Hyperplane) -> Result<bool> {
        self.any_edge(|edge| edge.distance(hyperplane).at_least(1))
    }

    pub fn carries_all(&self, band: &[Hyperplane]) -> Result<bool> {
        band.iter().try_fold(true, |all, hyperplane| Ok(all && self.carries(hyperplane)?))
    }

    /// Whether some instances of the piece at `at` satisfy the bounds.
    pub fn has_instances(&self, at: PieceId, bounds: &[Constraint]) -> super::Result<bool> {
        let piece = &self.pieces[at];
        Ok(!piece.domain.constrain(self.concrete_bounds(piece, bounds)?)?.is_empty()?)
    }

    /// The strongly connected components, in an order that respects the edges.
    pub fn components(&self) -> Vec<Vec<PieceId>> {
        self.components_under(self.edges.iter())
    }

    /// Likewise, under only some of the edges.
    pub fn components_under<'e>(&self, edges: impl Iterator<Item = &'e Edge>) -> Vec<Vec<PieceId>> {
        let mut graph = DiGraph::new();
        self.pieces.values().for_each(|_| _ = graph.add_node(()));
        for edge in edges {
            graph.update_edge(NodeIndex::new(edge.source.index()), NodeIndex::new(edge.sink.index()), ());
        }
        crate::graph::components(&graph)
            .into_iter()
            .map(|nodes| nodes.into_iter().map(PieceId::new).collect())
            .collect()
    }

    /// The group of the given pieces, in that order.
    pub fn select(&self, members: &[PieceId]) -> Group {
        let position = |piece| members.iter().position(|&member| member == piece).map(PieceId::new);
        let inside =
            |edge: &Edge| Some(Edge { source: position(edge.source)?, sink: position(edge.sink)?, ..edge.clone() });
        Group {
            pieces: members.iter().map(|&member| self.pieces[member].clone()).collect(),
            edges: self.edges.iter().filter_map(inside).collect(),
            scope: self.scope.clone(),
            arrays: self.arrays.clone(),
            params: self.params.clone(),
            loops: self.loops.clone(),
            fresh_label: self.fresh_label,
        }
    }
}
