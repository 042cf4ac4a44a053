//! Counts the cache lines and the pages that loops miss.
//!
//! A *stream* is the accesses of one innermost loop to a box of elements. Each loop around it stretches that box by its step
//! times its mean trip count. A loop keeps what it reuses if all that one of its iterations touches fits in the cache. Then
//! a run of it misses each line once, and otherwise as often as its iterations do. Rows that lie a multiple of a large power of
//! two apart compete for a few sets, and so count as longer than they are.

use super::events::{Counts, Event};
use crate::Machine;
use conure_scop_model::ArrayId;
use cranelift_entity::EntityRef;
use indexmap::IndexMap;
use smallvec::SmallVec;

const LINE_BYTES: f64 = 64.0;
/// Also the bytes over which the sets of a cache repeat, as far as a program can know.
const PAGE_BYTES: f64 = 4096.0;
/// Others use the last-level cache too. A program can count on the first of these, and hardly has more than the second.
const L3_BYTES: [f64; 2] = [(6 << 20) as f64, (30 << 20) as f64];
/// The entries of the two translation buffers.
const NEAR_PAGES: f64 = 64.0;
const FAR_PAGES: f64 = 2048.0;
/// The rows that hardware prefetches at once.
const PREFETCHED_ROWS: f64 = 20.0;
/// A line that has left its writer's own caches costs another core this share of one that has not.
const EVICTED_SHARE: f64 = 0.1;
/// Accesses further apart than this along a subscript are separate streams.
const MAX_SPREAD: u64 = 64;

/// The sizes between which data go from all staying in a cache to none.
fn about(capacity: f64) -> [f64; 2] {
    [0.7 * capacity, 1.4 * capacity]
}

pub(super) struct Stream {
    pub array: ArrayId,
    pub is_stored: bool,
    pub element_bytes: f64,
    /// The least and the greatest value of each subscript in one iteration, at a generic point.
    pub ranges: Vec<[i64; 2]>,
    /// The rows in that box that it touches, by their subscripts.
    pub rows: Vec<Vec<i64>>,
    /// For each loop around it, outermost first, how far an iteration moves each subscript.
    pub steps: Vec<Vec<f64>>,
}

impl Stream {
    /// Adds itself to a stream that is near, or else to the list.
    pub fn join(self, streams: &mut Vec<Stream>) {
        let is_near = |other: &&mut Stream| {
            let mut pairs = self.ranges.iter().zip(&other.ranges);
            (other.array, &other.steps) == (self.array, &self.steps)
                && pairs.all(|(ours, theirs)| ours[0].abs_diff(theirs[0]) <= MAX_SPREAD)
        };
        let Some(near) = streams.iter_mut().find(is_near) else { return streams.push(self) };
        near.is_stored |= self.is_stored;
        let new: Vec<_> = self.rows.into_iter().filter(|row| !near.rows.contains(row)).collect();
        near.rows.extend(new);
        for (ours, theirs) in self.ranges.iter().zip(&mut near.ranges) {
            *theirs = [ours[0].min(theirs[0]), ours[1].max(theirs[1])];
        }
    }
}

/// A stream at given sizes.
pub(super) struct Sweep<'a> {
    pub stream: &'a Stream,
    /// The bytes from one value of each subscript to the next, where that is known.
    pub strides: &'a [Option<i64>],
    /// The number of each loop around it, and its mean trip count.
    pub loops: &'a [(usize, f64)],
    /// The position among those of the loop that threads share.
    pub threads: Option<usize>,
    /// The part of the estimate that its events go to.
    pub part: usize,
}

/// What a sweep touches in one run of a loop.
#[derive(Clone, Copy, Default)]
struct Footprint {
    /// The runs of adjacent bytes.
    rows: f64,
    /// By `Unit`.
    units: [f64; 2],
    /// The lines that it counts for, in the sets that it competes for.
    crowded_lines: f64,
}

#[derive(Clone, Copy)]
enum Unit {
    Lines,
    Pages,
}

/// The values of one subscript: how far they reach, and how many they are.
#[derive(Clone, Copy)]
struct Side {
    stride: Option<i64>,
    reach: f64,
    count: f64,
}

impl Footprint {
    /// `sides` come by rising stride.
    /// So many rows in the `corners` of their box are not touched.
    fn of(sides: &[Side], element_bytes: f64, corners: f64) -> Footprint {
        let cover = |unit: f64| {
            let (mut rows, mut bytes, mut alignment) = (1.0, element_bytes, None);
            for side in sides.iter().filter(|side| side.count > 1.0) {
                let length = side.stride.map_or(f64::INFINITY, |stride| stride.unsigned_abs() as f64 * side.reach);
                if rows == 1.0 && length <= (bytes + unit) * (side.count - 1.0).max(1.0) {
                    bytes += length;
                } else {
                    rows *= side.count;
                    let zeros = side.stride.map_or(0, |stride| stride.trailing_zeros().min(12));
                    alignment = Some(alignment.map_or(zeros, |known: u32| known.min(zeros)));
                }
            }
            (rows, (bytes - element_bytes) / unit + 1.0, f64::from(1 << alignment.unwrap_or(0)))
        };
        let ((rows, lines, alignment), (spans, pages, _)) = (cover(LINE_BYTES), cover(PAGE_BYTES));
        let rows = if rows > corners { rows - corners } else { rows };
        Footprint {
            rows,
            units: [rows * lines, spans * pages],
            crowded_lines: rows * lines.max(alignment / LINE_BYTES),
        }
    }
}

