//! Chains of stencils through temporaries, which are computed again or roll through a few rows unless something reads them later.

use crate::generated::random::Random;
use crate::support::{Run, Workspace};

const DEFAULT_SEEDS: u64 = 24;
const STORAGE: [&str; 3] = ["T (*@)[m] = malloc(BYTES);", "T (*@)[m] = calloc(1, BYTES);", "T @[n][m];"];
const JOINED: &str = "EACH(1) t0[i][j] = in[i][j - 1] + in[i + 1][j]; EACH(2) out[i][j] = t0[i - 1][j] - t0[i][j + 1];";
const ROLLED: &str = "EACH(1) t0[i][j] = in[i][j - 1] / in[i + 1][j]; EACH(2) out[i][j] = t0[i - 1][j] - t0[i + 1][j];";

/// `body` fills `out` from `in`. The program then reads what it has left in `kept`, and calls it on arrays that overlap too.
fn program(ty: &str, body: &str) -> Workspace {
    let source = format!(
        r#"#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
typedef {ty} T;
#define BYTES (sizeof(T) * n * m)
#define EACH(margin) for (int i = margin; i < n - margin; i++) for (int j = margin; j < m - margin; j++)
T *kept;
jmp_buf back;
__attribute__((noinline)) void leave(void) {{ longjmp(back, 1); }}
__attribute__((noinline)) int again(void) {{ static volatile int calls; return ++calls % 3; }}
__attribute__((noinline)) T *kernel(int n, int m, T in[n][m], T out[n][m]) {{ {body} return 0; }}
int main(void) {{
  static const volatile int sizes[][2] = {{ {{ 6, 6 }}, {{ 15, 40 }}, {{ 41, 15 }}, {{ 70, 131 }}, {{ 20, 20 }} }};
  for (volatile unsigned call = 0, state = 1; call < 5; call++) {{
    int n = sizes[call][0], m = sizes[call][1];
    T *cells = malloc(2 * BYTES);
    for (volatile int at = 0; at < 2 * n * m; at++) cells[at] = ((state = state * 1664525 + 1013904223) >> 25) + 1;
    T *given = kernel(n, m, (void *)cells, (void *)(cells + (call == 4 ? m : n * m)));
    given = given ? given : kept;
    if (given) cells[0] = given[(n - 2) * m + 2], cells[1] = given[m + 2];
    unsigned hash = 0;
    for (volatile int at = 0; at < 2 * n * m; at++) {{
      T cell = cells[at] == cells[at] ? cells[at] : 1;
      for (unsigned byte = 0; byte < sizeof cell; byte++) hash = hash * 31 + ((unsigned char *)&cell)[byte];
    }}
    printf("%x\n", hash);
  }}
}}"#
    );
    Workspace::from_c(&source, &[])
}

fn scheduled(body: &str) -> Run {
    program("double", body).assert_right(&[
        "--process-unprofitable",
        "--print-after=schedule",
        "--only-function=kernel",
    ])
}

/// The stores to the temporary in the new loops.
fn stores(run: &Run) -> Vec<&str> {
    let stores = run.remarks.lines().map(str::trim).filter(|line| line.starts_with('A') && line.contains("] = "));
    let mut all: Vec<&str> = stores.collect();
    all.pop();
    all
}

#[test]
fn a_cheap_stage_is_computed_again_and_a_dear_one_rolls() {
    for (storage, release) in [(STORAGE[0], "free(t0);"), (STORAGE[1], "if (t0) free(t0);"), (STORAGE[2], "")] {
        let [joined, rolled] =
            [JOINED, ROLLED].map(|it| scheduled(&format!("{} {it} {release}", storage.replace('@', "t0"))));
        assert!(stores(&joined).is_empty(), "{}", joined.remarks);
        assert!(matches!(stores(&rolled)[..], [store] if store.contains("floor(")), "{}", rolled.remarks);
        assert_eq!([joined, rolled].map(|run| run.counts_in("kernel")), [(4, 1); 2]);
    }
}

