"""How many more copies of a pod fit beside the bound pods, and why that is fewer than division suggests."""

from __future__ import annotations

from collections import Counter
from itertools import islice

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine import message
from scheduling.engine.decision import Decision, Verdict
from scheduling.engine.filtering import Passes, Stop, first_stops
from scheduling.engine.placement import moves_for
from scheduling.engine.scheduler import Scheduler
from scheduling.errors import InputError
from scheduling.index.arrays import Ints, Mask
from scheduling.objects.meta import Origin
from scheduling.objects.pod import Pod
from scheduling.objects.quantity import display
from scheduling.objects.selectors import matches
from scheduling.plugins.node_resources_fit import NodeResourcesFit
from scheduling.plugins.volume_binding import VolumeBinding
from scheduling.simulation import names
from scheduling.simulation.queue import SWAYED_BY_PODS
from scheduling.simulation.replicas import copies
from scheduling.simulation.run import quietly, why_pending
from scheduling.simulation.state import State
from scheduling.simulation.workload_steps import example
from scheduling.simulation.world import Progress
from scheduling.sources import limits
from scheduling.wording import counted, listed

# By the matrix column of the rule.
LOSSES = {
    "Cordon": "Cordoned nodes",
    "Taints": "Tainted nodes",
    "Selector": "Nodes that the pod does not select",
    "Volumes": "Volumes",
    "Ports": "Host ports",
    "Spread": "Topology spread",
    "Affinity": "Pod affinity and anti-affinity",
    "Devices": "Devices",
}
FRAGMENTS, POD_LIMIT = "Fragments too small for a copy", "The limit on pods per node"
# More rounds than any kubelet allows pods. A hand-made node may claim to hold billions.
MOST_PER_NODE = 5000


class Loss(Struct, frozen=True):
    why: str
    copies: int
    nodes: int


class NodeRoom(Struct, frozen=True):
    node: str
    copies: int
    stop: str


class Capacity(Struct, frozen=True):
    """Stored as JSON, like `Result`. The losses add up to the naive figure less what fits."""

    like: str
    requests: str
    fits: int
    naive: int
    naive_sum: str
    losses: tuple[Loss, ...]
    nodes: tuple[NodeRoom, ...]
    next: str
    # Counting stopped at the limit, so more may fit.
    is_capped: bool = False
    is_unsure: bool = False
    notes: tuple[str, ...] = ()

    @property
    def headline(self) -> str:
        amount = f"At least {self.fits:,}" if self.is_capped else f"{self.fits:,}" if self.fits else "No"
        noun, verb = ("copy", "fits") if self.fits == 1 else ("copies", "fit")
        return f"{amount} more {noun} of {self.like} {verb}."


def subject(scheduler: Scheduler, state: State, like: str) -> tuple[str, Pod]:
    """A manifest comes before whatever runs under its name."""
    planned = {}
    for rollout in scheduler.rollouts:
        manifest = rollout.manifest
        key = manifest.key if isinstance(manifest, Pod) else f"{manifest.namespace}/{manifest.kind}/{manifest.name}"
        planned[key] = rollout.pods[0] if rollout.pods else None
    if not like and len(planned) != 1:
        raise InputError(
            "Say what to copy: " + (f"one of {listed(list(planned), 8)}." if planned else "a pod or a workload.")
        )
    found = names.matching(like, planned) if like else list(planned)
    if len(found) == 1 and (pod := planned[found[0]]):
        return found[0], pod
    turns = (pod for rollout in scheduler.rollouts for pod in rollout.pods if pod.key == like)
    pod = next(turns, None) or example(state, like or found[0])
    return pod.key if names.matching(like, [pod.key]) else like or found[0], pod


def _is_local(decision: Decision) -> bool:
    """Whether a copy on one node can never change the answer on another."""
    pod, binding = decision.pod, decision.plugins["VolumeBinding"]
    assert isinstance(binding, VolumeBinding)
    own = (
        m for m in binding.mounts if m.source.ephemeral or (m.claim and "ReadWriteOncePod" in m.claim.spec.access_modes)
    )
    has_claims = any(own) or binding.waiting or (binding.mounts and pod.owner_kind == "StatefulSet")
    if has_claims or any(name in decision.results for name in (*SWAYED_BY_PODS, "PodTopologySpread")):
        return False
    affinity = pod.spec.affinity
    if any(matches(term.label_selector, pod.labels) for term in affinity.pod_affinity.required):
        return False
    keys = (
        term.topology_key for term in affinity.pod_anti_affinity.required if matches(term.label_selector, pod.labels)
    )
    return all(len(d.values) == d.labelled.sum() for d in map(decision.nodes.labels.domains, keys))


