//! Random programs must do through conure what they do unoptimized. `docs/testing.md` describes the method.

mod calls;
mod nests;
mod program;
mod random;
mod setting;
mod spelling;
mod style;
mod trial;

use crate::support::Run;
use program::{Program, Role};
use setting::{ROUND, Setting, TURNS};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use trial::Bench;

const DEFAULT_SEEDS: &str = "0..75";

/// How many programs there were, how many were transformed, and in how many the new code ran.
type Counts = [usize; 3];

#[derive(Default)]
struct Tally {
    programs: BTreeMap<String, Counts>,
    /// For each transformation, the programs in which it ran.
    actions: BTreeMap<String, usize>,
    right_calls: usize,
    dropped_calls: usize,
    faults: Vec<u64>,
    /// The programs that go wrong through LLVM alone.
    excused: Vec<u64>,
}

impl Tally {
    fn count(&mut self, programs: &[Program], setting: &Setting, run: &Run) {
        self.right_calls += run.stdout.lines().filter(|&line| line == "right").count();
        self.dropped_calls += run.stdout.lines().filter(|&line| line == "dropped").count();
        for program in programs {
            let prefix = format!("kernel{}#", program.seed);
            let scops: Vec<_> = run.counts.iter().filter(|(name, ..)| name.starts_with(&prefix)).collect();
            let ran: Vec<_> =
                scops.iter().filter(|(_, runs, _)| *runs > 0).map(|(name, ..)| format!("{name}: ")).collect();
            let remarks = run.remarks.lines().filter(|remark| ran.iter().any(|name| remark.contains(name)));
            let actions = remarks.filter_map(|remark| remark.split_once("optimized: ")).flat_map(|it| it.1.split(", "));
            for action in actions.collect::<BTreeSet<_>>() {
                *self.actions.entry(action.to_owned()).or_default() += 1;
            }
            let groups = [
                "all",
                &setting.kind,
                &format!("in {}", setting.language.name()),
                &format!("on {}", setting.processor),
            ];
            for group in groups.into_iter().chain(setting.has_sanitizer.then_some("with AddressSanitizer")) {
                let counts = self.programs.entry(group.to_owned()).or_default();
                let own = [true, !scops.is_empty(), !ran.is_empty()];
                *counts = std::array::from_fn(|at| counts[at] + usize::from(own[at]));
            }
        }
    }

    fn print(&self) {
        println!("{:24}{:>10}{:>13}{:>14}", "", "programs", "transformed", "ran new code");
        for (group, [all, transformed, ran]) in &self.programs {
            println!("{group:24}{all:>10}{transformed:>13}{ran:>14}");
        }
        println!("programs that ran each transformation: {:?}", self.actions);
        println!("{} calls were right, and {} were dropped as invalid", self.right_calls, self.dropped_calls);
        println!("faults: {:?}; wrong through LLVM alone: {:?}", self.faults, self.excused);
    }
}

fn check(bench: &mut Bench, programs: &[Program], setting: &Setting, tally: &mut Tally) {
    let fault = match bench.trial(programs, setting, true) {
        Ok(run) => return tally.count(programs, setting, &run),
        Err(fault) => fault,
    };
    let [program] = programs else {
        let known = tally.faults.len() + tally.excused.len();
        programs.chunks(1).for_each(|one| check(bench, one, setting, tally));
        if tally.faults.len() + tally.excused.len() == known {
            println!(
                "the programs with {} fail only together, in the {}: {}",
                programs[0].seed, fault.step, fault.output
            );
            tally.faults.push(programs[0].seed);
        }
        return;
    };
    let seed = program.seed;
    if let Err(fault) = bench.trial(programs, setting, false) {
        println!("{seed} fails without conure, in the {}: {}{}", fault.step, fault.output, program.text(Role::Subject));
        return tally.excused.push(seed);
    }
    let (program, fault) = bench.shrink(program.clone(), setting.clone(), fault);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated-{seed}"));
    std::fs::write(bench.workspace.path("trial.sh"), &bench.script).unwrap();
    bench.workspace.succeed("cp", &["-rT", ".", folder.to_str().unwrap()]);
    println!("{seed} fails in the {}: {}{}", fault.step, fault.output, program.text(Role::Subject));
    println!("To see it again, run trial.sh in {}\n", folder.display());
    tally.faults.push(seed);
}

/// `CONURE_SEEDS` gives another range of seeds, and `CONURE_FLAGS` more flags for all of them.
#[test]
fn programs() {
    let seeds = std::env::var("CONURE_SEEDS").unwrap_or(DEFAULT_SEEDS.to_owned());
    let (first, end) = seeds.split_once("..").expect("CONURE_SEEDS is a range such as 0..500");
    let mut batches: BTreeMap<_, Vec<u64>> = BTreeMap::new();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        batches.entry((seed / ROUND, seed % TURNS)).or_default().push(seed);
    }
    let (mut bench, mut tally) = (Bench::new(), Tally::default());
    for ((round, turn), seeds) in batches {
        let mut setting = Setting::of(seeds[0]);
        setting.flags.extend(std::env::var("CONURE_FLAGS").unwrap_or_default().split_whitespace().map(str::to_owned));
        let programs: Vec<_> = seeds.iter().map(|&seed| Program::new(seed, setting.language)).collect();
        check(&mut bench, &programs, &setting, &mut tally);
        if turn == TURNS - 1 {
            println!("after round {round}:");
            tally.print();
        }
    }
    assert!(tally.faults.is_empty(), "these seeds fail: {:?}", tally.faults);
    let [all, _, ran] = tally.programs["all"];
    assert!(tally.excused.len() <= all / 500, "these seeds fail without conure: {:?}", tally.excused);
    assert!(all < TURNS as usize || 2 * ran >= all, "the new code ran in only {ran} of {all} programs");
}
