//! `Scop::verify` on SCoPs that each break one invariant.

use conure_scop_model::{Fault, NodeKind, Scop};

const NEST: &str = "scop test
context [n] -> { : 1 <= n <= 1000 }
array A: i64 [*, 8]
array x: i64 [8]
for
  [n] -> { Clear[i] : 0 <= i < n }
    x[i] = 0
  for
    [n] -> { Add[i, j] : 0 <= i < n and 0 <= j < n }
      x[i] = add(x[i], A[i, n - j])
for
  [n] -> { Copy[i] : 0 <= i < n }
    A[i, 0] = x[i]";

#[track_caller]
fn assert_fault(subject: &str, fault: Fault, spoil: impl FnOnce(&mut Scop)) {
    let mut scop: Scop = NEST.parse().unwrap();
    assert_eq!(scop.verify(), Ok(()));
    spoil(&mut scop);
    let found = scop.verify().unwrap_err();
    assert_eq!((found.subject.as_str(), found.fault), (subject, fault));
}

#[test]
fn each_fault_is_named() {
    assert_fault("Copy", Fault::Name, |scop| scop.statements.push(scop.statements[2].clone()));
    assert_fault("Add", Fault::Nesting, |scop| scop.statements.swap(1, 2));
    assert_fault("Add", Fault::Dimensions, |scop| _ = scop.statements[1].loops.pop());
    assert_fault("Add", Fault::Dangling, |scop| scop.params.clear());
    assert_fault("Clear", Fault::Dangling, |scop| scop.arrays.clear());
    assert_fault("Clear", Fault::Input, |scop| {
        let (id, store) = scop.statements[0].body.iter_mut().next_back().unwrap();
        store.map_inputs(|_| id);
    });
    assert_fault("Copy", Fault::Access, |scop| {
        for node in scop.statements[2].body.values_mut() {
            if let NodeKind::Store(access, _) = &mut node.kind {
                access.subscripts.pop();
            }
        }
    });
}

#[test]
fn text_with_a_wrong_operation_is_refused_with_the_cause() {
    for (value, cause) in
        [("x[i] + A[i, j - 1]", "write a call"), ("x[i]*2", "write a call"), ("add(x[i])", "takes 2 operands")]
    {
        let error = NEST.replace("add(x[i], A[i, n - j])", value).parse::<Scop>().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
