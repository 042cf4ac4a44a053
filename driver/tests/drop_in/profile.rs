//! `conure profile` ranks the nests of whole programs.

use crate::project::{Project, solver};
use serde_json::Value;

fn profile(project: &Project, command: &str) -> Value {
    serde_json::from_str(&project.succeed(&format!("conure profile --format json -- {command}")).out).unwrap()
}

fn fields(nest: &Value) -> String {
    ["file", "line", "function", "verdict", "calls"].map(|key| nest[key].to_string()).join(" ")
}

#[test]
fn it_follows_threads_children_and_shared_libraries() {
    let project = solver();
    let report = profile(&project, "build/solver 30000000");
    let [orbit, product, ..] = &report["nests"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!(fields(orbit), r#""grid.cpp" 10 "grid::orbit" "left alone" 3"#, "{report:#}");
    assert_eq!((&report["version"], &orbit["trips"], &orbit["code"]), (&1.into(), &3e7.into(), &"single_loop".into()));
    assert_eq!(fields(product), r#""grid.cpp" 4 "grid::multiply" "optimized" 21"#);
    assert!(
        product["versions"][0]["sizes"] == "n = 240" && product["original_seconds"].as_f64() > Some(0.0),
        "{product:#}"
    );
    let overlap =
        product["failures"].as_array().unwrap().iter().find(|it| it["name"].as_str().unwrap().contains("overlaps"));
    assert!(overlap.is_some_and(|it| it["calls"] == 1 && it["sizes"] == "n = 100"), "{product:#}");

    let text = project.succeed("conure profile -- build/solver 1000000");
    assert!(
        text.out.contains(" s with the originals: ") && text.out.contains("grid.cpp:4 in `grid::multiply`"),
        "{text:?}"
    );
    assert_eq!(text.err, "");
}

#[test]
fn the_page_leads_from_its_chart_to_the_source() {
    let project = solver();
    project.succeed("conure profile --format html --output page.html -- build/solver 30000000");
    let browser = "chromium --headless --no-sandbox --user-data-dir=browser --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND'";
    let page = project.succeed(&format!("{browser} --dump-dom \"file://$PWD/page.html\"")).out;
    let (chart, sections) = page.split_once("<section id=\"nest0\"").unwrap();
    assert!(chart.contains("<a href=\"#nest0\">grid.cpp:10 in <code>grid::orbit</code></a>"), "{chart}");
    assert!(
        sections.contains("// &lt;chaos&gt; &amp; \"order\"<a>left alone") && !page.contains("<script"),
        "{sections}"
    );
}

#[test]
fn it_adds_up_the_ranks_of_an_mpi_program() {
    let project = Project::new("mpi");
    project
        .succeed("OMPI_CC=conure-cc mpicc -O3 ranks.c -o in_c; OMPI_FC=conure-fc mpifort -O3 ranks.f90 -o in_fortran");
    let run = "mpirun --allow-run-as-root --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo -np 2";
    for (program, first) in [("in_c", r#""ranks.c" 7 "square""#), ("in_fortran", r#""ranks.f90" 5 "square_""#)] {
        let report = profile(&project, &format!("{run} ./{program}"));
        let optimized = report["nests"]
            .as_array()
            .unwrap()
            .iter()
            .find(|nest| nest["function"].as_str().unwrap().starts_with("square"));
        assert_eq!(optimized.map(fields), Some(format!("{first} \"optimized\" 2")), "{report:#}");
    }
}

#[test]
fn it_finds_the_hot_nest_of_a_dependency() {
    let project = Project::new("cargo");
    project.succeed("mv Cargo.toml.in Cargo.toml; mkdir -p user/src; mv src/main.rs user/src");
    let manifest =
        "[package]\nname = \"user\"\nedition = \"2024\"\n[workspace]\n[dependencies]\nprogram.path = \"..\"\n";
    project.write("user/Cargo.toml", manifest);
    project.succeed("cd user; conure cargo build -q --release");
    let report = profile(&project, "user/target/release/user 1200");
    assert_eq!(fields(&report["nests"][0]), r#""src/lib.rs" 8 "program::multiply" "optimized" 1"#, "{report:#}");
    let explained = project.succeed("cd user; conure cargo explain").out;
    assert!(explained.contains("src/lib.rs:8:") && explained.contains("nest of depth 3 in `multiply`"), "{explained}");
}

#[test]
fn a_plain_build_or_a_failure_is_told() {
    let project = Project::new("make");
    project.succeed("CONURE_FLAGS= conure cc -O3 main.c product.c -o plain; conure cc -O3 main.c product.c -o probed");
    let plain = project.run("conure profile -- ./plain");
    assert!(plain.code == Some(1) && plain.err.contains("--instrument among its CONURE_FLAGS"), "{plain:?}");
    let failed = project.run("conure profile -- sh -c './probed; exit 3'");
    assert!(
        failed.code == Some(1) && failed.out.contains("product.c:") && failed.err.contains("exit status: 3"),
        "{failed:?}"
    );
    assert!(!project.succeed("llvm-strings-22 plain").out.contains("CONURE"));
}
