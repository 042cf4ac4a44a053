//! Dataflow problems: sinks, must-sources, may-sources and a schedule.

use conure_polyhedra::{UnionMap, flow};
use serde_json::{Value, json};

use crate::{Answer, argument, measure};

pub fn run(case: &Value) -> Answer {
    let parse = || (0..4).map(|index| argument::<UnionMap>(case, index)).collect::<Result<Vec<_>, _>>();
    let (flow, time) = measure(parse, |maps| flow::compute(&maps[0], &maps[1], &maps[2], &maps[3]))?;
    Ok((json!({"must": flow.must.to_string(), "may": flow.may.to_string()}), time))
}
