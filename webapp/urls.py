"""All routes. The pages of a cluster are mounted twice: under a snapshot, and under a share link."""

from __future__ import annotations

from typing import Any

from channels.security.websocket import WebsocketDenier
from django.urls import include, path, re_path

from webapp.api import api
from webapp.operations import views as operations
from webapp.sharing import views as sharing
from webapp.simulations import builder
from webapp.snapshots import views as snapshots
from webapp.snapshots.consumers import ProgressConsumer, PulseConsumer

urlpatterns = [
    path("", snapshots.home, name="home"),
    path("livez", operations.alive),
    path("readyz", operations.ready),
    path("healthz", operations.ready),
    path("metrics", operations.metrics),
    path("", include("webapp.accounts.urls")),
    path("api/v1/", api.urls),
    path("upload", snapshots.upload, name="upload"),
    path("samples/<slug:name>", snapshots.open_sample, name="sample"),
    path("snapshots/<uuid:snapshot_id>/progress", snapshots.progress, name="progress"),
    path("snapshots/<uuid:snapshot_id>/rename", snapshots.rename, name="rename"),
    path("snapshots/<uuid:snapshot_id>/delete", snapshots.delete, name="delete"),
    path("snapshots/<uuid:snapshot_id>/anonymise", snapshots.anonymise, name="anonymise"),
    path("snapshots/<uuid:snapshot_id>/team", sharing.with_team, name="team"),
    path("snapshots/<uuid:snapshot_id>/simulate", builder.simulate, name="simulate"),
    path("snapshots/<uuid:snapshot_id>/try", builder.try_fix, name="try"),
    path("snapshots/<uuid:snapshot_id>/outage", builder.try_outage, name="outage"),
    path("snapshots/<uuid:snapshot_id>/cancel", builder.cancel, name="cancel"),
    path("snapshots/<uuid:snapshot_id>/links", sharing.links, name="links"),
    path("snapshots/<uuid:snapshot_id>/links/<int:link_id>/revoke", sharing.revoke_link, name="revoke"),
    path("snapshots/<uuid:snapshot_id>/", include("webapp.explorer.urls", "own")),
    path("s/<slug:token>/", include("webapp.explorer.urls", "shared")),
]

_progress: Any = ProgressConsumer.as_asgi()
_pulse: Any = PulseConsumer.as_asgi()
_refused: Any = WebsocketDenier.as_asgi()
socket_patterns: list[Any] = [
    path("ws/snapshots/<uuid:snapshot_id>", _progress),
    path("ws/clusters/<uuid:snapshot_id>", _pulse),
    path("ws/s/<slug:token>", _pulse),
    re_path("", _refused),
]
