"""The scheduler's queue: by priority, then age. A pod that fails waits for a change that could matter to it."""

from __future__ import annotations

import heapq
from dataclasses import dataclass, field

from scheduling.diagnosis.waiting import is_unserved
from scheduling.engine.decision import Decision, Verdict
from scheduling.engine.placement import moves_for
from scheduling.index.arrays import Mask
from scheduling.objects.pod import Pod
from scheduling.objects.selectors import LabelSelector, matches
from scheduling.plugins.pod_topology_spread import PodTopologySpread
from scheduling.simulation.result import Cause
from scheduling.simulation.world import Progress, World

# Past this many changes, trying the pod again is cheaper than asking whether any of them concerns it.
MOST_HINTS = 50
# Their answers hang on other pods, though not in a way that preemption could mend.
SWAYED_BY_PODS = ("DynamicResources", "ServiceAffinity")


@dataclass
class Parked:
    """Pods that failed alike. `hope` holds the nodes on which only other pods stand in their way."""

    hope: Mask
    selectors: list[LabelSelector | None]
    shares_claims: bool
    arrivals: int
    departures: int
    keys: list[str] = field(default_factory=list)

    @classmethod
    def after(cls, decision: Decision, world: World) -> Parked:
        spec, hope = decision.pod.spec, decision.nodes.every()
        for result in decision.counting:
            if not result.plugin.depends_on_pods and result.plugin.name not in SWAYED_BY_PODS:
                hope &= ~result.rejected
        terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
        spread = decision.plugins["PodTopologySpread"]
        assert isinstance(spread, PodTopologySpread)
        selectors = [each.label_selector for each in terms] + [e.constraint.label_selector for e in spread.spreads]
        shares = any(name in decision.results for name in (*SWAYED_BY_PODS, "VolumeRestrictions"))
        return cls(hope, selectors, shares, len(world.arrivals), len(world.departures))

    def _concerns(self, other: Pod) -> bool:
        return any(matches(selector, other.labels) for selector in self.selectors)

    def is_woken(self, world: World) -> bool:
        arrivals = world.arrivals[self.arrivals : self.arrivals + MOST_HINTS] if self.selectors else []
        departures = world.departures[self.departures : self.departures + MOST_HINTS]
        if (arrivals or departures) and self.hope.any():
            number = world.state.cluster.nodes.number
            if MOST_HINTS in (len(arrivals), len(departures)) or any(map(self._concerns, arrivals)):
                return True
            for pod, node in departures:
                repelled = pod.spec.affinity.pod_anti_affinity.required
                if node in number and (
                    self.hope[number[node]] or self.shares_claims or repelled or self._concerns(pod)
                ):
                    return True
        self.arrivals, self.departures = len(world.arrivals), len(world.departures)
        return False


class Queue:
    """Good for as long as the nodes stay as they are."""

    def __init__(self, world: World, progress: Progress) -> None:
        self._world, self._progress = world, progress
        self._parked: dict[bytes, Parked] = {}
        self._held: list[str] = []
        self._heap: list[tuple[bool, int, int, str]] = []
        world.newcomers = list(world.waiting)

    def _push(self, keys: list[str]) -> None:
        """A node's own pods come first. They are there before it is ready for others."""
        world = self._world
        for key in keys:
            if key in world.waiting and (pod := world.state.get(Pod, key)):
                is_first = pod.belongs_to_node and world.fates[key].cause is Cause.ADDED
                heapq.heappush(self._heap, (not is_first, -pod.priority, world.waiting[key], key))
        keys.clear()

    def settle(self) -> None:
        """Until nothing more happens."""
        world, tried, seen = self._world, 0, -1
        while seen < (seen := len(world.arrivals) + len(world.departures)):
            world.advance()
            for alike in [alike for alike, parked in self._parked.items() if parked.is_woken(world)]:
                self._push(self._parked.pop(alike).keys)
            self._push(self._held)
            self._push(world.newcomers)
            while self._heap:
                self._progress("Scheduling", tried / (tried + len(self._heap)))
                *_, serial, key = heapq.heappop(self._heap)
                if world.waiting.get(key) == serial and (pod := world.state.get(Pod, key)):
                    self._try(pod)
                    self._push(world.newcomers)
                tried += 1

    def _try(self, pod: Pod) -> None:
        world = self._world
        if world.held_by(pod):
            self._held.append(pod.key)
            return
        if self._parked and (parked := self._parked.get(pod.shape)):
            # Even if it has been woken: its elders go first, in the next pass.
            parked.keys.append(pod.key)
            return
        decision = world.state.decide(pod)
        if is_unserved(decision) or not (moves := moves_for(decision, 0)):
            parked = self._parked[pod.shape] = Parked.after(decision, world)
            parked.keys.append(pod.key)
            if pod.status.nominated_node_name and decision.preemption and not decision.preemption.ineligible:
                world.withdraw_nomination(pod)
            return
        *victims, move = moves
        for victim in [world.state.pod_at(each.row) for each in victims]:
            world.evict(victim, Cause.PREEMPTED, pod.key)
        claims = [*move.bookings.claims.values(), *move.bookings.resource_claims.values()]
        world.bind(pod, decision.nodes.records[move.node], claims, decision.verdict is Verdict.UNKNOWN)
