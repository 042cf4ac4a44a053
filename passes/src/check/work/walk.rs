//! Estimates the work of priced loops at given sizes, from a sample of their iterations.
//!
//! A loop divides its range into strata and visits one iteration of each, which stands for all of that stratum
//! (Knuth, "Estimating the efficiency of backtrack programs", 1975). The strata share the loop's allowance of samples
//! among the loops inside. So the cost does not grow with the sizes, and short loops are counted exactly.

use super::position::Position;
use super::priced::{LOOP_STEP, Priced, PricedLoop, PricedStatement, PricedTile};
use conure_polyhedra::Result;
use conure_scop_model::program::TileVersion;

/// What a run of the loops does.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    /// The instructions that do the statements' work on whole vectors, or on scalars.
    pub useful: f64,
    /// The share of vector instructions that goes to lanes that are masked off.
    pub idle: f64,
    /// Those that handle live lanes one by one.
    pub by_lane: f64,
    /// Those of loops and conditions.
    pub control: f64,
    /// Those of statements that only fill scratch arrays.
    pub copying: f64,
    /// The statement instances.
    pub instances: f64,
    /// The iterations of all loops, whether or not they run a statement.
    pub iterations: f64,
    /// The lanes of all rows that run in vectors.
    pub lanes: f64,
    /// Those of them that are not masked off.
    pub live_lanes: f64,
    /// The bytes that statements store to scratch arrays.
    pub copied_bytes: f64,
}

impl Tally {
    pub fn instructions(&self) -> f64 {
        self.useful + self.idle + self.by_lane + self.control + self.copying
    }
}

/// Counts what `code` does from a position, following about so many paths through each loop nest.
pub(super) fn walk(code: &Priced, at: Position, samples: u32) -> Result<Tally> {
    let mut walker = Walker { at, tally: Tally::default() };
    walker.code(code, Weight { count: 1.0, cost: 1.0, samples })?;
    Ok(walker.tally)
}

/// What a visit stands for.
#[derive(Clone, Copy)]
struct Weight {
    /// The executions.
    count: f64,
    /// The times that their instructions are paid for, which is fewer in a loop that LLVM vectorizes.
    cost: f64,
    /// The samples left for the loops inside.
    samples: u32,
}

impl Weight {
    fn times(self, factor: f64) -> Weight {
        Weight { count: self.count * factor, cost: self.cost * factor, ..self }
    }
}

struct Walker<'a> {
    at: Position<'a>,
    tally: Tally,
}

