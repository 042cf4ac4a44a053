//! Random programs must do through conure what they do without it. `docs/testing.md` describes the method.

mod calls;
mod cost;
mod fortran;
mod nests;
mod program;
pub mod random;
mod setting;
mod spelling;
mod style;
mod trial;

use crate::support::Run;
use nests::Line;
use program::{Program, Source};
use setting::{ROUND, Setting, TURNS};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::sync::Mutex;
use style::Language;
use trial::{Bench, Fault};

const DEFAULT_SEEDS: &str = "0..75";
/// How many faulty programs of a run are shrunk, which takes a minute each, unless `CONURE_SHRUNK` says otherwise.
const MOST_SHRUNK: &str = "4";

/// How many programs there were, how many were transformed, and in how many the new code ran.
type Counts = [usize; 3];

#[derive(Default)]
struct Tally {
    programs: BTreeMap<String, Counts>,
    /// For each transformation, the programs in which it ran.
    actions: BTreeMap<String, usize>,
    right_calls: usize,
    dropped_calls: usize,
    /// Those of the timed calls, over LLVM's.
    speeds: Vec<f64>,
    /// The step at which each faulty seed went wrong.
    faults: BTreeMap<u64, &'static str>,
    /// The programs that go wrong through LLVM alone.
    excused: Vec<u64>,
}

impl Tally {
    fn counts(&self, group: &str) -> Counts {
        self.programs.get(group).copied().unwrap_or_default()
    }

    fn count(&mut self, programs: &[Program], setting: &Setting, run: &Run) {
        self.right_calls += run.stdout.lines().filter(|&line| line == "right").count();
        self.dropped_calls += run.stdout.lines().filter(|&line| line == "dropped").count();
        self.speeds.extend(run.stdout.lines().filter_map(|line| line.strip_prefix("speed ")?.parse::<f64>().ok()));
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
        let ([all, _, ran], [fortran, ..]) = (self.counts("all"), self.counts("in fortran"));
        writeln!(f, "of {all} right programs, {fortran} were in Fortran and {ran} ran new code")?;
        if let Some(least) = self.speeds.iter().copied().reduce(f64::min) {
            let mean = (self.speeds.iter().map(|speed| speed.ln()).sum::<f64>() / self.speeds.len() as f64).exp();
            writeln!(f, "{} calls were timed, at {mean:.2}x in the mean and {least:.2}x at least", self.speeds.len())?;
        }
        writeln!(f, "faults: {:?}; wrong through LLVM alone: {:?}", self.faults, self.excused)
    }
}

/// Tries some programs together, and narrows a failure down to those at fault. Returns whether there was none.
fn check(bench: &mut Bench, programs: &[Program], setting: &Setting, tally: &Mutex<Tally>) -> bool {
    let sources: Vec<Source> = programs.iter().map(Program::source).collect();
    let fault = match bench.trial(&sources, setting, true) {
        Ok(run) => {
            tally.lock().unwrap().count(programs, setting, &run);
            return true;
        }
        Err(fault) => fault,
    };
    let (seed, step) = (programs[0].seed, fault.step);
    if let [program] = programs {
        if let Err(fault) = bench.trial(&sources, setting, false) {
            println!("{seed} fails without conure, in the {}: {}{}", fault.step, fault.output, program.text());
            tally.lock().unwrap().excused.push(seed);
            return false;
        }
        let most_shrunk = variable("CONURE_SHRUNK", MOST_SHRUNK).parse().unwrap();
        let shrinks = !fault.is_cost() && tally.lock().unwrap().faults.len() < most_shrunk;
        let (program, fault) = match shrinks {
            true => bench.shrink(program.clone(), setting.clone(), fault),
            false => (program.clone(), bench.trial(&sources, setting, true).err().unwrap_or(fault)),
        };
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated-{seed}"));
        bench.save(&folder);
        let (Fault { step, output }, text, folder) = (fault, program.text(), folder.display());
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
        if fault.is_cost() {
            return true;
        }
        println!("the programs with {seed} fail only together, in the {}: {}", fault.step, fault.output);
    }
    tally.lock().unwrap().faults.insert(seed, step);
    false
}

fn variable(name: &str, default: &str) -> String {
    std::env::var(name).unwrap_or(default.to_owned())
}

/// `CONURE_SEEDS` gives another range of seeds, `CONURE_FLAGS` more flags, and `CONURE_JOBS` the trials at a time.
fn hunt(setting_of: fn(u64) -> Setting, default_seeds: &str) -> Tally {
    let seeds = variable("CONURE_SEEDS", default_seeds);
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
            let mut setting = setting_of(seeds[0]);
            setting.flags.extend(variable("CONURE_FLAGS", "").split_whitespace().map(str::to_owned));
            let programs = seeds.iter().map(|&seed| Program::new(seed, setting.language));
            let programs: Vec<_> = programs.map(|it| if setting.is_timed { it.for_timing() } else { it }).collect();
            check(&mut bench, &programs, &setting, &tally);
        }
    };
    std::thread::scope(|scope| (0..variable("CONURE_JOBS", "1").parse().unwrap()).for_each(|_| _ = scope.spawn(work)));

    let tally = tally.into_inner().unwrap();
    println!("in the end:\n{tally}");
    assert!(tally.faults.is_empty(), "these seeds fail: {:?}", tally.faults);
    tally
}

#[test]
fn programs() {
    let tally = hunt(Setting::of, DEFAULT_SEEDS);
    let [all, _, ran] = tally.counts("all");
    assert!(tally.excused.len() <= all / 500, "these seeds fail without conure: {:?}", tally.excused);
    assert!(all < TURNS as usize || 2 * ran >= all, "the new code ran in only {ran} of {all} programs");
}

