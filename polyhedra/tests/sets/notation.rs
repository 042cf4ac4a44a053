//! Reading and writing the notation.

use conure_polyhedra::notation::{MAX_DIGITS, MAX_NESTING, MAX_VARIABLES};
use conure_polyhedra::{Error, Map, PwAff, Result, Set, UnionMap, UnionPwAff, UnionSet};
use proptest::prelude::*;

use crate::model::{check, huge, unbounded};

#[test]
fn printing_then_parsing_keeps_the_points() {
    check(150, prop_oneof![3 => unbounded(2), 1 => huge(2)], |formula| {
        let (set, map) = (formula.set()?, formula.map(1)?.reverse());
        assert!(set.to_string().parse::<Set>()?.is_equal(&set)?, "{set}");
        assert!(map.to_string().parse::<Map>()?.is_equal(&map)?, "{map}");
        Ok(())
    });
}

#[test]
fn tidy_text_is_printed_as_it_was_read() -> Result<()> {
    for text in [
        "[n] -> { : n >= 1 }",
        "{ S[i0] : false }",
        "[i0] -> { N[[A[i0'] -> B[]] -> [3]] : 0 <= i0' < i0 }",
        "{ [i0] : (i0) mod 3 = 2 }",
    ] {
        assert_eq!(text.parse::<Set>()?.to_string(), text);
    }
    let text = "[n] -> { S[i0] -> A[i0 + 1, o1] : 0 <= o1 < n; T[] -> A[0, n] }";
    assert_eq!(text.parse::<UnionMap>()?.to_string(), text);
    assert_eq!("{ }".parse::<UnionSet>()?.to_string(), "{ }");
    let text = "[n] -> { S[i0] -> [(floor((n + i0)/4))] : i0 >= 0; S[i0] -> [(0)] : i0 <= -1 }";
    assert_eq!(text.parse::<PwAff>()?.to_string(), text);
    assert_eq!(UnionPwAff::parse_list("[n] -> [{ S[i] -> [(i)] }, { S[i] -> [(n - i)]; T[] -> [(0)] }]")?.len(), 2);
    Ok(())
}

#[test]
fn spellings_agree() -> Result<()> {
    for (fancy, plain) in [
        ("[i] : not (i > 0 && i < 5)", "[i] : i <= 0 or i >= 5"),
        ("[i] : i != 2 and (i >= 0 implies i % 2 = 0)", "[i] : i < 0 or i = 0 or exists k : i = 2k and k > 1"),
        ("[i] : not exists (a, b : i = 3a + 5b and a, b >= 0)", "[i] : i < 0 or 1 <= i <= 2 or i = 4 or i = 7"),
        ("[i, j = max(i, 0, -2i)]", "[i, i] : i >= 0; [i, -2i] : i < 0"),
        ("[i, (i > 0 ? 1 : -i)]", "[i, 1] : i > 0; [i, -i] : i <= 0"),
        ("[i = 0:3, :i]", "[i, j] : 0 <= i <= 3 and j <= i"),
        ("[i, ceil(i/3), -i mod 4]", "[i, (i + 2)//3, 4*floord(i, 4) - i]"),
        ("[i, i/2]", "[i, j] : i = 2j"),
        ("[i] : exists e = [i/4] : (i - 4e) >= 2 (1)", "[i] : i mod 4 > 1"),
        ("\r\n[i] # the points\r\n\t: TRUE;", "[i]"),
    ] {
        let set = |body: &str| format!("\u{feff}{{ {body} }}").parse::<Set>();
        assert!(set(fancy)?.is_equal(&set(plain)?)?, "{fancy}");
    }
    Ok(())
}

#[test]
fn errors_point_at_their_cause() {
    for (text, message) in [
        ("{ [i] :\n  i < m }", "line 2, column 7: `m` is not declared"),
        ("{ [i, j] : i * j > 0 }", "line 1, column 14: a product needs a constant factor"),
        ("{ [i] : i mod 0 = 0 }", "line 1, column 15: a divisor must be a positive integer constant"),
        ("{ [é] : é $ 0 }", "line 1, column 11: unexpected character '$'"),
        ("{ [i] : i > 0", "line 1, column 14: expected `;` or `}`, found the end"),
        ("{ [i] -> [j] }", "line 1, column 7: expected `;` or `}`, found `->`"),
        ("{ A[i]; B[i] }", "expected the space A[i0], found B[i0]"),
    ] {
        assert_eq!(text.parse::<Set>().map_err(|error| error.to_string()).err().as_deref(), Some(message));
    }
}

#[test]
fn text_past_a_limit_is_refused() {
    let deep = 100 * MAX_NESTING;
    for body in [
        format!("[i] : {}i{} > 0", "(".repeat(deep), ")".repeat(deep)),
        format!("[i] : {} true", "not ".repeat(deep)),
        "[".repeat(deep),
        format!("[i] : i {} > 0", (0..50).map(|k| format!("mod {} ", 1000 - k)).collect::<String>()),
        format!("[i] : {0} > {0}", ["i"; 200].join(", ")),
        format!("[{}0]", "0, ".repeat(MAX_VARIABLES)),
        format!("[{}]", "7".repeat(MAX_DIGITS + 1)),
        format!("[i] : {} true", "(i < 0 or i > 0) and ".repeat(20)),
    ] {
        assert!(matches!(format!("{{ {body} }}").parse::<Set>(), Err(Error::Limit { .. })), "{}", &body[..20]);
    }
}

#[test]
fn no_sequence_of_tokens_panics() {
    let tokens = "[ [ ] ] ( ) , : ; -> i j n 0 2 + - * / mod < = and or not exists floor min ? { }"
        .split(' ')
        .collect::<Vec<_>>();
    check(2000, (0..3usize, prop::collection::vec(prop::sample::select(tokens), 0..9)), |(start, tokens)| {
        let text = format!("[n] -> {{ {} {} }}", ["", "[i] :", "[i] -> ["][start], tokens.join(" "));
        if let Ok(union) = text.parse::<UnionSet>() {
            assert!(union.to_string().parse::<UnionSet>()?.is_equal(&union)?);
        }
        drop((text.parse::<UnionMap>(), text.parse::<UnionPwAff>()));
        Ok(())
    });
}

#[cfg(feature = "serde")]
#[test]
fn serde_uses_the_notation() {
    let json = r#""[n] -> { S[i0] : 0 <= i0 < n }""#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Set>(json).unwrap()).unwrap(), json);
    assert!(serde_json::from_str::<Map>(json).is_err());
}
