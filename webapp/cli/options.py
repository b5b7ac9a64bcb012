"""Options that several commands share, and the cluster that they describe."""

from __future__ import annotations

import gc
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from scheduling.errors import InputError

if TYPE_CHECKING:
    from scheduling.engine.scheduler import Scheduler
    from scheduling.sources.reader import Source


Command = Callable[..., None]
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


class Where(NamedTuple):
    """The cluster that a command is about."""

    files: Sequence[str]
    kubernetes_version: str | None = None

    def load(self, namespace: str | None = None) -> Scheduler:
        """`namespace` is for the manifests that name none."""
        # A command ends before its garbage matters, and collections over a large cluster cost more than deciding it.
        gc.disable()
        from scheduling.engine.scheduler import Scheduler
        from scheduling.sources.reader import read
        from scheduling.versions import Version

        given = self.kubernetes_version
        version = Version.parse(given) if given else None
        if given and version is None:
            raise InputError(f"--kubernetes-version takes a version such as 1.32 or 1.34.3, not {given}.")
        with _native_errors_hushed():
            inventory = read(sources(self.files), namespace=namespace or "")
        scheduler = Scheduler(inventory, version)
        gc.freeze()
        gc.enable()
        return scheduler


def cluster_options(command: Command) -> Command:
    """Passes them on as one argument, `where`."""

    @click.argument("files", nargs=-1, required=True, metavar="FILE...")
    @click.option("--kubernetes-version", metavar="1.X[.Y]", help="Whose rules to apply. By default the input's own.")
    @wraps(command)
    def with_where(**options: Any) -> None:
        command(Where(*(options.pop(name) for name in Where._fields)), **options)

    return with_where


def selection_options(command: Command) -> Command:
    command = click.option("-l", "--selector", help="Only pods with these labels.")(command)
    command = click.option("-A", "--all-namespaces", is_flag=True, help="Pods in any namespace (the default).")(command)
    return click.option("-n", "--namespace", help="Only pods in this namespace. Manifests that name none go there.")(
        command
    )


def print_warnings(scheduler: Scheduler) -> None:
    from scheduling.report.terminal import console, text

    console(errors=True).print(text(scheduler.inventory.provenance.summary, "dim"), soft_wrap=True)
    for warning in scheduler.warnings:
        console(errors=True).print(text(f"Warning: {warning}", "yellow"), soft_wrap=True)


def print_json(result: object) -> None:
    """As ASCII, so that no byte of it means anything to a terminal."""
    import msgspec

    print(msgspec.json.format(json.dumps(result), indent=2))
