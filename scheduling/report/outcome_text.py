"""What follows filtering, for a terminal: the scores or the victims, and the scheduler's own words."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from scheduling.report.decoded_text import decoded_text
from scheduling.report.evictions import Evictions
from scheduling.report.explanation import Explanation
from scheduling.report.terminal import bar, fields, indented, text
from scheduling.wording import counted, listed

MOST_NODES = 5


def scores(explanation: Explanation, *, detail: bool) -> Iterator[RenderableType]:
    ranking = explanation.ranking
    if len(ranking.names) < 2:
        return
    standings = explanation.standings(len(ranking.names) if detail else MOST_NODES)
    varying = [n for n, _ in enumerate(standings[0].parts) if len({each.parts[n].points for each in standings}) > 1]
    table = Table(box=None, pad_edge=False, header_style="dim", padding=(0, 2, 0, 0))
    for title in ("", "", "total", *(standings[0].parts[n].plugin.removeprefix("NodeResources") for n in varying)):
        table.add_column(title, justify="right" if title else "left")
    for each in standings:
        name = text(each.node + (" (here)" if each.node == explanation.current_name else ""))
        points = (str(each.parts[n].points) for n in varying)
        table.add_row(name, Text(bar(each.total / max(ranking.highest, 1), 16), "cyan"), str(each.total), *points)
    yield ""
    yield text("Scores", "bold")
    yield indented(table)
    if rest := len(ranking.names) - len(standings):
        yield indented(text(f"and {counted(rest, 'more node')}", "dim"))
    yield from (indented(text(caveat, "yellow")) for caveat in ranking.caveats)


def victims(evictions: Evictions, *, detail: bool) -> Iterator[RenderableType]:
    yield ""
    yield text("Preemption", "bold")
    if evictions.choice:
        yield indented(text(evictions.choice))
    lines = []
    for node, found in evictions.options(len(evictions.candidates) if detail else MOST_NODES):
        for number, each in enumerate(found):
            facts = listed([fact for fact in (f"has priority {each.priority:,}", each.why, each.warning) if fact])
            lines.append(("" if number else node, f"evict {each.pod}, which {facts}"))
    yield indented(fields(*lines, *evictions.dead_ends))
    yield from (indented(text(caveat, "yellow")) for caveat in evictions.caveats)


def messages(explanation: Explanation) -> Iterator[RenderableType]:
    ours, recorded, agreement = explanation.decision.message, explanation.recorded, explanation.agreement
    if not ours and not recorded:
        return
    yield ""
    own = f"Kubernetes {explanation.scheduler.rules.name}"
    yield fields(("The cluster said", recorded), (own, None if ours == recorded else ours))
    if explanation.decoded:
        yield from decoded_text(explanation.decoded)
    elif agreement:
        yield text(agreement.summary, {True: "green", False: "yellow", None: ""}[agreement.agrees])
        for each in agreement.differences:
            yield indented(text(f"{each.topic}: {counted(each.recorded, 'node')} then, {each.ours:,} in this snapshot"))
        yield from (indented(text(each)) for each in agreement.explanations)
