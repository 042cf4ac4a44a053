//! Block sizes from footprints.
//!
//! With sides that are powers of two, the logarithm of the elements that an access touches in a block is
//! a sum of exponents, so the best block is the optimum of a small integer program (Christ, Demmel,
//! Knight, Scanlon and Yelick, "Communication lower bounds and optimal algorithms for programs that
//! reference arrays", 2013). The solver computes in floating point, but any sizes are legal.

use good_lp::{Expression, ProblemVariables, Solution, SolverModel, Variable, microlp, variable};

/// Each aim outweighs the next by this factor.
const PRIORITY: f64 = 64.0;

/// The elements that one access touches.
pub(super) struct Footprint {
    pub element_bytes: u32,
    /// Whether it moves along each loop.
    pub moves: Vec<bool>,
}

/// The sides of a block whose footprints together fit in `capacity` bytes: the shortest side as long
/// as can be, and then the volume as large. `limits` are the longest useful sides.
pub(super) fn block(footprints: &[Footprint], limits: &[u32], capacity: u32) -> Option<Vec<u32>> {
    let mut problem = ProblemVariables::new();
    let exponent = |limit: &u32| limit.next_power_of_two().ilog2();
    let exponents: Vec<Variable> =
        limits.iter().map(|limit| problem.add(variable().integer().min(0).max(exponent(limit)))).collect();
    let longest = limits.iter().map(exponent).max()?;
    let shortest = problem.add(variable().min(0).max(longest));
    // Among equal volumes, the inner loops get the longer sides.
    let volume: Expression = exponents.iter().enumerate().map(|(at, &side)| side * (1.0 + at as f64 / PRIORITY)).sum();
    let mut model = problem.maximise(shortest * PRIORITY + volume).using(microlp);
    for (&side, limit) in exponents.iter().zip(limits) {
        // A loop that is short anyway does not hold the others back.
        model.add_constraint((side + f64::from(longest - exponent(limit))).geq(shortest));
    }
    for footprint in footprints {
        let elements: Expression =
            exponents.iter().zip(&footprint.moves).filter(|pair| *pair.1).map(|pair| *pair.0).sum();
        let share = capacity / footprints.len() as u32 / footprint.element_bytes.max(1);
        model.add_constraint(elements.leq(share.max(1).ilog2()));
    }
    let solution = model.solve().ok()?;
    Some(exponents.iter().map(|&side| 1 << solution.value(side).round() as u32).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doubles<const N: usize>(accesses: &[[bool; N]]) -> Vec<Footprint> {
        accesses.iter().map(|moves| Footprint { element_bytes: 8, moves: moves.to_vec() }).collect()
    }

    #[test]
    fn the_block_is_the_squarest_that_fits() {
        let footprints = doubles(&[[true, true], [true, true]]);
        assert_eq!(block(&footprints, &[256; 2], 64 << 10), Some(vec![64, 64]));
        assert_eq!(block(&footprints, &[256; 2], 32 << 10), Some(vec![32, 64]));
    }

    #[test]
    fn a_short_loop_leaves_its_room_to_the_others() {
        let footprints = doubles(&[[true; 3], [true; 3]]);
        let sides = block(&footprints, &[4, 256, 256], 64 << 10).unwrap();
        assert!(sides[0] <= 4 && sides[1] >= 32 && sides.iter().product::<u32>() == 4096, "{sides:?}");
    }

    #[test]
    fn an_access_bounds_only_the_loops_that_it_moves_along() {
        let footprints = doubles(&[[true, true, false], [true, false, true], [false, true, true]]);
        assert_eq!(block(&footprints, &[256; 3], 96 << 10), Some(vec![64; 3]));
    }
}
