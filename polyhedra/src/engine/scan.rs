//! Visiting the points of a bounded poly as a loop nest would (Ancourt and Irigoin, "Scanning polyhedra
//! with DO loops", 1991).
//!
//! Columns are eliminated over the rationals, last first, and the bounds that each had are its loop's. In
//! `0 <= j < i < 3`, `j` runs from 0 to `i - 1`, and eliminating it leaves `1 <= i <= 2`. A floor is a
//! loop of at most one trip. The scanner keeps plain integers, so it outlives any scope.

use super::{Poly, Z, matrix};
use crate::{Error, Int, Result, budget};

/// `constant + terms·outer + factor * own >= 0`, where `own` is the column of the loop.
struct Bound {
    constant: Int,
    terms: Vec<(usize, Int)>,
    factor: Int,
}

pub struct Scanner {
    variables: usize,
    loops: Vec<Vec<Bound>>,
    /// The value and the last value of each loop that has been entered.
    counters: Vec<(Int, Int)>,
    has_started: bool,
}

impl Scanner {
    /// A scanner for a poly without unknowns, or `None` if it is empty.
    pub fn new(poly: &Poly) -> Result<Option<Scanner>> {
        if !poly.has_point()? {
            return Ok(None);
        }
        let (mut rest, variables) = (poly.clone(), poly.first_local() - 1);
        (rest.first_local()..rest.width()).for_each(|column| rest.forget(column));
        let mut loops = Vec::new();
        for column in (1..rest.width()).rev() {
            let rows = rest.halves().filter(|(row, _)| !row[column].is_zero());
            let bounds: Vec<Bound> =
                rows.map(|(row, sign)| Bound::of(&matrix::signed(row, sign, Z::ZERO), column)).collect();
            if bounds.iter().all(|bound| bound.factor.is_positive())
                || bounds.iter().all(|bound| bound.factor.is_negative())
            {
                return Err(Error::Unbounded);
            }
            loops.push(bounds);
            let Some(outer) = rest.relaxed(column)? else { return Ok(None) };
            rest = outer;
        }
        loops.reverse();
        Ok(Some(Scanner { variables, loops, counters: Vec::new(), has_started: false }))
    }

    /// The first and last value of a loop, given the values of those around it.
    fn range(&self, depth: usize) -> Result<(Int, Int)> {
        budget::spend(2 * self.loops[depth].len() as u64)?;
        let room = |bound: &Bound| {
            let sum = bound
                .terms
                .iter()
                .fold(bound.constant.clone(), |sum, (outer, factor)| sum + factor * &self.counters[*outer].0);
            sum.floor_div(&bound.factor.abs())
        };
        let side = |is_lower: bool| {
            self.loops[depth]
                .iter()
                .filter(|bound| bound.factor.is_positive() == is_lower)
                .map(room)
                .min()
                .unwrap_or_default()
        };
        Ok((-side(true), side(false)))
    }

    /// Moves to the next combination of values of the given loops, whose bounds involve no others.
    fn advance(&mut self, depths: &[usize]) -> Result<bool> {
        let mut is_entering = !std::mem::replace(&mut self.has_started, true);
        let mut entered = if is_entering { 0 } else { depths.len() };
        self.counters.resize(self.loops.len(), (Int::ZERO, Int::ZERO));
        loop {
            if is_entering {
                let Some(&depth) = depths.get(entered) else { return Ok(true) };
                self.counters[depth] = self.range(depth)?;
                entered += 1;
            } else if entered == 0 {
                return Ok(false);
            } else {
                budget::spend(1)?;
                self.counters[depths[entered - 1]].0 += 1;
            }
            let (value, last) = &self.counters[depths[entered - 1]];
            is_entering = value <= last;
            entered -= usize::from(!is_entering);
        }
    }

    /// The next point in lexicographic order. Not to be called again once it has returned `None`.
    pub fn next_point(&mut self) -> Result<Option<Vec<Int>>> {
        let all: smallvec::SmallVec<[usize; 16]> = (0..self.loops.len()).collect();
        Ok(self
            .advance(&all)?
            .then(|| self.counters[..self.variables].iter().map(|counter| counter.0.clone()).collect()))
    }

    pub fn count(&mut self) -> Result<Int> {
        let mut groups = petgraph::unionfind::UnionFind::<usize>::new(self.loops.len());
        for (depth, bounds) in self.loops.iter().enumerate() {
            bounds.iter().flat_map(|bound| &bound.terms).for_each(|(outer, _)| _ = groups.union(depth, *outer));
        }
        let (labels, mut product) = (groups.into_labeling(), Int::ONE);
        for label in 0..labels.len() {
            let group: Vec<usize> = (0..labels.len()).filter(|&depth| labels[depth] == label).collect();
            let Some((&innermost, outer)) = group.split_last() else { continue };
            let mut count = Int::ZERO;
            self.has_started = false;
            while self.advance(outer)? {
                let (first, last) = self.range(innermost)?;
                count += (last - first + 1).max(Int::ZERO);
            }
            product *= count;
        }
        Ok(product)
    }
}

impl Bound {
    fn of(row: &[Z], column: usize) -> Bound {
        let terms = row[1..column].iter().enumerate().filter(|(_, entry)| !entry.is_zero());
        Bound {
            constant: row[0].into(),
            terms: terms.map(|(outer, &entry)| (outer, entry.into())).collect(),
            factor: row[column].into(),
        }
    }
}
