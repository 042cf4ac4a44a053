//! The strategies that fit any group: distribute it, or open one loop and plan what is inside.

use super::{Context, Draft, Inside, Site, Standing, Strategy};
use crate::plan::{Descent, Hyperplane, Piece, PieceId, Result, TilePurpose};
use crate::target::Cycles;
use conure_polyhedra::Aff;

/// The widest band of which each hyperplane is tried as the outermost loop.
const MAX_RIVALS: usize = 3;
/// Only the first is tried for a piece with fewer instances than this share of the SCoP's ideal cycles.
const NEGLIGIBLE_SHARE: f64 = 1e-4;

/// Gives each strongly connected component loops of its own.
pub(super) struct Distribution;

impl Strategy for Distribution {
    fn name(&self) -> &'static str {
        "distribution"
    }

    fn standing(&self) -> Standing {
        Standing::Basic
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        Ok(vec![Draft::distributed(site.descend(), &site.group.components())])
    }
}

/// Opens one loop of the band.
pub(super) struct OuterLoop;

impl Strategy for OuterLoop {
    fn name(&self) -> &'static str {
        "outer loop"
    }

    fn standing(&self) -> Standing {
        Standing::Basic
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let (group, band) = (site.group, site.band()?);
        let is_negligible = Cycles::of(site.main().weight, 1.0) / site.context.ideal_cycles < NEGLIGIBLE_SHARE;
        let count = if site.perfect_nest()?.is_some() {
            // Inside the outermost loop, the statements may fall apart into better nests.
            usize::from(group.pieces.len() > 1 && band.len() > 2)
        } else if band.len() > MAX_RIVALS || is_negligible {
            1
        } else {
            band.len()
        };
        let mut drafts = Vec::new();
        for hyperplane in band.iter().take(count) {
            let mut descent = site.descend();
            site.context.threading().open_loop(&mut descent, hyperplane)?;
            let mut draft = Draft::open(descent);
            if group.carries(hyperplane)? {
                // Each iteration waits for the last, and short loops inside it cannot hide that.
                draft.overheads.handovers =
                    draft.descent.group.pieces[group.heaviest()].runs() * group.pieces.len() as f64;
            }
            drafts.push(draft);
        }
        Ok(drafts)
    }
}

/// Opens the outermost of the source's loops that still matters. Those left all follow the source's order, so that is
/// legal, and a cycle always has such a loop.
pub(super) struct OriginalLoop;

impl Strategy for OriginalLoop {
    fn name(&self) -> &'static str {
        "original loop"
    }

    fn standing(&self) -> Standing {
        Standing::LastResort
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let Some(hyperplane) = original_loop(site)? else { return Ok(Vec::new()) };
        let mut descent = site.descend();
        site.context.threading().open_loop(&mut descent, &hyperplane)?;
        Ok(vec![Draft::open(descent)])
    }
}

pub(super) fn original_loop(site: &Site) -> Result<Option<Hyperplane>> {
    let (group, statements) = (site.group, &site.context.scop.statements);
    let common_depth =
        |piece: &Piece| statements[piece.statement].common_depth(&statements[group.pieces[PieceId::FIRST].statement]);
    for dim in 0..group.pieces.values().map(common_depth).min().expect("a group has a piece") {
        let hyperplane = group.uniform(Aff::dim(dim));
        if group.pieces.values().any(|piece| piece.moves(&hyperplane[PieceId::FIRST])) || group.carries(&hyperplane)? {
            return Ok(Some(hyperplane));
        }
    }
    Ok(None)
}

/// Keeps each outermost loop of the SCoP outermost, in strips, to which its scratch arrays then contract.
pub(crate) fn in_strips(context: Context, whole: Descent, size: u32) -> Result<Draft> {
    let statement = |&piece: &PieceId| whole.group.pieces[piece].statement;
    let outermost = |piece: &PieceId| context.scop.statements[statement(piece)].loops.first();
    let mut pieces: Vec<PieceId> = whole.group.pieces.keys().collect();
    pieces.sort_by_key(statement);
    let mut nests = Vec::new();
    for members in pieces.chunk_by(|a, b| outermost(a) == outermost(b)) {
        let mut nest = whole.part(members);
        if outermost(&members[0]).is_some() {
            let along = nest.group.uniform(Aff::dim(0));
            context.threading().tile(&mut nest, &along, size, TilePurpose::Plain)?;
        }
        nests.push(Draft::open(nest));
    }
    Ok(Draft::new(whole, Inside::Parts(nests)))
}
