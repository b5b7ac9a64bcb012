"""A small document, written as Markdown for a ticket or as one HTML file that needs nothing else."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from scheduling.wording import harmless


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    text: str
    is_lead: bool = False


class Items(NamedTuple):
    texts: Sequence[str]


class Table(NamedTuple):
    head: Sequence[str]
    rows: Sequence[Sequence[str]]


class Code(NamedTuple):
    text: str
    language: str = ""


class Folded(NamedTuple):
    summary: str
    blocks: Sequence[Block]


Block = Heading | Paragraph | Items | Table | Code | Folded


class Document(NamedTuple):
    title: str
    blocks: Sequence[Block]


STYLE = """
:root { color-scheme: light dark; --line: #8884; --sunk: #8881; --bad: light-dark(#bd2434, #ff8d95);
  --good: light-dark(#157347, #63d29b); }
body { max-width: 1000px; margin: 0 auto; padding: 24px; font: 15px/1.5 system-ui, sans-serif;
  overflow-wrap: anywhere; }
h1 { font-size: 24px; } h2 { margin-top: 28px; font-size: 18px; } h3 { font-size: 15px; }
.lead { padding: 12px 16px; border-left: 4px solid #5563e6; background: var(--sunk);
  font-size: 18px; font-weight: 550; }
pre { padding: 10px 12px; border-radius: 8px; background: var(--sunk); font-size: 13px; white-space: pre-wrap; }
.table { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; overflow-wrap: break-word; }
th, td { padding: 6px 10px; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
details { margin: 8px 0; padding: 8px 12px; border: 1px solid var(--line); border-radius: 8px; }
summary { font-weight: 550; cursor: pointer; } .fail { color: var(--bad); } .pass { color: var(--good); }
footer { margin-top: 32px; font-size: 13px; opacity: 0.7; }
"""
SIGNATURE = "Written by Unpend."


def _lines(text: str) -> str:
    return "\n".join(map(harmless, text.split("\n")))


def _html(text: str) -> str:
    return escape(harmless(text))


def _cell(text: str) -> str:
    mark = ' class="fail"' if text.startswith(("✕", "(✕)")) else ' class="pass"' if text == "✓" else ""
    return f"<td{mark}>{_html(text)}</td>"


def _as_html(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"<h{level}>{_html(text)}</h{level}>"
        case Paragraph(text, is_lead):
            return f'<p class="lead">{_html(text)}</p>' if is_lead else f"<p>{_html(text)}</p>"
        case Items(texts):
            return "<ul>" + "".join(f"<li>{_html(each)}</li>" for each in texts) + "</ul>"
        case Table(head, rows):
            top = "".join(f"<th>{_html(each)}</th>" for each in head)
            body = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
            return f'<div class="table"><table><tr>{top}</tr>\n{body}</table></div>'
        case Code(text):
            return f"<pre>{escape(_lines(text))}</pre>"
        case Folded(summary, blocks):
            return f"<details><summary>{_html(summary)}</summary>{''.join(map(_as_html, blocks))}</details>"


def html(document: Document) -> str:
    title, body = _html(document.title), "\n".join(map(_as_html, _filled(document.blocks)))
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>{title}</title><style>{STYLE}</style>\n<h1>{title}</h1>\n{body}\n<footer>{SIGNATURE}</footer></html>\n"
    )


def _plain(text: str) -> str:
    """Nothing in it becomes markup, a link or a mention."""
    text = re.sub(r"[\\`*_\[\]<>|#~&!]|^[-+=]|(?<=\d)[.)](?= )|:(?=//)|(?<=www)\.", r"\\\g<0>", harmless(text).strip())
    return text.replace("@", "@\u200b")


def _as_markdown(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_plain(text)}"
        case Paragraph(text, is_lead):
            return f"**{_plain(text)}**" if is_lead else _plain(text)
        case Items(texts):
            return "\n".join(f"- {_plain(each)}" for each in texts)
        case Table(head, rows):
            lines = [list(map(_plain, head)), ["---"] * len(head), *(list(map(_plain, row)) for row in rows)]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case Code(text, language):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}{language}\n{_lines(text)}\n{fence}"
        case Folded(summary, blocks):
            return "\n\n".join([_as_markdown(Heading(summary, 3)), *map(_as_markdown, blocks)])


def markdown(document: Document) -> str:
    return "\n\n".join(map(_as_markdown, [Heading(document.title, 1), *_filled(document.blocks)])) + "\n"


def _filled(blocks: Sequence[Block]) -> Iterator[Block]:
    """So that whoever builds a document need not ask whether each part has content."""
    for each in blocks:
        if isinstance(each, Folded):
            yield Folded(each.summary, list(_filled(each.blocks)))
        elif each.rows if isinstance(each, Table) else each[0]:
            yield each


class Format(NamedTuple):
    write: Callable[[Document], str]
    suffix: str
    content_type: str


FORMATS = {"html": Format(html, "html", "text/html"), "markdown": Format(markdown, "md", "text/markdown")}
