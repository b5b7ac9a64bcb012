"""The rows of the table, each with its yardstick and target."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.measure import explain, side_by_side
from benchmarks.workbench import Workbench, require

LIVE_MINUTES = 10


class Figure(NamedTuple):
    what: str
    ours: float
    yardstick: float
    unit: str
    most: float


def yaml(bench: Workbench) -> Iterator[Figure]:
    cluster = bench.cluster(500)
    ours, from_yaml = side_by_side([explain(cluster), explain(bench.as_yaml(cluster))], bench.runs)
    yield Figure("`explain` from YAML, against JSON, at 500 nodes", from_yaml.seconds, ours.seconds, "s", 10)
    yield Figure("Its peak memory", from_yaml.megabytes, ours.megabytes, "MB", 2)


def fixes(bench: Workbench) -> Iterator[Figure]:
    reading, typical, slowest = bench.ask("fixes", bench.cluster(500))
    yield Figure("Fixes for the median pod, against reading the 500 nodes", typical, reading, "s", 1)
    yield Figure("Fixes for the slowest of 40 pods", slowest, reading, "s", 1)


def placing(bench: Workbench) -> Iterator[Figure]:
    few, many = (bench.cluster(500, "fitting", pending) for pending in (1000, 10_000))
    (seconds, placed, _), (longer, more, _) = (bench.medians("simulation", each) for each in (few, many))
    require((placed, more) == (1000, 10_000), "Not every pod was placed")
    real = bench.real(few)["ms_per_pod"]
    yield Figure("Placing a pod on 500 nodes, against kube-scheduler", 1000 * seconds / placed, real, "ms", 1)
    yield Figure("Placing 10,000 pods, against 1,000", longer, seconds, "s", 12)


def live(bench: Workbench) -> Iterator[Figure]:
    median, slow, rate, early, late = bench.ask("live", bench.cluster(500), LIVE_MINUTES)
    require(rate > 49, f"The API server took only {rate:.0f} changes a second")
    yield Figure(
        "From an API write to the live page, at 500 nodes and 50 changes a second: median", median, 0.5, "s", 1
    )
    yield Figure("Its 95th percentile", slow, 1, "s", 1)
    yield Figure("The server's memory in minutes 9 and 10 of that, against 3 and 4", late, early, "MB", 1.05)


PARTS: dict[str, Callable[[Workbench], Iterator[Figure]]] = {
    each.__name__: each for each in (yaml, fixes, placing, live)
}
