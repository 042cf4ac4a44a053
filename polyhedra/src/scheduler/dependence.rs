//! Dependences as the corners and directions of polyhedra.
//!
//! By Farkas' lemma, an affine form is non-negative on a polyhedron exactly if it is so on each *generator*: each
//! corner, and each direction in which the polyhedron has no end. So a generator is one linear constraint on a
//! row's coefficients, with no multipliers to eliminate. The pairs that a valid row leaves at distance zero are
//! a face, which the generators at distance zero span: after the first step no set operation is needed.
//!
//! `{ S[i] -> T[j] : 0 <= i <= j }` has the corner `(0, 0)` and the directions `(0, 1)` and `(1, 1)`.
//! The row `a*i + s` for `S` and `b*j + t` for `T` is valid if `t >= s`, `b >= 0` and `b >= a`.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::cone::{Vector, combine, dot, generators, narrow, reduce};
use crate::{Aff, Atom, Constraint, Int, Name, Result};

/// How closely a polyhedron follows the pairs. It always holds them all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    /// Constants from 8 up are unknown sizes, so that they neither count as a distance nor tempt a skew.
    /// Rows have no parameters.
    Symbolic,
    /// Only constants from 2^16 up are unknown sizes, conjunctions without an integer point are left out,
    /// and rows may have parameters.
    Exact,
}

/// One statement's function in a row.
#[derive(Clone, Default)]
pub(super) struct Form {
    pub constant: i64,
    pub params: Vec<i64>,
    pub dims: Vector,
}

impl Form {
    pub fn to_aff(&self, params: &[Name]) -> Aff {
        let params = params.iter().map(|name| Atom::Param(name.clone())).zip(&self.params);
        let terms = params.chain((0..).map(Atom::Dim).zip(&self.dims)).filter(|(_, factor)| **factor != 0);
        Aff::from_terms(terms.map(|(atom, &factor)| (atom, factor.into())).collect(), self.constant.into())
    }
}

/// Which of the problem's relations hold a polyhedron.
#[derive(Clone, Copy, Default)]
pub(super) struct Roles {
    pub validity: bool,
    pub proximity: bool,
    pub coincidence: bool,
}

/// A non-empty polyhedron of pairs.
#[derive(Clone)]
pub(super) struct Edge {
    pub source: usize,
    pub sink: usize,
    pub roles: Roles,
    /// Each is a denominator (zero for a direction), the parameters that rows may have, the source, and the sink.
    pub generators: Rc<[Vector]>,
}

impl Edge {
    /// `None` if there is no corner, and so no pair.
    pub fn new(source: usize, sink: usize, roles: Roles, mut generators: Vec<Vector>) -> Option<Edge> {
        generators.retain(|generator| generator.iter().any(|&value| value != 0));
        generators.sort_unstable();
        generators.dedup();
        (generators.last()?[0] > 0).then(|| Edge { source, sink, roles, generators: generators.into() })
    }

    /// The distance at each generator, times its denominator.
    pub fn distances(&self, source: &Form, sink: &Form) -> Result<SmallVec<[i64; 16]>> {
        let difference = |a: i64, b: i64| narrow(i128::from(a) - i128::from(b));
        let mut normal: Vector = smallvec![difference(sink.constant, source.constant)?];
        for (&later, &earlier) in sink.params.iter().zip(&source.params) {
            normal.push(difference(later, earlier)?);
        }
        normal.extend(source.dims.iter().map(|factor| -factor).chain(sink.dims.iter().copied()));
        self.generators.iter().map(|generator| dot(generator, &normal)).collect()
    }

    /// The pairs at distance zero, or more.
    pub fn tied(self, source: &Form, sink: &Form) -> Result<Option<Edge>> {
        let distances = self.distances(source, sink)?;
        let with_sign =
            |sign| self.generators.iter().zip(&distances).filter(move |(_, distance)| distance.signum() == sign);
        if distances.iter().all(|&distance| distance == 0) || with_sign(1).count() * with_sign(-1).count() > 256 {
            return Ok(Some(self));
        }
        let mut kept: Vec<Vector> = with_sign(0).map(|(generator, _)| generator.clone()).collect();
        for (below, depth) in with_sign(-1) {
            for (above, height) in with_sign(1) {
                let mut crossing = below.clone();
                combine(&mut crossing, *height, -depth, above)?;
                kept.push(crossing);
            }
        }
        Ok(Edge::new(self.source, self.sink, self.roles, kept))
    }
}

/// A constraint as columns with their coefficients.
struct Sparse {
    terms: SmallVec<[(usize, i64); 6]>,
    constant: Int,
    is_equality: bool,
}

/// A conjunction of pairs on its way to generators.
///
/// Its columns are the constant, the parameters of rows, the dimensions, and then the *hidden* ones, which are
/// projected away: other parameters, floors and unknown sizes.
pub(super) struct Polyhedron<'a> {
    params: &'a [Name],
    dims: usize,
    hidden: Vec<Atom>,
    rows: Vec<Sparse>,
}

impl<'a> Polyhedron<'a> {
    pub fn new(params: &'a [Name], dims: usize) -> Self {
        Polyhedron { params, dims, hidden: Vec::new(), rows: Vec::with_capacity(32) }
    }

