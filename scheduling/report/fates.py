"""The pods of a simulation in groups, for a page or a terminal: a workload's pods that fared alike stand together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from scheduling.simulation.result import Cause, End, Fate, Result
from scheduling.wording import listed

TITLES = {
    "pending": "Left pending",
    End.HELD: "Not created",
    End.STRANDED: "Stranded",
    End.GONE: "Gone for good",
    "preempted": "Evicted by preemption",
    End.PLACED: "Placed",
    End.REMOVED: "Removed",
    "daemons": "DaemonSet and static pods",
    "still": "Pending before, and still",
}


class Group(NamedTuple):
    fates: list[Fate]

    @property
    def first(self) -> Fate:
        return self.fates[0]

    @property
    def sources(self) -> str:
        return listed(list(dict.fromkeys(each.source for each in self.fates if each.source)), 2)

    @property
    def targets(self) -> str:
        return listed(list(dict.fromkeys(each.node for each in self.fates if each.node)), 2)


class Section(NamedTuple):
    name: str
    title: str
    fates: list[Fate]

    @property
    def groups(self) -> list[Group]:
        found: dict[object, Group] = {}
        for fate in self.fates:
            found.setdefault((fate.owner, fate.cause, fate.end, fate.message), Group([])).fates.append(fate)
        return list(found.values())


def _section_of(fate: Fate) -> str:
    if fate.end is End.PENDING:
        return "still" if fate.cause is Cause.WAITING else "pending"
    if fate.cause is Cause.PREEMPTED and fate.end is End.PLACED:
        return "preempted"
    return "daemons" if fate.is_daemon else fate.end


def sections(result: Result, only: Iterable[Fate] | None = None) -> list[Section]:
    """Worst first. Each pod is in one."""
    found = {name: Section(name, title, []) for name, title in TITLES.items()}
    for fate in result.fates if only is None else only:
        found[_section_of(fate)].fates.append(fate)
    return [each for each in found.values() if each.fates]
