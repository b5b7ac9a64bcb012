"""All the findings about one waiting pod."""

from __future__ import annotations

from scheduling.diagnosis import filters, waiting
from scheduling.diagnosis.finding import Finding
from scheduling.engine.decision import Decision, Verdict


def pod_findings(decision: Decision) -> list[Finding]:
    """The first that has a title is the cause."""
    found = [each for check in waiting.CHECKS for each in check(decision)]
    if decision.verdict in (Verdict.UNSCHEDULABLE, Verdict.PREEMPTS) and len(decision.nodes):
        blocked = [each for check in filters.CHECKS for each in check(decision)]
        # A pod that can preempt is not stuck, so for it these are remarks and not the cause.
        found += (
            blocked
            if decision.verdict is Verdict.UNSCHEDULABLE
            else [each._replace(title="") for each in blocked if each.code != "hidden-blocker"]
        )
    return found
