"""Pictures of sets and maps in the plane, as SVG."""

from __future__ import annotations

from html import escape
from itertools import cycle, islice

from ._budget import budget
from ._errors import Error, InvalidError, UnboundedError
from ._native import Map, Set, UnionMap, UnionSet

Drawable = Set | Map | UnionSet | UnionMap

MOST_CELLS = 24
MOST_ARROWS = 2000
USUAL_PARAMETER = 8
PREVIEW_STEPS = 20_000_000
CELL = 32
MARGIN = 44
COLOURS = ("#1f77b4", "#d62728", "#2ca02c", "#9467bd", "#ff7f0e", "#17becf")


class Drawing(str):
    """The text of an SVG image, which a notebook shows as the image."""

    __slots__ = ()

    def _repr_svg_(self) -> str:
        return str(self)


def preview(value: Drawable) -> str | None:
    """What a notebook shows of `value`: a picture if there is one to be had quickly, and otherwise its text."""
    try:
        with budget(PREVIEW_STEPS):
            return str(draw(value))
    except Error:
        return None


def draw(value: Drawable, /, **params: int) -> Drawing:
    """A dot for each point of a set or pair of two numbers, and an arrow for each pair of two points."""
    parts: list[Set | Map] = [*value] if isinstance(value, UnionSet | UnionMap) else [value]
    if not parts or not all(_is_plane(part) for part in parts):
        raise InvalidError("only sets of two dimensions, and maps from one to one or from two to two, can be drawn")
    params |= _choose_params([part.fix_params(**params) for part in parts])
    dots: dict[str, Set] = {}
    arrows: list[Map] = []
    for part in (part.fix_params(**params) for part in parts):
        if isinstance(part, Map) and len(part.domain_tuple) == 2:
            arrows.append(part)
            shown = [part.domain(), part.range()]
        else:
            shown = [part.wrap() if isinstance(part, Map) else part]
        for points in shown:
            label = points.tuple.name or ""
            dots[label] = dots.get(label, points.flatten()) | points.flatten()
    everything = UnionSet.of(dots.values()).extract("[x, y]")
    canvas = _Canvas(_extent(everything, 0), _extent(everything, 1))
    canvas.axes(next(iter(dots.values())).dim_names)
    is_whole = everything <= canvas.window
    for relation in arrows:
        visible = relation.flatten().intersect_domain(canvas.window).intersect_range(canvas.window)
        pairs = list(islice(visible, MOST_ARROWS + 1))
        is_whole &= len(pairs) <= MOST_ARROWS
        for source, sink in pairs[:MOST_ARROWS]:
            canvas.arrow(source, sink)
    caption = [escape(f"{name} = {number}") for name, number in sorted(params.items())]
    for layer, ((label, points), colour) in enumerate(zip(dots.items(), cycle(COLOURS))):
        for point in points & canvas.window:
            canvas.dot(point, colour, 4 + 2.5 * (len(dots) - 1 - layer) / max(1, len(dots) - 1))
        if label:
            caption.append(f'<tspan fill="{colour}">{escape(label)}</tspan>')
    return canvas.finish(caption if is_whole else [*caption, "a part"], str(value))


def _is_plane(part: Set | Map) -> bool:
    if isinstance(part, Set):
        return len(part.tuple) == 2
    return len(part.domain_tuple) == len(part.range_tuple) in (1, 2)


def _choose_params(parts: list[Set | Map]) -> dict[str, int]:
    """Values at which there is something to see: the usual one for as many parameters as allow it."""
    possible = Set.empty("")
    for part in parts:
        possible |= part.params()
    chosen = {}
    for name in sorted({name for part in parts for name in part.param_names}):
        sample = None if possible.fix_params(**{name: USUAL_PARAMETER}) else possible.sample()
        chosen[name] = USUAL_PARAMETER if sample is None else sample.params[name]
        possible = possible.fix_params(**{name: chosen[name]})
    return chosen


