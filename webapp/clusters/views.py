"""A live cluster's history: who waited when, and why."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import F, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from webapp.clusters.chart import BARS, SPANS, Chart
from webapp.clusters.models import Moment, Spell
from webapp.clusters.story import Story
from webapp.explorer.scope import Scope, query_of, render_in, scoped
from webapp.snapshots.rows import storable

SPELLS_PER_PAGE = 25


def _chart(scope: Scope, query: dict[str, str]) -> Chart:
    if not scope.snapshot.is_live:
        raise Http404("Only a live cluster has a history.")
    return Chart(scope.snapshot.id, timezone.now(), next((n for n in SPANS if str(n) == query.get("hours")), 1))


@scoped
def chart(request: HttpRequest, scope: Scope) -> HttpResponse:
    return render_in(request, "clusters/_chart.html", scope, chart=_chart(scope, query_of(request)))


def _time(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC) if 1970 < time.year < 9999 else None
    return None


@scoped
def history(request: HttpRequest, scope: Scope) -> HttpResponse:
    query = query_of(request)
    shown, at = _chart(scope, query), _time(query.get("at", ""))
    # As long as a bar of the chart, which is a minute at the least.
    window = (at, at + timedelta(hours=shown.hours) / BARS) if at else (shown.start, shown.end)
    spells = Spell.objects.filter(cluster_id=scope.snapshot.id).during(*window)
    if wanted := query.get("q", "").strip()[:300]:
        spells = spells.filter(Q(pod__icontains=wanted) | Q(cause__icontains=wanted))
    page = Paginator(spells.order_by(F("ended").desc(nulls_first=True), "-began"), SPELLS_PER_PAGE).get_page(
        query.get("page")
    )
    context = {"chart": shown, "spans": SPANS, "at": at, "window": window, "search": wanted, "spells": page}
    context |= {"kept": timedelta(hours=settings.HISTORY_HOURS), "is_unreadable": query.get("at") and not at}
    return render_in(request, "clusters/history.html", scope, **context)


def gone(request: HttpRequest, scope: Scope, key: str) -> HttpResponse:
    """The page of a pod that has been deleted: the last of that name."""
    of = {"cluster_id": scope.snapshot.id, "pod": storable(key)}
    latest = (
        Moment.objects.filter(**of).order_by("-time").first() or Spell.objects.filter(**of).order_by("-began").first()
    )
    story = Story(scope.snapshot.id, latest.pod, latest.uid, timezone.now()) if latest else None
    response = render_in(request, "clusters/gone.html", scope, key=key, story=story)
    response.status_code = 200 if story else 404
    return response
