"""The nests and their shapes, and how to build and time them."""

import itertools
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGETS = ["x86-64", "x86-64-v3", "native"]
OFFSETS = [0, 16, 32, 48]

Shape = tuple[int, int, int]


def shapes(text: str) -> list[Shape]:
    """Reads `MxNxK` words. A missing size is 1."""
    sizes = [[int(size) for size in word.split("x")] + [1] for word in text.split()]
    return [(m, n, k) for m, n, k, *_ in sizes]


def squares(*sides: int) -> list[Shape]:
    return [(side, side, side) for side in sides]


# Each family has tiny, skinny, flat, odd, power-of-two and large shapes.
FAMILIES = {
    "plane": shapes("2x2 4x4 7x9 16x16 19x23 33x31 64x64 100x100 128x128 201x199 256x256 500x300 512x512 1000x1000 1024x1024 "
                    "1501x1201 3001x2500 20000x2 3000x3 10000x5 2000x8 5000x17 1000x40 2x20000 3x3000 5x10000 8x4096 17x5000 40x1000"),
    "box": squares(2, 4, 7, 12, 16, 25, 33, 64, 100, 128, 201, 256) + shapes(
        "300x300x2 300x2x300 2x300x300 200x200x8 200x8x200 8x200x200 4x512x512 1x500x500 500x1x500 3000x3x3 3x3000x3 "
        "3x3x3000 2000x8x4 17x19x2000 2000x17x19 19x2000x17"),
    "volume": squares(3, 5, 8, 13, 16, 31, 32, 50, 64, 101, 128) + shapes(
        "300x300x3 300x3x300 3x300x300 100x100x8 100x8x100 8x100x100 5000x4x4 4x5000x4 4x4x5000 20x20x1024 500x17x19"),
    "steps": shapes("4x4x10 7x9x100 16x16x1 16x16x100 33x31x20 64x64x50 100x100x2 100x100x40 128x128x20 201x199x30 "
                    "256x256x16 500x300x1 500x300x10 512x512x8 1000x1000x4 3000x3x20 2000x8x20 1000x40x10 3x3000x20 8x2000x20 "
                    "17x4096x10 40x1000x10 700x700x32 1000x1000x24 2001x2100x16"),
    "window": shapes("4x4x3 7x9x2 16x16x3 16x16x9 33x31x5 64x64x1 64x64x3 100x100x7 128x128x5 201x199x3 256x256x2 "
                     "500x300x5 512x512x3 60x60x21 3000x3x3 2000x8x5 1000x40x3 3x3000x3 8x4096x5 1x5000x7 2x2x50"),
    "gram": shapes("2x2 4x4 7x9 12x12 16x16 25x25 33x31 64x64 100x100 128x128 201x199 256x256 500x1 500x2 500x3 300x8 300x17 "
                   "2x5000 3x3000 8x4096 17x2000 40x1000"),
    "square": squares(2, 4, 7, 12, 16, 25, 33, 50, 64, 100, 128, 201, 256, 350, 512, 701, 1000, 1024, 1501),
    "cube": squares(2, 4, 7, 12, 16, 25, 33, 50, 64, 80, 100, 128, 160, 201, 256, 301),
}


@dataclass(frozen=True)
class Nest:
    name: str
    source: str
    family: str
    # The element type and the size of each.
    arrays: tuple[tuple[str, str], ...]

    def describe_arrays(self, shape: Shape) -> list[str]:
        """As the runner takes them."""
        described = []
        for element, size in self.arrays:
            extents = [str(eval(extent, dict(zip("mnk", shape)))) for extent in size.split(":")]
            described.append(":".join([element, *["0", *extents][-2:]]))
        return described


@dataclass(frozen=True)
class Timing:
    result: str
    first: float
    repeated: float


def nests(pattern: str = "") -> list[Nest]:
    """Those whose name or file matches."""
    found = []
    for source in sorted((HERE / "nests").glob("*.c")):
        for family, sizes, name, parameters in re.findall(r"// (\w+): (.*)\nNEST\((\w+), (.*?)\)", source.read_text()):
            elements = [parameter.split()[0] for parameter in parameters.split(",")]
            found.append(Nest(name, source.stem, family, tuple(zip(elements, sizes.split(", "), strict=True))))
    return [nest for nest in found if re.search(pattern, f"{nest.source}/{nest.name}")]


def call(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done


def link(listing: str) -> None:
    call("clang-22", "-shared", listing, "-lm", "-o", Path(listing).with_suffix(".so"))


class Workshop:
    """The builds for one target, in a folder. Every optimizer gets the same IR and the same back end."""

    def __init__(self, folder: Path, target: str, chosen: list[Nest]) -> None:
        self.folder = folder / target
        self.folder.mkdir(parents=True, exist_ok=True)
        self.sources = sorted({nest.source for nest in chosen})
        self.compiler = ["clang-22", "-O3", f"-march={target}", "-fPIC", "-Xclang", "-disable-llvm-passes"]
        call("clang-22", "-O2", HERE / "runner.c", "-o", self.folder / "runner")
        for source in self.sources:
            call(*self.compiler, "-emit-llvm", "-c", HERE / "nests" / f"{source}.c", "-o", self.folder / f"{source}.bc")

    def optimize(self, source: str, build: str, optimizer: list[str]) -> str:
        """Returns what the optimizer has printed."""
        return call(*optimizer, "-O3", self.folder / f"{source}.bc", "-o", self.folder / f"{source}.{build}.bc").stderr

    def build(self, builds: dict[str, list[str]]) -> None:
        """Makes a library of each source with each optimizer."""
        def one(source: str, build: str) -> None:
            self.optimize(source, build, builds[build])
            stem = self.folder / f"{source}.{build}"
            call(*self.compiler, "-S", f"{stem}.bc", "-o", f"{stem}.s")
            link(f"{stem}.s")

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(one, *zip(*[(source, build) for source in self.sources for build in builds])))

    def shift(self, build: str) -> list[str]:
        """Makes copies of a build, with its functions at each place that they may have in a cache line."""
        def one(source: str, offset: int) -> None:
            stem = self.folder / f"{source}.{build}"
            code = re.sub(r"(?m)^\t\.type\t.*,@function$", rf"\t.p2align 6\n\t.skip {offset}\n\g<0>", Path(f"{stem}.s").read_text())
            Path(f"{stem}+{offset}.s").write_text(code)
            link(f"{stem}+{offset}.s")

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(one, *zip(*itertools.product(self.sources, OFFSETS))))
        return [f"{build}+{offset}" for offset in OFFSETS]

    def time(self, nest: Nest, shape: Shape, builds: list[str], seconds: float) -> dict[str, Timing]:
        """Runs the builds in turns, in a fresh process. They must all give the same result."""
        libraries = [self.folder / f"{nest.source}.{build}.so" for build in builds]
        arguments = [nest.name, *map(str, shape), str(seconds), *nest.describe_arrays(shape), "--"]
        lines = [line.split() for line in call(self.folder / "runner", *arguments, *libraries).stdout.splitlines()]
        timings = {build: Timing(result, float(first), float(best)) for build, (result, first, best) in zip(builds, lines)}
        if len({timing.result for timing in timings.values()}) > 1:
            raise SystemExit(f"{nest.name} at {shape} gives different results: {timings}")
        return timings
