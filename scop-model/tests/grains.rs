//! The tiles of a loop on threads are cut into grains only where those share nothing. The interpreter runs each grain by itself.

use conure_scop_model::interpret::Interpreter;
use conure_scop_model::program::Code;
use conure_scop_model::{LoopKind, Scop};

/// Tiles `t` of eight columns. Each first runs `ahead`, and then for each row `i` and column `j` runs `inside`.
fn tiles(ahead: &str, inside: &str) -> Scop {
    let text = format!(
        "scop tiles
context [n] -> {{ : 1 <= n <= 99 }}
array a: f32 [4096, 4]
array b: f32 [4096, 4]
scratch own: f32 [8]
for
  [n] -> {{ A[t] : 0 <= 8t < n }}
    {ahead}
  for
    for
      [n] -> {{ S[t, i, j] : t >= 0 and 0 <= i < 3 and 8t <= j < 8t + 8 and j < n }}
        {inside}"
    );
    text.parse().unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

/// The grains in a tile, once the outer loop is on threads. The result must stay the same.
fn grains(ahead: &str, inside: &str) -> Option<i64> {
    let serial = tiles(ahead, inside);
    let mut threaded = serial.clone();
    let (outer, own) = (serial.statements[0].loops[0], serial.arrays.keys().next_back().unwrap());
    (threaded.loops[outer].kind, threaded.loops[outer].locals) = (LoopKind::Threads { min_work: 0 }, vec![own]);
    let [expected, found] = [&serial, &threaded].map(|scop| {
        let mut interpreter = Interpreter::new(scop);
        interpreter.lay_out(&|_| 21);
        interpreter.run(&scop.program().unwrap()).unwrap();
        interpreter.memory.changes()
    });
    assert!(!expected.is_empty() && found == expected, "for {ahead} and {inside}");
    threaded.program().unwrap().parts().into_iter().find_map(|code| match code {
        Code::For(header) => Some(header.division.as_ref()?.grains),
        _ => None,
    })
}

#[test]
fn columns_that_share_only_what_each_thread_can_compute_again_are_grains() {
    assert_eq!(grains("own[0] = b[0, t]", "a[i + 1, j] = fadd(a[i, j], own[0])"), Some(8));
}

#[test]
fn a_tile_stays_whole_if_its_columns_meet() {
    for (ahead, inside) in [
        ("own[0] = b[0, t]", "a[i, t] = fadd(a[i, t], b[i, j])"),
        ("own[0] = b[0, t]", "a[i + 1, j] = fadd(a[i, 8t], own[0])"),
        ("own[0] = a[1, 8t + 3]", "a[i, j] = fadd(b[i, j], own[0])"),
        ("a[5, t] = fadd(a[5, t], 1.0)", "a[i, j] = b[i, j]"),
        ("own[0] = b[0, t]", "%2: f32 = fadd(own[0], b[i, j])\n        own[0] = %2\n        a[i, j] = %2"),
    ] {
        assert_eq!(grains(ahead, inside), None, "for {ahead} and {inside}");
    }
}
