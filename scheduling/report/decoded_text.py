"""A decoded message, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from scheduling.report.decoded import Decoded
from scheduling.report.terminal import bar, fields, indented, text


def decoded_text(decoded: Decoded) -> Iterator[RenderableType]:
    yield text(decoded.lead, "bold")
    for reason, share in decoded.lines:
        yield ""
        count = "" if reason.count is None else f"{reason.count:,} "
        yield Text.assemble(
            (bar(share, 12), "cyan"), " ", (count, "bold"), text(reason.text), "  ", (reason.entry.plugin, "dim")
        )
        yield indented(
            fields(
                ("means", None if reason.entry.meaning == decoded.lead else reason.entry.meaning),
                ("next", reason.entry.next),
            )
        )
    if decoded.remarks:
        yield ""
        yield from map(text, decoded.remarks)