def _extent(points: Set, axis: int) -> range:
    """The values along `axis` that are shown: all of them, or else some around one point."""
    sample = points.sample()
    if sample is None:
        return range(1)
    middle = sample.dims[axis]
    ends = []
    for optimum, beyond in ((points.minimum, middle - MOST_CELLS), (points.maximum, middle + MOST_CELLS)):
        try:
            end = optimum(axis)
        except UnboundedError:
            end = None
        ends.append(beyond if end is None else end)
    least, most = ends
    first = max(least, min(middle - MOST_CELLS // 2, most - MOST_CELLS + 1))
    return range(first, min(most + 1, first + MOST_CELLS))


class _Canvas:
    """A grid whose first dimension runs to the right, and whose second runs up."""

    def __init__(self, columns: range, rows: range) -> None:
        self.columns, self.rows = columns, rows
        self.window = Set(f"{{ [x, y] : {columns[0]} <= x <= {columns[-1]} and {rows[0]} <= y <= {rows[-1]} }}")
        self.left = max(MARGIN, 16 + 8 * max(len(str(end)) for end in (rows[0], rows[-1], columns[0])))
        self.shapes: list[str] = []

    def place(self, point: tuple[int, ...]) -> tuple[int, int]:
        return self.left + CELL * (point[0] - self.columns[0]), MARGIN + CELL * (self.rows[-1] - point[1])

    def text(self, x: float, y: float, anchor: str, text: object) -> None:
        self.shapes.append(f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>')

    def axes(self, names: list[str | None]) -> None:
        left, bottom = self.place((self.columns[0], self.rows[0]))
        right, top = self.place((self.columns[-1], self.rows[-1]))
        spacing = 1 + max(len(str(self.columns[0])), len(str(self.columns[-1]))) // 4
        for index, column in enumerate(self.columns):
            x = left + CELL * index
            self.shapes.append(f'<path d="M{x} {top - 8}V{bottom + 8}" stroke="#ddd"/>')
            if index % spacing == 0:
                self.text(x, bottom + 22, "middle", column)
        for index, row in enumerate(self.rows):
            y = bottom - CELL * index
            self.shapes.append(f'<path d="M{left - 8} {y}H{right + 8}" stroke="#ddd"/>')
            self.text(left - 12, y + 4, "end", row)
        self.text(right + 14, bottom + 4, "start", escape(names[0] or ""))
        self.text(left, top - 14, "middle", escape(names[1] or ""))

    def dot(self, point: tuple[int, ...], colour: str, radius: float) -> None:
        x, y = self.place(point)
        self.shapes.append(f'<circle cx="{x}" cy="{y}" r="{radius:.1f}" fill="{colour}"/>')

    def arrow(self, source: tuple[int, ...], sink: tuple[int, ...]) -> None:
        (x, y), (end_x, end_y) = self.place(source), self.place(sink)
        if source == sink:
            curve = "c-14 -20 14 -20 0 0"
        else:
            # A slight bend keeps arrows along one line, and those that run both ways, apart.
            curve = f"Q{(x + end_x) / 2 + (end_y - y) / 8} {(y + end_y) / 2 - (end_x - x) / 8} {end_x} {end_y}"
        self.shapes.append(f'<path d="M{x} {y}{curve}" fill="none" stroke="#555" marker-end="url(#conure-tip)"/>')

    def finish(self, caption: list[str], title: str) -> Drawing:
        width = max(self.left + MARGIN + CELL * len(self.columns), 90 * len(caption))
        height = 2 * MARGIN + CELL * (len(self.rows) - 1) + 8
        self.text(8, height - 10, "start", ", ".join(caption))
        return Drawing(
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
            f'font-family="sans-serif" font-size="11"><title>{escape(title)}</title>'
            '<marker id="conure-tip" viewBox="0 0 6 6" refX="10" refY="3" markerWidth="6" markerHeight="6" '
            'orient="auto"><path d="M0 0L6 3L0 6z" fill="#555"/></marker>'
            f'<rect width="{width}" height="{height}" fill="white"/>{"".join(self.shapes)}</svg>'
        )
