"""In what order a controller creates new pods and deletes old ones."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from scheduling.index.nodes import NodeTable
from scheduling.manifests import controllers
from scheduling.objects import workloads
from scheduling.objects.inventory import LONG_AGO
from scheduling.objects.pod import Pod


@dataclass
class Step:
    """Delete some pods and create one, as soon as enough earlier ones of the rollout have found a node.

    `needs` is how many. `then_delete` goes only once this step's own pod has.
    """

    create: Pod | None = None
    delete: Sequence[Pod] = ()
    needs: int = 0
    then_delete: Sequence[Pod] = ()


def scaled(amount: int | str | None, default: str, total: int, *, round_up: bool) -> int:
    """A count, or a percentage of the total."""
    match = re.fullmatch(r"(\d{1,9})(%?)", str(default if amount is None else amount))
    if not match:
        return 0
    return (int(match[1]) * total + 99 * round_up) // 100 if match[2] else int(match[1])


def surge_and_unavailable(spec: workloads.DeploymentSpec) -> tuple[int, int]:
    rolling = spec.strategy.rolling_update
    surge = scaled(rolling.max_surge, "25%", spec.replicas, round_up=True)
    unavailable = scaled(rolling.max_unavailable, "25%", spec.replicas, round_up=False)
    return surge, unavailable if surge or unavailable else 1


def rolling(spec: workloads.DeploymentSpec, old: list[Pod], new: Iterator[Pod]) -> Iterator[Step]:
    count = spec.replicas
    waiting = [pod for pod in old if not pod.spec.node_name]
    if spec.strategy.type == "Recreate" or not count:
        waiting = old
    # Pods without a node go first, then the newest.
    gone = set(map(id, waiting))
    old = sorted(
        (pod for pod in old if id(pod) not in gone), key=lambda pod: pod.metadata.creation_timestamp or LONG_AGO
    )
    yield Step(delete=waiting)
    surge, unavailable = surge_and_unavailable(spec)
    created = 0
    while created < count or old:
        needs = count - unavailable - len(old) + 1
        if created < count and len(old) + created < count + surge and not (old and needs <= 0):
            created += 1
            yield Step(next(new))
        else:
            yield Step(delete=[old.pop()], needs=min(needs, count))


def _stateful_set(workload: workloads.StatefulSet, old: list[Pod]) -> Iterator[Step]:
    """Missing ordinals come first. Then the others are replaced one by one, from the highest down."""
    spec, by_name = workload.spec, {pod.name: pod for pod in old}
    ordinals = range(spec.ordinals.start, spec.ordinals.start + spec.replicas)
    pods = [controllers.stateful_pod(workload, ordinal) for ordinal in ordinals]
    missing = [pod for pod in pods if pod.name not in by_name]
    yield from map(Step, missing)
    yield Step(delete=[by_name[name] for name in sorted(by_name.keys() - {pod.name for pod in pods})])
    strategy = spec.update_strategy
    updated = [] if strategy.type == "OnDelete" else pods[strategy.rolling_update.partition :]
    for done, pod in enumerate(reversed([pod for pod in updated if pod.name in by_name]), len(missing)):
        yield Step(pod, [by_name[pod.name]], needs=done)


def _daemon_set(workload: workloads.DaemonSet, old: list[Pod], nodes: NodeTable) -> Iterator[Step]:
    strategy, by_node = workload.spec.update_strategy, dict[str, list[Pod]]()
    for pod in old:
        by_node.setdefault(pod.spec.node_name, []).append(pod)
    surges = scaled(strategy.rolling_update.max_surge, "0", max(len(nodes), 1), round_up=True) > 0
    steps = []
    for node, pod in controllers.daemons(workload, nodes):
        there = by_node.pop(node, [])
        if not (there and strategy.type == "OnDelete"):
            steps.append(Step(pod, then_delete=there) if surges else Step(pod, there))
    yield Step(delete=[pod for pods in by_node.values() for pod in pods])
    yield from steps


def _further(workload: workloads.Workload, count: int, old: list[Pod]) -> Iterator[Pod]:
    """Old pods may come from an earlier step or run, and then have the names that new ones would get."""
    taken = {pod.name for pod in old}
    fresh = (pod for pod in controllers.replicas(workload, count + len(old)) if pod.name not in taken)
    return islice(fresh, max(count, 0))


def rollout(manifest: Pod | workloads.Workload, old: list[Pod], nodes: NodeTable) -> Iterator[Step]:
    """`old` are the pods that the cluster already runs for an object of this kind and name."""
    match manifest:
        case Pod():
            yield Step(manifest, old)
        case workloads.Deployment():
            yield from rolling(manifest.spec, old, _further(manifest, manifest.spec.replicas, old))
        case workloads.StatefulSet():
            yield from _stateful_set(manifest, old)
        case workloads.DaemonSet():
            yield from _daemon_set(manifest, old, nodes)
        case workloads.ReplicaSet() | workloads.ReplicationController():
            # These never replace a pod for a changed template.
            yield Step(delete=old[manifest.spec.replicas :])
            yield from map(Step, _further(manifest, manifest.spec.replicas - len(old), old))
        case _:
            yield from map(Step, controllers.replicas(manifest, controllers.wanted(manifest)))
