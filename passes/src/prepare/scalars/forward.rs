//! Operand forwarding: replaces the load of a scalar or a temporary array by a reload from an array that holds its value,
//! or by a copy of the operations that computed it. Needs and keeps exact values.

use super::zone::{Origin, Values, Zones};
use super::{Change, Changes};
use crate::edit;
use conure_polyhedra::{Aff, Map, PwAff, Result, Set};
use conure_scop_model::dependence::Place;
use conure_scop_model::op::{Binary, Intrinsic, Op};
use conure_scop_model::{Access, Body, Index, Node, NodeId, NodeKind, Scop, Subscript};
use cranelift_entity::SecondaryMap;
use indexmap::{IndexMap, IndexSet};

/// The most operations that are copied for one use.
const MAX_OPERATIONS: usize = 12;
/// The most elements that are tried for one use.
const MAX_CANDIDATES: usize = 6;
/// The most parts of a temporary that may each be a copy of another part of an array.
const MAX_CASES: usize = 3;
/// A copied tree may have only array loads as leaves, so each round can enable the next.
const MAX_ROUNDS: usize = 4;

/// Removes loads of scalars and temporaries.
pub fn forward(scop: &mut Scop) -> Result<Changes> {
    let mut changes = Changes::default();
    super::choices::split_choices(scop)?;
    for round in 0..MAX_ROUNDS {
        let zones = Zones::new(scop);
        let mut replacements = IndexMap::new();
        for (place, access) in scop.accesses() {
            let is_scalar = scop.arrays[access.array].is_scalar();
            let is_temporary = !scop.is_visible(access.array) && scop.is_written(access.array);
            if !scop[place].is_load()
                || scop[place].when.is_some()
                || !(is_scalar || is_temporary)
                || !zones.can_follow(access)
            {
                continue;
            }
            let tree = match (is_scalar, round) {
                (true, 0) => reload(&zones, place)?,
                (true, _) => None,
                (false, _) => copied(&zones, place, access)?,
            };
            // An element of an array that is read in several places would be computed as often.
            let may_recompute = is_scalar || is_read_once(&zones, place, access)?;
            let tree = if tree.is_none() && may_recompute { recompute(&zones, place, access)? } else { tree };
            replacements.extend(tree.map(|tree| (place, tree)));
        }
        if replacements.is_empty() {
            break;
        }
        replacements.values().for_each(|tree| count(tree, &mut changes));
        replace_loads(scop, &replacements);
    }
    super::chains::join_chains(scop)?.iter().for_each(|tree| count(tree, &mut changes));
    Ok(changes)
}

fn count(tree: &Body, changes: &mut Changes) {
    changes.add(Change::ForwardedTree, 1);
    for node in tree.values() {
        match node.kind {
            NodeKind::Load(_) => changes.add(Change::ForwardedLoad, 1),
            NodeKind::Apply(..) => changes.add(Change::CopiedInstruction, 1),
            NodeKind::Invariant(_) => changes.add(Change::CopiedReadOnly, 1),
            _ => {}
        }
    }
}

pub(super) fn replace_loads(scop: &mut Scop, trees: &IndexMap<Place, Body>) {
    for (index, statement) in scop.statements.iter_mut().enumerate() {
        statement.body = splice(&statement.body, |node| trees.get(&Place { statement: index, node }));
    }
}

/// Replaces nodes by trees, whose last node gives the value.
fn splice<'a>(body: &Body, tree_for: impl Fn(NodeId) -> Option<&'a Body>) -> Body {
    let mut spliced = Body::new();
    let mut renamed: SecondaryMap<NodeId, Option<NodeId>> = SecondaryMap::new();
    for (id, node) in body {
        renamed[id] = match tree_for(id).and_then(|tree| Some((tree, tree.last()?.0))) {
            Some((tree, root)) => edit::copy_slice(tree, [root], &mut spliced)[root],
            None => {
                let mut node = node.clone();
                node.map_inputs(|input| renamed[input].unwrap_or(input));
                Some(spliced.push(node))
            }
        };
    }
    spliced
}

