"""`unpend explain`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from webapp.cli.decode import print_decoded
from webapp.cli.options import Files, Format, KubernetesVersion, Output, load, print_json

if TYPE_CHECKING:
    from scheduling.engine.scheduler import Scheduler
    from scheduling.objects.pod import Pod


def explain(
    files: Files,
    pod: Annotated[
        list[str] | None, typer.Option(metavar="NS/NAME", help="Explain this pod in full. May be repeated.")
    ] = None,
    detail: Annotated[bool, typer.Option("--detail", help="Give every node of every pod.")] = False,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Only pods in this namespace.")] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Pods in any namespace (the default).")
    ] = False,
    selector: Annotated[str | None, typer.Option("--selector", "-l", help="Only pods with these labels.")] = None,
    manifests_only: Annotated[
        bool, typer.Option("--manifests-only", help="Only the pods that manifests would create.")
    ] = False,
    output: Output = Format.TEXT,
    kubernetes_version: KubernetesVersion = None,
) -> None:
    """Explain each pending pod, tried alone. Exits with 0 if all can be placed, 1 if not, 2 on bad input."""
    scheduler = load(files, kubernetes_version, namespace)
    if message := scheduler.inventory.lone_message:
        _only_a_message(scheduler, message, output)
    from scheduling.report.selection import choose

    pods = choose(scheduler, pod or [], None if all_namespaces else namespace, selector)
    if manifests_only:
        pods = [each for each in pods if each.key in scheduler.plan.turns]
    if output is Format.JSON:
        placed = _as_json(scheduler, pods, detail)
    else:
        placed = _as_text(scheduler, pods, detail, in_full=detail or bool(pod) or len(pods) == 1)
    raise typer.Exit(0 if placed else 1)


def _only_a_message(scheduler: Scheduler, message: str, output: Format) -> NoReturn:
    from scheduling.report.contract import report
    from scheduling.report.decoded import Decoded

    if output is Format.JSON:
        print_json(report(scheduler, [], detail=False) | {"decoded": Decoded(message).as_json()})
    else:
        print_decoded(message, output)
    raise typer.Exit(1)


def _as_json(scheduler: Scheduler, pods: list[Pod], detail: bool) -> bool:
    from scheduling.engine.decision import Verdict
    from scheduling.report.contract import report

    result = report(scheduler, pods, detail=detail)
    print_json(result)
    return all(Verdict(entry["verdict"]).placed for entry in result["pods"].values())


def _as_text(scheduler: Scheduler, pods: list[Pod], detail: bool, in_full: bool) -> bool:
    from scheduling.report.cluster_text import Overview
    from scheduling.report.explanation import Explanation
    from scheduling.report.pod_text import pod_text
    from scheduling.report.terminal import console, show, text
    from scheduling.wording import counted

    out, placed = console(), True
    if not pods:
        others = f"{counted(len(scheduler.pending), 'pod')} pending, but none that was asked about."
        out.print(text(others if scheduler.pending else "No pod is waiting for a node. For a running one, add --pod."))
    elif in_full:
        for number, pod in enumerate(pods):
            explanation = Explanation(scheduler, pod)
            placed &= explanation.verdict.placed
            show(out, [""] * 2 * bool(number) + list(pod_text(explanation, detail=detail)))
    else:
        overview = Overview(scheduler, pods)
        placed = overview.all_placed
        show(out, overview.lines())
    console(errors=True).print(text(scheduler.inventory.provenance.summary, "dim"), soft_wrap=True)
    for warning in scheduler.warnings:
        console(errors=True).print(text(f"Warning: {warning}", "yellow"), soft_wrap=True)
    return placed
