//! Parses a plan.

use super::expression::{Line, Result};
use super::{LETTERS, PURPOSES};
use crate::plan::piece::MAX_DIMS;
use crate::plan::{
    Along, Axis, Binding, Cut, Label, Operand, Pack, Part, Plan, Prefetch, RegisterTiling, Selector, Step, Tile, Tiled,
};
use conure_polyhedra::Constraint;
use conure_scop_model::device::MOST_THREADS;
use conure_scop_model::{ArrayId, NodeId, RegisterTile};
use std::str::FromStr;

/// The most blocks, loops and unrolled steps around a line.
const MAX_NESTING: usize = 64;
const MAX_TILE: u32 = 1 << 24;
const MAX_UNROLL: u32 = 1024;
const MAX_ROWS: u32 = 32;
const MAX_VECTORS: u32 = 16;
const MAX_WIDTH: u32 = 128;
const MAX_PADDING: u32 = 4096;
/// The most letters in the name of a label.
const MAX_LETTERS: usize = 4;
/// Arrays and nodes have numbers up to this.
const MAX_ID: u32 = 1 << 24;

/// Why a text is no plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

impl FromStr for Plan {
    type Err = ParseError;

    fn from_str(text: &str) -> std::result::Result<Plan, ParseError> {
        parse_lines((1..).zip(text.lines()))
    }
}

/// A `run` whose block is still open, with the plan around it.
struct Block {
    outer: Plan,
    pieces: Vec<Selector>,
    loops: usize,
    nesting: usize,
}

#[derive(Default)]
struct Parser {
    plan: Plan,
    blocks: Vec<Block>,
    /// The label of each open loop.
    labels: Vec<Option<String>>,
    nesting: usize,
}

/// Parses numbered lines.
pub(crate) fn parse_lines<'a>(lines: impl Iterator<Item = (usize, &'a str)>) -> std::result::Result<Plan, ParseError> {
    let (mut parser, mut last) = (Parser::default(), 1);
    for (line, text) in lines {
        let code = text.split_once('#').map_or(text, |(code, _)| code).trim();
        if !code.is_empty() {
            parser.line(code).map_err(|message| ParseError { line, message })?;
            last = line;
        }
    }
    if parser.blocks.is_empty() {
        Ok(parser.plan)
    } else {
        Err(ParseError { line: last, message: "a `}` is missing".into() })
    }
}

/// Parses bounds on the parameters, in brackets.
pub(crate) fn parse_bounds(text: &str) -> Result<Vec<Constraint>> {
    let mut line = Line::new(text, &[])?;
    let bounds = line.bracketed(Line::constraint)?;
    if bounds.iter().any(|bound| (0..MAX_DIMS).any(|dim| bound.aff.involves_dim(dim))) {
        return Err("only parameters have sizes".into());
    }
    line.end().map(|()| bounds)
}

impl Parser {
    fn line(&mut self, text: &str) -> Result<()> {
        let labels = self.labels.clone();
        let mut line = Line::new(text, &labels)?;
        if line.accept("}") {
            let block = self.blocks.pop().ok_or("this `}` closes nothing")?;
            let plan = std::mem::replace(&mut self.plan, block.outer);
            self.plan.inside.push(Part { pieces: block.pieces, plan });
            self.labels.truncate(block.loops);
            self.nesting = block.nesting;
        } else if line.accept("run") {
            let pieces = line.list(selector)?;
            if line.accept("{") {
                let (outer, nesting) = (std::mem::take(&mut self.plan), self.nesting);
                self.blocks.push(Block { outer, pieces, loops: self.labels.len(), nesting });
                self.nesting += 1;
            } else {
                self.plan.inside.push(Part { pieces, plan: Plan::default() });
            }
        } else if self.plan.inside.is_empty() {
            self.labelled_step(&mut line)?;
        } else {
            return Err("the steps of a block come before its first `run`".into());
        }
        if self.nesting > MAX_NESTING {
            return Err(format!("loops and blocks may nest {MAX_NESTING} deep"));
        }
        line.end()
    }

