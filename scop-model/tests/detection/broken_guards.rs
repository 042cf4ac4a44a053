//! The guard's checker accepts what detection builds, and refuses it once it is broken on purpose.

use crate::author::Author;
use conure_scop_model::guard::{AssumptionKind, Course, Definition, Formula, Step, Unsafe, check};
use conure_scop_model::ir::Function;
use conure_scop_model::op::{Binary, Cast, Op, Type};
use conure_scop_model::{Scop, Site};

struct Model(Scop, Site, Function);

impl Model {
    fn of(author: Author) -> Model {
        let (scop, site, function) = author.model_in_place();
        assert_eq!(check(&function, &site, &scop), Ok(()));
        Model(scop, site, function)
    }

    /// What the checker says once `damage` is done to the steps.
    fn refusal(&self, damage: impl FnOnce(&mut Vec<Step>)) -> Unsafe {
        let mut scop = self.0.clone();
        damage(&mut scop.guard.steps);
        check(&self.2, &self.1, &scop).expect_err(&format!("accepted:\n{}", scop.guard))
    }
}

fn tests(step: &Step, kind: AssumptionKind) -> bool {
    matches!(step, Step::Require(_, assumption) if assumption.kind == kind)
}

/// Moves all tests of a kind to the end.
fn postpone(kind: AssumptionKind) -> impl FnOnce(&mut Vec<Step>) {
    move |steps| steps.sort_by_key(|step| tests(step, kind))
}

fn definitions(steps: &mut [Step]) -> impl Iterator<Item = &mut Definition> {
    steps.iter_mut().filter_map(|step| if let Step::Define(_, definition) = step { Some(definition) } else { None })
}

fn plus_one(formula: &mut Formula) {
    *formula = Formula::Add(formula.clone().into(), Formula::Constant(1).into());
}

/// `for t: { for i: a[i] = t; for i < n / *step: b[i] = t }`, with `a[i]` checked against `length`.
fn division_after_writes() -> Model {
    let (mut author, [a, b, step, n, length]) =
        Author::new([Type::Pointer, Type::Pointer, Type::Pointer, Type::I64, Type::I64]);
    author.repeat(n, |author, t| {
        author.repeat(n, |author, i| {
            author.check(i, length);
            author.store(a, i, t);
        });
        let zero = author.number(0);
        let step = author.load(step, zero, Type::I64);
        let count = author.binary(Binary::SDiv, n, step);
        author.repeat(count, |author, i| author.store(b, i, t));
    });
    Model::of(author)
}

#[test]
fn a_division_waits_for_the_test_of_the_writes_before_it() {
    let model = division_after_writes();
    assert!(matches!(model.refusal(postpone(AssumptionKind::NoAlias)), Unsafe::PastWrite(_)));
    let drop_first = |steps: &mut Vec<Step>| {
        steps.remove(steps.iter().position(|step| tests(step, AssumptionKind::NoAlias)).unwrap());
    };
    assert!(matches!(model.refusal(drop_first), Unsafe::PastWrite(_)));
}

#[test]
fn a_load_waits_for_the_checks_before_it() {
    let model = division_after_writes();
    assert!(matches!(model.refusal(postpone(AssumptionKind::DeadExit)), Unsafe::PastCheck(_)));
    // The test that the outer loop runs at all is one too.
    assert!(matches!(model.refusal(postpone(AssumptionKind::Profitable)), Unsafe::PastCheck(_)));
}

#[test]
fn the_guard_computes_only_what_the_original_does() {
    let model = division_after_writes();
    let other_operation = |steps: &mut Vec<Step>| {
        for definition in definitions(steps) {
            if let Definition::Apply { op: op @ Op::Binary(Binary::SDiv), .. } = definition {
                *op = Op::Binary(Binary::URem);
            }
        }
    };
    assert!(matches!(model.refusal(other_operation), Unsafe::NotComputed(_)));
    let load_of_its_own = |steps: &mut Vec<Step>| {
        let load = definitions(steps).find(|it| matches!(it, Definition::Load { .. })).unwrap().clone();
        *definitions(steps).last().unwrap() = load;
    };
    assert!(matches!(model.refusal(load_of_its_own), Unsafe::NotComputed(_)));
    assert!(matches!(model.refusal(|steps| steps.rotate_left(1)), Unsafe::Undefined(_)));
}

#[test]
fn what_the_original_may_skip_keeps_its_condition() {
    // The inner loop runs in no iteration if `m` is small enough.
    let (mut author, [a, b, place, n, m, x]) =
        Author::new([Type::Pointer, Type::Pointer, Type::Pointer, Type::I64, Type::I64, Type::F64]);
    author.repeat(n, |author, i| {
        author.store(a, i, i);
        let count = author.binary(Binary::Add, i, m);
        author.repeat(count, |author, j| {
            let zero = author.number(0);
            let (offset, quotient) = (author.load(place, zero, Type::I64), author.binary(Binary::FDiv, x, x));
            let index = author.binary(Binary::Add, offset, j);
            let bits = author.apply(Op::Cast(Cast::BitCast), &[quotient], Type::I64);
            author.store(b, index, bits);
        });
    });
    let model = Model::of(author);
    for is_load in [true, false] {
        let always = |steps: &mut Vec<Step>| {
            for definition in definitions(steps) {
                if let (Definition::Load { when, .. }, true) | (Definition::Apply { when, .. }, false) =
                    (definition, is_load)
                {
                    *when = None;
                }
            }
        };
        assert!(matches!(model.refusal(always), Unsafe::NotComputed(_)));
    }
}

/// `for i, j: rows[i][j] = i`, with `j` checked against `lengths[i]`.
fn checked_rows() -> Model {
    let (mut author, [rows, lengths, n, m]) = Author::new([Type::Pointer, Type::Pointer, Type::I64, Type::I64]);
    author.repeat(n, |author, i| {
        let (length, row) = (author.load(lengths, i, Type::I64), author.load(rows, i, Type::Pointer));
        author.repeat(m, |author, j| {
            author.check(j, length);
            author.store(row, j, i);
        });
    });
    Model::of(author)
}

#[test]
fn a_table_is_scanned_only_after_the_walk_and_only_in_the_originals_rows() {
    let model = checked_rows();
    let is_walk = |step: &Step| matches!(step, Step::Walk(_));
    assert!(matches!(model.refusal(|steps| steps.sort_by_key(is_walk)), Unsafe::PastCheck(_)));
    assert!(matches!(model.refusal(|steps| steps.retain(|step| !is_walk(step))), Unsafe::PastCheck(_)));
    let scan_further = |steps: &mut Vec<Step>| {
        steps.iter_mut().for_each(|step| {
            if let Step::Scan(scan, _) = step {
                plus_one(&mut scan.rows[1])
            }
        })
    };
    assert!(matches!(model.refusal(scan_further), Unsafe::NotRead(_)));
    let sort_more = |steps: &mut Vec<Step>| {
        steps.iter_mut().for_each(|step| {
            if let Step::Separate(tables, _) = step {
                plus_one(&mut tables[0].rows[1])
            }
        })
    };
    assert!(matches!(model.refusal(sort_more), Unsafe::NotRead(_)));
    let walk_further = |steps: &mut Vec<Step>| {
        let Some(Step::Walk(walk)) = steps.iter_mut().find(|step| is_walk(step)) else { panic!() };
        let Course::For { range, .. } = &mut walk.course else { panic!("{}", walk.course) };
        plus_one(&mut range[1]);
    };
    assert!(matches!(model.refusal(walk_further), Unsafe::PastCheck(_)));
}
