"""The objects from which the API server fills in a new pod."""

from __future__ import annotations

from typing import ClassVar

from scheduling.objects.meta import Int32, Labels, Object, Record
from scheduling.objects.pod import Toleration
from scheduling.objects.quantity import ResourceList


class PriorityClass(Object, frozen=True):
    GROUPS: ClassVar[tuple[str, ...]] = ("scheduling.k8s.io",)

    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class Overhead(Record, frozen=True):
    pod_fixed: ResourceList | None = None


class RuntimeScheduling(Record, frozen=True):
    node_selector: Labels | None = None
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True):
    GROUPS: ClassVar[tuple[str, ...]] = ("node.k8s.io",)

    overhead: Overhead = Overhead()
    scheduling: RuntimeScheduling = RuntimeScheduling()


class LimitRangeItem(Record, frozen=True):
    type: str = ""
    min: ResourceList = {}
    max: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}


class LimitRangeSpec(Record, frozen=True):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Object, frozen=True):
    NAMESPACED: ClassVar[bool] = True

    spec: LimitRangeSpec = LimitRangeSpec()
