//! The sizes at which a nest's versions are compared, and the original's cycles at each.
//!
//! Nothing is known of the sizes that a program will use. So the work is spread evenly over its orders of magnitude, and divided
//! among the extents in all ways: evenly, at random, with one very long, and with some only a few long.
//! A part of them are powers of two.

use super::corners::Range;
use super::ranges::first_choice;
use crate::cost::{Branches, Original, Program};
use crate::sizes::{Extents, Sizes};
use crate::values::Values;
use crate::{Checked, Machine, ragged};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Constraint, Result, Set};
use conure_scop_model::guard::Formula;
use conure_scop_model::program::{Proved, Version};
use conure_scop_model::{Scop, Statement};
use indexmap::IndexSet;

/// The binary logarithms of the least and the most work, and of the longest extent.
const LEAST_WORK: f64 = 5.0;
const MOST_WORK: f64 = 35.0;
pub(super) const LONGEST: f64 = 23.0;
/// The binary logarithm of the length up to which an extent is short.
pub(super) const SHORT: f64 = 4.0;
/// The same for one whose edges weigh much.
const FEW_VECTORS: f64 = 6.0;
/// The same for the side of the largest cube that is always looked at.
const LONGEST_CUBE: f64 = 12.0;
/// The same for the side of a small window, and the share of the draws in which windows are such squares.
const WINDOW: f64 = 3.0;
const SMALL_WINDOW_SHARE: f64 = 0.8;
/// The same for the extents of the problems in a batch, which are drawn one by one.
const PROBLEM: f64 = 8.0;
/// The share of the draws whose extents are powers of two.
const ROUND_SHARE: f64 = 0.25;
/// The share of a point's other neighbours in which an extent shrinks by any factor.
const SHRUNK_SHARE: f64 = 0.4;
/// The products that the work may be a sum of.
const MAX_TERMS: usize = 3;
/// The share of the sizes that count as a version's best.
const BEST_SIZES: f64 = 0.05;

pub(super) struct Point {
    pub sizes: Sizes,
    pub values: Values,
    pub work: f64,
    /// The original's cycles where its branches are at their best, and where they go either way.
    pub least: f64,
    pub usual: f64,
    /// Whether it was drawn blindly, and not in search of a loss.
    pub is_typical: bool,
}

pub(super) struct Survey<'a> {
    pub original: &'a Original<'a>,
    /// The nest after the scalar passes.
    pub mapped: &'a Scop,
    pub machine: &'a Machine,
    /// The original where its branches are at their best, and where they go either way if that is not the same.
    at_best: Program<'a>,
    as_usual: Option<Program<'a>>,
    /// Other new loops, which stand for the original where they are the first choice, and the programs of their versions.
    rival: Option<(&'a Checked, Vec<Program<'a>>)>,
    pub extents: Extents,
    /// In a batch, the positions of those of one problem.
    of_problem: Vec<usize>,
    /// The share of the draws that are of many small problems.
    batch_share: f64,
    /// The trip counts of the loops around each of the deepest statements.
    pub trips: Vec<Vec<Formula>>,
    pub points: Vec<Point>,
    /// The draws so far. Some give no new point.
    draws: usize,
}

pub(super) fn product(factors: impl IntoIterator<Item = Formula>) -> Formula {
    let times = |left, right| Formula::Mul(Box::new(left), Box::new(right));
    factors.into_iter().filter(|factor| *factor != Formula::Constant(1)).reduce(times).unwrap_or(Formula::Constant(1))
}

