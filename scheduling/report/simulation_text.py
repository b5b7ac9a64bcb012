"""Simulations, capacity and resilience, for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from scheduling.report.fates import sections
from scheduling.report.terminal import bar, fields, indented, text
from scheduling.simulation.capacity import Capacity
from scheduling.simulation.resilience import Resilience
from scheduling.simulation.result import TIES, End, Result
from scheduling.simulation.steps import Step
from scheduling.wording import counted, listed

MOST_ROWS = 15
MOST_CASUALTIES = 4


def _grid(rows: Iterable[Sequence[str]], *styles: str) -> RenderableType:
    """A style of "right" aligns its column."""
    table = Table.grid(padding=(0, 2))
    for style in styles:
        table.add_column(justify="right" if style == "right" else "left", overflow="fold")
    for row in rows:
        table.add_row(*(text(cell, style.replace("right", "")) for cell, style in zip(row, styles, strict=True)))
    return indented(table)


def _rest(count: int, most: int | None) -> Iterator[RenderableType]:
    if most and count > most:
        yield indented(text(f"and {count - most:,} more: see --detail", "dim"))


def _notes(notes: Iterable[str]) -> Iterator[RenderableType]:
    for number, note in enumerate(notes):
        yield from [""] * (not number)
        yield text(note, "dim")


def result_text(scenario: Sequence[Step], result: Result, detail: bool) -> Iterator[RenderableType]:
    most = None if detail else MOST_ROWS
    yield from (text(f"{number}. {step}", "dim") for number, step in enumerate(scenario, 1))
    yield text(result.headline, "bold green" if result.is_clean else "bold red")
    yield from (Text.assemble(("! ", "yellow"), text(str(each))) for each in result.blockages[:most])
    for section in sections(result):
        yield ""
        yield Text.assemble(text(section.title, "bold"), f"  {len(section.fates):,}")
        if section.fates[0].end in (End.PLACED, End.REMOVED):
            moves = ((f.pod, f.source, "→" * bool(f.node), f.node, f.why) for f in section.fates[:most])
            yield _grid(moves, "", "", "dim", "", "dim")
            yield from _rest(len(section.fates), most)
            continue
        for group in (groups := section.groups)[:most]:
            pods = listed([each.pod for each in group.fates], len(group.fates) if detail else 3)
            origin = group.first.why + (f", from {group.sources}" if group.sources else "")
            yield indented(Text.assemble(text(pods), "  ", text(origin, "dim")))
            yield indented(text(group.first.message), 4)
        yield from _rest(len(groups), most)
    yield from _notes([*result.notes, *[TIES] * any(each.node for each in result.fates)])


def capacity_text(capacity: Capacity, detail: bool) -> Iterator[RenderableType]:
    most = None if detail else MOST_ROWS
    yield text(capacity.headline, "bold green" if capacity.fits else "bold red")
    yield fields(("each asks for", capacity.requests or "no resources"), ("the next one", capacity.next))
    yield ""
    losses = ((f"−{each.copies:,}", each.why, counted(each.nodes, "node")) for each in capacity.losses)
    naive = f"{capacity.naive:,}", "The naive figure", capacity.naive_sum
    yield _grid([naive, *losses, (f"{capacity.fits:,}", "Fit", "")], "right", "", "dim")
    yield ""
    highest = max([1, *(each.copies for each in capacity.nodes)])
    rows = ((e.node, f"{e.copies:,}", bar(e.copies / highest), e.stop) for e in capacity.nodes[:most])
    yield _grid(rows, "", "right", "blue", "dim")
    yield from _rest(len(capacity.nodes), most)
    yield from _notes(capacity.notes)


def resilience_text(report: Resilience, detail: bool) -> Iterator[RenderableType]:
    most, most_each = (None, None) if detail else (MOST_ROWS, MOST_CASUALTIES)
    yield text(report.headline, "bold red" if report.outages else "bold green")
    for outage in report.outages[:most]:
        yield ""
        yield Text.assemble(
            text(f"Without {outage.kind} {outage.name}", "bold"), f"  {counted(outage.short, 'pod')} short"
        )
        rows = (
            (each.workload, "none left" if each.is_down else f"{each.short:,} of {each.running:,}", each.why)
            for each in outage.casualties[:most_each]
        )
        yield _grid(rows, "", "red", "dim")
        yield from _rest(len(outage.casualties), most_each)
    yield from _rest(len(report.outages), most)
    yield from _notes([*report.notes, TIES])
