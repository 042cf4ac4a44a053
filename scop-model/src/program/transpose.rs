//! Finds the blocks that a full tile transposes in registers, so that it needs no gathers or scatters.
//!
//! Take `A[8a + l][8c + r]`, for lane `l` and row `r`. The lanes of a row lie far apart, but the rows of a lane are
//! adjacent. So each lane is moved as one vector, and shuffles transpose the block. Stores are deferred until the
//! iteration ends. Until then a table holds the value of each element, and that also serves the loads of neighbouring
//! elements, as in a stencil or a recurrence.

use super::analysis::Analysis;
use super::form::{Offset, split_subscripts};
use super::promotion::Promoted;
use crate::dependence::Place;
use crate::op::Type;
use crate::{Access, RegisterTile};
use indexmap::IndexSet;

/// Loading a block costs about as much as loading so many rows element by element.
const BLOCK_COST_IN_ROWS: usize = 2;

/// The accesses that go through the table of one iteration.
#[derive(Clone, Debug, Default)]
pub struct TransposedBlocks {
    /// In the order in which a row runs them.
    pub accesses: Vec<Transposed>,
    /// The accesses whose whole blocks enter the table before the first row. Other elements do when they are needed.
    pub preloaded: Vec<usize>,
}

/// An access whose rows are adjacent in memory.
#[derive(Clone, Debug)]
pub struct Transposed {
    /// Its node.
    pub place: Place,
    /// The node's access.
    pub access: Access,
    /// The type of an element.
    pub ty: Type,
    /// Whether it stores.
    pub is_store: bool,
    /// Whether later rows lie at lower addresses.
    pub is_descending: bool,
    /// The number of its [family](split_subscripts).
    pub family: usize,
    /// One for each subscript.
    pub offsets: Vec<Offset>,
}

/// Names an element in the table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ElementKey {
    family: usize,
    offsets: Vec<i64>,
}

impl Transposed {
    /// The element that it touches in one row and lane.
    pub fn key(&self, row: u32, lane: u32) -> ElementKey {
        ElementKey { family: self.family, offsets: self.offsets.iter().map(|offset| offset.at(row, lane)).collect() }
    }

    /// Which of `rows` rows lies `position` elements above the lowest.
    pub fn row_at(&self, position: u32, rows: u32) -> u32 {
        if self.is_descending { rows - 1 - position } else { position }
    }

    fn keys(&self, shape: RegisterTile) -> impl Iterator<Item = ElementKey> {
        (0..shape.rows).flat_map(move |row| (0..shape.lanes()).map(move |lane| self.key(row, lane)))
    }
}

impl TransposedBlocks {
    /// Leaves out the elements that are `promoted` across the tile's loops.
    pub(super) fn new(tile: &Analysis, promoted: &[Promoted]) -> TransposedBlocks {
        let accesses = transposed_accesses(tile, promoted);
        TransposedBlocks { preloaded: blocks_worth_loading(&accesses, tile.shape), accesses }
    }
}

fn transposed_accesses(tile: &Analysis, promoted: &[Promoted]) -> Vec<Transposed> {
    let (mut transposed, mut families) = (Vec::new(), IndexSet::new());
    let (mut written, mut bypassing) = (IndexSet::new(), IndexSet::new());
    for member in tile.uses().filter(|member| !promoted.iter().any(|promoted| promoted.holds(member.access))) {
        let (place, access, ty, is_store) = (member.place, member.access, member.ty, member.is_store);
        if is_store {
            written.insert(access.array);
        }
        let (by_row, by_lane) = (tile.scop.step(access, tile.row), tile.scop.step(access, tile.lane()));
        if member.always
            && access.span == 1
            && tile.shape.transposes(by_row, by_lane, ty.bytes())
            && let Some((shared, offsets)) = split_subscripts(access, tile.row)
        {
            let (family, _) = families.insert_full((access.array, ty, shared));
            let is_descending = by_row < Some(0);
            transposed.push(Transposed { place, access: access.clone(), ty, is_store, is_descending, family, offsets });
        } else {
            bypassing.insert(access.array);
        }
    }
    // Stores may be deferred only if the table sees every access to their array, and can tell the elements apart.
    let is_tracked =
        |array| !bypassing.contains(&array) && families.iter().filter(|&&(other, ..)| other == array).count() == 1;
    transposed.retain(|Transposed { access, .. }| !written.contains(&access.array) || is_tracked(access.array));
    transposed
}

/// Picks the blocks that cover most of the elements from memory, one after another.
fn blocks_worth_loading(accesses: &[Transposed], shape: RegisterTile) -> Vec<usize> {
    let (mut wanted, mut chosen) = (loaded_before_stored(accesses, shape), Vec::new());
    loop {
        let covered = |load: &Transposed| load.keys(shape).filter(|key| wanted.contains(key)).count();
        let loads = accesses.iter().enumerate().filter(|(_, access)| !access.is_store);
        match loads.map(|(index, load)| (covered(load), index)).max() {
            Some((count, index)) if count >= BLOCK_COST_IN_ROWS * shape.lanes() as usize => {
                for key in accesses[index].keys(shape) {
                    wanted.swap_remove(&key);
                }
                chosen.push(index);
            }
            _ => return chosen,
        }
    }
}

fn loaded_before_stored(accesses: &[Transposed], shape: RegisterTile) -> IndexSet<ElementKey> {
    let (mut stored, mut loaded) = (IndexSet::new(), IndexSet::new());
    for row in 0..shape.rows {
        for access in accesses {
            let keys = (0..shape.lanes()).map(|lane| access.key(row, lane));
            if access.is_store {
                stored.extend(keys);
            } else {
                loaded.extend(keys.filter(|key| !stored.contains(key)));
            }
        }
    }
    loaded
}
