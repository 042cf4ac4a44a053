"""Times the tutorial's path from a loop nest to tiled C, through this module and through islpy."""

import importlib
import time
from collections.abc import Callable

import conure_polyhedra as cp

isl = importlib.import_module("islpy")

DOMAIN = "[m, n] -> { S[t, i] : 0 <= t < m and 1 <= i < n - 1 }"
READS = "{ S[t, i] -> A[j] : i - 1 <= j <= i + 1 }"
WRITES = "{ S[t, i] -> A[i] }"
ORDER = "{ S[t, i] -> [t, i] }"
CONTEXT = "[m, n] -> { : m >= 1 and n >= 3 }"


def through_conure() -> str:
    domain = cp.UnionSet(DOMAIN)
    reads, writes, order = (cp.UnionMap(text).intersect_domain(domain) for text in (READS, WRITES, ORDER))
    dependences = cp.compute_flow(reads, must=writes, schedule=order).may
    dependences |= cp.compute_flow(writes, must=writes, may=reads, schedule=order).may
    return str(cp.codegen(cp.compute_schedule(domain, dependences).tile([32, 32]), CONTEXT))


def through_islpy() -> str:
    domain = isl.UnionSet(DOMAIN)
    reads, writes, order = (isl.UnionMap(text).intersect_domain(domain) for text in (READS, WRITES, ORDER))
    of_reads = isl.UnionAccessInfo.from_sink(reads).set_must_source(writes).set_schedule_map(order)
    of_writes = isl.UnionAccessInfo.from_sink(writes).set_must_source(writes).set_may_source(reads)
    dependences = of_reads.compute_flow().get_may_dependence()
    dependences = dependences.union(of_writes.set_schedule_map(order).compute_flow().get_may_dependence())
    problem = isl.ScheduleConstraints.on_domain(domain).set_validity(dependences).set_proximity(dependences)
    band = problem.set_coincidence(dependences).compute_schedule().get_root().child(0)
    sizes = isl.MultiVal.zero(band.band_get_space())
    for member in range(2):
        sizes = sizes.set_val(member, isl.Val(32))
    build = isl.AstBuild.from_context(isl.Set(CONTEXT))
    return str(build.node_from_schedule(band.band_tile(sizes).get_schedule()).to_C_str())


def least_time(path: Callable[[], str]) -> float:
    """In milliseconds of processor time."""
    times = []
    for _ in range(200):
        start = time.process_time()
        code = path()
        times.append(time.process_time() - start)
        assert code.count("for (") == 4, code
    return 1000 * min(times)


if __name__ == "__main__":
    ours, theirs = least_time(through_conure), least_time(through_islpy)
    print(f"conure_polyhedra {ours:.2f} ms, islpy {theirs:.2f} ms: {theirs / ours:.1f}x")
