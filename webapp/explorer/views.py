"""The Cluster, Pod and Node pages. Their filters and selection are all in the query string."""

from __future__ import annotations

from django.core.paginator import Paginator
from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponse

from scheduling.diagnosis.cluster import node_findings
from scheduling.diagnosis.finding import Finding
from scheduling.fixes import reach
from scheduling.objects.meta import Object
from scheduling.report.decoded import Decoded
from scheduling.report.documents import pod_document
from scheduling.report.explanation import Explanation
from scheduling.sources.stored import as_list
from webapp.accounts.gates import granted
from webapp.clusters import views as clusters
from webapp.clusters.story import Story
from webapp.explorer.exports import attachment, exported
from webapp.explorer.matrix_view import MatrixView
from webapp.explorer.node_map import NodeMap
from webapp.explorer.node_view import NodeView
from webapp.explorer.pending import PendingList
from webapp.explorer.scope import Scope, page_or_part, query_of, render_in, scoped
from webapp.explorer.score_view import ScoreView
from webapp.simulations import views as simulations
from webapp.snapshots.copies import records_of
from webapp.snapshots.rows import storable

MOST_EVENTS = 20
MOST_CANDIDATES = 6
MOST_RUNS = 5
FINDINGS_PER_PAGE = 4
# On a larger cluster the answer is shown first, and the fixes follow.
MOST_NODES_FOR_FIXES_AT_ONCE = 100


def _events(scope: Scope, record: Object) -> object:
    """Without those of an earlier object of the same name. A kubelet gives its node's name for a UID."""
    events = scope.snapshot.events.filter(kind=record.kind, subject=storable(record.key)[:320])
    if uid := record.metadata.uid:
        events = events.filter(uid__in=["", storable(uid), storable(record.name)])
    return events.order_by(F("time").desc(nulls_last=True), "-id")[:MOST_EVENTS]


def _story(scope: Scope, explanation: Explanation) -> dict[str, object]:
    snapshot, pod = scope.snapshot, explanation.pod
    cluster_id = snapshot.id if snapshot.is_live else snapshot.source_id
    if not cluster_id or not snapshot.taken or snapshot.is_anonymised:
        return {}
    story = Story(cluster_id, pod.key, pod.metadata.uid, snapshot.taken, pod)
    return {"story": story, "place": story.place(explanation)}


def _pod_page(request: HttpRequest, scope: Scope, key: str) -> HttpResponse:
    if scope.snapshot.is_live and scope.scheduler.pod(key) is None:
        return clusters.gone(request, scope, key)
    explanation = Explanation(scope.scheduler, scope.pod(key))
    if export := exported(request, explanation.pod.name, lambda: pod_document(explanation)):
        return export
    parts, query = {name: f"explorer/_{name}.html" for name in ("matrix", "comparison", "fixes")}, query_of(request)
    return render_in(
        request,
        page_or_part(request, "explorer/pod.html", parts),
        scope,
        it=explanation,
        defers_fixes=explanation.is_stuck and scope.snapshot.node_count > MOST_NODES_FOR_FIXES_AT_ONCE,
        matrix=MatrixView(explanation, query),
        scores=ScoreView(explanation, query),
        options=explanation.evictions.options(MOST_CANDIDATES) if explanation.evictions else [],
        events=_events(scope, explanation.pod),
        **_story(scope, explanation),
    )


@scoped
def front(request: HttpRequest, scope: Scope) -> HttpResponse:
    if scope.only_pod:
        return _pod_page(request, scope, scope.only_pod)
    return simulations.page(request, scope) if scope.snapshot.parent_id else _cluster_page(request, scope)


@scoped
def cluster(request: HttpRequest, scope: Scope) -> HttpResponse:
    return _cluster_page(request, scope)


def _cluster_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    scope = scope.with_cluster
    if request.GET.get("export") == "json" and not scope.link:
        return attachment("cluster.json", "application/json", as_list(records_of(scope.snapshot)))
    if scope.snapshot.message:
        return render_in(request, "explorer/message.html", scope, decoded=Decoded(scope.snapshot.message))
    query = query_of(request)
    template = page_or_part(request, "explorer/cluster.html", {"results": "explorer/_results.html"})
    findings = Paginator([Finding(*each) for each in scope.snapshot.findings], FINDINGS_PER_PAGE)
    return render_in(
        request,
        template,
        scope,
        pending=PendingList(scope.snapshot, query),
        map=NodeMap(scope, query),
        runs=[] if scope.link else granted(request).visitor.runs_of(scope.snapshot)[:MOST_RUNS],
        findings=findings.get_page(query.get("findings")),
    )


@scoped
def first_fix(request: HttpRequest, scope: Scope) -> HttpResponse:
    """For the pod that has waited longest with one cause. Each entry of the Cluster page asks when it comes in view."""
    query = query_of(request)
    rows = PendingList(scope.snapshot, query).stuck_alike(query.get("verdict", ""))
    if not (pods := [pod for row in rows[: reach.MOST_TRIED] if (pod := scope.scheduler.pod(row.key))]):
        if scope.snapshot.is_live:
            return HttpResponse()
        raise Http404("No pending pod has that cause.")
    explanation = Explanation(scope.scheduler, pods[0])
    fix = next(iter(explanation.search.fixes), None)
    counts = {"pods": rows.count(), "tried": len(pods), "freed": fix and reach.freed(scope.scheduler, fix, pods)}
    return render_in(request, "explorer/_first_fix.html", scope, it=explanation, fix=fix, **counts)


@scoped
def pod(request: HttpRequest, scope: Scope, key: str) -> HttpResponse:
    return _pod_page(request, scope, key)


@scoped
def node(request: HttpRequest, scope: Scope, name: str) -> HttpResponse:
    if (number := scope.scheduler.cluster.nodes.number.get(name)) is None:
        raise Http404(f"The snapshot has no node {name}.")
    view = NodeView(scope.scheduler, number, request.GET.get("page"))
    findings = list(node_findings(scope.scheduler.cluster, number))
    return render_in(
        request, "explorer/node.html", scope, node=view, findings=findings, events=_events(scope, view.record)
    )
