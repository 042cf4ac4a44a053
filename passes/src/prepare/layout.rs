//! Orders the dimensions of expanded arrays, so that they are contiguous along the same loop as the
//! user's arrays beside them.

use crate::Machine;
use crate::plan::unit;
use crate::target::{Model, Stride};
use conure_scop_model::dependence::Place;
use conure_scop_model::{ArrayId, Scop, Statement, Storage};

/// A statement counts this many times more for each loop around it.
const DEPTH_WEIGHT: f64 = 16.0;

/// A dimension with fewer elements fills no vector.
const MIN_LANES: i64 = 8;

/// Moves one dimension of each scratch array to the end.
pub(crate) fn lay_out_scratch(scop: &mut Scop, machine: &Machine) {
    for array in scop.arrays.keys() {
        let Storage::Scratch { extents } = &scop.arrays[array].storage else { continue };
        let scores: Vec<f64> = (0..extents.len()).map(|dim| contiguity(scop, machine, array, dim)).collect();
        let is_fit =
            |dim: &usize| suits_lanes(scop, array, *dim) || !(0..scores.len()).any(|it| suits_lanes(scop, array, it));
        let Some(best) = (0..scores.len()).filter(is_fit).max_by(|&a, &b| scores[a].total_cmp(&scores[b])) else {
            continue;
        };
        move_to_end(scop, array, best);
    }
}

/// Makes a dimension the last, if the array is scratch.
pub(super) fn move_to_end(scop: &mut Scop, array: ArrayId, dim: usize) {
    let Storage::Scratch { extents } = &mut scop.arrays[array].storage else { return };
    extents[dim..].rotate_left(1);
    for place in scop.accesses_to(array).map(|(place, _)| place).collect::<Vec<Place>>() {
        scop[place].access_mut().into_iter().for_each(|access| access.subscripts[dim..].rotate_left(1));
    }
}

/// Whether vectors could run along a dimension: it is not short, and no element is computed from its neighbour there.
fn suits_lanes(scop: &Scop, array: ArrayId, dim: usize) -> bool {
    let Storage::Scratch { extents } = &scop.arrays[array].storage else { return true };
    let is_short = extents[dim].as_constant().is_some_and(|extent| *extent < MIN_LANES);
    let lags = |statement: &Statement| {
        let subscripts = |is_store: bool| {
            let nodes = statement.body.values().filter(move |node| node.is_store() == is_store);
            nodes.filter_map(|node| node.access().filter(|it| it.array == array)?.affs()).map(|affs| affs[dim])
        };
        subscripts(true).any(|stored| subscripts(false).any(|loaded| loaded != stored))
    };
    !is_short && !scop.statements.iter().any(lags)
}

/// How well the user's arrays are walked along the loops that subscript `dim` of `array` follows.
fn contiguity(scop: &Scop, machine: &Machine, array: ArrayId, dim: usize) -> f64 {
    let model = Model { arrays: &scop.arrays, machine };
    let mut score = 0.0;
    for (place, access) in scop.accesses_to(array) {
        let statement = &scop.statements[place.statement];
        let follows = |&counter: &usize| access.affs().is_some_and(|affs| affs[dim].involves_dim(counter));
        let Some(direction) = (0..statement.dims()).rfind(follows).map(|counter| unit(statement.dims(), counter))
        else {
            continue;
        };
        for (_, other) in statement.accesses().filter(|(_, other)| scop.arrays[other.array].is_memory()) {
            let sign = match model.stride(&statement.body, other, Some(&direction)) {
                Stride::Near(_) => 1.0,
                Stride::Far => -1.0,
                _ => 0.0,
            };
            score += sign * DEPTH_WEIGHT.powi(statement.dims() as i32);
        }
    }
    score
}
