//! A one-dimensional schedule with the order that a SCoP has.
//!
//! In `for i { S; for (j = 0; j < 3; j++) T }` one iteration of `i` takes 4 steps, so `S[i]` runs at `4i` and
//! `T[i, j]` at `4i + 1 + j`. That is affine only if each inner loop has a constant bound on its trip count.

use super::nest::{self, Nest};
use conure_polyhedra::{Aff, Error, Map, PwAff, Result, Set, Tuple};
use conure_scop_model::Scop;

/// The most steps that an inner loop may take, so that the flat loop is not mostly idle.
const MAX_STEPS: i64 = 1 << 20;

/// The time of each statement.
pub(super) fn times(scop: &Scop) -> Result<Vec<Map>> {
    let constant = |aff: Aff| PwAff::new(Tuple::anonymous(0), aff);
    let (mut times, mut start) = (Vec::new(), constant(Aff::default()));
    for outermost in nest::nests_of(scop)? {
        let mut offsets = Vec::new();
        let steps = match &outermost {
            Nest::Leaf(_) => {
                Aff::constant(inner(std::slice::from_ref(&outermost), 0, &Aff::default(), &scop.context, &mut offsets)?)
            }
            Nest::Loop(_, inside) => {
                let (lower, upper) = nest::bounds(inside, 0)?;
                let (first, last) = lower.first().zip(upper.first()).ok_or(Error::Unbounded)?;
                (last - first + 1) * iteration(inside, 0, first, &Aff::default(), &scop.context, &mut offsets)?
            }
        };
        for offset in offsets {
            let statement = &scop.statements[times.len()];
            let time = start.preimage(statement.tuple().clone(), &[])?.map(|start| start + &offset);
            times.push(Map::from_pw_affs(&statement.domain, Tuple::anonymous(1), &[time])?);
        }
        start = start.add(&constant(steps).max(&constant(Aff::default()))?)?.gist(&scop.context)?;
    }
    Ok(times)
}

/// Adds the times of the leaves in a loop that starts at `start` with its counter at `first`. Returns the steps of one iteration.
fn iteration(
    inside: &[Nest],
    depth: usize,
    first: &Aff,
    start: &Aff,
    context: &Set,
    times: &mut Vec<Aff>,
) -> Result<i64> {
    let mut own = Vec::new();
    let steps = inner(inside, depth + 1, start, context, &mut own)?;
    times.extend(own.into_iter().map(|time| time + (Aff::dim(depth) - first) * steps));
    Ok(steps)
}

/// Adds the times of the leaves of nests that start at `start`. Returns the steps that they take.
fn inner(nests: &[Nest], depth: usize, start: &Aff, context: &Set, times: &mut Vec<Aff>) -> Result<i64> {
    let too_long = || Error::Invalid(format!("an inner loop may take more than {MAX_STEPS} steps"));
    let mut steps = 0;
    for nest in nests {
        let Nest::Loop(_, inside) = nest else {
            times.push(start + steps);
            steps += 1;
            continue;
        };
        let mut shortest: Option<(Aff, i64)> = None;
        for first in nest::bounds(inside, depth)?.0 {
            let trips = nest::most_trips(inside, depth, &first, context, MAX_STEPS)?;
            shortest = shortest.into_iter().chain(trips.map(|trips| (first, trips))).min_by_key(|(_, trips)| *trips);
        }
        let (first, trips) = shortest.ok_or_else(too_long)?;
        steps += trips * iteration(inside, depth, &first, &(start + steps), context, times)?;
        if steps > MAX_STEPS {
            return Err(too_long());
        }
    }
    Ok(steps)
}
