//! `conure explain` and `conure stats` for whole projects.

use crate::project::solver;
use serde_json::Value;

#[test]
fn it_compiles_each_file_as_the_build_does() {
    let project = solver();
    let before = project.succeed("ls -lR --full-time build").out;
    let text = project.succeed("conure explain -p build").out;
    assert!(text.contains(" --> grid.cpp:4:3") && text.contains("main.cpp:17:3"), "{text}");
    assert_eq!(project.succeed("ls -lR --full-time build").out, before);

    let log: Value =
        serde_json::from_str(&project.succeed("conure explain -p build grid.cpp --format sarif").out).unwrap();
    let (run, place) = (&log["runs"][0], |result: &Value| result["locations"][0]["physicalLocation"].clone());
    let line = |result: &Value| {
        format!(
            "{} {} {}",
            place(result)["artifactLocation"]["uri"],
            place(result)["region"]["startLine"],
            result["ruleId"]
        )
    };
    let lines: Vec<String> = run["results"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(
        lines,
        [r#""grid.cpp" 4 "optimized""#, r#""grid.cpp" 10 "single_loop""#, r#""grid.cpp" 15 "optimized""#]
    );
    assert!(run["tool"]["driver"]["rules"][1]["help"]["text"].as_str().unwrap().contains("one loop"));

    let small = project.succeed("cmake -B build -DCMAKE_BUILD_TYPE=MinSizeRel >&2; conure explain -p build");
    assert!(
        small.err.contains("nothing is done in 2 of 2 files") && small.out == "0 of 0 loop nests optimized\n",
        "{small:?}"
    );
}

#[test]
fn statistics_add_up_over_a_folder() {
    let project = solver();
    project.succeed("mkdir stats; CONURE_FLAGS=\"--stats-json='$PWD/stats'\" cmake --build build --clean-first");
    assert_eq!(
        project.succeed("conure stats stats").out,
        project.succeed("conure stats stats/*grid* stats/*main*").out
    );
}
