"""From an input's manifests to the rollouts that they start and the objects that come with them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.errors import InputError
from scheduling.index.nodes import NodeTable
from scheduling.manifests import controllers
from scheduling.manifests.admission import admit, admit_claim
from scheduling.manifests.rollouts import Step, rollout
from scheduling.objects.inventory import Inventory
from scheduling.objects.meta import Object, Origin
from scheduling.objects.node import Node
from scheduling.objects.ownership import workload_of
from scheduling.objects.pod import Pod
from scheduling.objects.storage import PersistentVolumeClaim
from scheduling.objects.workloads import UNSTATED, DaemonSet, Deployment, TemplatedSpec, Workload
from scheduling.sources import limits
from scheduling.versions import Rules


class Rollout(NamedTuple):
    manifest: Pod | Workload
    steps: list[Step]
    size: int

    @property
    def workload(self) -> str:
        return f"{self.manifest.namespace}/{self.manifest.kind}/{self.manifest.name}"

    @property
    def pods(self) -> list[Pod]:
        return [step.create for step in self.steps if step.create]


def _running(inventory: Inventory) -> dict[tuple[str, str], list[Pod]]:
    """Living pods by namespace and `Kind/name`: their own, their controller's and their Deployment's."""
    found: dict[tuple[str, str], list[Pod]] = {}
    for pod in inventory.of(Pod).values():
        if pod.is_living:
            owner = pod.controller
            names = {f"Pod/{pod.name}", workload_of(pod, inventory), f"{owner.kind}/{owner.name}" if owner else ""}
            for name in names - {""}:
                found.setdefault((pod.namespace, name), []).append(pod)
    return found


def _with_replicas(manifest: Pod | Workload, old: list[Pod], inventory: Inventory) -> Pod | Workload:
    if not isinstance(manifest.spec, TemplatedSpec) or manifest.spec.replicas != UNSTATED:
        return manifest
    live = inventory.of(type(manifest)).get(manifest.key)
    stated = live.spec.replicas if live and isinstance(live.spec, TemplatedSpec) else UNSTATED
    return replace(manifest, spec=replace(manifest.spec, replicas=len(old) or 1 if stated == UNSTATED else stated))


def _check_size(manifests: list[Pod | Workload], nodes: int) -> None:
    sizes = (
        1 if isinstance(m, Pod) else nodes if isinstance(m, DaemonSet) else controllers.wanted(m) for m in manifests
    )
    if sum(max(size, 0) for size in sizes) > limits.MANIFEST_PODS.value:
        raise InputError(f"Cannot try the manifests: {limits.MANIFEST_PODS.refusal}")


def expand(inventory: Inventory, rules: Rules, unsaved: Iterable[Pod]) -> tuple[Inventory, list[Rollout]]:
    """The inventory with whatever is unsaved filled in, and with the claims and controllers that would appear."""
    put: list[Object] = [admit(pod, inventory, rules) for pod in unsaved]
    claims = inventory.of(PersistentVolumeClaim)
    new_claims = [claim for claim in claims.values() if claim.origin is Origin.MANIFEST]
    rollouts = []
    if inventory.manifests:
        nodes, running = NodeTable(inventory.of(Node).values()), _running(inventory)
        olds = [running.get((each.namespace, f"{each.kind}/{each.name}"), []) for each in inventory.manifests]
        manifests = [_with_replicas(each, old, inventory) for each, old in zip(inventory.manifests, olds, strict=True)]
        _check_size(manifests, len(nodes))
        for manifest, old in zip(manifests, olds, strict=True):
            steps = list(rollout(manifest, old, nodes))
            for step in steps:
                if step.create:
                    step.create = admit(step.create, inventory, rules)
                    new_claims += [
                        each for each in controllers.claims_of(step.create, manifest) if each.key not in claims
                    ]
            rollouts.append(Rollout(manifest, steps, sum(step.create is not None for step in steps)))
            if isinstance(manifest, Workload):
                put += [replace(manifest, origin=Origin.API)]
                put += [controllers.replica_set(manifest)] if isinstance(manifest, Deployment) else []
    put += [admit_claim(claim, inventory) for claim in new_claims]
    return inventory.changed(put) if put else inventory, rollouts
