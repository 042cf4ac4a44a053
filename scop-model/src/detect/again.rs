//! Further models of a region that has been modelled once: under another guess, or of the nests inside it.

use super::{DetectOptions, Search};
use crate::analysis::ControlFlow;
use crate::ir::Function;
use crate::model::Guess;
use crate::{Scop, Site};

/// The model of a site under one of the [other guesses](crate::Provenance::other_guesses), if it has one.
pub fn remodel(function: &Function, options: &DetectOptions, site: &Site, guess: Guess) -> Option<(Scop, Site)> {
    let flow = ControlFlow::new(function);
    let mut search = Search { guess, ..Search::new(function, &flow, options) };
    let scop = search.attempt(site).ok()?;
    search.take(scop, site.clone());
    search.scops.pop()
}

/// The largest SCoPs inside the outermost loops of a site. What those loops change is fixed for them, so they may gain where
/// the whole does not.
pub fn detect_inside(function: &Function, options: &DetectOptions, whole: &Site) -> Vec<(Scop, Site)> {
    let flow = ControlFlow::new(function);
    let mut search = Search::new(function, &flow, options);
    search.bar_effects();
    let depth = |block| flow.cycles_around(block).count();
    let outside =
        whole.blocks.iter().filter(|&&block| flow.cycle_headed_by(block).is_some()).map(|&it| depth(it)).min();
    for &block in &flow.order {
        let is_outermost = flow.cycle_headed_by(block).is_some() && Some(depth(block)) == outside;
        search.is_barred[block] |= is_outermost || !whole.blocks.contains(&block);
    }
    whole.blocks.iter().for_each(|&entry| search.start_at(entry));
    search.scops
}
