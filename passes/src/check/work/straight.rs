//! Finds what LLVM vectorizes in straight code, such as the body of a loop that it has unrolled.
//!
//! Nodes are *isomorphic* if they apply the same operations to neighbouring elements. Where several stores are, all
//! that leads to them shares vectors (Larsen and Amarasinghe, "Exploiting superword level parallelism", 2000).

use super::price::are_neighbours;
use conure_scop_model::op::{Op, Type};
use conure_scop_model::{Access, Body, NodeKind, Scop};
use cranelift_entity::EntityRef;
use indexmap::IndexMap;

/// What isomorphic nodes have in common, beside their type and the classes of their inputs.
#[derive(PartialEq, Eq, Hash)]
enum Head {
    Leaf,
    Apply(Op),
    /// By the first of the accesses that it neighbours; `None` for a scalar or a computed subscript.
    Load(Option<usize>),
    Store(Option<usize>),
}

/// Whether a body loads an element of memory again after a store. LLVM has then failed to tell the two apart, and keeps their order.
fn reloads(scop: &Scop, body: &Body) -> bool {
    let (mut loaded, mut before_store) = (Vec::<&Access>::new(), 0);
    for node in body.values() {
        let Some(access) = node.access().filter(|access| scop.arrays[access.array].is_memory()) else { continue };
        if node.is_store() {
            before_store = loaded.len();
        } else if loaded[..before_store].iter().any(|earlier| earlier.is_same_element(access)) {
            return true;
        } else {
            loaded.push(access);
        }
    }
    false
}

/// For each node of these bodies, which run one after the other: the nodes that share its instruction.
pub(super) fn sharers(scop: &Scop, bodies: &[&Body], vector_bytes: u32) -> Vec<Vec<f64>> {
    if bodies.iter().any(|body| reloads(scop, body)) {
        return bodies.iter().map(|body| vec![1.0; body.len()]).collect();
    }
    let mut rows: Vec<&Access> = Vec::new();
    let mut counts = IndexMap::<(Head, Type, Vec<usize>), u32>::new();
    let mut classes = Vec::new();
    for body in bodies {
        let mut of_nodes: Vec<usize> = Vec::new();
        for node in body.values() {
            let row = node.access().filter(|access| !scop.arrays[access.array].is_scalar() && access.is_exact());
            let row = row.map(|access| {
                rows.iter().position(|known| are_neighbours(known, access)).unwrap_or_else(|| {
                    rows.push(access);
                    rows.len() - 1
                })
            });
            let head = match node.kind {
                NodeKind::Apply(op, ..) => Head::Apply(op),
                NodeKind::Load(_) => Head::Load(row),
                NodeKind::Store(..) => Head::Store(row),
                _ => Head::Leaf,
            };
            let inputs = node.inputs().iter().map(|input| of_nodes[input.index()]).collect();
            let entry = counts.entry((head, node.moved_type(body), inputs));
            of_nodes.push(entry.index());
            *entry.or_default() += 1;
        }
        classes.push(of_nodes);
    }

    // Copies between scalars are no instructions, and so seed no vectors.
    let is_computed = |class: usize| counts.get_index(class).is_some_and(|(key, _)| matches!(key.0, Head::Apply(_)));
    let is_seed = |(head, _, inputs): &(Head, Type, Vec<usize>)| match head {
        Head::Store(row) => row.is_some() || is_computed(inputs[0]),
        _ => false,
    };
    let seeds = counts.iter().filter(|(key, _)| is_seed(key));
    let width = seeds.map(|((_, ty, _), &count)| count.min(vector_bytes / ty.bytes().max(1))).max().unwrap_or(1).max(1);
    classes.iter().map(|of_nodes| of_nodes.iter().map(|&class| f64::from(counts[class].min(width))).collect()).collect()
}
