"""Starting, carrying out and cancelling a run."""

from __future__ import annotations

import msgspec
from django.contrib.auth.models import User
from django.db import transaction

from webapp import push, worker
from webapp.celery import app
from webapp.explorer.scope import Scope
from webapp.simulations.models import Run
from webapp.simulations.questions import Question
from webapp.snapshots import files, opened, rows
from webapp.snapshots.copies import frozen
from webapp.snapshots.intake import tidy_name
from webapp.snapshots.jobs import Job, work_on
from webapp.snapshots.models import Snapshot
from webapp.snapshots.tasks import publish

# The share of the progress bar for the question. The rest goes to the pages of the cluster that it leaves.
ANSWERING = 85


def start(parent: Snapshot, owner: User | None, question: Question, name: str = "") -> Run:
    """Raises InputError, and stores nothing, for a question that cannot be run."""
    question.check(Scope(parent).scheduler)
    parent = frozen(parent, owner)
    with transaction.atomic():
        snapshot = Snapshot.objects.create(parent=parent, owner=owner, name=tidy_name(name) or tidy_name(str(question)))
        run = Run.objects.create(snapshot=snapshot, asked=msgspec.json.encode(question).decode())
        worker.enqueue(carry_out, str(snapshot.id))
    return run


def cancel(run: Run) -> None:
    """The task notices at its next report of progress."""
    with transaction.atomic():
        if Snapshot.objects.unsettled().filter(id=run.pk).update(state=Snapshot.State.FAILED, error="Cancelled."):
            Run.objects.filter(pk=run.pk).update(is_cancelled=True)
    push.changed(run.snapshot.group)


def _answer(job: Job) -> None:
    run, parent_id = job.snapshot.run, job.snapshot.parent_id
    assert parent_id is not None
    job.report("Opening the snapshot", 0)
    scheduler, question = opened.scheduler(parent_id), run.question
    answer, after = question.answer(scheduler, lambda what, share: job.report(what, ANSWERING * share))
    files.save(files.ANSWERS, run.pk, msgspec.json.encode(answer))
    Run.objects.filter(pk=run.pk).update(headline=rows.storable(answer.headline), is_good=question.is_good(answer))
    if after is None:
        warnings = [rows.storable(each) for each in scheduler.warnings]
        job.save(state=Snapshot.State.READY, percent=100, is_mirrored=True, warnings=warnings)
        return
    job.report("Storing", ANSWERING)
    files.save_records(run.pk, after)
    job.save(is_stored=True)
    publish(job, after, ANSWERING)


@app.task
def carry_out(snapshot_id: str) -> None:
    work_on(snapshot_id, _answer)
