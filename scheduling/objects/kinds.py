"""The kinds that are read. Every other kind, Secrets and ConfigMaps among them, is skipped undecoded."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import Any

from scheduling.objects import classes, devices, storage, workloads
from scheduling.objects.config import KubeSchedulerConfiguration, Listing, Policy, ServerVersion
from scheduling.objects.events import Event
from scheduling.objects.meta import Namespace, Object
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod

# Each with its name for `kubectl get`.
RESOURCES: dict[type[Object], str] = {
    Node: "nodes",
    Pod: "pods",
    Namespace: "ns",
    Event: "events",
    storage.PersistentVolumeClaim: "pvc",
    storage.PersistentVolume: "pv",
    storage.StorageClass: "sc",
    storage.CSINode: "csinodes",
    storage.CSIDriver: "csidrivers",
    storage.CSIStorageCapacity: "csistoragecapacities",
    storage.VolumeAttachment: "volumeattachments",
    workloads.PodDisruptionBudget: "pdb",
    workloads.Service: "svc",
    workloads.ReplicationController: "rc",
    workloads.ReplicaSet: "rs",
    workloads.StatefulSet: "sts",
    workloads.Deployment: "deploy",
    workloads.DaemonSet: "ds",
    workloads.Job: "jobs",
    workloads.CronJob: "cj",
    classes.PriorityClass: "pc",
    classes.RuntimeClass: "runtimeclasses",
    classes.LimitRange: "limits",
    devices.DeviceClass: "deviceclasses",
    devices.ResourceSlice: "resourceslices",
    devices.ResourceClaim: "resourceclaims",
    devices.ResourceClaimTemplate: "resourceclaimtemplates",
}
# These are not objects of the API server, and have no name.
CONFIGURATION: tuple[type[Object], ...] = (KubeSchedulerConfiguration, Policy, ServerVersion, Listing)
KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in (*RESOURCES, *CONFIGURATION)}
ANY_KIND: Any = reduce(or_, KINDS.values())


def kubectl_get(*kinds: type[Object]) -> str:
    return f"kubectl get {','.join(RESOURCES[kind] for kind in kinds)} -A -o json"


# Without the device kinds: kubectl refuses the whole command on a cluster that does not serve one.
SNAPSHOT_COMMAND = f"{kubectl_get(*(kind for kind in RESOURCES if kind.GROUPS != devices.RESOURCE))} > cluster.json"
DEVICE_KINDS = frozenset(kind.__name__ for kind in RESOURCES if kind.GROUPS == devices.RESOURCE)
