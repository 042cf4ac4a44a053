//! Strongly connected components, in a stable order.

use petgraph::graph::DiGraph;

/// The components of a graph, each sorted. A component comes after those with an edge into it, and
/// otherwise the one with the smallest node comes first.
pub(crate) fn components(graph: &DiGraph<(), ()>) -> Vec<Vec<usize>> {
    let mut remaining: Vec<Vec<usize>> = petgraph::algo::tarjan_scc(graph)
        .into_iter()
        .map(|nodes| nodes.into_iter().map(|node| node.index()).collect())
        .collect();
    remaining.iter_mut().for_each(|component| component.sort_unstable());
    remaining.sort_unstable();
    let mut is_placed = vec![false; graph.node_count()];
    let mut ordered = Vec::new();
    while !remaining.is_empty() {
        let is_ready = |component: &Vec<usize>| {
            let mut sources =
                component.iter().flat_map(|&node| graph.neighbors_directed((node as u32).into(), petgraph::Incoming));
            sources.all(|source| is_placed[source.index()] || component.contains(&source.index()))
        };
        let next = remaining.remove(remaining.iter().position(is_ready).expect("components form no cycle"));
        next.iter().for_each(|&node| is_placed[node] = true);
        ordered.push(next);
    }
    ordered
}