#[test]
fn without_probes() {
    let tally = hunt(Setting::usual, "0..15");
    assert!(tally.right_calls > tally.dropped_calls, "{tally}");
}

#[test]
fn on_pocl() {
    let tally = hunt(Setting::on_gpu, "0..10");
    let ([all, ..], ran) = (tally.counts("all"), tally.actions.get("offloaded to the GPU").copied().unwrap_or(0));
    assert!(5 * ran >= all, "only {ran} of {all} programs ran on the device");
}

/// Blocks of one thread, conditions around barriers, many loops in one thread, and a nest with nothing left to do.
#[test]
fn on_pocl_those_that_once_failed() {
    let (mut bench, tally) = (Bench::new(), Mutex::default());
    for (seed, setting) in [265, 929, 946, 956].map(|seed| (seed, Setting::on_gpu(seed))) {
        assert!(check(&mut bench, &[Program::new(seed, setting.language)], &setting, &tally), "{seed}");
    }
}

#[test]
#[ignore = "a benchmark, for a quiet machine"]
fn timed() {
    assert!(!hunt(Setting::timed, DEFAULT_SEEDS).speeds.is_empty(), "no call was long enough to time");
}

fn setting_for(language: Language, flags: &str) -> Setting {
    let flags = flags.split_whitespace().map(str::to_owned).collect();
    Setting { language, flags, front_end: Vec::new(), has_sanitizer: false, back_end: "-O0", ..Setting::of(0) }
}

#[test]
fn programs_that_once_failed() {
    let (mut bench, forced) = (Bench::new(), "--process-unprofitable --tile-size=3 --stmt-granularity=instruction");
    let portable = Setting {
        processor: if cfg!(target_arch = "x86_64") { "x86-64" } else { "native" },
        ..setting_for(Language::C, "")
    };
    for (saved, setting) in [
        (
            include_str!("pinned/comparison_under_its_mask.txt"),
            Setting { processor: portable.processor, back_end: "-O2", ..setting_for(Language::Rust, "") },
        ),
        (
            include_str!("pinned/pair_of_quotients.txt"),
            Setting {
                processor: portable.processor,
                back_end: "-O2",
                ..setting_for(Language::Rust, "--process-unprofitable")
            },
        ),
        (
            include_str!("pinned/pair_in_a_probed_loop.txt"),
            Setting { processor: portable.processor, back_end: "-O0", ..setting_for(Language::C, "") },
        ),
        (
            include_str!("pinned/side_entry.txt"),
            Setting { processor: portable.processor, ..setting_for(Language::Rust, "--process-unprofitable") },
        ),
        (include_str!("pinned/packed_after_store.txt"), portable),
        (include_str!("pinned/endless_loop.txt"), setting_for(Language::Rust, "")),
        (
            include_str!("pinned/comparison_under_its_condition.txt"),
            Setting {
                processor: "native",
                ..setting_for(Language::Rust, "--process-unprofitable --stmt-granularity=bb")
            },
        ),
        (
            include_str!("pinned/probes_beside_fusion.txt"),
            Setting { processor: "native", back_end: "-O2", ..setting_for(Language::Fortran, "") },
        ),
        (
            include_str!("pinned/frozen_output.txt"),
            Setting { processor: "native", back_end: "-O2", ..setting_for(Language::Fortran, "") },
        ),
        (include_str!("pinned/loads_behind_copies.txt"), setting_for(Language::C, forced)),
        (include_str!("pinned/idle_loops.txt"), Setting { has_sanitizer: true, ..setting_for(Language::C, forced) }),
    ] {
        if let Err(Fault { step, output }) = bench.trial(&[Source::parse(0, saved)], &setting, true) {
            panic!("{saved}fails in the {step}: {output}");
        }
    }
}

#[test]
fn a_difference_is_found_and_shrunk() {
    let (setting, spoilt) = (setting_for(Language::C, ""), "«x[2]» += is_subject;");
    let mut program = Program::new(1, Language::C);
    program.lines.push(Line::new(spoilt, Vec::new()));
    let mut bench = Bench::new();
    let fault = bench.trial(&[program.source()], &setting, true).err().unwrap();
    let (program, fault) = bench.shrink(program, setting, fault);
    assert!(fault.output.contains("wrong: array x"), "{}", fault.output);
    assert_eq!(program.lines.iter().map(|line| &line.text).collect::<Vec<_>>(), [spoilt]);
}

#[test]
fn each_kind_of_harm_is_found() {
    let (mut bench, setting) = (Bench::new(), Setting { back_end: "-O2", ..setting_for(Language::C, "") });
    let fill = |bytes| format!("for (long at = 0; at < {bytes}; at += 512) room[at] = 1;");
    for (harm, complaint) in [
        ("*error = 0;".to_owned(), "wrong: errno"),
        ("volatile double zero = 0; zero /= zero;".to_owned(), "wrong: floating-point exceptions"),
        (format!("volatile char *room = __builtin_alloca(is_subject << 16); {}", fill(1 << 16)), "wrong: the stack"),
        (format!("static volatile char room[1 << 25]; {}", fill(1 << 25)), "wrong: the peak of memory"),
    ] {
        let mut program = Program::new(0, Language::C);
        program.lines = vec![Line::new("if (is_subject) {", vec![Line::new(harm, Vec::new())])];
        let fault = bench.trial(&[program.source()], &setting, true).err().expect(complaint);
        assert!(fault.output.contains(complaint), "{complaint}: {}", fault.output);
    }
}
