"""Every known reason, in each wording that it has had: its plugin, what it means, and what to look at next."""

from __future__ import annotations

import re
from typing import NamedTuple

NODES_LABELS = "Compare the pod's spec with kubectl get nodes --show-labels."
CLAIMS = "kubectl describe pvc shows the claim's state and events."
BOOKED = "kubectl describe nodes lists what is requested on each, under Allocated resources."


class Entry(NamedTuple):
    """`topic` names the substance, which stays the same when the wording changes."""

    pattern: str
    plugin: str
    topic: str
    meaning: str
    next: str


# The first that matches counts, so a narrow pattern stands before a wide one.
CATALOG = (
    Entry(
        r"too many pods|insufficient pods|PodExceedsMaxPodNumber|enough resource: pod",
        "NodeResourcesFit",
        "pods",
        "The node already runs as many pods as its kubelet allows, whatever their size.",
        "Look at status.allocatable.pods. On EKS it follows from the instance type's addresses.",
    ),
    Entry(
        r"\binsufficient (?P<what>[\w./-]*\w)|PodExceedsFree(?P<old>CPU|Memory)|enough resource: (?P<older>[\w./-]*\w)",
        "NodeResourcesFit",
        "{what}",
        "The pod requests more {what} than other pods' requests leave of the node's allocatable. Usage plays no part.",
        BOOKED,
    ),
    Entry(
        r"PodFitsResources",
        "NodeResourcesFit",
        "resources",
        "The pod's requests do not fit what is left on the node.",
        BOOKED,
    ),
    Entry(
        r"(had|untolerated|tolerate) taint|\btaints? \{|NodeTaints",
        "TaintToleration",
        "taints",
        "The node has a taint that the pod does not tolerate.",
        "kubectl describe nodes shows the taints. Find out why one is there before tolerating it.",
    ),
    Entry(
        r"were unschedulable|NodeUnschedulable|\bwas unschedulable",
        "NodeUnschedulable",
        "cordons",
        "The node is cordoned, as during a drain or an upgrade.",
        "kubectl get nodes marks it SchedulingDisabled.",
    ),
    Entry(
        r"volume node affinity|VolumeNodeAffinityConflict|PersistentVolume's node affinity|NoVolumeNodeConflict",
        "VolumeBinding",
        "volume affinity",
        "A volume of the pod lies where the node cannot reach it, usually in another zone or on another host.",
        "kubectl describe pv shows the volume's node affinity.",
    ),
    Entry(
        r"volume zone|VolumeZone|had no pv name|PersistentVolume had no name",
        "VolumeZone",
        "volume zones",
        "A volume of the pod is labelled with a zone that the node is not in.",
        "kubectl get pv --show-labels shows the volume's zone.",
    ),
    Entry(
        r"max volume count|Max\w*VolumeCount|volume limits?\b",
        "NodeVolumeLimits",
        "volume limits",
        "The node cannot attach any more volumes of this driver.",
        "kubectl describe csinode shows the limit, and kubectl get volumeattachments what counts against it.",
    ),
    Entry(
        r"ReadWriteOncePod",
        "VolumeRestrictions",
        "single-writer claims",
        "Another pod uses a claim that only one pod at a time may use.",
        "kubectl describe pvc names that pod, under Used By.",
    ),
    Entry(
        r"no available disk|NoDiskConflict",
        "VolumeRestrictions",
        "disks",
        "Another pod on the node has the same disk mounted.",
        "Look for pods with the same inline volume.",
    ),
    Entry(
        r"available persistent volumes to bind|VolumeBindingNoMatch",
        "VolumeBinding",
        "free volumes",
        "No free volume that the node can reach suits the claim, and none can be made there.",
        "Compare the claim's class, size and access modes with kubectl get pv.",
    ),
    Entry(
        r"enough free storage",
        "VolumeBinding",
        "storage capacity",
        "The storage driver reports too little room for a new volume at this node.",
        "kubectl get csistoragecapacities -A shows what it reports.",
    ),
    Entry(
        r"unbound (immediate )?PersistentVolumeClaims|PersistentVolumeClaim is not bound",
        "VolumeBinding",
        "unbound claims",
        "A claim of the pod has no volume yet. The fault lies with its storage class or provisioner, not the nodes.",
        CLAIMS,
    ),
    Entry(
        r"ephemeral volume controller",
        "VolumeBinding",
        "missing claims",
        "The claim for an ephemeral volume has not been created yet. This normally passes within seconds.",
        "If it lasts, look at the pod's events and the namespace's quota.",
    ),
    Entry(
        r"(persistentvolumeclaims?|\bpvc)\b.*(not found|being deleted|not created for)",
        "VolumeBinding",
        "missing claims",
        "A claim that the pod mounts does not exist in its namespace, or is being deleted.",
        CLAIMS,
    ),
    Entry(
        r"persistentvolume|\bpvcs?\b|VolumeBinding|binding volumes|storageclass",
        "VolumeBinding",
        "volumes",
        "A volume of the pod is missing, or could not be made or bound.",
        CLAIMS,
    ),
    Entry(
        r"topology spread.*missing required label",
        "PodTopologySpread",
        "spread",
        "The node lacks the label that the pod wants to spread over.",
        "Compare the constraint's topologyKey with kubectl get nodes --show-labels.",
    ),
    Entry(
        r"topology spread|EvenPodsSpread",
        "PodTopologySpread",
        "spread",
        "Here the pod would make its group more uneven than maxSkew allows.",
        "Count the matching pods in each domain. Tainted nodes' domains count too, unless nodeTaintsPolicy is Honor.",
    ),
    Entry(
        r"existing ?pods'? ?anti-?affinity",
        "InterPodAffinity",
        "pod affinity",
        "A pod that already runs here has an anti-affinity rule against this one.",
        "Look for pods whose podAntiAffinity selects this pod's labels.",
    ),
    Entry(
        r"pod affinity/anti-affinity|MatchInterPodAffinity",
        "InterPodAffinity",
        "pod affinity",
        "A rule about being near, or away from, other pods is not met.",
        "Look at the pod's podAffinity and podAntiAffinity, and at those of the pods around it.",
    ),
    Entry(
        r"pod ?anti-?affinity",
        "InterPodAffinity",
        "pod affinity",
        "The pod refuses to run near a pod that is already here.",
        "During a rollout that is often its own predecessor. Compare the number of replicas with that of domains.",
    ),
    Entry(
        r"pod ?affinity ?rules",
        "InterPodAffinity",
        "pod affinity",
        "The pod must run near some other pod, and none is here.",
        "Check that such a pod runs, and in the namespace where the term looks.",
    ),
    Entry(
        r"service ?affinity",
        "ServiceAffinity",
        "service affinity",
        "The scheduler's policy keeps a Service's pods on nodes with equal labels, such as one region.",
        "Look for serviceAffinity in the scheduler's Policy file.",
    ),
    Entry(
        r"node ?selector|node affinity|affinity terms conflict|filtered out by the prefilter",
        "NodeAffinity",
        "node selector",
        "The node's labels do not meet the pod's nodeSelector or required node affinity.",
        NODES_LABELS,
    ),
    Entry(
        r"free ports|PodFits(Host)?Ports",
        "NodePorts",
        "host ports",
        "Another pod on the node holds a host port that this one wants.",
        "Look at hostPort and hostNetwork. Only one replica of such a pod fits on a node.",
    ),
    Entry(
        r"requested (node name|hostname)|\bHostName\b|PodFitsHost\b",
        "NodeName",
        "node name",
        "The pod names another node in spec.nodeName.",
        "Check that a node of that name exists.",
    ),
    Entry(
        r"(were|node) ?not ?ready|out ?of ?disk|(memory|disk|pid) ?pressure"
        r"|network ?unavailable|unavailable network|unknown ?condition|NodeCondition",
        "NodeCondition",
        "node conditions",
        "The node is unhealthy. Today's schedulers report this as a taint.",
        "kubectl describe node shows its conditions.",
    ),
    Entry(
        r"scheduling ?gate",
        "SchedulingGates",
        "gates",
        "The pod has a scheduling gate, and is not tried until that is removed.",
        "spec.schedulingGates names it, and so the controller that should remove it.",
    ),
    Entry(
        r"allocate all claims|resource ?claim|device ?class|allocate devices|resource driver",
        "DynamicResources",
        "devices",
        "The devices that the pod's resource claims ask for are not to be had here.",
        "Compare kubectl get resourceclaims with kubectl get resourceslices.",
    ),
)

