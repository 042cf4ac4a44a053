//! What the commands that build and run an instrumented program exchange with the optimizer. Both come from one build of conure.

use serde::{Deserialize, Serialize};

/// The file in the folder of `--rivals` that holds the requests.
pub const REQUESTS: &str = "requests.json";

/// What a program knows of one of its nests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Description {
    /// Equal for all copies and models of a nest in one function.
    pub id: String,
    /// Demangled.
    pub function: String,
    /// From the `directory` in which it was compiled.
    pub file: Option<String>,
    pub directory: Option<String>,
    pub line: Option<u32>,
    pub is_optimized: bool,
    pub code: String,
    pub reasons: Vec<String>,
    pub help: Option<String>,
    /// What its guard tests.
    pub assumptions: Vec<String>,
    /// Whether this loop only shares its new code with the nest, so that its runs are no calls of that.
    pub is_partner: bool,
    /// The first line of its entry in a file of plans, if it can have one.
    pub key: Option<String>,
    /// The parameters of its model, each with its name in the source.
    pub sizes: Vec<(String, Option<String>)>,
    /// Whether its flags let new loops round otherwise.
    pub may_round_otherwise: bool,
}

/// Asks for further plans of a nest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub key: String,
    /// The least and the greatest value of each parameter that is known.
    pub sizes: Vec<(String, i64, i64)>,
    /// Each with its number, and the flags that lead to it.
    pub rivals: Vec<(u32, Vec<String>)>,
}

/// The file in that folder that gets a rival's plan, unless it has none or that of an earlier one.
pub fn plan_file(rival: u32) -> String {
    format!("{rival}.plan")
}
