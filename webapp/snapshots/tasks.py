"""Ingest: from an upload to stored records, rows, and a verdict for each pending pod."""

from __future__ import annotations

import logging
import time
from uuid import UUID

from django.db import transaction
from django.db.models import F

from scheduling.diagnosis.cluster import cluster_findings
from scheduling.engine.scheduler import Scheduler
from scheduling.errors import InputError
from scheduling.objects.inventory import Inventory
from scheduling.objects.pod import Pod as PodRecord
from scheduling.report.explanation import Explanation
from scheduling.sources.reader import read
from webapp import push, worker
from webapp.celery import app
from webapp.snapshots import files, opened, rows
from webapp.snapshots.models import Event, Node, Pod, Snapshot

logger = logging.getLogger(__name__)

REPORT_SECONDS = 0.15
MIRROR_BATCH = 2000
MOST_FINDINGS = 200


class Deleted(Exception):
    """The user deleted the snapshot while it was being read."""


class Job:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._step, self._reported = "", 0.0

    def save(self, **fields: object) -> None:
        if not Snapshot.objects.filter(id=self.snapshot.id).update(**fields):
            raise Deleted
        transaction.on_commit(lambda: push.changed(self.snapshot.group))

    def report(self, step: str, percent: float) -> None:
        if step != self._step or time.monotonic() - self._reported > REPORT_SECONDS:
            self._step, self._reported = step, time.monotonic()
            self.save(step=step, percent=int(percent))

    def records(self) -> Inventory:
        if self.snapshot.is_stored:
            return files.load_records(self.snapshot.id)
        self.report("Reading", 0)
        inventory = read(files.uploads(self.snapshot), lambda share: self.report("Reading", 60 * share))
        self.report("Storing", 60)
        files.save_records(self.snapshot.id, inventory)
        self.save(is_stored=True)
        files.erase(files.UPLOADS, self.snapshot.id)
        return inventory

    def run(self) -> None:
        snapshot, inventory = self.snapshot, self.records()
        scheduler = Scheduler(inventory)
        cluster, pending = scheduler.cluster, []
        for number, pod in enumerate(scheduler.pending):
            self.report("Trying each pending pod on every node", 70 + 28 * number / len(scheduler.pending))
            pending.append(rows.pending_pod(snapshot, Explanation(scheduler, pod)))
        nodes, events = list(rows.nodes(snapshot, cluster)), list(rows.events(snapshot, inventory))
        opened.keep(snapshot.id, scheduler)
        with transaction.atomic():
            self.save(
                state=Snapshot.State.READY,
                percent=100,
                taken=rows.storable_time(inventory.now),
                kubernetes=str(scheduler.version or ""),
                warnings=[rows.storable(each) for each in scheduler.warnings],
                findings=[list(map(rows.storable, each)) for each in cluster_findings(cluster)[:MOST_FINDINGS]],
                summary=rows.storable(inventory.provenance.summary),
                message=rows.storable(inventory.lone_message or ""),
                node_count=len(nodes),
                pod_count=len(cluster.pods),
                pending_count=len(pending),
            )
            Node.objects.bulk_create(nodes)
            Pod.objects.bulk_create(pending)
            Event.objects.bulk_create(events)
            worker.enqueue(mirror_pods, str(snapshot.id))


def fail(snapshot: Snapshot, error: str) -> None:
    files.erase(files.UPLOADS, snapshot.id)
    files.erase(files.RECORDS, snapshot.id)
    opened.forget(snapshot.id)
    Snapshot.objects.filter(id=snapshot.id).update(
        state=Snapshot.State.FAILED, error=rows.storable(error), is_stored=False
    )
    push.changed(snapshot.group)


@app.task
def ingest(snapshot_id: str) -> None:
    job = Snapshot.objects.filter(id=snapshot_id)
    # Claimed by a conditional update, so a message that arrives twice does the work once.
    claimed = job.filter(state=Snapshot.State.QUEUED).update(state=Snapshot.State.RUNNING, attempts=F("attempts") + 1)
    if not claimed or (snapshot := job.first()) is None:
        return
    try:
        Job(snapshot).run()
    except (InputError, Deleted) as error:
        fail(snapshot, str(error))
    except Exception:
        logger.exception("Could not ingest snapshot %s", snapshot_id)
        fail(
            snapshot,
            f"Unpend failed on {snapshot.name}. That is a bug in Unpend, and the server's log has the details.",
        )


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
        done = snapshot.pods.filter(pending=False).count()
        Pod.objects.bulk_create(
            rows.plain_pod(snapshot, pod, scheduler.inventory) for pod in others[done : done + MIRROR_BATCH]
        )
        if done + MIRROR_BATCH < len(others):
            worker.enqueue(mirror_pods, snapshot_id)
        else:
            unmirrored.update(is_mirrored=True)
