"""Exact integer sets and maps, counting, dataflow, scheduling and loop generation, in isl's notation.

>>> triangle = Set("[n] -> { [i, j] : 0 <= j <= i < n }")
>>> triangle.card()(n=10**9)
500000000500000000

Values never change. A method takes the text of a value wherever it takes the value.
"""

from ._budget import budget
from ._draw import Drawing
from ._errors import BudgetError, Error, InvalidError, LimitError, ParseError, SpaceMismatchError, UnboundedError
from ._native import (
    Fold,
    Loops,
    Map,
    PwAff,
    PwMultiAff,
    PwQPolynomial,
    Schedule,
    Set,
    Tuple,
    UnionMap,
    UnionPwAff,
    UnionPwMultiAff,
    UnionPwQPolynomial,
    UnionSet,
    codegen,
    compute_flow,
    compute_schedule,
)
from ._records import Band, Bound, Box, Chamber, Closure, Constraint, Flow, Member, Node, Point, Stride, Term

__all__ = [
    "Band",
    "Bound",
    "Box",
    "BudgetError",
    "Chamber",
    "Closure",
    "Constraint",
    "Drawing",
    "Error",
    "Flow",
    "Fold",
    "InvalidError",
    "LimitError",
    "Loops",
    "Map",
    "Member",
    "Node",
    "ParseError",
    "Point",
    "PwAff",
    "PwMultiAff",
    "PwQPolynomial",
    "Schedule",
    "Set",
    "SpaceMismatchError",
    "Stride",
    "Term",
    "Tuple",
    "UnboundedError",
    "UnionMap",
    "UnionPwAff",
    "UnionPwMultiAff",
    "UnionPwQPolynomial",
    "UnionSet",
    "budget",
    "codegen",
    "compute_flow",
    "compute_schedule",
]