#[test]
fn a_temporary_that_is_read_later_keeps_all_its_rows() {
    let allocation = STORAGE[1].replace('@', "t0");
    for chain in [JOINED, ROLLED] {
        let bodies = [
            format!("{allocation} {chain} again(); out[0][0] = t0[n - 2][2]; free(t0);"),
            format!("{allocation} {chain} return *t0;"),
            format!(
                "{allocation} if (setjmp(back)) {{ out[0][0] = t0[n - 2][2]; return 0; }} {chain} if (n > 0) leave();"
            ),
            format!("{allocation} kept = *t0; {chain}"),
            format!("{allocation} {chain} again(); kept = (T *)((long)t0 + 8 * (n < 0));"),
            format!("{allocation} {chain} kept = realloc(t0, 2 * BYTES);"),
            format!("{allocation} while (again()) {{ in[3][3] += t0[n - 2][2]; again(); {chain} }} free(t0);"),
            format!(
                "T *last = *in; while (again()) {{ {allocation} in[3][3] += last[(n - 2) * m + 2]; again(); {chain} last = *t0; }}"
            ),
        ];
        for body in bodies {
            let run = scheduled(&body);
            assert!(run.counts_in("kernel").0 > 0, "{body}\n{}", run.remarks);
        }
    }
}

/// Up to four stages, each of which reads some before it. Only zeroed memory is read beyond what was stored.
fn random_chain(random: &mut Random, divides: bool) -> String {
    let (count, storage) = (1 + random.below(3), random.below(STORAGE.len()));
    let (mut arrays, mut text) = (vec![("in".to_owned(), 0)], String::new());
    for stage in 0..=count {
        let (mut value, mut margin) = (String::new(), 0);
        for term in 0..1 + random.below(4) {
            let (array, theirs) = if term == 0 { arrays[stage].clone() } else { random.pick(&arrays) };
            let [down, across] = [random.between(-2, 2), random.between(-1, 1)];
            let theirs = if storage == 1 && random.one_in(6) { 0 } else { theirs };
            margin = margin.max(theirs + down.abs().max(across.abs()));
            let operator = random.pick(&["+", "-", "*", if divides { "/" } else { "^" }]);
            value += &format!("{} {array}[i + {down}][j + {across}] ", if term == 0 { "" } else { operator });
        }
        let target = if stage < count { format!("t{stage}") } else { random.pick(&["out", "out", "in"]).to_owned() };
        text += &format!("EACH({margin}) {target}[i][j] = {value};\n");
        arrays.push((target, margin));
    }
    if random.one_in(4) {
        text = format!("for (int step = 0; step < n % 3 + 1; step++) {{ {text} }}");
    }
    let each = |form: &str| (0..count).map(|stage| form.replace('@', &format!("t{stage}"))).collect::<String>();
    format!("{}\n{text}{}", each(STORAGE[storage]), each(if storage == 2 { "" } else { "free(@);" }))
}

#[test]
fn random_chains_are_right() {
    let seeds = std::env::var("CONURE_CHAINS").map_or(DEFAULT_SEEDS, |count| count.parse().unwrap());
    let mut transformed = 0;
    for seed in 0..seeds {
        let mut random = Random::new(seed);
        let ty = random.pick(&["double", "float", "unsigned"]);
        let chain = random_chain(&mut random, ty != "unsigned");
        let flags: &[&str] = random.pick(&[
            &["--process-unprofitable"][..],
            &["--dispatch=rotating"],
            &["--dispatch=rotating", "--parallel"],
        ]);
        let workspace = program(ty, &chain);
        let run = workspace.through_conure(flags);
        assert_eq!(run.stdout, workspace.expected(), "seed {seed}, with {flags:?}:\n{chain}\n{}", run.remarks);
        transformed += u64::from(run.counts_in("kernel").0 > 0);
    }
    assert!(2 * transformed > seeds, "{transformed} of {seeds}");
}
