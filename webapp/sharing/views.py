"""The Share panel: making, listing and revoking links."""

from __future__ import annotations

from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST

from scheduling.errors import InputError
from webapp.accounts.access import Denied, Right
from webapp.accounts.gates import granted, needs, subject
from webapp.explorer.scope import ready_scope
from webapp.sharing.issuing import issue
from webapp.sharing.models import DEFAULT_HOURS, LIFETIMES, Link
from webapp.sharing.revoking import revoke
from webapp.snapshots.models import Snapshot

MOST_LISTED = 20


def _list(request: HttpRequest, new: Link | None = None, error: object = None) -> HttpResponse:
    found = granted(request).visitor.links.of(snapshot := subject(request))[:MOST_LISTED]
    links = [(link, request.build_absolute_uri(link.get_absolute_url())) for link in found]
    local = split_domain_port(request.get_host())[0] in ("localhost", "127.0.0.1", "[::1]")
    context = {"snapshot": snapshot, "links": links, "new": new, "local": local, "error": error}
    return render(request, "sharing/_links.html", context)


def _current_view(request: HttpRequest, snapshot: Snapshot, pod: str) -> str:
    """What the sender has open, relative to the link. A pod's link is that pod's page, so it takes only the query."""
    current, base = urlsplit(request.headers.get("HX-Current-URL", "")), snapshot.get_absolute_url()
    if not current.path.startswith(base):
        return ""
    if current.path == f"{base}history":
        return ""
    return ("" if pod else current.path.removeprefix(base)) + (f"?{current.query}" if current.query else "")


@needs(Right.SHARE)
@require_http_methods(["GET", "POST"])
def links(request: HttpRequest) -> HttpResponse:
    scope, data = ready_scope(request), request.POST
    if request.method == "GET":
        return _list(request)
    hours, pod = (
        next((each for each in LIFETIMES if str(each) == data.get("hours")), DEFAULT_HOURS),
        data.get("pod", ""),
    )
    is_open, view = data.get("audience") != "members", _current_view(request, scope.snapshot, pod)
    try:
        link = issue(
            scope, granted(request).visitor, pod, hours, is_open=is_open, anonymise="anonymise" in data, view=view
        )
    except (Denied, InputError) as error:
        return _list(request, error=error)
    return _list(request, link)


@needs(Right.READ)
@require_POST
def revoke_link(request: HttpRequest, link_id: int) -> HttpResponse:
    revoke(granted(request).visitor.links.of(subject(request)).filter(id=link_id))
    return _list(request)


@needs(Right.MANAGE)
@require_POST
def with_team(request: HttpRequest) -> HttpResponse:
    snapshot = subject(request)
    Snapshot.objects.filter(id=snapshot.id, parent=None, is_live=False).update(
        is_for_team="is_for_team" in request.POST
    )
    return HttpResponse(status=204)
