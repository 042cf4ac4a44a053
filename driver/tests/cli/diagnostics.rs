//! Statistics, traces, listings, graphs and dumps.

use crate::steering::program;
use crate::support::{CONURE, FORCED, Workspace, text};
use std::collections::BTreeMap;
use std::fs;

const SAMPLE: &str = include_str!("sample.c");

fn opt(workspace: &Workspace, input: &str, flags: &[&str]) -> String {
    text(&workspace.succeed(CONURE, &[&["opt", input, "-o", "out.bc"], flags].concat()).stderr)
}

fn counters(workspace: &Workspace, input: &str, flags: &[&str]) -> BTreeMap<String, u64> {
    opt(workspace, input, &[&["--stats-json=stats.json"], flags].concat());
    serde_json::from_slice(&fs::read(workspace.path("stats.json")).unwrap()).unwrap()
}

#[track_caller]
fn assert_counts(counters: &BTreeMap<String, u64>, expected: &str) {
    let actual = expected
        .split_whitespace()
        .map(|pair| pair.split('=').next().unwrap())
        .map(|name| format!("{name}={}", counters[name]));
    assert_eq!(actual.collect::<Vec<_>>(), expected.split_whitespace().collect::<Vec<_>>());
}

#[test]
fn counters_match_what_is_worked_out_on_paper() {
    // Five nests with 3, 2, 2, 2 and 1 loops. One holds a call, one is a single loop, and one is a strict sum.
    assert_counts(
        &counters(&Workspace::from_c(SAMPLE, &[]), "input.bc", &[]),
        "detect.loops_seen=10 detect.regions_accepted=3 detect.loops_in_scops=7 detect.rejected_call=1
         detect.scops_of_depth_2=2 detect.scops_of_depth_3=1 prune.scops_processed=3 prune.scops_pruned=1
         prune.loops_pruned=2 prune.scops_survived=2 prune.loops_survived=5 schedule.products=1
         tree_original.bands=2 tree_original.band_members=5 tree_original.coincident_members=2
         tree_original.permutable_bands=2 simplify2.phi_writes_in_loops=1",
    );
    let workspace = Workspace::new();
    fs::write(workspace.path("pinned.ll"), include_str!("pinned.ll")).unwrap();
    assert_counts(
        &counters(&workspace, "pinned.ll", &["--raw", "--stmt-granularity=bb", "--passes=prune"]),
        "model.phi_writes=4 model.phi_writes_in_loops=3 model.value_writes=2 model.singleton_writes_in_loops=1
         prune.scops_processed=1 prune.scops_pruned=1 prune.scops_survived=0 prune.affine_loops_pruned=2
         codegen.scops_generated=0",
    );
}

