"""Snapshots made from others: a live cluster frozen, and any cluster anonymised."""

from __future__ import annotations

from django.contrib.auth.models import User
from django.utils import timezone

from scheduling.anonymity.anonymise import anonymise
from scheduling.live.resources import listing
from scheduling.objects.inventory import Inventory
from scheduling.objects.provenance import Provenance
from webapp.clusters import current
from webapp.snapshots import files, opened, tasks
from webapp.snapshots.intake import tidy_name
from webapp.snapshots.models import NAME_LENGTH, Snapshot


def records_of(snapshot: Snapshot) -> Inventory:
    """As they were given, without what manifests would add."""
    if not snapshot.is_live:
        return opened.scheduler(snapshot.id).given
    inventory = current.latest(snapshot.id).inventory
    taken = (snapshot.cluster.trouble and snapshot.cluster.true_at) or timezone.now()
    inventory = inventory.changed([listing(inventory.listing.unlisted, taken)])
    inventory.provenance = Provenance({kind: count for kind, count in inventory.counts.items() if count})
    return inventory


def _stored(copy: Snapshot, inventory: Inventory) -> Snapshot:
    files.save_records(copy.id, inventory)
    copy.is_stored = True
    copy.save()
    tasks.ingest(str(copy.id))
    copy.refresh_from_db()
    return copy


def frozen(snapshot: Snapshot, owner: User | None) -> Snapshot:
    """A live cluster moves, so what is shared or simulated is a copy. A snapshot that does not move is its own."""
    if not snapshot.is_live:
        return snapshot
    inventory = records_of(snapshot)
    name = tidy_name(
        f"{snapshot.name[: NAME_LENGTH - 30]} at {inventory.listing.metadata.creation_timestamp:%H:%M:%S} UTC"
    )
    return _stored(Snapshot(name=name, source=snapshot, owner=owner), inventory)


def anonymised(snapshot: Snapshot, owner: User | None, pod: str = "") -> tuple[Snapshot, str]:
    """Also returns what the pod is called there."""
    found = anonymise(records_of(snapshot))
    name = f"Anonymised on {timezone.now():%-d %b at %H:%M} UTC"
    return _stored(
        Snapshot(name=name, source=snapshot, owner=owner, is_anonymised=True), found.inventory
    ), found.pods.get(pod, pod and "?")
