//! Counts the cache lines and pages that loops touch, in a few windows of consecutive instances.
//!
//! A window is about as large as the first-level cache. So this sees loops that use a small part of each line, or that
//! jump from page to page, but no reuse over longer distances. Rows whose distance is known only at run time share
//! no page.

use super::position::Position;
use super::priced::{Priced, PricedLoop, PricedTile};
use super::walk::{is_uniform, walk};
use crate::sizes::Sizes;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Result, budget};
use conure_scop_model::{Access, Index, Scop, Subscript};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The instances of a window.
const WINDOW: i64 = 4096;
const WINDOWS: u32 = 4;
/// The paths by which the parts of a block are weighed.
const SAMPLES: u32 = 4;
const LINE_BYTES: i64 = 64;
const PAGE_BYTES: i64 = 4096;

/// What is touched of the user's arrays, per statement instance.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Locality {
    pub lines: f64,
    pub pages: f64,
}

/// Whether each of the deepest statements sweeps some array, in which no two instances touch the same element.
/// Otherwise a loop comes back to the same data, and what a plan gains by that lies beyond any window.
pub(super) fn streams(scop: &Scop) -> Result<bool> {
    let depth = scop.statements.iter().map(|statement| statement.dims()).max().unwrap_or(0);
    for (index, statement) in scop.statements.iter().enumerate().filter(|(_, statement)| statement.dims() == depth) {
        let mut is_sweep = traced(scop, index).next().is_none();
        for access in traced(scop, index) {
            is_sweep = is_sweep || statement.elements(access, &scop.arrays[access.array])?.is_injective()?;
        }
        if !is_sweep {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn locality<'s>(scop: &'s Scop, code: &Priced, sizes: &Sizes) -> Result<Locality> {
    let (mut at, mut total, mut instances) = (Position::new(sizes), Locality::default(), 0);
    let with_strides = |access: &'s Access| {
        let array = &scop.arrays[access.array];
        Traced { access, strides: (0..array.dims()).map(|dim| array.stride(dim)).collect() }
    };
    let of_statement = |index| traced(scop, index).map(with_strides).collect();
    let traced: Vec<Vec<Traced>> = (0..scop.statements.len()).map(of_statement).collect();
    for index in 0..WINDOWS {
        let mut window = Window { traced: &traced, at, instances: 0, iterations: 0, lines: Vec::new() };
        window.code(code, Some((f64::from(index) + 0.5) / f64::from(WINDOWS)))?;
        let lines: FxHashSet<(u64, i64)> = window.lines.into_iter().collect();
        let page = |&(row, line): &(u64, i64)| (row, line.div_euclid(PAGE_BYTES / LINE_BYTES));
        total.lines += lines.len() as f64;
        total.pages += lines.iter().map(page).collect::<FxHashSet<_>>().len() as f64;
        (at, instances) = (window.at, instances + window.instances);
    }
    let instances = instances.max(1) as f64;
    Ok(Locality { lines: total.lines / instances, pages: total.pages / instances })
}

/// While a window looks for its start: the share of the instances of a block that lie before it.
type Seek = Option<f64>;

struct Traced<'a> {
    access: &'a Access,
    /// In bytes, where they are known.
    strides: Vec<Option<i64>>,
}

struct Window<'a> {
    /// By statement.
    traced: &'a [Vec<Traced<'a>>],
    at: Position<'a>,
    instances: i64,
    iterations: i64,
    /// A hash of the array and the row, and the line within the row.
    lines: Vec<(u64, i64)>,
}

