//! The streams of an innermost loop: the boxes of elements that it touches, and how the loops around it move them.

use super::Leaf;
use super::build::{Builder, Call};
use crate::cost::dataflow::value_of;
use crate::cost::memory::Stream;
use crate::cost::slopes;
use conure_scop_model::{Body, Scop, Subscript};

/// Whether a body stores to scratch arrays alone, and reads none.
fn only_fills_scratch(scop: &Scop, body: &Body) -> bool {
    body.values().all(|node| node.access().is_none_or(|it| scop.arrays[it.array].is_memory() != node.is_store()))
}

impl Builder<'_> {
    /// Adds the leaf of these calls, which has the kernels from `first` on.
    pub fn add_leaf(&mut self, first: usize, calls: &[Call]) -> usize {
        let (scop, mut streams) = (self.program.scop, Vec::new());
        let directions: Vec<Vec<f64>> = (0..self.path.len()).map(|level| self.direction(level)).collect();
        for call in calls {
            let dims = self.dims(call, None);
            let in_dims =
                |direction: &Vec<f64>| call.arguments.iter().map(|it| slopes::of_expr(it, direction)).collect();
            let directions: Vec<Vec<f64>> = directions.iter().map(in_dims).collect();
            for node in call.body.values() {
                let Some(access) = node.access().filter(|it| it.is_exact() && !it.subscripts.is_empty()) else {
                    continue;
                };
                let indices = || {
                    access
                        .subscripts
                        .iter()
                        .filter_map(|it| if let Subscript::Index(index) = it { Some(index) } else { None })
                };
                let subscripts: Vec<i64> = indices().map(|index| value_of(scop, index, &dims)).collect();
                let stream = Stream {
                    array: access.array,
                    is_stored: node.is_store(),
                    element_bytes: node.moved_type(call.body).bytes().into(),
                    ranges: subscripts.iter().map(|&value| [value; 2]).collect(),
                    rows: vec![subscripts[..subscripts.len() - 1].to_vec()],
                    steps: directions
                        .iter()
                        .map(|it| indices().map(|index| slopes::of_index(index, it)).collect())
                        .collect(),
                };
                stream.join(&mut streams);
            }
        }
        let path = self.path.iter().map(|level| level.number).collect();
        self.program.leaves.push(Leaf {
            path,
            kernels: first..self.program.kernels.len(),
            statements: calls.iter().filter(|call| !only_fills_scratch(scop, call.body)).map(|call| call.share).sum(),
            streams,
            threads: self.threads,
        });
        self.program.leaves.len() - 1
    }

    /// How far each counter moves in an iteration of one loop of the path, which takes the ranges inside it along.
    fn direction(&self, moving: usize) -> Vec<f64> {
        let mut direction = vec![0.0; self.path.last().map_or(0, |level| level.depth + 1)];
        direction[self.path[moving].depth] = self.path[moving].step as f64;
        for level in &self.path[moving + 1..] {
            let mut seen = direction.clone();
            for (dim, argument) in level.arguments.into_iter().flatten().enumerate() {
                seen[dim] = slopes::of_expr(argument, &direction);
            }
            direction[level.depth] = level.bounds.map_or(0.0, |(lower, upper)| slopes::of_range(lower, upper, &seen));
        }
        direction
    }
}
