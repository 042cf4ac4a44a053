//! Answers a file of problems, one JSON object a line, so that another library can judge and time them.
//!
//! A problem is `{"id", "op", "type", "args"}`, with operands in isl's notation. Its answer is
//! `{"id", "result", "nanos"}` or `{"id", "error"}`.

mod ast;
mod count;
mod flow;
mod schedule;
mod sets;

use std::error::Error;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// A result, and the time that computing it took.
type Answer<T = Value> = Result<(T, Duration), Box<dyn Error>>;

const RUNS: usize = 5;
const ENOUGH: Duration = Duration::from_millis(50);

/// The result and the fastest time of a few runs of `operation`, each on operands parsed anew.
fn measure<I, O>(
    parse: impl Fn() -> Result<I, Box<dyn Error>>,
    operation: impl Fn(&I) -> conure_polyhedra::Result<O>,
) -> Answer<O> {
    let mut times = Vec::with_capacity(RUNS);
    loop {
        let operands = parse()?;
        let start = Instant::now();
        let result = timed(&operation, &operands);
        times.push(start.elapsed());
        if times.len() == RUNS || times.iter().sum::<Duration>() >= ENOUGH {
            return Ok((result?, times.into_iter().min().unwrap_or_default()));
        }
    }
}

/// A frame of its own, for profilers to select.
#[inline(never)]
fn timed<I, O>(operation: impl Fn(&I) -> O, operands: &I) -> O {
    std::hint::black_box(operation(operands))
}

/// The case's argument at `index`, parsed.
fn argument<T: std::str::FromStr<Err = conure_polyhedra::Error>>(
    case: &Value,
    index: usize,
) -> Result<T, Box<dyn Error>> {
    Ok(case["args"][index].as_str().ok_or("an argument is missing or is no string")?.parse()?)
}

fn answer(case: &Value) -> Answer {
    match case["op"].as_str() {
        Some("flow") => flow::run(case),
        Some("schedule") => schedule::run(case),
        Some("ast" | "code") => ast::run(case),
        Some("card" | "card_map") => count::run(case),
        _ => sets::run(case),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: replay CASES.jsonl")?;
    for case in serde_json::Deserializer::from_str(&std::fs::read_to_string(path)?).into_iter::<Value>() {
        let case = case?;
        let line = match answer(&case) {
            Ok((result, time)) => json!({"id": case["id"], "result": result, "nanos": time.as_nanos()}),
            Err(error) => json!({"id": case["id"], "error": error.to_string()}),
        };
        println!("{line}");
    }
    Ok(())
}
