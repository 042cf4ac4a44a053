//! The instances that are left to order at one point of the new loop nest, and the dependences among them.
//!
//! The counters of the loops chosen so far are parameters here, named by [`counter`]. So choosing a
//! loop only adds constraints: `row = c`, or `size * c <= row < size * (c + 1)` for a loop over tiles.

use conure_polyhedra::{Aff, Atom, Constraint, Error, Int, Map, Name, Result, Set};
use conure_scop_model::{ArrayId, Body, NodeId};
use petgraph::graph::{DiGraph, NodeIndex};
use std::rc::Rc;

/// The name of the new loop counter at `depth`. No parameter of a SCoP starts with an underscore.
pub(super) fn counter_name(depth: usize) -> Name {
    format!("_c{depth}").into()
}

pub(super) fn counter(depth: usize) -> Aff {
    Aff::param(counter_name(depth))
}

/// A candidate loop: for each piece of a group, an affine function of its statement's dimensions.
pub(super) type Row = Vec<Aff>;

/// The step in a statement's dimensions when one loop advances and the others stand still.
pub(super) type Direction = Vec<i64>;

/// An enclosing loop over tiles.
#[derive(Clone, Debug)]
pub(super) struct Tiling {
    pub row: Aff,
    pub size: u32,
    /// The number of the current tile.
    pub index: Aff,
}

/// Some instances of one statement.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub statement: usize,
    pub domain: Set,
    pub body: Rc<Body>,
    /// Whether the body packs an operand of the statement, rather than doing its work.
    pub is_pack: bool,
    /// Each dimension, in terms of the counters and of the *free* dimensions, which stand for themselves.
    pub solved: Vec<Aff>,
    pub tilings: Vec<Tiling>,
    /// The rows of the band that it was last tiled in.
    pub band: Vec<Aff>,
    /// The expected number of values of each dimension, over the whole statement.
    pub extents: Vec<f64>,
    /// The expected number of its instances in a run of the SCoP.
    pub weight: f64,
}

/// Dependences between two pieces.
#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub source: usize,
    pub sink: usize,
    pub pairs: Map,
    /// For a flow dependence, the load in the sink.
    pub load: Option<NodeId>,
}

/// What the loops outside a group have done already.
#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    pub is_threaded: bool,
    /// Whether all the data of the group fit in cache.
    pub is_cached: bool,
    /// The arrays that fusion has brought into cache.
    pub fused: Vec<ArrayId>,
    /// Whether they share a strip that is too large for that, and should not be divided further.
    pub is_fusion_done: bool,
    /// How often the bulk of an update was split off.
    pub bulk_splits: usize,
    pub index_splits: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub pieces: Vec<Piece>,
    /// The dependences that the loops so far leave unordered.
    pub edges: Vec<Edge>,
    pub depth: usize,
    pub scope: Scope,
}

/// The terms of `aff` that are plain dimensions.
pub(super) fn linear_part(aff: &Aff) -> Aff {
    if aff.constant_term() == &Int::from(0) && aff.terms().iter().all(|(atom, _)| matches!(atom, Atom::Dim(_))) {
        return aff.clone();
    }
    aff.terms()
        .iter()
        .filter(|(atom, _)| matches!(atom, Atom::Dim(_)))
        .map(|(atom, factor)| Aff::from(atom.clone()) * factor)
        .sum()
}

impl Piece {
    pub fn free_dims(&self) -> Vec<usize> {
        (0..self.solved.len()).filter(|&dim| self.solved[dim] == Aff::dim(dim)).collect()
    }

    /// `aff` over the free dimensions.
    pub fn reduce(&self, aff: &Aff) -> Aff {
        aff.substitute(&self.solved)
    }

    /// Whether `aff` still varies.
    pub fn moves(&self, aff: &Aff) -> bool {
        let reduced = self.reduce(aff);
        (0..self.solved.len()).any(|dim| reduced.involves_dim(dim))
    }

    /// Uses `zero = 0` to eliminate a free dimension, if it involves any.
    pub fn solve(&mut self, zero: &Aff) -> Result<()> {
        let zero = self.reduce(zero);
        let involved: Vec<usize> = (0..self.solved.len()).filter(|&dim| zero.involves_dim(dim)).collect();
        let rest = |dim| &zero - Aff::dim(dim) * &zero.coefficient(dim);
        let is_solvable =
            |&&dim: &&usize| !rest(dim).involves_dim(dim) && (zero.coefficient(dim).abs() == 1 || involved.len() == 1);
        let dim = match involved.iter().rfind(is_solvable) {
            Some(&dim) => dim,
            None if involved.is_empty() => return Ok(()),
            None => return Err(Error::Invalid("a loop skips points in several dimensions".into())),
        };
        let factor = zero.coefficient(dim);
        let mut values = crate::edit::counters(self.solved.len());
        values[dim] = (if factor.is_negative() { rest(dim) } else { -rest(dim) }).floor_div(factor.abs());
        self.solved = self.solved.iter().map(|aff| aff.substitute(&values)).collect();
        Ok(())
    }