#[test]
fn every_counter_counts() {
    let workspace = Workspace::from_c(&format!("{SAMPLE}{}", include_str!("counted.c")), &[]);
    workspace.succeed("opt-22", &["-passes=sroa", "input.bc", "-o", "raw.bc"]);
    let pinned = include_str!("pinned.ll");
    let early_return =
        "%stops = fcmp uno double %x, %x\n  br i1 %stops, label %stop, label %inner.latch\nstop:\n  ret void";
    fs::write(workspace.path("pinned.ll"), pinned).unwrap();
    fs::write(workspace.path("exits.ll"), pinned.replace("br label %inner.latch", early_return)).unwrap();
    let runs = [
        "input.bc --parallel",
        "raw.bc --raw --stmt-granularity=instruction --process-unprofitable --tile-size=8 --inner-tile-sizes=2,2 --skip-function=depth|limit",
        "raw.bc --raw --stmt-granularity=bb --only-function=coalesced --passes=simplify,forward,simplify",
        "pinned.ll --raw --stmt-granularity=bb",
        "exits.ll --raw",
        "pinned.ll --raw --budget=10",
    ];
    let mut totals: BTreeMap<String, u64> = BTreeMap::new();
    for run in runs {
        let words: Vec<&str> = run.split(' ').collect();
        counters(&workspace, words[0], &words[1..])
            .into_iter()
            .for_each(|(name, count)| *totals.entry(name).or_default() += count);
    }
    // The tests of faults see each stage abandoned, those of JSCoP an imported assumption, and those of GPUs kernels.
    totals.retain(|name, total| *total == 0 && !name.contains("boxed_loops") && !name.ends_with(".abandoned"));
    expect_test::expect![[r#"
        codegen.gpu_kernels
        codegen.scops_offloaded
        detect.rejected_internal
        model.assumed_imported
        simplify1.empty_partial_accesses
        simplify2.empty_partial_accesses
        tree_original.extension_nodes
    "#]]
    .assert_eq(&totals.into_keys().map(|name| name + "\n").collect::<String>());
}

#[test]
fn the_counters_of_a_build_add_up_whatever_the_threads() {
    let workspace = Workspace::from_c(SAMPLE, &[]);
    let table = opt(&workspace, "input.bc", &["--stats"]);
    assert!(table.lines().nth(1).unwrap().split_whitespace().eq(["seen", "10"]), "{table}");
    for threads in ["1", "3"] {
        let arguments = ["opt", "input.bc", "-o", "out.bc", "--stats-json", threads];
        assert!(workspace.command(CONURE, &arguments).env("RAYON_NUM_THREADS", threads).status().unwrap().success());
    }
    assert_eq!(fs::read(workspace.path("1")).unwrap(), fs::read(workspace.path("3")).unwrap());
    assert_eq!(text(&workspace.succeed(CONURE, &["stats", "1"]).stdout), table);
    assert!(
        text(&workspace.succeed(CONURE, &["stats", "--json", "1", "3"]).stdout).contains("\"detect.loops_seen\": 20")
    );
    let output = workspace.command(CONURE, &["stats", "1", "program.c"]).output().unwrap();
    assert!(!output.status.success() && text(&output.stderr).contains("program.c holds no statistics"));
}

#[test]
fn the_trace_is_off_whole_or_narrowed() {
    let workspace = Workspace::from_c(SAMPLE, &[]);
    let parts = |flags: &[&str]| {
        let trace = opt(&workspace, "input.bc", flags);
        let mut parts: Vec<_> = trace
            .lines()
            .filter_map(|line| Some(line.strip_prefix("DEBUG conure::")?.split(':').next()?.to_owned()))
            .collect();
        parts.sort();
        parts.dedup();
        parts
    };
    assert_eq!(opt(&workspace, "input.bc", &[]), "");
    assert_eq!(parts(&["--debug-only=delicm,schedule"]), ["delicm", "schedule"]);
    let all = parts(&["--debug"]);
    assert!(all.len() > 10 && parts(&[&format!("--debug-only={}", all.join(","))]) == all, "{all:?}");
    let output = workspace.command(CONURE, &["opt", "input.bc", "-o", "out.bc", "--debug-only=licm"]).output().unwrap();
    assert!(!output.status.success() && text(&output.stderr).contains("forward, delicm"));
    assert!(opt(&workspace, "input.bc", &["--time-passes"]).lines().any(|line| line.starts_with("scheduling ")));
}

#[test]
fn listings_show_each_form_of_a_scop() {
    let workspace = Workspace::from_c(
        &program("for (long i = 0; i < n; i++) for (long j = 0; j < i; j++) A[i + 1][j] = A[i][j] + 1;"),
        &["-g"],
    );
    let flags = [
        "--only-function=kernel",
        "--passes=simplify",
        "--print=scops,dependences,schedule,ast",
        "--print-after=simplify",
    ];
    expect_test::expect_file!["listings.txt"].assert_eq(&opt(&workspace, "input.bc", &flags));
}

#[test]
fn graphs_and_dumps_are_written() {
    let workspace =
        Workspace::from_c(&SAMPLE.replace("void report(double)", r#"void report(double) __asm__("a\"]b\\")"#), &[]);
    opt(&workspace, "input.bc", &["--dot=graphs", "--dump-before=before.ll", "--dump-after"]);
    let read = |name: &str| fs::read_to_string(workspace.path(name)).unwrap();
    assert!(read("graphs/multiply.dot").contains("subgraph cluster0 { label=\"multiply#0\\noptimized: "));
    assert!(
        read("graphs/show.dot").contains(r#"not modelled: it holds a call of `"#)
            && read("graphs/show.dot").contains(r#"a\"]b\\`"#)
    );
    assert!(!read("before.ll").contains("conure") && read("program.c-after.ll").contains("conure.loops"));
    workspace.succeed("opt-22", &["-passes=verify", "-disable-output", "program.c-after.ll"]);
    opt(&workspace, "input.bc", &["--dump-functions", "--dump-after=functions"]);
    assert!(
        read("functions/multiply-after.ll").contains("define")
            && !read("functions/multiply-after.ll").contains("@show")
    );
}

#[test]
fn an_instrumented_program_names_the_assumption_that_failed() {
    let source = program("for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) A[j][i] += B[j][i];");
    let source = source.replace("restrict", "").replace("(void *)cells[1]", "(void *)cells[n < 40]");
    let report = Workspace::from_c(&source, &["-g"]).assert_right(FORCED).report;
    let failures: Vec<&str> = report.lines().filter(|line| line.contains("not true")).collect();
    assert!(
        failures
            .iter()
            .any(|line| line.contains("1 times it was not true that no written array overlaps another (program.c:4")),
        "{report}"
    );
}
