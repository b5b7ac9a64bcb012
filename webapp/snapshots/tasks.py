"""Ingest: from an upload to stored records, rows, and a verdict for each pending pod."""

from __future__ import annotations

from uuid import UUID

from django.db import transaction
from django.utils import timezone

from scheduling.engine.scheduler import Scheduler
from scheduling.objects.events import Event as EventRecord
from scheduling.objects.inventory import Inventory
from scheduling.objects.pod import Pod as PodRecord
from scheduling.report.replicas import explanations
from scheduling.sources.reader import read
from webapp import worker
from webapp.celery import app
from webapp.snapshots import files, opened, rows
from webapp.snapshots.jobs import Job, work_on
from webapp.snapshots.models import Event, Node, Pod, Snapshot

MIRROR_BATCH = 2000


def _records(job: Job) -> Inventory:
    snapshot = job.snapshot
    if snapshot.is_stored:
        files.erase(files.UPLOADS, snapshot.id)
        return files.load_records(snapshot.id)
    inventory = read(files.uploads(snapshot), lambda share: job.report("Reading", 60 * share))
    job.report("Storing", 60)
    files.save_records(snapshot.id, inventory)
    job.save(is_stored=True)
    files.erase(files.UPLOADS, snapshot.id)
    return inventory


def publish(job: Job, inventory: Inventory, percent: int) -> None:
    """From stored records to a snapshot that is ready. `percent` is where the progress bar stands."""
    snapshot, scheduler = job.snapshot, Scheduler(inventory)
    cluster, pending = scheduler.cluster, []
    for number, explanation in enumerate(explanations(scheduler, scheduler.pending)):
        job.report("Trying each pending pod on every node", percent + (98 - percent) * number / len(scheduler.pending))
        pending.append(rows.pending_pod(snapshot, explanation))
    nodes, fields = [rows.node_row(snapshot, each) for each in rows.node_states(cluster)], rows.summary(scheduler)
    events = [rows.event(snapshot, each) for each in inventory.of(EventRecord).values()]
    opened.keep(snapshot.id, scheduler)
    with transaction.atomic():
        job.save(**fields)
        Node.objects.bulk_create(nodes)
        Pod.objects.bulk_create(pending)
        Event.objects.bulk_create(events)
        worker.enqueue(mirror_pods, str(snapshot.id))


@app.task
def ingest(snapshot_id: str) -> None:
    work_on(snapshot_id, lambda job: publish(job, _records(job), 70))


@app.task
def mirror_pods(snapshot_id: str) -> None:
    """One batch of the pods that are not pending. Only search needs them, so uploads may come in between."""
    unmirrored = Snapshot.objects.filter(id=snapshot_id, state=Snapshot.State.READY, is_mirrored=False)
    if not unmirrored.exists():
        return
    scheduler = opened.scheduler(UUID(snapshot_id))
    pending = {pod.key for pod in scheduler.pending}
    others = [pod for key, pod in scheduler.inventory.of(PodRecord).items() if key not in pending]
    with transaction.atomic():
        if (snapshot := unmirrored.select_for_update().first()) is None:
            return
        done = snapshot.pods_where(pending=False).count()
        Pod.objects.bulk_create(
            rows.plain_pod(snapshot, pod, scheduler.inventory) for pod in others[done : done + MIRROR_BATCH]
        )
        if done + MIRROR_BATCH < len(others):
            unmirrored.update(touched=timezone.now())
            worker.enqueue(mirror_pods, snapshot_id)
        else:
            unmirrored.update(is_mirrored=True)
