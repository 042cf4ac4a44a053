//! The loop program of a SCoP: what a back end emits, and what the interpreter runs.

mod analysis;
mod calls;
mod code;
mod division;
mod form;
mod gate;
mod lanes;
mod lookup;
mod narrow;
mod neighbours;
mod promotion;
mod range;
mod relay;
mod repeats;
mod skips;
mod structs;
mod sums;
mod tile;
mod transpose;

pub use calls::call_parts;
pub use code::{Code, For};
pub use division::Division;
pub use form::{LaneForm, Offset, StructFields, VectorForm, split_subscripts};
pub use gate::Gate;
pub use lanes::Lanes;
pub use lookup::{Lookup, Variation};
pub use narrow::NarrowEdge;
pub use neighbours::{Line, Neighbours, Read, Source, VectorKey, VectorLoad};
pub use promotion::{Across, Promoted, Transfer};
pub use relay::Relay;
pub use skips::Skip;
pub use sums::LaneSum;
pub use tile::{Part, Tile, TileVersion};
pub use transpose::{ElementKey, Transposed, TransposedBlocks};

use crate::device::Offload;
use crate::guard::Forecasts;
use crate::scop::schedule_of;
use crate::{Body, LoopId, LoopKind, Scop, Statement};
use conure_polyhedra::ast;
use conure_polyhedra::{Name, Result, Set, Tuple};
use cranelift_entity::EntityRef;
use indexmap::IndexMap;

/// One version of a region's new loops.
#[derive(Clone, Debug)]
pub struct Version {
    /// The SCoP in these loops.
    pub scop: Scop,
    /// Its program.
    pub code: Code,
    /// If it has loops on a GPU: what runs in place of that program.
    pub offload: Option<Box<Offload>>,
}

/// New loops that a checker has proved to compute what their region does. A back end takes nothing else.
pub trait Proved {
    /// One or more, in the order in which the dispatch tries them. They have the same guard and the same outputs.
    fn versions(&self) -> &[Version];

    /// Which of them to choose at which sizes, if a cost model has said.
    fn forecasts(&self) -> Option<&Forecasts>;
}

/// What a call in the loop AST stands for.
enum Callee {
    Statement(usize),
    Tile(Box<Tile>),
}

impl Scop {
    /// Generates the loops that run every instance in order.
    pub fn program(&self) -> Result<Code> {
        let tiled_at = |statement: &Statement| {
            statement.loops.iter().enumerate().find_map(|(depth, &id)| match self.loops[id].kind {
                LoopKind::RegisterTile(shape) => Some((depth, id, shape)),
                LoopKind::Sequential
                | LoopKind::Cold
                | LoopKind::Independent
                | LoopKind::Threads { .. }
                | LoopKind::Doacross { .. }
                | LoopKind::Stages { .. }
                | LoopKind::GpuBlocks
                | LoopKind::GpuThreads { .. } => None,
            })
        };
        let indices: Vec<usize> = (0..self.statements.len()).collect();
        let tile_of = |index: usize| tiled_at(&self.statements[index]);
        let mut outlines = Vec::new();
        let mut callees = IndexMap::new();
        for group in indices.chunk_by(|&a, &b| tile_of(a).is_some() && tile_of(a) == tile_of(b)) {
            let first = &self.statements[group[0]];
            let (domain, callee) = match tiled_at(first) {
                None => (first.domain.clone(), Callee::Statement(group[0])),
                Some((depth, _, shape)) => {
                    let (domain, tile) = Tile::new(self, group, depth, shape)?;
                    (domain.with_tuple(Tuple::named(first.name(), depth))?, Callee::Tile(Box::new(tile)))
                }
            };
            callees.insert(domain.tuple().clone(), callee);
            outlines.push(Statement { loops: first.loops[..domain.dims()].to_vec(), domain, body: Body::new() });
        }
        let mut code = generate(&outlines, &callees, &self.context)?;
        division::divide(self, &mut code, &[]);
        range::check(self, &code)?;
        Ok(code)
    }
}

/// The loops around statements that are in no register tile. Each runs under the index that comes with it.
pub(crate) fn loops_around(statements: Vec<(usize, Statement)>, context: &Set) -> Result<Code> {
    let callees = statements.iter().map(|(index, it)| (it.tuple().clone(), Callee::Statement(*index))).collect();
    generate(&statements.into_iter().map(|(_, statement)| statement).collect::<Vec<_>>(), &callees, context)
}

fn generate(outlines: &[Statement], callees: &IndexMap<Tuple, Callee>, context: &Set) -> Result<Code> {
    let schedule = schedule_of(outlines, &|statement, depth| Some(statement.loops.get(depth)?.index().to_string()))?;
    convert(&ast::build(&schedule, context)?, callees, None)
}

/// `marked` is the loop that the nearest mark above names.
fn convert(node: &ast::Node, callees: &IndexMap<Tuple, Callee>, marked: Option<&Name>) -> Result<Code> {
    let child = |node| convert(node, callees, marked);
    Ok(match node {
        ast::Node::Block(nodes) => Code::Block(nodes.iter().map(child).collect::<Result<_>>()?),
        ast::Node::Mark { name, body, .. } => convert(body, callees, Some(name))?,
        ast::Node::If { condition, then, otherwise } => {
            let otherwise = otherwise.as_deref().map_or(Ok(Code::Block(Vec::new())), child)?;
            Code::If(condition.clone(), Box::new(child(then)?), Box::new(otherwise))
        }
        ast::Node::For(ast::For { depth, lower, upper, step, body, .. }) => Code::For(For {
            id: LoopId::new(marked.and_then(|name| name.parse().ok()).expect("the schedule marks each loop")),
            depth: *depth,
            lower: lower.clone(),
            upper: upper.clone(),
            step: step.to_i64().ok_or_else(range::overflow)?,
            body: Box::new(child(body)?),
            division: None,
        }),
        ast::Node::Call { statement, arguments } => match &callees[statement] {
            Callee::Statement(index) => Code::Run(*index, arguments.clone()),
            Callee::Tile(tile) => Code::Tile(tile.clone(), arguments.clone()),
        },
    })
}
