"""Anonymises a cluster, and checks that no verdict has changed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import json

from scheduling.anonymity.pseudonyms import PIECE, Pseudonyms
from scheduling.anonymity.rewriting import Rewriter
from scheduling.engine.scheduler import Scheduler
from scheduling.errors import InputError
from scheduling.objects.devices import DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice
from scheduling.objects.inventory import Inventory
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod
from scheduling.objects.provenance import Provenance

_TEXT_FUNCTION = re.compile(r"\.(startsWith|endsWith|contains|matches|lowerAscii|upperAscii|size)\(")


class Anonymised(NamedTuple):
    inventory: Inventory
    # What each pod is now called.
    pods: dict[str, str]


def _needed_words(inventory: Inventory) -> Iterator[str]:
    """Values that rules look inside: numbers that are compared, and attributes that CEL takes apart."""
    compared = set()
    for record in inventory:
        if b'"Gt"' in (data := json.encode(record)) or b'"Lt"' in data:
            for key, bound in re.findall(r'"key":"([^"]*)","operator":"[GL]t","values":\["([^"]*)"', data.decode()):
                compared.add(key)
                yield from re.findall(r"\d+", bound)
    for node in inventory.of(Node).values():
        yield from (each for key in compared for each in re.findall(r"^[+-]?(\d+)$", node.labels.get(key, "")))
    selecting = (
        each for kind in (DeviceClass, ResourceClaim, ResourceClaimTemplate) for each in inventory.of(kind).values()
    )
    expressions = (
        text
        for each in selecting
        for text in re.findall(r'"expression":"((?:[^"\\]|\\.)*)"', json.encode(each).decode())
    )
    taken_apart = " ".join(filter(_TEXT_FUNCTION.search, expressions))
    # Not the literals that only look a driver's attributes up.
    literals = re.findall(r"""\[\s*\\?["'][^\]]*\]|\\?["']([^"']*)["']""", taken_apart)
    yield from (each[0] for each in PIECE.finditer(" ".join(literals)))
    for device in (
        device for each in inventory.of(ResourceSlice).values() if taken_apart for device in each.spec.devices
    ):
        for name, attribute in device.attributes.items():
            if name.rpartition("/")[2] in taken_apart:
                yield from (each[0] for each in PIECE.finditer(attribute.string or ""))


def anonymise(inventory: Inventory) -> Anonymised:
    pseudonyms = Pseudonyms()
    pseudonyms.kept.update(_needed_words(inventory))
    rewriter, known = Rewriter(pseudonyms), inventory.provenance
    for record in inventory:
        rewriter.record(record)
    pseudonyms.assign()
    # Warnings name files, and the kinds that were skipped may be the owner's own.
    partial = known.partial and "the input has the pods of only some namespaces"
    result = Inventory(map(rewriter.record, inventory), Provenance(known.read, partial=partial))
    before, after = Scheduler(inventory), Scheduler(result)
    pairs = list(zip(before.pending, after.pending, strict=False))
    if len(before.pending) != len(after.pending) or len(result) != len(inventory):
        raise InputError("The cluster cannot be anonymised without changing which pods are pending.")
    for old, new in pairs:
        if before.decide(old).verdict is not after.decide(new).verdict:
            raise InputError(f"The cluster cannot be anonymised without changing the verdict on {old.key}.")
    pairs += zip(inventory.of(Pod).values(), result.of(Pod).values(), strict=True)
    return Anonymised(result, {old.key: new.key for old, new in pairs})
