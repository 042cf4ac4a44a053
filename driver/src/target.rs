//! The targets whose loops conure rewrites. Others pass through untouched.

use crate::llvm::attribute;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

/// The spellings of the supported architectures in a triple.
const ARCHITECTURES: &[&str] =
    &["x86_64", "x86_64h", "amd64", "aarch64", "arm64", "arm64e", "powerpc64le", "ppc64le", "riscv64"];

/// The target of a module that names none, so that the output does not depend on the host.
const DEFAULT_TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// LLVM's C interface lists no processors, and its back end for x86-64 aborts on any other's name.
const DEFAULT_TRIPLES_CPUS: &str = "\
    alderlake amdfam10 arrowlake arrowlake-s athlon-fx athlon64 athlon64-sse3 atom barcelona bdver1 bdver2 bdver3 \
    bdver4 bonnell broadwell btver1 btver2 cannonlake cascadelake clearwaterforest cooperlake core-avx-i core-avx2 \
    core2 corei7 corei7-avx diamondrapids emeraldrapids generic goldmont goldmont-plus gracemont grandridge \
    graniterapids graniterapids-d haswell icelake-client icelake-server ivybridge k8 k8-sse3 knl knm lunarlake \
    meteorlake nehalem nocona novalake opteron opteron-sse3 pantherlake penryn raptorlake rocketlake sandybridge \
    sapphirerapids sierraforest silvermont skx skylake skylake-avx512 slm tigerlake tremont westmere wildcatlake \
    x86-64 x86-64-v2 x86-64-v3 x86-64-v4 znver1 znver2 znver3 znver4 znver5";

fn suits_default_triple(function: FunctionValue) -> bool {
    let [cpu, features] = ["target-cpu", "target-features"].map(|key| attribute(function, key));
    let is_known = cpu.is_empty() || DEFAULT_TRIPLES_CPUS.split(' ').any(|name| name == cpu);
    let is_unnamed = cpu.is_empty() || cpu == "generic";
    let names_vectors = ["+sse", "+avx", "+fma"].iter().any(|name| features.contains(name));
    is_known && (!is_unnamed || features.is_empty() || names_vectors) && !features.contains("-64bit")
}

/// A module's triple. It is empty if the module names none, and is not for the default.
pub(crate) fn triple_of(module: &Module) -> String {
    let named = module.get_triple().as_str().to_string_lossy().into_owned();
    if named.is_empty() && module.get_functions().all(suits_default_triple) { DEFAULT_TRIPLE.to_owned() } else { named }
}

pub(crate) fn is_supported(triple: &str) -> bool {
    triple.split('-').next().is_some_and(|architecture| ARCHITECTURES.contains(&architecture))
}
