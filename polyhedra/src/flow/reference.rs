//! Accesses taken apart into conjunctions on which the element and the time are expressions.

use std::cell::OnceCell;

use crate::{Aff, Atom, Constraint, Int, Map, Result, Tuple};

/// The time of the instances that satisfy `domain`.
pub(super) struct Timing {
    pub domain: Vec<Constraint>,
    pub time: Vec<Aff>,
}

impl Timing {
    /// The pieces of one statement's schedule.
    pub fn of(schedule: &Map) -> Result<Vec<Timing>> {
        if let [constraints] = schedule.constraints()?.as_slice()
            && let Some((domain, time)) = solve_outputs(constraints, schedule)
        {
            return Ok(vec![Timing { domain, time }]);
        }
        let mut timings = Vec::new();
        for (set, time) in schedule.lexmin_pieces()? {
            timings.extend(set.constraints()?.into_iter().map(|domain| Timing { domain, time: time.clone() }));
        }
        Ok(timings)
    }
}

/// The least and the greatest value, where they are known.
pub(super) type Interval = [Option<Int>; 2];

/// A conjunction of instances that each touch one element.
///
/// Where an instance touches several, the subscripts count as further dimensions of the instance.
pub(super) struct Reference {
    /// Which of the caller's sources this is a part of.
    pub index: usize,
    pub is_must: bool,
    pub statement: Tuple,
    pub dims: usize,
    pub domain: Vec<Constraint>,
    pub element: Vec<Aff>,
    pub time: Vec<Aff>,
    intervals: OnceCell<Vec<Interval>>,
}

impl Reference {
    pub fn all(cells: &Map, timings: &[Timing], index: usize, is_must: bool) -> Result<Vec<Reference>> {
        let statement = cells.domain_tuple();
        let (arity, rank) = (statement.len(), cells.range_tuple().len());
        let mut references = Vec::new();
        for constraints in cells.constraints()? {
            let (dims, domain, element) = match solve_outputs(&constraints, cells) {
                Some((domain, element)) => (arity, domain, element),
                None => (arity + rank, constraints, (arity..arity + rank).map(Aff::dim).collect()),
            };
            references.extend(timings.iter().map(|timing| Reference {
                index,
                is_must,
                statement: statement.clone(),
                dims,
                domain: domain.iter().chain(&timing.domain).cloned().collect(),
                element: element.clone(),
                time: timing.time.clone(),
                intervals: OnceCell::new(),
            }));
        }
        Ok(references)
    }

    /// Constant bounds on the dimensions, as far as propagation finds them.
    pub fn intervals(&self) -> &[Interval] {
        self.intervals.get_or_init(|| {
            let mut intervals = vec![[None, None]; self.dims];
            for _ in 0..self.dims {
                let mut has_changed = false;
                for constraint in &self.domain {
                    has_changed |= propagate(&constraint.aff, &mut intervals);
                    has_changed |= constraint.is_equality && propagate(&-&constraint.aff, &mut intervals);
                }
                if !has_changed {
                    break;
                }
            }
            intervals
        })
    }
}

/// The greatest value of a sum of terms, given an interval for each dimension.
pub(super) fn greatest<'a, 'b>(
    mut terms: impl Iterator<Item = &'a (Atom, Int)>,
    interval: impl Fn(usize) -> &'b Interval,
) -> Option<Int> {
    terms.try_fold(Int::ZERO, |sum, (atom, factor)| match atom {
        Atom::Dim(dim) => Some(sum + factor * interval(*dim)[usize::from(factor.is_positive())].as_ref()?),
        _ => None,
    })
}

/// Fills in the unknown ends of `intervals` that follow from `aff >= 0`, and tells whether there were any.
fn propagate(aff: &Aff, intervals: &mut [Interval]) -> bool {
    let mut has_changed = false;
    for (atom, factor) in aff.terms() {
        let Atom::Dim(dim) = atom else { return false };
        let side = usize::from(factor.is_negative());
        if intervals[*dim][side].is_none()
            && let Some(others) = greatest(aff.terms().iter().filter(|term| term.0 != *atom), |dim| &intervals[dim])
        {
            let reach = (others + aff.constant_term()).floor_div(&factor.abs());
            intervals[*dim][side] = Some(if side == 0 { -reach } else { reach });
            has_changed = true;
        }
    }
    has_changed
}

/// Reads one conjunction of `map` as constraints on the inputs and a value for each output, if it shows them.
fn solve_outputs(constraints: &[Constraint], map: &Map) -> Option<(Vec<Constraint>, Vec<Aff>)> {
    let inputs = map.domain_tuple().len();
    let outputs = inputs..inputs + map.range_tuple().len();
    let mut constraints = constraints.to_vec();
    let mut values: Vec<Aff> = outputs.clone().map(Aff::dim).collect();
    let mut open: Vec<usize> = outputs.collect();
    while !open.is_empty() {
        let by_equality = open.iter().enumerate().rev().find_map(|(at, &dim)| {
            let mut equalities = constraints.iter().enumerate().filter(|(_, constraint)| constraint.is_equality);
            equalities.find_map(|(row, constraint)| Some((at, constraint.aff.solve_for(dim)?, vec![row])))
        });
        let (at, value, used) = by_equality.or_else(|| {
            open.iter()
                .enumerate()
                .find_map(|(at, &dim)| quotient(&constraints, dim).map(|(value, rows)| (at, value, rows)))
        })?;
        let dim = open.remove(at);
        for row in used {
            constraints.swap_remove(row);
        }
        let affs = constraints.iter_mut().map(|constraint| &mut constraint.aff).chain(&mut values);
        affs.for_each(|aff| aff.assign(dim, &value));
    }
    Some((constraints, values))
}

/// The floor that two inequalities pin `dim` to, and their positions, the later first.
fn quotient(constraints: &[Constraint], dim: usize) -> Option<(Aff, Vec<usize>)> {
    let inequalities = || constraints.iter().enumerate().filter(|(_, c)| !c.is_equality && !c.aff.has_floors());
    inequalities().filter(|(_, upper)| upper.aff.coefficient(dim).is_negative()).find_map(|(first, upper)| {
        let divisor = -upper.aff.coefficient(dim);
        let opposite = Aff::constant(&divisor - 1) - &upper.aff;
        let (second, _) = inequalities().find(|(_, lower)| lower.aff == opposite)?;
        let value = upper.aff.add_scaled(&divisor, &Aff::dim(dim)).floor_div(divisor);
        Some((value, vec![first.max(second), first.min(second)]))
    })
}
