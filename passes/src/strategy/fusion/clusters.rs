//! Gathers the components of a group into clusters that can share a loop.

use super::sweep::{self, Sweep};
use crate::Action;
use crate::plan::{Group, Hyperplane, Piece, PieceId, Result, linear_part};
use crate::strategy::Site;
use crate::strategy::product::Product;
use conure_polyhedra::Aff;
use conure_scop_model::ArrayId;

/// The most rows by which a component may lag behind those before it.
const MAX_SHIFT: i64 = 16;
/// The most components that one cluster looks ahead.
const MAX_REACH: usize = 24;

/// Pieces that are planned together: one component, or several under a common loop.
pub(super) struct Cluster {
    pub members: Vec<PieceId>,
    pub strip: Option<Strip>,
}

/// The common loop of a cluster.
#[derive(Clone)]
pub(super) struct Strip {
    /// For each member.
    pub along: Hyperplane,
    pub size: u32,
    pub arrays: Vec<ArrayId>,
}

/// Fused components, and those that must move ahead of them.
struct Grown {
    hoisted: Vec<Vec<PieceId>>,
    members: Vec<PieceId>,
    strip: Strip,
}

/// The components of the site's group in a legal order, some of them fused. There are none where fusion is ruled out.
pub(super) fn find(site: &Site) -> Result<Vec<Cluster>> {
    let scope = &site.group.scope;
    if scope.is_cached || scope.is_fusion_done || scope.update_splits > 0 || !site.allows(Action::Fused) {
        return Ok(Vec::new());
    }
    let (mut waiting, mut clusters) = (site.group.components(), Vec::new());
    while !waiting.is_empty() {
        let Some(Grown { hoisted, members, strip }) = grow(site, &waiting)? else {
            clusters.push(Cluster { members: waiting.remove(0), strip: None });
            continue;
        };
        waiting.retain(|component| !hoisted.contains(component) && !members.contains(&component[0]));
        clusters.extend(hoisted.into_iter().map(|members| Cluster { members, strip: None }));
        clusters.push(Cluster { members, strip: Some(strip) });
    }
    Ok(clusters)
}

fn sweeps(site: &Site, piece: PieceId) -> Vec<Sweep> {
    sweep::of(site, &site.group.pieces[piece], site.group)
}

/// A cluster that starts at the first of `components`.
fn grow(site: &Site, components: &[Vec<PieceId>]) -> Result<Option<Grown>> {
    let mut starts = sweeps(site, components[0][0]);
    starts.sort_by_key(|sweep| site.group.arrays[sweep.array].is_memory());
    let mut tried = Vec::new();
    for start in starts {
        if tried.contains(&start.along) {
            continue;
        }
        let over = |arrays| grow_over(site, components, Strip { along: Hyperplane::new(), size: start.size, arrays });
        if let Some(grown) = over(vec![start.array])? {
            // What was moved ahead may share an array that only a later member brought in.
            let again = if grown.hoisted.is_empty() { None } else { over(grown.strip.arrays.clone())? };
            return Ok(again.filter(|again| again.members.len() > grown.members.len()).or(Some(grown)));
        }
        tried.push(start.along);
    }
    Ok(None)
}

/// The longest such cluster over the arrays of `strip` that ends in a component which reuses one.
fn grow_over(site: &Site, components: &[Vec<PieceId>], mut strip: Strip) -> Result<Option<Grown>> {
    let group = site.group;
    let (mut members, mut hoisted, mut left_behind, mut best) = (Vec::new(), Vec::new(), Vec::new(), None);
    for component in components.iter().take(MAX_REACH) {
        let shared =
            |&piece: &PieceId| sweeps(site, piece).into_iter().find(|sweep| strip.arrays.contains(&sweep.array));
        let is_sharing = component.iter().any(|piece| shared(piece).is_some());
        let is_blocked = depends_on(group, component, &left_behind);
        if !is_sharing && !is_blocked && !depends_on(group, component, &members) {
            hoisted.push(component.clone());
            continue;
        }
        let along = |piece: &PieceId| match shared(piece) {
            Some(sweep) => Some(sweep.along),
            None => follower(site, &group.pieces[*piece], &strip),
        };
        let joined = match component.iter().map(along).collect::<Option<Vec<Aff>>>() {
            Some(along) if !is_blocked => join(site, (&members, &strip.along), (component, &along))?,
            _ => None,
        };
        let Some(along) = joined else {
            if members.is_empty() {
                return Ok(None);
            }
            left_behind.extend(component);
            continue;
        };
        for (&piece, aff) in component.iter().zip(along) {
            let aligned = sweeps(site, piece).into_iter().filter(|sweep| sweep.along == linear_part(&aff));
            strip.arrays.extend(aligned.map(|sweep| sweep.array));
            strip.along.push(aff);
        }
        let has_inner = |pieces: &[PieceId], first: usize| {
            pieces.iter().zip(strip.along.values().skip(first)).any(|(&piece, along)| !is_border(group, piece, along))
        };
        let sweep_both = has_inner(&members, 0) && has_inner(component, members.len());
        let is_reuse = is_sharing && sweep_both && run_together(group, &members, component[0])?;
        members.extend(component);
        if is_reuse {
            best = Some(Grown { hoisted: hoisted.clone(), members: members.clone(), strip: strip.clone() });
        }
    }
    Ok(best)
}

