"""The file in which a snapshot's records are kept.

Its first line names the format. Each further line is JSON: the provenance, then arrays of records.
"""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import Any

from msgspec import json
from msgspec.structs import replace

from scheduling.errors import InputError
from scheduling.live.resources import api_version
from scheduling.objects.inventory import Inventory
from scheduling.objects.kinds import ANY_KIND, RESOURCES
from scheduling.objects.meta import Object
from scheduling.objects.provenance import Provenance

# A field may be added to a record with a default. Any other change needs a new format and a reader for this one.
FORMAT = 1
HEADER = b"unpend snapshot %d\n" % FORMAT
# Records come in batches because one long call would hold the GIL and freeze every page.
BATCH = 2000

_list: Any = list
_BATCH = json.Decoder(_list[ANY_KIND])


def dump(inventory: Inventory) -> bytes:
    records = list(inventory)
    batches = (records[start : start + BATCH] for start in range(0, len(records), BATCH))
    return HEADER + b"\n".join(map(json.encode, (inventory.provenance, *batches)))


def load(data: bytes) -> Inventory:
    lines = io.BytesIO(data)
    if lines.readline() != HEADER:
        raise InputError("This snapshot was stored by a newer Unpend. Upgrade to open it.")
    provenance = json.decode(lines.readline(), type=Provenance)
    return Inventory((record for line in lines for record in _BATCH.decode(line)), provenance)


def as_list(records: Iterable[Object]) -> bytes:
    """A file as `kubectl get -o json` writes one, with an object on each line."""

    def line(record: Object) -> bytes:
        kind = type(record)
        return json.encode(replace(record, api_version=api_version(kind)) if kind in RESOURCES else record)

    return b'{"apiVersion":"v1","items":[\n%s\n],"kind":"List"}\n' % b",\n".join(map(line, records))
