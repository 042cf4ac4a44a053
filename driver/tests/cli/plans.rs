//! Plans that are printed, stored, edited and replayed.

use crate::steering::program;
use crate::support::{CONURE, Run, Workspace, text};
use std::fs;

const PRODUCT: &str = "for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) for (long k = 0; k < n; k++) C[i][j] += A[i][k] * B[k][j];";
const SWEEP: &str = "for (long i = 1; i < n; i++) for (long j = 0; j < n; j++) A[i][j] = A[i - 1][j + 1] / 3;";

fn workspace(loops: &str) -> Workspace {
    Workspace::from_c(&program(loops), &["-march=x86-64-v2"])
}

/// The file that conure saves.
fn saved(workspace: &Workspace) -> String {
    workspace.succeed(CONURE, &["opt", "--strict", "--save-plans=saved.plans", "input.bc", "-o", "saved.bc"]);
    fs::read_to_string(workspace.path("saved.plans")).unwrap()
}

/// A file with these steps for the nest in `kernel`, whether or not conure would transform it.
fn with_steps(workspace: &Workspace, steps: &str) -> String {
    let printed = text(&workspace.succeed(CONURE, &["opt", "--print=plan", "input.bc", "-o", "out.bc"]).stderr);
    format!(
        "conure plans 1\n{}\n{steps}\n",
        printed.lines().find(|line| line.starts_with("nest kernel ")).expect(&printed)
    )
}

/// Runs the program under a file of plans, and asserts that it is right.
fn replayed(workspace: &Workspace, file: &str, flags: &[&str]) -> Run {
    fs::write(workspace.path("edited.plans"), file).unwrap();
    workspace.assert_right(&[&["--plans=edited.plans", "--print=plan"], flags].concat())
}

#[test]
fn a_saved_plan_replays_to_the_same_bytes_however_it_is_spaced() {
    let workspace = workspace(PRODUCT);
    let file = saved(&workspace);
    assert!(file.contains("\npack "), "{file}");
    let respaced = format!("\u{feff}{}", file.replace("\n  ", "\n\t").replace(" by ", "   by ").replace('\n', " \r\n"));
    for file in [file, respaced] {
        fs::write(workspace.path("again.plans"), file).unwrap();
        // The flag would change the plan, were it searched for.
        let arguments = ["opt", "--strict", "--plans=again.plans", "--register-tile=2x1", "input.bc", "-o", "again.bc"];
        assert_eq!(text(&workspace.succeed(CONURE, &arguments).stderr), "");
        assert!(fs::read(workspace.path("again.bc")).unwrap() == fs::read(workspace.path("saved.bc")).unwrap());
    }
}

#[test]
fn a_plan_with_other_tile_sizes_runs_right() {
    let workspace = workspace(PRODUCT);
    let resize = |line: &str| match line.split_once(" tile ") {
        Some((label, rest)) => format!("{label} tile {} by 19\n", rest.split(" by ").next().unwrap()),
        None => format!("{line}\n"),
    };
    let run = replayed(&workspace, &saved(&workspace).lines().map(resize).collect::<String>(), &[]);
    assert!(!run.remarks.contains("warning") && run.remarks.matches("by 19").count() == 2, "{}", run.remarks);
    assert!(run.counts_in("kernel").0 > 0);
}

#[test]
fn the_plan_in_the_manual_packs_and_tiles_registers() {
    let manual = include_str!("../../../docs/plans.md");
    let steps = manual.split("FINGERPRINT\n").nth(1).unwrap().split("```").next().unwrap();
    let workspace = workspace(PRODUCT);
    let run = replayed(&workspace, &with_steps(&workspace, steps), &[]);
    assert!(run.remarks.contains("optimized: tiled, packed, unrolled and jammed, vectorized\n"), "{}", run.remarks);
    assert!(!run.remarks.contains("warning") && run.counts_in("kernel") == (8, 6), "{}{}", run.remarks, run.report);
}

#[test]
fn the_first_version_whose_sizes_fit_runs() {
    let workspace = workspace(PRODUCT);
    let manual = include_str!("../../../docs/plans.md");
    let packed = manual.split("FINGERPRINT\n").nth(1).unwrap().split("```").next().unwrap();
    let plain = |sizes| format!("sizes [{sizes}]\nwork-limit 100\nloop i0\nloop i2\nloop i1 independent\n");
    let runs = |versions: &[&str]| {
        let run = replayed(&workspace, &with_steps(&workspace, &versions.join("otherwise\n")), &[]);
        assert!(!run.remarks.contains("warning"), "{}", run.remarks);
        assert_eq!(run.remarks.matches("otherwise").count(), versions.len() - 1);
        run.counts_in("kernel").0
    };
    let (small, tiny) = (plain("p0 >= 4, p0 < 20"), plain("p0 < 4"));
    let alone = [packed, &small, &tiny].map(|version| runs(&[version]));
    assert!(!alone.contains(&0), "{alone:?}");
    assert_eq!(runs(&[&small, packed]), alone[0] + alone[1]);
    assert_eq!(runs(&[packed, &small, &tiny]), alone.iter().sum::<u64>());
}

