//! Turns counts of events into cycles.
//!
//! A table has a line for each event: its name, the resource that it keeps busy, and two pairs of figures. A pair is the cycles
//! that it takes to issue, and those on that resource. The resources work at the same time, so a loop takes about as long as
//! the busiest: the cycles of all are joined by a 4-norm. What is `serial` overlaps with nothing.
//!
//! The first pair is for new loops, and the second for the original, unless one serves both. Each is fitted to err on the side
//! of leaving a nest alone, and the more so, the less its event can be foreseen.

use super::events::{Counts, Event};
use crate::Machine;
use crate::target::Family;
use std::sync::LazyLock;

const RESOURCES: [&str; 7] = ["serial", "issue", "arithmetic", "divider", "ports", "latency", "traffic"];
const SERIAL: usize = 0;
const ISSUE: usize = 1;

#[derive(Clone, Copy, Default)]
struct Figure {
    resource: usize,
    to_issue: f64,
    on_resource: f64,
}

pub(super) struct Figures([Figure; Event::ALL.len()]);

const SSE2: &str = include_str!("figures/sse2.txt");
const AVX2: &str = include_str!("figures/avx2.txt");
const AVX512: &str = include_str!("figures/avx512.txt");

impl Figures {
    pub fn of(machine: &Machine, is_original: bool) -> &'static Figures {
        static TABLES: [LazyLock<[Figures; 2]>; 5] = [
            LazyLock::new(|| Figures::read(&[SSE2])),
            LazyLock::new(|| Figures::read(&[AVX2])),
            LazyLock::new(|| Figures::read(&[AVX512])),
            LazyLock::new(|| Figures::read(&[AVX512, include_str!("figures/intel.txt")])),
            LazyLock::new(|| Figures::read(&[AVX2, include_str!("figures/neon.txt")])),
        ];
        let table = match machine.family() {
            Family::Sse2 => 0,
            Family::Avx2 => 1,
            Family::Avx512 if machine.is_amd() => 2,
            Family::Avx512 => 3,
            Family::Neon => 4,
        };
        &TABLES[table][usize::from(is_original)]
    }

    /// A later table amends an earlier one.
    fn read(tables: &[&str]) -> [Figures; 2] {
        let mut all = [[None; Event::ALL.len()]; 2];
        for line in tables.iter().flat_map(|table| table.lines()).filter(|line| !line.starts_with('#')) {
            let words: Vec<&str> = line.split_whitespace().collect();
            let event = Event::ALL.iter().position(|event| format!("{event:?}") == words[0]).expect("the event exists");
            let resource = RESOURCES.iter().position(|known| *known == words[1]).expect("the resource exists");
            for (figures, pair) in all.iter_mut().zip(words[2..].chunks(2).cycle()) {
                let [to_issue, on_resource] =
                    [pair[0], pair[1]].map(|word| word.parse().expect("a figure is a number"));
                figures[event] = Some(Figure { resource, to_issue, on_resource });
            }
        }
        all.map(|figures| Figures(figures.map(|figure| figure.expect("each event has figures"))))
    }

    pub fn cycles(&self, counts: &Counts) -> f64 {
        let mut busy = [0.0; RESOURCES.len()];
        for (&event, figure) in Event::ALL.iter().zip(&self.0).filter(|(event, _)| counts[**event] != 0.0) {
            busy[ISSUE] += counts[event] * figure.to_issue;
            busy[figure.resource] += counts[event] * figure.on_resource;
        }
        let fourth_power = |cycles: &f64| (cycles * cycles) * (cycles * cycles);
        busy[SERIAL] + busy[ISSUE..].iter().map(fourth_power).sum::<f64>().sqrt().sqrt()
    }
}
