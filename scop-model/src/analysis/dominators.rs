//! Dominator trees of graphs whose nodes are numbered from zero.

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};

pub(crate) struct Dominators {
    order: Vec<usize>,
    parent: Vec<Option<usize>>,
    depth: Vec<usize>,
    /// The positions that each node's subtree takes in a pre-order walk of the tree.
    subtree: Vec<std::ops::Range<usize>>,
}

impl Dominators {
    pub fn new(count: usize, root: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Dominators {
        let mut graph = DiGraph::<(), (), usize>::with_capacity(count, 2 * count);
        (0..count).for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(edges);
        let start = NodeIndex::new(root);
        let mut order: Vec<usize> = DfsPostOrder::new(&graph, start).iter(&graph).map(NodeIndex::index).collect();
        order.reverse();
        let tree = simple_fast(&graph, start);
        let parent: Vec<_> = graph.node_indices().map(|n| tree.immediate_dominator(n).map(NodeIndex::index)).collect();

        let (mut size, mut depth, mut subtree) = (vec![1; count], vec![0; count], vec![0..0; count]);
        let children = || order.iter().filter_map(|&node| Some((node, parent[node]?)));
        children().rev().for_each(|(node, above)| size[above] += size[node]);
        subtree[root] = 0..1;
        for (node, above) in children() {
            let first = subtree[above].end;
            subtree[above].end += size[node];
            (subtree[node], depth[node]) = (first..first + 1, depth[above] + 1);
        }
        Dominators { order, parent, depth, subtree }
    }

    /// The nodes that the root reaches, in reverse post-order.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    pub fn root(&self) -> usize {
        self.order[0]
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        self.parent[node]
    }

    pub fn depth(&self, node: usize) -> usize {
        self.depth[node]
    }

    /// Whether the root reaches `below`, and only through `above`. A node dominates itself.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        !self.subtree[below].is_empty() && self.subtree[above].contains(&self.subtree[below].start)
    }
}

#[cfg(test)]
mod tests {
    use super::Dominators;
    use proptest::prelude::*;

    fn reaches(edges: &[(usize, usize)], target: usize, avoiding: Option<usize>) -> bool {
        let mut seen: Vec<usize> = (avoiding != Some(0)).then_some(0).into_iter().collect();
        while let Some(edge) =
            edges.iter().find(|e| seen.contains(&e.0) && !seen.contains(&e.1) && Some(e.1) != avoiding)
        {
            seen.push(edge.1);
        }
        seen.contains(&target)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_dominator_lies_on_every_path(edges in prop::collection::vec((0..8usize, 0..8usize), 0..16)) {
            let dominators = Dominators::new(8, 0, edges.iter().copied());
            for (above, below) in (0..64).map(|pair| (pair / 8, pair % 8)) {
                let expected = reaches(&edges, below, None) && !reaches(&edges, below, Some(above));
                prop_assert_eq!(dominators.dominates(above, below), expected);
            }
        }
    }
}
