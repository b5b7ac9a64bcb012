"""The snapshot routes of the API."""

from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest
from ninja import File, Form, Router, Schema, Status
from ninja.errors import HttpError
from ninja.files import UploadedFile

from scheduling.report.contract import pod_entry
from scheduling.report.explanation import Explanation
from webapp.explorer.scope import NO_CLUSTER, Scope
from webapp.snapshots import intake
from webapp.snapshots.models import Snapshot

router = Router()


class Accepted(Schema):
    id: UUID
    url: str


class Progress(Schema):
    id: UUID
    name: str
    state: Snapshot.State
    error: str | None


def find(snapshot_id: str) -> Snapshot:
    try:
        return Snapshot.objects.get(id=UUID(snapshot_id))
    except (ValueError, Snapshot.DoesNotExist):
        raise Http404("There is no such snapshot.") from None


def find_ready(snapshot_id: str, *, needs_records: bool = False) -> Scope:
    snapshot = find(snapshot_id)
    if not snapshot.is_ready:
        raise HttpError(
            409, snapshot.error or (f"{snapshot.step}." if snapshot.is_live else "The snapshot is still being read.")
        )
    if needs_records and not snapshot.is_stored:
        raise Http404(NO_CLUSTER)
    return Scope(snapshot)


@router.post("", response={202: Accepted})
def upload(request: HttpRequest, file: File[list[UploadedFile]], name: Form[str] = "") -> Status[Accepted]:
    snapshot = intake.accept([intake.uploaded(each) for each in file], name)
    return Status(202, Accepted(id=snapshot.id, url=request.build_absolute_uri(snapshot.get_absolute_url())))


@router.get("/{snapshot_id}", response=Progress)
def state(request: HttpRequest, snapshot_id: str) -> Progress:
    snapshot = find(snapshot_id)
    return Progress(
        id=snapshot.id, name=snapshot.name, state=Snapshot.State(snapshot.state), error=snapshot.error or None
    )


@router.delete("/{snapshot_id}", response={204: None})
def delete(request: HttpRequest, snapshot_id: str) -> Status[None]:
    intake.discard(find(snapshot_id))
    return Status(204, None)


@router.get("/{snapshot_id}/pods/{namespace}/{name}")
def pod(request: HttpRequest, snapshot_id: str, namespace: str, name: str) -> dict[str, Any]:
    scope = find_ready(snapshot_id)
    found = scope.pod(f"{namespace}/{name}")
    entry = pod_entry(Explanation(scope.scheduler, found), detail=True)
    return entry | {"url": request.build_absolute_uri(scope.pod_url(found.key))}
