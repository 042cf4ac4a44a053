//! The walk that control flow and data flow share.

use indexmap::IndexSet;
use std::hash::Hash;

/// The `starts` and all that `next` leads to from them, in breadth-first order.
pub fn reachable<T: Copy + Eq + Hash, I: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> I,
) -> IndexSet<T> {
    let (mut reached, mut position) = (IndexSet::from_iter(starts), 0);
    while let Some(&item) = reached.get_index(position) {
        reached.extend(next(item));
        position += 1;
    }
    reached
}
