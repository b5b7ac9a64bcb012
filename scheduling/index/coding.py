"""Pods by the distinct values of an attribute. A cluster's next state works out only its new pods."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from scheduling.index.arrays import Ints, ints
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

    def groups(self) -> dict[Any, list[int]]:
        """The rows of each value that some pod has."""
        rows, ends = np.argsort(self.codes, kind="stable").tolist(), np.cumsum(np.bincount(self.codes)).tolist()
        return {value: rows[a:b] for value, a, b in zip(self.values, [0, *ends], ends, strict=False) if b > a}


class Coding:
    def __init__(self, pods: Sequence[Pod], earlier: Coding | None = None) -> None:
        self._pods, self._coded = pods, dict[Attribute, Coded]()
        self._arrivals, self.is_continued = 0, False
        if earlier is None or not earlier._pods:
            return
        # Records never change, so the same object has the same values.
        known, order = earlier._identities, np.argsort(earlier._identities)
        source = order[np.searchsorted(known[order], self._identities) % len(known)]
        fresh = np.flatnonzero(known[source] != self._identities)
        # Starting anew now and then lets go of the values that have gone.
        if (arrivals := earlier._arrivals + len(fresh)) > len(pods):
            return
        self._arrivals, self.is_continued = arrivals, True
        newcomers = [pods[row] for row in fresh.tolist()]
        for attribute, before in list(earlier._coded.items()):
            coded = self._coded[attribute] = Coded(dict(before.values), list(before.examples), before.codes[source])
            coded.codes[fresh] = _codes(attribute, newcomers, coded.values, coded.examples)

    @cached_property
    def _identities(self) -> Ints:
        return np.fromiter(map(id, self._pods), np.int64, len(self._pods))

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
