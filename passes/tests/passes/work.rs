//! What the work check refuses, narrows and replaces.

use crate::support::*;
use conure_passes::{Action, Declined, Machine, Optimized, Options, optimize};
use conure_scop_model::guard::{Formula, InvariantId};
use conure_scop_model::program::Proved;
use conure_scop_model::{LoopKind, Scop, Storage};

const CONTEXT: &str = "context [n, m, p] -> { : 0 <= n <= 100000000 and 0 <= m <= 100000000 and 0 <= p <= 100000000 }";

/// A statement in as many loops as it has counters.
fn nest(arrays: &str, counters: &str, domain: &str, body: &[&str]) -> Scop {
    let depth = counters.split(',').count();
    let loops: String = (0..depth).map(|level| format!("{}for\n", "  ".repeat(level))).collect();
    let indent = "  ".repeat(depth);
    let body: String = body.iter().map(|line| format!("{indent}  {line}\n")).collect();
    parse(&format!(
        "scop test\n{CONTEXT}\n{arrays}\n{loops}{indent}[n, m, p] -> {{ S[{counters}] : {domain} }}\n{body}"
    ))
}

fn product(ty: &str, bytes: u32, body: &str) -> Scop {
    let arrays = ["A", "B", "C"].map(|name| format!("array {name}: {ty} [*, {bytes}]")).join("\n");
    nest(&arrays, "i, j, k", "0 <= i < n and 0 <= j < m and 0 <= k < p", &[body])
}

const FLOAT_UPDATE: &str = "C[i, j] = fadd(C[i, j], fmul(A[i, k], B[k, j]))";

/// A product in blocks, as its model has it: the number of a block is a subscript of its own.
fn blocked_product(ty: &str, bytes: u32, block: u32) -> Scop {
    let arrays = ["A", "B", "C"].map(|name| format!("array {name}: {ty} [*, {}, {bytes}]", block * bytes)).join("\n");
    let within = |v| format!("b{v} >= 0 and 0 <= {v} < {block} and {block}b{v} + {v} < n");
    let row = format!("{block}bi + i");
    let body = format!("C[{row}, bj, j] = fadd(C[{row}, bj, j], fmul(A[{row}, bk, k], B[{block}bk + k, bj, j]))");
    nest(&arrays, "bi, bk, bj, i, k, j", &["i", "k", "j"].map(within).join(" and "), &[&body])
}

#[test]
fn lanes_that_are_mostly_idle_are_refused_unless_the_user_insists() {
    for (scop, machine) in [(blocked_product("f32", 4, 32), avx2()), (blocked_product("f64", 8, 64), avx512())] {
        let mut in_blocks = Options::default();
        in_blocks.disabled.extend([Action::Unblocked, Action::Packed]);
        let declined = optimize(&scop, &in_blocks, &machine).unwrap_err();
        assert!(matches!(declined, Declined::NoGain { expected, .. } if expected < 1.0), "{declined}");
        assert!(optimized(&scop, &forced(None, false), &machine).actions.contains(&Action::Vectorized));
    }
}

/// Whether the cost model picks a version where `n`, `m` and `p` have these values.
fn runs_new_loops(new: &Optimized, sizes: &[i64; 3]) -> bool {
    fn value(formula: &Formula, of: &dyn Fn(InvariantId) -> i64) -> i64 {
        match formula {
            Formula::Constant(number) => *number,
            Formula::Signed(size) => of(*size),
            Formula::Mul(a, b) => value(a, of) * value(b, of),
            Formula::AtLeast(a, b) => (value(a, of) >= value(b, of)).into(),
            other => panic!("the sizes of a box need no {other}"),
        }
    }
    let size = |id| sizes[["n", "m", "p"].iter().position(|&name| new.scop.params[name] == id).unwrap()];
    let leaves = new.checked.forecasts().unwrap().ranges.leaves();
    let is_reached = |tests: &[(&Formula, bool)]| tests.iter().all(|(test, holds)| (value(test, &size) != 0) == *holds);
    leaves.iter().any(|(tests, forecast)| is_reached(tests) && forecast.first > 0)
}

