//! Loop generation problems: a schedule, a context, and parameter values to run the loops with.
//!
//! The operation `ast` answers with the instances that run, and `code` with the loops in C.

use conure_polyhedra::{Int, Name, ast};
use serde_json::{Value, json};

use crate::{Answer, argument, measure};

pub fn run(case: &Value) -> Answer {
    let (loops, time) = if case["type"] == "tree" {
        measure(|| Ok((argument(case, 0)?, argument(case, 1)?)), |(tree, context)| ast::build(tree, context))?
    } else {
        measure(|| Ok((argument(case, 0)?, argument(case, 1)?)), |(map, context)| ast::from_map(map, context))?
    };
    if case["op"] == "code" {
        return Ok((loops.to_string().into(), time));
    }
    let valuations = case["args"][2].as_array().ok_or("the valuations are no list")?;
    Ok((valuations.iter().map(|valuation| trace(&loops, valuation)).collect::<Result<_, _>>()?, time))
}

/// The instances that run, each as its statement's name and its coordinates.
fn trace(loops: &ast::Node, valuation: &Value) -> conure_polyhedra::Result<Value> {
    let mut instances = Vec::new();
    loops.run(&|name: &Name| valuation[&**name].as_i64().map(Int::from), &mut |statement, point| {
        let name = json!(statement.name().map(|name| &**name));
        instances.push([name].into_iter().chain(point.iter().map(|value| json!(value.to_i64()))).collect::<Value>());
    })?;
    Ok(instances.into())
}
