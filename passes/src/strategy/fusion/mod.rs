//! Fuses components that sweep the same large array, a strip of its rows at a time.
//!
//! Each keeps its own inner loops, and so its own best register tile, but the second finds the strip
//! in cache. A scratch array that is fused over shrinks to one strip.
//!
//! Where strips depend on each other, threads take them as a doacross loop, and only the components that carry
//! the dependence wait for the strip before.

mod clusters;
mod sweep;

pub(super) use sweep::span;

use super::{Draft, Inside, Site, Standing, Strategy};
use crate::plan::{Binding, Descent, Group, Hyperplane, Piece, PieceId, Result, TilePurpose, linear_part};
use clusters::Strip;
use conure_polyhedra::Aff;
use indexmap::IndexSet;

/// The rows of a strip that threads share.
const SHARED_STRIP_ROWS: u32 = 128;
/// The rows of a strip in a doacross loop, and the columns in one of its stages.
const DOACROSS_STRIP_ROWS: u32 = 16;
const STAGE_COLUMNS: u32 = 1024;

pub(super) struct Fusion;

impl Strategy for Fusion {
    fn name(&self) -> &'static str {
        "fusion"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let (whole, clusters) = (site.descend(), clusters::find(site)?);
        if clusters.iter().all(|cluster| cluster.strip.is_none()) {
            return Ok(Vec::new());
        }
        let mut parts = Vec::new();
        for cluster in clusters {
            let members = whole.part(&cluster.members);
            parts.push(match cluster.strip {
                Some(strip) => fused(site, members, &strip)?,
                None => Draft::open(members),
            });
        }
        Ok(vec![Draft::new(whole, Inside::Parts(parts))])
    }
}

/// The pieces of each cluster that gets a common loop.
pub(crate) fn fused_pieces(site: &Site) -> Result<Vec<Vec<PieceId>>> {
    Ok(clusters::find(site)?
        .into_iter()
        .filter(|cluster| cluster.strip.is_some())
        .map(|cluster| cluster.members)
        .collect())
}

/// Opens the common loop of a cluster.
fn fused(site: &Site, mut descent: Descent, strip: &Strip) -> Result<Draft> {
    let (threading, overlapped_bytes) = (site.context.threading(), swept_bytes(site, &descent.group, strip));
    let is_serial = threading.is_wanted(&descent.group) && descent.group.carries(&strip.along)?;
    let stages = if is_serial && strip.size > 1 { Stages::find(&descent.group, &strip.along)? } else { None };
    let mut size = strip.size;
    if stages.is_some() {
        descent.tile(&strip.along, size.max(DOACROSS_STRIP_ROWS), TilePurpose::Fusion, threading.doacross())?;
    } else {
        if is_serial {
            // Each component has threads of its own, within a strip that the last-level cache holds.
            (size, descent.group.scope.is_fusion_done) = (SHARED_STRIP_ROWS, true);
        }
        threading.tile(&mut descent, &strip.along, size, TilePurpose::Fusion)?;
    }
    // A single plane may still be too large for the cache.
    if strip.size > 1 && size == strip.size {
        descent.group.scope.fused.extend(&strip.arrays);
    }
    let inside = stages.map_or(Ok(Inside::Open), |stages| stages.inside(&descent))?;
    let mut draft = Draft::new(descent, inside);
    draft.overheads.overlapped_bytes = overlapped_bytes;
    Ok(draft)
}

/// The bytes of the user's arrays that the strips bring into cache.
fn swept_bytes(site: &Site, group: &Group, strip: &Strip) -> f64 {
    let mut bytes = 0.0;
    for &array in strip.arrays.iter().collect::<IndexSet<_>>() {
        let sweeps = |piece: &&Piece| sweep::of(site, piece, group).iter().any(|sweep| sweep.array == array);
        if group.arrays[array].is_memory()
            && strip.size > 1
            && let Some(elements) = group.pieces.values().filter(sweeps).map(|piece| piece.weight).reduce(f64::min)
        {
            bytes += elements * f64::from(group.arrays[array].element.bytes());
        }
    }
    bytes
}

/// The pieces of a strip in a doacross loop: those in its stages, and those that wait for no other strip.
struct Stages {
    before: Vec<PieceId>,
    members: Vec<PieceId>,
    /// For each member.
    columns: Hyperplane,
    after: Vec<PieceId>,
}

impl Stages {
    /// Finds the components through which strips along `rows` must pass in turn, if they have columns to pass by.
    fn find(group: &Group, rows: &Hyperplane) -> Result<Option<Stages>> {
        let mut ends = Vec::new();
        for edge in &group.edges {
            if edge.has([edge.distance(rows).at_least(1)])? {
                ends.extend([edge.source, edge.sink]);
            }
        }
        let components = group.components();
        let waits = |component: &Vec<PieceId>| component.iter().any(|piece| ends.contains(piece));
        let Some((first, last)) = components.iter().position(waits).zip(components.iter().rposition(waits)) else {
            return Ok(None);
        };
        let members = components[first..=last].concat();
        let across = |&member: &PieceId| match group.pieces[member].free_dims()[..] {
            [first, second] => {
                [second, first].map(Aff::dim).into_iter().find(|other| *other != linear_part(&rows[member]))
            }
            _ => None,
        };
        let Some(columns) = members.iter().map(across).collect::<Option<Hyperplane>>() else { return Ok(None) };
        let is_legal = group.select(&members).allows(&columns)?;
        let (before, after) = (components[..first].concat(), components[last + 1..].concat());
        Ok(is_legal.then_some(Stages { before, members, columns, after }))
    }

    fn inside(&self, strip: &Descent) -> Result<Inside> {
        let mut staged = strip.part(&self.members);
        staged.tile(&self.columns, STAGE_COLUMNS, TilePurpose::Plain, Binding::Stages { gap: 0 })?;
        let parts = [strip.part(&self.before), staged, strip.part(&self.after)];
        Ok(Inside::Parts(parts.into_iter().filter(|part| !part.group.pieces.is_empty()).map(Draft::open).collect()))
    }
}
