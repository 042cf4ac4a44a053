//! The counts, against those that the integer sets give.

use super::footprint::Footprint;
use super::locality::{locality, streams};
use super::position::Position;
use super::walk::walk;
use super::{Baseline, priced};
use crate::sizes::{Extents, LONG, Sizes};
use crate::{Declined, Machine, Options, Waste, impose, optimize};
use conure_polyhedra::{Aff, Set};
use conure_scop_model::Scop;
use conure_scop_model::dependence::{Dependences, Precision};

const HEADER: &str = "scop test\ncontext [n, m] -> { : 0 <= n <= 100000 and -100000 <= m <= 100000 }\n\
    array A: f64 [*, 8]\narray B: f64 [*, 8]\narray C: f64 [*, 8]\n";

/// A product over `domain`, in `i`, `j` and `k`.
fn product(domain: &str) -> Scop {
    let body = "C[i, j] = fadd(C[i, j], fmul(A[i, k], B[k, j]))";
    format!("{HEADER}for\n  for\n    for\n      [n, m] -> {{ S[i, j, k] : {domain} }}\n        {body}").parse().unwrap()
}

const DOMAINS: [&str; 4] = [
    "0 <= i < n and 0 <= j < m and 0 <= k < n",
    "0 <= j <= i < n and 0 <= k < m",
    "0 <= i < n and 0 <= j < m and i <= k < n",
    "0 <= i < n and i <= j <= i + 5 and 0 <= k < m",
];

fn at(scop: &Scop, n: i64, m: i64) -> Sizes {
    let point = scop.context.constrain([Aff::param("n").equals(n), Aff::param("m").equals(m)]).unwrap();
    Extents::of(scop).unwrap().pick(&point, &[], 1).unwrap()
}

fn count(set: &Set, sizes: &Sizes) -> f64 {
    set.count(&|name| sizes.get(name)).unwrap().to_i64().unwrap() as f64
}

#[test]
fn a_walk_finds_each_instance_and_a_sample_comes_close() {
    let options = Options { process_unprofitable: true, ..Options::default() };
    for (domain, cpu) in DOMAINS.iter().zip(["znver4", "znver3", "x86-64", "znver3"]) {
        let (original, machine) = (product(domain), Machine::for_target("x86_64", cpu, ""));
        for scop in [&original, &optimize(&original, &options, &machine).unwrap().scop] {
            let code = scop.program().unwrap();
            let instances = |sizes: &Sizes, samples| {
                walk(&priced(scop, &code, &machine), Position::new(sizes), samples).unwrap().instances
            };
            for (n, m) in [(1, 1), (7, 30), (33, 5), (50, 61)] {
                let sizes = at(scop, n, m);
                let exact: f64 = scop.statements.iter().map(|statement| count(&statement.domain, &sizes)).sum();
                assert_eq!(instances(&sizes, u32::MAX), exact, "at {n} x {m} in\n{scop}");
            }
            let sizes = at(scop, 300, 200);
            let share = instances(&sizes, super::SAMPLES) / instances(&sizes, u32::MAX);
            assert!((0.7..1.4).contains(&share), "the sample finds {share} of\n{scop}");
        }
    }
}

#[test]
fn the_footprint_is_a_lower_bound_and_not_a_trivial_one() {
    for (index, domain) in DOMAINS.iter().enumerate() {
        let scop = product(domain);
        let (statement, footprint) = (&scop.statements[0], Footprint::of(&scop, &scop.context).unwrap());
        for (n, m) in [(0, 9), (9, -3), (1, 1), (2, 30), (33, 5), (50, 61)] {
            let sizes = at(&scop, n, m);
            let bytes = |array: &str| {
                let (_, access) =
                    statement.accesses().find(|(_, access)| &*scop.arrays[access.array].name == array).unwrap();
                8.0 * count(&statement.elements(access, &scop.arrays[access.array]).unwrap().range().unwrap(), &sizes)
            };
            // A and B may be one array.
            let (exact, bound) = (bytes("C") + bytes("A").max(bytes("B")), footprint.bytes(&sizes));
            assert!(bound <= exact && bound >= exact / 3.0, "{bound} for {exact} at {n} x {m} in {domain}");
            assert!(index > 0 || bound == exact, "a box is counted exactly");
        }
    }
}

#[test]
fn sizes_are_the_extents_of_loops_whatever_the_parameters_mean() {
    let scop = product("0 <= i < -m and 0 <= j < n + m and 0 <= k < 4");
    let extents = Extents::of(&scop).unwrap();
    let accepted = scop.context.constrain([Aff::param("m").at_most(-5)]).unwrap();
    let picked = extents.shapes().into_iter().map(|short| {
        let sizes = extents.pick(&accepted, &short, 1).unwrap();
        [-Aff::param("m"), Aff::param("n") + Aff::param("m")].map(|extent| sizes.of(&extent))
    });
    let mut picked: Vec<[i64; 2]> = picked.collect();
    picked.sort_unstable();
    assert_eq!(picked, [[5, 1], [5, LONG], [LONG, 1], [LONG, LONG]]);
}

