//! Small edits of bodies and statements that several passes share.

use conure_polyhedra::{Aff, Constraint, Map, Result, Set, Tuple};
use conure_scop_model::op::Type;
use conure_scop_model::{Access, Body, Index, Loop, LoopId, Node, NodeId, NodeKind, Scop, Statement};
use cranelift_entity::{EntitySet, SecondaryMap};

/// The `roots` and every node that they use.
pub(crate) fn slice(body: &Body, roots: impl IntoIterator<Item = NodeId>) -> EntitySet<NodeId> {
    let mut needed = EntitySet::new();
    let mut pending: Vec<NodeId> = roots.into_iter().collect();
    while let Some(id) = pending.pop() {
        if needed.insert(id) {
            pending.extend(body[id].inputs());
        }
    }
    needed
}

/// Appends the `roots` of `from` and what they use to `to`. Gives each copied node's new id.
pub(crate) fn copy_slice(
    from: &Body,
    roots: impl IntoIterator<Item = NodeId>,
    to: &mut Body,
) -> SecondaryMap<NodeId, Option<NodeId>> {
    let needed = slice(from, roots);
    let mut renamed = SecondaryMap::<NodeId, Option<NodeId>>::new();
    for (id, node) in from.iter().filter(|(id, _)| needed.contains(*id)) {
        let mut node = node.clone();
        node.map_inputs(|input| renamed[input].unwrap_or(input));
        renamed[id] = Some(to.push(node));
    }
    renamed
}

/// A body of only the `roots` and what they use.
pub(crate) fn keep(body: &Body, roots: impl IntoIterator<Item = NodeId>) -> Body {
    let mut kept = Body::new();
    copy_slice(body, roots, &mut kept);
    kept
}

/// The nodes that a body runs for: its stores and effects.
pub(crate) fn roots(body: &Body) -> impl Iterator<Item = NodeId> {
    body.iter().filter(|(_, node)| node.is_store() || node.has_effect()).map(|(id, _)| id)
}

/// Replaces counter `i` by `dims[i]` throughout a body.
pub(crate) fn substitute(body: &mut Body, dims: &[Aff]) {
    body.values_mut().for_each(|node| node.map_indices(|index| index.substitute(dims)));
}

/// Replaces each function of the counters and parameters in a body.
pub(crate) fn map_affs(body: &mut Body, replace: impl Fn(&Aff) -> Aff) {
    let bound = |bound: &Constraint| Constraint { aff: replace(&bound.aff), ..*bound };
    let case = |(bounds, value): &(Vec<Constraint>, Aff)| (bounds.iter().map(bound).collect(), replace(value));
    for node in body.values_mut() {
        node.map_indices(|index| Index {
            cases: index.cases.iter().map(case).collect(),
            otherwise: replace(&index.otherwise),
        });
    }
}

/// Whether two accesses of one instance certainly touch different elements.
pub(crate) fn are_apart(a: &Access, b: &Access) -> bool {
    let differ = |(a, b): (&&Aff, &&Aff)| (*a - *b).as_constant().is_some_and(|gap| !gap.is_zero());
    let is_single = a.span == 1 && b.span == 1;
    a.array != b.array || (is_single && a.affs().zip(b.affs()).is_some_and(|(a, b)| a.iter().zip(&b).any(differ)))
}

/// Whether a statement touches an array whose dataflow is not exact. Such a statement keeps its
/// instances and accesses, as no one could tell that changing them keeps the values.
pub(crate) fn is_pinned(scop: &Scop, statement: &Statement) -> bool {
    statement.accesses().any(|(_, access)| !scop.has_exact_flow(access.array))
}

/// `base`, or it with the first suffix that no statement or array has.
pub(crate) fn fresh_name(scop: &Scop, base: &str) -> String {
    let is_taken = |name: &str| {
        scop.statements.iter().any(|statement| statement.name() == name)
            || scop.arrays.values().any(|array| &*array.name == name)
    };
    let mut candidates = std::iter::once(base.to_owned()).chain((1..).map(|suffix| format!("{base}_{suffix}")));
    candidates.find(|name| !is_taken(name)).expect("names are endless")
}

/// Inserts a statement at index `at`, in the loops of `like` and with a name derived from it.
pub(crate) fn insert(scop: &mut Scop, at: usize, like: &Statement, domain: &Set, body: Body) -> Result<()> {
    let domain = domain.with_tuple(Tuple::named(fresh_name(scop, like.name()), like.dims()))?;
    scop.statements.insert(at, Statement { domain, loops: like.loops.clone(), body });
    Ok(())
}

/// The counters `0..dims`.
pub(crate) fn counters(dims: usize) -> Vec<Aff> {
    (0..dims).map(Aff::dim).collect()
}

/// The affine function that a single-valued map is, if it is one.
pub(crate) fn as_function(map: &Map) -> Result<Option<Vec<Aff>>> {
    let domain = map.domain()?;
    for (_, affs) in map.lexmin_pieces()? {
        if map.is_subset(&Map::from_affs(&domain, map.range_tuple().clone(), &affs)?)? {
            return Ok(Some(affs));
        }
    }
    Ok(None)
}

/// A single-valued map as affine functions, each with its domain: just one, if there is one.
pub(crate) fn affine_pieces(map: &Map) -> Result<Vec<(Set, Vec<Aff>)>> {
    match as_function(map)? {
        Some(affs) => Ok(vec![(map.domain()?, affs)]),
        None => map.lexmin_pieces(),
    }
}

/// The body that copies one element.
pub(crate) fn copy_of(ty: Type, [from, to]: [Access; 2]) -> Body {
    let mut body = Body::new();
    let value = body.push(Node::new(NodeKind::Load(from), ty));
    body.push(Node::new(NodeKind::Store(to, value), Type::Void));
    body
}

/// Adds loops that copy on a `domain`, ahead of an outermost loop.
pub(crate) fn copy_ahead(scop: &mut Scop, nest: LoopId, domain: &Set, accesses: [Access; 2]) -> Result<()> {
    let first = scop.statements.iter().position(|it| it.loops.first() == Some(&nest)).expect("a loop has a statement");
    insert_copy(scop, first, domain, accesses)
}

/// Likewise, after it.
pub(crate) fn copy_after(scop: &mut Scop, nest: LoopId, domain: &Set, accesses: [Access; 2]) -> Result<()> {
    let last = scop.statements.iter().rposition(|it| it.loops.first() == Some(&nest)).expect("a loop has a statement");
    insert_copy(scop, last + 1, domain, accesses)
}

fn insert_copy(scop: &mut Scop, at: usize, domain: &Set, accesses: [Access; 2]) -> Result<()> {
    let body = copy_of(scop.arrays[accesses[0].array].element, accesses);
    let loops = (0..domain.dims()).map(|_| scop.loops.push(Loop::default())).collect();
    let domain = domain.with_tuple(Tuple::named(fresh_name(scop, "C"), domain.dims()))?;
    scop.statements.insert(at, Statement { domain, loops, body });
    Ok(())
}
