"""Remedies that make room: a rollout's strategy, moving pods, a higher priority, another node."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from scheduling.diagnosis.annotations import is_unheeded_critical
from scheduling.diagnosis.near_miss import near_misses, required_labels
from scheduling.diagnosis.rollout import deadlock
from scheduling.engine.decision import Decision, Verdict
from scheduling.engine.filtering import Passes
from scheduling.engine.placement import Move, moves_for
from scheduling.engine.preemption import reprieve
from scheduling.fixes.kubectl import comment, compact, kubectl, named
from scheduling.fixes.node_rules import PLATFORM
from scheduling.fixes.remedy import Cost, Edit, Remedy, respecified
from scheduling.index.arrays import NOWHERE, Ints, ints
from scheduling.index.budgets import BudgetIndex
from scheduling.manifests.admission import SYSTEM_PRIORITIES
from scheduling.objects.classes import PriorityClass
from scheduling.objects.meta import Labels
from scheduling.objects.new_nodes import companions, new_names, node_like
from scheduling.objects.node import NodeStatus
from scheduling.objects.quantity import units
from scheduling.plugins.base import refused
from scheduling.wording import listed

MOST_MOVED = 4


def _clears(decision: Decision, number: int, rows: Ints) -> bool:
    """Whether the node passes the rules about other pods once these are off it."""
    passes = Passes(decision.cluster, decision.pod)
    passes.remove(rows, decision.cluster.node_of[rows])
    plugins = (each.plugin for each in decision.filters if each.plugin.depends_on_pods)
    return not refused((r for plugin in plugins for found in passes.run(plugin) for r in found), len(decision.nodes))[
        number
    ]


def unblock_rollout(decision: Decision, number: int) -> Iterator[Remedy]:
    found = deadlock(decision)
    here = [row for row in found.old_rows if decision.cluster.node_of[row] == number] if found else []
    if found and here:
        deployment, allowed, old = found.deployment, found.unavailable + 1, decision.cluster.pods.records[here[0]]
        strategy = replace(
            deployment.spec.strategy,
            rolling_update=replace(deployment.spec.strategy.rolling_update, max_unavailable=allowed),
        )
        edits = Edit(deployment, replace(deployment, spec=replace(deployment.spec, strategy=strategy))), Edit(old, None)
        patch = compact({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": allowed}}}})
        command = kubectl("patch", named(deployment), "-p", patch, namespace=deployment.namespace)
        summary = f"Set maxUnavailable to {allowed} on Deployment {deployment.name}, so that an old pod goes first"
        yield Remedy(
            "rollout",
            summary,
            "One replica fewer serves while the rollout lasts.",
            Cost.EVIDENTLY_MEANT,
            None,
            edits,
            (command,),
        )


def move_pods(decision: Decision, number: int) -> Iterator[Remedy]:
    """Only pods that a controller brings back, that their budgets can spare, and that fit elsewhere."""
    cluster, node = decision.cluster, decision.nodes.records[number]
    pods, budgets = cluster.pods.records, cluster.tables.derived(BudgetIndex)

    def movable(row: int) -> bool:
        owner, spared = pods[row].controller, all(each.status.disruptions_allowed > 0 for each in budgets.covering(row))
        return bool(owner and owner.kind != "Job" and spared) and not (
            pods[row].belongs_to_node or pods[row].is_terminating
        )

    rows = ints(sorted(filter(movable, cluster.rows_on(number).tolist()), key=lambda row: -pods[row].priority))
    if not len(rows) or not _clears(decision, number, rows):
        return
    rows = rows[reprieve(cluster, decision.pod, decision.filters, rows)]
    if not 0 < len(rows) <= MOST_MOVED or budgets.violating(cluster, rows).any():
        return
    after = Move.apply(
        cluster, [*(Move(row, NOWHERE) for row in rows.tolist()), Move(cluster.pods.row[decision.pod.key], number)]
    )
    edits, landings = [], []
    for row in rows.tolist():
        landing = Decision(after, replace(pods[row], spec=respecified(pods[row], node_name="")), decision.profile)
        moves = moves_for(landing, row) if landing.verdict is Verdict.FITS else []
        if not moves or moves[-1].node == number:
            return
        after, name = Move.apply(after, moves), decision.nodes.names[moves[-1].node]
        edits.append(Edit(pods[row], replace(pods[row], spec=respecified(pods[row], node_name=name))))
        landings.append(f"{pods[row].key} to {name}")
    # The cordon keeps the replacements from taking the room back before the waiting pod is tried.
    deletions = (kubectl("delete", named(pods[row]), namespace=pods[row].namespace) for row in rows)
    commands = kubectl("cordon", named(node)), *deletions, "sleep 5", kubectl("uncordon", named(node))
    risk = "Those pods restart, as their budgets allowed in the snapshot. If a step fails, uncordon the node yourself."
    yield Remedy(
        "move",
        f"Make room on {node.name} by moving {listed(landings, MOST_MOVED)}",
        risk,
        Cost.DISRUPTS_OTHERS,
        None,
        tuple(edits),
        commands,
    )


def raise_priority(decision: Decision, number: int) -> Iterator[Remedy]:
    pod, cluster = decision.pod, decision.cluster
    classes = cluster.inventory.of(PriorityClass).values()
    choices = sorted(
        (c.value, c.name) for c in classes if c.preemption_policy != "Never" and c.name not in SYSTEM_PRIORITIES
    )
    cost = Cost.DISRUPTS_OTHERS + 10
    if is_unheeded_critical(pod):
        choices, cost = [(SYSTEM_PRIORITIES["system-cluster-critical"], "system-cluster-critical")], Cost.OWN_WORKLOAD
    rows = cluster.rows_on(number)
    for value, name in choices:
        higher = value > pod.priority or pod.spec.preemption_policy == "Never"
        if higher and _clears(decision, number, rows[cluster.pods.priority[rows] < value]):
            spec = respecified(pod, priority=value, priority_class_name=name, preemption_policy="PreemptLowerPriority")
            yield Remedy(
                "priority",
                f"Give the pod the priority class {name}",
                "The scheduler evicts pods of lower priority for it.",
                cost,
                spec,
            )
            return


def add_node(decision: Decision, number: int, differences: Labels | None = None) -> Iterator[Remedy]:
    """The new node's allocatable is what the DaemonSets' pods would leave of it."""
    cluster, like = decision.cluster, decision.nodes.records[number]
    rows = cluster.rows_on(number)
    stays = np.array([cluster.pods.records[row].belongs_to_node for row in rows], bool)
    daemons = {cluster.pods.records[row].key for row in rows[stays]}
    failed = (
        e
        for r in decision.filters
        if r.rejected[number] and r.plugin.needs_pod_details
        for e in decision.evidence(r.plugin.name, number)
    )
    if (
        like.troubles
        or decision.nodes.control_plane[number]
        or any(b.pod in daemons for e in failed for b in e.blockers)
    ):
        return
    name, room = next(new_names(like, decision.nodes.number)), dict(like.allocatable)
    for resource, text in room.items():
        if used := int(cluster.pods.requests(resource)[rows[stays]].sum()):
            room[resource] = f"{max(units(resource, text) - used, 0)}{'m' * (resource == 'cpu')}"
    node = node_like(like, name, differences or {})
    node = replace(node, status=NodeStatus(room, room, node_info=like.status.node_info))
    edits = [Edit(None, each) for each in (node, *companions(like, name, cluster.inventory))]
    where = "".join(f" {word} {value}" for word, value in (("to the pool", like.pool), ("in", like.zone)) if value)
    but = f", but with {listed([f'{key}={value}' for key, value in differences.items()])}" if differences else ""
    where = f"{but}," if but else where
    command = comment(f"Add a machine like {like.name}{where} with your cloud's or installer's tools. kubectl cannot.")
    yield Remedy(
        "add-node",
        f"Add a node like {like.name}{but}",
        "It costs money and takes minutes.",
        Cost.NEW_NODE,
        None,
        tuple(edits),
        (command,),
        target=name,
        like=like.name,
    )


def add_platform(decision: Decision, number: int) -> Iterator[Remedy]:
    """For a pod that asks for an OS or an architecture which no node has."""
    absent = {
        each.key: each.values[0]
        for each in required_labels(decision.pod)
        if each.key.endswith(PLATFORM) and each.operator == "In" and each.values
        if not decision.nodes.labels.meeting(each).any() and not any(near_misses(each, decision.nodes.labels))
    }
    if absent:
        yield from add_node(decision, number, absent)


REMEDIES = (unblock_rollout, move_pods, raise_priority, add_node)