    /// The enclosing tiling that bounds `row` most tightly.
    pub fn tiling_of(&self, row: &Aff) -> Option<&Tiling> {
        let wanted = linear_part(&self.reduce(row));
        self.tilings
            .iter()
            .filter(|tiling| linear_part(&self.reduce(&tiling.row)) == wanted)
            .min_by_key(|tiling| tiling.size)
    }

    /// The expected trip count of a loop along `row`.
    pub fn extent(&self, row: &Aff) -> f64 {
        let reduced = self.reduce(row);
        let whole = (0..self.solved.len())
            .filter(|&dim| reduced.involves_dim(dim))
            .map(|dim| self.extents[dim])
            .fold(1.0, f64::max);
        self.tiling_of(row).map_or(whole, |tiling| whole.min(tiling.size.into()))
    }

    /// Expects at most `count` values of the dimension that `row` follows.
    pub fn shorten(&mut self, row: &Aff, count: u32) {
        let row = linear_part(&self.reduce(row));
        if let Some(dim) = self.free_dims().into_iter().find(|&dim| row == Aff::dim(dim)) {
            self.extents[dim] = self.extents[dim].min(count.into());
        }
    }

    /// The expected number of its instances in one iteration of the loops so far.
    pub fn volume(&self) -> f64 {
        self.free_dims().into_iter().map(|dim| self.extent(&Aff::dim(dim))).product()
    }

    /// The direction of each of `rows` in a nest of them all, if they leave no dimension free and none is idle.
    pub fn directions(&self, rows: &[&Aff]) -> Option<Vec<Direction>> {
        let mut probe = self.clone();
        let names: Vec<Name> = (0..rows.len()).map(|index| format!("_row{index}").into()).collect();
        for (&row, name) in rows.iter().zip(&names) {
            probe.moves(row).then(|| probe.solve(&(row - Aff::param(name))).ok())??;
        }
        let step = |aff: &Aff, name: &Name| {
            let term = aff.terms().iter().find(|(atom, _)| matches!(atom, Atom::Param(own) if own == name));
            term.map_or(Some(0), |(_, factor)| factor.to_i64())
        };
        let is_linear = probe.free_dims().is_empty() && !probe.solved.iter().any(Aff::has_floors);
        is_linear
            .then(|| names.iter().map(|name| probe.solved.iter().map(|aff| step(aff, name)).collect()).collect())?
    }
}

impl Edge {
    /// The sink's value of `row` less the source's, over the dimensions of the pairs.
    pub fn distance(&self, row: &Row) -> Aff {
        row[self.sink].shift_dims(self.pairs.domain_tuple().len()) - &row[self.source]
    }

    /// Whether some pair satisfies the constraints.
    pub fn has(&self, constraints: impl IntoIterator<Item = Constraint>) -> Result<bool> {
        Ok(!self.pairs.constrain(constraints)?.is_empty()?)
    }
}

impl Group {
    /// A row with the same function for every piece.
    pub fn uniform(&self, aff: Aff) -> Row {
        vec![aff; self.pieces.len()]
    }

    pub fn heaviest(&self) -> usize {
        (0..self.pieces.len())
            .rev()
            .max_by(|&a, &b| self.pieces[a].weight.total_cmp(&self.pieces[b].weight))
            .unwrap_or(0)
    }

    fn any_edge(&self, constraint: impl Fn(&Edge) -> Constraint) -> Result<bool> {
        self.edges.iter().try_fold(false, |found, edge| Ok(found || edge.has([constraint(edge)])?))
    }

    /// Whether no dependence runs backwards along `row`.
    pub fn allows(&self, row: &Row) -> Result<bool> {
        Ok(!self.any_edge(|edge| edge.distance(row).at_most(-1))?)
    }

    /// Whether some dependence runs forwards along `row`.
    pub fn carries(&self, row: &Row) -> Result<bool> {
        self.any_edge(|edge| edge.distance(row).at_least(1))
    }

