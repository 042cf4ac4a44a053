use conure_passes::{Machine, Optimized, Options, optimize};
use conure_scop_model::Scop;
use conure_scop_model::interpret::{Interpreter, Memory};

pub fn parse(text: &str) -> Scop {
    text.parse().unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

/// The value that `sizes` gives to the parameter `n`, `m` or `p`.
pub fn size_of_param(name: &str, sizes: &[i64]) -> i64 {
    sizes["nmp".find(name).unwrap() % sizes.len()]
}

pub fn guard_accepts(scop: &Scop, sizes: &[i64]) -> bool {
    scop.context.contains(&[], &|name| Some(size_of_param(name, sizes).into())).unwrap()
}

pub fn run(scop: &Scop, sizes: &[i64]) -> Option<(Memory, Vec<Option<u64>>)> {
    if !guard_accepts(scop, sizes) {
        return None;
    }
    let mut interpreter = Interpreter::new(scop);
    interpreter.lay_out(&|name| size_of_param(name, sizes));
    let outputs =
        interpreter.run(&scop.program().unwrap()).unwrap_or_else(|error| panic!("{error} at {sizes:?} in\n{scop}"));
    Some((interpreter.memory, outputs))
}

/// Asserts that both leave the same memory and outputs, and that `after` touches no new address, at
/// each of the sizes that its guard accepts. There must be one.
pub fn assert_same_results(before: &Scop, after: &Scop, all_sizes: &[&[i64]]) {
    let mut compared = false;
    for sizes in all_sizes {
        let Some((memory, outputs)) = run(after, sizes) else { continue };
        let (expected, expected_outputs) = run(before, sizes).unwrap();
        let is_same = memory.changes() == expected.changes() && outputs == expected_outputs;
        assert!(is_same, "results differ at {sizes:?}:\n{before}\n{after}");
        assert!(
            memory.touched().is_subset(expected.touched()),
            "a new address is touched at {sizes:?}:\n{before}\n{after}"
        );
        compared = true;
    }
    assert!(compared, "the guard accepts none of the sizes: {}", after.context);
}

/// The seeds to try: a few by default, or a range such as `0..1000` in `CONURE_SEEDS`.
pub fn seeds(default: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("CONURE_SEEDS") else { return 0..default };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

pub fn avx2() -> Machine {
    Machine::for_target("x86_64", "znver3", "")
}

pub fn avx512() -> Machine {
    Machine::for_target("x86_64", "znver4", "")
}

pub fn forced(tile_size: Option<u32>, parallel: bool) -> Options {
    let mut options = Options::default();
    options.process_unprofitable = true;
    options.tile_size = tile_size;
    options.parallel = parallel;
    options
}

pub fn optimized(scop: &Scop, options: &Options, machine: &Machine) -> Optimized {
    optimize(scop, options, machine).unwrap_or_else(|declined| panic!("{declined} for\n{scop}"))
}
