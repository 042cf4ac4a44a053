//! Reading, printing and editing schedule trees.

use conure_polyhedra::schedule::{MAX_NESTING, Node, Schedule};
use conure_polyhedra::{Aff, Error, PwAff, Tuple, ast};

use crate::loops::{anything, trace};

const TWO_NESTS: &str = r#"
domain: "[n] -> { S[i, j] : 0 <= i < n and 0 <= j < n; T[i] : 0 <= i < n }"
child:
  sequence:
  - filter: "{ S[i, j] }"
    child:
      schedule: "[{ S[i, j] -> [(i)] }, { S[i, j] -> [(j)] }]"
      permutable: 1
      coincident: [ 1, 0 ]
      options: "{ atomic[1] }"
  - filter: "{ T[i] }"
    child: { schedule: "[{ T[i] -> [(i)] }]" }
"#;

/// The instances in the order in which they run at `n = 2`, which a trip through text must keep.
fn run(schedule: &Schedule) -> String {
    let [direct, reread] = [schedule.clone(), schedule.to_string().parse().unwrap()]
        .map(|s| trace(&ast::build(&s, &anything()).unwrap(), 2));
    assert_eq!(direct, reread);
    let times = schedule.to_map().unwrap();
    assert_eq!(trace(&ast::from_map(&times, &anything()).unwrap(), 2).len(), direct.len());
    let words =
        direct.iter().map(|(name, point)| point.iter().fold(name.clone(), |word, value| format!("{word}{value}")));
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn text_keeps_the_claims_and_styles() {
    let windows = format!("\u{feff}{}", TWO_NESTS.replace('\n', "\r\n"));
    let printed = windows.parse::<Schedule>().unwrap().to_string();
    assert!(
        printed.contains("permutable: 1") && printed.contains("coincident: [ 1, 0 ]") && printed.contains("atomic["),
        "{printed}"
    );
    assert_eq!(printed.parse::<Schedule>().unwrap().to_string(), printed);
}

#[test]
fn edits_reorder_the_instances() {
    let mut schedule: Schedule = TWO_NESTS.parse().unwrap();
    assert_eq!(run(&schedule), "S00 S01 S10 S11 T0 T1");
    schedule.permute(&[0], &[1, 0]).unwrap();
    assert_eq!(run(&schedule), "S00 S10 S01 S11 T0 T1");
    schedule.fuse(&[]).unwrap();
    assert_eq!(run(&schedule), "S00 S10 T0 S01 S11 T1");
    schedule.shift(&[], 0, &[PwAff::new(Tuple::named("S", 2), Aff::constant(1))].into_iter().collect()).unwrap();
    assert_eq!(run(&schedule), "T0 S00 S10 T1 S01 S11");
    schedule.distribute(&[]).unwrap();
    assert_eq!(run(&schedule), "S00 S10 S01 S11 T0 T1");
}

#[test]
fn grafts_run_once_for_each_prefix() {
    let mut schedule: Schedule = TWO_NESTS.parse().unwrap();
    schedule.split(&[0], 1).unwrap();
    schedule.mark(&[0, 0], "a \"row\"").unwrap();
    schedule.graft_after(&[0, 0], &"{ [i] -> Out[i] }".parse().unwrap(), Node::Leaf).unwrap();
    schedule.graft_before(&[0, 0], &"{ [i] -> In[i, k] : 0 <= k <= i }".parse().unwrap(), Node::Leaf).unwrap();
    assert_eq!(run(&schedule), "In00 S00 S01 Out0 In10 In11 S10 S11 Out1 T0 T1");
    let flat = trace(&ast::from_map(&schedule.to_map().unwrap(), &anything()).unwrap(), 2);
    assert_eq!(flat, trace(&ast::build(&schedule, &anything()).unwrap(), 2));
}

#[test]
fn nodes_are_inserted_moved_and_deleted() -> conure_polyhedra::Result<()> {
    let mut schedule: Schedule = TWO_NESTS.parse()?;
    schedule.insert_band(&[], ["{ S[i, j] -> [-j]; T[i] -> [-i] }".parse()?])?;
    schedule.scale(&[], &[3])?;
    assert_eq!(run(&schedule), "S01 S11 T1 S00 S10 T0");
    schedule.insert_guard(&[0], "{ [t] : t < 0 }".parse()?)?;
    assert_eq!(run(&schedule), "S01 S11 T1");
    assert!(schedule.delete(&[]).is_err() && schedule.sink(&[]).is_err());
    schedule.delete(&[0])?;
    schedule.sink(&[])?;
    assert_eq!(run(&schedule), "S00 S01 S10 S11 T0 T1");
    schedule.insert_sequence(&[1], &["{ T[1] }".parse()?, "{ T[i] : i != 1 }".parse()?])?;
    schedule.insert_filter(&[0], "{ S[i, j] : i <= j }".parse()?)?;
    assert_eq!(run(&schedule), "S00 S01 S11 T1 T0");
    Ok(())
}

#[test]
fn a_group_is_one_instance_above_its_expansion() -> conure_polyhedra::Result<()> {
    let mut schedule: Schedule = TWO_NESTS.parse()?;
    schedule.split(&[0], 1)?;
    let times = schedule.to_map()?;
    schedule.group(&[0, 0], "Row")?;
    assert_eq!(schedule.domain, "[n] -> { Row[i] : 0 <= i < n; T[i] : 0 <= i < n }".parse()?);
    assert_eq!(schedule.to_map()?, times);
    schedule.insert_band(&[], ["{ Row[i] -> [-i]; T[i] -> [-i] }".parse()?])?;
    assert_eq!(run(&schedule), "S10 S11 T1 S00 S01 T0");
    Ok(())
}

#[test]
fn options_for_the_isolated_part_apply_there_alone() {
    let text = r#"{ domain: "[n] -> { S[i] : 0 <= i < n }", child: { schedule: "[{ S[i] -> [floor(i/2)] }]", child: {
        schedule: "[{ S[i] -> [i] }]", options: "[n] -> { isolate[[t] -> [i]] : 2t + 1 < n; [isolate[] -> unroll[x]] }" } } }"#;
    let schedule: Schedule = text.parse().unwrap();
    let [code, reread] = [schedule.to_string().parse().unwrap(), schedule]
        .map(|tree| ast::build(&tree, &anything()).unwrap().to_string());
    assert!(code.contains("{\n    S(2 * c0);\n    S(2 * c0 + 1);\n  } else {\n    for"), "{code}");
    assert_eq!(code, reread);
}

