//! What the cost model knows about the target. It never reads the host.

use super::figures::{self, Figures};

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
    /// Whether a sanitizer checks each lane of a mask or a gather by itself.
    is_sanitized: bool,
    /// Whether it is known to be one of AMD's. LLVM tunes for Intel's where no processor is named.
    is_amd: bool,
    /// What the original is compiled for, if new code may use more than that.
    original: Option<Box<Machine>>,
}

/// The processors that have the same vector instructions, and share the figures of the fitted cost model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Sse2,
    Avx2,
    Avx512,
    Neon,
}

/// Figures that replace those of a function's target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overrides {
    /// Replaces [`Machine::vector_bytes`].
    pub vector_bytes: Option<u32>,
    /// Replaces [`Machine::registers`].
    pub registers: Option<u32>,
    /// Replaces [`Machine::l1_bytes`].
    pub l1_bytes: Option<u32>,
    /// Replaces [`Machine::l2_bytes`].
    pub l2_bytes: Option<u32>,
}

impl Default for Machine {
    /// Baseline x86-64.
    fn default() -> Machine {
        Machine {
            vector_bytes: 16,
            registers: 16,
            l1_bytes: 32 << 10,
            l2_bytes: 512 << 10,
            fma_latency: 4,
            is_sanitized: false,
            is_amd: false,
            original: None,
        }
    }
}

impl Machine {
    /// What its operations and its memory cost.
    pub(crate) fn figures(&self) -> &'static Figures {
        &figures::OUT_OF_ORDER
    }

    /// This machine for new loops, beside an original that is compiled for a lesser one.
    pub fn above(self, original: Machine) -> Machine {
        Machine { original: Some(Box::new(original)), ..self }
    }

    /// This machine for code whose accesses a sanitizer checks.
    pub fn sanitized(self) -> Machine {
        Machine { is_sanitized: true, ..self }
    }

    pub(crate) fn of_original(&self) -> &Machine {
        self.original.as_deref().unwrap_or(self)
    }

    /// Whether a product and its sum are one instruction. New code rounds as the original does.
    pub(crate) fn fuses(&self) -> bool {
        self.of_original().family() != Family::Sse2
    }

    pub(crate) fn is_amd(&self) -> bool {
        self.is_amd
    }

    pub(crate) fn family(&self) -> Family {
        match self.vector_bytes {
            64.. => Family::Avx512,
            32.. => Family::Avx2,
            _ if self.registers >= 32 => Family::Neon,
            _ => Family::Sse2,
        }
    }

    /// This machine with some of its figures replaced.
    pub fn with(self, overrides: &Overrides) -> Machine {
        Machine {
            vector_bytes: overrides.vector_bytes.map_or(self.vector_bytes, |bytes| 1 << bytes.clamp(1, 256).ilog2()),
            registers: overrides.registers.unwrap_or(self.registers),
            l1_bytes: overrides.l1_bytes.unwrap_or(self.l1_bytes),
            l2_bytes: overrides.l2_bytes.unwrap_or(self.l2_bytes),
            ..self
        }
    }

    /// Whether one instruction loads or stores a vector of such elements under a mask. Only AVX-512 masks those of under
    /// four bytes; elsewhere LLVM emits a branch for each of their many lanes.
    pub(crate) fn masks_natively(&self, element_bytes: u32) -> bool {
        !self.is_sanitized && self.vector_bytes >= if element_bytes >= 4 { 32 } else { 64 }
    }

    /// Whether LLVM gathers and scatters such elements with the processor's own instructions.
    pub(crate) fn gathers_natively(&self, element_bytes: u32) -> bool {
        !self.is_sanitized && self.vector_bytes >= 64 && element_bytes >= 4
    }

    /// The machine for LLVM's target triple and a function's `target-cpu` and `target-features`.
    pub fn for_target(triple: &str, cpu: &str, features: &str) -> Machine {
        let base = Machine { is_amd: cpu.starts_with("znver"), ..Machine::default() };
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
