use super::evaluate::Calculator;
use super::tokens::is_unfinished;

const MANUAL: &str = include_str!("../../../docs/calc.md");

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
        "M^3 = M . M . M",
        "M^-12 = M^(0 - 12)",
        "deltas(M^1000000) = { [1000000] }",
        "(M after M^-1)(A) = A before (M(M^-1))",
        "domain(M ->* B) = range(M^-1 * B)",
        "M ->- B = M - (M^-1)(B)",
        "A -> B = unwrap(A cross B)",
        "(A >> B) + (A <<= B) = A -> B",
        "M >>= M = (M <<= M)^-1",
        "(M % A) * A = M * A",
        "ran deltas_map M = deltas M",
        "universe A = { [i] }",
        "is_disjoint(A, B - A)",
        "is_bounded make_disjoint(A + B)",
        "is_box detect_equalities A",
        "is_singleton sample A",
        "sample M <= M",
        "range_factor_domain range_product(M, M^2) + range_factor_range range_product(M^2, M) = M",
        "domain_factor_domain domain_product(M, M^2) . domain_factor_range domain_product(M^2, M) = M^2",
        "flatten range_product(M, M) = flat_range_product(M, M)",
        "factor_domain(A cross B) * factor_range(A cross B) = A * B",
        "ran domain_map(M * A) . M = ran range_map(M * A)",
        "union_add(M, M * A) = M - A + { [i] -> [2i + 2] } * A",
        "map(function M . function M) = M^2",
        r#"project_out({ S[row, col] : 0 <= col < row < 5 }, "col") = A - { [0] }"#,
        r#"project_out({ S[a, b] -> T[c, d] : c = a + 1 }, "d", "b") = M"#,
        r#"eliminate(rename(A, 0, "x"), "x") = universe A"#,
        r#"fix(fix([n] -> { [i] : i < n }, "n", 3), "i", 2) = { [2] }"#,
        r#"ran dim_min(A, "i") + ran dim_max(A, 0) = { [0]; [4] }"#,
        "(stride({ [i] : i mod 6 = 1 }, 0))[0] = 6",
        "(fixed_box { [t] -> [i] : 8t <= i <= 8t + 9 })[1][0] = 10",
        "card A * card B - 2^3 / 16 = 59/2",
        "-1 < 0",
        "card [n] -> { [i, j] : 0 <= j < i < n } = [n] -> { n (n - 1) / 2 : n > 0 }",
        r#"fix(card [n] -> { [i, j] : 0 <= j < i < n }, "n", 10^9) = 499999999500000000"#,
        "sum card(A -> B) = 30",
        "sum({ [i] -> i^2 } @ A) = { [i] -> i }^2(A)",
        "M . { [i] -> i } = { [i] -> i } + 1",
        "([n] -> { n } * { [i] -> i } / 2 - 1)({ [4] }) = [n] -> { 2n - 1 }",
        "dom({ [i] -> i : i > 0 } % B) = { [i] }",
        "(ub({ [i] -> i^2 } * A))[1]",
        "(last { [i] -> [] } before { [i] -> [] } under (M * A))[0] = M * A ->* A",
        "any { [i] -> [] } before { [i] -> [] } under M = M << M",
        "map schedule A respecting M minimizing M = identity A",
        "is_empty flow({ U[] -> [] }, { D[] -> [] }, { }, { D[] -> [0]; K[] -> [1]; U[] -> [2] }, { K[] -> [] })",
        "any { [i] -> [] } before { [i] -> [] } under tree(M) = M << M",
        "M * A ->* A <= feautrier(A, M) << feautrier(A, M)",
        "map permute(tree { [i, j] -> [i, j] }, 1, 0) = { [i, j] -> [j, i] }",
        "map sink split(scale(tree { [i, j] -> [i, j] }, 2, 3), 1) = { [i, j] -> [3j, 2i] }",
        "assert print is_empty { }",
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
fn the_examples_of_the_manual_print_what_they_show() {
    let blocks: Vec<&str> = MANUAL.split("```").skip(1).step_by(2).collect();
    for example in blocks.chunks(2) {
        let [script, printed] = [0, 1].map(|index| example[index].split_once('\n').unwrap().1);
        for script in [script.to_owned(), format!("\u{feff}{}", script.replace('\n', " # note\r\n"))] {
            assert_eq!(output(&script).join("\n").trim_end(), printed.trim_end());
        }
    }
}

#[test]
fn help_and_the_manual_name_every_operation() {
    let list = output("help").concat();
    let entries = list.lines().filter(|line| line.starts_with("  "));
    for name in entries.flat_map(|line| line[..24].trim().split(", ")) {
        assert!(output(&format!("help {name}"))[0].contains("\n  takes "), "{name}");
        assert!(
            [format!("`{name}`"), format!("`{name}("), format!(" {name} ")].iter().any(|form| MANUAL.contains(form)),
            "{name}"
        );
    }
    assert_eq!(output("help := 1; last := 2; sum := help + last; sum; typeof sum"), ["3", "number"]);
}

#[test]
fn a_tree_can_be_written_down() {
    let script =
        r#"codegen { domain: "{ S[0:1] }", child: { schedule: "[{ S[i] -> [(-i)] }]", options: "{ unroll[0] }" } }"#;
    assert_eq!(output(script), ["S(1);\nS(0);\n"]);
}

#[test]
fn loops_are_fused_and_printed_with_their_statements() {
    let script = r#"T := { domain: "{ S[i = 0:3]; T[i = 0:3] }", child: { schedule: "[{ S[i] -> [i]; T[i] -> [i] }]",
        child: { sequence: [{ filter: "{ S[i] }" }, { filter: "{ T[i] }" }] } } }
        map distribute T = { S[i = 0:3] -> [0, i]; T[i = 0:3] -> [1, i] }; map fuse distribute T = map T
        to_c(schedule({ S[i] : 0 <= i < 4 }, { }), "S", "A[i] = 0;")"#;
    let code = "#pragma omp parallel for\nfor (long c0 = 0; c0 <= 3; c0 += 1) {\n  A[c0] = 0;\n}\n";
    assert_eq!(output(script), ["true", "true", code]);
}

#[test]
fn faults_say_where_they_are() {
    let deep = "(".repeat(1000);
    let cases = [
        ("1\n  x", "2:3: `x` is neither a variable nor a function"),
        ("dom 1", "1:1: `dom` takes a map, a polynomial or a schedule, but was given (number)"),
        ("{ [0] } + 1", "1:9: `+` is not defined on (set, number)"),
        ("A := { [i] ->\n [j] : i < }", "2:12: "),
        ("A := { [i]", "1:6: the closing `}` is missing"),
        ("A :=", "1:5: expected a value before the statement ends"),
        ("1 2", "1:3: expected an operator, found `2`"),
        ("card { [i] : i > 0 }", "1:1: the set is unbounded"),
        ("{ [i] -> i^ }", "1:13: expected an exponent"),
        ("last { } before { }", "1:20: expected `under`"),
        (r#"project_out({ [i] }, "j")"#, "1:1: [i] has no dimension `j`"),
        ("1/0", "1:2: a fraction's denominator is zero"),
        ("assert(1 = 2)", "1:1: the assertion is false"),
        ("help nothing", "1:1: `nothing` is no operator or function"),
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
        repeated("2", "A * A"),
        repeated("[n] -> { n + 1 }", "A * A"),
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
