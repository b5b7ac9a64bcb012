"""The `unpend` command. Each command imports what it needs, so that `explain` never waits for Django."""

from __future__ import annotations

import io
import os
import sys
from typing import Annotated

import typer

from scheduling.errors import InputError
from webapp.cli import decode, explain, serve

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(explain.explain)
app.command()(decode.decode)
app.command()(serve.serve)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"unpend {version('unpend')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """See why every Kubernetes node refuses a pod."""


def main() -> None:
    # The engine does no linear algebra, and starting OpenBLAS's threads slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app()
    except InputError as error:
        from scheduling.report.terminal import console, text

        console(errors=True).print(text(str(error), "red"), soft_wrap=True)
        sys.exit(2)
