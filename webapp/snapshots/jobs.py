"""A snapshot's row as a job: claiming it, reporting on it, and failing it."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F
from django.utils import timezone
from django.utils.text import Truncator

from scheduling.errors import InputError
from webapp import push
from webapp.operations.models import TaskTime
from webapp.snapshots import files, opened, rows
from webapp.snapshots.models import STEP_LENGTH, Snapshot

logger = logging.getLogger(__name__)

REPORT_SECONDS = 0.15
OUTAGES = (OperationalError, InterfaceError)


class Withdrawn(Exception):
    """The user deleted or cancelled it, or it was given to another worker."""


class Job:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._reported = -REPORT_SECONDS
        # The count of attempts fences off a worker that was taken for dead.
        self._own = Snapshot.objects.filter(id=snapshot.id, state=Snapshot.State.RUNNING, attempts=snapshot.attempts)

    def keep_claim(self, done: threading.Event) -> None:
        while not done.wait(settings.LEASE_SECONDS / 3):
            with suppress(*OUTAGES):
                self._own.update(touched=timezone.now())
            connection.close()

    def save(self, **fields: object) -> None:
        if not self._own.update(touched=timezone.now(), **fields):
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
    row = Snapshot.objects.filter(id=snapshot_id)
    # Claimed by a conditional update, so a message that arrives twice does the work once.
    claim = {"state": Snapshot.State.RUNNING, "attempts": F("attempts") + 1, "touched": timezone.now()}
    if not row.filter(state=Snapshot.State.QUEUED).update(**claim) or (snapshot := row.first()) is None:
        return
    job, done, started = Job(snapshot), threading.Event(), time.monotonic()
    threading.Thread(target=job.keep_claim, args=[done], daemon=True).start()
    try:
        work(job)
        TaskTime.observe("run" if snapshot.parent_id else "ingest", time.monotonic() - started)
    except OUTAGES as error:
        logger.warning("Snapshot %s will be tried again, as the database failed: %s", snapshot_id, error)
    except Exception as error:
        is_bug = not isinstance(error, InputError | Withdrawn)
        # Its files are then another attempt's.
        if row.exclude(state=Snapshot.State.FAILED).exclude(state=Snapshot.State.RUNNING, attempts=snapshot.attempts):
            return
        if is_bug and row.exists():
            logger.exception("Could not finish snapshot %s", snapshot_id)
        bug = f"Unpend failed on {snapshot.name}. That is a bug in Unpend, and the server's log has the details."
        fail(snapshot, bug if is_bug else str(error))
    finally:
        done.set()
