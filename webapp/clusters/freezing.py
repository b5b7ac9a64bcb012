"""A live cluster moves, so what is shared or simulated is a snapshot of it."""

from __future__ import annotations

from django.utils import timezone

from scheduling.live.resources import listing
from scheduling.objects.provenance import Provenance
from webapp.clusters import current
from webapp.snapshots import files, tasks
from webapp.snapshots.intake import tidy_name
from webapp.snapshots.models import NAME_LENGTH, Snapshot


def frozen(snapshot: Snapshot) -> Snapshot:
    """A snapshot that does not move is its own."""
    if not snapshot.is_live:
        return snapshot
    inventory = current.latest(snapshot.id).inventory
    taken = (snapshot.cluster.trouble and snapshot.cluster.true_at) or timezone.now()
    inventory = inventory.changed([listing(inventory.listing.unlisted, taken)])
    inventory.provenance = Provenance({kind: n for kind, n in inventory.counts.items() if n})
    name = tidy_name(f"{snapshot.name[: NAME_LENGTH - 30]} at {taken:%H:%M:%S} UTC")
    copy = Snapshot(name=name, source=snapshot, is_stored=True)
    files.save_records(copy.id, inventory)
    copy.save()
    tasks.ingest(str(copy.id))
    copy.refresh_from_db()
    return copy
