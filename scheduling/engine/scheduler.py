"""A cluster's scheduler: its version, its profiles, and the way in to the engine."""

from __future__ import annotations

from functools import cached_property

from msgspec.structs import replace

from scheduling.engine.decision import Decision
from scheduling.engine.profile import Profile, build_profile
from scheduling.index.arrays import NOWHERE, ints
from scheduling.index.cluster import Cluster
from scheduling.objects.config import KubeSchedulerConfiguration, Policy, ProfileConfig, ServerVersion
from scheduling.objects.inventory import Inventory
from scheduling.objects.node import Node
from scheduling.objects.pod import DEFAULT_SCHEDULER, Pod
from scheduling.versions import NEWEST, OLDEST, Rules, Version
from scheduling.wording import counted, listed


class Scheduler:
    def __init__(self, inventory: Inventory, version: Version | None = None) -> None:
        self.inventory = inventory
        servers = (each.git_version for each in inventory.of(ServerVersion).values())
        # No kubelet may be newer than the control plane, so the newest is the best guess.
        kubelets = (node.status.node_info.kubelet_version for node in inventory.of(Node).values())
        self.version = version or Version.newest(servers) or Version.newest(kubelets)
        self.rules = Rules(self.version or NEWEST)
        self.cluster = Cluster.build(inventory, self.rules)
        self.config = next(iter(inventory.of(KubeSchedulerConfiguration).values()), KubeSchedulerConfiguration())
        given = self.config.profiles or (ProfileConfig(),)
        self.profiles = {each.scheduler_name: build_profile(self.config, each, self.rules) for each in given}

    @cached_property
    def _stand_in(self) -> Profile:
        return self.profiles.get(DEFAULT_SCHEDULER) or build_profile(
            KubeSchedulerConfiguration(), ProfileConfig(), self.rules
        )

    def profile_for(self, pod: Pod) -> Profile:
        return self.profiles.get(pod.spec.scheduler_name or DEFAULT_SCHEDULER) or self._stand_in

    def node_of(self, pod: Pod) -> int | None:
        """The number of the node that the pod runs on."""
        return None if pod.is_finished else self.cluster.nodes.number.get(pod.spec.node_name)

    def decide(self, pod: Pod) -> Decision:
        """The pod is tried alone. One that already has a node is tried again, in the cluster without it."""
        cluster = self.cluster
        if pod.spec.node_name in cluster.nodes.number:
            cluster = cluster.moved(ints([cluster.pods.row[pod.key]]), NOWHERE)
            pod = replace(pod, spec=replace(pod.spec, node_name=""))
        return Decision(cluster, pod, self.profile_for(pod))

    @cached_property
    def warnings(self) -> list[str]:
        """What bears on every answer about this cluster."""
        found = list(self.inventory.warnings)
        if not len(self.cluster.nodes):
            found.append("The input holds no nodes, so no pod has anywhere to go.")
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
        found, profile, name = [], self.profile_for(pod), pod.spec.scheduler_name or DEFAULT_SCHEDULER
        if name not in self.profiles:
            found.append(
                f"The pod asks for the scheduler {name}, whose rules are not known. "
                "This is what kube-scheduler would do."
            )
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
