"""Why the filters leave no node for a pod."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

import numpy as np

from scheduling.diagnosis.finding import Finding, about
from scheduling.diagnosis.near_miss import near_misses, required_labels
from scheduling.diagnosis.rollout import deadlock
from scheduling.engine.decision import Decision
from scheduling.engine.filtering import labels_on
from scheduling.index.arrays import Mask
from scheduling.objects.meta import Namespace
from scheduling.objects.quantity import display, is_scalar
from scheduling.objects.selectors import equalities
from scheduling.plugins.base import Halt
from scheduling.plugins.node_resources_fit import NodeResourcesFit
from scheduling.plugins.pod_topology_spread import PodTopologySpread
from scheduling.plugins.volume_binding import VolumeBinding
from scheduling.plugins.volume_zone import VolumeZone
from scheduling.wording import counted, listed


def eligible(decision: Decision) -> Mask:
    """The nodes that pass cordon, taints and node affinity."""
    nodes = decision.nodes.every()
    for result in decision.counting:
        if result.plugin.name in ("NodeUnschedulable", "TaintToleration", "NodeAffinity"):
            nodes &= ~result.rejected
    return nodes


def selectors(decision: Decision) -> Iterator[Finding]:
    pod, nodes, result = decision.pod, decision.nodes, decision.results.get("NodeAffinity")
    if result is None or not result.rejected.any():
        return
    namespace = decision.cluster.inventory.of(Namespace).get(pod.namespace)
    inherited = equalities(
        {k: v for k, v in namespace.node_selector.items() if (pod.spec.node_selector or {}).get(k) == v}
        if namespace
        else {}
    )
    if inherited and not nodes.labels.select(inherited).any():
        summary = (
            f"No node has {listed(list(map(str, inherited)))}. That selector is not the workload's own: "
            f"it comes from an annotation on namespace {pod.namespace}."
        )
        yield about(
            pod, "namespace-node-selector", summary, f"Namespace {pod.namespace} selects nodes that do not exist"
        )
    for wanted in required_labels(pod) if result.rejected.all() else ():
        if miss := next(near_misses(wanted, nodes.labels), None):
            names = nodes.names_of(nodes.labels.meeting(miss.found))
            have = f"{listed(names, 2)} {'have' if names[1:] else 'has'} {miss.key}={miss.value}"
            absent = f"a {wanted.key} label" if wanted.operator == "Exists" else wanted
            title = f"The selector on {wanted.key} looks mistyped"
            yield about(pod, "near-miss-label", f"No node has {absent}. {have}: did you mean that?", title)
            return


def resources(decision: Decision) -> Iterator[Finding]:
    pod, nodes, plugin = decision.pod, decision.nodes, decision.plugins["NodeResourcesFit"]
    assert isinstance(plugin, NodeResourcesFit)
    among = eligible(decision)
    for resource, wanted in plugin.wanted.items() if decision.profile.filters_with(plugin.name) else ():
        allocatable, amount = nodes.allocatable(resource), f"{display(resource, wanted)} {resource}"
        free = np.maximum(allocatable - decision.cluster.requested(resource), 0)[among]
        if is_scalar(resource) and not allocatable.any():
            summary = f"The pod requests {amount}, which no node offers at all."
            hint = "Check that the device plugin runs on those nodes, and that the name is spelt as it advertises it."
            yield about(
                pod, "resource-not-offered", summary, f"No node offers {resource}", hint if "/" in resource else ""
            )
        elif resource == "pods" or not among.any() or free.max() >= wanted:
            continue
        elif (largest := int(allocatable[among].max())) < wanted:
            has = f"the largest eligible node has only {display(resource, largest)} allocatable"
            has += ", so more such nodes would not help"
            has = has if largest else "cordons, taints or its selector keep it from the only nodes that offer that"
            summary = f"The pod requests {amount}, but {has}."
            yield about(pod, "larger-than-any-node", summary, f"More {resource} than any eligible node has")
        elif (total := sum(free.tolist())) >= wanted:
            many_cores = resource == "cpu" and total >= 100_000
            together = f"about {total // 1000:,} cores" if many_cores else display(resource, total)
            summary = (
                f"The pod requests {amount}. The eligible nodes have {together} free together, "
                f"but none has more than {display(resource, int(free.max()))}."
            )
            yield about(pod, "fragmentation", summary, f"Enough {resource} is free, but not on one node")


def _claim_halt(decision: Decision) -> Halt | None:
    result = decision.halted_by
    return result.halt if result and result.plugin.column == "Volumes" else None


def claims(decision: Decision) -> Iterator[Finding]:
    if (halt := _claim_halt(decision)) and halt.evidence.subject.startswith("claim "):
        summary = f"The pod waits for its {halt.evidence.subject}: {halt.evidence.actual}."
        yield about(decision.pod, "unusable-claim", summary, "A claim that is missing or not bound")


def volumes(decision: Decision) -> Iterator[Finding]:
    binding, zone = decision.plugins["VolumeBinding"], decision.plugins["VolumeZone"]
    assert isinstance(binding, VolumeBinding)
    assert isinstance(zone, VolumeZone)
    if len(decision.pod.spec.volumes) < 2 or binding.halt():
        return
    reach = {name: nodes & zone.within(name) for name, nodes in binding.reach_by_claim().items()}
    tied = {name: nodes for name, nodes in reach.items() if not nodes.all()}
    if len(tied) < 2 or not all(nodes.any() for nodes in tied.values()) or reduce(np.logical_and, tied.values()).any():
        return

    def where(nodes: Mask) -> str:
        records = [decision.nodes.records[number] for number in np.flatnonzero(nodes).tolist()]
        zones = sorted({node.zone for node in records})
        whole = all(zones) and sum(node.zone in zones for node in decision.nodes.records) == len(records)
        return f"in {listed(zones)}" if whole else f"on {listed([node.name for node in records])}"

    places = listed([f"{name} only {where(nodes)}" for name, nodes in tied.items()], 4)
    summary = f"The pod's volumes can never be on one node: it can use {places}."
    hint = "Move the data of one claim to a volume beside the other, for instance by restoring a snapshot there."
    yield about(decision.pod, "conflicting-volumes", summary, "Volumes that can never be on one node", hint)


def rollouts(decision: Decision) -> Iterator[Finding]:
    if found := deadlock(decision):
        spec = found.deployment.spec
        stated = spec.strategy.rolling_update.max_unavailable
        allows = f"maxUnavailable {'25%' if stated is None else stated} of {counted(spec.replicas, 'replica')}"
        outcome = "lets no more of them go first" if found.unavailable else "comes to 0, so none of them may go first"
        summary = f"The pod is blocked by the pods that it is to replace, and {allows} {outcome}."
        yield about(decision.pod, "rollout-deadlock", summary, "A rollout that is blocked by its own old pods")


def spreading(decision: Decision) -> Iterator[Finding]:
    plugin, among = decision.plugins["PodTopologySpread"], eligible(decision)
    assert isinstance(plugin, PodTopologySpread)
    result = decision.results.get(plugin.name)
    if result is None or not among.any() or not result.rejected[among].all():
        return
    for spread in plugin.spreads:
        closed = plugin.closed_domains(spread)
        usable = np.setdiff1d(spread.counted_domains, closed)
        if (
            len(closed)
            and len(usable)
            and not spread.too_few_domains
            and spread.counts[closed].min() < spread.counts[usable].min()
        ):
            names = listed([spread.domains.values[code] for code in closed])
            summary = (
                f"The pod may not go to {names} because of their taints, yet they count as domains of its spread "
                f"over {spread.constraint.topology_key}, and hold the minimum at {spread.counts[closed].min()}."
            )
            yield about(decision.pod, "spread-counts-tainted", summary, "Tainted nodes count as empty spread domains")


def hidden_blockers(decision: Decision) -> Iterator[Finding]:
    aside = decision.nodes.cordoned | decision.nodes.control_plane
    reported: dict[tuple[str, str], Mask] = {}
    for stop in decision.stops:
        key = stop.plugin, stop.refusal.reason
        reported[key] = reported.get(key, False) | stop.nodes & ~aside
    if decision.halted_by and decision.halted_by.halt:
        reported[decision.halted_by.plugin.name, decision.halted_by.halt.reason] = ~aside
    for (name, _), nodes in reported.items():
        # The volume plugins all fail over the same missing claim, which is one blocker.
        same = {name} | {
            r.plugin.name for r in decision.counting if r.plugin.column == "Volumes" and _claim_halt(decision)
        }
        others = [r for r in decision.counting if r.plugin.name not in same]
        behind = reduce(np.logical_or, (each.rejected for each in others), decision.nodes.none())
        if nodes.any() and behind[nodes].all():
            node = int(np.argmax(nodes))
            front = decision.plugins[name].brief(labels_on(decision.results[name], node))
            rest = listed(list(dict.fromkeys(r.plugin.brief(labels_on(r, node)) for r in others if r.rejected[node])))
            where = listed(decision.nodes.names_of(nodes), 2)
            summary = (
                f"On {where} the message reports {front}, but mending that would not help: "
                f"on {decision.nodes.names[node]} there is also {rest}."
            )
            yield about(decision.pod, "hidden-blocker", summary)


# The most specific cause first.
CHECKS = (claims, volumes, selectors, rollouts, spreading, resources, hidden_blockers)
