"""Findings and fixes, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from scheduling.diagnosis.finding import Finding
from scheduling.report.explanation import Explanation
from scheduling.report.terminal import indented, text

DIFF_STYLE = {"-": "red", "+": "green", " ": "dim"}


def findings(found: Sequence[Finding], most: int | None = None) -> Iterator[RenderableType]:
    for each in found[:most]:
        subject = f"{each.key}: " if each.title and each.code == "outside-scheduler" else ""
        yield Text.assemble(("! ", "yellow"), text(f"{subject}{each.summary} {each.next}".strip()))
    if most and found[most:]:
        yield text(f"and {len(found) - most:,} more: see --detail", "dim")


def fixes(explanation: Explanation) -> Iterator[RenderableType]:
    if explanation.next_step:
        yield text(f"Next: {explanation.next_step}")
    if explanation.no_fix:
        yield ""
        yield Text.assemble(("No fix  ", "bold"), text(explanation.no_fix))
    for number, fix in enumerate(explanation.search.fixes, 1):
        yield ""
        yield Text.assemble((f"Fix {number}  ", "bold green"), text(fix.summary, "bold"), ". ", text(fix.effect))
        yield indented(text(f"Risk: {fix.risk}", "dim"))
        for diff in fix.diffs if number == 1 else ():
            yield from (indented(text(line, DIFF_STYLE[line[0]])) for line in (f" # {diff.title}", *diff.lines))
        for line in fix.command.split("\n"):
            # A command that is wrapped to the terminal's width could not be pasted.
            unbroken = text(f"  {line}", "cyan")
            unbroken.no_wrap = True
            yield unbroken
