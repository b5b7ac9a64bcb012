"""A scenario as the fields of a form. What was typed is kept as it is, valid or not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from scheduling.simulation import steps
from scheduling.simulation.scenario import as_documents, to_yaml
from scheduling.sources import limits

Typed = dict[str, Any]


class Look(NamedTuple):
    label: str
    widget: str = "text"
    placeholder: str = ""
    suggestions: str = ""


NODES = "worker-1, or pool=spot"
LOOKS = {
    "nodes": Look("Nodes", placeholder=NODES, suggestions="nodes"),
    "zones": Look("Zones", suggestions="zones"),
    "add-nodes.like": Look("Like", placeholder=NODES, suggestions="nodes"),
    "add-nodes.labels": Look("Other labels (optional)", placeholder="key=value"),
    "like": Look("Like", placeholder="A pod or a workload", suggestions="subjects"),
    "count": Look("How many", "number"),
    "labels": Look("Labels", placeholder="key=value to set, key- to remove"),
    "taints": Look("Taints", placeholder="key=value:NoSchedule, or key- to remove"),
    "workload": Look("Workload", placeholder="namespace/name", suggestions="workloads"),
    "replicas": Look("Replicas", "number"),
    "manifests": Look("Manifests", "textarea", "YAML or JSON"),
    "force": Look("Replace claims and volumes that exist", "checkbox"),
    "pod": Look("Pod", placeholder="namespace/name", suggestions="pods"),
    "patch": Look("Patch", "textarea", "spec:\n  nodeSelector:\n    pool: spot"),
    "siblings": Look("Change its whole workload", "checkbox"),
    "replace": Look("Its controller replaces it", "checkbox"),
    "name": Look("Profile", placeholder="MostAllocated", suggestions="profiles"),
    "settle": Look("Schedule before the next step", "checkbox"),
}


class Field(NamedTuple):
    name: str
    look: Look
    value: Any


def _fields(do: str) -> list[tuple[str, Look, Any]]:
    def look(name: str) -> Look:
        return LOOKS.get(f"{do}.{name}") or LOOKS[name]

    infos = msgspec.structs.fields(steps.STEPS[do])
    return [(each.name, look(each.name), each.default if isinstance(each.default, int) else "") for each in infos]


def fresh(do: str, given: Mapping[str, Any]) -> Typed:
    return {"do": do} | {name: given.get(name, default) for name, _, default in _fields(do)}


def submitted(data: Mapping[str, Any]) -> list[Typed]:
    found: list[Typed] = []
    while (do := data.get(f"{len(found)}-do")) in steps.STEPS and len(found) <= limits.SCENARIO_STEPS.value:
        names = ((name, f"{len(found)}-{name}", look.widget == "checkbox") for name, look, _ in _fields(do))
        found.append({"do": do} | {name: key in data if is_box else data.get(key, "") for name, key, is_box in names})
    return found


def filled_in(scenario: Sequence[steps.Step]) -> list[Typed]:
    def text(name: str, value: Any) -> Any:
        if name == "manifests":
            return "---\n".join(map(to_yaml, value))
        return to_yaml(value) if name == "patch" else " ".join(value) if isinstance(value, list) else value

    return [
        fresh(each["do"], {name: text(name, value) for name, value in each.items()}) for each in as_documents(scenario)
    ]


def shown(typed: Sequence[Typed]) -> list[tuple[str, str, list[Field]]]:
    return [
        (
            each["do"],
            steps.STEPS[each["do"]].TITLE,
            [Field(f"{number}-{name}", look, each[name]) for name, look, _ in _fields(each["do"])],
        )
        for number, each in enumerate(typed)
    ]
