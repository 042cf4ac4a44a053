use super::{check, find_chain, reroll, reroll_by, roll};
use crate::{Node, NodeId, NodeKind, ScalarKind, Scop, Storage, Subscript};
use conure_polyhedra::Aff;

const LINKS: usize = 16;

/// `y[i] = Σ A[i, k]·x[k]`, unrolled. If `is_hoisted`, each `x[k]` is loaded ahead of the loop. `more` ends the loop.
fn product(is_hoisted: bool, more: &str) -> Scop {
    let mut text = "scop test\ncontext [n] -> { : 1 <= n <= 1000 }\n".to_owned();
    text += "array A: f64 [*, 8]\narray x: f64 [8]\narray y: f64 [8]\n";
    if is_hoisted {
        text.extend((0..LINKS).map(|k| format!("scalar v{k}: f64 phi\n")));
        text += "[n] -> { S0[] }\n";
        text.extend((0..LINKS).map(|k| format!("  v{k}[] = x[{k}]\n")));
    }
    let factor = |k| if is_hoisted { format!("v{k}[]") } else { format!("x[{k}]") };
    let sum = (0..LINKS).fold("y[i]".to_owned(), |sum, k| format!("fadd({sum}, fmul(A[i, {k}], {}))", factor(k)));
    text += &format!("for\n  [n] -> {{ S1[i] : 0 <= i < n }}\n    y[i] = {sum}\n{more}");
    let mut scop: Scop = text.parse().unwrap();
    for array in scop.arrays.values_mut().filter(|array| array.is_scalar()) {
        array.storage = Storage::Scalar(ScalarKind::Value);
    }
    scop
}

fn depths(scop: &Scop) -> Vec<usize> {
    scop.statements.iter().map(|statement| statement.dims()).collect()
}

/// The last load of an array in the new loop of `product(false, "")`.
fn load_of<'a>(scop: &'a mut Scop, name: &str) -> &'a mut crate::Access {
    let accesses = scop.statements[1].body.values_mut().filter_map(Node::access_mut);
    accesses.filter(|access| &*scop.arrays[access.array].name == name).last().unwrap()
}

#[test]
fn a_chain_becomes_a_loop() {
    for is_hoisted in [false, true] {
        let mut scop = product(is_hoisted, "");
        reroll(&mut scop).unwrap();
        assert_eq!(depths(&scop), [1, 2, 1], "{scop}");
    }
}

#[test]
fn a_spoilt_loop_leaves_the_scop_as_it_was() {
    let faults: [fn(&mut Scop); 8] = [
        |scop| load_of(scop, "x").subscripts[0] = Subscript::from(Aff::dim(1) + Aff::constant(1)),
        |scop| load_of(scop, "x").subscripts[0] = Subscript::from(Aff::constant(0)),
        |scop| load_of(scop, "A").align = 64,
        |scop| scop.statements[1].domain = scop.statements[1].domain.constrain([Aff::dim(1).at_least(1)]).unwrap(),
        |scop| scop.statements[1].loops[0] = scop.statements[1].loops[1],
        |scop| scop.statements[0].body[NodeId::from_u32(0)].kind = NodeKind::Constant(0),
        |scop| scop.statements[2].body.clear(),
        |scop| {
            for node in scop.statements[1].body.values_mut() {
                if let NodeKind::Apply(_, _, operands) = &mut node.kind {
                    operands.reverse();
                }
            }
        },
    ];
    for (number, spoil) in faults.into_iter().enumerate() {
        let mut scop = product(false, "");
        let before = scop.to_string();
        let spoilt_roll = |scop: &Scop, position, chain| {
            let mut rolled = roll::roll(scop, position, chain)?;
            spoil(&mut rolled);
            Ok(rolled)
        };
        reroll_by(&mut scop, spoilt_roll).unwrap();
        assert_eq!(scop.to_string(), before, "fault {number}");
    }
}

#[test]
fn a_load_may_not_move_back_past_a_store() {
    for (stored, is_right) in [("y", true), ("x", false)] {
        let old = product(true, &format!("  [n] -> {{ S2[i] : 0 <= i < n }}\n    {stored}[3] = 0.0\n"));
        let chain = find_chain(&product(true, ""), 1).unwrap();
        let new = roll::roll(&old, 1, chain).unwrap();
        assert_eq!(check::unrolls_to(&new, &old, 1, LINKS).unwrap(), is_right);
    }
}

#[test]
fn a_scalar_that_is_read_may_not_be_dropped() {
    let old = product(true, "");
    let mut new = old.clone();
    assert!(check::lacks_only_dead_code(&new, &old));
    new.statements.remove(0);
    assert!(!check::lacks_only_dead_code(&new, &old));
}
