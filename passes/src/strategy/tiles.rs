//! Cache tiles for a band, and the strategy that gives them the sizes that the user asks for.

use super::{Draft, Site, Standing, Strategy, band};
use crate::Action;
use crate::plan::{Descent, Group, Hyperplane, Piece, Result, TilePurpose, Tiled, is_time};
use conure_polyhedra::Aff;
use indexmap::IndexMap;

/// Loops over tiles of these sizes, outermost first.
pub(super) type Tiles<'a> = [Tiled<&'a Hyperplane>];

pub(super) struct AskedTiles;

impl Strategy for AskedTiles {
    fn name(&self) -> &'static str {
        "asked tiles"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let options = site.context.options;
        if options.asked_tile_size(0).is_none() || !can_tile(site)? {
            return Ok(Vec::new());
        }
        let band = site.band()?;
        let outer = band.iter().enumerate().filter_map(|(at, along)| Some((along, options.asked_tile_size(at)?)));
        let inner = band.iter().zip(options.inner_tile_sizes.iter().copied()).filter(|&(_, size)| size > 1);
        Ok(vec![in_tiles(
            site,
            band,
            &outer.chain(inner).map(|(along, size)| Tiled { along, size }).collect::<Vec<_>>(),
            1.0,
        )?])
    }
}

/// Whether the site has a band that may be tiled, and is not yet.
pub(super) fn can_tile(site: &Site) -> Result<bool> {
    Ok(!site.group.scope.is_cached && site.allows(Action::Tiled) && site.band()?.len() >= 2)
}

/// The dimension that `aff` follows, if no subscript of the piece does: a time loop.
pub(super) fn time_dim(piece: &Piece, aff: &Aff) -> Option<usize> {
    piece.dim_along(aff).filter(|&dim| is_time(&piece.body, dim))
}

/// The bytes of one element of each array that the group moves through.
pub(super) fn bytes_per_point(group: &Group) -> u32 {
    let mut arrays = IndexMap::new();
    for piece in group.pieces.values() {
        for node in piece.body.values() {
            let moves = node.indices().flat_map(|index| index.affs()).any(|aff| piece.moves(aff));
            if let Some(access) = node.access()
                && moves
            {
                arrays.insert(access.array, node.moved_type(&piece.body).bytes());
            }
        }
    }
    arrays.values().sum::<u32>().max(1)
}

/// Opens loops over `tiles`, the first two as a doacross loop if threads have no parallel one.
pub(super) fn in_tiles(site: &Site, band: &[Hyperplane], tiles: &Tiles, reuse: f64) -> Result<Draft> {
    let (mut descent, threading) = (site.descend(), site.context.threading());
    if let [first, second, others @ ..] = tiles
        && threading.is_wanted(site.group)
        && site.group.carries_all(band)?
    {
        threading.open_doacross(&mut descent, *first, *second, 0)?;
        return finish_tiles(site, descent, band, others, reuse);
    }
    finish_tiles(site, descent, band, tiles, reuse)
}

/// Opens loops over `tiles`, whose data fit in cache. An element that is brought there serves `reuse` instances.
pub(super) fn finish_tiles(
    site: &Site,
    mut descent: Descent,
    band: &[Hyperplane],
    tiles: &Tiles,
    reuse: f64,
) -> Result<Draft> {
    let streamed_bytes = site.main().weight * f64::from(bytes_per_point(&descent.group)) / reuse;
    for &Tiled { along, size } in tiles {
        let main = descent.group.heaviest();
        let purpose = match size {
            1 => TilePurpose::Plain,
            _ if reuse > 1.0 && time_dim(site.main(), &along[main]).is_some() => TilePurpose::Time,
            _ => TilePurpose::Cache,
        };
        site.context.threading().tile(&mut descent, along, size, purpose)?;
    }
    descent.group.scope.is_cached = true;
    band::hand_down(&mut descent.group, band);
    let mut draft = Draft::open(descent);
    draft.overheads.streamed_bytes = streamed_bytes;
    Ok(draft)
}
