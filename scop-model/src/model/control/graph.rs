//! The live part of the region as one acyclic graph per level.
//!
//! Within a level, edges that leave the loop are left out, and back edges end the level. A vertex is
//! *controlled* by an edge if that edge decides that it runs (Ferrante, Ottenstein and Warren, "The
//! program dependence graph and its use in optimization").

use crate::ir::{BlockId, ValueId};
use crate::model::algebra::{Condition, Poly};
use conure_polyhedra::Int;
use std::collections::{BTreeMap, HashMap};

use super::region::Region;
use crate::analysis::CycleId;
use crate::model::failure::Built;
use crate::model::reason::Limit;
use cranelift_entity::{PrimaryMap, entity_impl};
use indexmap::IndexMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VertexId(u32);
entity_impl!(VertexId, "x");

impl VertexId {
    /// The terminator that starts the region. Its domain is the whole context.
    pub const ENTRY: VertexId = VertexId(0);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LevelId(u32);
entity_impl!(LevelId, "level");

impl LevelId {
    pub const TOP: LevelId = LevelId(0);
}

pub struct Vertex {
    /// Its block, or the header of its loop.
    pub block: BlockId,
    /// The body of its loop.
    pub inner: Option<LevelId>,
    pub level: LevelId,
    pub incoming: Vec<VertexId>,
    /// Where it leads within the level.
    pub outgoing: Vec<Successor>,
    /// The blocks outside the level that it leads to.
    pub exits: Vec<BlockId>,
    pub dominator: Option<VertexId>,
    /// The edges that control it. With none, it runs in every iteration that gets as far.
    pub controls: Vec<Edge>,
    /// The first vertex that is sure to run in exactly the same iterations.
    pub leader: VertexId,
}

/// The edges from a vertex to one block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Edge {
    pub from: VertexId,
    pub to: BlockId,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Successor {
    /// `None` is the level's end.
    pub vertex: Option<VertexId>,
    pub block: BlockId,
}

#[derive(Default)]
pub struct Level {
    pub cycle: Option<CycleId>,
    /// What stands for it in the level around it.
    pub vertex: Option<VertexId>,
    /// The number of counters.
    pub depth: usize,
    /// In an order that follows the edges.
    pub vertices: Vec<VertexId>,
    pub trips: Option<Trips>,
    /// If it is a flat loop, how the level around it cuts it into rows.
    pub cut: Option<Cut>,
    /// Whether its trips are being counted.
    pub is_open: bool,
}

/// When a loop ends.
pub struct Trips {
    /// The counter in its last iteration, in terms of the outer counters.
    pub last: Poly,
    /// A number that the counter never passes.
    pub ceiling: Int,
    pub stays: Vec<Stay>,
    /// Of a flat loop whose first and last row may be short.
    pub ragged: Option<Ragged>,
}

/// The part of its rows that a flat loop runs through.
pub struct Ragged {
    pub within: Condition,
    /// The counter in the first iteration of the first row, and in the last of the last.
    pub start: Poly,
    pub end: Poly,
}

/// The iterations in which an exit is not taken.
pub struct Stay {
    /// The vertices that follow the exit.
    pub later: Vec<VertexId>,
    pub condition: Condition,
}

/// Indexed by its vertices and by its levels.
pub struct Graph<'a> {
    pub(super) region: &'a Region<'a>,
    vertices: PrimaryMap<VertexId, Vertex>,
    levels: PrimaryMap<LevelId, Level>,
    of_block: HashMap<BlockId, VertexId>,
}