# Where a message names a plugin and little else, the entry that speaks for it.
BY_PLUGIN = {entry.plugin: entry for entry in CATALOG} | {
    "NodeResourcesFit": CATALOG[2],
    "NodeAffinity": Entry(
        "",
        "NodeAffinity",
        "node selector",
        "The pod is pinned to other nodes by name, as a DaemonSet's pods are. The reason that matters is another.",
        "Look at the reason given for the one node that the pod is meant for.",
    ),
}
OTHER = Entry(
    "",
    "other",
    "",
    "This is none of kube-scheduler's own filters. It comes from an extender, an added plugin or a later step.",
    "The scheduler's log and configuration say which.",
)

_COMPILED = [(re.compile(entry.pattern, re.I), entry) for entry in CATALOG]
# Names in a reason are the user's, and must not be taken for the scheduler's words.
_NAMES = re.compile(r'\{[^{}]*\}|"[^"]*"')
_PLUGIN = re.compile(r'plugin(?:\(s\))? ["\[]?(\w+)|"(\w+)" (?:\w+ )?plugin')


def look_up(reason: str) -> Entry:
    bare = _NAMES.sub("", reason)
    for pattern, entry in _COMPILED:
        if match := pattern.search(bare):
            what = next(filter(None, match.groupdict().values()), "")
            what = what.lower() if what.isalpha() else what
            return entry._replace(topic=entry.topic.format(what=what), meaning=entry.meaning.format(what=what))
    named = ("".join(groups) for groups in _PLUGIN.findall(reason))
    return next((BY_PLUGIN[name] for name in named if name in BY_PLUGIN), OTHER._replace(topic=reason))
