//! Conditional validity, after Verdoolaege and Cohen, "Live-range reordering" (2016).
//!
//! A false dependence keeps two live ranges of an element apart. If each lies within one iteration of a band, they
//! stay apart in any order of the iterations, so the band need not respect it. The scheduler first leaves all such
//! dependences out. Those that its tree then breaks become validity pairs, and it tries again.

use super::Options;
use crate::schedule::{Band, Node};
use crate::{Result, UnionMap, UnionSet};

/// The disjuncts of the conditional validity pairs in which `root` breaks some pair.
pub(super) fn broken(root: &Node, domain: &UnionSet, options: &Options) -> Result<UnionMap> {
    let pairs = within(&options.conditional_validity, domain, domain)?;
    if pairs.is_plainly_empty() {
        return Ok(pairs);
    }
    let ranges = within(&options.condition, domain, domain)?;
    let mut walk = Walk { ranges: &ranges, broken: UnionMap::new() };
    walk.descend(root, &pairs.subtract(&domain.identity())?, &ranges)?;
    let mut disjuncts = UnionMap::new();
    for part in pairs.iter().flat_map(|map| map.disjuncts()) {
        if !walk.broken.is_disjoint(&part.clone().into())? {
            disjuncts.insert(part)?;
        }
    }
    disjuncts.subtract(&domain.identity())
}

fn within(pairs: &UnionMap, sources: &UnionSet, sinks: &UnionSet) -> Result<UnionMap> {
    pairs.intersect_domain(sources)?.intersect_range(sinks)
}

struct Walk<'a> {
    ranges: &'a UnionMap,
    broken: UnionMap,
}

impl Walk<'_> {
    /// `pairs` and the `local` live ranges are those that the nodes above leave tied.
    fn descend(&mut self, node: &Node, pairs: &UnionMap, local: &UnionMap) -> Result<()> {
        match node {
            Node::Band(band, child) => self.band(band, child, pairs, local),
            Node::Sequence(branches) | Node::Set(branches) => {
                let mut earlier = UnionSet::new();
                for branch in branches {
                    let own = &branch.filter;
                    self.add(&within(pairs, own, &earlier)?)?;
                    if let Node::Set(_) = node {
                        self.add(&within(pairs, &earlier, own)?)?;
                    }
                    self.descend(&branch.node, &within(pairs, own, own)?, &within(local, own, own)?)?;
                    earlier = earlier.union(own)?;
                }
                Ok(())
            }
            // The scheduler makes no other node than a leaf.
            _ => self.add(pairs),
        }
    }

    fn band(&mut self, band: &Band, child: &Node, pairs: &UnionMap, local: &UnionMap) -> Result<()> {
        let (mut tied, mut local, mut reversed) = (pairs.clone(), local.clone(), UnionMap::new());
        for member in &band.members {
            let value = member.value.to_map()?;
            let same = value.apply_range(&value.reverse())?;
            reversed = reversed.union(&pairs.intersect(&value.lex_lt_map(&value)?.reverse())?)?;
            (tied, local) = (tied.intersect(&same)?, local.intersect(&same)?);
        }
        let long = self.ranges.subtract(&local)?;
        self.add(&reversed.intersect_domain(&long.range()?)?)?;
        self.add(&reversed.intersect_range(&long.domain()?)?)?;
        self.descend(child, &tied, &local)
    }

    fn add(&mut self, pairs: &UnionMap) -> Result<()> {
        self.broken = self.broken.union(pairs)?;
        Ok(())
    }
}