#[test]
fn skinny_sizes_that_would_lose_are_left_to_the_original() {
    // LLVM vectorizes this order, and a few rows do not make up for packing.
    let arrays = "array A: f64 [*, 8]\narray B: f64 [*, 8]\narray C: f64 [*, 8]";
    let rows = nest(arrays, "i, k, j", "0 <= i < n and 0 <= j < m and 0 <= k < p", &[FLOAT_UPDATE]);
    let new = optimized(&rows, &Options::default(), &avx2());
    assert!(new.actions.contains(&Action::Packed));
    assert!(guard_accepts(&new.scop, &[20, 20, 20]) && guard_accepts(&new.scop, &[1000, 1000, 8]));

    let stencil = optimized(&parse(include_str!("scops/gauss_seidel.scop")), &Options::default(), &avx2());
    assert!(stencil.actions.contains(&Action::Wavefront));
    assert!(runs_new_loops(&stencil, &[10, 300, 300]) && !runs_new_loops(&stencil, &[10, 2, 300]));
}

fn largest_tile(scop: &Scop) -> Option<u32> {
    let tiles = scop
        .loops
        .values()
        .filter_map(|own| if let LoopKind::RegisterTile(tile) = own.kind { Some(tile) } else { None });
    tiles.map(|tile| tile.rows * tile.vectors).max()
}

#[test]
fn a_tile_shrinks_where_its_masks_would_become_a_branch_per_lane() {
    let bytes = product("i8", 1, "C[i, j] = add(C[i, j], mul(A[i, k], B[k, j]))");
    for mut options in [Options::default(), forced(None, false)] {
        options.register_tile = Some((24, 1));
        assert_eq!(largest_tile(&optimized(&bytes, &options, &avx512()).scop), Some(24));
        let small = optimized(&bytes, &options, &avx2());
        assert_eq!(largest_tile(&small.scop), Some(2));
        assert_same_results(&bytes, &small.scop, &[&[50, 130, 50]]);
    }
}

#[test]
fn no_option_lifts_the_bounds_on_code_and_scratch_memory() {
    let (scop, mut options) = (product("f64", 8, FLOAT_UPDATE), forced(None, false));
    let term = (0..30).fold("A[i, k]".to_owned(), |inner, _| format!("fadd(fmul({inner}, B[k, j]), 1.0)"));
    let long = product("f64", 8, &format!("C[i, j] = fadd(C[i, j], {term})"));
    options.register_tile = Some((16, 8));
    assert_eq!(largest_tile(&optimized(&scop, &options, &Machine::default()).scop), Some(128));
    assert_eq!(largest_tile(&optimized(&long, &options, &Machine::default()).scop), Some(2));

    let declined = optimize(&scop, &forced(Some(8192), false), &avx2()).unwrap_err();
    assert!(matches!(declined, Declined::TooMuchScratch { bytes, limit } if bytes >= 8 << 26 && limit == 8 << 20));
}

#[test]
fn scratch_that_would_outgrow_the_data_shrinks_to_a_strip() {
    let scop = parse(&format!(
        "scop nearest\n{CONTEXT}
array Q: f64 [*, 8]
array P: f64 [*, 8]
array best: f64 [8]
scalar square: f64 phi
for
  for
    [n, m] -> {{ Clear[i, j] : 0 <= i < n and 0 <= j < m }}
      square[] = 0.0
    for
      [n, m, p] -> {{ Add[i, j, k] : 0 <= i < n and 0 <= j < m and 0 <= k < p }}
        %d: f64 = fsub(Q[i, k], P[j, k])
        square[] = llvm.fmuladd(%d, %d, square[])
    [n, m] -> {{ Keep[i, j] : 0 <= i < n and 0 <= j < m }}
      best[i] = select(fcmp.olt(square[], best[i]), square[], best[i])"
    ));
    let new = optimized(&scop, &forced(None, false), &avx2());
    assert!(new.actions.contains(&Action::Packed));
    for (_, access) in new.scop.accesses() {
        let Storage::Scratch { extents } = &new.scop.arrays[access.array].storage else { continue };
        assert!(extents.iter().filter(|extent| extent.as_constant().is_none()).count() <= 1, "{}", new.scop);
    }
    assert_same_results(&scop, &new.scop, &[&[70, 25, 20]]);

    let tests_scratch = |scop: &Scop| scop.dispatch.small_scratch.is_some();
    assert!(tests_scratch(&new.scop));
    assert!(!tests_scratch(&optimized(&product("f64", 8, FLOAT_UPDATE), &Options::default(), &avx2()).scop));
}