#[test]
fn a_nest_that_conure_leaves_alone_can_be_given_a_plan() {
    let workspace = workspace(&SWEEP.replace("j + 1", "j"));
    assert!(!saved(&workspace).contains("nest kernel"));
    let steps = "work-limit 100\nwavefront i0 by 4, i0 + i1 by 4 threads\nloop i0\nloop i1 independent";
    let run = replayed(&workspace, &with_steps(&workspace, steps), &["--parallel"]);
    assert!(run.remarks.contains("threaded") && run.counts_in("kernel").0 > 0, "{}", run.remarks);
}

#[test]
fn a_plan_that_cannot_be_used_gets_a_warning_with_its_cause() {
    let workspace = workspace(SWEEP);
    let steps = [
        ("loop i1\nloop i0", "the dependence on"),
        ("loop i0 independent\nloop i1", "claim to share nothing"),
        ("loop i0", "needs one more loop"),
        ("loop i0\nloop i5", "a dimension that S0 lacks"),
        ("loop i0 + m\nloop i1", "`m` is no parameter"),
        ("loop i0\nloop i1 threads", "need `--parallel`"),
        ("sizes [m > 3]\nloop i0\nloop i1", "cannot evaluate"),
        ("sizes [p0 < 0]\nloop i0\nloop i1", "never has these sizes"),
        ("loop i0\nloop i1\notherwise\nloop i1\nloop i0", "the dependence on"),
        ("otherwise\notherwise\notherwise\notherwise", "may have 4 versions"),
        ("loop i0\nrun T", "no `run` takes S0"),
        ("tile i0 by 0", "line 3: expected a number from 1"),
        ("loop i0\nrun S0 {\nloop i1", "a `}` is missing"),
        ("work-limit 0.001\nloop i0\nloop i1", "times the instructions of the original"),
    ];
    let good = with_steps(&workspace, "loop i0\nloop i1");
    let files = [
        (good.replace("plans 1", "plans 2"), "version 1, not 2"),
        (good.replace("nest kernel", "nest other"), "stale, as no function `other`"),
        ("conure plans 1\nnest kernel 0123456789abcdef\n".into(), "stale, as no nest"),
        ("conure plans 1\nnest kernel\n".into(), "line 2: expected `nest FUNCTION FINGERPRINT`"),
    ];
    saved(&workspace);
    for (file, cause) in steps.map(|(steps, cause)| (with_steps(&workspace, steps), cause)).into_iter().chain(files) {
        fs::write(workspace.path("bad.plans"), file).unwrap();
        let warning = text(
            &workspace.succeed(CONURE, &["opt", "--strict", "--plans=bad.plans", "input.bc", "-o", "out.bc"]).stderr,
        );
        assert!(warning.starts_with("conure: warning: ") && warning.contains(cause), "{cause}: {warning}");
        assert!(
            fs::read(workspace.path("out.bc")).unwrap() == fs::read(workspace.path("saved.bc")).unwrap(),
            "{cause}"
        );
    }
}

#[test]
fn an_edit_elsewhere_keeps_the_plan() {
    let file = saved(&workspace(PRODUCT));
    let edited = program(&format!("putchar('.'); {}", PRODUCT.replace('k', "term"))).replace("A[", "left[");
    let run = replayed(&Workspace::from_c(&edited, &["-march=x86-64-v2", "-g"]), &file, &[]);
    assert!(!run.remarks.contains("warning") && run.counts_in("kernel").0 > 0, "{}", run.remarks);
}

#[test]
fn each_module_has_its_own_file_in_a_folder() {
    let workspace = workspace(PRODUCT);
    fs::create_dir(workspace.path("plans")).unwrap();
    let optimize = |flag| text(&workspace.succeed(CONURE, &["opt", flag, "input.bc", "-o", "out.bc"]).stderr);
    assert_eq!(optimize("--plans=plans") + &optimize("--save-plans=plans"), "");
    let path = workspace.path("plans/program.c.plans");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("tile", "tyle")).unwrap();
    assert!(optimize("--plans=plans").contains("found `tyle`"));
    assert!(
        !workspace
            .command(CONURE, &["opt", "--plans=missing", "input.bc", "-o", "out.bc"])
            .output()
            .unwrap()
            .status
            .success()
    );
}
