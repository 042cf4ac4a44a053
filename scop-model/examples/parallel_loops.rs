//! Writes down a matrix product as a `Scop`, and asks which of its loops are parallel.

use conure_scop_model::Scop;
use conure_scop_model::dependence::{Dependences, Precision};

const PRODUCT: &str = "
scop product
context [n] -> { : 0 <= n <= 10000 }
array A: f64 [*, 8]
array C: f64 [*, 8]
for
  for
    for
      [n] -> { Add[i, j, k] : 0 <= i < n and 0 <= j < n and 0 <= k < n }
        C[i, j] = fadd(C[i, j], fmul(A[i, k], A[k, j]))
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scop: Scop = PRODUCT.parse()?;
    let dependences = Dependences::compute(&scop, Precision::Value)?;
    for (counter, &id) in ["i", "j", "k"].iter().zip(&scop.statements[0].loops) {
        println!("{counter}: {:?}", dependences.parallelism(&scop, id)?);
    }
    Ok(())
}
