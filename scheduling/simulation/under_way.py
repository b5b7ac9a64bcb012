"""A Deployment that the snapshot caught in mid-rollout, or that a step changes in mid-rollout.

A fresh rollout is planned beforehand. This one may have any mix of pods, so it is steered by counting them.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, islice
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
from scheduling.simulation.state import State

if TYPE_CHECKING:
    from scheduling.simulation.world import World

# Which old pod goes next hangs on where the others are by then. With more than this, an earlier ranking has to do.
MOST_RANKED_AFRESH = 100


def _most_pods(spec: DeploymentSpec) -> int:
    return spec.replicas and spec.replicas + surge_and_unavailable(spec)[0]


class UnderWay:
    """Further new pods are like `example`, and are recorded with `cause`."""

    def __init__(self, spec: DeploymentSpec, example: Pod, old: Iterable[Pod], new: Iterable[Pod]) -> None:
        self.spec, self.example, self.cause = spec, example, Cause.RESUMED
        # By key. The old pod that is to go first stands last.
        self.old, self.new = (dict.fromkeys(pod.key for pod in pods) for pods in (old, new))
        self.has_moved, self._is_counted = False, False
        self._unready: set[str] = set()
        self._planned: deque[Pod] = deque()

    @property
    def missing(self) -> int:
        return max(self.spec.replicas - len(self.new), 0)

    def hear(self, pod: Pod) -> None:
        """One of the workload's pods is added, evicted or deleted."""
        if pod.key not in self.old and pod.key not in self.new:
            (self.new if pod.controller == self.example.controller else self.old)[pod.key] = None
        self._is_counted = False

    def _count(self, state: State) -> tuple[list[Pod], list[Pod]]:
        """The old pods and the new, each in the order in which they would go."""
        living = [pod for key in (*self.old, *self.new) if (pod := state.get(Pod, key)) and pod.is_living]
        ranked = first_to_go(living) if living else []
        old, new = ([pod for pod in ranked if pod.key in keys] for keys in (self.old, self.new))
        self.old, self.new = dict.fromkeys(pod.key for pod in reversed(old)), dict.fromkeys(pod.key for pod in new)
        self._unready = {pod.key for pod in new if not pod.is_ready}
        return old, new

    def plan(self, state: State) -> None:
        if not self._planned:
            self._planned += [planned(each, state) for each in islice(copies(self.example, state), self.missing)]
            state.expect(self._planned)

    def advance(self, world: World) -> None:
        """Old pods go as far as the ready new ones allow, and new ones come as far as the surge does."""
        state, spec = world.state, self.spec
        if self._is_counted:
            if not (ready := {key for key in self._unready if (pod := state.get(Pod, key)) and pod.is_ready}):
                return
            self._unready -= ready
        if not self._is_counted or len(self.old) <= MOST_RANKED_AFRESH:
            self._count(state)
        needed = 0 if spec.strategy.type == "Recreate" else spec.replicas - surge_and_unavailable(spec)[1]
        while self.old and len(self.old) + len(self.new) - len(self._unready) > needed:
            if pod := state.get(Pod, key := next(reversed(self.old))):
                world.remove(pod, Cause.ROLLED)
            del self.old[key]
            self.has_moved = True
        for _ in range(min(self.missing, _most_pods(spec) - len(self.old) - len(self.new))):
            # All rollouts at once, since announcing pods has the index built again.
            for each in () if self._planned else world.under_way.values():
                each.plan(state)
            world.add(Replica(pod := self._planned.popleft(), []), self.cause)
            self._unready.add(pod.key)
            self.has_moved = True
        self._is_counted = True

    def steer(self, spec: DeploymentSpec) -> None:
        """A step has changed the workload, so what follows is that step's doing."""
        self.spec, self.cause, self._is_counted = spec, Cause.ADDED, False

    def scale(self, world: World, replicas: int) -> None:
        """The old pods keep their share of the most that there may be."""
        (old, new), before = self._count(world.state), _most_pods(self.spec) or 1
        self.steer(replace(self.spec, replicas=replicas))
        most = _most_pods(self.spec)
        share = min((2 * len(old) * most + before) // (2 * before), most)
        for each in list(islice(copies(old[-1], world.state), share - len(old))) if share > len(old) else ():
            self.old[each.pod.key] = None
            world.add(each)
        for pods, kept in ((old, share), (new, min(most - share, replicas))):
            for pod in pods[: max(len(pods) - kept, 0)]:
                world.remove(pod, Cause.SCALED_DOWN)

    def change_template(self, world: World, example: Pod) -> None:
        """Waiting new pods are replaced at once. Those that have a node are old ones from now on."""
        self.example, self._planned = example, deque()
        self.steer(self.spec)
        for pod in self._count(world.state)[1]:
            if pod.spec.node_name:
                self.old[pod.key] = self.new.pop(pod.key)
            else:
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
            if (pod := records[row]).is_living:
                sets.setdefault(pod.controller, []).append(pod)
        *older, new = sorted(sets.values(), key=recency) or [[]]
        if older and (waiting := next((pod for pod in new if not pod.spec.node_name), None)):
            yield f"{deployment.namespace}/{workload}", UnderWay(spec, waiting, chain(*older), new)
