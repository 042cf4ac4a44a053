//! Scheduling problems: a domain, and validity, proximity and coincidence pairs.

use conure_polyhedra::scheduler::{self, Options, Problem};
use serde_json::Value;

use crate::{Answer, argument, measure};

pub fn run(case: &Value) -> Answer {
    let parse = || {
        Ok(Problem {
            domain: argument(case, 0)?,
            validity: argument(case, 1)?,
            proximity: argument(case, 2)?,
            coincidence: argument(case, 3)?,
        })
    };
    let (schedule, time) = measure(parse, |problem| scheduler::compute(problem, &Options::default()))?;
    Ok((schedule.to_string().into(), time))
}
