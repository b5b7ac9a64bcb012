"""Rewrites each string of a record as its field calls for. A field that is not named here holds a name."""

from __future__ import annotations

import hashlib
import re
from typing import Any

from msgspec import Struct, structs

from scheduling.anonymity import vocabulary
from scheduling.anonymity.pseudonyms import PIECE, Pseudonyms
from scheduling.objects.config import Listing, PluginChoice, PluginConfig
from scheduling.objects.kinds import KINDS
from scheduling.objects.meta import Origin
from scheduling.objects.selectors import Requirement

# Fields with one of a few values that the API defines.
CONSTANTS = frozenset({
    "operator", "effect", "phase", "status", "type", "reason", "protocol", "restart_policy", "preemption_policy",
    "when_unsatisfiable", "node_affinity_policy", "node_taints_policy", "access_modes", "volume_mode",
    "allocation_mode", "volume_binding_mode", "completion_mode", "pod_management_policy",
    "unhealthy_pod_eviction_policy", "defaulting_type", "bind_completed", "default_class", "helm_hook", "lacking",
})  # fmt: skip
AMOUNTS = frozenset({
    "requests", "limits", "capacity", "allocatable", "requested", "overhead", "pod_fixed", "min", "max", "default",
    "default_request", "allocated_resources", "maximum_volume_size",
})  # fmt: skip
PROSE = frozenset({"message", "note", "notes", "refusal", "tolerations", "taints", "affinity"})
LABELS = frozenset({"labels", "match_labels", "node_selector", "selector"})
_RESOURCE = re.compile(r"cpu|memory|pods|(ephemeral-)?storage|hugepages-\w+|attachable-volumes-[\w-]+")
_VERSION = re.compile(r"v?\d+\.\d+(\.\d+)?|containerd|docker|cri-o")
_API = re.compile(r"((apps|batch|policy|extensions|unpend|[a-z.]+\.k8s\.io)/)?v\d\w*")
_NAME_IN_PROSE = re.compile(r"""\{[^{}]*\}|"[^"]*"|(?:[\w./@-]|:(?=[\w:]))*\w""")
_CEL = re.compile(
    r"""(?:quantity|semver)\([^()]*\)|device\.\w+|"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|\b([A-Za-z_]\w*)\b(?!\s*\()"""
)
CEL_WORDS = frozenset({"device", "cel", "true", "false", "null", "in"})
LONGEST_LABEL = 63


class Rewriter:
    def __init__(self, pseudonyms: Pseudonyms) -> None:
        self._name = pseudonyms.name

    def record(self, value: Any, field: str = "", parent: object = None) -> Any:
        match value:
            case Listing() | Origin():
                return value
            case Struct():
                changed = {
                    name: self.record(each, name, value)
                    for name in value.__struct_fields__
                    if (each := getattr(value, name)) and isinstance(each, str | tuple | dict | Struct)
                }
                return structs.replace(value, **changed)
            case tuple():
                return tuple(self.record(each, field, parent) for each in value)
            case dict():
                return {self._key(key, field, each): self.record(each, field, value) for key, each in value.items()}
            case str():
                return self._text(value, field, parent)
        return value

    def _key(self, key: str, field: str, value: object) -> str:
        if field == "plugins":
            return key
        return self._resource(key) if field in AMOUNTS and isinstance(value, str) else self._label(key)

    def _resource(self, name: str) -> str:
        return name if _RESOURCE.fullmatch(name) else self._name(name)

    def _label(self, text: str) -> str:
        """A pseudonym must be valid where its original is, and only there."""
        prefix, slash, name = self._name(text).rpartition("/")
        if Requirement(text if slash else "key", "In", ("" if slash else text,)).fault():
            return f"{prefix}{slash}{name}!"
        if len(name) > LONGEST_LABEL:
            name = name[:50] + hashlib.sha256(name.encode()).hexdigest()[:12]
        return prefix + slash + name

    def _text(self, text: str, field: str, parent: object) -> str:
        kind = type(parent).__name__
        if field in AMOUNTS or (kind, field) in (("DeviceCapacity", "value"), ("Attribute", "version")):
            return text
        if field in CONSTANTS and re.fullmatch("[A-Za-z]+", text):
            return text
        if field in PROSE:
            return self.prose(text)
        if (
            field in LABELS
            or field in ("key", "value", "values", "topology_key", "topology_keys")
            or "label_keys" in field
        ):
            return self._label(text) if kind != "Annotations" else self._names_in(text)
        match field:
            case "name" if isinstance(parent, PluginChoice | PluginConfig) and text in vocabulary.PLUGIN_NAMES:
                return text
            case "name" if kind in ("ResourceWeight", "ManagedResource"):
                return self._resource(text)
            case "kind" | "api_version" if text in KINDS or _API.fullmatch(text):
                return text
            case "kubelet_version" | "git_version" | "container_runtime_version":
                return found[0] if (found := _VERSION.match(text)) else self._name(text)
            case "migrated_plugins" | "openshift_node_selector":
                return self._names_in(text)
            case "expression":
                return _CEL.sub(self._in_cel, text)
        return self._name(text)

    def _names_in(self, text: str) -> str:
        return re.sub(r"[^\s,=:{}\[\]\"]+", lambda match: self._name(match[0]), text)

    def _in_cel(self, match: re.Match[str]) -> str:
        if (literal := match[1] or match[2]) is not None:
            return match[0][0] + self._name(literal) + match[0][0]
        return self._name(match[3]) if match[3] and match[3] not in CEL_WORDS else match[0]

    def prose(self, text: str) -> str:
        return _NAME_IN_PROSE.sub(self._in_prose, text)

    def _in_prose(self, match: re.Match[str]) -> str:
        token = match[0]
        if token.startswith(("{", '"')):
            return self._names_in(token)
        words = [each[0] for each in PIECE.finditer(token)]
        is_count = re.fullmatch(r"\d{1,4}(/\d{1,4})?|\d{1,5}(m|[KMGT]i?)", token)
        is_plain = len(words) == 1 and words[0].lower() in vocabulary.PROSE
        is_own = token in (
            "anti-affinity",
            "scale-up",
            "in-use",
            "non-existent",
            "scheduler-enforced",
            "affinity/selector",
        )
        return token if is_count or is_plain or is_own or _RESOURCE.fullmatch(token) else self._name(token)
