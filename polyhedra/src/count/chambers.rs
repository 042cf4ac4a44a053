//! The *chambers* of a parametric polytope: the regions of the symbols in which it has the same vertices
//! (Loechner and Wilde, "Parameterized polyhedra and their vertices", 1997).
//!
//! `0 <= x <= n, x <= m` has the vertices 0 and `n` where `0 <= n <= m`, and 0 and `m` where `0 <= m < n`.
//!
//! The vertices at one value of the symbols are found by walking the edges. Where they all are vertices is one
//! chamber, and a value outside the known chambers gives the next. So only chambers with an integer point are
//! built, and they are disjoint.

use indexmap::IndexMap;

use super::problem::{Problem, uses};
use super::vertex::{Basis, Polytope, Reach, Vertex};
use crate::Result;
use crate::engine::matrix::{self, Matrix};
use crate::engine::{Poly, Region, Z};

pub struct Chamber {
    /// The inequalities that bound it, beside those that the problem has on its symbols.
    pub walls: Matrix,
    pub vertices: Vec<usize>,
}

pub struct Decomposition {
    /// Several may have the same coordinates.
    pub vertices: Vec<Vertex>,
    pub chambers: Vec<Chamber>,
}

/// The vertices found so far and their walls, by sorted basis.
#[derive(Default)]
struct Known(IndexMap<Basis, (Vertex, Matrix), rustc_hash::FxBuildHasher>);

impl Known {
    fn insert(&mut self, key: Basis, vertex: Vertex) -> usize {
        let walls = vertex.walls();
        self.0.insert_full(key, (vertex, walls)).0
    }

    /// The numbers of all vertices at `point`, where `start` is one.
    fn walk(&mut self, start: &Vertex, point: &[Z]) -> Result<Vec<usize>> {
        let key = sorted(start.basis.clone());
        let first = self.0.get_index_of(&key).unwrap_or_else(|| self.insert(key, start.clone()));
        let mut found = indexmap::IndexSet::<usize, rustc_hash::FxBuildHasher>::from_iter([first]);
        let mut next = 0;
        while let Some(&number) = found.get_index(next) {
            for place in 0..start.basis.len() {
                let vertex = &self.0[number].0;
                let (row, mut basis) = (vertex.blocker(place, point)?, vertex.basis.clone());
                basis[place] = row;
                let key = sorted(basis);
                found.insert(match self.0.get_index_of(&key) {
                    Some(neighbour) => neighbour,
                    None => {
                        let mut neighbour = vertex.clone();
                        neighbour.pivot(row, place)?;
                        self.insert(key, neighbour)
                    }
                });
            }
            next += 1;
        }
        Ok(found.into_iter().collect())
    }

    /// The walls of `vertices`, without those that the others and `context` imply.
    fn walls(&self, vertices: &[usize], context: &Region) -> Result<Matrix> {
        let mut all = Poly::universe(context.poly.width() - 1);
        vertices.iter().for_each(|&vertex| all.inequalities.append(&self.0[vertex].1));
        if all.inequalities.is_empty() {
            return Ok(all.inequalities);
        }
        let mut walls = all.without_duplicates()?.expect("the chamber has a point").inequalities;
        let mut tableau = context.tableau.clone();
        let numbers = walls.iter().map(|wall| tableau.add_inequality(wall)).collect::<Result<Vec<_>>>()?;
        let is_redundant =
            numbers.into_iter().map(|number| tableau.drop_if_redundant(number)).collect::<Result<Vec<_>>>()?;
        walls.retain(|index, _| !is_redundant[index]);
        Ok(walls)
    }
}

fn sorted(mut basis: Basis) -> Basis {
    basis.sort_unstable();
    basis
}

impl Decomposition {
    /// For a `group` of the counters of a pruned problem, which no inequality ties to the others.
    pub fn of(problem: &Problem, group: &[usize]) -> Result<Decomposition> {
        let mut context = problem.poly.clone();
        context.inequalities.retain(|_, row| !uses(row, &problem.counters));
        let context = Region::new(context)?;
        let mut guide = Vertex::first(Polytope::new(problem, group)?)?;
        let (mut known, mut chambers) = (Known::default(), Vec::<Chamber>::new());
        let mut pending = vec![context.clone()];
        while let Some(mut region) = pending.pop() {
            let Some(mut point) = region.point()? else { continue };
            group.iter().for_each(|&column| point[column] = Z::ZERO);
            crate::budget::spend(chambers.len() as u64)?;
            let holds = |wall: &[Z]| !matrix::dot(wall, &point).is_negative();
            let home = chambers.iter().position(|chamber| chamber.walls.iter().all(holds));
            if home.is_none() {
                if let Reach::Beyond(bound) = guide.move_into(&point)? {
                    assert!(!holds(&bound), "a tie is broken towards the interior");
                    region.restrict(&bound)?;
                    pending.push(region);
                    continue;
                }
                let vertices = known.walk(&guide, &point)?;
                chambers.push(Chamber { walls: known.walls(&vertices, &context)?, vertices });
            }
            for wall in chambers[home.unwrap_or(chambers.len() - 1)].walls.iter() {
                if let Some(beyond) = region.part(&matrix::violation(wall))? {
                    pending.push(beyond);
                    region.restrict(wall)?;
                }
            }
        }
        Ok(Decomposition { vertices: known.0.into_values().map(|(vertex, _)| vertex).collect(), chambers })
    }
}
