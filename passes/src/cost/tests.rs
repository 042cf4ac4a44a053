//! The events, against those that the integer sets give, and the order of the estimates, against what is known of caches.

use super::events::Event;
use super::{Branches, Estimate, Original, Program};
use crate::sizes::{Extents, Sizes};
use crate::values::Values;
use crate::{Machine, Options, impose};
use conure_polyhedra::Aff;
use conure_scop_model::Scop;
use conure_scop_model::dependence::{Dependences, Precision};

/// A nest over `i` and `j`, with rows of `pitch` bytes.
fn nest(domain: &str, body: &str, pitch: i64) -> Scop {
    let context = "context [n, m] -> { : 0 <= n <= 100000 and 0 <= m <= 100000 }";
    let arrays = format!("array A: f64 [{pitch}, 8]\narray B: f64 [{pitch}, 8]");
    let loops = format!("for\n  for\n    [n, m] -> {{ S[i, j] : {domain} }}\n      {body}");
    format!("scop test\n{context}\n{arrays}\n{loops}").parse().unwrap()
}

const BOX: &str = "0 <= i < n and 0 <= j < m";
const COPY: &str = "B[i, j] = fadd(A[i, j], 1.0)";
const SCAN: &str = "A[i, j + 1] = fadd(A[i, j], 1.0)";

fn at(scop: &Scop, n: i64, m: i64) -> Sizes {
    let point = scop.context.constrain([Aff::param("n").equals(n), Aff::param("m").equals(m)]).unwrap();
    Extents::of(scop).unwrap().pick(&point, &[], 1).unwrap()
}

fn estimate(scop: &Scop, n: i64, m: i64) -> Estimate {
    let original = Original::new(scop, scop, &Dependences::compute(scop, Precision::Value).unwrap()).unwrap();
    let machine = Machine::default();
    let program = Program::of_original(&original, Branches::Rare, &machine).unwrap();
    program.estimate(&Values::at(scop, &at(scop, n, m))).unwrap()
}

fn total(estimate: &Estimate, event: Event) -> f64 {
    estimate.parts.iter().map(|part| part[event]).sum()
}

#[test]
fn a_scalar_loop_stores_once_for_each_instance() {
    for domain in [BOX, "0 <= j <= i < n and j < m", "0 <= i < n and i <= j <= i + 5 and j < 9m"] {
        for (n, m) in [(3, 4), (40, 70), (300, 1000)] {
            let scop = nest(domain, SCAN, 16_008);
            let sizes = at(&scop, n, m);
            let instances = scop.statements[0].domain.count(&|name| sizes.get(name)).unwrap().to_i64().unwrap() as f64;
            let stores = total(&estimate(&scop, n, m), Event::Store);
            assert!((stores / instances - 1.0).abs() < 0.1, "{domain} at {n} x {m}: {stores} for {instances}");
        }
    }
}

#[test]
fn the_original_runs_in_vectors_unless_it_carries_a_dependence() {
    let [copy, scan] = [COPY, SCAN].map(|body| estimate(&nest(BOX, body, 1608), 8, 200));
    assert_eq!(total(&copy, Event::VectorStore), 8.0 * 200.0 / 2.0);
    assert_eq!(total(&scan, Event::VectorStore), 0.0);
    assert!(scan.cycles > 2.0 * copy.cycles, "{scan} {copy}");
}

#[test]
fn columns_cost_more_than_rows_and_most_where_they_collide() {
    let cycles = |body, pitch| estimate(&nest(BOX, body, pitch), 500, 500).cycles;
    let by_columns = "B[j, i] = fadd(A[j, i], 1.0)";
    assert!(cycles(by_columns, 4008) > 1.5 * cycles(COPY, 4008));
    assert!(cycles(by_columns, 4096) > 1.5 * cycles(by_columns, 4008));
}

#[test]
fn a_version_is_priced_in_its_own_order() {
    let (scop, machine) = (nest(BOX, COPY, 4008), Machine::default());
    let cycles = |times: &str| {
        let new = impose(&scop, &scop, &times.parse().unwrap(), &Options::default(), &mut Default::default()).unwrap();
        let version = new.checked.first();
        let program = Program::of_version(&version.scop, &version.code, Branches::Rare, &machine).unwrap();
        program.estimate(&Values::at(&scop, &at(&scop, 500, 500))).unwrap().cycles
    };
    assert!(cycles("{ S[i, j] -> [j, i] }") > 1.5 * cycles("{ S[i, j] -> [i, j] }"));
}
