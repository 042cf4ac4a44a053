//! Where in a build a module is optimized.

use inkwell::values::FunctionValue;

/// Laid out as its namesake in the plugin's shim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(feature = "plugin"), allow(dead_code))]
#[repr(u8)]
pub(crate) enum Stage {
    /// Once and for all.
    #[default]
    Alone,
    /// Ahead of link-time optimization. Nests that call into other files are marked to wait for it.
    BeforeLink,
    /// A second time, in link-time optimization. Only the nests that wait are looked at.
    Link,
}

impl Stage {
    pub fn looks_at(self, function: FunctionValue) -> bool {
        self != Stage::Link || conure_codegen_llvm::awaits_link(function)
    }
}
