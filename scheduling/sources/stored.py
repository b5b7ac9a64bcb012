"""The file in which a snapshot's records are kept.

Its first line names the format. Each further line is JSON: the provenance and the newest time, then batches of records.
A batch of pods is an object of `columns`, and any other an array.
"""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, groupby, islice
from typing import Any

from msgspec import json
from msgspec.structs import replace

from scheduling.errors import InputError
from scheduling.live.resources import api_version
from scheduling.objects.inventory import Inventory
from scheduling.objects.kinds import ANY_KIND, RESOURCES
from scheduling.objects.meta import Object
from scheduling.objects.pod import Pod
from scheduling.objects.provenance import Provenance
from scheduling.sources import columns

# A field may be added to a record with a default. Any other change needs a new format and a reader for this one.
FORMAT = 1
HEADER = b"unpend snapshot %d\n" % FORMAT
# Records come in batches because one long call would hold the GIL and freeze every page.
BATCH = 2000

_list: Any = list
_BATCH = json.Decoder(_list[ANY_KIND] | columns.Batch)


def _batches(inventory: Inventory) -> Iterator[list[Any] | columns.Batch]:
    writer = columns.Writer()
    for kind, group in groupby(inventory, type):
        while batch := list[Any](islice(group, BATCH)):
            yield writer.batch(batch) if kind is Pod else batch


def dump(inventory: Inventory) -> bytes:
    return HEADER + b"\n".join(map(json.encode, chain([(inventory.provenance, inventory.now)], _batches(inventory))))


def load(data: bytes) -> Inventory:
    lines, reader = io.BytesIO(data), columns.Reader()
    if lines.readline() != HEADER:
        raise InputError("This snapshot was stored by a newer Unpend. Upgrade to open it.")
    provenance, now = json.decode(lines.readline(), type=tuple[Provenance, datetime | None])
    batches = (each if isinstance(each, list) else reader.pods(each) for each in map(_BATCH.decode, lines))
    inventory = Inventory(chain.from_iterable(batches), provenance)
    inventory.now = now
    return inventory


def as_list(records: Iterable[Object]) -> bytes:
    """A file as `kubectl get -o json` writes one, with an object on each line."""

    def line(record: Object) -> bytes:
        kind = type(record)
        return json.encode(replace(record, api_version=api_version(kind)) if kind in RESOURCES else record)

    return b'{"apiVersion":"v1","items":[\n%s\n],"kind":"List"}\n' % b",\n".join(map(line, records))
