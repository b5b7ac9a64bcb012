"""The page of a run that has ended."""

from __future__ import annotations

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from scheduling.report.fates import Group, Section, sections
from scheduling.simulation.result import TIES, Cause, Result
from webapp.explorer.exports import exported
from webapp.explorer.node_map import MOST_CARDS, NodeMap
from webapp.explorer.scope import Scope, query_of, render_in
from webapp.simulations.builder import download
from webapp.simulations.models import Run
from webapp.simulations.node_pairs import pairs

FEW_ROWS, MANY_ROWS = 8, 100
NODES_PER_PAGE = 12
OUTAGES_PER_PAGE = 15
MOST_BLOCKAGES = 10


def _rows(section: Section, query: dict[str, str]) -> dict[str, Any]:
    """A few pods, or else a few workloads. The section that the address names has all its pods, in pages."""
    is_open = query.get("show") == section.name
    is_each = is_open or len(section.fates) <= FEW_ROWS
    groups = [Group([each]) for each in section.fates] if is_each else section.groups
    page = Paginator(groups, MANY_ROWS if is_open else FEW_ROWS).get_page(query.get("page") if is_open else None)
    return {"section": section, "page": page, "is_open": is_open, "has_more": not is_each}


def _changes(scope: Scope, run: Run, result: Result, query: dict[str, str]) -> dict[str, Any]:
    parent, wanted = scope.snapshot.parent, query.get("q", "").strip().lower()
    assert parent is not None
    nodes = pairs(parent, scope.snapshot, result)
    is_large, tried = len(nodes) > MOST_CARDS, getattr(run.question, "pod", "")
    changed = [each for each in nodes if each.differs or len(nodes) <= NODES_PER_PAGE]
    found = (each for each in result.fates if wanted in f"{each.pod} {each.source} {each.node}".lower())
    before = Scope(parent, is_closed=scope.link is not None)
    others = [each for each in result.fates if each.pod != tried and (each.cause is not Cause.WAITING or each.node)]
    return {
        "sections": [_rows(each, query) for each in sections(result, found)],
        "search": wanted,
        "pairs": Paginator(changed, NODES_PER_PAGE).get_page(query.get("changed")),
        "unchanged": len(nodes) - len(changed),
        "maps": [
            (title, each, NodeMap(each, query | {"q": ""})) for title, each in (("Before", before), ("After", scope))
        ]
        * is_large,
        "tried": next((each for each in result.fates if each.pod == tried), None),
        "others": len(others),
        "blockages": result.blockages[:MOST_BLOCKAGES],
    }


def page(request: HttpRequest, scope: Scope) -> HttpResponse:
    run, query = scope.snapshot.run, query_of(request)
    answer = run.answer
    if "yaml" in query and answer.result:
        return download(answer.steps)
    if export := exported(
        request, scope.snapshot.name, lambda: answer.as_document(scope.snapshot.name, scope.snapshot.warnings)
    ):
        return export
    context: dict[str, Any] = {"run": run, "answer": answer, "ties": TIES}
    if answer.result:
        return render_in(
            request, "simulations/result.html", scope, **context, **_changes(scope, run, answer.result, query)
        )
    if room := answer.room:
        nodes = Paginator(room.nodes, MANY_ROWS // 4).get_page(query.get("page"))
        most = room.nodes[0].copies if room.nodes else 0
        return render_in(request, "simulations/capacity.html", scope, **context, room=room, nodes=nodes, most=most)
    assert answer.report is not None
    outages = Paginator(answer.report.outages, OUTAGES_PER_PAGE).get_page(query.get("page"))
    return render_in(request, "simulations/resilience.html", scope, **context, report=answer.report, outages=outages)
