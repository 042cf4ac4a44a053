//! The calls that a kernel is tried on, as the lines that `runner.c` reads.

use super::nests::{Line, Nests, WORD};
use super::random::Random;
use super::style::{Language, Layout, Number, SIDE, Style};

/// The iterations of a kernel's largest calls.
const WORK: i64 = 120_000;
/// Those of one more call of some kernels, in which a scratch cell for each iteration would be too much memory.
const HUGE_WORK: i64 = 2_000_000;

/// About how many iterations some lines run.
fn work(lines: &[Line], sizes: [i64; 3]) -> i64 {
    let largest = sizes.into_iter().max().unwrap();
    let value = |word: &str| ["n", "m", "p"].iter().position(|&size| size == word).map_or(largest, |at| sizes[at]);
    let trips = |line: &Line| match line.range() {
        // The loops within the blocks count for all iterations.
        Some(["e" | "u", ..]) => 1,
        Some([.., high]) => high.parse().unwrap_or_else(|_| {
            let values = WORD.find_iter(high).map(|word| value(word.as_str()));
            if high.contains("*ld") { values.product() } else { values.max().unwrap_or(1) }
        }),
        None if line.text.starts_with("loop") => largest,
        None => 1,
    };
    lines.iter().map(|line| trips(line) * work(&line.inside, sizes).max(1)).sum()
}

/// How the runner fills an array, and the bytes of a part and of a whole number.
fn filling(number: Number, style: &Style) -> String {
    let kind = match () {
        _ if number.is_float() => ['f', 'e'][usize::from(style.is_exact)],
        _ if style.element.is_signed() && style.language == Language::C && number.bytes > 1 => 's',
        _ => 'u',
    };
    format!("{kind} {} {}", number.bytes, number.size())
}

struct Caller<'a> {
    random: &'a mut Random,
    style: &'a Style,
    nests: &'a Nests,
}

pub fn calls(random: &mut Random, style: &Style, nests: &Nests) -> Vec<String> {
    let mut caller = Caller { random, style, nests };
    let mut calls = Vec::new();
    // One size at a time is large enough to span several tiles.
    let (tiny, small, medium, large) = ([0, 3], [2, 12], [17, 45], [130, 300]);
    let plain =
        [[tiny; 3], [tiny, small, small], [small, tiny, tiny], [small; 3], [small; 3], [medium; 3], [[33, 70]; 3]];
    let lopsided = [[large, medium, medium], [medium, large, medium], [medium, medium, large]];
    for ranges in plain.into_iter().chain(lopsided) {
        calls.push(caller.call(ranges, false, WORK));
    }
    calls.extend((0..8).map(|turn| caller.call([if turn < 6 { small } else { [17, 24] }; 3], true, WORK)));
    if caller.random.one_in(8) {
        calls.push(caller.call([[1400, 1500], [1400, 1500], [1, 1]], false, HUGE_WORK));
    }
    calls
}

/// Calls that may last a millisecond: one with large sizes, and one with a short one among them.
pub fn timed_calls(random: &mut Random, style: &Style, nests: &Nests) -> Vec<String> {
    let (large, mut lopsided) = ([900, 1400], [[900, 1400]; 3]);
    lopsided[random.between(0, 2) as usize] = random.pick(&[[2, 8], [9, 40]]);
    let mut caller = Caller { random, style, nests };
    [[large; 3], lopsided].map(|ranges| caller.call(ranges, false, HUGE_WORK)).into()
}

impl Caller<'_> {
    fn sizes(&mut self, ranges: [[i64; 2]; 3], reach: i64, most_work: i64) -> [i64; 3] {
        let most = match self.style.layout {
            Layout::Fixed | Layout::Global => (SIDE - 3) / reach,
            _ if self.nests.tags.contains(&"cubes") => 60 / reach,
            _ => i64::MAX,
        };
        let mut free = ranges.map(|[least, high]| self.random.between(least, high).min(most));
        loop {
            let sizes = self.style.sizes.map(|size| size.parse().unwrap_or_else(|_| free["nmp".find(size).unwrap()]));
            if work(&self.nests.lines, sizes) <= most_work || free == [0; 3] {
                return sizes;
            }
            // A large size gives way last.
            let is_large = |at: usize| ranges[at][0] > 100;
            let shrinks = |at| !is_large(at) || (0..3).all(|other| is_large(other) || free[other] < 9);
            free = std::array::from_fn(|at| if shrinks(at) { free[at] * 7 / 8 } else { free[at] });
        }
    }

    /// A hostile call makes false something that conure would like to assume, often by just one cell.
    fn call(&mut self, ranges: [[i64; 2]; 3], is_hostile: bool, most_work: i64) -> String {
        let style = self.style;
        let is_wide = |text: &str| ["2*", "+i", "+j", "+k", "+h", "+m", "*step"].iter().any(|sum| text.contains(sum));
        let is_wide = self.nests.lines.iter().any(|line| line.any(&is_wide));
        let reach = if self.nests.tags.contains(&"bytes") { 4 } else { 1 + i64::from(is_wide) };
        let ([n, m, p], random) = (self.sizes(ranges, reach, most_work), &mut *self.random);
        let largest = n.max(m).max(p);
        let mut ld = reach * largest + random.pick(&[3, 3, 4, 6, 11]);
        let mut step = match style.layout {
            Layout::Strided => 1,
            Layout::Assumed => random.pick(&[1, 1, 1, 2]),
            _ => random.pick(&[1, 2, 2, 3]),
        };
        let (mut origin, mut twist) = (random.pick(&[0, 1, 5, 100]), "none");
        let may_overlap = !style.is_restricted && !style.is_exact;
        match random.below(if is_hostile { 10 } else { 1 }) {
            0 => {}
            1..3 => ld = (random.pick(&[n, m, p]) + random.between(-2, 1)).max(1),
            3 if matches!(style.layout, Layout::Flat | Layout::Strided) && !style.is_exact => {
                (ld, step) = random.pick(&[(-ld, step), (ld, -1), (ld, -2), (1, ld), (ld * 2, 2), (0, 1), (ld, 0)]);
            }
            4 | 5 if style.layout == Layout::Rows && !style.is_exact => {
                twist = style.language.either("shared", "ragged")
            }
            _ if style.language == Language::Rust => twist = "short",
            _ if may_overlap => twist = random.pick(&["overlap", "graze"]),
            _ => {}
        }
        // Nothing tells when a sum overflows in Fortran.
        if is_hostile && style.language != Language::Fortran {
            let limit = random.pick(&[style.index.most(), style.index.most(), 255, 0, 1 << 28, 1 << 40]);
            origin = limit.wrapping_sub(random.pick(&[n, m, p, 0])).wrapping_add(random.between(-1, 1));
        }
        // Arrays of different types may not overlap in C.
        let mut arrays = if style.narrow == style.element { vec![0, 0, 1, 2, 2, 3, 4] } else { vec![0, 2, 3] };
        let first = random.pick(&arrays);
        arrays.retain(|&array| array != first);
        let (second, shift) = (random.pick(&arrays), random.pick(&[0, 0, 1, -1, 3, ld, ld + 1, m - 1]));
        let row_bytes = if style.layout == Layout::Rows { style.language.either(8, 16) } else { 0 };
        let [element, narrow] = [style.element, style.narrow].map(|number| filling(number, style));
        let is_checked = u8::from(style.language == Language::Rust);
        let most_iterations = 5 * most_work;
        format!(
            "{element} {narrow} {row_bytes} {is_checked}  {n} {m} {p} {ld} {step} {origin}  \
             {twist} {first} {second} {shift} {most_iterations}"
        )
    }
}
