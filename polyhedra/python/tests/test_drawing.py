"""Pictures."""

from xml.etree import ElementTree

import pytest
from conure_polyhedra import InvalidError, Map, Set, UnionSet
from conure_polyhedra._draw import CELL


def shapes(svg: str | None) -> tuple[set[tuple[int, int]], int, str]:
    """The places of the dots counted from the lowest and leftmost, the number of arrows, and the caption."""
    assert svg is not None
    root = ElementTree.fromstring(svg)
    dots = [(int(dot.attrib["cx"]), int(dot.attrib["cy"])) for dot in root.findall("{*}circle")]
    left, bottom = min(x for x, _ in dots), max(y for _, y in dots)
    arrows = sum("marker-end" in path.attrib for path in root.findall("{*}path"))
    return (
        {((x - left) // CELL, (bottom - y) // CELL) for x, y in dots},
        arrows,
        "".join(root.findall("{*}text")[-1].itertext()),
    )


def test_a_set_is_drawn_as_its_points() -> None:
    triangle = Set("[n] -> { S[i, j] : 0 <= j <= i < n }")
    assert shapes(triangle.draw(n=4)) == (set(triangle.points(n=4)), 0, "n = 4, S")
    assert shapes(triangle._repr_svg_()) == (set(triangle.points(n=8)), 0, "n = 8, S")
    assert shapes(Set("[n] -> { [n, n] : n > 100 }")._repr_svg_()) == ({(0, 0)}, 0, "n = 101")
    assert shapes(UnionSet("{ A[0, 0]; B[1, 2] }").draw()) == ({(0, 0), (1, 2)}, 0, "A, B")


def test_a_map_is_drawn_as_arrows_or_as_pairs() -> None:
    assert shapes(Map("{ [i, j] -> [i + 1, j] : 0 <= i, j < 2 }").draw())[1] == 4
    assert shapes(Map("{ [i] -> [2i] : 0 <= i < 2 }").draw())[:2] == ({(0, 0), (1, 2)}, 0)


def test_a_large_set_shows_a_part() -> None:
    for text in ("{ [i, j] }", "{ [i, -i] : 0 <= i < 1000000 }"):
        dots, _, caption = shapes(Set(text).draw())
        assert 12 <= len(dots) <= 24 * 24 and caption == "a part"


def test_other_shapes_show_as_text() -> None:
    assert Set("{ [i, j, k] }")._repr_svg_() is None
    with pytest.raises(InvalidError):
        Set("{ [i] }").draw()
