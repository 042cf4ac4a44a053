//! Reads from the new loops what was done to the old ones.
//!
//! With the outer new counters fixed, an old counter still takes some *extent* of values. A loop after which that is a
//! constant above 1 is a tile loop, whichever strategy made it.

use crate::Reordering;
use conure_polyhedra::{Aff, Map, Result, Set};
use conure_scop_model::{LoopKind, Statement};

/// A longer extent only restates the bounds on a parameter.
const MAX_TILE: i64 = 1 << 16;

/// What happened to the loops around one statement. Loops are named by their old depths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// The statement of the result that does most of its work.
    pub part: usize,
    /// The loops in the order in which their counters are settled.
    pub order: Vec<usize>,
    /// For each level of cache tiles, outermost first, the loops that are tiled and their sizes.
    pub tiles: Vec<Vec<(usize, i64)>>,
    /// The loop along the rows of a register tile, and their number.
    pub jam: Option<(usize, u32)>,
    /// The loop along the lanes of vectors, and their number unless LLVM chooses it.
    pub vector: Option<(usize, Option<u32>)>,
    /// The loop whose iterations threads share.
    pub threads: Option<usize>,
    /// Whether it reads operands from packed buffers.
    pub is_packed: bool,
}

impl Reordering {
    /// What happened to a statement of the source, unless none of it is left.
    pub fn shape(&self, statement: usize) -> Result<Option<Shape>> {
        let scop = self.result();
        let kinds = |part: &Statement| part.loops.iter().map(|&id| scop.loops[id].kind).collect::<Vec<_>>();
        let tile_of = |part: &Statement| {
            kinds(part).into_iter().find_map(|kind| if let LoopKind::Tiled(tile) = kind { Some(tile) } else { None })
        };
        let parts = scop.statements.iter().enumerate().filter_map(|(index, part)| {
            self.origin(index).filter(|(own, _)| *own == statement).map(|(_, dims)| (index, part, dims))
        });
        let weight = |(_, part, _): &(usize, &Statement, _)| {
            (tile_of(part).map(|tile| tile.rows * tile.lanes()), !kinds(part).contains(&LoopKind::Cold), part.dims())
        };
        let Some((index, part, dims)) = parts.rev().max_by_key(weight) else { return Ok(None) };
        let (loops, tile) = (part.loops.len(), tile_of(part));
        let moved_by = |dim: usize| dims.iter().position(|old| old.coefficient(dim).abs() == 1);
        let innermost = loops.checked_sub(1).filter(|_| kinds(part).last() == Some(&LoopKind::Independent));
        let mut shape = Shape {
            part: index,
            jam: tile.filter(|tile| tile.rows > 1).and_then(|tile| Some((moved_by(loops)?, tile.rows))),
            vector: match tile {
                Some(tile) => moved_by(loops + 1).filter(|_| tile.width > 1).map(|old| (old, Some(tile.lanes()))),
                None => innermost.and_then(moved_by).map(|old| (old, None)),
            },
            is_packed: part.accesses().any(|(_, access)| !self.source.arrays.is_valid(access.array)),
            ..Shape::default()
        };

        let domain = part.domain.intersect_params(&scop.context)?;
        let threaded = kinds(part).iter().position(|kind| kind.threads_from().is_some());
        let extents_of = |value| (0..=loops).map(|fixed| extent(&domain, fixed, value)).collect();
        let all_extents: Vec<Vec<i64>> = dims.iter().map(extents_of).collect::<Result<_>>()?;
        let settles = |depth: usize, own: &[i64]| own[depth] > own[loops] && own[depth + 1] == own[loops];
        let mut settled = Vec::new();
        for (old, extents) in all_extents.iter().enumerate() {
            let steps = (0..loops).filter(|&depth| extents[depth + 1] < extents[depth]);
            let mut sizes = Vec::new();
            for depth in steps.clone().filter(|&depth| extents[depth + 1] > extents[loops]) {
                // Until the counter that a tile is skewed by is settled, the tile seems wider than it is.
                if all_extents.iter().any(|other| settles(depth, other)) {
                    sizes.pop();
                }
                sizes.push(extents[depth + 1]);
            }
            for (level, size) in sizes.into_iter().enumerate() {
                shape.tiles.resize(shape.tiles.len().max(level + 1), Vec::new());
                shape.tiles[level].push((old, size));
            }
            shape.threads = shape.threads.or(steps.clone().any(|depth| Some(depth) == threaded).then_some(old));
            settled.push((shape.vector.is_some_and(|(lanes, _)| lanes == old), steps.max(), old));
        }
        settled.sort_unstable();
        shape.order = settled.into_iter().map(|(.., old)| old).collect();
        Ok(Some(shape))
    }
}

/// How many values `value` spans among instances that share their first `fixed` counters, up to [`MAX_TILE`].
fn extent(domain: &Set, fixed: usize, value: &Aff) -> Result<i64> {
    let dims = domain.dims();
    let same = (0..fixed).map(|dim| Aff::dim(dim).equals(Aff::dim(dims + dim)));
    let (pairs, gap) = (Map::from_sets(domain, domain)?.constrain(same)?.wrap(), value.shift_dims(dims) - value);
    if !pairs.constrain([gap.at_least(MAX_TILE - 1)])?.is_empty()? {
        return Ok(MAX_TILE);
    }
    Ok(pairs.maximum(&gap)?.and_then(|most| most.to_i64()).unwrap_or(0) + 1)
}
