"""The file in which a snapshot's records are kept: one line that names the format, then MessagePack."""

from __future__ import annotations

from typing import Any

from msgspec import Raw, Struct, msgpack

from scheduling.errors import InputError
from scheduling.objects.inventory import Inventory
from scheduling.objects.kinds import ANY_KIND

# A field may be added to a record with a default. Any other change needs a new format and a reader for this one.
FORMAT = 1
HEADER = b"unpend snapshot %d\n" % FORMAT
# Records are packed in batches because one long call would hold the GIL and freeze every page.
BATCH = 2000


class _Stored(Struct):
    warnings: list[str]
    batches: list[Raw]


_list: Any = list
_BATCH = msgpack.Decoder(_list[ANY_KIND])


def dump(inventory: Inventory) -> bytes:
    records = list(inventory)
    batches = [Raw(msgpack.encode(records[start : start + BATCH])) for start in range(0, len(records), BATCH)]
    return HEADER + msgpack.encode(_Stored(inventory.warnings, batches))


def load(data: bytes) -> Inventory:
    if not data.startswith(HEADER):
        raise InputError("This snapshot was stored by a newer Unpend. Upgrade to open it.")
    stored = msgpack.decode(memoryview(data)[len(HEADER) :], type=_Stored)
    return Inventory((record for batch in stored.batches for record in _BATCH.decode(batch)), stored.warnings)
