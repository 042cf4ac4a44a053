"""Dataflow, trees and loops, by running what they give."""

import operator
from collections.abc import Callable, Iterator
from typing import NoReturn

import conure_polyhedra as cp
import pytest
from conure_polyhedra import Schedule, UnionMap, UnionSet, codegen, compute_flow, compute_schedule

SQUARE = Schedule.from_map("{ S[i, j] -> [i, j] : 0 <= i, j < 2 }")
PAIR = Schedule.from_domain("{ S[0:1]; T[0:1] }").insert_sequence(["{ S[i] }", "{ T[i] }"])
TOGETHER = PAIR.insert_band(["{ S[i] -> [(i)]; T[i] -> [(i)] }"])

OPERATORS: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    ">=": operator.ge,
    "==": operator.eq,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "and": lambda *values: all(values),
    "or": lambda *values: any(values),
    "if": lambda condition, then, otherwise: then if condition else otherwise,
}


def value(expression: cp.Expression, known: dict[int | str, int]) -> int:
    if isinstance(expression, cp.Operation):
        return OPERATORS[expression.operator](*(value(operand, known) for operand in expression.operands))
    if isinstance(expression, cp.Counter):
        return known[expression.depth]
    return known[expression] if isinstance(expression, str) else expression


def interpret(node: cp.Statement | None, known: dict[int | str, int]) -> Iterator[tuple[str | None, tuple[int, ...]]]:
    match node:
        case list():
            for part in node:
                yield from interpret(part, known)
        case cp.For():
            for counter in range(value(node.lower, known), value(node.upper, known) + 1, node.step):
                yield from interpret(node.body, known | {node.depth: counter})
        case cp.If():
            yield from interpret(node.then if value(node.condition, known) else node.otherwise, known)
        case cp.Mark():
            yield from interpret(node.body, known)
        case cp.Call():
            yield node.statement.name, tuple(value(argument, known) for argument in node.arguments)


def order(tree: Schedule) -> str:
    return " ".join(f"{name}{''.join(map(str, dims))}" for name, dims in codegen(tree).instances())


def test_the_tree_of_the_loops_runs_each_instance_once() -> None:
    domain = UnionSet("[n] -> { S[i, j] : 0 <= j <= i < n and (i + j) mod 3 < 2; T[i] : 0 <= 2i < n }")
    loops = codegen(compute_schedule(domain, "{ S[i, i] -> T[i] }").tile([4, 4]).mark("nest"))
    for n in (0, 1, 11):
        ran = list(interpret(loops.root, {"n": n}))
        assert ran == loops.instances(n=n)
        assert sorted(ran) == sorted((part.tuple.name, point) for part in domain for point in part.points(n=n))


def test_edits_give_new_trees() -> None:
    assert order(SQUARE.permute([1, 0])) == order(SQUARE.split(1).sink()) == "S00 S10 S01 S11"
    assert order(SQUARE.split(1).delete().insert_filter("{ S[0, j] }")) == "S00 S01"
    assert order(SQUARE) == order(SQUARE.scale([2, 3]).scale_down([2, 1]).with_style(0, "unroll")) == "S00 S01 S10 S11"
    assert order(TOGETHER) == order(TOGETHER.distribute().fuse()) == order(TOGETHER.group("G", [0])) == "S0 T0 S1 T1"
    assert order(TOGETHER.shift(0, "{ S[i] -> [(1)]; T[i] -> [(0)] }")) == "T0 S0 T1 S1"
    assert order(TOGETHER.graft_after("{ [i] -> U[i] }", [0])) == "S0 T0 U0 S1 T1 U1"
    assert order(TOGETHER.insert_guard("{ [1] }", [0])) == "S1 T1"
    [sequence] = TOGETHER.root.children
    assert (sequence.kind, sequence.path, sequence.content) == (
        "sequence",
        (0,),
        [UnionSet("{ S[i] }"), UnionSet("{ T[i] }")],
    )
    assert TOGETHER.insert_guard("{ [1] }", [0]).node([0]).kind == "guard"
    assert TOGETHER.group("G", [0]).node([0]).kind == "expansion"


def test_a_kill_hides_a_source() -> None:
    times = "{ Def[] -> [0]; Free[] -> [1]; Use[] -> [2] }"
    uses, definitions = "{ Use[] -> A[0:1] }", "{ Def[] -> A[0:1] }"
    found = compute_flow(uses, must=definitions, kills="{ Free[] -> A[1] }", schedule=times, by_element=True)
    assert found.must == UnionMap("{ Def[] -> [Use[] -> A[0]] }")


def test_hooks_decide_and_their_exceptions_come_through() -> None:
    def fail(*_: object) -> NoReturn:
        raise KeyError("from a hook")

    problem = TOGETHER.domain, "{ S[i] -> T[i] }"
    assert order(compute_schedule(*problem, may_fuse=lambda first, second: first != second)) == "S0 T0 S1 T1"
    assert order(compute_schedule(*problem, may_fuse=lambda first, second: False)) == "S0 S1 T0 T1"
    loops = codegen(SQUARE.mark("m"))
    code = loops.to_c(
        counters=["a", "b"], on_statement=lambda call: "f({}, {});".format(*call.arguments), on_mark=str.upper
    )
    assert code.startswith("M\n") and "f(a, b);" in code
    attempts: list[Callable[[], object]] = [
        lambda: compute_schedule(*problem, may_fuse=fail),
        lambda: codegen(SQUARE, annotate=fail),
        lambda: loops.to_c(on_statement=fail),
        lambda: loops.to_c(before_loop=fail),
        lambda: loops.to_c(on_mark=fail),
    ]
    for attempt in attempts:
        with pytest.raises(KeyError, match="from a hook"):
            attempt()
    assert loops.to_c() == str(loops)
