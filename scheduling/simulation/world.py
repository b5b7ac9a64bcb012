"""How controllers and kubelets react when pods are evicted, added and bound, and the record of it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from scheduling.engine.scheduler import Scheduler
from scheduling.manifests.rollouts import Step
from scheduling.objects.inventory import LONG_AGO
from scheduling.objects.meta import Object, Origin
from scheduling.objects.node import Node
from scheduling.objects.ownership import owner_of, workload_of
from scheduling.objects.pod import Pod, PodCondition, PodStatus
from scheduling.objects.workloads import UNSTATED, StatefulSet
from scheduling.simulation.replicas import Replica, copies, ordinal, released, replica
from scheduling.simulation.result import Blockage, Cause, End, Fate
from scheduling.simulation.state import State
from scheduling.simulation.under_way import UnderWay, under_way
from scheduling.sources import limits

# Hears what is being done and how far along that is, from 0 to 1. It cancels the run by raising.
Progress = Callable[[str, float], None]
READY, NOT_READY = (PodCondition("Ready", "True"),), (PodCondition("Ready", "False"),)
BARE = "It has no controller, so nothing replaces it."


@dataclass
class Rolling:
    """A rollout that follows a plan."""

    steps: deque[Step]
    workload: str
    created: list[str] = field(default_factory=list)
    unplaced: set[str] = field(default_factory=set)


class World:
    def __init__(self, scheduler: Scheduler) -> None:
        self.state = State(scheduler)
        self.fates: dict[str, Fate] = {}
        self.blockages: list[Blockage] = []
        self.notes: dict[str, None] = {}
        # The pods without a node, each with its place in order of age, and those that the queue has yet to see.
        self.waiting: dict[str, int] = {}
        self.newcomers: list[str] = []
        self._serial = 0
        # What has happened that might let a waiting pod in: pods bound, and pods gone from a node.
        self.arrivals: list[Pod] = []
        self.departures: list[tuple[Pod, str]] = []
        self.rollouts: list[Rolling] = []
        self.under_way: dict[str, UnderWay] = {}
        self._then_delete: dict[str, Sequence[Pod]] = {}
        # For StatefulSet pods made in this run: whether their turn has come.
        self._has_turn: dict[str, bool] = {}
        for pod in sorted(scheduler.cluster.pending, key=lambda pod: (pod.waiting_since or LONG_AGO, pod.key)):
            self._enqueue(pod, Cause.WAITING)
        for rollout in scheduler.rollouts:
            self.roll([copy(step) for step in rollout.steps])
        self._finish_deletions(scheduler)
        self._queue_later_ordinals(scheduler)
        self._resume_rollouts(scheduler)

    def fork(self) -> World:
        """With a clean record, and without the pods that are waiting."""
        other = copy(self)
        other.state = self.state.fork()
        other.fates, other.notes, other.waiting, other._then_delete, other._has_turn = {}, {}, {}, {}, {}
        other.blockages, other.newcomers, other.arrivals, other.departures, other.rollouts = [], [], [], [], []
        other.under_way = {}
        return other

    def _finish_deletions(self, scheduler: Scheduler) -> None:
        cluster = scheduler.cluster
        for row in (cluster.pods.terminating & cluster.bound).nonzero()[0].tolist():
            if not cluster.nodes.records[cluster.node_of[row]].is_unreachable:
                self.evict(cluster.pods.records[row], Cause.DELETED)

    def _queue_later_ordinals(self, scheduler: Scheduler) -> None:
        """A StatefulSet that is stuck on one pod has not created the next ones yet."""
        rolled = {each.workload for each in self.rollouts}
        stuck = {f"{pod.namespace}/{pod.workload}": pod for pod in scheduler.cluster.pending if pod.controller}
        room = limits.SCENARIO_PODS.value
        for workload, pod in stuck.items():
            owner = owner_of(pod, self.state.owners)
            if isinstance(owner, StatefulSet) and workload not in rolled:
                for each in islice(copies(pod, self.state), room):
                    if not self._is_still_wanted(each.pod) or owner.spec.replicas == UNSTATED:
                        break
                    self.add(each, Cause.WAITING)
                    self._has_turn[each.pod.key], room = False, room - 1

    def _resume_rollouts(self, scheduler: Scheduler) -> None:
        applied, room = {each.workload for each in scheduler.rollouts}, limits.SCENARIO_PODS.value
        for workload, rollout in under_way(scheduler.cluster):
            if rollout.missing > room:
                self.notes[f"The rollout of {workload} is not continued: {limits.SCENARIO_PODS.refusal}"] = None
            elif workload not in applied:
                self.under_way[workload], room = rollout, room - rollout.missing

    def is_cut_off(self, key: str) -> bool:
        """Whether the pod is on a node whose kubelet cannot confirm its deletion."""
        pod = self.state.get(Pod, key)
        node = self.state.get(Node, pod.spec.node_name) if pod else None
        return node is not None and node.is_unreachable

    def record(self, pod: Pod, cause: Cause, end: End, by: str = "", message: str = "") -> None:
        earlier = self.fates.get(pod.key)
        if earlier and not earlier.source and cause is not Cause.PREEMPTED and end is End.PENDING:
            cause = earlier.cause
        source = earlier.source if earlier else pod.spec.node_name
        workload = workload_of(pod, self.state.owners)
        self.fates[pod.key] = Fate(pod.key, cause, end, workload, by, source, "", message, pod.belongs_to_node)
        if self.under_way and (rollout := self.under_way.get(f"{pod.namespace}/{workload}")):
            rollout.hear(pod)

    def _enqueue(self, pod: Pod, cause: Cause, by: str = "") -> None:
        self.record(pod, cause, End.PENDING, by)
        self._serial += 1
        self.waiting[pod.key] = self._serial
        self.newcomers.append(pod.key)
        if cause is not Cause.WAITING and pod.owner_kind == "StatefulSet":
            self._has_turn[pod.key] = False

    def _leave(self, pod: Pod) -> list[Object]:
        self.waiting.pop(pod.key, None)
        self.departures.append((pod, pod.spec.node_name or pod.status.nominated_node_name))
        return list(released(pod, self.state))

    def add(self, new: Replica, cause: Cause = Cause.ADDED, by: str = "") -> None:
        pod = new.pod
        if pod.origin is Origin.MANIFEST:
            meta = replace(pod.metadata, creation_timestamp=self.state.now)
            pod = replace(pod, metadata=meta, origin=Origin.API, status=replace(pod.status, phase="Pending"))
        self.state.create(pod, new.pod, new.claims)
        self._enqueue(replace(pod, spec=replace(pod.spec, node_name="")), cause, by)

    def remove(self, pod: Pod, cause: Cause, end: End = End.REMOVED, by: str = "", message: str = "") -> None:
        self.state.remove(pod, self._leave(pod))
        if not pod.is_terminating or pod.key in self.fates:
            self.record(pod, cause, end, by, message)

    def evict(self, pod: Pod, cause: Cause, by: str = "") -> None:
        """The pod is deleted, and its controller makes another, unless it has already."""
        if pod.is_terminating and self._is_still_wanted(pod):
            self.record(pod, cause, End.PENDING, by)
            self.recreate(pod, pod, cause, by)
        elif pod.is_terminating:
            self.state.remove(pod, self._leave(pod))
        elif pod.controller is None:
            self.remove(pod, cause, End.GONE, by, BARE)
        else:
            freed, new = self._leave(pod), replica(pod, pod.name, self.state)
            self.state.write(new.pod, freed + new.claims)
            self._enqueue(pod, cause, by)

    def recreate(self, old: Pod, new: Pod, cause: Cause, by: str = "") -> None:
        made = replica(new, old.name, self.state)
        self.remove(old, cause)
        self.add(made, cause, by)

    def _is_still_wanted(self, pod: Pod) -> bool:
        """Only a StatefulSet waits for the old pod to be gone."""
        owner = owner_of(pod, self.state.owners)
        if isinstance(owner, StatefulSet) and owner.spec.replicas != UNSTATED:
            return 0 <= ordinal(pod) - owner.spec.ordinals.start < owner.spec.replicas
        return pod.owner_kind == "StatefulSet"

    def bind(self, pod: Pod, node: Node, claims: Iterable[Object], is_unsure: bool) -> None:
        if pod.status.nominated_node_name not in ("", node.name):
            self.departures.append((pod, pod.status.nominated_node_name))
        status = PodStatus(
            "Pending" if (is_dead := node.is_unreachable) else "Running",
            start_time=self.state.now,
            conditions=NOT_READY if is_dead else READY,
            resource_claim_statuses=pod.status.resource_claim_statuses,
        )
        self.state.write(replace(pod, spec=replace(pod.spec, node_name=node.name), status=status), claims)
        del self.waiting[pod.key]
        self.arrivals.append(pod)
        message = "It is sent to an unreachable node, where it cannot start." if is_dead else ""
        self.fates[pod.key] = replace(
            self.fates[pod.key], end=End.PLACED, node=node.name, message=message, is_unsure=is_unsure
        )
        for rollout in self.rollouts:
            rollout.unplaced.discard(pod.key)
        self._retire(self._then_delete.pop(pod.key, ()))

    def withdraw_nomination(self, pod: Pod) -> None:
        self.departures.append((pod, pod.status.nominated_node_name))
        self.state.write(replace(pod, status=replace(pod.status, nominated_node_name="")))

    def held_by(self, pod: Pod) -> str:
        """The earlier pod of an OrderedReady StatefulSet without which this one is not created."""
        if self._has_turn.get(pod.key, True):
            return ""
        owner = owner_of(pod, self.state.owners)
        if isinstance(owner, StatefulSet) and owner.spec.pod_management_policy != "Parallel":
            for number in range(ordinal(pod) - 1, owner.spec.ordinals.start - 1, -1):
                if (earlier := self.state.get(Pod, f"{owner.key}-{number}")) is None:
                    break
                if earlier.is_terminating or not earlier.is_ready:
                    return earlier.key
                if self._has_turn.get(earlier.key):
                    break
        self._has_turn[pod.key] = True
        return ""

    def rolling(self, workload: str) -> Rolling | None:
        return next((each for each in self.rollouts if each.workload == workload and each.steps), None)

    def call_off(self, workloads: set[str]) -> None:
        self.rollouts = [each for each in self.rollouts if each.workload not in workloads]
        self.under_way = {workload: each for workload, each in self.under_way.items() if workload not in workloads}

    def roll(self, steps: Sequence[Step]) -> None:
        """A step may create a pod that is there already, which is then only counted."""
        pods = [step.create for step in steps if step.create]
        self.state.expect(pod for pod in pods if pod.origin is Origin.MANIFEST)
        workload = f"{pods[0].namespace}/{workload_of(pods[0], self.state.owners)}" if pods else ""
        is_bare = bool(pods) and not pods[0].controller
        if not is_bare:
            self.call_off({workload})
        self.rollouts.append(Rolling(deque(steps), workload))
        self.advance()

    def advance(self) -> None:
        """Takes each rollout as far as the pods that it has placed allow."""
        for each in self.under_way.values():
            each.advance(self)
        self.under_way = {workload: each for workload, each in self.under_way.items() if each.old}
        for rollout in self.rollouts:
            while rollout.steps and rollout.steps[0].needs <= len(rollout.created) - len(rollout.unplaced):
                if (pod := rollout.steps[0].create) and pod.owner_kind == "StatefulSet" and self.is_cut_off(pod.key):
                    break
                step = rollout.steps.popleft()
                self._retire(step.delete)
                if pod and pod.origin is Origin.MANIFEST:
                    self._retire([pod])
                    self.add(Replica(pod, []), Cause.ROLLED if pod.key in self.fates else Cause.ADDED)
                    self._then_delete[pod.key] = step.then_delete
                if pod:
                    rollout.created.append(pod.key)
                    rollout.unplaced |= self.waiting.keys() & {pod.key}

    def _retire(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            if current := self.state.get(Pod, pod.key):
                self.remove(current, Cause.ROLLED)
