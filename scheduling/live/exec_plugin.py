"""Notices that a kubeconfig's exec plugin failed. The official client only logs that, and goes on anonymously."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_heard = threading.local()


def _listen(record: logging.LogRecord) -> bool:
    """What the plugin itself printed may hold anything, so that goes to the log alone, and never to a page."""
    failures: list[str] | None = getattr(_heard, "failures", None)
    if failures is None or record.funcName != "_load_from_exec_plugin":
        return True
    cause, _, printed = record.getMessage().partition(". ")
    detail = f" ({cause.removeprefix('exec: ').split('] ')[-1][:200]})" * cause.startswith(("exec: ", "[Errno"))
    failures.append(f"the kubeconfig's exec plugin gave no credentials{detail}")
    return bool(printed)


@contextmanager
def plugin_failures() -> Iterator[list[str]]:
    """In words, those of this thread."""
    logging.getLogger().addFilter(_listen)
    _heard.failures = []
    try:
        yield _heard.failures
    finally:
        _heard.failures = None
