"""Deterministic limits on work."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._native import exchange_steps


@contextmanager
def budget(steps: int) -> Iterator[None]:
    """Makes operations on this thread raise `BudgetError` once they have taken `steps` together.

    A step is some 10 to 20 ns of work, and their number is the same on any machine. A nested budget also draws on
    those around it.
    """
    outer = exchange_steps(steps)
    granted = steps if outer is None else min(steps, outer)
    exchange_steps(granted)
    try:
        yield
    finally:
        left = exchange_steps(outer)
        if outer is not None and left is not None:
            exchange_steps(outer - granted + left)