impl Sweep<'_> {
    /// Its footprint in a run of each loop, outermost first, and last in one instance.
    fn footprints(&self) -> SmallVec<[Footprint; 10]> {
        let mut order: SmallVec<[usize; 4]> = (0..self.strides.len()).collect();
        order.sort_by_key(|&dim| self.strides[dim].map_or(u64::MAX, i64::unsigned_abs));
        let side = |&dim: &usize| {
            let reach = self.stream.ranges[dim][1].abs_diff(self.stream.ranges[dim][0]) as f64;
            Side { stride: self.strides[dim], reach, count: reach + 1.0 }
        };
        let mut sides: SmallVec<[Side; 4]> = order.iter().map(side).collect();
        let outer = self.stream.ranges.iter().rev().skip(1).map(|[least, most]| most.abs_diff(*least) as f64 + 1.0);
        let corners = outer.product::<f64>() - self.stream.rows.len() as f64;
        let mut footprint = Footprint::of(&sides, self.stream.element_bytes, corners);
        let mut footprints = SmallVec::from_elem(footprint, 1);
        for (&(_, trips), steps) in self.loops.iter().zip(&self.stream.steps).rev() {
            if trips > 1.0 && steps.iter().any(|&step| step != 0.0) {
                for (side, &dim) in sides.iter_mut().zip(&order).filter(|(_, dim)| steps[**dim] != 0.0) {
                    side.reach += steps[dim].abs() * (trips - 1.0);
                    side.count = (side.count * trips).min(side.reach + 1.0);
                }
                footprint = Footprint::of(&sides, self.stream.element_bytes, corners);
            }
            footprints.push(footprint);
        }
        footprints.reverse();
        footprints
    }

    /// The number of the loop whose iteration has the footprint at `level`. Calls of the whole nest are loop zero.
    fn around(&self, level: usize) -> usize {
        level.checked_sub(1).map_or(0, |outer| self.loops[outer].0)
    }
}

/// What the streams inside a loop touch of one array.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// In one iteration, by `Unit`.
    taken: [f64; 2],
    crowded_lines: f64,
    /// The lines of the largest stream in a whole run, and of all together. They are taken to overlap.
    most_lines: f64,
    all_lines: f64,
}

/// What holds lines or pages.
#[derive(Clone, Copy)]
struct Cache {
    unit: Unit,
    /// In that unit; see [`about`].
    capacity: [f64; 2],
    /// Whether rows compete for its sets.
    has_sets: bool,
}

impl Cache {
    /// The three levels, the first two again with their sets, and the two translation buffers.
    fn all(machine: &Machine) -> [Cache; 7] {
        let [l1, l2] = [machine.l1_bytes, machine.l2_bytes].map(|bytes| about(bytes.into()));
        let of_lines = |bytes: [f64; 2], has_sets| Cache {
            unit: Unit::Lines,
            capacity: bytes.map(|bytes| bytes / LINE_BYTES),
            has_sets,
        };
        let [l1, l2, l3, l1_sets, l2_sets] =
            [(l1, false), (l2, false), (L3_BYTES, false), (l1, true), (l2, true)].map(|it| of_lines(it.0, it.1));
        let [near, far] =
            [NEAR_PAGES, FAR_PAGES].map(|pages| Cache { unit: Unit::Pages, capacity: about(pages), has_sets: false });
        [l1, l2, l3, l1_sets, l2_sets, near, far]
    }
}

/// The share of what one iteration of a loop touches that stays in each cache, given its usage of each array.
fn staying<const N: usize>(usages: &[Usage], caches: &[Cache; N]) -> [f64; N] {
    let taken = [0, 1].map(|unit| usages.iter().map(|usage| usage.taken[unit]).sum::<f64>());
    // Arrays seldom start at the same place in their pages, so each crowds other sets.
    let crowding = usages.iter().map(|usage| usage.crowded_lines - usage.taken[0]).fold(0.0, f64::max);
    caches.map(|Cache { unit, capacity: [all_stays, none_stays], has_sets }| {
        let taken = taken[unit as usize] + if has_sets { crowding } else { 0.0 };
        ((none_stays - taken) / (none_stays - all_stays)).clamp(0.0, 1.0)
    })
}