    /// The strongly connected components under the edges that `counts` accepts, in an order that respects them.
    pub fn components(&self, counts: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
        let mut graph = DiGraph::new();
        self.pieces.iter().for_each(|_| _ = graph.add_node(()));
        for (_, edge) in self.edges.iter().enumerate().filter(|(index, _)| counts(*index)) {
            graph.update_edge(NodeIndex::new(edge.source), NodeIndex::new(edge.sink), ());
        }
        crate::graph::components(&graph)
    }

    /// The group of the given pieces, in that order.
    pub fn select(&self, members: &[usize]) -> Group {
        let position = |piece| members.iter().position(|&member| member == piece);
        let inside =
            |edge: &Edge| Some(Edge { source: position(edge.source)?, sink: position(edge.sink)?, ..edge.clone() });
        let pieces = members.iter().map(|&member| self.pieces[member].clone()).collect();
        Group {
            pieces,
            edges: self.edges.iter().filter_map(inside).collect(),
            depth: self.depth,
            scope: self.scope.clone(),
        }
    }

    /// Keeps the instances whose `row` lies from `first` to `first + count - 1`.
    fn restrict(&mut self, row: &Row, first: &Aff, count: u32) -> Result<()> {
        let within = |aff: Aff| match count {
            1 => vec![aff.equals(first)],
            _ => vec![aff.at_least(first), aff.less_than(first + i64::from(count))],
        };
        for (piece, aff) in self.pieces.iter_mut().zip(row) {
            piece.domain = piece.domain.constrain(within(aff.clone()))?;
        }
        for mut edge in std::mem::take(&mut self.edges) {
            let sink = row[edge.sink].shift_dims(edge.pairs.domain_tuple().len());
            edge.pairs = edge.pairs.constrain(within(row[edge.source].clone()).into_iter().chain(within(sink)))?;
            if !edge.pairs.is_empty()? {
                self.edges.push(edge);
            }
        }
        Ok(())
    }

    /// Keeps the instances whose `row` equals `value`.
    pub fn fix(&mut self, row: &Row, value: &Aff) -> Result<()> {
        self.restrict(row, value, 1)?;
        self.pieces.iter_mut().zip(row).try_for_each(|(piece, aff)| piece.solve(&(aff - value)))
    }

    /// Keeps the instances in tile `index` along `row`.
    pub fn confine(&mut self, row: &Row, size: u32, index: &Aff) -> Result<()> {
        if size == 1 {
            return self.fix(row, index);
        }
        self.restrict(row, &(index * i64::from(size)), size)?;
        for (piece, aff) in self.pieces.iter_mut().zip(row) {
            piece.tilings.push(Tiling { row: aff.clone(), size, index: index.clone() });
        }
        Ok(())
    }

    /// Replaces a piece by disjoint parts that cover it, each with its share of the weight. The first
    /// part that is not empty takes its place, and the others go last.
    pub fn split(&mut self, at: usize, parts: Vec<(Set, f64)>) -> Result<()> {
        let whole = self.pieces[at].clone();
        let mut indices = Vec::new();
        for (domain, share) in parts {
            if domain.is_empty()? {
                continue;
            }
            let mut piece =
                Piece { domain: domain.remove_redundancies()?, weight: whole.weight * share, ..whole.clone() };
            piece.solve_equalities()?;
            indices.push(if indices.is_empty() { at } else { self.pieces.len() });
            match indices.len() {
                1 => self.pieces[at] = piece,
                _ => self.pieces.push(piece),
            }
        }
        for edge in std::mem::take(&mut self.edges) {
            let ends = |end| if end == at { indices.clone() } else { vec![end] };
            for (source, sink) in ends(edge.source)
                .into_iter()
                .flat_map(|source| ends(edge.sink).into_iter().map(move |sink| (source, sink)))
            {
                let mut pairs = edge.pairs.clone();
                if edge.source == at {
                    pairs = pairs.intersect_domain(&self.pieces[source].domain)?;
                }
                if edge.sink == at {
                    pairs = pairs.intersect_range(&self.pieces[sink].domain)?;
                }
                if !pairs.is_empty()? {
                    self.edges.push(Edge { source, sink, pairs, load: edge.load });
                }
            }
        }
        Ok(())
    }
}

impl Piece {
    /// Eliminates the dimensions that the domain itself fixes.
    pub fn solve_equalities(&mut self) -> Result<()> {
        let hull = self.domain.affine_hull()?.constraints()?;
        for constraint in
            hull.into_iter().flatten().filter(|constraint| constraint.is_equality && !constraint.aff.has_floors())
        {
            let reduced = self.reduce(&constraint.aff);
            if (0..self.solved.len()).any(|dim| reduced.coefficient(dim).abs() == Int::from(1)) {
                self.solve(&constraint.aff)?;
            }
        }
        Ok(())
    }
}
