"""Budgets, threads and Ctrl-C."""

import signal
import threading
from collections.abc import Callable

import pytest
from conure_polyhedra import BudgetError, Set, budget

COINS = Set("[n] -> { [a, b, c] : a, b, c >= 0 and 7a + 11b + 13c <= n }")
STEPS = 10**9


def test_a_budget_is_shared_by_what_runs_within_it() -> None:
    done = 0
    with pytest.raises(BudgetError), budget(1_000_000):
        while done < 100_000:
            with budget(10**9):
                COINS.card()
            done += 1
    assert done > 1
    with budget(10**9):
        with pytest.raises(BudgetError), budget(10):
            COINS.card()
        assert COINS.card()(n=13) == 4


def hard_count() -> object:
    weights = " + ".join(
        f"{prime}*x{k}"
        for k, prime in enumerate([100003, 200003, 300007, 400009, 500009, 600011, 700001, 800011, 900001])
    )
    names = ", ".join(f"x{k}" for k in range(9))
    return Set(f"{{ [{names}] : {names} >= 0 and {weights} <= 1000000000000 }}").card()


@pytest.mark.parametrize("operation", [hard_count, lambda: max(Set("{ [i] : 0 <= i < 1000000000000 }"))])
def test_another_thread_runs_and_its_ctrl_c_stops_an_operation(operation: Callable[[], object]) -> None:
    # The timer's thread needs the lock. Unless it gets it and the signal is noticed, the budget ends the operation.
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught, budget(STEPS):
            timer.start()
            operation()
    finally:
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert caught.value.__context__ is None
    assert COINS.card()(n=7) == 2