/// Compares a SCoP with itself, run at these times. Returns the sizes at which that may run.
fn judge(scop: &Scop, times: &str) -> Result<Set, Declined> {
    let (machine, dependences) = (Machine::default(), Dependences::compute(scop, Precision::Value).unwrap());
    let baseline = Baseline::new(scop, scop.program().unwrap(), scop, &dependences, &machine).unwrap();
    let new = impose(scop, scop, &times.parse().unwrap(), &Options::default(), &mut Default::default()).unwrap();
    let mut version = new.checked.first().clone();
    baseline.compare(&mut version, &scop.context, 2.0).unwrap().map(|()| version.scop.context)
}

#[test]
fn loops_that_idle_only_at_short_rows_are_kept_from_those() {
    let statement = "[n, m] -> { S[i, j] : 0 <= i < n and 0 <= j < m }\n      A[0, j + 1] = fadd(A[0, j], B[0, i])";
    let scop: Scop = format!("{HEADER}for\n  for\n    {statement}").parse().unwrap();
    let sizes = judge(&scop, "{ S[i, j] -> [40i + j, i] }").unwrap();
    let accepts = |m: i64| sizes.contains(&[], &|name| Some(if &**name == "m" { m } else { 1000 }.into())).unwrap();
    assert!(accepts(1000) && !accepts(2), "{sizes}");
}

#[test]
fn a_sweep_must_not_use_less_of_each_cache_line() {
    // LLVM cannot vectorize the original, so both orders run as many instructions.
    let statement = "[n, m] -> { S[i, j] : 0 <= i < n and 0 <= j < m }\n      A[i, j + 1] = fadd(A[i, j], 1.0)";
    let scop: Scop = format!("{HEADER}for\n  for\n    {statement}").parse().unwrap();
    judge(&scop, "{ S[i, j] -> [floor(j/512), i, j] }").unwrap();
    let verdict = judge(&scop, "{ S[i, j] -> [j, i] }");
    assert!(matches!(verdict, Err(Declined::PoorLocality { lines, .. }) if lines > 2.0), "{verdict:?}");
}

#[test]
fn iterations_that_run_nothing_count() {
    let scop: Scop = format!(
        "{HEADER}for
  for
    [n, m] -> {{ S[i, j] : 0 <= i < n and 0 <= j < m }}
      A[i, j] = 1.0
    [n, m] -> {{ T[i, j] : 0 <= i < n and 0 <= j < m }}
      B[i, j] = 2.0"
    )
    .parse()
    .unwrap();
    judge(&scop, "{ S[i, j] -> [i, j, 0]; T[i, j] -> [i, j, 1] }").unwrap();
    // The innermost loop scans the whole gap between the two statements.
    let verdict = judge(&scop, "{ S[i, j] -> [i, j, i]; T[i, j] -> [i, j, j] }");
    let Err(Declined::TooMuchWork { cause: Waste::Control { iterations, instances }, .. }) = verdict else {
        panic!("{verdict:?}")
    };
    assert!(iterations > 50 * instances);
}

#[test]
fn a_row_shares_its_lines_and_pages_and_a_column_does_not() {
    let measure = |element: &str| {
        let domain = "[n, m] -> { S[i, j] : 0 <= i < n and 0 <= j < m }";
        let scop: Scop = format!("{HEADER}for\n  for\n    {domain}\n      {element} = 1.0").parse().unwrap();
        assert!(streams(&scop).unwrap());
        let (code, machine) = (scop.program().unwrap(), Machine::default());
        locality(&scop, &priced(&scop, &code, &machine), &at(&scop, 50_000, 50_000)).unwrap()
    };
    let (row, column) = (measure("A[i, j]"), measure("A[j, i]"));
    assert!((1.0..1.01).contains(&(8.0 * row.lines)) && (1.0..1.5).contains(&(512.0 * row.pages)), "{row:?}");
    assert_eq!((column.lines, column.pages), (1.0, 1.0));
    assert!(!streams(&product(DOMAINS[0])).unwrap());
}

#[test]
fn a_flag_is_picked_so_that_the_loops_run() {
    for on in [0_i64, 1] {
        let text = format!(
            "scop flagged
context [n, flag] -> {{ : 1 <= n <= 100000 and 0 <= flag <= 1 }}
array x: f64 [8]
for
  [n, flag] -> {{ S[i] : flag = {on} and 0 <= i < n }}
    x[i] = 1.0"
        );
        let scop: Scop = text.parse().unwrap();
        let sizes = Extents::of(&scop).unwrap().pick(&scop.context, &[], 1).unwrap();
        assert_eq!(sizes.get(&"flag".into()), Some(on.into()));
    }
}
