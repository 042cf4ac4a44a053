//! A program's loops, with the instructions of each part counted.

use super::price::{Price, SCALAR, Setting};
use super::straight;
use crate::Machine;
use conure_polyhedra::ast::Expr;
use conure_scop_model::program::{Code, For, Lanes, Tile, TileVersion};
use conure_scop_model::{Body, Node, RegisterTile, Scop, Storage};

/// The instructions that start a loop, and those that end each iteration.
const LOOP_ENTRY: f64 = 3.0;
pub(super) const LOOP_STEP: f64 = 2.0;
/// The copies that LLVM makes of a loop that it vectorizes or unrolls: the interleaved ones, and those for the rest.
const LLVM_COPIES: f64 = 6.0;

/// Like [`Code`].
pub(super) enum Priced<'a> {
    Block(Vec<Priced<'a>>),
    If { condition: &'a Expr, test: f64, arms: Box<[Priced<'a>; 2]> },
    For(Box<PricedLoop<'a>>),
    Run { statement: PricedStatement, index: usize, arguments: &'a [Expr] },
    Tile(Box<PricedTile<'a>>),
}

pub(super) struct PricedLoop<'a> {
    pub header: &'a For,
    /// The instructions of each run, beside those of its iterations.
    pub entry: f64,
    /// The lanes with which LLVM vectorizes it, or 1.
    pub width: u32,
    /// The scalar iterations that one vector iteration costs as much as.
    pub vector_cost: f64,
    /// Whether LLVM may vectorize or unroll it.
    is_open: bool,
    pub body: Priced<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct PricedStatement {
    pub price: Price,
    /// The bytes that an instance stores to scratch arrays.
    pub scratch_bytes: f64,
    /// Whether it only fills scratch arrays.
    pub is_copy: bool,
}

pub(super) struct PricedTile<'a> {
    pub tile: &'a Tile,
    pub arguments: &'a [Expr],
    /// The instructions that find the bounds of its loops and of its full iterations, test its gate, and add up its lanes.
    pub entry: f64,
    pub parts: Vec<PricedPart>,
}

pub(super) struct PricedPart {
    /// All rows of a full iteration.
    pub full: PricedStatement,
    /// What one row runs at once at the edge, or one lane if `is_scalar_at_edge`.
    pub edge: Price,
    pub is_scalar_at_edge: bool,
    /// The instructions that find the live lanes of a row at the edge.
    pub test: f64,
}

pub(super) struct Pricer<'a, 'b> {
    pub scop: &'a Scop,
    pub machine: &'a Machine,
    /// Whether the dependences let LLVM vectorize an innermost loop.
    pub is_parallel: &'b dyn Fn(&For) -> bool,
}

/// The instructions of an expression, but for what involves no counter and so leaves all loops.
fn instructions(expr: &Expr) -> f64 {
    fn count(expr: &Expr) -> Option<f64> {
        let operands: Vec<&Expr> = match expr {
            Expr::Constant(_) | Expr::Param(_) => return None,
            Expr::Counter(_) => return Some(0.0),
            Expr::Scale(_, a) | Expr::FloorDiv(a, _) | Expr::Mod(a, _) => vec![a],
            Expr::Add(a, b) | Expr::Sub(a, b) | Expr::AtLeast(a, b) | Expr::Equal(a, b) => vec![a, b],
            Expr::Select(a, b, c) => vec![a, b, c],
            Expr::Min(all) | Expr::Max(all) | Expr::And(all) | Expr::Or(all) => all.iter().collect(),
        };
        let itself = operands.len().saturating_sub(1).max(1) as f64;
        operands.into_iter().filter_map(count).reduce(|a, b| a + b).map(|inside| inside + itself)
    }
    count(expr).unwrap_or(0.0)
}

/// The instructions that find an interval.
fn interval_test(lanes: &Lanes) -> f64 {
    2.0 * lanes.affs().count() as f64
}

/// The statements in `code`, unless it has a loop.
pub(super) fn straight_statements(code: &Code) -> Option<Vec<usize>> {
    match code {
        Code::Block(codes) => Some(codes.iter().map(straight_statements).collect::<Option<Vec<_>>>()?.concat()),
        Code::If(_, then, otherwise) => Some([straight_statements(then)?, straight_statements(otherwise)?].concat()),
        Code::Run(statement, _) => Some(vec![*statement]),
        _ => None,
    }
}

impl<'a> Pricer<'a, '_> {
    pub fn program(&self, code: &'a Code) -> Priced<'a> {
        self.code(code, &mut |statement| self.scalar(0).price(self.body(statement)))
    }

    fn body(&self, statement: usize) -> &'a Body {
        &self.scop.statements[statement].body
    }

    /// One instance at a time, in a loop at `depth`. Loops inside it that have one iteration follow its counter.
    fn scalar(&self, depth: usize) -> Setting<'a> {
        let dims = self.scop.statements.iter().map(|statement| statement.dims()).max().unwrap_or(0);
        let Pricer { scop, machine, .. } = *self;
        Setting {
            scop,
            machine,
            shape: SCALAR,
            moving: depth..dims,
            row: None,
            lane: None,
            is_masked: false,
            promoted: &[],
            forms: None,
        }
    }

    /// `price` is asked for each statement outside further loops, in order.
    fn code(&self, code: &'a Code, price: &mut dyn FnMut(usize) -> Price) -> Priced<'a> {
        match code {
            Code::Block(codes) => Priced::Block(codes.iter().map(|code| self.code(code, price)).collect()),
            Code::If(condition, then, otherwise) => {
                let arms = Box::new([self.code(then, price), self.code(otherwise, price)]);
                Priced::If { condition, test: instructions(condition), arms }
            }
            Code::For(header) => Priced::For(Box::new(self.counted_loop(header))),
            &Code::Run(index, ref arguments) => {
                Priced::Run { statement: self.statement(index, price(index)), index, arguments }
            }
            Code::Tile(tile, arguments) => Priced::Tile(Box::new(self.tile(tile, arguments))),
        }
    }

    fn statement(&self, statement: usize, price: Price) -> PricedStatement {
        let body = self.body(statement);
        let is_scratch = |node: &&Node| {
            node.access()
                .is_some_and(|access| matches!(self.scop.arrays[access.array].storage, Storage::Scratch { .. }))
        };
        let stores = || body.values().filter(|node| node.is_store());
        let scratch_bytes = stores().filter(is_scratch).map(|node| f64::from(node.moved_type(body).bytes())).sum();
        let updates = body.values().filter(is_scratch).any(Node::is_load);
        PricedStatement { price, scratch_bytes, is_copy: !updates && stores().all(|node| is_scratch(&node)) }
    }

    fn counted_loop(&self, header: &'a For) -> PricedLoop<'a> {
        let entry = LOOP_ENTRY + instructions(&header.lower) + instructions(&header.upper);
        let Some(statements) = straight_statements(&header.body) else {
            let body = self.program(&header.body);
            return PricedLoop { header, entry, width: 1, vector_cost: 1.0, is_open: false, body };
        };
        let bodies: Vec<&Body> = statements.iter().map(|&statement| self.body(statement)).collect();
        let scalar = self.scalar(header.depth);
        let sharers = straight::sharers(self.scop, &bodies, self.machine.vector_bytes);
        let shared = |(body, sharers): (&&Body, &Vec<f64>)| {
            let mut total = Price::default();
            for (price, sharers) in scalar.prices(body).into_iter().zip(sharers) {
                total += Price { repeated: price.repeated / sharers, hoisted: price.hoisted / sharers, ..price };
            }
            total
        };
        let prices: Vec<Price> = bodies.iter().zip(&sharers).map(shared).collect();
        let iteration = LOOP_STEP + prices.iter().map(|price| price.repeated).sum::<f64>();

        let width = if (self.is_parallel)(header) { self.llvm_width(&bodies) } else { 1 };
        let vector = Setting { shape: RegisterTile { width, ..SCALAR }, lane: Some(header.depth), ..scalar };
        let vector_iteration = LOOP_STEP + bodies.iter().map(|body| vector.price(body).repeated).sum::<f64>();
        let vector_cost = (vector_iteration / iteration).min(f64::from(width));

        let entry = entry + prices.iter().map(|price| price.hoisted).sum::<f64>();
        let mut prices = prices.into_iter();
        let body =
            self.code(&header.body, &mut |_| Price { hoisted: 0.0, ..prices.next().expect("one per statement") });
        PricedLoop { header, entry, width, vector_cost, is_open: width > 1, body }
    }

    /// The lanes of the widest element that the bodies move through memory, or 1 if one has no vector form.
    fn llvm_width(&self, bodies: &[&Body]) -> u32 {
        let mut widest = 1;
        for (body, node) in bodies.iter().flat_map(|body| body.values().map(move |node| (body, node))) {
            let Some(access) = node.access() else { continue };
            let ty = node.moved_type(body);
            if !ty.is_vector_element() && !self.scop.arrays[access.array].is_scalar() {
                return 1;
            }
            widest = widest.max(ty.bytes().next_power_of_two());
        }
        (self.machine.vector_bytes / widest).max(1)
    }

    fn tile(&self, tile: &'a Tile, arguments: &'a [Expr]) -> PricedTile<'a> {
        let row = arguments.len() + tile.loops.len();
        let full = Setting {
            shape: tile.shape,
            moving: arguments.len()..row,
            row: Some(row),
            lane: Some(row + 1),
            promoted: tile.promoted_across_loops(),
            ..self.scalar(0)
        };
        let at_edge = tile.shape_of(TileVersion::Edge);
        let edge = Setting { shape: RegisterTile { rows: 1, ..at_edge }, is_masked: true, ..full.clone() };
        let mut parts = Vec::new();
        for part in &tile.parts {
            let body = &part.body;
            let has_masks = !part.lanes.first.is_empty() || !part.lanes.last.is_empty();
            let edge = match part.is_scalar_at_edge {
                true => self.scalar(0).price(body),
                false => Setting { is_masked: has_masks, forms: Some(&part.edge_forms), ..edge.clone() }.price(body),
            };
            // A mask comes from comparing the lanes' numbers, which take four bytes each.
            let comparisons = (4 * tile.shape.width).div_ceil(self.machine.vector_bytes);
            let masks = if has_masks { f64::from(at_edge.vectors * (2 * comparisons - 1)) } else { 0.0 };
            let price = Setting { forms: Some(&part.full_forms), ..full.clone() }.price(body);
            let full = self.statement(part.statement, price);
            parts.push(PricedPart {
                full,
                edge,
                is_scalar_at_edge: part.is_scalar_at_edge,
                test: interval_test(&part.lanes) + masks,
            });
        }
        let bounds: f64 = tile.loops.iter().map(|(lower, upper)| instructions(lower) + instructions(upper)).sum();
        let gate = tile.gate.as_ref().map_or(0.0, |gate| gate.test.len() as f64 + interval_test(&gate.rows));
        let sums = tile.promoted.iter().filter(|promoted| promoted.sum.is_some()).count() as f64;
        let by_row = gate + sums * f64::from(tile.shape.vectors + 2 * tile.shape.width.ilog2());
        let entry = LOOP_ENTRY + bounds + interval_test(&tile.full) + f64::from(tile.shape.rows) * by_row;
        PricedTile { tile, arguments, entry, parts }
    }
}

