//! The exact solver against an independent one in floating point.

use conure_polyhedra::{Aff, Set, Tuple};
use good_lp::{Expression, ProblemVariables, ResolutionError, Solution, SolverModel, microlp, variable};
use proptest::collection::vec;

use crate::model::check;

const DIMS: usize = 5;
const LIMIT: i32 = 20;

#[test]
fn integer_optima_agree_with_good_lp() {
    check(
        150,
        (vec((vec(-9..=9, DIMS), -15..40), 3..9), vec(-5..=5, DIMS)),
        |(rows, objective): (Vec<(Vec<i32>, i32)>, Vec<i32>)| {
            let mut problem = ProblemVariables::new();
            let variables = problem.add_vector(variable().integer().min(0).max(LIMIT), DIMS);
            let inexact = |factors: &[i32]| {
                factors.iter().zip(&variables).map(|(&factor, &variable)| factor * variable).sum::<Expression>()
            };
            let exact = |factors: &[i32]| {
                factors.iter().enumerate().map(|(dim, &factor)| Aff::dim(dim) * i64::from(factor)).sum::<Aff>()
            };

            let model = problem.maximise(inexact(&objective)).using(microlp);
            let expected =
                match model.with_all(rows.iter().map(|(factors, bound)| inexact(factors).leq(*bound))).solve() {
                    Ok(solution) => Some((solution.eval(inexact(&objective)).round() as i64).into()),
                    Err(ResolutionError::Infeasible) => None,
                    Err(error) => panic!("{error}"),
                };
            let bounds = (0..DIMS).flat_map(|dim| [Aff::dim(dim).at_least(0), Aff::dim(dim).at_most(i64::from(LIMIT))]);
            let constraints = rows.iter().map(|(factors, bound)| exact(factors).at_most(i64::from(*bound)));
            assert_eq!(
                Set::from_constraints(Tuple::anonymous(DIMS), bounds.chain(constraints))?
                    .maximum(&exact(&objective))?,
                expected
            );
            Ok(())
        },
    );
}