impl Walker<'_> {
    /// Visits a sample of the numbers below `trips`.
    fn sample(
        &mut self,
        trips: i64,
        weight: Weight,
        mut visit: impl FnMut(&mut Self, i64, Weight) -> Result<()>,
    ) -> Result<()> {
        let strata = trips.min(weight.samples.into());
        let start = |stratum: i64| (i128::from(trips) * i128::from(stratum) / i128::from(strata)) as i64;
        for stratum in 0..strata {
            let length = start(stratum + 1) - start(stratum);
            let picked = start(stratum) + self.at.draw(length);
            visit(self, picked, Weight { samples: weight.samples / strata as u32, ..weight.times(length as f64) })?;
        }
        Ok(())
    }

    fn code(&mut self, code: &Priced, weight: Weight) -> Result<()> {
        match code {
            Priced::Block(parts) => parts.iter().try_for_each(|part| self.code(part, weight)),
            Priced::If { condition, test, arms } => {
                self.tally.control += weight.cost * test;
                self.code(&arms[usize::from(self.at.expr(condition)? == 0)], weight)
            }
            Priced::For(counted) => self.counted_loop(counted, weight),
            Priced::Run { statement, .. } => {
                let price = statement.price;
                self.run(statement, weight.count, weight.cost * (price.repeated + price.hoisted), 0.0);
                Ok(())
            }
            Priced::Tile(tiled) => {
                let outside = self.at.enter(tiled.arguments)?;
                self.tally.useful += weight.cost * tiled.parts.iter().map(|part| part.full.price.hoisted).sum::<f64>();
                self.tile_loop(tiled, 0, weight)?;
                self.at.leave(outside);
                Ok(())
            }
        }
    }

    /// Notes so many instances with their instructions, some of which handle lanes one by one.
    fn run(&mut self, statement: &PricedStatement, instances: f64, instructions: f64, by_lane: f64) {
        self.tally.instances += instances;
        self.tally.copied_bytes += instances * statement.scratch_bytes;
        if statement.is_copy {
            self.tally.copying += instructions;
        } else {
            self.tally.useful += instructions - by_lane;
            self.tally.by_lane += by_lane;
        }
    }

    fn counted_loop(&mut self, counted: &PricedLoop, weight: Weight) -> Result<()> {
        let (lower, upper) = (self.at.expr(&counted.header.lower)?, self.at.expr(&counted.header.upper)?);
        self.tally.control += weight.cost * counted.entry;
        if upper < lower {
            return Ok(());
        }
        let (trips, width) = ((upper - lower) / counted.header.step + 1, i64::from(counted.width));
        let paid = (trips / width) as f64 * counted.vector_cost + (trips % width) as f64;
        self.tally.iterations += weight.count * trips as f64;
        self.tally.control += weight.cost * paid * LOOP_STEP;
        let samples = if is_uniform(&counted.body) { 1 } else { weight.samples };
        let weight = Weight { cost: weight.cost * paid / trips as f64, samples, ..weight };
        self.sample(trips, weight, |walker, trip, weight| {
            walker.at.set_counter(counted.header.depth, lower + trip * counted.header.step);
            walker.code(&counted.body, weight)
        })
    }

    fn tile_loop(&mut self, tiled: &PricedTile, level: usize, weight: Weight) -> Result<()> {
        let (depth, (lower, upper)) = (tiled.arguments.len() + level, &tiled.tile.loops[level]);
        let (lower, upper) = (self.at.expr(lower)?, self.at.expr(upper)?);
        let trips = (upper - lower + 1).max(0);
        self.tally.iterations += weight.count * trips as f64;
        self.tally.control += weight.cost * (tiled.entry + trips as f64 * LOOP_STEP);
        if level + 1 < tiled.tile.loops.len() {
            return self.sample(trips, weight, |walker, trip, weight| {
                walker.at.set_counter(depth, lower + trip);
                walker.tile_loop(tiled, level + 1, weight)
            });
        }
        let (first_full, full) = self.at.interval(&tiled.tile.full, lower, upper)?;
        self.full_iterations(tiled, weight.count * full as f64);
        let has_fixed_masks =
            !tiled.tile.parts.iter().flat_map(|part| part.lanes.affs()).any(|aff| aff.involves_dim(depth));
        let weight = Weight { samples: if has_fixed_masks { 1 } else { weight.samples }, ..weight };
        self.sample(trips - full, weight, |walker, trip, weight| {
            let counter = lower + trip;
            walker.at.set_counter(depth, if counter < first_full { counter } else { counter + full });
            walker.edge_iteration(tiled, depth + 1, weight.count)
        })
    }

    fn full_iterations(&mut self, tiled: &PricedTile, count: f64) {
        let shape = tiled.tile.shape;
        let instances = count * f64::from(shape.rows * shape.lanes());
        for part in &tiled.parts {
            self.run(&part.full, instances, count * part.full.price.repeated, count * part.full.price.by_lane);
            if shape.width > 1 {
                self.tally.lanes += instances;
                self.tally.live_lanes += instances;
            }
        }
    }

    /// `row` is the dimension of the rows.
    fn edge_iteration(&mut self, tiled: &PricedTile, row: usize, count: f64) -> Result<()> {
        let (shape, at_once) = (tiled.tile.shape, i64::from(tiled.tile.shape_of(TileVersion::Edge).lanes()));
        for position in 0..shape.rows {
            self.at.set_counter(row, position.into());
            for (part, priced) in tiled.tile.parts.iter().zip(&tiled.parts) {
                let (first, live) = self.at.interval(&part.lanes, 0, i64::from(shape.lanes()) - 1)?;
                let passes = ((first + live - 1) / at_once - first / at_once + 1) as f64;
                let (live, lanes) = (live as f64, passes * at_once as f64);
                if live == 0.0 {
                    self.tally.control += count * priced.test;
                } else if priced.is_scalar_at_edge {
                    let instructions = count * (priced.test + live * (priced.edge.repeated + LOOP_STEP));
                    self.run(&priced.full, count * live, instructions, instructions);
                } else {
                    let (instructions, share) = (passes * (priced.test + priced.edge.repeated), count * live / lanes);
                    self.run(&priced.full, count * live, share * instructions, share * passes * priced.edge.by_lane);
                    self.tally.idle += (count - share) * instructions;
                    if shape.width > 1 {
                        self.tally.lanes += count * lanes;
                        self.tally.live_lanes += count * live;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Whether `code` does the same in every iteration.
pub(super) fn is_uniform(code: &Priced) -> bool {
    match code {
        Priced::Block(parts) => parts.iter().all(is_uniform),
        Priced::Run { .. } => true,
        _ => false,
    }
}
