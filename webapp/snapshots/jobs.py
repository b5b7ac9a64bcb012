"""A snapshot's row as a job: claiming it, reporting on it, and failing it."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable

from django.db import transaction
from django.db.models import F
from django.utils.text import Truncator

from scheduling.errors import InputError
from webapp import push
from webapp.snapshots import files, opened, rows
from webapp.snapshots.models import STEP_LENGTH, Snapshot

logger = logging.getLogger(__name__)

REPORT_SECONDS = 0.15


class Withdrawn(Exception):
    """The user deleted or cancelled it."""


class Job:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._reported = -REPORT_SECONDS

    def save(self, **fields: object) -> None:
        if not Snapshot.objects.filter(id=self.snapshot.id, state=Snapshot.State.RUNNING).update(**fields):
            raise Withdrawn
        transaction.on_commit(lambda: push.changed(self.snapshot.group))

    def report(self, step: str, percent: float) -> None:
        if time.monotonic() - self._reported > REPORT_SECONDS:
            self._reported = time.monotonic()
            self.save(step=Truncator(rows.storable(step)).chars(STEP_LENGTH)[:STEP_LENGTH], percent=int(percent))


def fail(snapshot: Snapshot, error: str) -> None:
    files.erase_all(snapshot.id)
    opened.forget(snapshot.id)
    Snapshot.objects.unsettled().filter(id=snapshot.id).update(state=Snapshot.State.FAILED, error=rows.storable(error))
    Snapshot.objects.filter(id=snapshot.id).update(is_stored=False)
    push.changed(snapshot.group)


def work_on(snapshot_id: str, work: Callable[[Job], None]) -> None:
    job = Snapshot.objects.filter(id=snapshot_id)
    # Claimed by a conditional update, so a message that arrives twice does the work once.
    claimed = job.filter(state=Snapshot.State.QUEUED).update(state=Snapshot.State.RUNNING, attempts=F("attempts") + 1)
    if not claimed or (snapshot := job.first()) is None:
        return
    try:
        work(Job(snapshot))
    except (InputError, Withdrawn) as error:
        fail(snapshot, str(error))
    except Exception:
        if job.exists():
            logger.exception("Could not finish snapshot %s", snapshot_id)
        fail(
            snapshot,
            f"Unpend failed on {snapshot.name}. That is a bug in Unpend, and the server's log has the details.",
        )