def _all_at_once(first: Decision, row: int) -> tuple[Ints, list[Stop]]:
    """Every node that passes takes a copy, round after round, each judged by the real filters."""
    passes, counts = Passes(first.cluster, first.pod), np.zeros(len(first.nodes), np.int64)
    stops, passing = first.stops, first.passed
    while passing.any() and counts.max() < MOST_PER_NODE:
        counts += passing
        passes.add(np.full(passing.sum(), row), np.flatnonzero(passing))
        outcomes = [
            (r.plugin.name, passes.run(r.plugin) if r.plugin.depends_on_pods else r.passes) for r in first.filters
        ]
        stops, passing = first_stops(outcomes, first.tried)
    return counts, stops


def _one_by_one(state: State, pod: Pod, most: int, progress: Progress) -> tuple[Ints, Decision]:
    made = list(islice(copies(pod, state), most + 1))
    expected = [replace(each.pod, origin=Origin.MANIFEST) for each in made]
    state.book([claim for each in made for claim in each.claims])
    state.expect(expected)
    counts = np.zeros(len(state.cluster.nodes), np.int64)
    for number, (copy, _) in enumerate(made):
        progress("Placing copies", number / len(made))
        decision = state.decide(copy)
        if number == most or not (moves := moves_for(decision, 0)):
            break
        node, booked = moves[-1].node, moves[-1].bookings
        counts[node] += 1
        placed = replace(copy, spec=replace(copy.spec, node_name=decision.nodes.names[node]))
        state.create(placed, expected[number], [*booked.claims.values(), *booked.resource_claims.values()])
    return counts, decision


