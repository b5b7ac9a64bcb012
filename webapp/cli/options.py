"""Options that several commands share, and the cluster that they describe."""

from __future__ import annotations

import gc
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scheduling.errors import InputError

if TYPE_CHECKING:
    from scheduling.engine.scheduler import Scheduler
    from scheduling.sources.reader import Source


output_option = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="Text for people, JSON for scripts."
)


def sources(files: Sequence[str]) -> list[Source]:
    from scheduling.sources.reader import Source

    piped = Source("standard input", lambda: sys.stdin.buffer)
    return [piped if name == "-" else Source.at(Path(name)) for name in dict.fromkeys(files)]


@contextmanager
def _native_errors_hushed() -> Iterator[None]:
    """rapidyaml writes a C++ trace to standard error before it raises. The reader words the fault itself."""
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def load(files: Sequence[str], kubernetes_version: str | None, namespace: str | None = None) -> Scheduler:
    # A command ends before its garbage matters, and collections over a large cluster cost more than deciding it.
    gc.disable()
    from scheduling.engine.scheduler import Scheduler
    from scheduling.sources.reader import read
    from scheduling.versions import Version

    version = Version.parse(kubernetes_version) if kubernetes_version else None
    if kubernetes_version and version is None:
        raise InputError(f"--kubernetes-version takes a version such as 1.32 or 1.34.3, not {kubernetes_version}.")
    with _native_errors_hushed():
        inventory = read(sources(files), namespace=namespace or "")
    scheduler = Scheduler(inventory, version)
    gc.freeze()
    gc.enable()
    return scheduler


def print_json(result: object) -> None:
    """As ASCII, so that no byte of it means anything to a terminal."""
    import msgspec

    print(msgspec.json.format(json.dumps(result), indent=2))
