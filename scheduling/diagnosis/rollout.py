"""A Deployment's rollout that waits for itself."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.decision import Decision, Verdict
from scheduling.index.arrays import NOWHERE, ints
from scheduling.index.cluster import Tables
from scheduling.manifests.rollouts import surge_and_unavailable
from scheduling.objects.inventory import Inventory
from scheduling.objects.ownership import owner_of, workload_of
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import UNSTATED, Deployment, ReplicaSet


class Deadlock(NamedTuple):
    deployment: Deployment
    old_rows: list[int]
    unavailable: int


def rows_by_workload(tables: Tables) -> dict[tuple[str, str], list[int]]:
    found: dict[tuple[str, str], list[int]] = {}
    for row, pod in enumerate(tables.pods.records):
        if pod.metadata.owner_references:
            found.setdefault((pod.namespace, workload_of(pod, tables.inventory)), []).append(row)
    return found


def revision(pod: Pod, inventory: Inventory) -> int | None:
    known = inventory.of(ReplicaSet).get(f"{pod.namespace}/{pod.controller.name}") if pod.controller else None
    number = known.metadata.annotations.revision if known else ""
    return int(number[:18]) if number.isdecimal() else None


def deadlock(decision: Decision) -> Deadlock | None:
    pod, cluster = decision.pod, decision.cluster
    deployment = owner_of(pod, cluster.inventory) if decision.verdict is Verdict.UNSCHEDULABLE else None
    if not isinstance(deployment, Deployment) or deployment.spec.strategy.type != "RollingUpdate":
        return None
    if deployment.spec.replicas == UNSTATED:
        deployment = replace(deployment, spec=replace(deployment.spec, replicas=1))
    records, own = cluster.pods.records, revision(pod, cluster.inventory)
    rows = cluster.tables.derived(rows_by_workload)[pod.namespace, f"Deployment/{deployment.name}"]
    running = [row for row in rows if cluster.bound[row]]
    old = [row for row in running if records[row].controller != pod.controller]
    _, unavailable = surge_and_unavailable(deployment.spec)
    is_newest = own is None or all((revision(records[row], cluster.inventory) or 0) < own for row in old)
    # The controller takes an old pod away as soon as it can spare one.
    moving = len(running) > deployment.spec.replicas - unavailable or any(records[row].is_terminating for row in old)
    if not old or not is_newest or moving:
        return None
    without = Decision(cluster.moved(ints(old), NOWHERE), pod, decision.profile)
    return Deadlock(deployment, old, unavailable) if without.verdict.placed else None
