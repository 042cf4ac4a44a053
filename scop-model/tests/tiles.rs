//! The interpreter runs each access of a register tile in the form that was decided for it, so a wrong one shows.
//!
//! Each test has two nests that differ in one access. The decision for the first is spoilt for the second.

use conure_scop_model::interpret::{Interpreter, RunError};
use conure_scop_model::program::{Across, Code, LaneForm, Tile, VectorForm};
use conure_scop_model::{LoopKind, RegisterTile, Scop};
use std::collections::BTreeMap;

/// An element that no other access touches, and that moves by itself.
const APART: &str = "b[k + r, 8l]";

/// Three loops around `body`, whose lines are separated by semicolons.
fn nest(body: &str) -> Scop {
    let arrays = ["a", "b", "out"].map(|name| format!("array {name}: f32 [4096, 4]\n")).concat();
    let body: String = body.split("; ").map(|line| format!("        {line}\n")).collect();
    let statement = "[n] -> { S[k, r, l] : 0 <= k < n and 0 <= r < 2 and 0 <= l < 4 }";
    let text = format!(
        "scop nest\ncontext [n] -> {{ : 0 <= n <= 9 }}\n{arrays}for\n  for\n    for\n      {statement}\n{body}"
    );
    text.parse().unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

/// The same, with `r` as the rows of a register tile and `l` as its lanes.
fn tiled(body: &str) -> Scop {
    let mut scop = nest(body);
    scop.statements[0].loops.truncate(1);
    scop.loops[scop.statements[0].loops[0]].kind =
        LoopKind::RegisterTile(RegisterTile { rows: 2, vectors: 1, width: 4 });
    scop
}

fn tile_in(code: &Code) -> Option<&Tile> {
    match code {
        Code::Block(codes) => codes.iter().find_map(tile_in),
        Code::If(_, then, _) => tile_in(then),
        Code::Tile(tile, _) => Some(tile),
        Code::For(_) | Code::Run(..) => None,
    }
}

fn run(scop: &Scop, code: &Code) -> Result<BTreeMap<u64, u8>, RunError> {
    let mut interpreter = Interpreter::new(scop);
    interpreter.lay_out(&|_| 3);
    interpreter.run(code)?;
    Ok(interpreter.memory.changes())
}

/// `body` has a `?` for one access. The tile `has_form` where that is `harmless`, and must not where it is `conflicting`.
fn assert_spoilt(body: &str, [harmless, conflicting]: [&str; 2], has_form: impl Fn(&Tile) -> bool) {
    let [(code, _, _), (_, scop, expected)] = [(harmless, true), (conflicting, false)].map(|(access, is_chosen)| {
        let body = body.replace('?', access);
        let (plain, scop) = (nest(&body), tiled(&body));
        let (code, expected) = (scop.program().unwrap(), run(&plain, &plain.program().unwrap()).unwrap());
        assert_eq!(has_form(tile_in(&code).unwrap()), is_chosen, "for {body}");
        assert_eq!(run(&scop, &code).as_ref(), Ok(&expected), "for {body}");
        (code, scop, expected)
    });
    assert_ne!(run(&scop, &code), Ok(expected), "the spoilt decision goes unnoticed");
}

fn any_form(test: impl Fn(&VectorForm) -> bool) -> impl Fn(&Tile) -> bool {
    move |tile| tile.parts[0].full_forms.values().any(&test)
}

#[test]
fn promotion_across_loops() {
    assert_spoilt("a[r, l] = fadd(a[r, l], 1.0); out[2k + r, l] = ?", [APART, "a[k, l]"], |tile| {
        tile.promoted.iter().any(|promoted| promoted.across == Across::Loops)
    });
}

#[test]
fn promotion_across_rows() {
    assert_spoilt("a[k, l] = fadd(a[k, l], 1.0); out[2k + r, l] = ?", ["b[k + r, l]", "a[k + r, l]"], |tile| {
        tile.promoted.iter().any(|promoted| promoted.across == Across::Rows)
    });
}

#[test]
fn deferred_fields() {
    let body = "a[2k + r, 2l] = 1.0; out[2k + r, l] = ?; a[2k + r, 2l + 1] = 2.0";
    assert_spoilt(body, [APART, "a[2k + r, 2l]"], any_form(|form| matches!(form, VectorForm::Field(_))));
}

#[test]
fn transposed_stores() {
    let body = "a[l, 2k + r] = 1.0; out[2k + r, l] = ?";
    assert_spoilt(body, [APART, "a[l, 2k]"], any_form(|form| matches!(form, VectorForm::Transposed(_))));
}

#[test]
fn shared_vectors() {
    let body = "out[2k + r, l] = a[k, l]; ? = 1.0";
    assert_spoilt(body, [APART, "a[k + r, l]"], any_form(|form| *form == VectorForm::Neighbour));
}

#[test]
fn lane_forms() {
    for (access, form) in [
        ("a[k + r, l]", LaneForm::Contiguous),
        ("a[k + r, 3 - l]", LaneForm::Reversed),
        ("a[k + r, 3l]", LaneForm::Strided(3)),
    ] {
        assert_spoilt("? = 1.0", [access, APART], any_form(|other| *other == VectorForm::Memory(form)));
    }
}