    fn labelled_step(&mut self, line: &mut Line) -> Result<()> {
        let mut labels = Vec::new();
        if matches!(line.peek(1), Some(":" | ",")) {
            labels = line.list(|line| line.name("a label").map(|name| Some(name.to_owned())))?;
            line.expect(":")?;
        }
        let step = step(line)?;
        let (loops, nesting) = match &step {
            Step::Tile(_) => (1, 1),
            Step::Wavefront { .. } => (2, 2),
            Step::Unroll { .. } => (0, 1),
            Step::RegisterTile(tiling) => (0, tiling.loops.len()),
            Step::Split { .. } | Step::Pack(_) => (0, 0),
        };
        if labels.len() > loops {
            return Err("the step has more labels than loops".into());
        }
        labels.resize(loops, None);
        self.labels.extend(labels);
        self.nesting += nesting;
        self.plan.steps.push(step);
        Ok(())
    }
}

fn step(line: &mut Line) -> Result<Step> {
    if let Some(&(_, purpose)) = PURPOSES.iter().find(|(word, _)| line.accept(word)) {
        let Tiled { along, size } = tiles(line)?;
        Ok(Step::Tile(Tile {
            along,
            size,
            purpose,
            binding: binding(line)?,
            has_barrier: line.accept("barrier"),
            source: None,
        }))
    } else if line.accept("loop") {
        let tile = Tile::plain(along(line)?);
        Ok(Step::Tile(Tile { binding: binding(line)?, has_barrier: line.accept("barrier"), ..tile }))
    } else if line.accept("wavefront") {
        let first = tiles(line)?;
        line.expect(",")?;
        Ok(Step::Wavefront { first, second: tiles(line)?, binding: binding(line)? })
    } else if line.accept("unroll") {
        let along = along(line)?;
        line.expect("times")?;
        Ok(Step::Unroll { along, count: line.number(1..=MAX_UNROLL)? })
    } else if line.accept("pack") {
        pack(line).map(Step::Pack)
    } else if line.accept("snapshot") {
        Ok(Step::Pack(Pack { is_snapshot: true, ..pack(line)? }))
    } else if line.accept("register-tile") {
        register_tiling(line).map(Step::RegisterTile)
    } else {
        split(line)
    }
}

fn split(line: &mut Line) -> Result<Step> {
    let kind = line.word("a step, such as `tile` or `loop`", |word| {
        ["separate", "split", "peel", "divide"].contains(&word).then_some(word)
    })?;
    let pieces = selector(line)?;
    let cut = match kind {
        "separate" => Cut::Convex,
        "split" => line.expect("at").and_then(|()| line.expression()).map(Cut::At)?,
        "peel" => line.expect("where").and_then(|()| line.bracketed(Line::constraint)).map(Cut::Peel)?,
        _ => line.expect("by").and_then(|()| line.bracketed(Line::constraint)).map(Cut::Grid)?,
    };
    Ok(Step::Split { pieces, cut, name: label_name(line)? })
}

fn pack(line: &mut Line) -> Result<Pack> {
    let operand = |line: &mut Line| match line.accept("%") {
        true => Ok(Operand::Node(NodeId::from_u32(line.number(0..=MAX_ID)?))),
        false => array(line).map(Operand::Array),
    };
    let operands = line.list(operand)?;
    line.expect("of")?;
    let piece = selector(line)?;
    line.expect("into")?;
    let (layout, name) = (line.bracketed(axis)?, label_name(line)?);
    let mut prefetch = None;
    if line.accept("prefetch") {
        let ahead = line.dim()?;
        line.expect("during")?;
        let during = line.dim()?;
        line.expect("/")?;
        prefetch = Some(Prefetch { ahead, during, width: line.number(1..=MAX_TILE)? });
    }
    Ok(Pack { piece, operands, layout, prefetch, is_snapshot: false, name })
}

