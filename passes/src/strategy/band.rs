//! Finds a permutable band for a component: hyperplanes along which no dependence runs backwards.

use crate::plan::{Group, Hyperplane, Piece, PieceId, linear_part};
use conure_polyhedra::scheduler::{self, Problem};
use conure_polyhedra::{Aff, Result, Tuple};
use conure_scop_model::Access;

/// Each piece's free dimensions in order, if all pieces have equally many.
pub(super) fn source_loops(group: &Group) -> Option<Vec<Hyperplane>> {
    let free: Vec<Vec<usize>> = group.pieces.values().map(Piece::free_dims).collect();
    let hyperplane = |index: usize| free.iter().map(|dims| Aff::dim(dims[index])).collect();
    free.iter().all(|dims| dims.len() == free[0].len()).then(|| (0..free[0].len()).map(hyperplane).collect())
}

/// The loops that gather what a lone piece scatters. In `out[x + dx] += ..` they run over `x + dx`, which is parallel, and then over
/// `-dx`, which keeps the order of each sum.
pub(super) fn gathering_loops(group: &Group) -> Option<Vec<Hyperplane>> {
    let piece = Some(&group.pieces[PieceId::FIRST]).filter(|_| group.pieces.len() == 1)?;
    let (store, free) = (piece.stores().next()?, piece.free_dims());
    let is_apart = |access: &Access| access.array != store.array || access.is_same_element(store);
    if piece.stores().count() > 1 || !piece.accesses().all(is_apart) {
        return None;
    }
    let moving = |aff: &Aff| free.iter().map(|&dim| Aff::dim(dim) * &aff.coefficient(dim)).sum::<Aff>();
    let elements: Vec<Aff> =
        store.affs().filter(|affs| !affs.iter().any(|aff| aff.has_floors()))?.into_iter().map(moving).collect();
    let dims_of = |aff: &Aff| free.iter().copied().filter(|&dim| aff.involves_dim(dim)).collect::<Vec<_>>();
    let term = |dim: usize| {
        let is_window = |element: &&Aff| {
            matches!(dims_of(element)[..], [outer, inner] if outer == dim && piece.extents[inner] <= piece.extents[dim])
                && element.coefficient(dim) == 1
        };
        elements.iter().find(is_window).map_or(Aff::dim(dim), |element| Aff::dim(dim) - element)
    };
    let terms: Vec<Aff> = free.iter().map(|&dim| term(dim)).collect();
    let scatters = elements.iter().any(|element| dims_of(element).len() > 1);
    scatters.then(|| independent(group, elements.into_iter().chain(terms).map(|aff| group.uniform(aff)).collect()))
}

/// Has the group remember the band that it is being tiled in, which stays legal inside.
pub(super) fn hand_down(group: &mut Group, band: &[Hyperplane]) {
    for (at, piece) in &mut group.pieces {
        piece.band = band.iter().map(|hyperplane| hyperplane[at].clone()).collect();
    }
}

/// Drops each hyperplane that, after those before it, moves no piece.
fn independent(group: &Group, band: Vec<Hyperplane>) -> Vec<Hyperplane> {
    let (mut probes, mut kept) = (group.pieces.clone(), Vec::new());
    for hyperplane in band {
        let mut next = probes.clone();
        let moves = probes.values().zip(hyperplane.values()).any(|(probe, aff)| probe.moves(aff));
        if moves && next.values_mut().zip(hyperplane.values()).all(|(probe, aff)| probe.solve(aff)) {
            probes = next;
            kept.push(hyperplane);
        }
    }
    kept
}

/// The widest band that is cheap to find: the source's loops, or the band that the group was tiled in, or else the
/// scheduler's.
pub(super) fn find(group: &Group) -> Result<Vec<Hyperplane>> {
    if let Some(band) = source_loops(group)
        && group.allows_all(&band)?
    {
        return Ok(band);
    }
    let inherited = |index: usize| group.pieces.values().map(|piece| piece.band[index].clone()).collect();
    let inherited = independent(group, (0..group.pieces[PieceId::FIRST].band.len()).map(inherited).collect());
    if !inherited.is_empty() {
        return Ok(inherited);
    }

    let tuple = |at: PieceId| Tuple::named(format!("P{}", at.as_u32()), group.pieces[at].dims());
    let mut problem = Problem::default();
    for (at, piece) in &group.pieces {
        problem.domain.insert(piece.domain.with_tuple(tuple(at))?)?;
    }
    for edge in &group.edges {
        problem.validity.insert(edge.pairs.with_tuples(tuple(edge.source), tuple(edge.sink))?)?;
    }
    problem.proximity = problem.validity.clone();
    let settled = |piece: &Piece| -> Vec<Aff> {
        let relations = piece.solved.iter().enumerate().map(|(dim, value)| Aff::dim(dim) - linear_part(value));
        relations.filter(|relation| *relation != Aff::default()).collect()
    };
    let outer: Vec<Vec<Aff>> = group.pieces.values().map(settled).collect();
    let band = scheduler::band(&problem, &outer, &scheduler::Options::default())?;
    Ok(independent(group, band.into_iter().map(Hyperplane::from).collect()))
}
