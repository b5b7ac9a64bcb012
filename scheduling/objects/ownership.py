"""Which workload a pod belongs to."""

from __future__ import annotations

from scheduling.objects.inventory import Inventory
from scheduling.objects.kinds import KINDS
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import ReplicaSet, Workload


def workload_of(pod: Pod, inventory: Inventory) -> str:
    """As `Pod.workload`, but by the ReplicaSet's own owner where the input has it."""
    owner = pod.controller
    known = (
        inventory.of(ReplicaSet).get(f"{pod.namespace}/{owner.name}") if owner and owner.kind == "ReplicaSet" else None
    )
    if known is None:
        return pod.workload
    return f"{known.controller.kind}/{known.controller.name}" if known.controller else f"ReplicaSet/{known.name}"


def owner_of(pod: Pod, inventory: Inventory) -> Workload | None:
    kind, _, name = workload_of(pod, inventory).partition("/")
    found = inventory.of(KINDS[kind]).get(f"{pod.namespace}/{name}") if kind in KINDS else None
    return found if isinstance(found, Workload) else None
