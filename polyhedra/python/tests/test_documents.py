"""The manual and the stubs say what the module does."""

import doctest
import subprocess
import sys
from pathlib import Path

import conure_polyhedra

MANUAL = Path(__file__).parents[3] / "docs" / "python.md"


def test_the_examples_print_what_they_show() -> None:
    text = MANUAL.read_text().replace("\n```", "\n\n```")
    manual = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, MANUAL.name, str(MANUAL), 0))
    for results in (manual, doctest.testmod(conure_polyhedra)):
        assert results.attempted > 0 and results.failed == 0


def test_the_stubs_declare_the_module(tmp_path: Path) -> None:
    # Python gives every operator a reflected form, also where that only answers `NotImplemented`.
    reflected = r"PwAff\.__r(floordiv|mod)__|PwMultiAff\.__r(add|sub)__|PwQPolynomial\.__r(truediv|pow)__"
    (tmp_path / "allowed").write_text(rf"conure_polyhedra\._native\.({reflected})")
    command = [sys.executable, "-m", "mypy.stubtest", "--concise", "--allowlist", "allowed", "conure_polyhedra._native"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
