"""The share routes of the API."""

from datetime import datetime
from typing import Literal

from django.http import Http404, HttpRequest, HttpResponse
from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict

from webapp.accounts.access import Right
from webapp.accounts.gates import Bearer, granted, subject
from webapp.accounts.models import Policy
from webapp.api_parts import ERRORS, Paging, ready
from webapp.sharing.issuing import issue
from webapp.sharing.models import DEFAULT_HOURS, MOST_HOURS, Link
from webapp.sharing.revoking import revoke

router = Router(tags=["links"])


class Wish(Schema):
    # A misspelt or empty `pod` must not quietly share the whole snapshot.
    model_config = ConfigDict(extra="forbid")

    pod: str | None = Field(None, min_length=1)
    hours: float = Field(DEFAULT_HOURS, gt=0, le=MOST_HOURS)
    audience: Literal["anyone", "members"] | None = Field(None, description="By default anyone, where that is allowed.")
    anonymize: bool = False


class Issued(Schema):
    id: int
    url: str
    expires: datetime
    audience: Literal["anyone", "members"]

    @classmethod
    def of(cls, request: HttpRequest, link: Link) -> "Issued":
        url = request.build_absolute_uri(link.get_absolute_url())
        return cls(id=link.id, url=url, expires=link.expires, audience="anyone" if link.is_open else "members")


@router.post("/{snapshot_id}/shares", response={201: Issued} | ERRORS, auth=Bearer(Right.SHARE))
def share(request: HttpRequest, snapshot_id: str, wish: Wish) -> Status[Issued]:
    """Make a read-only link to the snapshot, or to one pod's page."""
    is_open = wish.audience == "anyone" if wish.audience else Policy.has_open_links()
    visitor, pod = granted(request).visitor, wish.pod or ""
    link = issue(ready(request), visitor, pod, wish.hours, is_open=is_open, anonymise=wish.anonymize)
    return Status(201, Issued.of(request, link))


@router.get("/{snapshot_id}/shares", response={200: list[Issued]} | ERRORS, auth=Bearer(Right.READ))
def shares(request: HttpRequest, response: HttpResponse, snapshot_id: str, paging: Query[Paging]) -> list[Issued]:
    """Your links to the snapshot."""
    return [
        Issued.of(request, each)
        for each in paging.of(granted(request).visitor.links.of(subject(request)), request, response)
    ]


@router.delete("/{snapshot_id}/shares/{int:link_id}", response={204: None} | ERRORS, auth=Bearer(Right.READ))
def revoke_share(request: HttpRequest, snapshot_id: str, link_id: int) -> Status[None]:
    if not revoke(granted(request).visitor.links.of(subject(request)).filter(id=link_id)):
        raise Http404("There is no such link.")
    return Status(204, None)
