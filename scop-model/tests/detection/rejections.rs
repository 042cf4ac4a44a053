use crate::author::Author;
use conure_scop_model::ir::{Effect, ValueId};
use conure_scop_model::op::Type::Pointer;
use conure_scop_model::op::{Binary, Type};
use conure_scop_model::{Limit, Reason};

const INT: Type = Type::I64;

#[test]
fn a_call_leaves_the_loops_inside_it_modelled() {
    let (mut f, [a, n]) = Author::new([Pointer, INT]);
    f.repeat(n, |f, t| {
        f.call("report");
        f.repeat(n, |f, i| f.store(a, i, t));
    });
    assert_eq!(f.rejection(), (Some(Reason::Effect(Effect::Call(Some("report".into())))), vec![1]));
}

#[test]
fn a_trip_count_from_data_is_not_affine() {
    let (mut f, [a, counts, n]) = Author::new([Pointer, Pointer, INT]);
    f.repeat(n, |f, i| {
        let count = f.load(counts, i, INT);
        f.repeat(count, |f, j| f.store(a, j, i));
    });
    assert_eq!(f.rejection(), (Some(Reason::TripCount), vec![1]));
}

#[test]
fn a_check_of_data_that_the_loop_writes_cannot_move_to_the_guard() {
    let (mut f, [a, n]) = Author::new([Pointer, INT]);
    f.repeat(n, |f, i| {
        let (index, next) = (f.load(a, i, INT), f.plus(i, 1));
        f.check(index, n);
        f.store(a, next, i);
    });
    assert_eq!(f.rejection(), (Some(Reason::DataDependentCheck), vec![]));
}

#[test]
fn a_gather_may_read_what_the_loop_writes() {
    let (mut f, [to, from, indices, n]) = Author::new([Pointer, Pointer, Pointer, INT]);
    f.repeat(n, |f, i| {
        let index = f.load(indices, i, INT);
        let value = f.load(from, index, INT);
        f.store(to, i, value);
    });
    assert_eq!(f.rejection(), (Some(Reason::UnknownExtent), vec![]));
}

#[test]
fn a_flat_loop_over_a_matrix_stays_out_of_the_nest_after_it() {
    let (mut f, [a, n]) = Author::new([Pointer, INT]);
    let cells = f.binary(Binary::Mul, n, n);
    f.repeat(cells, |f, i| f.store(a, i, i));
    f.repeat(n, |f, i| {
        f.repeat(n, |f, j| {
            let index = f.flat(j, n, i);
            f.store(a, index, i);
        })
    });
    assert_eq!(f.rejection(), (None, vec![1, 2]));
}

#[test]
fn a_nest_that_is_too_deep_gives_way_to_its_inner_loops() {
    fn nest(f: &mut Author, [a, n]: [ValueId; 2], depth: usize) {
        f.repeat(n, |f, i| if depth == 1 { f.store(a, i, i) } else { nest(f, [a, n], depth - 1) });
    }
    let (mut f, arguments) = Author::new([Pointer, INT]);
    nest(&mut f, arguments, Limit::Depth.most() + 1);
    assert_eq!(f.rejection(), (Some(Reason::Limit(Limit::Depth)), vec![Limit::Depth.most()]));
}

#[test]
fn a_bound_behind_too_many_instructions_names_the_limit() {
    let rejection = |length: usize| {
        let (mut f, [a, n]) = Author::new([Pointer, INT]);
        f.repeat(n, |f, i| {
            let count = (0..length).fold(i, |count, _| f.plus(count, 1));
            f.repeat(count, |f, j| f.store(a, j, i));
        });
        f.rejection().0
    };
    assert_eq!(rejection(Limit::Nesting.most() / 2), None);
    assert_eq!(rejection(2 * Limit::Nesting.most()), Some(Reason::Limit(Limit::Nesting)));
}