/// The lines that pass between two threads, as one loop divides an array by its rows and another by its columns.
pub(super) fn moved_lines(sweeps: &[Sweep], machine: &Machine) -> f64 {
    // For each loop on threads and each array, the sweep with the most lines in a run.
    let mut largest = IndexMap::<_, (&Sweep, usize, f64)>::new();
    for (sweep, level) in sweeps.iter().filter_map(|sweep| Some((sweep, sweep.threads?))) {
        let lines = sweep.footprints()[level].units[Unit::Lines as usize];
        let key = (sweep.loops[level].0, sweep.stream.array, sweep.stream.is_stored);
        if sweep.stream.steps[level].iter().any(|&step| step != 0.0) && largest.get(&key).is_none_or(|it| it.2 < lines)
        {
            largest.insert(key, (sweep, level, lines));
        }
    }
    let moved_to = |&(sweep, level, lines): &(&Sweep, usize, f64)| {
        let crosses = |&&(other, at, _): &&(&Sweep, usize, f64)| {
            let mut steps = sweep.stream.steps[level].iter().zip(&other.stream.steps[at]);
            (other.stream.array == sweep.stream.array && other.stream.is_stored)
                && steps.all(|(ours, theirs)| ours * theirs == 0.0)
        };
        let stored = largest.values().filter(crosses).map(|it| it.2).fold(0.0, f64::max);
        let runs: f64 = sweep.loops[..level].iter().map(|&(_, trips)| trips).product();
        let moved = lines.min(stored) / 2.0;
        let private = moved.min(f64::from(machine.l2_bytes) / LINE_BYTES);
        runs * (private + EVICTED_SHARE * (moved - private))
    };
    largest.values().map(moved_to).sum()
}

/// Adds the misses of a repeated call to `parts`. The sweeps lie in so many `loops`, and touch so many `arrays`.
pub(super) fn count(sweeps: &[Sweep], loops: usize, arrays: usize, machine: &Machine, parts: &mut [Counts]) {
    let footprints: Vec<_> = sweeps.iter().map(Sweep::footprints).collect();
    let mut usages = vec![Usage::default(); loops * arrays];
    let at = |number: usize, sweep: &Sweep| number * arrays + sweep.stream.array.index();
    for (sweep, footprints) in sweeps.iter().zip(&footprints) {
        for (level, footprint) in footprints.iter().enumerate() {
            let usage = &mut usages[at(sweep.around(level), sweep)];
            usage.taken = [0, 1].map(|unit| footprint.units[unit].max(usage.taken[unit]));
            usage.crowded_lines = usage.crowded_lines.max(footprint.crowded_lines);
            if let Some(&(number, _)) = sweep.loops.get(level) {
                let (usage, lines) = (&mut usages[at(number, sweep)], footprint.units[Unit::Lines as usize]);
                (usage.most_lines, usage.all_lines) = (usage.most_lines.max(lines), usage.all_lines + lines);
            }
        }
    }
    let caches = Cache::all(machine);
    let stays: Vec<_> = usages.chunks(arrays.max(1)).map(|usages| staying(usages, &caches)).collect();

    for (sweep, footprints) in sweeps.iter().zip(&footprints) {
        let mut misses = caches.map(|cache| footprints[sweep.loops.len()].units[cache.unit as usize]);
        for (&(number, trips), footprint) in sweep.loops.iter().zip(footprints).rev() {
            let usage = &usages[at(number, sweep)];
            let once = footprint.units.map(|units| units * usage.most_lines / usage.all_lines);
            for ((misses, stays), cache) in misses.iter_mut().zip(&stays[number]).zip(&caches) {
                *misses = stays * once[cache.unit as usize].min(trips * *misses) + (1.0 - stays) * trips * *misses;
            }
        }
        let [l1, l2, l3, l1_sets, l2_sets, near, far] = std::array::from_fn(|at| (1.0 - stays[0][at]) * misses[at]);
        let is_crowded =
            footprints.iter().any(|footprint| footprint.crowded_lines > footprint.units[Unit::Lines as usize]);
        let scattered = footprints.iter().rev().find(|footprint| footprint.rows > PREFETCHED_ROWS);
        let jumps = scattered.map_or(0.0, |footprint| footprint.rows / footprint.units[Unit::Lines as usize]);
        let counts = &mut parts[sweep.part];
        for (lines, [line, jump, dirty]) in [
            (l1, [Event::L2Line, Event::L2Jump, Event::L2Dirty]),
            (l2, [Event::L3Line, Event::L3Jump, Event::L3Dirty]),
            (l3, [Event::MemoryLine, Event::MemoryJump, Event::MemoryDirty]),
        ] {
            counts[line] += lines;
            counts[jump] += lines * jumps;
            counts[dirty] += lines * f64::from(sweep.stream.is_stored);
        }
        if is_crowded {
            let in_first = if sweep.stream.is_stored { Event::L1StoreConflict } else { Event::L1Conflict };
            counts[in_first] += (l1_sets - l1).max(0.0);
            counts[Event::L2Conflict] += (l2_sets - l2).max(0.0);
        }
        counts[Event::NearPage] += near;
        counts[Event::FarPage] += far;
    }
}
