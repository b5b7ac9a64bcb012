"""What a visitor may see of a snapshot, and under which addresses. Every page of a cluster goes through here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from urllib.parse import quote

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from scheduling.engine.scheduler import Scheduler
from scheduling.objects.kinds import SNAPSHOT_COMMAND
from scheduling.objects.pod import Pod
from webapp.accounts.access import Right
from webapp.accounts.gates import granted, needs, subject
from webapp.accounts.models import Policy
from webapp.clusters import current
from webapp.sharing.models import DEFAULT_HOURS, LIFETIMES, Link
from webapp.snapshots import opened
from webapp.snapshots.models import Snapshot
from webapp.snapshots.rows import storable

View = Callable[..., HttpResponse]


@dataclass(frozen=True)
class Scope:
    snapshot: Snapshot
    link: Link | None = None
    # For showing part of a snapshot whose pages the visitor may not open.
    is_closed: bool = False

    @property
    def only_pod(self) -> str:
        return self.link.pod if self.link else ""

    @property
    def with_cluster(self) -> Scope:
        if not self.snapshot.is_stored:
            raise Http404("This run changed nothing, so it has no cluster of its own.")
        return self

    @cached_property
    def scheduler(self) -> Scheduler:
        snapshot = self.with_cluster.snapshot
        return current.latest(snapshot.id).scheduler if snapshot.is_live else opened.scheduler(snapshot.id)

    def pod(self, key: str) -> Pod:
        if (pod := self.scheduler.pod(key)) is None:
            raise Http404(f"The snapshot has no pod {key}.")
        return pod

    @cached_property
    def url(self) -> str:
        return reverse("shared:cluster", args=[self.link.token]) if self.link else self.snapshot.get_absolute_url()

    @property
    def cluster_url(self) -> str:
        """A run's front page is its result."""
        return f"{self.url}cluster" if self.snapshot.parent_id else self.url

    # These two are joined by hand because a page may hold a thousand, and `reverse` is slow.
    def pod_url(self, key: str) -> str:
        """Empty where the visitor may not go."""
        if self.only_pod:
            return self.url if key == self.only_pod else ""
        return f"{self.url}pods/{quote(key)}"

    def node_url(self, name: str) -> str:
        return "" if self.only_pod or self.is_closed else f"{self.url}nodes/{quote(name)}"


def is_htmx(request: HttpRequest) -> bool:
    return bool(getattr(request, "htmx", False))


class Rights:
    """What a template may offer. The routes ask for themselves."""

    def __init__(self, request: HttpRequest) -> None:
        self._grant, self._snapshot = granted(request), subject(request)

    def __getitem__(self, right: str) -> bool:
        return not self._grant.link and self._grant.visitor.may(Right(right), self._snapshot)


def render_in(request: HttpRequest, template: str, scope: Scope, **context: object) -> HttpResponse:
    common = {"scope": scope, "snapshot": scope.snapshot, "lifetimes": LIFETIMES, "default_hours": DEFAULT_HOURS}
    return render(
        request,
        template,
        common
        | {"command": SNAPSHOT_COMMAND, "may": Rights(request), "has_open_links": Policy.has_open_links}
        | context,
    )


def query_of(request: HttpRequest) -> dict[str, str]:
    return {name: storable(request.GET.get(name, "")) for name in request.GET}


def page_or_part(request: HttpRequest, page: str, parts: dict[str, str]) -> str:
    """The template to render: the part that htmx is about to swap, or else the whole page."""
    return parts.get(request.headers.get("HX-Target", ""), page)


def ready_scope(request: HttpRequest) -> Scope:
    if not subject(request).is_ready:
        raise Http404("The snapshot is not ready.")
    return Scope(subject(request))


def scoped(view: View) -> Callable[..., HttpResponseBase]:
    """Calls the view with the Scope of the address. A pod's link has one address, which is that pod's page."""

    @needs(Right.READ)
    @require_safe
    @wraps(view)
    def resolve(request: HttpRequest, **address: str) -> HttpResponse:
        scope = Scope(snapshot := subject(request), granted(request).link)
        if scope.only_pod and request.path != scope.url:
            response = render(request, "sharing/gone.html", status=404)
        elif not snapshot.is_ready:
            folder = "simulations" if snapshot.parent_id else "snapshots"
            response = render(request, f"{folder}/waiting.html", {"snapshot": snapshot, "may": Rights(request)})
        else:
            snapshot.taken = timezone.now() if snapshot.is_live else snapshot.taken
            response = view(request, scope, **address)
        if scope.link:
            response.headers["Referrer-Policy"] = "no-referrer"
        return response

    return resolve
