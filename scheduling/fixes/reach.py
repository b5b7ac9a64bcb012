"""How many of the pods that are stuck alike one fix would free."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from scheduling.engine.placement import Move, moves_for
from scheduling.engine.scheduler import Scheduler
from scheduling.fixes.fix import Fix, carried_over
from scheduling.index.cluster import Cluster
from scheduling.objects.meta import Origin
from scheduling.objects.pod import Pod

MOST_TRIED = 300


def freed(scheduler: Scheduler, fix: Fix, pods: Sequence[Pod]) -> int:
    """The pods are placed in turn, so no room is counted twice. A changed spec goes to the pod's siblings too."""
    own, after = fix.start.pod, fix.outcome.pod

    def changed(pod: Pod) -> Pod:
        is_sibling = pod.key == own.key or (
            own.controller and (pod.namespace, pod.controller) == (own.namespace, own.controller)
        )
        return replace(pod, spec=carried_over(pod.spec, own.spec, after.spec)) if is_sibling else pod

    waiting = [changed(pod) for pod in pods[:MOST_TRIED] if pod.origin is not Origin.MANIFEST]
    put = [*waiting, *(edit.after for edit in fix.edits if edit.after)]
    inventory = scheduler.inventory.changed(put, [edit.before for edit in fix.edits if edit.before and not edit.after])
    cluster, count = Cluster.build(inventory, scheduler.rules, earlier=scheduler.cluster), 0
    for pod in waiting:
        decision = scheduler.decide_in(cluster, pod)
        if decision.verdict.placed:
            cluster, count = Move.apply(cluster, moves_for(decision, cluster.pods.row[pod.key])), count + 1
    return count
