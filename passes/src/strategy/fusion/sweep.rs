//! The large arrays that a piece passes over once.

use crate::Fusion;
use crate::plan::{Group, Piece, SHORT, advances, linear_part};
use crate::strategy::Site;
use crate::strategy::product::Product;
use conure_polyhedra::Aff;
use conure_scop_model::{Access, ArrayId};
use indexmap::IndexMap;

/// The fewest rows of a two-dimensional array in one strip. It must also fill a vector of words.
const STRIP_ROWS: u32 = 8;
const WORD_BYTES: u32 = 4;
/// A scratch array is large from this share of the second-level cache on.
const LARGE_SCRATCH_SHARE: f64 = 0.25;

pub(super) struct Sweep {
    pub array: ArrayId,
    /// The outermost subscript that moves.
    pub along: Aff,
    /// The rows in a strip.
    pub size: u32,
}

/// The elements that an access sweeps, and the subscripts along which it does.
pub(in crate::strategy) fn span(piece: &Piece, access: &Access) -> (f64, Vec<usize>) {
    let affs = access.affs().unwrap_or_default();
    let (free, mut elements, mut moving) = (piece.free_dims(), 1.0, Vec::new());
    for (at, aff) in affs.into_iter().enumerate() {
        let reduced = piece.reduce(aff);
        let extent = free.iter().any(|&dim| advances(&reduced, dim)).then(|| piece.extent(aff));
        if let Some(extent) = extent.filter(|&extent| extent > SHORT) {
            elements *= extent;
            moving.push(at);
        }
    }
    (elements, moving)
}

/// The outermost moving subscript of an array in memory with more than so many `elements`, which a user of `scratch` streams.
fn rows_of_larger(group: &Group, scratch: ArrayId, elements: f64) -> Option<Aff> {
    let users = group.pieces.values().filter(|piece| piece.accesses().any(|access| access.array == scratch));
    let mut accesses = users.flat_map(|piece| piece.accesses().map(move |access| (piece, access)));
    accesses.find_map(|(piece, access)| {
        let (theirs, moving) = span(piece, access);
        let is_larger =
            group.arrays[access.array].is_memory() && theirs > elements && moving.len() == piece.free_dims().len();
        is_larger.then_some(linear_part(access.affs()?[*moving.first()?]))
    })
}

/// The sweeps of a piece of `group`, over the arrays that are not in cache already.
pub(super) fn of(site: &Site, piece: &Piece, group: &Group) -> Vec<Sweep> {
    let machine = site.context.machine;
    // A product needs all its rows at once to make up for packing.
    let min_rank = if Product::find(site, piece).is_some() { 3 } else { 2 };
    let (mut sweeps, mut widest) = (Vec::new(), IndexMap::new());
    let is_candidate = |it: &&Access| it.subscripts.len() >= min_rank && !group.scope.fused.contains(&it.array);
    for access in piece.accesses().filter(is_candidate) {
        let array = &group.arrays[access.array];
        let (mut elements, mut moving) = span(piece, access);
        // All that touch a scratch array must share a loop before it can shrink. A face of a block takes a line for each element.
        let is_face = moving == [0, 1] && access.subscripts.len() == 3 && piece.free_dims().len() == 2;
        if !array.is_memory() || is_face {
            let theirs: &(f64, Vec<usize>) = widest.entry(access.array).or_insert_with(|| {
                let all = group.pieces.values().flat_map(|peer| peer.accesses().map(move |other| (peer, other)));
                let spans = all.filter(|(_, other)| other.array == access.array).map(|(peer, other)| span(peer, other));
                spans.reduce(|widest, next| if next.0 > widest.0 { next } else { widest }).unwrap_or_default()
            });
            if theirs.0 > elements {
                (elements, moving) = theirs.clone();
            }
        }
        let Some((affs, &first)) = access.affs().zip(moving.first()) else { continue };
        // A strip of scratch memory shrinks along any subscript, so it follows a larger array of the user's.
        let rows = (!array.is_memory()).then(|| rows_of_larger(group, access.array, elements)).flatten();
        let first = moving.iter().copied().find(|&at| Some(linear_part(affs[at])) == rows).unwrap_or(first);
        let bytes = array.element.bytes();
        let large = f64::from(machine.l2_bytes) * if array.is_memory() { 1.0 } else { LARGE_SCRATCH_SHARE };
        let is_large = elements * f64::from(bytes) > large || site.context.options.fusion == Fusion::Greedy;
        let is_streamed = moving.len() == piece.free_dims().len() || !array.is_memory() || is_face;
        if is_large && is_streamed && moving.len() >= min_rank && !affs[first].has_floors() {
            let size = if moving.len() > 2 { 1 } else { STRIP_ROWS.max(machine.vector_bytes / bytes.max(WORD_BYTES)) };
            sweeps.push(Sweep { array: access.array, along: linear_part(affs[first]), size });
        }
    }
    sweeps
}
