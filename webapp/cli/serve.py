"""`unpend serve`."""

from __future__ import annotations

from pathlib import Path

import click

from webapp.cli.options import KUBECTL, sources

DEFAULT_PORT = 8000


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE...]")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"By default {DEFAULT_PORT}, or any free one if that is taken."
)
@click.option("--data-dir", type=Path, envvar="UNPEND_DATA_DIR", help="Where snapshots and links are kept.")
@click.option("--kubeconfig", multiple=True, metavar="FILE", help="Watch its current context. May be repeated.")
@click.option("--context", multiple=True, help="Watch this context's cluster. May be repeated.")
@click.option("--in-cluster", is_flag=True, help="Watch the cluster that this runs in, as its service account.")
def serve(
    files: tuple[str, ...],
    host: str,
    port: int | None,
    data_dir: Path | None,
    kubeconfig: tuple[str, ...],
    context: tuple[str, ...],
    in_cluster: bool,
) -> None:
    """Run the web app, and open the files as a snapshot. Beside a watched cluster, they configure its scheduler."""
    from webapp.server import run

    watched = {"KUBECONFIGS": kubeconfig, "CONTEXTS": context, "IN_CLUSTER": "in-cluster" if in_cluster else ""}
    if click.get_current_context().obj == KUBECTL and not any(watched.values()):
        watched["CONTEXTS"] = ("",)
    if is_live := any(watched.values()):
        watched["SCHEDULER_CONFIG"] = files
    given = {name: value for name, value in watched.items() if value}
    run(host, [DEFAULT_PORT, 0] if port is None else [port], data_dir, [] if is_live else sources(files), given)