fn axis(line: &mut Line) -> Result<Axis> {
    let dim = line.dim()?;
    Ok(if line.accept("/") {
        Axis::Strip { dim, width: line.number(1..=MAX_TILE)? }
    } else if line.accept("%") {
        Axis::Lane { dim, width: line.number(1..=MAX_TILE)? }
    } else {
        Axis::Offset { dim, padding: if line.accept("pad") { line.number(0..=MAX_PADDING)? } else { 0 } }
    })
}

fn register_tiling(line: &mut Line) -> Result<RegisterTiling> {
    let mut shape = RegisterTile { rows: 1, vectors: 1, width: 1 };
    let (mut rows, mut lanes) = (None, None);
    if line.accept("rows") {
        shape.rows = line.number(1..=MAX_ROWS)?;
        line.expect("along")?;
        rows = Some(along(line)?);
    }
    if line.accept("vectors") {
        shape.vectors = line.number(1..=MAX_VECTORS)?;
        line.expect("width")?;
        shape.width = line.number(1..=MAX_WIDTH)?;
        if !shape.width.is_power_of_two() || (shape.width == 1 && shape.vectors > 1) {
            return Err("the width must be a power of two, and above 1 if there are several vectors".into());
        }
        line.expect("along")?;
        lanes = Some(along(line)?);
    }
    line.expect("over")?;
    let loops = line.list(along)?;
    let streams = if line.accept("prefetch") { line.list(array)? } else { Vec::new() };
    Ok(RegisterTiling { shape, rows, lanes, loops, streams })
}

fn array(line: &mut Line) -> Result<ArrayId> {
    line.expect("@")?;
    line.number(0..=MAX_ID).map(ArrayId::from_u32)
}

fn tiles(line: &mut Line) -> Result<Tiled<Along>> {
    let along = along(line)?;
    line.expect("by")?;
    Ok(Tiled { along, size: line.number(1..=MAX_TILE)? })
}

fn along(line: &mut Line) -> Result<Along> {
    if line.peek(0) != Some("[") {
        return line.expression().map(Along::uniform);
    }
    let function = |line: &mut Line| {
        let selector = selector(line)?;
        line.expect(":")?;
        Ok((selector, line.expression()?))
    };
    line.bracketed(function).map(Along)
}

fn binding(line: &mut Line) -> Result<Binding> {
    let number_after = |line: &mut Line, word| if line.accept(word) { line.number(0..=u32::MAX) } else { Ok(0) };
    Ok(if line.accept("cold") {
        Binding::Cold
    } else if line.accept("independent") {
        Binding::Independent
    } else if line.accept("threads") {
        Binding::Threads { min_work: number_after(line, "from")? }
    } else if line.accept("doacross") {
        Binding::Doacross { min_work: number_after(line, "from")? }
    } else if line.accept("stages") {
        Binding::Stages { gap: number_after(line, "gap")? }
    } else if line.accept("gpu-blocks") {
        Binding::GpuBlocks
    } else if line.accept("gpu-threads") {
        Binding::GpuThreads { count: line.number(1..=MOST_THREADS)? }
    } else {
        Binding::Serial
    })
}

fn selector(line: &mut Line) -> Result<Selector> {
    let statement = if line.accept("*") { None } else { Some(line.name("a statement's name")?.into()) };
    let read = |word: &str| {
        let (letters, digits) = word.split_at(word.find(|letter: char| letter.is_ascii_digit())?);
        Some(Label { name: name_in(letters)?, part: digits.parse().ok()? })
    };
    let label = if line.accept(".") { Some(line.word("a label, such as `a0`", read)?) } else { None };
    Ok(Selector { statement, label })
}

fn label_name(line: &mut Line) -> Result<u32> {
    line.expect("as")?;
    line.word("a few small letters", name_in)
}

fn name_in(letters: &str) -> Option<u32> {
    let is_name =
        (1..=MAX_LETTERS).contains(&letters.len()) && letters.bytes().all(|letter| letter.is_ascii_lowercase());
    is_name.then(|| letters.bytes().fold(0, |name, letter| name * LETTERS + u32::from(letter - b'a') + 1) - 1)
}
