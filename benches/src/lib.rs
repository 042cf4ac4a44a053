//! Problems of any size for the benchmarks.

use conure_polyhedra::scheduler::Problem;
use conure_polyhedra::{Aff, Map, Result, Set, Tuple, UnionMap, UnionSet, flow};

/// A union of `disjuncts` overlapping wedges, whose sizes are sums of `params` parameters.
///
/// Each wedge has `dims` ordered dimensions and one slanted face, so that bounds alone decide nothing.
pub fn wedges(dims: usize, disjuncts: usize, params: usize, offset: i64) -> Result<Set> {
    let tuple = Tuple::named("S", dims);
    let size = |dim: usize| (dim..params).step_by(dims).map(|param| Aff::param(format!("n{param}"))).sum::<Aff>() + 40;
    (0..disjuncts as i64).try_fold(Set::empty(tuple.clone()), |union, wedge| {
        let corner = 3 * wedge + offset;
        let before = |dim: usize| dim.checked_sub(1).map_or(Aff::constant(corner), Aff::dim);
        let sides =
            (0..dims).flat_map(|dim| [Aff::dim(dim).at_least(before(dim)), Aff::dim(dim).at_most(size(dim) + corner)]);
        let slant: Aff = (0..dims).map(|dim| Aff::dim(dim) * (1 + dim as i64 % 2)).sum();
        union.union(&Set::from_constraints(tuple.clone(), sides.chain([slant.at_least(9 + 5 * wedge)]))?)
    })
}

/// From each point of `set` to its skewed tile and its place in the set.
pub fn tiling(set: &Set) -> Result<Map> {
    let tiles = (0..set.dims()).map(|dim| (0..=dim).map(Aff::dim).sum::<Aff>().floor_div(8));
    let times: Vec<Aff> = tiles.chain((0..set.dims()).map(Aff::dim)).collect();
    Map::from_affs(set, Tuple::anonymous(times.len()), &times)
}

/// A loop program.
#[derive(Default)]
pub struct Program {
    /// Its instances.
    pub domain: UnionSet,
    /// The elements that they read.
    pub reads: UnionMap,
    /// The elements that they write.
    pub writes: UnionMap,
    /// When they run.
    pub order: UnionMap,
}

impl Program {
    /// Five-point stencils, each of which reads the result of the one before.
    pub fn stencils(statements: usize) -> Result<Program> {
        let mut program = Program::default();
        for s in 0..statements {
            let reads = five_points(s);
            program.add(
                &format!("S{s}[i, j]"),
                "0 < i < n and 0 < j < n",
                &reads,
                &format!("A{}[i, j]", s + 1),
                &format!("{s}, i, j"),
            )?;
        }
        Ok(program)
    }

    /// The same in a time loop, with the last feeding the first: one strongly connected component.
    pub fn iterated_stencils(statements: usize) -> Result<Program> {
        let mut program = Program::default();
        for s in 0..statements {
            let (bounds, written) =
                ("0 <= t < n and 0 < i < n and 0 < j < n", format!("A{}[i, j]", (s + 1) % statements));
            program.add(&format!("S{s}[t, i, j]"), bounds, &five_points(s), &written, &format!("t, {s}, i, j"))?;
        }
        Ok(program)
    }

    /// Matrix products of two statements each, each of which multiplies the result of the one before.
    pub fn products(statements: usize) -> Result<Program> {
        let mut program = Program::default();
        for p in 0..statements / 2 {
            let (square, result) = ("0 <= i < n and 0 <= j < n", format!("A{}[i, j]", p + 1));
            program.add(&format!("Z{p}[i, j]"), square, &[], &result, &format!("{p}, i, j, 0, 0"))?;
            let reads = [result.clone(), format!("A{p}[i, k]"), format!("B{p}[k, j]")];
            program.add(
                &format!("S{p}[i, j, k]"),
                &format!("{square} and 0 <= k < n"),
                &reads,
                &result,
                &format!("{p}, i, j, 1, k"),
            )?;
        }
        Ok(program)
    }

    fn add(&mut self, instance: &str, bounds: &str, reads: &[String], written: &str, time: &str) -> Result<()> {
        let map = |range: &str| format!("[n] -> {{ {instance} -> {range} : {bounds} }}").parse::<Map>();
        self.domain.insert(format!("[n] -> {{ {instance} : {bounds} }}").parse()?)?;
        reads.iter().try_for_each(|element| self.reads.insert(map(element)?))?;
        self.writes.insert(map(written)?)?;
        self.order.insert(map(&format!("[{time}]"))?)
    }

    /// The problem of reordering the program, under its true and false dependences.
    pub fn problem(&self) -> Result<Problem> {
        let values = flow::compute(&self.reads, &self.writes, &UnionMap::new(), &self.order)?.may;
        let validity = values.union(&flow::compute(&self.writes, &self.writes, &self.reads, &self.order)?.may)?;
        Ok(Problem {
            domain: self.domain.clone(),
            proximity: validity.clone(),
            coincidence: validity.clone(),
            validity,
        })
    }
}

fn five_points(array: usize) -> [String; 5] {
    ["i, j", "i - 1, j", "i + 1, j", "i, j - 1", "i, j + 1"].map(|subscripts| format!("A{array}[{subscripts}]"))
}
