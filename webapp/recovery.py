"""Picks up what a stopped server left unfinished."""

from __future__ import annotations

from pathlib import Path

from django.conf import settings

from webapp import worker
from webapp.simulations.tasks import carry_out
from webapp.snapshots import files, jobs, tasks
from webapp.snapshots.models import Snapshot

# An input that kills the server, by exhausting its memory say, must not do so at every start.
MOST_ATTEMPTS = 2


def recover() -> None:
    """Call it before serving, and only while no other process works on this data."""
    unfinished = Snapshot.objects.unsettled()
    for snapshot in unfinished.filter(attempts__gte=MOST_ATTEMPTS):
        doing = "running this. Start" if snapshot.parent_id else f"reading {snapshot.name}. Upload"
        jobs.fail(snapshot, f"The server stopped twice while it was {doing} it again.")
    _erase_leftovers(files.UPLOADS, {str(each.id) for each in unfinished.filter(is_stored=False)})
    _erase_leftovers(files.RECORDS, {str(each.id) for each in Snapshot.objects.filter(is_stored=True)})
    _erase_leftovers(files.ANSWERS, {str(each.id) for each in Snapshot.objects.filter(state=Snapshot.State.READY)})
    for path in Path(settings.FILE_UPLOAD_TEMP_DIR).iterdir():
        path.unlink()
    unfinished.update(state=Snapshot.State.QUEUED)
    for snapshot in unfinished.order_by("created"):
        worker.enqueue(carry_out if snapshot.parent_id else tasks.ingest, str(snapshot.id))
    for snapshot in Snapshot.objects.filter(state=Snapshot.State.READY, is_mirrored=False, is_live=False):
        worker.enqueue(tasks.mirror_pods, str(snapshot.id))


def _erase_leftovers(folder: str, needed: set[str]) -> None:
    for snapshot_id in files.owners(folder) - needed:
        files.erase(folder, snapshot_id)
