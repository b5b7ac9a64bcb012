"""`unpend serve`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from webapp.cli.options import sources

DEFAULT_PORT = 8000


def serve(
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE...]", help="Open these as a snapshot.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"By default {DEFAULT_PORT}, or any free one if that is taken.")
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(envvar="UNPEND_DATA_DIR", help="Where snapshots and links are kept.")
    ] = None,
) -> None:
    """Run the web app."""
    from webapp.server import run

    run(host, [DEFAULT_PORT, 0] if port is None else [port], data_dir, sources(files or []))