    fn visible(&self) -> usize {
        1 + self.params.len() + self.dims
    }

    /// Adds a constraint whose dimensions start at `first`. One with a huge coefficient is left out.
    pub fn add(&mut self, constraint: &Constraint, first: usize) {
        let mut terms = SmallVec::new();
        for (atom, factor) in constraint.aff.terms() {
            let Some(factor) = factor.to_i64().filter(|factor| factor.unsigned_abs() < 1 << 24) else { return };
            terms.push((self.column(atom, first), factor));
        }
        let (constant, is_equality) = (constraint.aff.constant_term(), constraint.is_equality);
        if !self
            .rows
            .iter()
            .any(|row| row.terms == terms && row.constant == *constant && row.is_equality == is_equality)
        {
            self.rows.push(Sparse { terms, constant: constant.clone(), is_equality });
        }
    }

    fn column(&mut self, atom: &Atom, first: usize) -> usize {
        match atom {
            Atom::Dim(dim) => return 1 + self.params.len() + first + dim,
            Atom::Param(name) if let Ok(at) = self.params.binary_search(name) => return 1 + at,
            Atom::Floor(_) if first > 0 => {
                let alone = Aff::from_terms(vec![(atom.clone(), Int::ONE)], Int::ZERO).shift_dims(first);
                return self.column(&alone.terms()[0].0, 0);
            }
            _ => {}
        }
        if let Some(at) = self.hidden.iter().position(|known| known == atom) {
            return self.visible() + at;
        }
        let column = self.visible() + self.hidden.len();
        self.hidden.push(atom.clone());
        if let Atom::Floor(floor) = atom {
            let remainder =
                &floor.numerator - Aff::from_terms(vec![(atom.clone(), floor.denominator.clone())], Int::ZERO);
            self.add(&remainder.at_least(0), 0);
            self.add(&remainder.less_than(&floor.denominator), 0);
        }
        column
    }

    /// Gives each cluster of large constants a column, and returns the number of columns.
    fn name_sizes(&mut self, least: i64) -> usize {
        let mut columns = self.visible() + self.hidden.len();
        let mut large: Vec<(Int, usize)> =
            self.rows.iter().map(|row| row.constant.abs()).zip(0..).filter(|(size, _)| *size >= least).collect();
        large.sort();
        for cluster in large.chunk_by(|a, b| &b.0 - &a.0 <= 4) {
            for (_, at) in cluster {
                let row = &mut self.rows[*at];
                let sign = if row.constant.is_negative() { -1 } else { 1 };
                row.terms.push((columns, sign));
                row.constant = &row.constant - &cluster[0].0 * sign;
            }
            self.rows.push(Sparse { terms: smallvec![(columns, 1)], constant: Int::from(-least), is_equality: false });
            columns += 1;
        }
        columns
    }

    /// Drops the constraints that a hidden column can always satisfy, such as `i < n`. Each would double the corners.
    fn drop_one_sided(&mut self, columns: usize) {
        loop {
            let mut sides: SmallVec<[[bool; 2]; 32]> = smallvec![[false; 2]; columns];
            sides[..self.visible()].fill([true; 2]);
            for row in &self.rows {
                for &(column, factor) in &row.terms {
                    sides[column][0] |= row.is_equality || factor > 0;
                    sides[column][1] |= row.is_equality || factor < 0;
                }
            }
            let count = self.rows.len();
            self.rows.retain(|row| row.terms.iter().all(|&(column, _)| sides[column] == [true; 2]));
            if self.rows.len() == count {
                return;
            }
        }
    }

    /// The generators, over the visible columns. Between instances of one statement only their difference is kept.
    pub fn generators(mut self, precision: Precision, is_loop: bool) -> Result<Vec<Vector>> {
        let columns = self.name_sizes(if precision == Precision::Exact { 1 << 16 } else { 8 });
        self.drop_one_sided(columns);
        let visible = self.visible();
        let mut used: SmallVec<[usize; 8]> = self
            .rows
            .iter()
            .flat_map(|row| &row.terms)
            .map(|term| term.0)
            .filter(|&column| column >= visible)
            .collect();
        used.sort_unstable();
        used.dedup();
        let width = visible + used.len();
        let (mut equalities, mut inequalities) = (Vec::new(), vec![smallvec![0; width]]);
        inequalities[0][0] = 1;
        for row in &self.rows {
            let Some(constant) = row.constant.to_i64() else { continue };
            let mut normal: Vector = smallvec![0; width];
            normal[0] = constant;
            for &(column, factor) in &row.terms {
                normal[used.binary_search(&column).map_or(column, |at| visible + at)] = factor;
            }
            if row.is_equality { &mut equalities } else { &mut inequalities }.push(normal);
        }
        let mut found = generators(width, &equalities, &inequalities)?;
        for generator in &mut found {
            generator.truncate(visible);
            if is_loop {
                let (front, sink) = generator.split_at_mut(visible - self.dims / 2);
                for (later, earlier) in sink.iter_mut().zip(&front[1 + self.params.len()..]) {
                    *later = narrow(i128::from(*later) - i128::from(*earlier))?;
                }
                front[1..].fill(0);
            }
            reduce(generator);
        }
        Ok(found)
    }
}
