"""What a file's place in a bundle, or a key of an export, says about objects that do not name their kind."""

from __future__ import annotations

import re
from pathlib import PurePosixPath

_PLURALS = {
    "nodes": "Node", "pods": "Pod", "namespaces": "Namespace", "events": "Event", "services": "Service",
    "pvs": "PersistentVolume", "persistentvolumes": "PersistentVolume",
    "pvcs": "PersistentVolumeClaim", "persistentvolumeclaims": "PersistentVolumeClaim",
    "storageclasses": "StorageClass", "priorityclasses": "PriorityClass", "limitranges": "LimitRange",
    "poddisruptionbudgets": "PodDisruptionBudget", "volumeattachments": "VolumeAttachment",
    "deployments": "Deployment", "replicasets": "ReplicaSet", "statefulsets": "StatefulSet",
    "daemonsets": "DaemonSet", "jobs": "Job", "cronjobs": "CronJob",
}  # fmt: skip
_DATA = re.compile(r"\.(json|ya?ml)$", re.I)
_STRUCTURED = re.compile(r"\A\s*(\[\s*)?\{|^(- )?(apiVersion|kind|items):", re.M)


def kind_named(plural: str) -> str:
    return _PLURALS.get(plural.lower().replace("-", ""), "")


def kind_at(path: str) -> str:
    """As in `nodes.json` and `pods/NAMESPACE.json`."""
    place = PurePosixPath(path)
    if "custom-resources" in place.parts:
        return ""
    per_namespace = place.parent.parent.name == "cluster-resources"
    return kind_named(place.parent.name if per_namespace else place.stem)


def is_data(path: str, head: str) -> bool:
    """Whether a file in a bundle is meant to hold objects, so that failing to read it deserves a warning."""
    return bool(_DATA.search(path) or _STRUCTURED.search(head))
