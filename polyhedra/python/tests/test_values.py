"""Sets, maps, functions and counts, against Python's own sets and numbers."""

import copy
import pickle
import random
from fractions import Fraction
from itertools import product

import conure_polyhedra as cp
import pytest
from conure_polyhedra import Map, PwAff, PwMultiAff, PwQPolynomial, Set, UnionMap, UnionSet

TRIANGLE = Set("[n] -> { S[row, col] : 0 <= col <= row < n }")


def random_set(source: random.Random) -> tuple[Set, set[tuple[int, ...]]]:
    """The same points of a square, found by the module and by Python."""
    a, b, c, modulus = (source.randint(-3, 3), source.randint(-3, 3), source.randint(-2, 6), source.randint(2, 4))
    x, y = PwAff.variables("[x, y]")
    square = (x >= -4) & (x <= 4) & (y >= -4) & (y <= 4)
    ours = square & ((a * x + b * y + c >= 0) | ((x - y) % modulus).eq_set(y // 2))
    return ours, {
        (x, y) for x, y in product(range(-4, 5), repeat=2) if a * x + b * y + c >= 0 or (x - y) % modulus == y // 2
    }


@pytest.mark.parametrize("seed", range(25))
def test_operators_mean_what_they_do_on_python_sets(seed: int) -> None:
    source = random.Random(seed)
    (a, left), (b, right) = random_set(source), random_set(source)
    assert (set(a | b), set(a & b), set(a - b), set(~a & b)) == (left | right, left & right, left - right, right - left)
    assert (a <= b, a < b, a == b, a != b, a >= b, a > b) == (
        left <= right,
        left < right,
        left == right,
        left != right,
        left >= right,
        left > right,
    )
    assert (bool(a - b), (1, 2) in a, a.count(), a.card()()) == (
        bool(left - right),
        (1, 2) in left,
        len(left),
        len(left),
    )
    assert set(a.project_out(["x"])) == set(a.project_out([-2])) == {(y,) for _, y in left}
    assert hash(a) == hash((a - b) | (a & b)) == hash(UnionSet(a))


def test_counts_are_exact_at_any_size() -> None:
    size = TRIANGLE.card()
    for n in (-5, 0, 1, 10**9, 7**3000):
        assert size(n=n) == max(n, 0) * (n + 1) // 2
    assert size.terms() == [(Fraction(1, 2), {"n": 2}), (Fraction(1, 2), {"n": 1})]
    assert (1 - size**2 / 3 + Fraction(1, 7))(n=4) == 1 - Fraction(100, 3) + Fraction(1, 7)
    assert size.fix_params(n=4) == 10
    rows = Map("{ S[row, col] -> [k] : 0 <= 2k <= col }").intersect_domain(TRIANGLE).card()
    assert rows.sum()(n=9) == sum(col // 2 + 1 for _, col in TRIANGLE.points(n=9))
    assert (rows * size)(5, 4, n=6) == 3 * 21
    assert rows.terms() == [(1, {"floor((col)/2)": 1}), (1, {})]
    bound = PwQPolynomial("{ S[i, j] -> i * j }").intersect_domain(TRIANGLE).upper_bound()
    assert (bound.is_tight, bound.fold(n=5), bound.fold(n=0)) == (True, 16, None)
    [chamber] = TRIANGLE.chambers()
    assert {tuple(x(n=5) for x in vertex) for vertex in chamber.vertices} == {(0, 0), (4, 0), (4, 4)}


def test_dimensions_go_by_name() -> None:
    assert TRIANGLE.dim_names == ["row", "col"]
    assert str(TRIANGLE.project_out(["col"])) == "[n] -> { [row] : 0 <= row < n }"
    assert TRIANGLE.fix_dim("row", 2).dim_max("col")(n=9) == 2
    plane = Set.universe("S[row, col]")
    assert plane.lower_bound("col", 0).order_le("col", "row").upper_bound("row", "n") > TRIANGLE
    found = sorted((list(aff.coefficients().items()), aff.constant()) for aff, _ in TRIANGLE.constraints()[0])
    assert found == [([("col", 1)], 0), ([("n", 1), ("row", -1)], -1), ([("row", 1), ("col", -1)], 0)]


def test_maps_compose_and_iterate() -> None:
    step, double = Map("{ [i] -> [i + 1] : 0 <= i < 3 }"), Map("{ [i] -> [2i] }")
    assert list(double @ step) == [((0,), (2,)), ((1,), (4,)), ((2,), (6,))]
    assert ((0,), (1,)) in step and step("{ [2] }") == Set("{ [3] }")
    assert step.transitive_closure() == (Map("{ [i] -> [j] : 0 <= i < j <= 3 }"), True)
    assert [double.to_function().pullback(step)(i) for i in (2, 3)] == [(6,), None]
    box = Map("{ [t] -> A[i] : 8t - 1 <= i <= 8t + 8 }").range_fixed_box()
    assert box is not None and (box.offset(2), box.size) == ((15,), (10,))


def test_a_part_serves_as_a_union() -> None:
    both = TRIANGLE | UnionSet("{ T[] }")
    assert [part.tuple.name for part in both] == ["S", "T"] and len(both) == 2
    assert TRIANGLE in both and TRIANGLE < both and both - TRIANGLE == Set("{ T[] }")
    assert UnionSet.of(both) == both and both.extract("S[i, j]") == TRIANGLE and not both.extract("U[]")
    assert both.card()(n=3) == 7
    assert UnionMap("{ S[i, j] -> A[k] : 0 <= k < 2 }").card().sum_over(both)(n=3) == 12


@pytest.mark.parametrize(
    "value",
    [
        TRIANGLE,
        TRIANGLE.params(),
        TRIANGLE.tuple,
        TRIANGLE.params().tuple,
        TRIANGLE - TRIANGLE,
        TRIANGLE.identity(),
        TRIANGLE.card(),
        TRIANGLE.dim_max(0),
        UnionSet("{ A[i]; B[] }"),
        UnionMap("{ }"),
        UnionMap("{ A[i] -> B[j] : 0 <= 3j < i }").card(),
        PwMultiAff("{ S[i] -> A[floor(i/2), i mod 2] : i > 0 }"),
        cp.UnionPwAff("{ S[i] -> [(i)]; T[] -> [(0)] }"),
        cp.UnionPwMultiAff("{ S[i] -> A[i]; T[] -> B[] }"),
        cp.compute_schedule(TRIANGLE, "{ }"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_survive_pickling_and_their_repr(value: object) -> None:
    for again in (pickle.loads(pickle.dumps(value)), copy.deepcopy(value), eval(repr(value), vars(cp).copy())):
        assert type(again) is type(value) and again == value


def test_errors_are_typed() -> None:
    with pytest.raises(cp.ParseError) as caught:
        Set("{ [i] :\n i < }")
    again = pickle.loads(pickle.dumps(caught.value))
    assert (again.line, again.column, str(again)) == (2, 6, str(caught.value))
    with pytest.raises(cp.SpaceMismatchError):
        TRIANGLE & Set("{ T[i] }")
    with pytest.raises(cp.SpaceMismatchError):
        Map("{ [i] -> [j, k] }").contains(((1, 2), (3,)))
    with pytest.raises(cp.UnboundedError):
        Set("{ [i] : i > 0 }").card()
    with pytest.raises(cp.LimitError):
        TRIANGLE.card() ** 1000
    with pytest.raises(cp.InvalidError, match="parameter n"):
        list(TRIANGLE)
    with pytest.raises(cp.InvalidError, match="no dimension `column`"):
        TRIANGLE.project_out(["column"])
    with pytest.raises(cp.InvalidError, match="zero"):
        TRIANGLE.dim_max(0) // 0
    with pytest.raises(TypeError, match="expected a list, found str"):
        TRIANGLE.project_out("col")
    with pytest.raises(TypeError, match="expected Set, found Map"):
        TRIANGLE.union(TRIANGLE.identity())  # type: ignore[arg-type]
    assert TRIANGLE != str(TRIANGLE)
