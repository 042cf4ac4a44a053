//! Schedules a one-dimensional Jacobi stencil, tiles it across time, and prints it as C.

use conure_polyhedra::scheduler::{self, Options, Problem};
use conure_polyhedra::{Result, UnionMap, UnionSet, ast, flow};

fn main() -> Result<()> {
    let domain: UnionSet =
        "[m, n] -> { Smooth[t, i] : 0 <= t < m and 0 < i < n; Copy[t, i] : 0 <= t < m and 0 < i < n }".parse()?;
    let on_domain = |text: &str| text.parse::<UnionMap>()?.intersect_domain(&domain);
    let reads = on_domain("{ Smooth[t, i] -> A[j] : i - 1 <= j <= i + 1; Copy[t, i] -> B[i] }")?;
    let writes = on_domain("{ Smooth[t, i] -> B[i]; Copy[t, i] -> A[i] }")?;
    let order = on_domain("{ Smooth[t, i] -> [t, 0, i]; Copy[t, i] -> [t, 1, i] }")?;

    let values = flow::compute(&reads, &writes, &UnionMap::new(), &order)?.may;
    let validity = values.union(&flow::compute(&writes, &writes, &reads, &order)?.may)?;
    let problem = Problem { domain, proximity: validity.clone(), coincidence: validity.clone(), validity };
    let mut schedule = scheduler::compute(&problem, &Options::default())?;
    schedule.tile(&[], &[16, 64])?;

    println!("{}\n{}", ast::C_MACROS, ast::build(&schedule, &"[m, n] -> { : m > 0 and n > 1 }".parse()?)?);
    Ok(())
}
