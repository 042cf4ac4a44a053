//! What the cost model knows about the target. It never reads the host.

/// A processor core.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Machine {
    /// The bytes in a vector register, a power of two.
    pub vector_bytes: u32,
    /// The number of vector registers.
    pub registers: u32,
    /// The bytes of the first-level data cache.
    pub l1_bytes: u32,
    /// The bytes of the second-level cache.
    pub l2_bytes: u32,
    /// The cycles from a fused multiply-add's operands to its result.
    pub fma_latency: u32,
}

impl Default for Machine {
    /// Baseline x86-64.
    fn default() -> Machine {
        Machine { vector_bytes: 16, registers: 16, l1_bytes: 32 << 10, l2_bytes: 512 << 10, fma_latency: 4 }
    }
}

impl Machine {
    /// The machine for LLVM's target triple and a function's `target-cpu` and `target-features`.
    pub fn for_target(triple: &str, cpu: &str, features: &str) -> Machine {
        let base = Machine::default();
        if triple.starts_with("aarch64") || triple.starts_with("arm64") {
            return Machine { registers: 32, l1_bytes: 64 << 10, l2_bytes: 1 << 20, ..base };
        }
        // rustc names the processor but lists no features, so the name counts unless a feature is switched off.
        let has = |feature: &str, cpus: &[&str]| {
            let listed = features.rsplit(',').find(|listed| listed.get(1..) == Some(feature));
            listed.map_or_else(|| cpus.iter().any(|known| cpu.starts_with(known)), |listed| listed.starts_with('+'))
        };
        if has("avx512f", AVX512_CPUS) {
            Machine { vector_bytes: 64, registers: 32, l2_bytes: 1 << 20, ..base }
        } else if has("avx2", AVX2_CPUS) {
            Machine { vector_bytes: 32, ..base }
        } else {
            base
        }
    }
}

const AVX512_CPUS: &[&str] = &[
    "x86-64-v4",
    "znver4",
    "znver5",
    "skylake-avx512",
    "cascadelake",
    "cooperlake",
    "cannonlake",
    "icelake",
    "tigerlake",
    "rocketlake",
    "sapphirerapids",
    "emeraldrapids",
    "graniterapids",
    "diamondrapids",
];
const AVX2_CPUS: &[&str] = &[
    "x86-64-v3",
    "x86-64-v4",
    "znver",
    "haswell",
    "broadwell",
    "skylake",
    "alderlake",
    "raptorlake",
    "meteorlake",
    "arrowlake",
    "lunarlake",
    "pantherlake",
    "sierraforest",
];
