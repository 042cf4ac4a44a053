//! Finds the loads of a stencil that overlap, so that a full tile loads each stretch of an array once.
//!
//! A vector that is as wide as a cache line nearly always straddles two, and so costs two loads. With two vectors of
//! eight lanes, `A[j - 1]`, `A[j]` and `A[j + 1]` span the elements from -1 to 16. Three vectors cover those, starting
//! at -1, 7 and 9, and shuffles give the other three.

use super::analysis::{Analysis, Use};
use super::form::{LaneForm, split_subscripts};
use crate::dependence::Place;
use crate::op::Type;
use crate::{Access, Index, RegisterTile, Subscript};
use conure_polyhedra::Result;
use indexmap::{IndexMap, IndexSet};

/// The contiguous loads that no store of the tile affects.
#[derive(Clone, Debug, Default)]
pub struct Neighbours {
    /// Each holds those that lie in one row of an array, a constant apart.
    pub lines: Vec<Line>,
}

/// Loads from one row of an array.
#[derive(Clone, Debug)]
pub struct Line {
    /// The type of an element.
    pub ty: Type,
    /// By rising offset. There is at least one.
    pub reads: Vec<Read>,
}

/// A load in one row of the tile.
#[derive(Clone, Copy, Debug)]
pub struct Read {
    /// Its node.
    pub place: Place,
    /// The row of the tile.
    pub row: u32,
    /// The constant of its last subscript.
    pub offset: i64,
}

/// A vector that an iteration loads when it first needs it.
#[derive(Clone, Copy, Debug)]
pub struct VectorLoad {
    /// Equal for the loads that give the same vector.
    pub key: VectorKey,
    /// The load that it is a part of.
    pub read: Read,
    /// The lane of that load at which it starts.
    pub first_lane: u32,
}

/// Names a loaded vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorKey {
    line: usize,
    offset: i64,
}

/// Where one vector of a load comes from.
#[derive(Clone, Debug)]
pub enum Source {
    /// From memory, as it is.
    Loaded(VectorLoad),
    /// From these lanes of two vectors, whose lanes are numbered through.
    Shuffled([VectorLoad; 2], Vec<u32>),
}

impl Neighbours {
    pub(super) fn new(tile: &Analysis) -> Result<Neighbours> {
        let (mut families, mut lines) = (IndexSet::new(), IndexMap::new());
        for Use { place, access, ty, .. } in unchanged_contiguous_loads(tile)? {
            let Some((shared, offsets)) = split_subscripts(access, tile.row) else { continue };
            let Some((last, outer)) = offsets.split_last().filter(|(last, _)| last.by_lane == 1) else { continue };
            let (family, _) = families.insert_full((access.array, ty, shared));
            for row in 0..tile.shape.rows {
                let outer: Vec<i64> = outer.iter().map(|offset| offset.at(row, 0)).collect();
                let line = lines.entry((family, outer)).or_insert(Line { ty, reads: Vec::new() });
                line.reads.push(Read { place, row, offset: last.at(row, 0) });
            }
        }
        let mut lines: Vec<Line> = lines.into_values().collect();
        for line in &mut lines {
            line.reads.sort_by_key(|read| read.offset);
        }
        Ok(Neighbours { lines })
    }

    fn find(&self, place: Place, row: u32) -> Option<(usize, Read)> {
        self.lines.iter().enumerate().find_map(|(index, line)| {
            Some((index, *line.reads.iter().find(|read| read.place == place && read.row == row)?))
        })
    }

    pub(super) fn contains(&self, place: Place) -> bool {
        self.find(place, 0).is_some()
    }

    /// The source of one vector in one row, for a load whose form is [`Neighbour`](super::VectorForm::Neighbour).
    pub fn source(&self, shape: RegisterTile, place: Place, row: u32, vector: u32) -> Source {
        let (line, read) = self.find(place, row).expect("a neighbour lies on a line");
        let load = |read: Read, vector: u32| {
            let first_lane = vector * shape.width;
            VectorLoad { key: VectorKey { line, offset: read.offset + i64::from(first_lane) }, read, first_lane }
        };
        let Line { ty, reads } = &self.lines[line];
        let (lowest, highest) = (reads[0], reads[reads.len() - 1]);
        let (shift, span) = (read.offset - lowest.offset, highest.offset - lowest.offset);
        let (width, is_last) = (i64::from(shape.width), vector + 1 == shape.vectors);
        let is_end = shift == 0 || (is_last && shift == span);
        if is_end || !shape.shuffles_neighbours(*ty) || span > width {
            return Source::Loaded(load(read, vector));
        }
        let (second, start) = if is_last { (load(highest, vector), span) } else { (load(lowest, vector + 1), width) };
        let lanes = (shift..shift + width).map(|at| if at < width { at } else { width + at - start });
        Source::Shuffled([load(lowest, vector), second], lanes.map(|lane| lane as u32).collect())
    }
}

fn unchanged_contiguous_loads<'a>(tile: &Analysis<'a>) -> Result<Vec<Use<'a>>> {
    let is_candidate = |load: &Use| {
        !load.is_store
            && load.always
            && load.access.span == 1
            && !tile.is_invariant(load.access)
            && tile.lane_form(load.access, load.ty) == LaneForm::Contiguous
    };
    let (mut unchanged, mut known) = (Vec::new(), IndexMap::new());
    for load in tile.uses().filter(is_candidate) {
        let mut is_unchanged = true;
        for store in tile.uses().filter(|store| store.is_store && store.access.array == load.access.array) {
            is_unchanged &= match buffer(tile, load.access).zip(buffer(tile, store.access)) {
                None => false,
                Some(pair) if known.contains_key(&pair) => known[&pair],
                Some(pair) => *known.entry(pair).or_insert(always_differ(tile, pair.0, pair.1)?),
            };
        }
        if is_unchanged {
            unchanged.push(load);
        }
    }
    Ok(unchanged)
}

/// The first subscript, if it stays the same throughout the tile. Swapped buffers are one array, and it tells them apart.
fn buffer<'a>(tile: &Analysis, access: &'a Access) -> Option<&'a Index> {
    let Subscript::Index(index) = access.subscripts.first()? else { return None };
    (!(tile.outer..=tile.lane()).any(|dim| index.involves_dim(dim))).then_some(index)
}

fn always_differ(tile: &Analysis, left: &Index, right: &Index) -> Result<bool> {
    if left == right {
        return Ok(false);
    }
    let tuple = tile.known_outside.tuple();
    left.to_pw_aff(tuple)?.eq_set(&right.to_pw_aff(tuple)?)?.is_disjoint(tile.known_outside)
}