impl<'a> Graph<'a> {
    /// The graph of a region whose live edges are not known yet.
    pub fn empty(region: &'a Region<'a>) -> Graph<'a> {
        Graph { region, vertices: PrimaryMap::new(), levels: PrimaryMap::new(), of_block: HashMap::new() }
    }

    pub fn new(region: &'a Region<'a>, live: &LiveEdges, cuts: &Cuts) -> Built<Graph<'a>> {
        let (flow, site) = (region.flow, region.site);
        let mut graph = Graph::empty(region);
        let mut levels = HashMap::new();
        graph.levels.push(Level::default());
        for &block in live.keys().chain([&site.exit]) {
            let is_inside = region.contains(block);
            let level_of = |levels: &HashMap<CycleId, LevelId>, cycle: Option<CycleId>| match cycle
                .and_then(|cycle| levels.get(&cycle))
            {
                Some(&level) if is_inside => level,
                _ => LevelId::TOP,
            };
            if is_inside && let Some(cycle) = flow.cycle_headed_by(block) {
                let mut vertex = graph.add_vertex(block, level_of(&levels, flow.cycles[cycle].parent));
                let cut = cuts.get(&cycle).cloned();
                for _ in 0..cut.as_ref().map_or(0, |cut| cut.sizes.len()) {
                    let rows = graph.add_level(vertex)?;
                    graph.vertices[vertex].inner = Some(rows);
                    vertex = graph.add_vertex(block, rows);
                }
                let level = graph.add_level(vertex)?;
                graph.levels[level].cut = cut;
                (graph.levels[level].cycle, graph.vertices[vertex].inner) = (Some(cycle), Some(level));
                levels.insert(cycle, level);
            }
            let vertex = graph.add_vertex(block, level_of(&levels, flow.innermost[block]));
            graph.of_block.insert(block, vertex);
        }
        for (&from, targets) in live {
            targets.iter().for_each(|&to| graph.add_edge(from, to));
        }
        graph.levels.keys().for_each(|level| graph.find_controls(level));
        Ok(graph)
    }

    pub fn add_vertex(&mut self, block: BlockId, level: LevelId) -> VertexId {
        let leader = self.vertices.next_key();
        self.levels[level].vertices.push(leader);
        let (incoming, outgoing, exits, controls) = Default::default();
        self.vertices.push(Vertex {
            block,
            inner: None,
            level,
            incoming,
            outgoing,
            exits,
            dominator: None,
            controls,
            leader,
        })
    }

    /// Adds a level that runs where `vertex` does.
    pub fn add_level(&mut self, vertex: VertexId) -> Built<LevelId> {
        let depth = self.depth(vertex) + 1;
        Limit::Depth.check(depth)?;
        Ok(self.levels.push(Level { vertex: Some(vertex), depth, ..Level::default() }))
    }

    fn add_edge(&mut self, from: BlockId, to: BlockId) {
        for source in self.around(self.of_block[&from]).collect::<Vec<_>>() {
            let target = self.within(self.vertices[source].level, self.of_block[&to]);
            let Some(target) = target else {
                if !self.vertices[source].exits.contains(&to) {
                    self.vertices[source].exits.push(to);
                }
                continue;
            };
            let successor = Successor { vertex: (target > source).then_some(target), block: to };
            if !self.vertices[source].outgoing.contains(&successor) {
                self.vertices[source].outgoing.push(successor);
                if let Some(target) = successor.vertex {
                    self.vertices[target].incoming.push(source);
                }
            }
            return;
        }
    }

    fn find_controls(&mut self, level: LevelId) {
        let order = self.levels[level].vertices.clone();
        let mut after: HashMap<VertexId, Option<VertexId>> = HashMap::new();
        for &vertex in order.iter().rev() {
            let meet = |mut left: Option<VertexId>, mut right: Option<VertexId>| loop {
                match (left?, right?) {
                    (l, r) if l < r => left = after[&l],
                    (l, r) if r < l => right = after[&r],
                    _ => return left,
                }
            };
            let outgoing = self.vertices[vertex].outgoing.clone();
            let joint = outgoing.iter().map(|edge| edge.vertex).reduce(meet).flatten();
            for Successor { vertex: target, block } in outgoing {
                for controlled in std::iter::successors(target, |x| after[x]).take_while(|&x| Some(x) != joint) {
                    self.vertices[controlled].controls.push(Edge { from: vertex, to: block });
                }
            }
            after.insert(vertex, joint);
        }
        let mut leaders = HashMap::new();
        for vertex in order {
            let incoming = self.vertices[vertex].incoming.iter().copied();
            self.vertices[vertex].dominator = incoming.reduce(|left, right| self.common_dominator(left, right));
            let Vertex { controls, leader, exits, .. } = &mut self.vertices[vertex];
            *leader = *leaders.entry(controls.clone()).or_insert(vertex);
            if !exits.is_empty() {
                leaders.clear();
            }
        }
    }

    fn common_dominator(&self, mut left: VertexId, mut right: VertexId) -> VertexId {
        while left != right
            && let Some(above) = self.vertices[left.max(right)].dominator
        {
            (left, right) = (left.min(right), above);
        }
        left.min(right)
    }

    /// The region itself first, and each loop before those in it.
    pub fn levels(&self) -> &PrimaryMap<LevelId, Level> {
        &self.levels
    }

    pub fn scope(&self, vertex: VertexId) -> Scope<'_> {
        Scope::At(self, vertex)
    }

    /// The vertex that stands for a loop in the level around it.
    pub fn entry(&self, level: LevelId) -> VertexId {
        self.levels[level].vertex.expect("a loop lies in another level")
    }

    /// The instructions of a vertex's block, unless that is the region's entry or exit.
    pub fn instructions(&self, vertex: VertexId) -> &'a [ValueId] {
        let block = self.vertices[vertex].block;
        if self.region.contains(block) { &self.region.block(block).instructions } else { &[] }
    }

    /// Whether a vertex is a loop, or holds what becomes one.
    pub fn is_loop_like(&self, vertex: VertexId) -> bool {
        let is_transfer = |&id: &ValueId| self.region.value(id).kind.is_transfer();
        self.vertices[vertex].inner.is_some() || self.instructions(vertex).iter().any(is_transfer)
    }

    pub fn of_block(&self, block: BlockId) -> VertexId {
        self.of_block[&block]
    }

    /// A vertex, and those that stand for the loops around it, innermost first.
    pub fn around(&self, vertex: VertexId) -> impl Iterator<Item = VertexId> {
        std::iter::successors(Some(vertex), |&x| self.levels[self.vertices.get(x)?.level].vertex)
    }

    /// The vertex of `level` that is or holds `vertex`.
    pub fn within(&self, level: LevelId, vertex: VertexId) -> Option<VertexId> {
        self.around(vertex).find(|&x| self.vertices[x].level == level)
    }

    pub fn level(&self, vertex: VertexId) -> &Level {
        &self.levels[self.vertices[vertex].level]
    }

    pub fn depth(&self, vertex: VertexId) -> usize {
        self.level(vertex).depth
    }

    pub fn leader(&self, vertex: VertexId) -> VertexId {
        self.vertices.get(vertex).map_or(vertex, |x| x.leader)
    }

    /// When the loop of a counter ends, if that is known.
    pub fn trips(&self, at: VertexId, counter: usize) -> Option<&Trips> {
        self.around(at).map(|x| self.level(x)).find(|level| level.depth == counter + 1)?.trips.as_ref()
    }
}

