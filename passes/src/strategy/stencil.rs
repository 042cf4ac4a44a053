//! Tiles stencils across time.
//!
//! A tile spans some time steps and a long stretch of the innermost dimension. It is thin along the
//! first dimension of space, down which it moves, so its data stay in cache.
//!
//! For threads, that dimension is first cut into diamonds: tiles along `x + t` and its mirror image
//! `t - x`. All diamonds of one time level are independent, so every thread can start at once. After
//! Bandishti, Pananilath and Bondhugula, "Tiling stencil computations to maximize parallelism" (2012).

use super::tiles::{bytes_per_point, can_tile, finish_tiles, time_dim};
use super::{Draft, Site, Standing, Strategy};
use crate::plan::{Group, Hyperplane, Piece, PieceId, Result, Step, Tiled};
use crate::{Action, Machine};
use conure_polyhedra::Aff;
use conure_scop_model::Node;
use cranelift_entity::PrimaryMap;

/// The most that a stencil may reach in one time step, to both sides together.
const MAX_REACH: i64 = 16;
/// The time steps in a tile, for one, two and more dimensions of space.
const TIME_STEPS: [u32; 3] = [64, 16, 8];
/// In two dimensions: the bytes of one row of a tile over all arrays, the rows of a tile, and those of a diamond.
const ROW_BYTES: u32 = 32 << 10;
const TILE_ROWS: u32 = 8;
const DIAMOND_ROWS: u32 = 128;
/// The registers that a vector of a wavefront takes. Its lanes are rows and it waits for its last step, so a tile has as many as fit.
const WAVEFRONT_REGISTERS: u32 = 10;
const MIN_WAVEFRONT_VECTORS: u32 = 2;
/// In more dimensions: the side of a tile along each middle one, and the planes of a diamond.
const SIDE: u32 = 32;
/// The time steps in an iteration of a doacross loop, where there are no diamonds.
const DOACROSS_STEPS: u32 = 4;

pub(super) struct TimeTiles;

/// How to tile a band whose first hyperplane is time.
struct Sizes<'a> {
    tiles: Vec<Tiled<&'a Hyperplane>>,
    /// The side of a diamond.
    diamond: u32,
}

impl Strategy for TimeTiles {
    fn name(&self) -> &'static str {
        "time tiles"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        if !site.allows(Action::TimeTiled) || !can_tile(site)? {
            return Ok(Vec::new());
        }
        let (group, band, piece, machine) = (site.group, site.band()?, site.main(), site.context.machine);
        let [first, second] = [0, 1].map(|at| &band[at][group.heaviest()]);
        let Some(time) = time_dim(piece, first).or_else(|| sweep_dim(piece, first, second)) else {
            return Ok(Vec::new());
        };
        let bytes = bytes_per_point(group);
        let fits_in_cache = piece.volume() / piece.extents[time] * f64::from(bytes) < f64::from(machine.l2_bytes);
        if band.len() != piece.free_dims().len() || fits_in_cache {
            return Ok(Vec::new());
        }
        let Sizes { mut tiles, mut diamond } = sizes(band, bytes, machine);
        if let [.., rows] = &mut tiles[..]
            && has_serial_rows(group, band)?
        {
            let vectors = (machine.registers / WAVEFRONT_REGISTERS).max(MIN_WAVEFRONT_VECTORS);
            rows.size = (2 * rows.size).next_multiple_of(vectors * (machine.vector_bytes / bytes).next_power_of_two());
            diamond = diamond.next_multiple_of(2 * rows.size);
        }
        let (mut descent, threading) = (site.descend(), site.context.threading());
        if threading.is_wanted(group) && group.carries(&band[1])? {
            match mirror(group, &band[0], &band[1])? {
                Some(mirror) => descent.take(Step::Wavefront {
                    first: Tiled { along: group.along(&band[1]), size: diamond },
                    second: Tiled { along: group.along(&mirror), size: diamond },
                    binding: threading.shared(),
                })?,
                None => threading.open_doacross(
                    &mut descent,
                    Tiled { along: &band[0], size: DOACROSS_STEPS },
                    Tiled { along: &band[1], size: diamond / 2 },
                    0,
                )?,
            }
        }
        let time_steps = tiles[0].size;
        tiles.push(Tiled { along: &band[0], size: 1 });
        Ok(vec![finish_tiles(site, descent, band, &tiles, time_steps.into())?])
    }
}

