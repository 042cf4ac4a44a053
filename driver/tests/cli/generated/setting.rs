//! How a program is compiled: its language, its target and conure's flags.

use super::random::Random;
use super::style::Language;
use crate::support::FORCED;

/// Consecutive seeds take the kinds of setting in turn.
pub const TURNS: u64 = 25;
/// Within a round, the seeds of one turn share their setting, and so a compiler's start-up.
pub const ROUND: u64 = 20 * TURNS;

const GRANULARITIES: [&str; 4] = ["bb", "store", "instruction", "scalar-indep"];
const SMALL_CACHES: &str = "--l1-cache=1 --l2-cache=16";
/// A tuned setting takes one of each list, a third of the time.
const TUNINGS: &[&[&str]] = &[
    &[SMALL_CACHES],
    &["--tile-size=1", "--tile-size=8", "--tile-sizes=5,16,7", "--tile-size=12 --inner-tile-sizes=4,3", "", "", "", ""],
    &["--register-tile=1x1", "--register-tile=3x2", "--register-tile=5x1", "--register-tile=2x3"],
    &["--vector-width=64", "--vector-width=128", "--vector-width=256", "--vector-registers=8"],
    &["--fusion=greedy"],
    &["--expand=maximal"],
    &["--disable=packing", "--disable=vectorize", "--disable=jam,split", "--disable=interchange", "--disable=tiling"],
    &["--skip-passes=delicm", "--skip-passes=simplify", "", ""],
];
const THREADINGS: &[&str] =
    &["", "", "--threads=2", "--thread-schedule=static", "--thread-chunk=1", "--thread-chunk=5", "--tile-size=4"];

#[derive(Clone)]
pub struct Setting {
    pub kind: String,
    pub language: Language,
    pub processor: &'static str,
    pub flags: Vec<String>,
    /// More flags for the front end.
    pub front_end: Vec<&'static str>,
    pub has_sanitizer: bool,
    /// The level of LLVM's back end, which is not under test and so mostly runs at its fastest. At that
    /// level it fuses no products of Fortran's, and says nothing of the size of a stack frame.
    pub back_end: &'static str,
    pub threads: i64,
    /// Whether speed is compared, and not results.
    pub is_timed: bool,
    /// Whether the program reports which loops ran.
    pub has_probes: bool,
}

fn processors() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        let widest = if is_x86_feature_detected!("avx512vl") { "x86-64-v4" } else { "x86-64-v2" };
        return vec!["native", "native", "x86-64", "x86-64-v3", "x86-64-v3", widest];
    }
    vec!["native"]
}

impl Setting {
    pub fn of(seed: u64) -> Setting {
        let turn = seed % TURNS;
        let number = seed / ROUND * TURNS + turn;
        let random = &mut Random::new(!number);
        let forced = FORCED.join(" ");
        let (kind, flags) = match turn {
            0..3 => ("default".to_owned(), String::new()),
            3..6 => ("forced".to_owned(), forced),
            6..10 => {
                let force = if turn == 6 { "" } else { FORCED[0] };
                let [threading, caches] = [THREADINGS, &["", SMALL_CACHES]].map(|flags| random.pick(flags));
                ("threaded".to_owned(), format!("--parallel {force} {threading} {caches}"))
            }
            10..18 => {
                let granularity = GRANULARITIES[turn as usize % 4];
                let (kind, flags) =
                    if turn < 14 { ("rotating", "--dispatch=rotating") } else { ("forced", forced.as_str()) };
                (format!("{kind}, {granularity}"), format!("{flags} --stmt-granularity={granularity}"))
            }
            18..21 => ("unprofitable".to_owned(), FORCED[0].to_owned()),
            _ => {
                let chosen = TUNINGS.iter().map(|flags| if random.one_in(3) { random.pick(flags) } else { "" });
                ("tuned".to_owned(), format!("{} {}", FORCED[0], chosen.collect::<Vec<_>>().join(" ")))
            }
        };
        // Seven and the number of turns have no common factor, so Fortran meets each kind in turn.
        let language = match number % 7 {
            0 => Language::Fortran,
            _ if random.one_in(4) => Language::Rust,
            _ => Language::C,
        };
        let front_ends: &[&[&str]] = match language {
            Language::C => &[
                &[],
                &[],
                &[],
                &["-g"],
                &["-ffp-contract=off"],
                &["-fno-math-errno"],
                &["-fwrapv", "-fno-strict-aliasing"],
            ],
            Language::Fortran => &[&[]],
            Language::Rust => &[&["-Cpanic=abort"], &["-Cpanic=unwind"], &["-Cpanic=unwind", "-Cdebuginfo=1"]],
        };
        let mut front_end = random.pick(front_ends).to_vec();
        // Unrolled fall-backs take a third of the time to compile.
        front_end.extend((language == Language::C && !random.one_in(4)).then_some("-fno-unroll-loops"));
        Setting {
            kind,
            language,
            processor: random.pick(&processors()),
            flags: flags.split_whitespace().map(str::to_owned).collect(),
            front_end,
            has_sanitizer: language == Language::C && random.one_in(6),
            back_end: if language == Language::Fortran || random.one_in(10) { "-O2" } else { "-O0" },
            threads: random.between(2, 5),
            is_timed: false,
            has_probes: true,
        }
    }

    /// With every nest on the device that can be.
    pub fn on_gpu(seed: u64) -> Setting {
        let mut setting = Setting::of(seed);
        setting.flags.retain(|flag| flag != FORCED[0]);
        setting.flags.extend(["--gpu", FORCED[0]].map(String::from));
        Setting { has_sanitizer: false, ..setting }
    }

    pub fn has_gpu(&self) -> bool {
        self.flags.iter().any(|flag| flag == "--gpu")
    }

    /// As users compile.
    pub fn usual(seed: u64) -> Setting {
        let mut setting = Setting::of(seed);
        setting.front_end.retain(|&flag| flag != "-fno-unroll-loops");
        Setting { kind: "default".to_owned(), flags: Vec::new(), back_end: "-O2", has_probes: false, ..setting }
    }

    pub fn timed(seed: u64) -> Setting {
        Setting { has_sanitizer: false, is_timed: true, ..Setting::usual(seed) }
    }
}