#[test]
fn only_a_permutable_band_is_tiled() {
    let mut schedule: Schedule = TWO_NESTS.replace("permutable: 1", "permutable: 0").parse().unwrap();
    assert!(schedule.tile(&[0], &[2, 2]).is_err() && schedule.tile(&[1], &[2]).is_ok());
}

#[test]
fn a_refused_edit_changes_nothing() {
    let mut schedule: Schedule = TWO_NESTS.parse().unwrap();
    let before = schedule.to_string();
    let results = [
        schedule.tile(&[], &[2]),
        schedule.tile(&[0], &[2, 0]),
        schedule.permute(&[0], &[1, 1]),
        schedule.split(&[1], 1),
        schedule.distribute(&[0]),
        schedule.mark(&[2], "m"),
        schedule.delete(&[]),
        schedule.insert_sequence(&[1], &["{ T[0] }".parse().unwrap()]),
        schedule.group(&[0, 0], "S"),
    ];
    assert!(results.iter().all(|result| matches!(result, Err(Error::Invalid(_)))));
    assert_eq!(schedule.to_string(), before);
}

#[test]
fn errors_say_where_they_are() {
    let error = |text: &str| text.parse::<Schedule>().unwrap_err();
    assert!(matches!(error(&TWO_NESTS.replace("permutable", "permutible")), Error::Syntax { line: 8, column: 7, .. }));
    assert!(matches!(error(&TWO_NESTS.replace("T[i] }", "T[i }")), Error::Syntax { line: 11, .. }));
    assert!(matches!(error(&"- ".repeat(100_000)), Error::Limit { limit: MAX_NESTING, .. }));
}

#[test]
fn a_mark_may_hold_any_text() {
    let mut tree: Schedule = TWO_NESTS.parse().unwrap();
    let name = "two\r\nlines, \"quotes\", \\ and \0\u{85}é";
    tree.mark(&[], name).unwrap();
    let again: Schedule = tree.to_string().parse().unwrap();
    assert!(matches!(again.node(&[]), Ok(Node::Mark(read, _)) if read.to_string() == name), "{tree}");
}
