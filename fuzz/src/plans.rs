//! No file of plans makes conure panic or change a result, and a plan that parses prints as text that means the same.

use crate::pipeline::support;
use conure_passes::{Journal, Options, Plan, PlanFile, optimize_with};

const NEST: &str = "scop product
context [n, m, p] -> { : 0 <= n <= 1000 and 0 <= m <= 1000 and 0 <= p <= 1000 }
array A: f64 [*, 8]
array B: f64 [*, 8]
array C: f64 [*, 8]
for
  for
    for
      [n, m, p] -> { S[i, j, k] : 0 <= i < n and 0 <= j < m and 0 <= k < p }
        C[i, j] = llvm.fmuladd(A[i, k], B[k, j], C[i, j])
";

/// The bytes are the steps of a plan for a matrix product.
pub fn plans(bytes: &[u8]) -> bool {
    is_followed(bytes).is_some()
}

/// Whether the nest gets the plan, if that parses.
pub(crate) fn is_followed(bytes: &[u8]) -> Option<bool> {
    let (steps, scop, machine) = (String::from_utf8_lossy(bytes), support::parse(NEST), support::avx2());
    _ = steps.parse::<PlanFile>();
    let plan = steps.parse::<Plan>().ok()?;
    assert_eq!(plan.to_string().parse().as_ref(), Ok(&plan), "{plan}");

    let mut options: Options = support::forced(None, true);
    options.budget = Some(crate::BUDGET);
    let mut journal = Journal::detailed();
    _ = optimize_with(&scop, &options, &machine, &mut journal);
    let fingerprint = journal.fingerprint.expect("the nest is planned");
    let file: PlanFile = format!("{}nest product {fingerprint}\n{plan}", PlanFile::header()).parse().unwrap();
    options.plans = file.plans;
    let mut journal = Journal::default();
    let result = optimize_with(&scop, &options, &machine, &mut journal).expect("the usual plan is left");
    support::assert_same_results(&scop, &result.scop, &[&[1], &[3, 5, 2], &[11, 9, 10]]);
    Some(journal.warnings.is_empty())
}
