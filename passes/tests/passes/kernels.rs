//! The whole pipeline, on one nest of each kind that it has a strategy for.

use crate::support::*;
use conure_passes::{Action, Machine, Options};
use conure_scop_model::guard::Formula;
use conure_scop_model::program::Proved;

fn check(text: &str, expected: &[Action], large: &[i64]) {
    let scop = parse(text);
    let tuned = optimized(&scop, &Options::default(), &avx512());
    assert!(expected.iter().all(|action| tuned.actions.contains(action)), "{:?}\n{}", tuned.actions, tuned.scop);
    assert_same_results(&scop, &tuned.scop, &[large]);
    for (options, machine) in [
        (forced(Some(3), false), avx512()),
        (forced(Some(2), true), Machine::default()),
        (forced(None, true), avx512()),
    ] {
        assert_same_results(
            &scop,
            &optimized(&scop, &options, &machine).scop,
            &[&[1], &[2, 0, 3], &[3, 5, 2], &[11, 9, 10]],
        );
    }
}

macro_rules! kernels {
    ($($name:ident: [$($action:ident),*] at $sizes:expr;)*) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("scops/", stringify!($name), ".scop")), &[$(Action::$action),*], &$sizes);
        }
    )*};
}

kernels! {
    product: [Packed, Vectorized] at [21, 27, 20];
    triangular_product: [Packed] at [35, 25];
    lu: [Split, Packed] at [100];
    above_the_pivots: [Split, Packed] at [100];
    scratch_row: [Packed] at [20, 2, 21];
    stencil: [TimeTiled, Vectorized] at [2, 162, 161];
    gauss_seidel: [Wavefront] at [2, 19, 131];
    two_sweeps: [Fused] at [43, 45];
    triangular_solve: [Split] at [131];
    shortest_paths: [Split, Packed, Vectorized] at [75];
    column_filter: [Interchanged, Vectorized] at [18, 21];
    folding: [Reassociated, Vectorized] at [50];
    column_total: [Reassociated, Vectorized] at [45, 50];
    clamped_blur: [Vectorized] at [160, 163];
}

#[test]
fn threads_find_work_where_no_outer_loop_is_parallel() {
    let mut options = Options::default();
    options.parallel = true;
    for (text, expected, sizes) in [
        (include_str!("scops/triangular_solve.scop"), Action::Split, &[230][..]),
        (include_str!("scops/both_ways.scop"), Action::Fused, &[165, 163]),
        (include_str!("scops/stencil.scop"), Action::TimeTiled, &[2, 162, 161]),
    ] {
        let scop = parse(text);
        let tuned = optimized(&scop, &options, &avx512());
        assert!(tuned.actions.contains(&Action::Threaded) && tuned.actions.contains(&expected), "{}", tuned.scop);
        assert_same_results(&scop, &tuned.scop, &[sizes]);
    }
}

#[test]
fn where_threads_do_not_run_the_choice_is_that_of_a_serial_build() {
    let mut parallel = Options::default();
    parallel.parallel = true;
    for text in [include_str!("scops/product.scop"), include_str!("scops/gauss_seidel.scop")] {
        let both = [&Options::default(), &parallel].map(|options| optimized(&parse(text), options, &avx2()).checked);
        let [serial, threaded] = both.each_ref().map(|checked| checked.forecasts().unwrap());
        assert_eq!(both[1].versions().len(), both[0].versions().len() + 1);
        let is_large = Formula::AtLeast(Box::new(serial.work.clone()), Box::new(Formula::Constant(serial.least_work)));
        for (tests, expected) in serial.ranges.leaves() {
            let mut within = threaded.ranges.leaves();
            within.retain(|(all, _)| !all.contains(&(&is_large, false)));
            within.retain(|(all, _)| tests.iter().all(|test| all.contains(test)));
            let choice = expected.first + usize::from(expected.first > 0);
            assert!(!within.is_empty(), "{serial}\n{threaded}");
            for (_, forecast) in within {
                assert_eq!(forecast.rates[2..], expected.rates[1..]);
                assert!([1, choice].contains(&forecast.first) && forecast.stand_in == Some(choice), "{threaded}");
            }
        }
    }
}

#[test]
fn a_panel_of_columns_stays_in_cache_while_all_steps_pass_over_it() {
    let scop = parse(include_str!("scops/orthogonal_columns.scop"));
    let new = optimized(&scop, &forced(None, false), &avx2());
    assert!(new.actions.contains(&Action::Tiled), "{:?}", new.actions);
    assert_same_results(&scop, &new.scop, &[&[150, 3], &[5, 9]]);
}
