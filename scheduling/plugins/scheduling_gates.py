"""SchedulingGates: a gated pod never enters the queue."""

from __future__ import annotations

from typing import ClassVar

from scheduling.plugins.base import Halt, Plugin, Point
from scheduling.plugins.evidence import Evidence, Outcome


class SchedulingGates(Plugin):
    points = frozenset({Point.PRE_ENQUEUE})
    classic = "SchedulingGates"
    column = "Gates"
    briefs: ClassVar = {"": "the scheduling gate {}"}
    purpose = "The scheduler does not look at a pod until all its scheduling gates are removed."

    def applies(self) -> bool:
        return bool(self.pod.spec.scheduling_gates)

    def hold(self) -> Halt:
        gates = [gate.name for gate in self.pod.spec.scheduling_gates]
        note = "Whichever controller added a gate is expected to remove it."
        evidence = Evidence(Outcome.FAIL, "schedulingGates", "no gates", ", ".join(gates), (note,))
        return Halt(f"waiting for scheduling gates: [{' '.join(gates)}]", gates[0], evidence)
