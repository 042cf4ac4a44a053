"""Results that have several parts."""

from __future__ import annotations

from fractions import Fraction
from typing import Any, Literal, NamedTuple

from ._native import Fold, PwAff, PwMultiAff, PwQPolynomial, Set, Tuple, UnionMap, UnionPwAff

Style = Literal["default", "atomic", "separate", "unroll", "unroll_isolated"]


class Point(NamedTuple):
    """A point of a set, and the parameter values at which it is one."""

    dims: tuple[int, ...]
    params: dict[str, int]


class Constraint(NamedTuple):
    """`aff >= 0`, or `aff == 0`."""

    aff: PwAff
    is_equality: bool


class Stride(NamedTuple):
    """Each value is `offset` plus a multiple of `step`."""

    step: int
    offset: PwAff


class Box(NamedTuple):
    """The least corner of a box, and its constant size."""

    offset: PwMultiAff
    size: tuple[int, ...]


class Closure(NamedTuple):
    """At least the pairs that a path joins, and whether it is proved to hold no others."""

    relation: Any
    """A `Map` or a `UnionMap`, as the operand is."""
    is_exact: bool


class Term(NamedTuple):
    """A coefficient, and the exponent of each parameter, dimension and floor that it multiplies."""

    coefficient: int | Fraction
    factors: dict[str, int]


class Bound(NamedTuple):
    """A bound on a polynomial, and whether each of its values is known to be taken."""

    fold: Fold
    is_tight: bool


class Chamber(NamedTuple):
    """Parameter values at which a polytope has the same vertices, and the coordinates of those."""

    domain: Set
    vertices: list[tuple[PwQPolynomial, ...]]


class Flow(NamedTuple):
    """The sure and the possible pairs of a source and a sink, and the accesses that no sure source precedes."""

    must: UnionMap
    may: UnionMap
    no_source: UnionMap


class Member(NamedTuple):
    """One loop of a band: the iteration of each instance, and whether the iterations may run at the same time."""

    value: UnionPwAff
    coincident: bool
    style: Style


class Band(NamedTuple):
    """Consecutive loops, and whether they may be put in any order."""

    members: list[Member]
    permutable: bool


class Node(NamedTuple):
    """A node of a schedule tree.

    Its content is a `Band`, a mark's name, the filter of each child of a sequence or set, an expansion's
    contraction and map, or its set or map.
    """

    kind: str
    content: Any
    children: list[Node]
    path: tuple[int, ...]


class Scope(NamedTuple):
    """A loop that is about to be generated."""

    depth: int
    is_parallel: bool
    schedule: UnionMap
    """From each instance that it may run to the values of the members down to its own."""
    carries: bool
    """Whether one of the dependences that `codegen` was given joins two of its iterations."""


class Instance(NamedTuple):
    """A call that is about to be printed, with each coordinate as C that may be an operand of anything."""

    statement: Tuple
    arguments: tuple[str, ...]


class Counter(NamedTuple):
    """The counter of the enclosing loop with this depth."""

    depth: int


class Operation(NamedTuple):
    """An operator with Python's meaning. `if` takes a condition and two values."""

    operator: Literal["+", "-", "*", "//", "%", "min", "max", "if", ">=", "==", "and", "or"]
    operands: tuple[Expression, ...]


class For(NamedTuple):
    """A loop that counts from `lower` up to and with `upper`."""

    depth: int
    lower: Expression
    upper: Expression
    step: int
    body: Statement
    is_parallel: bool
    annotation: str | None


class If(NamedTuple):
    """A choice."""

    condition: Expression
    then: Statement
    otherwise: Statement | None


class Mark(NamedTuple):
    """A mark of the schedule, and what was generated for its child."""

    name: str
    body: Statement


class Call(NamedTuple):
    """Runs one instance."""

    statement: Tuple
    arguments: tuple[Expression, ...]


# A string is the name of a parameter.
Expression = int | str | Counter | Operation
Statement = For | If | Mark | Call | list["Statement"]
