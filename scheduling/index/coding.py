"""Pods by the distinct values of an attribute. A cluster's next state works out only its new pods."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from scheduling.index.arrays import NOWHERE, Ints, ints
from scheduling.objects.pod import Pod

Attribute = Callable[[Pod], Hashable]


class Coded(NamedTuple):
    """`values` gives each value its code, and may hold some that no pod has any more. `examples` is by code."""

    values: dict[Any, int]
    examples: list[Pod]
    codes: Ints

    def column(self) -> Ints:
        """For an attribute that is a number."""
        return ints(list(self.values))[self.codes]

    def rows(self) -> list[int]:
        """Of the pods whose value is true."""
        found: list[int] = np.flatnonzero(np.array([bool(each) for each in self.values], bool)[self.codes]).tolist()
        return found


class Coding:
    def __init__(self, pods: Sequence[Pod], earlier: Coding | None = None) -> None:
        self._pods, self._coded = pods, dict[Attribute, Coded]()
        self._arrivals, self.is_continued = 0, False
        if earlier is None or not earlier._pods:
            return
        # Records never change, so the same object has the same values.
        known = dict(zip(map(id, earlier._pods), range(len(earlier._pods)), strict=True))
        source = ints([known.get(each, NOWHERE) for each in map(id, pods)])
        fresh = np.flatnonzero(source == NOWHERE)
        # Starting anew now and then lets go of the values that have gone.
        if (arrivals := earlier._arrivals + len(fresh)) > len(pods):
            return
        self._arrivals, self.is_continued = arrivals, True
        newcomers = [pods[row] for row in fresh.tolist()]
        for attribute, before in list(earlier._coded.items()):
            coded = self._coded[attribute] = Coded(dict(before.values), list(before.examples), before.codes[source])
            coded.codes[fresh] = _codes(attribute, newcomers, coded.values, coded.examples)

    def of(self, attribute: Attribute) -> Coded:
        if attribute not in self._coded:
            values, examples = dict[Any, int](), list[Pod]()
            self._coded[attribute] = Coded(values, examples, _codes(attribute, self._pods, values, examples))
        return self._coded[attribute]


def _codes(attribute: Attribute, pods: Sequence[Pod], values: dict[Any, int], examples: list[Pod]) -> Ints:
    """Adds to `values` and `examples`."""
    codes = ints([values.setdefault(value, len(values)) for value in map(attribute, pods)])
    highest = np.maximum.accumulate(codes)
    examples += [pods[row] for row in np.searchsorted(highest, np.arange(len(examples), len(values))).tolist()]
    return codes