impl Priced<'_> {
    /// The instructions that the back end emits.
    pub fn emitted(&self) -> f64 {
        match self {
            Priced::Block(parts) => parts.iter().map(Priced::emitted).sum(),
            Priced::If { test, arms, .. } => test + arms[0].emitted() + arms[1].emitted(),
            Priced::For(counted) => {
                counted.entry + (LOOP_STEP + counted.body.emitted()) * if counted.is_open { LLVM_COPIES } else { 1.0 }
            }
            Priced::Run { statement, .. } => statement.price.emitted,
            Priced::Tile(tiled) => {
                // At the edge, rows are a loop unless they have registers of their own.
                let row = tiled.arguments.len() + tiled.tile.loops.len();
                let mut subscripts =
                    tiled.tile.promoted_across_loops().iter().filter_map(|promoted| promoted.access.affs()).flatten();
                let rows = if subscripts.any(|aff| aff.involves_dim(row)) { tiled.tile.shape.rows } else { 1 };
                // Loading the registers and storing them repeats the tests.
                let tests = 1.0 + 2.0 * tiled.tile.promoted_across_loops().len() as f64;
                let edge = |part: &PricedPart| f64::from(rows) * (part.edge.emitted + tests * part.test);
                let part = |part: &PricedPart| part.full.price.emitted + edge(part);
                tiled.entry + tiled.parts.iter().map(part).sum::<f64>()
            }
        }
    }
}