/// The edges that can be taken once the guard has passed, from each block that can be reached. The entry comes first.
pub type LiveEdges = IndexMap<BlockId, Vec<BlockId>>;

/// Where a polynomial is read, which bounds its counters.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Anywhere,
    At(&'a Graph<'a>, VertexId),
}

impl<'a> Scope<'a> {
    /// When the loop of a counter ends, if that is known here.
    pub fn trips(self, counter: usize) -> Option<&'a Trips> {
        match self {
            Scope::Anywhere => None,
            Scope::At(graph, vertex) => graph.trips(vertex, counter),
        }
    }
}

impl std::ops::Index<VertexId> for Graph<'_> {
    type Output = Vertex;

    fn index(&self, id: VertexId) -> &Vertex {
        &self.vertices[id]
    }
}

impl std::ops::Index<LevelId> for Graph<'_> {
    type Output = Level;

    fn index(&self, id: LevelId) -> &Level {
        &self.levels[id]
    }
}

impl std::ops::IndexMut<LevelId> for Graph<'_> {
    fn index_mut(&mut self, id: LevelId) -> &mut Level {
        &mut self.levels[id]
    }
}

/// How a flat loop is cut into rows, those gathered into planes, and those into boxes.
#[derive(Clone, PartialEq)]
pub struct Cut {
    /// One for each loop that it adds around the flat one, that of a row first.
    pub sizes: Vec<Size>,
    /// The number of the element at which it starts, as a value and a constant. `None` means that its rows are whole.
    pub start: Option<(ValueId, i64)>,
}

/// The size of a row, a plane or a box.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Elements(ValueId),
    /// In rows.
    Rows(ValueId),
    /// In the next smaller parts, as the values of an odometer's digit: a limit and a constant.
    Digit(ValueId, i64),
}

pub type Cuts = BTreeMap<CycleId, Cut>;
