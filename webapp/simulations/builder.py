"""The page on which runs are set up, and the other buttons that start one."""

from __future__ import annotations

from itertools import islice
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from scheduling.errors import InputError
from scheduling.report.explanation import Explanation
from scheduling.simulation import scenario, steps, trying
from scheduling.simulation.workload_steps import STRATEGIES
from scheduling.sources import limits
from webapp.accounts.access import Right
from webapp.accounts.gates import granted, needs, subject
from webapp.explorer.exports import attachment
from webapp.explorer.scope import Scope, is_htmx, ready_scope
from webapp.simulations import fields, questions, tasks
from webapp.simulations.models import Run
from webapp.snapshots.models import Snapshot

MOST_SUGGESTIONS = 300
RUNS_PER_PAGE = 8


def _started(request: HttpRequest, parent: Snapshot, question: questions.Question, name: str = "") -> HttpResponse:
    return redirect(tasks.start(parent, granted(request).visitor.user, question, name).snapshot)


def _suggestions(scope: Scope) -> dict[str, list[str]]:
    nodes, pods = scope.snapshot.nodes, scope.snapshot.pods.order_by("-pending", "id")
    owned = pods.exclude(workload="").values_list("namespace", "workload")[: 10 * MOST_SUGGESTIONS]
    workloads = list(islice(dict.fromkeys(map("/".join, owned)), MOST_SUGGESTIONS))
    keys = [pod.key for pod in pods[:MOST_SUGGESTIONS]]
    return {
        "nodes": list(nodes.order_by("name").values_list("name", flat=True)[:MOST_SUGGESTIONS]),
        "zones": list(nodes.exclude(zone="").order_by("zone").values_list("zone", flat=True).distinct()[:100]),
        "workloads": workloads,
        "pods": keys,
        "subjects": workloads + keys,
        "profiles": [*scope.scheduler.profiles, *STRATEGIES],
    }


def download(found: steps.Scenario) -> HttpResponse:
    return attachment("scenario.yaml", "application/yaml", scenario.dump(found))


def _question(action: str, data: Any, typed: list[fields.Typed]) -> questions.Question:
    match action:
        case "capacity":
            manifests = scenario.manifests(data["manifests"]) if data.get("manifests", "").strip() else ()
            return questions.HowManyPods(data.get("like", "").strip(), manifests)
        case "nodes":
            like, replicas = data.get("for", "").strip(), data.get("replicas") or 1
            if not data.get("node", "").strip():
                raise InputError("Say which node the new ones are like.")
            more = scenario.step_from({"do": "add-nodes", "like": data["node"], "count": replicas})
            assert isinstance(more, steps.AddNodes)
            return questions.HowManyNodes(more.like, like, more.count)
        case "resilience":
            return questions.WhichLosses()
    return questions.WhatIf(scenario.steps_from(typed))


def _rearrange(request: HttpRequest, typed: list[fields.Typed], action: str, argument: str) -> None:
    position = int(argument) if argument in map(str, range(len(typed))) else None
    if action == "add" and argument in steps.STEPS:
        typed.append(fields.fresh(argument, {}))
    elif action == "remove" and position is not None:
        del typed[position]
    elif action == "up" and position:
        typed.insert(position - 1, typed.pop(position))
    elif action == "load":
        file, most = request.FILES.get("file"), limits.SCENARIO_SIZE.value * limits.MEGABYTE + 1
        typed[:] = fields.filled_in(scenario.parse(file.read(most) if file else request.POST.get("yaml", "").encode()))


def _first_steps(request: HttpRequest, scope: Scope) -> list[fields.Typed]:
    """From the address: an earlier run's, or a single step."""
    if (do := request.GET.get("do", "")) in steps.STEPS:
        return [fields.fresh(do, request.GET.dict())]
    runs = Run.objects.filter(snapshot__parent=scope.snapshot)
    earlier = (
        next((each for each in runs if str(each.pk) == request.GET["from"]), None) if "from" in request.GET else None
    )
    if earlier is None:
        return []
    return fields.filled_in(
        earlier.answer.steps if earlier.snapshot.is_ready else getattr(earlier.question, "steps", ())
    )


@needs(Right.READ)
@require_http_methods(["GET", "HEAD", "POST"])
def simulate(request: HttpRequest) -> HttpResponse:
    scope, data, errors = ready_scope(request).with_cluster, request.POST.dict(), {}
    typed = fields.submitted(data) if request.method == "POST" else _first_steps(request, scope)
    action, _, argument = request.POST.get("action", "").partition(":")
    try:
        if action in ("run", "capacity", "nodes", "resilience"):
            return _started(request, scope.snapshot, _question(action, data, typed))
        if action == "download":
            return download(scenario.steps_from(typed))
        _rearrange(request, typed, action, argument)
    except InputError as error:
        errors["run" if action == "download" else action] = str(error)
    context = {
        "scope": scope,
        "snapshot": scope.snapshot,
        "steps": fields.shown(typed),
        "kinds": [(tag, kind.TITLE) for tag, kind in steps.STEPS.items()],
        "has_added": action == "add" or (request.method == "GET" and "do" in request.GET),
        "errors": errors,
        "is_still": True,
        "data": request.GET.dict() | data,
    }
    if is_htmx(request):
        return render(request, "simulations/_steps.html", context)
    runs = Paginator(granted(request).visitor.runs_of(scope.snapshot), RUNS_PER_PAGE).get_page(request.GET.get("page"))
    context |= {"runs": runs, "suggestions": _suggestions(scope).items(), "most_pods": limits.SCENARIO_PODS.value}
    return render(request, "simulations/simulate.html", context, status=400 if errors else 200)


@needs(Right.READ)
@require_POST
def try_fix(request: HttpRequest) -> HttpResponse:
    scope = ready_scope(request).with_cluster
    pod = scope.pod(request.POST.get("pod", ""))
    fixes = Explanation(scope.scheduler, pod).search.fixes
    if (fix := next((each for each in fixes if each.summary == request.POST.get("fix")), None)) is None:
        error = "The cluster has changed, and this is no longer a fix for the pod."
        return render(request, "simulations/refused.html", {"error": error}, status=409)
    question = questions.WhatIf(tuple(trying.scenario_for(fix)), pod.key)
    try:
        return _started(request, scope.snapshot, question, f"Try: {fix.summary}")
    except InputError as error:
        return render(request, "simulations/refused.html", {"error": error}, status=400)


def _run(request: HttpRequest) -> Run:
    return get_object_or_404(Run, pk=subject(request).id)


@needs(Right.READ)
@require_POST
def try_outage(request: HttpRequest) -> HttpResponse:
    """One line of a resilience report, in full."""
    run = _run(request)
    report, parent = run.answer.report if run.snapshot.is_ready else None, run.snapshot.parent
    chosen = (
        each for each in (report.outages if report else ()) if f"{each.kind}/{each.name}" == request.POST.get("outage")
    )
    if not report or not parent or (outage := next(chosen, None)) is None:
        raise Http404("The report has no such line.")
    question = questions.WhatIf((*[steps.Schedule()] * report.has_settled, outage.step))
    return _started(request, parent, question, str(outage.step))


@needs(Right.MANAGE)
@require_POST
def cancel(request: HttpRequest) -> HttpResponse:
    tasks.cancel(run := _run(request))
    return redirect(run.snapshot)
