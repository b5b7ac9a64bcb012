"""All routes. The pages of a cluster are mounted twice: under a snapshot, and under a share link."""

from __future__ import annotations

from typing import Any

from channels.security.websocket import WebsocketDenier
from django.http import HttpRequest, HttpResponse
from django.urls import include, path, re_path
from django.views.decorators.http import require_safe

from webapp.api import api
from webapp.sharing import views as sharing
from webapp.simulations import builder
from webapp.snapshots import views as snapshots
from webapp.snapshots.consumers import ProgressConsumer, PulseConsumer
from webapp.snapshots.models import Snapshot


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    Snapshot.objects.exists()
    return HttpResponse("ok\n", content_type="text/plain")


urlpatterns = [
    path("", snapshots.home, name="home"),
    path("healthz", healthz),
    path("api/v1/", api.urls),
    path("upload", snapshots.upload, name="upload"),
    path("samples/<slug:name>", snapshots.open_sample, name="sample"),
    path("snapshots/<uuid:snapshot_id>/progress", snapshots.progress, name="progress"),
    path("snapshots/<uuid:snapshot_id>/rename", snapshots.rename, name="rename"),
    path("snapshots/<uuid:snapshot_id>/delete", snapshots.delete, name="delete"),
    path("snapshots/<uuid:snapshot_id>/simulate", builder.simulate, name="simulate"),
    path("snapshots/<uuid:snapshot_id>/try", builder.try_fix, name="try"),
    path("snapshots/<uuid:snapshot_id>/outage", builder.try_outage, name="outage"),
    path("snapshots/<uuid:snapshot_id>/cancel", builder.cancel, name="cancel"),
    path("snapshots/<uuid:snapshot_id>/links", sharing.links, name="links"),
    path("snapshots/<uuid:snapshot_id>/links/<int:link_id>/revoke", sharing.revoke, name="revoke"),
    path("snapshots/<uuid:snapshot_id>/", include("webapp.explorer.urls", "own")),
    path("s/<slug:token>/", include("webapp.explorer.urls", "shared")),
]

_progress: Any = ProgressConsumer.as_asgi()
_pulse: Any = PulseConsumer.as_asgi()
_refused: Any = WebsocketDenier.as_asgi()
socket_patterns: list[Any] = [
    path("ws/snapshots/<uuid:snapshot_id>", _progress),
    path("ws/clusters/<uuid:snapshot_id>", _pulse),
    re_path("", _refused),
]
