use super::evaluate::Calculator;
use super::tokens::is_unfinished;

/// What a script prints, up to and with its first fault.
fn output(script: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for result in Calculator::new(10_000_000).statements(script) {
        match result {
            Ok(value) => lines.extend(value.map(|value| value.to_string())),
            Err(fault) => return lines.into_iter().chain([fault.to_string()]).collect(),
        }
    }
    lines
}

#[test]
fn operators_and_functions_mean_what_the_manual_says() {
    let claims = [
        "A + B = { [i] : 0 <= i < 9 }",
        "A - B * A = { [i] : 0 <= i < 3 }",
        "A * B < A",
        "B >= (B % A) * A",
        "M(A) = A . M",
        "ran(M * A) = { [i] : 1 <= i < 6 }",
        "deltas(M . M . M^-1) = { [1] }",
        "M^+ = identity { [i] } << identity { [i] }",
        "M <<= M = { [i] -> [j] : i <= j }",
        "closure_is_exact M",
        "lexmin dom (M * B) + lexmax A = { [3]; [4] }",
        "is_empty(complement A * A)",
        "params [n] -> { [i] : 0 <= i < n } = [n] -> { : n > 0 }",
        "[n] -> { [i] : i < n } * [n] -> { : n = 1 } = [n] -> { [i] : i < n = 1 }",
        "sample A <= A",
        "poly { [0]; [8] } = coalesce(A + B)",
        "box { [i, i] : 0 <= i < 2 } = { [0:1, 0:1] }",
        "simple_hull { [0]; [4] } = A",
        "aff { [0, 0]; [1, 1] } = { [i, i] }",
        "project_out({ [1, 2] }, 0, 1) = { [2] }",
        "dom unwrap cross(A, B) = A",
        "uncurry curry zip zip cross(M, M) = cross(M, M)",
        "unwrap wrap M = M",
        "is_injective M",
        "is_single_valued M",
        "map tile(schedule(A, M), 2) = { [i] -> [floor(i/2), i] } * A",
    ];
    for claim in claims {
        let script =
            format!("A := {{ [i] : 0 <= i < 5 }}; B := {{ [i] : 3 <= i < 9 }}; M := {{ [i] -> [i + 1] }}\n{claim}");
        assert_eq!(output(&script), ["true"], "{claim}");
    }
    assert_eq!(
        output("{ [0] } < { [0] }; card { [i, j] : 0 <= j <= i < 4 }; scan { S[1:2] }"),
        ["false", "10", "{ S[1] }\n{ S[2] }"]
    );
}

#[test]
fn the_example_of_the_manual_prints_what_it_shows() {
    let blocks: Vec<&str> = include_str!("../../../docs/calc.md").split("```").collect();
    let (script, code) = (blocks[1].trim_start_matches("text"), blocks[3].trim_start_matches('c').trim_start());
    assert_eq!(output(script), [code]);
    assert_eq!(output(&format!("\u{feff}{}", script.replace('\n', " # note\r\n"))), [code]);
}

#[test]
fn a_tree_can_be_written_down() {
    let script =
        r#"codegen { domain: "{ S[0:1] }", child: { schedule: "[{ S[i] -> [(-i)] }]", options: "{ unroll[0] }" } }"#;
    assert_eq!(output(script), ["S(1);\nS(0);\n"]);
}

#[test]
fn faults_say_where_they_are() {
    let deep = "(".repeat(1000);
    let cases = [
        ("1\n  x", "2:3: `x` is neither a variable nor a function"),
        ("dom 1", "1:1: `dom` takes a map or a schedule, but was given (number)"),
        ("{ [0] } + 1", "1:9: `+` is not defined on (set, number)"),
        ("A := { [i] ->\n [j] : i < }", "2:12: "),
        ("A := { [i]", "1:6: the closing `}` is missing"),
        ("A :=", "1:5: expected a value before the statement ends"),
        ("1 2", "1:3: expected an operator, found `2`"),
        ("card { [i] : i > 0 }", "1:1: the set is unbounded"),
        (&deep, "1:65: the nesting exceeds the limit of 64"),
    ];
    for (script, expected) in cases {
        let lines = output(script);
        assert!(lines.last().is_some_and(|line| line.starts_with(expected)), "{script}: {lines:?}");
    }
}

#[test]
fn a_limit_is_named_for_written_and_computed_values() {
    let repeated = |first: &str, step: &str| format!("A := {first}\n{}", format!("A := {step}\n").repeat(70));
    for script in [
        format!("{{ [i] : {} i = 1 }}", "not ".repeat(200)),
        format!("{{ [i] -> [j] : {} i = 1 }}", "not ".repeat(200)),
        repeated("{ [i] }", "cross(A, A)"),
        repeated("{ [] }", "cross(A, A)"),
        repeated("{ [] }", "cross(A, { [] })"),
        repeated("{ [] }", "wrap identity A"),
        repeated("{ [0]; [2] }", "cross(A, A)"),
        repeated("{ [i] -> [2i] }", "A . A"),
    ] {
        let lines = output(&script);
        assert!(lines.last().is_some_and(|line| line.contains("exceeds the limit")), "{script}: {lines:?}");
    }
}

#[test]
fn a_carriage_return_ends_a_line() {
    assert_eq!(output("# note\r{ [0] # note\r}\r x"), ["{ [0] }", "4:2: `x` is neither a variable nor a function"]);
}

#[test]
fn a_terminal_waits_for_open_brackets() {
    assert_eq!(["dom({ [i]", "dom({ [i] }", "dom({ [i] }) # ("].map(is_unfinished), [true, true, false]);
}