impl Window<'_> {
    fn is_full(&self) -> bool {
        self.instances >= WINDOW || self.iterations >= 4 * WINDOW
    }

    fn code(&mut self, code: &Priced, seek: Seek) -> Result<()> {
        match code {
            _ if self.is_full() => Ok(()),
            Priced::Block(parts) => {
                let (first, mut seek) = self.first_part(parts, seek)?;
                parts[first..].iter().try_for_each(|part| self.code(part, seek.take()))
            }
            Priced::If { condition, arms, .. } => self.code(&arms[usize::from(self.at.expr(condition)? == 0)], seek),
            Priced::For(counted) => self.counted_loop(counted, seek),
            Priced::Run { index, arguments, .. } => {
                let subscripts = self.subscripts_at(*index, arguments)?;
                self.touch(*index, &subscripts, &subscripts, 1)
            }
            Priced::Tile(tiled) => {
                let outside = self.at.enter(tiled.arguments)?;
                self.tile_loop(tiled, 0, seek)?;
                self.at.leave(outside);
                Ok(())
            }
        }
    }

    /// The part of a block in which the window starts, and where in it.
    fn first_part(&self, parts: &[Priced], seek: Seek) -> Result<(usize, Seek)> {
        let Some(share) = seek else { return Ok((0, None)) };
        let weights = parts.iter().map(|part| Ok(walk(part, self.at.clone(), SAMPLES)?.instances));
        let weights: Vec<f64> = weights.collect::<Result<_>>()?;
        let mut before = share * weights.iter().sum::<f64>();
        for (index, &weight) in weights.iter().enumerate() {
            if before < weight {
                return Ok((index, Some(before / weight)));
            }
            before -= weight;
        }
        Ok((0, seek))
    }

    /// The trip at which the window enters a loop.
    fn first_trip(&mut self, trips: i64, seek: Seek) -> i64 {
        if seek.is_some() && trips > 0 { self.at.draw(trips) } else { 0 }
    }

    fn counted_loop(&mut self, counted: &PricedLoop, mut seek: Seek) -> Result<()> {
        let (depth, step) = (counted.header.depth, counted.header.step);
        let (lower, upper) = (self.at.expr(&counted.header.lower)?, self.at.expr(&counted.header.upper)?);
        let trips = (upper - lower).div_euclid(step) + 1;
        let first = self.first_trip(trips, seek);
        if is_uniform(&counted.body) && first < trips {
            let count = (trips - first).min(WINDOW - self.instances);
            return self.sweep(&counted.body, depth, [first, first + count - 1].map(|trip| lower + trip * step), count);
        }
        for trip in first..trips {
            self.iterations += 1;
            self.at.set_counter(depth, lower + trip * step);
            self.code(&counted.body, seek.take())?;
            if self.is_full() {
                break;
            }
        }
        Ok(())
    }

    /// Runs straight code for `count` values of the counter at `depth`, from one of its `ends` to the other.
    fn sweep(&mut self, code: &Priced, depth: usize, ends: [i64; 2], count: i64) -> Result<()> {
        match code {
            Priced::Block(parts) => parts.iter().try_for_each(|part| self.sweep(part, depth, ends, count)),
            Priced::Run { index, arguments, .. } => {
                let [first, last] = ends.map(|counter| {
                    self.at.set_counter(depth, counter);
                    self.subscripts_at(*index, arguments)
                });
                self.touch(*index, &first?, &last?, count)
            }
            _ => unreachable!("the code is straight"),
        }
    }

    fn tile_loop(&mut self, tiled: &PricedTile, level: usize, mut seek: Seek) -> Result<()> {
        let depth = tiled.arguments.len() + level;
        let Some((lower, upper)) = tiled.tile.loops.get(level) else { return self.tile_iteration(tiled, depth) };
        let (lower, upper) = (self.at.expr(lower)?, self.at.expr(upper)?);
        for counter in lower + self.first_trip(upper - lower + 1, seek)..=upper {
            self.iterations += 1;
            self.at.set_counter(depth, counter);
            self.tile_loop(tiled, level + 1, seek.take())?;
            if self.is_full() {
                break;
            }
        }
        Ok(())
    }

    /// `row` is the dimension of the rows.
    fn tile_iteration(&mut self, tiled: &PricedTile, row: usize) -> Result<()> {
        for position in 0..tiled.tile.shape.rows {
            self.at.set_counter(row, position.into());
            for part in &tiled.tile.parts {
                let (first, live) = self.at.interval(&part.lanes, 0, i64::from(tiled.tile.shape.lanes()) - 1)?;
                if live > 0 {
                    let [first, last] = [first, first + live - 1].map(|lane| {
                        self.at.set_counter(row + 1, lane);
                        self.subscripts(part.statement)
                    });
                    self.touch(part.statement, &first?, &last?, live)?;
                }
            }
        }
        Ok(())
    }

    fn subscripts_at(&mut self, statement: usize, arguments: &[Expr]) -> Result<Vec<i64>> {
        let outside = self.at.enter(arguments)?;
        let subscripts = self.subscripts(statement);
        self.at.leave(outside);
        subscripts
    }

    /// The subscripts of all traced accesses of a statement, one after the other.
    fn subscripts(&self, statement: usize) -> Result<Vec<i64>> {
        let all = self.traced[statement].iter().flat_map(|it| &it.access.subscripts);
        all.filter_map(|subscript| if let Subscript::Index(index) = subscript { Some(self.value(index)) } else { None })
            .collect()
    }

    fn value(&self, index: &Index) -> Result<i64> {
        for (constraints, value) in &index.cases {
            let mut holds = true;
            for constraint in constraints {
                let slack = self.at.aff(&constraint.aff)?;
                holds &= slack == 0 || (slack > 0 && !constraint.is_equality);
            }
            if holds {
                return self.at.aff(value);
            }
        }
        self.at.aff(&index.otherwise)
    }

    /// Notes `count` instances, whose subscripts move evenly from `first` to `last`.
    fn touch(&mut self, statement: usize, first: &[i64], last: &[i64], count: i64) -> Result<()> {
        self.instances += count;
        let mut ends = first.iter().zip(last);
        for Traced { access, strides } in &self.traced[statement] {
            budget::spend(count as u64)?;
            let dims: SmallVec<[_; 4]> = strides.iter().copied().zip(&mut ends).collect();
            for instance in 0..count {
                let (mut row, mut offset) = (u64::from(access.array.as_u32()), 0i64);
                for &(stride, (&first, &last)) in &dims {
                    let (span, steps) = (last.wrapping_sub(first), (count - 1).max(1));
                    // Most subscripts stand still or move by one, and a division is slow.
                    let moved = match span {
                        0 => 0,
                        _ if span == steps => instance,
                        _ => span.wrapping_mul(instance) / steps,
                    };
                    let subscript = first.wrapping_add(moved);
                    match stride {
                        Some(bytes) => offset = offset.wrapping_add(subscript.wrapping_mul(bytes)),
                        None => row = (row ^ (subscript as u64).rotate_left(32)).wrapping_mul(0x9e37_79b9_7f4a_7c15),
                    }
                }
                let line = (row, offset.div_euclid(LINE_BYTES));
                if self.lines.last() != Some(&line) {
                    self.lines.push(line);
                }
            }
        }
        Ok(())
    }
}

/// The accesses of a statement to known places in the user's memory.
fn traced(scop: &Scop, statement: usize) -> impl Iterator<Item = &Access> {
    let accesses = scop.statements[statement].accesses().map(|(_, access)| access);
    accesses.filter(|access| scop.arrays[access.array].is_memory() && access.is_exact())
}
