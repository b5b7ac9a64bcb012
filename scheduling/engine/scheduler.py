"""A cluster's scheduler: its version, its profiles, and the way in to the engine."""

from __future__ import annotations

from functools import cached_property
from operator import attrgetter

from msgspec.structs import replace

from scheduling.engine.decision import Decision
from scheduling.engine.profile import Profiles
from scheduling.index.arrays import NOWHERE, ints
from scheduling.index.cluster import Cluster
from scheduling.manifests.expansion import expand
from scheduling.manifests.plan import Plan
from scheduling.objects.config import Policy, ServerVersion
from scheduling.objects.inventory import Inventory
from scheduling.objects.kinds import DEVICE_KINDS, kubectl_get
from scheduling.objects.meta import Origin
from scheduling.objects.node import Node
from scheduling.objects.pod import DEFAULT_SCHEDULER, Pod
from scheduling.versions import NEWEST, OLDEST, Rules, Version
from scheduling.wording import counted, listed, sentence

_is_unsaved = attrgetter("is_unsaved")


def _by_reason(whys: list[str]) -> str:
    """Each ends in the name of a resource."""
    resources: dict[str, list[str]] = {}
    for reason, _, resource in (why.rpartition(" ") for why in whys):
        resources.setdefault(reason, []).append(resource)
    return "; ".join(f"{reason} {listed(sorted(names), len(names))}" for reason, names in resources.items())


class Scheduler:
    def __init__(self, inventory: Inventory, version: Version | None = None, earlier: Scheduler | None = None) -> None:
        """`earlier` is for an earlier state of the same cluster. It only saves time."""
        servers = (each.git_version for each in inventory.of(ServerVersion).values())
        # No kubelet may be newer than the control plane, so the newest is the best guess.
        kubelets = (node.status.node_info.kubelet_version for node in inventory.of(Node).values())
        self.version = version or Version.newest(servers) or Version.newest(kubelets)
        self.rules = Rules(self.version or NEWEST)
        self.given = inventory
        self.cluster: Cluster = Cluster.build(inventory, self.rules, earlier=earlier.cluster if earlier else None)
        unsaved = (pod for _, pod in self.cluster.pods.having(_is_unsaved))
        self.inventory, self.rollouts = expand(inventory, self.rules, unsaved)
        if self.rollouts or self.inventory is not inventory:
            planned = [pod for each in self.rollouts for pod in each.pods]
            self.cluster = Cluster.build(self.inventory, self.rules, planned, self.cluster)
        self.profiles = Profiles(inventory, self.rules)

    @cached_property
    def plan(self) -> Plan:
        # Not a method of this object: a cycle would keep a replaced index alive until a full garbage collection.
        profiles = self.profiles
        return Plan(self.cluster, self.rollouts, lambda cluster, pod: Decision(cluster, pod, profiles.of(pod)))

    @cached_property
    def pending(self) -> list[Pod]:
        """The pods that want explaining: those that wait in the cluster, then those that manifests would create."""
        waiting = [pod for pod in self.cluster.pending if pod.key not in self.plan.deleted]
        return waiting + [turn.pod for turn in self.plan.turns.values()]

    def pod(self, key: str) -> Pod | None:
        return self.plan.turns[key].pod if key in self.plan.turns else self.inventory.of(Pod).get(key)

    def node_of(self, pod: Pod) -> int | None:
        """The number of the node that the pod runs on."""
        gone = pod.is_finished or pod.origin is Origin.MANIFEST
        return None if gone else self.cluster.nodes.number.get(pod.spec.node_name)

    def decide_in(self, cluster: Cluster, pod: Pod) -> Decision:
        return Decision(cluster, pod, self.profiles.of(pod))

    def decide(self, pod: Pod) -> Decision:
        """The pod is tried alone, or in its turn if it is a manifest's. One that has a node is tried without itself."""
        if pod.origin is Origin.MANIFEST:
            return self.decide_in(self.plan.cluster_at(self.plan.turns[pod.key]), pod)
        cluster = self.cluster
        if pod.spec.node_name in cluster.nodes.number:
            cluster = cluster.moved(ints([cluster.pods.row[pod.key]]), NOWHERE)
            pod = replace(pod, spec=replace(pod.spec, node_name=""))
        return self.decide_in(cluster, pod)

    @cached_property
    def warnings(self) -> list[str]:
        """What bears on every answer about this cluster."""
        found = list(self.inventory.provenance.warnings)
        if partial := self.inventory.provenance.partial:
            found.append(
                f"Free room is overstated, because {partial}. Cells that hang on other namespaces' pods are unknown. "
                f"To settle them, add the output of: {kubectl_get(Pod)}"
            )
        # Before 1.34 no API server serves the device kinds, and nothing here misses them.
        unlisted = self.inventory.listing.unlisted.items()
        if whys := [why for kind, why in unlisted if self.rules.devices or kind not in DEVICE_KINDS]:
            found.append(f"{sentence(_by_reason(whys))} Rules that hang on this are marked unknown.")
        if not len(self.cluster.nodes) and self.inventory.lacks(Node):
            found.append(f"The input holds no nodes. Add the output of: {kubectl_get(Node)}")
        elif self.version is None:
            found.append(
                f"The input does not say which Kubernetes version it is from. The rules of {self.rules.name} were used."
            )
        elif self.version != self.rules.version:
            found.append(
                f"The cluster runs Kubernetes 1.{self.version.minor}. Unpend is checked against 1.{OLDEST.minor} to "
                f"1.{NEWEST.minor}, and used the rules of the nearest, {self.rules.name}."
            )
        if len(self.cluster.nodes) and (strays := self.cluster.off_the_map):
            nodes = listed(sorted({pod.spec.node_name for pod in strays}))
            found.append(f"Left out: {counted(len(strays), 'pod')} on nodes that the input lacks ({nodes}).")
        return found

    def caveats(self, pod: Pod) -> list[str]:
        """What bears on the answer about this pod alone."""
        found, profile, name = [], self.profiles.of(pod), pod.spec.scheduler_name or DEFAULT_SCHEDULER
        if name not in self.profiles:
            found.append(
                f"The pod asks for the scheduler {name}, whose rules are not known. "
                "This is what kube-scheduler would do."
            )
        if pod.origin is Origin.DESCRIBED:
            found.append(
                "This answer is partial. kubectl describe does not show a pod's affinity, overhead, scheduler, "
                "or which init containers are sidecars, nor the options of its spread constraints."
            )
        if pod.origin is Origin.LISTED:
            found.append(
                "Only this pod's name and its requests of CPU and memory are known, from its node's description."
            )
        if pod.origin is Origin.MANIFEST:
            found.append(self.plan.describe(pod))
        found += pod.admission.notes if pod.admission else ()
        if profile.not_modelled:
            found.append(f"Not modelled, and may change the answer: {listed(profile.not_modelled, 8)}.")
        if any(policy.predicates for policy in self.inventory.of(Policy).values()):
            found.append(
                "Of the scheduler Policy, only serviceAffinity is applied. The other rules are today's defaults."
            )
        if pod.spec.resource_claims and not self.rules.devices:
            found.append("The pod has resource claims. Those are modelled from Kubernetes 1.34 on, and were left out.")
        if pod.spec.node_name and pod.spec.node_name not in self.cluster.nodes.number:
            found.append(f"The pod names its node, {pod.spec.node_name}, so no scheduler will ever look at it.")
        return found
