"""`unpend decode`."""

from __future__ import annotations

import sys

import click

from scheduling.errors import InputError
from webapp.cli.options import output_option, print_json


@click.command()
@click.argument("words", nargs=-1, metavar="[TEXT]")
@output_option
def decode(words: tuple[str, ...], output: str) -> None:
    """Read a failure message, with no cluster at hand. Without TEXT, it comes from standard input."""
    from scheduling.messages.reader import MOST_CHARACTERS
    from scheduling.sources.text import decoded

    message = " ".join(words)
    if message in ("", "-"):
        message = decoded(sys.stdin.buffer.read(4 * MOST_CHARACTERS + 1))
    if not message.strip():
        raise InputError("There is no message to read. Give it as an argument, or on standard input.")
    if len(message) > MOST_CHARACTERS:
        raise InputError(
            f"A message has at most {MOST_CHARACTERS:,} characters. For a file of objects, use unpend explain."
        )
    print_decoded(message.encode(errors="replace").decode(), output)


def print_decoded(message: str, output: str) -> None:
    from scheduling.objects.kinds import SNAPSHOT_COMMAND
    from scheduling.report.decoded import Decoded

    decoded = Decoded(message)
    if output == "json":
        print_json(decoded.as_json())
        return
    from scheduling.report.decoded_text import decoded_text
    from scheduling.report.terminal import console, show

    show(console(), decoded_text(decoded))
    print(f"\nTo see every rule on every node:\n  {SNAPSHOT_COMMAND}\n  unpend explain cluster.json")