/// A number from 0 to 1 that looks random, for each pair of a draw and a purpose (SplitMix64).
fn uniform(draw: usize, purpose: usize) -> f64 {
    let bits = ((draw as u64) << 8 | purpose as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

/// The extent near a power of two with which rows collide in a cache. That depends on their length, not on that of a loop over
/// their inside.
pub(super) fn colliding(exponent: f64, extent: &Aff) -> i64 {
    (1 << exponent.round() as u32) + extent.constant_term().to_i64().unwrap_or(0).clamp(-8, 8)
}

/// Bounds on the trip count of a set's last dimension that hold whatever the others are.
fn trip_bounds(set: &Set) -> Result<Vec<Aff>> {
    let (dim, constraints) = (set.dims() - 1, set.without_floors()?.simple_hull()?.constraints()?);
    let sides =
        |constraint: &Constraint| [Some(constraint.aff.clone()), constraint.is_equality.then(|| -&constraint.aff)];
    let all: Vec<Aff> = constraints.iter().flatten().flat_map(sides).flatten().collect();
    let mut bounds = Vec::new();
    for lower in all.iter().filter(|aff| aff.coefficient(dim).is_positive()) {
        for upper in all.iter().filter(|aff| aff.coefficient(dim).is_negative()) {
            let (rising, falling) = (lower.coefficient(dim), -upper.coefficient(dim));
            let span = lower * &falling + upper * &rising;
            if (0..dim).all(|outer| !span.involves_dim(outer)) {
                bounds.push(span.floor_div(&rising * &falling) + 1);
            }
        }
    }
    Ok(bounds)
}

/// A bound on the trip count of each loop around a statement.
fn trips(scop: &Scop, statement: &Statement) -> Result<Vec<Formula>> {
    let domain = ragged::with_whole_rows(&statement.domain)?;
    let of_dim = |dim: usize| {
        let shadow = domain.project_out(dim + 1, statement.dims() - dim - 1)?;
        let mut bounds = trip_bounds(&shadow)?;
        if bounds.iter().all(|bound| bound.as_constant().is_some()) {
            bounds.extend(trip_bounds(&shadow.project_out(0, dim)?)?);
        }
        let bounds: IndexSet<Aff> = bounds.into_iter().collect();
        let mut formulas = bounds
            .iter()
            .map(|it| Formula::from_expr(&Expr::from_aff(it), &scop.params))
            .collect::<Result<Vec<_>>>()?;
        Ok(if formulas.len() > 1 { Formula::Min(formulas) } else { formulas.pop().unwrap_or(Formula::Constant(1)) })
    };
    (0..statement.dims()).map(of_dim).collect()
}

impl<'a> Survey<'a> {
    /// It has no points yet.
    pub fn new(
        original: &'a Original<'a>,
        mapped: &'a Scop,
        rival: Option<&'a Checked>,
        machine: &'a Machine,
    ) -> Result<Survey<'a>> {
        let mut domains: Vec<&Statement> = Vec::new();
        for statement in &mapped.statements {
            if !domains.iter().any(|known| known.loops == statement.loops) {
                domains.push(statement);
            }
        }
        let mut all = domains.into_iter().map(|statement| trips(mapped, statement)).collect::<Result<IndexSet<_>>>()?;
        let is_bounded = |trips: &Formula| match trips {
            Formula::Min(bounds) => bounds.iter().any(|bound| matches!(bound, Formula::Constant(_))),
            _ => matches!(trips, Formula::Constant(_)),
        };
        let degree = |trips: &Vec<Formula>| trips.iter().filter(|it| !is_bounded(it)).count();
        let highest = all.iter().map(degree).max().unwrap_or(0);
        all.retain(|trips| degree(trips) == highest);
        all.sort_by(|a, b| b.len().cmp(&a.len()));
        let trips = all.into_iter().take(MAX_TERMS).collect();
        let program = |branches| Program::of_original(original, branches, machine);
        let (extents, at_best) = (Extents::of(original.scop)?, program(Branches::Rare)?);
        let as_usual = original.has_unknown_branches().then(|| program(Branches::Even)).transpose()?;
        let priced = |version: &'a Version| Program::of_version(&version.scop, &version.code, Branches::Even, machine);
        let programs = rival.iter().flat_map(|it| it.versions()).map(priced).collect::<Result<_>>()?;
        let rival = rival.map(|rival| (rival, programs));
        Ok(Survey {
            original,
            mapped,
            machine,
            at_best,
            as_usual,
            rival,
            extents,
            of_problem: Vec::new(),
            batch_share: 0.0,
            trips,
            points: Vec::new(),
            draws: 0,
        })
    }

    /// Has a `share` of the draws be of many problems, whose `own` extents are small.
    pub fn favour_batches(&mut self, own: &[Aff], share: f64) {
        let is_own = |&at: &usize| own.iter().any(|own| own.terms() == self.extents.all[at].terms());
        (self.of_problem, self.batch_share) = ((0..self.extents.all.len()).filter(is_own).collect(), share);
    }

    /// How many loops around the deepest statement are short where the extents at these positions are.
    pub fn loops_over(&self, short: &[usize]) -> Result<usize> {
        let (scop, longer) = (self.original.scop, 1 << FEW_VECTORS as u32);
        let targets: Vec<i64> =
            (0..self.extents.all.len()).map(|at| if short.contains(&at) { 2 } else { longer }).collect();
        let values = Values::at(scop, &self.extents.near(&scop.context, &targets, 0)?);
        let is_short = |trips: &&Formula| values.of(trips, &[]).is_some_and(|trips| trips < 1 << SHORT as u32);
        Ok(self.trips.first().map_or(0, |trips| trips.iter().filter(is_short).count()))
    }

    pub fn has_rival(&self) -> bool {
        self.rival.is_some()
    }

    /// About in proportion to the instances that run.
    pub fn work(&self) -> Formula {
        let terms = self.trips.iter().map(|trips| product(trips.iter().cloned()));
        terms.reduce(|left, right| Formula::Add(Box::new(left), Box::new(right))).unwrap_or(Formula::Constant(1))
    }

    /// Adds points until so many have been drawn.
    pub fn grow(&mut self, draws: usize) -> Result<()> {
        let degree = self.degree()?;
        let targets = (self.draws..draws).map(|draw| (draw, self.targets(draw, degree))).collect();
        self.draws = self.draws.max(draws);
        self.add(targets, &|_| true)?;
        self.points.iter_mut().for_each(|point| point.is_typical = true);
        Ok(())
    }

    /// Adds the corners of the range that holds a point. Draws alone leave them unseen.
    pub fn add_corners(&mut self, inside: usize, contains: &dyn Fn(&Values) -> bool) -> Result<()> {
        let scop = self.original.scop;
        let range = Range { extents: &self.extents.all, contains: &|sizes| contains(&Values::at(scop, sizes)) };
        let corners: IndexSet<Vec<i64>> = range.corners(&self.points[inside].sizes).into_iter().collect();
        self.add(corners.into_iter().map(|lengths| (inside, lengths)).collect(), contains)
    }

    /// Adds the cubes whose side is a power of two. Programs are fond of them. New loops gain first at the small ones, and rows
    /// collide in the large.
    pub fn add_cubes(&mut self) -> Result<()> {
        let longest = (MOST_WORK / self.degree()?).min(LONGEST_CUBE) as u32;
        let cube = |exponent: u32| (0, self.extents.all.iter().map(|it| colliding(exponent.into(), it)).collect());
        self.add((3..=longest).map(cube).collect(), &|_| true)
    }

    /// Adds points that are `wanted`, by changing up to `count` of the `known` ones, and the first of those most often.
    pub fn add_neighbours(&mut self, count: usize, known: &[usize], wanted: &dyn Fn(&Values) -> bool) -> Result<()> {
        let extents = &self.extents.all;
        let count = count.min(known.len() * extents.len());
        let neighbour = |draw: usize| {
            let point = &self.points[known[(libm::pow(uniform(draw, 0), 3.0) * known.len() as f64) as usize]];
            let changed = (uniform(draw, 4) * extents.len() as f64) as usize;
            let mut targets: Vec<i64> = extents.iter().map(|extent| point.sizes.of(extent)).collect();
            if uniform(draw, 2) < ROUND_SHARE {
                targets = targets
                    .iter()
                    .zip(extents)
                    .map(|(&length, extent)| colliding(libm::log2(length.max(1) as f64), extent))
                    .collect();
            } else if uniform(draw, 5) < SHRUNK_SHARE {
                let exponent = libm::log2(targets[changed].max(1) as f64) * uniform(draw, 1).sqrt();
                targets[changed] = libm::exp2(exponent) as i64;
            } else {
                // One more than a power of two leaves the most lanes idle.
                let exponent = FEW_VECTORS * uniform(draw, 1);
                let length =
                    if uniform(draw, 3) < 0.5 { libm::exp2(exponent) } else { libm::exp2(exponent.round()) + 1.0 };
                targets[changed] = length as i64;
            }
            (draw, targets)
        };
        let targets = (self.draws..self.draws + count).map(neighbour).collect();
        self.draws += count;
        self.add(targets, wanted)
    }

    /// Adds a point near the extents of each draw, if it is new and `wanted`.
    fn add(&mut self, targets: Vec<(usize, Vec<i64>)>, wanted: &dyn Fn(&Values) -> bool) -> Result<()> {
        let (scop, work, at_best, as_usual) = (self.original.scop, self.work(), &self.at_best, &self.as_usual);
        for (draw, targets) in targets {
            let sizes = self.extents.near(&scop.context, &targets, draw)?;
            let values = Values::at(scop, &sizes);
            let Some(work @ 1..) = values.of(&work, &[]) else { continue };
            if !wanted(&values) || self.points.iter().any(|known| known.sizes == sizes) {
                continue;
            }
            let least = at_best.estimate(&values)?.cycles;
            let usual = as_usual.as_ref().map_or(Ok(least), |program| program.estimate(&values).map(|it| it.cycles))?;
            let (work, mut least, mut usual) = (work as f64, least.min(usual), usual.max(least));
            if let Some((rival, programs)) = &self.rival
                && let Some(version) = rival.forecasts().map_or(1, |it| first_choice(it, &values)).checked_sub(1)
            {
                let cycles = programs[version].estimate(&values)?.cycles;
                (least, usual) = (least.min(cycles), usual.min(cycles));
            }
            self.points.push(Point { sizes, values, work, least, usual, is_typical: false });
        }
        Ok(())
    }

    /// The power of the extents' length, where all are equal, with which the work grows.
    fn degree(&self) -> Result<f64> {
        let (scop, work) = (self.original.scop, self.work());
        let at = |length: i64| {
            let sizes = self.extents.near(&scop.context, &vec![length; self.extents.all.len()], 0)?;
            Ok::<_, conure_polyhedra::Error>(Values::at(scop, &sizes).of(&work, &[]).unwrap_or(i64::MAX).max(1) as f64)
        };
        Ok((libm::log2(at(32)? / at(16)?)).round().max(1.0))
    }

    /// The extents that a draw aims at.
    fn targets(&self, draw: usize, degree: f64) -> Vec<i64> {
        let count = self.extents.all.len();
        // The golden ratio spreads any number of draws evenly.
        let work = LEAST_WORK + (MOST_WORK - LEAST_WORK) * (0.5 + draw as f64 * 0.618_033_988_749_895).fract();
        let mean = (work / degree).min(LONGEST);
        let mut exponents: Vec<f64> = (0..count).map(|at| 2.0 * uniform(draw, at)).collect();
        match draw % 4 {
            0 => exponents.fill(mean),
            // One alone is too long for any cache.
            1 if draw % 8 == 5 && count > 1 => {
                let long = draw / 8 % count;
                let others = (MOST_WORK - LONGEST) / count as f64;
                for (at, exponent) in exponents.iter_mut().enumerate() {
                    *exponent = if at == long { LONGEST } else { others } - *exponent;
                }
            }
            kind => {
                // The extents that are not short make up the work.
                let is_short =
                    |at: usize| kind > 1 && count > 1 && uniform(draw, 64 + at) * (count as f64) < kind as f64 - 1.0;
                let short: f64 = (0..count).filter(|&at| is_short(at)).map(|at| exponents[at] * SHORT / 2.0).sum();
                let shares: f64 = (0..count).filter(|&at| !is_short(at)).map(|at| 0.5 + exponents[at]).sum();
                let left = (mean * count as f64 - short).max(0.0);
                for (at, exponent) in exponents.iter_mut().enumerate() {
                    *exponent = if is_short(at) {
                        *exponent * SHORT / 2.0
                    } else {
                        (left * (0.5 + *exponent) / shares).min(LONGEST)
                    };
                }
            }
        }
        let windows = &self.extents.windows;
        if windows.len() < count && uniform(draw, 254) < SMALL_WINDOW_SHARE {
            // The other extents make up the work.
            let side = WINDOW * uniform(draw, 253);
            let excess: f64 = windows.iter().map(|&at| exponents[at] - side).sum();
            for (at, exponent) in exponents.iter_mut().enumerate() {
                let longer = *exponent + excess.max(0.0) / (count - windows.len()) as f64;
                *exponent = if windows.contains(&at) { side } else { longer.min(LONGEST) };
            }
        }
        if (1..count).contains(&self.of_problem.len()) && uniform(draw, 252) < self.batch_share {
            let most = PROBLEM * (0.5 + 0.5 * uniform(draw, 251));
            for (at, exponent) in exponents.iter_mut().enumerate() {
                *exponent = match self.of_problem.contains(&at) {
                    true => 1.0 + (most - 1.0) * uniform(draw, 128 + at),
                    false => 2.0 * PROBLEM * uniform(draw, 128 + at) / (count - self.of_problem.len()) as f64,
                };
            }
        }
        let is_round = uniform(draw, 255) < ROUND_SHARE;
        let target = |(exponent, extent): (f64, &Aff)| match is_round && exponent > SHORT {
            true => colliding(exponent, extent),
            false => libm::exp2(exponent).round() as i64,
        };
        exponents.into_iter().zip(&self.extents.all).map(target).collect()
    }

    /// The least of the original's cycles and of those of some versions, at each point.
    pub fn best_of(&self, versions: &[Vec<f64>]) -> Vec<f64> {
        let best = |(at, point): (usize, &Point)| versions.iter().map(|it| it[at]).fold(point.usual, f64::min);
        self.points.iter().enumerate().map(best).collect()
    }

    /// The gain over the original that a version reaches at its best sizes.
    pub fn best_gain(&self, cycles: &[f64]) -> f64 {
        let mut gains: Vec<f64> = self.points.iter().zip(cycles).map(|(point, cycles)| point.usual / cycles).collect();
        gains.sort_by(|a, b| b.total_cmp(a));
        gains.get((BEST_SIZES * gains.len() as f64) as usize).copied().unwrap_or(1.0)
    }
}
