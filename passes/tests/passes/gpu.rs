//! Loops for a GPU, run thread by thread in the interpreter.

use crate::generator::generate;
use crate::support::*;
use conure_passes::{Declined, Optimized, Options, Purpose, Unfit, optimize};
use conure_scop_model::Scop;
use conure_scop_model::interpret::{Interpreter, RunError, Traffic};
use conure_scop_model::program::Proved;

const PRODUCT: &str = include_str!("scops/product.scop");
const STENCIL: &str = include_str!("scops/stencil.scop");

fn for_gpu(mut options: Options) -> Options {
    options.purpose = Purpose::Gpu;
    options
}

fn offloaded(scop: &Scop) -> Optimized {
    optimized(scop, &for_gpu(forced(None, false)), &avx2())
}

/// Asserts that the device leaves what the original does, and that the host touches no other address.
fn run_on_device(scop: &Scop, new: &Optimized, sizes: &[i64]) -> Result<Traffic, RunError> {
    let (expected, expected_outputs) = run(scop, sizes).unwrap();
    let mut interpreter = Interpreter::new(&new.scop);
    interpreter.lay_out(&|name| size_of_param(name, sizes));
    let (outputs, traffic) = interpreter.run_offloaded(new.checked.first().offload.as_ref().unwrap())?;
    let is_same = interpreter.memory.changes() == expected.changes() && outputs == expected_outputs;
    assert!(is_same, "results differ at {sizes:?}:\n{scop}\n{}", new.scop);
    assert!(
        interpreter.memory.touched().is_subset(expected.touched()),
        "a new address is touched at {sizes:?}:\n{scop}"
    );
    Ok(traffic)
}

fn counts(transfers: &[(conure_polyhedra::Name, usize)]) -> Vec<(&str, usize)> {
    let mut all: Vec<_> = transfers.iter().map(|(name, count)| (name.trim_end_matches(".mirror"), *count)).collect();
    all.sort_unstable();
    all
}

#[test]
fn each_kind_of_nest_keeps_its_results() {
    let texts = [
        PRODUCT,
        STENCIL,
        include_str!("scops/triangular_product.scop"),
        include_str!("scops/lu.scop"),
        include_str!("scops/scratch_row.scop"),
        include_str!("scops/gauss_seidel.scop"),
        include_str!("scops/shortest_paths.scop"),
        include_str!("scops/clamped_blur.scop"),
        include_str!("scops/orthogonal_columns.scop"),
        include_str!("scops/triangular_solve.scop"),
    ];
    for scop in texts.map(parse) {
        let new = offloaded(&scop);
        for sizes in [&[1][..], &[2, 0, 3], &[9, 17, 5]] {
            run_on_device(&scop, &new, sizes).unwrap();
        }
    }
    // Several blocks, and edges in all directions.
    run_on_device(&parse(PRODUCT), &offloaded(&parse(PRODUCT)), &[65, 67, 17]).unwrap();
}

#[test]
fn random_nests_keep_their_results() {
    let mut transformed = 0;
    for seed in seeds(30) {
        let scop = generate(seed, &[]);
        match optimize(&scop, &for_gpu(forced(None, false)), &avx2()) {
            Ok(new) => {
                transformed += 1;
                for sizes in [[0, 2], [3, 4], [6, 5]] {
                    run_on_device(&scop, &new, &sizes).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                }
            }
            Err(declined) => assert!(!matches!(declined, Declined::Illegal(_)), "seed {seed}: {declined}"),
        }
    }
    assert!(transformed * 4 >= seeds(30).count(), "only {transformed} were transformed");
}

#[test]
fn a_product_loads_little_and_in_whole_sectors() {
    let (scop, [n, m, p]) = (parse(PRODUCT), [64, 64, 128]);
    let traffic = run_on_device(&scop, &offloaded(&scop), &[n, m, p]).unwrap();
    let multiplications = (n * m * p) as u64;
    assert!(traffic.products >= multiplications && 16 * traffic.loads <= multiplications, "{traffic:?}");
    assert_eq!(traffic.fetched_bytes, traffic.loaded_bytes);
    // `C` is written before it is read.
    assert_eq!(counts(&traffic.uploads), [("A", 64 * 128), ("B", 128 * 64)]);
    assert_eq!(counts(&traffic.downloads), [("C", 64 * 64)]);
}

#[test]
fn a_stencil_copies_each_array_once_for_all_its_steps() {
    let scop = parse(STENCIL);
    let traffic = run_on_device(&scop, &offloaded(&scop), &[5, 10, 20]).unwrap();
    let (inside, border) = (10 * 20, 2 * (10 + 20));
    assert_eq!(traffic.launches, 2 * 5);
    assert_eq!(counts(&traffic.uploads), [("u", inside + border), ("v", border)]);
    // The box around what is written.
    assert_eq!(counts(&traffic.downloads), [("u", inside + border), ("v", inside + border)]);
}

fn sweep(body: &str) -> Scop {
    let header =
        "scop f\ncontext [n] -> { : 1 <= n <= 10000 }\narray A: f64 [*, 8]\narray B: f64 [*, 8]\narray x: i64 [8]";
    parse(&format!("{header}\nfor\n  for\n    [n] -> {{ S[i, j] : 0 <= i < n and 0 <= j < n }}\n{body}"))
}

#[test]
fn what_a_device_cannot_promise_stays_on_the_processor() {
    let cases = [
        ("      A[i, j] = llvm.maxnum(A[i, j], B[i, j])", Unfit::Operation),
        ("      %0: i64 = x[j]\n      A[i, j] = B[i, %0]", Unfit::Subscript),
        ("      %0: i1 = fcmp.olt(B[i, j], 0.5)\n      A[i, j] = 1.0 when %0", Unfit::Conditional),
        ("      A[0, 0] = fadd(A[0, 0], B[i, j])", Unfit::Serial),
    ];
    for (body, unfit) in cases {
        assert_eq!(optimize(&sweep(body), &for_gpu(forced(None, false)), &avx2()).err(), Some(unfit.into()), "{body}");
    }
}

#[test]
fn only_work_that_outweighs_its_transfers_is_offloaded() {
    let options = for_gpu(Options::default());
    let copy = optimize(&sweep("      A[i, j] = fadd(A[i, j], B[i, j])"), &options, &avx2());
    assert!(matches!(copy, Err(Declined::NoGain { .. })), "{copy:?}");
    let least_work =
        |options: &Options| optimized(&parse(PRODUCT), options, &avx2()).checked.forecasts().unwrap().least_work;
    let mut beside_new_loops = options.clone();
    beside_new_loops.rival = Some(optimized(&parse(PRODUCT), &Options::default(), &avx2()).checked);
    assert!(10_000 < least_work(&options) && least_work(&options) < least_work(&beside_new_loops));
}
