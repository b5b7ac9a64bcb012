"""The nodes of a cluster as columns."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from scheduling.index.arrays import NOWHERE, Ints, Mask, ints
from scheduling.index.labels import LabelIndex
from scheduling.objects.node import Node, Taint
from scheduling.objects.pod import Pod, Toleration
from scheduling.objects.quantity import units
from scheduling.objects.selectors import NodeSelector, NodeSelectorTerm, equalities


def _timeless(node: Node) -> tuple[Taint, ...]:
    return tuple(Taint(each.key, each.value, each.effect) for each in node.spec.taints)


class NodeTable:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.records = sorted(nodes, key=lambda node: node.name)
        self.names = [node.name for node in self.records]
        self.number = {name: number for number, name in enumerate(self.names)}
        self.labels = LabelIndex(self.records)
        self._allocatable: dict[str, Ints] = {}
        self._untolerated: dict[tuple[Toleration, ...], dict[Taint, Mask]] = {}

    def retainted(self, records: Iterable[Node]) -> NodeTable:
        """With new records for nodes whose labels, resources and images stay the same."""
        table = NodeTable(())
        table.records, table.names, table.number = list(self.records), self.names, self.number
        table.labels, table._allocatable, table.images = self.labels, self._allocatable, self.images
        (sets, codes), table.cordoned = self.taint_sets, self.cordoned.copy()
        sets, codes = table.taint_sets = list(sets), codes.copy()
        for node in records:
            number, taints = self.number[node.name], _timeless(node)
            sets += [taints] * (taints not in sets)
            table.records[number], table.cordoned[number] = node, node.spec.unschedulable
            codes[number] = sets.index(taints)
        return table

    def __len__(self) -> int:
        return len(self.records)

    def none(self) -> Mask:
        return np.zeros(len(self.records), bool)

    def every(self) -> Mask:
        return np.ones(len(self.records), bool)

    def named(self, names: Iterable[str]) -> Mask:
        mask = self.none()
        mask[[self.number[name] for name in names if name in self.number]] = True
        return mask

    def names_of(self, mask: Mask) -> list[str]:
        return [self.names[number] for number in np.flatnonzero(mask).tolist()]

    def allocatable(self, resource: str) -> Ints:
        if resource not in self._allocatable:
            amounts = [units(resource, node.allocatable.get(resource, "0")) for node in self.records]
            self._allocatable[resource] = ints(amounts)
        return self._allocatable[resource]

    @cached_property
    def cordoned(self) -> Mask:
        return np.array([node.spec.unschedulable for node in self.records], bool)

    @cached_property
    def troubled(self) -> Mask:
        return np.array([bool(node.troubles) for node in self.records], bool)

    @cached_property
    def control_plane(self) -> Mask:
        roles = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
        marked = (
            any(key in roles for key in (*node.labels, *(t.key for t in node.spec.taints))) for node in self.records
        )
        return np.fromiter(marked, bool, len(self))

    @cached_property
    def taint_sets(self) -> tuple[list[tuple[Taint, ...]], Ints]:
        """The distinct lists of taints, of which there are few, and which one each node has."""
        distinct: dict[tuple[Taint, ...], int] = {}
        codes = ints([distinct.setdefault(taints, len(distinct)) for taints in map(_timeless, self.records)])
        return list(distinct), codes

    def untolerated(self, pod: Pod) -> dict[Taint, Mask]:
        """The nodes that turn the pod away, under the first taint of theirs that does."""
        tolerations = pod.spec.tolerations
        if tolerations not in self._untolerated:
            sets, codes = self.taint_sets
            firsts: dict[Taint, int] = {}
            found = (next((t for t in taints if t.forbids and not pod.tolerates(t)), None) for taints in sets)
            first = ints([firsts.setdefault(taint, len(firsts)) if taint else NOWHERE for taint in found])[codes]
            self._untolerated[tolerations] = {taint: first == code for taint, code in firsts.items()}
        return self._untolerated[tolerations]

    def tolerated(self, pod: Pod) -> Mask:
        mask = self.every()
        for nodes in self.untolerated(pod).values():
            mask &= ~nodes
        return mask

    def matching_term(self, term: NodeSelectorTerm, *, fields: bool = True) -> Mask:
        if term.fault():
            return self.none()
        mask = self.labels.select(term.match_expressions)
        for requirement in term.match_fields if fields else ():
            # The name is a node's only field. Any other reads as empty.
            if requirement.key == "metadata.name":
                named = self.named(requirement.values)
                mask &= named if requirement.operator == "In" else ~named
            else:
                mask &= requirement.accepts("")
        return mask

    def matching(self, selector: NodeSelector | None, *, fields: bool = True) -> Mask:
        if selector is None:
            return self.every()
        mask = self.none()
        for term in selector.node_selector_terms:
            mask |= self.matching_term(term, fields=fields)
        return mask

    def selected_by(self, pod: Pod) -> Mask:
        """The nodes that meet the pod's node selector and its required node affinity."""
        selected = self.labels.select(equalities(pod.spec.node_selector or {}))
        return selected & self.matching(pod.spec.affinity.node_affinity.required)

    @cached_property
    def images(self) -> dict[str, tuple[int, list[int]]]:
        """For each image name: its size, and the nodes that have it."""
        found: dict[str, tuple[int, list[int]]] = {}
        for number, node in enumerate(self.records):
            for name, size in {name: image.size_bytes for image in node.status.images for name in image.names}.items():
                found.setdefault(name, (size, []))[1].append(number)
        return found
