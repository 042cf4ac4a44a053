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
        "{ min[row, col = row + 1] }",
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
        ("[i, 2i mod 5, 2*i % 5, 5i//2]", "[i, 2*(i mod 5), 2*(i mod 5), 5*floor(i/2)]"),
        ("[-7 mod 4, -7 // 2, 0 - 7 mod 4, 0 + -7 mod 4, 2*-7 mod 4, -(7) mod 4]", "[1, -4, -3, 1, -6, -3]"),
        ("[i, 2i mod 5 mod 3, 2i*3 mod 4, i*2 mod 5]", "[i, (2*(i mod 5)) mod 3, (6i) mod 4, (2i) mod 5]"),
        ("[i, 2*i*3//5, 2*i/3//5, i*7*3//5]", "[i, 2*floor(3i/5), 2*floor(i/15), floor(21i/5)]"),
        ("[2^10, -2^2, *]", "[1024, -4, i]"),
        ("[i, (i : i > 0; -i : i < 0)]", "[i, i] : i > 0; [i, -i] : i < 0"),
        ("[i, i : i > 0]", "[i, i] : i > 0"),
        ("[i, j] : i, j << 2, 3", "[i, j] : i < 2 or (i = 2 and j < 3)"),
        ("[i, j] : i, j >>= 2, 3", "[i, j] : i > 2 or (i = 2 and j >= 3)"),
        ("[i, j] : 2*(i/2) < j and i/2 <= j", "[i, j] : i < j and i <= 2j"),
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
fn parameters_may_be_fixed_and_their_sets_have_no_tuple() -> Result<()> {
    assert_eq!("[m = 0:, n = m + 1] -> { [n] }".parse::<Set>()?, "[m, n] -> { [n] : n - 1 = m >= 0 }".parse()?);
    let line: UnionSet = "[n] -> { S[i] : 0 <= i < n }".parse()?;
    assert_eq!(line.params()?.to_string(), "[n] -> { : n >= 1 }");
    assert_eq!(line.params()?.complement()?.coalesce()?.to_string(), "[n] -> { : n <= 0 }");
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
        ("{ A[i]; B[i] }", "expected the space A[i], found B[i]"),
        ("{ [NaN] }", "line 1, column 4: `NaN` is no integer, and cannot be a name"),
        ("{ [i, j] : i/2 < j }", "line 1, column 16: `<` between fractions is ambiguous: multiply by the denominator"),
        ("{ [i, (i : i > 0; 5 : i > 3)] }", "line 1, column 19: this piece overlaps an earlier one"),
        ("{ [i, j] : i, j << 0 }", "line 1, column 17: `<<` needs lists of the same length"),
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
