"""The share routes of the API."""

from datetime import datetime

from django.http import Http404, HttpRequest
from ninja import Field, Router, Schema, Status
from pydantic import ConfigDict

from webapp.sharing.models import DEFAULT_HOURS, MOST_HOURS, Link
from webapp.snapshots.api import find, find_ready

router = Router()


class Wish(Schema):
    # A misspelt or empty `pod` must not quietly share the whole snapshot.
    model_config = ConfigDict(extra="forbid")

    pod: str | None = Field(None, min_length=1)
    hours: float = Field(DEFAULT_HOURS, gt=0, le=MOST_HOURS)


class Issued(Schema):
    id: int
    url: str
    expires: datetime


@router.post("/{snapshot_id}/shares", response={201: Issued})
def share(request: HttpRequest, snapshot_id: str, wish: Wish) -> Status[Issued]:
    scope = find_ready(snapshot_id)
    link = Link.issue(scope.snapshot, scope.pod(wish.pod).key if wish.pod else "", wish.hours)
    return Status(
        201, Issued(id=link.id, url=request.build_absolute_uri(link.get_absolute_url()), expires=link.expires)
    )


@router.delete("/{snapshot_id}/shares/{int:link_id}", response={204: None})
def revoke(request: HttpRequest, snapshot_id: str, link_id: int) -> Status[None]:
    deleted, _ = Link.objects.of(find(snapshot_id)).filter(id=link_id).delete()
    if not deleted:
        raise Http404("There is no such link.")
    return Status(204, None)
