//! The loop program of a SCoP: what a back end emits, and what the interpreter runs.

mod calls;
mod range;
mod shared;
mod tile;

pub use calls::call_parts;
pub use tile::{Held, Lanes, Part, Tile};

use crate::scop::schedule_of;
use crate::{Body, LoopId, LoopKind, Scop, Statement};
use conure_polyhedra::ast::{self, Expr};
use conure_polyhedra::{Error, Name, Result, Tuple};
use cranelift_entity::EntityRef;
use indexmap::IndexMap;

/// One version of a region's new loops.
#[derive(Clone, Debug)]
pub struct Version {
    /// The SCoP in these loops.
    pub scop: Scop,
    /// Its program.
    pub code: Code,
}

/// New loops that a checker has proved to compute what their region does. A back end takes nothing else.
pub trait Proved {
    /// One or more, in the order in which the dispatch tries them. They have the same guard and the same outputs.
    fn versions(&self) -> &[Version];
}

/// Loops and conditions around statements. No expression in it, or in the bodies that it runs,
/// leaves the range of `i64` within the SCoP's context.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Code {
    /// Each in turn.
    Block(Vec<Code>),
    /// A loop.
    For(For),
    /// The first if the condition holds, else the second.
    If(Expr, Box<Code>, Box<Code>),
    /// One instance of the statement with this index.
    Run(usize, Vec<Expr>),
    /// A register tile's loops, with the values of the dimensions outside them.
    Tile(Box<Tile>, Vec<Expr>),
}

/// A counted loop.
#[derive(Clone, Debug)]
pub struct For {
    /// The SCoP's loop.
    pub id: LoopId,
    /// The number of its counter.
    pub depth: usize,
    /// The first value.
    pub lower: Expr,
    /// The bound, inclusive.
    pub upper: Expr,
    /// The positive step.
    pub step: i64,
    /// What each iteration runs.
    pub body: Box<Code>,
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
                _ => None,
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
        let schedule =
            schedule_of(&outlines, &|statement, depth| Some(statement.loops.get(depth)?.index().to_string()))?;
        let code = convert(&ast::build(&schedule, &self.context)?, &callees, None)?;
        range::check(self, &code)?;
        Ok(code)
    }
}

/// `marked` is the loop that the nearest mark above names.
fn convert(node: &ast::Node, callees: &IndexMap<Tuple, Callee>, marked: Option<&Name>) -> Result<Code> {
    let child = |node| convert(node, callees, marked);
    let invalid = |what: &str| Error::Invalid(format!("the loop AST holds {what}"));
    Ok(match node {
        ast::Node::Block(nodes) => Code::Block(nodes.iter().map(child).collect::<Result<_>>()?),
        ast::Node::Mark { name, body, .. } => convert(body, callees, Some(name))?,
        ast::Node::If { condition, then, otherwise } => {
            let otherwise = otherwise.as_deref().map_or(Ok(Code::Block(Vec::new())), child)?;
            Code::If(condition.clone(), Box::new(child(then)?), Box::new(otherwise))
        }
        ast::Node::For(ast::For { depth, lower, upper, step, body, .. }) => Code::For(For {
            id: LoopId::new(marked.and_then(|name| name.parse().ok()).ok_or_else(|| invalid("an unmarked loop"))?),
            depth: *depth,
            lower: lower.clone(),
            upper: upper.clone(),
            step: step.to_i64().ok_or_else(range::overflow)?,
            body: Box::new(child(body)?),
        }),
        ast::Node::Call { statement, arguments } => match callees.get(statement) {
            Some(Callee::Statement(index)) => Code::Run(*index, arguments.clone()),
            Some(Callee::Tile(tile)) => Code::Tile(tile.clone(), arguments.clone()),
            None => return Err(invalid("an unknown statement")),
        },
    })
}
