//! The candidate regions that start at one place.

use crate::Site;
use crate::analysis::ControlFlow;
use crate::ir::BlockId;
use crate::model::reason::Limit;
use std::collections::HashSet;

/// The regions that start with the terminator of `entry`, or with its edge to `first`, smallest first.
///
/// Each ends at a post-dominator and holds more loops than the one before. There are none unless a loop
/// comes before the first post-dominator: straight-line code in front of a nest stays outside. They
/// stop short of any block that `is_barred`.
pub(super) fn candidates(
    flow: &ControlFlow,
    entry: BlockId,
    first: Option<BlockId>,
    is_barred: impl Fn(BlockId) -> bool,
) -> Vec<Site> {
    let mut pending = first.map_or_else(|| flow.successors[entry].to_vec(), |first| vec![first]);
    let (mut inside, mut blocks, mut sites) = (HashSet::new(), Vec::new(), Vec::new());
    let mut loops_so_far = 0;
    let exits = std::iter::successors(Some(first.unwrap_or(entry)), |&block| flow.post_dominator(block)).skip(1);
    for exit in exits {
        while let Some(block) = pending.pop() {
            if block == exit || !inside.insert(block) {
                continue;
            }
            if block == entry || is_barred(block) || Limit::Blocks.check(inside.len()).is_err() {
                return sites;
            }
            blocks.push(block);
            pending.extend(&flow.successors[block]);
        }
        pending.push(exit);
        let loops = blocks.iter().filter(|&&block| flow.cycle_headed_by(block).is_some()).count();
        let is_only_way_in = |cycle| {
            blocks.is_empty() || flow.predecessors[exit].iter().filter(|&&from| !flow.contains(cycle, from)).count() > 1
        };
        if loops == 0
            && !flow.cycle_headed_by(exit).is_some_and(|cycle| !flow.contains(cycle, entry) && is_only_way_in(cycle))
        {
            break;
        }
        let is_entered_once = |&block: &BlockId| {
            let is_way_in = |from| from == entry && first.is_none_or(|first| first == block);
            flow.predecessors[block]
                .iter()
                .all(|&from| inside.contains(&from) || is_way_in(from) || flow.is_doomed[from])
        };
        if loops > loops_so_far && !inside.contains(&exit) && blocks.iter().all(is_entered_once) {
            blocks.sort_unstable_by_key(|&block| flow.rank[block]);
            sites.push(Site { entry, first, blocks: blocks.clone(), exit });
            loops_so_far = loops;
        }
    }
    sites
}
