//! The flags that override the cost model, the machine model and the use of threads.

use super::one_of;
use crate::{Action, Fusion, Options, ThreadSchedule};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;

const FUSIONS: &[(&str, Fusion)] = &[("reuse", Fusion::Reuse), ("greedy", Fusion::Greedy)];
const SCHEDULES: &[(&str, ThreadSchedule)] =
    &[("dynamic", ThreadSchedule::Dynamic), ("static", ThreadSchedule::Static)];
const TRANSFORMATIONS: &[(&str, Action)] = &[
    ("specialization", Action::Specialized),
    ("unblocking", Action::Unblocked),
    ("fusion", Action::Fused),
    ("split", Action::Split),
    ("tiling", Action::Tiled),
    ("time-tiling", Action::TimeTiled),
    ("packing", Action::Packed),
    ("interchange", Action::Interchanged),
    ("wavefront", Action::Wavefront),
    ("jam", Action::Jammed),
    ("vectorize", Action::Vectorized),
    ("reassociate", Action::Reassociated),
];

fn size() -> impl TypedValueParser<Value = u32> {
    value_parser!(u32).range(1..=65536)
}

fn register_tile(text: &str) -> Result<(u32, u32), &'static str> {
    let count = |text: &str| text.parse().ok().filter(|count| (1..=16).contains(count));
    let counts = text.split_once('x').and_then(|(rows, vectors)| count(rows).zip(count(vectors)));
    counts.ok_or("expected two numbers from 1 to 16, as in 6x2")
}

fn vector_bits() -> impl TypedValueParser<Value = u32> {
    PossibleValuesParser::new(["64", "128", "256", "512", "1024"]).try_map(|bits| bits.parse::<u32>())
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Tuning")]
pub struct Tuning {
    /// Tile every band with these sizes, outermost loop first
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = size())]
    tile_sizes: Vec<u32>,
    /// Divide the tiles of --tile-size or --tile-sizes again with these sizes
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = size())]
    inner_tile_sizes: Vec<u32>,
    /// Give every register tile this many rows, and vectors per row
    #[arg(long, value_name = "ROWSxVECTORS", value_parser = register_tile)]
    register_tile: Option<(u32, u32)>,
    /// Fuse nests that sweep the same large array, or any same array
    #[arg(long, value_name = "POLICY", value_parser = one_of(FUSIONS), default_value = "reuse")]
    fusion: Fusion,
    /// Do not use these transformations
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = one_of(TRANSFORMATIONS))]
    disable: Vec<Action>,
    /// The width of a vector, in place of the target's
    #[arg(long, value_name = "BITS", value_parser = vector_bits())]
    vector_width: Option<u32>,
    /// The number of vector registers, in place of the target's
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(8..=128))]
    vector_registers: Option<u32>,
    /// The size of the first-level data cache, in place of the target's
    #[arg(long, value_name = "KIB", value_parser = value_parser!(u32).range(1..=1024))]
    l1_cache: Option<u32>,
    /// The size of the second-level cache, in place of the target's
    #[arg(long, value_name = "KIB", value_parser = value_parser!(u32).range(16..=262_144))]
    l2_cache: Option<u32>,
    /// With --parallel: use this many threads, whatever OMP_NUM_THREADS says
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=4096))]
    threads: Option<u32>,
    /// With --parallel: let threads claim chunks as they go, or deal them out in turn; not for doacross loops
    #[arg(long, value_name = "KIND", value_parser = one_of(SCHEDULES), default_value = "dynamic")]
    thread_schedule: ThreadSchedule,
    /// With --parallel: the iterations in a chunk; not for doacross loops
    #[arg(long, value_name = "N", value_parser = size())]
    thread_chunk: Option<u32>,
}

impl Tuning {
    pub fn apply(&self, options: &mut Options) {
        options.passes.tile_sizes.clone_from(&self.tile_sizes);
        options.passes.inner_tile_sizes.clone_from(&self.inner_tile_sizes);
        options.passes.register_tile = self.register_tile;
        options.passes.fusion = self.fusion;
        options.passes.disabled.clone_from(&self.disable);
        options.machine.vector_bytes = self.vector_width.map(|bits| bits / 8);
        options.machine.registers = self.vector_registers;
        options.machine.l1_bytes = self.l1_cache.map(|kib| kib << 10);
        options.machine.l2_bytes = self.l2_cache.map(|kib| kib << 10);
        options.threading.count = self.threads;
        options.threading.schedule = self.thread_schedule;
        options.threading.chunk = self.thread_chunk;
    }
}
