//! Counting: one formula is computed, and then evaluated at each valuation.

use std::error::Error;

use conure_polyhedra::count::PwQPolynomial;
use conure_polyhedra::{Int, Map, Name, Set, UnionSet};
use serde_json::Value;

use crate::{Answer, argument, measure};

pub fn run(case: &Value) -> Answer {
    let (count, time) = match case["type"].as_str().unwrap_or_default() {
        "set" => measure(|| argument(case, 0), Set::card)?,
        "union_set" => measure(|| argument(case, 0), UnionSet::card)?,
        "map" => measure(|| argument(case, 0), Map::card)?,
        other => return Err(format!("no count of a {other}").into()),
    };
    let valuations = case["args"][1].as_array().ok_or("the valuations are missing")?;
    let at = |valuation: &Value| match valuation["point"].as_array() {
        Some(point) => evaluate(&count, point, &valuation["params"]),
        None => evaluate(&count, &[], valuation),
    };
    Ok((valuations.iter().map(at).collect::<Result<Value, _>>()?, time))
}

fn evaluate(count: &PwQPolynomial, point: &[Value], params: &Value) -> Result<Value, Box<dyn Error>> {
    let dims = point.iter().map(|value| value.to_string().parse()).collect::<Result<Vec<Int>, _>>()?;
    let param = |name: &Name| params.get(&**name)?.to_string().parse().ok();
    Ok(count.eval(&dims, &param)?.to_string().into())
}
