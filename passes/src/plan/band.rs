//! Finds a permutable band for a component: rows along which no dependence runs backwards.

use super::Planner;
use super::group::{Group, Piece, Row, linear_part};
use conure_polyhedra::scheduler::{self, Problem};
use conure_polyhedra::{Aff, Result, Tuple};

impl Group {
    /// Each piece's free dimensions in order, if all pieces have equally many.
    pub(super) fn own_rows(&self) -> Option<Vec<Row>> {
        let free: Vec<Vec<usize>> = self.pieces.iter().map(Piece::free_dims).collect();
        let row = |index: usize| free.iter().map(|dims| Aff::dim(dims[index])).collect();
        free.iter().all(|dims| dims.len() == free[0].len()).then(|| (0..free[0].len()).map(row).collect())
    }

    pub(super) fn allows_all(&self, rows: &[Row]) -> Result<bool> {
        rows.iter().try_fold(true, |allowed, row| Ok(allowed && self.allows(row)?))
    }

    /// Drops each row that, after those before it, moves no piece.
    fn independent(&self, rows: Vec<Row>) -> Vec<Row> {
        let mut probes = self.pieces.clone();
        let is_useful = |row: &Row| {
            let mut next = probes.clone();
            let moves = probes.iter().zip(row).any(|(probe, aff)| probe.moves(aff));
            let is_solved = next.iter_mut().zip(row).all(|(probe, aff)| probe.solve(aff).is_ok());
            probes = if moves && is_solved { next } else { std::mem::take(&mut probes) };
            moves && is_solved
        };
        rows.into_iter().filter(is_useful).collect()
    }
}

impl Planner<'_> {
    /// The widest band that is cheap to find: the pieces' own loops, or the band that they were tiled
    /// in, or else the scheduler's.
    pub(super) fn band(&self, group: &Group) -> Result<Vec<Row>> {
        if let Some(rows) = group.own_rows()
            && group.allows_all(&rows)?
        {
            return Ok(rows);
        }
        let inherited = (0..group.pieces[0].band.len())
            .map(|index| group.pieces.iter().map(|piece| piece.band[index].clone()).collect());
        let inherited = group.independent(inherited.collect());
        if !inherited.is_empty() {
            return Ok(inherited);
        }

        let tuple = |index: usize| Tuple::named(format!("P{index}"), group.pieces[index].solved.len());
        let mut problem = Problem::default();
        for (index, piece) in group.pieces.iter().enumerate() {
            problem.domain.insert(piece.domain.with_tuple(tuple(index))?)?;
        }
        for edge in &group.edges {
            problem.validity.insert(edge.pairs.with_tuples(tuple(edge.source), tuple(edge.sink))?)?;
        }
        problem.proximity = problem.validity.clone();
        let settled = |piece: &Piece| -> Vec<Aff> {
            let relations = piece.solved.iter().enumerate().map(|(dim, value)| Aff::dim(dim) - linear_part(value));
            relations.filter(|relation| *relation != Aff::default()).collect()
        };
        let outer: Vec<Vec<Aff>> = group.pieces.iter().map(settled).collect();
        Ok(group.independent(scheduler::band(&problem, &outer, &scheduler::Options::default())?))
    }
}