class _Arithmetic:
    """Free resources against the request. Python's integers, because a sum over nodes may not fit 64 bits."""

    def __init__(self, decision: Decision) -> None:
        fit = decision.plugins["NodeResourcesFit"]
        assert isinstance(fit, NodeResourcesFit)
        self.wanted = {name: amount for name, amount in fit.wanted.items() if name != "pods"} or {"pods": 1}
        self.free = {
            name: np.maximum(decision.nodes.allocatable(name) - decision.cluster.requested(name), 0)
            for name in fit.wanted
        }
        self.whole: Ints = np.minimum.reduce([self.free[name] // n for name, n in self.wanted.items()])
        self.slots: Ints = np.minimum(self.whole, self.free["pods"])

    def pooled(self, nodes: Mask) -> tuple[int, str]:
        totals = {name: sum(self.free[name][nodes].tolist()) for name in self.wanted}
        scarcest = min(totals, key=lambda name: totals[name] // self.wanted[name])
        free, each = (display(scarcest, amount) for amount in (totals[scarcest], self.wanted[scarcest]))
        return totals[scarcest] // self.wanted[scarcest], (
            f"{free} free pod slots" if scarcest == "pods" else f"{free} of free {scarcest} ÷ {each}"
        )


def _losses(first: Decision, sums: _Arithmetic, counts: Ints, stops: list[Stop]) -> list[Loss]:
    """Whole nodes go first, rule by rule, then what division rounds away, then what stops each node early."""
    copies, nodes, left = Counter[str](), Counter[str](), first.nodes.every()

    def lose(why: str, amount: int, where: Mask) -> None:
        copies[why] += amount
        nodes[why] += int(where.sum())

    for result in first.counting:
        if result.halt or not result.plugin.depends_on_pods:
            rest = left & ~(result.rejected & (counts == 0))
            why = LOSSES.get(result.plugin.column, result.plugin.column)
            lose(why, sums.pooled(left)[0] - sums.pooled(rest)[0], left & ~rest)
            left = rest
    leftovers = np.logical_or.reduce([sums.free[name] > sums.whole * n for name, n in sums.wanted.items()])
    lose(FRAGMENTS, sums.pooled(left)[0] - sum(sums.whole[left].tolist()), left & leftovers)
    lose(POD_LIMIT, sum((sums.whole - sums.slots)[left].tolist()), left & (sums.whole > sums.slots))
    unused = (sums.slots - counts) * left
    for stop in stops:
        column = first.plugins[stop.plugin].column
        lose(LOSSES.get(column, column), sum(unused[stop.nodes].tolist()), stop.nodes & (unused > 0))
        unused = unused * ~stop.nodes
    lose("Not counted", sum(unused.tolist()), unused != 0)
    return [Loss(why, amount, nodes[why]) for why, amount in copies.items() if amount]


def _notes(scheduler: Scheduler, pod: Pod, first: Decision) -> list[str]:
    notes = [each for each in scheduler.caveats(replace(pod, origin=Origin.API)) if "names its node" not in each]
    if pod.belongs_to_node:
        notes.append("The pod belongs to one node, and so do its copies.")
    if waiting := len(scheduler.cluster.pending):
        notes.append(f"No room is set aside for the {counted(waiting, 'pod')} already waiting.")
    if pod.spec.preemption_policy != "Never" and (first.cluster.lowest_priority < pod.priority).any():
        notes.append("Further copies might evict pods of lower priority. Those copies are not counted.")
    if any(matches(term.label_selector, pod.labels) for term in pod.spec.affinity.pod_affinity.required):
        notes.append("The copies are drawn to each other, so their number hangs on where the first one goes.")
    if (first.undecided & first.passed).any():
        lacks = dict.fromkeys(gap.evidence.actual for result in first.filters for gap in result.gaps)
        notes.append(f"This is an upper bound, because {listed(list(lacks))}.")
    return notes


def capacity(scheduler: Scheduler, like: str, progress: Progress = quietly) -> Capacity:
    state = State(scheduler)
    name, pod = subject(scheduler, state, like)
    for row, _ in scheduler.cluster.pods.nominees:
        state.remove(scheduler.cluster.pods.records[row])
    meek = replace(pod, spec=replace(pod.spec, preemption_policy="Never"))
    probe, claims = next(copies(meek, state))
    state.book(claims)
    state.expect([replace(probe, origin=Origin.MANIFEST)])
    first = state.decide(probe)
    sums, why = _Arithmetic(first), ""
    if first.error or first.halted_by or not first.passed.any():
        counts, stops = np.zeros(len(first.nodes), np.int64), first.stops
        why = first.filter_message if first.verdict is Verdict.UNSCHEDULABLE else why_pending(first)
        is_capped = False
    elif _is_local(first):
        counts, stops = _all_at_once(first, len(first.cluster.pods) - 1)
        is_capped = bool(counts.max() == MOST_PER_NODE)
    else:
        most = limits.SCENARIO_PODS.value
        if first.profile.filters_with("NodeResourcesFit"):
            most = min(most, sum(sums.slots.tolist()))
        counts, last = _one_by_one(state, meek, most, progress)
        stops, is_capped, why = last.stops, bool(last.passed.any()), last.filter_message
    why = why or message.unavailable(len(first.nodes), message.histogram(message.tally(stops)))
    reasons: dict[int, list[str]] = {}
    for stop in stops:
        for node in np.flatnonzero(stop.nodes).tolist():
            reasons.setdefault(node, []).append(first.plugins[stop.plugin].brief([stop.refusal.label]))
    rooms = [NodeRoom(node, int(counts[n]), listed(reasons.get(n, []))) for n, node in enumerate(first.nodes.names)]
    naive, division = sums.pooled(first.nodes.every())
    return Capacity(
        like=name,
        requests=", ".join(f"{display(name, n)} {name}" for name, n in sums.wanted.items() if name != "pods"),
        fits=int(counts.sum()),
        naive=naive,
        naive_sum=division,
        losses=tuple(_losses(first, sums, counts, stops)),
        nodes=tuple(sorted(rooms, key=lambda each: -each.copies)),
        next="" if is_capped else why,
        is_capped=is_capped,
        is_unsure=first.verdict is Verdict.UNKNOWN or bool((first.undecided & (counts > 0)).any()),
        notes=tuple(_notes(scheduler, pod, first)),
    )
