"""A waiting pod's verdict in a word or two, and how alarming it is."""

from __future__ import annotations

from typing import Literal, NamedTuple

from scheduling.engine.decision import Verdict

# It is stored as the cause of each such pod, and known again by its text.
NO_OBSTACLE = "Nothing stands in the way"


class Badge(NamedTuple):
    label: str
    tone: Literal["good", "warn", "bad", ""]


BADGES = {
    Verdict.FITS: Badge("Fits", "good"),
    Verdict.PREEMPTS: Badge("Fits by preemption", "warn"),
    Verdict.UNSCHEDULABLE: Badge("Unschedulable", "bad"),
    Verdict.GATED: Badge("Gated", "warn"),
    Verdict.ERROR: Badge("Error", "bad"),
    Verdict.UNKNOWN: Badge("Unknown", "warn"),
}


def badge(verdict: str, cause: str) -> Badge:
    """A pod can fit and yet be stuck, as when its scheduler is not running. That must not look like good news."""
    return Badge("Held up", "warn") if verdict == Verdict.FITS and cause != NO_OBSTACLE else BADGES[Verdict(verdict)]
