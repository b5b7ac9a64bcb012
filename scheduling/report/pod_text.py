"""One pod's whole explanation, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from scheduling.plugins.evidence import Evidence, Outcome
from scheduling.report import fix_text, outcome_text
from scheduling.report.explanation import Explanation
from scheduling.report.matrix import Row, State, legend
from scheduling.report.terminal import bar, fields, indented, text
from scheduling.wording import counted, listed

TONE_STYLE = {"good": "bold green", "warn": "bold yellow", "bad": "bold red"}
STATE_STYLE = {State.REPORTED: "bold red", State.HIDDEN: "red", State.UNKNOWN: "yellow", State.PASS: "green"}
MOST_ROWS = 12
MOST_EXPLAINED = 5


def heading(explanation: Explanation) -> Text:
    status = text(explanation.status, TONE_STYLE[explanation.tone])
    waited = f", pending for {explanation.waited}" if explanation.waited else ""
    return Text.assemble(text(explanation.pod.key, "bold"), "   ", status, waited)


def pod_text(explanation: Explanation, *, detail: bool) -> Iterator[RenderableType]:
    yield heading(explanation)
    yield text(explanation.lead)
    if explanation.classic:
        yield text(explanation.classic, "bold")
    yield from (text(f"Note: {caveat}", "yellow") for caveat in explanation.caveats)
    yield from fix_text.findings(explanation.remarks)
    yield from fix_text.fixes(explanation)
    yield from _filtering(explanation, detail)
    yield from outcome_text.scores(explanation, detail=detail)
    if explanation.evictions:
        yield from outcome_text.victims(explanation.evictions, detail=detail)
    yield from outcome_text.messages(explanation)


def _filtering(explanation: Explanation, detail: bool) -> Iterator[RenderableType]:
    matrix = explanation.matrix
    groups = matrix.groups()
    if not groups:
        return
    rows = [matrix.row(nodes) for nodes in groups[: None if detail else MOST_ROWS]]
    yield ""
    yield fields(
        *(
            (stage.name, Text.assemble((bar(stage.share), "cyan"), f" {stage.left:,}"[not stage.left :]))
            for stage in matrix.funnel
        )
    )
    yield ""
    yield _matrix(matrix.columns, rows)
    if rest := groups[len(rows) :]:
        yield text(f"{counted(sum(map(len, rest)), 'more node')} in {counted(len(rest), 'row')}: see --detail", "dim")
    yield text(
        "   ".join(f"{state.symbol} {state.meaning}" for state in legend(rows) if state is not State.PASS), "dim"
    )
    yield from _evidence_of(explanation, [row for row in rows if not row.fits][: None if detail else MOST_EXPLAINED])


def _matrix(columns: list[str], rows: list[Row]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim", padding=(0, 1, 0, 0))
    table.add_column(overflow="fold", max_width=44)
    for column in columns:
        table.add_column(column, justify="center", no_wrap=True)
    for row in rows:
        table.add_row(
            text(row.title + " "), *(text(cell.state.symbol, STATE_STYLE.get(cell.state, "dim")) for cell in row.cells)
        )
    return table


def _evidence_of(explanation: Explanation, rows: list[Row]) -> Iterator[RenderableType]:
    """Evidence that an earlier node has shown word for word is only pointed to."""
    shown: dict[Evidence, str] = {}
    for row in rows:
        yield ""
        others = f"  (and {counted(len(row.nodes) - 1, 'node')} failing alike)" if row.nodes[1:] else ""
        yield Text.assemble(text(row.names[0], "bold"), (others, "dim"))
        for plugin, evidence in explanation.obstacles(row.nodes[0]):
            for each in evidence:
                mark = ("? ", "yellow") if each.outcome is Outcome.UNKNOWN else ("✕ ", "red")
                origin = (
                    f"as on {shown[each]}"
                    if each in shown
                    else " / ".join(dict.fromkeys((plugin.name, plugin.classic)))
                )
                yield indented(Text.assemble(mark, text(each.subject), "  ", text(origin, "dim")))
                if each not in shown:
                    yield indented(_evidence(each), 4)
                shown.setdefault(each, row.names[0])


def _evidence(evidence: Evidence) -> Table:
    blockers = [f"{each.pod} ({each.detail})" if each.detail else each.pod for each in evidence.blockers]
    figures = [f"{each.label}: {each.value}" + (" (this node's)" if each.here else "") for each in evidence.figures]
    return fields(
        ("wanted", evidence.wanted),
        ("found", evidence.actual),
        *(("", line) for line in (*evidence.notes, "; ".join(figures))),
        ("in the way", listed(blockers, 5, len(blockers) + evidence.more_blockers)),
        ("to find out", evidence.command),
    )