/// One node that gives the load's value: a constant, or a load from an array.
fn reload(zones: &Zones, place: Place) -> Result<Option<Body>> {
    let (load, values) = (&zones.scop[place], zones.of_node(place)?);
    let only = |kind| Some(Body::from_iter([Node { kind, ..load.clone() }]));
    match values.0.keys().collect::<Vec<_>>()[..] {
        [&Origin::Constant(_, bits)] => return Ok(only(NodeKind::Constant(bits))),
        [&Origin::Invariant(id)] => return Ok(only(NodeKind::Invariant(id))),
        _ => {}
    }
    for access in holders(zones, place, &values)?.into_iter().take(MAX_CANDIDATES) {
        if zones.holds(place, &access, load.ty, &values)? {
            return Ok(only(NodeKind::Load(access)));
        }
    }
    Ok(None)
}

/// Accesses that would name, for some instances, an element that has had the value.
fn holders(zones: &Zones, place: Place, values: &Values) -> Result<IndexSet<Access>> {
    let scop = zones.scop;
    let mut found = IndexSet::new();
    let mut propose = |like: &Access, elements: &Map| -> Result<()> {
        let pieces = if elements.is_single_valued()? { elements.lexmin_pieces()? } else { Vec::new() };
        let affine = pieces.into_iter().map(|(_, affs)| affs).filter(|affs| {
            !affs.iter().any(Aff::has_floors)
                || like.affs().is_some_and(|known| known.iter().any(|aff| aff.has_floors()))
        });
        found.extend(affine.map(|affs| Access::new(like.array, affs, alignment(scop, like))));
        Ok(())
    };
    for (other, access) in
        scop.accesses().filter(|(_, access)| !scop.arrays[access.array].is_scalar() && zones.can_follow(access))
    {
        let statement = &scop.statements[other.statement];
        let NodeKind::Store(_, stored) = scop[other].kind else { continue };
        let may_match = statement.body[stored].is_load()
            || values.0.contains_key(&Origin::Computed(Place { node: stored, ..other }));
        if may_match && statement.body[stored].ty == scop[place].ty {
            for (origin, theirs) in &zones.of_node(other)?.0 {
                if let (Origin::Computed(_), Some(ours)) = (origin, values.0.get(origin)) {
                    let elements = statement.elements(access, &scop.arrays[access.array])?;
                    propose(access, &ours.apply_range(&theirs.reverse())?.apply_range(&elements)?)?;
                }
            }
        }
    }
    for (origin, elements) in &values.0 {
        let Origin::Initial(array, _) = *origin else { continue };
        if !scop.arrays[array].is_scalar()
            && let Some((_, like)) = scop.accesses_to(array).next()
        {
            propose(like, elements)?;
        }
    }
    Ok(found)
}

/// Whether a load is the only one of its array, and reads no value twice.
fn is_read_once(zones: &Zones, place: Place, element: &Access) -> Result<bool> {
    if zones.scop.accesses_to(element.array).any(|(other, _)| other != place && zones.scop[other].is_load()) {
        return Ok(false);
    }
    match &zones.dataflow.sources(place, element)?.stores[..] {
        [(_, relation)] => relation.is_injective(),
        _ => Ok(false),
    }
}

