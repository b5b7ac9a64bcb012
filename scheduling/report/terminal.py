"""Printing to a terminal. Text from a cluster must not be able to send it commands."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from scheduling.wording import harmless


def text(content: str, style: str = "") -> Text:
    """Never read as markup, and with control characters spelled out."""
    return Text(harmless(content), style)


def console(*, errors: bool = False) -> Console:
    stream = sys.stderr if errors else sys.stdout
    width = shutil.get_terminal_size().columns if stream.isatty() else 120
    return Console(file=stream, width=width, highlight=False, markup=False, emoji=False)


def show(out: Console, content: Iterable[RenderableType]) -> None:
    """Without the padding that tables leave at the ends of lines, which would be copied along into tickets."""
    with out.capture() as captured:
        for each in content:
            out.print(each, soft_wrap=isinstance(each, Text) and each.no_wrap is True)
    out.file.write(re.sub(r" +$", "", captured.get(), flags=re.M))
    out.file.flush()


def indented(content: RenderableType, by: int = 2) -> Padding:
    return Padding(content, (0, 0, 0, by), expand=False)


def fields(*rows: tuple[str, RenderableType | None]) -> Table:
    """Labelled lines, of which those without a value are left out."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in rows:
        if value:
            table.add_row(text(label), text(value) if isinstance(value, str) else value)
    return table


def bar(share: float, width: int = 24) -> str:
    return "▇" * max(round(share * width), share > 0)
