"""Why a rule passed or failed on one node: what was wanted, what is there, and who is in the way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import StrEnum

from msgspec import Struct

MOST_BLOCKERS = 8
MOST_FIGURES = 12


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"
    ERROR = "error"

    @classmethod
    def of(cls, passed: object) -> Outcome:
        return cls.PASS if passed else cls.FAIL


class Blocker(Struct, frozen=True):
    pod: str
    detail: str = ""


class Figure(Struct, frozen=True):
    """A line of a small table. `share`, from 0 to 1, draws a bar; `here` marks the node's own line."""

    label: str
    value: str
    share: float | None = None
    here: bool = False


class Meter(Struct, frozen=True):
    """The arithmetic of something countable, in the scheduler's units."""

    limit: int
    used: int
    wanted: int


class Evidence(Struct, frozen=True):
    outcome: Outcome
    subject: str
    wanted: str
    actual: str
    notes: tuple[str, ...] = ()
    meter: Meter | None = None
    figures: tuple[Figure, ...] = ()
    blockers: tuple[Blocker, ...] = ()
    more_blockers: int = 0
    command: str = ""


def labels_seen(labels: Mapping[str, str], keys: Iterable[str]) -> str:
    return ", ".join(f"{key}={labels[key]}" if key in labels else f"no {key} label" for key in dict.fromkeys(keys))


def notes(*texts: str | None) -> tuple[str, ...]:
    return tuple(filter(None, texts))
