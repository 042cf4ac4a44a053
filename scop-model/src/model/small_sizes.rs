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
const COLOURS: &[u64] = &[3, 4];
/// The widest channel.
const MAX_BYTES: u32 = 2;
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

/// Sizes that are likely to be equal, with their likely values.
type Size = (Vec<ValueId>, &'static [u64]);

/// `inner` runs through the `size` elements from one value of `outer` to the next, as in `a[size * outer + inner]`.
#[derive(Clone, Copy)]
struct Part {
    inner: usize,
    outer: usize,
    size: ValueId,
}

/// The nests that have some.
pub fn find(evolution: &Evolution, accesses: &[DraftAccess]) -> Vec<SmallSizes> {
    if !evolution.block_loops.is_empty() {
        return Vec::new();
    }
    let pixels = accesses.iter().filter_map(|access| Some((access.at, vec![channels(evolution, access, accesses)?])));
    let pixels: Vec<(VertexId, Vec<Size>)> = pixels.collect();
    let of_box = |access: &DraftAccess| {
        let (sides, columns) = box_sides(evolution, access, accesses)?;
        // Otherwise a loop that may be as short would be left innermost, and LLVM would prepare it for vectors in vain.
        let mut sizes = vec![(sides, BOX_SIDES)];
        for counter in columns + 1..evolution.graph.depth(access.at) {
            let size = count(evolution, access.at, counter)?.1;
            if sizes.iter().all(|known| !known.0.contains(&size)) {
                sizes.push(pixels.iter().map(|it| &it.1[0]).find(|known| known.0 == [size])?.clone());
            }
        }
        Some((access.at, sizes))
    };
    let mut found = Vec::<SmallSizes>::new();
    let all = accesses.iter().filter_map(of_box).chain(pixels.clone());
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

/// `high` and `wide`, and the inner of `y` and `x`, in `fine[high * y + i][wide * x + j]`, beside `coarse[y][x]`.
fn box_sides(evolution: &Evolution, access: &DraftAccess, all: &[DraftAccess]) -> Option<(Vec<ValueId>, usize)> {
    let parts = parts(evolution, access);
    let is_box = |[rows, columns]: &[&Part; 2]| {
        let is_coarse = |other: &DraftAccess| {
            let moves = |counter| slope(evolution, other, counter).is_some();
            [rows, columns].iter().all(|part| moves(part.outer) && !moves(part.inner))
        };
        rows.inner < columns.inner && rows.outer != columns.outer && all.iter().any(is_coarse)
    };
    let mut pairs = parts.iter().flat_map(|rows| parts.iter().map(move |columns| [rows, columns]));
    let [rows, columns] = pairs.find(is_box)?;
    let mut sides = vec![rows.size, columns.size];
    sides.dedup();
    Some((sides, rows.outer.max(columns.outer)))
}

/// `channels` in `image[(y * width + x) * channels + c]`, where the elements are narrow and `c` is a counter or names a colour.
fn channels(evolution: &Evolution, access: &DraftAccess, all: &[DraftAccess]) -> Option<Size> {
    let is_narrow = |access: &&DraftAccess| access.ty.bytes() <= MAX_BYTES;
    let Some(channel) = unit_part(evolution, Some(access).filter(is_narrow)?) else {
        return Some((vec![pixel_of_colours(evolution, access, all)?], COLOURS));
    };
    let is_product = |poly: Option<Poly>| poly.is_some_and(|poly| poly.degree() > 1);
    let has_rows = (0..evolution.graph.depth(access.at)).any(|counter| is_product(slope(evolution, access, counter)))
        || is_product(evolution.graph.trips(access.at, channel.outer).map(|trips| trips.last.clone()));
    // Products of quantized tensors have such shapes too, but they sum over the last subscript of some.
    let is_stored = |other: &DraftAccess| other.is_write && slope(evolution, other, channel.inner).is_some();
    let mut others = all.iter().filter(is_narrow).filter_map(|other| unit_part(evolution, other));
    (has_rows && all.iter().any(is_stored) && others.all(|it| it.size == channel.size))
        .then_some((vec![channel.size], CHANNELS))
}

/// The part that runs through adjacent elements.
fn unit_part(evolution: &Evolution, access: &DraftAccess) -> Option<Part> {
    let element = Some(Poly::constant(access.ty.bytes()));
    parts(evolution, access).into_iter().find(|part| slope(evolution, access, part.inner) == element)
}

/// `channels` in `pixels[x * channels + 2]`, beside `pixels[x * channels]`.
fn pixel_of_colours(evolution: &Evolution, access: &DraftAccess, all: &[DraftAccess]) -> Option<ValueId> {
    let bytes = i64::from(access.ty.bytes());
    let pixels = evolution.graph.depth(access.at).checked_sub(1)?;
    let step = slope(evolution, access, pixels)?;
    let (channels, rest) = step.divide(&Poly::constant(bytes));
    let (&Var::Symbol(size), true) = (channels.as_var()?, rest.is_zero()) else { return None };
    let is_beside = |colour: i64| all.iter().any(|other| other.address == &access.address + colour * bytes);
    // Then it is a row, and these are its first elements.
    let has_columns = |other: &DraftAccess| {
        let mut slopes = (0..evolution.graph.depth(other.at)).filter_map(|counter| slope(evolution, other, counter));
        slope(evolution, other, pixels).as_ref() == Some(&step) && slopes.any(|slope| slope.degree() == 0)
    };
    evolution.facts.invariants[size].origin.filter(|_| is_beside(1) && is_beside(2) && !all.iter().any(has_columns))
}

/// The outermost loop of the region around `at` that computes none of the sizes.
fn nest(evolution: &Evolution, at: VertexId, sizes: &[Size]) -> Option<SmallSizes> {
    let (region, flow) = (evolution.region, evolution.region.flow);
    // One that an earlier loop computes would reach this through a phi, once that loop has copies.
    let is_ahead = |home: BlockId, header: BlockId| {
        home != header
            && flow.dominates(home, header)
            && flow.innermost[home].is_none_or(|it| flow.contains(it, header))
    };
    let homes = || sizes.iter().flat_map(|size| &size.0).filter_map(|&size| region.value(size).block);
    let can_be_copied = |header| region.contains(header) && homes().all(|home| is_ahead(home, header));
    let cycle =
        flow.cycles_around(evolution.graph[at].block).take_while(|&it| can_be_copied(flow.cycles[it].header)).last()?;
    let blocks: Vec<BlockId> = flow.order.iter().copied().filter(|&block| flow.contains(cycle, block)).collect();
    let likely = sizes.iter().fold(vec![Vec::new()], |copies: Vec<Vec<u64>>, (equal, values)| {
        copies
            .iter()
            .flat_map(|copy| values.iter().map(|&value| [copy.clone(), vec![value; equal.len()]].concat()))
            .collect()
    });
    let instructions: usize = blocks.iter().map(|&block| region.block(block).instructions.len()).sum();
    let (depth, sizes) = (flow.cycles[cycle].height, sizes.iter().flat_map(|size| size.0.clone()).collect());
    (likely.len() * instructions <= MAX_INSTRUCTIONS).then_some(SmallSizes { sizes, likely, blocks, depth })
}
