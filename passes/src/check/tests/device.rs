//! The same for loops on a GPU: their bindings, barriers and copies.

use super::*;
use crate::check::device::check_copies;
use conure_polyhedra::Set;
use conure_scop_model::device::Footprint;

/// The SCoP in the loops of a plan.
fn planned(scop: &Scop, plan: &str) -> Scheduled {
    let dependences = Dependences::compute(scop, Precision::Value).unwrap();
    plan::apply(&Prepared::new(scop, &dependences).unwrap(), &plan.parse().unwrap()).unwrap().scheduled
}

#[test]
fn a_loop_on_a_gpu_must_be_independent() {
    let scop = parse(SLANTED);
    assert_eq!(judge(&scop, &planned(&scop, "loop i0\nstrip i1 by 32 gpu-blocks\nloop i1 gpu-threads 32")), Ok(()));
    for wrong in ["loop i0 gpu-blocks\nloop i1", "loop i0 gpu-threads 32\nloop i1"] {
        assert_refused(judge(&scop, &planned(&scop, wrong)), "claim to share nothing");
    }
    let scop = parse(PRODUCT);
    let malformed = [
        ("loop i0 gpu-threads 4\nloop i1 gpu-blocks\nloop i2", "not the first of its kernel"),
        ("loop i0 gpu-threads 32\nloop i1 gpu-threads 32\nloop i2", "no power of two up to 256"),
        ("loop i0 gpu-threads 4\nloop i1 barrier\nloop i2", "not one for all threads"),
        ("loop i0 threads\nloop i1 gpu-blocks\nloop i2", "the processor's threads"),
    ];
    malformed.into_iter().for_each(|(plan, complaint)| assert_refused(judge(&scop, &planned(&scop, plan)), complaint));
}

#[test]
fn a_barrier_stands_between_threads_that_depend_on_each_other() {
    let steps = |reach: &str, barrier: &str| {
        let scop = parse(&format!(
            "for\n for\n  for\n   [n] -> {{ S[b, t, j] : 0 <= b < n and 0 <= t < 8 and 0 <= j < n }}\n    A[9b + t + 1, j] = A[9b + t, {reach}]"
        ));
        judge(&scop, &planned(&scop, &format!("loop i0 gpu-blocks\nloop i1\nloop i2 gpu-threads 16 {barrier}")))
    };
    assert_eq!(steps("j + 1", "barrier"), Ok(()));
    assert_refused(steps("j + 1", ""), "passes between GPU threads with no barrier");
    // The same thread has both.
    assert_eq!(steps("j + 16", ""), Ok(()));

    let scop = parse(PRODUCT);
    let staged = |[copy, work]: [&str; 2]| {
        let plan = format!(
            "loop i0 gpu-blocks\ntile i2 by 16\npack @0 of S into [i2] as a\n\
             run S.a0 {{\nloop i2 gpu-threads 16 {copy}\n}}\nrun S {{\nloop i1 gpu-threads 16 {work}\nloop i2\n}}"
        );
        judge(&scop, &planned(&scop, &plan))
    };
    assert_eq!(staged(["barrier", "barrier"]), Ok(()));
    assert_refused(staged(["", "barrier"]), "no barrier follows its use in S_pack");
    assert_refused(staged(["barrier", ""]), "no barrier follows its use in S");
}

#[test]
fn each_value_that_is_needed_is_copied_and_no_element_beyond() {
    let scop = parse(SLANTED);
    let (dependences, right) =
        (Dependences::compute(&scop, Precision::Value).unwrap(), crate::offload::footprints(&scop).unwrap().unwrap());
    let verdict = |spoil: &dyn Fn(&mut Footprint)| {
        let mut footprints = right.clone();
        spoil(&mut footprints[0]);
        check_copies(&scop, &dependences, &footprints)
    };
    let without_row = |set: &Set, row: i64| set.subtract(&set.fix_dim(0, row).unwrap()).unwrap();
    assert_eq!(verdict(&|_| {}), Ok(()));
    assert_refused(verdict(&|it| it.incoming = without_row(&it.incoming, 1)), "not copied there");
    assert_refused(verdict(&|it| it.outgoing = without_row(&it.outgoing, 1)), "not copied back");
    assert_refused(verdict(&|it| it.touched = without_row(&it.touched, 0)), "no room");
    assert_refused(verdict(&|it| it.outgoing = it.touched.clone()), "that the nest may not");
    assert_refused(
        verdict(&|it| it.incoming = it.touched.simple_hull().unwrap().eliminate([1]).unwrap()),
        "that the nest may not",
    );
    assert_refused(check_copies(&scop, &dependences, &[]), "no room");
}
