//! The instruction sets that a function's new loops are generated for.

use conure_codegen_llvm::{Level, Lifted};

/// An instruction set to generate new loops for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// The one that the function is compiled for.
    Target,
    /// A level of x86-64, in a function that is compiled for no particular processor. The program tests for it.
    Level(Level),
}

impl Isa {
    pub(crate) fn level(self) -> Option<Level> {
        if let Isa::Level(level) = self { Some(level) } else { None }
    }

    /// Those of `wanted` that can serve a function, lowest first, or else its own.
    pub(crate) fn serving(wanted: &[Isa], triple: &str, lifted: &Lifted) -> Vec<Isa> {
        let wanted = if wanted.is_empty() { &[Isa::Level(Level::V3)] } else { wanted };
        // A level that the function has already, or may not use, stands for its own target.
        let served =
            |isa: &Isa| if isa.level().is_some_and(|it| it.can_serve(triple, lifted)) { *isa } else { Isa::Target };
        let mut all: Vec<Isa> = wanted.iter().map(served).collect();
        all.sort();
        all.dedup();
        all
    }
}
