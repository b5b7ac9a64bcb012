"""The DaemonSet controller's answer to new and changed nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from scheduling.index.nodes import NodeTable
from scheduling.manifests import controllers
from scheduling.manifests.admission import admit
from scheduling.objects.inventory import Inventory
from scheduling.objects.meta import ObjectMeta
from scheduling.objects.node import Node, NodeSpec
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import DaemonSet, DaemonSetSpec, PodTemplate
from scheduling.simulation.replicas import pinned, replica
from scheduling.simulation.result import Cause
from scheduling.simulation.world import World


def _node_of(pod: Pod) -> str:
    required = pod.spec.affinity.node_affinity.required
    pins = (each for term in (required.node_selector_terms if required else ()) for each in term.match_fields)
    return pod.spec.node_name or next((value for each in pins for value in each.values), "")


def _inferred(key: str, pod: Pod) -> DaemonSet:
    """The template's own node affinity cannot be told from a pod, where the pin has taken its place."""
    affinity = replace(pod.spec.affinity, node_affinity=replace(pod.spec.affinity.node_affinity, required=None))
    template = PodTemplate(ObjectMeta(labels=pod.labels), replace(pod.spec, node_name="", affinity=affinity))
    return DaemonSet(metadata=ObjectMeta(key.partition("/")[2], pod.namespace), spec=DaemonSetSpec(template))


def _daemon_sets(inventory: Inventory) -> Iterator[tuple[DaemonSet, bool, dict[str, Pod]]]:
    """Each with whether the input has it, and its pods by node."""
    known = inventory.of(DaemonSet)
    found: dict[str, dict[str, Pod]] = {key: {} for key in known}
    for pod in inventory.of(Pod).values():
        if (owner := pod.controller) and owner.kind == "DaemonSet" and not pod.is_finished:
            found.setdefault(f"{pod.namespace}/{owner.name}", {})[_node_of(pod)] = pod
    for key, pods in found.items():
        has_template = key in known and bool(known[key].spec.template.spec.containers)
        if has_template or pods:
            yield known[key] if has_template else _inferred(key, next(iter(pods.values()))), has_template, pods


def reconcile(world: World, changes: Sequence[tuple[Node, Node]]) -> None:
    """Each pair is a node before and after, or the node that a new one is like and the new one."""
    state = world.state
    inventory = state.inventory
    before, after = (NodeTable({node.name: node for node in side}.values()) for side in zip(*changes, strict=True))
    # A NoSchedule taint keeps a new pod off, but leaves one that runs.
    bare = [NodeTable(replace(node, spec=NodeSpec()) for node in side.records) for side in (before, after)]
    for daemon_set, is_known, pods in list(_daemon_sets(inventory)):
        was, wanted, stayed, stays = (dict(controllers.daemons(daemon_set, each)) for each in (before, after, *bare))
        for old, new in changes:
            there, is_new = pods.get(old.name), old.name != new.name
            if there and not is_new:
                if old.name in stayed and new.name not in stays:
                    world.remove(there, Cause.DELETED)
            elif new.name in wanted and (old.name not in was or (is_new and (is_known or there))):
                planned = wanted[new.name]
                # A running pod also shows what webhooks add.
                example = there or next(iter(pods.values()), None) or admit(planned, inventory, state.rules)
                world.add(replica(pinned(example, new.name), planned.name, state))


def copy_static_pods(world: World, changes: Sequence[tuple[Node, Node]]) -> None:
    """A machine like another starts from the same files."""
    static: dict[str, list[Pod]] = {}
    for pod in world.state.inventory.of(Pod).values():
        if pod.owner_kind == "Node" and not pod.is_finished:
            static.setdefault(pod.spec.node_name, []).append(pod)
    for old, new in changes:
        for pod in static.get(old.name, ()):
            name = f"{pod.name.removesuffix(f'-{old.name}')}-{new.name}"
            world.add(replica(pinned(pod, new.name), name, world.state))


def forget_waiting(world: World, deleted: set[str]) -> None:
    for pod in [world.state.get(Pod, key) for key in world.waiting]:
        if pod and pod.belongs_to_node and _node_of(pod) in deleted:
            world.remove(pod, Cause.DELETED)
