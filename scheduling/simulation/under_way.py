"""A Deployment that the snapshot caught in mid-rollout, or that a step changes in mid-rollout.

A fresh rollout is planned beforehand. This one may have any mix of pods, so it is steered by counting them.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from scheduling.diagnosis.rollout import revision, rows_by_workload
from scheduling.index.cluster import Cluster
from scheduling.manifests.rollouts import surge_and_unavailable
from scheduling.objects.inventory import LONG_AGO
from scheduling.objects.ownership import owner_of
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import Deployment, DeploymentSpec
from scheduling.simulation.replicas import Replica, copies, first_to_go, planned
from scheduling.simulation.result import Cause

if TYPE_CHECKING:
    from scheduling.simulation.world import World


def _most_pods(spec: DeploymentSpec) -> int:
    return spec.replicas and spec.replicas + surge_and_unavailable(spec)[0]


@dataclass
class UnderWay:
    """`old` and `new` are the keys of its pods, and further new ones are like `example`."""

    spec: DeploymentSpec
    example: Pod
    old: list[str]
    new: list[str]
    has_moved: bool = False
    _planned: deque[Pod] = field(default_factory=deque)

    @property
    def missing(self) -> int:
        return self.spec.replicas - len(self.new)

    def _living(self, world: World) -> tuple[list[Pod], list[Pod]]:
        old, new = (
            [pod for key in keys if (pod := world.state.get(Pod, key)) and not pod.is_terminating]
            for keys in (self.old, self.new)
        )
        self.old, self.new = [pod.key for pod in old], [pod.key for pod in new]
        return old, new

    def _remove(self, world: World, pods: list[Pod], count: int, cause: Cause, related: list[Pod]) -> None:
        for pod in first_to_go(pods, related)[:count] if pods and count > 0 else ():
            world.remove(pod, cause)
            self.has_moved = True

    def advance(self, world: World) -> None:
        """Old pods go as far as the ready new ones allow, and new ones come as far as the surge does."""
        (old, new), state = self._living(world), world.state
        needed = (self.spec.replicas - surge_and_unavailable(self.spec)[1]) * (self.spec.strategy.type != "Recreate")
        self._remove(world, old, len(old) + sum(pod.is_ready for pod in new) - needed, Cause.ROLLED, old + new)
        old, new = self._living(world)
        for _ in range(min(self.missing, _most_pods(self.spec) - len(old) - len(new))):
            if not self._planned:
                self._planned += [planned(each, state) for each in islice(copies(self.example, state), self.missing)]
                state.expect(self._planned)
            world.add(Replica(pod := self._planned.popleft(), []))
            self.new.append(pod.key)
            self.has_moved = True

    def scale(self, world: World, replicas: int) -> None:
        """The old pods keep their share of the most that there may be."""
        spec = replace(self.spec, replicas=replicas)
        (old, new), before, most = self._living(world), _most_pods(self.spec) or 1, _most_pods(spec)
        share, self.spec = min((2 * len(old) * most + before) // (2 * before), most), spec
        for each in list(islice(copies(old[0], world.state), share - len(old))) if share > len(old) else ():
            world.add(each)
            self.old.append(each.pod.key)
        self._remove(world, old, len(old) - share, Cause.SCALED_DOWN, old + new)
        self._remove(world, new, len(new) - min(most - share, spec.replicas), Cause.SCALED_DOWN, old + new)

    def change_template(self, world: World, example: Pod) -> None:
        """Waiting new pods are replaced at once. Those that have a node are old ones from now on."""
        self.example, self._planned, new = example, deque(), self._living(world)[1]
        self.old += [pod.key for pod in new if pod.spec.node_name]
        self.new = [pod.key for pod in new if not pod.spec.node_name]
        for pod in (pod for pod in new if not pod.spec.node_name):
            world.recreate(pod, example, Cause.EDITED)


def under_way(cluster: Cluster) -> Iterator[tuple[str, UnderWay]]:
    """With the workload's `NS/Kind/name`."""
    inventory, records = cluster.inventory, cluster.pods.records
    owners = (owner_of(pod, inventory) for pod in cluster.pending)

    def recency(pods: list[Pod]) -> tuple[int, datetime, bool]:
        """Without the ReplicaSets in the input, the newest is the one whose first pod came last."""
        first = min(pod.metadata.creation_timestamp or LONG_AGO for pod in pods)
        return revision(pods[0], inventory) or 0, first, any(not pod.spec.node_name for pod in pods)

    for deployment in {each.key: each for each in owners if isinstance(each, Deployment)}.values():
        spec, workload, sets = deployment.spec, f"Deployment/{deployment.name}", dict[object, list[Pod]]()
        if spec.paused or spec.replicas <= 0 or spec.strategy.type != "RollingUpdate":
            continue
        for row in cluster.tables.derived(rows_by_workload)[deployment.namespace, workload]:
            if not (pod := records[row]).is_terminating:
                sets.setdefault(pod.controller, []).append(pod)
        *older, new = sorted(sets.values(), key=recency) or [[]]
        if older and (waiting := next((pod for pod in new if not pod.spec.node_name), None)):
            old = [pod.key for pods in older for pod in pods]
            yield f"{deployment.namespace}/{workload}", UnderWay(spec, waiting, old, [pod.key for pod in new])
