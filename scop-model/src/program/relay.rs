//! Values that one row of a tile stores and a later row updates, as in a sweep of rotations of neighbouring rows.
//!
//! Only the last store needs to reach memory. LLVM cannot tell, as rows of a run-time length might overlap for all it knows.

use super::analysis::{Analysis, Use};
use super::form::{LaneForm, Offset, split_subscripts};

/// An access of a full tile that reads what the iteration has stored from a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relay {
    /// Where its lanes lie in memory.
    pub form: LaneForm,
    /// The rows, from the first on, in which it is a store that a later row overwrites.
    pub overwritten_rows: u32,
    /// Along the subscript that the rows move.
    offset: Offset,
}

impl Relay {
    /// What tells its elements in one row from the others of its array.
    pub fn key(self, row: u32) -> i64 {
        self.offset.at(row, 0)
    }

    /// That of a use, if some store to its array is overwritten.
    pub(super) fn of(tile: &Analysis, member: &Use, form: LaneForm) -> Option<Relay> {
        let (shared, offsets) = split_subscripts(member.access, tile.row)?;
        let dim = offsets.iter().position(|offset| offset.by_row != 0 && offset.by_lane == 0)?;
        let is_steady = |(other, offset): (usize, &Offset)| other == dim || offset.by_row == 0;
        if !offsets.iter().enumerate().all(is_steady) || offsets.iter().all(|offset| offset.by_lane == 0) {
            return None;
        }
        let mut stored = Vec::new();
        for other in tile.uses().filter(|other| other.access.array == member.access.array) {
            let (their_shared, mut theirs) = split_subscripts(other.access, tile.row)?;
            let first = std::mem::replace(&mut theirs[dim].first, offsets[dim].first);
            let is_plain = other.always && other.access.span == 1 && other.ty == member.ty;
            if !is_plain || their_shared != shared || theirs != offsets {
                return None;
            }
            stored.extend(other.is_store.then_some(first));
        }
        let (offset, rows) = (offsets[dim], tile.shape.rows);
        let overwritten_rows = |first: i64| {
            let is_hit = |&ahead: &u32| stored.contains(&(first - offset.by_row * i64::from(ahead)));
            (1..rows).find(is_hit).map_or(0, |ahead| rows - ahead)
        };
        let own = if member.is_store { overwritten_rows(offset.first) } else { 0 };
        stored.iter().any(|&first| overwritten_rows(first) > 0).then_some(Relay { form, overwritten_rows: own, offset })
    }
}
