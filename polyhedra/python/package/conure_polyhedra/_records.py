"""Results that have several parts."""

from __future__ import annotations

from fractions import Fraction
from typing import Any, Literal, NamedTuple

from ._native import Fold, PwAff, PwMultiAff, PwQPolynomial, Set, UnionMap, UnionPwAff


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
    style: Literal["default", "atomic", "separate", "unroll"]


class Band(NamedTuple):
    """Consecutive loops, and whether they may be put in any order."""

    members: list[Member]
    permutable: bool


class Node(NamedTuple):
    """A node of a schedule tree.

    Its content is a `Band`, a mark's name, the filter of each child of a sequence or set, or its set or map.
    """

    kind: str
    content: Any
    children: list[Node]
    path: tuple[int, ...]