/// A load from the array that a temporary is a copy of, as the results of `spread` and `cshift` are.
fn copied(zones: &Zones, place: Place, element: &Access) -> Result<Option<Body>> {
    let (scop, reader) = (zones.scop, &zones.scop.statements[place.statement]);
    let (sources, mut pieces, mut like) = (zones.dataflow.sources(place, element)?, Vec::new(), None::<&Access>);
    for (store, relation) in &sources.stores {
        let value = &scop[Place { node: scop[*store].inputs()[0], ..*store }];
        let Some((source, affs)) = value.access().and_then(|source| Some((source, source.affs()?))) else {
            return Ok(None);
        };
        if !scop.is_visible(source.array) || like.get_or_insert(source).array != source.array {
            return Ok(None);
        }
        for (instances, counters) in edit::affine_pieces(relation)? {
            pieces.push((instances, affs.iter().map(|aff| aff.substitute(&counters)).collect::<Vec<Aff>>()));
        }
    }
    let Some(like) = like.filter(|_| pieces.len() <= MAX_CASES) else { return Ok(None) };
    let mut access = Access { align: alignment(scop, like), ..like.clone() };
    for (dim, subscript) in access.subscripts.iter_mut().enumerate() {
        let cases: Vec<(Set, Aff)> =
            pieces.iter().map(|(instances, affs)| (instances.clone(), affs[dim].clone())).collect();
        *subscript = Subscript::Index(match cases.iter().all(|case| case.1 == cases[0].1) {
            true => cases[0].1.clone().into(),
            false => {
                let known = reader.domain.intersect_params(&scop.context)?;
                Index::from_pw_aff(&PwAff::from_pieces(reader.tuple().clone(), cases)?, &known)?
            }
        });
    }
    let is_same = zones.holds(place, &access, scop[place].ty, &*zones.of_node(place)?)?;
    Ok(is_same.then(|| Body::from_iter([Node { kind: NodeKind::Load(access), ..scop[place].clone() }])))
}

/// An alignment that every accessed element of the array has.
pub(crate) fn alignment(scop: &Scop, like: &Access) -> u32 {
    scop.accesses_to(like.array).map(|(_, access)| access.align).min().unwrap_or(1)
}

/// A copy of the operations behind the load, if one store feeds it and their operands are at hand.
pub(super) fn recompute(zones: &Zones, place: Place, scalar: &Access) -> Result<Option<Body>> {
    let scop = zones.scop;
    let sources = zones.dataflow.sources(place, scalar)?;
    let [(store, relation)] = &sources.stores[..] else { return Ok(None) };
    let NodeKind::Store(_, root) = scop[*store].kind else { return Ok(None) };
    let body = &scop.statements[store.statement].body;
    let needed = edit::slice(body, [root]);
    let nodes = || body.iter().filter(|(id, _)| needed.contains(*id));
    let operations = nodes().filter(|(_, node)| matches!(node.kind, NodeKind::Apply(..))).count();
    if operations > MAX_OPERATIONS
        || !nodes().all(|(_, node)| is_copyable(zones, node))
        || !sources.initial.intersect_params(&scop.context)?.is_empty()?
    {
        return Ok(None);
    }
    let Some(instance) = edit::as_function(relation)? else { return Ok(None) };
    let mut tree = Body::new();
    let renamed = edit::copy_slice(body, [root], &mut tree);
    edit::substitute(&mut tree, &instance);
    for (id, node) in nodes() {
        let Some(access) = renamed[id].and_then(|copy| tree[copy].access()) else { continue };
        let values = || zones.of_node(Place { node: id, ..*store })?.through(relation);
        if scop.is_written(access.array) && !zones.holds(place, access, node.ty, &values()?)? {
            return Ok(None);
        }
    }
    Ok(Some(tree))
}

fn is_copyable(zones: &Zones, node: &Node) -> bool {
    node.when.is_none()
        && match &node.kind {
            NodeKind::Load(access) => !zones.scop.arrays[access.array].is_scalar() && zones.can_follow(access),
            NodeKind::Apply(op, ..) => {
                let is_dear =
                    matches!(op, Op::Binary(Binary::FDiv) | Op::Intrinsic(Intrinsic::Sqrt) | Op::Opaque { .. });
                op.is_speculatable() && !is_dear && *op != Op::Freeze
            }
            _ => true,
        }
}
