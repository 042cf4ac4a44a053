//! What the cost model counts.

use std::fmt;
use std::ops::{Index, IndexMut};

macro_rules! events {
    ($($(#[$doc:meta])* $event:ident),* $(,)?) => {
        /// Something that takes time. An operation counts once for a scalar, and once for each register of a vector.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Event { $($(#[$doc])* $event),* }

        impl Event {
            pub const ALL: &[Event] = &[$(Event::$event),*];
        }
    };
}

events! {
    /// Scalar arithmetic on integers, with bounds and addresses.
    Integer,
    /// The counter and the branch of a loop.
    Iteration,
    /// A branch on data, or a bounds check.
    Branch,
    /// Also comparisons, minima and maxima of floats.
    FloatSum,
    FloatProduct,
    FusedProduct,
    /// Sums, comparisons and logic on vectors of integers.
    VectorLogic,
    /// Products of vectors of 16 bits, of 32, and of the widths that few processors multiply.
    ShortProduct,
    WordProduct,
    AwkwardProduct,
    /// Selects, and minima and maxima of integers.
    Blend,
    Conversion,
    Shuffle,
    SingleDivision,
    DoubleDivision,
    SquareRoot,
    IntegerDivision,
    Load,
    Broadcast,
    VectorLoad,
    Store,
    VectorStore,
    /// Those that the processor masks by itself.
    MaskedLoad,
    MaskedStore,
    /// One element that moves between memory and a lane.
    LaneLoad,
    LaneStore,
    /// The same behind a branch, as the processor cannot mask it; and either of them in a vector of many lanes.
    MaskedLaneLoad,
    MaskedLaneStore,
    NarrowMaskedLane,
    /// One of those whose branch is taken, as it is masked off.
    SkippedLane,
    /// The part of a transposed block that one lane has.
    BlockMove,
    /// A value or an address for which no register is left.
    Spill,
    /// A cycle of a recurrence that a core cannot overlap with the next run of its loop, if it looks ahead by a short, a
    /// middling or a long way. The fit mixes the three.
    NearLatency,
    Latency,
    FarLatency,
    /// A line that comes from the second-level cache; one that no prefetcher expects; one that goes back.
    L2Line,
    L2Jump,
    L2Dirty,
    /// The same for the last-level cache.
    L3Line,
    L3Jump,
    L3Dirty,
    /// The same for memory.
    MemoryLine,
    MemoryJump,
    MemoryDirty,
    /// A line that the first-level cache has room for, but not in its set; one that is stored to; either in the second level.
    L1Conflict,
    L1StoreConflict,
    L2Conflict,
    /// A page that misses the first translation buffer, and one that misses both.
    NearPage,
    FarPage,
    /// A load that overlaps a recent store in part.
    Stall,
    Misprediction,
    /// One of the math library, and one of `memset` or `memcpy`.
    Call,
    BlockCall,
    /// A run of a loop; of one too long for the branch predictor; of one whose length changes.
    LoopRun,
    LongRun,
    VaryingRun,
    /// A run of a loop that LLVM has vectorized, for each array that it must test.
    VectorRun,
    TileRun,
    /// Before a loop: the address of a row, and that of one which is a lane's own.
    RowAddress,
    LaneAddress,
    /// A row at the edge of a register tile.
    EdgeRow,
    /// A call of the function, and one of its new loops.
    Invocation,
    NewInvocation,
    /// A value that the guard names, a row that it looks at, and a comparison in sorting rows.
    GuardValue,
    GuardRow,
    GuardComparison,
    /// Taking scratch memory, and giving it back.
    ScratchBlock,
    /// Waking a team of threads, and the end of a loop that it shares.
    TeamStart,
    Barrier,
    /// A line that one thread has stored to, and that another then needs.
    MovedLine,
}

/// How often each event occurs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Counts([f64; Event::ALL.len()]);

impl Default for Counts {
    fn default() -> Counts {
        Counts([0.0; Event::ALL.len()])
    }
}

impl Index<Event> for Counts {
    type Output = f64;

    #[inline]
    fn index(&self, event: Event) -> &f64 {
        &self.0[event as usize]
    }
}

impl IndexMut<Event> for Counts {
    #[inline]
    fn index_mut(&mut self, event: Event) -> &mut f64 {
        &mut self.0[event as usize]
    }
}

impl Counts {
    #[inline]
    pub fn add(&mut self, times: f64, other: &Counts) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours += times * theirs);
    }

    /// Down to zero.
    pub fn subtract(&mut self, other: &Counts) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours = (*ours - theirs).max(0.0));
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }
}

/// What the cost model expects of one run of some loops. It prints as the cycles, and then a line of events for each part.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The time, in cycles of the processor's clock.
    pub cycles: f64,
    /// The instances of statements that it has counted, but for copies to scratch arrays.
    pub(crate) instances: f64,
    /// The events within a part overlap in time.
    pub(super) parts: Vec<Counts>,
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:.0} cycles", self.cycles)?;
        for part in self.parts.iter().filter(|part| part.total() > 0.0) {
            let mut events = Event::ALL.iter().filter(|&&event| part[event] > 0.0);
            events.try_for_each(|&event| write!(f, "  {event:?} {:.2}", part[event]))?;
            writeln!(f)?;
        }
        Ok(())
    }
}
