"""Explanations and simulations as documents to export."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from scheduling.engine.scheduler import Scheduler
from scheduling.objects.pod import Pod
from scheduling.plugins.evidence import Evidence
from scheduling.report.document import Block, Code, Document, Folded, Heading, Items, Paragraph, Table
from scheduling.report.explanation import Explanation
from scheduling.report.fates import sections
from scheduling.report.matrix import legend
from scheduling.simulation.capacity import Capacity
from scheduling.simulation.resilience import Resilience
from scheduling.simulation.result import TIES, Result
from scheduling.simulation.sizing import Sizing
from scheduling.simulation.steps import Step
from scheduling.wording import counted, listed

MOST_NODE_ROWS, MOST_CHOICES = 20, 8
MOST_ROWS = 300


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[Block]:
    yield Table(head, rows[:MOST_ROWS])
    yield Paragraph(f"And {len(rows) - MOST_ROWS:,} more, which the JSON lists." if rows[MOST_ROWS:] else "")


def _fixes(explanation: Explanation) -> Iterator[Block]:
    if explanation.search.fixes or explanation.no_fix:
        yield from (Heading("Fixes"), Paragraph(explanation.no_fix))
    for number, fix in enumerate(explanation.search.fixes, 1):
        yield from (Heading(f"Fix {number}: {fix.summary}", 3), Paragraph(f"{fix.effect} Risk: {fix.risk}"))
        yield from (Code("\n".join([f" # {diff.title}", *diff.lines]), "diff") for diff in fix.diffs)
        yield Code(fix.command, "sh")


def _remarks(evidence: Evidence) -> str:
    blockers = [f"{each.pod} ({each.detail})" if each.detail else each.pod for each in evidence.blockers]
    named = listed(blockers, 5, len(blockers) + evidence.more_blockers)
    figures = "; ".join(f"{each.label}: {each.value}" for each in evidence.figures)
    return " ".join(filter(None, [*evidence.notes, figures and f"{figures}.", named and f"In the way: {named}."]))


def _matrix(explanation: Explanation) -> Iterator[Block]:
    matrix = explanation.matrix
    if not (groups := matrix.groups()):
        return
    rows = [matrix.row(nodes) for nodes in groups[:MOST_NODE_ROWS]]
    yield Heading("Every rule on every node")
    yield Paragraph(" → ".join(f"{stage.name} {stage.left:,}" for stage in matrix.funnel))
    yield Table(
        ["Nodes", *matrix.columns],
        [[row.title, *(f"{c.state.symbol} {c.label}".strip() for c in row.cells)] for row in rows],
    )
    rest = sum(map(len, groups[MOST_NODE_ROWS:]))
    yield Paragraph(
        "; ".join(f"{each.symbol} {each.meaning}" for each in legend(rows))
        + f". Not shown: {counted(rest, 'node')}" * bool(rest)
        + "."
    )
    for row in (each for each in rows if not each.fits):
        evidence = [each for _, found in explanation.obstacles(row.nodes[0]) for each in found]
        table = Table(
            ["Rule", "Wanted", "Found", "Remarks"], [[e.subject, e.wanted, e.actual, _remarks(e)] for e in evidence]
        )
        yield Folded(
            row.names[0] + f", and {counted(len(row.nodes) - 1, 'node')} failing alike" * bool(row.nodes[1:]), [table]
        )


def _outcome(explanation: Explanation) -> Iterator[Block]:
    if len(standings := explanation.standings(MOST_CHOICES)) > 1:
        yield Heading("Scores")
        head = ["Node", "Total", *(part.favours for part in standings[0].parts)]
        yield Table(
            head, [[each.node, str(each.total), *(str(part.points) for part in each.parts)] for each in standings]
        )
    if evictions := explanation.evictions:
        yield from (Heading("Preemption"), Paragraph(evictions.choice))
        options = [
            [node, "evict " + ", ".join(each.pod for each in victims)]
            for node, victims in evictions.options(MOST_CHOICES)
        ]
        yield Table(["Nodes", "Outcome"], [*options, *evictions.dead_ends])
    for title, message in (
        ("The cluster said", explanation.recorded),
        ("The scheduler would say", explanation.decision.message),
    ):
        yield from (Heading(title), Code(message)) if message else ()


def pod_document(explanation: Explanation) -> Document:
    scheduler, now = explanation.scheduler, explanation.scheduler.inventory.now
    facts = [explanation.workload, explanation.waited and f"pending for {explanation.waited}"]
    facts += [f"as of {now:%Y-%m-%d %H:%M %Z}" if now else "", f"rules of Kubernetes {scheduler.rules.name}"]
    blocks: list[Block] = [
        Paragraph(" · ".join(filter(None, facts))),
        Paragraph(explanation.lead, is_lead=True),
        Code(explanation.classic),
        Paragraph(explanation.next_step and f"Next: {explanation.next_step}"),
        Items([*(each.summary for each in explanation.remarks), *explanation.caveats, *scheduler.warnings]),
    ]
    return Document(
        f"{explanation.pod.key}: {explanation.status}",
        [*blocks, *_fixes(explanation), *_matrix(explanation), *_outcome(explanation)],
    )


def pods_document(scheduler: Scheduler, pods: Sequence[Pod], *, in_full: bool) -> Document:
    if len(pods) == 1:
        return pod_document(Explanation(scheduler, pods[0]))
    rows = [[each.pod.key, each.status, each.lead] for each in (Explanation(scheduler, pod) for pod in pods)]
    whole = [Folded(*pod_document(Explanation(scheduler, pod))) for pod in pods if in_full]
    return Document(
        counted(len(pods), "pod"), [*_table(["Pod", "Verdict", "Why"], rows), Items(scheduler.warnings), *whole]
    )


def result_document(
    title: str, steps: Sequence[Step], result: Result, warnings: Sequence[str], needed: Sizing | None = None
) -> Document:
    blocks: list[Block] = [
        Paragraph(f"{needed.headline} With them: {result.headline}" if needed else result.headline, is_lead=True)
    ]
    blocks += [Items(list(map(str, steps))), Items([*map(str, result.blockages), *result.notes, *warnings])]
    for section in sections(result):
        rows = [[each.pod, each.why, each.source, each.node or each.brief] for each in section.fates]
        last = "To" if section.fates[0].node else "Why"
        blocks += [Heading(f"{section.title} ({len(rows):,})"), *_table(["Pod", "What happened", "From", last], rows)]
    return Document(title, [*blocks, Paragraph(TIES)])


def capacity_document(room: Capacity, warnings: Sequence[str]) -> Document:
    account = [[f"The naive figure: {room.naive_sum}", f"{room.naive:,}"]]
    account += [[f"{each.why} ({counted(each.nodes, 'node')})", f"{-each.copies:+,}"] for each in room.losses]
    blocks: list[Block] = [Paragraph(room.headline, is_lead=True), Code(room.next), Items([*room.notes, *warnings])]
    by_node = _table(["Node", "Copies", "What stops the next"], [[e.node, f"{e.copies:,}", e.stop] for e in room.nodes])
    return Document(
        f"Room for {room.like}",
        [*blocks, Table(["Account", "Copies"], [*account, ["Fit", f"{room.fits:,}"]]), Heading("By node"), *by_node],
    )


def resilience_document(report: Resilience, warnings: Sequence[str]) -> Document:
    rows = [
        [f"{outage.kind} {outage.name}", each.workload, f"{each.short:,} of {each.running:,}", each.why]
        for outage in report.outages
        for each in outage.casualties
    ]
    table = _table(["Loss", "Workload", "Short", "Why"], rows)
    return Document(
        "Resilience report",
        [Paragraph(report.headline, is_lead=True), Items([*report.notes, *warnings]), *table, Paragraph(TIES)],
    )