/// Whether a piece has no loop along a strip, or lies in one iteration of a loop around it that others run through. It then touches
/// one row or column of what they sweep, and a common loop would save next to nothing.
fn is_border(group: &Group, piece: PieceId, along: &Aff) -> bool {
    let free = group.pieces[piece].free_dims();
    let is_left_out = |dim| !free.contains(&dim) && group.pieces.values().any(|other| other.free_dims().contains(&dim));
    free.iter().find(|&&dim| along.involves_dim(dim)).is_none_or(|&dim| (0..dim).any(is_left_out))
}

fn depends_on(group: &Group, component: &[PieceId], others: &[PieceId]) -> bool {
    group.edges.iter().any(|edge| others.contains(&edge.source) && component.contains(&edge.sink))
}

/// Whether some value of the parameters runs both `piece` and one of `others`.
fn run_together(group: &Group, others: &[PieceId], piece: PieceId) -> Result<bool> {
    let sizes = group.pieces[piece].domain.params()?;
    for &other in others {
        if !group.pieces[other].domain.intersect_params(&sizes)?.is_empty()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The function for a piece that sweeps none of the strip's arrays: where it touches one, or else its first loop.
fn follower(site: &Site, piece: &Piece, strip: &Strip) -> Option<Aff> {
    if Product::find(site, piece).is_some() {
        return None;
    }
    let is_shared_scratch = |array: ArrayId| strip.arrays.contains(&array) && !site.group.arrays[array].is_memory();
    let mut scratch = piece.accesses().filter(|access| is_shared_scratch(access.array));
    let subscript = scratch.find_map(|access| Some(linear_part(access.affs()?.first()?)));
    subscript.or_else(|| piece.free_dims().first().copied().map(Aff::dim))
}

/// The functions of a component's pieces, shifted so that it runs late enough to join the members, if any shift does.
fn join(
    site: &Site,
    (members, theirs): (&[PieceId], &Hyperplane),
    (component, along): (&[PieceId], &[Aff]),
) -> Result<Option<Vec<Aff>>> {
    let joint = site.group.select(&[members, component].concat());
    let after_theirs = |along: &[Aff]| -> Hyperplane { theirs.values().chain(along).cloned().collect() };
    let is_member = |piece: PieceId| theirs.is_valid(piece);
    let mut shift = 0;
    for edge in joint.edges.iter().filter(|edge| is_member(edge.source) && !is_member(edge.sink)) {
        let lead = -edge.distance(&after_theirs(along));
        if edge.has([lead.greater_than(MAX_SHIFT)])? {
            return Ok(None);
        }
        // A lead that is no machine integer is far below zero.
        shift = edge.pairs.wrap().maximum(&lead)?.and_then(|most| most.to_i64()).map_or(shift, |most| shift.max(most));
    }
    let along: Vec<Aff> = along.iter().map(|aff| aff + shift).collect();
    let whole = after_theirs(&along);
    // With threads, a common loop must not take the place of parallel ones.
    let keeps_threads = !site.context.threading().is_wanted(&joint)
        || !joint.carries(&whole)?
        || joint.pieces.values().all(|piece| piece.free_dims().len() == 2);
    Ok((keeps_threads && joint.allows(&whole)?).then_some(along))
}
