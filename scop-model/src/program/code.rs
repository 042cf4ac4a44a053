//! Loops and conditions around statements and register tiles.

use super::division::Division;
use super::tile::Tile;
use crate::LoopId;
use conure_polyhedra::ast::Expr;

/// Loops and conditions around statements. No expression in it, or in the bodies that it runs,
/// leaves the range of `i64` within the SCoP's context.
#[derive(Clone, Debug)]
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

impl Code {
    /// Itself and all the code inside it, in textual order.
    pub fn parts(&self) -> Vec<&Code> {
        let inner: Vec<&Code> = match self {
            Code::Block(codes) => codes.iter().collect(),
            Code::For(header) => vec![&header.body],
            Code::If(_, then, otherwise) => vec![then, otherwise],
            Code::Run(..) | Code::Tile(..) => Vec::new(),
        };
        [self].into_iter().chain(inner.into_iter().flat_map(Code::parts)).collect()
    }

    /// Each statement that it runs outside register tiles, with its arguments.
    pub fn runs(&self) -> impl Iterator<Item = (usize, &[Expr])> {
        self.parts().into_iter().filter_map(|part| match part {
            Code::Run(statement, arguments) => Some((*statement, &arguments[..])),
            _ => None,
        })
    }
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
    /// If it runs on threads: where its iterations may be cut.
    pub division: Option<Box<Division>>,
}
