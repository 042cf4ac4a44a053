//! Finds the run-time sizes that are likely to be tiny: the side of a box, and the channels of a pixel.
//!
//! Loops of so few iterations spend their time on starting and ending. With a constant for the size they are unrolled, and the
//! loop around them runs in vectors. So a front end may give the nest a copy for each likely value.

use super::algebra::{Poly, Var};
use super::control::{Scope, VertexId};
use super::evolution::Evolution;
use super::statements::DraftAccess;
use crate::ir::{BlockId, ValueId};

const BOX_SIDES: &[u64] = &[2, 3, 4];
const CHANNELS: &[u64] = &[1, 3, 4];
/// The most instructions in all the copies of a nest.
const MAX_INSTRUCTIONS: usize = 1000;

/// A loop nest whose sizes are likely to have one of few values.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SmallSizes {
    /// Integers that are computed ahead of it.
    pub sizes: Vec<ValueId>,
    /// For each copy, the value of each.
    pub likely: Vec<Vec<u64>>,
    /// The blocks of its outermost loop, the header first.
    pub blocks: Vec<BlockId>,
    /// Its depth.
    pub depth: usize,
}

/// A size, with its likely values.
type Size = (ValueId, &'static [u64]);

/// `inner` runs through the `size` elements from one value of `outer` to the next, as in `a[size * outer + inner]`.
#[derive(Clone, Copy)]
struct Part {
    inner: usize,
    outer: usize,
    size: ValueId,
}

/// The nests that have some.
pub fn find(evolution: &Evolution, accesses: &[DraftAccess]) -> Vec<SmallSizes> {
    let pixels = accesses.iter().filter_map(|access| Some((access.at, vec![channels(evolution, access)?])));
    let pixels: Vec<(VertexId, Vec<Size>)> = pixels.collect();
    let of_box = |access: &DraftAccess| {
        let (side, columns) = box_side(evolution, access, accesses)?;
        // Otherwise a loop that may be as short would be left innermost, and LLVM would prepare it for vectors in vain.
        let mut sizes = vec![(side, BOX_SIDES)];
        for counter in columns + 1..evolution.graph.depth(access.at) {
            let size = count(evolution, access.at, counter)?.1;
            if sizes.iter().all(|known| known.0 != size) {
                sizes.push(pixels.iter().map(|it| it.1[0]).find(|known| known.0 == size)?);
            }
        }
        Some((access.at, sizes))
    };
    let mut found = Vec::<SmallSizes>::new();
    let all = accesses.iter().filter_map(of_box).chain(pixels.clone()).filter(|_| evolution.block_loops.is_empty());
    for nest in all.filter_map(|(at, sizes)| nest(evolution, at, &sizes)) {
        if !found.iter().any(|known| known.blocks.iter().any(|block| nest.blocks.contains(block))) {
            found.push(nest);
        }
    }
    found
}

/// The trip count of a loop, if it is one value of the program.
fn count(evolution: &Evolution, at: VertexId, counter: usize) -> Option<(Poly, ValueId)> {
    let count = evolution.facts.simplify(&evolution.graph.trips(at, counter)?.last, Scope::Anywhere) + 1;
    let &Var::Symbol(size) = count.as_var()? else { return None };
    Some((count, evolution.facts.invariants[size].origin?))
}

fn slope(evolution: &Evolution, access: &DraftAccess, counter: usize) -> Option<Poly> {
    let address = evolution.facts.simplify(&access.address, Scope::Anywhere);
    Some(address.split(&Var::Counter(counter))?.0).filter(|slope| !slope.is_zero())
}

fn parts(evolution: &Evolution, access: &DraftAccess) -> Vec<Part> {
    let depth = evolution.graph.depth(access.at);
    let slopes: Vec<Option<Poly>> = (0..depth).map(|counter| slope(evolution, access, counter)).collect();
    let part = |inner: usize| {
        let (count, size) = count(evolution, access.at, inner)?;
        let whole = Some(slopes[inner].as_ref()? * &count);
        Some(Part { inner, outer: slopes.iter().position(|slope| *slope == whole)?, size })
    };
    (0..depth).filter_map(part).collect()
}

/// `side`, and the inner of `y` and `x`, in `fine[side * y + i][side * x + j]`, beside `coarse[y][x]`.
fn box_side(evolution: &Evolution, access: &DraftAccess, all: &[DraftAccess]) -> Option<(ValueId, usize)> {
    let parts = parts(evolution, access);
    let is_box = |[rows, columns]: &[&Part; 2]| {
        let is_coarse = |other: &DraftAccess| {
            let moves = |counter| slope(evolution, other, counter).is_some();
            [rows, columns].iter().all(|part| moves(part.outer) && !moves(part.inner))
        };
        rows.inner < columns.inner && rows.size == columns.size && all.iter().any(is_coarse)
    };
    let mut pairs = parts.iter().flat_map(|rows| parts.iter().map(move |columns| [rows, columns]));
    pairs.find(is_box).map(|[rows, columns]| (rows.size, rows.outer.max(columns.outer)))
}

/// `channels` in a store to the byte `image[(y * width + x) * channels + c]`, with `c` the innermost of the three.
fn channels(evolution: &Evolution, access: &DraftAccess) -> Option<Size> {
    let is_pixel = |part: &Part| {
        let is_row = |counter| slope(evolution, access, counter).is_some_and(|slope| slope.degree() > 1);
        part.outer < part.inner
            && slope(evolution, access, part.inner) == Some(Poly::constant(1))
            && (0..part.outer).any(is_row)
    };
    let parts = (access.is_write && access.ty.bytes() == 1).then(|| parts(evolution, access))?;
    parts.into_iter().find(is_pixel).map(|part| (part.size, CHANNELS))
}

/// The outermost loop of the region around `at` that computes none of the sizes.
fn nest(evolution: &Evolution, at: VertexId, sizes: &[Size]) -> Option<SmallSizes> {
    let (region, flow) = (evolution.region, evolution.region.flow);
    // One that an earlier loop computes would reach this through a phi, once that loop has copies.
    let is_ahead = |home: BlockId, header: BlockId| {
        home != header && flow.dominates(home, header) && flow.innermost[home].is_none_or(|it| flow.contains(it, header))
    };
    let homes = || sizes.iter().filter_map(|size| region.value(size.0).block);
    let can_be_copied = |header| region.contains(header) && homes().all(|home| is_ahead(home, header));
    let cycle = flow.cycles_around(evolution.graph[at].block).take_while(|&it| can_be_copied(flow.cycles[it].header)).last()?;
    let blocks: Vec<BlockId> = flow.order.iter().copied().filter(|&block| flow.contains(cycle, block)).collect();
    let likely = sizes.iter().fold(vec![Vec::new()], |copies: Vec<Vec<u64>>, (_, values)| {
        copies.iter().flat_map(|copy| values.iter().map(|&value| [&copy[..], &[value]].concat())).collect()
    });
    let instructions: usize = blocks.iter().map(|&block| region.block(block).instructions.len()).sum();
    let (depth, sizes) = (flow.cycles[cycle].height, sizes.iter().map(|size| size.0).collect());
    (depth > 1 && likely.len() * instructions <= MAX_INSTRUCTIONS).then_some(SmallSizes { sizes, likely, blocks, depth })
}
