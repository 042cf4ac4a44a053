//! Each property on a fixed stream of inputs.

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

/// Runs the property on the files of a folder, and on copies with a short piece replaced by another.
fn on_edited_files(property: fn(&[u8]) -> bool, folder: &str, edits: usize) {
    let entries = std::fs::read_dir(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut seeds: Vec<Vec<u8>> = entries.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect();
    seeds.sort();
    seeds.iter().for_each(|seed| assert!(property(seed), "{}", String::from_utf8_lossy(seed)));
    let (all, mut random) = (seeds.concat(), Random(1));
    let edit = |_| {
        let mut text = seeds[random.below(seeds.len())].clone();
        let (at, from) = (random.below(text.len() - 3), random.below(all.len() - 3));
        text.splice(at..at + random.below(4), all[from..from + random.below(4)].iter().copied());
        text
    };
    let checked = (0..edits).map(edit).filter(|text| property(text)).count();
    assert!((edits / 10..edits * 9 / 10).contains(&checked), "{checked} of {edits} were accepted");
}

fn on_random_bytes(property: fn(&[u8]) -> bool, inputs: usize) {
    let mut random = Random(1);
    let input = |_| (0..120).map(|_| random.below(256) as u8).collect::<Vec<_>>();
    let checked = (0..inputs).map(input).filter(|bytes| property(bytes)).count();
    assert!(checked * 2 > inputs, "{checked} of {inputs} were checked");
}

#[test]
fn notation() {
    on_edited_files(crate::notation, "seeds/notation", 2000);
}

#[test]
fn functions() {
    on_edited_files(crate::functions, "seeds/functions", 2000);
}

#[test]
fn polynomial() {
    on_edited_files(crate::polynomial, "seeds/polynomial", 2000);
}

#[test]
fn schedule_tree() {
    on_edited_files(crate::schedule_tree, "seeds/schedule_tree", 1000);
}

#[test]
fn scop_text() {
    on_edited_files(crate::scop_text, "../passes/tests/passes/scops", 1000);
}

#[test]
fn jscop() {
    on_edited_files(crate::jscop, "seeds/jscop", 500);
}

#[test]
fn calculator() {
    on_edited_files(crate::calculator, "seeds/calculator", 500);
}

#[test]
fn set_operations() {
    on_random_bytes(crate::set_operations, 100);
}

#[test]
fn passes() {
    on_random_bytes(crate::passes, 15);
}

#[test]
fn plans() {
    assert_eq!(crate::plans::is_followed(include_bytes!("../seeds/plans/packed")), Some(true));
    assert_eq!(crate::plans::is_followed(b"loop -i2\nloop i0\nloop i1"), Some(false));
    on_edited_files(crate::plans, "seeds/plans", 600);
}
