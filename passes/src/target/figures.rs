//! The figures of the quick estimate. One table serves all processors, as it need only rank the drafts of one nest.
//! A figure is in cycles unless it names another unit.

/// What an operation takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    /// From one issue to the next, on scalars and on vectors.
    pub scalar: f64,
    pub vector: f64,
    /// From its operands to its result.
    pub latency: f64,
}

#[derive(Debug)]
pub(crate) struct Operations {
    pub float_division: Timing,
    pub square_root: Timing,
    pub integer_division: Timing,
    /// Of a vector by an invariant.
    pub invariant_division: f64,
    pub library_call: Timing,
    /// Its latency is [`Machine::fma_latency`](super::Machine::fma_latency).
    pub float_product: Timing,
    /// Also comparisons of floats, and products of integers.
    pub float_sum: Timing,
    pub simple: Timing,
    /// Computing a function of the counters.
    pub index: f64,
    /// Taking one lane's operands out of their vectors for a call, and putting the result back.
    pub lane_call: f64,
    /// A call that is hardly ever made, or taking its result apart.
    pub skipped_call: f64,
}

/// What it takes to load a vector, by how its lanes lie in memory.
#[derive(Debug)]
pub(crate) struct Moves {
    /// A scalar, or one element for all lanes.
    pub scalar: f64,
    pub contiguous: f64,
    pub reversed: f64,
    /// For each element from one lane to the next.
    pub strided: f64,
    /// For each lane.
    pub gathered: f64,
    /// The factor by which a gather is dearer if its indices must be computed.
    pub indexing: f64,
    /// Finding the entries of a small table that some lanes name, and picking them from each of its vectors.
    pub naming: f64,
    pub picking: f64,
    /// The factor by which a store is dearer than a load.
    pub store: f64,
    /// One shuffle in a transposition, and the load of one of its rows.
    pub transposing_shuffle: f64,
    pub transposed_row: f64,
    /// The shuffles that a neighbour of a transposed block takes.
    pub neighbour_shuffles: f64,
    /// The registers that each vector of a transposed block holds on average.
    pub transposed_registers: f64,
    /// From the last row of a transposed block to the first of the next, through memory.
    pub transposition_latency: f64,
    /// Making a vector from two that overlap it.
    pub overlap_shuffle: f64,
    /// What a load waits for a recent store that it only partly overlaps.
    pub forwarding_stall: f64,
}

/// One level of the memory hierarchy.
#[derive(Debug)]
pub(crate) struct Level {
    /// In bytes per cycle.
    pub bandwidth: f64,
    /// Each jump to another row of an array.
    pub jump: f64,
    /// The prefetcher's streams that a run of loads takes.
    pub streams: f64,
}

#[derive(Debug)]
pub(crate) struct Memory {
    pub line_bytes: u64,
    /// The second-level cache, and all beyond it.
    pub cache: Level,
    pub main: Level,
    /// The streams that the hardware prefetches well.
    pub streams: f64,
    /// The elements from which a vector is taken not to be in cache.
    pub long_vector: f64,
    /// The factor by which the short rows of blocks slow a nest, as the hardware prefetches them badly.
    pub short_rows: f64,
    /// The share of its time that shows, where memory streams in while the first of several fused nests computes.
    pub overlap: f64,
}

#[derive(Debug)]
pub(crate) struct Loops {
    /// Entering and leaving a loop.
    pub entry: f64,
    /// The counter and the branch of an iteration.
    pub iteration: f64,
    /// Loading and storing a promoted register.
    pub promotion: f64,
    /// The registers that a tile must leave for temporaries.
    pub spare_registers: f64,
    /// The addresses that stay in registers, and what each further one costs per iteration.
    pub pointers: usize,
    pub spilled_pointer: f64,
    /// The shares in an iteration's time of its narrowest bottleneck, and of the sum of all of them.
    pub bottleneck_share: f64,
    pub sum_share: f64,
    /// The rows that run at once although each waits for the one before.
    pub serial_overlap: f64,
    /// From a store in one loop to the first result of the next loop that needs it.
    pub handover: f64,
    /// The vectors that LLVM puts into one iteration.
    pub llvm_interleaving: u32,
    /// An instance of well-vectorized code.
    pub ideal_instance: f64,
    /// The share of the ideal run time that each emitted operation is charged.
    pub code_price: f64,
    /// The operations that are emitted for each in a register tile: the full version, and the edge's with its masks.
    pub tile_expansion: u32,
}

#[derive(Debug)]
pub(crate) struct Threads {
    /// The factor that they gain.
    pub gain: f64,
    /// What they lose at the end of a loop, in waiting and in fetching what the others wrote.
    pub barrier: f64,
}

#[derive(Debug)]
pub(crate) struct Figures {
    pub operations: Operations,
    pub moves: Moves,
    pub memory: Memory,
    pub loops: Loops,
    pub threads: Threads,
}

const fn timing(scalar: f64, vector: f64, latency: f64) -> Timing {
    Timing { scalar, vector, latency }
}

pub(super) static OUT_OF_ORDER: Figures = Figures {
    operations: Operations {
        float_division: timing(4.5, 10.0, 13.0),
        square_root: timing(8.0, 17.0, 20.0),
        integer_division: timing(5.0, 60.0, 12.0),
        invariant_division: 6.0,
        library_call: timing(20.0, 20.0, 30.0),
        float_product: timing(0.5, 1.0, 4.0),
        float_sum: timing(0.4, 0.7, 3.0),
        simple: timing(0.3, 0.5, 1.0),
        index: 0.5,
        lane_call: 2.0,
        skipped_call: 0.2,
    },
    moves: Moves {
        scalar: 0.5,
        contiguous: 1.2,
        reversed: 1.8,
        strided: 1.5,
        gathered: 1.6,
        indexing: 1.5,
        naming: 4.0,
        picking: 1.5,
        store: 2.0,
        transposing_shuffle: 0.6,
        transposed_row: 0.6,
        neighbour_shuffles: 2.0,
        transposed_registers: 0.4,
        transposition_latency: 25.0,
        overlap_shuffle: 0.5,
        forwarding_stall: 12.0,
    },
    memory: Memory {
        line_bytes: 64,
        cache: Level { bandwidth: 32.0, jump: 0.7, streams: 0.5 },
        main: Level { bandwidth: 8.0, jump: 5.0, streams: 1.0 },
        streams: 17.0,
        long_vector: 1e4,
        short_rows: 1.2,
        overlap: 0.7,
    },
    loops: Loops {
        entry: 12.0,
        iteration: 0.5,
        promotion: 2.0,
        spare_registers: 4.0,
        pointers: 12,
        spilled_pointer: 1.5,
        bottleneck_share: 0.8,
        sum_share: 0.2,
        serial_overlap: 1.5,
        handover: 20.0,
        llvm_interleaving: 4,
        ideal_instance: 0.25,
        code_price: 1e-5,
        tile_expansion: 3,
    },
    threads: Threads { gain: 2.0, barrier: 5000.0 },
};
