"""Objects that select pods: controllers, Services and disruption budgets."""

from __future__ import annotations

from typing import ClassVar

from scheduling.objects.meta import Int32, Labels, Object, Record, Time
from scheduling.objects.selectors import LabelSelector


class LabelsSpec(Record, frozen=True):
    selector: Labels | None = None


class SelectorSpec(Record, frozen=True):
    selector: LabelSelector | None = None


class Service(Object, frozen=True):
    NAMESPACED: ClassVar[bool] = True

    spec: LabelsSpec = LabelsSpec()


class ReplicationController(Object, frozen=True):
    NAMESPACED: ClassVar[bool] = True

    spec: LabelsSpec = LabelsSpec()


class ReplicaSet(Object, frozen=True):
    GROUPS: ClassVar[tuple[str, ...]] = ("apps", "extensions")
    NAMESPACED: ClassVar[bool] = True

    spec: SelectorSpec = SelectorSpec()


class StatefulSet(Object, frozen=True):
    GROUPS: ClassVar[tuple[str, ...]] = ("apps",)
    NAMESPACED: ClassVar[bool] = True

    spec: SelectorSpec = SelectorSpec()


class BudgetStatus(Record, frozen=True):
    disruptions_allowed: Int32 = 0
    disrupted_pods: dict[str, Time | None] | None = None


class PodDisruptionBudget(Object, frozen=True):
    GROUPS: ClassVar[tuple[str, ...]] = ("policy",)
    NAMESPACED: ClassVar[bool] = True

    spec: SelectorSpec = SelectorSpec()
    status: BudgetStatus = BudgetStatus()
