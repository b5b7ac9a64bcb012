"""`unpend serve`."""

from __future__ import annotations

from pathlib import Path

import click

from webapp.cli.options import sources

DEFAULT_PORT = 8000


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE...]")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"By default {DEFAULT_PORT}, or any free one if that is taken."
)
@click.option("--data-dir", type=Path, envvar="UNPEND_DATA_DIR", help="Where snapshots and links are kept.")
def serve(files: tuple[str, ...], host: str, port: int | None, data_dir: Path | None) -> None:
    """Run the web app, and open the files as a snapshot."""
    from webapp.server import run

    run(host, [DEFAULT_PORT, 0] if port is None else [port], data_dir, sources(files))
