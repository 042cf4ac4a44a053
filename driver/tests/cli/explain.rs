//! `conure explain`, in its three formats.

use crate::support::{CONURE, Workspace, text};
use expect_test::expect_file;
use serde_json::Value;
use std::fs;

const SAMPLE: &str = include_str!("sample.c");

fn explain(name: &str, source: &str, arguments: &[&str]) -> String {
    let workspace = Workspace::new();
    fs::write(workspace.path(name), source).unwrap();
    text(&workspace.succeed(CONURE, &[&["explain", name], arguments].concat()).stdout)
}

#[test]
fn each_nest_gets_a_verdict_on_its_line() {
    let arguments = ["--", "-march=x86-64-v3"];
    let verdicts = explain("sample.c", SAMPLE, &arguments);
    // The sizes of tiles follow the cost model.
    let is_size = |word: &str| word.parse::<u32>().is_ok();
    let masked = verdicts.lines().map(|line| match line.contains("= note:") {
        true => line.split(' ').map(|word| if is_size(word) { "N" } else { word }).collect::<Vec<_>>().join(" "),
        false => line.to_owned(),
    });
    expect_file!["sample.txt"].assert_eq(&(masked.collect::<Vec<_>>().join("\n") + "\n"));
    assert_eq!(explain("sample.c", &format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")), &arguments), verdicts);
}

#[test]
fn skewed_tiles_are_told_by_their_own_sizes() {
    let source = "void sweep(int steps, int n, double a[n][n], double b[n][n]) {
      for (int t = 0; t < steps; t++) {
        for (int y = 1; y < n - 1; y++) for (int x = 1; x < n - 1; x++) b[y][x] = a[y - 1][x] + a[y + 1][x] + a[y][x + 1];
        for (int y = 1; y < n - 1; y++) for (int x = 1; x < n - 1; x++) a[y][x] = b[y - 1][x] + b[y + 1][x] + b[y][x - 1];
      }
    }";
    let verdict = explain("sweep.c", source, &["--tile-sizes=4,32,32", "--process-unprofitable"]);
    assert!(verdict.contains("tiles of 4 along `t`, 32 along `y`, 32 along `x`\n"), "{verdict}");
}

#[test]
fn json_has_the_main_nest_of_each_language() {
    let fortran = "subroutine scale(n, grid)\n  real :: grid(n, n)\n  do row = 1, n\n    do column = 1, n\n      \
        grid(row, column) = 2 * grid(row, column)\n    end do\n  end do\nend\n";
    let rust = "#[unsafe(no_mangle)]\npub fn scale(n: usize, grid: &mut [f32]) {\n    for column in 0..n {\n        \
        for row in 0..n {\n            grid[row * n + column] *= 2.0;\n        }\n    }\n}\n";
    let cpp = "#include <vector>\nvoid scale(int n, std::vector<float> &grid) {\n  for (int column = 0; column < n; ++column)\n    \
        for (int row = 0; row < n; ++row) grid[row * n + column] *= 2;\n}\n";
    for (name, source) in
        [("a.f90", &*fortran.replace("  real", "  integer :: row, column; real")), ("a.rs", rust), ("a.cpp", cpp)]
    {
        let report: Value = serde_json::from_str(&explain(name, source, &["--format=json"])).unwrap();
        let nest = &report["nests"][0];
        assert_eq!((&report["version"], report["nests"].as_array().unwrap().len()), (&1.into(), 1), "{report:#}");
        let fields = ["file", "line", "function", "depth", "verdict"].map(|key| nest[key].to_string()).join(" ");
        assert_eq!(fields, format!("\"{name}\" 3 \"scale\" 2 \"optimized\""));
        assert!(nest["reasons"][0].as_str().unwrap().contains("interchanged"), "{report:#}");
    }
}

#[test]
fn ir_is_explained_with_or_without_debug_information() {
    for (flags, expected) in [(&["-g"][..], "for (int i = 0; i < n; i++)"), (&[], "nest of depth 3 in `multiply`")] {
        let output = Workspace::from_c(SAMPLE, flags).succeed(CONURE, &["explain", "input.bc"]);
        assert!(text(&output.stdout).contains(expected), "{}", text(&output.stdout));
        assert_eq!(text(&output.stderr).contains("has no debug information"), flags.is_empty());
    }
}

#[test]
fn a_source_that_does_not_compile_is_an_error() {
    let workspace = Workspace::new();
    fs::write(workspace.path("broken.c"), "#include \"missing.h\"\n").unwrap();
    for (file, complaint) in [("broken.c", "'missing.h' file not found"), ("absent.c", "cannot read absent.c")] {
        let output = workspace.command(CONURE, &["explain", file]).output().unwrap();
        assert!(!output.status.success() && text(&output.stderr).contains(complaint), "{}", text(&output.stderr));
    }
}

#[test]
fn a_browser_shows_the_page_and_takes_markup_as_text() {
    let (workspace, markup) =
        (Workspace::new(), "</pre></table><img src=x onerror=\"document.title='run'\"><script>1</script>");
    let page = explain("<b>.c", &SAMPLE.replace("multiply(", &format!("/* {markup} */ multiply(")), &["--format=html"]);
    let probe = "<script>const count = selector => document.querySelectorAll(selector).length;
        document.body.textContent = [count('img, script, h1 b'), count('section'), count('.source a') > 4, count('svg rect') > 100,
        count('.flow') > 0, document.querySelector('figure svg').getBoundingClientRect().height > 100,
        document.querySelector('.source').textContent.includes('<script>1'), document.title.includes('run')].join(' ')</script>";
    fs::write(workspace.path("page.html"), page + probe).unwrap();
    let (profile, address) = (workspace.path("profile"), format!("file://{}", workspace.path("page.html").display()));
    let mut browser = workspace
        .command("chromium", &["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--dump-dom"]);
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]);
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let shown =
        text(&browser.arg(format!("--user-data-dir={}", profile.display())).arg(address).output().unwrap().stdout);
    assert!(shown.contains("<body>1 6 true true true true true false"), "{}", shown.split("<body>").last().unwrap());
}

#[test]
fn operations_are_counted_in_the_variables_of_the_source() {
    let source = "void f(int rows, double c[rows][rows], double a[rows][rows]) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j <= i; j++) c[i][j] += a[i][j] * a[j][i];
}";
    let json: Value = serde_json::from_str(&explain("f.c", source, &["--format=json"])).unwrap();
    assert_eq!(json["nests"][0]["operations"], "rows^2 + rows");
}
