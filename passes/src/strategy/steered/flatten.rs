//! A one-dimensional schedule with the order that a SCoP has.
//!
//! In `for i { S; for (j = 0; j < 3; j++) T }` one iteration of `i` takes 4 steps, so `S[i]` runs at `4i` and
//! `T[i, j]` at `4i + 1 + j`. That is affine only if each inner loop has a constant bound on its trip count.

use super::bounds::{self, nests};
use conure_polyhedra::{Aff, Error, Map, PwAff, Result, Set, Tuple};
use conure_scop_model::{Scop, Statement};

/// The most steps that an inner loop may take, so that the flat loop is not mostly idle.
const MAX_STEPS: i64 = 1 << 20;

/// The time of each statement of a run, from its start, and the steps that they take.
#[derive(Default)]
struct Timed {
    times: Vec<Aff>,
    steps: i64,
}

fn domains(nest: &[Statement]) -> Vec<&Set> {
    nest.iter().map(|statement| &statement.domain).collect()
}

/// The time of each statement.
pub(crate) fn flat_times(scop: &Scop) -> Result<Vec<Map>> {
    let constant = |aff: Aff| PwAff::new(Tuple::anonymous(0), aff);
    let (mut times, mut start) = (Vec::new(), constant(Aff::default()));
    for nest in nests(&scop.statements, 0) {
        let (offsets, steps) = if nest[0].loops.is_empty() {
            (vec![Aff::default()], Aff::constant(1))
        } else {
            let bounds = bounds::of(&domains(nest), 0, &Aff::dim(0))?;
            let (first, last) = bounds.lower.first().zip(bounds.upper.first()).ok_or(Error::Unbounded)?;
            let iteration = iteration(nest, 0, first, &scop.context)?;
            (iteration.times, (last - first + 1) * iteration.steps)
        };
        for (statement, offset) in nest.iter().zip(offsets) {
            let time = start.preimage(statement.tuple().clone(), &[])?.map(|start| start + &offset);
            times.push(Map::from_pw_affs(&statement.domain, Tuple::anonymous(1), &[time])?);
        }
        start = start.add(&constant(steps).max(&constant(Aff::default()))?)?.gist(&scop.context)?;
    }
    Ok(times)
}

/// The times in the loop at `depth` whose counter starts at `first`, and the steps of one iteration.
fn iteration(nest: &[Statement], depth: usize, first: &Aff, context: &Set) -> Result<Timed> {
    let Timed { times, steps } = sequence(nest, depth + 1, context)?;
    Ok(Timed { times: times.into_iter().map(|time| time + (Aff::dim(depth) - first) * steps).collect(), steps })
}

/// For statements in the same `depth` loops.
fn sequence(statements: &[Statement], depth: usize, context: &Set) -> Result<Timed> {
    let too_long = || Error::Invalid(format!("an inner loop may take more than {MAX_STEPS} steps"));
    let mut all = Timed::default();
    for nest in nests(statements, depth) {
        if nest[0].loops.len() == depth {
            all.times.push(Aff::constant(all.steps));
            all.steps += 1;
            continue;
        }
        let mut starts = Vec::new();
        for first in bounds::of(&domains(nest), depth, &Aff::dim(depth))?.lower {
            let trips = bounds::most_trips(&domains(nest), &(Aff::dim(depth) - &first), context, MAX_STEPS)?;
            starts.extend(trips.map(|trips| (first, trips)));
        }
        let (first, trips) = starts.into_iter().min_by_key(|&(_, trips)| trips).ok_or_else(too_long)?;
        let iteration = iteration(nest, depth, &first, context)?;
        all.times.extend(iteration.times.into_iter().map(|time| time + all.steps));
        all.steps += trips * iteration.steps;
        if all.steps > MAX_STEPS {
            return Err(too_long());
        }
    }
    Ok(all)
}
