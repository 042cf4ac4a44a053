//! The passes against the interpreter, on the SCoPs that their own tests generate.

#[path = "../../passes/tests/passes/generator.rs"]
mod generator;
#[path = "../../passes/tests/passes/support.rs"]
#[expect(dead_code, reason = "the tests of the passes use more of it")]
pub(crate) mod support;

use conure_passes::{Declined, Granularity, Machine, optimize};

const SIZES: &[&[i64]] = &[&[0, 2], &[1, 1], &[3, 4], &[7, 5]];
const GRANULARITIES: [Granularity; 4] =
    [Granularity::ScalarIndependent, Granularity::Block, Granularity::Store, Granularity::Instruction];

/// The first byte picks the options, and the rest the SCoP.
pub fn passes(bytes: &[u8]) -> bool {
    let Some((&choice, script)) = bytes.split_first() else { return false };
    let choice = usize::from(choice);
    let mut options = support::forced([None, Some(2), Some(3), None][choice & 3], choice & 4 != 0);
    options.granularity = GRANULARITIES[choice >> 3 & 3];
    let machine = if choice & 32 == 0 { support::avx512() } else { Machine::default() };
    let scop = generator::generate(0, script);
    match optimize(&scop, &options, &machine) {
        Ok(result) => support::assert_same_results(&scop, &result.scop, SIZES),
        Err(Declined::Illegal(complaint)) => panic!("{complaint} for\n{scop}"),
        Err(_) => return false,
    }
    true
}
