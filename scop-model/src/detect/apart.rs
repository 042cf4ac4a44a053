//! Models the nests of a SCoP apart, so that each has its own guard.

use super::{DetectOptions, Search, region};
use crate::analysis::ControlFlow;
use crate::ir::{BlockId, Function, Terminator};
use crate::{Scop, Site};

/// The regions that are tried for one group.
const ATTEMPTS: usize = 3;

/// Gives each group of outermost loops in `whole` the smallest region that can be modelled. One that has none, as where it
/// starts right at the end of the last, joins its neighbour. There is no answer if that leaves one group. A loop goes by its header,
/// and the groups and their loops come in program order.
pub fn detect_apart(
    function: &Function,
    options: &DetectOptions,
    whole: &Site,
    groups: &[Vec<BlockId>],
) -> Option<Vec<(Scop, Site)>> {
    let flow = ControlFlow::new(function);
    let mut groups = groups.to_vec();
    loop {
        let mut search = Search::new(function, &flow, options);
        let Some(failed) = groups.iter().position(|group| !search.take_group(whole, group)) else {
            return Some(search.scops);
        };
        if groups.len() <= 2 {
            return None;
        }
        let later = groups.remove(failed.max(1));
        groups[failed.max(1) - 1].extend(later);
    }
}

impl Search<'_> {
    /// Returns whether the group has a region.
    fn take_group(&mut self, whole: &Site, group: &[BlockId]) -> bool {
        let sites: Vec<Site> = self.around(whole, group).take(ATTEMPTS).collect();
        let found = sites.into_iter().find_map(|site| Some((self.attempt(&site).ok()?, site)));
        found.map(|(scop, site)| self.take(scop, site)).is_some()
    }

    /// The regions within `whole` that hold a group, the nearest start first.
    fn around(&self, whole: &Site, group: &[BlockId]) -> impl Iterator<Item = Site> {
        let flow = self.flow;
        let is_outside = |block: BlockId| !whole.blocks.contains(&block) || self.is_taken[block];
        let is_start = move |&&entry: &&BlockId| {
            let is_before = group.iter().all(|&header| entry != header && flow.dominates(entry, header));
            is_before
                && !self.is_taken[entry]
                && !matches!(self.function.blocks[entry].terminator, Terminator::Indirect { .. })
        };
        let entries = whole.blocks.iter().rev().chain([&whole.entry]).filter(is_start);
        entries.filter_map(move |&entry| {
            let successors = &flow.successors[entry];
            let is_whole = successors.len() == self.function.blocks[entry].terminator.successors().len();
            let edge = successors.iter().copied().find(|&first| first == group[0]);
            let mut sites = edge
                .map(Some)
                .into_iter()
                .chain(is_whole.then_some(None))
                .flat_map(|first| region::candidates(flow, entry, first, is_outside));
            sites.find(|site| group.iter().all(|header| site.blocks.contains(header)))
        })
    }
}
