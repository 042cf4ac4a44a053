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
use nests::Line;
use program::{Program, Role};
use setting::{ROUND, Setting, TURNS};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::sync::Mutex;
use style::Language;
use trial::{Bench, Fault};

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
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{:24}{:>10}{:>13}{:>14}", "", "programs", "transformed", "ran new code")?;
        for (group, [all, transformed, ran]) in &self.programs {
            writeln!(f, "{group:24}{all:>10}{transformed:>13}{ran:>14}")?;
        }
        writeln!(f, "programs that ran each transformation: {:?}", self.actions)?;
        writeln!(f, "{} calls were right, and {} were dropped as invalid", self.right_calls, self.dropped_calls)?;
        writeln!(f, "faults: {:?}; wrong through LLVM alone: {:?}", self.faults, self.excused)
    }
}

/// Tries some programs together, and narrows a failure down to those at fault. Returns whether there was none.
fn check(bench: &mut Bench, programs: &[Program], setting: &Setting, tally: &Mutex<Tally>) -> bool {
    let fault = match bench.trial(programs, setting, true) {
        Ok(run) => {
            tally.lock().unwrap().count(programs, setting, &run);
            return true;
        }
        Err(fault) => fault,
    };
    let seed = programs[0].seed;
    if let [program] = programs {
        if let Err(fault) = bench.trial(programs, setting, false) {
            println!(
                "{seed} fails without conure, in the {}: {}{}",
                fault.step,
                fault.output,
                program.text(Role::Subject)
            );
            tally.lock().unwrap().excused.push(seed);
            return false;
        }
        let (program, fault) = bench.shrink(program.clone(), setting.clone(), fault);
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated-{seed}"));
        bench.save(&folder);
        let (Fault { step, output }, text, folder) = (fault, program.text(Role::Subject), folder.display());
        println!("{seed} fails in the {step}: {output}{text}To see it again, run trial.sh in {folder}\n");
    } else {
        let names = |program: &Program| [format!("kernel{}#", program.seed), format!("call {} ", program.seed)];
        let is_named = |program: &Program| names(program).iter().any(|name| fault.output.contains(name));
        let (mut suspects, mut others): (Vec<_>, Vec<_>) = programs.iter().cloned().partition(is_named);
        if suspects.is_empty() || others.is_empty() {
            suspects = programs.to_vec();
            others = suspects.split_off(programs.len() / 2);
        }
        if [suspects, others].map(|part| check(bench, &part, setting, tally)).contains(&false) {
            return false;
        }
        println!("the programs with {seed} fail only together, in the {}: {}", fault.step, fault.output);
    }
    tally.lock().unwrap().faults.push(seed);
    false
}

/// `CONURE_SEEDS` gives another range of seeds, `CONURE_FLAGS` more flags, and `CONURE_JOBS` the trials at a time.
#[test]
fn programs() {
    let variable = |name: &str, default: &str| std::env::var(name).unwrap_or(default.to_owned());
    let seeds = variable("CONURE_SEEDS", DEFAULT_SEEDS);
    let (first, end) = seeds.split_once("..").expect("CONURE_SEEDS is a range such as 0..500");
    let mut batches: BTreeMap<_, Vec<u64>> = BTreeMap::new();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        batches.entry((seed / ROUND, seed % TURNS)).or_default().push(seed);
    }
    let (batches, tally) = (Mutex::new(batches), Mutex::new(Tally::default()));
    let work = || {
        let mut bench = Bench::new();
        for ((round, turn), seeds) in std::iter::from_fn(|| batches.lock().unwrap().pop_first()) {
            if turn == 0 && seeds[0].to_string() != first {
                println!("before round {round}:\n{}", tally.lock().unwrap());
            }
            let mut setting = Setting::of(seeds[0]);
            setting.flags.extend(variable("CONURE_FLAGS", "").split_whitespace().map(str::to_owned));
            let programs: Vec<_> = seeds.iter().map(|&seed| Program::new(seed, setting.language)).collect();
            check(&mut bench, &programs, &setting, &tally);
        }
    };
    std::thread::scope(|scope| (0..variable("CONURE_JOBS", "1").parse().unwrap()).for_each(|_| _ = scope.spawn(work)));

    let tally = tally.into_inner().unwrap();
    println!("in the end:\n{tally}");
    assert!(tally.faults.is_empty(), "these seeds fail: {:?}", tally.faults);
    let [all, _, ran] = tally.programs["all"];
    assert!(tally.excused.len() <= all / 500, "these seeds fail without conure: {:?}", tally.excused);
    assert!(all < TURNS as usize || 2 * ran >= all, "the new code ran in only {ran} of {all} programs");
}

#[test]
fn seeds_that_once_failed() {
    let (mut bench, tally) = (Bench::new(), Mutex::new(Tally::default()));
    // A load packed after a store, a loop with no exit that is never entered, conditional loads behind copies,
    // and nested loops that idle.
    for seed in [43176, 49776, 50964, 52189] {
        let setting = Setting::of(seed);
        assert!(check(&mut bench, &[Program::new(seed, setting.language)], &setting, &tally), "{seed}");
    }
}

#[test]
fn a_difference_is_found_and_shrunk() {
    let setting = Setting { language: Language::C, front_end: Vec::new(), has_sanitizer: false, ..Setting::of(0) };
    let mut program = Program::new(0, Language::C);
    // Only the subject's name starts with a k.
    let spoilt = "«x[2]» += __func__[0] == 'k';";
    program.lines.push(Line::new(spoilt, Vec::new()));
    let mut bench = Bench::new();
    let fault = bench.trial(std::slice::from_ref(&program), &setting, true).err().unwrap();
    let (program, fault) = bench.shrink(program, setting, fault);
    assert!(fault.output.contains("wrong: array x"), "{}", fault.output);
    assert_eq!(program.lines.iter().map(|line| &line.text).collect::<Vec<_>>(), [spoilt]);
}
