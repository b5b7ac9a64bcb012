"""A finding."""

from __future__ import annotations

from typing import NamedTuple

from scheduling.objects.meta import Object


class Finding(NamedTuple):
    """One that has a `title` is the cause of a pod's trouble: it leads the pod's page, and pods are grouped by it."""

    code: str
    subject: str
    summary: str
    title: str = ""
    next: str = ""

    @property
    def kind(self) -> str:
        return self.subject.partition("/")[0]

    @property
    def key(self) -> str:
        return self.subject.partition("/")[2]


def about(record: Object, code: str, summary: str, title: str = "", next: str = "") -> Finding:
    return Finding(code, f"{record.kind}/{record.key}", summary, title, next)
