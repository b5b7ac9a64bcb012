"""A snapshot's beginning and end."""

from __future__ import annotations

import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import IO, Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.db import DatabaseError
from django.utils.text import Truncator

from scheduling.errors import InputError
from scheduling.sources.reader import Source
from scheduling.sources.unpacking import is_log
from scheduling.wording import listed
from webapp import push, worker
from webapp.clusters import current
from webapp.sharing.models import Link
from webapp.sharing.revoking import revoke
from webapp.snapshots import files, opened, tasks
from webapp.snapshots.models import NAME_LENGTH, Snapshot
from webapp.snapshots.rows import storable


def uploaded(file: UploadedFile[bytes]) -> Source:
    content: Any = file
    return Source(file.name or "the upload", lambda: content)


def tidy_name(name: str) -> str:
    return Truncator(" ".join(storable(name.replace("\0", " ")).split())).chars(NAME_LENGTH)[:NAME_LENGTH]


def _packed(folder: Path) -> IO[bytes]:
    """The worker reads files, so a folder goes to it as a tar, in a temporary file that has no name."""
    packed = tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR)  # noqa: SIM115
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(folder.resolve(), "bundle", filter=lambda member: None if is_log(member.name) else member)
    return packed


def accept(
    sources: Sequence[Source], owner: User | None, name: str = "", sample: str = "", *, at_once: bool = False
) -> Snapshot:
    """Puts the files by for the worker, unread. What is known to be small can be read at once instead."""
    names = [storable(source.name) for source in sources]
    default = listed([PurePath(each).name for each in names], 2)
    snapshot = Snapshot(name=tidy_name(name) or tidy_name(default), sample=sample, file_names=names, owner=owner)
    for number, source in enumerate(sources):
        try:
            with _packed(source.folder) if source.folder else source.open() as file:
                files.save_upload(snapshot.id, number, file)
        except OSError as error:
            files.erase(files.UPLOADS, snapshot.id)
            raise InputError(f"Cannot take {source.name}: {error.strerror or error}.") from None
    try:
        snapshot.save()
    except DatabaseError:
        files.erase(files.UPLOADS, snapshot.id)
        raise
    if at_once:
        tasks.ingest(str(snapshot.id))
        snapshot.refresh_from_db()
    else:
        worker.enqueue(tasks.ingest, str(snapshot.id))
    return snapshot


def discard(snapshot: Snapshot) -> None:
    """With its rows, files, runs and links, also those that lead to a copy of it."""
    if snapshot.is_live and snapshot.cluster.is_watched:
        raise InputError("A cluster that is being watched cannot be deleted. Stop watching it first.")
    for run in snapshot.runs.all():
        discard(run)
    snapshot_id: UUID = snapshot.id
    group = snapshot.group
    revoke(Link.objects.of(snapshot))
    snapshot.delete()
    files.erase_all(snapshot_id)
    opened.forget(snapshot_id)
    current.forget(snapshot_id)
    push.changed(group)
