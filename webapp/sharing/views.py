"""The Share panel: making, listing and revoking links."""

from __future__ import annotations

from urllib.parse import urlsplit
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_http_methods, require_POST

from webapp.explorer.scope import Scope
from webapp.sharing.models import DEFAULT_HOURS, LIFETIMES, Link
from webapp.snapshots.models import Snapshot


def _list(request: HttpRequest, snapshot: Snapshot, new: Link | None = None) -> HttpResponse:
    links = [
        (link, request.build_absolute_uri(link.get_absolute_url()))
        for link in Link.objects.live().of(snapshot).select_related("snapshot")
    ]
    local = split_domain_port(request.get_host())[0] in ("localhost", "127.0.0.1", "[::1]")
    return render(request, "sharing/_links.html", {"snapshot": snapshot, "links": links, "new": new, "local": local})


def _current_view(request: HttpRequest, snapshot: Snapshot, pod: str) -> str:
    """What the sender has open, relative to the link. A pod's link is that pod's page, so it takes only the query."""
    current, base = urlsplit(request.headers.get("HX-Current-URL", "")), snapshot.get_absolute_url()
    if not current.path.startswith(base):
        return ""
    if current.path == f"{base}history":
        return ""
    return ("" if pod else current.path.removeprefix(base)) + (f"?{current.query}" if current.query else "")


@require_http_methods(["GET", "POST"])
def links(request: HttpRequest, snapshot_id: UUID) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot, id=snapshot_id, state=Snapshot.State.READY)
    if request.method == "GET":
        return _list(request, snapshot)
    pod = request.POST.get("pod", "") and Scope(snapshot).pod(request.POST["pod"]).key
    hours = next((each for each in LIFETIMES if str(each) == request.POST.get("hours")), DEFAULT_HOURS)
    return _list(request, snapshot, Link.issue(snapshot, pod, hours, _current_view(request, snapshot, pod)))


@require_POST
def revoke(request: HttpRequest, snapshot_id: UUID, link_id: int) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot, id=snapshot_id)
    Link.objects.of(snapshot).filter(id=link_id).delete()
    return _list(request, snapshot)
