"""`unpend explain`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, NoReturn

import click

from scheduling.errors import InputError
from webapp.cli.decode import print_decoded
from webapp.cli.options import (
    Where,
    cluster_options,
    print_document,
    print_json,
    print_warnings,
    report_option,
    selection_options,
)

if TYPE_CHECKING:
    from scheduling.engine.scheduler import Scheduler
    from scheduling.objects.pod import Pod

NO_MANIFESTS = "The input holds no manifest. An object with a UID, creation time or status is part of the cluster."


@click.command()
@click.option("--pod", multiple=True, metavar="NS/NAME", help="Explain this pod in full. May be repeated.")
@click.option("--detail", is_flag=True, help="Give every node of every pod.")
@selection_options
@click.option("--manifests-only", is_flag=True, help="Only the pods that manifests would create.")
@cluster_options
@report_option
def explain(
    where: Where,
    pod: tuple[str, ...],
    detail: bool,
    namespace: str | None,
    all_namespaces: bool,
    selector: str | None,
    manifests_only: bool,
    output: str,
) -> None:
    """Explain each pending pod, tried alone.

    FILE is a file, a folder, an archive, or - for standard input. All are one cluster.
    Exits with 0 if every pod can be placed, 1 if not, and 2 on bad input.
    """
    scheduler = where.load(namespace)
    if message := scheduler.inventory.lone_message:
        _only_a_message(scheduler, message, output)
    from scheduling.report.selection import choose

    pods = choose(scheduler, list(pod), where.namespace(namespace, all_namespaces), selector)
    if manifests_only:
        if not scheduler.inventory.manifests:
            raise InputError(" ".join([NO_MANIFESTS, *scheduler.inventory.provenance.warnings[:3]]))
        pods = [each for each in pods if each.key in scheduler.plan.turns]
    placed = report_on(scheduler, pods, output, detail=detail, in_full=detail or bool(pod))
    sys.exit(0 if placed and not scheduler.inventory.provenance.manifests_skipped else 1)


def report_on(scheduler: Scheduler, pods: list[Pod], output: str, *, detail: bool, in_full: bool) -> bool:
    """Returns whether all can be placed."""
    if output == "json":
        return _as_json(scheduler, pods, detail)
    if output == "text":
        return _as_text(scheduler, pods, detail, in_full or len(pods) == 1)
    from scheduling.report.documents import pods_document
    from scheduling.report.explanation import Explanation

    print_document(pods_document(scheduler, pods, in_full=in_full), output)
    return all(Explanation(scheduler, pod).verdict.placed for pod in pods)


def _only_a_message(scheduler: Scheduler, message: str, output: str) -> NoReturn:
    from scheduling.report.contract import report
    from scheduling.report.decoded import Decoded

    if output == "json":
        print_json(report(scheduler, [], detail=False) | {"decoded": Decoded(message).as_json()})
    else:
        print_decoded(message, output)
    sys.exit(1)


def _as_json(scheduler: Scheduler, pods: list[Pod], detail: bool) -> bool:
    from scheduling.engine.decision import Verdict
    from scheduling.report.contract import report

    result = report(scheduler, pods, detail=detail)
    print_json(result)
    return all(Verdict(entry["verdict"]).placed for entry in result["pods"].values())


def _as_text(scheduler: Scheduler, pods: list[Pod], detail: bool, in_full: bool) -> bool:
    from scheduling.diagnosis.cluster import cluster_findings
    from scheduling.report.cluster_text import Overview
    from scheduling.report.explanation import Explanation
    from scheduling.report.fix_text import findings
    from scheduling.report.pod_text import pod_text
    from scheduling.report.terminal import console, show, text
    from scheduling.wording import counted

    out, placed, shown = console(), True, set()
    if not pods:
        others = f"{counted(len(scheduler.pending), 'pod')} pending, but none that was asked about. For all, add -A."
        out.print(text(others if scheduler.pending else "No pod is waiting for a node. For a running one, add --pod."))
    elif in_full:
        for number, pod in enumerate(pods):
            explanation = Explanation(scheduler, pod)
            shown.update(explanation.findings + explanation.remarks)
            placed &= explanation.verdict.placed
            show(out, [""] * 2 * bool(number) + list(pod_text(explanation, detail=detail)))
    else:
        overview = Overview(scheduler, pods)
        placed = overview.all_placed
        show(out, overview.lines())
    elsewhere = [each for each in cluster_findings(scheduler.cluster) if each not in shown]
    show(
        out,
        ["", text("Elsewhere in the cluster", "bold"), *findings(elsewhere, most=None if detail else 10)]
        * bool(elsewhere),
    )
    print_warnings(scheduler)
    return placed