/// Whether a stencil of two dimensions updates a row in place, so that each point waits for the one before.
fn has_serial_rows(group: &Group, band: &[Hyperplane]) -> Result<bool> {
    let [time, rows, line] = band else { return Ok(false) };
    for edge in group.edges.iter().filter(|edge| edge.source == edge.sink) {
        if edge.has([edge.distance(time).equals(0), edge.distance(rows).equals(0), edge.distance(line).at_least(1)])? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The dimension that `aff` follows, if `next` is skewed by it and it moves only coefficients that a whole row shares.
fn sweep_dim(piece: &Piece, aff: &Aff, next: &Aff) -> Option<usize> {
    let (dim, along_row) = (piece.dim_along(aff)?, piece.free_dims().pop()?);
    let moves = |node: &Node, dim| node.indices().any(|index| index.involves_dim(dim));
    let mut moved = piece.body.values().filter(|node| moves(node, dim));
    (next.involves_dim(dim) && moved.all(|node| node.is_load() && !moves(node, along_row))).then_some(dim)
}

/// `bytes` are those of one point over all arrays.
fn sizes<'a>(band: &'a [Hyperplane], bytes: u32, machine: &Machine) -> Sizes<'a> {
    let tile = |along, size| Tiled { along, size };
    let fitting = |total: u32| (total / bytes).next_power_of_two();
    match band {
        [time, line] => {
            let length = fitting(machine.l1_bytes / 2);
            let tiles = vec![tile(time, TIME_STEPS[0]), tile(line, length)];
            Sizes { tiles, diamond: 2 * length }
        }
        [time, first, line] => {
            let tiles = vec![tile(time, TIME_STEPS[1]), tile(line, fitting(ROW_BYTES)), tile(first, TILE_ROWS)];
            Sizes { tiles, diamond: DIAMOND_ROWS }
        }
        [time, first, middle @ .., _] => {
            let middle = middle.iter().map(|along| tile(along, SIDE));
            let tiles = [tile(time, TIME_STEPS[2])].into_iter().chain(middle).chain([tile(first, 1)]).collect();
            Sizes { tiles, diamond: SIDE }
        }
        [] | [_] => unreachable!("a band that can be tiled has two hyperplanes"),
    }
}

/// A multiple of `time` less `space`, shifted piece by piece, along which no dependence runs backwards.
fn mirror(group: &Group, time: &Hyperplane, space: &Hyperplane) -> Result<Option<Hyperplane>> {
    'slopes: for slope in 1..=MAX_REACH {
        let mirror: Hyperplane = time.values().zip(space.values()).map(|(time, space)| time * slope - space).collect();
        let mut lags = Vec::new();
        for edge in &group.edges {
            let distance = edge.distance(&mirror);
            if edge.has([distance.less_than(-MAX_REACH)])? {
                continue 'slopes;
            }
            let least = edge.pairs.wrap().minimum(&distance)?.and_then(|least| least.to_i64());
            lags.push(-least.unwrap_or(0));
        }
        // Longest paths, which settle unless a cycle needs a steeper slope.
        let mut shifts = PrimaryMap::<PieceId, i64>::from(vec![0; mirror.len()]);
        for _ in 0..=mirror.len() {
            let before = shifts.clone();
            for (edge, lag) in group.edges.iter().zip(&lags) {
                shifts[edge.sink] = shifts[edge.sink].max(shifts[edge.source] + lag);
            }
            if shifts == before {
                return Ok(Some(mirror.iter().map(|(at, aff)| aff + shifts[at]).collect()));
            }
        }
    }
    Ok(None)
}
