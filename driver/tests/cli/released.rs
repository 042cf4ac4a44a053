//! What users have stored with a release, and the examples that it showed them. The files in `released` were written by
//! commit 002e99e or for it, and never change.

use crate::jscop::{IMPORT, simplify};
use crate::support::{CONURE, Workspace, text};
use conure_scop_model::Scop;
use serde_json::Value;
use std::fs;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/released");

fn stored(name: &str) -> String {
    fs::read_to_string(format!("{FOLDER}/{name}")).unwrap()
}

fn output(arguments: &[&str]) -> String {
    let output = Workspace::new().command(CONURE, arguments).current_dir(FOLDER).output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stdout)
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn an_edited_jscop_file_is_imported() {
    let workspace = Workspace::from_c(&stored("product.c"), &["-fno-discard-value-names"]);
    simplify(&workspace);
    let name = "kernel___%for.cond1.preheader---%for.end19.jscop";
    fs::write(workspace.path(name), stored(name)).unwrap();
    let run = workspace.assert_right(IMPORT);
    assert!(run.remarks.contains("scheduled as imported") && !run.remarks.contains("warning"), "{}", run.remarks);
    assert_eq!(run.counts_in("kernel"), (1, 0));
}

#[test]
fn statistics_add_up_with_new_ones() {
    let workspace = Workspace::from_c(&stored("product.c"), &[]);
    workspace.succeed(CONURE, &["opt", "--stats-json=new.json", "input.bc", "-o", "out.bc"]);
    let path = workspace.path("new.json");
    let (old, new) = (json(&stored("statistics.json")), json(&fs::read_to_string(&path).unwrap()));
    let sums = json(&output(&["stats", "--json", "statistics.json", path.to_str().unwrap()]));
    let mut reread = json(&output(&["stats", "--json", "statistics.json"]));
    reread.as_object_mut().unwrap().retain(|name, count| old.get(name).is_some() || *count != 0);
    assert_eq!(reread, old);
    for name in old.as_object().unwrap().keys() {
        assert!(new[name].is_u64(), "{name} is counted no more");
    }
    let processed = |counters: &Value| counters["ast.scops_processed"].as_u64().unwrap();
    assert_eq!(processed(&sums), processed(&old) + processed(&new));
}

#[test]
fn explanations_keep_their_fields() {
    let (old, new) = (json(&stored("explain.json")), json(&output(&["explain", "--format=json", "product.c"])));
    assert_eq!(old["version"], new["version"]);
    for (index, nest) in old["nests"].as_array().unwrap().iter().enumerate() {
        let has_gained = nest["verdict"] == "left alone" && new["nests"][index]["verdict"] == "optimized";
        for (field, was) in nest.as_object().unwrap() {
            let is = new["nests"][index].get(field).unwrap();
            // A flat loop that the release left alone now has rows, and new code.
            if has_gained && ["verdict", "depth", "help"].contains(&field.as_str()) {
                continue;
            }
            // The lists and the help hold sentences, which may change.
            let is_alike =
                if field == "help" { was.is_string() == is.is_string() } else { was.is_array() && is.is_array() };
            assert!(was == is || is_alike, "{field} was {was}, and is {is}");
        }
    }
}

#[test]
fn a_printed_scop_parses_and_prints_alike() {
    let text = stored("product.scop");
    assert_eq!(text.parse::<Scop>().unwrap().to_string(), text);
}

#[test]
fn a_script_gives_the_same_answers() {
    let (now, then) = (output(&["calc", "script.calc"]), stored("script.out"));
    assert_eq!(now.lines().count(), then.lines().count(), "{now}");
    // A set may be spelled with other names for its dimensions.
    for (now, then) in now.lines().zip(then.lines()) {
        match then.parse::<conure_polyhedra::UnionSet>() {
            Ok(set) => assert_eq!(now.parse(), Ok(set)),
            Err(_) => assert_eq!(now, then),
        }
    }
}

/// Each of these is compiled with the tests, and the first three run as their crates' doc tests. So while they are as
/// released, programs that follow them work.
#[test]
fn the_examples_are_as_released() {
    let examples = [
        ("driver/examples/jit.rs", 0xc111_ef77),
        ("passes/examples/own_pass.rs", 0xb7fa_9a53),
        ("scop-model/examples/parallel_loops.rs", 0x2565_fbcd),
        ("polyhedra/examples/tile.rs", 0xe6e2_ec1a),
    ];
    for (path, released) in examples {
        let source = fs::read_to_string(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let code = source.bytes().filter(|byte| !byte.is_ascii_whitespace());
        let hash = code.fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        assert_eq!(hash, released, "{path} has changed: if it had to, CHANGELOG.md needs an upgrade step");
    }
}
