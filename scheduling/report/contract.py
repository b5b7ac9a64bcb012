"""The JSON that scripts rely on. Fields may be added, but none is renamed or removed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from scheduling.engine.decision import Decision, Verdict
from scheduling.engine.scheduler import Scheduler
from scheduling.objects.pod import Pod
from scheduling.report.agreement import agreement

Json = dict[str, Any]


def pod_entry(scheduler: Scheduler, pod: Pod, decision: Decision, *, detail: bool) -> Json:
    recorded = scheduler.inventory.recorded_message(pod)
    entry: Json = {
        "verdict": decision.verdict.value,
        "message": decision.message,
        "classic": None if decision.verdict is Verdict.FITS else decision.classic,
        "error": decision.error or None,
        "recorded": recorded,
        "agrees": agreement(scheduler, decision, recorded).agrees if recorded and not pod.spec.node_name else None,
        "caveats": scheduler.caveats(pod) or None,
    }
    return {name: value for name, value in entry.items() if value is not None} | (_detail(decision) if detail else {})


def _detail(decision: Decision) -> Json:
    names, pods, results = decision.nodes.names_of, decision.cluster.pods.records, decision.results.items()
    feasible = names(decision.feasible)
    scores = {plugin: column.tolist() for plugin, column in decision.scores.items()}
    candidates = decision.candidates
    detail = {
        "rejected": {name: nodes for name, result in results if (nodes := names(result.rejected))},
        "unknown": {name: nodes for name, result in results if (nodes := names(result.unknown))},
        "feasible": feasible,
        "scores": {node: {name: column[n] for name, column in scores.items()} for n, node in enumerate(feasible)},
        "candidates": {decision.nodes.names[each.node]: [pods[row].key for row in each.victims] for each in candidates},
    }
    return detail | ({"nominated": decision.nodes.names[candidates[0].node]} if candidates else {})


def report(scheduler: Scheduler, pods: Iterable[Pod], *, detail: bool) -> Json:
    entries = {pod.key: pod_entry(scheduler, pod, scheduler.decide(pod), detail=detail) for pod in pods}
    provenance = scheduler.inventory.provenance
    read = {"read": provenance.read, "skipped": provenance.skipped, "files_skipped": provenance.files_skipped}
    return {
        "kubernetes": scheduler.rules.name,
        "pods": entries,
        "findings": [],
        "warnings": scheduler.warnings,
        "input": read,
    }
