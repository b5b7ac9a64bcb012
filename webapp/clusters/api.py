"""The routes of the API for live clusters."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest
from ninja import Router, Schema, Status

from webapp.clusters.freezing import frozen
from webapp.clusters.models import Cluster
from webapp.snapshots import api as snapshots

router = Router()


class Watched(Schema):
    id: UUID
    name: str
    url: str
    live: bool
    trouble: str | None
    true_at: datetime | None


def _find(cluster_id: str) -> Cluster:
    """By its ID or its name."""
    found = [
        each for each in Cluster.objects.select_related("snapshot") if cluster_id in (str(each.pk), each.snapshot.name)
    ]
    if not found:
        raise Http404("There is no such cluster.")
    return found[0]


@router.get("", response=list[Watched])
def clusters(request: HttpRequest) -> list[Watched]:
    return [
        Watched(
            id=each.pk,
            name=each.snapshot.name,
            url=request.build_absolute_uri(each.snapshot.get_absolute_url()),
            live=not each.trouble,
            trouble=each.trouble or None,
            true_at=each.true_at,
        )
        for each in Cluster.objects.filter(is_wanted=True).select_related("snapshot").order_by("snapshot__name")
    ]


@router.get("/{cluster_id}/pods/{namespace}/{name}")
def pod(request: HttpRequest, cluster_id: str, namespace: str, name: str) -> dict[str, Any]:
    cluster = _find(cluster_id)
    entry: dict[str, Any] = snapshots.pod(request, str(cluster.pk), namespace, name)
    return entry | {"live": not cluster.trouble}


@router.post("/{cluster_id}/snapshots", response={201: snapshots.Accepted})
def freeze(request: HttpRequest, cluster_id: str) -> Status[snapshots.Accepted]:
    copy = frozen(snapshots.find_ready(str(_find(cluster_id).pk)).snapshot)
    return Status(201, snapshots.Accepted(id=copy.id, url=request.build_absolute_uri(copy.get_absolute_url())))
