//! Properties that hold for any bytes. Each panics if it is broken, and returns whether the input got past the parser
//! and the budget, so that there was something to check.

mod calculator;
mod parsers;
mod pipeline;
mod plans;
mod sets;
#[cfg(test)]
mod tests;

pub use calculator::calculator;
pub use parsers::{functions, jscop, notation, polynomial, schedule_tree, scop_text};
pub use pipeline::passes;
pub use plans::plans;
pub use sets::set_operations;

/// The steps for one input, which keep it far below the fuzzer's time limit.
const BUDGET: u64 = 3_000_000;

/// Runs a property that may fail only by spending its budget.
fn within_budget(property: impl FnOnce() -> conure_polyhedra::Result<bool>) -> bool {
    match conure_polyhedra::budget::with(BUDGET, property) {
        Err(conure_polyhedra::Error::Budget | conure_polyhedra::Error::Limit { .. }) => false,
        result => result.unwrap(),
    }
}

/// A fuzz target for a property. Built by plain cargo, it runs the files that it is given.
#[macro_export]
macro_rules! target {
    ($property:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
            $crate::$property(bytes);
        });

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args_os()
                .skip(1)
                .try_for_each(|path| std::fs::read(path).map(|bytes| _ = $crate::$property(&bytes)))
        }
    };
}
