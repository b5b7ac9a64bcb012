"""Simulates again with the choices that a real cluster leaves to chance, to see which outcomes can come of them."""

import contextlib
import random
from unittest import mock

import numpy as np

from scheduling.engine import placement
from scheduling.engine.decision import Verdict
from scheduling.simulation.result import Cause
from scheduling.simulation.world import World

DRAWS = 100


@contextlib.contextmanager
def random_ties(rng):
    first = placement.chosen_node

    def any_of_the_best(decision):
        if decision.verdict is not Verdict.FITS or decision.pod.status.nominated_node_name:
            return first(decision)
        nodes = np.flatnonzero(decision.feasible)
        totals = sum(decision.score(nodes).values(), np.zeros(len(nodes), np.int64))
        return int(rng.choice(nodes[totals == totals.max()]))

    with mock.patch.object(placement, "chosen_node", any_of_the_best):
        yield


@contextlib.contextmanager
def random_arrivals(rng):
    """Controllers work side by side, so their replacements reach the queue in any order."""
    enqueue = World._enqueue

    def at_any_place(world, pod, cause, by=""):
        enqueue(world, pod, cause, by)
        if cause is not Cause.WAITING:
            world.waiting[pod.key] = rng.randrange(10**6, 10**9)

    with mock.patch.object(World, "_enqueue", at_any_place):
        yield


def excuse(count, real):
    """The chance by which `count()` can come out as `real`, if there is one."""
    rng = random.Random(0)
    for name, chances in (("ties", [random_ties]), ("order", [random_ties, random_arrivals])):
        with contextlib.ExitStack() as stack:
            for chance in chances:
                stack.enter_context(chance(rng))
            if hits := sum(count() == real for _ in range(DRAWS)):
                return f"by {name} in {hits} of {DRAWS} draws"
    return ""
